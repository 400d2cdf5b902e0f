local cases = require("spec.support.cases")
local helpers = require("spec.support.helpers")

describe("everyday numeric functions", function()
  helpers.each_device(function()
    for seed, case in ipairs(cases) do
      it(("agree with the interpreter: %s #tier%d"):format(case.name, case.tier), function()
        local random, columns = helpers.rng(seed), {}
        for k, argument in ipairs(case.args) do
          local draw = argument.dtype == "i64" and random.integers or random.floats
          columns[k] = draw(random, 501, argument.lo, argument.hi)
        end
        helpers.agrees(case.fn, columns, { tolerance = 1e-11 })
      end)
    end
  end)
end)
