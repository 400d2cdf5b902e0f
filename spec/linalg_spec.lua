-- The solvers and norms of gpufunc.linalg, by the identities that define each result.
local cases = require("spec.support.linalg_cases")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local linalg = require("gpufunc.linalg")
local matrices = require("spec.support.matrices")

local close, near, raises, same, whole = helpers.close, matrices.near, helpers.raises, helpers.same, matrices.whole
local matmul = gpu.matmul

local each_case, identity_like, regular = cases.each_case, cases.identity_like, cases.regular
local SQUARES, with_last = cases.SQUARES, cases.with_last

describe("linalg", function()
  helpers.each_device(function(device)
    local it_with_library = cases.with_library(it, function(reason) return pending(reason) end)

    it_with_library("solves and inverts, and leaves its operands alone", function()
      each_case(SQUARES, function(shape, dtype, tolerance)
        local a, x = regular(shape, dtype), whole(with_last(shape, 3), dtype)
        local before, b = a:copy():eval(), matmul(a, x)
        local found = linalg.solve(a, b)
        same({ dtype, device }, { found.dtype, found.device })
        near(x, found, tolerance)
        near(identity_like(a), matmul(linalg.inv(a), a), tolerance)
        near(before, a)
        near(matmul(a, x), b)
      end)
      helpers.takes("factor library", function() linalg.inv(gpu.eye(2)) end)
    end)

    it_with_library("broadcasts matrices and right-hand sides, and takes a vector", function()
      local a, v = regular({ 2, 1, 3, 3 }), whole({ 3 })
      for _, case in ipairs({ { a, whole({ 4, 3, 2 }) }, { a[1][1], whole({ 2, 4, 3, 2 }) },
        { a, whole({ 3, 5 }) } }) do
        local x = linalg.solve(case[1], case[2])
        near(case[2]:broadcast_to(x.shape), matmul(case[1], x), 1e-12)
      end
      near(v:broadcast_to({ 2, 1, 3 }), gpu.einsum("...ij,...j", a, linalg.solve(a, v)), 1e-12)
      close({ -4.0, 4.5 }, linalg.solve(gpu.array({ { 1, 2 }, { 3, 4 } }, "i8"), gpu.array({ 5, 6 })))
    end)

    it_with_library("solves with one triangle", function()
      each_case(SQUARES, function(shape, dtype, tolerance)
        local a, x = regular(shape, dtype):flip(-1), whole(with_last(shape, 2), dtype)
        near(x, linalg.solve_triangular(a, matmul(a:triu(), x)), tolerance)
        near(x, linalg.solve_triangular(a, matmul(a:tril(), x), { lower = true }), tolerance)
      end)
      raises(function() linalg.solve_triangular(gpu.array({ { 1, 1 }, { 1, 0 } }), gpu.ones(2)) end, "singular")
    end)

    it_with_library("gives determinants", function()
      local det = linalg.det(gpu.array({ { 0, 2, 0 }, { 1, 0, 0 }, { 0, 0, 3 } }))
      same({ {}, -6.0 }, { det.shape, det:item() })
      close({ -2.0, 0.0 }, linalg.det(gpu.array({ { { 1, 2 }, { 3, 4 } }, { { 1, 2 }, { 2, 4 } } }, "f32")), 1e-6)
      near(gpu.array(gpu.complex(-1, 0)), linalg.det(gpu.eye(2, "c128") * gpu.complex(0, 1)), 1e-15)
      close(-1.0, linalg.det(gpu.eye(4) * gpu.array({ 1e200, -1e200, 1e-200, 1e-200 })):item(), 1e-12)
    end)

    it_with_library("refuses a singular matrix, and no merely badly scaled one", function()
      raises(function() linalg.inv(gpu.array({ { 1, 2 }, { 2, 4 } })) end, "inv", "2 by 2", "singular",
        "linalg_spec.lua")
      for _, dtype in ipairs({ "f32", "f64" }) do
        raises(function() linalg.solve(gpu.arange(1, 9, dtype):reshape({ 3, 3 }), gpu.ones(3, dtype)) end, "singular")
      end
      local batch = regular({ 2, 3, 4, 4 })
      batch[{ 2, 1 }] = 0
      raises(function() linalg.inv(batch) end, "matrix {2, 1}", "singular")
      close({ { 1e-30, 0.0 }, { 0.0, 1e30 } }, linalg.inv(gpu.array({ { 1e30, 0 }, { 0, 1e-30 } })), 1e-15, 0)
    end)

    it("takes empty arrays", function()
      local none, flat = gpu.zeros({ 0, 3, 3 }, "c64"), gpu.zeros({ 0, 0 })
      same({ 0, 3, 3 }, linalg.inv(none).shape)
      same({ 0, 3 }, linalg.solve(none, gpu.ones(3)).shape)
      same({ { 0 }, "f32" }, { linalg.det(none).shape, linalg.eigh(none).dtype })
      same(1.0, linalg.det(flat):item())
      same({ 0, 0 }, linalg.cholesky(flat).shape)
      same({ 0, 2 }, select(2, linalg.qr(gpu.zeros({ 0, 2 }))).shape)
      same({ 0.0, 0.0 }, linalg.lstsq(gpu.zeros({ 0, 2 }), gpu.zeros(0)))
    end)

    it("names what does not fit", function()
      local a = gpu.ones({ 2, 3 })
      raises(function() linalg.inv(a) end, "square", "{2, 3}")
      raises(function() linalg.qr(gpu.ones(3)) end, "matrices", "{3}")
      raises(function() linalg.det({ { 1 } }) end, "an array")
      raises(function() linalg.solve(gpu.eye(3), a) end, "{3, 3} and {2, 3}")
      raises(function() linalg.solve(gpu.eye(1), gpu.array(1)) end, "{1, 1} and {}")
      raises(function() linalg.solve(gpu.ones({ 2, 1, 1 }), gpu.ones({ 3, 1, 1 })) end, "do not fit")
      raises(function() linalg.solve_triangular(gpu.eye(2), a, { upper = true }) end, "upper")
    end)

    it("gives norms as sum does, without overflow or underflow", function()
      local x = gpu.array({ { 3, 4 }, { 0, 0 } })
      same(5.0, linalg.norm(x))
      same({ 5.0, 0.0 }, linalg.norm(x, 2))
      same({ { 5.0 } }, linalg.norm(x, { keepdims = true }))
      same(5.0, linalg.norm(gpu.array({ gpu.complex(3, 4) }, "c64")))
      same(0.0, linalg.norm(gpu.zeros(0)))
      for dtype, scale in pairs({ f32 = 2.0 ^ 100, f64 = 2.0 ^ 900 }) do
        same(5 * scale, linalg.norm(x:astype(dtype) * scale))
        same({ 5 / scale, 0.0 }, linalg.norm(x:astype(dtype) / scale, 2))
      end
      same({ math.huge, 0 / 0 }, linalg.norm(gpu.array({ { 1, math.huge }, { 1, 0 / 0 } }), 2))
    end)
  end)

  it("opens OpenBLAS only when it needs it, and names its package if it is missing", function()
    local folder, remove = helpers.temp_dir()
    finally(remove)
    helpers.write_file(folder .. "/libopenblas.so.0", "")
    local output = helpers.run_lua([[
      local linalg, gpu = require("gpufunc.linalg"), require("gpufunc")
      local a = gpu.ones({ 16, 16 }):eval()
      assert(not io.open("/proc/self/maps"):read("a"):find("blas"))
      print(a:matmul(a):min(), pcall(linalg.inv, a))]], { env = { LD_LIBRARY_PATH = folder, GPUFUNC_DEVICE = "cpu" } })
    assert.matches("^" .. 16.0 .. "\tfalse\t.*install the package libopenblas0", output)
  end)
end)
