local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local chunk, raises, same = helpers.chunk, helpers.raises, helpers.same

local function element_of(message) return tonumber(message:match("element (%d+)")) end

local checked_root = chunk([[return function(v)
  if v < 0 then error("negative input") end
  return math.sqrt(v)
end]])

-- One kernel, whose first argument picks the line that fails.
local faulty = chunk([[local list = { 10, 20 }
local function helper(n) return 1 // n end
return function(line, zero)
  if line == 4 then return 1 % zero end
  if line == 5 then return math.fmod(1, zero) end
  if line == 6 then return (zero + 0.5) | 1 end
  if line == 7 then return list[zero] + 1 end
  if line == 8 then assert(zero > 0, "must be positive") end
  if line == 9 then assert(zero > 0) end
  if line == 10 then for _ = 1, 2, zero do end end
  if line == 11 then return (zero > 0 and list or nil)[1] end
  if line == 12 then return (zero > 0 and helper)(1) end
  if line == 13 then return (zero > 0 and 1) < 2 and 1 or 0 end
  if line == 14 then local _ = 1 // zero end
  if line == 15 then error("got " .. zero) end
  if line == 2 then return helper(zero) end
  return 0
end]])

describe("run-time errors", function()
  helpers.each_device(function()
    it("name the chunk, the line, the text and the lowest element", function()
      local values = {}
      for i = 1, 100000 do
        values[i] = (i == 777 or i > 5000) and -1.0 or 4.0
      end
      local message = raises(function() gpu.array(values):map(checked_root) end, "chunk:2:", "negative input")
      assert.are.equal(777, element_of(message))
    end)

    local texts = { [7] = "nil", [8] = "must be positive", [15] = "got " }
    local only_for_integers = { [2] = true, [4] = true, [5] = true, [6] = true, [10] = true, [14] = true }
    for _, line in ipairs({ 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 }) do
      local tag = only_for_integers[line] and " #integers" or ""
      it("are raised where the interpreter raises them: line " .. line .. tag, function()
        assert.is_false((pcall(faulty, line, 0)))
        local message = raises(function() gpu.map(faulty, gpu.array({ 0, 0, line }), gpu.zeros(3, "i64")) end,
          ("chunk:%d:"):format(line), texts[line])
        assert.are.equal(3, element_of(message))
      end)
    end

    it("report the lowest element, not the first line", function()
      local message = raises(function() gpu.map(faulty, gpu.array({ 0, 8, 7 }), gpu.zeros(3, "i64")) end, "chunk:8:")
      assert.are.equal(2, element_of(message))
    end)

    it("are not raised on a path that no element takes", function()
      helpers.agrees(faulty, { { 0, 2, 4, 7, 8, 11, 12 }, { 0, 1, 1, 1, 1, 1, 1 } })
    end)

    it("are raised once by synchronize, and by every read of what failed", function()
      local good = gpu.array({ 4.0, 9.0 })
      local failed = gpu.array({ 1.0, -1.0 }):map(checked_root)
      local derived = failed:map(checked_root)
      raises(gpu.synchronize, "negative input")
      gpu.synchronize()
      raises(function() failed:totable() end, "chunk:2:", "element 2")
      raises(function() return failed[1] end, "negative input")
      raises(function() derived:totable() end, "negative input")
      same({ 2.0, 3.0 }, good:map(checked_root))
    end)

    it("leave the target of a failed apply readable", function()
      local x = gpu.array({ 4.0, -1.0 })
      raises(function() x:apply(checked_root) end, "element 2")
      assert.is_true(x[1] == 2 or x[1] == 4)
    end)

    it("are met when a deferred call is read", function()
      local deferred = gpu.func(checked_root)(gpu.array({ -1.0 }))
      gpu.synchronize()
      raises(function() deferred:totable() end, "chunk:2:", "element 1")
    end)

    it("leave a loop that would otherwise never end", function()
      local fn = chunk([[return function(n)
        while n ~= 1 do
          assert(n > 0, "not positive")
          n = n // 2
        end
        return n
      end]])
      raises(function() gpu.array({ 8, 0 }):map(fn) end, "chunk:3:", "element 2")
    end)

    it("include a bare floor that fits no integer #integers", function()
      local fn = chunk("return function(v) return math.floor(v) end")
      raises(function() gpu.array({ 1.5, 1e300 }):map(fn) end, "chunk:1:", "element 2")
      raises(function() gpu.array({ 0 / 0, 1.5 }):map(fn) end, "chunk:1:", "element 1")
    end)

    it("are raised at the call when every path fails", function()
      local sources = { ["error('always')"] = "always", ["return v + missing"] = "nil", ["return v.x"] = "index" }
      for source, text in pairs(sources) do
        local ok, message = pcall(gpu.map, chunk("return function(v)\n" .. source .. "\nend"), gpu.ones(2))
        assert.is_false(ok)
        raises(function() error(message, 0) end, "chunk:2:", text)
      end
    end)

    it("name each failure that data may lead to, when every path fails", function()
      local fn = chunk("return function(v)\nassert(v > 1, 'small')\nassert(v < 9, 'large')\nerror('unfinished')\nend")
      local ok, message = pcall(gpu.map, fn, gpu.ones(2))
      assert.is_false(ok)
      raises(function() error(message, 0) end, "chunk:4: unfinished", "chunk:2: small", "chunk:3: large")
    end)

    it("carry any text unharmed", function()
      local text = '100%s "quoted" \\ */ ??/ \195\169'
      raises(function() gpu.ones(1):map(function(v) return v < 0 and v or error(text) end):item() end, text)
    end)
  end)
end)
