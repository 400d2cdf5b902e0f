-- Functions to differentiate, in plain style and for any sizes. bench/rows/training.py has the peers' side.
local gpu = require("gpufunc")

local training = {}

local function rectified(v, bias) return math.max(v + bias, 0) end

local function outputs_of(layers, x)
  for i = 1, #layers - 1 do
    x = gpu.matmul(x, layers[i].weights):map(rectified, layers[i].bias)
  end
  return gpu.matmul(x, layers[#layers].weights) + layers[#layers].bias
end

function training.cross_entropy(layers, x, shares)
  local scores = outputs_of(layers, x)
  scores = scores - gpu.detach(scores:max(2, { keepdims = true }))
  return -(shares * (scores - gpu.log(gpu.exp(scores):sum(2, { keepdims = true })))):sum() / #x
end

---This is a 0-d array, as the peers' is. A Lua number would make the host wait in the middle of each step.
function training.squared_error(layers, x, y) return ((outputs_of(layers, x) - y) ^ 2):mean({ 1, 2 }) end

local function advance(u, before, speed, steps)
  for _ = 1, steps do
    local around = u:roll(1, 1) + u:roll(-1, 1) + u:roll(1, 2) + u:roll(-1, 2)
    u, before = 2 * u - before + 0.1 * speed * speed * (around - 4 * u), u
  end
  return u, before
end

function training.wave(speed, start, steps) return (advance(start, start, speed, steps) ^ 2):mean() end

function training.checkpointed_wave(speed, start, steps, stride)
  local u, before = start, start
  for first = 1, steps, stride do
    u, before = gpu.checkpoint(advance)(u, before, speed, math.min(stride, steps - first + 1))
  end
  return (u ^ 2):mean()
end

---Each element follows y' = f(y), where f is a network with a row of three weights for each hidden unit.
function training.neural_odes(weights, starts, steps)
  local units, h = #weights, 1 / steps
  local function slope(y)
    local sum = 0.0
    for k = 1, units do
      sum = sum + weights[k][3] * gpu.tanh(weights[k][1] * y - weights[k][2])
    end
    return sum / units
  end
  return (starts:map(function(y)
    for _ = 1, steps do
      local k1 = slope(y)
      local k2 = slope(y + h / 2 * k1)
      local k3 = slope(y + h / 2 * k2)
      y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3))
    end
    return y
  end) ^ 2):mean()
end

return training
