-- The derivatives of products, linear algebra and Fourier transforms. derivatives.lua says what a rule is.
--
-- Each is the derivative of what the function computes. So where one reads only a triangle, the other gets 0.
local gpu, helpers = ...

local tape = helpers.load("tape")

local conjugate, linalg, matmul = tape.conjugate, helpers.linalg(), gpu.matmul

local rules = {}

---The conjugate transpose of each matrix.
---@param x gpufunc.Array
---@return gpufunc.Array
local function adjoint(x)
  local order = {}
  for axis = 1, x.ndim do order[axis] = axis < x.ndim - 1 and axis or 2 * x.ndim - 1 - axis end
  return conjugate(x):transpose(order)
end

---@param x gpufunc.Array
---@return gpufunc.Array
local function identity_like(x) return gpu.eye(x.shape[x.ndim], { dtype = x.dtype, device = x.device }) end

---The gradient in the lower triangle of a Hermitian matrix, from that in the whole matrix.
---@param g gpufunc.Array
---@return gpufunc.Array
local function folded_to_lower(g)
  local sum = g + adjoint(g)
  return sum:tril() - sum * identity_like(g) / 2
end

rules["x:matmul"] = function(call, a, b, options)
  local result, a_is_vector, b_is_vector = call(a, b, options), a.ndim == 1, b.ndim == 1
  local needs = { tape.levels_of(b) ~= 0 and a, tape.levels_of(a) ~= 0 and b }
  options = options and { math = options.math }
  return tape.record({ a, b }, { result }, needs, function(cotangents, wanted, kept)
    local g, by_a, by_b = cotangents[1], nil, nil
    if b_is_vector then g = g:unsqueeze(-1) end
    if a_is_vector then g = g:unsqueeze(-2) end
    if wanted[1] then
      by_a = matmul(g, adjoint(b_is_vector and kept[2]:unsqueeze(2) or kept[2]), options)
      by_a = a_is_vector and by_a:squeeze(-2) or by_a
    end
    if wanted[2] then
      by_b = matmul(adjoint(a_is_vector and kept[1]:unsqueeze(1) or kept[1]), g, options)
      by_b = b_is_vector and by_b:squeeze(-1) or by_b
    end
    return { by_a, by_b }
  end)
end
rules["gpu.matmul"] = rules["x:matmul"]

-- Systems of equations -----------------------------------------------------------------------------

---Records a solver. `gradients` takes the cotangent, a, b and the solution, all as matrices.
---@param x gpufunc.Array
---@param a gpufunc.Array
---@param b gpufunc.Array
---@param gradients fun(g: gpufunc.Array, a: gpufunc.Array, b: gpufunc.Array, x: gpufunc.Array): any, any
---@return gpufunc.Array
local function record_solution(x, a, b, gradients)
  local is_vector = b.ndim == 1
  local function as_matrix(value) return is_vector and value:unsqueeze(-1) or value end
  return tape.record({ a, b }, { x }, { a, b, results = true }, function(cotangents, _, kept)
    local by_a, by_b = gradients(as_matrix(cotangents[1]), kept[1], as_matrix(kept[2]), as_matrix(kept[3]))
    return { by_a, is_vector and by_b:squeeze(-1) or by_b }
  end)
end

rules["linalg.solve"] = function(call, a, b)
  return record_solution(call(a, b), a, b, function(g, matrix, _, x)
    local by_b = linalg.solve(adjoint(matrix), g)
    return -matmul(by_b, adjoint(x)), by_b
  end)
end

rules["linalg.solve_triangular"] = function(call, a, b, options)
  local result = call(a, b, options)
  local is_lower = options and options.lower
  return record_solution(result, a, b, function(g, matrix, _, x)
    local by_b = linalg.solve_triangular(adjoint(matrix), g, { lower = not is_lower })
    local by_a = matmul(by_b, adjoint(x))
    return -(is_lower and by_a:tril() or by_a:triu()), by_b
  end)
end

