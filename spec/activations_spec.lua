local gpu = require("gpufunc")
local act = require("gpufunc.activations")
local helpers = require("spec.support.helpers")
local data = require("spec.data.activations")

local inf, nan = math.huge, 0 / 0

local names = helpers.sorted_keys(data.values)

-- One kernel serves them all.
local function all_of(x)
  local results = {}
  for _, name in ipairs(names) do
    results[name] = act[name](x)
  end
  return results
end

-- Below `floor`, an intermediate value is subnormal, and the error is absolute.
local widths = {
  { dtype = "f64", tolerance = 4e-15, floor = 1e-300, largest = 1e308 },
  { dtype = "f32", tolerance = 2e-6, floor = 1e-30, largest = 2.0 ^ 127 },
  { dtype = "f16", tolerance = 1e-3, floor = 2.0 ^ -14, largest = 2.0 ^ 15 },
}

local function check_values(name, actual, width)
  for i, x in ipairs(data.x) do
    local expected = data.values[name][i]
    -- A rounding error in exp's argument is magnified by that argument.
    local magnified = name:find("^gelu") and expected ~= 0 and width.dtype ~= "f16" and x < 0
    local slack = magnified and math.max(1, -math.log(-expected)) or 1
    helpers.close(expected, actual[i], width.tolerance * slack, width.floor, ("%s(%g)"):format(name, x))
  end
end

local SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

-- Far from 0 each is a line, here as { slope, value where it is flat }, on the left and on the right.
local asymptotes = {
  sigmoid = { { 0, 0 }, { 0, 1 } }, hardsigmoid = { { 0, 0 }, { 0, 1 } }, logsigmoid = { { 1 }, { 0, 0 } },
  hardtanh = { { 0, -1 }, { 0, 1 } }, relu6 = { { 0, 0 }, { 0, 6 } }, leakyrelu = { { 0.01 }, { 1 } },
  elu = { { 0, -1 }, { 1 } }, celu = { { 0, -1 }, { 1 } }, selu = { { 0, -SELU_SCALE * SELU_ALPHA }, { SELU_SCALE } },
  softsign = { { 0, -1 }, { 0, 1 } }, logcosh = { { -1 }, { 1 } }, lisht = { { -1 }, { 1 } },
  tanhshrink = { { 1 }, { 1 } }, softshrink = { { 1 }, { 1 } },
}

local function far_value(name, x)
  local line = (asymptotes[name] or { { 0, 0 }, { 1 } })[x < 0 and 1 or 2]
  return line[2] or line[1] * x
end

describe("gpufunc.activations", function()
  it("holds the documented functions and nothing else", function()
    for name in pairs(act) do
      assert.is_true(name == "rrelu" or data.values[name] ~= nil, name)
    end
    assert.are.equal(22, #names)
  end)

  it("does not wrap the least integer", function()
    for _, name in ipairs(names) do
      helpers.close(far_value(name, -2.0 ^ 63), act[name](math.mininteger), 1e-15, 1, name)
    end
  end)

  helpers.each_device(function()
    for _, width in ipairs(widths) do
      it("matches the definitions in " .. width.dtype, function()
        local x = gpu.array(data.x, width.dtype)
        local results = x:map(all_of)
        for _, name in ipairs(names) do
          assert.are.equal(width.dtype, results[name].dtype)
          check_values(name, results[name]:totable(), width)
        end
        helpers.cross_compile(gpu.func(all_of), x)
      end)

      it("keeps NaN, takes limits and never overflows in " .. width.dtype, function()
        local far = { -inf, -width.largest, width.largest, inf }
        local results = gpu.array({ nan, table.unpack(far) }, width.dtype):map(all_of)
        for _, name in ipairs(names) do
          local expected = { nan }
          for i, x in ipairs(far) do
            expected[i + 1] = far_value(name, x)
          end
          helpers.close(expected, results[name], width.tolerance, 1, name)
        end
      end)
    end

    it("keeps relative precision for tiny arguments", function()
      local x = 2.0 ^ -100
      local results = gpu.array({ -x }):map(all_of)
      local leading_terms = {
        elu = -x, celu = -x, gelu = -x / 2, gelu_erf = -x / 2, swish = -x / 2, mish = -0.6 * x, softsign = -x,
        logcosh = x * x / 2, lisht = x * x, tanhshrink = -x ^ 3 / 3,
      }
      for name, expected in pairs(leading_terms) do
        helpers.close({ expected }, results[name], 4e-15, 0, name)
      end
    end)

    it("works on plain numbers and directly on arrays", function()
      helpers.close(1 / (1 + math.exp(-0.5)), act.sigmoid(0.5))
      helpers.close(-0.4, act.leakyrelu(-2, 0.2))
      check_values("gelu", act.gelu(gpu.array(data.x)):totable(), widths[1])
    end)

    it("takes parameters, as numbers or arrays", function()
      local results = { gpu.map(function(x, p)
        return act.leakyrelu(x, p), act.elu(x, p), act.celu(x, p), act.softshrink(x, p), act.trelu(x, p)
      end, gpu.array({ -3.0, 1.5, 2.5 }), 2.0) }
      helpers.close({
        { -6, 1.5, 2.5 }, { 2 * (math.exp(-3) - 1), 1.5, 2.5 }, { 2 * (math.exp(-1.5) - 1), 1.5, 2.5 },
        { -1, 0, 0.5 }, { 0, 0, 2.5 },
      }, results)
      helpers.close({ -0.1, -0.5 }, act.leakyrelu(-1.0, gpu.array({ 0.1, 0.5 })))
    end)

    it("draws rrelu's slopes uniformly, and repeats them after a seed", function()
      local count = 4000
      local x = gpu.full(count, -1.0)
      gpu.seed(5)
      local values, sum = act.rrelu(x):totable(), 0
      for _, value in ipairs(values) do
        assert.is_true(-value >= 1 / 8 and -value <= 1 / 3)
        sum = sum - value
      end
      helpers.close((1 / 8 + 1 / 3) / 2, sum / count, 0.005)
      assert.are_not.equal(values[1], values[2])
      gpu.seed(5)
      helpers.same(values, act.rrelu(x))
      helpers.same({ 2.0, -0.5, nan, inf, -inf }, act.rrelu(gpu.array({ 2.0, -1.0, nan, inf, -inf }), 0.5, 0.5))
    end)
  end)
end)
