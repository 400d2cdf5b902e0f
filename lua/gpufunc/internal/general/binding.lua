-- The host's side of operands.lua: finds the arrays among a call's operands, and from them its shape, its device and
-- the dtype of its floats.
local gpu, helpers = ...

local operands = helpers.import("operands")

local DEEPEST_RECORD <const> = 16
local FLOATS = { f16 = "f16", bf16 = "bf16", f32 = "f32", f64 = "f64", c64 = "f32", c128 = "f64" }

---@class gpufunc.Binding
---@field spec table
---@field fn function
---@field operands gpufunc.GeneralOperand[]
---@field leaves gpufunc.GeneralOperand[] the operands that are arrays
---@field arrays table<gpufunc.GeneralOperand, any> their arrays, which the machine must not reach through them
---@field targets gpufunc.GeneralOperand[] the leaves of the target of an apply
---@field shape integer[]
---@field count integer
---@field device string
---@field float string
---@field has_floats boolean among the operands
---@field fills any[]? of a stencil, for each dtype and axis
local Binding = {}
Binding.__index = Binding

---@param value any
---@return boolean
local function is_array(value)
  local kind = helpers.kind_of(value)
  return kind == "array" or kind == "strings" or kind == "freed array" and helpers.fail("the array has been freed")
end

---Returns the operand for a value. A table is a record if an array can be reached from it.
---@param value any
---@return gpufunc.GeneralOperand
function Binding:survey(value)
  local leaves, tables, holders, records = self.leaves, {}, {}, {}
  local function visit(given, depth)
    local item = helpers.adapt(given)
    if is_array(item) then
      leaves[#leaves + 1] = {}
      self.arrays[leaves[#leaves]] = item
      return leaves[#leaves], true
    elseif type(item) ~= "table" or depth > DEEPEST_RECORD then
      return { value = item }, not rawequal(item, given)
    elseif tables[item] then
      return tables[item], not rawequal(item, given)
    end
    local operand = { value = item }
    tables[item], holders[operand] = operand, { parts = {} }
    for key, field in next, item do
      if type(field) == "table" or type(field) == "userdata" then
        local part, differs = visit(field, depth + 1)
        holders[operand].parts[key], records[#records + 1] = part, differs and operand or nil
        if holders[part] then table.insert(holders[part], operand) end
      end
    end
    return operand, not rawequal(item, given)
  end
  local root = visit(value, 0)
  for _, record in ipairs(records) do
    if not record.fields then
      record.fields, record.metatable = holders[record].parts, helpers.metatable_of(record.value)
      for key, field in next, record.value do record.fields[key] = record.fields[key] or { value = field } end
      record.value = nil
      table.move(holders[record], 1, #holders[record], #records + 1, records)
    end
  end
  return root
end

---@param shape integer[]
---@return string
local function text_of(shape) return "{" .. table.concat(shape, ", ") .. "}" end

---@param shape integer[]
---@param other integer[]
---@param is_fixed boolean
---@return integer[]
local function broadcast(shape, other, is_fixed)
  local joined, ndim = {}, math.max(#shape, #other)
  for axis = 1, ndim do
    local mine, theirs = shape[axis - ndim + #shape], other[axis - ndim + #other] or 1
    joined[axis] = theirs == 1 and (mine or 1) or theirs
    if is_fixed and joined[axis] ~= mine then
      helpers.fail("shape " .. text_of(other) .. " does not broadcast to " .. text_of(shape))
    elseif mine and mine ~= 1 and mine ~= joined[axis] then
      helpers.fail("shapes " .. text_of(shape) .. " and " .. text_of(other) .. " do not broadcast")
    end
  end
  return joined
end

---@param spec table
---@param fn function
---@return gpufunc.Binding
function Binding.new(spec, fn, ...)
  local self = setmetatable({ spec = spec, fn = fn, operands = {}, leaves = {}, arrays = {}, targets = {}, count = 1 },
    Binding)
  local given, shape = table.pack(...), spec.shape
  if spec.boundaries then self.fills = given[2] end
  for i = spec.boundaries and 3 or 1, given.n do
    self.operands[#self.operands + 1] = self:survey(given[i])
    if i == 1 and spec.purpose == "apply" then
      if #self.leaves == 0 then helpers.fail("the target of apply must be an array or a table of arrays") end
      self.targets, shape = { table.unpack(self.leaves) }, self.arrays[self.leaves[1]].shape
    end
  end
  local is_fixed = shape ~= nil
  for _, leaf in ipairs(self.leaves) do
    local array = self.arrays[leaf]
    local float = FLOATS[array.dtype]
    if spec.purpose ~= "kernel" then shape = broadcast(shape or {}, array.shape, is_fixed) end
    if float and self.float and float ~= self.float then
      float = (float == "f64" or self.float == "f64") and "f64" or "f32"
    end
    self.device, self.float = self.device or array.device, float or self.float
  end
  self.shape, self.device = shape or {}, self.device or spec.device or gpu.device()
  self.has_floats, self.float = self.float ~= nil, self.float or spec.precision or "f64"
  for _, extent in ipairs(self.shape) do self.count = self.count * 1.0 * extent end
  if self.count >= 1 << 32 then helpers.fail("general code runs on fewer than 2^32 elements in one call") end
  self.count = math.floor(self.count)
  return self
end

---Gives each array a buffer in the coming launch, and returns the function that reads each argument.
---@param memory gpufunc.Memory
---@return function[]
function Binding:readers(memory)
  local spec, readers, first = self.spec, {}, 1
  for _, leaf in ipairs(self.leaves) do
    local array = self.arrays[leaf]
    if spec.purpose == "kernel" then leaf.value = array else leaf.source = memory:source(array, self.shape) end
    for axis = 1, self.fills and #self.shape or 0 do
      leaf.source.fills = leaf.source.fills or {}
      leaf.source.fills[axis] = self.fills[helpers.constants()[array.dtype] * 3 + axis - 1]
    end
  end
  if spec.boundaries then
    readers[1], first = operands.neighbourhood(self.operands[1], self.shape, spec.boundaries), 2
  elseif spec.indexing == "listed" or spec.indexing == "numbered" then
    local list = self.operands[1].value
    for axis = 1, list.shape[2] or 1 do
      readers[axis] = operands.reader({ source = memory:source(list.ndim == 2 and list:select(2, axis) or list) })
    end
    if spec.indexing == "numbered" then readers[1] = operands.positioned(readers[1], table.remove(readers)) end
    first = 2
  elseif spec.indexing == "box" then
    local from_zero, steps, base = {}, {}, self.operands[1].value
    for axis = 1, #self.shape do
      readers[axis] = operands.index(self.shape, axis, self.operands[2 * axis].value)
      from_zero[axis], steps[axis] = operands.index(self.shape, axis, 0), self.operands[2 * axis + 1].value
    end
    readers[1], first = operands.positioned(readers[1], operands.dot(from_zero, steps, base)), 2 * #self.shape + 2
  elseif spec.shape then
    first = spec.indexing == "from" and 2 or 1
    for axis = 1, #self.shape do
      readers[axis] = operands.index(self.shape, axis, first == 2 and self.operands[1].value or 1)
    end
  end
  for i = first, #self.operands do readers[#readers + 1] = operands.reader(self.operands[i]) end
  return readers
end

return Binding
