local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local same, raises = helpers.same, helpers.raises

local BOUNDARIES = { "periodic", "clamp", "reflect", -7 }

-- Where an index from 1 leads on an axis of n elements; nil is outside.
local function resolve(boundary, index, n)
  if boundary == "periodic" then return (index - 1) % n + 1 end
  if boundary == "clamp" then return math.max(1, math.min(index, n)) end
  if boundary ~= "reflect" then return index >= 1 and index <= n and index or nil end
  if n == 1 then return 1 end
  local folded = (index - 1) % (2 * n - 2)
  return math.min(folded, 2 * n - 2 - folded) + 1
end

local function interpret(fn, x, boundaries, ...)
  local is_record = type(x) == "table"
  local shape, here, operands, fields = (is_record and x.u or x).shape, {}, { ... }, {}
  for name, field in pairs(is_record and x or { x }) do fields[name] = field:totable() end
  for k, operand in ipairs(operands) do
    operands[k] = operand:broadcast_to(shape):totable()
  end
  local function read(value, ...)
    local fill
    for axis, n in ipairs(shape) do
      local boundary = type(boundaries) == "table" and boundaries[axis] or boundaries
      local index = resolve(boundary, here[axis] + (select(axis, ...) or 0), n)
      value, fill = value[index or 1], index and fill or not index and boundary
    end
    return fill or value
  end
  local function at(...)
    local record = {}
    for name, values in pairs(fields) do record[name] = read(values, ...) end
    return is_record and setmetatable(record, getmetatable(x)) or record[1]
  end
  local function build(axis, parts)
    if axis > #shape then return fn(at, table.unpack(parts)) end
    local row = {}
    for i = 1, shape[axis] do
      here[axis] = i
      row[i] = build(axis + 1, helpers.row(parts, i))
    end
    return row
  end
  return build(1, operands)
end

-- Small whole numbers, so that every dtype computes exactly.
local function random_array(random, shape, dtype) return lines.random(random, shape, 0, 9, dtype) end

local function check(fn, x, boundary, ...)
  local first = type(x) == "table" and x.u or x
  local label = ("%s %s over {%s}"):format(type(boundary) == "table" and table.concat(boundary, ",") or boundary,
    first.dtype, table.concat(first.shape, ", "))
  local expected, operands = interpret(fn, x, boundary, ...), { ... }
  helpers.takes({ cpu = "stencil loops", gpu = "stencil patches" }, function()
    helpers.close(expected, gpu.stencil(x, fn, { boundary = boundary }, table.unpack(operands)), 0, 0, label)
  end)
end

-- Each tap has a weight of its own, so that no two can be mistaken for one another.
local LOPSIDED = {
  function(at) return at() + 2 * at(-1) + 3 * at(1) + 5 * at(2) + 7 * at(3) + 11 * at(-6) + 13 * at(-7) end,
  function(at) return at(0, 0) + 2 * at(-1) + 3 * at(1, 0) + 5 * at(0, -1) + 7 * at(0, 1) + 11 * at(2, 2) end,
  function(at) return 2 * at(-1, 0, 0) + 3 * at(1, 1, 1) + 5 * at(0, -1) + 7 * at(0, 0, -2) + 11 * at(0, 0, -1) end,
}

local SHAPES = {
  { { 2 }, { 3 }, { 4 }, { 7 }, { 8 }, { 16 }, { 33 }, { 1030 }, { 20001 } },
  { { 2, 2 }, { 3, 4 }, { 2, 9 }, { 9, 2 }, { 8, 8 }, { 13, 16 }, { 7, 35 }, { 70, 3 }, { 41, 520 } },
  { { 2, 2, 2 }, { 3, 5, 4 }, { 4, 3, 7 }, { 5, 9, 16 }, { 12, 30, 40 } },
}

