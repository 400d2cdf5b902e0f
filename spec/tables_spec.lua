local helpers = require("spec.support.helpers")

local agrees, product = helpers.agrees, helpers.product
local counts = { 0, 1, 2, 3, 5, 8, 13 }

describe("tables inside functions", function()
  helpers.each_device(function()
    it("have identity, aliases and cycles", function()
      agrees(function(x)
        local a = { value = x }
        local alias, twin = a, { value = x }
        a.next = { value = 2, next = a }
        alias.value = alias.value + 1
        a.next.next.next.value = 5
        return a.value, twin.value, a.next.value, a == alias, a == twin, a.missing == nil
      end, { { 1.0, -2.5 } })
    end)

    it("are mutated through a reference that the data picks", function()
      agrees(function(x)
        local a, b = { value = 1 }, { value = 10 }
        local chosen = x > 0 and a or b
        chosen.value = chosen.value + x
        if x > 1 then b.extra = x end
        return a.value, b.value, chosen == a, b.extra or -1
      end, { { -1.0, 0.5, 2.0 } })
    end)

    it("are swapped and replaced round a data-dependent loop", function()
      agrees(function(n)
        local first = { value = 0 }
        local a, b, latest = first, { value = 1 }, first
        local previous = latest
        for i = 1, n do
          a.value = a.value + b.value
          a, b = b, a
          previous, latest = latest, { value = latest.value + i }
          previous.value = previous.value * 2
        end
        return a.value, b.value, first.value, latest.value, previous.value, a == first
      end, { counts })
    end)

    it("are read and written at indices that depend on data", function()
      agrees(function(n)
        local bins, grid = { [0] = 0, 0, 0, 0 }, { { 0, 0 }, { 0, 0 } }
        for i = 1, n do
          bins[i * i % 4] = bins[i * i % 4] + 1
          grid[i % 2 + 1][i // 2 % 2 + 1] = i / 2
        end
        return bins[0], bins[1], bins[n % 4], bins[n] or -1, grid[1][2], grid[2][n % 2 + 1]
      end, { counts })
    end)

    it("take a float key with an integer's value as that integer", function()
      local captured = { 10, 20, [0.5] = 30 }
      agrees(function(x)
        local own = { x, 2 * x }
        return own[x] or -1, own[2.0], captured[x] or -1
      end, { { 1.0, 2.0, 0.5, 1.5, -0.0, 1e300, 0 / 0 } })
    end)

    it("have the table library and the raw functions", function()
      agrees(function(x)
        local t = { x, 2 }
        table.insert(t, 3 * x)
        table.insert(t, 1, -x)
        local last, second = table.remove(t), table.remove(t, 2)
        local packed = table.pack(table.unpack(t))
        rawset(t, "name", 7)
        return last, second, #t, rawlen(t), packed.n, rawget(t, "name"), rawequal(t, packed), next({}) == nil,
          table.unpack(table.move(t, 1, 2, 2, { 0 }))
      end, { { 1.5, -4.0 } })
    end)

    it("grow and shrink with the data", function()
      agrees(function(n)
        local factors, divisor = {}, 2
        while n > 1 do
          if n % divisor == 0 then
            table.insert(factors, divisor)
            n = n // divisor
          else
            divisor = divisor + 1
          end
        end
        local count, largest, sum = #factors, table.remove(factors) or 0, 0
        for i, factor in ipairs(factors) do
          sum = sum + i * factor
        end
        return count, largest, sum
      end, { { 1, 2, 12, 97, 360, 1 << 40 } })
    end)

    it("may grow to any size", function()
      local fn = helpers.chunk([[return function(n)
        local t = {}
        for i = 1, n do t[i] = i * i end
        return #t + (t[n // 2] or 0)
      end]])
      agrees(fn, { { 0, 1, 1023, 1024 } })
      helpers.takes("general", function() agrees(fn, { { 3, 100000 } }) end)
    end)

    it("give pairs their entry 0 where the interpreter does", function()
      agrees(function(n)
        local list, digits = {}, 0
        for i = 0, n do list[i] = i + 1 end
        for _, digit in pairs(list) do digits = digits * 10 + digit end
        return digits
      end, { { -1, 0, 1, 4, 8 } })
    end)

    it("are walked by ipairs, pairs, next and custom iterators", function()
      local weights = { a = 1, b = 20, c = 300, 4000 }
      local function evens(limit, i)
        if i + 2 <= limit then return i + 2, i * i end
      end
      agrees(function(n)
        local sum, keys = 0, 0
        for i, value in ipairs({ n, 2, nil, 4 }) do
          sum = sum + i * value
        end
        for key, weight in pairs(weights) do
          sum = sum + weight * (key == "b" and n or 1)
        end
        for _ in next, { x = n, y = n } do
          keys = keys + 1
        end
        for i, square in evens, n, 0 do
          sum = sum + i - square
        end
        return sum, keys
      end, { counts })
    end)

    it("may be captured and indexed by data, whatever their layout", function()
      local zero_based = { [0] = 5, 6, 7 }
      local sparse = { [-3] = 1, [2] = 2.5, [1000000] = 3, [1] = false }
      local ragged = { { 1 }, { 2, 3.5 }, {} }
      local records = { { mass = 2 }, { mass = 0.5, charge = -1 } }
      local actions = { math.abs, function(v) return v * v end }
      agrees(function(i, j)
        local record = records[j]
        return zero_based[i] or -1, sparse[i] or -1, sparse[i] == nil, math.type(sparse[i] or 0) == "float",
          ragged[i] and ragged[i][j] or -1, #ragged[j], record.mass * (record.charge or 1), actions[j](i)
      end, product({ -3, 0, 1, 2, 3, 1000000, helpers.has_integers and math.mininteger or -2 ^ 63 }, { 1, 2 }))
    end)

    it("may be large", function()
      local values = helpers.rng(1):floats(20000)
      agrees(function(i) return values[i] - values[#values + 1 - i] end, { { 1, 777, 20000 } })
    end)

    it("hold nil, false or a value as the data decides", function()
      local function find(list, limit)
        for i, value in ipairs(list) do
          if value > limit then return i, value end
        end
      end
      agrees(function(x)
        local index, value = find({ 1, 2.5, 4 }, x)
        local state = { found = index and { at = index }, flag = x > 2 and x }
        return state.found and state.found.at or 0, value or -1, type(value) == "nil", state.flag == false,
          select("#", find({ 3 }, x))
      end, { { 0.0, 2.0, 3.5, 9.0 } })
    end)
  end)
end)
