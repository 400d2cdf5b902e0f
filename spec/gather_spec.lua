local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local same, close, raises = helpers.same, helpers.close, helpers.raises

helpers.each_device(function()
  local function matrix() return gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } }) end

  describe("take", function()
    it("puts the indices' axes in place of one", function()
      same({ { 4, 5, 6 }, { 4, 5, 6 }, { 1, 2, 3 } }, matrix():take({ 2, 2, 1 }, 1))
      same({ { { 3, 1 }, { 2, 2 } }, { { 6, 4 }, { 5, 5 } } },
        matrix():take(gpu.array({ { 3, 1 }, { 2, 2 } }, "u8"), -1))
      same({ 2, 5 }, matrix():take(2, 2))
      same({ 2, 0 }, matrix():take({}, 2).shape)
    end)

    it("counts in row-major order without an axis", function()
      same({ 6, 4 }, matrix():transpose():take({ 6, 2 }))
    end)

    it("takes any view and dtype", function()
      same({ { 6, 3 }, { 4, 1 } }, matrix():slice(1, 2, 1, -1):transpose():take({ 3, 1 }, 1))
      same({ false, true }, gpu.array({ true, false }):take({ 2, 1 }))
      same({ 0.5 }, gpu.array({ 1, 0.5 }, "f16"):take({ 2 }))
      local z = gpu.array({ 0, gpu.complex(1, 2), 0, gpu.complex(3, 4) }):slice(1, 2, 4, 2)
      same({ { re = 3.0, im = 4.0 }, { re = 1.0, im = 2.0 } }, z:take({ 2, 1 }))
    end)

    it("is a copy", function()
      local x = matrix()
      local rows = x:take({ 1 }, 1)
      x:fill(0)
      same({ { 1, 2, 3 } }, rows)
    end)

    it("checks the indices", function()
      raises(function() matrix():take({ 1, 4 }, 2) end, "index 4", "1..3")
      for _, bad in ipairs({ 0, -1, 7, math.mininteger }) do
        raises(function() matrix():take(gpu.array({ 1, bad })):totable() end, "out of range", "element 2")
      end
      raises(function() matrix():take({ 1.5 }) end, "integers", "f64")
      raises(function() matrix():take("1") end, "the indices")
    end)
  end)

  describe("nonzero", function()
    it("gives a list of coordinates for each axis", function()
      same({ { 1, 2, 2 }, { 2, 1, 3 } }, { gpu.array({ { 0, 0 / 0, -0.0 }, { 2, 0, -1 } }):nonzero() })
      same({ 0 }, gpu.zeros(5):nonzero().shape)
      same({ 0 }, gpu.zeros(0):nonzero().shape)
    end)

    it("keeps the order over many elements", function()
      local x, expected = lines.random(helpers.rng(1), { 100003 }, 0, 9), {}
      for i, value in ipairs(x:totable()) do
        if value < 3 then expected[#expected + 1] = i end
      end
      same(expected, x:lt(3):nonzero())
    end)
  end)

  describe("compress", function()
    it("keeps the slices where the mask is true", function()
      local x = matrix()
      same({ { 1, 3 }, { 4, 6 } }, x:compress({ true, false, true }, 2))
      same({ 3, 4, 5, 6 }, x:compress(x:gt(2)))
      same({ 0, 3 }, x:compress({ false, false }, 1).shape)
    end)

    it("refuses a mask of another shape", function()
      raises(function() matrix():compress({ true, false }, 2) end, "{2}", "axis 2", "{2, 3}")
    end)
  end)

  describe("bincount", function()
    it("counts the bins 1 to n", function()
      local bins = gpu.array({ { 1, 3 }, { 3, 3 } })
      same({ 1, 0, 3, 0 }, bins:bincount(4))
      same({ 1, 0, 3 }, bins:bincount())
      same({ 10, 0, 40 }, bins:bincount(3, { 10, 15 }))
      same({ 0, 0 }, gpu.zeros(0, "i64"):bincount(2))
    end)

    it("adds weights, with the same bits every time", function()
      local rng = helpers.rng(1)
      for _, n in ipairs({ 3, 50000 }) do
        local bins = lines.random(rng, { 100001 }, 1, n)
        local weights = gpu.array(rng:floats(#bins, 0, 1), "f32")
        local counts, sums, values = gpu.zeros(n, "i64"):totable(), gpu.zeros(n):totable(), weights:totable()
        for i, bin in ipairs(bins:totable()) do
          counts[bin], sums[bin] = counts[bin] + 1, sums[bin] + values[i]
        end
        same(counts, bins:bincount(n))
        local result = bins:bincount(n, weights)
        same("f32", result.dtype)
        close(sums, result, 1e-7)
        for _ = 1, 10 do
          assert.is_true(result:tobytes() == bins:bincount(n, weights):tobytes())
        end
      end
    end)

    it("refuses what fits no bin", function()
      raises(function() gpu.array({ 1, 5 }):bincount(4) end, "bin 5", "1..4")
      raises(function() gpu.array({ 1, 0 }):bincount(4, { 0, 0 }) end, "bin 0")
      raises(function() gpu.array({ 1.5 }):bincount(4) end, helpers.has_integers and "integers, got f64" or "integer")
      raises(function() gpu.array({ 1, 2 }):bincount(2, { 1, 2, 3 }) end, "{3}", "{2}")
      raises(function() gpu.array({ 1 }):bincount(-1) end, "-1")
      raises(function() (1 // gpu.array({ 1, 0 }, "i64")):bincount(1) end, "division by zero")
    end)
  end)
end)
