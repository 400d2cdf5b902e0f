-- What a device needs to run LuaJIT's programs: 64-bit cdata, the `bit` library, the seeded generator and some of the
-- table library. Like all of gpufunc's own code, it has Lua 5.4's integers there. Only `stand_in`, and the wrappers of
-- the module's operator functions, also run on the host.
local gpu = ...
---@diagnostic disable-next-line: undefined-global
local ffi = ffi -- luacheck: ignore 113

---@diagnostic disable-next-line: deprecated
local frexp = math.frexp -- luacheck: ignore 143
local abs, floor, fmod, kind, ult = math.abs, math.floor, math.fmod, math.type, math.ult

local luajit, functions = {}, {}
luajit.functions = functions

---A cdata on the device. It is a table whose `bits` are the integer.
---@class gpufunc.Cdata
---@field bits integer

---@type table<string, any>
local signed = { __dtype = "i64", __userdata = "cdata", __metatable = "ffi" }
---@type table<string, any>
local unsigned = { __dtype = "u64", __userdata = "cdata", __metatable = "ffi" }
luajit.i64, luajit.u64 = signed, unsigned

-- Older releases convert every negative double to this uint64_t.
local CLAMPS_NEGATIVES = tonumber(ffi.new("uint64_t", -1)) == 2 ^ 63

---@param bits integer
---@param is_unsigned boolean
---@return gpufunc.Cdata
local function new(bits, is_unsigned) return setmetatable({ bits = bits }, is_unsigned and unsigned or signed) end

---@param value any
---@return boolean
local function is_cdata(value) return type(value) == "cdata" and value.is_integer end

---@param value any
---@return boolean
local function is_u64(value) return type(value) == "cdata" and value.is_unsigned end

---The first term folds away for a number that was read from an array of integers.
---@param x number
---@return integer
local function truncate(x) return math.tointeger(x) or math.tointeger((math.modf(x))) or math.mininteger end

---Converts an operand as C would, with x86's answer where C has none.
---@param value any
---@param is_unsigned boolean
---@return integer
local function bits_for(value, is_unsigned)
  if is_cdata(value) then return value.bits end
  if type(value) ~= "number" then error("attempt to perform arithmetic on 'int64_t' and '" .. type(value) .. "'") end
  local bits = truncate(value)
  if not is_unsigned or bits >= 0 then return bits end
  if bits == math.mininteger and value > 0 then return truncate(value - 2 ^ 64) end
  return CLAMPS_NEGATIVES and math.mininteger or bits
end

---@param value gpufunc.Cdata
---@return integer
function luajit.bits_of(value) return value.bits end

---@param value gpufunc.Cdata
---@return number
function luajit.tonumber(value)
  local bits = value.bits
  if bits < 0 and is_u64(value) then return (bits >> 1 | bits & 1) * 2.0 end
  return bits + 0.0
end

---@param value number|gpufunc.Cdata
---@return boolean
function luajit.fits_double(value)
  return type(value) == "number" or value.bits == bits_for(luajit.tonumber(value), is_u64(value))
end

---@param a integer
---@param b integer
---@param is_unsigned boolean
---@return integer
local function divide(a, b, is_unsigned)
  if b == 0 then return math.mininteger end
  if not is_unsigned then return (a - fmod(a, b)) // b end
  if b < 0 then return ult(a, b) and 0 or 1 end
  local quotient = (a >> 1) // b << 1
  return ult(a - quotient * b, b) and quotient or quotient + 1
end

---@param a integer
---@param b integer
---@param is_unsigned boolean
---@return integer
local function power(a, b, is_unsigned)
  if b < 0 and not is_unsigned then
    if a == 0 then return math.maxinteger end
    return (a == 1 or a == -1) and (b & 1 == 1 and a or 1) or 0
  end
  local result = 1
  for _ = 1, 64 do
    if b == 0 then break end
    if b & 1 == 1 then result = result * a end
    a, b = a * a, b >> 1
  end
  return result
end

