local helpers = require("spec.support.helpers")

local agrees, product = helpers.agrees, helpers.product

describe("metatables inside functions", function()
  helpers.each_device(function()
    it("have every arithmetic, bitwise and other operator, from either side", function()
      local Tag = {}
      local function value_of(operand) return type(operand) == "table" and 100 * operand.value or operand end
      for code, event in ipairs({
        "add", "sub", "mul", "div", "mod", "pow", "idiv", "band", "bor", "bxor", "shl", "shr", "concat", "unm", "bnot",
        "len",
      }) do
        Tag["__" .. event] = function(a, b) return 1000000 * code + 2 * value_of(a) - value_of(b) end
      end
      agrees(function(n)
        local t = setmetatable({ value = n }, Tag)
        return t + 1, 1 + t, t - 1, 2 - t, t * n, 3 * t, t / 2.5, 7 % t, t ^ 2, t // t, t & 1, 1 | t, t ~ n, t << 2,
          2 << t, t >> 2, t .. 4, -t, ~t, #t
      end, { { 3, -8 } })
    end)

    it("have the comparisons, whose results become booleans", function()
      local Order = {}
      local function key(operand) return type(operand) == "table" and operand.key or operand end
      function Order.__eq(a, b) return a.key == b.key and 0 or nil end
      function Order.__lt(a, b) return key(a) < key(b) and "yes" end
      function Order.__le(a, b) return key(a) <= key(b) end
      agrees(function(x, y)
        local a, b = setmetatable({ key = x }, Order), setmetatable({ key = y }, Order)
        local one = helpers.has_integers and 1 or setmetatable({ key = 1 }, Order) -- LuaJIT orders only like types
        return a == b, a ~= b, a == a, a == x, a < b, a >= b, a > one, one >= b
      end, product({ 1.0, 2.0, 0 / 0 }, { 1.0, 3.0 }))
    end)

    it("have __index, __newindex and __call, as tables and as functions", function()
      local Proxy = {
        __index = function(self, key) return key == "double" and 2 * self.store.value or key * 10 end,
        __newindex = function(self, key, value) self.store[key] = value + 1 end,
        __call = function(self, a, b) return self.double + a, b end,
      }
      agrees(function(x, n)
        local store = { value = 0 }
        local proxy = setmetatable({ store = store }, Proxy)
        local forward = setmetatable({}, { __index = store, __newindex = store })
        proxy.value = x
        forward.other = 3
        return proxy.double, proxy[n], rawget(proxy, "value") == nil, forward.value, store.other, proxy(1, n)
      end, product({ 1.5, -2.0 }, { 1, 4 }))
    end)

    it("dispatch inherited methods on a class that the data picks", function()
      local function class(parent)
        local new = setmetatable({},
          { __index = parent, __call = function(self, size) return setmetatable({ size = size }, self) end })
        new.__index = new
        return new
      end
      local Shape = class()
      local Square, Circle = class(Shape), class(Shape)
      local Ring = class(Circle)
      function Shape:density() return 10 / self:area() end
      function Square:area() return self.size * self.size end
      function Circle:area() return math.pi * self.size ^ 2 end
      function Ring:area() return 0.75 * Circle.area(self) end
      local classes = { Square, Circle, Ring }
      agrees(function(kind, size)
        local shape = classes[kind](size)
        return shape:density(), getmetatable(shape) == Circle, (size > 1 and Square(2) or shape):area()
      end, product({ 1, 2, 3 }, { 0.5, 3.0 }))
    end)

    it("carry an instance round a data-dependent loop", function()
      local Number = {}
      local function number(re, im) return setmetatable({ re = re, im = im }, Number) end
      function Number.__add(a, b) return number(a.re + b.re, a.im + b.im) end
      function Number.__mul(a, b) return number(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re) end
      local random = helpers.rng(1)
      agrees(function(x, y)
        local c, z, steps = number(x, y), number(0, 0), 0
        while steps < 200 and z.re * z.re + z.im * z.im <= 4 do
          z, steps = z * z + c, steps + 1
        end
        return steps, z
      end, { random:floats(300, -2, 0.6), random:floats(300, -1.2, 1.2) })
    end)

    it("honour __pairs, __metatable and __close, and ipairs honours __index", function()
      local hidden = setmetatable({}, { __metatable = false, __pairs = function() return ipairs({ 5, 6 }) end })
      local squares = setmetatable({}, { __index = function(_, i) return i <= 3 and i * i or nil end })
      agrees(function(n)
        local sum = 0
        for _, value in pairs(hidden) do
          sum = sum + value * n
        end
        for _, value in ipairs(squares) do
          local _ <close> = setmetatable({}, { __close = function() sum = sum * 2 end })
          sum = sum + value
        end
        return sum, getmetatable(hidden)
      end, { { 1, 2 } })
    end)
  end)
end)
