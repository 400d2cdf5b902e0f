-- Figures that are held to a bound of their own, with no peer: `at_most` or `at_least`.
local measure = require("bench.measure")
local native = require("bench_native")

local function launch_ratio()
  local x, k = measure.random({ 1024 }), 0.5
  local mapped = measure.calls(10000, function()
    return x:map(function(v) return v * k + 1 end)
  end)
  local bare = measure.median(function() return native.launch_seconds(10000) end)
  return mapped / bare, ("%.2f us and %.2f us"):format(mapped * 1e6, bare * 1e6)
end

local function second_run_compiles()
  measure.process("script.lua")
  return (measure.process("script.lua"))
end

local function peak_gibibytes()
  return (measure.process("peak_memory.lua"))
end

local function one_core_speedup()
  return (measure.process("one_core.lua"))
end

return {
  { name = "launch", at_most = 1.5, measure = launch_ratio,
    title = "a warm map of a new closure, in bare launches" },
  { name = "warm_cache", at_most = 0, measure = second_run_compiles,
    title = "compiles in a second process" },
  { name = "one_core", at_least = 40, measure = one_core_speedup,
    title = "GELU on one core, times the interpreter" },
  { name = "peak_memory", at_most = 8, measure = peak_gibibytes,
    title = "peak GiB in 1,000 rounds of x = x:map(f) over 1 GiB" },
}
