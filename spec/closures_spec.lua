local helpers = require("spec.support.helpers")

local agrees, product = helpers.agrees, helpers.product

describe("closures and varargs inside functions", function()
  helpers.each_device(function()
    it("share an upvalue, before and after its scope ends", function()
      local function counter(count) return function(step) count = count + step end, function() return count end end
      agrees(function(n)
        local total = 0
        local function add(value) total = total + value end
        local bump, read = counter(n)
        local _, other = counter(n)
        for i = 1, n do
          add(i)
          if i % 2 == 0 then bump(total) end
        end
        return total, read(), other()
      end, { { 0, 1, 6 } })
    end)

    it("get a fresh variable from each round of a loop", function()
      agrees(function(n)
        local getters, kept = {}, function() return -1 end
        for i = 1, 3 do
          getters[i] = function() return i * n end
        end
        for i = 1, n do
          local square = i * i
          if i % 3 == 1 then kept = function() return square end end
        end
        return getters[1](), getters[n % 3 + 1](), kept()
      end, { { 0, 1, 3, 5, 9 } })
    end)

    it("are passed, returned and picked by the data", function()
      local function compose(f, g) return function(...) return f(g(...)) end end
      local function slope(f, h) return function(x) return (f(x + h) - f(x - h)) / (2 * h) end end
      agrees(function(x, k)
        local function cubic(v) return k * v * v * v end
        local chosen = x > 0 and cubic or math.abs
        return compose(slope(chosen, 0.25), math.max)(x, -2), chosen == cubic
      end, product({ -3.0, -1.0, 2.0 }, { 0.5, 2.0 }))
    end)

    it("serve as iterators with a length that depends on data", function()
      local function digits(n)
        return function()
          if n == 0 then return nil end
          local digit = n % 10
          n = n // 10
          return digit
        end
      end
      agrees(function(n)
        local reversed = 0
        for digit in digits(n) do
          reversed = reversed * 10 + digit
        end
        return reversed
      end, { { 0, 7, 120, 987654321 } })
    end)

    it("count, select and forward varargs, nils included", function()
      local function count(...) return select("#", ...) end
      local function largest(first, ...)
        if ... == nil then return first end
        return math.max(first, largest(...))
      end
      agrees(function(i, ...)
        local a, b, c = ...
        return count(), count(nil, nil), count(..., nil), count(nil, ...), (select(-1, ...)), (select(i, ...)), a + b,
          c == nil, #{ ... }, largest(i, ...)
      end, product({ 1, 2 }, { 0.5, 4.0 }, { -1.0, 3.0 }))
    end)

    it("return as many values as the data decides", function()
      local function roots(b, c)
        local discriminant = b * b - 4 * c
        if discriminant < 0 then return end
        if discriminant == 0 then return -b / 2 end
        return (-b - math.sqrt(discriminant)) / 2, (-b + math.sqrt(discriminant)) / 2
      end
      agrees(function(b, c)
        local low, high = roots(b, c)
        return low or 0, high or 0, select("#", roots(b, c)), #{ roots(b, c) }, math.max(-9, roots(b, c))
      end, product({ 2.0, -5.0 }, { 1.0, 4.0, 7.0 }))
    end)
  end)
end)
