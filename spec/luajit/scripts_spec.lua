-- The methods that gpufunc writes in Lua keep 64-bit integers exact, and take whole floats as integers.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local ODD = 9007199254740993LL

helpers.each_device(function()
  describe("64-bit integers", function()
    it("are written and added through indices without rounding", function()
      local x = gpu.array({ { 2 ^ 53, 0 }, { 0, 0 } }, "i64")
      x:add_at({ 1, 4, 4 }, gpu.array({ 1LL, ODD, 2LL }))
      x[{ gpu.array({ 1 }), gpu.array({ 2 }) }] = -ODD
      same({ { ODD, -ODD }, { 0, ODD + 2 } }, x)
      x[x:eq(0)] = ODD
      same(ODD, x:get(2, 1))
      local sums = gpu.zeros({ 1, 5 }, "u64"):add_at(gpu.ones(40), gpu.full({ 40, 5 }, ODD, "u64"), 1)
      same(40ULL * ODD, sums:get(1, 5))
    end)

    it("are searched without rounding", function()
      same(2, gpu.array({ ODD - 1, ODD, ODD + 1 }):searchsorted(ODD))
      local places = gpu.array({ 1ULL, -2ULL, -1ULL }):searchsorted(gpu.array({ -1ULL, 0ULL }))
      same({ "i64", { 3, 1 } }, { places.dtype, places })
    end)

    it("are named in errors without a suffix", function()
      raises(function() gpu.zeros(2):put({ ODD }, 1) end, "index 9007199254740993 is")
      raises(function() gpu.zeros(2):pad({ { 0, 2LL ^ 61 } }) end, "{0, 2305843009213693952}")
      raises(function() gpu.zeros(2):histogram(-ODD) end, "got -9007199254740993")
    end)

    it("go through activations as floats", function()
      same(-2 ^ 60 * 0.01, require("gpufunc.activations").leakyrelu(gpu.array({ -2LL ^ 60 }))[1])
    end)
  end)

  describe("whole numbers", function()
    it("give an i64 permutation", function()
      same({ "i64", "f32" }, { gpu.permutation(3).dtype, gpu.permutation(3, { dtype = "f32" }).dtype })
    end)

    it("list a grid's cells", function()
      local g = require("gpufunc.grid").new({ 2, 2 })
      g:run_at(gpu.array({ { 2, 3 } }), function(i, j, u) u[i][j] = 1 end, g:add("u"))
      same({ { 0, 1 }, { 0, 0 } }, g:interior("u"))
    end)
  end)
end)
