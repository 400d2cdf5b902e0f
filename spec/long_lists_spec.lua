local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local agrees, list, same = helpers.agrees, helpers.list, helpers.same

local LONG = 5000

---Whether the function loads from columns. Their lengths are parameters, so unlike a table of
---uniforms they leave the code the same for a longer list.
local function is_gathered(fn, captured)
  local f, x = gpu.func(fn), gpu.array({ 1 })
  local before = f:source(x)
  captured[#captured + 1] = captured[1]
  local after = f:source(x)
  captured[#captured] = nil
  return before == after
end

describe("a long captured list", function()
  helpers.each_device(function()
    it("gives numbers of both kinds, other values, and nil outside", function()
      local mixed = list(LONG, function(i) return ({ i, i / 2, true, "text", math.abs })[i % 5 + 1] end)
      mixed[0], mixed.name = 7, "mixed"
      local function describe(i)
        local entry = mixed[i]
        if type(entry) == "function" then return entry(-i) end
        return math.type(entry) == "integer" and -entry or tonumber(entry) or #type(entry)
      end
      agrees(describe, { { -1, 0, 1, 2, 3, 4, 5, LONG, LONG + 1 } })
      agrees(describe, { { 1.0, 1.5 } })
      assert.is_true(is_gathered(describe, mixed))
    end)

    it("gives what the element has written under a key that is not whole", function()
      local numbers = list(LONG, function(i) return i end)
      agrees(function(x)
        numbers[0.5] = 7
        return numbers[0.5] + (numbers[x / 2] or 0)
      end, { { 1, 2, 3, LONG } })
    end)

    it("of linked records can be followed for any number of steps", function()
      local nodes = list(LONG, function(i) return { value = i } end)
      for i, node in ipairs(nodes) do
        node.next, node.left, node.right = nodes[i + 1], nodes[2 * i], nodes[2 * i + 1]
      end
      agrees(function(i)
        local node, sum = nodes[i], 0
        while node do
          node, sum = node.next, sum + node.value
        end
        return sum
      end, { { 1, LONG - 100, LONG, LONG + 1 } })
      agrees(function(i)
        local node, last = nodes[i], 0
        while node do
          last = node.value
          if last % 3 == 0 then node = node.left else node = node.right end
        end
        return last
      end, { { 1, 2, 3, LONG } })
    end)

    it("of like records needs no code for each, to walk, measure or differentiate in one", function()
      local records = list(LONG, function(i) return { i, i + 0.5, size = i / 4 } end)
      local square = gpu.func(function(record) return record.size ^ 2 end)
      local function walk(i)
        local digits = 0
        for key, value in pairs(records[i]) do
          digits = digits * 3 + (key == "size" and -value or key * value)
        end
        return digits
      end
      local function measure(i) return rawlen(records[i]) end
      local function differentiate(i) return square:grad()(records[i]).size end
      for _, fn in ipairs({ walk, measure, differentiate }) do
        assert.is_true(#gpu.func(fn):source(gpu.array({ 1 })) < 20000)
      end
      agrees(walk, { { 1, 2, LONG } })
      agrees(measure, { { 1, 2, LONG } })
      same({ 0.5, LONG / 2 }, gpu.array({ 1, LONG }):map(differentiate))
    end)

    it("gives records, with their methods, nested fields and shared tables", function()
      local Circle, Square, materials = {}, {}, { { density = 2 }, { density = 7.5 } }
      Circle.__index, Square.__index = Circle, Square
      function Circle:area() return 3 * self.size ^ 2 end
      function Square:area() return self.size ^ 2 end
      local shapes = list(LONG, function(i)
        local shape = { size = i / 4, name = "shape " .. i, at = { i, -i }, material = materials[i % 2 + 1] }
        shape.extra = i % 7 == 0 and i or nil
        return setmetatable(shape, i % 3 == 0 and Circle or Square)
      end)
      local function measure(i)
        local shape = shapes[i]
        return shape:area() * shape.material.density, shape.at[2], shape.extra or 0, shape.material == materials[1]
      end
      agrees(measure, { { 1, 2, 3, 7, LONG } })
      assert.is_true(is_gathered(measure, shapes))
    end)

    it("gives ragged rows", function()
      local rows = list(LONG, function(i) return list(i % 4, function(j) return i * j end) end)
      local function total(i)
        local sum = 0
        for _, v in ipairs(rows[i]) do sum = sum + v end
        return sum, #rows[i], rows[i][i % 5] or -1
      end
      agrees(total, { { 1, 2, 3, 4, 6, LONG - 1 } })
      assert.is_true(is_gathered(total, rows))
    end)

    it("is read again at every call, as a capture and as an operand #compiled", function()
      local numbers = list(LONG, function(i) return i + 0.5 end)
      local x, weight = gpu.array({ 1, LONG }), gpu.ones(2, "f32")
      local function captured(i, w) return numbers[i] * w end
      local function passed(i, from) return from[i] end
      same(2, helpers.compiles(function()
        for round = 1, 3 do
          numbers[LONG], numbers[LONG + round] = round / 4, 0.0
          same({ 1.5, round / 4 }, x:map(captured, weight))
          same({ 1.5, round / 4 }, x:map(passed, numbers))
        end
      end))
    end)

    it("has its numbers judged for precision", function()
      local offsets = list(LONG, function(i) return i / LONG end)
      local function shifted(x, i) return x + offsets[i] - offsets[i] end
      local x, i = gpu.array({ 0.109375 }, "f32"), gpu.array({ LONG })
      same({ 0.109375 }, x:map(shifted, i))
      offsets[LONG] = 2451545.0
      same({ 0.109375 }, x:map(shifted, i))
    end)

    it("still works where columns will not do", function()
      local records = list(LONG, function(i) return { x = i, name = "record " .. i } end)
      agrees(function(i) return records[i] == records[2] end, { { 1, 2 } })
      agrees(function(i) return records[i].x + #records[3].name end, { { 1, 2 } })
      same({ 1, 0 }, gpu.array({ 1, 2 }):map(function(i)
        records[2].x = 0
        return records[i].x
      end))
      local sparse = list(LONG, function(i) return i end)
      sparse[-3], sparse[2.5] = 1, 2
      agrees(function(i) return sparse[i] or 0 end, { { -3.0, 2.5, 9.0, 0.0 } })
    end)

    it("may hold a million records", function()
      local records = list(1000000, function(i) return { x = 2 * i } end)
      same({ 14, 2000000 }, gpu.array({ 7, 1000000 }):map(function(i) return records[i].x end))
    end)
  end)
end)

describe("a captured list that keeps growing", function()
  helpers.each_device(function()
    for title, case in pairs({
      ["is indexed by data"] = { 1000, function(items) return function(k) return items[k].x end end },
      ["is counted through"] = { 0, function(items)
        return function(k)
          for i = 1, #items do k = k + items[i].x end
          return k
        end
      end },
      ["is walked by ipairs"] = { 0, function(items)
        return function(k)
          for _, item in ipairs(items) do k = k * 3 % 1000 + item.x end
          return k
        end
      end },
    }) do
      it("needs few kernels if it " .. title, function()
        local items = list(case[1], function(i) return { x = 3 * i } end)
        local fn = case[2](items)
        assert.is_true(6 >= helpers.compiles(function()
          for i = #items + 1, #items + 40 do
            items[i] = { x = 3 * i }
            same({ fn(i) }, gpu.array({ i }):map(fn))
          end
        end))
      end)
    end
  end)
end)
