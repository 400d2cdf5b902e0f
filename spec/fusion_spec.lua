local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, launches, compiles = helpers.same, helpers.launches, helpers.compiles

helpers.each_device(function()
  describe("fusion", function()
    it("runs functions and operators in one launch", function()
      local f, g = gpu.func("a, b", "a * b"), gpu.func("x", "x + 1")
      local x, y = gpu.array({ { 1, 2 }, { 3, 4 } }), gpu.array({ { 5, 6 }, { 7, 8 } })
      local row, out = gpu.array({ 10, 20 }), gpu.empty({ 2, 2 }, "i32")
      local expected = { { 30, 56 }, { 66, 100 } }
      assert.are.equal(1, launches(function() same(expected, f(g(x), y) * 2 + row) end))
      assert.are.equal(1, launches(function() out:assign(f(g(x), y) * 2 + row) end))
      same(expected, out)
    end)

    it("stays deferred through transposes, slices, reshapes and rolls", function()
      local x = gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } })
      local column = gpu.array({ { 10 }, { 20 } })
      assert.are.equal(1, launches(function()
        same({ { 26, 22 }, { 52, 48 } }, (x + column):roll(1, 2):slice(2, 1, 2) * 2)
      end))
      assert.are.equal(1, launches(function()
        same({ { 25, 12 }, { 27, 14 } }, (x + column):transpose():slice(1, 1, 3, 2):roll(1, 2) + 1)
      end))
      assert.are.equal(1, launches(function() same({ 4, 6, 8 }, (x + 1):reshape(6):slice(1, 2, 6, 2) + 1) end))
    end)

    it("keeps indices through views", function()
      local grid = gpu.generate({ 2, 3 }, function(i, j) return 10 * i + j end)
      assert.are.equal(1, launches(function()
        same({ { 13, 23 }, { 11, 21 } }, grid:roll(1, 2):transpose():slice(1, 1, 2) + 0)
      end))
    end)

    it("computes several results together", function()
      local a, b = gpu.func("x", "return x + 1, x * 3")(gpu.array({ 1, 2 }))
      assert.are.equal(1, launches(function() same({ { 2, 3 }, { 3, 6 } }, { a, b }) end))
    end)

    it("keeps the values that an expression was written with", function()
      local x = gpu.array({ 1, 2 })
      local view, y = x:slice(1, 1, 1), x + 10
      x[1] = 9
      local z = x * 2
      x:fill(0)
      same({ { 11, 12 }, { 18, 4 }, { 0 } }, { y, z, view })
    end)

    it("lets an expression be written to", function()
      local y = gpu.array({ 1, 2 }) + 1
      local z, view = y * 2, y:slice(1, 2, 2)
      y[2] = 7
      same({ { 2, 7 }, { 4, 6 }, { 7 } }, { y, z, view })
    end)

    it("rounds every operator to its dtype", function()
      local x = gpu.array({ 300 }, "f16")
      same({ { math.huge }, { math.huge } }, { x * x / x, (x * x):eval() / x })
      local near_one = gpu.array({ 1 + 2 ^ -30 })
      same({ 0.0 }, near_one * near_one - (1 + 2 ^ -29))
      same({ 22 }, (gpu.array({ 200 }, "u8") + 100) // 2)
    end)

    it("meets an error even in a part that a view leaves out", function()
      local quotient = gpu.array({ 1, 2 }, "i64") // gpu.array({ 1, 0 }, "i64")
      helpers.raises(function() (quotient:slice(1, 1, 1) + 1):totable() end, "element 2")
    end)

    it("blames the element of the expression that failed", function()
      local quotient = 1 // gpu.array({ { 1, 0 }, { 0, 1 } }, "i64")
      helpers.raises(function() (quotient:transpose() + 1):totable() end, "index {1, 2}")
    end)

    it("does not loop on the dummies of a failed input", function()
      local halve_until_odd = gpu.func(function(n)
        while n % 2 == 0 do
          n = n // 2
        end
        return n
      end)
      local function failing() return 8 // gpu.array({ 1, 0 }, "i64") end
      helpers.raises(function() halve_until_odd(failing()):totable() end, "division by zero")
      helpers.raises(function() halve_until_odd(failing():eval()):totable() end, "division by zero")
    end)

    it("computes a costly value once", function()
      local steps = gpu.func(function(n)
        local count = 0
        while n > 1 do
          n, count = n % 2 == 0 and n // 2 or 3 * n + 1, count + 1
        end
        return count
      end)
      local counts = steps(gpu.array({ 6, 27 }))
      assert.are.equal(1, launches(function() same({ { 9, 112 }, { 8, 111 } }, { counts + 1, counts }) end))
    end)

    it("takes more numbers and deferred operands than a kernel has arguments", function()
      local weights, operands, terms = {}, {}, {}
      for i = 1, 600 do
        weights[i], terms[i] = i + 0.5, ("s = s + w[%d] * x[%d]"):format(i, i % 70 + 1)
      end
      for i = 1, 70 do
        operands[i] = gpu.array({ i, -i }) + 1
      end
      local source = "local w = ... return function(x) local s = 0 %s return s end"
      local fn = load(source:format(table.concat(terms, " ")))(weights)
      local total = gpu.map(fn, operands)
      same({ fn(gpu.stack(operands, 2)[1]:totable()), fn(gpu.stack(operands, 2)[2]:totable()) }, total)
    end)

    it("adds two sums of 300 arrays", function()
      local function total()
        local sum = gpu.ones(3)
        for _ = 2, 300 do
          sum = sum + gpu.ones(3)
        end
        return sum
      end
      same({ 600.0, 600.0, 600.0 }, total() + total())
    end)

    it("accumulates for a long run in bounded memory and a handful of compiles", function()
      local sum, peak = gpu.zeros(256), 0
      collectgarbage()
      local before = gpu.stats().bytes_in_use
      assert.is_true(compiles(function()
        for round = 1, helpers.long_run do
          sum = sum + gpu.ones(256)
          if round % 100 == 0 then peak = math.max(peak, gpu.stats().bytes_in_use - before) end
        end
        same(helpers.long_run + 0.0, sum[256])
      end) <= 5)
      assert.is_true(peak < 64 << 20, peak)
    end)

    it("bounds expressions that double at every step", function()
      local x, u = gpu.array({ 1 }), gpu.array({ 1, 0, 0, 0, 0 })
      for _ = 1, 500 do
        x = (x + x) - x
      end
      local model = { 1, 0, 0, 0, 0 }
      assert.is_true(compiles(function()
        for _ = 1, 200 do
          u = u:roll(1, 1) + u:roll(-1, 1) - u
          local old = table.move(model, 1, 5, 1, {})
          for i = 1, 5 do
            model[i] = old[(i - 2) % 5 + 1] + old[i % 5 + 1] - old[i]
          end
        end
        same(model, u)
      end) <= 5)
      same({ 1 }, x)
    end)

    for _, first in ipairs({ "count", "z" }) do
      it("runs a Mandelbrot loop of two arrays in a few kernels, reading " .. first .. " first", function()
        local c = gpu.array({ gpu.complex(-2.25, 1), gpu.complex(0.3, 0), gpu.complex(-0.5, 0.25) })
        local state = { count = gpu.zeros(3, "i64"), z = gpu.zeros(3, "c128") }
        local built, launched = helpers.count(function()
          for step = 1, 200 do
            local inside = gpu.abs(state.z):lt(2.0)
            state.count = gpu.where(inside, step, state.count)
            state.z = gpu.where(inside, state.z ^ 2 + c, state.z)
          end
          state[first]:eval()
          state.count:eval()
          state.z:eval()
        end)
        local x, steps = 0, 0
        while math.abs(x) < 2 do
          x, steps = x * x + 0.3, steps + 1
        end
        same({ 1, steps, 200 }, state.count)
        assert.is_true(built <= 6 and launched <= 30, ("%d kernels, %d launches"):format(built, launched))
      end)
    end

    -- Each runs on Lua numbers and on arrays alike.
    local loops = {
      spring = function(x, v) return x + v * 0.01, v - x * 0.01 end,
      lorenz = function(x, y, z)
        return x + (y - x) * 0.01, y + (x * (28 - z) - y) * 0.001, z + (x * y - z * 2.5) * 0.001
      end,
      ["seven operations"] = function(x) return ((x * 0.5 + 1) * 0.25 - 1) * 3 / 7 + 2 end,
      ["two observers"] = function(x, a, b) return x * 3.5 * (1 - x), a + x, b + x * x end,
      ["divisions that can fail"] = function(a, b) return b, (a + b) % (a % 7 + 100) end,
    }
    for _, name in ipairs(helpers.sorted_keys(loops)) do
      it("settles on a few fused kernels in a loop of " .. name, function()
        local body = loops[name]
        local numbers = helpers.list(debug.getinfo(body, "u").nparams, function(i)
          return name:find("divisions") and i or i / 4
        end)
        local arrays = helpers.list(#numbers, function(i) return gpu.array({ numbers[i] }) end)
        local function run(steps)
          for _ = 1, steps do
            numbers, arrays = { body(table.unpack(numbers)) }, { body(table.unpack(arrays)) }
          end
        end
        assert.is_true(compiles(function() run(100) end) <= 4)
        local built, launched = helpers.count(function() run(400) end)
        assert.is_true(built == 0 and launched <= 100, ("%d kernels, %d launches"):format(built, launched))
        for i, number in ipairs(numbers) do
          same({ number }, arrays[i])
        end
      end)
    end

    it("fails only the array of a loop that meets the error", function()
      local x, total = gpu.array({ 20, 500 }, "i64"), gpu.zeros(2, "i64")
      for _ = 1, 100 do
        x = x - 1
        total = total + 1000 // x
      end
      same({ -80, 400 }, x)
      helpers.raises(function() total:totable() end, "division by zero", "element 1")
      gpu.synchronize()
    end)

    it("steps in place for a long run with one launch a step, one compile and flat memory", function()
      local f, u, peaks = gpu.func("x", "-x"), gpu.ones(100), {}
      local built, launched = helpers.count(function()
        for step = 1, helpers.long_run do
          u:assign(u + (step % 2 == 0 and 0.5 or -1) * f(u))
          if step % 97 == 0 then
            local half, stats = step > helpers.long_run // 2 and 2 or 1, gpu.stats()
            local peak = peaks[half] or { device = 0, host = 0 }
            peak.device = math.max(peak.device, stats.bytes_in_use + stats.bytes_pooled)
            peak.host = math.max(peak.host, collectgarbage("count"))
            peaks[half] = peak
          end
        end
      end)
      same({ true, helpers.long_run, 1.0 }, { built <= 1, launched, u[100] })
      assert.is_true(peaks[2].device <= 1.5 * peaks[1].device, helpers.show(peaks))
      assert.is_true(peaks[2].host <= 1.5 * peaks[1].host, helpers.show(peaks))
    end)

    it("compiles nothing for a new length, offset or number", function()
      local x = gpu.ones(70000, "f32")
      gpu.sin(x * 2):eval()
      assert.are.equal(0, compiles(function()
        for i, length in ipairs({ 1, 2, 1023, 1024, 65537 }) do
          gpu.sin(x:slice(1, i, i + length - 1) * i):eval()
        end
      end))
    end)
  end)
end)
