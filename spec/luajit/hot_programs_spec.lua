-- gpu.compile on LuaJIT: its loops may already be machine code, and all its numbers are doubles.
local compiled = require("spec.support.compiled")
local ffi = require("ffi")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local it_in_both_modes = require("spec.support.jit_modes")

local arrays, is_one_kernel = compiled.arrays, compiled.is_one_kernel

helpers.each_device(function()
  describe("a compiled function on LuaJIT", function()
    local add_one = gpu.kernel(function(i, x) x[i] = x[i] + 1 end)

    for name, fn in pairs({
      operators = function(x)
        os.time()
        for _ = 1, 1000 do x = x + 1 end
        return x
      end,
      methods = function(x)
        os.time()
        for _ = 1, 1000 do add_one:launch(3, x) end
        return x
      end,
    }) do
      it_in_both_modes("runs a hot loop of " .. name .. " as kernels", function()
        for _ = 1, 3 do fn(gpu.zeros(3)) end
        local fast, result = gpu.compile(fn), nil
        helpers.same({ 1000, 1000, 1000 }, fast(gpu.zeros(3)))
        local schedules = helpers.schedules(function() result = fast(gpu.zeros(3)):eval() end)
        helpers.same({ 1000, 1000, 1000 }, result)
        assert.is_true(compiled.count_programs(schedules) > 0 and #schedules < 100, table.concat(schedules, " "))
        assert.equal(0, compiled.count_programs(helpers.schedules(function() fn(gpu.zeros(3)):eval() end)))
      end)
    end

    it_in_both_modes("counts the trips of a loop with any limit", function()
      for _, case in ipairs({ { 1, 40.5, 1 }, { -1000, 2.9999999999999996, 17 }, { 50, -0.5, -1 }, { 0.5, 30, 1 },
        { 1, math.huge, 2 }, { 0, -math.huge, -3 }, { 2 ^ 53 - 40, 2 ^ 53 - 1, 1 }, { 1, 5, 0 } }) do
        compiled.agrees(function(x, first, last, step)
          local trips = os.time() * 0
          for i = first, last, step do
            x, trips = x * 0.5 + i, trips + 1
            if trips == 100 then break end
          end
          return x, trips
        end, arrays({ 4 }, unpack(case)))
      end
    end)

    it_in_both_modes("is strict inside hot functions, and only until it returns", function()
      local function report(count) for _ = 1, count do io.write("") end end
      report(1000)
      local strict = gpu.compile(function(x) report(#x:sort()) end, { strict = true })
      helpers.raises(function() strict(gpu.ones(2)) end, "cannot compile", "io.write")
      for _, fn in ipairs({ gpu.compile(function(x) return x:sort() end, { strict = true }), os.clock }) do
        assert.is_true((pcall(fn, gpu.ones(2))))
      end
    end)

    it("gives whole numbers the plain call's dtypes", function()
      is_one_kernel(function(x, k)
        local counts = gpu.arange(1, #x)
        return counts * k, counts + 2, counts / 2, x:gt(1) * k, gpu.where(x:gt(1), 1, 0), gpu.full(2, k),
          gpu.array({ 1, k }), gpu.arange(1, 2 * k), counts:astype("u8") + #x, counts:gt(x[1]), counts + counts:max()
      end, function(round) return arrays({ 5 })(round), ({ 2, 2.5, 3 })[round] end, { rounds = 3 })
    end)

    it("gives a mapped function whole numbers as the plain call does", function()
      local function use(x, k)
        return x:map(function(v) return v > 1 and k or 0 end),
          gpu.generate(3, gpu.func(function(i) return i * k * 64 end, { dtype = "u8" }))
      end
      local function arguments(round) return gpu.array({ 1, 2, 2.5 }, "f32"), round end
      is_one_kernel(function(x, n) return use(x, 4 * n / 2) end, arguments)
      is_one_kernel(function(x) return use(x, x:argmax()) end, arguments)
      compiled.agrees(function(x, n) return use(x, x[n]) end, arguments)
      is_one_kernel(function(x, n)
        local k = x[n]
        return x:map(function(v) return v * k end)
      end, arguments, { rounds = 3 })
    end)

    it("takes whole floats as indices and bits", function()
      local function pick(x, scale)
        local places = gpu.floor(x * 2) * scale
        return x[places], x:take(places), places:bincount(4), gpu.band(places, 1), x[places[1]], x:copy():put(places, 0)
      end
      is_one_kernel(pick, arrays({ 5 }, 1))
      compiled.agrees(pick, arrays({ 5 }, 1.25))
    end)

    it("leaves cdata as the plain call does", function()
      local buffer = ffi.new("double[2]", { 3, 4 })
      local function touch(x, wide)
        buffer[1] = buffer[0] + x[1]
        return x + 1, wide, wide + 1, gpu.arange(1, 2) + wide, (gpu.arange(1, 2) * wide):max(), buffer
      end
      local results = { gpu.compile(touch)(gpu.ones(2), 9007199254740993LL) }
      assert.equal(4, buffer[1])
      assert.equal("9007199254740993LL 9007199254740994LL 9007199254740995LL 18014398509481986LL",
        ("%s %s %s %s"):format(results[2], results[3], results[4][2], results[5]))
      for _, fn in ipairs({ function(x, wide) return x + 1, wide end, function(x) return x + 1, 5LL end,
        function(x) return x + 1, buffer end, function(x) return x + 1, (x * 2 ^ 60):astype("i64")[1] end }) do
        assert.equal("cdata", type((select(2, gpu.compile(fn)(gpu.ones(2), 5LL)))))
      end
      gpu.compile(function(x) buffer[0] = (x + 1):sum() end)(gpu.ones(3))
      assert.equal(6, buffer[0])
    end)

    it("reads and writes its globals", function()
      local globals = { scale = 2 }
      local fn = setfenv(assert(load("local x = ... total = (x * scale):sum()")), globals)
      assert.equal(1, compiled.count_programs(helpers.schedules(function() gpu.compile(fn)(gpu.ones(3)) end)))
      assert.same({ scale = 2, total = 6 }, globals)
    end)
  end)
end)
