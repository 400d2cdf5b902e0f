local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local numpy = require("spec.data.numpy")

local same, close, raises, words = helpers.same, helpers.close, helpers.raises, helpers.words
local inf, nan = math.huge, 0 / 0

local function binary(symbol)
  if symbol:find("^%p") then return helpers.load("local a, b = ... return a " .. symbol .. " b") end
  return gpu[symbol] or function(a, b) return a[symbol](a, b) end
end

local function unary(symbol) return gpu[symbol] or helpers.load("return " .. symbol .. "(...)") end

local function dtype_of(fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then return result.dtype end
  assert.matches("gpufunc:", result, 1, true)
  return "error"
end

local dtypes = words(numpy.dtypes)

describe("promotion", function()
  local function is_integer(dtype) return dtype:find("^[iu]") end

  local function with_integer(float, integer) return float == "f16" and not integer:find("8") and "f32" or float end

  ---On LuaJIT a whole number is a float beside booleans, and a float array is an operand of the bitwise functions.
  local function on_luajit(expected, left, symbol, right, is_whole_number)
    if not symbol:find("[&|~]") and not symbol:find("<<") and not symbol:find(">>") then
      return left == "bool" and is_whole_number and expected ~= "bool" and "f64" or expected
    end
    return (left:find("^f") and right ~= 1.5 or tostring(right):find("^f")) and "i64" or expected
  end

  it("follows NumPy, but an integer array widens no float beyond f32, and alone never gives f16", function()
    for key, row in pairs(numpy.binary_dtypes) do
      local left, symbol = table.unpack(words(key))
      for i, expected in ipairs(words(row)) do
        local right = dtypes[i]
        if right and expected ~= "error" then
          if left:find("^f") and is_integer(right) then expected = with_integer(left, right) end
          if right:find("^f") and is_integer(left) then expected = with_integer(right, left) end
        end
        if expected == "f16" and left ~= "f16" and right ~= "f16" then expected = "f32" end
        local b = right and gpu.empty(1, right) or numpy.scalars[i - #dtypes]
        if not helpers.has_integers then expected = on_luajit(expected, left, symbol, right or b, b == 1) end
        assert.are.equal(expected, dtype_of(binary(symbol), gpu.empty(1, left), b), key .. " " .. i)
      end
    end
    for symbol, row in pairs(numpy.unary_dtypes) do
      for i, expected in ipairs(words(row)) do
        if expected == "f16" and dtypes[i] ~= "f16" then expected = "f32" end
        if not helpers.has_integers then expected = on_luajit(expected, dtypes[i], symbol) end
        assert.are.equal(expected, dtype_of(unary(symbol), gpu.empty(1, dtypes[i])), symbol .. i)
      end
    end
  end)

  it("joins the two half floats in f32, and gives floats for ^", function()
    assert.are.equal("f32", (gpu.empty(1, "f16") + gpu.empty(1, "bf16")).dtype)
    assert.are.equal("bf16", (gpu.empty(1, "bf16") * 2.5).dtype)
    assert.are.equal("f64", (gpu.empty(1, "i32") ^ 2).dtype)
  end)

  it("refuses a Lua integer that the dtype cannot hold", function()
    raises(function() return gpu.empty(1, "u8") + 300 end, "300", "u8")
    raises(function() return -1 * gpu.empty(1, "u16") end, "-1", "u16")
  end)
end)

describe("elementwise functions of plain numbers", function()
  it("give Lua values", function()
    same({ math.sin(1), 3, 2.5, -3.0, 3, true, false, 2.0, 1 }, {
      gpu.sin(1), gpu.abs(-3), gpu.maximum(1, 2.5), gpu.floor(-2.5), gpu.clamp(7, 1, 3),
      gpu.isnan(nan), gpu.isinf(1), gpu.round(2.5), gpu.where(true, 1, 2),
    })
  end)

  it("check their operands", function()
    raises(function() return gpu.sin("1") end, "'sin'", "string")
    raises(function() return gpu.log(8, 2) end, "'log' takes 1 operand")
    raises(function() return gpu.empty(1) + {} end, "'+'", "table")
    raises(function() return nil * gpu.empty(1) end, "'*'", "nil")
  end)

  it("leave an object on the right its own operator", function()
    local object = setmetatable({}, { __mul = function() return "mine" end })
    assert.are.equal("mine", gpu.empty(1) * object)
  end)
end)

helpers.each_device(function()
  local function special(dtype) return gpu.array(numpy.values[dtype], dtype) end

  ---The tables write a u64 as the signed integer that has its bits.
  local function as_written(result)
    return result.dtype == "u64" and not helpers.has_integers and result:astype("i64") or result
  end

  describe("operators", function()
    it("give NumPy's results on special values", function()
      for key, expected in pairs(numpy.binary_results) do
        local left, symbol, right = table.unpack(words(key))
        local a, b = special(left), special(right)
        same(expected, as_written(binary(symbol)(a:unsqueeze(2), b):reshape(-1)), key)
      end
      for key, expected in pairs(numpy.unary_results) do
        local symbol, dtype = table.unpack(words(key))
        local result = as_written(unary(symbol)(special(dtype)))
        same(expected, dtype:find("8") and result.dtype == "f32" and result:astype("f16") or result, key)
      end
    end)

    it("divide and take remainders as Lua 5.4 does #integers", function()
      local rng = helpers.rng(4)
      local floats = table.move(helpers.edge_floats, 1, #helpers.edge_floats, 31, {})
      for i = 1, 30 do
        floats[i] = rng:float(-1, 1) * 2.0 ^ rng:integer(-30, 30)
      end
      local integers = table.move(helpers.edge_integers, 2, #helpers.edge_integers, 1, {})
      for _, values in ipairs({ floats, integers }) do
        local a, b = table.unpack(helpers.product(values, values))
        for _, symbol in ipairs({ "//", "%" }) do
          local fn, expected = binary(symbol), {}
          for i = 1, #a do
            expected[i] = fn(a[i], b[i])
          end
          same(expected, fn(gpu.array(a), gpu.array(b)), symbol)
        end
      end
    end)

    it("raise on integer division by zero, at every read and once at synchronize", function()
      local y = gpu.array({ { 1, 2 }, { 3, 4 } }, "i64") // gpu.array({ { 1, 1 }, { 0, 0 } }, "i64")
      local z = y:eval() + 1
      for _, array in ipairs({ y, z, y, z:copy(), gpu.concat({ y, gpu.ones({ 1, 2 }) }) }) do
        assert.error_matches(function() array:totable() end, "zero.*element 3, index {2, 1}")
      end
      assert.error_matches(gpu.synchronize, "gpufunc: integer division by zero")
      gpu.synchronize()
      raises(function() (gpu.array({ 1 }, "i64") % 0):totable() end, "division by zero")
      same({ 5, 5 }, y:fill(5)[1])
    end)

    it("find a failure among thousands of launches that might fail", function()
      local x, one = gpu.array({ 6, 6 }, "i64"), gpu.array({ 1, 1 }, "i64")
      local early = (x // gpu.array({ 1, 0 }, "i64")):eval()
      for _ = 1, 2500 do
        x = (x // one):eval()
      end
      same({ 6, 6 }, x)
      raises(function() early:totable() end, "element 2")
    end)

    it("compare by value, even with an integer that the dtype cannot hold", function()
      local x = gpu.array({ 0, 200 }, "u8")
      same({ { true, true }, { true, true }, { false, true } }, { x:lt(300), x:gt(-1), x:ge(0.5) })
      same({ true, false }, gpu.array({ nan, 1 }):ne(gpu.array({ nan, 1 })))
    end)

    it("keep NaN in minimum, maximum and clamp", function()
      local x = gpu.array({ nan, 1, 5 }, "f32")
      same({ { nan, 1.0, 2.0 }, { nan, 2.0, 5.0 } }, { gpu.minimum(x, 2), gpu.maximum(2, x) })
      same({ nan, 2.0, 3.0 }, gpu.clamp(x, 2, 3))
    end)

    it("choose with where", function()
      local chosen = gpu.where(gpu.array({ { true }, { false } }), gpu.array({ 1, 2 }, "f16"), 0)
      assert.are.equal("f16", chosen.dtype)
      same({ { 1.0, 2.0 }, { 0.0, 0.0 } }, chosen)
    end)

    it("raise to powers", function()
      local x = gpu.array({ -2, 0.5, 3 })
      same({ { 4.0, 0.25, 9.0 }, { -8.0, 0.125, 27.0 } }, { x ^ 2, x ^ 3 })
      close({ { nan, 0.5 ^ 2.5, 3 ^ 2.5 }, { 0.25, 2 ^ 0.5, 8 } }, { x ^ 2.5, 2 ^ x })
    end)

    it("agree with the host's library, which plain numbers use", function()
      local names = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan "
        .. "sinh cosh tanh asinh acosh atanh erf erfc ceil trunc round"
      local values = { 0, 1e-20, inf, -inf, nan, 30, -30, 1, -1 }
      for i = 1, 200 do
        values[#values + 1] = (i - 100.3) / 40
      end
      for dtype, tolerance in pairs({ f32 = 1e-6, f64 = 1e-14 }) do
        local x = gpu.array(values, dtype)
        for _, name in ipairs(words(names)) do
          local expected = x:totable()
          for i, value in ipairs(expected) do
            expected[i] = gpu[name](value)
          end
          close(expected, gpu[name](x), tolerance, 1e-30, name .. " " .. dtype)
        end
      end
    end)

    it("name the shapes that do not broadcast", function()
      raises(function() return gpu.empty({ 2, 3 }) + gpu.empty(4) end, "{2, 3}", "{4}")
      local tall = gpu.empty({ 1, 1 }):broadcast_to({ 1 << 40, 1 })
      raises(function() return tall + tall:transpose() end, "too large")
    end)

    it("refuse <, and take == as identity", function()
      local x = gpu.array({ 1 })
      raises(function() return x < x end, "x:lt(y)")
      assert.error_matches(function() return 1 >= x end, helpers.has_integers and "x:ge%(y%)" or "") -- or LuaJIT raises
      assert.is_true(x == x and x ~= x:copy())
    end)
  end)
end)

it("an operator's metamethod, called on plain numbers, raises for a divisor of zero #integers", function()
  local events = getmetatable(gpu.array({ 1 }))
  assert.are.same({ -4, 1 }, { events.__idiv(-7, 2), events.__mod(-7, 2) })
  helpers.raises(function() events.__idiv(1, 0) end, "n//0")
  helpers.raises(function() events.__mod(1, 0) end, "n%%0")
end)
