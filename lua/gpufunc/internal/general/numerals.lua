-- Converts between numbers and text, exactly as a C library does. Both directions rest on the full decimal expansion
-- of a binary fraction.
local _, helpers = ...

local native, language = helpers.natives(), helpers.language()
local bits_of, from_bits = native.bits, native.from_bits
local byte, match, rep, sub, concat = string.byte, string.match, string.rep, string.sub, table.concat

local LIMB <const> = 1000000000
local FRACTION <const> = (1 << 52) - 1
local INFINITY <const> = 0x7FF << 52

local POWERS_OF_TEN = { [0] = 1.0 } -- from LuaJIT, the smaller ones reach the machine as integers
for i = 1, 22 do POWERS_OF_TEN[i] = POWERS_OF_TEN[i - 1] * 10 end

-- LuaJIT has its own printf, which rounds a tie up in %a, and before 2026 in decimals too.
local HAS_ONLY_DOUBLES = language.has_only_doubles
local ROUNDS_TIES_UP = HAS_ONLY_DOUBLES and string.format("%.0f", 0.5) == "1"

local numerals = {}

---@param bits integer of a finite float
---@return integer, integer m and e, such that its size is m * 2^e
local function split(bits)
  local biased = bits >> 52 & 0x7FF
  if biased == 0 then return bits & FRACTION, -1074 end
  return bits & FRACTION | 1 << 52, biased - 1075
end

