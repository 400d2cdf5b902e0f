local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local chunk, raises, same = helpers.chunk, helpers.raises, helpers.same

local LIBRARY = [[
  local library, calls, scratch = {}, 0, { x = 0, y = 0 }
  function library.twice(v)
    calls, FORGOT_LOCAL = calls + 1, v
    scratch.x, scratch.y = 2 * v, 3 * v
    return scratch.x
  end
  function library.seed(n) scratch.x = n scratch.y = -n end
  function library.seeded() return scratch.x end
  function library.push(stats, v) stats.count = stats.count + 1 stats.mean = v / stats.count end
  return library
]]

describe("a write that only the host could see", function()
  helpers.each_device(function()
    local function library() return assert(load(LIBRARY, "=library", "t", setmetatable({}, { __index = _G })))() end

    for title, source in pairs({
      ["a running maximum"] = "local best = 0 return function(v)\nbest = math.max(best, v) return v end",
      ["a maximum that starts as nil"] = "local b return function(v)\nif not b or v > b then b = v end return v end",
      ["a flag"] = "local found = false return function(v)\nif v > 2 then found = true end return v end",
      ["a global flag"] = "return function(v)\nif v > 2 then FOUND = true end return v end",
      ["a flag that is tested"] = [[local found = false return function(v) for i = 1, v do
        if not found and i > 2 then found = true end end return v end]],
      ["a counter in a helper"] = [[local n = 0 local function f(v)
        n = n + 1 return v end return function(v) return f(f(v)) end]],
      ["a total in a field"] = "local stats = { sum = 0 } return function(v)\nstats.sum = stats.sum + v return v end",
      ["the last element"] = "local last return function(v)\nlast = v return v end",
      ["a flag beside scratch"] = [[local s = { hit = false } return function(v) s.t = 2 * v
        if v > 2 then s.hit = true end return s.t end]],
      ["a tested flag beside a temporary"] = [[local found, t = false, 0 return function(v) t = 2 * v
        if not found and t > 2 then found = true end return t end]],
      ["a write on a temporary's line"] = [[local last, t return function(v)
        t = 2 * v if t > 2 then last = v end return t end]],
      ["a list of results"] = "local out = {} return function(v)\nout[v] = 2 * v return v end",
      ["an appended list"] = "local out = {} return function(v)\ntable.insert(out, v) return v end",
      ["a histogram"] = "local n = { 0, 0 } return function(v)\nn[1 + v % 2] = n[1 + v % 2] + 1 return v end",
    }) do
      it("is refused for " .. title, function()
        raises(function() gpu.array({ 1, 3, 2 }):map(chunk(source)) end, "chunk:2:", "cannot translate")
      end)
    end

    it("is refused with the cure", function()
      local best, x = 0, gpu.array({ 1, 3, 2 })
      raises(function() x:map(function(v) best = math.max(best, v) return v end) end, "upvalue 'best'", "reduce")
      local fill = gpu.kernel(function(i, out) out[i] = 2 * x[i] end)
      raises(function() fill:launch(3, { 0, 0, 0 }) end, "would be lost", "Write to an array")
    end)

    it("is refused for a global of the program itself", function()
      local source = "local gpu = ... gpu.array({ 1, 2 }):map(function(v) LAST = v return v end)"
      raises(function() chunk(source, gpu) end, "'LAST'", "would be lost")
    end)

    it("is refused for a record other than apply's target", function()
      local a, b = { v = gpu.array({ 1, 2 }) }, { v = gpu.array({ 5, 6 }) }
      raises(function() gpu.apply(function(p, q) p.v, q.v = p.v + 1, q.v - 1 end, a, b) end, "operand's field 'v'")
      raises(function() gpu.map(function(p, q) q.v = 0 return p.v end, a, b) end, "would be lost")
      same({ { v = { 1, 2 } }, { v = { 5, 6 } } }, { a, b })
      same({ v = { 2, 3 } }, gpu.map(function(p) p.v = p.v + 1 return p end, a))
      same({ v = { 11, 14 } }, gpu.apply(function(p, q) q.v = 2 * q.v p.v = p.v + q.v end, a, b))
    end)

    it("is refused in a library that is called for nothing else", function()
      local push, stats = library().push, { count = 0 }
      raises(function() gpu.array({ 1, 2 }):map(function(v) push(stats, v) return v end) end, "library:9:")
    end)

    it("does not include a library's own notes", function()
      local lib = library()
      same({ 2, 4 }, gpu.array({ 1, 2 }):map(function(v) return lib.twice(v) end))
      same({ 1, 2 }, gpu.array({ 1, 2 }):map(function(v) lib.seed(v) return lib.seeded() end))
    end)

    it("does not include scratch that is partly read, or a value that is put back", function()
      helpers.agrees(chunk([[
        local depth, vector, low, high = 0, { x = 0, y = 0 }, 0, 0
        return function(v)
          depth, UNUSED = depth + 1, v
          vector.x = v
          vector.y = -v
          low, high = v - 1, v + 1
          depth = depth - 1
          return vector.x * low
        end
      ]]), { { 1, 2, 3 } })
    end)
  end)
end)

