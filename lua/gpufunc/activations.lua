-- Activation functions, defined as in NNlib.jl; see docs/activations.md.
--
-- Gradients follow the branch taken, so every branch is written to have the right derivative over
-- its whole range, its ends included. Conditions are ordered so that NaN falls through to the arithmetic.
-- Costly terms are computed before the branch that may discard them, since a CPU vectorises only cheap branches.
-- `1.0 * x` keeps an integer from wrapping round, and costs a float nothing.
-- Constants are named inside the function that uses them, since a captured number is a parameter of the kernel.
local gpu = require("gpufunc")

local abs, copysign, erfc, exp, expm1 = gpu.abs, gpu.copysign, gpu.erfc, gpu.exp, gpu.expm1
local log1p, sinh, tanh, random = gpu.log1p, gpu.sinh, gpu.tanh, math.random

---exp(-|x|), which can't overflow. It avoids abs, whose derivative at 0 is 0.
local function decay(x) return exp(x < 0 and x or -x) end

-- The derivative needs the same reciprocal, so the two share one division.
local function sigmoid(x)
  local e = decay(x)
  return (x < 0 and e or 1.0) * (1 / (1 + e))
end

local function softplus(x) return (x < 0 and 0.0 or x) + log1p(decay(x)) end

local function clamp(x, lo, hi) return x <= lo and lo or x >= hi and hi or x end

local function hardsigmoid(x) return (clamp(x, -3.0, 3.0) + 3) / 6 end

local function leakyrelu(x, a) return x > 0 and x or (a or 0.01) * x end

---@type table<string, fun(x: number, ...: number): number>
local definitions = { sigmoid = sigmoid, softplus = softplus, hardsigmoid = hardsigmoid, leakyrelu = leakyrelu }

function definitions.logsigmoid(x) return -softplus(-(1.0 * x)) end

function definitions.hardtanh(x) return clamp(x, -1.0, 1.0) end

function definitions.relu(x) return x <= 0 and 0.0 or x end

function definitions.relu6(x) return clamp(x, 0.0, 6.0) end

function definitions.trelu(x, t) return x <= (t or 1) and 0.0 or x end

function definitions.rrelu(x, lo, hi)
  lo, hi = lo or (1 / 8), hi or (1 / 3)
  return leakyrelu(x, lo + (hi - lo) * random())
end

local function if_negative(x, value) return x > 0 and x or value end

function definitions.elu(x, a) return if_negative(x, (a or 1) * expm1(x)) end

function definitions.celu(x, a)
  a = a or 1
  return if_negative(x, a * expm1(x / a))
end

function definitions.selu(x)
  local SCALE, ALPHA = 1.0507009873554805, 1.6732632423543772
  return SCALE * if_negative(x, ALPHA * expm1(x))
end

---Returns `value`, or its limits: -0 below `low`, and x above `high`.
local function gated(x, low, high, value) return x < low and -0.0 or x > high and x or value end

-- (1 + tanh u) / 2 is sigmoid(2u), which does not cancel for negative u.
function definitions.gelu(x)
  local LINEAR = 1.5957691216057308 -- 2 sqrt(2 / pi)
  local CUBIC = LINEAR * 0.044715
  return gated(x, -30, 30, x * sigmoid(x * (LINEAR + CUBIC * x * x)))
end

function definitions.gelu_erf(x)
  local SQRT_HALF = 0.7071067811865476
  return gated(x, -40, 40, 0.5 * x * erfc(-SQRT_HALF * x))
end

-- Below -760, x exp(x) underflows at every precision. Returning zero there avoids -inf * 0, which is NaN.
function definitions.swish(x) return gated(x, -760.0, 50, x * sigmoid(x)) end

function definitions.hardswish(x)
  local bend = x * (x + 3) / 6
  return x <= -3 and -0.0 or x >= 3 and x or bend
end

-- With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2).
function definitions.mish(x)
  local e = exp(x)
  local n = e * (e + 2)
  local share = x / (n + 2)
  return gated(x, -760.0, 20, x > 0 and x - 2 * share or n * share)
end

function definitions.softsign(x)
  x = 1.0 * x
  local sign, ratio = copysign(1.0, x), x / (1.0 + abs(x))
  return abs(x) == math.huge and sign or ratio
end

-- cosh(x) - 1 is 2 sinh(x / 2)^2.
function definitions.logcosh(x)
  local LN2 = 0.6931471805599453
  x = 1.0 * x
  local s = sinh(0.5 * x)
  local near = log1p(2 * s * s)
  return abs(x) > 20 and abs(x) - LN2 or near
end

-- Near 0 the difference cancels, so it is taken inside Lambert's continued fraction for tanh,
-- x / (1 + u / (3 + u / (5 + ... u / 19))) with u = x^2, here multiplied out. The coefficients
-- are scaled to at most 1, since larger addends would make the function compute in f64.
function definitions.tanhshrink(x)
  local u = 1.0 * x * x
  local D = 654729075
  local numerator = 218243025 / D + u * (16081065 / D + u * (289575 / D + u * (1430 / D + u * (1 / D))))
  local denominator = 1 + u * (310134825 / D + u * (18918900 / D + u * (315315 / D + u * (1485 / D + u * (1 / D)))))
  local near, far = x * u * (numerator / denominator), x - tanh(x)
  return abs(x) >= 1 and far or near
end

function definitions.softshrink(x, l)
  x, l = 1.0 * x, l or 0.5
  return abs(x) <= l and 0.0 or x < 0 and x + l or x - l
end

function definitions.lisht(x) return x * tanh(x) end

---@class gpufunc.Activations
---@field sigmoid gpufunc.Function
---@field hardsigmoid gpufunc.Function
---@field logsigmoid gpufunc.Function
---@field hardtanh gpufunc.Function
---@field relu gpufunc.Function
---@field relu6 gpufunc.Function
---@field leakyrelu gpufunc.Function takes (x, a = 0.01)
---@field rrelu gpufunc.Function takes (x, lo = 1/8, hi = 1/3)
---@field elu gpufunc.Function takes (x, a = 1)
---@field celu gpufunc.Function takes (x, a = 1)
---@field selu gpufunc.Function
---@field gelu gpufunc.Function the tanh form
---@field gelu_erf gpufunc.Function
---@field swish gpufunc.Function
---@field hardswish gpufunc.Function
---@field softplus gpufunc.Function
---@field softsign gpufunc.Function
---@field logcosh gpufunc.Function
---@field mish gpufunc.Function
---@field tanhshrink gpufunc.Function
---@field softshrink gpufunc.Function takes (x, l = 0.5)
---@field trelu gpufunc.Function takes (x, t = 1)
---@field lisht gpufunc.Function
local activations = {}
for name, definition in pairs(definitions) do
  -- Arithmetic on LuaJIT's 64-bit integers would round every step to an integer.
  local function of_cdata_too(x, a, b) return definition(type(x) == "cdata" and tonumber(x) or x, a, b) end
  activations[name] = gpu.func(package.loaded.jit and of_cdata_too or definition, { name = name })
end
return activations