---The derivative of the pseudo-inverse, while the rank stays the same.
rules["linalg.lstsq"] = function(call, a, b)
  return record_solution(call(a, b), a, b, function(g, matrix, right, x)
    local by_b = linalg.lstsq(adjoint(matrix), g)
    local residual, rest = right - matmul(matrix, x), g - matmul(adjoint(matrix), by_b)
    return matmul(residual, adjoint(linalg.lstsq(matrix, by_b))) - matmul(by_b, adjoint(x))
      + matmul(linalg.lstsq(adjoint(matrix), x), adjoint(rest)), by_b
  end)
end

rules["linalg.inv"] = function(call, a)
  return tape.record({ a }, { call(a) }, { results = true }, function(cotangents, _, kept)
    local inverse = adjoint(kept[1])
    return { -matmul(matmul(inverse, cotangents[1]), inverse) }
  end)
end

---The adjugate of a singular matrix, which has no inverse to scale.
---@param a gpufunc.Array
---@return gpufunc.Array
local function adjugate(a)
  local u, s, vh = linalg.svd(a)
  local others = gpu.where(identity_like(s):eq(1), 1, s:unsqueeze(-2)):prod(-1)
  local sign = (linalg.det(u) * linalg.det(vh)):unsqueeze(-1):unsqueeze(-1)
  return sign * matmul(adjoint(vh) * others:unsqueeze(-2), adjoint(u))
end

rules["linalg.det"] = function(call, a)
  return tape.record({ a }, { call(a) }, { a, results = true }, function(cotangents, _, kept)
    local is_regular, inverse = pcall(linalg.inv, kept[1])
    local scaled = is_regular and inverse * kept[2]:unsqueeze(-1):unsqueeze(-1) or adjugate(kept[1])
    return { cotangents[1]:unsqueeze(-1):unsqueeze(-1) * adjoint(scaled) }
  end)
end

-- Decompositions -----------------------------------------------------------------------------------

---Gives x times the inverse of the adjoint of a triangular matrix.
---@param x gpufunc.Array
---@param triangle gpufunc.Array
---@param options table?
---@return gpufunc.Array
local function over_adjoint(x, triangle, options)
  return adjoint(linalg.solve_triangular(triangle, adjoint(x), options))
end

rules["linalg.cholesky"] = function(call, a)
  return tape.record({ a }, { call(a) }, { results = true }, function(cotangents, _, kept)
    local upper = adjoint(kept[1])
    local inner = matmul(upper, cotangents[1]:tril())
    inner = inner:tril() - inner * identity_like(inner) / 2
    return { folded_to_lower(over_adjoint(linalg.solve_triangular(upper, inner), upper)) }
  end)
end

---For a matrix that is not wide.
---@param q gpufunc.Array
---@param r gpufunc.Array
---@param by_q gpufunc.Array
---@param by_r gpufunc.Array
---@return gpufunc.Array
local function pull_qr(q, r, by_q, by_r)
  local m = matmul(r, adjoint(by_r:triu())) - matmul(adjoint(by_q), q)
  local hermitian = m:tril(-1) + adjoint(m:tril(-1)) + gpu.real(m) * identity_like(m)
  return over_adjoint(by_q + matmul(q, hermitian), r)
end

rules["linalg.qr"] = function(call, a)
  return tape.record({ a }, { call(a) }, { a, results = true }, function(cotangents, _, kept)
    local q, r = kept[2], kept[3]
    local by_q, by_r, k = cotangents[1] or gpu.zeros_like(q), cotangents[2] or gpu.zeros_like(r), q.shape[q.ndim]
    if k == r.shape[r.ndim] then return { pull_qr(q, r, by_q, by_r) } end
    local by_rest = by_r:slice(-1, k + 1)
    by_q = by_q + matmul(kept[1]:slice(-1, k + 1), adjoint(by_rest))
    return { gpu.concat({ pull_qr(q, r:slice(-1, 1, k), by_q, by_r:slice(-1, 1, k)), matmul(q, by_rest) }, -1) }
  end)
end

---Gives x / y, but 0 where both are, as for equal values whose vectors are not told apart.
---@param x gpufunc.Array
---@param y gpufunc.Array
---@return gpufunc.Array
local function ratio(x, y) return x / gpu.where(x:eq(0) * y:eq(0), 1, y) end

