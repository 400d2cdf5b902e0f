-- Reductions of rows that run inside the kernel that uses them.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local same, close, launches = helpers.same, helpers.close, helpers.launches
local KEEP = { keepdims = true }

local function assert_fused(fn) same({ "fused rows" }, helpers.schedules(fn)) end

local function softmax(x)
  local e = gpu.exp(x - x:max(-1, KEEP))
  return e / e:sum(-1, KEEP)
end

local function layer_norm(x, gain, bias)
  return (x - x:mean(-1, KEEP)) / gpu.sqrt(x:var(-1, KEEP) + 1e-5) * gain + bias
end

local function sum_of(row, term)
  local sum = 0.0
  for _, value in ipairs(row) do
    sum = sum + term(value)
  end
  return sum
end

---Calls `model(row)` for each row of a matrix, for a function that gives each of its elements.
local function by_rows(x, model)
  local rows = x:totable()
  for _, row in ipairs(rows) do
    local element = model(row)
    for j, value in ipairs(row) do
      row[j] = element(value, j)
    end
  end
  return rows
end

local function model_softmax(row)
  local largest = -math.huge
  for _, value in ipairs(row) do
    largest = math.max(largest, value)
  end
  local sum = sum_of(row, function(value) return math.exp(value - largest) end)
  return function(value) return math.exp(value - largest) / sum end
end

local function model_centred(row)
  local sum = sum_of(row, function(value) return value end)
  return function(value) return value - sum end
end

local function centred(x) return x - x:sum(-1, KEEP) end

