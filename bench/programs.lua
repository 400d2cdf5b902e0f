-- Whole programs in plain array style, for any sizes. Their inputs lie in 0.5 .. 1.5, and they leave
-- them unchanged. bench/rows/programs.py has the peers' side.
local gpu = require("gpufunc")

local programs = {}

local ALL, INNER, BEFORE, AFTER = {}, { 2, -2 }, { 1, -3 }, { 3, -1 }

function programs.jacobi_1d(start, steps)
  local a, b = start:copy(), start:copy()
  for _ = 1, steps do
    b[{ { 2, -2 } }] = 0.33333 * (a[{ { 1, -3 } }] + a[{ { 2, -2 } }] + a[{ { 3, -1 } }])
    a, b = b, a
  end
  return a
end

function programs.jacobi_2d(start, steps)
  local a, b = start:copy(), start:copy()
  for _ = 1, steps do
    b[{ INNER, INNER }] = 0.2 * (a[{ INNER, INNER }] + a[{ INNER, BEFORE }] + a[{ INNER, AFTER }]
      + a[{ BEFORE, INNER }] + a[{ AFTER, INNER }])
    a, b = b, a
  end
  return a
end

function programs.heat_3d(start, steps)
  local a, b = start:copy(), start:copy()
  for _ = 1, steps do
    local centre = a[{ INNER, INNER, INNER }]
    b[{ INNER, INNER, INNER }] = centre
      + 0.125 * (a[{ AFTER, INNER, INNER }] - 2 * centre + a[{ BEFORE, INNER, INNER }])
      + 0.125 * (a[{ INNER, AFTER, INNER }] - 2 * centre + a[{ INNER, BEFORE, INNER }])
      + 0.125 * (a[{ INNER, INNER, AFTER }] - 2 * centre + a[{ INNER, INNER, BEFORE }])
    a, b = b, a
  end
  return a
end

local function along_x(f) return f[{ INNER, AFTER }] - f[{ INNER, BEFORE }] end
local function along_y(f) return f[{ AFTER, INNER }] - f[{ BEFORE, INNER }] end

local function around(f)
  return f[{ INNER, AFTER }] + f[{ INNER, BEFORE }] + f[{ AFTER, INNER }] + f[{ BEFORE, INNER }]
end

---Flow in a box with a moving lid, by Chorin's projection on a grid of spacing h.
function programs.cavity(model, steps)
  local h, dt, viscosity = 2 / (#model - 1), 0.001, 0.1
  local u, v, p = gpu.zeros_like(model), gpu.zeros_like(model), gpu.zeros_like(model)
  local function moved(f, push)
    local centre = f[{ INNER, INNER }]
    return centre - dt / h * (u[{ INNER, INNER }] * (centre - f[{ INNER, BEFORE }])
      + v[{ INNER, INNER }] * (centre - f[{ BEFORE, INNER }]) + push / 2)
      + viscosity * dt / h ^ 2 * (around(f) - 4 * centre)
  end
  for _ = 1, steps do
    local source = (along_x(u) + along_y(v)) * (h / (2 * dt))
    for _ = 1, 20 do
      p[{ INNER, INNER }] = (around(p) - source) / 4
      p[{ ALL, -1 }] = p[{ ALL, -2 }]
      p[1] = p[2]
      p[{ ALL, 1 }] = p[{ ALL, 2 }]
      p[{ -1 }] = 0
    end
    local next_u, next_v = moved(u, along_x(p)), moved(v, along_y(p))
    u[{ INNER, INNER }] = next_u
    v[{ INNER, INNER }] = next_v
    u[{ -1 }] = 1
  end
  return u
end

---The Thomas algorithm, for a system in each column.
function programs.tridiagonal(off, right)
  local n, ratio, x = #off, gpu.zeros_like(off), gpu.zeros_like(off)
  ratio[1], x[1] = off[1] / 4, right[1] / 4
  for i = 2, n do
    local pivot = 4 - off[i] * ratio[i - 1]
    ratio[i] = off[i] / pivot
    x[i] = (right[i] - off[i] * x[i - 1]) / pivot
  end
  for i = n - 1, 1, -1 do
    x[i] = x[i] - ratio[i] * x[i + 1]
  end
  return x
end

local function laplacian(p)
  local q = gpu.zeros_like(p)
  q[{ INNER, INNER }] = 4 * p[{ INNER, INNER }] - around(p)
  return q
end

function programs.conjugate_gradients(source)
  local x, r = gpu.zeros_like(source), gpu.zeros_like(source)
  r[{ INNER, INNER }] = source[{ INNER, INNER }]
  local p, size = r, (r * r):sum()
  while math.sqrt(size) > 1e-8 do
    local q = laplacian(p)
    local step, before = size / (p * q):sum(), size
    x, r = x + step * p, r - step * q
    size = (r * r):sum()
    p = r + size / before * p
  end
  return x
end

function programs.shortest_paths(lengths)
  local d = lengths ^ 4
  for k = 1, #d do
    d = gpu.minimum(d, d[{ ALL, k }]:unsqueeze(2) + d[k])
  end
  return d
end

function programs.lu(matrix)
  local n = #matrix
  local a = matrix + n * gpu.eye(n, matrix.dtype)
  for k = 1, n - 1 do
    local rest = { k + 1, n }
    a[{ rest, k }] = a[{ rest, k }] / a:get(k, k)
    a[{ rest, rest }] = a[{ rest, rest }] - a[{ rest, k }]:unsqueeze(2) * a[{ k, rest }]
  end
  return a
end

function programs.k_means(points, steps)
  local centres, names = points[{ { 1, 16 } }]:copy(), gpu.arange(1, 16)
  for _ = 1, steps do
    local nearest = ((points:unsqueeze(2) - centres) ^ 2):sum(3):argmin(2)
    local members = names:unsqueeze(2):eq(nearest):astype(points.dtype)
    centres = members:matmul(points) / gpu.maximum(members:sum(2), 1):unsqueeze(2)
  end
  return centres
end

function programs.mandelbrot(x, y, steps)
  local cx, cy = 3 * x - 3.5, 3 * y - 3
  local zx, zy, counts = gpu.zeros_like(x), gpu.zeros_like(x), gpu.zeros_like(x)
  for step = 1, steps do
    local is_inside = (zx * zx + zy * zy):lt(4)
    counts[is_inside] = step
    zx, zy = gpu.where(is_inside, zx * zx - zy * zy + cx, zx), gpu.where(is_inside, 2 * zx * zy + cy, zy)
  end
  return counts
end

function programs.network(x, w1, b1, w2, b2)
  local hidden = gpu.maximum(x:matmul(w1) / #w1 - b1, 0)
  local scores = hidden:matmul(w2) + b2
  local weights = gpu.exp(scores - scores:max(2, { keepdims = true }))
  return weights / weights:sum(2, { keepdims = true })
end

function programs.diagonal(a)
  local trace = 0.0
  for i = 1, #a do
    trace = trace + math.sin(a:get(i, i))
  end
  return a + trace
end

function programs.twenty_operations(x, y)
  for _ = 1, 5 do
    x = gpu.sqrt(x * y + 1) - 0.25
  end
  return x
end

return programs
