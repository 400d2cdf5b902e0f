-- The host's side of arrays.lua: gives the machine the arrays of one call, and what stands for other host values.
local _, helpers = ...

local arrays, functions = helpers.import("arrays"), helpers.import("library").functions
local names = helpers.constants()

-- A function may reach many arrays that it never uses. Past this many, each waits until an element asks for it.
local EAGER_ARRAYS <const> = 20

local COMPONENTS = { c64 = "f32", c128 = "f64" }

---@class gpufunc.Memory
---@field device string
---@field sees_parts boolean whether the launch is over a part of a grid
---@field is_kernel boolean
---@field is_recording boolean
---@field has_integers boolean whether the function has Lua 5.4's integers, as on LuaJIT only gpufunc's own do
---@field why string the specialiser's reason
---@field bound gpufunc.Array[] the machine's buffers, for the coming launch
---@field written boolean[] which of them it may write
---@field captured any[] the arrays and columns that the function can reach, by their numbers
---@field wanted table<any, boolean> those that an element has asked for
---@field backups table<gpufunc.Array, gpufunc.Array> of what a kernel may write
---@field flags table<gpufunc.Array, integer>
---@field flag_count integer
local Memory = {}
Memory.__index = Memory

Memory.FIRST_FLAG, Memory.MOST_FLAGS = 8, 512

---@param device string
---@param spec table
---@return gpufunc.Memory
function Memory.new(device, spec)
  return setmetatable({ device = device, is_kernel = spec.purpose == "kernel", is_recording = spec.is_recording,
    sees_parts = spec.indexing == "box" or spec.indexing == "numbered", why = spec.why,
    has_integers = spec.has_integers, wanted = {}, backups = {} }, Memory)
end

---Forgets the last launch's buffers.
function Memory:start() self.bound, self.written, self.captured, self.flags, self.flag_count = {}, {}, {}, {}, 0 end

---@return integer a word of the call's counters
function Memory:new_flag()
  self.flag_count = self.flag_count + 1
  if self.flag_count > Memory.MOST_FLAGS then
    helpers.fail("general code may use at most " .. Memory.MOST_FLAGS .. " arrays")
  end
  return Memory.FIRST_FLAG + self.flag_count - 1
end

