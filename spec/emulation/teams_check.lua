-- A compiled program gives the plain call's answers on a team of several blocks, with either kind of
-- barrier. The emulator faults on a read that no barrier orders after its write.
local helpers = require("spec.support.helpers")

local SCRIPT = [[
  local gpu = require("gpufunc")
  local function relax(u)
    local total = 0.0
    for _ = 1, 9 do
      u[{ { 2, -2 } }] = (u[{ { 1, -3 } }] + u[{ { 3, -1 } }]) // 2
      u = u + u:sum(1) % 3 + (u:argmax(2) % 2):unsqueeze(2)
      total = total + u:sum() + u:get(7, 2)
    end
    return total
  end
  local start = gpu.randint(0, 99, { 5000, 4 }, "f64"):eval()
  local expected, actual = relax(start:copy()), gpu.compile(relax)(start)
  local schedules = gpu.stats(true).schedules
  print(expected == actual, schedules[#schedules])]]

describe("a team of several blocks", function()
  it("is a cluster where there are clusters", function()
    helpers.same("true\tprogram cluster\n", helpers.run_lua(SCRIPT))
  end)

  it("is a cooperative grid elsewhere", function()
    helpers.same("true\tprogram grid\n", helpers.run_lua(SCRIPT, { env = { EMULATOR_LACKS_CLUSTERS = "1" } }))
  end)
end)
