-- Starts the CUDA driver and makes a context, as any script that uses the GPU must.
print(require("bench_native").memory_taken())
