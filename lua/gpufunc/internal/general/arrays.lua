-- Arrays and columns of strings, as general code sees them.
--
-- A Source describes the memory of an array. A view, which is what stands for the array, is an empty table with a
-- metatable that makes it pass for a userdata. Its state is under private keys.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local errors, check = helpers.import("errors"), helpers.import("arguments")
local Complex = helpers.import("complex").metatable
local integers = helpers.language().has_only_doubles and helpers.import("luajit.integers")
local load, store, math_type, raise, rawget = native.load, native.store, math.type, errors.raise, rawget

---@class gpufunc.Source
---@field handle integer? the machine's name for the buffer, once the host has given it one
---@field number integer the host's name for it
---@field dtype string
---@field shape integer[]
---@field strides integer[] in real components, as is the offset
---@field offset integer
---@field is_complex boolean?
---@field bytes integer? for a column of strings, the handle of their text; `handle` is then that of their spans
---@field refusal string? why it cannot be written
---@field flag integer? the counter to set when it is written
---@field span integer? for a column of strings, how far a length is from its start
---@field fills any[]? for a stencil, the value beyond each axis
---@field result gpufunc.Source? where an apply stores
---@field casts boolean? whether a result is cast to the dtype
---@field ranges integer[][]? for a part of a field, by axis: the readable range, the owned one, and the ghosts' depth
---@field converts boolean? whether its elements become LuaJIT's numbers and cdata
---@field is_cut boolean? whether it is a view that cuts a part's spatial axes

local SOURCE, AXIS, OFFSET, PLACE = {}, {}, {}, {}

-- The bits of a place, which say where the coordinates so far lie in a part of a field.
local FOREIGN <const>, OUTER <const> = 1, 2

local arrays, functions = {}, {}

---@param source gpufunc.Source
---@param at integer
---@return any
function arrays.load(source, at)
  local handle = source.handle or errors.request("array", tostring(source.number))
  if source.bytes then return native.read(source.bytes, load(handle, at), load(handle, at + source.span)) end
  if source.is_complex then return setmetatable({ re = load(handle, at), im = load(handle, at + 1) }, Complex) end
  if integers and source.converts then return integers.from_element(load(handle, at), handle) end
  return load(handle, at)
end

---@param value any
---@return boolean
function arrays.is_complex(value) return native.metatable(value) == Complex end

---The number to store for a value, and its imaginary part.
---@param source gpufunc.Source
---@param value any
---@param casts boolean? whether a fraction may be dropped
---@return number, number
function arrays.storable(source, value, casts)
  local kind = math_type(value)
  if kind == "float" and source.dtype == "i64" and not casts and not check.whole(value) then
    raise("cannot store a number with no integer representation in an array of i64: round it, or give the array a "
      .. "float dtype, as by writing 10.0 for 10")
  end
  if kind then return value, 0 end
  if value == true or value == false then return value and 1 or 0, 0 end
  local is_complex = arrays.is_complex(value)
  if not (is_complex and source.is_complex) then
    raise("cannot store a " .. (is_complex and "complex" or type(value)) .. " value in an array of " .. source.dtype)
  end
  return value.re, value.im
end

if integers then
  local storable = arrays.storable
  function arrays.storable(source, value, casts)
    return storable(source, integers.to_stored(value, source.dtype), casts)
  end
end

---@type table<string, any>
local View = { __name = "gpufunc.array", __userdata = "userdata" }

---@param source gpufunc.Source
---@param axis integer? how many axes have been indexed
---@param offset integer?
---@return table
function arrays.view(source, axis, offset)
  return setmetatable({ [SOURCE] = source, [AXIS] = axis or 0, [OFFSET] = offset or source.offset }, View)
end

---@param source gpufunc.Source of a part
---@param axis integer
---@param index integer
---@return integer the bits that this coordinate adds to a place
local function place_of(source, axis, index)
  if source.is_cut then raise("a view that cuts the axes of a distributed grid cannot be indexed: pass g:field") end
  local range = source.ranges[axis]
  if not range then return 0 end
  if index <= range[1] or index > range[2] then
    raise("array index out of range: the cell is beyond the reach of the grid's ghosts")
  end
  return ((index <= range[3] or index > range[4]) and FOREIGN or 0)
    | ((index <= range[5] or index > source.shape[axis] - range[5]) and OUTER or 0)
end

