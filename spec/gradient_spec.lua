local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local abs, cos, exp, log, sin, sqrt = math.abs, math.cos, math.exp, math.log, math.sin, math.sqrt

local function cosh(x) return (exp(x) + exp(-x)) / 2 end
local function sinh(x) return (exp(x) - exp(-x)) / 2 end
local function zero() return 0 end

local FIRST_OF_TIE = jit and 0 or 1 -- LuaJIT's math.max gives the last of equal numbers

---Checks the slope of `fn` in one argument, on plain numbers and on arrays. Each row holds the
---arguments, and `slope` gives what is expected for them.
local function check(fn, slope, rows, position)
  local gradient = gpu.func(fn):grad(position)
  local columns, expected = {}, {}
  for i, row in ipairs(rows) do
    expected[i] = slope(table.unpack(row))
    helpers.close(expected[i], gradient(table.unpack(row)), 1e-13, 1, "at " .. helpers.show(row))
    for k, value in ipairs(row) do
      columns[k] = columns[k] or {}
      columns[k][i] = value
    end
  end
  helpers.close(expected, gradient(table.unpack(helpers.upload(columns))), 1e-13)
end

local function at(...)
  local rows = {}
  for i, x in ipairs({ ... }) do
    rows[i] = { x }
  end
  return rows
end

-- For x in (0, 1): the function, and its first derivative.
local UNARY = {
  neg = { function(x) return -x end, function() return -1 end },
  abs = { function(x) return abs(x - 0.5) end, function(x) return x < 0.5 and -1 or 1 end },
  sqrt = { sqrt, function(x) return 0.5 / sqrt(x) end },
  cbrt = { gpu.cbrt, function(x) return x ^ (-2 / 3) / 3 end },
  exp = { exp, exp },
  exp2 = { gpu.exp2, function(x) return 2 ^ x * log(2) end },
  expm1 = { gpu.expm1, exp },
  log = { log, function(x) return 1 / x end },
  log2 = { gpu.log2, function(x) return 1 / (x * log(2)) end },
  log10 = { gpu.log10, function(x) return 1 / (x * log(10)) end },
  log1p = { gpu.log1p, function(x) return 1 / (1 + x) end },
  sin = { sin, cos },
  cos = { cos, function(x) return -sin(x) end },
  tan = { math.tan, function(x) return cos(x) ^ -2 end },
  asin = { math.asin, function(x) return (1 - x * x) ^ -0.5 end },
  acos = { math.acos, function(x) return -(1 - x * x) ^ -0.5 end },
  atan = { math.atan, function(x) return 1 / (1 + x * x) end },
  sinh = { gpu.sinh, cosh },
  cosh = { gpu.cosh, sinh },
  tanh = { gpu.tanh, function(x) return cosh(x) ^ -2 end },
  asinh = { gpu.asinh, function(x) return (1 + x * x) ^ -0.5 end },
  acosh = { function(x) return gpu.acosh(x + 1) end, function(x) return (x * (x + 2)) ^ -0.5 end },
  atanh = { gpu.atanh, function(x) return 1 / (1 - x * x) end },
  erf = { gpu.erf, function(x) return 2 * exp(-x * x) / sqrt(math.pi) end },
  erfc = { gpu.erfc, function(x) return -2 * exp(-x * x) / sqrt(math.pi) end },
  deg = { math.deg, function() return 180 / math.pi end },
  fraction = { function(x) return (select(2, math.modf(3 * x))) end, function() return 3 end },
  floor = { function(x) return math.floor(4 * x) end, zero },
  ceil = { gpu.ceil, zero },
  trunc = { gpu.trunc, zero },
  round = { gpu.round, zero },
  sign = { gpu.sign, zero },
}

