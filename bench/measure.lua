-- How everything is timed: wall clock over several calls, then a wait, and the median of seven.
local gpu = require("gpufunc")
local native = require("bench_native")

local measure = {}

---The size of a large array on the default device, and the side of a square of that size.
---@return integer elements
---@return integer side
function measure.sizes()
  local side = gpu.device() == "cpu" and 1 << 13 or 1 << 14
  return side * side, side
end

---@param sample fun(): number
---@param count integer?
---@return number
function measure.median(sample, count)
  local samples = {}
  for i = 1, count or 7 do
    samples[i] = sample()
  end
  table.sort(samples)
  return samples[(#samples + 1) // 2]
end

---The seconds that one call takes, with its result's allocation and no manual collection.
---@param calls integer
---@param run function
---@param ... any the inputs
---@return number
function measure.calls(calls, run, ...)
  local a, b, c, d, e, f = ...
  assert(select("#", ...) <= 6, "too many inputs")
  local function sample()
    local start = native.now()
    for _ = 1, calls do
      run(a, b, c, d, e, f)
    end
    gpu.synchronize()
    return (native.now() - start) / calls
  end
  sample()
  return measure.median(sample)
end

---Uniform in 0.5 .. 1.5, like the peers' inputs.
---@param shape integer[]
---@param dtype string?
---@return any
function measure.random(shape, dtype)
  local count = 1
  for _, length in ipairs(shape) do
    count = count * length
  end
  local seed = math.random(0)
  local indices <close> = gpu.arange(1, count, 1)
  local values = indices:map(gpu.func(function(i)
    local bits = (i + seed) * 0x9E3779B97F4A7C15
    bits = (bits ~ bits >> 32) * 0xD6E8FEB86659FD93
    return 0.5 + (bits >> 40) / 2 ^ 24
  end, { dtype = dtype or "f32" }))
  return #shape == 1 and values or values:reshape(shape)
end

---Runs a script of this folder in a new process, and returns the number it prints and its seconds.
---@param script string
---@return number printed
---@return number seconds
function measure.process(script)
  local start = native.now()
  local command = ("GPUFUNC_DEVICE=%s %s bench/%s"):format(gpu.device(), arg[-1], script)
  local pipe <close> = assert(io.popen(command))
  local printed = assert(tonumber(pipe:read("a")), script .. " failed")
  return printed, native.now() - start
end

return measure
