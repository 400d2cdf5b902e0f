-- Complex arithmetic, with C99's branch cuts. The interpreter runs this for scalars, and the compiler
-- translates it for arrays and mapped functions. So floats may be f32 or f64: every constant here
-- suits both, and nothing loops. Multiplying by 1.0 makes a float and, unlike adding 0.0, keeps -0.
local gpu = ...

local abs, copysign, floor, hypot, sqrt = gpu.abs, gpu.copysign, gpu.floor, gpu.hypot, gpu.sqrt
local exp, exp2, expm1, log, log1p = gpu.exp, gpu.exp2, gpu.expm1, gpu.log, gpu.log1p
local sin, cos, atan2, sinh, cosh, asinh = gpu.sin, gpu.cos, gpu.atan2, gpu.sinh, gpu.cosh, gpu.asinh
local isfinite, isinf, isnan = gpu.isfinite, gpu.isinf, gpu.isnan

local INF <const> = 1 / 0
local HALF_PI <const> = 1.5707963267948966
local LN2 <const> = 0.6931471805599453
local LN10 <const> = 2.302585092994046
-- Beyond this modulus, 1 is negligible beside z^2 in both f32 and f64.
local ASYMPTOTIC <const> = 2.0 ^ 40
-- Beyond this, exp(-x) is negligible beside exp(x) in both f32 and f64.
local ONE_SIDED <const> = 20.0

---@alias gpufunc.Scalar number|gpufunc.Complex

---@type table<string, any>
local Complex = { __name = "complex" }

---@return gpufunc.Complex
local function new(re, im) return setmetatable({ re = re, im = im }, Complex) end

---Tells a real number from a complex one, and raises for anything else.
---@param value any
---@return boolean
local function is_real(value)
  if type(value) == "number" then return true end
  if getmetatable(value) ~= Complex then error("gpufunc: expected a real or complex number, got " .. type(value), 0) end
  return false
end

---@param z gpufunc.Scalar
---@return number re, number im
local function parts(z)
  if is_real(z) then return z --[[@as number]] * 1.0, 0.0 end
  return z.re, z.im
end

-- Functions of x + iy, which take and return the two parts ---------------------------------------

local function product(a, b, c, d) return a * c - b * d, a * d + b * c end

---Smith's form of (a + ib) / (c + id): two numerators and their denominator.
local function smith(a, b, c, d)
  if abs(c) < abs(d) then a, b, c, d = b, -a, d, -c end
  local ratio = d / c
  return a + b * ratio, b - a * ratio, c + d * ratio
end

local function quotient(a, b, c, d)
  local re, im, denominator = smith(a, b, c, d)
  if isfinite(re + im + denominator) then return re / denominator, im / denominator end
  if c == 0 and d == 0 then return a / c, b / c end
  if isinf(c) or isinf(d) then
    re, im = product(a / 2, b / 2, copysign(isinf(c) and 1.0 or 0.0, c), copysign(isinf(d) and 1.0 or 0.0, -d))
    return 0.0 * re, 0.0 * im
  end
  re, im, denominator = smith(a / 2, b / 2, c / 2, d / 2)
  return re / denominator, im / denominator
end

---A power of two whose square, times x + iy, has a modulus that neither overflows nor is subnormal.
local function safe_scale(x, y)
  local size = abs(x) + abs(y)
  return size > 2.0 ^ 100 and 0.5 or size < 2.0 ^ -100 and 2.0 ^ 30 or 1.0
end

local function square_root(x, y)
  if isinf(y) then return INF, y end
  if x == 0 and y == 0 then return 0.0, y end
  local scale = safe_scale(x, y)
  local a, b = abs(x) * scale * scale, y * scale * scale
  local larger = sqrt(0.5 * (a + hypot(a, b))) / scale
  local smaller = abs(y) / (2 * larger)
  if x < 0 then return smaller, copysign(larger, y) end
  return larger, copysign(smaller, y)
end

local function log_modulus(x, y)
  local a, b = abs(x), abs(y)
  if a < b then a, b = b, a end
  if a > 0.625 and a < 1.5 then return 0.5 * log1p((a - 1) * (a + 1) + b * b) end
  local scale = safe_scale(a, b)
  local result = log(hypot(a * scale * scale, b * scale * scale))
  return result + (scale == 1 and 0.0 or scale < 1 and 2 * LN2 or -60 * LN2)
