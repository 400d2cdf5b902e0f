local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local raises, same = helpers.raises, helpers.same

local Vec = {}
Vec.__index = Vec
local function vec(x, y) return setmetatable({ x = x, y = y }, Vec) end
function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
function Vec:scaled(k) return vec(self.x * k, self.y * k) end

local function bodies()
  return {
    { id = 1, alive = true, position = vec(0.0, 1.0), velocity = vec(2.0, 4.0) },
    { id = 2, alive = false, position = vec(5.0, 6.0), velocity = vec(-2.0, 0.0) },
  }
end

describe("records", function()
  helpers.each_device(function()
    it("may point back at their owner", function()
      local model = { scale = gpu.array({ 2, 3 }), layer = { bias = gpu.array({ 10, 20 }), notes = {} } }
      model.layer.notes.owner = model
      local function through(m) return m.layer.notes.owner.scale + m.layer.bias, m.layer.notes.owner == m end
      helpers.same({ { 12, 23 }, { true, true } }, { gpu.map(through, model) })
    end)

    it("keep a reference to their class", function()
      local Class = { new = function(self, x) return { class = self, x = x, origin = self.origin } end }
      Class.base, Class.origin = Class, { x = 0.5 }
      local made = gpu.array({ 1.0, 2.0 }):map(function(x) return Class:new(x) end)
      helpers.same({ 0.5, 0.5 }, made.origin.x)
      local again = gpu.columns(gpu.rows(made))
      assert.is_true(made.class == Class and again.class == Class and gpu.row(made, 2).class == Class)
      helpers.same({ 2.5, 3.5 }, gpu.map(function(p) return p.x + gpu.row(again, 1).x + p.class.origin.x end, again))
    end)

    it("go in and come out nested, with their metatables", function()
      local result, id = gpu.map(function(body, dt)
        return { at = body.position + body.velocity:scaled(dt), flags = { body.alive, body.id > 1 } }, body.id
      end, gpu.columns(bodies()), 0.5)
      same({ at = { x = { 1.0, 4.0 }, y = { 3.0, 6.0 } }, flags = { { true, false }, { false, true } } }, result)
      same({ 1, 2 }, id)
      assert.is_true(rawequal(Vec, getmetatable(result.at)))
    end)

    it("broadcast their fields, which may be scalars", function()
      local result = gpu.map(Vec.__add, vec(gpu.array({ { 1 }, { 2 } }), gpu.array({ 10, 20 })), vec(100, 0.5))
      same({ x = { { 101, 101 }, { 102, 102 } }, y = { { 10.5, 20.5 }, { 10.5, 20.5 } } }, result)
      raises(function() gpu.map(Vec.__add, vec(gpu.zeros(37), gpu.zeros(41)), vec(1, 2)) end, "37", "41")
    end)

    it("are updated in one launch from the fields assigned, all read before any is written", function()
      local state = gpu.columns(bodies())
      local x = state.position.x
      assert.are.equal(1, helpers.launches(function()
        assert.is_true(rawequal(state, gpu.apply(function(body)
          body.position, body.velocity = body.velocity, body.position
          if body.alive then body.id = body.id + 10 end
        end, state)))
      end))
      same({ { 2.0, -2.0 }, { 0.0, 5.0 }, { 11, 2 }, { true, false } }, { x, state.velocity.x, state.id, state.alive })
    end)

    it("are updated from the value returned", function()
      local points = vec(gpu.array({ 1.0, 2.0 }), gpu.array({ 3.0, 4.0 }))
      gpu.apply(function(p, k) return vec(p.y, p.x):scaled(k) end, points, 2)
      same({ x = { 6.0, 8.0 }, y = { 2.0, 4.0 } }, points)
    end)

    it("are not changed by map, even if the function assigns to them", function()
      local points = vec(gpu.array({ 1.0 }), gpu.array({ 3.0 }))
      same({ 5.0 }, gpu.map(function(p)
        p.x = p.x + 1
        return p.x + p.y
      end, points))
      same({ 1.0 }, points.x)
    end)

    it("refuse an update that has no array to go to", function()
      raises(function() gpu.apply(function(p) p.z = p.x end, vec(gpu.ones(2), gpu.ones(2))) end, "z")
    end)

    it("convert to and from lists of rows", function()
      local columns = gpu.columns(bodies())
      assert.are.same({ helpers.whole_dtype, "bool", "f64" },
        { columns.id.dtype, columns.alive.dtype, columns.position.x.dtype })
      same(bodies(), gpu.rows(columns))
      same(bodies()[2], gpu.row(columns, 2))
      for _, v in ipairs({ columns.position, gpu.rows(columns)[1].position, gpu.row(columns, 1).velocity }) do
        assert.is_true(rawequal(Vec, getmetatable(v)))
      end
      assert.are.equal("f32", gpu.columns({ vec(1.5, 2.5) }, "f32").x.dtype)
    end)

    it("reject rows that differ, and a row out of range", function()
      raises(function() gpu.columns({ { mass = 1, charge = 2 }, { mass = 1 } }) end, "charge")
      raises(function() gpu.columns({ { mass = 1 }, { mass = 1, charge = 2 } }) end, "charge")
      raises(function() gpu.rows(vec(gpu.zeros(37), gpu.zeros(41))) end, "37", "41")
      raises(function() gpu.row(gpu.columns(bodies()), 3) end, "3")
    end)

    it("give one row inside a function", function()
      local state = gpu.columns(bodies())
      local function look_up(i) return gpu.row(state, i).position:scaled(2) end
      same({ x = { 10.0, 0.0 }, y = { 12.0, 2.0 } }, gpu.array({ 2, 1 }):map(look_up))
      raises(function() gpu.array({ 1, 3 }):map(look_up) end, "element 2")
    end)
  end)
end)
