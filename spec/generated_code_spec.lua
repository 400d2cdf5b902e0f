local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

-- What a computer algebra system writes: numbered temporaries in a table, each made of earlier ones.
-- Every form keeps values within [-1, 1], and each statement feeds the next.
local function generated_source(statements)
  local random = helpers.rng(statements)
  local forms = { "0.5 * (t[%d] + t[%d])", "0.25 - 0.75 * t[%d] * t[%d]", "(t[%d] - t[%d] * p.mass) * 0.5" }
  local lines = { "return function(p)", "local t = { p.momentum.x, p.momentum.y }" }
  for i = 3, statements do
    lines[#lines + 1] = ("t[%d] = " .. random:pick(forms)):format(i, i - 1, random:integer(math.max(1, i - 30), i - 1))
  end
  lines[#lines + 1] = ("return gpu.complex(t[%d], t[%d]) end"):format(statements, statements // 2)
  return table.concat(lines, "\n")
end

describe("generated code", function()
  helpers.each_device(function()
    it("may have 10,000 statements, over records, with a complex result", function()
      local fn, random = helpers.chunk(generated_source(10000)), helpers.rng(1)
      local particles, expected = {}, {}
      for i = 1, 20 do
        particles[i] = { mass = random:float(), momentum = { x = random:float(-1, 1), y = random:float(-1, 1) } }
        expected[i] = fn(particles[i])
      end
      local result = gpu.map(gpu.func(fn, { math = "exact" }), gpu.columns(particles))
      assert.are.equal("c128", result.dtype)
      helpers.same(expected, result)
    end)

    it("unrolls each of very many loops less, so that it compiles in time", function()
      local function unrolled_trips(loops)
        local fn = helpers.chunk("return function(v) " .. ("while v > 9 do v = v / 3 end v = v * v "):rep(loops)
          .. "return v end")
        return tonumber(gpu.func(fn):source(gpu.ones(1, "f32")):match("trip < (%d+)"))
      end
      assert.is_true(unrolled_trips(1) > 4 * unrolled_trips(300))
    end)
  end)
end)