---@type table<string, fun(a: integer, b: integer, is_unsigned: boolean): integer>
local ARITHMETIC = {
  __add = function(a, b) return a + b end,
  __sub = function(a, b) return a - b end,
  __mul = function(a, b) return a * b end,
  __div = divide,
  __mod = function(a, b, is_unsigned) return b == 0 and math.mininteger or a - divide(a, b, is_unsigned) * b end,
  __pow = power,
  __unm = function(a) return -a end,
}

---@type table<string, fun(a: integer, b: integer, is_unsigned: boolean): boolean>
local COMPARISONS = {
  __eq = function(a, b) return a == b end,
  __lt = function(a, b, is_unsigned) return is_unsigned and ult(a, b) or not is_unsigned and a < b end,
  __le = function(a, b, is_unsigned) return is_unsigned and not ult(b, a) or not is_unsigned and a <= b end,
}

for name, operate in pairs(ARITHMETIC) do
  signed[name] = function(a, b)
    local is_unsigned = is_u64(a) or is_u64(b)
    return new(operate(bits_for(a, is_unsigned), bits_for(b, is_unsigned), is_unsigned), is_unsigned)
  end
  unsigned[name] = signed[name]
end

for name, compare in pairs(COMPARISONS) do
  signed[name] = function(a, b)
    local is_unsigned = is_u64(a) or is_u64(b)
    return compare(bits_for(a, is_unsigned), bits_for(b, is_unsigned), is_unsigned)
  end
  unsigned[name] = signed[name]
end

for _, metatable in ipairs({ signed, unsigned }) do
  local is_unsigned = metatable == unsigned
  -- A captured cdata has two halves in place of its bits, since the host's numbers cannot hold those.
  function metatable.__index(self, key)
    if key == "is_integer" then return true end
    if key == "is_unsigned" then return is_unsigned end
    if key == "bits" then return rawget(self, "high") << 32 | rawget(self, "low") end
    error("'" .. (is_unsigned and "uint64_t" or "int64_t") .. "' has no member named '" .. tostring(key) .. "'")
  end
  function metatable.__tostring(self)
    local bits = self.bits
    if bits >= 0 or not is_unsigned then return ("%d"):format(bits) .. (is_unsigned and "ULL" or "LL") end
    local tens = divide(bits, 10, true)
    return ("%d%dULL"):format(tens, bits - tens * 10)
  end
end

local IS_UNSIGNED_TYPE = {
  int64_t = false, ["long long"] = false, uint64_t = true, ["unsigned long long"] = true, size_t = true,
}

---@param ctype any a name, or the stand-in for a ctype
---@param value any
---@return gpufunc.Cdata
local function construct(ctype, value)
  local is_unsigned = IS_UNSIGNED_TYPE[type(ctype) == "cdata" and rawget(ctype, "name") or ctype]
  if is_unsigned == nil then error("gpufunc: a function can make only the cdata int64_t and uint64_t", 0) end
  return new(bits_for(value or 0, is_unsigned), is_unsigned)
end

functions["ffi.new"], functions["ffi.cast"] = construct, construct

---@param bits integer
---@return integer
local function low_half(bits) return (bits + 0x80000000 & 0xFFFFFFFF) - 0x80000000 end

---LuaJIT adds 2^52 + 2^51 and takes the low bits of the sum, which past 2^51 are no longer the number's.
---@param x any
---@return integer
local function tobit(x)
  if is_cdata(x) then return low_half(x.bits) end
  local number = tonumber(x)
  if not number then error("bad argument to a function of 'bit' (number expected, got " .. type(x) .. ")") end
  if kind(number) == "integer" and number >= -(1 << 51) and number < 1 << 51 then return low_half(number) end
  local sum = number + 0x1.8p52
  if not (sum >= 0x1p52 and sum < 0x1p53) then sum = abs((frexp(sum))) * 0x1p53 end
  return low_half(math.tointeger(floor(sum)) or 0)
end

functions["bit.tobit"] = tobit

