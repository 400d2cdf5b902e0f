-- Functions and methods that are a few lines over the others.
local gpu, check = ...

local WIDER = { f16 = "f32", bf16 = "f32", f32 = "f32", f64 = "f64", c64 = "c64", c128 = "c128" }

local utilities = {}

---@param n integer
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return gpufunc.Array
function utilities.eye(n, opts)
  n = check.integer(n, "the size of eye")
  local identity = gpu.zeros({ n, n }, opts)
  identity:diagonal():fill(1)
  return identity
end

---@param x gpufunc.Array
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return table options those given, with the dtype and the device of `x` as defaults
local function options_like(x, opts)
  local options = { dtype = x.dtype, device = x.device }
  local given = type(opts) == "table" and opts or { dtype = opts } ---@type table<string, any>
  for name, value in pairs(given) do options[name] = value end
  return options
end

---@param x gpufunc.Array
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return gpufunc.Array
function utilities.zeros_like(x, opts) return gpu.zeros(x.shape, options_like(x, opts)) end

---@param x gpufunc.Array
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return gpufunc.Array
function utilities.ones_like(x, opts) return gpu.ones(x.shape, options_like(x, opts)) end

---@param value any
---@param other any whose device it is put on, if only that is an array
---@return gpufunc.Array inexact at least as wide as `f32`
local function inexact(value, other)
  if not check.is_array(value) then
    value = gpu.array(value, { device = check.is_array(other) and other.device or nil })
  end
  return value:astype(WIDER[value.dtype] or "f64")
end

---@param a any
---@param b any
---@param opts { rtol: number?, atol: number? }?
---@return boolean
function utilities.allclose(a, b, opts)
  local tolerances = { rtol = 1e-5, atol = 1e-8 }
  for name, value in pairs(check.options(opts, "rtol", "atol")) do
    if type(value) ~= "number" or value < 0 or value ~= value then
      check.fail(name .. " must be a number that is not negative, got " .. tostring(value))
    end
    tolerances[name] = value
  end
  a, b = inexact(a, b), inexact(b, a)
  local size = gpu.abs(b)
  return (gpu.abs(a - b):le(size * tolerances.rtol + tolerances.atol) * gpu.isfinite(b) + a:eq(b)):all()
end

---@param x gpufunc.Array
---@param offset integer?
---@param comparison "ge"|"le" of each element's diagonal with the offset
---@return gpufunc.Array
local function triangle(x, offset, comparison)
  offset = offset == nil and 0 or check.integer(offset, "the offset")
  if x.ndim < 2 then check.fail("a triangle needs at least 2 axes, got " .. x.ndim) end
  local options = { device = x.device }
  local diagonals = gpu.arange(1, x.shape[x.ndim], options) - gpu.arange(1, x.shape[x.ndim - 1], options):unsqueeze(2)
  return gpu.where(diagonals[comparison](diagonals, offset), x, x.dtype ~= "bool" and 0)
end

---@param x gpufunc.Array
---@param offset integer?
---@return gpufunc.Array
function utilities.triu(x, offset) return triangle(x, offset, "ge") end

---@param x gpufunc.Array
---@param offset integer?
---@return gpufunc.Array
function utilities.tril(x, offset) return triangle(x, offset, "le") end

---@param x gpufunc.Array
---@param axis integer?
---@return gpufunc.Array
function utilities.flip(x, axis)
  if axis ~= nil then return x:slice(axis, nil, nil, -1) end
  local view = x:reshape(x.shape)
  for each = 1, x.ndim do view = view:slice(each, nil, nil, -1) end
  return view
end

---@param x gpufunc.Array
---@param axis integer?
---@return gpufunc.Array
function utilities.diff(x, axis)
  axis = check.axis(axis == nil and -1 or axis, x.ndim)
  if x.shape[axis] == 0 then return x:copy() end
  local later, earlier = x:slice(axis, 2), x:slice(axis, 1, -2)
  return x.dtype == "bool" and later:ne(earlier) or later - earlier
end

---For each named boundary, the element that stands at index `i` of an axis of extent `n`.
---@type table<string, fun(i: gpufunc.Array, n: integer): gpufunc.Array>
local SOURCES = {
  periodic = function(i, n) return (i - 1) % n + 1 end,
  clamp = function(i, n) return gpu.clamp(i, 1, n) end,
  reflect = function(i, n) return n - gpu.abs((i - 1) % math.max(2 * n - 2, 1) - (n - 1)) end,
}

---@param x gpufunc.Array
---@param axis integer
---@param before integer
---@param after integer
---@param boundary any
---@return gpufunc.Array
local function pad_axis(x, axis, before, after, boundary)
  local shape, extent = x.shape, x.shape[axis]
  if type(boundary) == "string" then
    if extent == 0 then check.fail(("axis %d is empty, so it has no elements to pad with"):format(axis)) end
    return x:take(SOURCES[boundary](gpu.arange(1 - before, extent + after, { device = x.device }), extent), axis)
  end
  local filler = gpu.empty({}, options_like(x)):fill(boundary)
  local function margin(width)
    shape[axis] = width
    return filler:broadcast_to(shape)
  end
  return gpu.concat({ margin(before), x, margin(after) }, axis)
