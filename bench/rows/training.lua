-- Gradients of whole programs under gpu.compile, each also beside its own forward pass.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local optim = require("gpufunc.optim")
local training = require("bench.training")

local FIELD, WIDE = { 512, 512 }, { 4096, 4096 }

local function forward(run) return { name = "the forward pass", run = run, target = 1 / 4 } end

---The row's shapes are those of the batch, of its targets, and of each layer's weights.
local function adam_row(row, loss)
  local adam, gradient = optim.adam(), gpu.grad(loss)
  function row.inputs()
    local layers = {}
    for i = 3, #row.shapes do
      local shape = row.shapes[i]
      layers[i - 2] = { weights = ((measure.random(shape, row.dtype) - 1) * (4 / math.sqrt(shape[1]))):eval(),
        bias = gpu.zeros(shape[2], row.dtype or "f32") }
    end
    return layers, measure.random(row.shapes[1], row.dtype), measure.random(row.shapes[2], row.dtype)
  end
  row.run = gpu.compile(function(layers, x, y) adam:step(layers, gradient(layers, x, y)) end)
  row.rival = forward(gpu.compile(loss))
  return row
end

local function gradient_row(row, loss, steps)
  local gradient, value = gpu.compile(gpu.grad(loss)), gpu.compile(loss)
  function row.run(parameters, start) return gradient(parameters, start, steps):eval() end
  row.rival = forward(function(parameters, start) return value(parameters, start, steps) end)
  return row
end

return {
  adam_row({ name = "adam_small", title = "Adam step, 784-256-10, batch 128", target = 1.5, calls = 100,
    shapes = { { 128, 784 }, { 128, 10 }, { 784, 256 }, { 256, 10 } } }, training.cross_entropy),
  adam_row({ name = "adam_large", title = "Adam step, 4 layers of 4096, batch 4096, bf16", target = 0.97,
    dtype = "bf16",
    shapes = { WIDE, WIDE, WIDE, WIDE, WIDE, WIDE } }, training.squared_error),
  gradient_row({ name = "wave_gradient", title = "gradient of 1000 steps of a 512² wave", target = 1.3, calls = 2,
    shapes = { FIELD, FIELD } }, training.wave, 1000),
  gradient_row({ name = "ode_gradient", title = "gradient of 10^5 neural ODEs, 100 RK4 steps", target = 3, calls = 2,
    shapes = { { 32, 3 }, { 100000 } } }, training.neural_odes, 100),
  { name = "wave_memory", title = "fields for the wave's gradient, with a checkpoint every 32 steps", cpu = true,
    figure = function() return (measure.process("wave_memory")) end, at_most = 100 },
  { name = "first_gradient", title = "seconds for a network's first gradient, with nothing cached", cpu = true,
    figure = function() return (measure.cold_process("first_gradient")) end, at_most = 3 },
}
