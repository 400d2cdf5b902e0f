-- GPUFUNC_TEST_SEEDS=FIRST-LAST tries other programs.
local array_program = require("spec.support.array_programs").program
local compiled = require("spec.support.compiled")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local first, last = (os.getenv("GPUFUNC_TEST_SEEDS") or helpers.thorough and "1-200" or "1-16"):match("(%d+)-(%d+)")

helpers.each_device(function()
  describe("random programs over arrays", function()
    it("do the same when compiled, mostly as kernels", function()
      local count, kernels = 0, 0
      for seed = tonumber(first), tonumber(last) do
        local side, settings = seed % 4 == 0 and 70 or 6, {}
        local source = array_program(seed, side)
        local schedules = compiled.agrees(helpers.chunk(source, gpu, settings), function(round)
          local rng, matrices = helpers.rng(seed + round), {}
          for i = 1, 3 do
            matrices[i] = gpu.array(rng:integers(side * side, 0, 9), "f64"):reshape({ side, side })
          end
          if round == 3 and seed % 3 == 0 then matrices[2] = matrices[1][{ {} }] end
          settings.offset = round + 0.0
          return matrices[1], matrices[2], matrices[3], { total = 0.0, log = {} }, 10 + round // 3
        end, { rounds = 3, label = ("seed %d\n%s\n"):format(seed, source) })
        count, kernels = count + 1, kernels + math.min(compiled.count_programs(schedules), 1)
      end
      assert.is_true(kernels >= count / 2, kernels .. " of " .. count)
    end)
  end)
end)