describe("a stencil", function()
  helpers.each_device(function(device)
    local random = helpers.rng(5)

    for rank, fn in ipairs(LOPSIDED) do
      for _, boundary in ipairs(BOUNDARIES) do
        local title = ("agrees with the interpreter in %d-d, with boundary %s and one kernel"):format(rank, boundary)
        it(title .. " #schedule", function()
          local compiles = helpers.compiles(function()
            for _, shape in ipairs(SHAPES[rank]) do
              check(fn, random_array(random, shape, "f32"), boundary)
            end
          end)
          assert.is_true(compiles <= 1)
        end)
      end
    end

    it("takes axes of one element, and of none", function()
      for _, boundary in ipairs(helpers.thorough and BOUNDARIES or { "reflect" }) do
        for _, shape in ipairs({ { 1, 1 }, { 1, 8 }, { 5, 1 } }) do
          check(LOPSIDED[2], random_array(random, shape, "f32"), boundary)
        end
      end
      same({ 0, 3 }, gpu.zeros({ 0, 3 }):stencil(LOPSIDED[2], { boundary = "periodic" }).shape)
    end)

    it("reads views and deferred arrays", function()
      local x = random_array(random, { 12, 24 }, "f32")
      for first = 1, 5 do
        check(LOPSIDED[2], x:slice(1, 2, 11):slice(2, first, first + 15), "periodic")
        check(LOPSIDED[2], x:slice(2, first, first + 10), "periodic")
      end
      check(LOPSIDED[2], x:transpose(), "periodic")
      check(LOPSIDED[2], x:slice(1, 12, 1, -1):slice(2, 24, 1, -2), "periodic")
      check(LOPSIDED[2], x[3]:broadcast_to({ 5, 24 }), "periodic")
      check(LOPSIDED[2], x + 1, "periodic")
    end)

    local dtypes = helpers.thorough and { "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f64" }
      or { "u8", "f16", "f64" }
    for _, dtype in ipairs(dtypes) do
      it("works on " .. dtype, function()
        local function fn(at) return at(0, -1) + at(0, -2) + 2 * at(1, 1) + 3 * at(-1, 0) end
        for _, boundary in ipairs(helpers.thorough and { "periodic", "clamp", "reflect", 7 } or { 7 }) do
          for _, shape in ipairs({ { 6, 32 }, { 5, 19 } }) do
            local x = random_array(random, shape, dtype)
            local result = x:stencil(gpu.func(fn, { dtype = dtype }), { boundary = boundary })
            helpers.close(interpret(fn, x, boundary), result, 0)
          end
        end
      end)
    end

    for seed = 1, helpers.thorough and 24 or 1 do
      it("agrees with the interpreter on random taps, shapes and views: " .. seed, function()
        local draw, terms = helpers.rng(seed), {}
        local rank, boundary = draw:integer(1, 3), draw:pick(BOUNDARIES)
        for tap = 1, draw:integer(1, 9) do
          terms[tap] = ("%d * at(%s)"):format(tap, table.concat(draw:integers(rank, -5, 5), ", "))
        end
        local fn = helpers.chunk("return function(at, y) return y + " .. table.concat(terms, " + ") .. " end")
        local dtype = draw:pick({ "f32", "f64", "i16", "f32" })
        for _ = 1, 12 do
          local shape = draw:integers(rank, 2, 11)
          shape[rank] = draw:pick({ shape[rank], 4 * shape[rank] })
          local extent, skipped = shape[rank], draw:pick({ 0, 0, 1, 4 })
          local y = random_array(draw, shape, dtype)
          shape[rank] = extent + skipped
          check(fn, random_array(draw, shape, dtype):slice(rank, skipped + 1, skipped + extent), boundary, y)
        end
      end)
    end

    if helpers.thorough and device ~= "cpu" then
      it("takes more than 2^31 elements", function()
        local x <close> = gpu.zeros({ 1 << 16, (1 << 15) + 16 }, "u8")
        x:set(1, 1, 9)
        local y <close> = x:stencil(gpu.func("at", "at(1, 1)", { dtype = "u8" }), { boundary = "periodic" })
        same({ 9, 9 }, { y:get(table.unpack(x.shape)), y:sum() })
      end)
    end

    it("works on booleans and complex numbers", function()
      local function life(at)
        local count = 0
        for di = -1, 1 do
          for dj = -1, 1 do
            count = count + (at(di, dj) and 1 or 0)
          end
        end
        return count == 3 or count == 4 and at()
      end
      local board = gpu.array({ { 0, 1, 0 }, { 0, 1, 0 }, { 0, 1, 0 } }, "bool")
      local turned = { { false, false, false }, { true, true, true }, { false, false, false } }
      same(turned, board:stencil(life, { boundary = false }))
      same(turned, board:stencil(life, { boundary = 0 }))
      local z = gpu.array({ gpu.complex(1, 2), gpu.complex(3, 4) })
      same({ gpu.complex(2, 2), gpu.complex(2, 2) },
        z:stencil(function(at) return at(1) - at() end, { boundary = gpu.complex(5, 6) }))
    end)

    it("takes a changed fill without compiling, and one that the dtype lacks as it is", function()
      local x, next_one = gpu.array({ 1, 2, 3 }, "u8"), gpu.func("at", "at(1)")
      same({ 2, 3, 9 }, x:stencil(next_one, { boundary = 9 }))
      assert.are.equal(0, helpers.compiles(function() same({ 2, 3, 8 }, x:stencil(next_one, { boundary = 8 })) end))
      same({ 2, 3, -1 }, x:stencil(next_one, { boundary = -1 }))
      same({ 2.0, 3.0, 0.5 }, x:stencil(next_one, { boundary = 0.5 }))
    end)

    it("broadcasts further operands, and fuses those that are deferred", function()
      local function wave(at, previous, speed, damping)
        return 2 * at() - previous + speed * (at(-1, 0) + at(0, 1)) * damping
      end
      for _, shape in ipairs({ { 9, 16 }, { 6, 7 } }) do
        local u, previous = random_array(random, shape, "f32"), random_array(random, shape, "f32")
        local speed, damping = random_array(random, { shape[2] }, "f32"), random_array(random, { shape[1], 1 }, "f32")
        check(wave, u, "clamp", previous, speed, damping)
        local expected = interpret(wave, u, "clamp", u:roll(1, 2):eval(), speed, damping)
        assert.are.equal(1, helpers.launches(function()
          same(expected, u:stencil(wave, { boundary = "clamp" }, (u + 0):roll(1, 2), speed, damping))
        end))
      end
    end)

    it("takes records and numbers, and gives several results", function()
      local x = gpu.array({ 1.0, 4.0, 9.0 })
      local slope, both = x:stencil(function(at, grid)
        return (at(1) - at(-1)) / (2 * grid.step), { low = at(-1), itself = grid.same }
      end, { boundary = "clamp" }, { step = 0.5, same = x })
      same({ 3.0, 8.0, 5.0 }, slope)
      same({ low = { 1.0, 1.0, 4.0 }, itself = { 1.0, 4.0, 9.0 } }, both)
    end)

    for _, boundary in ipairs(BOUNDARIES) do
      it("takes offsets from data, with boundary " .. boundary, function()
        local offsets = gpu.array(random:integers(35, -20, 20)):reshape({ 5, 7 })
        check(function(at, d) return at(d, 1) + 2 * at(0, -d) + at(0, 1) end, random_array(random, { 5, 7 }, "f64"),
          boundary, offsets)
      end)
    end

    for _, boundaries in ipairs({ { "periodic", "clamp" }, { 3, "reflect" }, { "periodic", -2 }, { 1, 2 }, { 4, 0.5 },
      { 1, "periodic", 2 }, { "reflect", 5, "clamp" }, { "clamp" } }) do
      local rank, title = #boundaries, table.concat(boundaries, ", ")
      local shape = table.move({ 5, 9, 12 }, 4 - rank, 3, 1, {})

      it("takes a boundary for each axis: " .. title, function()
        check(LOPSIDED[rank], random_array(random, shape, "f32"), boundaries)
        check(function(at) return LOPSIDED[rank](at) + 0.0 end, random_array(random, shape, "i32"), boundaries)
      end)

      it("reads a record of arrays: " .. title, function()
        local Flow = { __index = { total = function(self) return self.u + 100 * self.v + 10000 * self.wall end } }
        local record = setmetatable({ u = random_array(random, shape, "f32"), wall = random_array(random, shape, "u8"),
          v = random_array(random, shape, "f64"):flip(1) + 1 }, Flow)
        check(function(at, scale) return scale * LOPSIDED[rank](function(...) return at(...):total() end) end,
          record, boundaries, random_array(random, shape, "i32"))
      end)
    end

    it("steps a nested record, which may hold numbers and one array twice", function()
      local u = gpu.array({ 1, 2, 4, 8 }, "f32")
      local state = { fields = { u = u, v = u * 10, again = u }, rate = 0.5 }
      local function step(at)
        local left, here = at(-1).fields, at(0)
        return { u = left.u + here.rate * here.fields.v, v = left.v - at(1).fields.again }
      end
      for _, rate in ipairs({ 0.5, 2.0 }) do
        state.rate = rate
        local result = gpu.stencil(state, step, { boundary = "periodic" })
        same({ 8 + 10 * rate, 1 + 20 * rate, 2 + 40 * rate, 4 + 80 * rate }, result.u:totable())
        same({ 78.0, 6.0, 12.0, 39.0 }, result.v:totable())
        assert.equal("f32", result.u.dtype)
      end
    end)

    it("names what is wrong with a record, or with a list of boundaries", function()
      local x, clamp = gpu.zeros({ 2, 3 }), { boundary = "clamp" }
      local function centre(at) return at().u end
      raises(function() gpu.stencil({ u = x, v = gpu.zeros({ 1, 3 }) }, centre, clamp) end, "must have one shape, got")
      raises(function() gpu.stencil({ u = 1 }, centre, clamp) end, "must be an array, or a record of arrays")
      raises(function() gpu.stencil({ u = x }, centre, { boundary = { "clamp" } }) end,
        "one for each of the stencil's 2 axes")
      raises(function() gpu.stencil({ u = x }, centre, { boundary = { "clamp", "wrap" } }) end,
        "the option 'boundary' must be")
    end)

    it("takes more neighbours than it keeps in registers", function()
      check(function(at)
        local sum = 0
        for di = -6, 6 do
          for dj = -6, 6 do
            sum = sum + at(di, dj) * (di + 2 * dj)
          end
        end
        return sum
      end, random_array(random, { 9, 20 }, "f32"), "reflect")
    end)

    it("follows a captured offset as it changes", function()
      local x, distance = gpu.arange(1, 6), nil
      local function shifted(at) return at(distance) end
      local compiles = helpers.compiles(function()
        for d = -9, 9 do
          distance = d
          same(interpret(shifted, x, "periodic"), x:stencil(shifted, { boundary = "periodic" }))
        end
      end)
      assert.is_true(compiles <= 5)
    end)

    it("draws the numbers that map draws", function()
      local x = gpu.zeros({ 6, 8 })
      gpu.seed(3)
      local mapped = x:map(function(v) return v + math.random() end)
      gpu.seed(3)
      same(mapped, x:stencil(function(at) return at(1, 1) + math.random() end, { boundary = "clamp" }))
    end)

    it("reports the lowest element that fails, with its line", function()
      local fn = helpers.chunk("return function(at)\n  return assert(at(1, 0) ~= 0) and 1\nend")
      local x = gpu.array({ { 1, 1, 1, 1 }, { 1, 1, 1, 1 }, { 1, 1, 0, 0 } })
      raises(function() x:stencil(fn, { boundary = 1 }):totable() end, "chunk:2:", "2, 3")
      same({ { 1 }, { 1 } }, x:slice(1, 1, 2):slice(2, 1, 1):stencil(fn, { boundary = 1 }))
    end)

    it("damps a sine wave as the heat equation's scheme predicts", function()
      local n, rate, steps = 64, 0.2, 50
      local u = gpu.generate({ n, n }, function(i, j) return math.sin(2 * math.pi * (i + 2 * j) / n) end)
      local start = u:totable()
      for _ = 1, steps do
        u:assign(u:stencil(function(at) return at() + rate * (at(-1) + at(1) + at(0, -1) + at(0, 1) - 4 * at()) end,
          { boundary = "periodic" }))
      end
      local factor = 1 - 4 * rate * (math.sin(math.pi / n) ^ 2 + math.sin(2 * math.pi / n) ^ 2)
      assert.is_near(factor ^ steps * start[5][9], u:get(5, 9), 1e-12)
    end)

    it("names what is wrong with its arguments", function()
      local x, first = gpu.zeros(4), "x(1)"
      raises(function() x:stencil(first) end, "boundary", "periodic")
      raises(function() x:stencil(first, {}) end, "boundary")
      raises(function() x:stencil(first, "clamp") end, "options")
      raises(function() x:stencil(first, { boundary = "wrap" }) end, "wrap", "reflect")
      raises(function() x:stencil(first, { boundary = true }) end, "boundary")
      raises(function() x:stencil(first, { boundary = 0, radius = 1 }) end, "radius")
      raises(function() x:stencil(nil, { boundary = 0 }) end, "function")
      raises(function() gpu.zeros({}):stencil(first, { boundary = 0 }) end, "1 to 3 dimensions")
      raises(function() gpu.zeros({ 1, 1, 1, 1 }):stencil(first, { boundary = 0 }) end, "1 to 3 dimensions")
      raises(function() x:stencil("x(1, 1)", { boundary = 0 }) end, "2 offsets")
      raises(function() x:stencil("x(0.5)", { boundary = 0 }) end, "integer")
      raises(function() x:stencil("x() + y", { boundary = 0 }, gpu.zeros({ 2, 4 })) end, "{2, 4}", "{4}")
    end)
  end)

  it("leaves the loads of constant neighbours to the schedule", function()
    local folder, remove = helpers.temp_dir()
    finally(remove)
    helpers.write_file(folder .. "/cc", ('#!/bin/sh\nfor a; do case $a in *.c) cat "$a" >>%s/all;; esac; done\n'
      .. 'exec %s "$@"\n'):format(folder, os.getenv("CC") or "cc"))
    helpers.run("chmod +x " .. folder .. "/cc")
    helpers.run_lua([[
      local gpu = require("gpufunc")
      local x, clamp = gpu.empty(9), { boundary = "clamp" }
      x:stencil(function(at) return at(-1) + at(1) end, clamp):eval()
      gpu.stencil({ u = x }, function(at) return at(-1).u * at(1).u end, clamp):eval()]],
      { env = { CC = folder .. "/cc", GPUFUNC_DEVICE = "cpu", GPUFUNC_CACHE_DIR = folder } })
    local source = helpers.read_file(folder .. "/all")
    assert.matches("tap2", source)
    assert.is_nil(source:find("array0", 1, true))
  end)
end)
