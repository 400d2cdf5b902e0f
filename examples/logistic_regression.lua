-- Fits a logistic regression by gradient descent. Only the loss of one sample is written down: vjp
-- gives its gradient, summed over the samples.
--   lua5.4 examples/logistic_regression.lua [thousands of samples]
local gpu = require("gpufunc")
local act = require("gpufunc.activations")

local count = 1000 * math.floor(tonumber(arg[1] or 500))
local STEPS, RATE = 200, 4.0
local truth = { weights = { 1.5, -2.0, 0.5 }, bias = -0.75 }

local function score(model, features)
  local sum = model.bias
  for i, weight in ipairs(model.weights) do
    sum = sum + weight * features[i]
  end
  return sum
end

gpu.seed(7)
local samples = { features = {} }
for i = 1, #truth.weights do
  samples.features[i] = gpu.randn(count, "f32"):eval()
end
samples.label = gpu.map(function(features) return math.random() < act.sigmoid(score(truth, features)) end,
  samples.features)

local loss = gpu.func(function(model, sample)
  local z = score(model, sample.features)
  return act.softplus(sample.label and -z or z)
end)

local model = { weights = { 0.0, 0.0, 0.0 }, bias = 0.0 }
print(("%d samples on %s"):format(count, gpu.device()))
for step = 0, STEPS - 1 do
  if step % 50 == 0 then print(("step %3d  loss %.5f"):format(step, loss(model, samples):mean())) end
  local gradient = loss:vjp(1 / count, model, samples)
  for i, derivative in ipairs(gradient.weights) do
    model.weights[i] = model.weights[i] - RATE * derivative:item()
  end
  model.bias = model.bias - RATE * gradient.bias:item()
end

local function report(name, fitted, true_value)
  print(("%-9s %7.3f  (true %5.2f)"):format(name, fitted, true_value))
  assert(math.abs(fitted - true_value) < 20 / math.sqrt(count) + 0.01, "the fit is far from the truth")
end

for i, weight in ipairs(model.weights) do
  report("weight " .. i, weight, truth.weights[i])
end
report("bias", model.bias, truth.bias)
