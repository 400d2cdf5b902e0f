-- Subscripts, masks, index arrays, put and take_along.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local chunk, list, raises, same = helpers.chunk, helpers.list, helpers.raises, helpers.same

---Its element (i, j, k) is the number with those digits.
local function cube(dtype)
  return gpu.array(list(2, function(i)
    return list(3, function(j) return list(4, function(k) return 100 * i + 10 * j + k end) end)
  end), dtype)
end

local function matrix(dtype) return gpu.array({ { 11, 12, 13 }, { 21, 22, 23 } }, dtype) end

describe("a subscript of numbers and ranges", function()
  helpers.each_device(function()
    it("gives a view, without a launch", function()
      local x = cube()
      assert.equal(0, helpers.launches(function() return x[{ 2, { 2 }, { 1, -1, 2 } }] end))
      same({ { 221, 223 }, { 231, 233 } }, x[{ 2, { 2 }, { 1, -1, 2 } }])
      same({ { 114, 124, 134 }, { 214, 224, 234 } }, x[{ {}, {}, -1 }])
      same({ 114, 113, 112, 111 }, x[{ 1, 1, { nil, nil, -1 } }])
      same(x:totable(), x[{}])
      x[{ { 2, 2 }, 3 }]:fill(0)
      same({ 0, 0, 0, 0 }, x[2][3])
    end)

    it("gives a Lua value for a number on every axis", function()
      same(234, cube()[{ -1, -1, -1 }])
      same(2.5, gpu.array(2.5)[{}])
    end)

    it("is assigned a value, a list or an array that it overlaps", function()
      local x = matrix()
      x[{ {}, 1 }] = 0
      x[{ 1, { 2 } }] = { 1, 2 }
      x[{ 2, -1 }] = 9
      same({ { 0, 1, 2 }, { 0, 22, 9 } }, x)
      x[{ {}, { 2 } }] = x[{ {}, { 1, -2 } }]
      same({ { 0, 0, 1 }, { 0, 0, 22 } }, x)
    end)

    it("is empty if it starts one past the end, as a slice is", function()
      local x = matrix()
      same({ 2, 0 }, x[{ {}, { 4 } }].shape)
      same({ 0, 3 }, x:slice(1, 3).shape)
      same({ 0, 3 }, x:slice(1, 3, 1, -1).shape)
      raises(function() return x[{ {}, { 5 } }] end, "5", "axis 2", "{2, 3}")
      raises(function() return x[{ {}, { 4, 4 } }] end, "4", "axis 2")
    end)

    it("names what is wrong with it", function()
      local x = matrix()
      raises(function() return x[{ 1, 0 }] end, "index 0", "axis 2", "{2, 3}")
      raises(function() return x[{ 1, 1, 1 }] end, "3 entries", "{2, 3}")
      raises(function() return x[{ nil, 1 }] end, "without gaps")
      raises(function() return x[{ { 1, 2, 1, 2 } }] end, "gpu.array")
      raises(function() return x[{ { first = 1 } }] end, "a range is")
      raises(function() return x[{ "1" }] end, "an entry", "string")
      raises(function() return x[{ 1.5 }] end, "1.5")
      raises(function() return x[true] end, "an index", "true")
      raises(function() x:broadcast_to({ 2, 2, 3 })[{ 1 }] = 0 end, "read-only")
      assert.is_nil(x.T)
    end)
  end)
end)

