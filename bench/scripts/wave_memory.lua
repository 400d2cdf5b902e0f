-- Prints the most memory that a checkpointed wave's compiled gradient takes, in fields.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local training = require("bench.training")

local speed, start = measure.random({ 512, 512 }), measure.random({ 512, 512 })
local inputs = gpu.stats().bytes_in_use
gpu.compile(gpu.grad(training.checkpointed_wave))(speed, start, 1000, 32):eval()
print((gpu.stats().bytes_in_use + gpu.stats().bytes_pooled - inputs) / (4 * speed.size))
