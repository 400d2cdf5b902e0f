-- string.pack, string.unpack, string.packsize, and the utf8 library.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local errors, check = helpers.import("errors"), helpers.import("arguments")
local bad_argument, raise = errors.bad_argument, errors.raise
local byte, char, rep, sub = string.byte, string.char, string.rep, string.sub

local functions = {}

-- An option's kind and size. The first five may be followed by a size.
local OPTIONS = {
  i = { "signed", 4, true }, I = { "unsigned", 4, true }, s = { "counted", 8, true }, c = { "fixed", nil, true },
  ["!"] = { "alignment", helpers.language().follows_51 and 8 or string.packsize("!xXi16"), true },
  b = { "signed", 1 }, B = { "unsigned", 1 }, h = { "signed", 2 }, H = { "unsigned", 2 }, l = { "signed", 8 },
  L = { "unsigned", 8 }, j = { "signed", 8 }, J = { "unsigned", 8 }, T = { "unsigned", 8 }, f = { "float", 4 },
  d = { "float", 8 }, n = { "float", 8 }, z = { "terminated", 0 }, x = { "padding", 1 }, X = { "aligner", 0 },
  [" "] = { "nothing", 0 }, ["<"] = { "order", 0 }, [">"] = { "order", 0 }, ["="] = { "order", 0 },
}

