local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

---Every way to write one Lua value to an array of shape {1}.
local WRITES = {
  function(x, v) x:fill(v) end,
  function(x, v) x:set(1, v) end,
  function(x, v) x[1] = v end,
  function(x, v) x:assign(v) end,
  function(x, v) x:assign({ v }) end,
  function(x, v) x:unsqueeze(1)[1] = { v } end,
}

local NOT_INTEGERS = { 2.5, -0.25, 0 / 0, math.huge, -math.huge, 2.0 ^ 63, -2.0 ^ 64 }

describe("a store that would lose something", function()
  helpers.each_device(function()
    it("raises for a float that an i64 array cannot hold, and leaves the array alone", function()
      for _, write in ipairs(WRITES) do
        local x = gpu.array({ 10 }, "i64")
        for _, number in ipairs(NOT_INTEGERS) do
          raises(function() write(x, number) end, "no integer representation", "i64")
        end
        same({ 10 }, x)
        write(x, -2.0 ^ 63)
        same({ math.mininteger }, x)
      end
      raises(function() gpu.array({ 10 }, "i64")[1] = gpu.array(2.5) end, "2.5", "i64")
    end)

    it("raises for such an element of an assigned array", function()
      for _, dtype in ipairs({ "f64", "f32", "bf16" }) do
        for _, number in ipairs(NOT_INTEGERS) do
          raises(function() gpu.array({ 1, 2, 3 }, "i64"):assign(gpu.array({ 4, number, 6 }, dtype)) end,
            "no integer representation", "element 2")
        end
        local whole = gpu.array({ -2.0 ^ 63, -0.0, 2.0 ^ 62 }, dtype)
        same({ math.mininteger, 0, 1 << 62 }, gpu.array({ 1, 2, 3 }, "i64"):assign(whole))
      end
      local x = gpu.array({ 2, 4 }, "i64")
      same(1, helpers.launches(function() x:assign(x / 2) end))
      same({ 1, 2 }, x)
    end)

    it("truncates for astype, a dtype option and the other integer dtypes", function()
      same({ 2 }, gpu.array({ 2.75 }):astype("i64"))
      same({ 2 }, gpu.array({ 2.75 }, "i64"))
      same({ 2 }, gpu.full(1, 2.75, "i64"))
      same({ 0, 0, 1 }, gpu.linspace(0, 1, 3, "i64"))
      same({ 2 }, gpu.zeros(1, "i32"):fill(2.75))
      same({ 255 }, gpu.zeros(1, "u8"):assign(gpu.array({ 300.5 })))
    end)

    it("raises for a Lua integer outside the dtype", function()
      local ranges = {
        i8 = { -128, 127 }, u8 = { 0, 255 }, i16 = { -32768, 32767 }, u16 = { 0, 65535 },
        i32 = { -(1 << 31), (1 << 31) - 1 }, u32 = { 0, (1 << 32) - 1 },
        f16 = helpers.has_integers and { -65519, 65519 } or nil, -- A float overflows to infinity instead.
      }
      for dtype, range in pairs(ranges) do
        local makers = {
          function(v) return gpu.array({ { 0 }, { v } }, dtype) end,
          function(v) return gpu.array(v, dtype) end,
          function(v) return gpu.full(1, v, dtype) end,
          function(v) return gpu.arange(0, v, v == 0 and 1 or v, dtype) end,
          function(v) return gpu.linspace(0, v, 2, dtype) end,
          function(v) return gpu.randint(v, v, 1, dtype) end,
          function(v) return gpu.zeros(1, dtype) + v end,
        }
        for _, write in ipairs(WRITES) do
          makers[#makers + 1] = function(v)
            local x = gpu.zeros(1, dtype)
            write(x, v)
            return x
          end
        end
        for _, make in ipairs(makers) do
          raises(function() make(range[1] - 1) end, tostring(range[1] - 1), dtype)
          raises(function() make(range[2] + 1) end, tostring(range[2] + 1), dtype)
          same(dtype == "f16" and 65504.0 or range[2], make(range[2]):max())
        end
      end
      same({ 0, 200 }, gpu.arange(0, 300, 200, "u8"))
    end)

    it("still wraps the integers of an array, and takes a negative one as the bits of a u64", function()
      local x = gpu.zeros(2, "u8"):assign(gpu.array({ 300, -1 }, "i64"))
      same({ 44, 255 }, x)
      x[2] = gpu.array(257, "i64")
      same({ 44, 1 }, x)
      for _, write in ipairs(WRITES) do
        local bits, number = gpu.zeros(1, "u64"), gpu.zeros(1)
        write(bits, -1)
        number[1] = bits:select(1, 1)
        same({ 2.0 ^ 64 }, number)
      end
    end)

    it("raises for a complex array assigned to a real one", function()
      local z = gpu.complex(gpu.ones(1), 2)
      for _, dtype in ipairs({ "f64", "f16", "i64", "bool" }) do
        raises(function() gpu.zeros(1, dtype):assign(z) end, "c128", dtype, "gpu.real")
      end
      raises(function() gpu.zeros({ 1, 1 })[1] = z end, "c128")
      same({ 1.0 }, z:astype("f64"))
    end)
  end)
end)

describe("a table that is no list", function()
  helpers.each_device(function()
    it("is refused at any depth, and wherever a list is taken", function()
      local x = gpu.array({ 1, 2 })
      for cause, list in pairs({ ["0 as a key"] = { [0] = 2, 1, 2 }, ["-1 as a key"] = { [-1] = 2, 1, 2 },
        gap = { 1, 2, [5] = 1, [6] = 2 } }) do
        raises(function() gpu.array(list) end, cause)
        raises(function() gpu.array({ list, { 1, 2 } }) end, cause)
        raises(function() gpu.array({ { { 1, 2 } }, { list } }) end, cause, "{2, 1}")
        raises(function() x:assign(list) end, cause)
        raises(function() x:take(list) end, cause)
        raises(function() gpu.zeros(list) end, cause)
        raises(function() gpu.ones({ 1, 1 }):sum(list) end, cause)
      end
      raises(function() gpu.array({ {}, { [0] = 1 } }) end, "0 as a key")
      raises(function() gpu.stack({ [0] = x, x }) end, "0 as a key")
      raises(function() gpu.columns({ [0] = { r = 1 }, { r = 2 } }) end, "key 0")
      raises(function() gpu.columns({ { r = 1 }, [3] = { r = 2 } }) end, "key 3")
    end)

    it("is refused however its keys were entered", function()
      for _, length in ipairs({ 7, 8, 9, 16, 17, 18, 33, 100, 128, 130, 1025 }) do
        for _, stray in ipairs({ 0, -1, -40, length + 2, 2 * length, 4096, 1 << 40 }) do
          local forward, backward, early = {}, {}, { [stray] = 1, a = 1, b = 1, c = 1, d = 1 }
          for i = 1, length do forward[i], backward[length + 1 - i], early[i] = 1, 1, 1 end
          same(length, #gpu.array(backward))
          forward[stray], backward[stray] = 1, 1
          for _, list in ipairs({ forward, backward, early }) do
            raises(function() gpu.array(list) end)
          end
        end
      end
    end)

    it("is not a list with named fields, nor one that gives its own length", function()
      same({ 1, 2 }, gpu.array(table.pack(1, 2)))
      same({ 1, 2 }, gpu.array(setmetatable({ [0] = 9, 1, 2, 3 }, { __len = function() return 2 end })))
    end)
  end)
end)

describe("columns of records that differ", function()
  helpers.each_device(function()
    it("raise for their metatables", function()
      local square, circle = setmetatable({ r = 1 }, {}), setmetatable({ r = 1 }, {})
      raises(function() gpu.columns({ square, square, circle }) end, "1 and 3", "metatables")
      raises(function() gpu.columns({ { r = 1 }, circle }) end, "metatables")
      raises(function() gpu.columns({ { shape = square }, { shape = circle } }) end, "metatables", "shape")
    end)

    it("raise for the types of their fields", function()
      for _, pair in ipairs({ { false, 3 }, { 3, true }, { 3, "3" }, { 3, { 3 } }, { "3", 3 } }) do
        raises(function() gpu.columns({ { target = pair[1] }, { target = pair[2] } }) end, "target", "record 2")
      end
      raises(function() gpu.columns({ { a = 1 }, { a = 1, b = 2 } }) end, "no field 'b'")
    end)

    it("mix integers, floats and complex numbers", function()
      same({ 1.0, 2.5 }, gpu.columns({ { v = 1 }, { v = 2.5 } }).v)
      same("c128", gpu.columns({ { v = 1 }, { v = gpu.complex(0, 1) } }).v.dtype)
    end)
  end)
end)

describe("u64", function()
  helpers.each_device(function()
    it("keeps its dtype in sums and products", function()
      local x = gpu.array({ 1 << 62, 1 << 62 }, "u64")
      for _, total in ipairs({ x:sum(1), x:sum_to({}), x:cumsum():select(1, 2), gpu.array({ 1, 1 }):bincount(1, x),
        gpu.array({ 1 << 62, 2 }, "u64"):prod(1) }) do
        same({ "u64", 2.0 ^ 63 }, { total.dtype, total:astype("f64"):item() })
      end
      same("u64", gpu.zeros(0, "u64"):sum(1).dtype)
    end)

    it("compares by value with negative numbers", function()
      local x = gpu.array({ 0, 1, -5, -1 }, "u64")
      for _, negative in ipairs({ -5, -5.0, math.mininteger, gpu.array({ -5 }), gpu.array({ -5 }, "i8") }) do
        for name, expected in pairs({ lt = false, le = false, eq = false, ne = true, gt = true, ge = true }) do
          same({ expected, expected, expected, expected }, x[name](x, negative), name)
        end
        same({ true, true, true, true }, x.lt(negative, x))
      end
      same({ false, false, true, true }, x:gt(math.maxinteger))
      raises(function() gpu.maximum(x, -5) end, "-5", "u64")
    end)
  end)
end)