---@param view table
---@param count integer of the indices that follow
---@param is_whole boolean whether they must reach an element
---@return gpufunc.Source, integer axis, integer offset, integer? place
local function descend(view, count, is_whole, ...)
  if native.metatable(view) ~= View then errors.bad_type(1, "?", "array", view) end
  local source, axis, offset = rawget(view, SOURCE), rawget(view, AXIS), rawget(view, OFFSET)
  local shape, place = source.shape, source.ranges and (rawget(view, PLACE) or 0)
  if count > #shape - axis then raise(count .. " indices for an array of " .. #shape - axis .. " dimensions") end
  if is_whole and count < #shape - axis then
    raise("an element of an array of " .. #shape - axis .. " dimensions takes as many indices, got " .. count)
  end
  for i = 1, count do
    local index = select(i, ...)
    if math_type(index) ~= "integer" then
      index = integers and integers.to_number(index) or index
      if not math_type(index) then raise("an array index must be a number, got " .. type(index)) end
      index = check.whole(index) or raise("an array index must be an integer")
    end
    axis = axis + 1
    if place then place = place | place_of(source, axis, index) end
    if index < 1 or index > shape[axis] then raise("array index out of range") end
    offset = offset + (index - 1) * source.strides[axis]
  end
  return source, axis, offset, place
end

---@return gpufunc.Source, integer offset
local function descend_to_write(view, count, ...)
  local source, _, offset, place = descend(view, count, true, ...)
  if place == FOREIGN then raise("a write to a cell that another rank owns") end
  if not source.handle then errors.request("array", tostring(source.number)) end
  if source.refusal then errors.refuse(source.refusal) end
  local counters = native.context().counters
  if load(counters, source.flag) == 0 then store(counters, source.flag, 1) end
  return source, offset
end

functions["array.get"] = function(view, ...)
  local source, _, offset = descend(view, select("#", ...), true, ...)
  return arrays.load(source, offset)
end

functions["array.set"] = function(view, ...)
  local count = select("#", ...)
  if count == 0 then raise("'set' needs a value") end
  local source, offset = descend_to_write(view, count - 1, ...)
  local re, im = arrays.storable(source, (select(count, ...)))
  store(source.handle, offset, re)
  if source.is_complex then store(source.handle, offset + 1, im) end
  return view
end

local HAS_ATOMICS = { i32 = true, u32 = true, i64 = true, u64 = true, f32 = true, f64 = true }

for name, arity in pairs({ atomic_add = 1, atomic_min = 1, atomic_max = 1, atomic_cas = 2 }) do
  local operation = names[name]
  functions["gpufunc." .. name] = function(view, ...)
    local count = select("#", ...) - arity
    if count < 0 then raise("'" .. name .. "' is missing an argument") end
    local source, offset = descend_to_write(view, count, ...)
    if not HAS_ATOMICS[source.dtype] then
      errors.refuse("an atomic operation on " .. source.dtype .. "; it takes real elements of 32 or 64 bits")
    end
    local first, second = select(count + 1, ...)
    local old = native.update(source.handle, offset, arrays.storable(source, first), operation,
      (arrays.storable(source, second or 0)))
    return source.converts and integers.from_element(old, source.handle) or old
  end
end

local METHODS = { get = functions["array.get"], item = functions["array.get"], set = functions["array.set"] }

---@param view table
---@param name string
---@return any
local function property(view, name)
  local source, axis = rawget(view, SOURCE), rawget(view, AXIS)
  if name == "ndim" then return #source.shape - axis end
  if name == "dtype" then return source.dtype end
  if name ~= "shape" and name ~= "size" then
    errors.refuse("'" .. name .. "' of an array, which runs only on the host")
  end
  local shape, size = { table.unpack(source.shape, axis + 1) }, 1
  for _, extent in ipairs(shape) do size = size * extent end
  return name == "size" and size or shape
end

function View.__index(view, key)
  if type(key) == "string" then return METHODS[key] or property(view, key) end
  local source, axis, offset, place = descend(view, 1, false, key)
  if axis == #source.shape then return arrays.load(source, offset) end
  if not place then return arrays.view(source, axis, offset) end
  return setmetatable({ [SOURCE] = source, [AXIS] = axis, [OFFSET] = offset, [PLACE] = place }, View)
end

View.__newindex = METHODS.set

function View.__len(view)
  return rawget(view, SOURCE).shape[rawget(view, AXIS) + 1] or raise("a 0-d array has no length")
end

View.__count = View.__len

for name in string.gmatch("add sub mul div mod pow idiv unm band bor bxor shl shr bnot lt le concat pairs", "%S+") do
  View["__" .. name] = function() errors.refuse("an operation on a whole array; index it instead") end
end

-- What has no meaning on a device
-- --------------------------------------------------------------------------------------

---@param name string
---@return function
function arrays.foreign_function(name)
  local what = name == "gpufunc.derivative" and "a gradient within general code"
    or "a call to " .. name .. ", which runs only on the host"
  return function() errors.refuse(what) end
end

---@param kind string its type
---@param what string
---@return table
function arrays.foreign_object(kind, what)
  local function refuse() errors.refuse("a use of " .. what .. ", which exists only on the host") end
  return setmetatable({}, { __userdata = kind, __index = refuse, __newindex = refuse, __call = refuse, __len = refuse })
end

local function refuse_ffi_write() errors.refuse("a write to an FFI array") end

---An FFI array cannot be written, since the list would not convert the value to its type.
---@param list table its elements or rows, from 0
---@return table
function arrays.ffi_array(list)
  local items = type(list[0]) == "table" and {} or list
  for i = 0, items ~= list and #list or -1 do items[i] = arrays.ffi_array(list[i]) end
  return setmetatable({}, { __userdata = "cdata", __metatable = "ffi", __index = items, __newindex = refuse_ffi_write })
end

---A runtime function can be called, but its methods run only on the host.
---@param inner function
---@return table
function arrays.runtime_function(inner)
  return setmetatable({}, {
    __userdata = "userdata",
    __call = function(_, ...) return inner(...) end,
    __index = function(_, name) errors.refuse("'" .. tostring(name) .. "' of a runtime function in general code") end,
  })
end

---@param columns table
---@param index integer
---@param depth integer
---@return table? nil if no array is within it
local function row_of(columns, index, depth)
  local record, has_array = {}, false
  for key, value in next, columns do
    local field = type(value) == "table" and depth < 16 and value ~= columns and row_of(value, index, depth + 1) or nil
    if native.metatable(value) == View then field = value[index] end
    if field == nil then record[key] = value else record[key], has_array = field, true end
  end
  return (has_array or depth == 0) and setmetatable(record, native.metatable(columns)) or nil
end

functions["gpufunc.row"] = function(columns, index) return row_of(columns, index, 0) end

-- A compiled function is called as the function itself: see ../compile.lua.
functions["helper.attempt"] = function(_, _, ...) return ... end

arrays.functions, arrays.fallbacks = functions, {}

return arrays
