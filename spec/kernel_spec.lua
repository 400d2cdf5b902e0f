local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local list, same, raises = helpers.list, helpers.same, helpers.raises

local function sorted(array)
  local values = array:totable()
  table.sort(values)
  return values
end

describe("a kernel", function()
  helpers.each_device(function(device)
    local scale = gpu.kernel(function(i, input, output, a) output[i] = a * input[i] end)

    it("runs once for every index, with one compile for all lengths", function()
      local compiles = helpers.compiles(function()
        for _, n in ipairs({ 2, 255, 256, 257, 769, 1023, 1024, 1025, 2900, 70001 }) do
          local values = list(n, function(i) return i + 0.0 end)
          local output = gpu.array(list(n + 1, function() return -1.0 end))
          scale:launch(n, gpu.array(values), output, 2.5)
          same(list(n + 1, function(i) return i <= n and 2.5 * i or -1.0 end), output)
        end
      end)
      assert.is_true(compiles <= 1)
      assert.are.equal(0, helpers.launches(function() scale:launch(0, gpu.empty(0), gpu.empty(0), 2.5) end))
    end)

    it("runs elements in lockstep on a GPU, where no index can be out of range #schedule", function()
      local add = gpu.kernel(function(i, a, b, out) out[i] = a[i] + 2 * b[i] end)
      for _, n in ipairs({ 3, 1023, 1025, 2900 }) do
        local a, out = gpu.arange(1, n, 1, "f32"):eval(), gpu.zeros(n + 1, "f32"):eval()
        helpers.takes({ cpu = "map loops", gpu = "map lockstep" }, function() add:launch(n, a, a:copy(), out) end)
        same(list(n + 1, function(i) return i <= n and 3.0 * i or 0.0 end), out)
      end
    end)

    it("takes two and three indices, and no launch limit shows", function()
      local plane = gpu.kernel(function(i, j, out) out[i][j] = out[i][j] + 10 * i + j end)
      for _, shape in ipairs({ { 2, 3 }, { 70000, 3 }, { 3, 70000 } }) do
        local out = gpu.zeros(shape, "i64")
        plane:launch(shape, out)
        assert.is_true(out:eq(gpu.generate(shape, function(i, j) return 10 * i + j end)):all())
      end
      local cube = gpu.zeros({ 2, 2, 3 }, "i64")
      gpu.kernel(function(i, j, k) cube:set(i, j, k, 100 * i + 10 * j + k) end):launch(cube.shape)
      same({ { { 111, 112, 113 }, { 121, 122, 123 } }, { { 211, 212, 213 }, { 221, 222, 223 } } }, cube)
    end)

    it("may be a string, and may return something", function()
      local x = gpu.array({ 1, 2, 3 })
      gpu.kernel("function(i, x) x[i] = x[i] * k; return x, 'done' end", { env = { k = 2 } }):launch(3, x)
      gpu.kernel("i, x", "x[i] = x[i] + i"):launch(3, x)
      same({ 3, 6, 9 }, x)
    end)

    it("sees tables as they are, and casts what it stores", function()
      local Body = { __index = { move = function(self, i) self.at.x[i] = self.at.x[i] + self.speed[i] * self.dt end } }
      local at = { x = gpu.array({ 0, 250, 9 }, "u8") }
      local body = setmetatable({ at = at, speed = gpu.array({ 3.5, 9, -20 }), dt = 1 }, Body)
      local z, flags = gpu.zeros(3, "c64"), gpu.zeros(3, "bool")
      gpu.kernel(function(i, b)
        b:move(i)
        z[i], flags[i] = gpu.complex(i, -i) * 2, i == 2
      end):launch(3, body)
      same({ 3, 255, 0 }, body.at.x)
      same({ gpu.complex(2, -2), gpu.complex(4, -4), gpu.complex(6, -6) }, z)
      same({ false, true, false }, flags)
    end)

    it("writes through views, and leaves earlier expressions as they were", function()
      local x = gpu.array({ { 1.0, 2.0 }, { 3.0, 4.0 }, { 5.0, 6.0 } })
      local earlier, column = x + 10, x:select(2, 1)
      scale:launch(3, x:select(2, 2):slice(1, 3, 1, -1), column, 2.0)
      same({ { 12.0, 2.0 }, { 8.0, 4.0 }, { 4.0, 6.0 } }, x)
      same({ { 11.0, 12.0 }, { 13.0, 14.0 }, { 15.0, 16.0 } }, earlier)
      local y = gpu.array({ 1.0, 2.0 })
      local deferred = y + 1
      scale:launch(2, deferred, y, 2.0)
      scale:launch(1, y, deferred, 10.0)
      same({ { 4.0, 6.0 }, { 40.0, 3.0 } }, { y, deferred })
    end)

    it("keeps the order of an element's reads and writes when two operands are one array", function()
      local relay = gpu.kernel(function(i, a, b, out)
        local before = b[i]
        a[i] = i
        out[i] = 1000000 * before + b[i]
      end)
      for _, is_same in ipairs({ false, true }) do
        local a, out = gpu.ones(5000, "i64"), gpu.zeros(5000, "i64")
        relay:launch(5000, a, is_same and a or gpu.ones(5000, "i64"), out)
        same(list(5000, function(i) return 1000000 + (is_same and i or 1) end), out)
      end
    end)

    it("draws the numbers that generate draws", function()
      gpu.seed(8)
      local expected, out = gpu.generate({ 3, 700 }, function() return math.random() end), gpu.zeros({ 3, 700 })
      gpu.seed(8)
      gpu.kernel(function(i, j) out[i][j] = math.random() end):launch({ 3, 700 })
      same(expected, out)
    end)

    it("starts from another index, or takes its indices from a list", function()
      local mark, out = gpu.kernel(function(i, j, x) x[i][j] = 10 * i + j end), gpu.zeros({ 3, 3 }, "i64")
      mark:launch_from(2, { 1, 2 }, out)
      mark:launch_at(gpu.array({ { 3, 1 }, { 1, 2 } }), out)
      same({ { 0, 12, 0 }, { 0, 22, 23 }, { 31, 0, 0 } }, out)
      raises(function() mark:launch_at(gpu.array({ { 4, 1 } }), out) end, "out of range")
      raises(function() mark:launch_at(gpu.array({ { 1.5, 1.0 } }), out) end, "integer")
    end)

    describe("that goes out of range", function()
      local put = gpu.kernel(helpers.chunk("return function(i, x, shift)\n  x[i + shift] = 7\nend"))

      it("changes no memory there, and raises with its line", function()
        local cases = { { 4, 1 }, { 4, -1 }, { 5, 0 }, { 4, 1 << 32 }, { 4, 1 << 61 }, { 4, math.maxinteger } }
        for _, case in ipairs(cases) do
          local count, shift = table.unpack(case)
          local whole = gpu.array({ 0, 0, 0, 0, 0, 0, 0, 0 })
          raises(function() put:launch(count, whole:slice(1, 3, 6), shift) end, "chunk:2:", "out of range")
          same(list(8, function(k)
            local writer = k - 2 - shift
            return k >= 3 and k <= 6 and writer >= 1 and writer <= count and 7 or 0
          end), whole)
        end
      end)

      it("is checked on every axis, and names the lowest element", function()
        local x = gpu.zeros({ 3, 3 }, "i64")
        local spill = gpu.kernel(helpers.chunk("return function(i, j, x)\n\n  x[i][j + i - 1] = 1\nend"))
        raises(function() spill:launch({ 2, 3 }, x) end, "chunk:3:", "2, 3")
        same({ { 1, 1, 1 }, { 0, 1, 1 }, { 0, 0, 0 } }, x)
      end)

      it("is checked in reads, in atomics, and where data gives the index", function()
        local x, indices = gpu.zeros(4, "i64"), gpu.array({ 1, 0, 5, 4 })
        raises(function() gpu.kernel(function(i) gpu.atomic_add(x, indices[i], 1) end):launch(4) end, "out of range")
        same({ 1, 0, 0, 1 }, x)
        raises(function() scale:launch(3, gpu.zeros(2), gpu.zeros(3), 1.0) end, "out of range")
      end)
    end)

    it("has no check where the launch's shape proves the index", function()
      local x, y = gpu.zeros({ 8, 8 }), gpu.zeros({ 8, 8 })
      -- Code that has once failed a proof keeps its checks, so each device gets code of its own.
      local blur = gpu.kernel([[function(i, j, from, to)
        local sum = 0
        for k = 1, #from - 2 do
          sum = sum + from[k + 1][j]
        end
        to[i + 1][j + 1] = from[i][j + 2] + from[i + 2][j] + sum
      end]], { name = device })
      assert.is_nil(blur:source({ 6, 6 }, x, y):find("gf_report"))
      assert.is_truthy(blur:source({ 6, 7 }, x, y):find("gf_report"))
      helpers.cross_compile(scale, 8, x[1], y[1], 2.0)
    end)

    it("finds elements by any sum of products", function()
      local width, x = 7, gpu.arange(1, 200)
      local function place(i, j) return 100 - 3 * (j - i) + (i - 1) * width + i * j - (j + j) * -2 end
      local out = gpu.zeros({ 4, 5 }, "i64")
      gpu.kernel(function(i, j) out[i][j] = x[place(i, j)] end):launch({ 4, 5 })
      same(list(4, function(i) return list(5, function(j) return place(i, j) end) end), out)
    end)

    local dtypes = helpers.thorough and { "i32", "i64", "u32", "u64", "f32", "f64" } or { "i32", "u64", "f32" }
    for _, dtype in ipairs(dtypes) do
      it("has atomics on " .. dtype, function()
        local n = 3000
        local cells = gpu.array({ { 0, 1 }, { 9999, 0 } }, dtype)
        local tickets, found = gpu.zeros(n, "i64"), gpu.zeros(n, "i64")
        gpu.kernel(function(i)
          tickets[i] = gpu.atomic_add(cells[1], 1, 2)
          gpu.atomic_min(cells[2], 1, i + 5)
          gpu.atomic_max(cells, 2, 2, i)
          found[i] = gpu.atomic_cas(cells[1], 2, 1, i + 1)
        end):launch(n)
        local winner = math.tointeger(cells:get(1, 2))
        helpers.close({ { 2 * n, winner }, { 6, n } }, cells, 0)
        same(list(n, function(i) return 2 * i - 2 end), sorted(tickets))
        same(list(n, function(i) return i == winner - 1 and 1 or winner end), found)
      end)
    end

    it("orders negative floats and keeps NaN in atomic_min and atomic_max", function()
      local values, extremes = gpu.array({ -1.5, -8, 3, 0 / 0 }), gpu.array({ 0.0, -math.huge })
      local extend = gpu.kernel(function(i)
        gpu.atomic_min(extremes, 1, values[i])
        gpu.atomic_max(extremes, 2, -values[i] - 9)
      end)
      extend:launch(3)
      same({ -8.0, -1.0 }, extremes)
      extend:launch(4)
      same({ 0 / 0, 0 / 0 }, extremes)
    end)

    it("names what is wrong", function()
      local x = gpu.zeros(3)
      raises(function() scale:launch(-1, x, x, 1) end, "negative")
      raises(function() scale:launch(x, x, 1) end, "shape")
      raises(function() scale.launch(3, x, x, 1) end, "colon")
      raises(function() scale:launch(3, x, x) end, "nil")
      raises(function() scale:launch(3, x, x:slice(1, 1, 1):broadcast_to({ 3 }), 1) end, "read-only")
      raises(function() gpu.kernel(42) end, "function")
      raises(function() gpu.kernel("x", { grid = 32 }) end, "grid")
      raises(function() gpu.atomic_add(x, 1, 1) end, "inside a kernel")
      raises(function() x:map(function(v) return gpu.atomic_add(x, 1, v) end) end, "gpu.kernel")
      raises(function() gpu.kernel("i, x", "atomic_add(x, 1, 1)"):launch(1, gpu.zeros(1, "u8")) end, "u8")
    end)
  end)
end)

