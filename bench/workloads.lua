-- The rows of the table, written as a user would. workloads.py has the peers' side.
--
-- A row has the `shapes` of its inputs, `run`, and how many elements it must read and write
-- (`moved`); or a `time` function of its own. `target` is its least speed as a multiple of the best
-- peer's, or of the one named `against`; `copy_target` is its least share of the copy's bandwidth.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")

local N, S = 1 << 28, 1 << 14
local TALL = { N // 4, 4 }

local function gelu(x)
  return 0.5 * x * (1 + gpu.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))
end

local function normal_cdf(x)
  return 0.5 * (1 + gpu.erf(x * 0.7071067811865476))
end

local function black_scholes(spot, strike, years)
  local spread = 0.3 * math.sqrt(years)
  local d1 = (math.log(spot / strike) + 0.065 * years) / spread
  return spot * normal_cdf(d1) - strike * math.exp(-0.02 * years) * normal_cdf(d1 - spread)
end

local function saxpy(x, y)
  return 2.5 * x + y
end

local function heat(at)
  return at(0, 0) + 0.1 * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0))
end

local function softmax(x)
  local e = gpu.exp(x - x:max(2, { keepdims = true }))
  return (e / e:sum(2, { keepdims = true })):eval()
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
  { name = "add_one", shapes = { { N } }, moved = 2 * N, copy_target = 0.97,
    run = function(x) return (x + 1):eval() end },
  { name = "saxpy", shapes = { { N }, { N } }, moved = 3 * N, copy_target = 0.97,
    run = function(x, y) return x:map(saxpy, y) end },
  { name = "gelu", shapes = { { N } }, moved = 2 * N, copy_target = 0.97,
    run = function(x) return x:map(gelu) end },
  { name = "gelu_f16", shapes = { { N } }, moved = 2 * N, dtype = "f16",
    run = function(x) return x:map(gelu) end },
  { name = "black_scholes", shapes = { { N // 4 }, { N // 4 }, { N // 4 } }, moved = N,
    run = function(spot, strike, years) return spot:map(black_scholes, strike, years) end },
  { name = "row_column", shapes = { { S, S }, { S }, { S, 1 } }, moved = 2 * N,
    run = function(x, row, column) return (x * row + column):eval() end },
  { name = "transposed", shapes = { { S, S }, { S, S } }, moved = 3 * N,
    run = function(x, y) return (x + y:transpose()):eval() end },
  { name = "weights", shapes = { { N // 4, 3 }, { 3 } }, moved = 6 * N // 4,
    run = function(x, weights) return (x * weights):eval() end },
  { name = "sum", shapes = { { N } }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "sum_rows", shapes = { { S, S } }, moved = N,
    run = function(x) return x:sum(2):eval() end },
  { name = "sum_columns", shapes = { { S, S } }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "tall_columns", shapes = { TALL }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "tall_rows", shapes = { TALL }, moved = N + N // 4,
    run = function(x) return x:sum(2):eval() end },
  { name = "distance", shapes = { { N }, { N } }, moved = 2 * N,
    run = function(x, y) return ((x - y) ^ 2):sum(1):eval() end },
  { name = "softmax", shapes = { { N // 1024, 1024 } }, moved = 2 * N, run = softmax },
  { name = "cumsum", shapes = { { N } }, moved = 2 * N,
    run = function(x) return x:cumsum(1):eval() end },
  { name = "heat", shapes = { { S, S } }, moved = 2 * N,
    run = function(u) return u:stencil(heat, { boundary = "periodic" }):eval() end },
  { name = "small_saxpy", shapes = { { 1024 }, { 1024 } }, calls = 1000,
    target = 2.5, against = "cupy", run = function(x, y) return x:map(saxpy, y) end },
  { name = "first_call", time = time_first_call },
  { name = "script", time = time_script },
}
