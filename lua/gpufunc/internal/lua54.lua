-- Adds to LuaJIT's library what the scripts need of Lua 5.4's, and the globals that tools/lower.lua makes them call.
-- It replaces nothing, since the compiler knows LuaJIT's functions by their addresses. Only LuaJIT loads this file.
local library = ...

local error, getmetatable, pcall, rawget, select = library.error, library.getmetatable, library.pcall, library.rawget,
  library.select
local tonumber, type, unpack = library.tonumber, library.type, library.unpack
local bit, ffi, math, string, table = library.bit, library.ffi, library.math, library.string, library.table
local floor = math.floor

local int64, uint64 = ffi.typeof("int64_t"), ffi.typeof("uint64_t")
local MOST_EXACT = int64(2 ^ 53)

-- Integers --------------------------------------------------------------------------------------

local function is_wide(value)
  return type(value) == "cdata" and (ffi.istype(int64, value) or ffi.istype(uint64, value))
end

local function is_number(value) return type(value) == "number" or is_wide(value) end

---@return ffi.cdata*? the value as an int64_t, if it is one exactly
local function widen(value)
  if type(value) ~= "number" then return is_wide(value) and int64(value) or nil end
  local whole = floor(value) -- which is a plain number, even if `value` has a derivative
  return whole == value and whole >= -2 ^ 63 and whole < 2 ^ 63 and int64(whole) or nil
end

---@return number|ffi.cdata* a number wherever that is exact
local function narrow(wide) return wide >= -MOST_EXACT and wide <= MOST_EXACT and tonumber(wide) or wide end

math.mininteger = bit.lshift(int64(1), 63)
math.maxinteger = bit.bnot(math.mininteger)

-- Operators -------------------------------------------------------------------------------------

local function metamethod(value, event)
  local metatable = getmetatable(value)
  return type(metatable) == "table" and rawget(metatable, event) or nil
end

---Tail calls lead from the operator to here and on to the metamethod, so that errors name the operator's line.
local function dispatch(event, action, a, b)
  local handler = metamethod(a, event) or metamethod(b, event)
  if handler then return handler(a, b) end
  if is_number(a) and is_number(b) then error("number has no integer representation", 2) end
  local culprit = a
  if is_number(a) then culprit = b end
  error("attempt to perform " .. action .. " on a " .. type(culprit) .. " value", 2)
end

local function define_bitwise(event, compute)
  library[event] = function(a, b)
    if event == "__bnot" then b = a end
    local x, y = widen(a), widen(b)
    if x and y then return narrow(compute(x, y)) end
    return dispatch(event, "bitwise operation", a, b)
  end
end

local function shift_left(x, count)
  if count <= -64 or count >= 64 then return int64(0) end
  return count < 0 and bit.rshift(x, -tonumber(count)) or bit.lshift(x, tonumber(count))
end

define_bitwise("__band", bit.band)
define_bitwise("__bor", bit.bor)
define_bitwise("__bxor", bit.bxor)
define_bitwise("__bnot", function(x) return bit.bnot(x) end)
define_bitwise("__shl", shift_left)
define_bitwise("__shr", function(x, count) return shift_left(x, -count) end)

function library.__idiv(a, b)
  -- Adding 0 turns -0, which is no integer, into 0.
  if type(a) == "number" and type(b) == "number" then return floor(a / b) + 0 end
  if not (is_number(a) and is_number(b)) then return dispatch("__idiv", "arithmetic", a, b) end
  local x, y = widen(a), widen(b)
  if not (x and y) then return floor(tonumber(x or a) / tonumber(y or b)) end
  if y == 0 then error("attempt to perform 'n//0'", 2) end
  if y == -1 then return narrow(-x) end
  return narrow(x / y - (x % y ~= 0 and (x < 0) ~= (y < 0) and 1 or 0))
end

function library.__float(number) return number end

-- To-be-closed variables ------------------------------------------------------------------------

---Calls `scope(...)`, and closes `value` however that ends.
function library.__close(value, scope, ...)
  if not value then return scope(...) end
  local close = metamethod(value, "__close") or error("a <close> variable got a non-closable value", 2)
  local is_done, outcome = pcall(scope, ...)
  if is_done then
    close(value, nil)
    return outcome
  end
  close(value, outcome)
  error(outcome, 0)
end

function library.__pack(...) return { n = select("#", ...), ... } end

function library.__unpack(packed) return unpack(packed, 1, packed.n) end

-- string.pack -----------------------------------------------------------------------------------

local SIZES = { b = 1, h = 2, i = 4, l = 8, j = 8, T = 8, s = 8, f = 4, d = 8, n = 8, x = 1, z = 0, c = 0 }
local KINDS = { f = "float", d = "float", n = "float", s = "counted", z = "terminated", c = "fixed", x = "padding" }
local FLOATS = { [4] = ffi.new("float[1]"), [8] = ffi.new("double[1]") }

