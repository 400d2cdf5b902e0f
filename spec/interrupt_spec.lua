local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

-- From 0 this never ends.
local function collatz(n)
  local count = 0
  while n ~= 1 do n, count = n % 2 == 0 and n // 2 or 3 * n + 1, count + 1 end
  return count
end

local function mix(state, i) return (state * 31 + i) % 1000003 end

local function churn(n)
  local state = 1
  for i = 1, n do state = mix(state, i) end
  return state
end

-- Hooks fire in this file's own code too, so these act only in the instructions that a wait runs.
local function with_hook(hook, mask, count, action)
  local function outer()
    if debug.getinfo(2, "S").source == "=gpufunc" then hook() end
  end
  debug.sethook(outer, mask, count)
  local results = table.pack(pcall(action))
  debug.sethook()
  return table.unpack(results, 1, results.n)
end

local STOP = {}

local function stops(action, mask, count)
  local ok, why = with_hook(function() error(STOP) end, mask or "", count or 100, action)
  assert.is_false(ok)
  assert.are.equal(STOP, why)
  same({ 111 }, gpu.array({ 27 }):map(collatz))
end

local function polls(fn, ...) return gpu.func(fn):source(...):find("gf_must_stop") ~= nil end

-- OpenCL can stop a kernel only on a CPU.
local function can_stop(device)
  if not device:find("^opencl") then return true end
  for _, each in ipairs(gpu.devices()) do
    if each.name == device then return each.description:find("Portable Computing Language") ~= nil end
  end
end

