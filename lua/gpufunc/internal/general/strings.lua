-- The string library, apart from string.pack and its like.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local errors, check, numerals = helpers.import("errors"), helpers.import("arguments"), helpers.import("numerals")
local bad_argument, raise, search = errors.bad_argument, errors.raise, native.search
local byte, find, match, sub, concat = string.byte, string.find, string.match, string.sub, table.concat
local select, type, math_type = select, type, math.type
local FOLLOWS_51 = helpers.language().follows_51

-- By the codes in src/ops/general/device/patterns.inc.
local PATTERN_ERRORS = {
  [2] = "malformed pattern (ends with '%')",
  [3] = "malformed pattern (missing ']')",
  [4] = "malformed pattern (missing arguments to '%b')",
  [5] = "missing '[' after '%f' in pattern",
  [6] = "too many captures",
  [7] = "invalid pattern capture",
  [8] = "unfinished capture",
  [9] = "pattern too complex",
}
local BAD_CAPTURE_INDEX <const> = 11

local functions, fallbacks = {}, {}

for name in string.gmatch("sub byte char upper lower reverse format find match", "%S+") do
  functions["string." .. name] = native[name]
end

functions["string.len"] = function(...) return #check.string(1, "string.len", ...) end

for _, name in ipairs({ "upper", "lower", "reverse" }) do
  local convert = native[name]
  fallbacks[name] = function(...) return convert(check.string(1, "string." .. name, ...)) end
end

function fallbacks.sub(...)
  local name = "string.sub"
  return sub(check.string(1, name, ...), check.integer(2, name, ...), check.optional(-1, 3, name, ...))
end

function fallbacks.byte(...)
  local text, first = check.string(1, "string.byte", ...), check.optional(1, 2, "string.byte", ...)
  local last = check.optional(first, 3, "string.byte", ...)
  if #sub(text, first, last) >= 1000000 then raise("string slice too long") end
  return byte(text, first, last)
end

function fallbacks.char(...)
  local codes = {}
  for i = 1, select("#", ...) do
    codes[i] = check.integer(i, "string.char", ...)
    if codes[i] >> 8 ~= 0 then bad_argument(i, "string.char", "value out of range") end
  end
  return string.char(table.unpack(codes))
end

