local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

describe("a write to the copy that take or compress gives", function()
  helpers.each_device(function()
    local function run(source)
      return helpers.chunk("local x, m = ... " .. source, gpu.array({ 1, 5, 3 }), gpu.ones({ 2, 2 }))
    end

    it("raises where the copy is a temporary", function()
      for _, source in ipairs({
        "x:compress(x:gt(2)):fill(0)",
        "x:take({ 1, 2 }):assign({ 8, 9 })",
        "return x:take({ 1, 2 }):fill(0)",
        "x:take(x and { 1 } or { 2 })\n:fill(0)",
        "x:take({ 1, 2 }):set(1, 0)",
        "x:take({ 1, 2 })[1] = x[2] + 1",
        "x:take({ 1, 2 }):apply('x + 1')",
        "m:take({ 2 }, 1)[1]:fill(0)",
        "m:take({ 2 }, 1)[1][2] = 0",
        "m:take({ 2 }, 1):select(2, 1):fill(0)",
      }) do
        raises(function() run(source) end, "chunk:", "a copy", "gpu.where")
      end
    end)

    it("raises in a function with more constants than an instruction can name", function()
      local constants = table.concat(helpers.list(300, function(i) return i + 0.5 end), ",")
      raises(function() run("local _ = {" .. constants .. "} x:take({ 1 }):fill(0)") end, "a copy")
    end)

    it("works where the copy is kept", function()
      for _, source in ipairs({
        "local y = x:take({ 1, 2 }) y:fill(7) return y",
        "local y = x:take({ 1, 2 }) y[1], y[2] = 7, 7 return y",
        "y = x:take({ 1, 2 }) y:assign({ 7, 7 }) return y",
        "local t = { y = x:compress(x:gt(2)) } t.y:fill(7) return t.y",
        "local y = x:take({ 1, 2 }) local function f() y:fill(7) end f() return y",
        "local y = x:take({ 1, 2 }) local function get() return y end get():fill(7) return y",
        "local y = x:take({ 1, 2 }); (y or x:take({ 1 })):fill(7) return y",
        "local y = x:take({ 1, 2 }) y:slice(1, 1, 2):fill(7) return y",
        "local y = x:take({ 2, 2 }):apply('x + 2') return y",
        "return x:take({ 1, 2 }):copy():fill(7)",
        "local y = gpu.zeros(2, 'i64') local pool = { take = function() return y end } pool:take():fill(7) return y",
      }) do
        same({ 7, 7 }, run(source), source)
      end
    end)
  end)
end)
