-- Recovers the speed of sound inside a square from waves that have crossed it, by the gradient of a whole
-- simulation. It draws the true speeds, and beside them those that it found, to wave_inversion.png.
--   lua5.4 examples/wave_inversion.lua [side in cells]
local gpu = require("gpufunc")
local optim = require("gpufunc.optim")

local n = math.floor(tonumber(arg[1] or 64))
local SHOTS, BACKGROUND = 6, 0.5 -- speeds are in cells for each step
local steps, period, near, far = 2 * n, n / 2.5, math.floor(n / 8), n - math.floor(n / 8)

local function bump(i, j, row, column, radius) return math.exp(-((i - row) ^ 2 + (j - column) ^ 2) / radius ^ 2) end

local truth = gpu.generate({ n, n }, function(i, j)
  return BACKGROUND + 0.06 * (bump(i, j, 0.4 * n, 0.4 * n, n / 8) - bump(i, j, 0.62 * n, 0.6 * n, n / 9))
end):astype("f32"):eval()

-- Each shot has a field of its own, and a source on a circle.
local sources = gpu.generate({ SHOTS, n, n }, function(shot, i, j)
  local angle = 2 * math.pi * shot / SHOTS
  return bump(i, j, n * (0.5 + 0.36 * math.sin(angle)), n * (0.5 + 0.36 * math.cos(angle)), 1.5)
end):astype("f32"):eval()

local function advance(at, before, speed, push)
  local laplacian = at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1) - 4 * at(0, 0, 0)
  return 2 * at(0, 0, 0) - before + speed * speed * laplacian + push
end

---What two rows and two columns of microphones hear at each step.
local function traces_for(speed)
  local u, before = gpu.zeros_like(sources), gpu.zeros_like(sources)
  local traces = gpu.zeros({ steps, 4, SHOTS, n }, "f32")
  for step = 1, steps do
    local phase = (math.pi * (step / period - 1)) ^ 2
    u, before = u:stencil(advance, { boundary = 0 }, before, speed, sources * ((1 - 2 * phase) * math.exp(-phase))), u
    traces[step][1], traces[step][2] = u[{ {}, near }], u[{ {}, far }]
    traces[step][3], traces[step][4] = u[{ {}, {}, near }], u[{ {}, {}, far }]
  end
  return traces
end

local heard = traces_for(truth)

---The search is over a change to the background, which is smoothed and kept within stable speeds.
local function speed_for(change)
  for _ = 1, 4 do
    change = change:stencil(function(at) return (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1)) / 8 + at(0, 0) / 2 end,
      { boundary = "clamp" })
  end
  return BACKGROUND + 0.15 * gpu.tanh(change)
end

local function misfit(change) return ((traces_for(speed_for(change)) - heard) ^ 2):sum() / (heard ^ 2):sum() end

print(("%d×%d cells and %d steps on %s"):format(n, n, steps, gpu.device()))
local change = gpu.zeros({ n, n }, "f32")
print(("the misfit starts at %.2e"):format(misfit(change)))
local _, least, outcome = optim.lbfgs(gpu.compile(gpu.value_and_grad(misfit)), change, { steps = 30 })
local found = speed_for(change)
local left = math.sqrt(((found - truth) ^ 2):sum() / ((BACKGROUND - truth) ^ 2):sum())
print(("after %d steps it is %.2e, with %.1f%% of the speeds' error left"):format(outcome.steps, least, 100 * left))
assert(left < 0.3, "the speeds were not recovered")

-- Red is fast, and blue is slow.
local shade = (gpu.concat({ truth, found }, 2) - BACKGROUND) / 0.06
gpu.save("wave_inversion.png", gpu.stack({ 1 + gpu.minimum(shade, 0), 1 - 0.8 * shade:abs(),
  1 - gpu.maximum(shade, 0) }, 3))
print("wrote wave_inversion.png")
