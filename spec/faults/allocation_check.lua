local scenarios = require("spec.faults.scenarios")
local sweep = require("spec.faults.sweep")

for name, scenario in pairs(scenarios) do
  describe("the scenario " .. name, function()
    it("survives the failure of each malloc, and of all from each on", function()
      sweep.each_call(scenario, { kind = "malloc", causes = { "memory" }, samples = 8 })
      sweep.each_call(scenario, { kind = "malloc", causes = { "memory" }, lasts = true, samples = 100 })
    end)

    it("survives the failure of each device call", function()
      sweep.each_call(scenario, { kind = "device", causes = { "injected" } })
      sweep.each_call(scenario,
        { kind = "device", causes = { "injected", "memory" }, code = sweep.ENOMEM, samples = 6 })
    end)
  end)
end
