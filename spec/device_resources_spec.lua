local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local same = helpers.same

local function pick(n)
  local a, b = {}, {}
  for i = 1, 4096 do a[i], b[i] = i * n, i + n end
  return a[n] + b[a[n] % 4096 + 1]
end

helpers.each_device(function(device)
  describe("a function with two lists of 4096 entries", function()
    local x
    before_each(function() x = gpu.full(600, 4) end)

    it("runs in a map, a stencil and a kernel", function()
      local expected = helpers.list(600, function() return pick(4) end)
      same(expected, x:map(pick))
      same(expected, x:stencil(function(at) return pick(at(1)) end, { boundary = "periodic" }))
      gpu.kernel(function(i, a) a[i] = pick(a[i]) end):launch(600, x)
      same(expected, x)
    end)

    it("runs inside a sum and a scan", function()
      local f = gpu.func(pick)
      same(600 * pick(4), f(x):sum())
      same(helpers.list(600, function(i) return i * pick(4) end), f(x):cumsum(1))
    end)

    it("leaves at most a 64th of the memory reserved, once its result is read", function()
      local before = gpu.stats().bytes_pooled
      local y = x:map(pick)
      if device:find("^cuda") then assert.is_true(gpu.stats().bytes_pooled > before + 2 * 4096 * 1024) end
      same(pick(4), y[1])
      assert.is_true(gpu.stats().bytes_pooled <= before + helpers.memory_of(device) // 64)
    end)
  end)

  describe("atomic_add in f32", function()
    it("keeps subnormal addends, cells and sums", function()
      local least = 2.0 ^ -149
      local pairs_ = {
        { 0.0, least }, { least, 0.0 }, { 3 * least, -least }, { 2.0 ^ -126, -least }, { least, 2.0 ^ -126 },
        { 1.5 * 2.0 ^ -126, -2.0 ^ -126 }, { 2.0 ^ -127, 2.0 ^ -104 }, { -2.0 ^ -103 - 2.0 ^ -126, 2.0 ^ -103 },
        { -2.0 ^ -103 + 2.0 ^ -127, 2.0 ^ -103 }, { least - 2.0 ^ -126, 2.0 ^ -102 },
        { least - 2.0 ^ -126, 2.0 ^ -101 }, { -0.0, 0.0 }, { -0.0, -0.0 }, { 1.0, least }, { 1.0, 2.0 },
      }
      local function column(k) return gpu.array(helpers.list(#pairs_, function(i) return pairs_[i][k] end), "f32") end
      local cells, old = column(1), gpu.zeros(#pairs_, "f32")
      gpu.kernel(function(i, addends) old[i] = gpu.atomic_add(cells, i, addends[i]) end):launch(#pairs_, column(2))
      same(column(1), old)
      same(helpers.list(#pairs_, function(i)
        return (string.unpack("f", string.pack("f", pairs_[i][1] + pairs_[i][2])))
      end), cells)
    end)

    it("loses none of many subnormal addends", function()
      local total, addends = gpu.zeros(1, "f32"), gpu.full(5000, 2.0 ^ -149, "f32")
      gpu.kernel(function(i) gpu.atomic_add(total, 1, addends[i]) end):launch(5000)
      same({ 5000 * 2.0 ^ -149 }, total)
    end)
  end)
end)
