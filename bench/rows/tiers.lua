-- New functions, which are interpreted, and general code.
local formulas = require("bench.formulas")
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")

local IS_CPU, N = gpu.device() == "cpu", measure.sizes()
local PLAIN_FUNCTION = "local sin, cos, abs = math.sin, math.cos, math.abs return function(x, y) return %s end"

local function time_formulas() return (measure.cold_process("formulas")) end

local function formulas_against_lua()
  local x, y, wanted = measure.random({ 10000 }):totable(), measure.random({ 10000 }):totable(),
    measure.random({ 10000 }):totable()
  local plain = formulas.time(1000, function(text)
    local f, total = load(PLAIN_FUNCTION:format(text))(), 0
    for i = 1, #x do total = total + (f(x[i], y[i]) - wanted[i]) ^ 2 end
    return total / #x
  end, native.now)
  local ours = time_formulas()
  return plain / ours, measure.format(ours) .. " and " .. measure.format(plain)
end

---@param tier string
---@param fn string
---@return function
local function in_tier(tier, fn)
  return function(x, y)
    gpu.tier(tier)
    local result = x:map(fn, y)
    gpu.tier("auto")
    return result
  end
end

local list = {
  IS_CPU and { name = "formulas", title = "1000 new formulas on 10^4 points, in plain Lua's speed", cpu = true,
    figure = formulas_against_lua, at_least = 10 }
    or { name = "formulas", title = "a new formula on 10^6 points, from text to score", time = time_formulas,
      target = 100 },
}

if IS_CPU then
  list[2] = { name = "first_map", title = "ms for a process's first `map`, with an empty cache", cpu = true,
    figure = function() return measure.median(function() return (measure.cold_process("first_map")) end) end,
      at_most = 2 }
end

for _, case in ipairs({
  { "saxpy", "2.5 * x + y" },
  { "GELU", "0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x))) + y" },
  { "polynomial",
    "((((x * 1.5 + y) * x - 0.5) * y + x) * x - y * 0.25) * (x - y) + (x * x + y * y) * (x + 0.75) - y / 3" },
}) do
  list[#list + 1] = { name = "interpreted_" .. case[1]:lower(), title = case[1] .. ", interpreted, N/4", cpu = true,
    shapes = { { N // 4 }, { N // 4 } }, run = in_tier("interpreted", case[2]),
    rival = { name = "compiled", run = in_tier("compiled", case[2]), target = 0.2, agrees = true } }
end

for _, work in ipairs({ "search", "tree", "json" }) do
  list[#list + 1] = { name = "general_" .. work, cpu = true, at_least = IS_CPU and 1 or 50,
    title = ("general code: %s, %s, in interpreters"):format(work, IS_CPU and "one core" or "10^6 elements"),
    figure = function() return (measure.process("general", "WORK=" .. work .. " ")) end }
end

return list
