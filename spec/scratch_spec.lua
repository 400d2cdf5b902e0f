local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local chunk, raises, same = helpers.chunk, helpers.raises, helpers.same

describe("writes to captured state", function()
  helpers.each_device(function()
    it("fill a table on demand, behind a branch or in a loop", function()
      local built, ready, flagged, counted = nil, false, {}, {}
      local function fill(list)
        for k = 1, 64 do table.insert(list, k * k % 61) end
        return list
      end
      local function look_up(i)
        built = built or fill({})
        if not ready then ready = fill(flagged) ~= nil end
        if #counted == 0 then fill(counted) end
        return built[i % 64 + 1] + flagged[i % 32 + 1] + counted[i % 16 + 1]
      end
      helpers.agrees(function(n)
        if n < 0 then return 0 end
        local sum = n % 2 == 0 and look_up(n) or 1
        for i = 1, n do sum = sum + look_up(sum + i) end
        return sum
      end, { { -1, 0, 1, 2, 9 } })
    end)

    it("are refused if a table on demand depends on the element that fills it", function()
      local ready, cache = false, {}
      helpers.raises(function()
        gpu.array({ 1, 2 }):map(function(n)
          if n > 1 then return cache[1] or 0 end
          if not ready then ready, cache[1] = true, 5 end
          return cache[1]
        end)
      end, "may be read before")
    end)

    it("are private to each element, and never reach the host", function()
      local fn, read = chunk([[
        local last, buffer = -1, { 0, 0, 0 }
        local function fill(v) for i = 1, 3 do buffer[i] = v * i end end
        return function(v)
          FORGOT_LOCAL, last = v + 1, v
          fill(v)
          return FORGOT_LOCAL + last + buffer[v % 3 + 1]
        end, function() return { last, buffer, FORGOT_LOCAL } end
      ]])
      same({ 5, 11, 10 }, gpu.array({ 1, 2, 3 }):map(fn))
      same({ -1, { 0, 0, 0 } }, read())
    end)

    it("may be made on every branch, or where only that branch reads them", function()
      helpers.agrees(chunk([[
        local sign, spare = 0, 0
        return function(v)
          if v < 0 then sign = -1 else sign = 1 end
          if v > 1 then
            spare = v * v
            v = spare + 1
          end
          return sign * v
        end
      ]]), { { -2.0, 0.5, 3.0 } })
    end)

    it("may be made by data to lists that are allocated beforehand", function()
      local source = [[
        local long, short = {}, { 0, 0, 0, 0 }
        for i = 1, 50 do long[i] = -1 end
        return function(n)
          for i = 1, n do long[i] = i * i end
          short[n % 4 + 1] = long[n // 2 + 1]
          return long[n], short[n % 4 + 1]
        end
      ]]
      helpers.agrees(chunk(source), { { 50, 1, 2, 7 } }, { reference = chunk(source) })
    end)

    it("may fill a cache on the first call", function()
      local source = [[
        local factorials
        local memo = {}
        local function power_of_three(n)
          if not memo[n] then memo[n] = 3 ^ n end
          return memo[n]
        end
        return function(n)
          if not factorials then
            factorials = { [0] = 1 }
            for i = 1, 20 do factorials[i] = factorials[i - 1] * i end
          end
          return factorials[n], n * power_of_three(2)
        end
      ]]
      helpers.agrees(chunk(source), { { 0, 5, 20 } }, { reference = chunk(source) })
    end)

    for title, source in pairs({
      ["a counter"] = "local calls = 0 return function(v)\ncalls = calls + 1 return v + calls end",
      ["a shared generator"] = "local rng = { s = 1 } return function(v)\nrng.s = rng.s * 75 % 65537 return rng.s end",
      ["a running maximum"] = "BEST = 0 return function(v)\nif v > BEST then BEST = v end return BEST end",
      ["a value kept on some paths"] = "local kept = 0 return function(v)\nif v > 1 then kept = v end return kept end",
      ["the previous element"] = "local last return function(v)\nlocal before = last or 0 last = v return before end",
      ["a growing list"] = "local seen = {} return function(v)\nseen[#seen + 1] = v return #seen end",
      ["a histogram"] = "local n = { 0, 0 } return function(v)\nn[1 + (v & 1)] = n[1 + (v & 1)] + 1 return n[1] end",
      ["keys left over"] = "local t = {} return function(v)\nfor i = 0, v do t[i] = v end return next(t, 1) end",
    }) do
      it("are refused for " .. title, function()
        raises(function() gpu.array({ 2.0, 1.0 }):map(chunk(source)) end, "chunk:2:")
      end)
    end
  end)
end)
