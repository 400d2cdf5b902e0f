local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same = helpers.same

local function find(report, kind, where)
  for _, row in ipairs(report.rows) do
    if row.kind == kind and row.where == where then return row end
  end
  error(("no %s at %s in\n%s"):format(kind, where, report))
end

helpers.each_device(function()
  describe("gpu.clock", function()
    it("gives wall-clock seconds", function()
      local start = gpu.clock()
      os.execute("sleep 0.05")
      local passed = gpu.clock() - start
      assert.is_true(passed >= 0.05 and passed < 60)
    end)
  end)

  describe("gpu.profile", function()
    local steps = helpers.chunk([[
      local gpu = ...
      return function(x, count)
        local y
        for _ = 1, count do
          y = x * 2
          y = y + 1.25
          y:eval()
        end
        local total = y:sum()
        return total, gpu.array({ 1.0, 2.0 }), nil
      end]], gpu)

    it("gives each kernel's line, calls and bytes, and then the results", function()
      local x = gpu.ones(1000):eval()
      local results = table.pack(gpu.profile(steps, x, 3))
      local report = results[1]
      same({ 4, 3250.0, { 1.0, 2.0 } }, { results.n, results[2], results[3] })
      local fused = find(report, "kernel", "chunk:6")
      same({ 3, 3 * 16000 }, { fused.calls, fused.bytes })
      assert.is_true(fused.seconds > 0)
      assert.is_true(find(report, "kernel", "chunk:9").bytes >= 8000)
      assert.matches("sum", find(report, "wait", "chunk:9").note)
      same(16, find(report, "copy", "chunk:10").bytes)
      for i = 2, #report.rows do
        assert.is_true(report.rows[i - 1].seconds >= report.rows[i].seconds)
      end
      assert.matches("^where +kind +calls +time +GB/s +note\n.*chunk:6 +kernel +3 ", tostring(report))
    end)

    it("includes the work of a deferred result, and of a library", function()
      local x = gpu.ones({ 200, 200 }):eval()
      local report = gpu.profile(helpers.chunk(
        "return function(x)\n local y = x:matmul(x)\n return y:sort() * 3 end"), x)
      find(report, "kernel", "chunk:2")
      find(report, "kernel", "chunk:3")
    end)

    it("says why a function was compiled, and why it ran plainly", function()
      local fast = gpu.compile(helpers.chunk(
        "return function(x, noisy)\n x = x - 7\n if noisy then os.time() end\n return x end"))
      local function notes(kind, where, ...)
        local found = {}
        for _, row in ipairs(gpu.profile(fast, ...).rows) do
          found[#found + 1] = row.kind == kind and row.where == where and row.note or nil
        end
        return table.concat(found, "; ")
      end
      local x = gpu.ones(3):eval()
      notes("compile", "chunk:1", x)
      same("", notes("compile", "chunk:1", x))
      same(1, find(gpu.profile(fast, x), "kernel", "chunk:1").calls)
      assert.matches("shape has changed", notes("compile", "chunk:1", gpu.ones(4)))
      assert.matches("dtype", notes("compile", "chunk:1", gpu.ones(4, "f32")))
      assert.matches("os.time", notes("fallback", "chunk:3", x, true))
    end)

    it("saves a trace in which names stay text", function()
      local folder, remove = helpers.temp_dir()
      finally(remove)
      local fn = assert(load("local x = ... return ((x + 1):sum())", '=a "b"\\\t\255'))
      gpu.profile(fn, gpu.ones(3):eval()):save(folder .. "/trace.json")
      local trace = helpers.read_file(folder .. "/trace.json")
      assert.matches('^{"traceEvents":%[\n.*\n%]}\n$', trace)
      assert.matches('{"name":"a \\u0022b\\u0022\\u005c\\u0009\\u00ff:1","cat":"kernel","ph":"X",', trace, 1, true)
      helpers.raises(function() gpu.profile(fn, gpu.ones(1)):save(folder .. "/none/trace.json") end, "cannot save")
    end)

    it("passes an error on, and can be used again", function()
      local why = {}
      assert.are.equal(why, select(2, pcall(gpu.profile, error, why)))
      helpers.raises(function() gpu.profile(gpu.profile, print) end, "inside gpu.profile")
      helpers.raises(function() gpu.profile(1) end, "must be a function")
      same({}, gpu.profile(function() end).rows)
    end)
  end)
end)
