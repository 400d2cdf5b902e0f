local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local function counting(...) return gpu.arange(1, helpers.size_of({ ... }), 1, "i32"):reshape({ ... }) end

local function tabulate(rows, columns, fn)
  return helpers.list(rows, function(i) return helpers.list(columns, function(j) return fn(i, j) end) end)
end

helpers.each_device(function(device)
  describe("views", function()
    it("slice inclusively, from either end, by any step", function()
      local x = counting(6)
      same({ { 2, 3, 4 }, { 5, 6 } }, { x:slice(1, 2, 4), x:slice(-1, -2) })
      same({ { 1, 3, 5 }, { 6, 4, 2 } }, { x:slice(1, 1, 6, 2), x:slice(1, nil, nil, -2) })
      same({ {}, {}, { 2 } }, { x:slice(1, 3, 2), x:slice(1, 1, 0), x:slice(1, 2, 6, math.maxinteger) })
      same({}, x:slice(1, 1, 0):slice(1, 1, -1))
      raises(function() x:slice(1, 1, 7) end, "7", "{6}")
      raises(function() x:slice(1, -7, 2) end, "-7")
      raises(function() x:slice(1, 0, 2) end, "0")
      raises(function() x:slice(2, 1, 1) end, "axis 2")
      raises(function() x:slice(1, 1, 2, 0) end, "step")
    end)

    it("transpose, select, unbind, squeeze and unsqueeze", function()
      local x = counting(2, 1, 3)
      same({ { 3, 1, 2 }, { 1, 3, 2 } }, { x:transpose().shape, x:transpose({ 2, -1, 1 }).shape })
      same({ { 2 }, { 5 } }, x:select(3, 2))
      same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, { x:squeeze(2):unbind(2) })
      same({ { 2, 1, 3, 1 }, { 2, 3 } }, { x:unsqueeze(-1).shape, x:unsqueeze(1):squeeze().shape })
      raises(function() x:transpose({ 1, 1, 2 }) end, "{1, 1, 2}")
      raises(function() x:select(1, 3) end, "3", "{2, 1, 3}")
      raises(function() x:squeeze(1) end, "{2, 1, 3}")
    end)

    it("reshape without a copy wherever strides allow", function()
      local x = counting(4, 4)
      x:slice(2, 1, 3, 2):reshape(-1):fill(0)
      x:transpose():reshape({ 2, 2, 4 })[2][2][1] = -1
      same({ 0, 2, 0, -1 }, x[1])
      local copied = counting(2, 3):transpose():reshape({ -1 })
      same({ 1, 4, 2, 5, 3, 6 }, copied)
      raises(function() x:reshape({ 3, -1 }) end, "{4, 4}", "{3, -1}")
      raises(function() x:reshape({ -1, -1 }) end, "more than one")
      raises(function() x:reshape(2, 8) end, "one shape")
    end)

    it("broadcast for reading only", function()
      local x = counting(2)
      local wide = x:broadcast_to({ 2, 2 })
      x[1] = 7
      same({ { 7, 2 }, { 7, 2 } }, wide)
      raises(function() wide:fill(0) end, "read-only")
      raises(function() wide[1][1] = 0 end, "read-only")
      raises(function() x:broadcast_to(3) end, "{2}", "{3}")
    end)

    it("roll", function()
      local x = counting(2, 3)
      same({ { 3, 1, 2 }, { 6, 4, 5 } }, x:roll(1, 2))
      same({ { 4, 5, 6 }, { 1, 2, 3 } }, x:roll(-3, 1))
      same({ { 6, 1, 2 }, { 3, 4, 5 } }, x:roll(1))
      same(x, x:roll(math.mininteger, 1))
    end)

    it("double a slice at any offset, in every dtype", function()
      for dtype in ("i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64"):gmatch("%S+") do
        for offset = 1, 3 do
          local values, expected = {}, {}
          for i = 1, 4200 do
            values[i] = i % 50
            expected[i] = i > offset and i < 4200 and 2 * values[i] or values[i]
          end
          local x = gpu.array(values, dtype)
          local part = x:slice(1, offset + 1, -2)
          part:assign(part * 2)
          assert.are.equal(gpu.array(expected, dtype):tobytes(), x:tobytes(), dtype)
        end
      end
    end)

    it("assign from what overlaps the target", function()
      local a = gpu.array({ { 1, 2 }, { 3, 4 } })
      same({ { 2, 5 }, { 5, 8 } }, a:assign(a + a:transpose()))
      local large = counting(512, 512)
      large:assign(large + large:transpose())
      same(tabulate(512, 512, function(i, j) return (i + j - 2) * 512 + i + j end), large)
      local x = counting(5000)
      x:slice(1, 2, -1):assign(x:slice(1, 1, -2))
      same(gpu.concat({ counting(1), counting(4999) }), x)
      local y = counting(5000)
      same(gpu.arange(5000, 1, -1), y:assign(y:slice(1, -1, 1, -1)))
      local m = counting(3, 3)
      same({ { 2, 5, 8 }, { 2, 5, 8 }, { 2, 5, 8 } }, m:assign(m:select(2, 2)))
    end)

    it("mix layouts at sizes that fill blocks and tiles unevenly #schedule", function()
      for _, size in ipairs({ { 70, 132 }, { 33, 131 }, { 1500, 3 } }) do
        local rows, columns = size[1], size[2]
        local x, turned = counting(rows, columns), counting(columns, rows):transpose()
        local row, column = counting(columns + 1):slice(1, 2), counting(rows, 1)
        local function at(i, j) return (i - 1) % rows * columns + (j - 1) % columns + 1 end
        same(tabulate(rows, columns, function(i, j) return at(i, j) * (j + 1) + i end), x * row + column)
        helpers.takes({ cpu = columns > 3 and "map tiled loops" or "map loops", gpu = "map tiles" }, function()
          same(
            tabulate(rows, columns, function(i, j) return at(i, j) - 2 * ((j - 1) * rows + i) + i end),
            x - 2 * turned + column
          )
        end)
        same(
          tabulate(rows, columns, function(i, j) return at(i - 1, j) + 3 * at(i + 2, j - 5) end),
          x:roll(1, 1) + 3 * x:roll(5, 2):roll(-2, 1)
        )
        same(x, turned:assign(x))
        local padded = gpu.zeros({ rows, columns + 2 }, "f16")
        padded:slice(2, 2, -2):assign(x % 100)
        same(
          tabulate(rows, columns + 2, function(i, j)
            return j > 1 and j < columns + 2 and at(i, j - 1) % 100 + 0.0 or 0.0
          end),
          padded
        )
      end
      local cube = counting(20, 3, 40)
      same(cube:transpose():totable(), cube:transpose():copy())
    end)

    if device:find("^cuda") and helpers.memory_of(device) >= 24 << 30 then
      it("are right beyond 2^32 elements", function()
        local side = 65600
        local line = (gpu.arange(1, side) % 251):astype("u8"):eval()
        local square <close> = (line:unsqueeze(2) * 3 + line):eval()
        local mixed <close> = (square - square:transpose() * 2):eval()
        local rolled <close> = (square:reshape(-1):roll(1, 1) + 1):eval()
        local function at(i, j) return i % 251 * 3 + j % 251 end
        for _, point in ipairs({ { 1, 2 }, { 32769, 77 }, { 65500, 65599 }, { side, side } }) do
          local i, j = point[1], point[2]
          same((at(i, j) - 2 * at(j, i)) % 256, mixed:get(i, j))
          same((at(i, j - 1) + 1) % 256, rolled[(i - 1) * side + j])
        end
      end)
    end

    it("read a large strided view", function()
      local x = counting(600000):slice(1, -1, 1, -100000)
      same({ 600000, 500000, 400000, 300000, 200000, 100000 }, x)
    end)
  end)
end)
