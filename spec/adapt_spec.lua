local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same, raises = helpers.same, helpers.raises

local function on_host(values, dtype) return gpu.array(values, { dtype = dtype, device = "cpu" }) end

describe("adapt", function()
  helpers.each_device(function(device)
    it("moves arrays and casts those of floats, and leaves the rest and the original", function()
      local model = {
        weights = on_host({ 0.1, 2 }), counts = on_host({ 1, 2 }):astype("i64"), phase = on_host({ gpu.complex(1, 2) }),
        rate = 0.1, name = "net", activation = math.exp, log = io.stdout, [2.5] = false,
      }
      local adapted = gpu.adapt(model, { device = device, float = "f32" })
      for key, dtype in pairs({ weights = "f32", counts = "i64", phase = "c64" }) do
        same({ dtype, device }, { adapted[key].dtype, adapted[key].device })
        helpers.close(model[key], adapted[key], 1e-7)
        adapted[key] = nil
      end
      assert.are.same({ rate = 0.1, name = "net", activation = math.exp, log = io.stdout, [2.5] = false }, adapted)
      same({ "f64", "cpu" }, { model.weights.dtype, model.weights.device })
      assert.are.equal(model.counts, gpu.adapt(model.counts, { device = "cpu", float = "f32" }))
      assert.are.equal(7, gpu.adapt(7, {}))
    end)

    it("keeps metatables, shared references and cycles", function()
      local Layer = { __metatable = "locked", __newindex = error, __pairs = error }
      local weights, NAME = on_host({ 1.0 }), {}
      local layer = setmetatable({ weights = weights }, Layer)
      local model = { layer, layer, weights = weights, frozen = { [layer] = true }, [NAME] = 1 }
      rawset(layer, "owner", model)
      local adapted = gpu.adapt(model, { device = device, float = "f32" })
      assert.is_false(rawequal(layer, adapted[1]))
      assert.is_true(rawequal(adapted[1], adapted[2]) and rawequal(adapted, adapted[1].owner))
      assert.is_true(rawequal(Layer, debug.getmetatable(adapted[1])))
      assert.are.equal(adapted.weights, adapted[1].weights)
      assert.is_true(adapted.frozen[adapted[1]] and not adapted.frozen[layer] and adapted[NAME] == 1)
    end)

    it("lets __adapt take over, and keeps sharing and cycles through it", function()
      local calls, Box = 0, {}
      function Box.__adapt(self, to)
        calls = calls + 1
        return { where = to.device, inside = gpu.adapt(self.inside, to) }
      end
      local weights = on_host({ 1.0 })
      local box = setmetatable({ inside = { weights = weights } }, Box)
      box.inside.box = box
      local to = { device = device, float = "f32" }
      local adapted = gpu.adapt({ box, box, weights }, to)
      same({ 1, device }, { calls, adapted[1].where })
      assert.is_true(rawequal(adapted[1], adapted[2]) and rawequal(adapted[1], adapted[1].inside.box))
      assert.are.equal(adapted[3], adapted[1].inside.weights)
      assert.are_not.equal(adapted[3], gpu.adapt(weights, to))
    end)

    it("lets a stand-in for zeros through adapt, map and the operators, and it takes no memory", function()
      local Zeros = { __adapt = function(self, to) return to.kernel and 0 or self end }
      local zeros, x = setmetatable({ shape = { 1 << 40 } }, Zeros), gpu.array({ 1.0, 2.0 })
      local function bytes_taken(fn)
        collectgarbage()
        local before = gpu.stats().bytes_in_use
        local kept = fn()
        collectgarbage()
        return gpu.stats().bytes_in_use - before, kept
      end
      local bytes, layer = bytes_taken(function()
        return gpu.adapt({ scale = x, bias = zeros }, { device = device })
      end)
      assert.is_true(bytes == 0 and rawequal(zeros, layer.bias))
      local one_result = bytes_taken(function() return x:copy() end)
      for _, use in ipairs({
        function() return x:map(function(v, bias) return v + bias end, zeros) end,
        function() return gpu.map(function(record) return record.scale + record.bias end, layer) end,
        function() return (zeros + x - zeros):eval() end,
        function() return gpu.maximum(x, zeros):eval() end,
      }) do
        local taken, result = bytes_taken(use)
        same({ one_result, { 1.0, 2.0 } }, { taken, result })
      end
      assert.are.equal(1, gpu.func("x + 1")(zeros))
      gpu.kernel(function(i, record) record.scale[i] = record.bias + 5 end):launch(2, layer)
      same({ 5.0, 5.0 }, x)
      same({ 0.0, 0.0 }, x:assign(zeros))
    end)

    it("asks __adapt at every call, and takes an array from it", function()
      local wrapper = setmetatable({}, { __adapt = function(self) return self.current end })
      for _, value in ipairs({ 1.0, 2.0 }) do
        wrapper.current = gpu.array({ value, value })
        same({ 2 * value, 2 * value }, gpu.map("2 * x", wrapper))
      end
    end)
  end)

  it("takes a nest of any depth", function()
    local chain = { on_host({ 1.0 }) }
    for _ = 1, 300000 do
      chain = { next = chain }
    end
    local link = gpu.adapt(chain, { float = "f16" })
    while link.next do
      link = link.next
    end
    assert.are.equal("f16", link[1].dtype)
  end)

  it("reports an array that it cannot convert at the caller's line", function()
    local freed = on_host({ 1.0 })
    freed:free()
    local _, message = pcall(function() gpu.adapt({ { freed } }, {}) end)
    assert.matches("^spec/adapt_spec.lua:%d+: gpufunc: the array has been freed$", message)
  end)

  it("names what is wrong, and recovers from an error in __adapt", function()
    raises(function() gpu.adapt({}) end, "table")
    raises(function() gpu.adapt({}, { dtype = "f32" }) end, "dtype")
    raises(function() gpu.adapt({}, { float = "i32" }) end, "float", "i32")
    raises(function() gpu.adapt({}, { device = "tpu" }) end, "tpu")
    raises(function() gpu.adapt(setmetatable({}, { __adapt = gpu.adapt }), {}) end, "its own value")
    local to, fails = {}, true
    local value = setmetatable({}, { __adapt = function() return fails and error("not now", 0) or 5 end })
    assert.has_error(function() gpu.adapt({ value }, to) end, "not now")
    fails = false
    same({ 5 }, gpu.adapt({ value }, to))
  end)
end)

describe("several devices", function()
  local names = { "cpu" }
  for _, name in ipairs(helpers.devices) do
    if name ~= "cpu" then names[#names + 1] = name end
  end

  for _, from in ipairs(names) do
    for _, to in ipairs(names) do
      it(("move arrays from %s to %s"):format(from, to), function()
        local x = gpu.array({ { 1, 2 }, { 3, 4 } }, { device = from })
        local moved = (x + 1):transpose():to(to)
        x:fill(0)
        same({ to, { { 2, 4 }, { 3, 5 } } }, { moved.device, moved })
      end)

      if from ~= to then
        it(("refuse to mix %s and %s"):format(from, to), function()
          local x, y = gpu.zeros(2, { device = from }), gpu.zeros(2, { device = to })
          for _, mix in ipairs({
            function() return x + y end,
            function() return x:map(function(v) return v + y[1] end) end,
            function() return x:stencil("x(1) + y", { boundary = 0 }, y) end,
            function() gpu.kernel(function(i) x[i] = y[i] end):launch(2) end,
            function() x:assign(y) end,
          }) do
            raises(mix, from, to, ":to()")
          end
        end)
      end
    end
  end
end)
