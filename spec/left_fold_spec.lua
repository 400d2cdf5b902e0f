local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local same, close, raises = helpers.same, helpers.close, helpers.raises
local INF, NAN, LONG = math.huge, 0 / 0, 40001

local function gcd(a, b)
  while b ~= 0 do a, b = b, a % b end
  return a
end

local function logaddexp(a, b)
  local high = math.max(a, b)
  return high == -INF and high or high + math.log(1 + math.exp(math.min(a, b) - high))
end

local function last_nonzero(a, b) return b ~= 0 and b or a end

local function add_square(a, v) return a + v * v end

local function long(value_at, dtype) return gpu.array(helpers.list(LONG, value_at), dtype) end

---Asserts that reduce gives the interpreter's left fold of a vector. Returns that fold's states.
local function reduces(x, fn, init, tolerance)
  local states = lines.scan(x, fn, init, 1)
  close(states[#states], x:reduce(fn, init), tolerance or 0)
  return states
end

---The same for reduce and scan.
local function agrees(x, fn, init, tolerance)
  local states, scanned = reduces(x, fn, init, tolerance), x:scan(fn, init):totable()
  for i, state in ipairs(states) do
    if not helpers.is_close(state, scanned[i], tolerance or 0) then same(state, scanned[i], "state " .. i) end
  end
end

---For long lists of functions, where each scan is more kernels to compile.
local sweeps = helpers.thorough and agrees or reduces

helpers.each_device(function()
  ---How a reduction of a long vector ends. A checked tree that proves wrong is run again in order.
  local function path_of(x, fn, init)
    local names = helpers.schedules(function() x:reduce(fn, init) end)
    local PATHS = { sequential = "in order", ["reduce loops"] = "tree", ["reduce blocks"] = "tree" }
    return PATHS[names[#names]] or names[#names]
  end

  describe("a function that is associative by its form", function()
    local integers = function(i) return i * 7919 % 1009 - 500 end

    -- On LuaJIT, integers are added as doubles, and math.min and math.max depend on where a NaN is.
    local TREE = helpers.has_integers and "^tree" or "tree"

    it("runs in a tree, and takes any init once", function()
      local x = long(integers, "i64")
      for _, case in ipairs({
        { lines.add, 0, 100 }, { function(a, b) return b ~ a end, 0, 5 }, { math.max, -(1 << 53), 490 },
        { function(a, b) return a < b and a or b end, 1000, -490 }, { function(a, b) return a | b end, 0, 1 << 40 },
        { last_nonzero, 0 },
      }) do
        for i = 2, #case do
          sweeps(x, case[1], case[i])
          assert.matches(TREE, path_of(x, case[1], case[i]))
        end
      end
    end)

    it("may be a product that wraps #integers", function()
      local odd = (long(integers) | 1):eval()
      agrees(odd, function(a, b) return a * b end, 3)
      same("tree", path_of(odd, "x * y", 3))
    end)

    it("does so on floats", function()
      local x = long(integers, "f64")
      agrees(x, lines.add, 0.5)
      agrees(x, gpu.hypot, -3.0, 1e-12)
      agrees(x, last_nonzero, 0.0)
      for _, fn in ipairs({ "x + y", "x * y", gpu.hypot, gpu.maximum, last_nonzero }) do
        same("tree", path_of(x, fn, 0.0))
      end
      assert.matches(TREE, path_of(x, math.min, 0.0))
      same({ 3.0, 4.0 }, gpu.array({ { -3.0 }, { -4.0 } }):reduce(gpu.hypot, 0, 2))
    end)

    it("treats NaN as the interpreter does", function()
      local x = long(function(i) return i % 8 == 1 and NAN or (i * 7919 % 100003) / 7 end)
      for _, fn in ipairs({ math.max, gpu.maximum, function(a, b) return a > b and a or b end }) do
        sweeps(x, fn, -INF)
      end
      agrees(x, math.max, NAN)
    end)
  end)

  describe("any other function", function()
    it("keeps a tree that proves right", function()
      local rng = helpers.rng(1)
      for _, case in ipairs({
        { long(function(i) return i == 30000 and 6 or 36 * (i % 97) end), gcd, 0 },
        { long(function(i) return i % 1000 == 0 and i or 0 end), last_nonzero, 7 },
        { lines.random_maps(rng, { LONG }), lines.compose, 3 << 16 | 5 },
        { long(function(i) return i end), function(a, b) return (a + b) % 1000003 end, 17 },
        { long(math.sin), logaddexp, -INF, 1e-12 },
        { long(math.sin, "f32"), logaddexp, 2.0, 1e-7 },
      }) do
        agrees(table.unpack(case))
        same("checked tree", path_of(table.unpack(case)))
      end
    end)

    it("runs in order where it is not associative #schedule", function()
      local x = long(function(i) return i end)
      agrees(x, add_square, 0)
      same("in order", path_of(x, add_square, 0))
      sweeps(x, function(a) return a + 1 end, 0)
      agrees(x:astype("f64"), function(a, v) return 0.9 * a + 0.1 * v end, 0.0, 1e-14)
      same(333833500, gpu.arange(1, 1000):reduce(add_square, 0))
      same(7, gpu.zeros(0, "i64"):reduce("x + y", 7))
    end)

    it("runs in order where only rare elements or large totals show that", function()
      local x = long(function(i) return i == 31234 and -77777 or i % 5 end)
      for _, fn in ipairs({
        function(a, v) return math.max(0, a + v) end,
        function(a, v) return v == -77777 and 0 or a + v end,
        function(a, v) return a + math.min(v, 10) end,
        function(a, v) return a > 50000 and v or a + v end,
        function(a, v) return a + math.abs(v) - (v > 50 and 1 or 0) end,
      }) do
        sweeps(x, fn, 0)
        same("in order", path_of(x, fn, 0))
      end
      sweeps(long(function() return 1e9 end), function(a, v) return a + v + (v > 2e9 and 1 or 0) end, 0.0)
      sweeps(long(math.sin), function(a, v) return a * (1 - 1e-11) + v + 1 end, 0.0, 1e-12)
    end)

    it("neither hangs nor fails on values that only a tree would meet", function()
      local ones = gpu.ones(LONG, "i64")
      same(LONG, ones:reduce(function(a, v)
        while v > 2 do v = v | 4 end
        return a + v
      end, 0))
      same(LONG, ones:reduce(function(a, v) return a + assert(v <= 2 and v) end, 0))
      gpu.synchronize()
    end)

    it("raises at the element where the left fold does", function()
      local add = helpers.chunk("return function(a, b)\nassert(a + b < 30000, 'too much')\nreturn a + b end")
      local ones = gpu.ones(LONG, "i64")
      raises(function() ones:reduce(add, 5) end, "chunk:2", "too much", "element 29995")
      raises(function() ones:scan(add, 5):totable() end, "chunk:2", "element 29995")
      local divisors = long(function(i) return i == 9 and 0 or 1 end, "i64")
      raises(function() (ones // divisors):reduce(gcd, 0) end, "element 9")
    end)

    it("carries an f32 state in f64", function()
      local x = gpu.full(1000, 1, "f32")
      same(2.0 ^ 24 + 1000, x:reduce(add_square, 2 ^ 24))
      local running = x:scan(add_square, 2 ^ 24)
      same({ "f32", 2.0 ^ 24 + 1000 }, { running.dtype, running[1000] })
      same({ 1 + 2.0 ^ -10 }, gpu.zeros(1, "f16"):scan(add_square, 1 + 2.0 ^ -11 + 2.0 ^ -40))
    end)

    it("takes complex numbers", function()
      local z = gpu.complex(long(function(i) return i % 3 end, "f32"), 1):eval()
      same(gpu.complex(z:sum().re + 0.5, LONG + 0.0), z:reduce("x + y", 0.5))
      same(gpu.complex(7.0, 7.0), z:slice(1, 1, 3):reduce("2 * x + y", gpu.complex(0, 0)) - 1)
    end)

    it("sees booleans where only the elements or only init are booleans", function()
      local x = gpu.array({ 1.0, 5.0, 3.0 })
      same({ 0, 1, 2 }, x:gt(2):scan(function(count, flag) return flag and count + 1 or count end, 0))
      same(2, x:gt(2):reduce("x + (y and 1 or 0)", 0))
      same({ false, true, true }, x:scan(function(found, v) return found or v > 4 end, false))
      same(false, x:reduce(gpu.func(function(all, v) return all and v < 4 end), true))
      raises(function() x:reduce(function(_, v) return v end, true) end, "init is a boolean")
    end)
  end)

  describe("the left fold along axes", function()
    local function horner(a, v) return (a * 31 + v) % 1000003 end

    local CASES = {
      { { 1 }, { 1 } }, { { 300, 33 }, { 2 } }, { { 1001, 3 }, { 2 } }, { { 9, 1300 }, { 1 } }, { { 9001, 3 }, { 1 } },
      { { 2, 9001 }, { 2 } }, { { 7, 30, 5 }, { 2 } }, { { 40, 3, 67 }, { 1, 3 } }, { { 3, 1, 3000 }, { 1, 3 } },
    }

    for name, fn in pairs({ ["in order"] = horner, ["in a tree"] = lines.add, checked = lines.compose }) do
      it("holds " .. name, function()
        for number, case in ipairs(CASES) do
          local x, axes, label = lines.random_maps(helpers.rng(number), case[1]), case[2], helpers.show(case)
          lines.same(lines.reduce(x, fn, 70001, axes), x:reduce(fn, 70001, axes), label)
          if #axes == 1 then lines.same(lines.scan(x, fn, 70001, axes[1]), x:scan(fn, 70001, axes[1]), label) end
        end
      end)
    end

    it("goes in row-major order through any view", function()
      for name, view in pairs(lines.views) do
        local x = view(lines.random(helpers.rng(#name), { 6, 9, 200 }, 0, 50))
        same(lines.reduce(x, horner, 1, { 1, 2, 3 })[1], x:reduce(horner, 1), name)
      end
    end)

    it("is one launch, with its operand inside, where lines are short", function()
      local x = gpu.ones({ 500, 100 }, "i64")
      same(1, helpers.launches(function() same(400, (x + 1):reduce(add_square, 0, 2)[500]) end))
    end)
  end)
end)