---@param text string
---@param count integer
---@return string
local function repeated(text, count)
  if count <= 1 then return count == 1 and text or "" end
  local half = repeated(text, count // 2)
  return half .. half .. (count & 1 == 1 and text or "")
end

functions["string.rep"] = function(...)
  local text, count, separator = check.string(1, "string.rep", ...), check.integer(2, "string.rep", ...), select(3, ...)
  separator = separator == nil and "" or check.string(3, "string.rep", ...)
  if count <= 0 then return "" end
  if #text + #separator > 0x7FFFFFFF // count then raise("resulting string too large") end
  return separator == "" and repeated(text, count) or repeated(text .. separator, count - 1) .. text
end

-- Patterns -----------------------------------------------------------------------------------------------------------

for _, name in ipairs({ "find", "match", "search" }) do
  local run, full_name = native[name], "string." .. name
  fallbacks[name] = function(...)
    local code = native.state(names.HOME_DETAIL)
    native.set_state(names.HOME_DETAIL, 0)
    if code > 0 then raise(PATTERN_ERRORS[code] or ("invalid capture index %" .. code - BAD_CAPTURE_INDEX)) end
    return run(check.string(1, full_name, ...), check.string(2, full_name, ...), check.optional(1, 3, full_name, ...),
      (select(4, ...)))
  end
end

-- In Lua 5.4 a match may not end where the last one did. LuaJIT instead steps over a character after an empty match.
functions["string.gmatch"] = function(...)
  local text, pattern = check.string(1, "string.gmatch", ...), check.string(2, "string.gmatch", ...)
  local from, last_end = FOLLOWS_51 and 1 or check.optional(1, 3, "string.gmatch", ...), -1
  if byte(pattern) == 94 then pattern = "%" .. pattern end
  local function advance(first, last, ...)
    if not first then return end
    from, last_end = last + 1, last
    return ...
  end
  if FOLLOWS_51 then
    advance = function(first, last, ...)
      if not first then return end
      from = math.max(first, last) + 1
      return ...
    end
  end
  return function() return advance(search(text, pattern, from, last_end)) end
end

---Returns the function that gives a replacement from a match and its captures.
---@param template string
---@return fun(whole: string, ...: any): any
local function filler(template)
  if not find(template, "%", 1, true) then return function() return template end end
  return function(whole, ...)
    local pieces, from = {}, 1
    for at, code in string.gmatch(template, "()%%(.?)") do
      local index = tonumber(code) --[[@as integer]]
      if not index and code ~= "%" and not FOLLOWS_51 then raise("invalid use of '%' in replacement string") end
      if index and index > select("#", ...) then
        raise("invalid capture index" .. (FOLLOWS_51 and "" or " %" .. code))
      end
      pieces[#pieces + 1] = sub(template, from, at - 1) .. (index == 0 and whole
        or not index and (code == "" and "\0" or code) or select(index, ...) or raise("unfinished capture"))
      from = at + 2
    end
    return concat(pieces) .. sub(template, from)
  end
end

functions["string.gsub"] = function(...)
  local text, pattern, by = check.string(1, "string.gsub", ...), check.string(2, "string.gsub", ...), select(3, ...)
  local kind, most = type(by), check.optional(#text + 1, 4, "string.gsub", ...)
  local fill = (kind == "string" or kind == "number") and filler(tostring(by))
  if not fill and kind ~= "table" and kind ~= "function" then
    if FOLLOWS_51 then bad_argument(3, "string.gsub", "string/function/table expected") end
    errors.bad_type(3, "string.gsub", "string/function/table", ...)
  end
  local pieces, count, copied = {}, 0, 0
  local function replace(first, last, ...)
    if not first then return nil end
    local value
    if fill then
      value = fill(sub(text, first, last), ...)
    elseif kind == "table" then
      value = by[... or raise("unfinished capture")]
    else
      value = by(...)
    end
    if value and type(value) ~= "string" and not math_type(value) then
      raise("invalid replacement value (a " .. type(value) .. ")")
    end
    pieces[2 * count + 1], pieces[2 * count + 2] = sub(text, copied + 1, first - 1), value or sub(text, first, last)
    count, copied = count + 1, last
    return first
  end
  if byte(pattern) == 94 then most = math.min(most, 1) end
  if FOLLOWS_51 then
    local first = 0 ---@type integer?
    while count < most and first do
      first = replace(search(text, pattern, math.max(first, copied) + 1, -1, kind ~= "function"))
    end
  else
    while count < most and replace(search(text, pattern, copied + 1, count > 0 and copied or -1,
      kind ~= "function")) do end
  end
  pieces[2 * count + 1] = sub(text, copied + 1)
  return concat(pieces), count
end

-- string.format ------------------------------------------------------------------------------------------------------

local FLAGS = { c = "-", p = "-", s = "-", d = "-+0 ", i = "-+0 ", u = "-0", o = "-#0", x = "-#0", X = "-#0" }
for letter in string.gmatch("aAeEfgG", ".") do FLAGS[letter] = "-+ #0" end

---@param value integer taken as unsigned
---@param letter string
---@return string
local function digits_of(value, letter)
  if letter == "x" or letter == "X" then return numerals.hexadecimal(value, 1) end
  if letter == "o" then return (value >> 3 == 0 and "" or digits_of(value >> 3, "o")) .. (value & 7) end
  if value >= 0 then return string.format("%d", value) end
  local tens = (value >> 1) // 5
  return string.format("%d%d", tens, value - 10 * tens)
end

---@param value any
---@param index integer
---@return string
local function quote(value, index)
  if type(value) == "string" then
    return '"' .. string.gsub(value, '()([%c"\\])', function(at, special)
      if special == "\n" or not find(special, "%c") then return "\\" .. special end
      return string.format(find(value, "^%d", at + 1) and "\\%03d" or "\\%d", byte(special))
    end) .. '"'
  elseif math_type(value) == "float" then
    if value - value ~= 0 then return value ~= value and "(0/0)" or value > 0 and "1e9999" or "-1e9999" end
    return string.format("%a", value)
  elseif value == math.mininteger then
    return "0x8000000000000000"
  end
  if value and value ~= true and not math_type(value) then
    bad_argument(index, "string.format", "value has no literal form")
  end
  return tostring(value)
end

---@param letter string
---@param flags string
---@param places integer?
---@param value number a float or an integer, as the letter needs
---@return string prefix, string digits, boolean whether zeros may pad it
local function format_number(letter, flags, places, value)
  local is_alternate, prefix, takes_zeros = find(flags, "#", 1, true) ~= nil, "", not places
  local text, is_negative
  if math_type(value) == "float" then
    text, is_negative = numerals.format(value, string.lower(letter), places, is_alternate)
    if sub(text, 1, 2) == "0x" then prefix, text = "0x", sub(text, 3) end
    takes_zeros = find(text, "n", 1, true) == nil
  else
    is_negative = FLAGS[letter] == FLAGS.d and value < 0
    text = places == 0 and value == 0 and "" or digits_of(is_negative and -value or value, letter)
    text = repeated("0", (places or 0) - #text) .. text
    if is_alternate and letter == "o" and byte(text) ~= 48 then text = "0" .. text end
    if is_alternate and letter ~= "o" and value ~= 0 then prefix = "0x" end
  end
  prefix = (is_negative and "-" or match(flags, "%+") or match(flags, " ") or "") .. prefix
  if letter < "a" then return string.upper(prefix), string.upper(text), takes_zeros end
  return prefix, text, takes_zeros
end

---@param flags string
---@param width string
---@param prefix string
---@param text string
---@param takes_zeros boolean?
---@return string
local function pad(flags, width, prefix, text, takes_zeros)
  local gap = (tonumber(width) or 0) - #prefix - #text
  if gap <= 0 or find(flags, "-", 1, true) then return prefix .. text .. repeated(" ", gap) end
  if takes_zeros and find(flags, "0", 1, true) then return prefix .. repeated("0", gap) .. text end
  return repeated(" ", gap) .. prefix .. text
end

---@param modifiers string
---@param letter string
---@param index integer
---@return string
local function format_one(modifiers, letter, index, ...)
  if index > select("#", ...) then bad_argument(index, "string.format", "no value") end
  if #modifiers > 20 then raise("invalid format string to 'format'") end
  local value = select(index, ...)
  if letter == "q" then
    return modifiers == "" and quote(value, index) or raise("specifier '%q' cannot have modifiers")
  end
  if not FLAGS[letter] then raise("invalid conversion '%" .. modifiers .. letter .. "' to 'format'") end
  local flags, width, point, places = match(modifiers, "^([" .. FLAGS[letter] .. "]*)(%d?%d?)(%.?)(%d?%d?)$")
  local is_valid = flags and byte(width) ~= 48
    and (point == "" and places == "" or point == "." and not find("cp", letter))
  if not is_valid then raise("invalid conversion specification: '%" .. modifiers .. letter .. "'") end
  places = point == "." and (tonumber(places) or 0) or nil
  local text
  if letter == "s" then
    text = tostring(value)
    if modifiers ~= "" and find(text, "\0", 1, true) then
      bad_argument(index, "string.format", "string contains zeros")
    end
    text = sub(text, 1, places)
  elseif letter == "c" then
    text = string.char(check.integer(index, "string.format", ...) & 255)
  elseif letter == "p" then
    local has_address = value and value ~= true and not math_type(value)
    text = has_address and "0x" .. numerals.hexadecimal(native.address(value), 12) or "(null)"
  else
    value = FLAGS[letter] == FLAGS.f and check.number(index, "string.format", ...) * 1.0
      or check.integer(index, "string.format", ...)
    return pad(flags, width, format_number(letter, flags, places, value))
  end
  return pad(flags, width, "", text)
end

function fallbacks.format(...)
  local template, pieces, from, index = check.string(1, "string.format", ...), {}, 1, 1
  while true do
    local first, last, modifiers, letter = find(template, "%%([-+ #%d.]*)(.?)", from)
    pieces[#pieces + 1] = sub(template, from, first and first - 1)
    if not first then return concat(pieces) end
    local is_percent = modifiers .. letter == "%"
    index, from = is_percent and index or index + 1, last + 1
    pieces[#pieces + 1] = is_percent and "%" or format_one(modifiers, letter, index, ...)
  end
end

return { functions = functions, fallbacks = fallbacks, PATTERN_ERRORS = PATTERN_ERRORS, quote = quote, pad = pad,
  format_number = format_number }
