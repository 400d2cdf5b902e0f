-- Gradients have the values that JAX gives for the same random arrays.
local formats = require("spec.support.formats")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local SHAPES = { x = { 6, 6 }, y = { 6, 6 } }

-- Each line has a function of x in Lua, and then the same in Python. The loss is the sum of its sines.
local CASES = [=[
gpu.tanh(x:matmul(y)) / (1 + x ^ 2)                   | np.tanh(x @ y) / (1 + x**2)
x:sort(2):cumsum(1) * y                               | np.sort(x, 1).cumsum(0) * y
x:prod(1) + x:std(2) * x:max() + x:median(1)          | x.prod(0) + x.std(1) * x.max() + np.median(x, 0)
x:take(gpu.array({ 2, 2, 5 }), 1):cumprod(2)          | x[np.array([1, 1, 4])].cumprod(1)
gpu.einsum("ij,jk,kl->il", x, y, x)                   | np.einsum("ij,jk,kl->il", x, y, x)
linalg.solve(x, y) * linalg.det(x)                    | np.linalg.solve(x, y) * np.linalg.det(x)
linalg.cholesky(x:matmul(x:transpose()))              | np.linalg.cholesky(x @ x.T)
linalg.eigh(x + x:transpose())                        | np.linalg.eigh(x + x.T)[0]
(select(2, linalg.svd(x)))                            | np.linalg.svd(x, compute_uv=False)
(fft.fft(x) * fft.fft(y)):abs()                       | abs(np.fft.fft(x) * np.fft.fft(y))
training.wave(gpu.tanh(x), y, 1000)                   | training.wave(np, repeat, np.tanh(x), y)
training.neural_odes(x[{ {}, { 1, 3 } }], y[1], 100)  | training.neural_odes(np, repeat, x[:, :3], y[0])
training.cross_entropy({ { weights = x, bias = x[1] }, { weights = x, bias = y[1] } }, y, y:abs()) |\
  training.cross_entropy(np, [x, x[0], x, y[0]], y, abs(y))
]=]

local PREAMBLE = [[
import functools, sys
sys.path.insert(0, %q)
import jax, jax.numpy as np
from rows import training
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
repeat, x, y = functools.partial(training.repeat_in_jax, np), np.load("x.npy"), np.load("y.npy")]]

describe("JAX", function()
  helpers.each_device(function()
    it("gives the same gradients", function()
      local python = formats.find_python("jax")
      if not python then return pending("no Python has JAX") end
      if not (matrices.has_library("solvers") and matrices.has_library("transforms")) then
        return pending("needs the device's libraries")
      end
      local folder, remove = helpers.temp_dir()
      finally(remove)
      local names = { gpu = gpu, linalg = require("gpufunc.linalg"), fft = require("gpufunc.fft"), select = select,
        training = require("bench.training") }
      local script, ours = { PREAMBLE:format(helpers.root .. "/bench") }, {}
      for _, name in ipairs(helpers.sorted_keys(SHAPES)) do
        names[name] = gpu.randn(SHAPES[name], "f64")
        gpu.save(("%s/%s.npy"):format(folder, name), names[name])
      end
      for lua, theirs in CASES:gsub("\\\n", ""):gmatch("(.-)|(.-)\n") do
        ours[#ours + 1] = lua
        script[#script + 1] = ("np.save('%d.npy', jax.grad(lambda x: np.sin(%s).sum())(x))"):format(#ours, theirs)
      end
      helpers.write_file(folder .. "/cases.py", table.concat(script, "\n"))
      helpers.run(("cd %s && %s -B cases.py"):format(helpers.quote(folder), python))
      for number, lua in ipairs(ours) do
        local fn = assert(load("local x = ... return " .. lua, lua, "t", names))
        local gradient = gpu.grad(function(x) return gpu.sin(fn(x) + gpu.zeros(1, "f64")):sum() end)
        for _, version in ipairs({ gradient, gpu.compile(gradient) }) do
          local ok, message = pcall(matrices.near, gpu.load(("%s/%d.npy"):format(folder, number)), version(names.x),
            1e-8)
          assert(ok, lua .. tostring(message))
        end
      end
    end)
  end)
end)
