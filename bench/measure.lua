-- How everything is timed: wall clock over several calls, then a wait, and the median of seven.
local gpu = require("gpufunc")
local native = require("bench_native")

local measure = {}

local MOST_GROWING_SAMPLES, LARGE_ROW_CALLS, LEAST_WARMING_SECONDS = 20, 10, 0.05

---The size of a large array on the default device, and the side of a square of that size.
---@return integer elements
---@return integer side
function measure.sizes()
  local side = gpu.device() == "cpu" and 1 << 13 or 1 << 14
  return side * side, side
end

---@param values number[]
---@return number
local function median_of(values)
  table.sort(values)
  return values[(#values + 1) // 2]
end

---The median of each sampler's results. They take turns, so that a drift touches all alike.
---@param count integer
---@param ... fun(): number
---@return number ...
function measure.in_turns(count, ...)
  local samplers, results = { ... }, {}
  for turn = 1, count do
    for i, sample in ipairs(samplers) do
      results[i] = results[i] or {}
      results[i][turn] = sample()
    end
  end
  for i, values in ipairs(results) do
    results[i] = median_of(values)
  end
  return table.unpack(results)
end

---@param sample fun(): number
---@param count integer?
---@return number
function measure.median(sample, count)
  return (measure.in_turns(count or 7, sample))
end

local function bytes_held()
  local stats = gpu.stats()
  return stats.bytes_in_use + stats.bytes_pooled
end

---Warms up until the memory pool stops growing, and returns a sampler of the seconds that one call
---takes, with its result's allocation and no manual collection.
---@param calls integer
---@param run function
---@param ... any the inputs
---@return fun(): number
function measure.sampler(calls, run, ...)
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
  for _ = 1, MOST_GROWING_SAMPLES do
    local before = bytes_held()
    sample()
    if bytes_held() <= before then break end
  end
  -- At small sizes the pool may still be trading an earlier row's blocks for new ones.
  local start = native.now()
  while calls > LARGE_ROW_CALLS and native.now() - start < LEAST_WARMING_SECONDS do
    sample()
  end
  return sample
end

---@param calls integer
---@param run function
---@param ... any the inputs
---@return number seconds
function measure.calls(calls, run, ...)
  return measure.median(measure.sampler(calls, run, ...))
end

local function size_of(shape)
  local size = 1
  for _, length in ipairs(shape) do
    size = size * length
  end
  return size
end

---Uniform in 0.5 .. 1.5, like the peers' inputs.
---@param shape integer[]
---@param dtype string?
---@return any
function measure.random(shape, dtype)
  return (gpu.rand(size_of(shape), "f32") + 0.5):astype(dtype or "f32"):eval():reshape(shape)
end

---@param row Row
---@return any ...
function measure.inputs(row)
  if row.inputs then return row.inputs() end
  local inputs = {}
  for i, shape in ipairs(row.shapes) do
    if row.layout == "even" then
      inputs[i] = gpu.linspace(0.5, 1.5, size_of(shape), row.dtype or "f32"):eval():reshape(shape)
    elseif row.layout == "offset" then
      inputs[i] = measure.random({ size_of(shape) + 1 }, row.dtype):slice(1, 2, -1):reshape(shape)
    else
      inputs[i] = measure.random(shape, row.dtype)
    end
  end
  return table.unpack(inputs)
end

---The shell's command for a script of bench/, on the default device.
---@param script string and its arguments
---@param host Host? this interpreter by default
---@return string
function measure.command(script, host)
  local lua = host and ("LUA_CPATH='%s/?.so;;' %s"):format(host.build, host.lua) or arg[-1]
  return ("GPUFUNC_DEVICE=%s %s bench/start.lua bench/%s"):format(gpu.device(), lua, script)
end

---Runs a script of bench/scripts/ in a new process.
---@param name string
---@param prefix string? shell commands that run first
---@return number printed
---@return number seconds
function measure.process(name, prefix)
  local start = native.now()
  local pipe = assert(io.popen((prefix or "") .. measure.command("scripts/" .. name .. ".lua")))
  local printed = tonumber(pipe:read("a"))
  assert(pipe:close() and printed, name .. ".lua failed")
  return printed --[[@as number]], native.now() - start
end

---The same, with an empty kernel cache.
---@param name string
---@return number printed
---@return number seconds
function measure.cold_process(name)
  return measure.process(name, [[export GPUFUNC_CACHE_DIR="$(mktemp -d)"; trap 'rm -r "$GPUFUNC_CACHE_DIR"' EXIT; ]])
end

---@param seconds number
---@return string
function measure.format(seconds)
  if seconds < 1e-4 then return ("%.1f µs"):format(seconds * 1e6) end
  if seconds >= 1 then return ("%.1f s"):format(seconds) end
  local digits = seconds < 1e-2 and "%.3f ms" or seconds < 0.1 and "%.1f ms" or "%.0f ms"
  return digits:format(seconds * 1e3)
end

return measure
