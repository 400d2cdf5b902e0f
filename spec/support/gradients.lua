-- Checks gpu.grad against central differences, in f64.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local gradients = {}

local STEP = 1e-5

local function is_array(value) return type(value) == "userdata" end

---The same nest, with `fn` applied to each array and float, and to the values at the same place in further nests.
local function map_nest(fn, nest, ...)
  if type(nest) ~= "table" then return fn(nest, ...) end
  local mapped = {}
  for _, key in ipairs(helpers.sorted_keys(nest)) do
    local others = { ... }
    mapped[key] = map_nest(fn, nest[key], table.unpack(helpers.list(#others, function(i) return others[i][key] end)))
  end
  return mapped
end

---Values from 0.5 to 1.5 with either sign, of a shape, and complex if asked.
function gradients.random(shape, is_complex)
  local function part() return (gpu.rand(shape) + 0.5) * gpu.where(gpu.rand(shape):lt(0.5), -1, 1) end
  return (is_complex and gpu.complex(part(), part()) or part()):eval()
end

local function random_like(value)
  return is_array(value) and gradients.random(value.shape, value.dtype == "c128") or math.random() + 0.5
end

---The real inner product of two nests.
function gradients.dot(a, b)
  local sum = 0.0
  map_nest(function(x, y)
    sum = sum + (is_array(x) and gpu.real(gpu.conj(x) * y):sum() or x * y)
  end, a, b)
  return sum
end

---Turns a function of any results into one of a number, with weights that differ for each element.
function gradients.scalar(fn)
  return function(...)
    local sum = 0.0
    for k, result in ipairs({ fn(...) }) do
      if is_array(result) then
        local weights = gpu.sin(gpu.arange(1, result.size, { dtype = "f64" }) + k):reshape(result.shape)
        if result.dtype == "c128" then weights = gpu.complex(weights, weights ^ 2) end
        result = (result * weights):sum()
      end
      if type(result) == "table" then result = result.re + 0.3 * result.im end
      sum = sum + result * (1 + k / 7)
    end
    return sum
  end
end

---The derivative of `fn` along a direction.
local function difference(fn, nest, direction)
  local function at(distance) return fn(map_nest(function(x, d) return x + distance * d end, nest, direction)) end
  return (at(STEP) - at(-STEP)) / (2 * STEP)
end

---Checks the value and the gradient of a function of a nest, and returns the gradient.
function gradients.check(fn, nest, label, grad)
  local value, gradient = (grad or gpu.value_and_grad(fn))(nest)
  helpers.close(fn(nest), value, 1e-12, 1, label)
  for _ = 1, 2 do
    local direction = map_nest(random_like, nest)
    helpers.close(difference(fn, nest, direction), gradients.dot(gradient, direction), 2e-6, 1, label)
  end
  return gradient
end

---The gradient of the gradient along a direction: a Hessian-vector product.
function gradients.check_second(fn, nest, label)
  local direction = map_nest(random_like, nest)
  return gradients.check(function(at) return gradients.dot(gpu.grad(fn)(at), direction) end, nest, label)
end

function gradients.as_tables(nest)
  return map_nest(function(value)
    if not is_array(value) then return value end
    return value.dtype == "c128" and { gpu.real(value):totable(), gpu.imag(value):totable() } or value:totable()
  end, nest)
end

return gradients
