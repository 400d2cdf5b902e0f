local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local raises, same = helpers.raises, helpers.same

describe("gpu.generate", function()
  helpers.each_device(function(device)
    it("is deferred, and passes 1-based indices", function()
      local result
      assert.are.equal(0, helpers.launches(function()
        result = gpu.generate({ 2, 1, 3 }, function(i, j, k) return 100 * i + 10 * j + k end)
      end))
      same({ { { 111, 112, 113 } }, { { 211, 212, 213 } } }, result)
      assert.are.equal(device, result.device)
    end)

    it("takes a number as a shape, a string as a function, and gives several results", function()
      same({ { 1, 4, 9 }, { 0.5, 1.0, 1.5 } }, { gpu.generate(3, "function(i) return i * i, i / 2 end") })
      assert.are.same({ 0 }, gpu.generate(0, "x"):eval().shape)
    end)

    it("passes broadcast operands after the indices", function()
      same({ { 12, 23 }, { 13, 24 } },
        gpu.generate({ 2, 2 }, function(i, j, row, k) return i + j + row * k end, gpu.array({ 1, 2 }), 10))
    end)

    it("keeps its indices when the result is broadcast or viewed", function()
      local row = gpu.generate(3, function(i) return i end)
      same({ { 11, 12, 13 }, { 21, 22, 23 } }, row + gpu.array({ { 10 }, { 20 } }))
      same({ 2, 3 }, gpu.generate(3, function(i) return i end):slice(1, 2, 3))
    end)

    it("multiplies captured matrices", function()
      local a, b = gpu.array({ { 1, 2 }, { 3, 4 } }), gpu.array({ { 5, 6 }, { 7, 8 } })
      same({ { 19, 22 }, { 43, 50 } }, gpu.generate({ 2, 2 }, function(i, j)
        local sum = 0
        for k = 1, #b do
          sum = sum + a[i][k] * b[k][j]
        end
        return sum
      end))
    end)

    it("rejects a bad shape, and operands that don't fit it", function()
      raises(function() gpu.generate({ -1 }, "x") end, "negative")
      raises(function() gpu.generate(3, "x + y", gpu.zeros(4)) end, "{4}", "{3}")
    end)
  end)
end)
