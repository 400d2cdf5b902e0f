-- gpufunc.fft: axes, dtypes and scaling around the libraries' transforms, which take the last few axes.
local gpu, check = ...

local primitives = check.primitives()

local MAX_RANK, CACHED_POINTS = 3, 1 << 15

local IS_NARROW = { f16 = true, bf16 = true, f32 = true, c64 = true }
local IS_COMPLEX = { c64 = true, c128 = true }

local fft = {}

---@param name string
---@param x any
---@param axes gpufunc.Axes?
---@return integer[] axes counted from 1; by default the last
local function check_axes(name, x, axes)
  if not check.is_array(x) then check.fail(("%s takes an array, got a %s"):format(name, type(x))) end
  local list, seen = {}, {}
  local given = type(axes) == "table" and axes or { axes == nil and -1 or axes }
  for key in pairs(given) do
    if math.type(key) ~= "integer" or key < 1 or key > #given then check.fail("the axes must be a list of integers") end
  end
  for k, axis in ipairs(given) do
    list[k] = check.axis(axis, x.ndim)
    if seen[list[k]] then check.fail(("axis %d is repeated in the list"):format(list[k])) end
    seen[list[k]] = true
  end
  return list
end

---@param name string
---@param shape integer[]
---@param axes integer[]
---@return integer points how many one transform has
local function count_points(name, shape, axes)
  local points = 1
  for _, axis in ipairs(axes) do
    if shape[axis] == 0 then
      check.fail(("%s needs at least one point, and axis %d of {%s} has none"):format(
        name, axis, table.concat(shape, ", ")))
    end
    points = points * shape[axis]
  end
  return points
end

---@param x gpufunc.Array
---@param narrow gpufunc.DType
---@param wide gpufunc.DType
---@return gpufunc.Array
local function cast(x, narrow, wide)
  local dtype = IS_NARROW[x.dtype] and narrow or wide
  return x.dtype == dtype and x or x:astype(dtype)
end

---How many axes one call of the library takes. Once a transform outgrows the cache, FFTW's untimed plans for several
---axes are slower than transposing between them.
---@param x gpufunc.Array
---@param axes integer[]
---@return integer
local function rank_for(x, axes)
  local shape, points = x.shape, 1
  for _, axis in ipairs(axes) do points = points * shape[axis] end
  return points >= CACHED_POINTS and x.device == "cpu" and 1 or MAX_RANK
end