---@param operate fun(a: integer, b: integer): integer
---@return function
local function bitwise(operate)
  return function(first, ...)
    local has_cdata, is_unsigned = is_cdata(first), is_u64(first)
    for i = 1, select("#", ...) do
      has_cdata, is_unsigned = has_cdata or is_cdata((select(i, ...))), is_unsigned or is_u64((select(i, ...)))
    end
    local convert = has_cdata and bits_for or tobit
    local bits = convert(first, is_unsigned)
    for i = 1, select("#", ...) do bits = operate(bits, convert(select(i, ...), is_unsigned)) end
    if has_cdata then return new(bits, is_unsigned) end
    return low_half(bits) -- which changes nothing, but shows its range
  end
end

functions["bit.band"] = bitwise(function(a, b) return a & b end)
functions["bit.bor"] = bitwise(function(a, b) return a | b end)
functions["bit.bxor"] = bitwise(function(a, b) return a ~ b end)

---@param operate fun(bits: integer, count: integer, width: integer): integer on bits that are zero above the width
---@param takes_count boolean
---@return function
local function on_bits(operate, takes_count)
  return function(x, count)
    count = takes_count and tobit(count) or 0
    if is_cdata(x) then return new(operate(x.bits, count & 63, 64), is_u64(x)) end
    return low_half(operate(tobit(x) & 0xFFFFFFFF, count & 31, 32))
  end
end

functions["bit.bnot"] = on_bits(function(bits) return ~bits end, false)
functions["bit.lshift"] = on_bits(function(bits, count) return bits << count end, true)
functions["bit.rshift"] = on_bits(function(bits, count) return bits >> count end, true)
functions["bit.rol"] = on_bits(function(bits, count, width) return bits << count | bits >> width - count end, true)
functions["bit.ror"] = on_bits(function(bits, count, width) return bits >> count | bits << width - count end, true)
functions["bit.arshift"] = on_bits(function(bits, count, width)
  return bits >> count | -(bits >> width - 1) << width - 1 - count
end, true)
functions["bit.bswap"] = on_bits(function(bits, _, width)
  local swapped = 0
  for shift = 0, width - 8, 8 do swapped = swapped << 8 | bits >> shift & 0xFF end
  return swapped
end, false)

functions["bit.tohex"] = function(x, length)
  local width = is_cdata(x) and 16 or 8
  local bits = is_cdata(x) and x.bits or tobit(x) & 0xFFFFFFFF
  length = length == nil and width or tobit(length)
  local digits, text = length < 0 and "0123456789ABCDEF" or "0123456789abcdef", ""
  for place = math.min(abs(length), 254) - 1, 0, -1 do
    local digit = (bits >> 4 * place & 15) + 1
    text = text .. digits:sub(digit, digit)
  end
  return text
end

---@param list any
---@param name string
local function check_table(list, name)
  if type(list) ~= "table" then
    error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(list) .. ")")
  end
end

functions["table.getn"] = function(list)
  check_table(list, "getn")
  return #list
end

