-- What the passes and the preludes do for speed must not show in the values.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local F32_STEP = 2 ^ -23 -- of the last place, at 1

local function real_line()
  local values = { 0.0, -0.0, 1 / 0, -1 / 0, 0 / 0 }
  for i = -3000, 3000 do
    values[#values + 1] = i / 499
  end
  for power = -120, 120, 3 do
    values[#values + 1], values[#values + 2] = 1.3 * 2.0 ^ power, -1.7 * 2.0 ^ power
  end
  return gpu.array(values, "f32")
end

local function check(fn, options, tolerance, floor)
  local x, expected = real_line(), {}
  for i, value in ipairs(x:totable()) do
    for result, number in ipairs({ fn(value) }) do
      expected[result] = expected[result] or {}
      expected[result][i] = number
    end
  end
  helpers.close(expected, { x:map(gpu.func(fn, options)) }, tolerance, floor)
end

describe("rewritten code", function()
  helpers.each_device(function(device)
    it("keeps tanh and erf right in the last places, however small", function()
      check(function(x) return gpu.tanh(x), gpu.erf(x) end, nil, 4 * F32_STEP, 0)
    end)

    it("keeps their sums with a constant right in the last places of 1", function()
      check(function(x)
        local t, e = gpu.tanh(x), gpu.erf(x)
        return 1 + t, t - 1, 1 - t, e + 1, -1 - e, e - 2.5
      end, nil, 3 * F32_STEP, 1)
    end)

    it("takes those sums to exactly 0, 1 and 2", function()
      local x = gpu.array({ -1 / 0, -30, 0, 30, 1 / 0 }, "f32")
      local sums = { x:map(function(v) return 1 + gpu.tanh(v), 1 + gpu.erf(v) end) }
      helpers.same({ { 0.0, 0.0, 1.0, 2.0, 2.0 }, { 0.0, 0.0, 1.0, 2.0, 2.0 } }, sums)
    end)

    it("has a fast erf that is near the true one", function()
      check(function(x) return gpu.erf(x) end, { math = "fast" }, 1e-6, 1)
    end)

    it("sends each thread on its own way out of nested loops #schedule", function()
      local function digest(n, salt) return (n * 31 + salt) // 7 % 1009 + n // 3 * salt end
      local function search(n, limit)
        local total = 0
        for i = 1, limit do
          for j = i, 12 do
            if (n + i * j) % 47 == 0 then return digest(n + j, i) end
            if (n + j) % 11 == 0 then goto continue end
            if (n * j + i) % 53 == 0 then goto finish end
            if n % (j + 1) == 3 then break end
            total = total + 100 // (n + j + 20)
          end
          total = digest(total, i)
          ::continue::
        end
        total = total + 1
        ::finish::
        return digest(total, n)
      end
      local starts, limits = {}, {}
      for i = 1, 500 do
        starts[i], limits[i] = i, i % 9
      end
      helpers.agrees(search, { starts, limits })
      local source = gpu.func(search):source(gpu.array(starts), gpu.array(limits))
      helpers.same(device ~= "cpu", source:find("u32 destination;") ~= nil)
      if not helpers.has_integers then return end
      helpers.raises(function() gpu.array({ 5, -21 }):map(search, gpu.array({ 3, 3 })):totable() end, "n//0")
    end)

    it("leaves no -0 after a trip through an integer", function()
      local x = gpu.array({ -0.0, -0.5, -3.0, 2.5 })
      helpers.same({ 0.0, -0.5, -3.0, 2.5 }, x:map(function(v) return (math.tointeger(v) or v) * 1.0 end))
      helpers.same({ 0.0, 0.0, -3.0, 2.0 }, x:astype("f32"):astype("i32"):astype("f32"))
    end)

    it("computes a * b and b * a once, but not a - b and b - a", function()
      local function fn(a, b) return a * b + b * a + 3, a - b, b - a end
      local a, b = gpu.array({ 1.5, -4, 0.25 }), gpu.array({ 2, 0.5, -8 })
      helpers.same({ { 9.0, -1.0, -1.0 }, { -0.5, -4.5, 8.25 }, { 0.5, 4.5, -8.25 } }, { a:map(fn, b) })
      local _, products = gpu.func(fn):source(a, b):gsub("in%d %* in%d", "")
      assert.are.equal(1, products)
    end)
  end)
end)
