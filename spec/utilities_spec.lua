-- The small functions and methods of the array library.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local close, raises, same = helpers.close, helpers.raises, helpers.same

local NAN, INF = 0 / 0, math.huge

local function matrix(dtype) return gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } }, dtype) end

describe("the small functions", function()
  helpers.each_device(function(device)
    it("make an identity, and arrays like another", function()
      same({ { 1.0, 0.0 }, { 0.0, 1.0 } }, gpu.eye(2))
      same({ { true } }, gpu.eye(1, "bool"))
      same({ 0, 0 }, gpu.eye(0).shape)
      same({ { 0, 0, 0 }, { 0, 0, 0 } }, gpu.zeros_like(matrix("u8")))
      local ones = gpu.ones_like(matrix(), "f32")
      assert.same({ "f32", device, 6.0 }, { ones.dtype, ones.device, ones:sum() })
      raises(function() gpu.eye(1.5) end, "1.5", "utilities_spec.lua")
      raises(function() gpu.zeros_like({ 1 }) end, "an array")
      raises(function() gpu.ones_like(ones, { type = "f32" }) end, "type")
    end)

    it("compare within tolerances", function()
      local x = gpu.array({ 1, 1000, INF })
      assert.is_true(gpu.allclose(x, { 1 + 5e-6, 1000.005, INF }))
      assert.is_false(gpu.allclose(x, { 1 + 2e-5, 1000, INF }))
      assert.is_false(gpu.allclose(1, INF))
      assert.is_false(gpu.allclose(NAN, NAN))
      assert.is_true(gpu.allclose(gpu.array({ 1, 3 }, "u8"), gpu.array(2, "u8"), { atol = 1, rtol = 0 }))
      assert.is_true(gpu.allclose(gpu.complex(x[{ { 1, 2 } }], 1e-9), { 1, 1000 }))
      raises(function() gpu.allclose(x, x, { tol = 1 }) end, "tol")
      raises(function() gpu.allclose(x, x, { atol = -1 }) end, "atol", "-1")
      raises(function() gpu.allclose(x, { 1, 2 }) end, "{3}", "{2}")
    end)

    it("view a diagonal, which can be written", function()
      local x = matrix()
      local diagonals = { [-2] = {}, [-1] = { 4 }, [0] = { 1, 5 }, { 2, 6 }, { 3 }, {}, [math.mininteger] = {} }
      for offset, expected in pairs(diagonals) do
        same(expected, x:diagonal(offset))
      end
      x:diagonal(1):fill(0)
      same({ { 1, 5 }, { -1, -5 } }, gpu.stack({ x, -x }):diagonal())
      same({ { 1, 0, 3 }, { 4, 5, 0 } }, x)
      raises(function() x[1]:diagonal() end, "2 axes")
    end)

    it("keep a triangle", function()
      same({ { 1, 2, 3 }, { 0, 5, 6 } }, matrix():triu())
      same({ { { 0, 0, 0 }, { 4, 0, 0 } } }, matrix("u8"):unsqueeze(1):tril(-1))
      same({ { false, true }, { false, false } }, gpu.ones({ 2, 2 }, "bool"):triu(1))
      same({ { NAN, 0.0 } }, gpu.full({ 1, 2 }, NAN):tril())
      same({ 0, 3 }, gpu.zeros({ 0, 3 }):triu().shape)
    end)

    it("flip, subtract neighbours and multiply along an axis", function()
      same({ { 3, 2, 1 }, { 6, 5, 4 } }, matrix():flip(2))
      same({ { 6, 5, 4 }, { 3, 2, 1 } }, matrix():flip())
      same({ { 3, 5 }, { 9, 11 } }, (matrix() * matrix()):diff())
      same({ { 3, 3, 3 } }, matrix():diff(1))
      same({ true, false }, gpu.array({ true, false, false }):diff())
      same({}, gpu.zeros(1):diff())
      same({}, gpu.zeros(0):diff())
      same({ 1, 2, 6, 24, 120, 720 }, matrix("u8"):cumprod())
      same({ { 1.0, 2.0, 3.0 }, { 4.0, 10.0, 18.0 } }, matrix("f32"):cumprod(1))
      same({ 1.0, 0.0, -1.0 }, gpu.full(3, gpu.complex(0, 1)):cumprod():imag() + 0)
    end)

    it("multiply along a long line #schedule", function()
      local factors, expected = helpers.list(50000, function(i) return 2 * (i % 7) + 1 end), {}
      local product = math.maxinteger - (math.maxinteger - 1) -- This wraps on LuaJIT too.
      for i, factor in ipairs(factors) do
        product = product * factor
        expected[i] = product
      end
      same(expected, gpu.array(factors, "i64"):cumprod())
    end)

    it("pad with what a stencil reads beyond the edge", function()
      for _, boundary in ipairs({ "periodic", "clamp", "reflect", 9 }) do
        for _, x in ipairs({ gpu.array({ 1, 2, 3 }), gpu.array({ 7 }) }) do
          local before = x:stencil(function(at) return at(-#x) end, { boundary = boundary })
          local after = x:stencil(function(at) return at(#x) end, { boundary = boundary })
          same(gpu.concat({ before, x, after }):totable(), x:pad({ { #x, #x } }, boundary))
        end
      end
    end)

    it("pad each axis in its own way", function()
      local x = matrix()
      same({ { 0, 0, 0, 0 }, { 1, 2, 3, 0 }, { 4, 5, 6, 0 } }, x:pad({ { 1, 0 }, { 0, 1 } }))
      same({ { 3, 1, 2, 3 }, { 6, 4, 5, 6 }, { 9, 9, 9, 9 } }, x:pad({ { 0, 1 }, { 1, 0 } }, { 9, "periodic" }))
      x:pad({ { 0, 0 }, { 0, 0 } }):fill(0)
      same(matrix():totable(), x)
      raises(function() x:pad({ 1, 1 }) end, "{before, after}")
      raises(function() x:pad({ { 0, -1 }, { 0, 0 } }) end, "axis 1", "-1")
      raises(function() x:pad({ { 0, 1 }, { 0, 0 } }, "wrap") end, "wrap", "periodic")
      raises(function() gpu.zeros(0):pad({ { 1, 1 } }, "clamp") end, "empty")
    end)

    it("never make a failed result readable", function()
      for _, use in ipairs({ "x:pad({ { 1, 1 } })", "x:sort()", "x:argsort()", "x:median(1)", "x:diff()" }) do
        local ok, result = pcall(helpers.chunk, "local x = ... return " .. use, 8 // gpu.array({ 1, 0, 2 }, "i64"))
        for _ = 1, ok and 2 or 0 do assert.is_false(pcall(result.totable, result), use) end
        assert.matches("n//0", select(2, pcall(gpu.synchronize)), 1, true)
      end
    end)

    it("are elementwise functions as methods", function()
      local x = gpu.array({ -4.0, 9.0 })
      same({ 2.0, 3.0 }, x:abs():sqrt())
      same({ 0.0, 5.0 }, x:clamp(0, 5))
      same({ 1, 2 }, x:lt(0):where(1, 2))
      same({ 0.0, 0.0 }, x:imag())
    end)
  end)
end)

describe("map_rows", function()
  helpers.each_device(function()
    it("gives the function each row as a list, and joins the lists that it returns", function()
      local function reversed(row, other, scale, shift)
        local result = {}
        for j, v in ipairs(row) do result[#row + 1 - j] = v * scale + shift end
        return result, #other + other[1], { first = row[1] }
      end
      local rows, numbers, record =
        gpu.map_rows(reversed, matrix(), gpu.array({ { 7 }, { 8 } }), gpu.array({ 1, 10 }), 5)
      same({ { 8, 7, 6 }, { 65, 55, 45 } }, rows)
      same({ 8, 9 }, numbers)
      same({ 1, 4 }, record.first)
    end)

    it("lets the function change its row, and leaves the array alone", function()
      local x = gpu.array({ { 3, 1, 2 }, { 9, 8, 7 } })
      same({ { 1, 2, 3 }, { 7, 8, 9 } }, gpu.map_rows(function(row)
        table.sort(row)
        return row
      end, x))
      same({ { 3, 1, 2 }, { 9, 8, 7 } }, x)
    end)

    it("names an operand that does not fit", function()
      raises(function() gpu.map_rows("x[1]", gpu.ones(3)) end, "2-d")
      raises(function() gpu.map_rows("x[1] + y", matrix(), gpu.ones(3)) end, "operand 2", "{3}", "2 rows")
    end)
  end)
end)

describe("lgamma", function()
  local EULER, LOG_ROOT_PI = 0.5772156649015329, math.log(math.pi) / 2

  helpers.each_device(function()
    it("is the logarithm of a factorial", function()
      local x = { 1, 2, 6, 0.5, -0.5, 0 }
      local expected = { 0, 0, math.log(120), LOG_ROOT_PI, LOG_ROOT_PI + math.log(2), INF }
      close(expected, gpu.array(x):lgamma(), 1e-14)
      close(expected, gpu.array(x, "f32"):map("function(v) return lgamma(v) end"), 1e-6)
      close(math.log(24), gpu.lgamma(5), 1e-15)
    end)

    it("has the digamma and trigamma functions as derivatives", function()
      local digamma, half = gpu.func(function(v) return gpu.lgamma(v) end):grad(), -EULER - 2 * math.log(2)
      close({ -EULER, 1.5 - EULER, half, half + 2, half + 2 + 2 / 3 },
        digamma(gpu.array({ 1, 3, 0.5, -0.5, -1.5 })), 1e-14)
      close({ -EULER - 3 * math.log(2) + math.pi / 2 + 4 }, digamma(gpu.array({ -0.25 })), 1e-14)
      close({ math.pi ^ 2 / 6, math.pi ^ 2 / 2 + 4 }, digamma:grad()(gpu.array({ 1, -0.5 })), 1e-13)
    end)
  end)
end)

describe("skipnan", function()
  helpers.each_device(function()
    local SKIP = { skipnan = true }

    for _, name in ipairs({ "sum", "mean", "min", "max", "var", "std" }) do
      it("gives the " .. name .. " of the other elements, in the usual dtype", function()
        for _, dtype in ipairs({ "f16", "f32" }) do
          local x, present = gpu.array({ { 1, NAN, 4, 7 }, { NAN, 7, 1, 4 } }, dtype), gpu.array({ 1, 4, 7 }, dtype)
          local expected, rows = present[name](present), x[name](x, 2, SKIP)
          close({ expected, expected }, rows, 1e-3)
          close(expected, x[1][name](x[1], SKIP), 1e-6)
          assert.equal(x[name](x, 2).dtype, rows.dtype)
        end
      end)
    end

    it("gives NaN, or a sum of 0, where nothing is left", function()
      local x = gpu.array({ { NAN, NAN }, { NAN, -INF } })
      same({ 0.0, -INF }, x:sum(2, SKIP))
      same({ NAN, -INF }, x:max(2, SKIP))
      same({ { NAN }, { -INF } }, x:mean(2, { skipnan = true, keepdims = true }))
      same(NAN, gpu.array({ 1, NAN }):var({ skipnan = true, ddof = 1 }))
    end)

    it("takes ddof, integers and complex numbers", function()
      same(2.0, gpu.array({ 1, NAN, 3 }):var({ skipnan = true, ddof = 1 }))
      same(21, matrix():sum(SKIP))
      same(3.0, gpu.complex(gpu.array({ 1, NAN, 2 }), 0):sum(SKIP).re)
      raises(function() matrix():prod(SKIP) end, "skipnan")
      raises(function() matrix():sum({ skipnan = 1 }) end, "skipnan", "boolean")
    end)
  end)
end)
