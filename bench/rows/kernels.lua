-- Stencils and explicit kernels.
local d2q9 = require("bench.d2q9")
local gpu = require("gpufunc")
local grid = require("gpufunc.grid")
local measure = require("bench.measure")

local N, S = measure.sizes()
local LATTICE, BODIES, TILE = 4096, 1 << 17, 1024

local function heat(at)
  return at(0, 0) + 0.1 * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0))
end

local function saxpy(x, y) return 2.5 * x + y end

local saxpy_kernel = gpu.kernel(function(i, out, x, y) out[i] = 2.5 * x[i] + y[i] end)

local function new_lattice()
  local g = grid.new({ LATTICE, LATTICE })
  for _, name in ipairs({ "f", "next" }) do
    g:add(name, { components = 9, dtype = "f32" }):assign(measure.random(g:field(name).shape))
  end
  return g
end

local function accelerations(mode)
  return function(x, y, z, mass)
    return gpu.map(gpu.func(function(px, py, pz)
      local ax, ay, az = 0, 0, 0
      for j = 1, #mass do
        local dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
        local inverse = 1 / math.sqrt(0.01 + dx * dx + dy * dy + dz * dz)
        local pull = mass[j] * inverse * inverse * inverse
        ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
      end
      return ax, ay, az
    end, { math = mode }), x, y, z)
  end
end

local function accelerations_by_hand(is_fast)
  local kernel
  return function(x, y, z, mass)
    if not kernel then
      local file <close> = assert(io.open("bench/nbody.cu"))
      kernel = gpu.cuda_kernel(file:read("a"), ("accelerate<%s, %d>"):format(is_fast, TILE))
    end
    local ax, ay, az = gpu.empty(#x, "f32"), gpu.empty(#x, "f32"), gpu.empty(#x, "f32")
    kernel:launch({ grid = #x // TILE, block = TILE }, x, y, z, mass, ax, ay, az, #x)
    return ax, ay, az
  end
end

local function on_both_devices()
  local x, y = measure.random({ N }), measure.random({ N })
  return x:to("opencl"), y:to("opencl"), x, y
end

local COLUMNS = { { BODIES }, { BODIES }, { BODIES }, { BODIES } }

return {
  { name = "heat", title = "periodic 5-point heat step", cpu = true, shapes = { { S, S } }, moved = 2 * N, target = 1.1,
    run = function(u) return u:stencil(heat, { boundary = "periodic" }):eval() end },
  { name = "d2q9", title = "D2Q9 lattice Boltzmann step", inputs = new_lattice, moved = 18 * LATTICE * LATTICE,
    copy_target = 0.85,
    run = function(g)
      g:run(d2q9.step, g:field("f"), g:field("next"), 1.2)
    end },
  { name = "saxpy_kernel", title = "saxpy as a gpu.kernel", shapes = { { N }, { N } }, moved = 3 * N,
    run = function(x, y)
      local out = gpu.empty(N, "f32")
      saxpy_kernel:launch(N, out, x, y)
      return out
    end,
    rival = { name = "map", target = 0.9, run = function(x, y) return x:map(saxpy, y) end } },
  { name = "saxpy_opencl", title = "saxpy on OpenCL", inputs = on_both_devices, moved = 3 * N, cuda = true,
    run = function(x, y) return x:map(saxpy, y) end,
    rival = { name = "on CUDA", target = 0.9, cuda = true, run = function(_, _, x, y) return x:map(saxpy, y) end } },
  { name = "nbody", title = "n-body accelerations", shapes = COLUMNS, calls = 2, run = accelerations("default"),
    rival = { name = "CUDA C", target = 0.95, cuda = true, agrees = true, run = accelerations_by_hand(false) } },
  { name = "nbody_fast", title = "n-body accelerations with fast math", shapes = COLUMNS, calls = 2,
    run = accelerations("fast"),
    rival = { name = "CUDA C", target = 0.95, cuda = true, agrees = true, run = accelerations_by_hand(true) } },
}
