-- Columns of strings. One holds the bytes of all its strings, and an array of spans: its first row has where each
-- string starts, and its second their lengths. So a view or a selection moves no text.
local gpu, helpers = ...

---@class gpufunc.ColumnParts
---@field bytes gpufunc.Array
---@field spans gpufunc.Array

local columns, methods = {}, {}
local Strings = { __name = "gpufunc.strings" }

---@param bytes gpufunc.Array
---@param spans gpufunc.Array
---@return gpufunc.Strings
function columns.new(bytes, spans) return helpers.new_column({ bytes = bytes, spans = spans }, Strings) end

---@param column any
---@return gpufunc.ColumnParts
local function parts_of(column)
  return helpers.column_parts(column) or helpers.fail("the value before the colon must be a column of strings")
end

---@param list string[]
---@param options table?
---@return gpufunc.Strings
function columns.from_list(list, options)
  local device = helpers.device_option(options)
  if type(list) ~= "table" then helpers.fail("strings takes a list of strings, got " .. type(list)) end
  local count, spans, size = helpers.list_length(list), {}, 0
  for i = 1, count do
    if type(list[i]) ~= "string" then
      helpers.fail("entry " .. i .. " of the list is a " .. type(list[i]) .. ", not a string")
    end
    spans[i], size = size, size + #list[i]
  end
  for i = 1, count do spans[count + i] = #list[i] end
  return columns.new(gpu.frombytes(table.concat(list), size, { dtype = "u8", device = device }),
    gpu.array(spans, { dtype = "i64", device = device }):reshape({ 2, count }))
end

---@return any a string, or nested lists of them
function methods:totable()
  local parts = parts_of(self)
  local starts, lengths = parts.spans[1], parts.spans[2]
  if parts.spans.ndim == 1 then
    return lengths > 0 and parts.bytes:slice(1, starts + 1, starts + lengths):tobytes() or ""
  end
  local function fill(list, sizes, text)
    for i, start in ipairs(list) do
      list[i] = math.type(start) and string.sub(text, start + 1, start + sizes[i]) or fill(start, sizes[i], text)
    end
    return list
  end
  return fill(starts:totable(), lengths:totable(), parts.bytes:tobytes())
end

---@param fn function|string|gpufunc.Function
---@return any ...
function methods:map(fn, ...) return gpu.map(fn, parts_of(self) and self, ...) end

---@param device string
---@return gpufunc.Strings
function methods:to(device) return columns.new(parts_of(self).bytes:to(device), parts_of(self).spans:to(device)) end

---@param indices gpufunc.Array|integer[]
---@return gpufunc.Strings
function methods:take(indices) return columns.new(parts_of(self).bytes, parts_of(self).spans:take(indices, 2)) end

---@param mask gpufunc.Array
---@return gpufunc.Strings
function methods:compress(mask) return columns.new(parts_of(self).bytes, parts_of(self).spans:compress(mask, 2)) end

---@param column gpufunc.Strings
---@param key any
---@return any
function Strings.__index(column, key)
  local parts = parts_of(column)
  local spans = parts.spans
  if key == "shape" then return { table.unpack(spans.shape, 2) } end
  if key == "ndim" or key == "size" then return key == "ndim" and spans.ndim - 1 or spans.size // 2 end
  if key == "device" then return spans.device end
  if key == "dtype" then return "string" end
  if not math.type(key) then return methods[key] end
  if spans.ndim == 1 or key < 1 or key > spans.shape[2] then return nil end
  local part = columns.new(parts.bytes, spans:select(2, key))
  return spans.ndim == 2 and part:totable() or part
end

function Strings.__newindex() helpers.fail("a column of strings cannot be changed") end

function Strings.__len(column) return column.shape[1] or helpers.fail("a 0-d column has no length") end

function Strings.__tostring(column)
  local shown = {}
  for i = 1, column.ndim == 1 and math.min(#column, 6) or 0 do shown[i] = string.format("%q", column[i]) end
  if #shown < column.size then shown[#shown + 1] = "..." end
  return ("strings({%s}, shape={%s}, device=%s)"):format(table.concat(shown, ", "), table.concat(column.shape, ", "),
    column.device)
end

return columns
