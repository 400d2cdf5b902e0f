-- Fills the default device until it really refuses, and checks that nothing is lost and that it works
-- again afterwards. It takes all of the device's memory, so run it alone.
local gpu = require("gpufunc")

if gpu.device() == "cpu" then return print("not filling the host's memory") end

local COUNT = 1 << 20
local kept, hoard = gpu.arange(1, COUNT):eval(), {}

local function is_refused(...)
  local ok, message = pcall(...)
  assert(ok or message:find("gpufunc: .*memory"), message)
  return not ok
end

local function fill()
  local bytes = 0
  for bits = 34, 10, -4 do
    while not is_refused(function() hoard[#hoard + 1] = gpu.empty(1 << bits, "u8") end) do
      bytes = bytes + (1 << bits)
    end
  end
  return bytes
end

local function needs_local_memory(n)
  local list = {}
  for i = 1, n % 200 do list[i] = i end
  return #list
end

local held, deferred = fill(), kept * 2
assert(is_refused(deferred.eval, deferred))
is_refused(kept.sum, kept) -- these need little, and may succeed
is_refused(kept.map, kept:slice(1, 1, 9), needs_local_memory)
is_refused(gpu.synchronize)
assert(kept[7] == 7)

hoard = {} -- and the collector is not called
assert(deferred[COUNT] == 2 * COUNT and kept:sum() == COUNT * (COUNT + 1) // 2)
assert(kept:map(needs_local_memory)[199] == 199)
assert(fill() > held * 0.9, "the memory did not come back")
print(("filled %s with %d MiB, twice"):format(gpu.device(), held >> 20))