end

local function logarithm(x, y) return log_modulus(x, y), atan2(y, x) end

local function logarithm_1p(x, y)
  if abs(x) < 0.5 and abs(y) < 0.5 then return 0.5 * log1p(x * (2 + x) + y * y), atan2(y, 1 + x) end
  return logarithm(1 + x, y)
end

---Returns weight * grow(x) * (c + is), where grow is an exponential that may overflow when the product does not.
local function grown(weight, grow, x, c, s)
  local size = weight * grow(x)
  if size < INF then return size * c, size * s end
  size = grow(0.5 * x)
  return weight * size * c * size, weight * size * s * size
end

---Returns grow(x) * (cos y + i sin y).
local function spiral(grow, x, y)
  if y == 0 then return grow(x), y end
  if isinf(x) and not isfinite(y) then
    if x < 0 then return 0.0, 0.0 end
    return x, y - y
  end
  return grown(1.0, grow, x, cos(y), sin(y))
end

local function exponential(x, y) return spiral(exp, x, y) end

local function exponential_m1(x, y)
  if abs(x) < 1 then
    local growth, half_sine = expm1(x), sin(0.5 * y)
    return growth * cos(y) - 2 * half_sine * half_sine, (growth + 1) * sin(y)
  end
  local re, im = exponential(x, y)
  return re - 1, im
end

local function hyperbolic_sine(x, y)
  if y == 0 then return sinh(x), y end
  if not isfinite(y) and (x == 0 or isinf(x)) then return x, y - y end
  if abs(x) > ONE_SIDED then return grown(0.5, exp, abs(x), copysign(1.0, x) * cos(y), sin(y)) end
  return sinh(x) * cos(y), cosh(x) * sin(y)
end

local function hyperbolic_cosine(x, y)
  if y == 0 then return cosh(x), copysign(0.0, x) * y end
  if not isfinite(y) and x == 0 then return y - y, 0.0 end
  if not isfinite(y) and isinf(x) then return INF, y - y end
  if abs(x) > ONE_SIDED then return grown(0.5, exp, abs(x), cos(y), copysign(1.0, x) * sin(y)) end
  return cosh(x) * cos(y), sinh(x) * sin(y)
end

local function hyperbolic_tangent(x, y)
  if isinf(x) and not isfinite(y) then return copysign(1.0, x), 0.0 end
  local s, c = sin(y), cos(y)
  if abs(x) > ONE_SIDED and isfinite(y) then return copysign(1.0, x), 4 * s * c * exp(-2 * abs(x)) end
  local h = sinh(x)
  local denominator = h * h + c * c
  return x == 0 and x or h * sqrt(1 + h * h) / denominator, y == 0 and y or s * c / denominator
end

local function is_asymptotic(x, y) return abs(x) > ASYMPTOTIC or abs(y) > ASYMPTOTIC end

-- The inverse functions are Kahan's, from products of square roots, which carry the signs of zeros.

local function inverse_hyperbolic_sine(x, y)
  if is_asymptotic(x, y) then return copysign(log_modulus(x, y) + LN2, x), atan2(y, abs(x)) end
  if y == 0 then return asinh(x), y end
  local a, b = square_root(1 + y, -x)
  local c, d = square_root(1 - y, x)
  return asinh(a * d - b * c), atan2(y, a * c - b * d)
end

local function inverse_cosine(x, y)
  if is_asymptotic(x, y) then return atan2(abs(y), x), copysign(log_modulus(x, y) + LN2, -y) end
  if x == 0 then return HALF_PI, -asinh(y) end
  local a, b = square_root(1 - x, -y)
  local c, d = square_root(1 + x, y)
  return 2 * atan2(a, c), asinh(c * b - d * a)
end

local function inverse_hyperbolic_cosine(x, y)
  local re, im = inverse_cosine(x, y)
  return abs(im), copysign(re, y)
end

local function inverse_hyperbolic_tangent(x, y)
  if is_asymptotic(x, y) then
    local half_modulus = hypot(0.5 * x, 0.5 * y)
    local re = isinf(half_modulus) and copysign(0.0, x) or 0.25 * x / half_modulus / half_modulus
    return re, isnan(y) and y or copysign(HALF_PI, y)
  end
  local a, b = abs(x), abs(y)
  local im = 0.5 * atan2(2 * y, (1 - a) * (1 + a) - b * b)
  if a == 0 then return x, im end
  -- Next to the pole, b * b may underflow.
  if a == 1 and b < 1 then return x * 0.5 * (log(hypot(2.0, b)) - log(b)), im end
  return copysign(0.25 * log1p(4 * a / ((1 - a) * (1 - a) + b * b)), x), im
