-- The matrices, dtypes and tolerances that the specs of gpufunc.linalg share.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local cases = {}

local TOLERANCES = { f32 = 1e-4, f64 = 1e-12, c64 = 1e-4, c128 = 1e-12 }

-- One matrix, a batch of small ones, and a few larger ones take different routines on CUDA.
cases.SQUARES = { { 6, 6 }, { 2, 3, 4, 4 }, { 2, 100, 100 } }

function cases.identity_like(x) return gpu.eye(x.shape[x.ndim], x.dtype):broadcast_to(x.shape) end

---Far from singular, but with its large elements off the diagonal, so that rows must be swapped.
function cases.regular(shape, dtype)
  local a = matrices.whole(shape, dtype)
  return (a + cases.identity_like(a):flip(-1) * (6 * shape[#shape])):eval()
end

function cases.with_last(shape, extent)
  local changed = { table.unpack(shape) }
  changed[#changed] = extent
  return changed
end

---OpenCL uses the CPU's routines, and compiles slowly, so two dtypes do there.
function cases.each_case(shapes, check)
  local is_borrowed = gpu.device():find("^opencl") and not helpers.thorough
  for _, dtype in ipairs(is_borrowed and { "f32", "c128" } or helpers.sorted_keys(TOLERANCES)) do
    for _, shape in ipairs(shapes) do check(shape, dtype, TOLERANCES[dtype]) end
  end
end

---An `it` whose tests are skipped where the device has no LAPACK.
function cases.with_library(it, skip)
  return function(name, test)
    it(name, function()
      if not matrices.has_library("solvers") then return skip("needs the device's LAPACK") end
      test()
    end)
  end
end

return cases