describe("a store by a function", function()
  helpers.each_device(function()
    it("raises for a fraction in i64", function()
      local bodies = gpu.columns({ { height = 10, speed = 0 }, { height = 20, speed = 1 } })
      bodies.speed = bodies.speed:astype("i64")
      local function fall(body, dt) body.speed = body.speed - 9.8 * dt end
      raises(function() return gpu.apply(fall, bodies, 0.1).speed:totable() end, "no integer representation", "i64")
      local x = gpu.array({ 4, 5 }, "i64")
      raises(function() return x:apply("x / 2"):totable() end, "i64", "element 2")
      raises(function() gpu.kernel(function(i) x[i] = 0 / 0 * i end):launch(2) end, "i64")
      raises(function() gpu.kernel(function(i) gpu.atomic_add(x, 1, i / 4) end):launch(2) end, "i64")
      same({ 2, 3 }, gpu.array({ 4, 6 }, "i64"):apply("x / 2"))
      same({ 2, 2 }, gpu.array({ 4, 5 }, "i64"):apply(gpu.func("x / 2", { dtype = "i64" })))
    end)

    it("raises for a Lua integer that the dtype cannot hold", function()
      local bytes = gpu.zeros(2, "u8")
      local fill = gpu.kernel(function(i, value) bytes[i] = value end)
      fill:launch(2, 255)
      raises(function() fill:launch(2, 300) end, "out of range", "u8")
      raises(function() bytes:apply(function() return -1 end) end, "out of range", "u8")
      same({ 255, 255 }, bytes)
    end)

    it("raises if assigned fields share memory, and only then", function()
      local function push(s) s.a, s.b = s.a + 1, s.b + 2 end
      local line, square = gpu.zeros(6), gpu.zeros({ 4, 4 })
      raises(function() gpu.apply(push, { a = line, b = line }) end, "share memory")
      raises(function() gpu.apply(push, { a = line:slice(1, 1, 3), b = line:slice(1, 5, 3, -1) }) end, "share memory")
      raises(function() gpu.apply(push, { a = square[2], b = square:select(2, 3) }) end, "share memory")
      gpu.apply(push, { a = square:slice(2, 1, 2), b = square:slice(2, 3, 4) })
      same({ 1.0, 1.0, 2.0, 2.0 }, square[4])
      gpu.apply(push, { a = line:slice(1, 1, 5, 2), b = line:slice(1, 6, 2, -2) })
      same({ 1.0, 2.0, 1.0, 2.0, 1.0, 2.0 }, line)
    end)
  end)
end)

describe("an operand", function()
  it("is refused if it is a dtype or options that the function ignores", function()
    local function third(i) return i / 3 end
    local x = gpu.zeros(3)
    raises(function() gpu.generate(3, third, "f32") end, "the dtype", "gpu.func")
    raises(function() gpu.generate(3, third, { dtype = "f32" }) end, "options", "gpu.func")
    raises(function() x:map("x + 1", { device = "cpu" }) end, "options")
    raises(function() x:map(math.sqrt, "float32") end, "the dtype")
    same({ 1, 1, 1 }, x:map(function(_, name) return name == "f32" and 1 or 0 end, "f32"))
    same({ 3, 3, 3 }, x:map(function(_, opts) return #opts.dtype end, { dtype = "f32" }))
  end)

  it("that is indexed says how to index an array", function()
    local x = gpu.zeros(3)
    raises(function() x:map(function(v, a) return v + a[1] end, x) end, "one element at a time", "capture")
    raises(function() x:map(function(v) return #v end) end, "one element at a time")
  end)
end)
