-- Reads and writes through index arrays and masks. binding/array/subscripts.c has applied the numbers and the
-- ranges of a subscript by then, so `x` is often a view.
local gpu, check = ...

local concat, move, unpack = table.concat, table.move, table.unpack

local IS_INTEGER = { i8 = true, i16 = true, i32 = true, i64 = true, u8 = true, u16 = true, u32 = true, u64 = true }
local IS_FLOAT = { f16 = true, bf16 = true, f32 = true, f64 = true }
local IS_COMPLEX = { c64 = true, c128 = true }

local indexing = {}

---@param shape integer[]
---@return string
local function text_of(shape) return "{" .. concat(shape, ", ") .. "}" end

---The shape with `count` axes, from `first` on, replaced by those of `middle`.
---@param shape integer[]
---@param first integer
---@param count integer
---@param middle integer[]
---@return integer[]
local function splice(shape, first, count, middle)
  local result = move(middle, 1, #middle, first, move(shape, 1, first - 1, 1, {}))
  return move(shape, first + count, #shape, first + #middle, result)
end

---@param shape integer[]
---@param first integer
---@param count integer
---@return integer
local function size_of(shape, first, count)
  local size = 1
  for axis = first, first + count - 1 do size = size * shape[axis] end
  return size
end

---@param x gpufunc.Array
---@param first integer
---@param count integer
---@return gpufunc.Array merged with those axes as one
local function merge_axes(x, first, count)
  return x:reshape(splice(x.shape, first, count, { size_of(x.shape, first, count) }))
end

---@param x gpufunc.Array
---@param indices gpufunc.Array|table|integer
---@return gpufunc.Array
local function check_indices(x, indices)
  local array = check.operand(x, indices, "the indices")
  if IS_INTEGER[array.dtype] then return array end
  return (check.indices(x, indices)) -- This raises, except for LuaJIT's whole floats.
end

---@param x gpufunc.Array
---@param mask gpufunc.Array
---@param first integer the first axis of `x` that the mask covers
local function check_mask(x, mask, first)
  local covered = { unpack(x.shape, first, math.min(x.ndim, first + mask.ndim - 1)) }
  if text_of(covered) ~= text_of(mask.shape) then
    check.fail(("a mask of shape %s does not fit shape %s from axis %d"):format(
      text_of(mask.shape), text_of(x.shape), first))
  end
end

---Makes the indexed axes adjacent, as NumPy does: they stay in place if they are, and otherwise go first.
---@param x gpufunc.Array
---@param lists gpufunc.Array[] an index array for each of `axes`; a 1-d mask is replaced by its indices
---@param axes integer[] ascending
---@return gpufunc.Array view
---@return integer first the first indexed axis of the view
local function gather_axes(x, lists, axes)
  local is_indexed = {}
  for k, axis in ipairs(axes) do
    if lists[k].dtype == "bool" and lists[k].ndim == 1 then
      check_mask(x, lists[k], axis)
      lists[k] = lists[k]:nonzero()
    end
    lists[k], is_indexed[axis] = check_indices(x, lists[k]), true
  end
  if axes[#axes] - axes[1] < #axes then return x, axes[1] end
  local order = { unpack(axes) }
  for axis = 1, x.ndim do
    if not is_indexed[axis] then order[#order + 1] = axis end
  end
  return x:transpose(order), 1
end

---Joins the indices along adjacent axes into positions, from 1, in those axes merged.
---@param shape integer[]
---@param first integer
---@param lists gpufunc.Array[]
---@param checked fun(indices: gpufunc.Array, extent: integer): gpufunc.Array gives them as `i64`
---@return gpufunc.Array
local function positions_of(shape, first, lists, checked)
  local positions = checked(lists[1], shape[first])
  for k = 2, #lists do
    local extent = shape[first + k - 1]
    positions = (positions - 1) * extent + checked(lists[k], extent)
  end
  return positions
end

-- Reading ------------------------------------------------------------------------------------------

---`take` does the check, so it is deferred and fused like the read itself.
---@param indices gpufunc.Array
---@param extent integer
---@return gpufunc.Array
local function checked_later(indices, extent)
  return gpu.arange(1, extent, { device = indices.device }):take(indices)
end

---@param x gpufunc.Array
---@param lists gpufunc.Array[]
---@param axes integer[]
---@return gpufunc.Array
function indexing.read(x, lists, axes)
  local view, first = gather_axes(x, lists, axes)
  if #lists == 1 then return view:take(lists[1], first) end
  return merge_axes(view, first, #lists):take(positions_of(view.shape, first, lists, checked_later), first)
end

---@param x gpufunc.Array
---@param mask gpufunc.Array
---@return gpufunc.Array
function indexing.read_masked(x, mask)
  check_mask(x, mask, 1)
  return merge_axes(x, 1, mask.ndim):compress(mask:reshape({ mask.size }), 1)
end

---@param x gpufunc.Array
---@param indices gpufunc.Array|table
---@param axis integer?
---@return gpufunc.Array
function indexing.take_along(x, indices, axis)
  axis, indices = check.axis(axis == nil and -1 or axis, x.ndim), check_indices(x, indices)
  local lists, given = {}, indices.shape
  for other, extent in ipairs(x.shape) do
    if #given ~= x.ndim or other ~= axis and given[other] ~= extent and given[other] ~= 1 and extent ~= 1 then
      check.fail(("indices of shape %s do not fit shape %s along axis %d"):format(
        text_of(given), text_of(x.shape), axis))
    end
    local list = other == axis and indices or gpu.arange(1, extent, { device = x.device })
    for _ = 1, other == axis and 0 or x.ndim - other do list = list:unsqueeze(-1) end
    lists[other] = list
  end
  local positions = positions_of(x.shape, 1, lists, function(list, extent)
    return list == indices and checked_later(list, extent) or list
  end)
  return x:take(positions)
end

-- Writing ------------------------------------------------------------------------------------------

---A write checks its indices first, so that a bad one leaves the target as it was.
---@param indices gpufunc.Array
---@param extent integer
---@return gpufunc.Array
local function checked_now(indices, extent)
  local is_outside = indices:lt(1) + indices:gt(extent)
  if is_outside:any() then
    local index = indices:compress(is_outside):get(1)
    local is_huge = indices.dtype == "u64" and index >> 63 == 1
    check.fail(("index %s is out of range 1..%d"):format(is_huge and ("2^64 - %d"):format(-index)
      or ("%d"):format(index), extent))
  end
  return indices:astype("i64")
end

local clear_writer = gpu.kernel(function(i, writers, positions) writers[positions[i]] = 0 end)
local claim_writer = gpu.kernel(function(i, writers, positions) gpu.atomic_max(writers, positions[i], i) end)

---For each position that is listed, where in the list it last occurs. The other entries are never set.
---@param positions gpufunc.Array
---@param count integer
---@return gpufunc.Array
local function last_writers(positions, count)
  local writers = gpu.empty(count, { dtype = #positions < 1 << 31 and "i32" or "i64", device = positions.device })
  clear_writer:launch(#positions, writers, positions)
  claim_writer:launch(#positions, writers, positions)
  return writers
end

-- The kernels are written for each arrangement of axes. Their indices are $indices, of which $listed runs along the
-- list of positions, and $element gives the target's element for `position`.
local STORE = [[function($indices, target, values, positions, writers, extents, strides)
  local position = positions[$listed]
  if not writers or writers[position] == $listed then target:set($element values:get($indices)) end
end]]

-- One call adds all the values, in order.
local ADD_IN_ORDER = [[function($indices, target, values, positions, extents, strides)
  for $listed = 1, #positions do
    local position = positions[$listed]
    target:set($element target:get($coordinates) + values:get($indices))
  end
end]]

-- The positions count from 0 and are sorted, and each call takes a share of them. It adds up each run of equal ones.
-- The first run may continue an earlier share's, so its sum goes to `carries`, for another launch to add.
local ADD_RUNS = [[function($indices, target, values, positions, sources, carries, extents, strides)
  local part, start = $listed, ($listed - 1) * $share
  local position, is_carried = positions[start + 1] + 1, carries ~= nil
  $listed = sources and sources[start + 1] or start + 1
  local sum = values:get($indices)
  for step = 2, $share + 1 do
    local i = min(start + step, #positions)
    local is_done, following = step > $share or start + step > i, positions[i] + 1
    $listed = sources and sources[i] or i
    local value = values:get($indices)
    if is_done or following ~= position then
      $listed = part
      if is_carried then carries:set($indices, sum) else target:set($element target:get($coordinates) + sum) end
      if is_done then return end
      position, is_carried, sum = following, false, value
    else
      sum = sum + value
    end
  end
end]]

local SHARE = 16

---@type table<string, table<string, gpufunc.Kernel>>
local kernels = { [STORE] = {}, [ADD_IN_ORDER] = {}, [ADD_RUNS] = {} }

---The kernel for a target of `ndim` axes, of which `count`, from `first` on, are indexed by one list of positions.
---@param template string
---@param ndim integer
---@param first integer
---@param count integer
---@return gpufunc.Kernel
local function scatter_kernel(template, ndim, first, count)
  local made, key = kernels[template], ndim .. " " .. first .. " " .. count
  if made[key] then return made[key] end
  local indices, unravelled = {}, {}
  for axis = 1, ndim - count + 1 do indices[axis] = "i" .. axis end
  for k = 1, count do
    unravelled[k] = count == 1 and "position" or ("idiv(position - 1, strides[%d]) %% extents[%d] + 1"):format(k, k)
  end
  local coordinates = concat(splice(indices, first, 1, unravelled), ", ")
  local words = { indices = concat(indices, ", "), listed = indices[first], coordinates = coordinates,
    element = ndim > 0 and coordinates .. "," or "", share = SHARE }
  -- The chunk's name makes this gpufunc's own code, whose integers have 64 bits on LuaJIT too.
  local chunk = assert(load("local min, idiv = ... return " .. template:gsub("%$(%a+)", words), "=gpufunc.indexing"))
  made[key] = gpu.kernel(chunk(math.min, gpu.idiv), { name = "an indexed write" })
  return made[key]
end

---A copy of the values, since they may overlap the target, cast as `assign` casts them.
---@param x gpufunc.Array
---@param values any
---@param shape integer[] of the picked elements
---@param adds boolean? whether they will be added
---@return gpufunc.Array
local function copy_values(x, values, shape, adds)
  if not check.is_array(values) then
    return gpu.empty(type(values) == "table" and shape or {}, { dtype = x.dtype, device = x.device }):assign(values)
  end
  -- Only in these cases does a write differ from astype: it raises, for all elements or for some.
  if IS_COMPLEX[values.dtype] and not IS_COMPLEX[x.dtype] or x.dtype == "i64" and IS_FLOAT[values.dtype] then
    return adds and gpu.zeros_like(values, x.dtype):assign(values) or values:copy()
  end
  return values:astype(x.dtype)
end

---The order of the additions depends only on the positions, so the sums' bits repeat.
---@param x gpufunc.Array
---@param first integer
---@param extents integer[] of the axes, from `first` on, that the positions index together
---@param strides integer[]
---@param positions gpufunc.Array a list
---@param values gpufunc.Array with an axis for the list in place of those
local function add_at(x, first, extents, strides, positions, values)
  local space, size, is_half = values.shape, size_of(extents, 1, #extents), x.dtype == "f16" or x.dtype == "bf16"
  if values.size == 0 or x.device == "cpu" and values.size <= 4 * #positions and not is_half then
    space[first] = 1
    return scatter_kernel(ADD_IN_ORDER, x.ndim, first, #extents):launch(space, x, values, positions, extents, strides)
  end
  local bytes = 1
  while (size - 1) >> 8 * bytes > 0 do bytes = bytes + 1 end
  local keys <close> = (positions - 1):astype(({ "u8", "u16", "u32", "u32" })[bytes] or "i64"):unsqueeze(1)
  local sorted <close>, order = check.primitives().sort(keys, false, true, true, bytes)
  local list, sources = sorted[1], order[1]
  repeat
    space[first] = (#list + SHARE - 1) // SHARE
    local carries = space[first] > 1 and gpu.empty(space, { dtype = is_half and "f32" or x.dtype, device = x.device })
    scatter_kernel(ADD_RUNS, x.ndim, first, #extents):launch(space, x, values, list, sources, carries or nil, extents,
      strides)
    list, sources, values = list:slice(1, 1, -1, SHARE), nil, carries or values
  until not carries
  order:free()
end

---@param x gpufunc.Array
---@param first integer
---@param count integer how many axes, from `first` on, the positions index together
---@param positions gpufunc.Array in range
---@param values any
---@param repeats "none"|"last wins"|"add"
local function scatter(x, first, count, positions, values, repeats)
  local shape, listed = x.shape, positions.size
  local picked, space = splice(shape, first, count, positions.shape), splice(shape, first, count, { listed })
  local extents, strides = { unpack(shape, first, first + count - 1) }, {}
  for k = 1, count do strides[k] = size_of(extents, k + 1, count - k) end
  local copy <close> = copy_values(x, values, picked, repeats == "add")
  local spread <close> = copy:broadcast_to(picked):reshape(space)
  local list <close> = positions:reshape({ listed })
  if repeats == "add" then return add_at(x, first, extents, strides, list, spread) end
  local writers <close> = listed > 1 and repeats ~= "none" and last_writers(list, size_of(shape, first, count))
  scatter_kernel(STORE, #shape, first, count):launch(space, x, spread, list, writers, extents, strides)
end

---@param x gpufunc.Array
---@param lists gpufunc.Array[]
---@param axes integer[]
---@param values any
function indexing.write(x, lists, axes, values)
  local view, first = gather_axes(x, lists, axes)
  scatter(view, first, #lists, positions_of(view.shape, first, lists, checked_now), values, "last wins")
end

---@param x gpufunc.Array
---@param mask gpufunc.Array
---@param values any
function indexing.write_masked(x, mask, values)
  check_mask(x, mask, 1)
  if not math.type(values) and type(values) ~= "boolean" then
    return scatter(x, 1, mask.ndim, mask:reshape({ mask.size }):nonzero(), values, "none")
  end
  -- Beside a float array, a number takes its dtype. Elsewhere it might promote the array, so it is cast first.
  local value = IS_FLOAT[x.dtype] and type(values) == "number" and values or copy_values(x, values, {})
  for _ = mask.ndim + 1, x.ndim do mask = mask:unsqueeze(-1) end
  local merged <close> = gpu.where(mask, value, x)
  x:assign(merged)
end

---@param repeats "last wins"|"add"
---@return fun(x: gpufunc.Array, indices: gpufunc.Array|table|integer, values: any, axis: integer?): gpufunc.Array
local function scatter_along(repeats)
  return function(x, indices, values, axis)
    if repeats == "add" and x.dtype == "bool" then check.fail("add_at cannot add to a bool array") end
    local first, count = axis == nil and 1 or check.axis(axis, x.ndim), axis == nil and x.ndim or 1
    scatter(x, first, count, checked_now(check_indices(x, indices), size_of(x.shape, first, count)), values, repeats)
    return x
  end
end

indexing.put, indexing.add_at = scatter_along("last wins"), scatter_along("add")

return indexing
