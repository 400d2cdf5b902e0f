-- Trains a small network on samples that are split over the ranks. Each rank takes the gradient of its share, and
-- all apply the sum. Rank 1 then repeats the training alone, and compares.
--   mpirun -n 4 lua5.4 examples/data_parallel.lua [samples]
local gpu = require("gpufunc")
local world = require("gpufunc.mpi").world()

local count = math.floor(tonumber(arg[1] or 4096))
assert(count >= world.size, "there must be at least as many samples as ranks")

local HIDDEN, STEPS, RATE = 16, 200, 0.1

local inputs, targets, start
if world.rank == 1 then
  gpu.seed(1)
  inputs = 2 * gpu.rand({ count, 2 }) - 1
  targets = gpu.map(function(x, y) return math.sin(2 * x) + 0.5 * y end, inputs:unbind(2)):unsqueeze(2)
  start = { w1 = gpu.randn({ 2, HIDDEN }), b1 = gpu.zeros(HIDDEN), w2 = gpu.randn({ HIDDEN, 1 }) / HIDDEN }
end

-- The share of the mean squared error that these samples have.
local loss_and_gradient = gpu.compile(gpu.value_and_grad(function(model, x, y)
  local errors = gpu.matmul(gpu.tanh(gpu.matmul(x, model.w1) + model.b1), model.w2) - y
  return (errors * errors):sum() / count
end))

local descend = gpu.compile(function(model, gradient)
  local moved = {}
  for name, weights in pairs(model) do moved[name] = weights - RATE * gradient[name] end
  return moved
end)

local function train(model, x, y, combine)
  local first, last
  for _ = 1, STEPS do
    local total = combine({ loss_and_gradient(model, x, y) })
    model, first, last = descend(model, total[2]), first or total[1], total[1]
  end
  return model, first, last
end

local model, first, last = train(world:broadcast(start), world:scatter(inputs), world:scatter(targets),
  function(value) return world:allreduce(value) end)
if world.rank ~= 1 then return end

print(("%d samples on %d ranks: the loss fell from %.6f to %.6f"):format(count, world.size, first, last))
local worst = 0
for name, weights in pairs((train(start, inputs, targets, function(value) return value end))) do
  worst = math.max(worst, gpu.abs(weights - model[name]):max())
end
print(("the weights differ from those of one rank by up to %.1e"):format(worst))
assert(last < first / 10 and worst < 1e-10, "the training went wrong")
