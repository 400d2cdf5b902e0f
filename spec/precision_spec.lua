local activations = require("gpufunc.activations")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local close, raises, same = helpers.close, helpers.raises, helpers.same

local function f32(values) return gpu.array(values, "f32") end

local function to_f32(number) return (string.unpack("f", string.pack("f", number))) end

---Whether the generated code has an f64 value.
local function uses_f64(fn, ...) return gpu.func(fn):source(...):find("f64 v%d") ~= nil end

---Asserts that `fn` gives the interpreter's answers on these arrays, rounded to f32.
local function rounds_once(fn, ...)
  local result, columns = gpu.map(fn, ...), {}
  for k, array in ipairs({ ... }) do
    columns[k] = array:totable()
  end
  same("f32", result.dtype)
  close(helpers.list(#result, function(i) return to_f32(fn(table.unpack(helpers.row(columns, i)))) end), result,
    2e-7, 0)
end

describe("precision", function()
  helpers.each_device(function()
    describe("of floats that depend on no f32 value", function()
      local t0, t1 = 1767000000.5, 1767000010.75

      it("is Lua's for captured numbers, with no f64 on the device", function()
        local function scaled(v) return v * (t1 - t0) end
        rounds_once(scaled, f32({ 1, 2 }))
        assert.is_false(uses_f64(scaled, f32({ 1, 2 })))
      end)

      it("is Lua's for sums and differences of captured numbers, wherever they stand", function()
        local a, b, x = 1.5, 2.5, f32({ 1, 2, 9 })
        rounds_once(function(v) return v - (a + b) end, x)
        rounds_once(function(v) return (b - a) - v end, x)
        rounds_once(function(v) return (a + b) ^ v end, f32({ 0, 1 }))
        rounds_once(function(v) return v - (t1 - t0) end, x)
        rounds_once(function(v)
          while v > b - a do v = v / 2 end
          return v
        end, x)
        assert.is_false(uses_f64(function(v) return v - (t1 - t0) end, x))
      end)

      it("is Lua's for numbers that data chooses", function()
        local times = helpers.list(20, function(i) return t0 + i / 8 end)
        rounds_once(function(v) return ((v > 1 and t1 or t0 + 1) - t0) * v end, f32({ 1, 2 }))
        rounds_once(function(i, v) return (times[i] - t0) * v end, gpu.array({ 3, 20 }, "i64"), f32({ 1, 2 }))
      end)

      it("is Lua's for integer elements and indices", function()
        local function minute(t, w) return math.floor(t / 60), 2 * w end
        same({ 29450001 }, (gpu.map(minute, gpu.array({ 1767000061 }, "i64"), f32({ 1 }))))
        rounds_once(function(t, w) return math.sin(t / 3) * w end, gpu.array({ 1767000061 }, "i64"), f32({ 1 }))
        local w = f32({ 1 })
        close({ math.sin(100000001.0) }, gpu.generate(1, function(i) return math.sin(i + 1e8) * w[1] end), 1e-6)
      end)

      it("is Lua's through loops and tables in memory", function()
        rounds_once(function(n, w)
          local sums = { t0 }
          for i = 2, n do sums[i] = sums[i - 1] + 0.1 end
          return (sums[n] - sums[1]) * w
        end, gpu.array({ 2, 50 }, "i64"), f32({ 1, 2 }))
      end)

      it("is not changed by an operand that is never read", function()
        rounds_once(function(n) return n / 4 % 1 end, gpu.array({ 100000001 }, "i64"), f32({ 1 }))
      end)

      it("leaves a draw its 24 bits", function()
        local draws = gpu.zeros(64, "f32"):map(function() return math.random() * 2 ^ 24 % 1 end)
        same(0.0, draws:max())
      end)
    end)

    for title, fn in pairs({
      ["a number above f32's range"] = function(v) return math.log(v * 1e300) end,
      ["a number below it"] = function(v) return math.log(math.max(v - 2, 1e-300)) end,
      ["factors whose product leaves it"] = function(v) return v * 6e24 * 2e30 / 1.5e11 ^ 3 end,
      ["an offset"] = function(x) return x + 2451545 - 2451545 end,
      ["an offset that data chooses"] = function(x) return (x + (x > 1 and 2451545 or 2440587.5)) % 1 end,
      ["a small multiple beside 1"] = function(x) return math.log(1 + x * 1e-10) end,
      ["a large multiple under a remainder"] = function(x) return (x / 3 * 86400000) % 7 end,
      ["a generator in floats"] = function(x) return (x - x % 1 + 1) * 16807 % 2147483647 * 16807 % 2147483647 end,
      ["a series with a factorial"] = function(x)
        local sum, factorial = 0, 1.0
        for n = 1, 60 do
          factorial = factorial * n
          sum = sum + (5 * x) ^ n / factorial
        end
        return sum
      end,
      ["the secant method"] = function(a)
        local x0, x1 = a, a + 1e-8
        for _ = 1, 40 do
          local f0, f1 = x0 * x0 - 2, x1 * x1 - 2
          if f0 == f1 then break end
          x0, x1 = x1, x1 - f1 * (x1 - x0) / (f1 - f0)
        end
        return x1
      end,
      ["a forward difference"] = function(x) return (math.sqrt(x + 1e-8) - math.sqrt(x)) / 1e-8 end,
      ["a central difference"] = function(x) return ((x + 1e-4) ^ 2 - (x - 1e-4) ^ 2) / 2e-4 end,
      ["a second difference"] = function(x) return (1 / (x + 1e-3) - 2 / x + 1 / (x - 1e-3)) * 1e6 end,
      ["a relative step"] = function(x)
        local h = 1e-7 * math.abs(x)
        return (1 / (x + h) - 1 / x) / h
      end,
      ["a step that is a factor"] = function(x) return (1 / (x * (1 + 1e-7)) - 1 / x) / (x * 1e-7) end,
      ["a base near 1"] = function(x) return (1 + 1e-7) ^ (x * 2 ^ 23) end,
      ["a tolerance in a test"] = function(x) return math.abs(x / 3 - 0.0364583333) < 1e-10 and x or -x end,
      ["a tiny step in a loop"] = function(x)
        local t = x
        for _ = 1, 1000 do t = t + 1e-8 end
        return t - x
      end,
      ["Newton's loop to 1e-12"] = function(a)
        local x = a
        while math.abs(x * x - a) > 1e-12 do x = (x + a / x) / 2 end
        return x
      end,
      ["Newton's loop on a large number"] = function(a)
        local x, square = 1.0, a * 1000003
        while math.abs(x * x - square) > 0.001 do x = (x + square / x) / 2 end
        return x
      end,
      ["a relative tolerance in a counted loop"] = function(a)
        local x = a
        for _ = 1, 100 do
          if math.abs(x * x - a) < 1e-10 * a then return x end
          x = (x + a / x) / 2
        end
        error("no convergence")
      end,
      ["a bisection"] = function(a)
        local low, high = 0, 1 + a
        repeat
          local middle = (low + high) / 2
          if middle * middle < a then low = middle else high = middle end
        until high - low < 1e-9
        return low
      end,
    }) do
      it("is f64 for " .. title, function()
        rounds_once(gpu.func(fn, { max_trips = 5000 }), f32({ 0.109375, 2, 7 }))
      end)
    end

    it("is f64 for an integer that swallows an element's digits", function()
      local t, dt = gpu.array({ 1767000001, -1767000001 }, "i64"), f32({ 0.25, 0.1 })
      rounds_once(function(a, b) return (a + b) % 60 end, t, dt)
      rounds_once(function(a, b) return (a / 86400 + b * 3) % 1 end, t:astype("i32"), dt)
      local fraction = gpu.generate(1 << 20, function(i, b) return (i + b) % 1 end, f32({ 0.1 }))
      close(to_f32(0.1), fraction[1 << 20], 1e-7)
    end)

    it("follows captured numbers at every call, with one kernel for each width #compiled", function()
      local offset, offsets = 1.0, helpers.list(8, function(i) return i / 2 end)
      local function shifted(x) return x + offset - offset end
      local function looked_up(x, i) return x + offsets[i] - offsets[i] end
      local x, index = f32({ 0.109375 }), gpu.array({ 5 }, "i64")
      same(4, helpers.compiles(function()
        for _, value in ipairs({ 1.0, 2451545.0, 2.0, 1e9, 3.0 }) do
          offset, offsets[5] = value, value
          rounds_once(shifted, x)
          rounds_once(looked_up, x, index)
          same(value > 3, uses_f64(shifted, x))
          same(value > 3, uses_f64(looked_up, x, index))
        end
      end))
    end)

    it("is f32 where the option says so", function()
      local shifted = gpu.func(function(x) return x + 2451545 - 2451545 end, { precision = "f32" })
      same({ 0.0 }, shifted(f32({ 0.109375 })))
      same({ 0.0 }, shifted(gpu.array({ 0.109375 })))
      assert.is_false(uses_f64(gpu.func("sin(x / 3) * y", { precision = "f32" }), gpu.array({ 1 }, "i64"), f32({ 1 })))
    end)

    it("is f64 inside the caller of a function whose option says so", function()
      local versine
      local function twice(x) return 2 * versine(x) end
      local x = f32({ 2 ^ -14 })
      versine = gpu.func("1 - cos(x)")
      same({ 0.0 }, x:map(twice))
      versine = gpu.func("1 - cos(x)", { precision = "f64" })
      close({ 2 ^ -28 }, x:map(twice), 1e-5, 0)
      close({ 2 ^ -28 }, x:map(gpu.func(twice, { precision = "f32" })), 1e-5, 0)
      same("f32", x:map(twice).dtype)
    end)

    it("stays f32 in ordinary code", function()
      local x, step = f32({ 1, 2 }), 1
      local weights = helpers.list(9, function(i) return 1 / i end)
      local ROUNDS = { lookup = true, interpolation = true, cell = true }
      for title, fn in pairs({
        layer_norm = function(v, mean, variance) return (v - mean) / math.sqrt(variance + 1e-5) end,
        adam = function(w, g, m)
          local v = m * m + (g * g - m * m) * (1 - 0.999)
          m = 0.9 * m + (1 - 0.9) * g
          return w - 1e-3 * (m / (1 - 0.9 ^ step)) / (math.sqrt(v / (1 - 0.999 ^ step)) + 1e-8)
        end,
        cross_entropy = function(p, y) return -y * math.log(p + 1e-8) - (1 - y) * math.log(1 - p + 1e-8) end,
        normalise = function(a, b) return a / math.max(math.sqrt(a * a + b * b), 1e-12) end,
        choice = function(v) return (v > 0 and 0.1 or 0.2) * v + (v < 1 and -1 or 1) * 0.5 end,
        lookup = function(v) return weights[math.floor(v) + 1] * v end,
        interpolation = function(v) return v - (math.floor(v) + 1) end,
        cell = function(a, b) return math.floor(a * 512) * 512 + math.floor(b * 512) + 1 end,
        series = function(v)
          local term, sum = 1, 1
          for n = 1, 100 do
            term = term * v / n
            sum = sum + term
          end
          return sum
        end,
        logistic_slope = gpu.func("1 / (1 + exp(-x))"):grad(),
      }) do
        -- LuaJIT's whole numbers are doubles.
        assert.is_false(uses_f64(fn, x, x, x) and (helpers.has_integers or not ROUNDS[title]), title)
      end
      assert.is_false(uses_f64("x / 255 + y", gpu.array({ 1, 2 }, "u8"), x))
      for name, activation in pairs(activations) do
        assert.is_false(uses_f64(activation, x) or uses_f64(activation:grad(), x), name)
      end
      for _, name in ipairs({ "sqrt", "log", "exp", "asin", "atanh", "tan" }) do
        local fn, z = gpu[name], gpu.complex(x, x)
        assert.is_false(uses_f64(function(a, b) return fn(a - b) / b end, z, z), name)
      end
    end)

    describe("of arithmetic on math.floor", function()
      it("is i64 #integers", function()
        for _, dtype in ipairs({ "f32", "f64" }) do
          local results = { gpu.array({ 0.5, -2.5 }, dtype):map(function(v)
            local n, last = math.floor(v), 0
            for i = n, math.ceil(v) + 1 do last = i end
            return n + 1, -n * 3, n // 2, n % 3, math.abs(n - 1), math.max(n + 1, 0), gpu.clamp(n, -1, 1), last
          end) }
          same({ { 1, -2 }, { 0, 9 }, { 0, -2 }, { 0, 0 }, { 1, 4 }, { 1, 0 }, { 0, -1 }, { 2, -1 } }, results)
        end
      end)

      it("keeps every digit of a cell's index", function()
        local function cell(x, y, z)
          return (math.floor(z * 512) * 512 + math.floor(y * 512)) * 512 + math.floor(x * 512) + 1
        end
        local x, y, z = f32({ 0.25 }), f32({ 0.5 }), f32({ 0.875 })
        same({ cell(0.25, 0.5, 0.875) }, gpu.map(cell, x, y, z))
        same({ 0.5 }, gpu.map(function(...) return cell(...) / 2 % 1 end, x, y, z))
      end)

      it("raises only if the result is no integer #integers", function()
        same({ 0 }, gpu.array({ 1e30 }):map("floor(x) % 2"))
        raises(function() return gpu.array({ 1e30 }):map("floor(x) + 1")[1] end, "no integer representation")
        same({ 1.0 }, gpu.array({ 0.5 }):map("floor(x) + 1.0"))
      end)
    end)

    it("fuses a multiply and an add in f64 only with fast math", function()
      local function tenths(t) return math.floor(t * 10 - 7) end
      same({ 0 }, gpu.array({ 0.7 }):map(tenths))
      local function fuses(mode, dtype)
        return gpu.func(tenths, { math = mode }):source(gpu.zeros(1, dtype)):find("= gf_fma") ~= nil
      end
      same({ false, true, true }, { fuses("default", "f64"), fuses("fast", "f64"), fuses("default", "f32") })
    end)

    describe("of derivatives in the tails", function()
      local POINTS = { f32 = { -100, -80, -30, -9, 0.5, 9, 30, 100 }, f64 = { -800, -400, 1, 20, 400 } }
      local function logistic_slope(x) return math.exp(-math.abs(x)) / (1 + math.exp(-math.abs(x))) ^ 2 end
      local function logistic(x) return x < 0 and math.exp(x) / (1 + math.exp(x)) or 1 / (1 + math.exp(-x)) end
      local function decay(x) return math.exp(-math.abs(x)) end
      for source, slope in pairs({
        ["tanh(x)"] = function(x) return 4 * logistic_slope(2 * x) end,
        ["1 / (1 + exp(-x))"] = logistic_slope,
        ["1 / (1 + 3 * exp(-x))"] = function(x) return logistic_slope(x - math.log(3)) end,
        ["1 / (1 + 10 ^ -x)"] = function(x) return math.log(10) * logistic_slope(x * math.log(10)) end,
        ["1 / (1 + exp(-x)) ^ 2"] = function(x) return 2 * logistic(x) * logistic_slope(x) end,
        ["x / (1 + exp(-x))"] = function(x) return logistic(x) + x * logistic_slope(x) end,
        ["exp(x / 16) / (1 + exp(x / 16))"] = function(x) return logistic_slope(x / 16) / 16 end,
        ["log(1 + exp(x))"] = logistic,
        ["log1p(exp(x))"] = logistic,
        ["log(cosh(x))"] = function(x) return 2 * logistic(2 * x) - 1 end,
        ["1 / cosh(x)"] = function(x) return -2 * decay(x) / (1 + decay(x) ^ 2) * (2 * logistic(2 * x) - 1) end,
        ["exp(-exp(-x))"] = function(x) return math.exp(-x - math.exp(-x)) end,
      }) do
        it("holds for " .. source, function()
          for dtype, points in pairs(POINTS) do
            local expected = helpers.list(#points, function(i) return slope(points[i] + 0.0) end)
            local x, f = gpu.array(points, dtype), gpu.func(source)
            local tolerance, floor = dtype == "f32" and 1e-4 or 1e-11, dtype == "f32" and 1e-32 or 1e-290
            close(expected, f:grad()(x), tolerance, floor)
            close(expected, (f:vjp(1, x, x)), tolerance, floor) -- two operands, for reverse mode
          end
        end)
      end

      it("leaves tanh its higher derivatives at 0", function()
        same({ -2.0 }, gpu.func("tanh(x)"):grad():grad():grad()(gpu.zeros(1)))
      end)
    end)
  end)
end)
