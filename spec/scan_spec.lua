local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local same, close, raises = helpers.same, helpers.close, helpers.raises

helpers.each_device(function()
  describe("cumsum", function()
    it("runs along an axis, or over everything without one", function()
      local x = gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "f32")
      same({ { 1.0, 2.0, 3.0 }, { 5.0, 7.0, 9.0 } }, x:cumsum(1))
      same({ { 1.0, 3.0, 6.0 }, { 4.0, 9.0, 15.0 } }, x:cumsum(-1))
      same({ 1.0, 3.0, 6.0, 10.0, 15.0, 21.0 }, x:cumsum())
      same({ 3.0 }, gpu.array(3, "f32"):cumsum())
      same({ 2, 0 }, gpu.zeros({ 2, 0 }):cumsum(1).shape)
      raises(function() x:cumsum(3) end, "axis 3")
    end)

    it("has the dtype of a sum", function()
      same({ 200, 400 }, gpu.array({ 200, 200 }, "u8"):cumsum(1))
      same({ 1, 1, 2 }, gpu.array({ true, false, true }):cumsum(1))
      local halves = gpu.ones(4096, "f16"):cumsum(1)
      same({ "f16", 4096.0 }, { halves.dtype, halves[4096] })
      local z = gpu.array({ gpu.complex(1, 2), gpu.complex(3, -4) }, "c64"):cumsum(1)
      same({ "c64", { re = 4.0, im = -2.0 } }, { z.dtype, z[2] })
    end)

    it("stays accurate, and gives the same bits every time", function()
      local x = gpu.full(3e6, 0.1, "f32"):eval()
      local sums = x:cumsum(1)
      close(x[1] * #x, sums[#x], 1e-6)
      for _ = 1, 5 do
        assert.is_true(sums:tobytes() == x:cumsum(1):tobytes())
      end
    end)

    it("carries through every level of its totals", function()
      local n = gpu.device():find("^cuda") and 3e8 or 3e6
      local sums <close> = gpu.ones(n, "u8"):eval():cumsum(1)
      assert.is_true(sums:eq(gpu.arange(1, #sums)):all())
    end)

    it("runs a deferred operand inside it, whatever the length", function()
      local function last_of(n)
        local x = gpu.arange(1, n):eval()
        local compiles, launches = helpers.count(function() same(n * n, (2 * x - 1):cumsum(1)[n]) end)
        return compiles, launches
      end
      same(1, select(2, last_of(100)))
      same({ 0, 0 }, { (last_of(3)), (last_of(200001)) })
    end)

    it("raises the error of a deferred operand", function()
      local divisors = gpu.array({ 1, 1, 0, 0 }, "i64")
      raises(function() return (1 // divisors):cumsum(1)[1] end, "division by zero", "element 3")
    end)
  end)

  describe("scan", function()
    it("is inclusive", function()
      same({ 1.0, 3.0, 3.0, 5.0 }, gpu.array({ 1.0, 3, 2, 5 }):scan(math.max, -math.huge, 1))
    end)

    it("raises the function's error, with its line", function()
      local limit = 1000
      local add = helpers.chunk("local limit = ...; return function(a, b)\nassert(a + b < limit)\nreturn a + b end",
        limit)
      same(limit - 1, gpu.ones(limit - 1, "i64"):eval():scan(add, 0, 1)[limit - 1])
      raises(function() gpu.ones(100000, "i64"):eval():scan(add, 0, 1) end, "chunk:2", "assertion failed")
    end)
  end)

  describe("every schedule", function()
    local CASES = {
      { { 1 }, 1 }, { { 1025 }, 1 }, { { 8192 }, 1 }, { { 300001 }, 1 }, { { 3, 70001 }, 2 },
      { { 37, 1000 }, 2 }, { { 11, 2050 }, 2 }, { { 300, 33 }, 2 }, { { 9, 256 }, 2 },
      { { 1001, 3 }, 2 }, { { 300, 260 }, 1 },
      { { 3, 5001 }, 1 }, { { 70001, 3 }, 1 }, { { 7, 300, 5 }, 2 },
    }

    it("adds each element once #schedule", function()
      for number, case in ipairs(CASES) do
        local x = lines.random(helpers.rng(number), case[1], -50, 50, "f32")
        local has_long_rows = case[2] == #case[1] and (#case[1] == 1 or case[1][case[2]] > 32)
        local has_short_rows = gpu.device():find("^cuda") and #case[1] == 2 and case[2] == 2 and case[1][2] <= 512
        local on_gpu = has_short_rows and "scan rows" or has_long_rows and "scan tiles" or "scan lines"
        helpers.takes({ cpu = "scan lines", gpu = on_gpu }, function()
          lines.same(lines.scan(x, lines.add, 0.0, case[2]), x:cumsum(case[2]), helpers.show(case))
        end)
      end
    end)

    it("keeps the order for a function that does not commute", function()
      for number, case in ipairs(CASES) do
        local x = lines.random_maps(helpers.rng(number), case[1])
        lines.same(lines.scan(x, lines.compose, lines.compose_identity, case[2]),
          x:scan(lines.compose, lines.compose_identity, case[2]), helpers.show(case))
      end
    end)

    for name, view in pairs(lines.views) do
      it("takes a view that is " .. name, function()
        local x = view(lines.random(helpers.rng(#name), { 6, 9, 140 }, -50, 50, "f32"))
        for _, axis in ipairs(helpers.thorough and { 1, 3 } or { #name % 2 * 2 + 1 }) do
          lines.same(lines.scan(x, lines.add, 0.0, axis), x:cumsum(axis), "axis " .. axis)
        end
      end)
    end
  end)
end)
