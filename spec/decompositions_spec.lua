-- The decompositions of gpufunc.linalg, by the identities that define each result.
local cases = require("spec.support.linalg_cases")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local linalg = require("gpufunc.linalg")
local matrices = require("spec.support.matrices")

local close, near, raises, same, whole = helpers.close, matrices.near, helpers.raises, helpers.same, matrices.whole
local matmul = gpu.matmul

local each_case, identity_like, regular = cases.each_case, cases.identity_like, cases.regular
local SQUARES, with_last = cases.SQUARES, cases.with_last

local function adjoint(x) return gpu.einsum("...ij->...ji", gpu.conj(x)) end

describe("linalg", function()
  helpers.each_device(function()
    local it_with_library = cases.with_library(it, function(reason) return pending(reason) end)

    it_with_library("gives the Cholesky factor from the lower triangle", function()
      each_case(SQUARES, function(shape, dtype, tolerance)
        local b = regular(shape, dtype)
        local a = matmul(b, adjoint(b))
        local lower = linalg.cholesky(a:tril())
        near(lower:tril(), lower)
        near(a, matmul(lower, adjoint(lower)), tolerance)
      end)
      raises(function() linalg.cholesky(gpu.array({ { 1, 2 }, { 2, 1 } })) end, "not positive definite")
      raises(function() linalg.cholesky(gpu.array({ { { 1.0 } }, { { 0 / 0 } } })) end, "matrix {2}")
    end)

    it_with_library("gives reduced QR factors", function()
      each_case({ { 7, 4 }, { 2, 3, 5 }, { 1, 1 } }, function(shape, dtype, tolerance)
        local a = whole(shape, dtype, 1, 9)
        local q, r = linalg.qr(a)
        same(with_last(shape, math.min(shape[#shape], shape[#shape - 1])), q.shape)
        near(r:triu(), r)
        near(a, matmul(q, r), tolerance)
        near(identity_like(matmul(adjoint(q), q)), matmul(adjoint(q), q), tolerance)
      end)
    end)

    it_with_library("gives the reduced singular value decomposition", function()
      each_case({ { 40, 7 }, { 2, 3, 5 }, { 5, 3, 3 } }, function(shape, dtype, tolerance)
        local a = whole(shape, dtype)
        local u, s, vh = linalg.svd(a)
        near(s:sort({ descending = true }), s)
        near(a, matmul(u * s:unsqueeze(-2), vh), tolerance)
        for _, gram in ipairs({ matmul(adjoint(u), u), matmul(vh, adjoint(vh)) }) do
          near(identity_like(gram), gram, tolerance)
        end
      end)
      close({ 5.0, 3.0 }, (select(2, linalg.svd(gpu.array({ { 3, 2, 2 }, { 2, 3, -2 } })))))
      raises(function() linalg.svd(gpu.array({ { 1, 0 / 0 } })) end, "NaN")
    end)

    it_with_library("gives ascending eigenvalues and their vectors, from the lower triangle", function()
      each_case(SQUARES, function(shape, dtype, tolerance)
        local b = whole(shape, dtype)
        local a = b + adjoint(b)
        local values, vectors = linalg.eigh(a:tril())
        near(values:sort(), values)
        near(vectors * values:unsqueeze(-2), matmul(a, vectors), tolerance)
        near(identity_like(a), matmul(adjoint(vectors), vectors), tolerance)
      end)
      close({ 1.0, 3.0 }, (linalg.eigh(gpu.array({ { 2, 0 / 0 }, { 1, 2 } }))))
      raises(function() linalg.eigh(gpu.array({ { math.huge } })) end, "infinity")
    end)

    it_with_library("gives the least-squares solution of least norm", function()
      close({ 3.5, 1.4 }, linalg.lstsq(gpu.array({ { 1, 1 }, { 1, 2 }, { 1, 3 }, { 1, 4 } }),
        gpu.array({ 6, 5, 7, 10 })))
      close({ { 1.0 }, { 1.0 } }, linalg.lstsq(gpu.ones({ 3, 2 }), gpu.array({ { 1 }, { 2 }, { 3 } })))
      close({ 0.2, 0.4 }, linalg.lstsq(gpu.array({ { 1, 2 } }), gpu.array({ 1 })))
      local a, b = whole({ 2, 9, 3 }, "c128"), whole({ 9, 2 }, "c128")
      near(matmul(adjoint(a), b), matmul(adjoint(a), matmul(a, linalg.lstsq(a, b))), 1e-12)
    end)
  end)
end)
