local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local agrees, product = helpers.agrees, helpers.product

describe("recursion", function()
  helpers.each_device(function()
    it("ends by constants", function()
      local function power(x, n)
        if n == 0 then return 1 end
        local half = power(x, n // 2)
        return n % 2 == 0 and half * half or half * half * x
      end
      local function total(tree) return type(tree) == "number" and tree or total(tree[1]) + total(tree[2]) end
      agrees(function(x) return power(x, 13), total({ { x, 2 }, { 3, { x, x } } }) end, { { 1.5, -0.3 } })
    end)

    it("ends by data, with one call, two, or a nested one", function()
      local function factorial(n) return n <= 1 and 1 or n * factorial(n - 1) end
      local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
      local function ackermann(m, n)
        if m == 0 then return n + 1 end
        return ackermann(m - 1, n == 0 and 1 or ackermann(m, n - 1))
      end
      agrees(function(n) return factorial(n), fibonacci(n), ackermann(n % 3, n) end, { { 0, 1, 2, 5, 11, 21 } })
    end)

    it("may be mutual, and return several values or a table", function()
      local function bezout(a, b)
        if b == 0 then return a, 1, 0 end
        local divisor, x, y = bezout(b, a % b)
        return divisor, y, x - a // b * y
      end
      local down
      local function up(n) return n == 0 and { sum = 0.5 } or { sum = down(n - 1).sum + n } end
      function down(n) return n == 0 and { sum = 0 } or { sum = up(n - 1).sum * 2 } end
      agrees(function(a, b) return up(a % 9).sum, bezout(a, b) end, product({ 0, 12, 35, 1071 }, { 0, 18, 462 }))
    end)

    it("may update upvalues and tables, and take a function", function()
      local function integrate(f, a, b, stats)
        local middle = (a + b) / 2
        stats.calls = stats.calls + 1
        if math.abs(f(a) + f(b) - 2 * f(middle)) < 0.01 then return (b - a) * f(middle) end
        return integrate(f, a, middle, stats) + integrate(f, middle, b, stats)
      end
      agrees(function(k)
        local stats, samples = { calls = 0 }, 0
        local area = integrate(function(t)
          samples = samples + 1
          return k * t * t
        end, 0.0, 2.0, stats)
        return area, stats.calls, samples
      end, { { 0.0, 0.5, 30.0 } })
    end)

    it("has no limit in tail calls", function()
      local function sum(n, total)
        if n == 0 then return total end
        return sum(n - 1, total + n)
      end
      agrees(function(n) return sum(n, 0) end, { { 0, 300, 1000000 } })
    end)

    it("passes varargs on", function()
      local function scaled(n, ...) return n == 0 and math.max(...) or 2 * scaled(n - 1, ...) + select("#", ...) end
      helpers.agrees(function(n) return scaled(n, 3, n) end, { { 0, 1, 2, 50 } })
    end)

    it("is inlined where constants end it, even if it makes many tables", function()
      local function determinant(rows)
        local sum = #rows == 0 and 1 or 0
        for column = 1, #rows do
          local minor = {}
          for i = 2, #rows do
            minor[i - 1] = { table.unpack(rows[i]) }
            table.remove(minor[i - 1], column)
          end
          sum = sum + (column % 2 * 2 - 1) * rows[1][column] * determinant(minor)
        end
        return sum
      end
      helpers.agrees(function(x)
        local rows = {}
        for i = 1, 6 do rows[i] = { i, i * i % 7, 1, i % 3, i * i * i % 5, i == 1 and x or 2 } end
        return determinant(rows)
      end, { { 0, 5 } })
    end)

    it("is general code if data ends it and it goes through a standard function", function()
      local source = [[local f
        local function lazy(n) return setmetatable({}, { __index = function(_, k) return k <= n and f(n - 1) or nil end,
          __lt = function() return f(n - 1) > 2 end }) end
        function f(n) local sum = 1 if n > 0 then %s end return sum end
        return f]]
      for _, statement in ipairs({
        "for i, v in ipairs(lazy(n)) do sum = sum + i * v end",
        "sum = math.max(table.unpack(lazy(n), 1, 2))",
        "local a = lazy(n) a.n = n sum = math.max(a, { n = -n }).n",
      }) do
        local fn = helpers.chunk(source:format(statement))
        helpers.takes("general", function() require("spec.support.general").agrees(fn, { 4 }) end)
      end
    end)

    it("goes as deep as Lua's own otherwise", function()
      local depth = helpers.chunk([[local function depth(n)
        return n == 0 and 0 or 1 + depth(n - 1)
      end
      return depth]])
      agrees(depth, { { 0, 1, 250, jit and 10000 or 150000 } })
      helpers.raises(function() gpu.array({ 3, 1000, -1 }):map(depth) end, "chunk:2:", "stack overflow", "element 3")
    end)
  end)
end)
