local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local SAXPY = [[
extern "C" __global__ void saxpy(float *y, const float *__restrict__ x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}]]

local ONE_WARP = { grid = 1, block = 32 }

describe("a raw CUDA kernel", function()
  it("needs a source and a name", function()
    raises(function() gpu.cuda_kernel(nil, "saxpy") end, "source")
    raises(function() gpu.cuda_kernel(SAXPY) end, "name")
  end)

  it("says why when there is no GPU", function()
    local output = helpers.run_lua(("print(pcall(require('gpufunc').cuda_kernel, %q, 'saxpy'))"):format(SAXPY),
      { env = { CUDA_VISIBLE_DEVICES = "-1", GPUFUNC_DEVICE = "cpu" } })
    assert.matches("^false.*gpufunc:.*cuda:0.*not available", output)
  end)

  helpers.each_device(function(device)
    if not device:find("^cuda") then return end

    it("can include cooperative groups, CUB and the C++ library", function()
      local nvrtc = gpu.info():match("NVRTC: ([^\n]*)/")
      if not helpers.shell(("find -L %s/.. -name warp_reduce.cuh | grep ."):format(helpers.quote(nvrtc))) then
        return pending("the toolkit's headers are not installed")
      end
      local total = gpu.zeros(1, "i32")
      gpu.cuda_kernel([[
        #include <cooperative_groups.h>
        #include <cub/warp/warp_reduce.cuh>
        #include <cuda/std/limits>
        __global__ void add_up(int *total) {
          __shared__ cub::WarpReduce<int>::TempStorage room;
          int rank = cooperative_groups::this_thread_block().thread_rank();
          int sum = cub::WarpReduce<int>(room).Sum(rank);
          if (rank == 0) *total = sum + cuda::std::numeric_limits<signed char>::max();
        }]], "add_up"):launch(ONE_WARP, total)
      same({ 31 * 32 // 2 + 127 }, total)
    end)

    it("takes arrays, views and numbers, and is compiled once #schedule", function()
      local x, y = gpu.array({ 1, 2, 3, 4 }, "f32"), gpu.ones(4, "f32")
      local earlier, saxpy = y * 2, gpu.cuda_kernel(SAXPY, "saxpy")
      helpers.takes("raw", function() saxpy:launch(ONE_WARP, y, x + 1, 2, 4.0) end)
      assert.are.equal(0, helpers.compiles(function()
        gpu.cuda_kernel(SAXPY, "saxpy"):launch({ grid = { 2 }, block = 1 }, y:slice(1, 3, 4), x, 0.5, 2)
        saxpy:launch({ grid = 0, block = 1 }, y, x, 1, 4)
      end))
      same({ { 5.0, 7.0, 9.5, 12.0 }, { 2.0, 2.0, 2.0, 2.0 } }, { y, earlier })
    end)

    it("comes from the disk cache in a second process, with its parameters", function()
      gpu.cuda_kernel(SAXPY, "saxpy")
      local output = helpers.run_lua(([[
        local gpu = require("gpufunc")
        local y = gpu.array({ 1.5 }, "f32")
        gpu.cuda_kernel(%q, "saxpy"):launch({ grid = 1, block = 1 }, y, y, 2, 1)
        print(y[1], gpu.stats().compiles)]]):format(SAXPY))
      assert.are.equal("4.5\t0\n", output)
    end)

    it("may be a template, and take a struct, three axes and much shared memory", function()
      local kernel = gpu.cuda_kernel([[
        struct Line { double slope; long long base; };
        template <class T> __global__ void reverse(T *out, Line line, bool negate) {
          extern __shared__ double room[];
          int i = threadIdx.z * blockDim.y + threadIdx.y;
          room[8000 + i] = line.base + line.slope * i + blockIdx.z;
          __syncthreads();
          out[4 * blockIdx.z + i] = negate ? -room[8003 - i] : room[8003 - i];
        }]], "reverse<short>")
      local out = gpu.zeros(8, "i16")
      local shape = { grid = { 1, 1, 2 }, block = { 1, 2, 2 }, shared = 64 << 10 }
      kernel:launch(shape, out, string.pack("dj", 10, 100), true)
      same({ -130, -120, -110, -100, -131, -121, -111, -101 }, out)
      raises(function() kernel:launch(ONE_WARP, out, "short", true) end, "argument 2", "16 bytes")
    end)

    it("gives NVRTC's log, with the source's own lines", function()
      raises(function() gpu.cuda_kernel("\n__global__ void k() { missing = 1; }", "k") end, "(2)", "missing")
      raises(function() gpu.cuda_kernel(SAXPY, "daxpy") end, "__global__", "daxpy")
    end)

    it("checks its arguments and its shape", function()
      local saxpy, x = gpu.cuda_kernel(SAXPY, "saxpy"), gpu.zeros(4, "f32")
      raises(function() saxpy:launch(ONE_WARP, x, x, 1) end, "takes 4 arguments, got 3")
      raises(function() saxpy:launch(ONE_WARP, x, 1, 1, 4) end, "argument 2", "array")
      raises(function() saxpy:launch(ONE_WARP, x, x, x, 4) end, "argument 3", "number")
      raises(function() saxpy:launch(ONE_WARP, x, x, 1, 0.5) end, "argument 4", "integer")
      raises(function() saxpy:launch(ONE_WARP, x, x, 1, 1 << 31) end, "argument 4", "i32")
      raises(function() saxpy:launch(ONE_WARP, x, gpu.zeros(4), 1, 4) end, "argument 2", "f32", "f64")
      raises(function() saxpy:launch(ONE_WARP, x, x:slice(1, 1, 4, 2), 1, 2) end, "contiguous")
      raises(function() saxpy:launch(ONE_WARP, x, x:to("cpu"), 1, 4) end, "cpu", ":to(")
      raises(function() saxpy:launch(ONE_WARP, x:to("cpu"), x, 1, 4) end, "cpu", ":to(")
      raises(function() saxpy:launch(4, x, x, 1, 4) end, "grid and block")
      raises(function() saxpy:launch({ grid = 1 }, x, x, 1, 4) end, "block")
      raises(function() saxpy:launch({ grid = 1, block = 1, stream = 0 }, x, x, 1, 4) end, "stream")
      raises(function() saxpy:launch({ grid = 1, block = 2048 }, x, x, 1, 4) end, "1024 threads")
      raises(function() saxpy:launch({ grid = { 1, 70000 }, block = 1 }, x, x, 1, 4) end, "65535")
      raises(function() saxpy:launch({ grid = 1, block = 1, shared = 1 << 24 }, x, x, 1, 4) end, "shared memory")
      local wide = gpu.cuda_kernel("__global__ void wide(float4 *x) {}", "wide")
      raises(function() wide:launch(ONE_WARP, x:slice(1, 2, 4)) end, "aligned to 16")
    end)

    it("that faults loses the GPU, says so from then on, and leaves the CPU working #stray", function()
      local output = helpers.run_lua([[
        local gpu = require("gpufunc")
        local x = gpu.array({ 1, 2 }, "i32")
        local stray = gpu.cuda_kernel("__global__ void stray(int *x, long long far) { x[far] = 1; }", "stray")
        stray:launch({ grid = 1, block = 1 }, x, 1 << 44)
        for _, use in ipairs({
          gpu.synchronize, gpu.synchronize,
          function() return x:totable() end,
          function() return x:map("x + 1") end,
          function() return gpu.array({ 1 }) end,
          function() stray:launch({ grid = 1, block = 1 }, x, 0) end,
        }) do
          local _, message = pcall(use)
          assert(tostring(message):find("gpufunc: a kernel faulted on cuda:%d.*lost until the process"), message)
        end
        gpu.device("cpu")
        print(gpu.array({ 1, 2 }):map("x + 1"):sum())
        gpu.synchronize()]])
      assert.are.equal("5\n", output)
    end)
  end)
end)
