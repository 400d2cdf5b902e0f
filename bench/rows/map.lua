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

local fast_black_scholes = gpu.func(black_scholes, { math = "fast" })
local OPTIONS = { { N // 4 }, { N // 4 }, { N // 4 } }

local function price_options(spot, strike, years)
  return spot:map(black_scholes, strike, years)
end

local function figure_from(script)
  return function() return (measure.process(script)) end
end

return {
  { name = "add_one", title = "`x + 1`", shapes = { { N } }, moved = 2 * N, copy_target = 0.97,
    run = function(x) return (x + 1):eval() end },
  { name = "saxpy", cpu = true, shapes = { { N }, { N } }, moved = 3 * N, copy_target = 0.97,
    run = function(x, y) return x:map(saxpy, y) end },
  { name = "gelu", title = "GELU", cpu = true, shapes = { { N } }, moved = 2 * N, copy_target = 0.97,
    leads = { numba = 2 }, run = function(x) return x:map(gelu) end },
  { name = "gelu_f16", title = "GELU in f16", shapes = { { N } }, moved = 2 * N, dtype = "f16",
    target = 1.1, run = function(x) return x:map(gelu) end },
  { name = "black_scholes", title = "Black-Scholes, 3 inputs of N/4", cpu = true, shapes = OPTIONS,
    moved = N, run = price_options },
  { name = "black_scholes_fast", title = 'Black-Scholes with `math = "fast"`', shapes = OPTIONS,
    moved = N, run = function(spot, strike, years) return spot:map(fast_black_scholes, strike, years) end,
    rival = { name = "the default mode", run = price_options, target = 1.25, agrees = true } },
  { name = "row_column", title = "S×S times a row, plus a column", shapes = { { S, S }, { S }, { S, 1 } },
    moved = 2 * N, run = function(x, row, column) return (x * row + column):eval() end },
  { name = "transposed", title = "S×S plus a transposed S×S", shapes = { { S, S }, { S, S } },
    moved = 3 * N, run = function(x, y) return (x + y:transpose()):eval() end },
  { name = "weights", title = "N/4×3 times 3 weights", shapes = { { N // 4, 3 }, { 3 } },
    moved = 6 * N // 4, run = function(x, weights) return (x * weights):eval() end },
  { name = "complex_abs", title = "`abs` of N/4 in c128", cpu = true, shapes = { { N // 4 } }, dtype = "c128",
    cpu_target = 1, run = function(z) return gpu.abs(z):eval() end },
  { name = "branch", title = "`^` and `sin` in both arms of a branch, N/4", cpu = true, shapes = { { N // 4 } },
    dtype = "f64", run = function(x) return x:map("x > 1 and x ^ 1.7 * sin(x) or x ^ 0.3 * sin(2 * x)") end,
    rival = { name = "one arm alone", target = 0.334, run = function(x) return x:map("x ^ 1.7 * sin(x)") end } },
  { name = "peak_memory", title = "peak GiB in 1,000 rounds of `x = x:map(f)` over 1 GiB", cuda = true,
    figure = figure_from("peak_memory"), at_most = 8 },
  gpu.device() == "cpu" and { name = "one_core", title = "GELU on one core, in interpreters", cpu = true,
    figure = figure_from("one_core"), at_least = 40 } or nil,
}
