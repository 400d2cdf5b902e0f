local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local close, same = helpers.close, helpers.same

describe("a gradient through exponentials", function()
  helpers.each_device(function()
    ---The derivative of the expression at each of the points.
    local function derivatives(expression, points)
      return gpu.func("x", expression):grad()(gpu.array(points, "f64"))
    end

    it("is 0 where a divisor overflows, however the divisor is written", function()
      for _, expression in ipairs({
        "x / (x + exp(x))",
        "exp(-x) / (exp(-x) + exp(x))",
        "1 / (1 + exp(x) / 3)",
        "1 / (1 + 2 * x * exp(x) * 3)",
        "1 / (1 + exp(x) + exp(2 * x) + exp(3 * x) + exp(4 * x) + exp(5 * x) + exp(6 * x))",
      }) do
        close({ 0.0, 0.0 }, derivatives(expression, { 800, 5000 }), 0, 0, expression)
      end
    end)

    it("of a logarithm is that of the one term that overflows", function()
      same({ 2.0 }, derivatives("log(1 + exp(2 * x) / 4)", { 800 }))
      same({ 3.0 }, derivatives("log(exp(3 * x) + x + exp(-x) + exp(-2 * x) + exp(-3 * x) + 1)", { 800 }))
    end)

    it("keeps its value where nothing overflows", function()
      local e = math.exp(0.5)
      close({ (e - 0.5 * e) / (0.5 + e) ^ 2 }, derivatives("x / (x + exp(x))", { 0.5 }), 1e-13)
      close({ -e / 3 / (1 + e / 3) ^ 2 }, derivatives("1 / (1 + exp(x) / 3)", { 0.5 }), 1e-13)
      close({ -(9 * e + 3) / (20 - 3 * e - 1.5) }, derivatives("log(20 - 3 * (2 * x * exp(x) + x))", { 0.5 }), 1e-13)
    end)

    it("has code in proportion to the function's, when products share their factors", function()
      local function iterated(x)
        local p = x
        for _ = 1, 30 do
          p = p * p * math.exp(2 - 2 * p)
        end
        return math.log(p), 1 / p
      end
      local gradient = gpu.func(iterated):grad()
      local of_logarithm, of_inverse = gradient(gpu.array({ 1.0 }))
      close({ 0.0 }, of_logarithm, 0, 1e-12) -- 1 is a fixed point, where the map's derivative is 0
      close({ 0.0 }, of_inverse, 0, 1e-12)
      assert.is_true(#gradient:source(gpu.array({ 1.0 })) < 100000)
    end)
  end)
end)
