-- Random arrays, and the interpreter's sums over them, for the specs of products and of linear algebra.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local matrices = {}

local draws = 0

---Small whole numbers, whose sums are exact in any order. A complex dtype gets imaginary parts too.
function matrices.whole(shape, dtype, low, high)
  draws = draws + 1
  local rng = helpers.rng(draws)
  local function draw()
    local values = helpers.list(helpers.size_of(shape), function() return rng:integer(low or -4, high or 4) end)
    return gpu.array(values, "i64"):reshape(shape)
  end
  local is_complex = dtype == "c64" or dtype == "c128"
  return (is_complex and gpu.complex(draw(), draw()) or draw()):astype(dtype or "f64"):eval()
end

---`combine(total, a[i][k], b[k][j])` over k, by the interpreter. By default that is the matrix product.
function matrices.contract(a, b, combine, first)
  local left, right = a:totable(), b:totable()
  combine = combine or function(total, x, y) return total + x * y end
  return helpers.list(#left, function(i)
    return helpers.list(b.shape[2], function(j)
      local total = first or 0
      for k, row in ipairs(right) do total = combine(total, left[i][k], row[j]) end
      return total
    end)
  end)
end

---Asserts that two arrays, or nests of lists, have one shape, and differ by at most `tolerance` times the largest
---expected size.
function matrices.near(expected, actual, tolerance)
  if type(expected) ~= "userdata" then expected = gpu.array(expected, { device = actual.device }) end
  helpers.same(expected.shape, actual.shape, "shape")
  if actual.size == 0 then return end
  local wanted, found = expected:astype("c128"), actual:astype("c128")
  local gap, size = gpu.abs(wanted - found):max(), gpu.abs(wanted):max()
  if not (gap <= (tolerance or 0) * size) then -- luacheck: ignore 581 (NaN must fail)
    error(("the values differ by %g, and reach %g:\n%s\n%s"):format(gap, size, expected, actual), 2)
  end
end

---Whether the default device has the library for "products", "solvers" or "transforms".
function matrices.has_library(work)
  local on_cuda = gpu.device():find("^cuda")
  if work == "solvers" then return helpers.has_library(on_cuda and "cuSOLVER" or "OpenBLAS") end
  if work == "transforms" then return helpers.has_library(on_cuda and "cuFFT" or "FFTW") end
  return os.getenv("GPUFUNC_BLAS") ~= "0"
    and helpers.has_library(on_cuda and "cuBLAS" or gpu.device() == "cpu" and "OpenBLAS" or "CLBlast")
end

return matrices
