local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same = helpers.same

local function root(v)
  if v < 0 then error("negative") end
  return math.sqrt(v)
end

local function halve(v)
  if v % 2 ~= 0 then error("odd") end
  return v / 2
end

-- Unlike helpers.raises, this does not call synchronize.
local function fails(action, ...)
  local ok, message = pcall(action)
  assert.is_false(ok)
  for _, part in ipairs({ "gpufunc:", ... }) do
    assert.matches(part, message, 1, true)
  end
  return message
end

local function reading(array)
  return function() return array:totable() end
end

local function saving(save, suffix)
  return function(x)
    local folder, remove = helpers.temp_dir()
    local _ <close> = setmetatable({}, { __close = remove })
    save(folder .. "/x" .. suffix, x)
  end
end

local function spoiled() return gpu.array({ { 4.0, -1.0 }, { 9.0, 16.0 } }):apply(root) end

local READS = {
  get = function(x) return x:get(2, 2) end,
  index = function(x) return x[1][1] end,
  totable = function(x) return x:transpose():totable() end,
  tobytes = function(x) return x:tobytes() end,
  tostring = tostring,
  sum = function(x) return x:sum() end,
  save = saving(gpu.save, ".npy"),
  savetxt = saving(gpu.savetxt, ".csv"),
  to = function(x) return x:to("cpu"):totable() end,
  copy = function(x) return x:copy():totable() end,
  operator = function(x) return (x + 1):totable() end,
  ["several operands"] = function(x) return (x:map(math.abs):map(root) + (x * x):eval()):totable() end,
  scan = function(x) return x:cumsum(2):totable() end,
  concat = function(x) return gpu.concat({ x, gpu.ones({ 1, 2 }) }):totable() end,
  take = function(x) return x:take({ 1 }):totable() end,
  capture = function(x) return gpu.generate(2, function(i) return x[i][1] end):totable() end,
  ["fused rows"] = function(x) return (x - x:mean(2, { keepdims = true })):totable() end,
  ["a reduction of fused rows"] = function(x)
    local mean = x:mean(2, { keepdims = true })
    local _ = (x - mean):eval()
    return mean:totable()
  end,
  ["a later write"] = function(x) return gpu.zeros({ 2, 2 }):assign(x):totable() end,
  ["a later write to a part"] = function(x) return x[2]:fill(0):totable() end,
}

