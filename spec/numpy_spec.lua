-- Products, order, linear algebra and transforms give what NumPy and SciPy give for the same random arrays.
local formats = require("spec.support.formats")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local SHAPES = { a = { 3, 9, 9 }, b = { 9, 4 }, tall = { 11, 5 }, cube = { 6, 7, 8 }, long = { 40001 } }

-- Each line has an expression in Lua, and then the same in Python.
local CASES = [[
gpu.matmul(a, b)                                  | a @ b
gpu.einsum("bij,jk,lk->bli", a, b, b)             | np.einsum("bij,jk,lk->bli", a, b, b)
cube:sort(2, { descending = true })               | -np.sort(-cube, 1)
(long * 20):round():argsort() - 1                 | np.argsort((long * 20).round(), kind="stable")
long:quantile({ 0.1, 0.5 })                       | np.quantile(long, [0.1, 0.5])
cube:median({ 1, 3 })                             | np.median(cube, (0, 2))
long:histogram(100)                               | np.histogram(long, 100)[0]
linalg.solve(a, b)                                | np.linalg.solve(a, b[None])
linalg.inv(a)                                     | np.linalg.inv(a)
linalg.det(a)                                     | np.linalg.det(a)
linalg.solve_triangular(a[1], b)                  | scipy.linalg.solve_triangular(a[0], b)
linalg.cholesky(tall:transpose():matmul(tall))    | np.linalg.cholesky(tall.T @ tall)
select(2, linalg.qr(tall)):abs()                  | abs(np.linalg.qr(tall)[1])
select(2, linalg.svd(cube))                       | np.linalg.svd(cube)[1]
linalg.eigh(a)                                    | np.linalg.eigh(a)[0]
linalg.lstsq(tall:transpose(), tall[1])           | np.linalg.lstsq(tall.T, tall[0], rcond=None)[0]
linalg.norm(cube, { 2, 3 })                       | np.linalg.norm(cube, axis=(1, 2))
fft.fft(long)                                     | np.fft.fft(long)
fft.ifft(cube, { 1, 3 })                          | np.fft.ifftn(cube, axes=(0, 2))
fft.rfft(cube, { 3, 2 })                          | np.fft.rfftn(cube, axes=(2, 1))
fft.irfft(gpu.complex(cube, 1), 12, { 1, 2, 3 })  | np.fft.irfftn(cube + 1j, (6, 7, 12), (0, 1, 2))
fft.fftshift(cube)                                | np.fft.fftshift(cube)
]]

describe("NumPy and SciPy", function()
  helpers.each_device(function()
    it("give the same results", function()
      local python = formats.find_python("scipy")
      if not python then return pending("no Python has SciPy") end
      if not (matrices.has_library("solvers") and matrices.has_library("transforms")) then
        return pending("needs the device's libraries")
      end
      local folder, remove = helpers.temp_dir()
      finally(remove)
      local names = { gpu = gpu, linalg = require("gpufunc.linalg"), fft = require("gpufunc.fft"), select = select }
      local script, ours = { "import numpy as np, scipy.linalg" }, {}
      for _, name in ipairs(helpers.sorted_keys(SHAPES)) do
        names[name] = gpu.randn(SHAPES[name], "f64")
        gpu.save(("%s/%s.npy"):format(folder, name), names[name])
        script[#script + 1] = ("%s = np.load('%s.npy')"):format(name, name)
      end
      for lua, theirs in CASES:gmatch("(.-)|(.-)\n") do
        ours[#ours + 1] = lua
        script[#script + 1] = ("np.save('%d.npy', %s)"):format(#ours, theirs)
      end
      helpers.write_file(folder .. "/cases.py", table.concat(script, "\n"))
      helpers.run(("cd %s && %s cases.py"):format(helpers.quote(folder), python))
      for number, lua in ipairs(ours) do
        local result = assert(load("return " .. lua, lua, "t", names))()
        local ok, message = pcall(matrices.near, gpu.load(("%s/%d.npy"):format(folder, number)), result, 1e-10)
        assert(ok, lua .. tostring(message))
      end
    end)
  end)
end)
