local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

---Asserts that mapping the chunk's function raises at the call.
local function refuses(source, ...)
  local ok, message = pcall(gpu.map, helpers.chunk(source), gpu.array({ 1.0, 2.0 }))
  assert.is_false(ok)
  return helpers.raises(function() error(message, 0) end, ...)
end

describe("what can't be translated", function()
  helpers.each_device(function()
    for construct, statement in pairs({
      ["time"] = "v = v + os.time()",
      ["write"] = "io.write(v)",
    }) do
      it("is refused with its line: " .. construct, function()
        refuses("return function(v)\n" .. statement .. "\nreturn v end", "chunk:2:", construct)
      end)
    end

    it("is refused with the line of each call on the way", function()
      refuses([[local function inner(v)
        return v + os.clock()
      end
      local function outer(v)
        return 2 * inner(v)
      end
      return function(v)
        return outer(v) + 1
      end]], "chunk:2:", "clock", "chunk:5", "chunk:8")
    end)

    it("is never looked at behind a constant branch", function()
      local options = { verbose = false }
      local function parse(value)
        if type(value) == "string" then return tonumber(io.read()) end
        if options.verbose then print(value, os.time()) end
        return value
      end
      helpers.agrees(function(v) return parse(v) + 1 end, { { 1.0, 2.0 } })
      options.verbose = true
      helpers.raises(function() gpu.ones(1):map(parse) end, "runs only on the host")
    end)

    it("fails only the elements that reach it, behind a branch that data decides", function()
      local root = helpers.chunk([[return function(v)
        if v < 0 then io.write("negative", v) end
        if v ~= v then io.stderr:write("not a number") end
        return math.sqrt(v)
      end]])
      helpers.agrees(root, { { 0.0, 2.0 } })
      local exact = gpu.func(root, { math = "exact" })
      helpers.raises(function() exact(gpu.array({ 1, -1.0 })):eval() end, "chunk:2:", "write", "element 2")
      helpers.raises(function() exact(gpu.array({ 0 / 0, 1 })):eval() end, "chunk:3:", "stderr", "element 1")
      refuses("return function(v) assert(v > 0)\nio.write(v) return v end", "chunk:2:", "write")
    end)

    it("is refused without a line if it is the mapped function itself", function()
      helpers.raises(function() gpu.ones(1):map(os.time) end,
        "gpufunc: cannot translate a call to the C function 'os.time'")
    end)

    it("includes a result that holds itself", function()
      refuses("return function(v) local t = { v = v } t.self = t return t end", "cycle")
    end)

    it("includes a write to an array", function()
      refuses("local out = gpu.zeros(2) return function(v)\nout[1] = v\nreturn v end", "chunk:2:")
    end)

    describe("as specialised code, for its size,", function()
      local function fails(source, ...)
        local f = gpu.func(helpers.chunk(source), { max_memory = 1 << 22 })
        helpers.raises(function() f(gpu.ones(1)):eval() end, ...)
      end

      it("includes recursion and tables that never end, which run out of memory", function()
        fails("local function grow(t) return grow({ t }) + 1 end return function(v) return v + grow({}) end",
          "max_memory")
        fails("return function(v) local t = {} while true do t[#t + 1] = { v } end end", "chunk:1:", "max_memory")
      end)

      it("includes inlining that doubles at every level", function()
        helpers.takes("general", function()
          helpers.agrees(helpers.chunk([[local f = function(v) return v * v + 0.125 end
            for _ = 1, 17 do
              local g = f
              f = function(v) return g(g(v)) end
            end
            return f]]), { { 0.25 } })
        end)
      end)

      it("includes a chain of __index tables that loops", function()
        fails("local t = {} setmetatable(t, { __index = t })\nreturn function(v) return v + t.missing end", "chunk:2:",
          "loop")
      end)

      it("includes calls that are nested deeply", function()
        helpers.agrees(helpers.chunk([[local f = function(v) return v end
          for _ = 1, jit and 10000 or 100000 do
            local g = f
            f = function(v) return g(v) + 1 end
          end
          return f]]), { { 1.0 } })
      end)

      it("does not include a long loop", function()
        helpers.agrees(function(v)
          local sum = 0
          for i = 1, 1000000 do
            sum = sum + v / i
          end
          return sum
        end, { { 1.0, -3.0 } })
      end)
    end)
  end)
end)
