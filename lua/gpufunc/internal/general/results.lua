-- Makes the functions that store an element's results. The host calls these makers, and the machine runs what they
-- return.
--
-- Only running a function shows what its results are. An element whose results do not fit the layout that the host
-- has given describes them, and the host starts again with another.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local errors, arrays, operands = helpers.import("errors"), helpers.import("arrays"), helpers.import("operands")
local load, context, math_type, type, address = native.load, native.context, math.type, type, native.address
local is_complex, storable, ADD = arrays.is_complex, arrays.storable, names.atomic_add

local integers = helpers.language().has_only_doubles and helpers.import("luajit.integers")

local DEEPEST_RECORD <const> = 16
local FIRST_PRIVATE_ADDRESS <const> = 1 << 40
local TEXT_END <const> = 4 -- a word of the call's `counters`

---What a result, or a field of one, is for every element.
---@class gpufunc.Layout
---@field kind string "integer", "unsigned", "float", "complex", "boolean", "string", "constant" or "record"
---@field is_mixed boolean? some values are of a narrower kind of number; `flag` tells whether all are
---@field flag integer?
---@field source gpufunc.Source?
---@field value any the constant, or the record's metatable
---@field keys any[]?
---@field fields gpufunc.Layout[]?

-- On LuaJIT every number is a float and only cdata are integers. A mixture becomes cdata, as in its arithmetic.
local RANKS = integers and { float = 1, integer = 2, unsigned = 3, complex = 4 }
  or { integer = 1, float = 2, complex = 3 }
local number_kind = integers and integers.kind_of or math_type

local results = { RANKS = RANKS }

---@param value any
---@return string
local function kind_of(value) return number_kind(value) or is_complex(value) and "complex" or type(value) end

---@param value any
---@param depth integer
---@return boolean
local function is_plain_data(value, depth)
  if type(value) ~= "table" then return type(value) ~= "function" and type(value) ~= "userdata" end
  for _, item in next, value do
    if depth > DEEPEST_RECORD or not is_plain_data(item, depth + 1) then return false end
  end
  return true
end

---@param what string
local function refuse(what) errors.refuse("a result " .. what) end

---A key or a metatable, as a kind and a text.
---@param value any
---@param what string
---@return string
local function describe_constant(value, what)
  local kind = kind_of(value)
  local text = kind == "float" and string.pack("d", value) or kind == "string" and value or tostring(value)
  if value and value ~= true and kind ~= "string" and not math_type(value) then
    if address(value) >= FIRST_PRIVATE_ADDRESS then refuse(what) end
    kind, text = "object", address(value)
  end
  return kind .. " " .. #tostring(text) .. " " .. text
end

