-- Elementwise work.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local N, S = measure.sizes()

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

return {
  { name = "add_one", shapes = { { N } }, moved = 2 * N, copy_target = 0.97,
    run = function(x) return (x + 1):eval() end },
  { name = "saxpy", cpu = true, shapes = { { N }, { N } }, moved = 3 * N, copy_target = 0.97,
    run = function(x, y) return x:map(saxpy, y) end },
  { name = "gelu", cpu = true, shapes = { { N } }, moved = 2 * N, copy_target = 0.97,
    run = function(x) return x:map(gelu) end },
  { name = "gelu_f16", shapes = { { N } }, moved = 2 * N, dtype = "f16",
    run = function(x) return x:map(gelu) end },
  { name = "black_scholes", cpu = true, shapes = { { N // 4 }, { N // 4 }, { N // 4 } }, moved = N,
    run = function(spot, strike, years) return spot:map(black_scholes, strike, years) end },
  { name = "row_column", shapes = { { S, S }, { S }, { S, 1 } }, moved = 2 * N,
    run = function(x, row, column) return (x * row + column):eval() end },
  { name = "transposed", shapes = { { S, S }, { S, S } }, moved = 3 * N,
    run = function(x, y) return (x + y:transpose()):eval() end },
  { name = "weights", shapes = { { N // 4, 3 }, { 3 } }, moved = 6 * N // 4,
    run = function(x, weights) return (x * weights):eval() end },
}
