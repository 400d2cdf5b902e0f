-- The limits of docs/limits.md: each is refused by name, in a process with little memory and time.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local PRELUDE = [[
  local gpu = require("gpufunc")
  local x = gpu.array({ 1.5 })
  local function list(count, item)
    local items = {}
    for i = 1, count do items[i] = item end
    return items
  end
  local function nest(depth, value, wrap)
    for _ = 1, depth do value = wrap(value) end
    return value
  end
  local function box(value) return { value } end
  local function caller(f) return function(v) return f(v) + 1 end end
]]

local function run_confined(source)
  -- A sanitizer reserves terabytes of addresses, and makes frames larger.
  local caps = helpers.sanitized and "ulimit -t 90" or "ulimit -t 20; ulimit -v 1000000; ulimit -s 1024"
  return helpers.run_lua(PRELUDE .. source, { before = caps, env = { GPUFUNC_DEVICE = "cpu" } })
end

describe("the limit on", function()
  for _, case in ipairs({
    { "dimensions", "at most 8 dimensions", "gpu.array(nest(1e5, 1, box))" },
    { "elements", "too large", "gpu.empty({ 1 << 29, 1 << 28 })" },
    { "operands", "4096 operands", "gpu.map(function() return 1 end, table.unpack(list(jit and 7e3 or 5e5, x)))" },
    { "arrays in a record", "4096 arrays", "local r = {} for i = 1, 5000 do r[i] = x:copy() end gpu.map('x[1]', r)" },
    { "results", "4096 fields", "x:map('{' .. ('x,'):rep(5000) .. '}')" },
    { "a result's nesting", "deeper than the limit of 16", "x:map(function(v) return nest(30, v, box) end)" },
    { "source", "16 MiB", "gpu.func('x' .. (' + x'):rep(5 << 20))" },
    { "an element's memory", "max_memory", "x:map('x + #(\"long\"):rep(2 ^ 28)'):totable()" },
  }) do
    it(case[1] .. " is named", function()
      local output = run_confined(("print(pcall(function() %s end)) print((x + 1)[1])"):format(case[3]))
      assert.matches("^false\t.*gpufunc: .*" .. case[2] .. ".*\n2.5\n$", output)
    end)
  end
end)

describe("below the limits", function()
  it("nesting, comments and long chains need little stack and time", function()
    assert.are.equal("191.5\t2.5\t100001.5\t1.5\n", run_confined([[
      local adapted = gpu.adapt(nest(1e5, x, box), { float = "f32" })
      local commented = ("-- a comment\n"):rep(1e5) .. "function(v) return v + 1 end"
      print(x:map(nest(190, math.abs, caller))[1], x:map(commented)[1],
        nest(1e5, x, function(sum) return sum + 1 end)[1], nest(1e5, adapted, function(t) return t[1] end)[1])]]))
  end)

  it("what is too large to specialise is translated as general code", function()
    assert.are.equal("100001.5\t2.5\ttrue\n", run_confined([[
      local doubling, long = nest(60, math.sin, function(f) return function(v) return f(v) * f(v + 1) end end),
        list(2e6, 2.5)
      print(x:map(nest(1e5, math.abs, caller))[1], x:map(function(v) return long[v // 1] end)[1],
        #gpu.func(doubling):source(x) < 1 << 20)]]))
  end)

  if helpers.thorough then
    helpers.each_device(function()
      it("a generated function of 20,000 lines gives the interpreter's answer", function()
        local lines = { "local t = { [0] = x }" }
        for i = 1, 20000 do lines[i + 1] = ("t[%d] = t[%d] * 0.5 + %d"):format(i, i - 1, i % 7) end
        local f = gpu.func("x", table.concat(lines, "\n") .. " return t[20000] + t[9]", { math = "exact" })
        helpers.same({ f(1.5) }, f(gpu.array({ 1.5 })))
      end)
    end)

    for _, line in ipairs({
      "x = x * 1.5 + @", "if x > @ then x = math.sin(x) end", "if x < @ then return x * @ end",
      "while x > @ do x = x / 2 end", "assert(x ~= @, '@')", "t[@] = { x, @ } x = t[@][1] + t[@][2]",
    }) do
      it("translating takes time in proportion to the number of lines like " .. line, function()
        local function seconds(count)
          local lines = { "local t = {}" }
          for i = 1, count do lines[i + 1] = line:gsub("@", i) end
          local start = os.clock()
          gpu.func("x", table.concat(lines, "\n") .. " return x"):source(gpu.array({ 1.5 }))
          return os.clock() - start
        end
        assert.is_true(seconds(20000) < 30 * seconds(2000))
      end)
    end
  end
end)