end

---Turns f into -i f(iz): a hyperbolic function into the matching trigonometric one.
local function rotated(f)
  return function(x, y)
    local re, im = f(-y, x)
    return im, -re
  end
end

local function in_base(log_of_base)
  return function(x, y) return log_modulus(x, y) / log_of_base, atan2(y, x) / log_of_base end
end

local function direction(x, y)
  if x == 0 and y == 0 then return 0.0, 0.0 end
  if isinf(x) ~= isinf(y) then return isinf(x) and copysign(1.0, x) or 0.0, isinf(y) and copysign(1.0, y) or 0.0 end
  local scale = safe_scale(x, y)
  x, y = x * scale * scale, y * scale * scale
  local modulus = hypot(x, y)
  return x / modulus, y / modulus
end

---One step of binary exponentiation: given re + i im = (x + iy)^floor(n / 2), returns (x + iy)^floor(n) for n >= 2.
local function power_step(re, im, x, y, n)
  if n < 2 then return re, im end
  re, im = product(re, im, re, im)
  if floor(n) == 2 * floor(0.5 * n) then return re, im end
  return product(re, im, x, y)
end

---Returns (x + iy)^n for a whole n from 1 to 63.
local function whole_power(x, y, n)
  local re, im = power_step(x, y, x, y, n / 16)
  re, im = power_step(re, im, x, y, n / 8)
  re, im = power_step(re, im, x, y, n / 4)
  re, im = power_step(re, im, x, y, n / 2)
  return power_step(re, im, x, y, n)
end

local function power(x, y, c, d)
  if d == 0 then
    if c == 2 then return product(x, y, x, y) end
    if c == 0 then return 1.0, 0.0 end
    if c == 0.5 then return square_root(x, y) end
    if abs(c) < 64 and c == floor(c) then
      local re, im = whole_power(x, y, abs(c))
      if c > 0 then return re, im end
      return quotient(1.0, 0.0, re, im)
    end
  end
  if x == 0 and y == 0 and c > 0 then return 0.0, 0.0 end
  local a, b = logarithm(x, y)
  if d == 0 then return exponential(a * c, b * c) end
  return exponential(product(a, b, c, d))
end

-- Functions of real or complex values ------------------------------------------------------------

---@type table<string, function>
local functions = {}

for name, of_parts in pairs({
  sign = direction,
  sqrt = square_root,
  exp = exponential,
  exp2 = function(x, y) return spiral(exp2, x, y * LN2) end,
  expm1 = exponential_m1,
  log = logarithm,
  log2 = in_base(LN2),
  log10 = in_base(LN10),
  log1p = logarithm_1p,
  sinh = hyperbolic_sine,
  cosh = hyperbolic_cosine,
  tanh = hyperbolic_tangent,
  asinh = inverse_hyperbolic_sine,
  acosh = inverse_hyperbolic_cosine,
  atanh = inverse_hyperbolic_tangent,
  sin = rotated(hyperbolic_sine),
  cos = function(x, y) return hyperbolic_cosine(-y, x) end,
  tan = rotated(hyperbolic_tangent),
  asin = rotated(inverse_hyperbolic_sine),
  acos = inverse_cosine,
  atan = rotated(inverse_hyperbolic_tangent),
}) do
  local of_real = gpu[name]
  functions[name] = function(z)
    if is_real(z) then return of_real(z) end
    return new(of_parts(z.re, z.im))
  end
end

---@param re gpufunc.Scalar
---@param im? number
---@return gpufunc.Complex
function functions.complex(re, im)
  if im == nil then return new(parts(re)) end
  if not (is_real(re) and is_real(im)) then error("gpufunc: the parts of a complex number must be real", 0) end
  return new(re * 1.0, im * 1.0)
end

---@param z gpufunc.Scalar
---@return number
function functions.real(z)
  if is_real(z) then return z --[[@as number]] end
  return z.re
end

---@param z gpufunc.Scalar
---@return number
function functions.imag(z)
  if is_real(z) then return math.type(z) == "integer" and 0 or 0.0 end
  return z.im
