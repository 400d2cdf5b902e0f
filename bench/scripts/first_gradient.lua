-- Prints the seconds that the first compiled gradient of a 784-256-10 network takes.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local training = require("bench.training")

local layers = {
  { weights = measure.random({ 784, 256 }), bias = measure.random({ 256 }) },
  { weights = measure.random({ 256, 10 }), bias = measure.random({ 10 }) },
}
local x, shares = measure.random({ 128, 784 }), measure.random({ 128, 10 })
local start = gpu.clock()
for _, layer in ipairs(gpu.compile(gpu.grad(training.cross_entropy))(layers, x, shares)) do
  layer.weights:eval()
  layer.bias:eval()
end
print(gpu.clock() - start)