local function random(shape, dtype) return lines.random(helpers.rng(shape[#shape]), shape, -9, 9, dtype or "f32") end

helpers.each_device(function()
  describe("a reduction of rows", function()
    local SHAPES = {
      { 301, 2 }, { 70, 3 }, { 130, 4 }, { 33, 10 }, { 9, 32 }, { 9, 33 }, { 11, 100 }, { 7, 512 }, { 5, 513 },
      { 5, 768 }, { 3, 1024 }, { 3, 1501 }, { 2, 2048 }, { 2, 2049 }, { 2, 4096 }, { 2, 8191 },
    }

    it("makes softmax one launch #schedule", function()
      for _, shape in ipairs(SHAPES) do
        local x = random(shape)
        local expected = by_rows(x, model_softmax)
        assert_fused(function() close(expected, softmax(x), 1e-5, 0, helpers.show(shape)) end)
      end
    end)

    it("makes a layer norm one launch #schedule", function()
      for _, shape in ipairs(SHAPES) do
        local x, gain, bias = random(shape), random({ shape[2] }), random({ shape[2] })
        local gains, biases = gain:totable(), bias:totable()
        local expected = by_rows(x, function(row)
          local mean = sum_of(row, function(value) return value end) / #row
          local spread = math.sqrt(sum_of(row, function(value) return (value - mean) ^ 2 end) / #row + 1e-5)
          return function(value, j) return (value - mean) / spread * gains[j] + biases[j] end
        end)
        assert_fused(function() close(expected, layer_norm(x, gain, bias), 1e-5, 1, helpers.show(shape)) end)
      end
    end)

    it("takes rows of any length, in more launches", function()
      for _, length in ipairs({ 16385, 32768, 32769 }) do
        local x = random({ 2, length })
        same(by_rows(x, model_centred), centred(x))
      end
    end)

    it("compiles nothing for other rows of the kind, at any offset", function()
      local x = random({ 2000 })
      centred(x:reshape({ 10, 200 })):eval()
      same(0, helpers.compiles(function()
        for first = 1, 4 do
          local part = x:slice(1, first, first + 3 * (128 + 95 * first) - 1):reshape({ 3, -1 })
          same(by_rows(part, model_centred), centred(part))
        end
      end))
    end)

    it("is stored along the way, and can be read alone", function()
      local x = gpu.array({ { 1, 2 }, { 3, 5 } }, "f32")
      local sums = x:sum(2, KEEP)
      same(1, launches(function()
        same({ { -2.0, -1.0 }, { -5.0, -3.0 } }, x - sums)
        same({ { 3.0 }, { 8.0 } }, sums)
      end))
      same(1, launches(function() same({ { 3.0 }, { 8.0 } }, x:sum(2, KEEP)) end))
    end)

    it("runs inside a further reduction of the rows #schedule", function()
      local x = gpu.array({ { 1, 2, 6 }, { 4, 4, 4 } }, "f32")
      assert_fused(function() same({ { 7.0 }, { 0.0 } }, x:var(2, { ddof = 1, keepdims = true })) end)
      assert_fused(function() same({ -18.0, -24.0 }, centred(x):sum(2)) end)
      same(-42.0, centred(x):sum())
    end)

    it("keeps its dtype's rounding, NaN, and positions", function()
      local halves = gpu.array({ { 2048, 1 }, { 1, 0 / 0 } }, "f16")
      same({ { 0.0, -2047.0 }, { 0 / 0, 0 / 0 } }, centred(halves))
      local x = gpu.array({ { 3, 9, 9 }, { 7, 2, 1 } }, "u8")
      same(1, launches(function()
        same({ { 23, 29, 29 }, { 17, 12, 11 } }, x:argmax(2, KEEP) * 10 + x * x:all(2, KEEP))
      end))
    end)

    it("divides by its result as IEEE does, to the last bit", function()
      local rng = helpers.rng(7)
      local numbers = { 0.0, -0.0, 1 / 0, -1 / 0, 0 / 0, 1.0, 2 - 2 ^ -23, 2 ^ -149, 2 ^ -126, 2 ^ 128 - 2 ^ 104 }
      while #numbers < 256 do
        local power = #numbers % 2 == 0 and rng:integer(-149, 127) or rng:integer(-70, 70)
        numbers[#numbers + 1] = (-1) ^ rng:integer(0, 1) * (1 + rng:integer(0, (1 << 23) - 1) / 2 ^ 23) * 2.0 ^ power
      end
      local row = gpu.array(numbers, "f32")
      local divisors = row:unsqueeze(2):broadcast_to({ 256, 256 }):copy():eval()
      local expected, rounded = {}, row:totable()
      for i, divisor in ipairs(rounded) do
        expected[i] = {}
        for j, number in ipairs(rounded) do
          expected[i][j] = number / divisor
        end
      end
      expected = gpu.array(expected, "f32"):totable()
      assert_fused(function() same(expected, row / divisors:max(2, KEEP)) end)
    end)

    it("is over any trailing axes", function()
      local x = random({ 2, 3, 4, 5 })
      local expected = by_rows(x:reshape({ 6, 20 }), model_centred)
      assert_fused(function() same(expected, (x - x:sum({ 3, 4 }, KEEP)):reshape({ 6, 20 })) end)
    end)

    it("is right where it is not used along its own rows", function()
      local x = gpu.array({ { 1, 2 }, { 3, 5 } }, "f32")
      same({ { -2.0, -6.0 }, { 0.0, -3.0 } }, x - x:sum(2, KEEP):transpose())
      same({ { -2.0, -5.0 }, { -1.0, -3.0 } }, centred(x):transpose() + 0)
      local cube = x:unsqueeze(1):broadcast_to({ 2, 2, 2 })
      same({ { 14.0, 14.0 }, { 19.0, 19.0 } }, (cube * 0 + cube:sum(3, KEEP) + cube:sum({ 2, 3 }, KEEP))[2])
    end)

    for name, view in pairs(helpers.thorough and lines.views or { rolled = lines.views.rolled }) do
      it("takes a view that is " .. name, function()
        local x = view(random({ 6, 9, 140 }))
        local matrix = { -1, x.shape[3] }
        same(by_rows(x:reshape(matrix), model_centred), centred(x):reshape(matrix))
      end)
    end

    it("keeps the values that it was written with, and writes in place", function()
      local x = gpu.array({ { 1, 2 }, { 3, 5 } }, "f32")
      local sums = x:sum(2, KEEP)
      x:set(1, 1, 10)
      assert_fused(function() x:assign(centred(x)) end)
      x:slice(1, -1, 1, -1):assign(centred(x))
      sums:set(2, 1, 0)
      same({ { { 3.0, 5.0 }, { 10.0, 2.0 } }, { { 3.0 }, { 0.0 } } }, { x, sums })
    end)

    it("fails with its own inputs, and with no others", function()
      local x = gpu.array({ { 1, 2 }, { 3, 0 } }, "i64")
      local sums = x:sum(2, KEEP)
      helpers.raises(function() (sums // x):totable() end, "division by zero", "{2, 2}")
      same({ { 3 }, { 3 } }, sums)
      sums = x:sum(2, KEEP)
      helpers.raises(function() ((1 // x):eval() - sums):totable() end, "division by zero")
      same({ { 3 }, { 3 } }, sums)
      local failed = (1 // x):eval()
      sums = failed:sum(2, KEEP)
      helpers.raises(function() (failed - sums):totable() end, "division by zero")
      helpers.raises(function() sums:totable() end, "division by zero")
    end)

    it("does not hold its operands for long", function()
      local history = {}
      collectgarbage()
      local before = gpu.stats().bytes_in_use
      for step = 1, 100 do
        local u <close> = gpu.frombytes(string.pack("f", step):rep(1 << 14), { 16, 1024 }, "f32")
        history[step] = u:sum(2, KEEP)
      end
      assert.is_true(gpu.stats().bytes_in_use - before < 12 << 16)
      for step, sums in ipairs(history) do
        same(step * 1024.0, sums:get(16, 1))
      end
    end)

    it("runs before a small write to its operand, which is then not copied", function()
      local x = gpu.ones({ 512, 1024 }, "f32"):eval()
      local sums = x:sum(2, KEEP)
      same(1, launches(function() x:set(1, 1, 5) end))
      same(0, launches(function() same(1024.0, sums:get(1, 1)) end))
    end)

    it("is fused whatever was left waiting before it", function()
      local x = random({ 3, 4 })
      softmax(x):eval()
      local forgotten = x:sum(2, KEEP)
      x:max(1)
      same(2, launches(function() softmax(x):eval() end))
      same(0, launches(function() forgotten:eval() end))
    end)

    it("can be chained without end", function()
      local x = gpu.array({ { 1, 2 }, { 3, 5 } }, "f32")
      for _ = 1, 100 do
        x = x - x:min(2, KEEP)
      end
      same({ { 0.0, 1.0 }, { 0.0, 2.0 } }, x)
    end)

    it("runs inside a gradient's sum", function()
      local x, scales = gpu.array({ { 1, 2 }, { 3, 5 } }, "f32"), gpu.array({ { 1 }, { 1 } }, "f32")
      local f = gpu.func(function(v, sum, scale) return v * sum * scale end)
      same({ { 9.0 }, { 64.0 } }, (select(3, f:vjp(1, x, x:sum(2, KEEP), scales))))
    end)

    it("compiles for a GPU", function()
      if not helpers.has_nvrtc() then return pending("there is no NVRTC") end
      helpers.cross_compile(gpu.func("x", "x"), softmax(random({ 3, 1024 })))
    end)
  end)
end)