---The digits of m * 2^e, with no zeros at their start, and how many of them come before the point.
---@param m integer
---@param e integer
---@return string, integer
local function expand(m, e)
  if m == 0 then return "0", 1 end
  while e < 0 and m & 1 == 0 do m, e = m >> 1, e + 1 end
  local limbs, left = { m % LIMB, m // LIMB }, e < 0 and -e or e
  while left > 0 do
    local step = math.min(left, e < 0 and 13 or 30)
    local factor, carry = e < 0 and 1 or 1 << step, 0
    for _ = 1, e < 0 and step or 0 do factor = factor * 5 end
    for i = 1, #limbs do
      carry = carry + limbs[i] * factor
      limbs[i], carry = carry % LIMB, carry // LIMB
    end
    while carry > 0 do limbs[#limbs + 1], carry = carry % LIMB, carry // LIMB end
    left = left - step
  end
  local count, pieces = #limbs, {}
  for i = 1, count do pieces[i] = sub(tostring(LIMB + limbs[count + 1 - i]), 2) end
  local digits = match(concat(pieces), "^0*(.*)")
  return digits, #digits + math.min(e, 0)
end

---Rounds to `count` digits, ties to even. A carry out of the first makes the point one greater.
---@param digits string
---@param point integer
---@param count integer
---@return string, integer
local function round(digits, point, count)
  if count >= #digits then return digits .. rep("0", count - #digits), point end
  if count < 0 then return "", point - count end
  local kept, following = sub(digits, 1, count), byte(digits, count + 1) - 48
  local rises = ROUNDS_TIES_UP or count > 0 and byte(digits, count) & 1 == 1
  if following < 5 or following == 5 and not rises and not match(digits, "[^0]", count + 2) then return kept, point end
  local head, last, nines = match(kept, "^(.*)([^9])(9*)$")
  if not head then return "1" .. rep("0", count), point + 1 end
  return head .. string.char(byte(last) + 1) .. rep("0", #nines), point
end

---@param digits string
---@param point integer
---@param places integer
---@return string whole, string fraction
local function fixed(digits, point, places)
  digits, point = round(digits, point, point + places)
  if point <= 0 then return "0", rep("0", -point) .. digits end
  return sub(digits, 1, point), sub(digits, point + 1)
end

---@param value integer
---@param width integer
---@return string
function numerals.hexadecimal(value, width)
  local text = ""
  while value ~= 0 or #text < width do
    text, value = sub("0123456789abcdef", (value & 15) + 1, (value & 15) + 1) .. text, value >> 4
  end
  return text
end

---@param bits integer
---@param places integer?
---@return string whole, string fraction, string exponent
local function binary(bits, places)
  local m, e = split(bits)
  e = m == 0 and 0 or e + 52
  while HAS_ONLY_DOUBLES and m ~= 0 and m >> 52 == 0 do m, e = m << 1, e - 1 end
  if places and places < 13 then
    local unit = 1 << 52 - 4 * places
    m = (m + (unit >> 1) - (m & unit == 0 and not HAS_ONLY_DOUBLES and 1 or 0)) & -unit
  end
  local fraction = numerals.hexadecimal(m & FRACTION, 13)
  fraction = places and sub(fraction .. rep("0", places), 1, places) or match(fraction, "^(.-)0*$")
  return "0x" .. (m >> 52), fraction, (e < 0 and "p" or "p+") .. e
end

---The size of a float as printf's %a, %e, %f or %g gives it, and whether it has a minus sign.
---@param x number
---@param letter string in lower case
---@param places integer?
---@param keeps_point boolean? the flag #
---@return string, boolean
function numerals.format(x, letter, places, keeps_point)
  local bits = bits_of(x)
  if bits & INFINITY == INFINITY then
    return x ~= x and "nan" or "inf", bits < 0 and not (HAS_ONLY_DOUBLES and x ~= x)
  end
  local whole, fraction, exponent
  if letter == "a" then
    whole, fraction, exponent = binary(bits, places)
  else
    local digits, point = expand(split(bits))
    places = places or 6
    local count = letter == "e" and places + 1 or math.max(places, 1)
    if letter ~= "f" then digits, point = round(digits, point, count) end
    if letter == "f" or letter == "g" and point > -4 and point <= count then
      exponent, whole, fraction = "", fixed(digits, point, letter == "f" and places or count - point)
    else
      local size = math.abs(point - 1)
      exponent = (point < 1 and "e-" or "e+") .. (size < 10 and "0" or "") .. size
      whole, fraction = sub(digits, 1, 1), sub(digits, 2, count)
    end
    if letter == "g" and not keeps_point then fraction = match(fraction, "^(.-)0*$") end
  end
  return whole .. ((fraction ~= "" or keeps_point) and "." or "") .. fraction .. exponent, bits < 0
end

---@param x number a float
---@return string
function numerals.to_text(x)
  local scaled = x > 0 and x < 1e9 and x * 1e4
  if scaled and math.floor(scaled) / 1e4 == x then
    scaled = math.floor(scaled)
    if HAS_ONLY_DOUBLES and scaled % 10000 == 0 then return tostring(scaled // 10000) end
    return scaled // 10000 .. "." .. match(tostring(10000 + scaled % 10000), "^1(..-)0*$")
  end
  local text, is_negative = numerals.format(x, "g", language.float_digits)
  if language.floats_read_back and numerals.read(text) ~= (is_negative and -x or x) then
    text = numerals.format(x, "g", 17)
  end
  return (is_negative and "-" or "") .. text .. (not HAS_ONLY_DOUBLES and match(text, "^%d+$") and ".0" or "")
end

---Whether the decimal number belongs to a float above the one with these bits.
---@param digits string with no zeros at either end
---@param point integer
---@param bits integer
---@return boolean
local function rounds_above(digits, point, bits)
  local m, e = split(bits)
  local middle, middle_point = expand(2 * m + 1, e - 1)
  if point ~= middle_point then return point > middle_point end
  middle = match(middle, "^.*[^0]")
  return digits > middle or digits == middle and bits & 1 == 1
end

---The float nearest to 0.digits * 10^point. An estimate is moved until it is right.
---@param digits string
---@param point integer
---@return number
local function from_decimal(digits, point)
  local zeros
  zeros, digits = match(digits, "^(0*)(.*)")
  digits, point = match(digits, "^.*[^0]"), point - #zeros
  if not digits or point < -324 then return 0.0 end
  if point > 310 then return math.huge end
  local head = sub(digits, 1, 18)
  local m, e = native.tonumber(head), point - #head
  if #digits <= 15 and POWERS_OF_TEN[math.abs(e)] then
    return e < 0 and m / POWERS_OF_TEN[-e] or m * 1.0 * POWERS_OF_TEN[e]
  end
  local bits = bits_of(m * 10.0 ^ (e // 2) * 10.0 ^ (e - e // 2))
  while bits < INFINITY and rounds_above(digits, point, bits) do bits = bits + 1 end
  while bits > 0 and not rounds_above(digits, point, bits - 1) do bits = bits - 1 end
  return from_bits(bits)
end

---@param code integer a character
---@return integer its value as a digit of any base, or 36 or more
local function digit_of(code)
  return code >= 48 and code <= 57 and code - 48 or code | 32 >= 97 and (code | 32) - 87 or 36
end

numerals.digit_of = digit_of

---The float nearest to the hexadecimal digits times 2^e.
---@param digits string
---@param e integer
---@return number
function numerals.from_binary(digits, e)
  local m = 0
  for i = 1, #digits do
    local digit = digit_of(byte(digits, i))
    if m >> 58 == 0 then m = m << 4 | digit else m, e = m | (digit > 0 and 1 or 0), e + 4 end
  end
  if m == 0 then return 0.0 end
  while m >> 61 == 0 do m, e = m << 1, e - 1 end
  local dropped = math.max(9, -1074 - e)
  if dropped > 62 then return 0.0 end
  m = (m + (1 << dropped - 1) - (m >> dropped & 1 == 0 and 1 or 0)) >> dropped
  return e + dropped > 971 and math.huge or from_bits((e + dropped + 1074 << 52) + m)
end

---@param text string
---@param base integer
---@return integer?
function numerals.read_in_base(text, base)
  local sign, digits = match(text, "^%s*([-+]?)(%w+)%s*$")
  if not sign then return nil end
  local value = 0
  for i = 1, #digits do
    local digit = digit_of(byte(digits, i))
    if digit >= base then return nil end
    value = value * base + digit
  end
  return sign == "-" and -value or value
end

---@param text string
---@return number?
function numerals.read(text)
  local sign, whole, point, fraction, rest = match(text, "^%s*([-+]?)0[xX](%x*)(%.?)(%x*)(%S*)%s*$")
  local is_hexadecimal = sign ~= nil
  if not sign then sign, whole, point, fraction, rest = match(text, "^%s*([-+]?)(%d*)(%.?)(%d*)(%S*)%s*$") end
  if not sign or whole .. fraction == "" then return nil end
  local size = not HAS_ONLY_DOUBLES and point .. rest == "" and match(whole, "^0*(.+)")
  local largest = sign == "-" and "9223372036854775808" or "9223372036854775807"
  if size and (is_hexadecimal or #size < #largest or #size == #largest and size <= largest) then
    return numerals.read_in_base(sign .. size, is_hexadecimal and 16 or 10)
  end
  local exponent_sign, exponent = match(rest, is_hexadecimal and "^[pP]([-+]?)0*(%d+)$" or "^[eE]([-+]?)0*(%d+)$")
  if rest ~= "" and not exponent then return nil end
  exponent = not exponent and 0 or #exponent > 10 and 1 << 40 or tonumber(exponent)
  if HAS_ONLY_DOUBLES and exponent >= 1 << 20 then return nil end
  if exponent_sign == "-" then exponent = -exponent end
  local value = is_hexadecimal and numerals.from_binary(whole .. fraction, exponent - 4 * #fraction)
    or from_decimal(whole .. fraction, #whole + exponent)
  return sign == "-" and -value or value
end

return numerals
