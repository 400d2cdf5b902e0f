local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local linked_program = require("spec.support.linked_programs")

local agrees = helpers.agrees
local counts = { 0, 1, 2, 5, 13, 40 }

describe("as many tables as data decides", function()
  helpers.each_device(function()
    it("make a list of objects, one of which is the result", function()
      local Point = {}
      Point.__index = Point
      function Point:cross(other) return self.x * other.y - other.x * self.y end
      agrees(function(n)
        local points, area = {}, 0.0
        for i = 0, n do table.insert(points, setmetatable({ x = i / 2, y = i * i % 7 }, Point)) end
        for i, point in ipairs(points) do area = area + point:cross(points[i % #points + 1]) end
        return area, points[n // 2 + 1]
      end, { counts })
    end)

    it("make a matrix", function()
      agrees(function(n)
        local pascal = {}
        for i = 0, n do
          pascal[i] = { [0] = 1 }
          for j = 1, i do pascal[i][j] = pascal[i - 1][j - 1] + (pascal[i - 1][j] or 0) end
        end
        return pascal[n][n // 2], #pascal[n]
      end, { { 0, 1, 2, 5, 13, 24 } })
    end)

    it("make a search tree", function()
      local function insert(node, key)
        if not node then return { key = key } end
        local side = key < node.key and "left" or "right"
        node[side] = insert(node[side], key)
        return node
      end
      local function height(node) return node and 1 + math.max(height(node.left), height(node.right)) or 0 end
      agrees(function(n)
        local root
        for i = 1, n do root = insert(root, i * 37 % 41) end
        return height(root)
      end, { counts })
    end)

    it("go on as general code when the heap is full", function()
      local fn = helpers.chunk([[return function(n)
        local list, total = nil, 0
        for i = 1, n do list = { value = i, next = list } end
        while list do total, list = total + list.value, list.next end
        return total
      end]])
      agrees(fn, { { 0, 1, 1024 } })
      helpers.takes("general", function() agrees(fn, { { 3, 1025 } }) end)
    end)

    it("carry gradients", function()
      local power = gpu.func(function(x, n)
        local list, product = nil, 1
        for _ = 1, n do list = { value = x, next = list } end
        while list do product, list = product * list.value, list.next end
        return product
      end)
      helpers.same({ 0.0, 1.0, 80.0 }, power:grad()(gpu.full(3, 2.0), gpu.array({ 0, 1, 5 })))
    end)

    for seed = 1, helpers.thorough and tonumber(os.getenv("GPUFUNC_TEST_PROGRAMS") or 8) or 0 do
      it("agree with the interpreter in random program " .. seed, function()
        agrees(assert(load(linked_program(seed), "=program"))(), helpers.product({ 0, 1, 3, 4, 9, 14 }, counts))
      end)
    end
  end)
end)

describe("a table made by the function", function()
  helpers.each_device(function()
    it("is a key, as in a deep copy", function()
      local function copy(value, seen)
        if type(value) ~= "table" then return value end
        if seen[value] then return seen[value] end
        seen[value] = {}
        for key, item in pairs(value) do seen[value][key] = copy(item, seen) end
        return seen[value]
      end
      local private = setmetatable({}, { __mode = "k" })
      agrees(function(x)
        local a, b, seen, count = { x }, { 2 }, {}, 0
        a.self, a.other = a, b
        private[x > 0 and a or b] = x
        local twin = copy(a, seen)
        for original, made in pairs(seen) do count = count + original[1] * made[1] end
        return twin.self == twin, twin == a, twin.other[1], count, private[a] or 0.5
      end, { { -1.0, 3.0 } })
    end)

    it("is unpacked, at a length that data decides", function()
      agrees(function(n)
        local list = {}
        for i = 1, n do list[i] = i * 37 % 41 end
        return require("math").max(0, table.unpack(list))
      end, { { 0, 1, 7, 32 } })
      helpers.raises(function() gpu.ones(1):map(function() return require("not loaded") end) end,
        "module 'not loaded' not found")
    end)
  end)
end)
