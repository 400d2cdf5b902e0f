-- What gpu.grad promises, beyond the derivative of each operation. Expected values come from calculus.
local gpu = require("gpufunc")
local gradients = require("spec.support.gradients")
local helpers = require("spec.support.helpers")
local linalg = require("gpufunc.linalg")

local close, raises = helpers.close, helpers.raises

local function squares(x) return (x * x):sum() end

helpers.each_device(function()
  describe("a gradient", function()
    it("has its argument's structure, metatables and dtypes", function()
      local Net = { __index = { scale = function(self) return self.gain * 2 end } }
      local net = setmetatable({ layers = { gpu.ones({ 2, 2 }, "f32"), gpu.ones(3, "bf16") }, gain = 3, name = "net",
        counts = gpu.arange(1, 3), unused = gpu.ones(2, "f16"), idle = 1.5 }, Net)
      local value, slopes, extra = gpu.value_and_grad(function(_, p)
        return (squares(p.layers[1]) + (p.layers[2] * p.counts):sum()) * p:scale(), p.name
      end, 2)(nil, net)
      assert.same({ 60.0, "net", Net, 20.0, 0.0 }, { value, extra, getmetatable(slopes), slopes.gain, slopes.idle })
      assert.same({ "f32", "bf16", "f16" }, { slopes.layers[1].dtype, slopes.layers[2].dtype, slopes.unused.dtype })
      assert.same({ { { 12, 12 }, { 12, 12 } }, { 6, 12, 18 } }, gradients.as_tables(slopes.layers))
      assert.same({ 0, 0 }, slopes.unused:totable())
      assert.is_nil(rawget(slopes, "counts") or rawget(slopes, "name"))
    end)

    it("is in one argument, even where another or a capture is the same array", function()
      local x = gpu.array({ 1.0, 2.0 })
      assert.same({ 1, 4 }, gpu.grad(function(a, b) return (a * b * x):sum() end)(x, x):totable())
      assert.same({ 0, 0 }, gpu.grad(function() return 7 end)(x):totable())
      assert.is_nil(gpu.grad(function(n) return n:sum() end)(gpu.arange(1, 3)))
    end)

    it("takes 0-d results, views and empty arrays", function()
      local x = gpu.arange(1, 6, "f64"):reshape({ 2, 3 })
      local value, slopes = gpu.value_and_grad(function(v) return gpu.matmul(v, v) end)(x[{ {}, 2 }])
      assert.same({ 0, 29, { 4, 10 } }, { value.ndim, value:item(), slopes:totable() })
      assert.same({ { 2, 8 }, { 4, 10 }, { 6, 12 } }, gpu.grad(squares)(x:transpose()):totable())
      assert.same({ { 2, 4, 6 }, { 2, 4, 6 } }, gpu.grad(squares)(x[1]:broadcast_to({ 2, 3 })):totable())
      assert.same({ 0, 3 }, gpu.grad(function(e) return squares(gpu.concat({ e, x })) + e:prod() end)(gpu.zeros({ 0,
        3 })).shape)
    end)

    it("gives each leaf an array of its own", function()
      local slopes = gpu.grad(function(p) return (p[1] + p[2]):sum() end)({ gpu.ones(2), gpu.ones(2) })
      slopes[1]:fill(5)
      assert.same({ 1, 1 }, slopes[2]:totable())
    end)

    it("shares no writes with its argument, or with what the function keeps", function()
      local x, kept = gpu.array({ 1.0, 2.0 }), nil
      gpu.grad(function(v) kept = v return v:sum() end)(x)
      local detached = gpu.detach(x)
      x[1], kept[2] = 5, 7
      assert.same({ { 5, 2 }, { 1, 7 }, { 1, 2 } }, gradients.as_tables({ x, kept, detached }))
      detached = gpu.detach(x)
      detached:fill(0)
      assert.same({ 5, 2 }, x:totable())
    end)

    it("of a large map sums for broadcast operands in the same pass #compiled", function()
      local nest = { gradients.random({ 40, 30, 30 }), gradients.random({ 30, 1 }), gradients.random({ 1, 30, 1 }) }
      local function loss(p) return p[1]:map(function(v, a, b) return math.sin(v * a + b) end, p[2], p[3]):sum() end
      gradients.check(loss, nest)
      gradients.check(function(p) return ((p[1] + p[2]) ^ 2):sum() end, nest)
      local reductions = 0
      for _, name in ipairs(helpers.schedules(function() gpu.grad(loss)(nest) end)) do
        reductions = reductions + (name:find("^reduce") and 1 or 0)
      end
      -- OpenCL combines a sum's parts in a launch of their own.
      assert.is_true(reductions >= 2 and reductions <= (gpu.device():find("^opencl") and 4 or 2))
    end)

    it("gives ties to the first, and nothing to what is not chosen", function()
      local x = gpu.array({ 0.0, 3.0, 3.0, -1.0 })
      assert.same({ 0, 1, 0, 0 }, gpu.grad(x.max)(x):totable())
      assert.same({ 0, 0.5, 0.5, 0 }, gpu.grad(function(v) return gpu.where(v:gt(0), gpu.sqrt(v),
        0):sum() * 3 ^ 0.5 end)(x)
        :astype("f32"):totable())
      assert.same({ -9, 0, 0, 0 }, gpu.grad(x.prod)(x):totable())
      assert.same({ 0, 0 }, gpu.grad(linalg.norm)(gpu.zeros(2)):totable())
    end)

    it("of a determinant is right for a singular matrix", function()
      if not helpers.has_library("OpenBLAS") then return pending("needs OpenBLAS") end
      close({ { 4, -2 }, { -2, 1 } }, gpu.grad(linalg.det)(gpu.array({ { 1.0, 2.0 }, { 2.0, 4.0 } })):totable(), 1e-12)
    end)

    it("sees captures and arrays as they were when they were used", function()
      local slopes = gpu.grad(function(x)
        local k, w = 2.0, gpu.array({ 3.0, 4.0 })
        local function scaled(v) return v * v * k end
        local y = x:map(scaled) * w
        k = 100.0
        w:fill(0)
        w:free()
        return y:sum()
      end)(gpu.ones(2))
      assert.same({ 12, 16 }, slopes:totable())
    end)

    it("lets the function write to its argument, as a plain call does", function()
      local state = { x = gpu.array({ 1.0, 2.0 }) }
      local slopes = gpu.grad(function(p)
        p.x[1] = p.x[2] * 3
        p.loss = squares(p.x)
        return p.loss
      end)(state)
      assert.same({ { 0, 40 }, { 6, 2 }, 40.0 }, { slopes.x:totable(), state.x:totable(), state.loss })
    end)

    it("stops at gpu.detach", function()
      local slopes = gpu.grad(function(p)
        local fixed = gpu.detach(p)
        return (p.x * fixed.x):sum() * fixed.s + p.s * gpu.detach(p.x:sum())
      end)({ x = gpu.array({ 1.0, 2.0 }), s = 3.0 })
      assert.same({ x = { 3, 6 }, s = 3 }, gradients.as_tables(slopes))
    end)
  end)

  describe("a Lua number with a derivative", function()
    local function slope_of(fn, at) return gpu.grad(function(x) return fn(x:sum()) end)(gpu.full(1, at))[1] end

    it("is a number to every test", function()
      local sqrt, seen = math.sqrt, nil
      close(0.25, slope_of(function(s)
        local nan, two = s * 0 / 0, sqrt(s)
        local same = nan
        seen = { type(s), math.type(s), s == 4, 4.0 ~= s, two == s / 2, nan ~= nan, nan == same, rawequal(s, 4), s < 5,
          tostring(s), s .. "", ("%.1f %d"):format(s, s), ({ "a", "b" })[two], math.floor(s),
            table.concat({ s, 1 }, " "),
          s | 1, select(2, pcall(helpers.has_integers and math.tointeger or math.ceil, s)) }
        for _ = 1, two do seen[#seen + 1] = "trip" end
        return two
      end, 4.0))
      local four = tostring(4.0)
      assert.same({ "number", math.type(4.0), true, false, true, true, false, true, true, four, four, "4.0 4", "b", 4,
        four .. " 1", 5, 4, "trip", "trip" }, seen)
    end)

    it("passes through tables, varargs, pcall, sorts, metamethods and coroutines", function()
      local doubler = coroutine.wrap(function(v)
        while true do v = coroutine.yield(v == 3 and 2 * v or 0) end
      end)
      local Scaled = { __mul = function(a, b) return a * b.by end }
      assert.equal(3 * 2 + 2 * 3 + 5, slope_of(function(s)
        local list = table.pack(select(2, pcall(function(...) return ... end, s * s, 1.0, s)))
        table.sort(list)
        table.insert(list, doubler(s))
        return 3 * table.remove(list) + list[3] + s * setmetatable({ by = 5 }, Scaled)
      end, 3.0))
    end)

    it("is left nowhere once the gradient is taken", function()
      local history, last, getter = {}, nil, nil
      local function run(x)
        local loss = squares(x)
        history[1], last, getter = loss, loss + 1, function() return loss end
        table.insert(history, { 2 * loss })
        rawset(history, "rows", x:totable())
        return loss, { loss = loss }
      end
      local _, _, extra = gpu.value_and_grad(run)(gpu.ones(2))
      assert.same({ { 2.0, { 4.0 }, rows = { 1.0, 1.0 } }, 3.0, 2.0, { loss = 2.0 } },
        { history, last, getter(), extra })
      local _, thrown = pcall(gpu.grad(function(x) error({ run(3 * x) }) end), gpu.ones(2))
      assert.same({ 18.0, 18.0 }, { history[1], thrown[1] })
      assert.is_nil(debug.gethook())
    end)

    it("can count, index and size", function()
      local slopes = gpu.grad(function(p)
        local sum = gpu.zeros(p.n):sum()
        for i = 1, p.n do sum = sum + p.x[i] * p.x[p.n] end
        return sum
      end)({ n = 2, x = gpu.array({ 1.0, 2.0, 3.0 }) })
      assert.same({ n = 0, x = { 2, 5, 0 } }, gradients.as_tables(slopes))
    end)

    it("is found in a long list that a function indexes", function()
      local list = helpers.list(300, function(i) return i + 0.5 end)
      local slopes = gpu.grad(function(w) return gpu.arange(2, 300,
        2):map(function(i) return w[i] * i end):sum() end)(list)
      assert.same(helpers.list(300, function(i) return i % 2 == 0 and i or 0 end), slopes)
    end)

    it("raises where its derivative would be lost", function()
      local path = helpers.temp_dir() .. "/x.npy"
      for expected, fn in pairs({
        ["in a string"] = function(x) return tonumber(tostring(x[1])) end,
        ["in string.pack"] = helpers.has_integers
          and function(x) return (string.unpack("d", string.pack("d", x[1]))) end or nil,
        ["x:tobytes would lose"] = function(x) return gpu.frombytes(x:tobytes(), { 2 }):sum() end,
        ["loading it again"] = function(x) return gpu.save(path, x), gpu.load(path) end,
        ["the start and the step"] = function(x) for v = x[1], 3 do x = x * v end end,
        ["a number with a derivative"] = function(x) return x:var({ ddof = x[1] }) end,
        ["cannot call debug.sethook"] = function(x) return x[1], debug.sethook() end,
        ["got an array of f64 and shape {2}"] = function(x) return x end,
        ["got nil"] = function() end,
      }) do
        raises(function() gpu.grad(fn)(gpu.ones(2)) end, expected)
      end
      raises(function() gpu.grad(squares)("text") end, "argument 1: a string has no derivative")
      raises(function() gpu.grad(squares, 0) end, "from 1 to 4096")
      raises(function() gpu.grad(3) end, "grad takes a function")
      assert.same({ 2, 2 }, gpu.grad(squares)(gpu.ones(2)):totable())
    end)

    it("leaves the user's hook running", function()
      local lines = 0
      local function hook() lines = lines + 1 end
      debug.sethook(hook, "l")
      local slope = gpu.grad(function(s)
        for _ = 1, 100 do
          s = s == 0 and 0 or s + 1
        end
        return s
      end)(1.0)
      local after = debug.gethook()
      debug.sethook()
      assert.same({ 1, hook, true }, { slope, after, lines > 200 })
    end)
  end)

  describe("the gradient of a kernel", function()
    local function through(body)
      local kernel = gpu.kernel(body)
      return function()
        return gpu.grad(function(x)
          local out = gpu.zeros(4)
          kernel:launch(4, out, x)
          return out:sum()
        end)(gpu.ones(4))
      end
    end

    it("is refused, with the line of the launch, unless each element is written once or added", function()
      local line = debug.getinfo(through).linedefined + 5
      local where = ("grad_spec.lua:%d: gpufunc: this kernel has no derivative"):format(line)
      raises(through(function(i, out, x) out[1] = x[i] end), where, "more than once")
      raises(through(function(i, out, x) for _ = 1, 2 do out[i] = out[i] + x[i] end end), where, "more than once")
      raises(through(function(i, out, x) gpu.atomic_max(out, 1, x[i]) end), where, "atomic_max")
      raises(through(function(i, out, x) out[i] = gpu.atomic_add(x, 1, 1) end), where, "result of an atomic")
    end)
  end)

  describe("gradients nest", function()
    it("for numbers, at any depth, and keep their variables apart", function()
      local function d(fn) return gpu.grad(fn) end
      close(-math.cos(0.7) + 24 * 0.7, d(d(d(function(x) return math.sin(x) + x ^ 4 end)))(0.7))
      assert.equal(1, d(function(x) return x * d(function(y) return x + y end)(1.0) end)(1.0))
    end)

    it("where the inner gradient is 0", function()
      local function rosenbrock(x)
        return (100 * (x[{ { 2 } }] - x[{ { 1, -2 } }] ^ 2) ^ 2 + (1 - x[{ { 1, -2 } }]) ^ 2):sum()
      end
      local row = gpu.grad(function(x) return gpu.grad(rosenbrock)(x)[1] end)(gpu.ones(2))
      assert.same({ 802, -400 }, row:totable())
    end)

    it("inside and around checkpoints", function()
      local force = gpu.checkpoint(function(x)
        return gpu.grad(gpu.checkpoint(function(y) return (y:sin() * y):sum() end))(x)
      end)
      local twice = gpu.checkpoint(function(x) return force(x * force(x)) end)
      local fn = gradients.scalar(function(list) return twice(list[1]) end)
      gradients.check(fn, { gradients.random({ 3 }) })
      gradients.check_second(fn, { gradients.random({ 3 }) })
    end)
  end)

  describe("a checkpoint", function()
    it("runs its function once, with the same draws and the captures that it had", function()
      local calls, scale, noise = 0, 2.0, nil
      local slopes = gpu.grad(function(x)
        local weight = x:sum()
        local step = gpu.checkpoint(function(v)
          calls = calls + 1
          local y = v:map(function(e) return e * scale * math.random() end)
          noise = gpu.detach(y / v)
          return y * weight
        end)
        local y = step(x)
        scale, weight = 100.0, 0.0
        return y:sum()
      end)(gpu.ones(3))
      assert.equal(1, calls)
      close((3 * noise + noise:sum()):totable(), slopes:totable())
    end)

    it("follows writes to arrays from outside it", function()
      gradients.check(gradients.scalar(function(list)
        local u, v = list[1] * 1, gpu.zeros(6)
        local steps = gpu.checkpoint(function()
          for _ = 1, 2 do
            v[{ { 2, -2 } }] = u[{ { 3 } }] * u[{ { 1, -3 } }] * list[2]
            u:assign(u + v:sin())
          end
        end)
        for _ = 1, 3 do steps() end
        return u, v
      end), { gradients.random({ 6 }), 0.5 })
    end)

    it("keeps only its inputs", function()
      local size, peak = 1 << 18, 0
      local function run(x, wrap)
        local steps = wrap(function(u)
          for _ = 1, 16 do u = u:map(function(v) return math.sin(v) end) end
          return u
        end)
        for _ = 1, 4 do x = steps(x) end
        collectgarbage()
        peak = gpu.stats().bytes_in_use
        return x:sum()
      end
      local x = gpu.ones(size)
      collectgarbage()
      local before = gpu.stats().bytes_in_use
      local plain = gpu.grad(run)(x, function(fn) return fn end)[1]
      assert.is_true(peak - before >= 63 * 8 * size)
      close(plain, gpu.grad(run)(x, gpu.checkpoint)[1])
      assert.is_true(peak - before <= 7 * 8 * size)
    end)
  end)

  describe("reverse mode inside an element", function()
    it("goes through a loop that is far longer than its tape", function()
      local trips = 200000
      local slopes = gpu.grad(function(w)
        return gpu.array({ trips, 3 }):map(function(n)
          local y = 1.0
          for i = 1, n do y = y * (1 + w[i % 2 + 1] / trips) end
          return y
        end)[1]
      end)(gpu.array({ 0.5, 1.0 }))
      local a, b = 1 + 0.5 / trips, 1 + 1 / trips
      close({ (a * b) ^ (trips // 2) / a / 2, (a * b) ^ (trips // 2) / b / 2 }, slopes:totable(), 1e-9)
    end)

    it("goes through nested loops and a table, for f:vjp and f:grad", function()
      local f = gpu.func(function(p, n)
        local state = { 0.1, 0.2, 0.3 }
        for step = 1, n do
          local k = 1
          while k <= step % 3 + 1 do
            state[k] = math.sin(state[k % 3 + 1] * p[k] + p[k + 3]) * 0.5 + state[k] * 0.5
            k = k + 1
          end
        end
        return state[1] * state[2] + state[3]
      end)
      local p = helpers.list(6, function(i) return 0.3 + i / 10 end)
      for _, n in ipairs({ 0, 2, 3000 }) do
        local count = gpu.array({ n })
        local expected = gradients.check(function(at) return f(at, count)[1] end, p)
        close(expected, f:grad()(p, n), 1e-10, 1)
        close(expected, gradients.as_tables((f:vjp(1, p, count))), 1e-10, 1)
      end
    end)

    it("goes through a long loop body, in captured arrays and in captured tables", function()
      local training, starts = require("bench.training"), gpu.linspace(-1, 1, 5, "f64")
      local weights = gradients.random({ 9, 3 })
      local function loss(at) return training.neural_odes(at, starts, 150) end
      local expected = gradients.check(loss, weights, "an array"):totable()
      starts = starts:astype("f32")
      close(expected, gpu.grad(loss)(weights:totable()), 1e-4, 1, "a table, in f32")
    end)

    it("gives the gradient of a captured array with more elements than a kernel has arguments", function()
      local gradient = gpu.grad(function(w)
        return gpu.array({ 255, 100 }):map(function(n)
          local sum = 0.0
          for i = 1, n do sum = sum + w[i] * i end
          return sum
        end):sum()
      end)(gpu.ones(255))
      assert.same(helpers.list(255, function(i) return i <= 100 and 2 * i or i end), gradient:totable())
    end)

    it("adds up a large captured array's gradient with bits that repeat", function()
      local picks, weights = gpu.randint(1, 3, 100000), gpu.randn(100000, "f32")
      local gradient = gpu.grad(function(w) return (w:take(picks) * weights):sum() end)
      local first = gradient(gpu.ones(1000, "f32"))
      assert.equal(first:tobytes(), gradient(gpu.ones(1000, "f32")):tobytes())
      close(picks:bincount(3, weights:astype("f64")):totable(), first[{ { 1, 3 } }]:totable(), 1e-7)
      local special = gpu.array({ math.huge, 1, -math.huge, math.huge, 1e-310, 1e308, -1e308 })
      helpers.same({ math.huge, 0 / 0, 1e-310, 0.0 },
        gpu.grad(function(w) return (w:take(gpu.array({ 1, 1, 2, 2, 3, 4,
          4 })) * special):sum() end)(gpu.ones(4)):totable())
    end)
  end)
end)
