-- Prints the most GPU memory, in GiB and as the driver counts it, that a loop of maps takes.
local gpu = require("gpufunc")
local native = require("bench_native")

local before, peak = native.memory_taken(), 0
local x = gpu.linspace(0, 1, 1 << 28, "f32")
for _ = 1, 1000 do
  x = x:map(function(v) return v * 0.5 + 1 end)
  peak = math.max(peak, native.memory_taken() - before)
end
print(peak / 2 ^ 30)
