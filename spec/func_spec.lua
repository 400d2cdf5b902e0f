local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

describe("gpu.func", function()
  helpers.each_device(function()
    it("takes a function, its source, a chunk, or parameters and a body", function()
      local a, b = gpu.array({ 1.0, 2.0 }), gpu.array({ 3.0, -4.0 })
      for _, f in ipairs({
        gpu.func(function(p, q) return p * q + 1 end),
        gpu.func("function(p, q) return p * q + 1 end"),
        gpu.func("  -- a comment\n  function(p, q) return p * q + 1 end"),
        gpu.func("local function times(p, q) return p * q end return function(p, q) return times(p, q) + 1 end"),
        gpu.func("p, q", "p * q + 1"),
        gpu.func("p, q", "local r = p * q; return r + 1"),
        gpu.func("x * y + 1"),
        gpu.func(gpu.func("x * y + 1")),
      }) do
        same({ 4.0, -7.0 }, f(a, b))
      end
      same({ 4.0, -2.0 }, gpu.map("x + y * z", a, b, 1))
    end)

    it("shows strings math's and gpufunc's functions by their bare names, and env", function()
      local f = gpu.func("v", "sin(v) + math.cos(pi * v) + expm1(v) * gain", { env = { gain = 2 } })
      helpers.close({ math.sin(1) - 1 + 2 * (math.exp(1) - 1) }, f(gpu.array({ 1.0 })))
    end)

    it("hides io, os, load and debug from strings", function()
      local f = gpu.func("v", "io == nil and os == nil and load == nil and debug == nil and require == nil")
      same({ true }, f(gpu.array({ 1.0 })))
    end)

    it("maps a function as itself, however it was made", function()
      local x = gpu.array({ 1.0 })
      local increment, double = function(v) return v + 1 end, function(v) return v * 2 + 2 end
      same({ { 2.0 }, { 4.0 } }, { x:map(increment), x:map(double) })
      same({ 2.0 }, x:map(load("return function(v) return v + 1 end", "=stdin")()))
      same({ 4.0 }, x:map(load("return function(v) return v * 2 + 2 end", "=stdin")()))
      same({ 4.0 }, x:map(load(string.dump(double, true))))
      same({ 1.0 }, x:map(math.sqrt))
    end)

    it("lets runtime functions call each other", function()
      local square = gpu.func("x * x")
      local norm = gpu.func("a, b", "sqrt(square(a) + square(b))", { env = { square = square } })
      same({ 6.0 }, gpu.map(function(a) return norm(a, 4) + square(1) end, gpu.array({ 3.0 })))
    end)

    it("casts results to opts.dtype", function()
      local result = gpu.func("x * 100", { dtype = "u8" })(gpu.array({ -1, 1.239, 3, 0 / 0 }))
      assert.are.equal("u8", result.dtype)
      same({ 0, 123, 255, 0 }, result)
    end)

    it("computes at opts.precision", function()
      local body = "(x + 2^-30 - x) * 2^30"
      same({ 1.0 }, gpu.func(body, { precision = "f64" })(gpu.ones(1, "f32")))
      same({ 0.0 }, gpu.func(body, { precision = "f32" })(gpu.ones(1, "f64")))
    end)

    it("never fuses a multiply and an add in exact mode", function()
      local x = 1 + 2.0 ^ -30
      same({ 0.0 }, gpu.func("x * x - y", { math = "exact" })(gpu.array({ x }), gpu.array({ x * x })))
    end)

    it("approximates in fast mode", function()
      local f = gpu.func("exp(x) / sqrt(x) + sin(x) + log(x)", { math = "fast" })
      helpers.close({ math.exp(2) / math.sqrt(2) + math.sin(2) + math.log(2) }, f(gpu.full(1, 2, "f32")), 1e-3)
    end)

    it("reads and prints numbers alike under a decimal-comma locale", function()
      local folder, remove = helpers.temp_dir()
      finally(remove)
      helpers.make_comma_locale(folder)
      local output = helpers.run_lua([[
        if not (os.setlocale("comma", "numeric") or os.setlocale("de_DE.UTF-8", "numeric")) then
          return print("none")
        end
        local x = require("gpufunc").array({ 1 })
        print(x:map("x + 1.5")[1] == 2.5)
      ]], { env = { LOCPATH = folder, GPUFUNC_CACHE_DIR = folder .. "/cache" } })
      if output:find("none") then return pending("no decimal-comma locale can be built here") end
      assert.matches("true", output)
    end)
  end)

  it("rejects what is no function", function()
    raises(function() gpu.func(42) end, "must be a function", "42")
    raises(function() gpu.func() end, "must be a function")
    raises(function() gpu.func("function(x) return x + end") end, "near")
    raises(function() gpu.func("a, b", "a +* b") end, "near")
    raises(function() gpu.func(string.dump(function() end)) end, "unexpected symbol")
  end)

  it("rejects bad options, naming them", function()
    raises(function() gpu.func("x", { math = "quick" }) end, "quick")
    raises(function() gpu.func("x", { precision = "f8" }) end, "f8")
    raises(function() gpu.func("x", { dtype = "text" }) end, "text")
    raises(function() gpu.func("x", { env = 3 }) end, "env")
    raises(function() gpu.func("x", { precison = "f32" }) end, "precison")
  end)

  it("shows its name", function() assert.matches("smoothstep", tostring(gpu.func("x", { name = "smoothstep" }))) end)
end)
