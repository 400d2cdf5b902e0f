local compiled = require("spec.support.compiled")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local linalg = require("gpufunc.linalg")
local programs = require("bench.programs")

local agrees, arrays, is_one_kernel, same = compiled.agrees, compiled.arrays, compiled.is_one_kernel, helpers.same

helpers.each_device(function()
  describe("a compiled program is one kernel:", function()
    it("products of any extents and layouts, which a GPU computes in tiles #schedule", function()
      local check = gpu.device():find("^opencl") and agrees or is_one_kernel -- one work-group may not be worth it
      for _, dtype in ipairs({ "f64", "f32" }) do
        check(function(a, b, batch)
          return a:matmul(b), b:transpose():matmul(b), a:matmul(a:transpose()), batch:matmul(b[{ { 1, 9 } }]),
            ((a:unsqueeze(2) - b:transpose()) ^ 2):mean(3)
        end, arrays({ 35, 43, dtype = dtype }, { 43, 29, dtype = dtype }, { 3, 17, 9, dtype = dtype }),
          { tolerance = dtype == "f32" and 1e-5 or nil })
      end
    end)

    local INPUTS = {
      jacobi_1d = arrays({ 300 }, 25), jacobi_2d = arrays({ 20, 30 }, 21), heat_3d = arrays({ 8, 9, 10 }, 10),
      cavity = arrays({ 11, 11 }, 9), tridiagonal = arrays({ 30, 20 }, { 30, 20 }),
      conjugate_gradients = arrays({ 12, 12 }), shortest_paths = arrays({ 20, 20 }), lu = arrays({ 20, 20 }),
      k_means = arrays({ 100, 3 }, 10), mandelbrot = arrays({ 20, 20 }, { 20, 20 }, 30),
      network = arrays({ 4, 30 }, { 30, 20 }, { 20 }, { 20, 10 }, { 10 }), diagonal = arrays({ 50, 50 }),
      twenty_operations = arrays({ 100 }, { 100 }),
    }
    for _, name in ipairs(helpers.sorted_keys(programs)) do
      it(name .. " #schedule", function() is_one_kernel(programs[name], INPUTS[name], { tolerance = 1e-8 }) end)
    end

    it("reductions of each kind, along each axis, with NaN and ties #schedule", function()
      is_one_kernel(function(x)
        local whole = gpu.floor(x * 8):astype("i32")
        x:set(2, 3, 4, 0 / 0)
        return x:max(3), x:min(1), x:argmax(2), whole:argmin(3), whole:sum({ 1, 3 }), whole:max(), x:max(),
          x[1]:var(2, { ddof = 1 }), x[3]:std(), whole:mean(1), x:gt(1.4):any(3), x:gt(0.4):all(), x[1]:prod(1),
          x:min(3), x[1]:prod(2)
      end, arrays({ 3, 9, 70 }))
    end)

    it("operators with the plain call's dtypes", function()
      is_one_kernel(function(x, y, k)
        local bytes = (x * 100):astype("u8")
        return x * k + y, bytes + k, bytes // 3, -y, y:astype("f16") * 2, bytes & 15 | 64, x ^ 2,
          gpu.clamp(x, 0.7, 1.2),
          gpu.where(x:lt(y), 1, y), y:sum(), bytes:sum()
      end, arrays({ 50 }, { 50, dtype = "f32" }, 3), { tolerance = 1e-5 })
    end)

    it("views of results, which fuse", function()
      is_one_kernel(function(x)
        local y = x * 2 + 1
        return (y + 1)[{ { 2, -2 }, { -1, 1, -2 } }] * 3, (y - 1):transpose():roll(2, 1) + 1,
          (x + 3):roll(-1, 2):roll(2, 2)[2] * 2, (x * x):reshape({ 7, 6 })[{ {}, 2 }]:sum(), (x / 2)[{ 3, 4 }],
          gpu.concat({ x, x + 1 }, 2), gpu.stack({ x[1], x[2] })
      end, arrays({ 6, 7 }))
    end)

    it("maps, stencils and kernels that use the loop's numbers #schedule", function()
      local scatter = gpu.kernel(function(i, counts, x) gpu.atomic_add(counts, 1 + math.floor(x[i] * 3) % 4, 1) end)
      is_one_kernel(function(u, x)
        local counts = gpu.zeros(4, "i64")
        for step = 1, 12 do
          local rate = 0.1 / step
          u = u:stencil(function(at) return at(0, 0) + rate * (at(1, 0) + at(0, -1) - 2 * at(0, 0)) end,
            { boundary = { "periodic", "clamp" } })
          x = x:map(function(v) return v < 1 and v + rate or v - rate end)
          x:apply(function(v) return v * 1.01 end)
          scatter:launch(#x, counts, x)
        end
        return u, x, counts
      end, arrays({ 9, 12 }, { 40 }))
    end)

    it("gathers, scatters and the functions that are written in Lua", function()
      is_one_kernel(function(x, y)
        local picks = gpu.floor(y * 4):astype("i64")
        local sums = gpu.zeros(6):add_at(picks, y)
        sums[picks] = sums[picks] + y
        return x:take(picks, 1), x[picks], picks:bincount(6), sums, x:triu(), x:flip(1), x:diff(2),
          gpu.einsum("ij,kj->ik", x, x), gpu.eye(3), gpu.linspace(0, 1, 5), gpu.array({ y[1], 2 }),
          picks:bincount(6, y), x:cumsum(1), x:cumsum(2), picks:cumsum(), x:copy():put(picks, y:unsqueeze(2), 1),
          x:compress(x[{ {}, 1 }]:gt(1), 1):sum(1), x:pad({ { 1, 0 }, { 0, 2 } }), gpu.arange(0, 0.3, 0.1)
      end, arrays({ 6, 5 }, { 8 }))
    end)

    it("selections by a mask", function()
      is_one_kernel(function(x, y, points)
        local c = gpu.complex(x - 1.5, y - 1)
        local z, counts, means = c:copy(), gpu.zeros(#x, "i32"), gpu.zeros({ 12, 3 })
        for step = 1, 12 do
          local inside = gpu.abs(z):lt(2)
          counts[inside] = counts[inside] + 1
          z[inside] = z[inside] ^ 2 + c[inside]
          x[inside] = step
          means[step] = points[inside]:mean(1) + #y[inside] + (points[inside] * points[1]):sum()
        end
        return z, counts, means, linalg.norm(x)
      end, arrays({ 30 }, { 30 }, { 30, 3 }), { tolerance = 1e-8 })
      agrees(function(x)
        local mask = x:gt(1)
        local picked = x[mask]
        mask:assign(mask:flip(1))
        x[mask] = picked * 2
        return picked:sum(), picked
      end, arrays({ 8 }))
    end)

    it("complex numbers", function()
      is_one_kernel(function(x, y)
        local c = gpu.complex(x - 1, y - 1)
        local z = c
        for _ = 1, 10 do
          z = z * z * 0.5 + c
        end
        return z, gpu.abs(z), z[2].re
      end, arrays({ 10 }, { 10 }))
    end)

    it("the steps of a grid", function()
      local step = gpu.kernel(function(i, j, to, from, rate)
        to[i][j] = from[i][j] + rate * (from[i + 1][j] + from[i][j - 1] - 2 * from[i][j])
      end)
      is_one_kernel(function(g, corners)
        for time = 1, 11 do
          g:sync("u")
          g:run(step, g:field("next"), g:field("u"), 0.1 / time)
          g:run_at(corners, function(i, j, u) u[i][j] = 0 end, g:field("next"))
          g:swap("u", "next")
        end
        return g:interior("u"):sum()
      end, function(round)
        local g = require("gpufunc.grid").new({ 8, 6 }, { periodic = true })
        g:add("u"):assign(arrays({ 10, 8 })(round))
        g:add("next")
        return g, g:cells(function(i, j) return i == j end)
      end)
    end)

    it("random draws, with gpu.seed and without", function()
      local function walk(x, steps)
        for _ = 1, steps do
          x = x + gpu.randn(#x) + x:map(function() return math.random(5) end)
        end
        return x, gpu.randint(1, 6, 3)
      end
      is_one_kernel(walk, arrays({ 20 }, 11))
      same("true\t1\n", helpers.run_lua([[
        local gpu = require("gpufunc")
        local function walk(x) for _ = 1, 20 do x = x + gpu.rand(#x) end return x end
        local x = gpu.zeros(5):eval()
        math.randomseed(7)
        local plain, after = walk(x):sum(), math.random(0)
        math.randomseed(7)
        local before = gpu.stats().launches
        local y = gpu.compile(walk)(x)
        local launches = gpu.stats().launches - before
        print(math.abs(y:sum() - plain) < 1e-12 and math.random(0) == after, launches)]]))
    end)
  end)

  describe("a compiled function's effects", function()
    it("include writes to tables, upvalues and lists", function()
      local calls = 0
      local function advance(state, history)
        calls = calls + 1
        repeat
          state.x, state.time = state.x * 0.5, state.time + 0.25
          history[#history + 1] = state.x:max()
        until history and state.x:max() < 1e-3
        state.last = { size = #history, is_done = true }
        return state, "done", nil
      end
      is_one_kernel(advance, function(round) return { x = arrays({ 10 })(round), time = 0.0 }, { 1.5 } end)
      same(4, calls)
    end)

    it("keep the identity of arrays, and the views that share memory", function()
      local function pick(a, b, n)
        for _ = 1, n do
          a[1] = a[1] + b[2]
          a, b = b, a
        end
        local made = a + 1
        return a, b, made, made, made[{ { 1, 2 } }]
      end
      is_one_kernel(pick, function(round) return arrays({ 3 }, { 3 }, 10 + round)(round) end)
      local a, _, made, _, view = gpu.compile(pick)(arrays({ 3 }, { 3 }, 11)(1))
      view[1] = 50
      same(50.0, made[1])
      assert.are_not.equal(50.0, a[1])
    end)

    it("read an overlapping operand as it was, whatever the arguments share #schedule", function()
      local function shift(a, b)
        for _ = 1, 9 do
          a[{ { 2, -1 } }] = b[{ { 1, -2 } }] + a[{ { 2, -1 } }]
          a:assign(a:flip(1) - a[1] / 2)
        end
      end
      is_one_kernel(shift, function(round)
        local a, b = arrays({ 200 }, { 200 })(round)
        return a, ({ b, a, a:flip(1) })[round]
      end, { rounds = 3, tolerance = 1e-9 })
      is_one_kernel(function(m) m[1], m[2] = m[2], m[1] end, arrays({ 2, 3 }))
    end)

    it("leave earlier results, and deferred readers, as they were", function()
      local double = gpu.compile(function(x) return x:assign(x * 2) + 1 end)
      local x = gpu.array({ 1.0, 2.0 })
      local reader = x + 10
      local first, second = double(x), double(x)
      same({ { 11.0, 12.0 }, { 3.0, 5.0 }, { 5.0, 9.0 } }, { reader, first, second })
    end)

    it("follow changed captures, shapes, dtypes and functions", function()
      local settings, transform = { scale = 2 }, gpu.sqrt
      local function apply(x) return transform(x * settings.scale) + (settings.bias or 0) end
      is_one_kernel(apply, function(round)
        settings = { scale = round < 3 and round or 0.5, bias = round == 4 and gpu.ones(1):eval() or nil }
        transform = round < 5 and gpu.sqrt or function(v) return v * v end
        return arrays({ 3 + round // 2, dtype = round == 2 and "f32" or "f64" })(round)
      end, { rounds = 5, tolerance = 1e-6 })
    end)

    it("compile once more, at most, for changed numbers and trip counts", function()
      local relax = gpu.compile(function(x, rate, steps, row)
        for _ = 1, steps do
          x = x + rate * x[row]
        end
        return x
      end)
      local x = gpu.ones({ 4, 3 }):eval()
      relax(x, 0.5, 2, 1)
      relax(x, 0.25, 3, 2)
      local results = {}
      same({ 0, 3 }, { helpers.count(function()
        results = { relax(x, 1.0, 4, 3), relax(x, 0.0, 100000, 4), relax(x, 2.0, 0, 1) }
      end) })
      same({ 16.0, 1.0, 1.0 }, { results[1]:get(1, 1), results[2]:get(2, 2), results[3]:get(3, 3) })
    end)

    it("need no more arrays than are alive at once", function()
      local x = gpu.ones(4096):eval()
      collectgarbage()
      local chain = gpu.compile(function(v)
        for _ = 1, 50 do
          v = v / v:sum()
          v = v / v:max()
        end
        return v
      end)
      local before = gpu.stats().bytes_in_use
      local result = chain(x)
      same(4096 * 8, gpu.stats().bytes_in_use - before)
      same(1.0, result[1])
    end)
  end)

  describe("an error in a compiled function", function()
    local function fails_alike(fn, make_arguments, text)
      local _, results = agrees(fn, make_arguments, { strict = true })
      assert.is_false(results[1])
      assert.matches(text, type(results[2]) == "table" and results[2].text or results[2])
    end

    it("has the plain call's line, and leaves its state", function()
      fails_alike(function(x, state)
        for i = 1, 100 do
          x:assign(x + 1)
          state.trips = i
          state.sum = x:get(i)
        end
      end, function(round) return arrays({ 40 })(round), {} end, "compile_spec.lua:%d+: gpufunc: .*41")
    end)

    it("is ruled out by the host if it depends only on arguments and captured numbers", function()
      local limit, x = 10, gpu.zeros(5):eval()
      local add = gpu.compile(function(amount)
        x:assign(x + amount)
        if amount > limit then error(amount > 2 * limit and "far too much" or "too much", 0) end
      end)
      add(1)
      add(2)
      same({ "kernel" }, compiled.kinds_of_work(add, 3))
      limit = 3.5
      same({ false, "too much" }, { pcall(add, 4) })
      same({ false, "far too much" }, { pcall(add, 8) })
      add(1)
      same(19.0, x[5])
    end)

    it("is raised by error, with any value and level", function()
      local function grow(x, how)
        while true do
          x:assign(x * 2)
          if x:max() > 1e6 then error(how == 1 and { text = "a table" } or ("%.3f is large"):format(x[1]), how) end
        end
      end
      fails_alike(grow, arrays({ 5 }, 1), "a table")
      fails_alike(grow, arrays({ 5 }, 0), "^[%d.]+ is large")
      if not jit then fails_alike(grow, arrays({ 5 }, 2), "is large") end -- on LuaJIT, level 2 is gpu.compile's own
    end)

    it("is raised for shapes, read-only arrays and freed ones", function()
      fails_alike(function(x, y)
        x[1] = 7
        return x + y
      end, arrays({ 3 }, { 4 }), "do not broadcast")
      fails_alike(function(x) x[1] = x[2] + 1 end, function() return gpu.ones(3):broadcast_to({ 2, 3 }) end,
        "read%-only")
      fails_alike(function(x, y)
        y[1] = 3
        return x + 1
      end, function()
        local x = gpu.ones(3)
        x:free()
        return x, gpu.ones(2)
      end, "freed")
    end)

    it("comes from an element when the plain call's would", function()
      agrees(function(x, y)
        y:assign(y + 1)
        return x:map(function(v) return v < 1.4 and v or error("too large") end):sum()
      end, arrays({ 100 }, { 3 }))
    end)

    it("can be an interruption, which undoes the call", function()
      local x = gpu.zeros(100):eval()
      local endless = gpu.compile(function(v)
        while v[1] >= 0 do v:assign(v + 1) end
      end)
      local started = os.time()
      debug.sethook(function() if os.time() > started + 1 then error("stopped", 0) end end, "", 1000)
      local ok, why = pcall(endless, x)
      debug.sethook()
      same({ false, "stopped" }, { ok, why })
      same(0.0, x:max() - x:min())
    end)

    it("can be Ctrl-C, in a whole function or in one loop", function()
      for _, start in ipairs({ "function() end", "os.time" }) do
        assert.matches("^false\t.*interrupted!", helpers.run_lua([[
          local gpu = require("gpufunc")
          local spin = gpu.compile(function(x, start)
            start()
            while x[1] >= 0 do x = x + 1 end
          end)
          spin(gpu.full(5, -1.0), ]] .. start .. [[)
          local _ <close> = io.popen("sleep 0.5; kill -INT $PPID")
          print(pcall(spin, gpu.zeros(5), ]] .. start .. "))"))
      end
    end)
  end)

  describe("a function that cannot be one kernel", function()
    local function logged(x, steps, lines)
      local total = 0.0
      for step = 1, steps do
        x = x * 0.99 + x:roll(1) * 0.01
        total = total + x[1]
        if step % 100 == 0 then lines[#lines + 1] = ("%d: %.6f"):format(step, os.difftime(step, 0) + total) end
      end
      return x, total
    end

    it("runs the trips between its host calls as kernels", function()
      local schedules = agrees(logged, function(round) return arrays({ 50 })(round), 450, {} end)
      assert.is_true(compiled.count_programs(schedules) >= 5 and #schedules < 40, table.concat(schedules, " "))
    end)

    it("runs its inner loops as kernels, beside sorts and scans", function()
      local schedules = agrees(function(x)
        local count = 0
        local function note() count = count + 1 end
        for _ = 1, 3 do
          x = x:sort():cumprod(1)
          local change = math.huge
          while change > 1e-3 do
            local before = x
            x = (x + x:roll(1) + x:roll(-1)) / 3
            change = gpu.abs(x - before):max()
            note()
          end
        end
        return x, count
      end, arrays({ 16 }), { strict = true, tolerance = 1e-9 })
      assert.is_true(compiled.count_programs(schedules) >= 3 and #schedules < 100, table.concat(schedules, " "))
    end)

    it("is right for loops of every form", function()
      agrees(function(x)
        local seen = { os.time() > 0 }
        for i = 100, 1, -7 do x = x + i end
        for a = 0, 1, 0.125 do x = x + a end
        for i = 1, 30 do
          x = x +
            x:roll(1) *
            0.001
          if i == 25 then break end
          seen[2] = i + 0.5
        end
        local n = 0
        ::again::
        n, x = n + 1, x * 0.9
        if n < 40 then goto again end
        for i = 1, 5 do for j = 1, 6 do x[j] = x[j] + i end end
        for i = math.maxinteger - 9, math.maxinteger do x = x + i % 3 end
        for _, scale in ipairs({ 1, 2, 3 }) do
          repeat
            local y = x * 0.5
            x = y + scale
          until y:max() < scale + 0.01
        end
        while true do
          x = x + 1
          if x[1] > 100 then return x, seen, n end
        end
      end, arrays({ 8 }))
    end)

    it("can yield, and leaves no hook behind", function()
      local stepper = coroutine.wrap(gpu.compile(function(x)
        for _ = 1, 2 do
          for _ = 1, 20 do x = x + 1 end
          coroutine.yield(x[1])
        end
      end))
      same({ 20.0, 40.0 }, { stepper(gpu.zeros(3)), (stepper()) })
      gpu.compile(logged)(gpu.ones(3), 150, {})
      for _ = 1, 100 do
        gpu.ones(1)
      end
      assert.is_nil(debug.gethook())
    end)

    it("raises under strict, at the line of the host's function", function()
      for _, call in ipairs({ "print(x)", "io.stdout:write('')", "x = x:sort() os.time()",
        "if x[1] > 0 then print() end" }) do
        local fn = helpers.chunk("return function(x)\n x = x + 1\n " .. call .. "\n return x end")
        helpers.raises(function() gpu.compile(fn, { strict = true })(gpu.ones(2)) end, "chunk:3:", "cannot compile")
      end
      same({ 1.0, 2.0 }, gpu.compile(function(x) return x:sort() end, { strict = true })(gpu.array({ 2.0, 1.0 })))
      assert.is_number(os.time())
    end)
  end)

  describe("gpu.compile", function()
    it("nests, and works inside a mapped function and without arrays", function()
      local double = gpu.compile(function(x) return x * 2 end)
      is_one_kernel(function(x) return double(double(x)) + x:map(double) end, arrays({ 5 }))
      same(42, double(21))
      same(3.0, gpu.compile(math.sqrt)(9))
    end)

    it("checks its arguments", function()
      helpers.raises(function() gpu.compile(3) end, "must be a function")
      helpers.raises(function() gpu.compile(print, { static = true }) end, "static")
      helpers.raises(function() gpu.compile(print, { strict = 1 }) end, "true or false")
    end)
  end)
end)
