-- `tonumber` and the math library, where LuaJIT's differ from those of ../basics.lua and ../numbers.lua.
local _, helpers = ...

local native, numbers, integers = helpers.natives(), helpers.import("numbers"), helpers.import("luajit.integers")
local errors, check, numerals = helpers.import("errors"), helpers.import("arguments"), helpers.import("numerals")
local apply, math_type, match, read_number = native.apply, math.type, string.match, native.tonumber

local functions, fallbacks = {}, {}

---@param digits string
---@param base integer
---@return number? the value, or 2^64 if it is larger
local function read_unsigned(digits, base)
  local value, estimate = 0, 0.0
  for i = 1, #digits do
    local digit = numerals.digit_of(string.byte(digits, i))
    if digit >= base then return nil end
    value, estimate = value * base + digit, estimate * base + digit
  end
  local has_wrapped = estimate > 1.25 * 2.0 ^ 64 or estimate > 0.75 * 2.0 ^ 64 and value >= 0
  return has_wrapped and 2.0 ^ 64 or value < 0 and (value >> 1 | value & 1) * 2.0 or value * 1.0
end

local WORDS = { inf = math.huge, infinity = math.huge, nan = 0 / 0 }

---@param text string
---@param base integer
---@return number?
local function read(text, base)
  local sign, word = match(base == 10 and text or match(text, "^%Z*"), "^%s*([-+]?)(%w+)%s*$")
  local value
  if word and base == 10 then
    local binary = match(word, "^0[bB]0*(%d+)$")
    value = WORDS[string.lower(word)] or binary and #binary <= 64 and read_unsigned(binary, 2)
  elseif word then
    value = read_unsigned(base == 16 and match(word, "^0[xX](.+)") or word, base)
  end
  if value then return sign == "-" and -value or value end
  return base == 10 and numerals.read(text) or nil
end

function fallbacks.tonumber(...)
  local base = check.optional(10, 2, "tonumber", ...)
  if base == 10 then
    local value = check.any(1, "tonumber", ...)
    return math_type(value) and value or type(value) == "string" and read(value, 10) or integers.to_number(value)
  end
  local text = check.string(1, "tonumber", ...)
  if base < 2 or base > 36 then errors.bad_argument(2, "tonumber", "base out of range") end
  return read(text, base)
end

-- The native reads digits as an integer, which may be inexact as a double, and which has no -0.
function functions.tonumber(...)
  local number = read_number(...)
  if math_type(number) ~= "integer" then return number end
  if number == 0 and type((...)) == "string" and string.byte((...)) == 45 then return -0.0 end
  return -(1 << 53) < number and number < 1 << 53 and number or number * 1.0
end

for _, name in ipairs({ "min", "max" }) do
  local choose = native[name]
  fallbacks[name] = function(...)
    local best = check.number(1, name, ...)
    for i = 2, select("#", ...) do best = choose(best, check.number(i, name, ...)) end
    return best
  end
end

functions["math.log"] = function(...)
  local x = check.number(1, "math.log", ...)
  if select("#", ...) == 1 then return apply.log(x) end
  return apply.log2(x) * (1 / apply.log2(check.number(2, "math.log", ...)))
end

functions["math.atan"] = function(...) return apply.atan(check.number(1, "math.atan", ...)) end

for _, name in ipairs({ "atan2", "fmod" }) do
  local compute = apply[name]
  functions["math." .. name] = function(...) return compute(check.number(1, name, ...), check.number(2, name, ...)) end
end

functions["math.modf"] = function(...)
  local x = check.number(1, "math.modf", ...) * 1.0
  local whole = apply.trunc(x)
  return whole, apply.copysign(x == whole and 0 or x - whole, x)
end

functions["math.ldexp"] = function(...)
  local x, exponent = check.number(1, "math.ldexp", ...), check.number(2, "math.ldexp", ...)
  if exponent - exponent ~= 0 then return x * 2 ^ exponent end
  return numbers.functions["math.ldexp"](x, math.max(-9999, math.min(exponent, 9999)))
end

local luajit = helpers.import("luajit")
local draw, new_generator, draw_bits = luajit.draw, luajit.new_generator, numbers.draw_bits

functions["math.random"] = function(...)
  local own, call, count = errors.own(), native.context(), select("#", ...)
  local digits = count == 0 and call.digits or 53
  local fraction = own.generator and draw(own.generator) or (draw_bits(own, call) >> 64 - digits) / (1 << digits)
  if count == 0 then return fraction end
  local low = count > 1 and check.number(1, "math.random", ...) * 1.0 or 1.0
  local size = count > 1 and check.number(2, "math.random", ...) - low + 1 or check.number(1, "math.random", ...)
  return math.floor(apply.floor(fraction * size) + low)
end

functions["math.randomseed"] = function(...)
  if select("#", ...) == 0 then return numbers.functions["math.randomseed"]() end
  errors.own().generator = new_generator(check.number(1, "math.randomseed", ...) * 1.0)
end

return { functions = functions, fallbacks = fallbacks }