-- The function, and its two partial derivatives.
local BINARY = {
  add = { function(a, b) return a + b end, function() return 1, 1 end },
  sub = { function(a, b) return a - b end, function() return 1, -1 end },
  mul = { function(a, b) return a * b end, function(a, b) return b, a end },
  div = { function(a, b) return a / b end, function(a, b) return 1 / b, -a / b ^ 2 end },
  idiv = { function(a, b) return a // b end, function() return 0, 0 end },
  mod = { function(a, b) return -a % b end, function(a, b) return -1, -(-a // b) end },
  fmod = { function(a, b) return math.fmod(-a, b) end, function(a, b) return -1, a // b end },
  pow = { function(a, b) return a ^ b end, function(a, b) return b * a ^ (b - 1), a ^ b * log(a) end },
  log = { log, function(a, b) return 1 / (a * log(b)), -log(a) / (b * log(b) ^ 2) end },
  hypot = { gpu.hypot, function(a, b) return a / sqrt(a * a + b * b), b / sqrt(a * a + b * b) end },
  atan2 = { rawget(math, "atan2") or math.atan, function(a, b) return b / (a * a + b * b), -a / (a * a + b * b) end },
  copysign = { function(a, b) return gpu.copysign(a, 1 - b) end, function(_, b) return b > 1 and -1 or 1, 0 end },
  minimum = { gpu.minimum, function(a, b) return a <= b and 1 or 0, a <= b and 0 or 1 end },
  maximum = { gpu.maximum, function(a, b) return a >= b and 1 or 0, a >= b and 0 or 1 end },
  max = { math.max, function(a, b)
    local by_a = a == b and FIRST_OF_TIE or a > b and 1 or 0
    return by_a, 1 - by_a
  end },
  clamp = { function(a, b) return gpu.clamp(a, 1.0, b + 1) end,
    function(a, b) return a >= 1 and a <= b + 1 and 1 or 0, a > b + 1 and 1 or 0 end },
  where = { function(a, b) return gpu.where(a < b, a * a, 3 * b) end,
    function(a, b) return a < b and 2 * a or 0, a < b and 0 or 3 end },
}

---One function, and so one kernel, for a whole table of them.
local function all_of(operations)
  return gpu.func(function(...)
    local results = {}
    for name, operation in pairs(operations) do
      results[name] = operation[1](...)
    end
    return results
  end)
end

local Vec = {}
Vec.__index = Vec
local function vec(x, y) return setmetatable({ x = x, y = y }, Vec) end
function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
function Vec:scaled(k) return vec(k * self.x, k * self.y) end
function Vec:length() return sqrt(self.x ^ 2 + self.y ^ 2) end

describe("f:grad", function()
  it("gives the same runtime function each time, named after its own", function()
    local f = gpu.func("x, y", "x * y", { name = "product" })
    assert.are.equal(f:grad(), f:grad(1))
    assert.are_not.equal(f:grad(1), f:grad(2))
    assert.are.equal("gpufunc.function: product:grad(2):grad(1)", tostring(f:grad(2):grad()))
  end)

  it("answers for plain numbers without a device", function()
    local output = helpers.run_lua([[
      local gpu = require("gpufunc")
      local steps = { 1.5, 2.5, 4.5, 8.5, 9.5, 11.5 }
      local f = gpu.func(function(x) return steps[math.floor(x)] * x end)
      print(f:grad()(3.25), gpu.stats().launches)]], { env = { GPUFUNC_DEVICE = "no such device" } })
    assert.are.equal("4.5\t0\n", output)
  end)

  it("takes a Lua integer as the float that it equals", function()
    helpers.same(27.0, gpu.func("x ^ 3"):grad()(3))
    helpers.same({ x = 0.6, y = 0.8 }, gpu.func(function(p) return p.x * 0.6 + p.y * 0.8 end):grad()({ x = 3, y = 4 }))
  end)

  it("has the slopes that are stated for corners", function()
    local function slope(source, position, ...) return gpu.func(source):grad(position)(...) end
    helpers.close({ 0, 0, 0, 0 }, { slope("abs(x)", 1, 0.0), slope("hypot(x, y)", 1, 0.0, 0.0),
      slope("x ^ y", 1, 0.0, 0.0), slope("x ^ y", 2, 0.0, 2.0) })
    helpers.close({ FIRST_OF_TIE, 1 - FIRST_OF_TIE, 1, 0 }, { slope("max(x, y)", 1, 2.0, 2.0),
      slope("max(x, y)", 2, 2.0, 2.0),
      slope("minimum(x, y)", 1, 2.0, 2.0), slope("minimum(x, y)", 2, 2.0, 2.0) })
    helpers.close({ 1, 1, 1 }, { slope("clamp(x, 0, 1)", 1, 0.0), slope("x % 1", 1, 2.0),
      slope("(select(2, modf(x)))", 1, 2.0) })
    helpers.close({ math.huge, -6, jit and -10 or -9 }, { slope("sqrt(x)", 1, 0.0), slope("x ^ y", 1, -3.0, 2.0),
      slope("x % y", 2, 1.0, 0.1) })
    helpers.close(0 / 0, slope("abs(x)", 1, 0 / 0))
  end)

  it("keeps the gradients of many functions translated", function()
    local gradients, x = {}, gpu.ones(3, { device = "cpu" })
    for i = 1, 60 do
      gradients[i] = gpu.func(("x * x + %d"):format(i)):grad()
    end
    local function use_all()
      for _, gradient in ipairs(gradients) do
        helpers.close({ 2, 2, 2 }, gradient(x))
      end
    end
    use_all()
    assert.are.equal(0, helpers.compiles(use_all))
  end)

  helpers.each_device(function()
    for dtype, tolerance in pairs({ f64 = 1e-13, f32 = 5e-6 }) do
      it("has the closed form of every operation in " .. dtype, function()
        local xs = { 0.125, 0.375, 0.625, 0.875 }
        local slopes = all_of(UNARY):grad()(gpu.array(xs, dtype))
        for name, operation in pairs(UNARY) do
          assert.are.equal(dtype, slopes[name].dtype)
          for i, x in ipairs(xs) do
            helpers.close(operation[2](x), slopes[name][i], tolerance, 1, name)
          end
        end
        local columns = helpers.product({ 0.375, 2.0, 7.25, dtype = dtype }, { 0.625, 2.0, 10.0, dtype = dtype })
        local f = all_of(BINARY)
        local function both(a, b) return f:grad(1)(a, b), f:grad(2)(a, b) end
        local by_a, by_b = gpu.map(both, table.unpack(helpers.upload(columns)))
        for name, operation in pairs(BINARY) do
          for i = 1, #columns[1] do
            helpers.close({ operation[2](columns[1][i], columns[2][i]) }, { by_a[name][i], by_b[name][i] },
              tolerance, 1, name)
          end
        end
        helpers.cross_compile(all_of(UNARY):grad(), gpu.array(xs, dtype))
      end)
    end

    it("can be taken again, of every operation", function()
      local xs, step = { 0.125, 0.375, 0.875 }, 1e-6
      local curvatures = all_of(UNARY):grad():grad()(gpu.array(xs))
      for name, operation in pairs(UNARY) do
        for i, x in ipairs(xs) do
          local expected = (operation[2](x + step) - operation[2](x - step)) / (2 * step)
          helpers.close(expected, curvatures[name][i], 1e-8, 1, name)
        end
      end
      local f = gpu.func("x ^ 4 * y ^ y")
      helpers.close(24 * 27, f:grad():grad():grad():grad()(0.0, 3.0))
      helpers.close(32 * 4 * (log(2) + 1), f:grad(1):grad(2)(2.0, 2.0))
      helpers.close(32 * 4 * (log(2) + 1), f:grad(2):grad(1)(2.0, 2.0))
    end)

    it("takes nothing from a value that goes unused", function()
      local f = gpu.func(function(x)
        local root = sqrt(x)
        local sum = 0.0
        for _ = 1, x do sum = sum + x end
        return x < 1 and x or sqrt(x), x < 1 and x or root, gpu.where(x < 1, x, log(x)), math.max(x, log(x)),
          sqrt(math.max(0.0, x - 1)) + x, sqrt(sum) + x, sqrt(math.floor(x)) + x
      end)
      local ones = { 1, 1, 1, 1, 1, 1, 1 }
      helpers.close(ones, { f:grad()(0.0) })
      for _, slopes in ipairs({ f:grad()(gpu.array({ 0.0 })) }) do
        helpers.close({ 1 }, slopes)
      end
      helpers.close({ 0, 0, 0, 0, 0, 0, 0 }, { f:grad():grad()(0.0) })
    end)

    it("passes through loops that data ends", function()
      local function repeated(x, n)
        local sum = 0
        for _ = 1, n do sum = sum + x end
        return x ^ 2 * sum
      end
      helpers.same(36.0, gpu.func(repeated):grad()(2, 3))
      check(repeated, function(x, n) return 3 * n * x * x end, { { 2.0, 3 }, { -1.5, 0 }, { 0.5, 100 } })
      local function heron(x)
        local root = 1.0
        while abs(root * root - x) > 1e-15 * x do root = (root + x / root) / 2 end
        return (root + x / root) / 2
      end
      check(heron, function(x) return 0.5 / sqrt(x) end, at(0.25, 2.0, 1e4))
      check(gpu.func(heron):grad(), function(x) return -0.25 * x ^ -1.5 end, at(0.25, 2.0, 1e4))
      check(function(from)
        local sum = 0.0
        for t = from, 2 do sum = sum + t * t end
        return sum
      end, function(from) return from > 1 and 2 * from or 4 * from + 2 end, at(0.5, 1.25))
    end)

    it("passes through tables that data indexes", function()
      local function powers(x, n, k)
        local list = { 1.0 }
        for i = 1, n do list[#list + 1] = i == 2 and 5.0 or list[i] * x end
        return sqrt(list[k] - 5 * (k == 3 and 1 or 0))
      end
      check(powers, function(x, _, k) return k == 2 and 0.5 / sqrt(x) or k == 5 and sqrt(5) or 0 end,
        { { 2.0, 40, 1 }, { 2.0, 40, 2 }, { 3.0, 2, 3 }, { 3.0, 9, 5 } })
      local heights = {}
      for i = 1, 50 do heights[i] = i * i / 8 end
      for _, list in ipairs({ heights, gpu.array(heights) }) do
        check(function(x)
          local i = math.floor(x)
          return list[i] + (x - i) * (list[i + 1] - list[i])
        end, function(x) return (2 * math.floor(x) + 1) / 8 end, at(1.0, 7.5, 49.9))
      end
    end)

    it("passes through as many tables as data makes", function()
      check(function(x, n)
        local list, sum = nil, 0
        for i = 1, n do list = { value = x ^ i, rest = list } end
        while list do sum, list = sum + list.value, list.rest end
        return sum
      end, function(x, n) return (1 - (n + 1) * x ^ n + n * x ^ (n + 1)) / (1 - x) ^ 2 end,
        { { 0.5, 3 }, { 0.75, 90 } })
    end)

    it("takes what a table held before the call as constant", function()
      local slope = gpu.func(function(x, fn) return fn(x) end):grad()
      helpers.close({ 2 * 2.5 + 3, 2 * 4.5 + 3 }, gpu.array({ 2, 4 }):map(function(n)
        local list, total = {}, 0.0
        for i = 1, n do list[i] = i + 0.5 end
        local function swap(x)
          local before = list[n]
          list[n + 1] = 1.5 * x
          return before * x + list[n + 1]
        end
        for _ = n, n + 1 do total = total + slope(1.0, swap) end
        return total
      end))
    end)

    it("passes through recursion that data ends", function()
      local function power(x, n)
        if n == 0 then return 1 end
        local half = power(x, n // 2)
        return n % 2 == 0 and half * half or x * half * half
      end
      local function chebyshev(x, n)
        if n < 2 then return n == 0 and 1.0 or x end
        return 2 * x * chebyshev(x, n - 1) - chebyshev(x, n - 2)
      end
      local rows = { { 0.5, 0 }, { 0.5, 1 }, { -0.25, 7 }, { 0.75, 12 } }
      check(power, function(x, n) return n * x ^ (n - 1) end, rows)
      check(gpu.func(power):grad(), function(x, n) return n * (n - 1) * x ^ (n - 2) end, rows)
      check(chebyshev, function(x, n) return n * sin(n * math.acos(x)) / sqrt(1 - x * x) end, rows)
    end)

    it("gives a record for a record, as a result or as the argument", function()
      local path = gpu.func(function(t) return vec(cos(t), 1) + vec(t, t * t):scaled(2), t end)
      local velocity, one = path:grad()(gpu.array({ 0.0, 1.0 }))
      assert.are.equal(Vec, getmetatable(velocity))
      helpers.close({ { x = { 2, 2 - sin(1) }, y = { 0, 4 } }, { 1, 1 } }, { velocity, one })
      local energy = gpu.func(function(b) return b.mass * b.at:length() * b.count end)
      local body = { at = vec(gpu.array({ 3.0 }), 4), mass = 10.0, count = gpu.array({ 2 }, "i64"), name = "a" }
      local force = energy:grad()(body)
      assert.are.equal(Vec, getmetatable(force.at))
      helpers.close({ at = { x = { 12 }, y = { 16 } }, mass = { 10 } }, force)
      local jacobian = gpu.func(function(p) return { p.x * p.y, p.y } end):grad()(vec(2.0, 3.0))
      helpers.close({ { x = 3, y = 2 }, { x = 0, y = 1 } }, jacobian)
      local hessian = gpu.func(function(p) return p[1] ^ 3 * p[2] end):grad():grad()({ 2.0, 5.0 })
      helpers.close({ { 60, 12 }, { 12, 0 } }, hessian)
    end)

    it("gives the slope of a complex result", function()
      local turn = gpu.func(function(t) return gpu.exp(gpu.complex(0, 2 * t)) end):grad()
      local expected = { re = -2 * sin(1), im = 2 * cos(1) }
      helpers.close({ expected, { expected } }, { turn(0.5), turn(gpu.array({ 0.5 })) })
    end)

    it("works inside a function, a kernel and another gradient", function()
      local f = gpu.func("x, a", "x * x * x - a")
      local slope = f:grad()
      local function cube_root(a)
        local x = 1
        repeat
          local step = f(x, a) / slope(x, a)
          x = x - step
        until abs(step) < 1e-14 * x
        return x
      end
      local cubes = gpu.array({ 8.0, 27.0, 1000.0 })
      helpers.close({ 2, 3, 10 }, cubes:map(cube_root))
      helpers.close({ 1 / 12, 1 / 27, 1 / 300 }, gpu.func(cube_root):grad()(cubes), 1e-10)
      local out = gpu.zeros(3)
      gpu.kernel(function(i) out[i] = f:grad():grad(1)(i, cubes[i]) + f:grad(2)(0, cubes[i]) end):launch(3)
      helpers.close({ 5, 11, 17 }, out)
      -- The inner slope is in y alone, though x is the outer variable.
      local sum = gpu.func("x + y")
      helpers.close(1, gpu.func(function(x) return x * sum:grad(2)(x, x) end):grad()(5.0))
    end)

    it("fuses, keeps the dtype, and sees a changed capture without compiling #compiled", function()
      local k = 2.0
      local slope = gpu.func(function(x) return k * x * x end):grad()
      local x = gpu.array({ 1, 2, 3 }, "f16"):eval()
      assert.are.equal("f16", slope(x).dtype)
      assert.are.equal(1, helpers.launches(function() helpers.same(27.0, (slope(x) + 1):sum()) end))
      k = 0.5
      assert.are.equal(0, helpers.compiles(function() helpers.same(9.0, (slope(x) + 1):sum()) end))
      assert.is_nil(slope:source(gpu.ones(4, "f32")):match("f64 v%d"))
    end)

    it("draws the numbers that the function draws", function()
      local f, x = gpu.func(function(v) return v * (math.random() + math.random()) end), gpu.ones(50)
      gpu.seed(11)
      local first, second = f(x), f(x)
      gpu.seed(11)
      helpers.same({ first, second }, { f:grad()(x), f:grad()(x) })
    end)

    it("raises the function's own errors", function()
      local f = gpu.func(helpers.chunk("return function(x)\n assert(x > 0, 'too small')\n return x end"))
      helpers.raises(function() return f:grad()(-1.0) end, "chunk:2:", "too small")
      helpers.raises(function() return f:grad()(gpu.array({ 1.0, -1.0 })):totable() end, "chunk:2:", "element 2")
    end)

    it("says what has no derivative", function()
      local f = gpu.func(helpers.chunk("\nreturn function(x, y) return x * 2 end"))
      local function refuses(gradient, operand, ...)
        helpers.raises(function() return gradient(operand) end, "no derivative", ...)
      end
      refuses(f:grad(), gpu.arange(1, 2), "chunk:2:", "argument 1", "integer")
      refuses(f:grad(), { n = gpu.array({ 1, 2 }, "u8") }, "integer")
      refuses(f:grad(), gpu.array({ true }), "boolean")
      refuses(f:grad(), gpu.ones(2, "c64"), "complex")
      refuses(f:grad(), gpu.complex(1, 2), "complex")
      refuses(f:grad(), "3", "string")
      refuses(f:grad(2), 1.0, "argument 2", "nil")
      refuses(gpu.func("x > 0"):grad(), 1.0, "result 1", "boolean")
      helpers.raises(function() return gpu.func("x", { dtype = "i32" }):grad() end, "i32", "no derivative")
      for _, position in ipairs({ 0, -1, 1.5, "x", {} }) do
        helpers.raises(function() return f:grad(position) end, "position")
      end
      helpers.raises(function() return f.grad() end, "runtime function")
    end)

    it("refuses a slope that would be lost on the way", function()
      local scratch = gpu.zeros(2)
      local through = gpu.func(function(x, i) scratch[i] = x return scratch[i] end):grad()
      helpers.raises(function() gpu.kernel(function(i) through(1.0, i) end):launch(2) end, "writes", "array")
      local own
      own = gpu.func(function(x, n) return n > 0 and x * own:grad()(x, n - 1) or x end)
      helpers.raises(function() return own(gpu.ones(2), gpu.array({ 1, 2 })) end, "recursion")
    end)
  end)
end)
