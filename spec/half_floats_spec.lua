local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same = helpers.same
local wide = helpers.has_integers and math.tointeger or require("ffi").typeof("int64_t")

describe("half floats", function()
  helpers.each_device(function()
    it("do not come from float functions of small integers", function()
      for _, dtype in ipairs({ "u8", "i8", "u16", "i16" }) do
        local y = gpu.exp(gpu.array({ 12 }, dtype))
        same("f32", y.dtype)
        helpers.close({ math.exp(12) }, y, 1e-6)
      end
      same("f32", gpu.sqrt(gpu.array({ true })).dtype)
    end)

    it("give f32 with an integer that they cannot hold", function()
      for _, half in ipairs({ "f16", "bf16" }) do
        local x = gpu.array({ 0.5 }, half)
        for dtype, integer in pairs({ i16 = 2049, u16 = 65535, i32 = 100001, i64 = 100001, u64 = 100001 }) do
          local n = gpu.array({ integer }, dtype)
          same({ "f32", { integer * 0.5 } }, { (n * x).dtype, x * n })
          same({ 0.5, integer + 0.0 }, gpu.concat({ x, n }))
        end
        same({ half, half }, { (x * gpu.array({ 255 }, "u8")).dtype, (x * 3).dtype })
      end
      same({ false, true }, gpu.array({ 65504, math.huge }, "f16"):gt(100000))
    end)

    it("do not round a Lua number that a reduction gives", function()
      for _, half in ipairs({ "f16", "bf16" }) do
        local ones, x = gpu.ones(100001, half), gpu.array({ 255, 254, 254, 254 }, half)
        same({ 100001.0, 100001.0 }, { ones:sum(), ones:reduce("x + y", 0) })
        same({ 254.25, 0.1875, 255.0 * 254 }, { x:mean(), x:var(), x:slice(1, 1, 2):prod() })
        helpers.close(math.sqrt(0.1875), x:std(), 1e-6)
        same(half, ones:sum(1).dtype)
      end
    end)

    it("keep a layer norm right, in one launch, where the variance is beyond f16", function()
      local x, keep = gpu.array({ { -300, 300 }, { 300, -300 } }, "f16"), { keepdims = true }
      local normalised
      same(1, helpers.launches(function()
        normalised = ((x - x:mean(2, keep)) / gpu.sqrt(x:var(2, keep) + 1e-5)):eval()
      end))
      helpers.close({ { -1, 1 }, { 1, -1 } }, normalised, 1e-6)
      same({ { 90000.0, 90000.0 }, { 300.0, 300.0 } }, { x:var(2), x:std(2) })
    end)

    it("are rounded once from an integer", function()
      -- bf16 has 8 bits, so 2^k + 2^(k - 8) is a tie. The 1 beside it is lost in an f32.
      local integers, nearest = {}, {}
      for _, k in ipairs({ 25, 30, 40, 52, 53, 62 }) do
        local low, half = wide(1 << k), 1 << (k - 8)
        for _, case in ipairs({ { 1, 1, 1 }, { 1, 0, 0 }, { 3, -1, 1 }, { 3, 0, 2 } }) do
          local halves, offset, steps = table.unpack(case)
          for sign = -1, 1, 2 do
            integers[#integers + 1] = sign * (low + halves * half + offset)
            nearest[#nearest + 1] = sign * (2.0 ^ k + 2.0 ^ (k - 7) * steps)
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
      local unsigned = gpu.array({ above_tie, (1 << 63) + (1 << 55) + 1, (1 << 63) + (1 << 55), -1 }, "u64")
      same({ rounded[1], 2.0 ^ 63 + 2.0 ^ 56, 2.0 ^ 63, 2.0 ^ 64 }, unsigned:astype("bf16"))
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