describe("a running function", function()
  helpers.each_device(function(device)
    if not can_stop(device) then return end

    local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
    local huge = 1 << 52

    -- Each gives the interpreter's answer for its first argument, and runs for years on its second.
    for name, case in pairs({
      ["a while loop"] = { collatz, 27, 0 },
      ["a repeat loop over floats"] = { function(x)
        local count = 0
        repeat x, count = x * 0.5, count + 1 until x < 1
        return count
      end, 1e300, math.huge },
      ["a goto loop with two ways in"] = { function(n)
        local count = 0
        if n % 2 == 0 then goto middle end
        ::top:: n = n - 2
        ::middle:: count = count + 1
        if n > 1 or n < 0 then goto top end
        return count
      end, 1000001, -4 },
      ["recursion"] = { fibonacci, 22, 60 },
      ["a for loop whose limit is data"] = { churn, 100003, huge },
      ["a for loop that counts down"] = { function(n)
        local state = 1
        for i = n, -3, -1 do state = mix(state, i) end
        return state
      end, 100003, huge },
      ["a for loop that ends at the largest integer #integers"] = { function(n)
        local state = 1
        for i = math.maxinteger - n, math.maxinteger do state = mix(state, i) end
        return state
      end, 20001, huge },
      ["a for loop whose step is data"] = { function(step)
        local state = 1
        for i = 1, 4503599627370496, step do state = mix(state, i) end
        return state
      end, 1 << 37, 1 },
      ["a for loop whose float counter stalls"] = { function(x)
        local count = 0
        for _ = x, x + 1000 do count = count + 1 end
        return count
      end, 0.5, 1e30 },
      ["a loop with a huge constant bound"] = { function(n)
        local state = 1
        for i = 1, 4503599627370496 do
          state = mix(state, i)
          if i == n then break end
        end
        return state
      end, 1001, 0 },
      ["a loop with a huge captured bound"] = { function(n)
        local state = 1
        for i = 1, huge do
          state = mix(state, i)
          if i == n then break end
        end
        return state
      end, 1001, 0 },
      ["a counter that wraps past its limit #integers"] = { function(limit)
        local i, state = math.maxinteger - 100, 1
        while i <= limit do i, state = i + 1, mix(state, i) end
        return state
      end, math.maxinteger - 1, math.maxinteger },
      ["nested loops that are each short"] = { function(n)
        local state = 1
        for i = 1, 30000 do
          for j = 1, 30000 do
            for k = 1, 30000 do state = mix(state, i + j * k) end
            if j == n then return state end
          end
        end
        return state
      end, 5, 0 },
      ["general code"] = { function(n)
        local text = ""
        while #text ~= n do text = #text < 50 and text .. "x" or "" end
        return #text
      end, 40, -1 },
      ["a loop that fills a list"] = { function(n)
        local list, at = { 0, 0, 0, 0 }, 0
        while at ~= n do list[at % 4 + 1], at = at, (at + 1) % 5000 end
        return list[n % 4 + 1]
      end, 4001, -1 },
    }) do
      it("is stopped by a hook in " .. name, function()
        local fn, ending, endless = table.unpack(case)
        helpers.agrees(fn, { { ending, ending } })
        local x, result = gpu.array({ ending, endless }), nil
        stops(function()
          result = x:map(fn)
          return result[1]
        end)
        if result then raises(function() return result[1] end, "interrupted") end
        gpu.synchronize()
      end)
    end

    it("is stopped on all its threads and lanes", function()
      local x = gpu.full(300000, math.huge, "f32")
      stops(function()
        return x:map(function(v)
          while v > 1 do v = v * 0.5 end
          return v
        end):sum()
      end)
    end)

    it("is stopped when only another thread's element is endless", function()
      local x = gpu.full(300000, 7)
      x[300000] = 0
      stops(function() return x:map(collatz)[1] end)
    end)

    it("is stopped when it reads arrays in strips", function()
      local values = gpu.arange(1, 4099, 1)
      local function total(rounds)
        local sum = 0
        for round = 1, rounds do
          for j = 1, #values do sum = sum + (values[j] ~ round) end
        end
        return sum
      end
      local expected = 0
      for round = 1, 70 do
        for j = 1, 4099 do expected = expected + (j ~ round) end
      end
      same({ expected }, gpu.array({ 70 }):map(total))
      stops(function() return gpu.array({ huge }):map(total)[1] end)
    end)

    it("is stopped in kernels, stencils, deferred calls, reduce and scan", function()
      local x, f = gpu.array({ 0, 0, 0, 0 }), gpu.func(collatz)
      local function combine(a, b) return a + b + (b == 7 and collatz(b - 7) or 0) end
      stops(function()
        gpu.kernel(function(i, a) a[i] = collatz(a[i]) end):launch(4, x)
        gpu.synchronize()
      end)
      raises(function() return x[1] end, "interrupted")
      stops(function()
        return x:stencil(function(at) return collatz(at(0) + at(1)) end, { boundary = "periodic" })[1]
      end)
      stops(function() return (f(x) + 1):sum() end)
      stops(function() return (x + 7):reduce(combine, 0) end)
      stops(function() return (x + 7):scan(combine, 0)[4] end)
      stops(function() return f(gpu.zeros(1000000, "i64")):reduce(mix, 0) end)
    end)

    it("leaves each element of an apply either done or as it was, and says so once", function()
      local x = gpu.array({ 27, 0, -1, 6 })
      stops(function()
        x:apply(collatz)
        gpu.synchronize()
      end)
      raises(function() return x:totable() end, "interrupted")
      local values = x:totable()
      same({ 111, 0, -1 }, { table.unpack(values, 1, 3) })
      assert.is_true(values[4] == 6 or values[4] == 8)
    end)

    it("leaves an array whose computing was stopped unreadable, and earlier results good", function()
      local f = gpu.func(collatz)
      local before, stopped = gpu.array({ 6 }):map(collatz), f(gpu.array({ 6, 0 }))
      stops(function() return stopped[1] end)
      for _ = 1, 2 do raises(function() return (stopped + 1)[1] end, "interrupted", "element 2") end
      same({ 8 }, before)
    end)

    it("is stopped while a loop in Lua fills the queue", function()
      local x = gpu.array({ 0 })
      stops(function()
        while true do x:map(collatz) end
      end)
      gpu.synchronize()
    end)

    it("is stopped by a line hook, by a budget, and inside a coroutine", function()
      local x = gpu.array({ 0 })
      local function read() return x:map(collatz)[1] end
      stops(read, "l", 0)
      stops(read, "", 1000000)
      stops(coroutine.wrap(read))
      coroutine.wrap(stops)(read)
    end)

    it("is neither stopped nor changed by a hook that returns, or that tries to use arrays #compiled", function()
      local x, garbage = gpu.array({ 1 }), { gpu.zeros(8) }
      local calls, refusals = 0, {}
      local function hook()
        calls = calls + 1
        table.remove(garbage)
        collectgarbage()
        refusals[1] = select(2, pcall(x.free, x))
        return x:sum()
      end
      local n = 1 << 20
      while calls < 2 do
        n = n * 2
        x[1] = n
        local ok, result = with_hook(hook, "", 100, function() return x:map(churn)[1] end)
        assert.is_true(ok)
        same(x:map(churn)[1], result)
      end
      assert.matches("gpufunc: a hook cannot use arrays", refusals[1])
    end)

    it("is stopped by one Ctrl-C, and the program goes on", function()
      assert.matches("^false\t[^\n]*interrupted!\n111\n$", helpers.run_lua([[
        local gpu = require("gpufunc")
        local function f(n)
          local count = 0
          while n ~= 1 do n, count = n % 2 == 0 and n // 2 or 3 * n + 1, count + 1 end
          return count
        end
        local endless, ending = gpu.array({ 0 }), gpu.array({ 27 })
        assert(ending:map(f)[1] == 111)
        print(pcall(function()
          local _ <close> = io.popen("sleep 0.3; kill -INT $PPID")
          return endless:map(f)[1]
        end))
        print(ending:map(f)[1])]]))
    end)

    it("is stopped by a hook while the state closes, or by one that exits", function()
      local start = [[
        local gpu = require("gpufunc")
        local x = gpu.array({ 0 })
        local f = gpu.func("function(n) while n ~= 1 do n = n * n end return n end")
        local function hook(action)
          debug.sethook(function()
            local source = debug.getinfo(2, "S").source
            if source == "=gpufunc" or source == "=[C]" then action() end
          end, "", 100)
        end
      ]]
      assert.matches("done", helpers.run_lua(start .. 'hook(error) pcall(x.map, x, f) print("done")'))
      assert.matches("done",
        helpers.run_lua(start .. 'hook(function() print("done") os.exit(true, true) end) print(x:map(f)[1])'))
    end)

    it("never leaves a library function's result unfinished", function()
      local bins, weights = gpu.full(100000, 2), gpu.ones(100000, "f32")
      local endless, counts = gpu.func(collatz)(gpu.array({ 0 })), nil
      bins:bincount(2, weights):eval()
      stops(function()
        if device ~= "cpu" then endless:eval() end
        counts = bins:bincount(2, weights):eval()
        return endless[1]
      end)
      if counts then same({ 0.0, 100000.0 }, counts) end
    end)

    it("polls only where no bound shows that it ends soon", function()
      local x, steps = gpu.zeros(1000), 256
      local function escapes(c)
        local z, count = 0, 0
        while z * z < 4 and count < steps do z, count = z * z + c, count + 1 end
        return count
      end
      local function triangle(c)
        for i = steps, 1, -1 do
          for j = i + 1, steps do c = c * 0.5 + j end
        end
        return c
      end
      assert.is_false(polls(escapes, x))
      assert.is_false(polls(triangle, x))
      assert.is_false(polls(churn, gpu.zeros(1000, "u8")))
      assert.is_true(polls(churn, gpu.zeros(1000, "i64")))
      steps = 1 << 29
      assert.is_true(polls(escapes, x))
      assert.is_true(polls(triangle, x))
    end)
  end)
end)
