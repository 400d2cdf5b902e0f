-- Which dtypes LuaJIT's numbers and 64-bit cdata get, outside mapped functions.
local ffi = require("ffi")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises
local LARGE, LARGEST = 9007199254740993LL, 18446744073709551615ULL

local function texts(x)
  local list = x:totable()
  for i, value in ipairs(list) do
    list[i] = type(value) == "cdata" and tostring(value) or value
  end
  return list
end

helpers.each_device(function()
  describe("a new array", function()
    it("is of floats, even if the numbers are whole", function()
      for _, x in ipairs({ gpu.array({ 1, 2 }), gpu.array(1), gpu.full(1, 0), gpu.array({ true }) * 2,
        gpu.where(gpu.array({ true }), 1, 0), gpu.arange(1, 2, 0.5), gpu.array({ 1LL, 0.5 }) }) do
        same("f64", x.dtype)
      end
    end)

    it("is of integers for cdata and for a whole range", function()
      for _, x in ipairs({ gpu.array({ 1LL }), gpu.array({ { 1 }, { 2LL } }), gpu.full(1, 0LL), gpu.arange(1, 2),
        gpu.arange(-0, 2), gpu.array({ ffi.new("long", 1) }), gpu.where(gpu.array({ true }), 1LL, 0) }) do
        same("i64", x.dtype)
      end
      same("i64", gpu.columns({ { id = 1 }, { id = LARGE } }).id.dtype)
      same({ "u64", "u64" }, { gpu.array({ 1, 2ULL }).dtype, gpu.where(gpu.array({ true }), 1ULL, 0).dtype })
      same({ "9007199254740993LL", "9007199254740994LL" }, texts(gpu.arange(LARGE, LARGE + 1)))
    end)

    it("takes no other cdata", function()
      for _, value in ipairs({ ffi.new("int", 1), ffi.new("int64_t[1]"), ffi.typeof("int64_t") }) do
        raises(function() gpu.array({ value }) end, "must be a number", tostring(value))
      end
    end)
  end)

  describe("a 64-bit element", function()
    it("is a number up to 2^53, and cdata beyond, and goes back unchanged", function()
      local signed, unsigned = gpu.array({ -2 ^ 53, 2 ^ 53, LARGE, -LARGE }), gpu.array({ 7, LARGEST })
      for _, x in ipairs({ signed, gpu.array(signed:totable()) }) do
        same({ -2 ^ 53, 2 ^ 53, "9007199254740993LL", "-9007199254740993LL" }, texts(x))
      end
      same({ 7, "18446744073709551615ULL" }, texts(gpu.array(unsigned:totable())))
      same({ "9007199254740993LL", "18446744073709551615ULL" }, { tostring(signed[3]), tostring(unsigned:max()) })
      assert.matches(" 9007199254740992,  9007199254740993,", tostring(signed), 1, true)
      assert.matches(" 7, 18446744073709551615}", tostring(unsigned), 1, true)
    end)

    it("is cast by its value", function()
      for _, dtype in ipairs({ "f64", "f32", "bf16" }) do
        same({ { 2 ^ 64 }, { 2 ^ 64 } }, { gpu.array({ LARGEST }, dtype), gpu.zeros(1, dtype) + LARGEST })
      end
      for _, dtype in ipairs({ "i64", "u8", "f16" }) do
        raises(function() gpu.zeros(1, dtype):fill(LARGEST) end, "18446744073709551615", dtype)
      end
      raises(function() gpu.arange(1, 2):lt(LARGEST) end, "18446744073709551615", "i64")
      raises(function() gpu.arange(1, 2):roll(LARGEST) end, "must be an integer")
      same({ true, false }, gpu.array({ 1, LARGEST }):lt(LARGEST))
      same({ false, true }, gpu.array({ LARGE - 1, LARGE }):eq(LARGE))
    end)
  end)

  describe("a whole number", function()
    it("keeps the dtype of an integer array beside it", function()
      local x = gpu.array({ 7, 200 }, "u8")
      for _, y in ipairs({ x + 1, 2 * x, x * -0, x % 3, gpu.idiv(x, 2), gpu.minimum(x, 9), x + 1LL, x + 1ULL }) do
        same("u8", y.dtype)
      end
      same({ "f64", "f64", "f32" }, { (x + 0.5).dtype, (x * 2 ^ 60).dtype, (x:astype("f32") + 1).dtype })
      raises(function() return x + 256 end, "256", "u8")
      raises(function() x[1] = -1 end, "-1", "u8")
    end)

    it("is an index or a bin, also in an array of floats", function()
      local x = gpu.array({ 10, 20, 30 })
      for _, indices in ipairs({ gpu.array({ 3, 1 }), gpu.array({ 3, 1 }, "f32") }) do
        same({ { 30, 10 }, { 30, 10 }, { 30, 10 } }, { x[indices], x:take(indices), x:take_along(indices) })
        same({ { 2, 20, 1 }, { 11, 20, 31 } }, { x:copy():put(indices, { 1, 2 }), x:copy():add_at(indices, 1) })
        same({ "i64", { 1, 0, 1 } }, { indices:bincount().dtype, indices:bincount() })
      end
      same({ 20, 20, { 20 }, { 2, 3 } }, { x[2LL], x:get(2ULL), x[{ { 2LL, 2LL } }], gpu.zeros({ 2LL, 3 }).shape })
      for _, bad in ipairs({ 1.5, 0 / 0, 2 ^ 63 }) do
        local indices = gpu.array({ 1, bad })
        raises(function() x[indices]:totable() end, "no integer representation", "element 2")
        raises(function() x[indices] = 0 end, "no integer representation")
        raises(function() indices:bincount(3) end, "no integer representation")
      end
      same({ 10, 20, 30 }, x)
    end)

    it("is an operand of the bitwise functions, also in an array of floats", function()
      local x = gpu.array({ 12, -1 })
      same({ "i64", { 4, 6 }, { -13, 0 } }, { gpu.band(x, 6).dtype, gpu.band(x, 6), gpu.bnot(x) })
      same({ 13, -2 }, gpu.bxor(gpu.array({ 1, 1 }, "u8"), x))
      same({ "4611686018427387905LL" }, texts(gpu.bor(gpu.arange(1, 1), 2 ^ 62)))
      raises(function() gpu.band(x, 0.5) end, "0.5", "no integer representation")
      raises(function() gpu.band(x, x / 8):totable() end, "no integer representation", "element 1")
    end)
  end)

  it("the integer dtypes divide as in Lua 5.4, rounding down", function()
    local a, b = gpu.array({ 7, -7, 7, LARGE }), gpu.array({ 2, 2, -2, -2 }, "i64")
    same({ { 3, -4, -4, -4503599627370497 }, { 1, 1, -1, -1 } }, { gpu.idiv(a, b), a % b })
  end)
end)