end

---@param x gpufunc.Array
---@param widths integer[][]
---@param boundaries any a boundary, or a list with one for each axis
---@return gpufunc.Array
function utilities.pad(x, widths, boundaries)
  local is_listed = type(boundaries) == "table" and boundaries[1] ~= nil
  if type(widths) ~= "table" or #widths ~= x.ndim or is_listed and #boundaries ~= x.ndim then
    check.fail(("pad takes a {before, after}, and perhaps a boundary, for each of the %d axes"):format(x.ndim))
  end
  local padded
  for axis = 1, x.ndim do
    local pair, boundary = widths[axis], boundaries
    if is_listed then boundary = boundaries[axis] end
    if type(pair) ~= "table" or #pair ~= 2 then
      check.fail(("the widths of axis %d must be {before, after}"):format(axis))
    end
    local before, after = check.integer(pair[1], "a width"), check.integer(pair[2], "a width")
    if before < 0 or after < 0 or (before | after) >> 60 > 0 then
      check.fail(("cannot pad axis %d by {%d, %d}"):format(axis, before, after))
    end
    if type(boundary) == "string" and not SOURCES[boundary] then
      check.fail(('the boundary must be "periodic", "clamp", "reflect" or a number, got "%s"'):format(boundary))
    end
    if before + after > 0 then
      padded = pad_axis(padded or x, axis, before, after, boundary == nil and 0 or boundary)
    end
  end
  return padded or x:copy()
end

---@param result any
---@return any result as a matrix, if it is a plain list of arrays
local function join_columns(result)
  if type(result) ~= "table" or getmetatable(result) or #result == 0 then return result end
  for key, column in pairs(result) do
    if math.type(key) ~= "integer" or key < 1 or key > #result or not check.is_array(column) then return result end
  end
  return gpu.stack(result, 2)
end

---A matrix is mapped as the list of its columns, whose element is a row.
---@param fn any
---@param ... any
---@return any ...
function utilities.map_rows(fn, ...)
  local operands = table.pack(...)
  local x = operands[1]
  if not check.is_array(x) or x.ndim ~= 2 or x.shape[2] == 0 then
    check.fail("map_rows takes a function, and then a 2-d array with at least one column")
  end
  for i = 1, operands.n do
    local operand = operands[i]
    if check.is_array(operand) and (operand.ndim > 2 or operand.ndim > 0 and #operand ~= #x) then
      check.fail(("operand %d of map_rows has shape {%s}, and must be a matrix or a vector of %d rows"):format(
        i, table.concat(operand.shape, ", "), #x))
    end
    if check.is_array(operand) and operand.ndim == 2 then operands[i] = { operand:unbind(2) } end
  end
  local results = table.pack(gpu.map(fn, table.unpack(operands, 1, operands.n)))
  for i = 1, results.n do results[i] = join_columns(results[i]) end
  return table.unpack(results, 1, results.n)
end

local KEEP = { keepdims = true }

---@param name string
---@param x gpufunc.Array
---@param axes integer[]
---@param ddof number
---@return gpufunc.Array reduced with its axes kept
local function reduce_present(name, x, axes, ddof)
  local is_missing = gpu.isnan(x)
  if name == "min" or name == "max" then
    local filled = gpu.where(is_missing, name == "min" and math.huge or -math.huge, x)
    return gpu.where(is_missing:all(axes, KEEP), 0 / 0, filled[name](filled, axes, KEEP))
  end
  local sum = gpu.where(is_missing, 0, x):sum(axes, KEEP)
  if name == "sum" then return sum end
  local count = x:eq(x):sum(axes, KEEP)
  if name == "mean" then return sum / count end
  local squares = (gpu.where(is_missing, 0, gpu.abs(x - sum / count)) ^ 2):sum(axes, KEEP)
  local variance = squares / gpu.maximum(count - ddof, 0):astype(squares.dtype)
  return name == "std" and gpu.sqrt(variance) or variance
end

---A reduction of an inexact array with `{skipnan = true}`.
---@param x gpufunc.Array
---@param name string the method
---@param axes integer[]
---@param shape integer[]? of the result, or nil for a Lua value
---@param ddof number
---@return any
function utilities.reduce_skipping_nan(x, name, axes, shape, ddof)
  local wide = WIDER[x.dtype]
  local result = reduce_present(name, x:astype(wide), axes, ddof)
  if not shape then return result:item() end
  if wide ~= x.dtype and not (name == "var" and x.dtype == "f16") then result = result:astype(x.dtype) end
  return result:reshape(shape)
end

return utilities
