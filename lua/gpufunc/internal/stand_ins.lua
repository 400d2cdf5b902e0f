-- Scans and scatters as gpu.compile sees them: reductions over every pair of positions, which it can put
-- in a kernel. For long arrays it finds that the host's own launches are faster. These functions are
-- only evaluated, never run, and they refuse whatever the real ones might treat differently.
local gpu, check = ...

local stand_ins = {}

local ADDS = { f32 = true, f64 = true, i32 = true, i64 = true }

---@param holds any
---@param name string
local function need(holds, name)
  if not holds then check.fail("this use of '" .. name .. "', which is launched from the host") end
end

---@param x gpufunc.Array
---@param count integer
---@return gpufunc.Array
local function with_axes(x, count)
  for _ = 1, count do x = x:unsqueeze(-1) end
  return x
end

---@param count integer
---@param like gpufunc.Array
---@return gpufunc.Array
local function positions(count, like) return gpu.arange(1, count, { device = like.device }) end

---Whether each index names each bin, with the bins along the first axis.
---@param indices any
---@param bins integer
---@param name string
---@return gpufunc.Array
local function hits_of(indices, bins, name)
  need(check.is_array(indices) and indices.dtype ~= "u64" and indices.ndim == 1, name)
  indices = check.indices(indices, indices)
  if (indices:lt(1) | indices:gt(bins)):any() then check.fail("an index that is out of range") end
  return positions(bins, indices):unsqueeze(2):eq(indices)
end

---The values that go with the indices, along the first axis.
---@param x gpufunc.Array
---@param indices gpufunc.Array
---@param values any
---@return gpufunc.Array
local function spread(x, indices, values)
  local shape = x.shape
  shape[1] = #indices
  if check.is_array(values) and values.dtype == x.dtype then return values:broadcast_to(shape) end
  return gpu.empty(shape, { dtype = x.dtype, device = x.device }):assign(values)
end

---@param x gpufunc.Array
---@param axis integer?
---@return boolean
local function is_along_first(x, axis)
  if axis == nil then return x.ndim == 1 end
  return check.axis(axis, x.ndim) == 1
end

---@param x gpufunc.Array
---@param bins integer?
---@param weights gpufunc.Array?
---@return gpufunc.Array
function stand_ins.bincount(x, bins, weights)
  need(bins and (weights == nil or check.is_array(weights) and ADDS[weights.dtype]), "bincount")
  local hits = hits_of(x:reshape({ -1 }), check.integer(bins, "the number of bins"), "bincount")
  return (weights and gpu.where(hits, weights:broadcast_to(x.shape):reshape({ -1 }), false) or hits):sum(2)
end

---@param x gpufunc.Array
---@param indices gpufunc.Array
---@param values any
---@param axis integer?
---@return gpufunc.Array
function stand_ins.add_at(x, indices, values, axis)
  need(is_along_first(x, axis) and ADDS[x.dtype], "add_at")
  local hits = with_axes(hits_of(indices, #x, "add_at"), x.ndim - 1)
  local sums = gpu.where(hits, spread(x, indices, values), false):sum(2):astype(x.dtype)
  return x:assign(gpu.where(hits:any(2), x + sums, x)) -- adding 0 would change -0
end

---The last write to an element wins.
---@param x gpufunc.Array
---@param indices gpufunc.Array
---@param values any
---@param axis integer?
---@return gpufunc.Array
function stand_ins.put(x, indices, values, axis)
  need(is_along_first(x, axis), "put")
  local last = gpu.where(hits_of(indices, #x, "put"), positions(#indices, x), 0):max(2)
  local written = spread(x, indices, values):take(gpu.maximum(last, 1), 1)
  return x:assign(gpu.where(with_axes(last:gt(0), x.ndim - 1), written, x))
end

---@param x gpufunc.Array
---@param mask gpufunc.Array
---@param axis integer?
---@return gpufunc.Array
function stand_ins.compress(x, mask, axis)
  need(check.is_array(mask) and mask.dtype == "bool" and mask.ndim == (axis and 1 or x.ndim), "compress")
  need(axis == nil or check.axis(axis, x.ndim) == 1, "compress")
  return x[mask]
end

---@param x gpufunc.Array
---@param axis integer?
---@return gpufunc.Array
function stand_ins.cumsum(x, axis)
  need(ADDS[x.dtype] and (axis ~= nil or x.ndim == 1), "cumsum")
  axis = check.axis(axis or 1, x.ndim)
  local places = positions(x.shape[axis], x)
  local is_earlier = with_axes(places:le(places:unsqueeze(2)), x.ndim - axis)
  return gpu.where(is_earlier, x:unsqueeze(axis), false):sum(axis + 1)
end

return stand_ins
