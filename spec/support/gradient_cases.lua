-- Functions to differentiate, by the row of the table of operations that they check. A case lists the shapes of its
-- arguments: a number stands for a Lua number, and `complex` marks a complex array.
local gpu = require("gpufunc")
local fft, grid, linalg = require("gpufunc.fft"), require("gpufunc.grid"), require("gpufunc.linalg")

local cases = {}

local function case(row, name, shapes, fn, needs)
  cases[#cases + 1] = { row = row, name = name, shapes = shapes, fn = fn, needs = needs }
end

local function complex(shape) return { complex = true, table.unpack(shape) } end

local V, M, SQUARE, CUBE = { 5 }, { 3, 4 }, { 3, 3 }, { 2, 3, 4 }

-- Maps ---------------------------------------------------------------------------------------------

case("map", "operators that broadcast", { M, { 4 }, { 3, 1 } }, function(a, b, c)
  return a * b + c / a - gpu.abs(b) ^ c, -a % 0.7, a // 0.7, (a + 3) ^ 2, 2 ^ a
end)
case("map", "elementwise functions", { V, V }, function(a, b)
  return gpu.tanh(a) * gpu.exp(b), gpu.hypot(a, b), gpu.atan2(a, b), gpu.lgamma(a + 2), gpu.erf(a):sin(),
    gpu.where(a:gt(0), gpu.sqrt(a), b), gpu.maximum(a, b), gpu.clamp(a, -1, b * b)
end)
case("map", "Lua numbers", { V, 1, 1 }, function(x, s, t)
  local norm = math.sqrt((x * x):sum())
  return x / norm + x[3] * x, (x + 2) ^ s, s ^ t * math.sin(s) % 0.3, math.max(s, t) * math.log(s + 1, t + 1),
    (rawget(math, "atan2") or math.atan)(s, t) + math.fmod(3 * s, t) + select(2, math.modf(5 * t)),
    gpu.where(x:gt(0), s, x)
end)
case("map", "captured numbers, tables and arrays", { V, 1, { 4 } }, function(x, s, w)
  local scaled = { s * 2, s * s, 3.0 }
  return x:map(function(v) return math.sin(v * s) * w[2] + w[v > 0 and 1 or 3] * scaled[v > 1 and 1 or 2] end),
    gpu.generate(4, function(i) return x[i + 1] * x[i] end)
end)
case("map", "records and several results", { V, V }, function(a, b)
  local record, other = gpu.map(function(p) return { sum = p.a + p.b, product = p.a * p.b }, p.a / p.b, p.a > 0 end,
    { a = a, b = b })
  return record.product, other
end)
case("map", "loops, tables and recursion in an element", { V, { 6 }, 1 }, function(x, w, rate)
  local function power(v, n) return n == 0 and 1.0 or v * power(v, n - 1) end
  return x:map(function(v)
    local history, n = {}, math.floor(math.abs(v) * 6)
    for i = 1, n do
      v = v + rate * 0.1 * math.sin(v * w[i % 6 + 1])
      history[i] = v
    end
    while v * v < 9 do v = v * 1.3 + w[1] * 0.01 end
    return v + history[n // 2] + power(w[2], n % 4)
  end)
end)
case("map", "map_rows", { M, { 3 } }, function(x, scale)
  return gpu.map_rows(function(row, s)
    table.sort(row)
    return { row[1] * s, row[2] * row[4] }
  end, x, scale)
end)
case("map", "views", { CUBE }, function(x)
  return x:transpose({ 3, 1, 2 }):reshape({ 6, 4 }) ^ 2, x[{ 2, { 3, 1, -2 } }] * x[1][2], x:flip() * x,
    x:diagonal(1):sin(), x:select(2, 2):unsqueeze(1):broadcast_to({ 3, 2, 4 }) ^ 3, x:roll(1, 3) * x:roll(-5)
end)
case("map", "copies and joins", { M, M }, function(a, b)
  return gpu.concat({ a, b:copy(), a }, -1) ^ 2, gpu.stack({ a, b }, 2):cos(), (a:tril() * b:triu(1) + a):diff() ^ 2,
    a:pad({ { 1, 2 }, { 2, 0 } }, { "reflect", 0.5 }) ^ 2, a:to("cpu"):sin():to(a.device), gpu.array(a) * b
end)
case("map", "arrays made of numbers, and back", { { 2, 2 }, 1 }, function(x, s)
  local rows = x:totable()
  return gpu.array({ { rows[1][2] * s, 1 }, { s, x:get(2, 1) } }) ^ 2, gpu.full(3, s) * x[1]:sum(),
    gpu.linspace(s, s * s + 2, 4) ^ 2, x[{ { 1, 1 }, 2 }]:item() ^ 3
end)
case("map", "complex numbers", { complex(V), V }, function(z, x)
  local total = z:sum()
  return z * z + x, gpu.exp(z) / z, gpu.abs(z) * gpu.angle(z), gpu.conj(z) * total, gpu.complex(x, x * x) * z,
    gpu.abs(total * z[2]), x:map(function(v) return v * z[1] end)
end)
case("map", "f:grad and f:vjp", { V, 1 }, function(x, s)
  local f = gpu.func(function(v, a) return math.sin(v * a) * v end)
  return f:grad()(x, s), f:grad(2)(x[1], s), f:vjp(x * x, x, s)
end)

case("take", "indices and masks", { M }, function(x)
  local order = gpu.array({ 3, 1, 3, 3, 2 })
  return x:take(order, 2) ^ 2, x[order]:sin(), x[x:gt(0)] ^ 3, x[{ order, order }] ^ 2, x:transpose():take(order),
    x:take_along(gpu.array({ { 1, 1 }, { 4, 2 }, { 3, 3 } })) ^ 2,
      x:flip(2):compress(gpu.array({ true, false, true }), 1)
end)
case("take", "a complex array", { complex(V) }, function(z) return z:flip():take(gpu.array({ 2, 2, 5 })) ^ 2 end)

-- Writes -------------------------------------------------------------------------------------------

case("write", "assignments", { M, 1 }, function(x, s)
  local y = gpu.zeros({ 3, 4 })
  local row = y[2]
  y[{ {}, { 2, 3 } }] = x[{ {}, { 1, 2 } }] ^ 2
  local early = y * y
  y[1] = y[2] * y[3]
  y[1], y[3] = y[3], y[1]
  y:set(2, 2, s * x:get(1, 1))
  y[{ 3, { 3 } }] = 0
  y[{ {}, 4 }] = { s, 2, s * s }
  y[{ {}, { 2 } }] = y[{ {}, { 1, 3 } }] * s
  return early, row * row, y:apply(function(v, u) return v * u + s end, x)
end)
case("write", "a sweep over elements", { V }, function(x)
  local y = x:copy()
  for i = 2, #y do y[i] = y[i] * math.cos(y[i - 1]) end
  return y
end)
case("write", "masks, put and add_at", { V, V }, function(x, v)
  local a, b, c, d, order = x * 1, x * 1, x * x, x * x, gpu.array({ 2, 5, 2, 1, 2 })
  a[a:lt(0)] = v[1]
  b[v:gt(0)] = (v * v)[v:gt(0)]
  return a * a, b * b, c:put(order, v) * x, d:add_at(order, v * x) ^ 2, order:bincount(5, v) ^ 2,
    gpu.zeros({ 2, 5 }):add_at({ 2, 2 }, x[1], 2) ^ 2, (x:histogram(3, { range = { -2, 2 }, weights = v * v }))
end)

local move = gpu.kernel(function(i, position, velocity, total, dt)
  velocity[i] = velocity[i] - dt * math.sin(position[i])
  if position[i] > 0 then position[i] = position[i] + dt * velocity[i] ^ 2 end
  gpu.atomic_add(total, i % 2 + 1, position[i] * velocity[i])
end)
case("write", "kernels", { V, V, 1 }, function(x, v, dt)
  local position, velocity, total = x:copy(), v:copy(), x[{ { 1, 2 } }] * 2
  for _ = 1, 2 do move:launch(4, position, velocity, total, dt) end
  return position, velocity, total ^ 2
end)

local diffuse = gpu.kernel(function(i, j, u, next, rate)
  next[i][j] = u[i][j] + rate * (u[i - 1][j] * u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j])
end)
case("write", "the steps of a grid", { M, 1 }, function(start, rate)
  local g = grid.new({ 3, 4 }, { periodic = true })
  g:add("u")
  g:add("next")
  g:interior("u"):assign(start)
  for _ = 1, 3 do
    g:sync("u")
    g:run(diffuse, g:field("u"), g:field("next"), rate * 0.1)
    g:swap("u", "next")
  end
  return g:interior("u")
end)

-- Stencils -----------------------------------------------------------------------------------------

for _, boundary in ipairs({ "periodic", "clamp", "reflect", 0.5, { "reflect", 2.0 } }) do
  local name = type(boundary) == "table" and "two boundaries" or "the boundary " .. boundary
  case("stencil", name, { M, M }, function(u, c)
    return u:stencil(function(at, k) return at(0, 0) * at(1, -2) + k * math.sin(at(-1, 0)) * at(0, 1) end,
      { boundary = boundary }, c)
  end)
end
case("stencil", "a record, offsets from data, and a boundary that varies", { V, V, 1 }, function(u, v, edge)
  return gpu.stencil({ u = u, v = v }, function(at) return at(1).u * at(at(0).u > 0 and 2 or -1).v end,
    { boundary = edge })
end)

-- Reductions and scans -----------------------------------------------------------------------------

for _, name in ipairs({ "sum", "mean", "prod", "min", "max", "var", "std" }) do
  case("reduce", name, { CUBE }, function(x)
    return x[name](x) ^ 2, x[name](x, 2) ^ 2, x[name](x:transpose(), { -1, 1 }, { keepdims = true }) ^ 2
  end)
end
case("reduce", "options", { M }, function(x)
  local holed = gpu.where(gpu.eye(4)[{ { 1, 3 } }]:eq(1), 0 / 0, x)
  return x:var(1, { ddof = 1 }), x:std({ ddof = 1 }), (x * x):sum_to({ 3, 1 }), holed:mean(2, { skipnan = true }) ^ 2,
    holed:max({ skipnan = true }), linalg.norm(x), linalg.norm(x, 1)
end)
case("reduce", "a product with zeros", { M }, function(x)
  local fixed = gpu.array({ { 1, 0, 1, 1 }, { 0, 1, 0, 1 }, { 1, 1, 1, 1 } })
  return (x * fixed):prod(2), (x * fixed):cumprod(2)
end)
case("reduce", "complex numbers", { complex(M) }, function(z)
  return z:prod(1), z:mean() * z:prod(), z:var(2), z:cumprod(2)
end)
case("reduce", "a custom function", { M, 1, V }, function(x, s, w)
  return x:reduce(function(a, b) return a * 0.5 * w[2] + math.sin(b * s + a) end, s, 2),
    x:reduce(function(a, b) return math.max(a, b) end, -math.huge) ^ 2
end)
case("scan", "built in", { M }, function(x) return x:cumsum(1) ^ 2, x:cumsum() ^ 2, x:cumprod(-1), x:cumprod() end)
case("scan", "a custom function", { M, 1 }, function(x, s)
  return x:scan(function(a, b) return s * 0.5 * a + b * b end, 0.5, 1),
    x:scan(function(a, b) return math.cos(a) * b end, s)
end)

-- Order --------------------------------------------------------------------------------------------

case("sort", "sorts and quantiles", { M }, function(x)
  return x:sort() ^ 2, x:sort(1, { descending = true }):sin(), x:median(2) ^ 2, x:quantile({ 0.2, 0.7 }) ^ 2,
    x:unique() ^ 3
end)
case("top", "topk", { M }, function(x) return x:topk(2) ^ 2, x:topk(1, 1, { smallest = true }) ^ 3 end)
case("select", "the median of a long line", { V }, function(x)
  return (gpu.linspace(-1000, 1000, 4000):unsqueeze(2) + x):median() ^ 2
end)

-- Products -----------------------------------------------------------------------------------------

case("product", "matrices, vectors and batches", { M, { 4, 2 }, { 4 }, CUBE }, function(a, b, v, batch)
  return a:matmul(b) ^ 2, gpu.matmul(a, v) ^ 2, gpu.matmul(v, b) ^ 2, gpu.matmul(v, v), gpu.matmul(batch, b) ^ 2,
    gpu.matmul(a:transpose(), batch), gpu.matmul(batch, v) ^ 2
end)
case("product", "complex matrices", { complex(M), { 4, 2 }, complex({ 2 }) }, function(a, b, v)
  return gpu.matmul(gpu.matmul(a, b), v) ^ 2
end)
case("product", "einsum and pairwise forms", { M, CUBE, SQUARE }, function(a, b, c)
  return gpu.einsum("ij,kij,il->kl", a, b, c), gpu.einsum("ii", c * c), ((a:unsqueeze(2) - a * a) ^ 2):sum(3)
end)

-- Linear algebra and Fourier transforms ------------------------------------------------------------

local function adjoint(x) return gpu.conj(x):transpose(x.ndim == 2 and { 2, 1 } or { 1, 3, 2 }) end

for kind, shaped in pairs({ real = function(shape) return shape end, complex = complex }) do
  local function factor(name, shapes, fn)
    for i, shape in ipairs(shapes) do shapes[i] = shaped(shape) end
    case("factor", name .. " of " .. kind .. " matrices", shapes, fn, "OpenBLAS")
  end
  local function dominant(a) return a + 5 * gpu.eye(3) end
  factor("solve, inv and det", { { 2, 3, 3 }, { 3 }, { 3, 2 } }, function(a, v, b)
    a = dominant(a)
    return linalg.solve(a, v), linalg.solve(a[1], b), linalg.inv(a), linalg.det(a) / 100,
      linalg.solve_triangular(a, b), linalg.solve_triangular(a[2], v, { lower = true })
  end)
  factor("cholesky and eigh", { { 2, 3, 3 } }, function(a)
    local values, vectors = linalg.eigh(a)
    return linalg.cholesky(dominant(a)), values, gpu.matmul(vectors * gpu.array({ 1.0, 3.0, 4.0 }), adjoint(vectors))
  end)
  factor("qr, svd and lstsq", { { 4, 3 }, { 2, 4 }, { 4 } }, function(tall, wide, b)
    local function polar(a)
      local u, s, vh = linalg.svd(a)
      return gpu.matmul(u * gpu.sqrt(s), vh) + s:sum()
    end
    local q, r = linalg.qr(tall)
    return q, r, polar(tall), polar(wide), linalg.lstsq(tall, b), linalg.lstsq(wide, b[{ { 1, 2 } }]), linalg.qr(wide)
  end)
end

case("fourier", "complex transforms", { complex(M), M }, function(z, x)
  return fft.fft(z) ^ 2, fft.ifft(z * z, { 1, 2 }), fft.fftshift(fft.fft(x * x, 1))
end, "FFTW")
case("fourier", "real transforms", { M, complex(SQUARE) }, function(x, z)
  return fft.rfft(x * x), fft.rfft(x, { 2, 1 }) ^ 2, fft.irfft(z, 4, { 1, 2 }) ^ 2, fft.irfft(z * z, 5),
    fft.irfft(z, 7, 1)
end, "FFTW")

return cases
