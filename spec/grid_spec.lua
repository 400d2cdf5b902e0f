local d2q9 = require("bench.d2q9")
local gpu = require("gpufunc")
local grid = require("gpufunc.grid")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

describe("a grid", function()
  helpers.each_device(function(device)
    it("has fields with ghosts, and views of their interiors", function()
      local g = grid.new({ 2, 3 }, { ghost = 2 })
      g:add("u")
      g:add("f", { components = 9, dtype = "i32", fill = 4 })
      same({ { 6, 7 }, "f64", device }, { g:field("u").shape, g:field("u").dtype, g:field("u").device })
      same({ { 9, 6, 7 }, { 9, 2, 3 } }, { g:field("f").shape, g:interior("f").shape })
      g:interior("f"):fill(1)
      same({ 4, 4, 1, 1, 1, 4, 4 }, g:field("f")[9][3])
      same({ 4, 4, 4, 4, 4, 4, 4 }, g:field("f")[9][2])
    end)

    it("runs a kernel over the interior, in the field's coordinates", function()
      local g = grid.new({ 2, 2 })
      g:run(function(i, j, u, base) u[i][j] = base * i + j end, g:add("u", { dtype = "i64" }), 10)
      same({ { 0, 0, 0, 0 }, { 0, 22, 23, 0 }, { 0, 32, 33, 0 }, { 0, 0, 0, 0 } }, g:field("u"))
    end)

    it("swaps fields without moving them, and a kernel sees that", function()
      local g = grid.new(2, { ghost = 0 })
      local old, new = g:add("u", { fill = 1 }), g:add("next")
      local double = gpu.kernel(function(i, fields) fields:field("next")[i] = 2 * fields:field("u")[i] end)
      assert.are.equal(3, helpers.launches(function()
        for _ = 1, 3 do
          g:run(double, g)
          g:swap("u", "next")
        end
      end))
      same({ { 8.0, 8.0 }, { 4.0, 4.0 } }, { new, old })
      assert.are.equal(new, g:field("u"))
    end)

    it("fills periodic ghosts, corners too, and no others", function()
      local cases = {
        { { 5 }, 2, { true } }, { { 2 }, 3, { true } }, { { 3, 4 }, 1, { true, true } },
        { { 3, 4 }, 2, { true, false } }, { { 3, 4 }, 1, { false, true } },
        { { 2, 3, 4 }, 1, { true, true, true } }, { { 1, 3, 2 }, 2, { true, false, true } },
      }
      for _, case in ipairs(cases) do
        local shape, ghost, periodic = table.unpack(case)
        local g = grid.new(shape, { ghost = ghost, periodic = periodic })
        local field = g:add("f", { components = 2, dtype = "i64" })
        field:assign(gpu.arange(1, field.size):reshape(field.shape))
        local function wrapped(values, axis)
          if axis > #shape then return values end
          local row = {}
          for i = 1, #values do
            row[i] = wrapped(values[periodic[axis] and (i - ghost - 1) % shape[axis] + ghost + 1 or i], axis + 1)
          end
          return row
        end
        local expected = wrapped(field:totable(), 0)
        g:sync("f")
        same(expected, field)
      end
    end)

    it("syncs the fields that are named, or else all", function()
      local g = grid.new(2, { periodic = true })
      for _, name in ipairs({ "a", "b", "c" }) do
        g:add(name, { dtype = "i64" }):assign({ 0, 1, 2, 0 })
      end
      g:sync("a", "b")
      same({ { 2, 1, 2, 1 }, { 2, 1, 2, 1 }, { 0, 1, 2, 0 } }, { g:field("a"), g:field("b"), g:field("c") })
      g:sync()
      same({ 2, 1, 2, 1 }, g:field("c"))
    end)

    it("lists cells by a function or a mask, and runs a kernel on them", function()
      local g = grid.new({ 2, 3 })
      local function on_diagonal(i, j) if i == j then return true end end
      same({ { 2, 2 }, { 3, 3 } }, g:cells(on_diagonal))
      same({ { 1, 1 }, { 2, 2 }, { 3, 3 }, { 4, 4 } }, g:cells(on_diagonal, { ghosts = true }))
      same({ { 2, 4 }, { 3, 2 } }, g:cells(gpu.array({ { false, false, true }, { true, false, false } })))
      local walls, u = g:add("walls", { fill = false }), g:add("u", { dtype = "i64" })
      local mark = gpu.kernel(function(i, j, field) field[i][j] = 10 * i + j end)
      assert.are.equal(0, #g:cells(walls))
      g:run_at(g:cells(walls), mark, u)
      walls:set(1, 5, true)
      walls:set(3, 2, true)
      g:run_at(g:cells(walls), mark, u)
      same({ { 0, 0, 0, 0, 15 }, { 0, 0, 0, 0, 0 }, { 0, 32, 0, 0, 0 }, { 0, 0, 0, 0, 0 } }, u)
    end)

    it("can be adapted", function()
      local g = grid.new(2, { periodic = true, device = "cpu" })
      g:add("u"):assign({ 0, 1, 2, 0 })
      local moved = gpu.adapt({ grid = g, u = g:field("u") }, { device = device, float = "f32" })
      moved.grid:sync("u")
      same({ 2.0, 1.0, 2.0, 1.0 }, moved.u)
      same({ 0.0, 1.0, 2.0, 0.0 }, g:field("u"))
      same({ "f32", device, device }, { moved.u.dtype, moved.u.device, moved.grid:add("v").device })
    end)

    it("pads long rows, which shows in no value", function()
      local results = {}
      for k, contiguous in ipairs({ true, false }) do
        local g = grid.new({ 3, 513 }, { periodic = true, contiguous = contiguous, device = "cpu" })
        local u = g:add("u", { components = 2 })
        u:assign(gpu.arange(1, u.size, 1, { device = "cpu" }):reshape(u.shape))
        g = gpu.adapt(g, { device = device, float = "f32" })
        g:sync("u")
        results[k] = g:field("u")
      end
      same({ 2, 5, 515 }, results[2].shape)
      same(results[1], results[2])
      assert.are.equal(3 * 515 + 514.0, results[2]:get(1, 1, 1))
    end)

    it("lets a Taylor-Green vortex decay at the analytic rate", function()
      local n, viscosity, speed = 64, 0.05, 0.02
      local k = 2 * math.pi / n
      local g = grid.new({ n, n }, { periodic = true })
      g:add("next", { components = 9 })
      g:run(function(i, j, f)
        local ux, uy = -speed * math.cos(k * i) * math.sin(k * j), speed * math.sin(k * i) * math.cos(k * j)
        local density = 1 - 0.75 * speed ^ 2 * (math.cos(2 * k * i) + math.cos(2 * k * j))
        for q = 1, 9 do
          f[q][i][j] = d2q9.equilibrium(q, density, ux, uy)
        end
      end, g:add("f", { components = 9 }))
      local function energy_after(steps)
        for _ = 1, steps do
          g:sync("f")
          g:run(d2q9.step, g:field("f"), g:field("next"), 1 / (3 * viscosity + 0.5))
          g:swap("f", "next")
        end
        local _, ux, uy = gpu.map(d2q9.moments, { g:interior("f"):unbind(1) })
        return (ux * ux + uy * uy):sum()
      end
      local early, late = energy_after(50), energy_after(500)
      helpers.close(4 * viscosity * k * k, math.log(early / late) / 500, 0.01, 0)
    end)

    it("names what is wrong", function()
      local g = grid.new({ 2, 2 })
      g:add("u")
      g:add("v", { dtype = "f32" })
      raises(function() grid.new({}) end, "1 to 3")
      raises(function() grid.new({ 2, 0 }) end, "extent")
      raises(function() grid.new(2, { ghost = -1 }) end, "ghost")
      raises(function() grid.new(4, { ghost = math.maxinteger }) end, "ghost", "2^56")
      raises(function() grid.new(2, { ghosts = 1 }) end, "ghosts")
      raises(function() grid.new({ 2, 2 }, { periodic = { true } }) end, "periodic")
      raises(function() grid.new(2, { device = "tpu" }) end, "tpu")
      raises(function() g:add("u") end, "already", '"u"')
      raises(function() g:add(1) end, "name")
      raises(function() g:add("w", { components = 0.5 }) end, "components")
      raises(function() g:add("w", { dtype = "f99" }) end, "f99")
      raises(function() g:field("w") end, 'no field "w"')
      raises(function() g:sync("u", "w") end, 'no field "w"')
      raises(function() g:swap("u", "v") end, "f64", "f32")
      raises(function() g.field("u") end, "colon")
      raises(function() g:cells(gpu.zeros({ 3, 3 }, "bool")) end, "{2, 2}", "{4, 4}", "{3, 3}")
      raises(function() g:cells({ { true, true }, { true, true } }) end, "an array or a function")
      raises(function() g:run_at({ { 2, 2 } }, "x") end, "g:cells")
      raises(function() g:run(nil) end, "function")
    end)
  end)
end)
