-- Builds a kernel of every kind on the default device, without looking at the answers. With the mock
-- driver and a real NVRTC, this shows that the NVRTC accepts them all.
local gpu = require("gpufunc")

local function add(a, b) return a + b end

local function halving(a, b) return a / 2 + b end

local function everything(n)
  local list, total = {}, math.random()
  local function fibonacci(k) return k < 2 and k or fibonacci(k - 1) + fibonacci(k - 2) end
  for i = 1, n // 1 do list[#list + 1] = math.sin(i) ^ n % 3 end
  for _, value in ipairs(list) do total = total + gpu.erf(value) + math.log(value, 2) end
  return total + fibonacci(#list) + (#list << 3) // #list
end

for _, dtype in ipairs({ "u8", "i64", "f16", "bf16", "f32", "f64", "c64" }) do
  local x = gpu.empty({ 512, 1024 }, dtype)
  gpu.synchronize((x * x):eval(), (x:transpose() + 1):eval(), x:sum(), x:sum(1):eval(), x:cumsum(2):eval())
  gpu.synchronize(x:reduce(halving, 0, 2), x:reshape({ 2, -1 }):scan(halving, 0, 2))
end

for _, dtype in ipairs({ "f32", "f64" }) do
  local x, indices = gpu.empty({ 512, 1024 }, dtype), gpu.array({ 1, 2 })
  for _, mode in ipairs({ "default", "exact", "fast" }) do x:map(gpu.func(everything, { math = mode })) end
  local shifted = gpu.exp(x - x:max(2, { keepdims = true }))
  for _, result in ipairs({
    shifted / shifted:sum(2, { keepdims = true }), x:var(2), x:argmax(1), x:reshape({ -1, 4 }):sum(1),
    x:reshape({ -1, 4 }):sum(2), x:reshape(-1):scan(add, 0), x:cumsum(1), x:take(indices, 2), x:roll(1, 1),
    indices:bincount(2, x[1]:slice(1, 1, 2)), gpu.randn(9, dtype), gpu.func("tanh(x) ^ y"):vjp(x, x, 2.5),
    x:stencil(function(at) return at(-1, 0) + at(0, 1) end, { boundary = "periodic" }),
  }) do
    result:eval()
  end
  x:reduce(add, 1)
  x:reduce(math.max, 0)
  gpu.empty(2, "i64"):assign(indices:astype("bf16"))
  x:compress(x[1]:gt(0), 2)
  gpu.synchronize(x:take(indices, 1):eval(), x:reshape({ -1, 16 }):cumsum(2):eval(), x:var(1), x:compress(x:gt(0)))
  gpu.kernel(function(i, a) a[i] = gpu.block_cumsum(a[i]) end, { block = 64 }):launch(1024, x[1])
end

for _, dtype in ipairs({ "u8", "f32", "i64" }) do
  local x = gpu.empty({ 4, 1 << 14 }, dtype)
  gpu.synchronize(x:sort(), x:argsort(), x:sort(1), x:reshape({ -1, 1024 }):argsort(), x:topk(3), x:median(2))
  local points = x:reshape({ -1, 1, 16 })
  gpu.abs(points - points:squeeze(2)):sum(3)
end

for _, dtype in ipairs({ "i32", "i64", "u64", "f32", "f64" }) do
  gpu.kernel(function(i, a)
    a[i] = gpu.atomic_add(a, 1, 1) + gpu.atomic_min(a, 2, i) + gpu.atomic_max(a, 3, i) + gpu.atomic_cas(a, 4, 0, i)
  end):launch(4, gpu.empty(4, dtype))
end

gpu.cuda_kernel("__global__ void set(float *x, int i) { x[i] = 1; }", "set")
  :launch({ grid = 1, block = 1 }, gpu.empty(1, "f32"), 0)

local stats = gpu.stats()
print(("built %d kernels with %s"):format(stats.compiles + stats.disk_hits, gpu.info():match("NVRTC: ([^\n]*)")))
