-- Sorting, and the functions that rest on it.
local gpu, check = ...

local primitives = check.primitives()

local FLOATS = { f16 = "f32", bf16 = "f32", f32 = "f32", f64 = "f64" } -- with the dtype that each is computed in

local EPSILONS = { f32 = 2.0 ^ -23, f64 = 2.0 ^ -52 }

-- A few quantiles of long lines are selected, which reads the lines a few times for each. Any others take a sort.
local MOST_SELECTED, LEAST_SELECTED_LENGTH = 3, 1 << 14

local order = {}

---@param x gpufunc.Array
---@param name string
local function check_ordered(x, name)
  if x.dtype == "c64" or x.dtype == "c128" then
    check.fail(("'%s' does not take %s operands: complex numbers have no order"):format(name, x.dtype))
  end
end

---Reads an axis and an option that is a boolean. The options may stand in the axis's place.
---@param x gpufunc.Array
---@param axis integer|table?
---@param opts table?
---@param option string
---@return integer axis
---@return boolean flag
local function check_axis_and_flag(x, axis, opts, option)
  if type(axis) == "table" and opts == nil then axis, opts = nil, axis end
  local flag = check.options(opts, option)[option]
  if flag ~= nil and type(flag) ~= "boolean" then check.fail(option .. " must be a boolean, got " .. tostring(flag)) end
  return check.axis(axis == nil and -1 or axis, x.ndim), flag == true
end