describe("a loop through captured arrays", function()
  helpers.each_device(function(device)
    local random = helpers.rng(2)
    local a, b
    local LOOPS = {
      function(x)
        local sum = 0
        for j = 1, #a do
          local term = a[j] * j + b[j]
          if term > x then sum = sum + term // (x + 1) else sum = sum - j end
        end
        return sum
      end,
      function(x)
        local sum = 0
        for j, value in ipairs(a) do
          sum = sum + value * (j + x)
        end
        return sum
      end,
      function(x)
        local sum = 0
        for j = 1, #a - x do
          if j ~= x then sum = sum + a[j] * b[j + 4] * j end
        end
        return sum
      end,
    }

    for number, fn in ipairs(LOOPS) do
      it("agrees with the interpreter at every length and alignment: " .. number .. " #schedule", function()
        local xs = { 0, 1, 2, 17, 40 }
        local whole_a = gpu.array(random:integers(120, 0, 9), "i32")
        local whole_b = gpu.array(random:integers(120, 0, 9), "f64")
        for _, length in ipairs({ 100, 99, 65, 64, 33, 32, 18, 17, 16 }) do
          for first = 1, 3 do
            local views = { whole_a:slice(1, first, first + length - 1), whole_b:slice(1, first, first + length + 3) }
            a, b = views[1]:totable(), views[2]:totable()
            local expected = list(#xs, function(i) return fn(xs[i]) end)
            a, b = views[1], views[2]
            local x = gpu.array(xs, "u8")
            -- A GPU unrolls a numeric `for` into strips, and CUDA sizes its blocks for them too.
            local has_strips = device ~= "cpu" and number ~= 2
            local on_gpu = has_strips and device:find("^cuda") and "map strips" or "map blocks"
            helpers.takes({ cpu = "map loops", gpu = on_gpu }, function() helpers.close(expected, x:map(fn), 0) end)
            same(has_strips, gpu.func(fn):source(x):find("packs%d") ~= nil, "has strips")
          end
        end
        helpers.cross_compile(gpu.func(fn), gpu.array(xs, "u8"))
      end)
    end
  end)
end)
