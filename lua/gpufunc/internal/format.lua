-- The text of an array: nested like the table that would make it, with long axes elided.

local MAX_SHOWN = 1000 -- elements, above which every long axis is elided
local EDGE = 3 -- entries kept at each end of an elided axis
local LINE_WIDTH = 80
local PREFIX = "array("
local DIGITS = { f16 = 4, bf16 = 3, f32 = 7, f64 = 14, c64 = 7, c128 = 14 }

---@param number number
---@param digits integer
---@return string
local function format_float(number, digits)
  if number ~= number then return "nan" end
  local text = ("%." .. digits .. "g"):format(number):gsub(",", ".")
  return text:find("^%-?%d+$") and text .. ".0" or text
end

---@param value number|boolean|{re: number, im: number}
---@param dtype string
---@return string
local function format_element(value, dtype)
  local digits = DIGITS[dtype]
  if type(value) == "table" then
    local imaginary = format_float(value.im, digits)
    return format_float(value.re, digits) .. (imaginary:find("^%-") and "" or "+") .. imaginary .. "i"
  end
  if digits then return format_float(value --[[@as number]], digits) end
  if dtype == "u64" and value >> 63 == 1 then
    local tens = (value >> 1) // 5
    return ("%d%d"):format(tens, value - tens * 10)
  end
  return dtype == "bool" and tostring(value) or ("%d"):format(value)
end

---Nested lists of the elements' texts, with "..." for what is left out.
---@param value any an array, a nested table or an element
---@param ndim integer
---@param style {dtype: string, elides: boolean, width: integer}
---@return table|string
local function collect(value, ndim, style)
  if ndim == 0 then
    local text = format_element(value, style.dtype)
    style.width = math.max(style.width, #text)
    return text
  end
  local entries, count, i = {}, #value, 1
  while i <= count do
    if style.elides and i == EDGE + 1 and count > 2 * EDGE then
      entries[#entries + 1], i = "...", count - EDGE + 1
    end
    entries[#entries + 1], i = collect(value[i], ndim - 1, style), i + 1
  end
  return entries
end

---@param entries table|string
---@param ndim integer
---@param indent integer the column of the opening brace
---@param style {elides: boolean, width: integer}
---@return string
local function lay_out(entries, ndim, indent, style)
  if type(entries) == "string" then
    return entries == "..." and entries or (" "):rep(style.width - #entries) .. entries
  end
  local line_break = "," .. ("\n"):rep(math.max(ndim - 1, 1)) .. (" "):rep(indent + 1)
  local fewest = style.elides and 2 * EDGE + 1 or 1 -- an elided row is never broken
  local per_line = ndim > 1 and 1 or math.max((LINE_WIDTH - indent) // (style.width + 2), fewest)
  local pieces = {}
  for i, entry in ipairs(entries) do
    if i > 1 then pieces[#pieces + 1] = (i - 1) % per_line == 0 and line_break or ", " end
    pieces[#pieces + 1] = lay_out(entry, ndim - 1, indent + 1, style)
  end
  return "{" .. table.concat(pieces) .. "}"
end

---@param array any
---@return string
return function(array)
  local style = { dtype = array.dtype, elides = array.size > MAX_SHOWN, width = 0 }
  local body, shape = "{}", ""
  if array.size > 0 then
    local entries = collect(style.elides and array or array:totable(), array.ndim, style)
    body = lay_out(entries, array.ndim, #PREFIX, style)
  end
  if style.elides or array.size == 0 then shape = (", shape={%s}"):format(table.concat(array.shape, ", ")) end
  return ("%s%s%s, dtype=%s, device=%s)"):format(PREFIX, body, shape, array.dtype, array.device)
end
