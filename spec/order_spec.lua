-- Sorting, quantiles, searching and histograms.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local close, list, raises, same = helpers.close, helpers.list, helpers.raises, helpers.same

local NAN, INF = 0 / 0, math.huge
local DESCENDING = { descending = true }

---The positions of a stable sort, by the interpreter.
local function places_of(values, descends)
  local places = list(#values, function(i) return i end)
  table.sort(places, function(i, j)
    local a, b = values[i], values[j]
    if a == b or (a ~= a and b ~= b) then return i < j end
    if a ~= a or b ~= b then return b ~= b end
    return (a < b) ~= descends
  end)
  return places
end

local function assert_sorts(values, dtype)
  local x = gpu.array(values, dtype)
  for _, descends in ipairs({ false, true }) do
    local places = places_of(values, descends)
    same(places, x:argsort({ descending = descends }))
    same(list(#values, function(i) return values[places[i]] end), x:sort({ descending = descends }))
  end
end

---Values that the dtype holds exactly. They have many ties, and differ in every byte.
local function random_values(dtype, count)
  local rng, special = helpers.rng(count), { NAN, -NAN, 0.0, -0.0, INF, -INF }
  local function draw()
    if not dtype:find("f") then return rng:bits() end
    return rng:chance(0.1) and rng:pick(special) or rng:float(-4, 4) ^ 5
  end
  local distinct = gpu.array(list(count // 3 + 1, draw)):astype(dtype):totable()
  return list(count, function() return rng:pick(distinct) end)
end

local function sort_schedule(length)
  if length <= (gpu.device() == "cpu" and 128 or 48) then return "sort by comparing" end
  if not gpu.device():find("^cuda") then return "sort loops" end
  return length <= 4096 and "sort tiles" or "sort sweep"
end

describe("sorting", function()
  helpers.each_device(function()
    it("is stable at every length, with NaN last and the zeros equal #schedule", function()
      for _, length in ipairs({ 0, 1, 2, 48, 49, 129, 1024, 4096, 9001, 33000 }) do
        local schedule = sort_schedule(length)
        local values = random_values("f32", length)
        if length > 0 then helpers.takes(schedule, function() gpu.array(values, "f32"):sort() end) end
        assert_sorts(values, "f32")
      end
    end)

    it("sorts several long rows, of keys of each width #schedule", function()
      for _, dtype in ipairs({ "i8", "f16", "u32", "i64", "f64" }) do
        for _, length in ipairs({ 300, 6500 }) do
          local values, descends = random_values(dtype, 2 * length), #dtype == 3 and length > 300
          local x = gpu.array(values, dtype):reshape({ 2, length })
          local sorted, places = x:sort({ descending = descends }), x:argsort({ descending = descends })
          for row = 1, 2 do
            same(places_of(table.move(values, (row - 1) * length + 1, row * length, 1, {}), descends), places[row])
          end
          same(x:take_along(places):totable(), sorted)
        end
      end
    end)

    it("needs at most twice its operand's memory beside its result", function()
      local output = helpers.run_lua([[
        local gpu = require("gpufunc")
        local x = gpu.rand(1 << 17, "f32"):eval()
        local sorted, stats = x:sort(), gpu.stats()
        print((stats.bytes_in_use + stats.bytes_pooled) / (4 * sorted.size) - 2)]])
      assert.is_true(tonumber(output) <= 2, output)
    end)

    it("orders each kind of dtype by value", function()
      assert_sorts({ math.maxinteger, math.mininteger, 0, math.maxinteger - 1, -1 }, "i64")
      assert_sorts({ 200, 0, 255, 200 }, "u8")
      assert_sorts({ 0.5, NAN, -2.0 }, "bf16")
      same({ 0, math.maxinteger, helpers.u64(math.mininteger), helpers.u64(-1) },
        gpu.array({ -1, 0, math.mininteger, math.maxinteger }, "u64"):sort())
      same({ 2, 1, 3 }, gpu.array({ false, true, false }):argsort(DESCENDING))
      same({ true, false }, gpu.array({ false, true }):sort(DESCENDING))
      raises(function() gpu.zeros(2, "c64"):sort() end, "no order", "order_spec.lua")
    end)

    it("works along any axis, and leaves its operand alone", function()
      local rng = helpers.rng(2)
      local x = gpu.array(list(3 * 40 * 2, function() return rng:integer(1, 30) end)):reshape({ 3, 40, 2 })
      local before, sorted, places = x:totable(), x:sort(2), x:argsort(-2)
      for i = 1, 3 do
        for k = 1, 2 do same(places_of(x[{ i, {}, k }]:totable(), false), places[{ i, {}, k }]) end
      end
      same(x:take_along(places, 2):totable(), sorted)
      sorted:fill(0)
      same(before, x)
      same({ 0, 3 }, gpu.zeros({ 0, 3 }):sort().shape)
      raises(function() x:sort(4) end, "axis 4")
      raises(function() x:sort({ reverse = true }) end, "reverse")
      raises(function() x:sort(1, { descending = 1 }) end, "descending", "boolean")
    end)

    it("gives the top k", function()
      local x = gpu.array({ { 3, NAN, 7, 7 }, { 1, 4, 2, 0 } })
      same({ { { 7.0, 7.0 }, { 4.0, 2.0 } }, { { 3, 4 }, { 2, 3 } } }, { x:topk(2) })
      same({ { { 1.0, 4.0, 2.0, 0.0 } }, { { 2, 2, 2, 2 } } }, { x:topk(1, 1, { smallest = true }) })
      same({ 2, 0 }, x:topk(0).shape)
      raises(function() x:topk(5) end, "5", "4")
    end)

    it("finds the top k of long rows in parts, with ties in order #schedule", function()
      for _, case in ipairs({ { "f32", 1000, 10 }, { "f32", 40000, 32 }, { "i8", 40000, 5 }, { "i64", 33, 32 } }) do
        local dtype, length, k = table.unpack(case)
        local values = random_values(dtype, 2 * length)
        local x = gpu.array(values, dtype):reshape({ 2, length })
        for _, smallest in ipairs({ false, true }) do
          local top, places
          helpers.takes("top", function() top, places = x:topk(k, { smallest = smallest }) end)
          local expected = places_of(table.move(values, length + 1, 2 * length, 1, {}), not smallest)
          same(table.move(expected, 1, k, 1, {}), places[2])
          same(x:take_along(places):totable(), top)
        end
      end
      same({ { -INF, NAN }, { 41, 1 } }, { gpu.concat({ gpu.full(40, NAN), gpu.array({ -INF }) }):topk(2) })
      same(list(40, function(i) return 101 - i end), (gpu.arange(1, 100):topk(40)))
    end)

    it("gives the distinct values, their counts and each element's place among them", function()
      same({ { 1.0, 3.0, NAN }, { 1, 3, 2 }, { { 2, 3, 1 }, { 2, 2, 3 } } },
        { gpu.array({ { 3, NAN, 1 }, { 3, 3, NAN } }):unique() })
      same({ { true }, { 1 }, { 1 } }, { gpu.array({ true }):unique() })
      same({ {}, {}, {} }, { gpu.zeros(0):unique() })
    end)

    it("draws permutations that a seed repeats", function()
      gpu.seed(5)
      local first, second = gpu.permutation(100), gpu.permutation(100, "i32")
      same(list(100, function(i) return i end), first:sort())
      assert.is_true(first:ne(second):any())
      gpu.seed(5)
      same(first:totable(), gpu.permutation(100))
      raises(function() gpu.permutation(300, "u8") end, "300")
    end)
  end)
end)

describe("quantiles", function()
  helpers.each_device(function()
    it("interpolate between the sorted elements", function()
      local x = gpu.array({ { 10, 7, 4 }, { 3, 2, 1 } })
      same(3.5, x:median())
      same({ 6.5, 4.5, 2.5 }, x:median(1))
      same({ { 7.0 }, { 2.0 } }, x:median(2, { keepdims = true }))
      same(3.5, x:median({ 1, 2 }):item())
      same({ { 4.0, 1.0 }, { 5.5, 1.5 }, { 10.0, 3.0 } }, x:quantile({ 0, 0.25, 1 }, 2))
      close({ 1.5, 8.5 }, x:quantile({ 0.1, 0.9 }), 1e-15)
      assert.equal("f16", x:astype("f16"):median(1).dtype)
      same(2049.0, gpu.array({ 2048, 2050 }, "f16"):median())
      same(5.0, gpu.array(5):median())
    end)

    it("of long lines are selected, with no sort #schedule", function()
      for _, dtype in ipairs({ "f32", "i64", "u8" }) do
        local length = 33000
        local values = random_values(dtype, length)
        local x, places, present = gpu.array(values, dtype), places_of(values, false), 0
        for _, value in ipairs(values) do present = present + (value == value and 1 or 0) end
        local function expected(q)
          local place = q * (present - 1) + 1
          local low, high = helpers.tofloat(values[places[math.floor(place)]]),
            helpers.tofloat(values[places[math.ceil(place)]])
          return low == high and low or low + (high - low) * (place % 1)
        end
        local found
        local schedules = helpers.schedules(function()
          found = gpu.stack({ x, x:flip() }):quantile({ 0.1, 0.5, 0.77 }, 2, { skipnan = true })
        end)
        assert.matches("select", table.concat(schedules))
        assert.not_matches("sort", table.concat(schedules))
        close(list(3, function(k) return list(2, function() return expected(({ 0.1, 0.5, 0.77 })[k]) end) end), found,
          1e-6)
        close(present < length and NAN or expected(0.5), x:median(), 1e-6)
      end
      same(1.5, gpu.concat({ gpu.full(20000, -1e30), gpu.array({ 2, 1.0 }), gpu.full(20000, 1e30) }):median())
    end)

    it("neither overflow nor turn an infinity into NaN", function()
      same(0.0, gpu.array({ -1.5e308, 1.5e308 }):median())
      same({ 1.0, INF, INF }, gpu.array({ 1, INF, INF }):quantile({ 0, 0.25, 0.75 }))
    end)

    it("are NaN with a NaN or with nothing, unless told to skip it", function()
      local x = gpu.array({ { 1, NAN, 4 }, { NAN, NAN, NAN }, { 3, 1, 2 } }, "f32")
      same({ NAN, NAN, 2.0 }, x:median(2))
      same({ 2.5, NAN, 2.0 }, x:median(2, { skipnan = true }))
      same(4.0, x:quantile(1, { skipnan = true }))
      same(NAN, gpu.zeros(0):median())
    end)

    it("lie from 0 to 1", function()
      for _, q in ipairs({ 50, -0.1, NAN, "half", { 0.5, 2 } }) do
        raises(function() gpu.ones(3):quantile(q) end, "from 0 to 1")
      end
    end)
  end)
end)

describe("searchsorted", function()
  helpers.each_device(function()
    it("gives the first or the last place where each value could go", function()
      local x, values = gpu.array({ 1, 2, 2, 5, NAN }), { { 0, 2 }, { 9, NAN } }
      same({ { 1, 2 }, { 5, 5 } }, x:searchsorted(values))
      same({ { 1, 4 }, { 5, 6 } }, x:searchsorted(values, { side = "right" }))
      same(4, x:searchsorted(3))
      same({ 1 }, gpu.zeros(0):searchsorted({ 1.5 }))
      raises(function() x:searchsorted(1, { side = "up" }) end, "side", "up")
      raises(function() x:unsqueeze(1):searchsorted(1) end, "1-d")
    end)

    it("compares different dtypes by value", function()
      same({ 1, 2 }, gpu.array({ 2 ^ 24 }, "f32"):searchsorted({ 1 << 24, (1 << 24) + 1 }))
      same({ 1, 2 }, gpu.array({ 1, -1 }, "u64"):searchsorted({ -1, 2 }))
      same({ 3 }, gpu.array({ -5, 5 }):searchsorted(gpu.array({ -1 }, "u64")))
      same({ 2 }, gpu.array({ 1, -1 }, "u64"):searchsorted({ 1e19 }))
    end)
  end)
end)

describe("a histogram", function()
  helpers.each_device(function()
    it("counts from the least element to the greatest, which the last bin includes", function()
      same({ { 1, 2, 2 }, { 1.0, 2.0, 3.0, 4.0 } }, { gpu.array({ 1, 2, 2, 3, 4 }):histogram(3) })
      same({ { 0, 2 }, { 4.5, 5.0, 5.5 } }, { gpu.array({ 5, 5 }):histogram(2) })
      same({ { 0 }, { 0.0, 1.0 } }, { gpu.zeros(0):histogram(1) })
    end)

    it("leaves out what lies outside its range, and takes weights", function()
      local x = gpu.array({ { -1, 0, 0.5 }, { 1, 2, NAN } }, "f32")
      same({ 1, 2 }, (x:histogram(2, { range = { 0, 1 } })))
      same({ 2.0, 5.0 }, (x:histogram(2, { range = { 0, 1 }, weights = { 1.0, 2.0, 4.0 } })))
      raises(function() x:histogram(2) end, "finite range")
      raises(function() x:histogram(2, { range = { 1, 0 } }) end, "ascends")
      raises(function() x:histogram(0) end, "at least 1")
    end)

    it("agrees with a search among its edges, for few bins and for many #schedule", function()
      local rng = helpers.rng(4)
      for _, case in ipairs({ { 10, -3, 3 }, { 1000, 0.1, 0.7 }, { 9000, -1, 1 }, { 50, 1e6, 1e6 + 1 } }) do
        local bins, low, high = table.unpack(case)
        local x = gpu.array(list(20000, function() return low + (high - low) * rng:float(-0.1, 1.1) end), "f32")
        local _, edges = x:histogram(bins, { range = { low, high } })
        local all, bounds, expected = gpu.concat({ x, edges }), edges:totable(), list(bins, function() return 0 end)
        local values, bin = all:totable(), 1
        table.sort(values)
        for _, value in ipairs(values) do
          while bin < bins and value >= bounds[bin + 1] do bin = bin + 1 end
          if value >= bounds[1] and value <= bounds[bins + 1] then expected[bin] = expected[bin] + 1 end
        end
        same(expected, (all:histogram(bins, { range = { low, high } })))
      end
      if gpu.device():find("^cuda") then helpers.takes("tally", function() gpu.ones(9):histogram(4) end) end
    end)

    it("puts each edge in the bin that it starts", function()
      local _, edges = gpu.array({ 0.1, 0.8 }, "f32"):histogram(7)
      same({ 1, 1, 1, 1, 1, 1, 2 }, (edges:histogram(7)))
    end)
  end)
end)
