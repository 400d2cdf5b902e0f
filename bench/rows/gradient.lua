-- Backward passes: from a cotangent and the operands to the operands' gradients.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local N, S = measure.sizes()

local function backward(f)
  f = gpu.func(f)
  return function(...)
    local gradients = { f:vjp(...) }
    for _, gradient in ipairs(gradients) do
      gradient:eval()
    end
    return gradients
  end
end

local function unary(name, title, f)
  return { name = name, title = title, shapes = { { N }, { N } }, moved = 3 * N, target = 0.95, run = backward(f) }
end

return {
  unary("gelu_backward", "backward pass of GELU", require("gpufunc.activations").gelu),
  unary("abs_backward", "backward pass of abs", math.abs),
  unary("exp_backward", "backward pass of exp", math.exp),
  { name = "divide_backward", title = "backward pass of a / b, with b a row", shapes = { { S, S }, { S, S }, { S } },
    moved = 3 * N, target = 0.95, run = backward("x / y") },
}
