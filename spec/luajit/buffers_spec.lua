-- Copies to and from the memory of LuaJIT's FFI.
local ffi = require("ffi")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local DTYPES = {
  int8_t = "i8", ["signed char"] = "i8", int16_t = "i16", int32_t = "i32", int64_t = "i64", long = "i64",
  ["long long"] = "i64", uint8_t = "u8", uint16_t = "u16", uint32_t = "u32", uint64_t = "u64", size_t = "u64",
  ["unsigned long"] = "u64", float = "f32", double = "f64", ["const double"] = "f64", ["volatile int"] = "i32",
}

helpers.each_device(function()
  describe("frombuffer", function()
    it("takes the dtype and the shape of an FFI array, and copies it", function()
      for element, dtype in pairs(DTYPES) do
        local x = gpu.frombuffer(ffi.new(element .. "[3]", 1, 2, 100))
        same({ dtype, { 1, 2, 100 } }, { x.dtype, x }, element)
      end
      local rows = ffi.new("float[?][3]", 2, { { 1, 2, 3 }, { 4, 5, 6 } })
      local x = gpu.frombuffer(rows)
      rows[0][0] = 9
      same({ { { 1, 2, 3 }, { 4, 5, 6 } }, { 4, 5, 6 } }, { x, gpu.frombuffer(rows[1]) })
      same({ false, true }, gpu.frombuffer(ffi.new("bool[2]", false, true)))
      same({ 0 }, gpu.frombuffer(ffi.new("double[?]", 0)).shape)
      for element, dtype in pairs({ ["complex float"] = "c64", ["complex double"] = "c128" }) do
        local z = gpu.frombuffer(ffi.new(element .. "[1]", { { 1, 2 } }))
        same({ dtype, { { re = 1, im = 2 } } }, { z.dtype, z })
      end
    end)

    it("needs a shape for a pointer, and a dtype where the elements are no numbers", function()
      local memory = ffi.new("int32_t[4]", 1, 2, 3, 4)
      local pointer, untyped = ffi.cast("int32_t *const", memory), ffi.cast("void *", memory)
      same({ { 2, 3 }, { { 1 }, { 2 } } }, { gpu.frombuffer(pointer + 1, 2), gpu.frombuffer(memory, { 2, 1 }) })
      same({ 1, 0, 2 }, gpu.frombuffer(untyped, 3, "i16"))
      same({ { 1, 2 }, { 3, 4 } }, gpu.frombuffer(ffi.cast("int (*)[2]", memory), { 2, 2 }))
      local points = ffi.new("struct { float x, y; }[2]", { { 1, 2 }, { 3, 4 } })
      same({ { 1, 2 }, { 3, 4 } }, gpu.frombuffer(points, { 2, 2 }, "f32"))
      raises(function() gpu.frombuffer(points, 5, "f32") end, "20 bytes", "has 16")
      raises(function() gpu.frombuffer(pointer) end, "needs a shape")
      raises(function() gpu.frombuffer(untyped, 1) end, "void *", "needs a dtype")
      raises(function() gpu.frombuffer(ffi.new("float *[2]")) end, "needs a dtype")
    end)

    it("knows the length of a struct's array, unless that is flexible", function()
      local fixed = ffi.new("struct { int n; float data[2]; }", 2, { 5, 6 })
      same({ 5, 6 }, gpu.frombuffer(fixed.data))
      local flexible = ffi.new("struct { int n; float data[?]; }", 2)
      flexible.data[1] = 7
      same({ 0, 7 }, gpu.frombuffer(flexible.data, 2))
      raises(function() gpu.frombuffer(flexible.data) end, "needs a shape")
    end)

    it("refuses what cannot hold the array", function()
      raises(function() gpu.frombuffer(ffi.new("float[3]"), { 2, 2 }) end, "{2, 2}", "16 bytes", "has 12")
      raises(function() gpu.frombuffer(ffi.new("float[4]"), 1, "f64") end, "float [4]", "f32", "f64")
      raises(function() gpu.frombuffer(ffi.new("float *"), 1) end, "NULL")
      same({}, gpu.frombuffer(ffi.new("float *"), 0))
      for _, value in ipairs({ "bytes", {}, 1LL, ffi.new("struct { int n; }"), ffi.typeof("float[3]"),
        ffi.typeof("float *"), ffi.new("int (*)(void)") }) do
        raises(function() gpu.frombuffer(value, 1, "f32") end, "the buffer must be")
      end
    end)
  end)

  describe("tobuffer", function()
    it("writes a view or an expression in row-major order, and nothing beyond", function()
      local memory = ffi.new("float[5]", -1)
      local x = gpu.array({ { 1, 2 }, { 3, 4 } }, "f32")
      assert.is_true(rawequal(memory, x:transpose():tobuffer(memory)))
      same({ 1, 3, 2, 4, -1 }, gpu.frombuffer(memory));
      (x[1] * 10):tobuffer(ffi.cast("void *", memory + 3), 8)
      same({ 1, 3, 2, 10, 20 }, gpu.frombuffer(memory))
    end)

    it("needs no alignment, for many elements", function()
      local x = gpu.arange(1, 300000, "f64"):reshape({ 500, 600 }):transpose() * 2
      local memory = ffi.new("uint8_t[?]", 8 * x.size + 1)
      local odd = x:tobuffer(ffi.cast("double *", memory + 1))
      assert.is_true(ffi.string(odd, 8 * x.size) == x:tobytes() and gpu.frombuffer(odd, x.shape):eq(x):all())
    end)

    it("checks the size, the elements and constness, and then writes nothing", function()
      local x, memory = gpu.ones(3, "f32"), ffi.new("float[2]")
      raises(function() x:tobuffer(memory) end, "12 bytes", "has 8")
      raises(function() x:tobuffer(memory, 100) end, "has 8")
      raises(function() x:tobuffer(ffi.cast("void *", memory), 8) end, "has 8")
      raises(function() x:tobuffer(memory, -1) end, "size")
      raises(function() gpu.ones(1):tobuffer(memory) end, "f32", "f64", "astype")
      raises(function() gpu.ones(1, "f32"):tobuffer(ffi.cast("const float *", memory)) end, "read-only")
      raises(function() x:tobuffer(ffi.new("void *")) end, "NULL")
      same({ 0, 0 }, gpu.frombuffer(memory))
    end)

    it("raises the error of a failed result", function()
      raises(function() gpu.idiv(gpu.arange(1, 2), 0):tobuffer(ffi.new("int64_t[2]")) end, "division by zero")
    end)
  end)

  it("DLPack takes an FFI pointer", function()
    local x = gpu.array({ 1, 2 }, { device = "cpu" })
    same({ 1, 2 }, gpu.fromdlpack(ffi.cast("void *", x:todlpack())))
  end)
end)