---@param x gpufunc.Array
---@param axes integer[]
---@return gpufunc.Array matrix with a row for each line along those axes
---@return integer[] arrangement the axes of `x`, with those last
local function lines_of(x, axes)
  local shape, is_listed, arrangement, lines, length = x.shape, {}, {}, 1, 1
  for _, axis in ipairs(axes) do is_listed[axis], length = true, length * shape[axis] end
  for axis, extent in ipairs(shape) do
    if not is_listed[axis] then arrangement[#arrangement + 1], lines = axis, lines * extent end
  end
  table.move(axes, 1, #axes, #arrangement + 1, arrangement)
  return x:transpose(arrangement):reshape({ lines, length }), arrangement
end

---Calls `fn` with a matrix of the lines along an axis, and gives the matrices that it returns the axes of `x`.
---@param name string
---@param x gpufunc.Array
---@param axis integer
---@param fn fun(matrix: gpufunc.Array): gpufunc.Array, gpufunc.Array?
---@return gpufunc.Array
---@return gpufunc.Array
local function along(name, x, axis, fn)
  check_ordered(x, name)
  local matrix, arrangement = lines_of(x, { axis })
  local shape, inverse = {}, {}
  for place, original in ipairs(arrangement) do shape[place], inverse[original] = x.shape[original], place end
  local first, second = fn(matrix)
  shape[#shape] = first.shape[2]
  return first:reshape(shape):transpose(inverse), second and second:reshape(shape):transpose(inverse) --[[@as any]]
end

---@param matrix gpufunc.Array
---@param descends boolean
---@param wants_values boolean
---@param wants_places boolean
---@return gpufunc.Array first of the two that is wanted
---@return gpufunc.Array places
local function sort_rows(matrix, descends, wants_values, wants_places)
  if matrix.size > 0 then return primitives.sort(matrix, descends, wants_values, wants_places) end
  return matrix:astype(wants_values and matrix.dtype or "i64"), matrix:astype("i64")
end

---@param x gpufunc.Array
---@param axis integer|table?
---@param opts { descending: boolean? }?
---@return gpufunc.Array
function order.sort(x, axis, opts)
  local sorted_axis, descends = check_axis_and_flag(x, axis, opts, "descending")
  return (along("sort", x, sorted_axis, function(matrix) return sort_rows(matrix, descends, true, false) end))
end

---@param x gpufunc.Array
---@param axis integer|table?
---@param opts { descending: boolean? }?
---@return gpufunc.Array
function order.argsort(x, axis, opts)
  local sorted_axis, descends = check_axis_and_flag(x, axis, opts, "descending")
  return (along("argsort", x, sorted_axis, function(matrix) return sort_rows(matrix, descends, false, true) end))
end

---@param x gpufunc.Array
---@param k integer
---@param axis integer|table?
---@param opts { smallest: boolean? }?
---@return gpufunc.Array values
---@return gpufunc.Array places
function order.topk(x, k, axis, opts)
  local sorted_axis, smallest = check_axis_and_flag(x, axis, opts, "smallest")
  k = check.integer(k, "k")
  if k < 0 or k > x.shape[sorted_axis] then
    check.fail(("topk cannot take %d of the %d elements along axis %d"):format(k, x.shape[sorted_axis], sorted_axis))
  end
  return along("topk", x, sorted_axis, function(matrix)
    if k > 0 and k <= primitives.MAX_TOP_COUNT and x.size > 0 then return primitives.top(matrix, k, not smallest) end
    local sorted, places = sort_rows(k > 0 and matrix or matrix:slice(2, 1, 0), not smallest, true, true)
    return sorted:slice(2, 1, k):copy(), places:slice(2, 1, k):copy()
  end)
end

---@param n integer
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return gpufunc.Array
function order.permutation(n, opts)
  n = check.integer(n, "the length of a permutation")
  local largest = gpu.full({}, n, opts) -- This checks the options, and that the dtype can hold n.
  local keys = gpu.randint(math.mininteger, math.maxinteger, n, { device = largest.device })
  local has_dtype = type(opts) == "string" or opts and opts.dtype
  return keys:argsort():astype(has_dtype and largest.dtype or "i64")
end

---@param x gpufunc.Array
---@return gpufunc.Array values
---@return gpufunc.Array counts
---@return gpufunc.Array inverse
function order.unique(x)
  local sorted, places = along("unique", x:reshape({ x.size }), 1, function(matrix)
    return sort_rows(matrix, false, true, true)
  end)
  local is_first = gpu.ones(x.size, { dtype = "bool", device = x.device })
  if x.size > 1 then
    local earlier = sorted[{ { 1, -2 } }]
    is_first[{ { 2 } }] = sorted[{ { 2 } }]:ne(earlier) * earlier:eq(earlier) -- All NaNs are one value.
  end
  local starts = is_first:nonzero()
  local counts = starts:pad({ { 0, 1 } }, x.size + 1):diff()
  return sorted:take(starts):copy(), counts, gpu.zeros_like(x, "i64"):put(places, is_first:cumsum())
end

-- Quantiles ----------------------------------------------------------------------------------------

---It is exact at both ends, and where the two are equal.
local interpolate = gpu.func(function(low, high, share)
  if share == 0 or low == high then return low end
  local gap = high - low
  if math.abs(gap) == math.huge then return low * (1 - share) + high * share end
  return share < 0.5 and low + gap * share or high - gap * (1 - share)
end)

---@param q any
---@return number[]
local function check_quantiles(q)
  local list = type(q) == "table" and q or check.is_array(q) and q.ndim == 1 and q:totable() or { q or false }
  for key, value in pairs(list) do
    if type(value) ~= "number" or not (value >= 0 and value <= 1) or math.type(key) ~= "integer" then
      check.fail("a quantile must be a number from 0 to 1, or a list of them, got " .. tostring(value))
    end
  end
  return list
end

---@param matrix gpufunc.Array
---@param lows gpufunc.Array ranks from 0, with a column for each quantile
---@param highs gpufunc.Array
---@return gpufunc.Array lows the elements at those ranks of each row's sort
---@return gpufunc.Array highs
---@return gpufunc.Array greatest a column
local function elements_at(matrix, lows, highs)
  local rows, length, count = #matrix, matrix.shape[2], lows.shape[2]
  if rows == 0 or count == 0 or count > MOST_SELECTED or length < LEAST_SELECTED_LENGTH then
    local sorted = sort_rows(matrix, false, true, false)
    return sorted:take_along(lows + 1), sorted:take_along(highs + 1), sorted[{ {}, { -1 } }]
  end
  local kinds, found = gpu.arange(1, 3, { device = matrix.device }), {}
  for k = 1, count do
    local ranks = gpu.where(kinds:eq(1), lows:slice(2, k, k), gpu.where(kinds:eq(2), highs:slice(2, k, k), length - 1))
    found[k] = primitives.select(matrix, ranks:broadcast_to({ rows, 3 }))
  end
  local all = count == 1 and found[1]:unsqueeze(2) or gpu.stack(found, 2)
  return all[{ {}, {}, 1 }], all[{ {}, {}, 2 }], all[{ {}, 1, { 3 } }]
end

---@param x gpufunc.Array
---@param q number|number[]
---@param axes integer[]
---@param shape integer[]? of the result for one quantile, or nil for a Lua value
---@param skips_nan boolean
---@return any
function order.quantile(x, q, axes, shape, _, skips_nan)
  check_ordered(x, "quantile")
  local list, matrix = check_quantiles(q), lines_of(x, axes)
  local dtype, length = FLOATS[x.dtype] and x.dtype or "f64", matrix.shape[2]
  if length == 0 then matrix, length = gpu.full({ #matrix, 1 }, 0 / 0, { device = x.device }), 1 end
  local last = skips_nan and gpu.maximum(matrix:eq(matrix):sum(2, { keepdims = true }), 1) or length
  local place = gpu.array(list, { dtype = "f64", device = x.device }):unsqueeze(1) * (last - 1)
  local lows, highs, greatest = elements_at(matrix, place:floor():astype("i64"), place:ceil():astype("i64"))
  local result = interpolate(lows:astype("f64"), highs:astype("f64"), place - place:floor())
  if not skips_nan then result = gpu.where(greatest:eq(greatest), result, 0 / 0) end
  if type(q) == "number" and not shape then return result:astype(FLOATS[dtype]):item() end
  shape = shape or {}
  if type(q) ~= "number" then table.insert(shape, 1, #list) end
  return result:transpose():astype(dtype):reshape(shape):eval()
end

-- Searching ----------------------------------------------------------------------------------------

---Lua sees a `u64` from 2^63 on as negative, so each number comes with whether it is unsigned.
---@param a number
---@param a_is_unsigned boolean
---@param b number
---@param b_is_unsigned boolean
---@return boolean
local function precedes(a, a_is_unsigned, b, b_is_unsigned)
  local a_is_huge, b_is_huge = a_is_unsigned and a < 0, b_is_unsigned and b < 0
  if a_is_huge ~= b_is_huge then return b_is_huge end
  return a < b or (b ~= b and a == a)
end

---@param x gpufunc.Array
---@param other gpufunc.Array
---@return gpufunc.Array numbers in a dtype in which Lua compares them with the other's
local function comparable(x, other)
  if x.dtype == "bool" then return x:astype("u8") end
  return x.dtype == "u64" and FLOATS[other.dtype] and x:astype("f64") or x
end

---@param x gpufunc.Array
---@param values any
---@param opts { side: "left"|"right"? }?
---@return gpufunc.Array|integer
function order.searchsorted(x, values, opts)
  local side = check.options(opts, "side").side
  if side ~= nil and side ~= "left" and side ~= "right" then
    check.fail('side must be "left" or "right", got ' .. tostring(side))
  end
  if x.ndim ~= 1 then check.fail("searchsorted needs a 1-d array, got " .. x.ndim .. " axes") end
  local wanted = check.operand(x, values, "the values")
  check_ordered(x, "searchsorted")
  check_ordered(wanted, "searchsorted")
  local sorted, keys = comparable(x, wanted), comparable(wanted, x)
  local sorted_is_unsigned, key_is_unsigned, is_right = sorted.dtype == "u64", keys.dtype == "u64", side == "right"
  local places = keys:map(gpu.func(function(key)
    local low, high = 1, #sorted + 1
    while low < high do
      local middle = (low + high) // 2
      local goes_after
      if is_right then
        goes_after = not precedes(key, key_is_unsigned, sorted[middle], sorted_is_unsigned)
      else
        goes_after = precedes(sorted[middle], sorted_is_unsigned, key, key_is_unsigned)
      end
      if goes_after then low = middle + 1 else high = middle end
    end
    return low
  end, { precision = sorted.dtype ~= keys.dtype and "f64" or nil }))
  return math.type(values) and places:item() or places
end

---@param x gpufunc.Array
---@param range any
---@return number low
---@return number high
local function check_range(x, range)
  if range == nil then range = x.size == 0 and { 0, 1 } or { x:min(), x:max() } end
  if type(range) ~= "table" or #range ~= 2 or not (math.type(range[1]) and math.type(range[2])) then
    check.fail("the range of a histogram must be {low, high}")
  end
  local low, high = tonumber(range[1]) + 0.0, tonumber(range[2]) + 0.0
  if not (-math.huge < low and low <= high and high < math.huge) then
    check.fail(("a histogram needs a finite range that ascends, got {%s, %s}"):format(low, high))
  end
  if low == high then return low - 0.5, high + 0.5 end
  return low, high
end

---@param values gpufunc.Array
---@param bins integer
---@param low number
---@param high number
---@return gpufunc.Array found each value's bin, if it is in the range
---@return gpufunc.Array edges
local function find_bins(values, bins, low, high)
  local width, size, dtype = (high - low) / bins, math.max(-low, high), values.dtype
  if size >= 1e30 or width <= 1e-30 or width <= 8 * size * EPSILONS[dtype] then
    local edges = gpu.linspace(low, high, bins + 1, { dtype = dtype, device = values.device })
    return edges[{ { 1, -2 } }]:searchsorted(values, { side = "right" }) - 1, edges
  end
  local function edge_after(count) return (count * width + low):astype(dtype) end
  local counts = gpu.arange(0, bins, { dtype = "f64", device = values.device })
  -- Rounding can put this guess one bin off, so it is checked against the edges.
  local before = gpu.clamp(((values - low) * (1 / width)):floor(), 0, bins - 1)
  local wide = before:astype("f64")
  local found = before + values:ge(edge_after(wide)) + values:ge(edge_after(wide + 1)) * before:lt(bins - 1)
  return found, gpu.where(counts:eq(bins), high, edge_after(counts)):eval()
end

---@param x gpufunc.Array
---@param bins integer
---@param opts { range: number[]?, weights: any }?
---@return gpufunc.Array counts
---@return gpufunc.Array edges
function order.histogram(x, bins, opts)
  check_ordered(x, "histogram")
  bins, opts = check.integer(bins, "the number of bins"), check.options(opts, "range", "weights")
  if bins < 1 then check.fail(("a histogram needs at least 1 bin, got %d"):format(bins)) end
  local values = x:astype(FLOATS[x.dtype] or "f64")
  local low, high = check_range(values, opts.range)
  local inside, edges = find_bins(values, bins, low, high)
  local found <close> = gpu.where(values:ge(edges:select(1, 1)) * values:le(edges:select(1, -1)), inside, bins + 1)
    :astype(bins < 255 and "u8" or bins < 65535 and "u16" or "i64")
  if opts.weights == nil then return primitives.count(found:reshape({ x.size }), bins), edges end
  return found:bincount(bins + 1, opts.weights):slice(1, 1, bins):copy(), edges
end

return order