helpers.each_device(function(device)
  describe("the error of a write", function()
    for _, name in ipairs(helpers.sorted_keys(READS)) do
      it("is raised once by " .. name, function()
        local x = spoiled()
        fails(function() READS[name](x) end, "negative", "element 2")
        READS[name](x)
        same({ 2.0, -1.0 }, x[1])
        gpu.synchronize()
      end)
    end

    if not device:find("^opencl") then
      it("is raised once by an export", function()
        local x = spoiled()
        fails(function() x:todlpack() end, "negative")
        same(x, gpu.fromdlpack(x:todlpack()))
      end)
    end

    it("is not raised again after synchronize", function()
      local x = spoiled()
      local doubled = (x * 2):eval()
      fails(gpu.synchronize, "negative")
      same({ { 2.0, -1.0 }, { 4.0, -2.0 } }, { x[1], doubled[1] })
      gpu.synchronize()
    end)

    it("reaches every array that a kernel writes, and no other", function()
      for _, first in ipairs({ 1, 2 }) do
        local source, a, b = gpu.ones(3), gpu.zeros(3), gpu.zeros(3)
        gpu.kernel(function(i) a[i] = source[i]; b[i + 1] = 2 end):launch(3)
        same({ 1.0, 1.0, 1.0 }, source)
        fails(reading(select(first, a, b)), "element 3")
        same({ { 1.0, 1.0, 1.0 }, { 0.0, 2.0, 2.0 } }, { a, b })
      end
    end)

    it("reaches an array that apply only checks", function()
      for _, x in ipairs({ gpu.array({ 1, -1 }), gpu.array({ 0, -2 }) + 1 }) do
        fails(reading(x:apply(function(v) return v > 0 and v or error("negative") end)), "negative")
        same({ 1, -1 }, x)
      end
    end)

    it("outlasts thousands of launches and a new buffer", function()
      local x = spoiled()
      for _ = 1, 1500 do
        local _ = x + 1
        x:apply(function(v) return v < -5 and error("never") or -v end)
      end
      fails(reading(x), "negative")
      same({ 2.0, -1.0 }, x[1])
    end)

    it("hides no other", function()
      local x, y = spoiled():apply(halve), spoiled()
      fails(reading(x), "negative")
      fails(reading(x), "odd")
      same({ 1.0, -1.0 }, x[1])
      fails(gpu.synchronize, "negative")
      same({ 2.0, -1.0 }, y[1])
      fails(reading(y:map(root)), "negative")
      y:apply(halve)
      fails(gpu.synchronize, "odd")
      gpu.synchronize()
    end)

    it("is counted when a loop repeats it", function()
      local x = gpu.array({ -1.0 })
      for _ = 1, 3000 do
        x:apply(root)
      end
      fails(reading(x), "negative", "2999 later calls failed in the same way")
      same({ -1.0 }, x)
      gpu.synchronize()
    end)

    it("is printed when the state closes, unless it was raised", function()
      local output = helpers.run_lua([[
        local gpu = require("gpufunc")
        local function spoil(text)
          return gpu.array({ 1, -1 }):apply(function(v) return v > 0 and v + 1 or error(text) end)
        end
        spoil("first unseen")
        assert(not pcall(tostring, spoil("caught")))
        assert(not pcall(tostring, gpu.array({ 1 }, "i64") // 0))
        KEPT = spoil("second unseen")
      ]])
      assert.matches("^gpufunc: [^\n]*first unseen[^\n]*\ngpufunc: [^\n]*second unseen[^\n]*\n$", output)
    end)
  end)

  describe("a failed result", function()
    local function failed() return gpu.array({ 4.0, -1.0, 9.0 }):map(root) end

    it("is never stored in another array", function()
      local writes = {
        function(x, bad) x:assign(bad) end,
        function(x, bad) x:slice(1, 2, 3):assign(bad:slice(1, 2, 3) * 2) end,
        function(x, bad) x:apply("x + y", bad) end,
        function(x, bad) gpu.kernel(function(i) x[i] = bad[i] end):launch(3) end,
      }
      for _, write in ipairs(writes) do
        for _, x in ipairs({ gpu.full(3, 7.0), gpu.full(3, 6.0) + 1 }) do
          write(x, failed())
          fails(reading(x), "negative", "element 2")
          same({ 7.0, 7.0, 7.0 }, x)
          gpu.synchronize()
        end
      end
    end)

    it("leaves the old value of a target that was deferred", function()
      local x = gpu.full(3, 6.0) + 1
      fails(reading(x:assign(gpu.func(root)(gpu.array({ 4.0, -1.0, 9.0 })))), "negative")
      same({ 2.0, 7.0, 3.0 }, x)
    end)

    it("stays failed until all of it is replaced", function()
      for _, x in ipairs({ failed(), gpu.func(root)(gpu.array({ 4.0, -1.0, 9.0 })) }) do
        x:apply(halve)
        x[1] = 5
        x:apply("x + 1")
        x:assign(gpu.func(halve)(gpu.array({ 2.0, 3.0, 4.0 })))
        for _ = 1, 4 do
          pcall(gpu.synchronize)
          fails(reading(x), "negative")
        end
        same({ 1.0, 2.0, 3.0 }, x:assign(gpu.func(halve)(gpu.array({ 2.0, 4.0, 6.0 }))))
      end
    end)
  end)

  describe("an index out of range", function()
    local take = helpers.chunk("return function(x, indices, axis)\nlocal y = x:take(indices, axis)\nreturn y\nend")

    it("is named by take, with the bound and the line", function()
      local x = gpu.array({ 10, 20, 30 })
      for _, bad in ipairs({ 0, 4, -7, 1 << 40, math.mininteger, math.maxinteger }) do
        local text = ("take: index %d is out of range 1..3"):format(bad)
        helpers.raises(function() take(x, { 1, bad, 9 }) end, "chunk:2:", text)
        helpers.raises(reading(take(x, gpu.array({ 1, bad, 9, -9 })) + 1), "chunk:2:", text, "element 2")
      end
      helpers.raises(reading(take(x, gpu.array({ -1 }, "i64"):astype("u64"))), "index 18446744073709551615 ")
    end)

    it("is that of the lowest element, in a fused expression", function()
      local x, indices = gpu.ones({ 2, 5 }), gpu.arange(1, 5001):astype("i32")
      local fine = x:take(indices % 5 + 1, 2)
      local sum = fine + take(x, indices + 2, 2)
      helpers.raises(function() sum:sum() end, "chunk:2: take: index 6 is out of range 1..5", "index {1, 4}")
      helpers.raises(reading(take(x, gpu.array({ 99, 1, 1 }, "i8"))), "index 99 is out of range 1..10", "element 1")
    end)
  end)
end)
