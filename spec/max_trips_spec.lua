local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

describe("max_trips", function()
  helpers.each_device(function()
    it("counts every kind of loop and recursion exactly, against one allowance for each element", function()
      local f = gpu.func(helpers.chunk([[
        local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
        local function tail(n, sum) if n == 0 then return sum end return tail(n - 1, sum + 1) end
        local function upto(n, i) if i < n then return i + 1 end end
        return function(kind, n)
          local trips = 0
          for _ = 1, 3 do trips = trips + 1 end
          if kind == 1 then while trips < n do trips = trips + 1 end
          elseif kind == 2 then repeat trips = trips + 1 until trips > n; trips = n
          elseif kind == 3 then for _ = 4, n do trips = trips + 1 end
          elseif kind == 4 then for _ in upto, n, 3 do trips = trips + 1 end
          elseif kind == 5 then ::again:: if trips < n then trips = trips + 1 goto again end
          elseif kind == 6 then trips = trips + depth(n - 3)
          else trips = tail(n - 3, trips) end
          return trips
        end]]), { max_trips = 100 })
      local kinds = gpu.array({ 1, 2, 3, 4, 5, 6, 7 })
      same({ 100, 100, 100, 100, 100, 100, 100 }, kinds:map(f, gpu.array({ 100, 100, 100, 100, 100, 100, 100 })))
      for kind, line in ipairs({ 7, 8, 9, 10, 11, 1, 2 }) do
        local counts = gpu.array({ 100, 100, 100, 100, 100, 100, 100 })
        counts[kind] = 101
        raises(function() kinds:map(f, counts) end, "chunk:" .. line .. ":", "max_trips (100)", "element " .. kind)
      end
    end)

    it("ends what would never end, and leaves the device working", function()
      local function collatz(n)
        local steps = 0
        while n ~= 1 do n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1 end
        return steps
      end
      local f = gpu.func(collatz, { max_trips = 1e6 })
      raises(function() gpu.array({ 27, 0, -1 }):map(f) end, "max_trips (1000000)", "element 2")
      same({ 111, 0, 8 }, gpu.array({ 27, 1, 6 }):map(f))
      local out = gpu.array({ 0, 0 })
      local spin = gpu.kernel(function(i, a) while a[i] == 0 do a[i] = 0 end end, { max_trips = 50 })
      raises(function() spin:launch(2, out) end, "max_trips (50)")
    end)

    it("holds in gradients and reductions", function()
      local halve = gpu.func("x, y", "while x > 1 do x = x / 2 end return x * y", { max_trips = 20 })
      local endless = gpu.array({ 8, math.huge, 1 })
      raises(function() halve:grad()(endless, 1.0):eval() end, "max_trips (20)")
      raises(function() halve:vjp(1.0, endless, endless):eval() end, "max_trips (20)")
      raises(function() endless:reduce(halve, 1.0) end, "max_trips (20)")
    end)
  end)

  it("raises at once when constants alone go past it", function()
    local x = gpu.array({ 1 })
    for _, body in ipairs({ "for i = 1, 11 do x = x + i end return x", "while true do end" }) do
      raises(function() gpu.func("x", body, { max_trips = 10 })(x) end, "max_trips (10)")
    end
  end)

  it("does not count the loops inside library functions", function()
    local body = "local t = { x, 3, 2, 1 } table.insert(t, 1, x) return table.remove(t, 2)"
    local f = gpu.func("x", body, { max_trips = 1 })
    assert.are.equal(gpu.func(f, { max_trips = 99 }):source(gpu.array({ 1 })), f:source(gpu.array({ 1 })))
  end)

  it("leaves no trace in the code of a function that lacks it", function()
    local f, x = gpu.func("x", "while x > 1 do x = x / 2 end return x"), gpu.array({ 1.0 })
    assert.matches("123456", gpu.func(f, { max_trips = 123456 }):source(x))
    assert.is_nil(f:source(x):find("123456"))
    assert.is_nil(f:source(x):find("return 1;"))
  end)

  it("must be a positive integer", function()
    for _, trips in ipairs({ 0, -1, 1.5, "9", math.huge }) do
      raises(function() gpu.func("x", { max_trips = trips }) end, "max_trips")
    end
  end)
end)
