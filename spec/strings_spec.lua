local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local agrees = helpers.agrees

describe("strings inside functions", function()
  helpers.each_device(function()
    it("are built, taken apart and compared when constant", function()
      local settings = { axis_2 = 5, colour = "#ff8000" }
      agrees(function(x)
        local red, green = settings.colour:match("#(%x%x)(%x%x)")
        local letters = 0
        for word in ("one three"):gmatch("%a+") do
          letters = letters + #word
        end
        return x * settings["axis_" .. 1 + 1], tonumber(red, 16) - tonumber(green, 16), ("AZ"):byte(2), letters,
          string.format("%s_%d", "axis", 2) == "axis_2", "a" < "b", #("ab"):rep(3):upper(), "10" + x,
          tostring(1.0) == "1.0", #table.concat({ "a", "b" }, ", "), utf8.len("\u{e9}"), tonumber("no") == nil
      end, { { 1.5, -2.0 } })
    end)

    it("are not numbers to a bitwise operator", function()
      local fn = helpers.chunk("return function(n) return '3' | n end")
      assert.is_false((pcall(fn, 1)))
      helpers.raises(function() gpu.array({ 1 }):map(fn) end, "bitwise operation on a string")
    end)

    it("are picked by the data", function()
      local rates, names = { low = 0.5, high = 2 }, { "low", "high", "unknown" }
      agrees(function(i)
        local size = i > 1 and "high" or "low"
        return rates[size], rates[names[i]] or -1, size == names[i], #size, size:byte(1), names[i]:byte(i)
      end, { { 1, 2, 3 } })
    end)

    it("are indexed by data through string.byte", function()
      agrees(function(i) return ("lookup"):byte(i) or -1 end, { { 1, 6, 7, 0, -1, -9 } })
    end)

    it("come from type and math.type", function()
      agrees(function(x)
        local value = x > 1 and x or x > 0 and 1 or nil
        return type(value) == "number", value ~= nil and math.type(value) == "integer", type(type) == "function",
          tonumber(x), type({}) == "table"
      end, { { 2.0, 0.5, -1.0 } })
    end)

    it("round a number that is formatted and read back", function()
      local function round(x, places) return tonumber(string.format("%." .. places .. "f", x)) end
      local numbers = { 0.125, 0.375, 2.5, 3.5, 1.005, 2.675, 1.115, -1.115, -0.001, 0.045, 2 ^ 46 + 0.375 }
      table.move(helpers.edge_floats, 1, #helpers.edge_floats, #numbers + 1, numbers)
      for i = 1, 400 do numbers[#numbers + 1] = (i - 200.5) / 100 end
      agrees(function(x)
        return round(x, 2) or 7.0, round(x, 0) or 7, math.type(round(x, 0)) == "integer", round(x, 15) or 7.0,
          x - x == 0 and ("%f"):format(x) + 0 or 7.0
      end, { numbers })
    end)

    it("are read again when captured or passed", function()
      local x, mode = gpu.array({ 3.0 }), "double"
      local function convert(v, override) return (override or mode) == "double" and 2 * v or -v end
      helpers.same({ 6.0 }, x:map(convert))
      mode = "negate"
      helpers.same({ -3.0 }, x:map(convert))
      helpers.same({ 6.0 }, x:map(convert, "double"))
    end)
  end)
end)
