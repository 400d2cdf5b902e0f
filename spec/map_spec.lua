local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local function add(a, b) return a + b end

describe("calling a function", function()
  helpers.each_device(function(device)
    it("launches once with map, and leaves its operands alone", function()
      local x, y = gpu.array({ 1.0, 2.0 }), nil
      assert.are.equal(1, helpers.launches(function() y = x:map(add, 10.0) end))
      same({ { 1.0, 2.0 }, { 11.0, 12.0 } }, { x, y })
      assert.are.equal(device, y.device)
    end)

    it("is deferred otherwise", function()
      local f, x, y = gpu.func(add), gpu.array({ 1.0, 2.0 }), nil
      assert.are.equal(0, helpers.launches(function() y = f(f(x, x), x) end))
      assert.are.equal(1, helpers.launches(function() y:eval() end))
      same({ 3.0, 6.0 }, y)
    end)

    it("gives plain values when no operand is an array", function()
      same({ 3, 3.5, true }, { gpu.func("a, b", "return gpu.idiv(a, b), a / b, a > b")(7, 2) })
    end)

    it("gives several results from one launch", function()
      local x, results = gpu.array({ 7, -7 }), nil
      local launches = helpers.launches(function()
        results = { x:map(function(n) return n // 2, n / 2, n > 0 end) }
      end)
      assert.are.equal(1, launches)
      same({ { 3, -4 }, { 3.5, -3.5 }, { true, false } }, results)
    end)

    it("passes scalars of every type", function()
      local function pick(x, n, flag, missing) return flag and x * n or missing or -1 end
      same({ 6.0 }, gpu.map(pick, gpu.array({ 2.0 }), 3, true))
      same({ -1 }, gpu.map(pick, gpu.array({ 2.0 }), 3, false))
    end)

    it("is right at every length around a vector's and a block's #schedule", function()
      for _, length in ipairs({ 0, 1, 2, 3, 4, 5, 15, 16, 17, 255, 256, 257, 1023, 1025, 70001 }) do
        local values, expected = {}, {}
        for i = 1, length do
          values[i], expected[i] = i, i + 0.5
        end
        local function check() same(expected, gpu.array(values, "f32"):map(add, 0.5)) end
        if length == 0 then check() else helpers.takes({ cpu = "map loops", gpu = "map blocks" }, check) end
      end
    end)

    it("updates in place with apply, casting to the target's dtype", function()
      local x, y = gpu.array({ 1, 2, 100 }, "i8"), gpu.array({ 0.75, -3.5, 100 })
      assert.are.equal(1, helpers.launches(function() assert.is_true(rawequal(x, x:apply(add, y))) end))
      same({ 1, -1, 127 }, x)
      assert.is_true(rawequal(x, gpu.apply(add, x, y)))
      same({ 1, -4, 127 }, x)
    end)

    it("applies to a view, even when an operand overlaps it", function()
      local x = gpu.array({ { 1.0, 2.0 }, { 3.0, 4.0 } })
      x:apply(add, x:transpose())
      same({ { 2.0, 5.0 }, { 5.0, 8.0 } }, x)
      x[2]:apply(add, 1.0)
      same({ { 2.0, 5.0 }, { 6.0, 9.0 } }, x)
    end)

    it("refuses to apply an operand larger than the target, or to a read-only view", function()
      raises(function() gpu.zeros(3):apply(add, gpu.zeros({ 2, 3 })) end, "{2, 3}", "{3}")
      raises(function() gpu.zeros(3):broadcast_to({ 2, 3 }):apply(add, 1) end, "read-only")
    end)

    it("shows the generated code without launching", function()
      local source
      assert.are.equal(0, helpers.launches(function() source = gpu.func("tanh(x)"):source(gpu.empty(4, "f32")) end))
      assert.matches("tanh", source)
    end)

    it("rejects operands and results that no array can hold", function()
      local x = gpu.ones(2)
      raises(function() x:map() end, "must be a function")
      raises(function() x:map(add, io.stdout) end, "userdata")
      raises(function() x:map(function() return add end) end, "function")
      raises(function() gpu.array({ 1, -1 }):map(function(v) return v > 0 and v end) end, "boolean")
      x:free()
      raises(function() gpu.map(add, x, 1) end, "freed")
    end)
  end)

  describe("for a named GPU", function()
    local function with_nvrtc(title, test) (helpers.has_nvrtc() and it or pending)(title, test) end

    with_nvrtc("compiles without one, and keeps f64 out of f32 code", function()
      local compiled = gpu.func("0.5 * x + math.pi / (x + 1)"):compile("sm_90", gpu.zeros(8, "f32"))
      assert.matches("__global__", compiled.source)
      assert.matches("sm_90", compiled.ptx)
      assert.are.equal("\127ELF", compiled.cubin:sub(1, 4))
      assert.is_nil(compiled.ptx:find("f64", 1, true))
    end)

    with_nvrtc("rejects an unknown target", function()
      raises(function() gpu.func("x"):compile("abacus", gpu.zeros(1)) end, "abacus")
    end)
  end)
end)
