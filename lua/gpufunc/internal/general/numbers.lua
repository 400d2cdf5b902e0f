-- The math library, and gpufunc's elementwise functions.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local errors, check, numerals = helpers.import("errors"), helpers.import("arguments"), helpers.import("numerals")
local prelude, complex = helpers.import("prelude"), helpers.import("complex").functions
local math_type, type, bits_of, apply = math.type, type, native.bits, native.apply
local new_generator, next_bits, fit_bits = prelude.new_generator, prelude.next_bits, prelude.fit_bits
local scale_bits = prelude.scale_bits

local functions, fallbacks = { ["math.type"] = native.math_type }, {}

function fallbacks.math_type() check.any(1, "math.type") end

for _, name in ipairs({ "floor", "ceil", "abs", "min", "max" }) do
  local run, full_name = native[name], "math." .. name
  functions[full_name] = run
  fallbacks[name] = function(...)
    if name ~= "min" and name ~= "max" then return run(check.number(1, full_name, ...) * 1.0) end
    local values, best = { ... }, check.any(1, full_name, ...)
    for i = 2, select("#", ...) do
      if name == "min" and values[i] < best or name == "max" and best < values[i] then best = values[i] end
    end
    return best
  end
end

local NAME_OF_OPERATION = {}
for name in string.gmatch("sqrt exp sin cos tan asin acos sinh cosh tanh log10", "%S+") do
  functions["math." .. name], NAME_OF_OPERATION[names[name]] = apply[name], name
end

---The machine adds the operation's number to the arguments.
function fallbacks.apply(...)
  local count = select("#", ...)
  local name = NAME_OF_OPERATION[select(count, ...)]
  return apply[name](check.number(1, "math." .. name, table.unpack({ ... }, 1, count - 1)))
end

functions["math.log"] = function(...)
  local x = check.number(1, "math.log", ...)
  if select(2, ...) == nil then return apply.log(x) end
  local base = check.number(2, "math.log", ...)
  return base == 2 and apply.log2(x) or base == 10 and apply.log10(x) or apply.log(x) / apply.log(base)
end

functions["math.atan"] = function(...)
  return apply.atan2(check.number(1, "math.atan", ...),
    select(2, ...) == nil and 1 or check.number(2, "math.atan", ...))
end

functions["math.atan2"] = functions["math.atan"] -- they are one C function

functions["math.pow"] = function(...)
  return apply.pow(check.number(1, "math.pow", ...), check.number(2, "math.pow", ...))
end

functions["math.deg"] = function(...) return check.number(1, "math.deg", ...) * (180 / math.pi) end

functions["math.rad"] = function(...) return check.number(1, "math.rad", ...) * (math.pi / 180) end

functions["math.fmod"] = function(...)
  local a, b = ...
  if math_type(a) ~= "integer" or math_type(b) ~= "integer" then
    return apply.fmod(check.number(1, "math.fmod", ...), check.number(2, "math.fmod", ...))
  end
  if b == 0 then errors.bad_argument(2, "math.fmod", "zero") end
  local rest = a % b
  return rest ~= 0 and a ~ b < 0 and rest - b or rest
end

local WHOLE_PART_IS_FLOAT = math_type((math.modf(1.5))) == "float"

functions["math.modf"] = function(...)
  if math_type((...)) == "integer" then return ..., 0.0 end
  local x = check.number(1, "math.modf", ...) * 1.0
  local whole = apply.trunc(x)
  return WHOLE_PART_IS_FLOAT and whole or check.whole(whole) or whole, x == whole and 0.0 or x - whole
end

functions["math.tointeger"] = function(...)
  local x = tonumber(check.any(1, "math.tointeger", ...))
  return x and check.whole(x)
end

functions["math.ult"] = function(...)
  local a, b = check.wide_integer(1, "math.ult", ...), check.wide_integer(2, "math.ult", ...)
  return a ~ math.mininteger < b ~ math.mininteger
end

functions["math.frexp"] = function(...)
  local x = check.number(1, "math.frexp", ...) * 1.0
  if x == 0 or x - x ~= 0 then return x, 0 end
  local exponent = math.floor(apply.logb(x)) + 1
  return functions["math.ldexp"](x, -exponent), exponent
end

functions["math.ldexp"] = function(...)
  local x, exponent = check.number(1, "math.ldexp", ...) * 1.0, check.integer(2, "math.ldexp", ...)
  if x - x ~= 0 then return x end
  local biased, fraction = bits_of(x) >> 52 & 0x7FF, bits_of(x) & (1 << 52) - 1
  local digits = numerals.hexadecimal(biased > 0 and fraction | 1 << 52 or fraction << 1, 1)
  return apply.copysign(numerals.from_binary(digits, biased - 1075 + native.cast(names.i32, exponent)), x)
