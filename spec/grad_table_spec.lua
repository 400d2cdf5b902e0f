-- Every row of the table of operations has a derivative that agrees with central differences, or says why it has none.
local gpu = require("gpufunc")
local cases = require("spec.support.gradient_cases")
local derivatives = require("gpufunc.internal.derivatives")
local gradients = require("spec.support.gradients")
local helpers = require("spec.support.helpers")

describe("the table of operations", function()
  it("has a checked derivative or a reason in each row", function()
    local is_checked = {}
    for _, case in ipairs(cases) do is_checked[case.row] = true end
    for name, row in pairs(derivatives.operations()) do
      assert.is_true((row.rule ~= nil) ~= (row.reason ~= nil), name)
      assert.equal(row.rule and "rule", row.rule and derivatives.treatment_of(row.rule), name)
      assert.equal(row.rule and true, is_checked[name], name)
    end
  end)

  it("leaves only raw memory without a way to pass derivatives", function()
    local refusing = {}
    local methods = select(2, debug.getupvalue(getmetatable(gpu.zeros(1, { device = "cpu" })).__index, 1))
    for prefix, functions in pairs({ ["gpu."] = gpu, ["x:"] = methods }) do
      for name, value in pairs(functions) do
        if type(value) == "function" and not derivatives.treatment_of(prefix .. name) then
          refusing[prefix .. name] = true
        end
      end
    end
    assert.same({ "x:tobuffer", "x:tobytes", "x:todlpack" }, helpers.sorted_keys(refusing))
  end)
end)

helpers.each_device(function(device)
  for _, case in ipairs(cases) do
    it("the gradient of " .. case.row .. ": " .. case.name, function()
      if case.needs and not helpers.has_library(case.needs) then return pending("needs " .. case.needs) end
      local arguments = helpers.list(#case.shapes, function(i)
        local shape = case.shapes[i]
        return shape == 1 and math.random() + 0.5 or gradients.random({ table.unpack(shape) }, shape.complex)
      end)
      local fn = gradients.scalar(function(list) return case.fn(table.unpack(list)) end)
      local gradient = gradients.as_tables(gradients.check(fn, arguments, "first order"))
      assert.same(gradient, gradients.as_tables(gpu.grad(fn)(arguments)), "the bits repeat")
      -- The rest takes many more kernels.
      if (device ~= "cpu" or gpu.tier() == "compiled") and not helpers.thorough then return end
      helpers.close(gradient, gradients.as_tables(gpu.grad(gpu.checkpoint(fn))(arguments)), 1e-12, 1, "a checkpoint")
      helpers.close(gradient, gradients.as_tables(gpu.compile(gpu.grad(fn))(arguments)), 1e-9, 1, "compiled")
      gradients.check_second(fn, arguments, "second order")
    end)
  end
end)