end

---@param z gpufunc.Scalar
---@return gpufunc.Scalar
function functions.conj(z)
  if is_real(z) then return z end
  return new(z.re, -z.im)
end

---@param z gpufunc.Scalar
---@return number
function functions.angle(z)
  local x, y = parts(z)
  return atan2(y, x)
end

---@param z gpufunc.Scalar
---@return number
function functions.abs(z)
  if is_real(z) then return abs(z) end
  return hypot(z.re, z.im)
end

---@param z gpufunc.Scalar
---@return boolean
function functions.isnan(z)
  local x, y = parts(z)
  return isnan(x) or isnan(y)
end

---@param z gpufunc.Scalar
---@return boolean
function functions.isinf(z)
  local x, y = parts(z)
  return isinf(x) or isinf(y)
end

---@param z gpufunc.Scalar
---@return boolean
function functions.isfinite(z)
  local x, y = parts(z)
  return isfinite(x) and isfinite(y)
end

---@param z gpufunc.Scalar
---@return gpufunc.Scalar
function functions.unm(z)
  if is_real(z) then return -z end
  return new(-z.re, -z.im)
end

-- As in C99, a real operand has no imaginary part at all: a zero there would flip the signs of
-- zeros, and make NaN of infinities.

---@alias gpufunc.ComplexOperator fun(a: gpufunc.Scalar, b: gpufunc.Scalar): gpufunc.Scalar

---@type gpufunc.ComplexOperator
function functions.add(a, b)
  if is_real(a) then return is_real(b) and a + b or new(a + b.re, b.im) end
  if is_real(b) then return new(a.re + b, a.im) end
  return new(a.re + b.re, a.im + b.im)
end

---@type gpufunc.ComplexOperator
function functions.sub(a, b)
  if is_real(a) then return is_real(b) and a - b or new(a - b.re, -b.im) end
  if is_real(b) then return new(a.re - b, a.im) end
  return new(a.re - b.re, a.im - b.im)
end

---@type gpufunc.ComplexOperator
function functions.mul(a, b)
  if is_real(a) then return is_real(b) and a * b or new(a * b.re, a * b.im) end
  if is_real(b) then return new(a.re * b, a.im * b) end
  return new(product(a.re, a.im, b.re, b.im))
end

---@type gpufunc.ComplexOperator
function functions.div(a, b)
  if is_real(b) then return is_real(a) and a / b or new(a.re / b, a.im / b) end
  local x, y = parts(a)
  return new(quotient(x, y, b.re, b.im))
end

---@type gpufunc.ComplexOperator
function functions.pow(a, b)
  if is_real(a) and is_real(b) then return a ^ b end
  local x, y = parts(a)
  return new(power(x, y, parts(b)))
end

---@param a gpufunc.Scalar
---@param b gpufunc.Scalar
---@return boolean
function functions.eq(a, b)
  if is_real(a) and is_real(b) then return a == b end
  local x, y = parts(a)
  local c, d = parts(b)
  return x == c and y == d
end

local equal = functions.eq

---@param a gpufunc.Scalar
---@param b gpufunc.Scalar
---@return boolean
function functions.ne(a, b) return not equal(a, b) end

-- The metatable ----------------------------------------------------------------------------------

---The metamethod of an array, or of an instance of a class that may know about complex numbers.
local function foreign_handler(value, event)
  if type(value) ~= "userdata" and type(value) ~= "table" then return nil end
  local metatable = getmetatable(value)
  return metatable ~= Complex and type(metatable) == "table" and metatable[event]
end

for _, name in ipairs({ "add", "sub", "mul", "div", "pow" }) do
  local event, operate = "__" .. name, functions[name]
  -- Lua tries the left operand's metamethod first, so only the right operand's is left to try.
  Complex[event] = function(a, b) return (foreign_handler(b, event) or operate)(a, b) end
end

Complex.__unm = functions.unm

function Complex.__eq(a, b) return getmetatable(a) == getmetatable(b) and equal(a, b) end

function Complex.__tostring(z)
  local function text(x) return x ~= x and "nan" or tostring(x) end
  local im = text(z.im)
  return text(z.re) .. (im:sub(1, 1) == "-" and "" or "+") .. im .. "i"
end

return { metatable = Complex, functions = functions }
