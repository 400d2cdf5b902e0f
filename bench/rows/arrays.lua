-- Moving elements between tables and arrays, and how array code grows with its size.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")

local COUNT = 1000000

---@return number[]
local function floats()
  local list = {}
  for i = 1, COUNT do
    list[i] = i + 0.5
  end
  return list
end

---@param run fun()
---@return number
local function nanoseconds_each(run)
  return measure.median(function()
    collectgarbage()
    local start = native.now()
    run()
    gpu.synchronize()
    return (native.now() - start) / COUNT * 1e9
  end)
end

---@return number
local function from_table()
  local list = floats()
  return nanoseconds_each(function() gpu.array(list):free() end)
end

---@return number
local function to_table()
  local x <close> = gpu.array(floats())
  return nanoseconds_each(function() x:totable() end)
end

---A view, an operator, a scan and reductions.
---@param x any
---@return any result
---@return any sums the one large array that it makes
local function chain(x)
  local sums = (x:slice(2, -1, 1, -1) * x):cumsum(2)
  return (sums - x:mean(2, { keepdims = true })):max(1), sums
end

---@return integer
local function live_bytes()
  collectgarbage()
  collectgarbage()
  return gpu.stats().bytes_in_use
end

---@param rows integer
---@return number seconds
---@return number bytes
local function cost_of(rows)
  local x <close> = measure.random({ rows, 1024 })
  local before = live_bytes()
  local made = { chain(x) }
  local bytes = live_bytes() - before
  made[2]:free()
  return measure.calls(3, chain, x), bytes
end

---@return number
---@return string
local function growth()
  local rows = measure.sizes() // 1024 // 10
  local seconds, bytes = cost_of(rows)
  local more_seconds, more_bytes = cost_of(10 * rows)
  return more_seconds / seconds, ("%.1f times the memory"):format(more_bytes / bytes)
end

return {
  { name = "from_table", title = "`gpu.array` of 10^6 floats, in ns each", cpu = true, figure = from_table,
    at_most = 20 },
  { name = "to_table", title = "`totable` of 10^6 floats, in ns each", cpu = true, figure = to_table, at_most = 20 },
  { name = "array_growth", title = "array code on ten times the size, as a multiple", figure = growth, at_most = 12 },
}
