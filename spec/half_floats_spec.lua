local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same = helpers.same

describe("half floats", function()
  helpers.each_device(function()
    it("are rounded once from an integer", function()
      -- bf16 has 8 bits, so 2^k + 2^(k - 8) is a tie. The 1 beside it is lost in an f32.
      local integers, nearest = {}, {}
      for _, k in ipairs({ 25, 30, 40, 52, 53, 62 }) do
        local low, half = 1 << k, 1 << (k - 8)
        for integer, steps in pairs({ [half + 1] = 1, [half] = 0, [3 * half - 1] = 1, [3 * half] = 2 }) do
          for sign = -1, 1, 2 do
            integers[#integers + 1], nearest[#nearest + 1] = sign * (low + integer), sign * (low + 2.0 * half * steps)
          end
        end
      end
      table.move({ 0, -3, math.maxinteger, math.mininteger }, 1, 4, #integers + 1, integers)
      table.move({ 0.0, -3.0, 2.0 ^ 63, -2.0 ^ 63 }, 1, 4, #nearest + 1, nearest)
      local x = gpu.array(integers)
      same(nearest, gpu.array(integers, "bf16"))
      same(nearest, x:astype("bf16"))
      same(nearest, gpu.zeros(#x, "bf16"):assign(x))
      same(nearest, x:map(gpu.func("x", { dtype = "bf16" })))
      local above_tie, rounded = (1 << 30) + (1 << 22) + 1, { 2.0 ^ 30 + 2.0 ^ 23 }
      same(rounded, gpu.full(1, above_tie, "bf16"))
      same(rounded, gpu.arange(above_tie, above_tie, "bf16"))
      same(rounded, gpu.array({ above_tie }, "i32"):astype("bf16"))
    end)

    it("are rounded once from an f64", function()
      for dtype, step in pairs({ f16 = 2.0 ^ -10, bf16 = 2.0 ^ -7 }) do
        local above_tie = { 1 + step / 2 + 2.0 ^ -40 }
        same({ 1 + step }, gpu.array(above_tie, dtype))
        same({ 1 + step }, gpu.array(above_tie):astype(dtype))
      end
    end)
  end)
end)