functions["table.insert"] = function(list, ...)
  check_table(list, "insert")
  if select("#", ...) == 1 then
    rawset(list, #list + 1, (...))
    return
  end
  assert(select("#", ...) == 2, "wrong number of arguments to 'insert'")
  local position, value = ...
  position = truncate(position + 0)
  for i = #list + 1, 1, -1 do
    if i <= position then break end
    rawset(list, i, rawget(list, i - 1))
  end
  rawset(list, position, value)
end

functions["table.remove"] = function(list, position)
  check_table(list, "remove")
  local size = #list
  if position == nil then
    if size == 0 then return end
    local last = rawget(list, size)
    rawset(list, size, nil)
    return last
  end
  position = truncate(position + 0)
  if position < 1 or position > size then return end
  local removed = rawget(list, position)
  for i = 1, size do
    if i >= position then rawset(list, i, rawget(list, i + 1)) end
  end
  return removed
end

---One of the four shift registers of L'Ecuyer's combined Tausworthe generator, which is LuaJIT's.
---@param z integer
---@param degree integer
---@param tap integer
---@param step integer
---@return integer
local function advance(z, degree, tap, step)
  return ((z << tap ~ z) >> degree - step) ~ (z & -1 << 64 - degree) << step
end

---@param generator table
---@return number fraction from 0 to below 1
function luajit.draw(generator)
  local a, b = advance(generator.a, 63, 31, 18), advance(generator.b, 58, 19, 28)
  local c, d = advance(generator.c, 55, 24, 7), advance(generator.d, 47, 21, 8)
  generator.a, generator.b, generator.c, generator.d = a, b, c, d
  return ((a ~ b ~ c ~ d) & (1 << 52) - 1) * 0x1p-52
end

---@param x number finite and normal
---@return integer
local function bits_of_double(x)
  local fraction, exponent = frexp(abs(x))
  return (x < 0 and math.mininteger or 0) | (exponent + 1021 << 52) + truncate(fraction * 0x1p53)
end

---Returns the generator's state after math.randomseed.
---@param seed number
---@return table
function luajit.new_generator(seed)
  assert(abs(seed) < 1e300, "bad argument #1 to 'randomseed' (past the limit of 1e300)")
  local function next_word()
    seed = seed * math.pi + 2.718281828459045
    return bits_of_double(seed)
  end
  local generator = { a = next_word(), b = next_word(), c = next_word(), d = next_word() }
  for _ = 1, 10 do luajit.draw(generator) end
  return generator
end

---Gives a 64-bit integer the form that it has in LuaJIT. On the host it has that already.
---@param n any
---@return any
local function as_in_luajit(n)
  if type(n) ~= "number" or kind(n) ~= "integer" or (n >= -(1 << 52) and n <= 1 << 52) then return n end
  if n >= -(1 << 53) and n <= 1 << 53 then return n + 0.0 end
  return new(n, false)
end

for _, metatable in ipairs({ signed, unsigned }) do
  ---@param value any
  ---@return any
  local function plain(value) return is_cdata(value) and value.bits or math.tointeger(value) or value end
  function metatable.__idiv(a, b) return plain(a) // plain(b) end
  function metatable.__band(a, b) return plain(a) & plain(b) end
  function metatable.__bor(a, b) return plain(a) | plain(b) end
  function metatable.__bxor(a, b) return plain(a) ~ plain(b) end
  function metatable.__shl(a, b) return plain(a) << plain(b) end
  function metatable.__shr(a, b) return plain(a) >> plain(b) end
  function metatable.__bnot(a) return ~a.bits end
end

for name in string.gmatch("band bor bxor bnot lshift rshift idiv", "%a+") do
  local operate = gpu[name]
  gpu[name] = function(a, b) return as_in_luajit(operate(a, b)) end
end

local idiv = gpu.idiv

---Two numbers are divided as doubles are, whether or not they are whole.
function gpu.idiv(a, b)
  if type(a) ~= "number" or type(b) ~= "number" then return idiv(a, b) end
  if kind(a) == "integer" and kind(b) == "integer" and b > 0 then return a // b end
  return a / b // 1 + 0.0 -- never -0, as for integers
end

local CTYPE = { __userdata = "cdata", __metatable = "ffi", __call = construct }
local FFI_ARRAY = { __userdata = "cdata", __metatable = "ffi" }
local lists = setmetatable({}, { __mode = "k" })

---Returns the table that a function sees in place of a captured cdata, or else the cdata. An array of numbers becomes
---a list from 0, which is filled again at each call.
---@param value any
---@return any
function luajit.stand_in(value)
  local name = tostring(value):match("^ctype<(.*)>$")
  if name then return setmetatable({ name = name }, CTYPE) end
  name = tostring(ffi.typeof(value)):match("^ctype<(.*)>$")
  if IS_UNSIGNED_TYPE[name] ~= nil then
    local halves = { high = tonumber(value >> 32), low = tonumber(value & 0xFFFFFFFF) }
    return setmetatable(halves, IS_UNSIGNED_TYPE[name] and unsigned or signed)
  end
  local element, inner = name:match("^([%w_ ]+) [(&)]*%[[%d?]+%]([][%d]*)$")
  if not element or element:find("struct") or element:find("union") or element:find("complex") then return value end
  local list = lists[value] or setmetatable({}, FFI_ARRAY)
  lists[value] = list
  for i = 0, ffi.sizeof(value) // ffi.sizeof(element .. inner) - 1 do
    list[i] = inner == "" and value[i] or inner ~= "" and luajit.stand_in(value[i])
  end
  return list
end

return luajit
