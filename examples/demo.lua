-- Maps an ordinary closure over an array, and compares the answer and the time with plain Lua's.
local gpu = require("gpufunc")

local COUNT = 4 * 1024 * 1024
local frequency, decay = 12, 3

local function damped_wave(t)
  return math.exp(-decay * t) * math.sin(frequency * t)
end

-- Lua's only wall clock counts whole seconds, so this counts the calls that fit in one.
local function seconds_per_call(run)
  local second, calls = os.time(), 0
  repeat until os.time() ~= second
  repeat
    run()
    gpu.synchronize()
    calls = calls + 1
  until os.time() > second + 1
  return 1 / calls
end

local times = gpu.linspace(0, 1, COUNT, "f32")
local mapped = times:map(damped_wave):totable()

local inputs, expected = times:totable(), times:totable()
local start = os.clock()
for i = 1, COUNT do
  expected[i] = damped_wave(inputs[i])
end
local interpreted = os.clock() - start

local difference = 0
for i = 1, COUNT do
  local gap = math.abs(mapped[i] - expected[i])
  assert(gap < 1e-5, "the results differ")
  difference = math.max(difference, gap)
end

local compiled = seconds_per_call(function() return times:map(damped_wave) end)
local shown = math.floor(COUNT / 8)
print(("device:    %s"):format(times.device))
print(("result:    f(%.4f) = %.6f; all %d values are within %.1e of Lua's"):format(
  inputs[shown], mapped[shown], COUNT, difference))
print(("plain Lua: %.3f ms"):format(interpreted * 1e3))
print(("gpufunc:   %.3f ms, %.0f times as fast"):format(compiled * 1e3, interpreted / compiled))