---One call of the library.
---@param kind "fft"|"ifft"|"rfft"|"irfft"
---@param x gpufunc.Array
---@param axes integer[] up to MAX_RANK
---@param length integer? the full length of the last of them
---@return gpufunc.Array
local function transform(kind, x, axes, length)
  local is_listed, order, inverse = {}, {}, {}
  for _, axis in ipairs(axes) do is_listed[axis] = true end
  for axis = 1, x.ndim do order[#order + 1] = not is_listed[axis] and axis or nil end
  table.move(axes, 1, #axes, #order + 1, order)
  for place, axis in ipairs(order) do inverse[axis] = place end
  local here = primitives.has_solvers(x) and x or x:to("cpu")
  local result = primitives.fourier(kind, here:transpose(order), #axes, length or x.shape[axes[#axes]])
  return (here == x and result or result:to(x.device)):transpose(inverse)
end

---@param kind "fft"|"ifft"
---@param x gpufunc.Array complex
---@param axes integer[] ascending, so that an array's last axes need no copy
---@return gpufunc.Array
local function transform_all(kind, x, axes)
  local rank = rank_for(x, axes)
  for last = #axes, 1, -rank do
    x = transform(kind, x, { table.unpack(axes, math.max(last - rank + 1, 1), last) })
  end
  return x
end

---@param kind "fft"|"ifft"
---@param x gpufunc.Array
---@param axes gpufunc.Axes?
---@return gpufunc.Array
---@return integer points
local function transform_complex(kind, x, axes)
  local list = check_axes(kind, x, axes)
  local points, complex = count_points(kind, x.shape, list), cast(x, "c64", "c128")
  table.sort(list)
  return (x.size == 0 or #list == 0) and complex:copy() or transform_all(kind, complex, list), points
end

---@param x gpufunc.Array
---@param axes gpufunc.Axes?
---@return gpufunc.Array
function fft.fft(x, axes) return (transform_complex("fft", x, axes)) end

---@param x gpufunc.Array
---@param axes gpufunc.Axes?
---@return gpufunc.Array
function fft.ifft(x, axes)
  local result <close>, points = transform_complex("ifft", x, axes)
  return result / points
end

---Splits a real transform's axes into those of the library's real call, and any others.
---@param name string
---@param x gpufunc.Array
---@param axes integer[]
---@return integer[] joint with the halved axis last
---@return integer[] others
local function split_axes(name, x, axes)
  if #axes == 0 then check.fail(name .. " needs at least one axis") end
  local others = { table.unpack(axes, 1, #axes - 1) }
  local joint = { axes[#axes] }
  table.sort(others)
  while #joint < rank_for(x, axes) and #others > 0 do table.insert(joint, 1, table.remove(others)) end
  return joint, others
end

---@param x gpufunc.Array
---@param axes gpufunc.Axes?
---@return gpufunc.Array
function fft.rfft(x, axes)
  local list = check_axes("rfft", x, axes)
  local joint, others = split_axes("rfft", x, list)
  if IS_COMPLEX[x.dtype] then check.fail(("rfft takes real numbers, got %s: use fft"):format(x.dtype)) end
  count_points("rfft", x.shape, list)
  if x.size == 0 then return cast(x, "c64", "c128"):slice(list[#list], 1, x.shape[list[#list]] // 2 + 1) end
  return transform_all("fft", transform("rfft", cast(x, "f32", "f64"), joint), others)
end

---The first entries along the halved axis, and for an even length the last, must be their own mirror image. NumPy
---ignores the part that is not, and the libraries leave it undefined, so it is removed.
---@param half gpufunc.Array
---@param n integer
---@param joint integer[]
local function make_hermitian(half, n, joint)
  local edges = half:slice(joint[#joint], 1, n % 2 == 0 and -1 or 1, math.max(n // 2, 1))
  local own = edges:copy():eval()
  local mirrored = own
  for k = 1, #joint - 1 do mirrored = mirrored:flip(joint[k]):roll(1, joint[k]) end
  edges:assign((own + gpu.conj(mirrored)) / 2)
end

---@param x gpufunc.Array
---@param n integer?
---@param axes gpufunc.Axes?
---@return gpufunc.Array
function fft.irfft(x, n, axes)
  local list = check_axes("irfft", x, axes)
  local joint, others = split_axes("irfft", x, list)
  local shape, halved, widths = x.shape, list[#list], {}
  local given = shape[halved]
  n = n == nil and 2 * (given - 1) or check.integer(n, "the length")
  if n < 1 or n > 1 << 52 then check.fail(("irfft needs a length from 1 to 2^52, got %d"):format(n)) end
  shape[halved] = n
  local points, wanted = count_points("irfft", shape, list), n // 2 + 1
  if x.size == 0 then return gpu.zeros(shape, { dtype = IS_NARROW[x.dtype] and "f32" or "f64", device = x.device }) end
  for axis = 1, x.ndim do widths[axis] = { 0, axis == halved and math.max(wanted - given, 0) or 0 } end
  local kept = cast(x, "c64", "c128"):slice(halved, 1, math.min(wanted, given))
  local half <close> = (transform_all("ifft", wanted > given and kept:pad(widths) or kept, others) / points):eval()
  make_hermitian(half, n, joint)
  return transform("irfft", half, joint, n)
end

---@param n integer
---@param d number?
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@param is_halved boolean
---@return gpufunc.Array
local function frequencies(n, d, opts, is_halved)
  n, d = check.integer(n, "the number of points"), d == nil and 1 or d
  if n < 1 then check.fail(("frequencies need at least one point, got %d"):format(n)) end
  if type(d) ~= "number" or d == 0 then check.fail("the spacing must be a number other than 0, got " .. tostring(d)) end
  local like = gpu.full({}, 0.0, opts)
  local steps = gpu.arange(0, is_halved and n // 2 or n - 1, { device = like.device })
  if not is_halved then steps = gpu.where(steps:gt((n - 1) // 2), steps - n, steps) end
  return (steps / (n * (d + 0.0))):astype(like.dtype)
end

---@param n integer
---@param d number?
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return gpufunc.Array
function fft.fftfreq(n, d, opts) return frequencies(n, d, opts, false) end

---@param n integer
---@param d number?
---@param opts gpufunc.ArrayOptions|gpufunc.DType?
---@return gpufunc.Array
function fft.rfftfreq(n, d, opts) return frequencies(n, d, opts, true) end

---@param name string
---@param direction integer
---@return fun(x: gpufunc.Array, axes: gpufunc.Axes?): gpufunc.Array
local function shifter(name, direction)
  return function(x, axes)
    local list = check_axes(name, x, axes == nil and {} or axes)
    for axis = 1, axes == nil and x.ndim or 0 do list[axis] = axis end
    local shifted = x:copy()
    for _, axis in ipairs(list) do shifted = shifted:roll(direction * (x.shape[axis] // 2), axis) end
    return shifted
  end
end

fft.fftshift, fft.ifftshift = shifter("fftshift", 1), shifter("ifftshift", -1)

return fft
