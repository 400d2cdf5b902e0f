local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

describe("a new closure", function()
  helpers.each_device(function()
    it("finds its own code among hundreds, short and long", function()
      local x, makers = gpu.array({ 1.0 }), {}
      for i = 1, 300 do
        -- The constant is folded on the host, so all share one kernel. A dump holds the chunk's name.
        local source = ("local k = ... return function(v) return v + k * %d end"):format(i)
        makers[i] = assert(load(source, "=" .. ("n"):rep(i % 7 == 0 and 1700 + 2 * i or 1)))
      end
      for round = 1, 3 do
        for i, make in ipairs(makers) do
          helpers.same({ 1 + (round + 0.5) * i }, x:map(make(round + 0.5)))
        end
        collectgarbage()
      end
    end)
  end)
end)
