-- What a call costs when the work is small.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")

local function saxpy(x, y)
  return 2.5 * x + y
end

-- Each sample is a GELU that no cache has seen.
local function time_first_call()
  local x = measure.random({ 1024 })
  return measure.median(function()
    local source = "0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x))) * %.9f"
    local start = native.now()
    x:map(source:format(1 + math.random()))
    gpu.synchronize()
    return native.now() - start
  end, 3)
end

local function time_script()
  measure.process("script.lua")
  return (select(2, measure.process("script.lua")))
end

return {
  { name = "small_saxpy", shapes = { { 1024 }, { 1024 } }, calls = 1000, peer_row = "saxpy",
    target = 2.5, against = "cupy", run = function(x, y) return x:map(saxpy, y) end },
  { name = "first_call", time = time_first_call },
  { name = "script", time = time_script },
}
