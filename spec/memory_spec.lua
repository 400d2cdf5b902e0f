local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises
local MIB = 1 << 20

local function in_use() return gpu.stats().bytes_in_use end

local function settled()
  collectgarbage()
  collectgarbage()
  return in_use()
end

helpers.each_device(function(device)
  describe("memory", function()
    it("goes back to the pool on free, on close and on collection", function()
      local before = settled()
      local x = gpu.empty(MIB, "u8")
      assert.is_true(in_use() >= before + MIB)
      x:free()
      x:free()
      do
        local _ <close> = gpu.empty(MIB, "u8")
      end
      assert.are.equal(before, in_use())
      assert.is_true(gpu.stats().bytes_pooled >= MIB)
      gpu.empty(MIB, "u8")
      assert.are.equal(before, settled())
    end)

    it("outlives a freed handle for the views and expressions that need it", function()
      local x = gpu.array({ 1, 2 })
      local view, sum = x:slice(1, 2, 2), x + 1
      x:free()
      same({ { 2 }, { 2, 3 } }, { view, sum })
      for _, use in ipairs({ x.totable, x.copy, x.eval, gpu.sin, function(a) return a.shape end }) do
        raises(function() use(x) end, "freed")
      end
      assert.matches("freed", tostring(x))
    end)

    for _, mode in ipairs(jit and { "restart" } or { "incremental", "generational" }) do
      it("is reclaimed without calling the collector, after collectgarbage('" .. mode .. "')", function()
        helpers.run_lua(([[
          collectgarbage(%q)
          local gpu = require("gpufunc")
          local peak = 0
          for _ = 1, 10 * %d // (64 << 20) do
            gpu.empty(64 << 20, "u8")
            peak = math.max(peak, gpu.stats().bytes_in_use)
          end
          assert(peak <= 512 << 20, peak)
          local u = gpu.ones(16)
          for _ = 1, %d do
            u:assign(u * 1 + 0)
            assert(collectgarbage("count") < 8192)
          end
        ]]):format(mode, helpers.memory_of(device), helpers.long_run // 2))
      end)
    end

    it("is collected beside a kernel, and not while the device waits for one", function()
      if device == "cpu" then return pending("the CPU has no queue") end
      local output = helpers.run_lua([[
        local gpu = require("gpufunc")
        local peak, first, second = 0, 0, 0
        local function collects()
          local before = gpu.stats().bytes_in_use
          gpu.empty(16 << 20, "u8")
          peak = math.max(peak, gpu.stats().bytes_in_use)
          return gpu.stats().bytes_in_use < before and 1 or 0
        end
        for round = 1, 600 do
          gpu.synchronize()
          first = first + collects()
          if round <= 300 then second = second + collects() end
          if round == 300 then print(first, second) end
        end
        print(peak >> 20)]])
      local first, second, peak = output:match("(%d+)%s+(%d+)%s+(%d+)")
      assert.is_true(tonumber(second) > 4 * tonumber(first) and tonumber(peak) <= 512, output)
    end)

    it("raises when there cannot be enough, and goes on working", function()
      raises(function() gpu.zeros(1 << 50) end, "memory")
      local huge = gpu.ones(1):broadcast_to(1 << 50) + 1
      raises(function() huge:eval() end, "memory")
      raises(function() huge:tobytes() end, "memory")
      same({ 3.0 }, huge:slice(1, 1, 1) + 1)
    end)

    it("is not copied whole to write one row that an expression reads", function()
      local m = gpu.ones({ 512, 512 })
      local before = settled()
      local earlier = m[1] + 1
      for i = 1, 8 do
        m[i]:assign(m[i] * 3)
        assert.is_true(in_use() < before + MIB)
      end
      same({ 2.0, 3.0, 1.0 }, { earlier[1], m[8][1], m[9][1] })
    end)

    local rule = { 2, 3, 1 }
    local lookup = gpu.func(function(v) return rule[v] end)
    local recurrences = {
      ["a function that can fail"] = function(m, i) m[i] = lookup(m[i - 1]) end,
      ["a function that loops"] = function(m, i)
        m[i] = gpu.func("function(v) v = v + 1 while v > 3 do v = v - 3 end return v end")(m[i - 1])
      end,
      ["take"] = function(m, i) m[i] = m[i - 1]:take(gpu.arange(200, 1, -1)) % 3 + 1 end,
      ["columns"] = function(m, i) m:select(2, i):assign(lookup(m:select(2, i - 1))) end,
    }
    for _, name in ipairs(helpers.sorted_keys(recurrences)) do
      it("is not copied at each step of a recurrence with " .. name, function()
        local m, kept = gpu.ones({ 200, 200 }, "i64"), {}
        local before = settled()
        collectgarbage("stop") -- so that every copy is counted
        local _ <close> = setmetatable({}, { __close = function() collectgarbage("restart") end })
        for i = 2, 200 do
          recurrences[name](m, i)
          kept[i] = lookup(m[200])
        end
        assert.is_true(in_use() - before < 10 * 8 * m.size)
        same({ 199 % 3 + 1, 2 }, { m:get(200, 200), kept[2][200] })
      end)
    end

    local steps = {
      ["written whole"] = function(field) return field:apply("x + 1") end,
      ["written in halves"] = function(field)
        field:slice(1, 1, 64):apply("x + 1")
        field:slice(1, 65, 128):apply("x + 1")
        return field
      end,
      ["replaced"] = function(field) return field:map("x + 1") end,
      ["replaced by an expression"] = function(field) return field + gpu.ones(field.shape) end,
    }
    local probes = {
      function(field) return field[64]:slice(1, 1, 4) * 2 end,
      function(field) return field:select(2, 7):slice(1, 1, 128, 32) * 2 end,
      function(field) return field:take({ 1, 200, 9000, 16000 }) * 2 end,
      function(field) return (field * 2)[3]:slice(1, 1, 4) + 0 end,
    }
    for _, name in ipairs(helpers.sorted_keys(steps)) do
      it("of a field that is " .. name .. " is not kept by small expressions", function()
        for _, probe in ipairs(probes) do
          local before, field, kept = settled(), gpu.ones({ 128, 128 }), {}
          local compiles = helpers.compiles(function()
            for step = 1, 200 do
              field = steps[name](field)
              kept[step] = probe(field)
            end
            field:eval()
            assert.is_true(settled() - before < 6 * 8 * field.size, settled() - before)
          end)
          assert.is_true(compiles <= 12, compiles)
          for step, four in ipairs(kept) do
            same(2.0 * (step + 1), four[4])
          end
        end
      end)
    end

    it("is given up without raising the error of an expression that nobody reads", function()
      local m = gpu.zeros({ 128, 128 }, "i64")
      local quotient = 1 // m:select(2, 1)
      m[1]:fill(1)
      gpu.synchronize()
      local used = (quotient + 1):eval()
      raises(gpu.synchronize, "division by zero", "element 1")
      raises(function() used:totable() end, "division by zero", "element 1")
    end)

    it("survives finalizers that use and free arrays, to the state's end", function()
      local output = helpers.run_lua([[
        local gpu
        local function on_collection(finalizer)
          if not newproxy then return setmetatable({}, { __gc = finalizer }) end
          local proxy = newproxy(true) -- LuaJIT finalizes no tables
          getmetatable(proxy).__gc = finalizer
          return proxy
        end
        FIRST = on_collection(function() print(pcall(gpu.zeros, 1)) end)
        gpu = require("gpufunc")
        for _ = 1, 3000 do
          local x = gpu.array({ { 1, 2 } })
          on_collection(function() x:free() end)
          for _ = 1, 5 do
            local fine, result = pcall(function() return (x:transpose() + 1)[2][1] end)
            assert(fine and result == 3 or result:find("freed"), result)
          end
        end
        KEPT = gpu.idiv(gpu.array({ 1 }, "i64"), 0)
      ]])
      assert.matches("gpufunc: the Lua state is closing", output)
    end)
  end)
end)
