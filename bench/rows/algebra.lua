-- Products, Fourier transforms and linear algebra.
local fft = require("gpufunc.fft")
local gpu = require("gpufunc")
local linalg = require("gpufunc.linalg")
local measure = require("bench.measure")
local native = require("bench_native")

local ON_CPU = gpu.device() == "cpu"
local S, LONG = ON_CPU and 2048 or 4096, ON_CPU and 1 << 18 or 1 << 20
local SQUARE, POINTS, WIDE = { S, S }, { 2 * S, 64 }, 4 * S

local function product(name, title, dtype, a, b)
  return { name = name, title = title, dtype = dtype, shapes = { a, b }, peer_row = "matmul", run = gpu.matmul,
    target = 0.97, cpu = dtype ~= "bf16", cpu_target = 0.9 }
end

local function generated_product(a, b)
  native.setenv("GPUFUNC_BLAS", "0")
  local result = a:matmul(b)
  native.setenv("GPUFUNC_BLAS", "1")
  return result
end

local function squared_distances(a, b) return ((a:unsqueeze(2) - b) ^ 2):sum(3) end

local function transform(name, title, shape, axes)
  return { name = name, title = title, dtype = "c64", shapes = { shape }, target = 0.95, cpu = true, cpu_target = 0.9,
    run = function(x) return fft.fft(x, axes) end }
end

---The matrix is symmetric and positive definite.
local function factoring(name, calls, run)
  return { name = name, title = ("`%s`, %d², f32"):format(name, S), shapes = { SQUARE, { S } }, calls = calls,
    target = 0.95, cpu = true, cpu_target = 0.9, run = run,
    inputs = function()
      local a = measure.random(SQUARE) - 1
      return (a + a:transpose() + gpu.eye(S, "f32") * (2 * S ^ 0.5)):eval(), measure.random({ S })
    end }
end

return {
  product("matmul", ("product, %d², f32"):format(S), "f32", SQUARE, SQUARE),
  product("matmul_f64", ("product, %d², f64"):format(S), "f64", SQUARE, SQUARE),
  product("matmul_bf16", ("product, %d², bf16"):format(S), "bf16", SQUARE, SQUARE),
  product("matmul_batch", "4096 products of 32²", "f32", { 4096, 32, 32 }, { 4096, 32, 32 }),
  product("matvec", ("matrix of %d² by a vector"):format(WIDE), "f32", { WIDE, WIDE }, { WIDE }),
  product("matmul_tall", ("%d×64 by 64×16"):format(LONG), "f32", { LONG, 64 }, { 64, 16 }),
  product("matmul_deep", ("64×%d by %d×64"):format(LONG, LONG), "f32", { 64, LONG }, { LONG, 64 }),
  { name = "matmul_generated", title = "the generated product kernel, 2048², f32", cpu = true,
    shapes = { { 2048, 2048 }, { 2048, 2048 } }, run = generated_product,
    rival = { name = "the library", run = gpu.matmul, target = not ON_CPU and 0.6 or nil, agrees = true } },
  { name = "pairwise", title = ("squared distances, %d×%d×64"):format(2 * S, 2 * S), shapes = { POINTS, POINTS },
    run = squared_distances, target = 2, cpu = true, cpu_target = 0.9 },
  { name = "pairwise_expanded", title = "the same, where the peers expand the square", shapes = { POINTS, POINTS },
    run = squared_distances, target = 2, cpu = true, cpu_target = 0.9 },
  transform("fft", "FFT of 2^24, c64", { 1 << 24 }),
  transform("fft2", "FFT of 4096², c64", { 4096, 4096 }, { 1, 2 }),
  factoring("solve", 3, function(a, b) return linalg.solve(a, b):eval() end),
  factoring("cholesky", 3, function(a) return linalg.cholesky(a):eval() end),
  factoring("eigh", 1, function(a) return select(2, linalg.eigh(a)):eval() end),
}
