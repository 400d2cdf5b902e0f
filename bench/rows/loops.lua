-- Work that arithmetic limits: against hand-written CUDA C, and classes against plain numbers.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local scene = require("bench.scene")

local N = measure.sizes()
local SIDE = gpu.device() == "cpu" and 1024 or 4096
local PICTURE = { { SIDE }, { SIDE, 1 } }

local HAND_WRITTEN = [[
extern "C" __global__ void mandelbrot(const float *x, const float *y, float *out, int side) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
  if (column >= side) return;
  float cr = 3 * x[column] - 3.5f, ci = 3 * y[row] - 3, zr = 0, zi = 0;
  int count = 0;
  for (; count < 256 && zr * zr + zi * zi <= 4; count++) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci;
    zr = next;
  }
  out[(size_t)row * side + column] = count;
}

__device__ unsigned long long mix(unsigned long long z) {
  for (int round = 0; round < 8; round++) {
    z += 0x9E3779B97F4A7C15ull;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ z >> 27) * 0x94D049BB133111EBull;
    z ^= z >> 31;
  }
  return z;
}

extern "C" __global__ void hash(const long long *in, long long *out, int pairs) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  ulonglong2 pair = ((const ulonglong2 *)in)[i];
  ((ulonglong2 *)out)[i] = {mix(pair.x), mix(pair.y)};
}]]

local kernels = setmetatable({}, {
  __index = function(made, name)
    made[name] = gpu.cuda_kernel(HAND_WRITTEN, name)
    return made[name]
  end,
})

local mandelbrot = gpu.func(function(x, y)
  local cr, ci, zr, zi = 3 * x - 3.5, 3 * y - 3, 0, 0
  for count = 0, 255 do
    if zr * zr + zi * zi > 4 then return count end
    zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
  end
  return 256
end, { dtype = "f32" })

local Complex = {}
Complex.__index = Complex

local function complex(re, im) return setmetatable({ re = re, im = im }, Complex) end

function Complex.__add(a, b) return complex(a.re + b.re, a.im + b.im) end
function Complex.__mul(a, b) return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re) end
function Complex:norm() return self.re * self.re + self.im * self.im end

local mandelbrot_with_class = gpu.func(function(x, y)
  local c, z = complex(3 * x - 3.5, 3 * y - 3), complex(0, 0)
  for count = 0, 255 do
    if z:norm() > 4 then return count end
    z = z * z + c
  end
  return 256
end, { dtype = "f32" })

local function mandelbrot_by_hand(x, y)
  local out = gpu.empty({ SIDE, SIDE }, "f32")
  kernels.mandelbrot:launch({ grid = { SIDE // 128, SIDE }, block = 128 }, x, y, out, SIDE)
  return out
end

---LuaJIT keeps 64 bits in cdata, through its own library.
local function mix(z, count) return z ~ z >> count end
if jit then
  local bit = require("bit")
  mix = function(z, count) return bit.bxor(z, bit.rshift(z, count)) end
end

---Eight rounds of SplitMix64.
local function hash(z)
  for _ = 1, 8 do
    z = mix(z + 0x9E3779B97F4A7C15, 30) * 0xBF58476D1CE4E5B9
    z = mix(mix(z, 27) * 0x94D049BB133111EB, 31)
  end
  return z
end

local function hash_by_hand(keys)
  local out = gpu.empty(#keys, "i64")
  kernels.hash:launch({ grid = #keys // 512, block = 256 }, keys, out, #keys // 2)
  return out
end

local function mapping(fn)
  return function(x, y) return x:map(fn, y) end
end

local function by_hand(run)
  return { name = "hand-written CUDA C", run = run, target = 0.95, cuda = true, agrees = true }
end

local function with_numbers(fn)
  return { name = "plain numbers", run = mapping(fn), target = 0.95, agrees = true }
end

return {
  { name = "mandelbrot", title = ("Mandelbrot, %d×%d"):format(SIDE, SIDE), cpu = true, host_slack = 0.1,
    shapes = PICTURE, layout = "even", run = mapping(mandelbrot), rival = by_hand(mandelbrot_by_hand) },
  { name = "hash", title = "a 64-bit hash of N/4 integers",
    inputs = function() return gpu.arange(1, N // 4, 1):eval() end,
    run = function(keys) return keys:map(hash) end, rival = by_hand(hash_by_hand) },
  { name = "mandelbrot_class", title = "Mandelbrot with a complex class", shapes = PICTURE,
    layout = "even", run = mapping(mandelbrot_with_class), rival = with_numbers(mandelbrot) },
  { name = "raymarch_class", title = "a ray-marcher with a vector class", shapes = PICTURE,
    layout = "even", run = mapping(scene.with_class), rival = with_numbers(scene.with_numbers) },
  { name = "raymarch_literals", title = "a ray-marcher with a vector class", shapes = PICTURE,
    layout = "even", run = mapping(scene.with_class),
    rival = { name = "plain numbers, the scene as literals", run = mapping(scene.with_literals),
      target = 0.95, agrees = true } },
}