describe("index arrays", function()
  helpers.each_device(function()
    local array = gpu.array

    it("pick slices and points", function()
      local x = cube()
      same({ x[2]:totable(), x[2]:totable(), x[1]:totable() }, x[array({ 2, 2, 1 })])
      same({ { 134, 131 }, { 234, 231 } }, x[{ {}, 3, array({ 4, 1 }, "u8") }])
      same({ { 114, 131 }, { 214, 231 } }, x[{ {}, array({ 1, 3 }), array({ 4, 1 }) }])
      same({ { 111, 112 }, { 211, 212 } }, x[{ array({ { 1 }, { 2 } }), 1, array({ 1, 2 }) }])
      same({ { 113, 123 }, { 213, 223 } }, x[{ {}, array({ true, true, false }), 3 }])
    end)

    it("put their axis first if a range lies between them", function()
      same({ { 214, 224, 234 }, { 111, 121, 131 } }, cube()[{ array({ 2, 1 }), {}, array({ 4, 1 }) }])
    end)

    it("are checked on each axis", function()
      local x = matrix()
      raises(function() return x[{ array({ 1 }), array({ 4 }) }]:totable() end, "4", "1..3", "indexing_spec.lua")
      raises(function() return x[array({ 0 })]:totable() end, "0", "1..2")
      raises(function() return x[gpu.array({ 1.5 })]:totable() end, "integer")
      if helpers.has_integers then raises(function() return x[gpu.array({ 1.0 })] end, "integers", "f64") end
      raises(function() return x[{ array({ 1, 2 }), array({ 1, 2, 3 }) }] end, "{2}", "{3}")
    end)

    it("are assigned to in every form, as a loop would assign", function()
      local rng = helpers.rng(7)
      for _, axes in ipairs({ { 1 }, { 2 }, { 3 }, { 1, 2 }, { 2, 3 }, { 1, 3 }, { 1, 2, 3 } }) do
        local x, expected, subscript, lists = cube(), cube():totable(), { {}, {}, {} }, {}
        for _, axis in ipairs(axes) do
          lists[axis] = list(9, function() return rng:integer(1, x.shape[axis]) end)
          subscript[axis] = array(lists[axis])
        end
        local picked = x[subscript]
        local values = -gpu.arange(1, picked.size):reshape(picked.shape)
        for n, digits in ipairs(picked:reshape({ -1 }):totable()) do
          expected[digits // 100][digits // 10 % 10][digits % 10] = -n
        end
        x[subscript] = values
        same(expected, x)
      end
    end)

    it("broadcast and cast what is assigned", function()
      local x = matrix("f32")
      x[{ {}, array({ 3, 1 }) }] = { 0.5, 1 }
      x[array({ 2 })] = array({ true, false, true })
      same({ { 1.0, 12.0, 0.5 }, { 1.0, 0.0, 1.0 } }, x)
      local z = gpu.zeros(2, "c64")
      z[array({ 2 })] = gpu.complex(1, 2)
      same({ 0.0, 2.0 }, z:imag())
      raises(function() x[array({ 1 })] = array({ 1, 2 }) end, "{2}", "{1, 3}")
      raises(function() matrix("i64")[array({ 1 })] = 0.5 end, "0.5")
    end)

    it("leave an element as it was if its value is a fraction for an integer", function()
      local x = array({ 1, 2, 3 }, "i64")
      raises(function()
        x[array({ 1, 3 })] = array({ 7.0, 0.5 })
        return x:totable()
      end, "i64")
      same({ 7, 2, 3 }, x)
    end)

    it("write nothing if the values have failed, or are complex", function()
      local x = array({ 1, 2, 3 }, "i64")
      raises(function()
        x[array({ 1, 3 })] = 8 // array({ 1, 0 }, "i64")
        return x:totable()
      end, "n//0")
      raises(function() x[array({ 1 })] = gpu.ones(1, "c64") end, "complex")
      same({ 1, 2, 3 }, x)
    end)

    it("may be the target, and so may the values", function()
      local x = array({ 2, 3, 4, 1 })
      x[x] = x:flip()
      same({ 2, 1, 4, 3 }, x)
    end)

    it("write nothing if one is out of range", function()
      local x = matrix()
      raises(function() x[{ array({ 1, 1 }), array({ 1, 4 }) }] = 0 end, "index 4", "1..3", "indexing_spec.lua")
      raises(function() x:put({ 1, -1 }, 0) end, "index -1", "1..6")
      same(matrix():totable(), x)
    end)

    it("may be empty", function()
      local x, none = matrix(), gpu.zeros(0, "i64")
      same({ 2, 0 }, x[{ {}, none }].shape)
      x[{ none, none }] = 0
      same(matrix():totable(), x:put({}, 1))
    end)
  end)
end)

describe("a mask", function()
  helpers.each_device(function()
    it("picks elements, or slices under its leading axes", function()
      local x = cube()
      same({ 233, 234 }, x[x:gt(232)])
      same({ { 121, 122, 123, 124 }, { 221, 222, 223, 224 } }, x[(x[{ {}, {}, 1 }] % 100):eq(21)])
      same({ 0, 3, 4 }, x[gpu.zeros(2, "bool")].shape)
      raises(function() return x[gpu.ones(3, "bool")] end, "{3}", "{2, 3, 4}")
    end)

    it("stores a number in one launch", function()
      local x = gpu.array({ -1, 2, -3, 0 / 0 }, "f32")
      assert.equal(1, helpers.launches(function() x[x:lt(0)] = 0 end))
      same({ 0.0, 2.0, 0.0, 0 / 0 }, x)
    end)

    it("keeps the other elements' bits, and casts as a write does", function()
      local x = gpu.array({ math.maxinteger - 1, -1 })
      x[x:lt(0)] = 2.0
      same({ math.maxinteger - 1, 2 }, x)
      raises(function() x[x:gt(0)] = 0.5 end, "0.5")
      local flags = gpu.array({ true, true })
      flags[gpu.array({ false, true })] = false
      same({ true, false }, flags)
    end)

    it("stores a value for each picked element, through any view", function()
      local x = matrix()
      local view = x:transpose()
      view[view:gt(12)] = gpu.array({ 1, 2, 3, 4 })
      same({ { 11, 12, 3 }, { 1, 2, 4 } }, x)
      x[x:lt(3)] = x[x:lt(3)] * 10
      x[gpu.array({ true, false })] = { 7, 8, 9 }
      same({ { 7, 8, 9 }, { 10, 20, 4 } }, x)
      raises(function() x[x:gt(9)] = gpu.array({ 1, 2, 3 }) end, "{3}", "{2}")
    end)
  end)
end)

describe("put", function()
  helpers.each_device(function()
    it("undoes take, with or without an axis", function()
      local x = matrix()
      assert.equal(x, x:put({ 3, 1 }, { { 1, 2 }, { 3, 4 } }, 2))
      same({ { 2, 12, 1 }, { 4, 22, 3 } }, x)
      x:transpose():put({ 2, 5 }, 0)
      same({ { 2, 12, 0 }, { 0, 22, 3 } }, x)
      same(5, gpu.array(1):put(1, 5):item())
    end)

    it("keeps the last of many writes to one element", function()
      local order = gpu.arange(1, 100000)
      same({ 99999, 100000, 99998 }, gpu.zeros(3, "i64"):put(order % 3 + 1, order))
    end)
  end)
end)

describe("add_at", function()
  helpers.each_device(function()
    it("adds every value, in runs of any length #schedule", function()
      for _, case in ipairs({ { 1, 17 }, { 50, 3000 }, { 256, 700 }, { 70000, 9000 } }) do
        local size, count = table.unpack(case)
        for _, width in ipairs({ 1, 5 }) do
          local rng, expected = helpers.rng(3), list(size, function(i) return i + 0.5 end)
          local x, scales = gpu.array(expected):unsqueeze(2), gpu.arange(1, width)
          local indices = list(count, function() return rng:chance(0.3) and size or rng:integer(1, size) end)
          local values = list(count, function() return rng:integer(-1000, 1000) / 4 end)
          for n, i in ipairs(indices) do expected[i] = expected[i] + values[n] end
          same(expected, (x * scales):add_at(indices, gpu.array(values):unsqueeze(2) * scales, 1)[{ {}, -1 }] / width)
        end
      end
    end)

    it("repeats its bits", function()
      local indices, values = gpu.randint(1, 7, 5000):eval(), gpu.randn(5000, "f32"):eval()
      local function add() return gpu.zeros(7, "f32"):add_at(indices, values):totable() end
      same(add(), add())
      helpers.close(indices:bincount(7, values):totable(), add(), 1e-3)
    end)

    it("works along an axis, through views, and in every kind of number", function()
      same({ { 11, 12, 16 }, { 21, 22, 26 } }, matrix():add_at({ 3, 3 }, { 1, 2 }, 2))
      same({ { 11, 23 }, { 12, 22 }, { 13, 23 } }, matrix():transpose():add_at({ 2, 2 }, 1))
      same({ 144 }, gpu.array({ 200 }, "u8"):add_at({ 1, 1 }, 100))
      same({ 4096.0 }, gpu.zeros(1, "f16"):add_at(gpu.ones(4096, "i32"), 1))
      same({ 0.0, 4.0 }, gpu.zeros(2, "c64"):add_at({ 2, 2 }, gpu.complex(1, 2)):imag())
      same(3, gpu.array(1):add_at({ 1, 1 }, 1):item())
      same(matrix():totable(), matrix():add_at({}, 1))
    end)

    it("adds nothing for a bad index or value", function()
      local x = matrix("i64")
      raises(function() x:add_at({ 1, 3 }, 1, 1) end, "index 3", "1..2")
      raises(function() x:add_at({ 1 }, gpu.array({ 0.5 })):totable() end, "i64")
      same(matrix():totable(), x)
      raises(function() x:gt(0):add_at({ 1 }, true) end, "bool")
    end)
  end)
end)

describe("take_along", function()
  helpers.each_device(function()
    it("picks within each line", function()
      local x = matrix()
      same({ { 13, 11 }, { 22, 22 } }, x:take_along({ { 3, 1 }, { 2, 2 } }))
      same({ { 21, 12, 23 } }, x:take_along({ { 2, 1, 2 } }, 1))
      same({ { 13 }, { 23 } }, x:take_along({ { 3 } }, 2))
      local y = cube()
      same(y:max(2, { keepdims = true }):totable(), y:take_along(y:argmax(2, { keepdims = true }), 2))
    end)

    it("names a shape or an index that does not fit", function()
      raises(function() return matrix():take_along({ 1, 2 }, 2) end, "{2}", "{2, 3}")
      raises(function() return matrix():take_along({ { 4 }, { 1 } }):totable() end, "4", "1..3")
    end)
  end)
end)

describe("a write to the copy that a subscript or a reshape gives", function()
  helpers.each_device(function()
    it("is refused within the expression", function()
      for _, write in ipairs({ "x[x:gt(0)]:fill(0)", "x[order][1] = 0", "x[{ order, 1 }][{ 1 }] = 0",
        "x[order]:put(1, 0)", "x:transpose():reshape(6):fill(0)", "x:transpose():reshape(6)[1] = 0" }) do
        raises(function() chunk("local x, order = ...\n" .. write, matrix(), gpu.array({ 2, 1 })) end, "would be lost")
      end
    end)

    it("is made if the copy is kept", function()
      local x, kept, key = matrix(), {}, "rows"
      kept[key] = x[gpu.array({ 2 })]
      kept[key]:fill(0)
      same({ { 0, 0, 0 } }, kept.rows)
      kept[key]:reshape(3):fill(1)
      same({ { 1, 1, 1 } }, kept.rows)
      same(matrix():totable(), x)
      same({ 0, 0, 0, 0, 0, 0 }, x:reshape(6):fill(0))
    end)
  end)
end)

describe("a multiple assignment of rows", function()
  helpers.each_device(function()
    for _, statement in ipairs({
      "m[1], m[2] = m[2], m[1]",
      "m[1], m[2], m[3] = m[2], m[3], m[1]",
      "m[1], n[3] = n[3], m[1]",
      "local t = { m = m } t.m[1], t.m[3] = t.m[3], t.m[1]",
      "local a, b, c = m[1], m[2] m[1], c, m[2] = b, 0, a",
      "for i = 1, 5 do local j = i % 3 + 1 m[1], m[j] = m[j], m[1] end",
      "m[1], m[2] = m[2], m[1] local t = { n } t[1][1], t[1][2] = t[1][2], t[1][1]",
      "m[1], m[2] =\n m[2],\n m[1]",
    }) do
      it("gives what lists give: " .. statement:gsub("\n", ""), function()
        local function run(make)
          local m, n = make({ { 1, 2 }, { 3, 4 }, { 5, 6 } }), make({ { 7, 8 }, { 9, 10 }, { 11, 12 } })
          chunk("local m, n = ...\n" .. statement, m, n)
          return { m, n }
        end
        same(run(function(rows) return rows end), run(gpu.array))
      end)
    end

    it("swaps columns too, and copies nothing where no value is overwritten", function()
      local x = matrix()
      x[{ {}, 1 }], x[{ {}, 3 }] = x[{ {}, 3 }], x[{ {}, 1 }]
      same({ { 13, 12, 11 }, { 23, 22, 21 } }, x)
      local y = matrix()
      assert.equal(2, helpers.launches(function() x[1], x[2] = y[2], y[1] end))
    end)
  end)
end)
