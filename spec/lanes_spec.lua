-- The CPU runs elements that loop in batches, under masks, and finishes stragglers alone.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local list = helpers.list

local function in_lanes(fn) helpers.takes({ cpu = "map lanes", gpu = "map blocks" }, fn) end

-- Values are swapped, carried out of nested loops, and returned from inside them.
local function wander(start, rounds)
  local a, b, found = start, 1.0, false
  for round = 1, rounds do
    local gap = a
    while gap > 1 do
      gap = gap * 0.5
      if gap == 3 then return a + gap, round, found end
    end
    a, b = b + gap, a
    found = found or gap < 0.51
    if a > 1e6 then break end
  end
  return a - b, 0, found
end

describe("elements that loop", function()
  helpers.each_device(function()
    it("agree with the interpreter, whether their trips are even, uneven or mostly none #schedule", function()
      local patterns = {
        function() return 7 end,
        function(i) return i * 7 % 23 end,
        function(i) return i % 37 == 0 and 900 or i % 2 end,
      }
      for _, count in ipairs({ 1, 31, 33, 1000 }) do
        in_lanes(function()
          for _, rounds_at in ipairs(patterns) do
            helpers.agrees(wander, { list(count, function(i) return i * 1.5 end), list(count, rounds_at) })
          end
        end)
      end
    end)

    it("are right across short rows, between fused operators", function()
      local f = gpu.func(function(start, rounds) return (wander(start, rounds)) end, { math = "exact" })
      local starts, rounds = list(3, function(i) return i * 2.25 end), list(50, function(i) return { i % 11 } end)
      local expected = list(50, function(row)
        return list(3, function(column) return wander(starts[column] + 1, rounds[row][1]) * starts[column] end)
      end)
      local x = gpu.array(starts)
      in_lanes(function() helpers.same(expected, f(x + 1, gpu.array(rounds)) * x) end)
    end)

    it("report the lowest failure, from a straggler or not, and keep a failed target's element", function()
      local function count_down(n)
        local left = n
        while left > 0 do
          left = left - 2
          if left == 1 then error("odd") end
        end
        return n + 1
      end
      for _, odd in ipairs({ 3, 5001 }) do
        local x = gpu.array(list(100, function(i) return (i == 45 or i == 46) and odd or 4 end))
        in_lanes(function() x:apply(count_down) end)
        helpers.raises(gpu.synchronize, "odd", "element 45")
        helpers.same({ 5, odd, odd, 5 }, x:slice(1, 44, 47))
      end
    end)

    it("give a narrow result that was cast before the loop", function()
      local f = gpu.func([[function(x, n)
        local power = n + 1
        local y = math.ldexp(x, power)
        while y > 1 do
          y = y / 2
          assert(y ~= 3)
        end
        return power
      end]], { dtype = "i32" })
      in_lanes(function() helpers.same({ 2, 3 }, f(gpu.array({ 1.25, 2.5 }), gpu.array({ 1, 2 }))) end)
    end)

    it("give complex and narrow results", function()
      local function orbit(c)
        local z, steps = c, 0
        while steps < 9 and z.re * z.re + z.im * z.im < 4 do
          z, steps = z * z + c, steps + 1
        end
        return z
      end
      local points = list(70, function(i) return gpu.complex(i / 32 - 1.5, 0.25) end)
      in_lanes(function()
        helpers.close(list(70, function(i) return orbit(points[i]) end), gpu.array(points):map(orbit), 1e-9)
      end)
      local function halvings(x)
        local count = 0
        while x > 1 do
          x, count = x / 2, count + 1
        end
        return count
      end
      in_lanes(function()
        helpers.same(list(70, halvings), gpu.arange(1, 70, 1, "f16"):map(gpu.func(halvings, { dtype = "u8" })))
      end)
    end)
  end)
end)

-- The CPU runs every arm of a small function that calls the math library or can fail.
describe("elements that branch", function()
  helpers.each_device(function(device)
    local function piecewise(x)
      if x == 100 then error("a hundred") end
      if x <= 0 then return x, false end
      if x >= 200 then error("too large") end
      if x < 2 then return math.log(x), true end
      return x ^ 0.3, x > 9
    end

    it("keep only the arm that they take", function()
      local xs = list(203, function(i) return (i * 37 % 101 - 40) / 4 end)
      xs[7], xs[50] = -math.huge, 0.0
      helpers.agrees(piecewise, { xs }, { tolerance = 1e-14 })
      helpers.same(device == "cpu", gpu.func(piecewise):source(gpu.array(xs)):find("failure |= at") ~= nil)
    end)

    it("take masks for costly arms, unless some element could skip all the calls", function()
      local function both(x) return x > 1 and x ^ 1.7 * math.sin(x) or x ^ 0.3 * math.sin(2 * x) end
      local function rare(x) return x > 9 and x ^ 1.7 * math.sin(x) + x ^ 0.3 * math.sin(2 * x) or x end
      local xs = list(203, function(i) return i * 37 % 101 / 50 end)
      helpers.agrees(both, { xs }, { tolerance = 1e-14 })
      local function has_masks(fn) return gpu.func(fn):source(gpu.array(xs)):find("|= at0") ~= nil end
      helpers.same({ device == "cpu", false }, { has_masks(both), has_masks(rare) })
    end)

    it("report the lowest failure, and its own message", function()
      for _, case in ipairs({ { 100, 300, "a hundred" }, { 300, 100, "too large" } }) do
        local xs = list(203, function(i) return i / 4 end)
        xs[70], xs[71] = case[1], case[2]
        helpers.raises(function() gpu.array(xs):map(piecewise):totable() end, case[3], "element 70")
      end
    end)
  end)
end)
