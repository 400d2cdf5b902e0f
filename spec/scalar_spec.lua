local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local agrees, product = helpers.agrees, helpers.product
local integers, floats = helpers.edge_integers, helpers.edge_floats

local function without_zero(list)
  local kept = {}
  for _, value in ipairs(list) do
    if value ~= 0 then kept[#kept + 1] = value end
  end
  return kept
end

local function arithmetic(a, b) return a + b, a - b, a * b, a / b, a // b, a % b, -a, math.fmod(a, b), a ^ 2 end

local function ordering(a, b) return a < b, a <= b, a > b, a >= b, a == b, a ~= b end

-- A number's subtype, and its value without loss.
local function observe(value) return math.type(value) == "integer", math.tointeger(value) or 0, value * 1.0 end

describe("scalar Lua", function()
  helpers.each_device(function()
    it("wraps integers and rounds their quotients down #integers", function()
      agrees(arithmetic, product(integers, without_zero(integers)))
      local _, _, _, _, quotient, remainder = agrees(arithmetic, { { -7, 7 }, { 2, -2 } })
      helpers.same({ { -4, -4 }, { 1, -1 } }, { quotient, remainder })
    end)

    it("gives the interpreter's bits for floats", function()
      agrees(arithmetic, product(floats, floats))
      helpers.same({ 1.0 }, (select(6, agrees(arithmetic, { { -1.0 }, { 2.0 } }))))
    end)

    it("mixes integers and floats #integers", function()
      agrees(function(n, x) return n + x, x - n, n * x, n // x, x // n, n % x, x % n end, product(integers, floats))
    end)

    it("divides by constants as by variables", function()
      agrees(function(n, x)
        return n // 2, n // -2, n // 7, n // -1, n % 8, n % -8, n % 7, n % -1, n % math.mininteger,
          x / 3, x / 4, x // 1, x % 1, x % -2, x % math.huge, x % -math.huge
      end, product(integers, floats))
    end)

    it("keeps identities that fail for -0, NaN or infinity", function()
      agrees(function(x)
        local below = x < 1
        return x + 0, x - 0, 0 - x, x * 0, x * 1, x - x, x / x, x == x, not below, x >= 1
      end, { floats })
    end)

    it("compares integers with floats exactly", function()
      agrees(ordering, product(integers, floats))
      agrees(ordering, product(floats, integers))
      agrees(function(n, x) return n < 0.5, n == 3.0, n <= 2.0 ^ 63, x < math.maxinteger, x == (1 << 53) + 1 end,
        product(integers, floats))
    end)

    it("has Lua's bitwise operators", function()
      agrees(function(a, b)
        return a & b, a | b, a ~ b, ~a, a << b, a >> b, a << 63, a >> 64, 1 << b, math.ult(a, b)
      end, product(integers, integers))
      agrees(function(x) return x | 0, x >> 1 end, { { 3.0, -0.0, -2.0 ^ 63, 2.0 ^ 53 } })
    end)

    it("raises to powers, always giving floats", function()
      agrees(function(a, b) return a ^ b, a ^ 0.5, a ^ 3, a ^ -1, a ^ 0, a ^ 1, 2 ^ b, 10 ^ b end,
        product({ 0.0, -0.0, 1.0, -1.0, 2.5, -2.5, math.huge, -math.huge, 0 / 0 }, { 0, 1, -1, 2, 5, -4 }),
        { tolerance = 1e-14 })
    end)

    it("rounds to integers where they fit, and to floats elsewhere", function()
      agrees(function(x)
        local whole, fraction = math.modf(x)
        return x - math.floor(x), math.ceil(x) * 1.0, math.type(math.ceil(x)) == "float", whole * 1.0, fraction,
          observe(math.floor(x))
      end, { floats })
      local down, up = agrees(function(x) return math.floor(x), math.ceil(x) end, { { -2.5, 0.25, 2.0 ^ 62 } })
      assert.are.same({ helpers.whole_dtype, helpers.whole_dtype }, { down.dtype, up.dtype })
    end)

    it("picks math.min and math.max as Lua does", function()
      agrees(function(a, b)
        return math.min(a, b), math.max(a, b), math.abs(a), math.sqrt(a)
      end, product(floats, floats))
      if not helpers.has_integers then return end
      agrees(function(n, x) return math.abs(n), observe(math.max(n, x, -1)) end, product(integers, floats))
    end)

    it("has the rest of math", function()
      agrees(function(x, y)
        return math.sin(x), math.cos(x), math.tan(x), math.asin(x), math.acos(x), math.atan(x), math.atan(x, y),
          math.exp(x), math.log(x), math.log(x, 2), math.log(x, 10), math.log(x, y), math.deg(x), math.rad(x)
      end, product({ 0.0, 0.3, -0.9, 1.0, 8.0, 100.0, -math.huge, 0 / 0 }, { 0.5, 2.0, -3.0 }), { tolerance = 1e-14 })
    end)

    it("has whole logarithms for the powers of 2 and 10", function()
      agrees(function(x) return math.log(x, 2) end, { helpers.list(200, function(i) return 2.0 ^ (i - 100) end) })
      agrees(function(x) return math.log(x, 10) end,
        { helpers.list(45, function(i) return tonumber("1e" .. i - 23) end) })
      local whole = helpers.list(11, function(i) return i - 1.0 end)
      helpers.same(whole, gpu.log10(gpu.array(helpers.list(11, function(i) return 10.0 ^ whole[i] end), "f32")))
    end)

    it("has gpufunc's elementwise functions, which agree with their use on numbers", function()
      agrees(function(x, y)
        return gpu.tanh(x), gpu.erf(x), gpu.log1p(x), gpu.expm1(x), gpu.floor(x), gpu.abs(x), gpu.clamp(x, -1, 0.5),
          gpu.minimum(x, y), gpu.maximum(x, y), gpu.isnan(x), gpu.where(x > y, x, 2 * y)
      end, product({ 0.0, 1e-9, -0.9, 2.5, math.huge, 0 / 0 }, { 0.5, 0 / 0 }), { tolerance = 1e-14, floor = 0 })
    end)

    it("lets a variable change subtype", function()
      agrees(function(n)
        local s, t = 0, 0
        s = s + 0.5
        for i = 1, n do
          t = t + (i % 3 == 0 and 0.5 or math.maxinteger)
        end
        return s, observe(t)
      end, { { 0, 1, 2, 3, 4 } })
    end)

    it("treats only nil and false as false", function()
      agrees(function(flag, n)
        return not flag, flag and n or -1, not n, flag == (n > 0), flag ~= 0, (flag or n) == true
      end, product({ true, false }, { 0, 1 }))
    end)

    it("runs integer loops without overflow #integers", function()
      agrees(function(first, last, step)
        local count, final = 0, 0
        for i = first, last, step do
          count, final = count + 1, i
          if count == 5 then break end
        end
        return count, final
      end, product(integers, integers, without_zero(integers)))
    end)

    it("runs float loops, and clips a float limit on an integer loop", function()
      agrees(function(limit, step)
        local sum, count = 0, 0
        for t = 1, limit, step do
          sum = sum + t
          if math.abs(t) > 9 then break end
        end
        for i = 1, limit do
          count = i
          if i == 4 then break end
        end
        return sum, count
      end, product(floats, { 0.1, -0.75, 3.0 }))
    end)

    it("runs while, repeat and goto", function()
      agrees(function(n)
        local digits, root, pairs_seen = 0, n, 0
        repeat
          local rest = n // 10
          digits, n = digits + 1, rest
        until rest == 0
        while root > 9 do
          root = root // 10 + root % 10
        end
        for i = 1, root do
          for j = 1, i do
            if (i + j) % 3 == 0 then goto continue end
            if i * j > 30 then goto done end
            pairs_seen = pairs_seen + 1
            ::continue::
          end
        end
        ::done::
        return digits, root, pairs_seen
      end, { { 0, 7, 9, 42, 98765, helpers.has_integers and math.maxinteger or 2 ^ 53 } })
    end)

    it("adjusts the counts of arguments and results", function()
      local function two(a, b) return a + 1, b or -1 end
      agrees(function(n)
        local a, b, c = two(n)
        a, b = b, a
        return a, b, c == nil, (two(n, 5)), two(two(n, 2, 3))
      end, { { 1, 2 } })
    end)

    it("reads every integer dtype as Lua's integers", function()
      local _, square = agrees(function(a, b, c) return a + b + c, a * a, -b, c << 8 end, {
        { -128, 127, dtype = "i8" }, { 255, 0, dtype = "u8" }, { 0xFFFFFFFF, 1, dtype = "u32" },
      })
      assert.are.equal(helpers.whole_dtype, square.dtype)
    end)

    it("computes in f32 when no float operand is wider", function()
      local function narrow(x) return (string.unpack("f", string.pack("f", x))) end
      local x = helpers.rng(1):floats(50, -4, 4)
      x.dtype = "f32"
      local result = agrees(function(v) return 0.1 * v + 1 / v end, { x }, {
        reference = function(v) return narrow(narrow(narrow(0.1) * narrow(v)) + narrow(1 / narrow(v))) end,
      })
      assert.are.equal("f32", result.dtype)
    end)

    it("gives each result one dtype", function()
      local whole = helpers.whole_dtype
      local function dtypes(...)
        local results = { gpu.map(function(a, b) return a + b, a > b, a > 0 and 1 or 0.5, 7 end, ...) }
        for k, result in ipairs(results) do
          results[k] = result.dtype
        end
        return results
      end
      assert.are.same({ "f16", "bool", "f16", whole }, dtypes(gpu.ones(2, "f16"), 2.5))
      assert.are.same({ "f32", "bool", "f32", whole }, dtypes(gpu.ones(2, "f32"), gpu.ones(2, "i64")))
      assert.are.same({ "f64", "bool", "f64", whole }, dtypes(gpu.ones(2, "f32"), gpu.ones(2, "f64")))
      assert.are.same({ whole, "bool", "f64", whole }, dtypes(gpu.ones(2, "i8"), 1))
    end)
  end)
end)
