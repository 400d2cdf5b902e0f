-- A matrix product as a cooperative kernel. Each block stages strips of both matrices in shared memory, and each of its
-- calls keeps 8 x 8 sums in registers.
--   lua5.4 examples/tiled_product.lua [side]
local gpu = require("gpufunc")

local idiv = gpu.idiv

local THREADS, OWN, DEPTH = 16, 8, 8
local TILE = THREADS * OWN

-- A call's rows, and its columns, are two runs of four. Then neighbouring calls read neighbouring runs.
local function place(thread, n) return idiv(n - 1, 4) * idiv(TILE, 2) + (thread - 1) * 4 + (n - 1) % 4 + 1 end

local multiply = gpu.kernel(function(_, _, a, b, c)
  local y, x = gpu.thread()
  local row, column = gpu.block()
  local top, left, number = (row - 1) * TILE, (column - 1) * TILE, (y - 1) * THREADS + x - 1
  local a_strip, b_strip = gpu.shared({ DEPTH, TILE + 4 }, "f32"), gpu.shared({ DEPTH, TILE }, "f32")
  local sums = {}
  for i = 1, OWN do
    sums[i] = {}
    for j = 1, OWN do sums[i][j] = 0.0 end
  end
  for done = 0, #b - 1, DEPTH do
    for n = 0, TILE * DEPTH - 1, THREADS * THREADS do
      local i, k = idiv(n + number, DEPTH) + 1, number % DEPTH + 1
      a_strip[k][i] = a[top + i][done + k]
      local l, j = idiv(n + number, TILE) + 1, number % TILE + 1
      b_strip[l][j] = b[done + l][left + j]
    end
    gpu.barrier()
    for k = 1, DEPTH do
      local from_a, from_b = {}, {}
      for n = 1, OWN do from_a[n], from_b[n] = a_strip[k][place(y, n)], b_strip[k][place(x, n)] end
      for i = 1, OWN do
        for j = 1, OWN do sums[i][j] = sums[i][j] + from_a[i] * from_b[j] end
      end
    end
    gpu.barrier()
  end
  for i = 1, OWN do
    for j = 1, OWN do c[top + place(y, i)][left + place(x, j)] = sums[i][j] end
  end
end, { block = { THREADS, THREADS } })

---The sides of the result are multiples of TILE, and the other is one of DEPTH.
local function product(a, b)
  local c = gpu.empty({ #a, b.shape[2] }, "f32")
  multiply:launch({ idiv(#a, OWN), idiv(b.shape[2], OWN) }, a, b, c)
  return c
end

if ... == "examples.tiled_product" then return product end

local n = math.ceil(tonumber(arg[1] or 1024) / TILE) * TILE
local a, b = gpu.rand({ n, n }, "f32"), gpu.rand({ n, n }, "f32")
assert(gpu.abs(product(a, b) - gpu.matmul(a, b)):max() < 1e-5 * n, "the product differs from matmul's")

local start = gpu.clock()
product(a, b)
print(("%d x %d on %s: %.1f GFLOP/s"):format(n, n, gpu.device(), 2 * n ^ 3 / (gpu.clock() - start) / 1e9))
