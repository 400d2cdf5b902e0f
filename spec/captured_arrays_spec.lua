local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local chunk, raises, same = helpers.chunk, helpers.raises, helpers.same

describe("captured arrays", function()
  helpers.each_device(function()
    it("have indexing, get, #, shape and ipairs", function()
      local a, m = gpu.array({ 10, 20, 30 }, "i16"), gpu.array({ { 1.0, 2.0, 3.0 }, { 4.0, 5.0, 6.0 } })
      local has_ipairs = pcall(ipairs, a) -- LuaJIT's takes only tables.
      helpers.agrees(function(i, j)
        local sum = 0
        for k, value in ipairs(has_ipairs and m[i] or {}) do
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
      assert.are.equal("f32", gpu.array({ 1 }, "i64"):map(function(i) return a[i] * 3 end).dtype)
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
      raises(function() gpu.array({ 1 }):map(function(i) return a[i] end) end, "freed")
    end)
  end)
end)
