local faults = require("faults")
local scenarios = require("spec.faults.scenarios")
local sweep = require("spec.faults.sweep")

for name, scenario in pairs(scenarios) do
  describe("the scenario " .. name, function()
    it("survives Lua's memory running out at any allocation", function()
      sweep.each_call(scenario, { kind = "lua", causes = { "memory" }, lasts = true, samples = 30 })
    end)

    it("survives a cap on Lua's memory", function()
      for _, kib in ipairs({ 1, 4, 16, 32, 64, 128 }) do
        sweep.once(scenario, { kind = "none", causes = { "memory" }, cap = kib << 10 })
      end
    end)

    it("is right with the collector generational, eager, or run in full for every object", function()
      sweep.once(scenario, { kind = "none", causes = {}, collector = "generational" })
      sweep.once(scenario, { kind = "none", causes = {}, collector = "eager" })
      assert.is_true(sweep.once(scenario, { kind = "objects", causes = {} }) > 0)
    end)

    it("is right in a coroutine, and survives failures there", function()
      sweep.each_call(scenario, { kind = "malloc", causes = { "memory" }, coroutine = true, lasts = true, samples = 4 })
    end)

    it("survives a finalizer that frees its arrays at any point", function()
      sweep.each_call(scenario, { kind = "finalizer", samples = 10 })
    end)

    it("is right when a finalizer does the same work at any point", function()
      sweep.each_call(scenario, { kind = "finalizer", reenters = true, samples = 6 })
    end)
  end)
end

it("require can fail at any allocation, and then be tried again", function()
  for _, kind in ipairs({ "lua", "malloc" }) do
    local call = 0
    repeat
      call = call + 1
      local before = faults.held()
      local ok, seen = faults.in_state(([[
        local faults = require("faults")
        faults.plan(%q, %d, math.maxinteger)
        local ok, message = faults.call(require, "gpufunc")
        assert(ok or message:find("memory"), message)
        local gpu = require("gpufunc")
        assert(gpu.array({ 1 })[1] == 1 and tostring(gpu.func(math.sin)):find("gpufunc.function"))
        return faults.seen()]]):format(kind, call))
      assert.is_true(ok, seen)
      assert.are.same(before, faults.held())
    until tonumber(seen) < call
  end
end)
