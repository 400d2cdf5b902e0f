-- Cooperative kernels, beside the same algorithms in cooperative.cu.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local product = require("examples.tiled_product")

local N, S = measure.sizes()
local SIDE, BODIES, BODY_TILE, BINS, COUNTING_THREADS, TILE, TILE_ROWS = 4096, 1 << 17, 1024, 256, 1 << 18, 32, 8

local accelerate = gpu.kernel(function(i, x, y, z, mass, ax, ay, az)
  local t, tile = gpu.thread(), gpu.shared({ BODY_TILE, 4 }, "f32")
  local px, py, pz, sx, sy, sz = x[i], y[i], z[i], 0, 0, 0
  for done = 0, #x - 1, BODY_TILE do
    local j, own = done + t, tile[t]
    own[1], own[2], own[3], own[4] = x[j], y[j], z[j], mass[j]
    gpu.barrier()
    for k = 1, BODY_TILE do
      local body = tile[k]
      local dx, dy, dz = body[1] - px, body[2] - py, body[3] - pz
      local inverse = 1 / math.sqrt(0.01 + dx * dx + dy * dy + dz * dz)
      local pull = body[4] * inverse * inverse * inverse
      sx, sy, sz = sx + pull * dx, sy + pull * dy, sz + pull * dz
    end
    gpu.barrier()
  end
  ax[i], ay[i], az[i] = sx, sy, sz
end, { block = { BODY_TILE }, math = "fast" })

local count = gpu.kernel(function(i, bytes, counts)
  local t, own = gpu.thread(), gpu.shared(BINS, "i32")
  for j = i, #bytes, COUNTING_THREADS do gpu.atomic_add(own, bytes[j] + 1, 1) end
  gpu.barrier()
  gpu.atomic_add(counts, t, own[t])
end, { block = { BINS } })

local transpose = gpu.kernel(function(_, _, from, to)
  local y, x = gpu.thread()
  local row, column = gpu.block()
  local top, left, tile = (row - 1) * TILE, (column - 1) * TILE, gpu.shared({ TILE, TILE + 1 }, "f32")
  for k = 0, TILE - 1, TILE_ROWS do tile[y + k][x] = from[top + y + k][left + x] end
  gpu.barrier()
  for k = 0, TILE - 1, TILE_ROWS do to[left + y + k][top + x] = tile[x][y + k] end
end, { block = { TILE_ROWS, TILE } })

local function by_hand(path, name, target, launch)
  local kernel
  return { name = "CUDA C", target = target, cuda = true, agrees = true, run = function(...)
    if not kernel then
      local file <close> = assert(io.open(path))
      kernel = gpu.cuda_kernel(file:read("a"), name)
    end
    return launch(kernel, ...)
  end }
end

local function three_like(x) return gpu.empty(#x, "f32"), gpu.empty(#x, "f32"), gpu.empty(#x, "f32") end

return {
  { name = "tiled_product", title = "f32 product of 4096², with register tiles", calls = 3, run = product,
    shapes = { { SIDE, SIDE }, { SIDE, SIDE } },
    rival = by_hand("bench/cooperative.cu", "multiply", 0.9, function(kernel, a, b)
      local c = gpu.empty({ SIDE, SIDE }, "f32")
      kernel:launch({ grid = { SIDE // 128, SIDE // 128 }, block = 256 }, a, b, c, SIDE, SIDE)
      return c
    end) },
  { name = "tiled_nbody", title = "tiled n-body accelerations with fast math", calls = 2,
    shapes = { { BODIES }, { BODIES }, { BODIES }, { BODIES } },
    run = function(x, y, z, mass)
      local ax, ay, az = three_like(x)
      accelerate:launch(#x, x, y, z, mass, ax, ay, az)
      return ax
    end,
    rival = by_hand("bench/nbody.cu", "accelerate<true, 1024>", 0.97, function(kernel, x, y, z, mass)
      local ax, ay, az = three_like(x)
      kernel:launch({ grid = #x // BODY_TILE, block = BODY_TILE }, x, y, z, mass, ax, ay, az, #x)
      return ax
    end) },
  { name = "shared_histogram", title = "histogram of bytes in shared memory",
    inputs = function() return gpu.randint(0, 255, N, "u8"):eval() end,
    run = function(bytes)
      local counts = gpu.zeros(BINS, "i32")
      count:launch(COUNTING_THREADS, bytes, counts)
      return counts
    end,
    rival = by_hand("bench/cooperative.cu", "count", 0.95, function(kernel, bytes)
      local counts = gpu.zeros(BINS, "i32")
      kernel:launch({ grid = COUNTING_THREADS // BINS, block = BINS }, bytes, counts, #bytes)
      return counts
    end) },
  { name = "tiled_transpose", title = "transpose through shared memory", shapes = { { S, S } }, moved = 2 * N,
    run = function(from)
      local to = gpu.empty({ S, S }, "f32")
      transpose:launch({ S // TILE * TILE_ROWS, S }, from, to)
      return to
    end,
    rival = by_hand("bench/cooperative.cu", "transpose", 0.95, function(kernel, from)
      local to = gpu.empty({ S, S }, "f32")
      kernel:launch({ grid = { S // TILE, S // TILE }, block = { TILE, TILE_ROWS } }, from, to, S)
      return to
    end) },
}
