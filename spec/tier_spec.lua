-- The choice between the IR's interpreter and the compiler, and their agreement.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same = helpers.same

---How many launches were interpreted, and how many kernels were built.
local function count(fn)
  local before = gpu.stats().interpreted
  local built = helpers.compiles(fn)
  return gpu.stats().interpreted - before, built
end

local function in_tier(tier, fn, ...)
  gpu.tier(tier)
  local result = fn(...)
  return type(result) == "userdata" and result:totable() or result
end

describe("the tiers", function()
  it("have three settings", function()
    assert.are.equal("compiled", gpu.tier("compiled"))
    helpers.raises(function() gpu.tier("fast") end, '"auto", "interpreted" or "compiled"')
    assert.are.equal("compiled", gpu.tier())
    assert.are.equal("auto\n", helpers.run_lua('print(require("gpufunc").tier())', { env = { GPUFUNC_TIER = false } }))
    assert.matches("GPUFUNC_TIER must be",
      helpers.run_lua('print(pcall(require, "gpufunc"))', { env = { GPUFUNC_TIER = "x" } }))
  end)

  helpers.each_device(function(device)
    it("interpret new formulas, and compile nothing for them #schedule", function()
      gpu.tier("auto")
      local values = helpers.rng(1):floats(1000, -2, 2)
      local x, formula = gpu.array(values), "math.sin(x)"
      gpu.func("x * x - x")(x):sum()
      for i = 1, 12 do
        formula = ("(%s) %s (x + %d)"):format(formula, ("+*-"):sub(i % 3 + 1, i % 3 + 1), i)
        local plain, total, got = load("local x = ... return " .. formula), 0, nil
        for _, value in ipairs(values) do total = total + plain(value) end
        assert.are.same({ 1, 0 }, { count(function() got = gpu.func(formula)(x):sum() end) })
        helpers.close(total, got, 1e-11)
      end
    end)

    it("compile a function once it has done enough work, at the same call in every run", function()
      local script = [[
        local gpu = require("gpufunc")
        local x, calls = gpu.ones(1 << 20), 0
        repeat
          local before = gpu.stats().interpreted
          x:map("x * 3 + 1 / x"):eval()
          calls = calls + 1
        until gpu.stats().interpreted == before or calls == 100
        print(calls)]]
      local calls = helpers.run_lua(script, { env = { GPUFUNC_TIER = false } })
      assert.is_true(tonumber(calls) > 1 and tonumber(calls) < 100, calls)
      assert.are.equal(calls, helpers.run_lua(script, { env = { GPUFUNC_TIER = false } }))
    end)

    it("compile a loop that turns out to be long", function()
      gpu.tier("auto")
      local function spin(n)
        local h = 1
        for i = 1, n do h = h * 31 + i end
        return h
      end
      assert.are.equal(0, (count(function() same({ spin(20000000) }, gpu.array({ 20000000 }):map(spin)) end)))
    end)

    it("share one kernel between functions that differ only in their literals", function()
      gpu.tier("compiled")
      local x = gpu.array({ 1.0, -2.0 })
      local function run(a, b)
        same({ a + b, b }, x:map(("math.max(x, 0.0) * %a + %a"):format(a, b)))
      end
      run(1.5, 0.25)
      assert.are.equal(0, helpers.compiles(function() run(2.5, 7.0) run(-3.0, 0.125) end))
    end)

    it("report each sharer's own errors", function()
      gpu.tier("compiled")
      for limit = 1, 2 do
        local fn = helpers.chunk(("\n"):rep(limit)
          .. ("return function(v) assert(v < %d.5, 'above %d') return v end"):format(limit, limit))
        helpers.raises(function() gpu.array({ 1.0, 2.0, 3.0 }):map(fn):eval() end, "above " .. limit,
          "element " .. limit + 1)
      end
    end)

    for _, dtype in ipairs({ "f32", "f64" }) do
      it("give the same bits for sums of " .. dtype, function()
        local f = gpu.func("x * x - x / 3")
        for _, shape in ipairs({ { 5 }, { 40 }, { 1000 }, { 70001 }, { 300, 7 }, { 9, 165 }, { 3, 5000 } }) do
          local x = gpu.randn(shape, dtype):eval()
          for _, view in ipairs({ x, x:flip(#shape), x:transpose() }) do
            local function sum() return f(view):sum() end
            local function means() return f(view):mean(#shape) end
            same(in_tier("compiled", sum), in_tier("interpreted", sum))
            same(in_tier("compiled", means), in_tier("interpreted", means))
          end
        end
      end)
    end

    it("agree on library functions but for the last places", function()
      local x = gpu.array(helpers.rng(2):floats(500, 0.1, 0.9))
      for _, name in ipairs(helpers.words("exp log sin cos tan asin acos atan tanh erf cbrt log1p")) do
        helpers.close(in_tier("compiled", gpu[name], x), in_tier("interpreted", gpu[name], x), 1e-15, 0, name)
      end
    end)

    if device ~= "cpu" then return end

    it("run everything without a C compiler", function()
      local script = [[
        local gpu, show = require("gpufunc"), {}
        local function put(value)
          if type(value) == "userdata" then value = value:totable() end
          if type(value) ~= "table" then
            show[#show + 1] = math.type(value) and ("%.9g"):format(value) or tostring(value) return
          end
          for _, item in ipairs(value) do put(item) end
        end
        local a = gpu.generate({ 6, 5 }, function(i, j) return (i * 7 + j * 3) % 11 + 0.5 end)
        local flat, counts = a:reshape(30), gpu.zeros(11, "i32")
        put({ a + 1, a:sum(), a:sum(1), a:max(2), a:argmin(), a:var(1), a:prod(2), a:cumsum(2),
          gpu.matmul(a, a:transpose()) })
        put({ flat:sort(), flat:argsort(), a:sort(1), flat:topk(3), flat:median(), flat:unique(),
          flat:compress(flat:gt(5)) })
        put({ a:take({ 2, 1 }, 1), flat:histogram(4), gpu.einsum("ij,kj->ik", a, a), gpu.matmul(a, a[1]) })
        put({ a:stencil(function(at) return at(0, 1) - at(-1, 0) end, { boundary = "clamp" }),
          gpu.map_rows(function(row) return row[1] * row[5] end, a) })
        put({ flat:reduce(math.max, 0), flat:scan(function(p, q) return p + q end, 0),
          flat:map(tostring):map(string.len) })
        gpu.kernel(function(i) gpu.atomic_add(counts, math.floor(flat[i]) + 1, 1) end):launch(30)
        put({ counts, gpu.grad(function(x) return (x * x):sum() end)(a),
          gpu.compile(function(x) return x - x:mean() end)(a) })
        print(table.concat(show, " "))]]
      local cache, remove = helpers.temp_dir()
      finally(remove)
      assert.are.equal(helpers.run_lua(script, { env = { GPUFUNC_TIER = "compiled" } }),
        helpers.run_lua(script, { env = { GPUFUNC_TIER = false, CC = "/nonexistent", GPUFUNC_CACHE_DIR = cache } }))
    end)
  end)
end)
