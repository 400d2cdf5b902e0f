local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, compiles = helpers.same, helpers.compiles

describe("captured values", function()
  helpers.each_device(function()
    it("are read at every call, without compiling again", function()
      local x, k = gpu.array({ 1 }), 1
      local function shift(v) return v + k end
      assert.is_true(compiles(function() same({ 2 }, x:map(shift)) end) <= 1)
      k = 5
      assert.are.equal(0, compiles(function() same({ 6 }, x:map(shift)) end))
    end)

    it("include globals and the entries of nested tables", function()
      local fn, set = helpers.chunk([[
        GAIN = 2.0
        local config = { filter = { offset = 1.5 } }
        return function(v) return v * GAIN + config.filter.offset end,
          function(gain, filter) GAIN, config.filter = gain, filter end
      ]])
      local x = gpu.array({ 10.0 })
      same({ 21.5 }, x:map(fn))
      set(3.0, { offset = -0.5 })
      assert.are.equal(0, compiles(function() same({ 29.5 }, x:map(fn)) end))
    end)

    it("cost no compile for a new closure, length or scalar operand", function()
      local function run(k)
        same(k * 1.5 + k, gpu.ones(16 * k):map(function(v, scale) return v * scale + k end, k * 1.5)[k])
      end
      run(3)
      assert.are.equal(0, compiles(function()
        for k = 4, 20 do
          run(k)
        end
      end))
    end)

    it("may change subtype or type", function()
      local x, k = gpu.array({ 7 }), 2
      local function divide(v) return v // (k or 7) end
      same({ 3 }, x:map(divide))
      k = 2.0
      same({ 3.0 }, x:map(divide))
      k = nil
      same({ 1 }, x:map(divide))
    end)

    it("stop causing compiles when an exponent or a loop bound keeps changing", function()
      local x, n = gpu.array({ 1.5 }), 0
      local function series(v)
        local sum = v ^ n
        for i = 1, n do
          sum = sum + v / i
        end
        return sum
      end
      local count = compiles(function()
        for bound = 1, 30 do
          n = bound
          helpers.close({ series(1.5) }, x:map(series))
        end
      end)
      assert.is_true(count <= 6, count .. " compiles")
    end)

    it("include helpers, which may be redefined", function()
      local x, library = gpu.array({ 3.0 }), {}
      local function call(v) return library.shape(v) end
      function library.shape(v) return v + 1 end
      same({ 4.0 }, x:map(call))
      function library.shape(v) return -v end
      same({ -3.0 }, x:map(call))
      library.shape = math.abs
      same({ 3.0 }, x:map(call))
    end)

    it("include a table's length, an absent key and a metatable", function()
      local x, terms = gpu.array({ 2.0 }), { 1.0, 2.0 }
      local function evaluate(v)
        local sum = terms.bias or 0
        for _, term in ipairs(terms) do
          sum = sum * v + term
        end
        return sum
      end
      same({ 4.0 }, x:map(evaluate))
      terms[3] = 3.0
      same({ 11.0 }, x:map(evaluate))
      setmetatable(terms, { __index = { bias = 1.0 } })
      same({ 19.0 }, x:map(evaluate))
    end)

    it("include the contents of a table indexed by data", function()
      local index, squares = gpu.array({ 1, 300 }), {}
      for i = 1, 300 do
        squares[i] = i * i
      end
      local function look_up(i) return squares[i] end
      same({ 1, 90000 }, index:map(look_up))
      squares[300] = -1
      assert.are.equal(0, compiles(function() same({ 1, -1 }, index:map(look_up)) end))
    end)

    it("include whether two tables are one", function()
      local x, first = gpu.array({ 5.0 }), { value = 1.0 }
      local second = { value = 1.0 }
      local function write_then_read(v)
        first.value = v
        return first.value + second.value
      end
      same({ 6.0 }, x:map(write_then_read))
      second = first
      same({ 10.0 }, x:map(write_then_read))
    end)

    it("tell apart two closures of one function", function()
      local function scaler(k) return function(v) return v * k end end
      local double, triple = scaler(2), scaler(3)
      same({ 23 }, gpu.array({ 1 }):map(function(v) return 10 * double(v) + triple(v) end))
    end)

    it("know builtins by identity, not by name", function()
      local fn = helpers.chunk([[
        local math = setmetatable({ sin = math.cos }, { __index = math })
        return function(v) return math.sin(v), math.exp(v) end
      ]])
      same({ { 1.0 }, { 1.0 } }, { gpu.array({ 0.0 }):map(fn) })
    end)

    it("keep the values they had when a deferred call was written", function()
      local k, steps = 1.0, { 10.0, 20.0 }
      local f = gpu.func(function(i) return steps[i] + k end)
      local before = f(gpu.array({ 1, 2 }))
      k, steps[2] = 2.0, 0.0
      local after = f(gpu.array({ 1, 2 }))
      same({ { 12.0, 2.0 }, { 11.0, 21.0 } }, { after, before })
    end)

    it("may outnumber a kernel's parameters", function()
      local weights = helpers.rng(1):floats(700, -1, 1)
      local terms = {}
      for i = 1, #weights do
        terms[i] = ("s = s * v + w[%d]"):format(i)
      end
      local source = "local w = ... return function(v) local s = 0 %s return s end"
      helpers.agrees(helpers.chunk(source:format(table.concat(terms, "\n")), weights), { { 0.5, -0.99 } })
    end)
  end)
end)