end

-- Random numbers, drawn as in src/compiler/eval/builtins/random.c ----------------------------------------------------

---@param own table the element's state
---@param call table its context
---@return integer
local function draw_bits(own, call)
  if not call.stream then errors.request("random", "") end
  local draws, position = own.draws or 0, own.position or native.state(names.HOME_ELEMENT)
  own.draws = draws + 1
  return native.philox(call.seed_high << 32 | call.seed_low, position, (call.stream << 32) + draws)
end

functions["math.random"] = function(...)
  local own, call, count = errors.own(), native.context(), select("#", ...)
  local generator = own.generator
  local bits = generator and next_bits(generator) or draw_bits(own, call)
  if count == 0 then return (bits >> 64 - call.digits) / (1 << call.digits) end
  if count > 2 then errors.raise("wrong number of arguments") end
  local low, high = count == 2 and check.integer(1, "math.random", ...) or 1, check.integer(count, "math.random", ...)
  if count == 1 and high == 0 then return bits end
  if low > high then errors.bad_argument(count, "math.random", "interval is empty") end
  return low + (generator and fit_bits or scale_bits)(bits, high - low, generator)
end

functions["math.randomseed"] = function(...)
  if select("#", ...) == 0 then errors.refuse("math.randomseed without a seed, which runs only on the host") end
  local first, second = check.integer(1, "math.randomseed", ...), check.optional(0, 2, "math.randomseed", ...)
  if first > 1 << 53 or first < -(1 << 53) then errors.bad_argument(1, "math.randomseed", "past the limit of 2^53") end
  errors.own().generator = new_generator(first, second)
  return first, second
end

-- gpufunc's functions ------------------------------------------------------------------------------------------------

---@param name string
---@param arity integer
---@param of_reals function
local function add_elementwise(name, arity, of_reals)
  local of_complex = complex[name]
  functions["gpufunc." .. name] = function(...)
    if arity == 1 and math_type((...)) then return of_reals((...)) end
    local values = { ... }
    for i = 1, arity do
      local value = values[i]
      if type(value) == "table" then
        return (of_complex or errors.raise("'" .. name .. "' takes real numbers, got a table"))(...)
      end
      values[i] = value == true and 1 or value == false and 0 or check.number(i, name, ...)
    end
    return of_reals(table.unpack(values, 1, arity))
  end
end

for name in string.gmatch("sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh "
  .. "asinh acosh atanh erf erfc lgamma", "%S+") do
  add_elementwise(name, 1, apply[name])
end

for _, name in ipairs({ "hypot", "atan2", "copysign" }) do add_elementwise(name, 2, apply[name]) end

for name, operation in pairs({ floor = "floor", ceil = "ceil", trunc = "trunc", round = "rint" }) do
  local round = apply[operation]
  add_elementwise(name, 1, function(x) return math_type(x) == "integer" and x or round(x) end)
end

---@param a number
---@param b number
---@return number, number both floats if either is
local function promoted(a, b)
  if math_type(a) == math_type(b) then return a, b end
  return a * 1.0, b * 1.0
end

local function minimum(...)
  local a, b = promoted(...)
  return (b < a or b ~= b) and b or a
end

local function maximum(...)
  local a, b = promoted(...)
  return (a < b or b ~= b) and b or a
end

add_elementwise("abs", 1, math.abs)
add_elementwise("sign", 1, function(x) return (promoted(x > 0 and 1 or x < 0 and -1 or math.abs(x), x)) end)
add_elementwise("minimum", 2, minimum)
add_elementwise("maximum", 2, maximum)
add_elementwise("clamp", 3, function(x, low, high) return minimum(maximum(x, low), high) end)
add_elementwise("isnan", 1, function(x) return x ~= x end)
add_elementwise("isinf", 1, function(x) return math.abs(x) == math.huge end)
add_elementwise("isfinite", 1, function(x) return x - x == 0 end)
add_elementwise("signbit", 1, function(x) return bits_of(x) < 0 end)

for _, name in ipairs({ "complex", "real", "imag", "conj", "angle" }) do
  functions["gpufunc." .. name] = complex[name]
end

functions["gpufunc.where"] = function(test, a, b)
  if not test or test == 0 then a, b = b, a end
  if not math_type(a) then return a end
  return type(b) == "table" and complex.complex(a, 0) or math_type(b) == "float" and a * 1.0 or a
end

return { functions = functions, fallbacks = fallbacks, draw_bits = draw_bits }
