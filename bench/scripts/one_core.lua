-- Prints how many times faster than the interpreter the CPU device is at GELU, on one core.
local native = require("bench_native")
native.use_one_core()

local gpu = require("gpufunc")
local measure = require("bench.measure")
gpu.device("cpu")

local exp, tanh = math.exp, gpu.tanh

local function gelu(x)
  return 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))
end

-- Lua 5.4 has no tanh, so this is how the interpreter would be given it.
local function plain_gelu(x)
  return x / (1 + exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)))
end

local x = measure.random({ 1 << 20 })
local inputs, outputs = x:totable(), x:totable()
local interpreted = measure.calls(1, function()
  for i = 1, #inputs do
    outputs[i] = plain_gelu(inputs[i])
  end
end)
print(interpreted / measure.calls(10, function() return x:map(gelu) end))