---@param x gpufunc.Array
---@return gpufunc.Array
local function off_diagonal(x) return gpu.where(identity_like(x):eq(1), 0, x) end

---A complex vector is defined only up to its phase. A result that depends on that has no derivative.
---@param turn gpufunc.Array the cotangent of each phase
---@param scale gpufunc.Array
---@param name string
local function check_phases(turn, scale, name)
  if not tape.IS_COMPLEX[turn.dtype] then return end
  local tolerance = turn.dtype == "c64" and 1e-2 or 1e-6
  if gpu.abs(gpu.imag(turn)):max() > tolerance * gpu.abs(scale):max() then
    helpers.fail(("the result depends on the phases of the vectors of %s, which have no derivative"):format(name))
  end
end

rules["linalg.eigh"] = function(call, a)
  return tape.record({ a }, { call(a) }, { results = true }, function(cotangents, _, kept)
    local values, vectors = kept[1], kept[2]
    local inner = identity_like(vectors) * (cotangents[1] and cotangents[1]:unsqueeze(-2) or 0)
    if cotangents[2] then
      local turn = matmul(adjoint(vectors), cotangents[2])
      check_phases(turn:diagonal(), turn, "eigh")
      inner = inner + ratio(off_diagonal(turn - adjoint(turn)) / 2, values:unsqueeze(-2) - values:unsqueeze(-1))
    end
    return { folded_to_lower(matmul(matmul(vectors, inner), adjoint(vectors))) }
  end)
end

rules["linalg.svd"] = function(call, a)
  return tape.record({ a }, { call(a) }, { results = true }, function(cotangents, _, kept)
    local u, s, vh = kept[1], kept[2], kept[3]
    local row, column = s:unsqueeze(-2), s:unsqueeze(-1)
    local inner = identity_like(s) * (cotangents[2] and cotangents[2]:unsqueeze(-2) or 0)
    if not cotangents[1] and not cotangents[3] then return { matmul(matmul(u, inner), vh) } end
    local by_u, by_vh = cotangents[1] or gpu.zeros_like(u), cotangents[3] or gpu.zeros_like(vh)
    local left, right = matmul(adjoint(u), by_u), matmul(vh, adjoint(by_vh))
    check_phases((left + right):diagonal(), gpu.abs(left) + gpu.abs(right), "svd")
    local skew_left, skew_right = left - adjoint(left), right - adjoint(right)
    inner = inner + ratio(off_diagonal(skew_left * row + column * skew_right), row * row - column * column)
      + ratio(skew_left * identity_like(s), 2 * row)
    local gradient = matmul(matmul(u, inner), vh)
    if u.shape[u.ndim - 1] > s.shape[s.ndim] then
      gradient = gradient + matmul(ratio(by_u - matmul(u, left), row), vh)
    elseif vh.shape[vh.ndim] > s.shape[s.ndim] then
      gradient = gradient + matmul(u, ratio(by_vh - matmul(adjoint(right), vh), column))
    end
    return { gradient }
  end)
end

-- Fourier transforms -------------------------------------------------------------------------------

---The library's transforms are not scaled, so each one's adjoint is the opposite one. A real inverse counts the
---entries twice that it mirrors.
rules["primitive.fourier"] = function(call, kind, x, rank, length)
  local fourier = helpers.primitives().fourier
  return tape.record({ x }, { call(kind, x, rank, length) }, {}, function(cotangents)
    local g, half = cotangents[1], length // 2 + 1
    if kind == "irfft" then
      local steps = gpu.arange(0, half - 1, { device = g.device })
      local spectrum = fourier("rfft", g, rank, length)
      return { gpu.where(steps:eq(0) + (2 * steps):eq(length), spectrum, 2 * spectrum) }
    elseif kind == "rfft" then
      local widths = {}
      for axis = 1, g.ndim do widths[axis] = { 0, axis == g.ndim and length - half or 0 } end
      g = g:pad(widths)
    end
    return { fourier(kind == "ifft" and "fft" or "ifft", g, rank, length) }
  end)
end

return { rules = rules, rewrites = {} }
