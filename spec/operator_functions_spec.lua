local gpu = require("gpufunc")
local general = require("spec.support.general")
local helpers = require("spec.support.helpers")

local OPERATORS = { idiv = "a // b", band = "a & b", bor = "a | b", bxor = "a ~ b", bnot = "~a", lshift = "a << b",
  rshift = "a >> b" }

describe("the operators as functions", function()
  helpers.each_device(function()
    local columns = helpers.product({ -7, 0, 12, math.maxinteger, math.mininteger }, { -65, -1, 3, 64 })

    for name, expression in pairs(OPERATORS) do
      it("have gpu." .. name, function()
        -- On LuaJIT the operator is lowered to the function itself, whose values the last test checks.
        local operator, fn = helpers.load("local a, b = ... return " .. expression), gpu[name]
        local expected = helpers.list(#columns[1], function(i) return operator(columns[1][i], columns[2][i]) end)
        local a, b = gpu.array(columns[1], "i64"), gpu.array(columns[2], "i64")
        helpers.same(operator(-7, 3), fn(-7, 3))
        helpers.same(operator(a, b):totable(), fn(a, b):totable())
        helpers.same(expected, gpu.map(function(x, y) return fn(x, y) end, a, b):totable())
        helpers.same(expected, gpu.map(("function(a, b) return gpu.%s(a, b) end"):format(name), a, b):totable())
        helpers.same(operator(a, b):totable(),
          gpu.compile(function(x, y) return fn(x, y) end, { strict = true })(a, b):totable())
        local stored = gpu.empty(#a, "i64")
        gpu.kernel(function(i) stored[i] = fn(a[i], b[i]) end):launch(#a)
        helpers.same(expected, stored)
        general.agrees(fn, table.unpack(columns))
      end)
    end

    it("raise as the operators do", function()
      helpers.raises(function() gpu.idiv(gpu.array({ 1 }, "i64"), 0):totable() end, "attempt to")
      assert.error_matches(function() gpu.band(1.5, 1) end, "no integer representation")
      pcall(gpu.synchronize)
    end)

    it("work on 64 bits", function()
      helpers.same({ -3, 8, -3, -11, 6, math.mininteger, 1, math.maxinteger },
        { gpu.idiv(-7, 3), gpu.band(-7, 12), gpu.bor(-7, 12), gpu.bxor(-7, 12), gpu.bnot(-7), gpu.lshift(1, 63),
          gpu.rshift(-1, 63), gpu.rshift(-1, 1) })
    end)
  end)
end)
