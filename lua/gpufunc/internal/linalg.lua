-- gpufunc.linalg: shapes, dtypes and errors around the routines of device/numerics.h.
local gpu, check = ...

local primitives = check.primitives()

local concat, move, unpack = table.concat, table.move, table.unpack

local DTYPES = { f16 = "f32", bf16 = "f32", f32 = "f32", c64 = "c64", c128 = "c128" } -- any other is f64
local REALS = { f32 = "f32", f64 = "f64", c64 = "f32", c128 = "f64" }
local EPSILONS = { f32 = 2.0 ^ -23, f64 = 2.0 ^ -52 }

local linalg = {}

---@param x gpufunc.Array
---@return string
local function shape_text(x) return "{" .. concat(x.shape, ", ") .. "}" end

---@param batch integer[]
---@param ... integer
---@return integer[]
local function shape_after(batch, ...) return move({ ... }, 1, select("#", ...), #batch + 1, { unpack(batch) }) end

---@param x gpufunc.Array
---@return gpufunc.Array
local function transposed(x)
  local order = {}
  for axis = 1, x.ndim do order[axis] = axis < x.ndim - 1 and axis or 2 * x.ndim - 1 - axis end
  return x:transpose(order)
end

---@param x gpufunc.Array
---@return gpufunc.Array
local function adjoint(x) return transposed(REALS[x.dtype] == x.dtype and x or gpu.conj(x)) end

---@class gpufunc.Matrices a batch, as the routines take it
---@field name string of the function that was called
---@field columns gpufunc.Array of shape {count, n, m}, on a device that has the routines
---@field batch integer[]
---@field m integer
---@field n integer
---@field device gpufunc.Device of the argument, and so of the results

---@param name string
---@param a any
---@param is_square boolean
---@param dtype gpufunc.DType?
---@return gpufunc.Matrices
local function check_matrices(name, a, is_square, dtype)
  if not check.is_array(a) then check.fail(("%s takes an array, got a %s"):format(name, type(a))) end
  local batch, count = a.shape, 1
  local n, m = table.remove(batch), table.remove(batch)
  if not m or is_square and m ~= n then
    check.fail(("%s takes %smatrices, got shape %s"):format(name, is_square and "square " or "", shape_text(a)))
  end
  for _, extent in ipairs(batch) do count = count * extent end
  dtype = dtype or DTYPES[a.dtype] or "f64"
  local here = primitives.has_solvers(a) and a or a:to("cpu")
  local columns = (here.dtype == dtype and here or here:astype(dtype)):reshape({ count, m, n }):transpose({ 1, 3, 2 })
  return { name = name, columns = columns, batch = batch, m = m, n = n, device = a.device }
end

---A row-major result, with the batch's axes, on the argument's device.
---@param a gpufunc.Matrices
---@param x gpufunc.Array with the batch as one axis
---@return gpufunc.Array
local function deliver(a, x)
  local result = x:copy():reshape(shape_after(a.batch, unpack(x.shape, 2)))
  return result.device == a.device and result or result:to(a.device)
end

---@param a gpufunc.Matrices
---@param ... integer
---@return gpufunc.Array matrices with these extents
local function zeros(a, ...)
  return gpu.zeros(shape_after(a.batch, ...), { dtype = a.columns.dtype, device = a.device })
end

---Raises an error that names the first matrix for which `is_bad` is set.
---@param a gpufunc.Matrices
---@param is_bad gpufunc.Array with the batch as its first axis
---@param fault string
local function refuse_any(a, is_bad, fault)
  if not is_bad:any() then return end
  local rest, indices = (is_bad:argmax() - 1) // (is_bad.size // #is_bad), {}
  for axis = #a.batch, 1, -1 do indices[axis], rest = rest % a.batch[axis] + 1, rest // a.batch[axis] end
  check.fail(("%s: %s, of %d by %d, %s"):format(a.name,
    #indices == 0 and "the matrix" or "matrix {" .. concat(indices, ", ") .. "}", a.m, a.n, fault))
end

-- Systems of equations -----------------------------------------------------------------------------

---@param name string
---@param a any
---@param b any
---@param is_square boolean
---@return gpufunc.Matrices left
---@return gpufunc.Array b as matrices, with the batch of both
local function check_system(name, a, b, is_square)
  if not (check.is_array(a) and check.is_array(b)) then
    check.fail(("%s takes two arrays, got a %s and a %s"):format(name, type(a), type(b)))
  end
  if a.device ~= b.device then
    check.fail(("the operands are on two devices, %s and %s: move one with :to()"):format(a.device, b.device))
  end
  local left = check_matrices(name, a, is_square, DTYPES[primitives.promote(a, b)] or "f64")
  local right = b.ndim == 1 and b:unsqueeze(2) or b
  local shape, fits = right.shape, right.shape[right.ndim - 1] == left.m
  while #shape < a.ndim do table.insert(shape, 1, 1) end
  for place = 0, #left.batch - 1 do
    local extent, axis = left.batch[#left.batch - place], #shape - 2 - place
    if shape[axis] == 1 then shape[axis] = extent elseif extent ~= 1 and extent ~= shape[axis] then fits = false end
  end
  if not fits then check.fail(("%s: shapes %s and %s do not fit"):format(name, shape_text(a), shape_text(b))) end
  return left, right:broadcast_to(shape)
end

---Runs a solving routine. One matrix takes a whole batch of right-hand sides as further columns.
---@param routine string
---@param a gpufunc.Matrices
---@param b gpufunc.Array
---@param factors gpufunc.Array
---@param pivots gpufunc.Array?
---@return gpufunc.Array
local function solve_with(routine, a, b, factors, pivots)
  local right = check_matrices(a.name, b, false, factors.dtype)
  local shape = right.columns.shape
  if b.size == 0 then return zeros(right, right.m, right.n) end
  local function spread(x)
    if not x or #x == 1 or #x == shape[1] then return x end
    return x:reshape(shape_after(a.batch, unpack(x.shape, 2))):broadcast_to(shape_after(right.batch,
      unpack(x.shape, 2)))
      :reshape({ shape[1], unpack(x.shape, 2) })
  end
  local columns = #factors == 1 and right.columns:reshape({ 1, -1, a.m }) or right.columns
  return deliver(right, transposed(primitives.factor(routine, columns, spread(factors), spread(pivots)):reshape(shape)))
end

---A pivot is the rest of a sum of products. If it is no larger than that sum's rounding error, it may really be 0.
---@param a gpufunc.Matrices
---@param lu gpufunc.Array
---@param info gpufunc.Array
local function refuse_singular(a, lu, info)
  local sums = gpu.abs(lu:tril(-1) * transposed(lu)):sum(3)
  local is_noise = gpu.abs(lu:diagonal()):le(sums * EPSILONS[sums.dtype]) * gpu.isfinite(sums)
  refuse_any(a, is_noise + info:ne(0):unsqueeze(2), "is singular")
end

---@param a gpufunc.Matrices
---@param b gpufunc.Array
---@return gpufunc.Array
local function solve(a, b)
  if a.columns.size == 0 then return solve_with("solve lu", a, b, a.columns) end
  local lu <close>, info, pivots = primitives.factor("lu", a.columns)
  local x = solve_with("solve lu", a, b, lu, pivots)
  refuse_singular(a, lu, info)
  return x
end

---@param a gpufunc.Array
---@param b gpufunc.Array
---@return gpufunc.Array
function linalg.solve(a, b)
  local x = solve(check_system("solve", a, b, true))
  return b.ndim == 1 and x:squeeze(-1) or x
end

---@param a gpufunc.Array
---@return gpufunc.Array
function linalg.inv(a)
  local left = check_matrices("inv", a, true)
  return solve(left, gpu.eye(left.n, { dtype = left.columns.dtype, device = a.device }):broadcast_to(a.shape))
end

---@param a gpufunc.Array
---@param b gpufunc.Array
---@param opts { lower: boolean? }?
---@return gpufunc.Array
function linalg.solve_triangular(a, b, opts)
  local lower = check.options(opts, "lower").lower
  if lower ~= nil and type(lower) ~= "boolean" then check.fail("lower must be a boolean, got " .. tostring(lower)) end
  local left, right = check_system("solve_triangular", a, b, true)
  local x = solve_with(lower and "solve lower" or "solve upper", left, right, left.columns)
  refuse_any(left, left.columns:diagonal():eq(0), "is singular")
  return b.ndim == 1 and x:squeeze(-1) or x
end

---The pivots' product can overflow or underflow on the way. Then the sum of their logarithms is used.
---@param a gpufunc.Array
---@return gpufunc.Array
function linalg.det(a)
  local matrices = check_matrices("det", a, true)
  if a.size == 0 then return zeros(matrices) + 1 end
  local lu <close>, _, pivots = primitives.factor("lu", matrices.columns)
  local unswapped = pivots:eq(gpu.arange(1, matrices.n, { device = lu.device }))
  local diagonal = gpu.where(unswapped, lu:diagonal(), -lu:diagonal()):astype(primitives.promote(lu, "f64"))
  local sizes, product = gpu.abs(diagonal), diagonal:prod(2)
  local by_logarithms = gpu.where(sizes:eq(0), 0, diagonal / sizes):prod(2) * gpu.exp(gpu.log(sizes):sum(2))
  return deliver(matrices, gpu.where(gpu.isfinite(product) * product:ne(0), product,
    by_logarithms + 0):astype(lu.dtype))
end

-- Decompositions -----------------------------------------------------------------------------------

---@param a gpufunc.Array
---@return gpufunc.Array
function linalg.cholesky(a)
  local matrices = check_matrices("cholesky", a, true)
  if a.size == 0 then return zeros(matrices, matrices.n, matrices.n) end
  local factor <close>, info = primitives.factor("cholesky", matrices.columns)
  local lower = deliver(matrices, transposed(factor):tril()):eval()
  refuse_any(matrices, gpu.isnan(factor:diagonal()) + info:ne(0):unsqueeze(2), "is not positive definite")
  return lower
end

---@param a gpufunc.Array
---@return gpufunc.Array q
---@return gpufunc.Array r
function linalg.qr(a)
  local matrices = check_matrices("qr", a, false)
  local k = math.min(matrices.m, matrices.n)
  if a.size == 0 then return zeros(matrices, matrices.m, k), zeros(matrices, k, matrices.n) end
  local q, _, r = primitives.factor("qr", matrices.columns)
  return deliver(matrices, transposed(q:slice(2, 1, k))), deliver(matrices, transposed(r:slice(3, 1, k)):triu():eval())
end

---@param a gpufunc.Matrices
---@return gpufunc.Array u
---@return gpufunc.Array s
---@return gpufunc.Array vh
local function svd(a)
  local k = math.min(a.m, a.n)
  if a.columns.size == 0 then return zeros(a, a.m, k), gpu.real(zeros(a, k)), zeros(a, k, a.n) end
  refuse_any(a, gpu.isfinite(a.columns):eq(false), "holds a NaN or an infinity")
  local is_wide = a.m < a.n
  local _, info, s, u, v = primitives.factor("svd", is_wide and adjoint(a.columns) or a.columns)
  refuse_any(a, info:ne(0), "did not converge")
  if is_wide then u, v = v, u end
  return deliver(a, transposed(u)), deliver(a, s), deliver(a, adjoint(transposed(v)))
end

---@param a gpufunc.Array
---@return gpufunc.Array u
---@return gpufunc.Array s
---@return gpufunc.Array vh
function linalg.svd(a) return svd(check_matrices("svd", a, false)) end

---@param a gpufunc.Array
---@return gpufunc.Array values
---@return gpufunc.Array vectors
function linalg.eigh(a)
  local matrices = check_matrices("eigh", a, true)
  if a.size == 0 then return gpu.real(zeros(matrices, matrices.n)), zeros(matrices, matrices.n, matrices.n) end
  local lower <close> = matrices.columns:triu()
  refuse_any(matrices, gpu.isfinite(lower):eq(false), "holds a NaN or an infinity")
  local vectors, info, values = primitives.factor("eigh", lower)
  refuse_any(matrices, info:ne(0), "did not converge")
  return deliver(matrices, values), deliver(matrices, transposed(vectors))
end

---Singular values below NumPy's limit count as 0.
---@param a gpufunc.Array
---@param b gpufunc.Array
---@return gpufunc.Array
function linalg.lstsq(a, b)
  local left, right = check_system("lstsq", a, b, false)
  local u, s, vh = svd(left)
  local least = s:slice(-1, 1, math.min(1, left.m, left.n)) * (EPSILONS[s.dtype] * math.max(left.m, left.n))
  local projected = gpu.matmul(adjoint(u), right:astype(u.dtype))
  local x = gpu.matmul(adjoint(vh), gpu.where(s:gt(least):unsqueeze(-1), projected / s:unsqueeze(-1), 0))
  return b.ndim == 1 and x:squeeze(-1) or x
end

-- Norms --------------------------------------------------------------------------------------------

-- Within 2 to the power of plus or minus this, a norm's squares neither overflow nor lose digits.
local SAFE_EXPONENTS = { f32 = 40, f64 = 400 }

---Where the squares might leave the dtype's range, each line is scaled by a power of two.
---@param x gpufunc.Array
---@param axes gpufunc.Axes|table?
---@param opts { keepdims: boolean? }?
---@return any
function linalg.norm(x, axes, opts)
  if not check.is_array(x) then check.fail("norm takes an array, got a " .. type(x)) end
  if type(axes) == "table" and opts == nil and axes[1] == nil and next(axes) then axes, opts = nil, axes end
  opts = check.options(opts, "keepdims")
  local sizes = gpu.abs(x:astype(DTYPES[x.dtype] or "f64"))
  local safe = SAFE_EXPONENTS[sizes.dtype]
  if x.size == 0 or axes == nil and not opts.keepdims then
    local norm = gpu.sqrt((sizes * sizes):sum(axes, opts))
    if x.size == 0 or math.abs(math.log(norm, 2)) < safe then return norm end
  end
  local exponents = gpu.floor(gpu.log2(sizes:max(axes, { keepdims = true })))
  local scale = gpu.exp2(gpu.clamp(exponents, -2.5 * safe, 2.5 * safe))
  local roots = gpu.sqrt(((sizes / scale) ^ 2):sum(axes, opts))
  return type(roots) == "number" and roots * scale:item() or roots * scale:reshape(roots.shape)
end

-- Derivatives are taken of these functions as wholes, not of the routines that they call.
for name, plain in pairs(linalg) do
  linalg[name] = function(...)
    if check.is_recording() then return check.handler_for("linalg." .. name, plain)(...) end
    return plain(...)
  end
end

return linalg
