-- A launch that is like the one before it skips its planning, so each case varies one thing.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local function is_repeated(fn) return helpers.schedules(fn)[1] == "map repeat" end

describe("a function that is called again #compiled", function()
  helpers.each_device(function()
    local scale = 1.0
    local function combine(a, b) return a * scale - b end

    local function check(x, y)
      local xs, ys = x:reshape(-1):totable(), y:reshape(-1):totable()
      local expected = helpers.list(#xs, function(i) return combine(xs[i], ys[i]) end)
      local function call() same(expected, x:map(combine, y):reshape(-1)) end
      call()
      for _ = 1, 2 do
        -- A launch that reads one array for both operands is not remembered.
        assert.is_true(is_repeated(call) or rawequal(x, y))
      end
    end

    it("sees new numbers, arrays and lengths #schedule", function()
      for round, length in ipairs({ 5, 5, 5, 3000, 5, 3000, 3000 }) do
        scale = round + 0.5
        check(gpu.arange(round + 0.0, round + length - 1), gpu.full(length, 10.0 * round))
      end
    end)

    it("sees new offsets and strides", function()
      local x = gpu.arange(1.0, 40)
      local y = x:slice(1, 31, 40)
      for _, view in ipairs({ { 1, 10 }, { 2, 11 }, { 1, 10 }, { 1, 19, 2 }, { 1, 28, 3 }, { 1, 10 } }) do
        check(x:slice(1, table.unpack(view)), y)
      end
    end)

    it("tells one array given twice from two", function()
      local x, y = gpu.arange(1.0, 8), gpu.arange(11.0, 18)
      for _, pair in ipairs({ { x, x }, { x, y }, { y, y }, { y, x }, { x, x } }) do
        check(pair[1], pair[2])
      end
    end)

    it("sees which part of a captured array it is given", function()
      local rows, row = gpu.arange(1.0, 6):reshape({ 3, 2 }), nil
      local function add_all(v)
        for _, entry in ipairs(row) do
          v = v + entry
        end
        return v
      end
      local x = gpu.array({ 0.0, 100.0 })
      local repeats = {}
      for call, i in ipairs({ 1, 1, 2, 2, 3, 1 }) do
        row = rows[i]
        repeats[call] = is_repeated(function() same({ 4.0 * i - 1, 4.0 * i + 99 }, x:map(add_all)) end)
      end
      same({ false, true, false, true, false, false }, repeats)
    end)

    it("passes on the failure of an input, and only that once", function()
      local function halve(n) return n >> 1 end
      local good, bad = gpu.array({ 2, 4 }, "i64"), (6 // gpu.array({ 1, 0 }, "i64")):eval()
      local function halve_good() same({ 1, 2 }, good:map(halve)) end
      halve_good()
      assert.is_true(is_repeated(halve_good))
      local result = bad:map(halve)
      raises(function() return result:totable() end, "n//0")
      halve_good()
    end)

    it("computes a result whose sibling was freed", function()
      local both, x = gpu.func(function(v) return v + 1, v * 2 end), gpu.array({ 3.0, 4.0 })
      for round = 1, 4 do
        local first, second = both(x)
        if round > 2 then first:free() end
        same(round == 2, is_repeated(function() same({ 6.0, 8.0 }, second) end))
      end
    end)
  end)
end)
