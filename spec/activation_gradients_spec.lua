local gpu = require("gpufunc")
local act = require("gpufunc.activations")
local helpers = require("spec.support.helpers")

local abs, exp = math.abs, math.exp
local SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

local function sigmoid(x) return 1 / (1 + exp(-x)) end
local function sigmoid_slope(x) return sigmoid(x) * sigmoid(-x) end
local function tanh(x) return 2 * sigmoid(2 * x) - 1 end
local function tanh_slope(x) return 4 * sigmoid_slope(2 * x) end
local function between(x, lo, hi) return x > lo and x < hi and 1 or 0 end

-- The closed forms, which take the side of each kink that the manual states.
local slopes = {
  sigmoid = sigmoid_slope,
  hardsigmoid = function(x) return between(x, -3, 3) / 6 end,
  logsigmoid = function(x) return sigmoid(-x) end,
  hardtanh = function(x) return between(x, -1, 1) end,
  relu = function(x) return x > 0 and 1 or 0 end,
  relu6 = function(x) return between(x, 0, 6) end,
  leakyrelu = function(x) return x > 0 and 1 or 0.01 end,
  elu = function(x) return x > 0 and 1 or exp(x) end,
  celu = function(x) return x > 0 and 1 or exp(x) end,
  selu = function(x) return SELU_SCALE * (x > 0 and 1 or SELU_ALPHA * exp(x)) end,
  gelu = function(x)
    local scale = 2 * math.sqrt(2 / math.pi)
    local u = scale * (x + 0.044715 * x ^ 3)
    return sigmoid(u) + x * sigmoid_slope(u) * scale * (1 + 3 * 0.044715 * x * x)
  end,
  gelu_erf = function(x) return gpu.erfc(-x / math.sqrt(2)) / 2 + x * exp(-x * x / 2) / math.sqrt(2 * math.pi) end,
  swish = function(x) return sigmoid(x) + x * sigmoid_slope(x) end,
  hardswish = function(x) return x >= 3 and 1 or x <= -3 and 0 or (2 * x + 3) / 6 end,
  softplus = sigmoid,
  softsign = function(x) return (1 + abs(x)) ^ -2 end,
  logcosh = tanh,
  mish = function(x)
    local softplus = math.max(x, 0) + math.log(1 + exp(-abs(x)))
    return tanh(softplus) + x * tanh_slope(softplus) * sigmoid(x)
  end,
  tanhshrink = function(x) return tanh(x) ^ 2 end,
  softshrink = function(x) return abs(x) > 0.5 and 1 or 0 end,
  trelu = function(x) return x > 1 and 1 or 0 end,
  lisht = function(x) return tanh(x) + x * tanh_slope(x) end,
}

local points = { 0.0 }
for _, x in ipairs({ 0.0, 2.0 ^ -20, 0.25, 0.5, 0.75, 1.0, 2.0, 3.0, 4.5, 6.0, 11.0, 20.0, 25.0, 30.0, 40.0, 50.0,
  100.0, 760.0, 2.0 ^ 100 }) do
  table.move({ x, -x }, 1, 2, #points + 1, points)
end

-- One kernel serves them all.
local all = gpu.func(function(x)
  local results = {}
  for name in pairs(slopes) do
    results[name] = act[name](x)
  end
  return results
end)

describe("the gradients of the activations", function()
  it("are all checked here", function()
    for name in pairs(act) do
      assert.is_true(name == "rrelu" or slopes[name] ~= nil, name)
    end
  end)

  helpers.each_device(function()
    for dtype, tolerance in pairs({ f64 = 1e-14, f32 = 2e-6 }) do
      it("are right at 0, at the kinks and far out in " .. dtype, function()
        local results = all:grad()(gpu.array(points, dtype))
        for name, slope in pairs(slopes) do
          for i, actual in ipairs(results[name]:totable()) do
            helpers.close(slope(points[i]), actual, tolerance, 1, ("%s at %g"):format(name, points[i]))
          end
        end
      end)
    end

    it("can be taken again, and stay finite in f32", function()
      for name, results in pairs(all:grad():grad()(gpu.array(points, "f32"))) do
        for i, actual in ipairs(results:totable()) do
          local x, slope, step = points[i], slopes[name], 1e-7
          local left, right = (slope(x) - slope(x - step)) / step, (slope(x + step) - slope(x)) / step
          assert.is_true(helpers.is_close(left, actual, 1e-5) or helpers.is_close(right, actual, 1e-5)
            or name == "softsign" and x == 0 and actual == 0, ("%s at %g: %g"):format(name, x, actual))
        end
      end
    end)

    it("give softplus(100) as 100 with slope 1 in f32", function()
      local x = gpu.array({ 100 }, "f32")
      helpers.same({ { 100.0 }, { 1.0 } }, { act.softplus(x), act.softplus:grad()(x) })
    end)

    it("reach the parameters", function()
      local by_x, by_a = act.leakyrelu:vjp(1, gpu.array({ -3.0, 0.0, 2.0, -1.0 }), 0.25)
      helpers.same({ { 0.25, 0.25, 1.0, 0.25 }, -4.0 }, { by_x, by_a })
      helpers.close({ exp(-1) - 1, 2 * exp(-1) - 1, 1, 0 }, { act.elu:grad(2)(-1.0, 2.0), act.celu:grad(2)(-2.0, 2.0),
        act.softshrink:grad(2)(-2.0, 0.5), act.trelu:grad(2)(2.0, 1.0) })
    end)

    it("use the slopes that rrelu drew", function()
      local x = gpu.array({ -100, -1, -1, -1, 100 }, "f32")
      gpu.seed(9)
      local drawn = act.rrelu(x) / x
      gpu.seed(9)
      helpers.close(drawn, act.rrelu:grad()(x), 2e-7, 0)
      local at_zero = act.rrelu:grad()(gpu.zeros(1, "f32"))[1]
      assert.is_true(at_zero >= 1 / 8 and at_zero <= 1 / 3)
    end)
  end)
end)