---@param array any
---@param is_written boolean?
---@return integer its handle
function Memory:bind(array, is_written)
  if array.device ~= self.device then
    helpers.fail("the operands are on two devices, " .. self.device .. " and " .. array.device
      .. ": move one with :to()")
  end
  if self.is_recording and helpers.has_derivative(array) then
    helpers.fail(self.why .. "\n\tin a function to differentiate")
  end
  self.bound[#self.bound + 1], self.written[#self.bound + 1] = array, is_written or false
  return (names.FIRST_ARRAY_BUFFER + #self.bound - 1) * 16 + names[COMPONENTS[array.dtype] or array.dtype]
end

---@param value gpufunc.Array|gpufunc.Strings
---@param shape integer[]? to broadcast it to
---@return gpufunc.Source without a handle
local function describe(value, shape)
  local parts = helpers.column_parts(value)
  local source = { dtype = value.dtype, shape = shape or value.shape, strides = {},
    is_complex = COMPONENTS[value.dtype] ~= nil }
  local offset, strides = helpers.layout(parts and parts.spans or value)
  local scale, own = source.is_complex and 2 or 1, value.shape
  source.offset, source.span = scale * offset, parts and table.remove(strides, 1)
  for axis = 1, #source.shape do
    local own_axis = axis - #source.shape + #own
    source.strides[axis] = own_axis >= 1 and own[own_axis] > 1 and scale * strides[own_axis] or 0
  end
  return source
end

---If an array is a rank's part of a field, makes its source take the whole grid's coordinates.
---@param source gpufunc.Source
---@param array any
local function describe_part(source, array)
  local spatial, words = helpers.part_layout(array)
  if spatial == 0 then return end
  local ndim = #source.shape
  source.shape, source.ranges, source.is_cut = { table.unpack(words, 1, ndim) }, {}, spatial < 0
  for i = 1, spatial do
    local axis = ndim - spatial + i
    local origin, readable, readable_count, owned, owned_count, ghost = table.unpack(words, 2 * ndim + 6 * i - 5)
    source.offset = source.offset - origin * source.strides[axis]
    source.ranges[axis] = { readable, readable + readable_count, owned, owned + owned_count, ghost }
  end
end

---@param value gpufunc.Array|gpufunc.Strings
---@param shape integer[]?
---@param is_written boolean?
---@return gpufunc.Source
function Memory:source(value, shape, is_written)
  local source, parts = describe(value, shape), helpers.column_parts(value)
  source.handle, source.bytes = self:bind(parts and parts.spans or value, is_written), parts and self:bind(parts.bytes)
  source.converts = not self.has_integers or nil
  return source
end

---@param value gpufunc.Array|gpufunc.Strings
---@return table
function Memory:view(value)
  local parts = helpers.column_parts(value)
  local is_ready, is_readonly = helpers.readiness(parts and parts.spans or value)
  local is_writable = self.is_kernel and not parts and not is_readonly
  local source
  self.captured[#self.captured + 1] = value
  if self.wanted[value] or is_ready and #self.captured <= EAGER_ARRAYS and value.device == self.device
    and not self.is_recording then
    source = self:source(value, nil, is_writable)
    if is_writable then self.backups[value] = self.backups[value] or value:copy() end
  else
    source = describe(value)
  end
  if self.sees_parts and not parts then describe_part(source, value) end
  source.number, source.flag = #self.captured, source.handle and is_writable and self:new_flag() or nil
  source.refusal = not self.is_kernel and "a write to an array outside a kernel; return the value, or use gpu.kernel"
    or not is_writable and "a write to a read-only array: write to a :copy() of it" or nil
  self.flags[value] = source.flag
  return arrays.view(source)
end

---@return boolean whether the function can reach arrays of floats, and none of f64
function Memory:has_only_narrow_floats()
  local found = {}
  for _, array in ipairs(self.captured) do found[COMPONENTS[array.dtype] or array.dtype] = true end
  return not found.f64 and (found.f32 or found.f16 or found.bf16)
end

---Undoes a kernel's writes.
function Memory:restore()
  for array, backup in pairs(self.backups) do array:assign(backup) end
end

---@param value any a C function
---@return function
function Memory.function_for(value)
  local name = helpers.name_of(value)
  return functions[name] or arrays.foreign_function(name)
end

---The same for the library's own code, whose `math` has integers on LuaJIT too.
---@param value any
---@return function, boolean whether the user's code gets another function
function Memory.function_for_library(value)
  local usual, name = Memory.function_for(value), helpers.name_of(value)
  local own = string.find(name, "^math%.") and helpers.import("numbers").functions[name] or usual
  return own, own ~= usual
end

---For a 64-bit cdata the snapshot passes its dtype, and gets its metatable, or nil if it is to be a plain integer.
---@param value any a C function, a userdata, a thread or cdata
---@return any
function Memory:stand_in(value)
  local kind = helpers.kind_of(value)
  if kind == "function" then return Memory.function_for(value) end
  if kind == "string" then return not self.has_integers and helpers.import("luajit")[value] or nil end
  -- A metatype's __tostring may raise, which must not matter unless the function uses the value.
  local shown = kind == "cdata" and select(2, pcall(helpers.import("luajit").stand_in, value))
  if type(shown) == "table" then return shown[0] ~= nil and arrays.ffi_array(shown) or shown end
  if kind == "array" or kind == "strings" then return self:view(value) end
  if kind == "runtime function" then return arrays.runtime_function(helpers.inner_of(value)) end
  return arrays.foreign_object(kind == "tracked" and "number" or type(value),
    kind == "tracked" and "a number with a derivative" or "a " .. kind)
end

return Memory