---Iterates over a format's options, which may not ask for alignment.
---@return function giving the kind, the size, and whether the bytes are in little-endian order
local function options_of(format)
  local next_option, is_little = string.gmatch(format, "(%S)(%d*)"), ffi.abi("le")
  return function()
    for letter, digits in next_option do
      if letter == "<" or letter == ">" or letter == "=" then
        is_little = letter == "<" or letter == "=" and ffi.abi("le")
      else
        local is_unsigned = string.find("BHILJT", letter, 1, true)
        local size = SIZES[letter] or is_unsigned and SIZES[string.lower(letter)]
        if not size then error("invalid format option '" .. letter .. "'", 3) end
        return KINDS[letter] or is_unsigned and "unsigned" or "signed", tonumber(digits) or size, is_little
      end
    end
  end
end

local function reversed_if(is_reversed, bytes) return is_reversed and string.reverse(bytes) or bytes end

local function pack_integer(value, size, is_little, is_signed)
  local wide = widen(value) or error("bad argument to 'pack' (number has no integer representation)", 3)
  local unused = 64 - 8 * size
  if unused > 0 and (is_signed and bit.arshift or bit.rshift)(bit.lshift(wide, unused), unused) ~= wide then
    error("bad argument to 'pack' (integer overflow)", 3)
  end
  local bytes = {}
  for i = 1, size do
    bytes[i], wide = tonumber(bit.band(wide, 255)), (is_signed and bit.arshift or bit.rshift)(wide, 8)
  end
  return reversed_if(not is_little, string.char(unpack(bytes)))
end

local function unpack_integer(bytes, is_little, is_signed)
  local wide, unused = int64(0), math.max(64 - 8 * #bytes, 0)
  bytes = reversed_if(is_little, bytes)
  for i = 1, #bytes do wide = wide * 256 + string.byte(bytes, i) end
  return narrow(is_signed and bit.arshift(bit.lshift(wide, unused), unused) or wide)
end

function string.pack(format, ...)
  local values, used, parts = { ... }, 0, {}
  for kind, size, is_little in options_of(format) do
    if kind ~= "padding" then used = used + 1 end
    local value, part = values[used], "\0"
    if kind == "float" then
      FLOATS[size][0] = value
      part = reversed_if(is_little ~= ffi.abi("le"), ffi.string(FLOATS[size], size))
    elseif kind == "counted" then
      part = pack_integer(#value, size, is_little) .. value
    elseif kind == "terminated" then
      if string.find(value, "\0", 1, true) then error("bad argument to 'pack' (string contains zeros)", 2) end
      part = value .. "\0"
    elseif kind == "fixed" then
      if #value > size then error("bad argument to 'pack' (string longer than given size)", 2) end
      part = value .. string.rep("\0", size - #value)
    elseif kind ~= "padding" then
      part = pack_integer(value, size, is_little, kind == "signed")
    end
    parts[#parts + 1] = part
  end
  return table.concat(parts)
end

function string.unpack(format, data, at)
  local values = {}
  at = at and at < 0 and #data + at + 1 or at or 1
  local function read(size)
    if size < 0 or at + size > #data + 1 then error("bad argument #2 to 'unpack' (data string too short)", 3) end
    at = at + size
    return string.sub(data, at - size, at - 1)
  end
  for kind, size, is_little in options_of(format) do
    local value = read(size)
    if kind == "float" then
      ffi.copy(FLOATS[size], reversed_if(is_little ~= ffi.abi("le"), value), size)
      value = FLOATS[size][0]
      -- LuaJIT keeps its other types in the payloads of NaNs.
      if value ~= value then value = 0 / 0 end
    elseif kind == "counted" then
      value = read(unpack_integer(value, is_little))
    elseif kind == "terminated" then
      value = string.sub(read((string.find(data, "\0", at, true) or #data + 1) - at + 1), 1, -2)
    elseif kind == "signed" or kind == "unsigned" then
      value = unpack_integer(value, is_little, kind == "signed")
    end
    if kind ~= "padding" then values[#values + 1] = value end
  end
  values[#values + 1] = at
  return unpack(values)
end

function string.packsize(format)
  local total = 0
  for kind, size in options_of(format) do
    if kind == "counted" or kind == "terminated" then error("bad argument to 'packsize' (variable length)", 2) end
    total = total + size
  end
  return total
end

-- utf8 ------------------------------------------------------------------------------------------

-- The well-formed sequences, from table 3-7 of the Unicode Standard.
local SEQUENCES = { "^[%z\1-\127]()", "^[\194-\223][\128-\191]()", "^\224[\160-\191][\128-\191]()",
  "^[\225-\236\238\239][\128-\191][\128-\191]()", "^\237[\128-\159][\128-\191]()",
  "^\240[\144-\191][\128-\191][\128-\191]()", "^[\241-\243][\128-\191][\128-\191][\128-\191]()",
  "^\244[\128-\143][\128-\191][\128-\191]()" }

library.utf8 = {}

---@param text string
---@return integer? count of characters
---@return integer? position of the first invalid byte
function library.utf8.len(text)
  local count, at = 0, 1
  while at <= #text do
    local after
    for i = 1, #SEQUENCES do after = after or string.match(text, SEQUENCES[i], at) end
    if not after then return nil, at end
    count, at = count + 1, after
  end
  return count
end