---@param value any
---@param depth integer
---@return string
local function describe(value, depth)
  local kind = kind_of(value)
  if kind == "nil" then errors.fail("a result is nil, which an array cannot hold") end
  if RANKS[kind] or kind == "boolean" or kind == "string" then return kind .. " " end
  local is_shared = depth > 0 and address(value) < FIRST_PRIVATE_ADDRESS and not is_plain_data(value, depth)
  if is_shared then return "constant " .. describe_constant(value, "") end
  if kind ~= "table" then
    refuse("that is a " .. (kind == "userdata" and "whole array" or kind) .. ", which an array cannot hold")
  end
  if depth > DEEPEST_RECORD then
    refuse("whose tables have a cycle, or nest deeper than the limit of " .. DEEPEST_RECORD)
  end
  local pieces = { "record ", describe_constant(native.metatable(value), "whose metatable is made by the function") }
  for key, field in next, value do
    pieces[#pieces + 1] = describe_constant(key, "whose key is a table or closure made by the function")
    pieces[#pieces + 1] = describe(field, depth + 1)
    if #pieces > 2 * 4097 then refuse("with more than the limit of 4096 fields") end
  end
  return table.concat(pieces) .. "end 0 "
end

---@param values any[]
---@param count integer
---@return integer the count without the nils at the end
local function count_results(values, count)
  while count > 1 and values[count] == nil do count = count - 1 end
  return math.max(count, 1)
end

---Stores in the usual run. In an audit it compares instead.
---@class gpufunc.Saver
---@field number fun(source: gpufunc.Source, at: integer, value: number)
---@field text fun(source: gpufunc.Source, at: integer, value: string)

---@type gpufunc.Saver
results.storing = {
  number = function(source, at, value) native.store(source.handle, at, value) end,
  text = function(source, at, value)
    local call = context()
    local start = native.update(call.counters, TEXT_END, #value, ADD)
    if start + #value <= call.text_size then native.write(source.bytes, start, value) end
    native.store(source.handle, at, start)
    native.store(source.handle, at + source.span, #value)
  end,
}

---@param differs function
---@return gpufunc.Saver
function results.comparing(differs)
  return {
    number = function(source, at, value)
      local stored, given = load(source.handle, at), native.cast(source.handle % 16, value)
      if stored ~= given and (stored == stored or given == given) then differs() end
    end,
    text = function(source, at, value)
      if arrays.load(source, at) ~= value then differs() end
    end,
  }
end

---@param flag integer
local function raise_flag(flag)
  local counters = context().counters
  if load(counters, flag) == 0 then native.store(counters, flag, 1) end
end

results.raise_flag = raise_flag

---@param saver gpufunc.Saver
---@param source gpufunc.Source
---@param element integer
---@param re number
---@param im number
local function save(saver, source, element, re, im)
  saver.number(source, source.is_complex and 2 * element or element, re)
  if source.is_complex then saver.number(source, 2 * element + 1, im) end
end

---@param saver gpufunc.Saver
---@param layout gpufunc.Layout
---@param element integer
---@param value any
---@return boolean whether the value fits the layout
local function put(saver, layout, element, value)
  local wanted, kind, source = layout.kind, kind_of(value), layout.source --[[@as gpufunc.Source]]
  if wanted == "constant" then return rawequal(value, layout.value) end
  if wanted == "record" then
    if kind ~= "table" or not rawequal(native.metatable(value), layout.value) then return false end
    local count = 0
    for _ in next, value do count = count + 1 end
    for i, key in ipairs(layout.keys) do
      if not put(saver, layout.fields[i], element, rawget(value, key)) then return false end
    end
    return count == #layout.keys
  end
  local is_cast = source.casts and (RANKS[kind] or kind == "boolean")
  if kind ~= wanted and not is_cast and not (layout.is_mixed and (RANKS[kind] or math.huge) < RANKS[wanted]) then
    return false
  end
  if kind == wanted and layout.is_mixed then raise_flag(layout.flag) end
  if integers and kind == "float" and wanted ~= kind and wanted ~= "complex" and not is_cast and value % 1 ~= 0 then
    errors.fail("a result is a fraction here and a 64-bit integer elsewhere: convert it with tonumber, or give a dtype")
  end
  if kind == "string" then
    saver.text(source, element, value) else save(saver, source, element, storable(source, value, true))
  end
  return true
end

---@param layouts gpufunc.Layout[]
---@param saver gpufunc.Saver
---@return fun(element: integer, ...: any)
function results.of_map(layouts, saver)
  local function put_all(element, ...)
    local values, pieces = { ... }, {}
    local count = count_results(values, select("#", ...))
    local fits = count == #layouts
    for i = 1, count do fits = fits and put(saver, layouts[i], element, values[i]) end
    if fits then return end
    for i = 1, count do pieces[i] = describe(values[i], 0) end
    errors.request("layout", table.concat(pieces))
  end
  local only = #layouts == 1 and saver == results.storing and layouts[1]
  if not only or only.is_mixed or only.kind ~= "integer" and only.kind ~= "float" or only.source.is_complex
    or integers and (only.kind ~= "float" or only.source.casts) then
    return put_all
  end
  local store, kind, handle = native.store, only.kind, only.source.handle
  return function(element, value, second, ...)
    if second == nil and number_kind(value) == kind and ... == nil then return store(handle, element, value) end
    return put_all(element, value, second, ...)
  end
end

---Lists what an apply stores: for each array that changes, its source and the new value's two parts.
---@param target gpufunc.GeneralOperand whose sources have a `result`
---@param element integer
---@param now any the function's argument, or that part of it
---@param returned any which overrides it
---@param writes any[]
local function list_writes(target, element, now, returned, writes, depth)
  local source = target.source
  if source then
    if returned == nil then returned = now end
    local re, im = storable(source.result, returned)
    local old_re, old_im = storable(source, arrays.load(source, operands.offset_of(source, element)))
    local is_same = re == old_re and 1 / re == 1 / old_re or re ~= re and old_re ~= old_re
    if not is_same or im ~= old_im then table.move({ source.result, re, im }, 1, 3, #writes + 1, writes) end
    return
  end
  if returned ~= nil and type(returned) ~= "table" then
    errors.fail("cannot store a " .. type(returned) .. " value in a record")
  end
  if type(now) ~= "table" then errors.fail("a record was replaced by another kind of value") end
  returned = returned or now
  for _, keys in ipairs({ target.fields, returned }) do
    for key in next, keys do
      local field, value = target.fields[key] or {}, rawget(returned, key)
      if field.source or field.fields then
        if keys == target.fields and depth <= DEEPEST_RECORD then
          list_writes(field, element, rawget(now, key), value, writes, depth + 1)
        end
      elseif not rawequal(value == nil and rawget(now, key) or value, field.value) and value == value then
        errors.refuse("an assignment to the field '" .. tostring(key) .. "', for which the target has no array")
      end
    end
  end
end

---An element that fails stores nothing.
---@param target gpufunc.GeneralOperand
---@param saver gpufunc.Saver
---@return fun(element: integer, seen: any, returned: any)
function results.of_apply(target, saver)
  return function(element, seen, returned)
    local writes = {}
    list_writes(target, element, seen, returned, writes, 0)
    for i = 1, #writes, 3 do
      raise_flag(writes[i].flag)
      save(saver, writes[i], element, writes[i + 1], writes[i + 2])
    end
  end
end

return results
