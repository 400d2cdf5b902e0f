-- Usage: soak.lua OPERATIONS [KERNELS]
-- Runs mixed operations on the default device, checks their answers, and fails if memory grows. It
-- never calls the collector between its measurements. KERNELS distinct kernels are compiled on the way.
local gpu = require("gpufunc")
local rng = require("spec.support.rng")(1)

local OPERATIONS, KERNELS, ROUNDS = math.tointeger(tonumber(arg[1])), tonumber(arg[2]) or 0, 10

local scale = 1
local square = gpu.func("a, b", "a * a * b")
local reverse = gpu.kernel(function(i, from, to) to[#to + 1 - i] = from[i] end)
local function sides(at) return at(-1) + at(1) end
local function add(a, b) return a + b end

-- Each is given the numbers 1 to n, and returns an answer and what it should be.
local WORK = {
  function(x, n) return (x * 2 + 1)[n], 2 * n + 1 end,
  function(x, n) return x:sum(), n * (n + 1) / 2 end,
  function(x, n) return x:cumsum(1)[n], x:reduce(add, 0.0) end,
  function(x, n)
    scale = scale + 1
    return x:map(function(v) return v * scale end)[n], n * scale
  end,
  function(x, n) return x:map(load("return function(v) return v + 1 end")())[n], n + 1 end,
  function(x, n) return gpu.func("x + k", { env = { k = n } })(x)[1], n + 1 end,
  function(x, n) return square:grad()(x, 3.0)[n], 6 * n end,
  function(x, n) return x:stencil(sides, { boundary = "periodic" })[1], n + 2 end,
  function(x, n) return #x:compress(x:gt(2)), n - 2 end,
  function(x, n) return gpu.concat({ x, x }):roll(1)[1], n end,
  function(x, n) return gpu.fromdlpack(x:todlpack()):to("cpu"):totable()[n], n end,
  function(x) return gpu.rand(#x):lt(1):all(), true end,
  function(x, n)
    local out <close> = gpu.empty(n)
    reverse:launch(n, x, out)
    return out[1], n
  end,
  function(x)
    local earlier = x + 1
    x[1] = 5
    x:apply(function(v) return v * 2 end)
    return earlier[1] + x[1], 12
  end,
  function(x)
    x:map(function(v) return assert(v < 2) and v end)
    return pcall(gpu.synchronize), false
  end,
  function(x) return pcall(x.reshape, x, { 0 }), false end,
}

local function resident_bytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmRSS:%s*(%d+)") * 1024
end

local function measure(round)
  collectgarbage()
  collectgarbage()
  local now = gpu.stats()
  now.resident, now.lua = resident_bytes(), collectgarbage("count") * 1024
  now.kernels = now.compiles + now.disk_hits
  print(("%2d/%d: %9d launches, %5d kernels, %6.1f MiB resident, %4.1f Lua's, %5.1f pooled, %d bytes in use"):format(
    round, ROUNDS, now.launches, now.kernels, now.resident / 2 ^ 20, now.lua / 2 ^ 20, now.bytes_pooled / 2 ^ 20,
    now.bytes_in_use))
  return now
end

local distinct, halfway, last = 0, nil, nil
for round = 1, ROUNDS do
  for _ = 1, OPERATIONS // ROUNDS // 2 do -- making the operand is an operation too
    local n, which = rng:integer(3, 1 << rng:integer(2, 12)), rng:integer(1, #WORK)
    local answer, expected = WORK[which](gpu.arange(1.0, n), n)
    if answer ~= expected then error(("operation %d on %d elements: %s for %s"):format(which, n, answer, expected)) end
  end
  for _ = 1, KERNELS // ROUNDS do
    distinct = distinct + 1
    assert(gpu.array({ 1 }):map("x + " .. distinct)[1] == distinct + 1)
  end
  last = measure(round)
  if round == ROUNDS // 2 then halfway = last end
end

assert(last.resident < halfway.resident * 1.1 + (8 << 20), "the process grew")
assert(last.lua < halfway.lua * 1.1 + (1 << 20), "Lua's heap grew")
assert(last.bytes_in_use <= halfway.bytes_in_use + (1 << 20), "arrays were not freed")
assert(last.kernels - halfway.kernels <= (KERNELS > 0 and KERNELS or 10), "the same work keeps building kernels")
print("flat on " .. gpu.device())
