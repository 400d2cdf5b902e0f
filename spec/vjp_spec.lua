local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local size_of = helpers.size_of
local divide = gpu.func("a, b", "a / b")

---The row-major position, in an operand of `shape`, of position `flat` in `space`. Both from 1.
local function position_in(shape, space, flat)
  local position, stride, rest = 1, 1, flat - 1
  for back = 0, #shape - 1 do
    local extent = space[#space - back]
    if shape[#shape - back] > 1 then position = position + rest % extent * stride end
    stride, rest = stride * shape[#shape - back], rest // extent
  end
  return position
end

local function flat(array) return array:reshape(-1):totable() end

local function check_division(space, cotangent_shape, a_shape, b_shape)
  local random, values, arrays = helpers.rng(size_of(space)), {}, {}
  for k, shape in ipairs({ cotangent_shape, a_shape, b_shape }) do
    values[k] = random:floats(size_of(shape), 0.5, 2)
    arrays[k] = gpu.array(table.move(values[k], 1, #values[k], 1, {})):reshape(shape)
  end
  local by_a, by_b = {}, {}
  for i = 1, size_of(space) do
    local j, k = position_in(a_shape, space, i), position_in(b_shape, space, i)
    local g, a, b = values[1][position_in(cotangent_shape, space, i)], values[2][j], values[3][k]
    by_a[j], by_b[k] = (by_a[j] or 0) + g / b, (by_b[k] or 0) - g * a / b ^ 2
  end
  local a_gradient, b_gradient = divide:vjp(table.unpack(arrays))
  assert.are.same({ a_shape, b_shape }, { a_gradient.shape, b_gradient.shape })
  helpers.close({ by_a, by_b }, { flat(a_gradient), flat(b_gradient) })
end

local Vec = {}
Vec.__index = Vec
function Vec:dot(other) return self.x * other.x + self.y * other.y end

describe("f:vjp", function()
  helpers.each_device(function()
    it("sums each gradient to its operand's shape", function()
      check_division({ 5, 3 }, { 5, 3 }, { 5, 3 }, { 5, 3 })
      check_division({ 301, 67 }, { 301, 67 }, { 301, 67 }, { 67 })
      check_division({ 1200, 64 }, { 1200, 64 }, { 1200, 64 }, { 64 })
      check_division({ 37, 1030 }, { 37, 1030 }, { 37, 1030 }, { 37, 1 })
      check_division({ 700, 3 }, { 700, 3 }, { 700, 3 }, { 700, 1 })
      check_division({ 7, 9 }, { 9 }, { 7, 1 }, { 1, 9 })
      check_division({ 4, 5, 6 }, {}, { 4, 5, 6 }, { 5, 1 })
      check_division({ 70001 }, { 70001 }, {}, { 70001 })
      check_division({ 1, 4 }, { 4 }, { 1, 4 }, { 4 })
    end)

    it("takes one launch for all that is summed over the same axes, and all that is not summed", function()
      local shape, random = { 333, 20 }, helpers.rng(1)
      local f = gpu.func("x, a, b, c, y", "a * x * x + b * x + c * y")
      for _, dtype in ipairs(helpers.thorough and { "f64", "f32" } or { "f32" }) do
        local function whole_numbers(of_shape)
          return gpu.array(random:integers(size_of(of_shape), -3, 3), dtype):reshape(of_shape):eval()
        end
        local x, y = whole_numbers(shape), whole_numbers({ 20, 333 }):transpose()
        for _, small in ipairs({ { 20 }, { 333, 1 }, { 1 } }) do
          local a, b, c, gradients = whole_numbers(small), whole_numbers(small), whole_numbers(small), {}
          local launches = helpers.launches(function()
            gradients = { f:vjp(1, x, a, b, c, y) }
            for _, gradient in ipairs(gradients) do gradient:eval() end
          end)
          assert.is_true(launches <= helpers.launches(function() x:sum_to(small):eval() end) + 1)
          helpers.close({ 2 * a * x + b, (x * x):sum_to(small), x:sum_to(small), y:sum_to(small),
            c:broadcast_to(shape) }, gradients, 0)
        end
      end
    end)

    it("sums many gradients down short rows that follow each other", function()
      local f = gpu.func("n, a, b, c, d, e", "a * n + b * n * n + c + 2 * d + e / 2")
      local n, row = gpu.full({ 3000, 2 }, 3, "i64"):eval(), gpu.ones(2):eval()
      helpers.same({ { 9000.0, 9000.0 }, { 27000.0, 27000.0 }, { 3000.0, 3000.0 }, { 6000.0, 6000.0 },
        { 1500.0, 1500.0 } }, { select(2, f:vjp(1, n, row, row, row, row, row)) })
    end)

    it("stores in row-major order what it reads in another", function()
      local x = gpu.arange(1, 600, 1, "f64"):reshape({ 200, 3 }):eval():transpose()
      local by_x, by_k = gpu.func("x * x * y"):vjp(1, x, gpu.ones({ 3, 1 }))
      helpers.same({ 2 * x, (x * x):sum_to({ 3, 1 }) }, { by_x, by_k })
    end)

    it("takes views and deferred operands, and keeps their values", function()
      local a, b = gpu.array({ { 1.0, 2.0 }, { 3.0, 4.0 } }), gpu.array({ 1.0, 2.0 })
      local by_a, by_b = divide:vjp(a - a + 1, a:transpose(), b:slice(1, 2, 1, -1))
      a:fill(0)
      b:fill(0)
      helpers.close({ { { 0.5, 1 }, { 0.5, 1 } }, { -0.75, -7 } }, { by_a, by_b })
      by_a[1][1] = 9
      helpers.close({ 9, 1 }, by_a[1])
    end)

    it("gives zeros where there is nothing to sum", function()
      local by_a, by_b = divide:vjp(1, gpu.ones({ 0, 2 }), gpu.ones(2))
      assert.are.same({ 0, 2 }, by_a.shape)
      helpers.same({ 0.0, 0.0 }, by_b)
      helpers.same({ { 2.0, 2.0 }, { 0.0 } }, { gpu.func("2 * x"):vjp(1, gpu.ones(2), gpu.ones(1)) })
    end)

    it("writes no full-size gradient for a broadcast operand, and gives the same bits each time #compiled", function()
      local shape = { 512, 1024 }
      local column, row = gpu.rand({ 512, 1 }):eval(), gpu.rand(1024):eval()
      local f = gpu.func(function(a, b)
        for _ = 1, 3 * b do a = math.sin(a * b) end
        return a
      end)
      collectgarbage()
      local function held() return gpu.stats().bytes_in_use + gpu.stats().bytes_pooled end
      local before = held()
      local first = { f:vjp(1, column, row) }
      helpers.same(first, { f:vjp(1, column, row) })
      assert.is_true(held() - before < 8 * size_of(shape) / 2)
    end)

    it("gives a 0-d array for a number, and nil for what has no gradient", function()
      local f = gpu.func(function(x, n, k, flag, power, mode)
        return (flag and mode == "on") and k * n * x ^ power or 0.0
      end)
      local x = gpu.array({ 1.0, 2.0, 3.0 })
      local gradients = table.pack(f:vjp(2, x, gpu.arange(1, 3), 0.5, gpu.array({ true, true, false }), 2, "on"))
      assert.are.equal(6, gradients.n)
      assert.are.same({}, gradients[3].shape)
      helpers.close({ { 2, 8, 0 }, nil, 18, nil, 8 * math.log(2), n = 6 }, gradients)
      helpers.same({ 1.5, -0.75 }, { divide:vjp(3, 1, 2) })
      assert.is_nil((gpu.func("x / 2"):vjp(1, gpu.array({ 1 }, "i64"))))
    end)

    it("keeps an integer an integer for the other gradients #integers", function()
      local function weight(seed) return seed * 6364136223846793005 + 1 >> 60 end
      local f = gpu.func(function(x, seed, count)
        local sum = 0.0
        for _ = 1, count do sum = sum + x * weight(seed) end
        return sum
      end)
      local by_x, _, by_count = f:vjp(1, gpu.ones(2, "f32"), 12345, 3)
      local expected = 3 * weight(12345)
      helpers.close({ { expected, expected }, 0 }, { by_x, by_count })
    end)

    it("gives each gradient its operand's dtype, and sums half floats in f32", function()
      local product = gpu.func("x * y * z")
      local by_x, by_y, by_z = product:vjp(gpu.ones(5000), gpu.ones(5000, "f16"), gpu.ones(1, "bf16"), 1.0)
      assert.are.same({ "f16", "bf16", "f32" }, { by_x.dtype, by_y.dtype, by_z.dtype })
      helpers.same({ { 4992.0 }, 5000.0 }, { by_y, by_z })
      by_x, by_y = product:vjp(1, gpu.ones(3, "f32"), gpu.ones(1), 2.0)
      assert.are.same({ "f32", "f64" }, { by_x.dtype, by_y.dtype })
      helpers.same({ { 2.0, 2.0, 2.0 }, { 6.0 } }, { by_x, by_y })
    end)

    it("takes a list of cotangents for several results, and a record for a record", function()
      local x = gpu.array({ 0.0, 4.0 })
      local f = gpu.func(function(v) return v * v, { root = math.sqrt(v), v }, v > 1, math.floor(v) end)
      local cotangents = { 1, { root = gpu.array({ 0.0, 2.0 }), 3 }, [4] = not helpers.has_integers and 1 or nil }
      helpers.close({ 3, 8 + 0.5 + 3 }, f:vjp(cotangents, x))
      local square = gpu.func("x * x")
      helpers.close({ 0, 16 }, square:vjp({ 2 }, x))
      local spiral = gpu.func(function(t) return gpu.complex(t, t * t) end)
      helpers.close({ 2, 26 }, spiral:vjp(gpu.complex(2, 3), x))
    end)

    it("gives a record for a record", function()
      local p = setmetatable({ x = gpu.array({ 1.0, 2.0 }), y = 3.0, id = gpu.arange(7, 8), name = "p" }, Vec)
      local model = { weights = setmetatable({ x = 10.0, y = gpu.array({ 20.0 }) }, Vec), bias = 1 }
      model.itself = model
      local by_p, by_model = gpu.func(function(v, m) return v:dot(m.weights) + m.itself.bias end):vjp(1, p, model)
      assert.are.equal(Vec, getmetatable(by_p))
      assert.are.equal(Vec, getmetatable(by_model.weights))
      helpers.close({ x = { 10, 10 }, y = 40 }, by_p)
      helpers.close({ weights = { x = 3, y = { 6 } }, bias = 2 }, by_model)
    end)

    it("reaches the entries of a table that data indexes", function()
      local heights, expected = {}, {}
      for i = 1, 37 do heights[i], expected[i] = i / 2, 0 end
      expected[1], expected[2], expected[36], expected[37] = 0.75 + 0.5, 0.25 + 0.5, 0.125, 0.875
      local interpolate = gpu.func(function(x, list)
        local i = math.floor(x)
        return list[i] + (x - i) * (list[i + 1] - list[i])
      end)
      helpers.close({ { 0.5, 0.5, 0.5 }, expected }, { interpolate:vjp(1, gpu.array({ 1.25, 1.5, 36.875 }), heights) })
    end)

    it("tells apart an operand given twice, and a capture of it", function()
      local x = gpu.array({ 2.0, 3.0 })
      local f = gpu.func(function(a, b) return a * b * b * x[1] end)
      helpers.close({ { 8, 18 }, { 16, 36 } }, { f:vjp(1, x, x) })
    end)

    it("takes nothing from a value that goes unused", function()
      local f = gpu.func(function(x, y)
        local root, ratio = math.sqrt(x * y), y / x
        if x > 1 then
          if y > 1 then return root elseif y > 0 then return math.log(ratio) end
        end
        return gpu.where(x < 1, x + 2 * y, ratio) + math.sqrt(math.max(0.0, x - 9))
      end)
      local x, y = gpu.array({ 0.0, 4.0, 4.0, 2.0 }), gpu.array({ 0.0, 4.0, 0.5, 0.0 })
      helpers.close({ { 1, 0.5, -0.25, 0 }, { 2, 0.5, 2, 0.5 } }, { f:vjp(1, x, y) })
    end)

    it("does work in proportion to the function, however many its operands", function()
      local f = gpu.func(function(list)
        local product = 1.0
        for _, x in ipairs(list) do product = x > 0 and math.sin(product * x) or product end
        return product
      end)
      local function lines(count)
        local list = {}
        for i = 1, count do list[i] = gpu.ones(4) end
        return select(2, f:grad():source(list):gsub(" %* v%d", ""))
      end
      assert.is_true(lines(24) < 2.5 * lines(12))
      local x = gpu.array({ 0.5, 1.5 })
      assert.are.equal(1, helpers.launches(function()
        for _, gradient in ipairs(f:vjp(x, { x, x, x })) do gradient:eval() end
      end))
    end)

    it("draws the numbers that the function draws, in every gradient", function()
      local f = gpu.func(function(x, k) return x * k * math.random() end)
      local x = gpu.ones({ 3, 40 }, "f32")
      gpu.seed(3)
      local draws, later = f(x, 1.0), f(x, 1.0)
      gpu.seed(3)
      local by_x, by_k = f:vjp(gpu.ones(40), x, gpu.ones(40, "f32"))
      helpers.same({ draws, later }, { by_x, f(x, 1.0) })
      helpers.close(draws:sum(1), by_k, 1e-6)
    end)

    it("takes its shape from the cotangent when the operands are numbers", function()
      helpers.close({ 3, -1.5 }, { divide:vjp(gpu.array({ 1.0, 2.0, 3.0 }), 1.0, 2.0) })
    end)

    it("compiles nothing for new sizes and numbers", function()
      local function run(n, k) return select(2, divide:vjp(k, gpu.ones(n), k)):item() end
      run(100, 2.0)
      assert.are.equal(0, helpers.compiles(function() helpers.close(-30, run(120, 4.0)) end))
    end)

    it("raises the function's errors from every gradient", function()
      local f = gpu.func(helpers.chunk("return function(x, k)\n assert(x > 0, 'too small')\n return x * k end"))
      local gradients = { f:vjp(1, gpu.array({ 1.0, -1.0 }), 2.0) }
      for _, gradient in ipairs(gradients) do
        helpers.raises(function() return gradient:totable() end, "chunk:2:", "element 2")
      end
    end)

    it("refuses what it cannot mean", function()
      local x = gpu.ones(3)
      local pair, record = gpu.func("x, 2 * x"), gpu.func("{ a = x, b = x }")
      helpers.raises(function() return divide:vjp() end, "cotangent")
      helpers.raises(function() return divide:vjp("1", x, x) end, "cotangent", "string")
      helpers.raises(function() return divide:vjp(gpu.ones(4), x, x) end, "broadcast")
      helpers.raises(function() return divide:vjp(gpu.ones({ 3, 1 }), x, x) end, "cotangent", "{3}")
      helpers.raises(function() return divide:vjp(gpu.ones(3, "c64"), x, x) end, "cotangent", "complex")
      helpers.raises(function() return divide:vjp(1, x, gpu.ones(3, "c128")) end, "argument 2", "complex")
      helpers.raises(function() return pair:vjp(x, x) end, "list", "2")
      helpers.raises(function() return pair:vjp({ x }, x) end, "result 2", "nil")
      helpers.raises(function() return pair:vjp({ x, x, x }, x) end, "list", "2")
      helpers.raises(function() return record:vjp(1, x) end, "cotangent", "table")
      helpers.raises(function() return record:vjp({ a = 1 }, x) end, "result.b")
      helpers.raises(function() return record:vjp({ a = 1, b = 1, c = 1 }, x) end, "'c'")
      helpers.raises(function() return gpu.func("x > 0"):vjp(1, x) end, "boolean", "no derivative")
    end)
  end)
end)
