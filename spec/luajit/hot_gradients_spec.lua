-- Gradients see every instruction through a hook, which LuaJIT does not call in the code that it has compiled.
local ffi = require("ffi")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local it_in_both_modes = require("spec.support.jit_modes")
local util = require("jit.util")

local HOT, type, yield = 500, type, coroutine.yield -- busted's globals would keep code from being compiled

local function count_traces()
  local count = 0
  for number = 1, 2000 do count = count + (util.traceinfo(number) and 1 or 0) end
  return count
end

describe("a gradient on LuaJIT", function()
  it_in_both_modes("is right in functions and loops that were compiled for other userdata", function()
    local function weight(value) return type(value) == "number" and value == 3 and 10 or 1 end
    local function total_weight(value, count)
      local total = 0
      for _ = 1, count do total = total + (type(value) == "number" and 2 or 1) end
      return total
    end
    for _ = 1, 3 do
      for _ = 1, HOT do assert(weight(io.stdout) + total_weight(io.stdout, 3) + total_weight(io.stdout, HOT) > 0) end
      assert.equal(10 + 2 * HOT, gpu.grad(function(s) return s * (weight(s) + total_weight(s, HOT)) end)(3))
    end
  end)

  it_in_both_modes("is right in long loops over numbers", function()
    local function decay(rate)
      local y = 1
      for _ = 1, HOT do y = y < 0.5 and y or y * math.exp(-rate) end
      return y
    end
    for _ = 1, 3 do
      helpers.close(math.exp(-0.7), decay(0.01))
      helpers.close(-70 * math.exp(-0.7), gpu.grad(decay)(0.01))
    end
  end)

  it_in_both_modes("is right in a coroutine that yielded from compiled code", function()
    local function serve(value)
      while true do value = yield(type(value) == "number" and 5 or 1) end
    end
    local wrapped, thread = coroutine.wrap(serve), coroutine.create(serve)
    for _, ask in ipairs({ wrapped, function(value) return select(2, coroutine.resume(thread, value)) end }) do
      for _ = 1, HOT do ask(io.stdout) end
      assert.equal(5, gpu.grad(function(s) return s * ask(s) end)(2))
    end
  end)

  it_in_both_modes("leaves floats in the tables and globals that compiled code fills", function()
    local history, globals = {}, {}
    local record = setfenv(assert(load("local list, value = ... for i = 1, 200 do list[i] = value end last = value")),
      globals)
    record(history, io.stdout)
    gpu.grad(function(s)
      record(history, 2 * s)
      table.move(history, 1, 1, 1, globals)
      return s
    end)(4)
    assert.same({ 8, 8, { 8, last = 8 } }, { history[1], history[200], globals })
  end)

  it_in_both_modes("can raise", function()
    assert.error_matches(function() gpu.grad(function(s) return s < {} end)(1) end, "attempt to compare")
  end)

  it_in_both_modes("leaves other code compiled, and its own function able to be", function(is_on)
    local function spin(x, count)
      for _ = 1, count do x = x + 1 end
      return x
    end
    local function other() for _ = 1, HOT do end end
    jit.flush()
    other()
    local slope = gpu.grad(function(s) return s * spin(0, 100000) end)
    assert.equal(100000, slope(1))
    local before = count_traces()
    assert.equal(is_on, before > 0)
    spin(0, HOT)
    assert.equal(is_on, count_traces() > before)
  end)

  it("orders its numbers against plain ones, also in a sort", function()
    local seen
    assert.equal(1, gpu.grad(function(s)
      local list, nan = { 5, s, 1, 2 * s }, s * 0 / 0
      seen = { s < 3, s <= 2, 1 < s, 3 <= s, s > s, nan < 1, nan >= 1, s < 3LL }
      table.sort(list)
      return list[2]
    end)(2))
    assert.same({ true, true, true, false, false, false, false, true }, seen)
  end)

  it("follows LuaJIT's own library", function()
    local function slope(fn, at) return (gpu.grad(fn)(at)) end
    helpers.close(1 / 5, slope(function(s) return math.atan(s, 7) end, 2))
    helpers.close(12, slope(function(s) return math.pow(s, 3) end, 2))
    helpers.close(math.pi / 180, slope(math.rad, 2))
    assert.equal(0, slope(function(s) return math.max(s, 2) end, 2))
    assert.equal(0, gpu.func(function(s) return math.max(s, 2) end):grad()(2))
    assert.same({ 1 % 0.1, -10 }, { gpu.value_and_grad(function(s) return 1 % s end)(0.1) })
    assert.equal(6, slope(function(s) return s * bit.bor(s, 4) end, 2))
    assert.equal(7, slope(function(s) return s * table.remove({ 6, 7 }, s) end, 2))
    assert.equal(3, slope(function(s) return select(2, unpack({ s, 3 * s })) end, 2))
  end)

  it("can yield through pcall and xpcall", function()
    local function ask(s) return s * coroutine.yield(s) end
    assert.equal(7, gpu.grad(function(s)
      local run = coroutine.wrap(function() return select(2, pcall(ask, s)) + select(2, xpcall(ask, print, s)) end)
      run()
      run(3)
      return run(4)
    end)(2))
  end)

  it("is never lost in a whole number, or in the FFI", function()
    for expected, fn in pairs({
      ["would be lost in the C function 'os.difftime'"] = function(s) return os.difftime(s, 0) end,
      ["would be lost in ffi.new"] = function(s) return tonumber(ffi.new("double", s)) end,
      ["cannot convert"] = function(s) ffi.new("double[1]")[0] = s end,
    }) do
      assert.error_matches(function() gpu.grad(fn)(2) end, expected, 1, true)
    end
  end)

  it("treats a whole number that has a derivative as a float beside integers", function()
    local function loss(s) return (gpu.arange(1, 3) * s):sum() end
    assert.same({ 6, 6, 6 }, { gpu.grad(loss)(2), gpu.compile(gpu.grad(loss))(2), gpu.compile(gpu.grad(loss))(2.5) })
  end)
end)
