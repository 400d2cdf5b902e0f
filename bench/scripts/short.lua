-- A short script, for timing a whole process. It prints how many kernels it compiled.
local gpu = require("gpufunc")
local x = gpu.arange(0, 999, 1, "f32")
assert(gpu.tanh(x * 2):sum() > 0)
print(gpu.stats().compiles)
