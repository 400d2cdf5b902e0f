local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises
local inf, nan = math.huge, 0 / 0
local LARGEST_U64 = helpers.has_integers and -1 or require("ffi").new("uint64_t") - 1

helpers.each_device(function(device)
  describe("making arrays", function()
    it("infers the dtype", function()
      local whole = helpers.whole_dtype
      for data, expected in pairs({ [{ 1, 2 }] = whole, [{ 1, 2.5 }] = "f64", [{ true, false }] = "bool" }) do
        assert.are.equal(expected, gpu.array(data).dtype)
      end
      same({ { 1.0, 2.0 }, { 3.0, 4.5 } }, gpu.array({ { 1, 2 }, { 3, 4.5 } }))
      same({ 1.0, 2.0 }, gpu.array({ true, 2 }))
      assert.are.equal("c128", gpu.array({ 1, gpu.complex(0, 1) }).dtype)
      assert.are.equal("f32", gpu.array({ 1 }, "float32").dtype)
      assert.are.same({ "f64", whole }, { gpu.zeros(1).dtype, gpu.full(1, 7).dtype })
    end)

    it("takes 0 to 8 dimensions, and empty axes", function()
      local scalar = gpu.array(3)
      same({ {}, 0, 1, 3 }, { scalar.shape, scalar.ndim, scalar.size, scalar:totable() })
      same({ 2, 0 }, gpu.array({ {}, {} }).shape)
      same({ {}, {} }, gpu.zeros({ 2, 0 }) + 1)
      assert.are.equal(256, gpu.ones({ 2, 2, 2, 2, 2, 2, 2, 2 }).size)
      raises(function() gpu.zeros({ 1, 1, 1, 1, 1, 1, 1, 1, 1 }) end, "at most 8")
    end)

    it("refuses bad data, saying where", function()
      local cycle = {}
      cycle[1] = cycle
      raises(function() gpu.array({ { 1, 2 }, { 3 } }) end, "ragged", "{2}", "{2, 2}")
      raises(function() gpu.array({ { 1, 2 }, 3 }) end, "ragged")
      raises(function() gpu.array({ 1, { 2 } }) end, "ragged")
      raises(function() gpu.array({ { 1, "2" } }) end, "{1, 2}", "string")
      raises(function() gpu.array({ x = 1 }) end, "list")
      raises(function() gpu.array({ { x = 1 } }) end, "gpu.columns")
      raises(function() gpu.array(cycle) end, "8 dimensions")
      raises(function() gpu.array() end, "nil")
      raises(function() gpu.array({ gpu.ones(1) }) end, "gpu.stack")
      raises(function() gpu.array({ gpu.complex(1, 2) }, "f32") end, "complex", "f32")
    end)

    it("refuses bad shapes and options", function()
      raises(function() gpu.zeros(-1) end, "{-1}")
      raises(function() gpu.zeros({ 2, 1.5 }) end, "1.5")
      raises(function() gpu.zeros({ 1 << 40, 1 << 40 }) end, "overflows")
      raises(function() gpu.zeros(2, 3) end, "options")
      raises(function() gpu.zeros(1, "f33") end, "f33")
      raises(function() gpu.zeros(1, { type = "f32" }) end, "type", "dtype")
      raises(function() gpu.zeros(1, { device = "abacus" }) end, "abacus")
    end)

    it("counts ranges inclusively", function()
      same({ { 1, 2, 3 }, { 5, 3, 1 } }, { gpu.arange(1, 3), gpu.arange(5, 0, -2) })
      same({ {}, {} }, { gpu.arange(1, 0), gpu.arange(1.0, 0.5) })
      same({ 0.0, 0.1, 0.2, 0.3 }, gpu.arange(0, 0.3, 0.1))
      same({ 0.0, 0.4, 0.8 }, gpu.arange(0, 1, 0.4))
      same({ 1.0, 2.0 }, gpu.arange(1, 2, "f32"))
      local top = math.maxinteger
      same({ { top - 1, top }, { -top, 0, top } }, { gpu.arange(top - 1, top), gpu.arange(-top, top, top) })
      same({ { 0.0, 0.5, 1.0 }, { 2.0 } }, { gpu.linspace(0, 1, 3), gpu.linspace(2, 5, 1) })
      same(0.7, gpu.linspace(0.1, 0.7, 1e3)[1000])
      raises(function() gpu.arange(5) end, "arange(1, n)")
      raises(function() gpu.arange(1, 2, 0) end, "step")
      raises(function() gpu.arange(0, inf) end, "finite")
      raises(function() gpu.arange(math.mininteger, top) end, "too large")
    end)

    it("goes to bytes and back", function()
      local bytes = ("i2"):rep(4):pack(1, -2, 3, 4)
      local x = gpu.frombytes(bytes, { 2, 2 }, "i16")
      same({ { 1, -2 }, { 3, 4 } }, x)
      assert.are.equal(("i2"):rep(4):pack(1, 3, -2, 4), x:transpose():tobytes())
      same({ 0, 1 }, gpu.frombytes("\0\7", 2, "bool"):astype("i32"))
      raises(function() gpu.frombytes(bytes, 3, "i16") end, "6 bytes", "8")
    end)

    it("joins arrays", function()
      local a, b = gpu.array({ { 1, 2 } }, "u8"), gpu.array({ { 3, 4 } }, "i8")
      same({ { 1, 2 }, { 3, 4 } }, gpu.concat({ a, b }))
      same({ { 1, 2, 4, 5 } }, gpu.concat({ a, gpu.zeros({ 1, 0 }, "u8"), b + 1 }, -1))
      same({ { { 1, 3 }, { 2, 4 } } }, gpu.stack({ a, b }, 3))
      same({ 1, 2 }, gpu.stack({ gpu.array(1), gpu.array(2) }))
      assert.are.equal("i16", gpu.concat({ a, b }).dtype)
      raises(function() gpu.concat({ a, gpu.zeros({ 1, 3 }) }, 1) end, "{1, 2}", "{1, 3}")
      raises(function() gpu.stack({ a, gpu.zeros(2) }) end, "{1, 2}", "{2}")
      raises(function() gpu.concat({}) end, "no arrays")
      raises(function() gpu.concat({ a, 1 }) end, "array")
    end)
  end)

  describe("casts", function()
    it("truncate and saturate floats, and wrap integers", function()
      local floats = { 1.9, -1.9, 1e30, -1e30, nan, inf }
      local expected = {
        u8 = { 1, 0, 255, 0, 0, 255 },
        i32 = { 1, -1, 0x7FFFFFFF, -0x80000000, 0, 0x7FFFFFFF },
        i64 = { 1, -1, math.maxinteger, math.mininteger, 0, math.maxinteger },
        u64 = { 1, 0, LARGEST_U64, 0, 0, LARGEST_U64 },
      }
      for dtype, values in pairs(expected) do
        same(values, gpu.array(floats, dtype), dtype)
        same(values, gpu.array(floats, "f32"):astype(dtype), dtype)
        if dtype ~= "i64" then same(values, gpu.empty(6, dtype):assign(gpu.array(floats)), dtype) end
      end
      same({ 44, -1, -128 }, gpu.array({ 300, 255, 128 }, "i64"):astype("i8"))
      same({ 2.0 ^ 64 }, gpu.array({ -1 }, "u64"):astype("f64"))
      same({ false, true, true }, gpu.array({ -0.0, 0.5, nan }):astype("bool"))
    end)

    it("read every half float, and round to the nearest once", function()
      local bits = gpu.arange(0, 0xFFFF, 1, "u16"):tobytes()
      for dtype, unit in pairs({ f16 = 2.0 ^ -10, bf16 = 2.0 ^ -7 }) do
        local halves = gpu.frombytes(bits, 0x10000, dtype)
        local values = halves:totable()
        same(values, halves:astype("f32"), dtype)
        local between = {}
        for i = 1, #values - 1 do
          between[i] = (values[i] + values[i + 1]) / 2
        end
        same(gpu.array(between, dtype), gpu.array(between, "f32"):astype(dtype), dtype)
        local ties = gpu.array({ 1 + unit / 2, 1 + unit / 2 + 2 ^ -40, 1 + 3 * unit / 2, 1e300 })
        same({ 1.0, 1 + unit, 1 + 2 * unit, inf }, ties:astype(dtype), dtype)
      end
    end)

    it("carry complex numbers", function()
      local z = gpu.array({ gpu.complex(1, -2), 3 }, "c64")
      same({ { re = 1.0, im = -2.0 }, { re = 3.0, im = 0.0 } }, z:astype("c128"))
      same({ { re = 2.0, im = 0.0 } }, gpu.array({ 2 }):astype("c64"))
      z[2] = gpu.complex(0, 5)
      same({ re = 0.0, im = 5.0 }, z:roll(1)[1])
    end)
  end)

  describe("an array", function()
    local function matrix() return gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "i32") end

    it("answers questions", function()
      local x = matrix()
      same({ { 2, 3 }, 2, 6, "i32", device, 2 }, { x.shape, x.ndim, x.size, x.dtype, x.device, #x })
      raises(function() return #gpu.array(1) end, "0-d")
    end)

    it("reads elements and rows", function()
      local x, seen = matrix(), {}
      for i, value in ipairs(helpers.has_integers and x[2] or x[2]:totable()) do -- LuaJIT's takes only tables
        seen[i] = value
      end
      same({ { 4, 5, 6 }, 6, 2, 7 }, { seen, x:get(2, 3), x[1.0][2], gpu.array({ { 7 } }):item() })
      assert.is_true(x[0] == nil and x[3] == nil and x[1.5] == nil)
      raises(function() x:get(1, 4) end, "4", "{2, 3}")
      raises(function() x:get(1) end, "2 indices")
      raises(function() x:item() end, "{2, 3}")
      raises(function() return x.totable() end, "argument 1", "array")
    end)

    it("is written by element, by row and whole", function()
      local x = matrix()
      x[1][2] = 9.9
      x:set(2, 1, gpu.array(8))
      same({ { 1, 9, 3 }, { 8, 5, 6 } }, x)
      x[1] = x[2]
      x[2] = { 7, 8, 9 }
      same({ { 8, 5, 6 }, { 7, 8, 9 } }, x)
      same({ { 1, 1, 1 }, { 2, 2, 2 } }, x:assign(gpu.array({ { 1.5 }, { 2.5 } })))
      same({ { 4, 4, 4 }, { 4, 4, 4 } }, x:fill(4))
      raises(function() x[3] = 0 end, "3", "{2, 3}")
      raises(function() x[1][1] = "a" end, "string")
      raises(function() x.shape = 1 end, "shape")
      raises(function() x:assign(gpu.zeros(2)) end, "{2}", "{2, 3}")
      raises(function() x[1]:assign(x) end, "{2, 3}", "{3}")
    end)

    it("stays readable after a failed write", function()
      local x = gpu.array({ 4, 4 }, "i64")
      x:assign(x // gpu.array({ 2, 0 }, "i64"))
      raises(gpu.synchronize, "element 2")
      same({ 2, 4 }, x)
      local failing = 6 // gpu.array({ 0, 2 }, "i64")
      raises(function() x:assign(failing):totable() end, "element 1")
      same({ 2, 3 }, x)
      raises(function() failing:totable() end, "element 1")
      raises(function() x:fill(7):assign(failing):totable() end, "element 1")
      same({ 7, 7 }, x)
    end)

    it("is copied, within and between devices", function()
      local x = matrix()
      for _, other in ipairs(helpers.devices) do
        local moved = x:transpose():to(other)
        moved[1][1] = 0
        same({ other, { { 0, 4 }, { 2, 5 }, { 3, 6 } } }, { moved.device, moved })
        if other ~= device then
          raises(function() return moved + x:transpose() end, device, other, ":to()")
          raises(function() x:transpose():assign(moved) end, device, other, ":to()")
        end
      end
      x:copy():fill(0)
      same(matrix(), x)
    end)

    it("prints like the table that makes it", function()
      local tail = ", device=" .. device .. ")"
      assert.are.equal("array({{1, 2, 3},\n       {4, 5, 6}}, dtype=i32" .. tail, tostring(matrix()))
      assert.are.equal("array({0.1, nan}, dtype=f32" .. tail, tostring(gpu.array({ 0.1, nan }, "f32")))
      assert.are.equal(
        "array({   1,    2,    3, ..., 1999, 2000, 2001}, shape={2001}, dtype=i64" .. tail,
        tostring(gpu.arange(1, 2001))
      )
      for line in tostring(gpu.array(helpers.rng(1):floats(60)):reshape({ 2, 30 })):gmatch("([^\n]*)\n") do
        assert.is_true(#line <= 80, line)
      end
      assert.matches("18446744073709551615", tostring(gpu.array(-1, "u64")))
      assert.matches("shape={0, 2}", tostring(gpu.zeros({ 0, 2 })), 1, true)
    end)
  end)
end)

describe("the module", function()
  it("has the rockspec's version", function()
    assert.is_true((helpers.shell(("test -e rockspec/gpufunc-%s-1.rockspec"):format(gpu._VERSION))))
  end)

  it("points out a missing colon, and a shape that is not a list", function()
    helpers.raises(function() gpu.ones(2).reshape({ 2, 1 }) end, "colon")
    helpers.raises(function() return gpu.zeros(2, 3) end, "{2, 3}")
  end)
end)
