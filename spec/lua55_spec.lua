-- What Lua 5.5 adds. Each source returns a function of one integer, which the interpreter also runs.
local gpu = require("gpufunc")
local general = require("spec.support.general")
local helpers = require("spec.support.helpers")

if not load("return function(...t) end") then
  return describe("Lua 5.5", function() pending("needs Lua 5.5") end)
end

local SPECIALISED = {
  ["named varargs that are only indexed"] = [[
    local function pick(i, ...t) return t[i % t.n + 1] + t.n + (t[t.n + 1] or 0) + select("#", ...) end
    return function(x) return pick(x, 10, x, 30) end]],
  ["named varargs that are changed"] = [[
    local function spread(...t)
      local first, kept = 0, 7
      t[1], t[t.n + 1], t.n = t[1] * 2, 5, t.n + 1
      first = ...
      return first, kept, ...
    end
    return function(x)
      local a, b, c, d, e, f = spread(x, 3)
      return a + 2 * b + 3 * c + 5 * d + 7 * e + (f or 0)
    end]],
  ["named varargs that are returned, or used in a loop"] = [[
    local function list(...t) return t end
    local function total(...t)
      local sum = 0
      for i, value in ipairs(t) do
        for k = 1, 2 do sum = sum + k * value + (select(i, ...)) end
      end
      return sum
    end
    return function(x) return list(x, 2).n + list(1, x)[2] + total(x, 4, 5) end]],
  ["declarations of globals"] = [[
    global<const> math, select
    global function twice(x) return 2 * x end
    global OFFSET = 3
    return function(x)
      global math
      return twice(math.abs(x)) + OFFSET
    end]],
  ["table.create"] = [[
    return function(x)
      local squares = table.create(4, 1)
      for i = 1, 4 do squares[i] = (i + x) * (i + x) end
      return #squares + squares[x % 4 + 1]
    end]],
  ["closures over the variables of nested loops"] = [[
    return function(x)
      local parts = {}
      for i = 1, 2 do
        for k, v in ipairs({ x, 5 }) do
          local own = i * v
          if k == 1 and i == 2 then goto skip end
          parts[#parts + 1] = function() return i + 10 * k + 100 * v + 1000 * own end
          ::skip::
        end
      end
      return parts[1]() + 2 * parts[2]() + 3 * parts[3]()
    end]],
  ["a long constructor"] = "return function(x) return ({ " .. ("x, 1, "):rep(600) .. "x + 2 })[1201] end",
}

local FAILING = {
  ["vararg table has no proper 'n'"] = [[
    local function spread(n, ...t) t.n = n return (...) end
    return function(x) return spread(x > 2 and 1.0 or x - 2, x) or 0 end]],
  ["global 'TAKEN' already defined"] = [[
    TAKEN = 1
    return function(x)
      if x > 2 then global TAKEN = 2 end
      return x
    end]],
  ["bad argument #1 to 'create' (out of range)"] = "return function(x) return #table.create(x - 2) end",
}

local function make(source) return assert(load(source, "=chunk", "t", setmetatable({}, { __index = _G })))() end

describe("Lua 5.5", function()
  helpers.each_device(function()
    for name, source in pairs(SPECIALISED) do
      it("has " .. name, function()
        local ran = helpers.schedules(function() helpers.agrees(make(source), { { -3, 0, 1, 2, 7 } }) end)
        assert.no.matches("general", table.concat(ran, " "))
        general.agrees(make(source), { -3, 0, 1, 2, 7 })
      end)
    end

    for message, source in pairs(FAILING) do
      it("raises " .. message, function()
        helpers.raises(function() gpu.array({ 1, 2, 3 }):map(make(source)):totable() end, message)
        pcall(gpu.synchronize)
        general.agrees(make(source), { 1, 2, 3 })
      end)
    end

    it("writes floats so that they read back", function()
      general.agrees(tostring, { 0.1, 1 / 3, 0.1 + 0.2, -1e15, 1e100, 2 ^ 53, 5e-324, 123456789012345.6, 1 / 0, -0.0 })
    end)

    it("compiles and differentiates a function with named varargs", function()
      local weighted = make([[
        return function(...t)
          local sum = 0
          for i = 1, t.n do sum = sum + i * (t[i] * t[i]):sum() end
          return sum
        end]])
      local x, y = gpu.array({ 1.0, 2.0 }), gpu.array({ 3.0 })
      assert.are.equal(23, gpu.compile(weighted, { strict = true })(x, y))
      assert.are.same({ 12 }, gpu.grad(weighted, 2)(x, y):totable())
    end)
  end)
end)
