-- Prints how many times faster than one core's interpreter general code is at the work that WORK names.
local native = require("bench_native")
if os.getenv("GPUFUNC_DEVICE") == "cpu" then native.use_one_core() end

local gpu = require("gpufunc")
local measure = require("bench.measure")

local COUNT, SAMPLE = gpu.device() == "cpu" and 20000 or 1000000, 5000

local work, seeds = require("bench.general")[os.getenv("WORK")], gpu.arange(1, COUNT)
local ours, plain = measure.in_turns(3, measure.sampler(1, seeds.map, seeds, work), function()
  local start = native.now()
  for seed = 1, SAMPLE do work(seed) end
  return (native.now() - start) / SAMPLE * COUNT
end)
print(plain / ours)
