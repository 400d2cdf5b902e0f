-- Makes the functions that give an element its arguments. The host calls these makers, and the machine runs what
-- they return.
local _, helpers = ...

local native, arrays, check = helpers.natives(), helpers.import("arrays"), helpers.import("arguments")
local errors = helpers.import("errors")
local load, load_any = native.load, arrays.load

---An operand: an array, a record with arrays in it, or any other value.
---@class gpufunc.GeneralOperand
---@field source gpufunc.Source? broadcast to the call's shape
---@field fields table<any, gpufunc.GeneralOperand>?
---@field metatable table?
---@field value any

local operands = {}

---@param shape integer[]
---@param strides integer[]
---@return integer? the distance between neighbours in row-major order, if that is always the same
local function even_stride(shape, strides)
  local step, size = nil, 1
  for axis = #shape, 1, -1 do
    if shape[axis] > 1 then
      step = step or strides[axis]
      if strides[axis] ~= step * size then return nil end
    end
    size = size * shape[axis]
  end
  return step or 0
end

---@param source gpufunc.Source
---@param element integer its position in row-major order, from 0
---@return integer
function operands.offset_of(source, element)
  local at, shape, strides = source.offset, source.shape, source.strides
  for axis = #shape, 1, -1 do at, element = at + element % shape[axis] * strides[axis], element // shape[axis] end
  return at
end

local offset_of = operands.offset_of

---@param source gpufunc.Source
---@param element integer
---@return any
local function read_element(source, element) return load_any(source, offset_of(source, element)) end

---@param operand gpufunc.GeneralOperand
---@param read fun(source: gpufunc.Source, where: any): any
---@param where any
---@param made table? the records so far, since they may share parts
---@return any
function operands.build(operand, read, where, made)
  if operand.source then return read(operand.source, where) end
  if not operand.fields then return operand.value end
  local record = made and made[operand]
  if record then return record end
  record, made = {}, made or {}
  made[operand] = record
  for key, field in next, operand.fields do record[key] = operands.build(field, read, where, made) end
  return setmetatable(record, operand.metatable)
end

local build = operands.build

---@param operand gpufunc.GeneralOperand
---@return fun(element: integer): any
function operands.reader(operand)
  local source = operand.source
  local step = source and even_stride(source.shape, source.strides)
  if not source or not step then return function(element) return build(operand, read_element, element) end end
  local handle, first = source.handle, source.offset
  if source.bytes or source.is_complex or source.converts then
    return function(element) return load_any(source, first + element * step) end
  end
  return function(element) return load(handle, first + element * step) end
end

---@param shape integer[]
---@param axis integer
---@param first integer
---@return fun(element: integer): integer
function operands.index(shape, axis, first)
  local extent, inner = shape[axis], 1
  for later = axis + 1, #shape do inner = inner * shape[later] end
  return function(element) return element // inner % extent + first end
end

---@param readers function[]
---@param weights integer[]
---@param base integer
---@return fun(element: integer): integer
function operands.dot(readers, weights, base)
  return function(element)
    local sum = base
    for i = 1, #readers do sum = sum + readers[i](element) * weights[i] end
    return sum
  end
end

---Makes a reader also note the element's position in the whole launch, for its random numbers.
---@param reader function
---@param position fun(element: integer): integer
---@return function
function operands.positioned(reader, position)
  return function(element)
    errors.own().position = position(element)
    return reader(element)
  end
end

-- The boundaries of src/compiler/stencil.h.
local PERIODIC <const>, CLAMP <const>, REFLECT <const> = 0, 1, 2

---A stencil's `at`.
---@param operand gpufunc.GeneralOperand whose sources have `fills`, one for each axis
---@param shape integer[]
---@param boundaries integer[]
---@return fun(element: integer): function
function operands.neighbourhood(operand, shape, boundaries)
  local function read(source, place)
    if place.outside then return source.fills[place.outside] end
    return load_any(source, offset_of(source, place.element))
  end
  return function(centre)
    return function(...)
      if select("#", ...) > #shape then
        errors.raise(select("#", ...) .. " offsets for a stencil over " .. #shape .. " dimension" .. (#shape > 1
          and "s" or ""))
      end
      local place, rest, inner = { element = 0 }, centre, 1
      for axis = #shape, 1, -1 do
        local extent, boundary = shape[axis], boundaries[axis]
        local offset = select(axis, ...) == nil and 0 or check.wide_integer(axis, "at", ...)
        local period = boundary == REFLECT and math.max(2 * extent - 2, 1) or extent
        local wraps = boundary == PERIODIC or boundary == REFLECT
        local moved = wraps and (rest % extent + offset % period) % period or rest % extent + math.min(offset, extent)
        if boundary == REFLECT then moved = math.min(moved, period - moved) end
        if boundary > CLAMP and (moved < 0 or moved >= extent) then place.outside = place.outside or axis end
        place.element = place.element + math.min(math.max(moved, 0), extent - 1) * inner
        rest, inner = rest // extent, inner * extent
      end
      return build(operand, read, place)
    end
  end
end

---@param fn function
---@param readers function[]
---@return fun(element: integer): ...
function operands.caller(fn, readers)
  local count, first, second = #readers, readers[1], readers[2]
  if count == 1 then return function(element) return fn(first(element)) end end
  if count == 2 then return function(element) return fn(first(element), second(element)) end end
  return function(element)
    local values = { table.unpack(readers) }
    for i = 1, count do values[i] = values[i](element) end
    return fn(table.unpack(values, 1, count))
  end
end

return operands