---Returns a function that takes the offset so far, and gives the next option's kind and size, the padding before it,
---and whether its bytes are in reverse order.
---@param format string
---@param name string
---@return fun(offset: integer): string?, integer, integer, boolean
local function read_format(format, name)
  local at, is_big, most_aligned = 1, false, 1
  format = string.match(format, "^%Z*")
  local function read_option()
    local letter = sub(format, at, at)
    local option = OPTIONS[letter] or raise("invalid format option '" .. letter .. "'")
    local digits = option[3] and string.match(format, "^%d%d?%d?%d?%d?%d?%d?%d?%d?", at + 1)
    local kind, size = option[1], digits and tonumber(digits) or option[2]
      or raise("missing size for format option 'c'")
    at = at + 1 + (digits and #digits or 0)
    if digits and letter ~= "c" and (size < 1 or size > 16) then
      raise("integral size (" .. size .. ") out of limits [1,16]")
    end
    if kind == "order" then is_big = letter == ">" end
    if kind == "alignment" then most_aligned, size = size, 0 end
    return kind, size
  end
  return function(offset)
    if at > #format then return nil, 0, 0, false end
    local kind, size = read_option()
    local alignment = kind == "fixed" and 1 or size
    if kind == "aligner" then
      local next_kind = "fixed"
      if at <= #format then next_kind, alignment = read_option() end
      if next_kind == "fixed" or alignment == 0 then bad_argument(1, name, "invalid next option for option 'X'") end
    end
    alignment = math.max(math.min(alignment, most_aligned), 1)
    if alignment & alignment - 1 ~= 0 then bad_argument(1, name, "format asks for alignment not power of 2") end
    return kind, size, -offset % alignment, is_big
  end
end

---@param value integer
---@param size integer
---@param is_big boolean
---@param is_negative boolean?
---@return string
local function bytes_of(value, size, is_big, is_negative)
  local text = ""
  for i = 0, size - 1 do text = text .. char(i < 8 and value >> 8 * i & 255 or is_negative and 255 or 0) end
  return is_big and string.reverse(text) or text
end

---@param x number
---@return integer the bits of the nearest f32
local function narrow_bits(x)
  local rounded = native.cast(names.f32, x)
  local bits, size = native.bits(rounded), math.abs(rounded)
  if size < 0x1p-126 then return bits >> 63 << 31 | math.floor(size * 0x1p149) end
  return bits >> 63 << 31 | math.min((bits >> 52 & 0x7FF) - 896, 255) << 23 | bits >> 29 & 0x7FFFFF
end

---@param bits integer of an f32
---@return number
local function widened(bits)
  local exponent, sign = bits >> 23 & 255, bits >> 31 << 63
  if exponent == 0 then return native.from_bits(sign | native.bits((bits & 0x7FFFFF) * 0x1p-149)) end
  return native.from_bits(sign | (exponent == 255 and 0x7FF or exponent + 896) << 52 | (bits & 0x7FFFFF) << 29)
end

---@param kind string
---@param size integer
---@param is_big boolean
---@param index integer
---@return string
local function pack_one(kind, size, is_big, index, ...)
  local name = "string.pack"
  if kind == "float" then
    local x = check.number(index, name, ...) * 1.0
    return bytes_of(size == 4 and narrow_bits(x) or native.bits(x), size, is_big)
  elseif kind == "signed" or kind == "unsigned" then
    local value = check.integer(index, name, ...)
    if (kind == "signed" and value + (1 << 8 * size - 1) or value) >> 8 * size ~= 0 then
      bad_argument(index, name, kind == "signed" and "integer overflow" or "unsigned overflow")
    end
    return bytes_of(value, size, is_big, kind == "signed" and value < 0)
  end
  local text = check.string(index, name, ...)
  if kind == "fixed" then
    if #text > size then bad_argument(index, name, "string longer than given size") end
    return text .. rep("\0", size - #text)
  elseif kind == "counted" then
    if #text >> 8 * size ~= 0 then bad_argument(index, name, "string length does not fit in given size") end
    return bytes_of(#text, size, is_big) .. text
  end
  if string.find(text, "\0", 1, true) then bad_argument(index, name, "string contains zeros") end
  return text .. "\0"
end

local HAS_VALUE = { signed = true, unsigned = true, float = true, fixed = true, counted = true, terminated = true }

functions["string.pack"] = function(...)
  local next_option, pieces, offset, index = read_format(check.string(1, "string.pack", ...), "string.pack"), {}, 0, 1
  while true do
    local kind, size, padding, is_big = next_option(offset)
    if not kind then return table.concat(pieces) end
    if HAS_VALUE[kind] then index = index + 1 end
    -- The interpreter pushes a nil after the arguments.
    local piece = HAS_VALUE[kind] and pack_one(kind, size, is_big, index, table.unpack({ ... }, 1, index))
      or rep("\0", size)
    pieces[#pieces + 1], offset = rep("\0", padding) .. piece, offset + padding + #piece
  end
end

functions["string.packsize"] = function(...)
  local next_option, offset = read_format(check.string(1, "string.packsize", ...), "string.packsize"), 0
  while true do
    local kind, size, padding = next_option(offset)
    if not kind then return offset end
    if kind == "counted" or kind == "terminated" then bad_argument(1, "string.packsize", "variable-length format") end
    offset = offset + padding + size
  end
end

---@param text string the least significant byte first
---@param is_signed boolean
---@return integer
local function integer_of(text, is_signed)
  local value, size = 0, #text
  for i = math.min(size, 8), 1, -1 do value = value << 8 | byte(text, i) end
  if is_signed and size < 8 then value = (value ~ 1 << 8 * size - 1) - (1 << 8 * size - 1) end
  if size > 8 and sub(text, 9) ~= rep(is_signed and value < 0 and "\255" or "\0", size - 8) then
    raise(size .. "-byte integer does not fit into Lua Integer")
  end
  return value
end

functions["string.unpack"] = function(...)
  local name = "string.unpack"
  local next_option, data = read_format(check.string(1, name, ...), name), check.string(2, name, ...)
  local at, values = check.optional(1, 3, name, ...), {}
  at = at > 0 and at or at == 0 and 1 or math.max(#data + at + 1, 1)
  if at > #data + 1 then bad_argument(3, name, "initial position out of string") end
  while true do
    local kind, size, padding, is_big = next_option(at - 1)
    if not kind then break end
    if at + padding + size > #data + 1 then bad_argument(2, name, "data string too short") end
    at = at + padding + size
    local value = sub(data, at - size, at - 1) --[[@as any]]
    if kind == "terminated" then
      value = string.match(data, "^(%Z*)%z", at) or bad_argument(2, name, "unfinished string for format 'z'")
      at = at + #value + 1
    elseif kind ~= "fixed" and HAS_VALUE[kind] then
      value = integer_of(is_big and string.reverse(value) or value, kind == "signed")
    end
    if kind == "float" then value = size == 4 and widened(value) or native.from_bits(value) end
    if kind == "counted" then
      if value < 0 or value > #data + 1 - at then bad_argument(2, name, "data string too short") end
      value, at = sub(data, at, at + value - 1), at + value
    end
    if HAS_VALUE[kind] then values[#values + 1] = value end
  end
  values[#values + 1] = at
  return table.unpack(values)
end

-- UTF-8, which as in Lua has codes of up to 31 bits -------------------------------------------------------------------

local LEAST_OF_LENGTH = { 0x80, 0x800, 0x10000, 0x200000, 0x4000000 }

---@param text string
---@param at integer
---@return boolean
local function continues(text, at) return (byte(text, at) or 0) & 0xC0 == 0x80 end

---@param text string
---@param at integer
---@param is_lax any
---@return integer? code, integer next
local function decode(text, at, is_lax)
  local first = byte(text, at)
  if first < 0x80 then return first, at + 1 end
  local code, count = 0, 0
  while first & 0x40 >> count ~= 0 do
    count = count + 1
    if not continues(text, at + count) then return nil, at end
    code = code << 6 | byte(text, at + count) & 0x3F
  end
  code = code | (first & 0x3F >> count) << 6 * count
  if code < (LEAST_OF_LENGTH[count] or math.huge) then return nil, at end
  if not is_lax and (code > 0x10FFFF or code >= 0xD800 and code <= 0xDFFF) then return nil, at end
  return code, at + count + 1
end

---@param text string
---@param at integer
---@return integer
local function from_start(text, at) return at >= 0 and at or math.max(#text + at + 1, 0) end

functions["utf8.char"] = function(...)
  local pieces = { ... }
  for i = 1, select("#", ...) do
    local code = math.type(pieces[i]) == "integer" and pieces[i] or check.integer(i, "utf8.char", ...)
    if code >> 31 ~= 0 then bad_argument(i, "utf8.char", "value out of range") end
    local tail, room = "", code < 0x80 and 0x7F or 0x3F
    while code > room do tail, code, room = char(0x80 | code & 0x3F) .. tail, code >> 6, room >> 1 end
    pieces[i] = char(tail == "" and code or ~room << 1 & 255 | code) .. tail
  end
  return table.concat(pieces)
end

functions["utf8.codepoint"] = function(...)
  local name, codes = "utf8.codepoint", {}
  local text = check.string(1, name, ...)
  local at = from_start(text, check.optional(1, 2, name, ...))
  local last = from_start(text, check.optional(at, 3, name, ...))
  if at < 1 or last > #text then bad_argument(at < 1 and 2 or 3, name, "out of bounds") end
  while at <= last do
    local code
    code, at = decode(text, at, (select(4, ...)))
    codes[#codes + 1] = code or raise("invalid UTF-8 code")
  end
  return table.unpack(codes)
end

functions["utf8.len"] = function(...)
  local name, count = "utf8.len", 0
  local text, is_lax = check.string(1, name, ...), select(4, ...)
  local at, last = from_start(text, check.optional(1, 2, name, ...)), from_start(text, check.optional(-1, 3, name, ...))
  if at < 1 or at > #text + 1 then bad_argument(2, name, "initial position out of bounds") end
  if last > #text then bad_argument(3, name, "final position out of bounds") end
  while at <= last do
    local code
    code, at = decode(text, at, is_lax)
    if not code then return nil, at end
    count = count + 1
  end
  return count
end

local OFFSET_GIVES_END = helpers.language().offset_gives_end

functions["utf8.offset"] = function(...)
  local name = "utf8.offset"
  local text, count = check.string(1, name, ...), check.integer(2, name, ...)
  local at = from_start(text, check.optional(count >= 0 and 1 or #text + 1, 3, name, ...))
  if at < 1 or at > #text + 1 then bad_argument(3, name, "position out of bounds") end
  if count ~= 0 and continues(text, at) then raise("initial position is a continuation byte") end
  while count == 0 and at > 1 and continues(text, at) do at = at - 1 end
  local step = count < 0 and -1 or 1
  for _ = count < 0 and 1 or 2, math.abs(count) do
    if at == (step < 0 and 1 or #text + 1) then return nil end
    repeat at = at + step until at == 1 or not continues(text, at)
  end
  if not OFFSET_GIVES_END then return at end
  if continues(text, at) then raise("initial position is a continuation byte") end
  local last = at
  while (string.byte(text, at) or 0) >= 0x80 and continues(text, last + 1) do last = last + 1 end
  return at, last
end

-- Releases of Lua differ on whether a stray continuation byte is an error here.
local SKIPS_STRAY_BYTES = pcall(function() for _ in utf8.codes("a\x80") do end end)

functions["utf8.codes"] = function(...)
  local is_lax = select(2, ...)
  local function step(text, at)
    repeat at = at + 1 until not continues(text, at)
    if at > #text then return nil end
    local code, after = decode(text, at, is_lax)
    if not code or not SKIPS_STRAY_BYTES and continues(text, after) then raise("invalid UTF-8 code") end
    return at, code
  end
  local text = check.string(1, "utf8.codes", ...)
  if not SKIPS_STRAY_BYTES and continues(text, 1) then bad_argument(1, "utf8.codes", "invalid UTF-8 code") end
  return step, text, 0
end

return { functions = functions, fallbacks = {} }
