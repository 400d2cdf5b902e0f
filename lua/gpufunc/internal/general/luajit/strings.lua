-- The string library, where LuaJIT's differs from that of ../strings.lua.
local _, helpers = ...

local native, names, strings = helpers.natives(), helpers.constants(), helpers.import("strings")
local errors, check, numerals = helpers.import("errors"), helpers.import("arguments"), helpers.import("numerals")
local integers, FOLLOWS_52 = helpers.import("luajit.integers"), helpers.import("luajit.operators").FOLLOWS_52
local bad_argument, raise = errors.bad_argument, errors.raise
local find, match, sub, concat = string.find, string.match, string.sub, table.concat
local select, type = select, type

local MISSING_BALANCE <const> = 4 -- a code of src/ops/general/device/patterns.inc

local fallbacks = {}

function fallbacks.char(...)
  for i = 1, select("#", ...) do
    if check.integer(i, "string.char", ...) >> 8 ~= 0 then bad_argument(i, "string.char", "invalid value") end
  end
  return strings.fallbacks.char(...)
end

-- Patterns -----------------------------------------------------------------------------------------------------------

for _, name in ipairs({ "find", "match", "search" }) do
  local run, full_name = native[name], "string." .. name
  fallbacks[name] = function(...)
    local code = native.state(names.HOME_DETAIL)
    native.set_state(names.HOME_DETAIL, 0)
    if code == MISSING_BALANCE then raise("unbalanced pattern") end
    if code > 0 then raise(strings.PATTERN_ERRORS[code] or "invalid capture index") end
    local text, pattern = check.string(1, full_name, ...), check.string(2, full_name, ...)
    local start = check.optional(1, 3, full_name, ...)
    if start > #text + 1 and FOLLOWS_52 then return nil end
    return run(text, pattern, math.min(start, #text + 1), (select(4, ...)))
  end
end

-- string.format ------------------------------------------------------------------------------------------------------

-- The flags that have no effect on each conversion of an integer.
local IGNORED_FLAGS = { d = "#", i = "#", u = "[+ #]", o = "[+ ]", x = "[+ ]", X = "[+ ]" }

---@param letter string
---@param index integer
---@return integer the argument's 64 bits, as C converts it
local function check_bits(letter, index, ...)
  local bits = integers.bits_of((select(index, ...)))
  if bits then return bits end
  local value = check.number(index, "string.format", ...) * 1.0
  if letter ~= "d" and letter ~= "i" and value >= 2.0 ^ 63 then value = value - 2.0 ^ 64 end
  return (check.SATURATES or value < 2.0 ^ 63) and native.cast(names.i64, value) or math.mininteger
end

---@param value any
---@return string
local function text_of(value)
  local text = tostring(value)
  return type(text) == "string" and text or tostring(text)
end

---@param flags string
---@param width string
---@param places integer?
---@param letter string
---@param index integer
---@return string
local function format_one(flags, width, places, letter, index, ...)
  local value = check.any(index, "string.format", ...)
  if letter == "q" then return strings.quote(text_of(value), index) end
  if letter == "s" then return strings.pad(flags, width, "", sub(text_of(value), 1, places)) end
  if letter == "c" then
    return strings.pad(flags, width, "", string.char(check.integer(index, "string.format", ...) & 255))
  elseif letter == "p" then
    local has_address = value and value ~= true and not math.type(value)
    return has_address and "0x" .. numerals.hexadecimal(native.address(value), 12) or "NULL"
  end
  local ignored = IGNORED_FLAGS[letter]
  value = ignored and check_bits(letter, index, ...) or check.number(index, "string.format", ...) * 1.0
  if value ~= value then ignored = "+" end
  if ignored and find(flags, ignored) then flags = string.gsub(flags, ignored, "") end
  return strings.pad(flags, width, strings.format_number(letter, flags, places, value))
end

function fallbacks.format(...)
  local template, pieces, from, index = check.string(1, "string.format", ...), {}, 1, 1
  while true do
    local first, last, flags, width, point = find(template, "%%([-+ #0]*)(%d?%d?)(%.?)", from)
    pieces[#pieces + 1] = sub(template, from, first and first - 1)
    if not first then return concat(pieces) end
    local places = point == "." and match(template, "^%d?%d?", last + 1) or ""
    last = last + #places + 1
    local letter = sub(template, last, last)
    if letter == "%" and last == first + 1 then
      pieces[#pieces + 1] = "%"
    elseif find(letter, "[aAcdeEfFgGiopqsuxX]") then
      local precision = point == "." and (tonumber(places) or 0) or nil
      index = index + 1
      pieces[#pieces + 1] = format_one(flags, width, precision, letter, index, ...)
    else
      raise("invalid option '" .. sub(template, first, letter < " " and last - 1 or last) .. "' to 'format'")
    end
    from = last + 1
  end
end

return { fallbacks = fallbacks }
