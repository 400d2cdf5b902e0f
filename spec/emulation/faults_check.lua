-- The emulator accepts correct kernels, and names the fault in each that breaks a rule of CUDA. A
-- fault ends the context, so every kernel runs in a process of its own.
local helpers = require("spec.support.helpers")

---Runs the statements on 4 blocks of 64 threads. `x` has 256 zeros, and `t` is the thread's number.
---Returns the sum of `x`, or the error.
local function outcome(statements)
  local source = ([[__global__ void run(unsigned *x) {
    __shared__ unsigned shared[64];
    const unsigned t = threadIdx.x, b = blockIdx.x;
    %s
  }]]):format(statements)
  return helpers.run_lua(([[
    local gpu = require("gpufunc")
    io.write("outcome: ", (select(2, pcall(function()
      local x, sum = gpu.zeros(256, "u32"), 0
      gpu.cuda_kernel(%q, "run"):launch({ grid = 4, block = 64 }, x)
      for _, value in ipairs(x:totable()) do sum = sum + value end
      return sum
    end))))]]):format(source)):match("outcome: (.*)")
end

local WIDE_READ = [[unsigned y[4];
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(y[0]), "=r"(y[1]), "=r"(y[2]), "=r"(y[3]) : "l"(x + 252));]]

local ROTATION = [[shared[t] = t; __syncthreads();
  const unsigned other = shared[(t + 1) % 64]; __syncthreads();
  shared[t] = other; x[b * 64 + t] = shared[t] * t;]]

local LAST_BLOCK = [[if (t == 0) {
  x[b + 1] = 10; __threadfence();
  if (atomicAdd(x, 1) == 3) { __threadfence(); x[5] = x[1] + x[2] + x[3] + x[4]; }
}]]

local CHAIN = [[volatile unsigned *board = x;
  if (t == 0) {
    while (b > 0 && !board[b - 1]) {}
    board[b] = b > 0 ? 2 * board[b - 1] : 1;
  }]]

local SHUFFLE = "const unsigned other = __shfl_sync(~0u, t, t + 1); x[b * 64 + t] = other == t + 1; __syncthreads();"

-- A correct kernel and its sum; then the faults, each as an edit of its first match, and the message.
local KERNELS = {
  ["a store"] = { "x[b * 64 + t] = 1;", 256,
    { "%+ t", "+ t + 1", "4 bytes at offset 1024 of 1024 bytes of global memory, at block 3, thread 63" },
    { "x%[b", "(x - 1)[b", "out of bounds: 4 bytes at offset -4" },
    { "x%[", "((unsigned *)((char *)x + 2))[", "misaligned" },
    { "= 1", "= x[(b * 64 + t) ^ 1]", "no barrier between" },
  },
  ["a wide read"] = { WIDE_READ, 0,
    { "252", "250", "misaligned access: 16 bytes" },
    { "252", "256", "out of bounds: 16 bytes" },
    { "ld%.global%.v4%.u32", "frobnicate.b32", "could not compile" },
  },
  ["an exchange in shared memory"] = { ROTATION, 4 * 62 * 63 * 64 // 3,
    { "= t; __syncthreads%(%);", "= t;", "a race" },
    { "64%]; __syncthreads%(%);", "64];", "a race: a write of shared memory that others read" },
    { "%% 64", "%% 65", "out of bounds" },
    { "__syncthreads%(%);", "if (t < 40) %0 else %0", "only part of a block reaches a barrier" },
    { "shared%[t%] = t;", "if (t == 63) return; %0", "only part of a block reaches a barrier" },
  },
  ["a sum by the last block"] = { LAST_BLOCK, 4 + 40 + 40,
    { "10; __threadfence%(%);", "10;", "no fence after the write" },
    { "{ __threadfence%(%);", "{", "no fence before the read" },
  },
  ["a wait for an earlier block"] = { CHAIN, 1 + 2 + 4 + 8,
    { "b > 0 && !board%[b %- 1%]", "b < 3 && !board[3]", "a wait for a write that never comes" },
  },
  ["a read that does not wait, before the write"] = { CHAIN:gsub("while.-{}", ""), 1 },
  ["a shuffle"] = { SHUFFLE, 4 * 62,
    { "__shfl", "t %% 2 ? 0 : __shfl", "only part of a warp reaches a shuffle" },
  },
}

describe("the emulator", function()
  for _, title in ipairs(helpers.sorted_keys(KERNELS)) do
    local statements, sum = table.unpack(KERNELS[title])

    it("runs " .. title, function() assert.are.equal(tostring(sum), outcome(statements)) end)

    for _, fault in ipairs({ table.unpack(KERNELS[title], 3) }) do
      local pattern, replacement, message = table.unpack(fault)
      it(("stops %s with %q"):format(title, replacement), function()
        local output = outcome((statements:gsub(pattern, replacement, 1)))
        assert.matches(message, output, 1, true)
      end)
    end
  end
end)
