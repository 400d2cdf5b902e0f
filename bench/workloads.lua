-- Makes a row from an operation, a shape, a dtype and a view. The peers' side is in rows/shapes.py.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local workloads = {}

---@class Workload
---@field operation string
---@field shape integer[] of the array that the view is taken of
---@field axis integer? of the view, for an operation along one
---@field dtype string?
---@field order integer[]? the view's axes, if it is a transpose
---@field slice { axis: integer, first: integer, step: integer }?

local KEEP = { keepdims = true }

local function laplacian(at)
  return at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1) - 6 * at(0, 0, 0)
end

-- Each takes the view, the axis, and what its entry in SECOND makes.
local OPERATIONS = {
  copy = function(x) return x:copy() end,
  affine = function(x) return x * 3 + 1 end,
  scale = function(x, _, weights) return x * weights end,
  sum = function(x, axis) return x:sum(axis) end,
  max = function(x, axis) return x:max(axis) end,
  argmax = function(x, axis) return x:argmax(axis) end,
  var = function(x, axis) return x:var(axis) end,
  cumsum = function(x, axis) return x:cumsum(axis) end,
  softmax = function(x, axis)
    local e = gpu.exp(x - x:max(axis, KEEP))
    return e / e:sum(axis, KEEP)
  end,
  take = function(x, axis, indices) return x:take(indices, axis) end,
  compress = function(x) return x:compress(x:ge(1)) end,
  laplacian = function(x) return x:stencil(laplacian, { boundary = "periodic" }) end,
}

local SECOND = {
  scale = function(x, axis)
    local shape = {}
    for i = 1, x.ndim do shape[i] = i == axis and x.shape[i] or 1 end
    return measure.random(shape, x.dtype)
  end,
  -- The peers use the same hash, since along a short axis the time depends on how many indices repeat.
  take = function(x, axis)
    local hash = gpu.arange(1, x.shape[axis]) * 0x2C1B3C6D & 0xFFFFFFFF
    hash = (hash ~ hash >> 15) * 0x297A2D39 & 0xFFFFFFFF
    return ((hash ~ hash >> 15) % x.shape[axis] + 1):eval()
  end,
}

---The layout's name, from which peers/peer.py makes the same view.
---@param work Workload
---@return string
local function layout_of(work)
  local slice = work.slice
  if slice then return ("slice.%d.%d.%d"):format(slice.axis, slice.first, slice.step) end
  return work.order and "transpose." .. table.concat(work.order, ".") or "random"
end

---@param work Workload
---@param row table? further fields
---@return Row
function workloads.row(work, row)
  local axis, dtype, layout = work.axis or 1, work.dtype or "f32", layout_of(work)
  row = row or {}
  row.peer_row = ("%s_along_%d"):format(work.operation, axis)
  row.name = row.name or ("%s,%s,%s,%s"):format(row.peer_row, dtype, table.concat(work.shape, "x"), layout)
  row.shapes, row.dtype, row.layout = { work.shape }, dtype, layout
  function row.inputs()
    local x, slice = measure.random(work.shape, dtype), work.slice
    if slice then x = x:slice(slice.axis, slice.first, -1, slice.step) end
    if work.order then x = x:transpose(work.order) end
    return x, SECOND[work.operation] and SECOND[work.operation](x, axis)
  end
  function row.run(x, second) return OPERATIONS[work.operation](x, axis, second):eval() end
  return row
end

local FLOATS = { "f32", "f32", "f32", "f16", "bf16", "f64" }
local REALS = { "u8", "i16", "i32", "i64", table.unpack(FLOATS) }
local ALL = { "c64", "c128", table.unpack(REALS) }
local DRAWN = { { "copy", ALL }, { "affine", ALL }, { "scale", ALL }, { "sum", ALL }, { "max", REALS },
  { "argmax", REALS }, { "var", FLOATS }, { "cumsum", REALS }, { "softmax", FLOATS }, { "take", ALL },
  { "compress", REALS } }

---@param dtype string
---@return integer
function workloads.bytes_of(dtype) return tonumber(dtype:match("%d+")) // 8 end

local function pick(list) return list[math.random(#list)] end

local function draw_extent()
  return pick({ math.random(2, 9), math.random(10, 300), 1 << math.random(3, 10), math.random(300, 60000) })
end

---One axis takes what the others leave of the size.
local function draw_shape(size)
  local rank = math.random(5)
  while true do
    local shape, left = {}, size
    for axis = 1, rank - 1 do
      shape[axis] = draw_extent()
      left = left // shape[axis]
    end
    if left >= 2 then
      table.insert(shape, math.random(rank), left > 64 and pick({ left | 1, left & ~31 }) or left)
      return shape
    end
  end
end

---@param bytes integer of the array
---@param has_bf16 boolean
---@return Workload
function workloads.draw(bytes, has_bf16)
  local operation, dtypes = table.unpack(pick(DRAWN))
  local dtype = pick(dtypes)
  if dtype == "bf16" and not has_bf16 then dtype = "f16" end
  local shape = draw_shape(bytes // math.max(workloads.bytes_of(dtype), 2))
  local work = { operation = operation, dtype = dtype, shape = shape, axis = math.random(#shape) }
  local view = math.random(10)
  if view <= 2 then
    work.slice = { axis = math.random(#shape), first = view, step = 3 - view }
  elseif #shape > 1 and (view <= 5 or operation == "copy") then
    work.order = {}
    for axis = 1, #shape do table.insert(work.order, math.random(axis), axis) end
  end
  return work
end

return workloads
