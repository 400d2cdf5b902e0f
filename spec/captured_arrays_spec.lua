local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local chunk, raises, same = helpers.chunk, helpers.raises, helpers.same

describe("captured arrays", function()
  helpers.each_device(function()
    it("have indexing, get, #, shape and ipairs", function()
      local a, m = gpu.array({ 10, 20, 30 }, "i16"), gpu.array({ { 1.0, 2.0, 3.0 }, { 4.0, 5.0, 6.0 } })
      helpers.agrees(function(i, j)
        local sum = 0
        for k, value in ipairs(m[i]) do
          sum = sum + value * a[k]
        end
        return a[j], m[i][j], m:get(i, j), #a, #m, #m[i], m.shape[2], a[j + 0.0], sum
      end, helpers.product({ 1, 2 }, { 1, 2, 3 }))
    end)

    it("may be views or deferred expressions", function()
      local m = gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } })
      local transposed, reversed, doubled = m:transpose(), m[2]:slice(1, 3, 1, -1), m[1] * 2
      same({ 462, 554, 646 }, gpu.array({ 1, 2, 3 }):map(function(i)
        return 100 * transposed[i][2] + 10 * reversed[i] + doubled[i]
      end))
    end)

    it("are bounds checked, and the next map works", function()
      local fn = chunk("local a = ... return function(i)\nreturn a[i] + 1 end", gpu.arange(1, 10, 1, "i64"))
      for _, index in ipairs({ 20, 11, 0, -1, math.mininteger, (1 << 32) + 1 }) do
        raises(function() gpu.array({ 1, index }):map(fn) end, "chunk:2:", "element 2")
      end
      same({ 2, 11 }, gpu.array({ 1, 10 }):map(fn))
    end)

    it("are checked on each axis", function()
      local fn = chunk("local m = ... return function(j)\nreturn m[1][j] + 1 end", gpu.zeros({ 3, 3 }))
      raises(function() gpu.array({ 4 }):map(fn) end, "chunk:2:", "element 1")
    end)

    it("are not read behind a false guard, and compile once for any length", function()
      local function run(length)
        local a = gpu.ones(length)
        local result = gpu.array({ length, length + 1 }):map(function(i) return i <= #a and a[i] > 0 end)
        same({ true, false }, result)
      end
      run(10)
      assert.are.equal(0, helpers.compiles(function()
        run(11)
        run(12)
      end))
    end)

    it("set the float width", function()
      local a = gpu.array({ 0.5 }, "f32")
      assert.are.equal("f32", gpu.array({ 1 }):map(function(i) return a[i] * 3 end).dtype)
    end)

    it("keep their values for a deferred call, and under an apply to themselves", function()
      local a = gpu.array({ 1, 2, 3 })
      local function mirror(i) return a[4 - i] end
      local deferred = gpu.func(mirror)(a)
      a:apply(mirror)
      a[1] = 9
      same({ { 3, 2, 1 }, { 9, 2, 1 } }, { deferred, a })
    end)

    it("raise once freed", function()
      local a = gpu.ones(2)
      a:free()
      raises(function() gpu.array({ 1 }):map(function(i) return a[i] end) end)
    end)
  end)
end)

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
      raises(function() gpu.generate({ -1 }, "x") end)
      raises(function() gpu.generate(3, "x + y", gpu.zeros(4)) end)
    end)
  end)
end)
