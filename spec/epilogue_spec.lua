-- Elementwise work on the result of a stencil or a scan runs in that kernel.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local launches, list, raises, same = helpers.launches, helpers.list, helpers.raises, helpers.same

local PERIODIC = { boundary = "periodic" }

local function difference(at) return at(0, 1) - at(-1, 0) + 2 * at(0, 0) end

---Small whole numbers, whose sums are exact in any order.
local function numbers(shape, dtype)
  local size = helpers.size_of(shape)
  return gpu.array(list(size, function(i) return i * 7 % 11 - 4 end), dtype):reshape(shape)
end

---Asserts that `use(make())` takes the launches of `make()` alone, and has the bits that it has when
---that is stored first.
local function fuses(make, use)
  local stored, fused
  local alone = launches(function() stored = make():eval() end)
  same(alone, launches(function() fused = use(make()):eval() end))
  assert.is_true(use(stored):tobytes() == fused:tobytes())
  return fused
end

describe("work on a stencil's result #schedule", function()
  helpers.each_device(function()
    it("is one launch, and gives the interpreter's numbers", function()
      local u = numbers({ 9, 14 }, "f32")
      local cells, result = u:totable(), nil
      same(1, launches(function() result = (u:stencil(difference, PERIODIC) * 2 + 1):eval() end))
      same(list(9, function(i)
        return list(14, function(j)
          return difference(function(di, dj) return cells[(i + di - 1) % 9 + 1][(j + dj - 1) % 14 + 1] end) * 2 + 1
        end)
      end), result)
    end)

    it("may read the array itself, broadcast operands, indices and several results", function()
      local u, row = numbers({ 37, 52 }, "f32"), numbers({ 52 }, "f64")
      local function make() return u:stencil(difference, { boundary = 3 }) end
      fuses(make, function(d) return u + d * row - d * gpu.generate({ 37, 1 }, "x") end)
      local function both(at) return at(1, 0), at(0, 1) end
      local sum
      same(1, launches(function()
        local below, beside = u:stencil(both, PERIODIC)
        sum = (below + beside):eval()
      end))
      same(u:roll(-1, 1) + u:roll(-1, 2), sum)
      same(u:roll(-1, 2), select(2, u:stencil(both, PERIODIC)))
    end)

    it("may be stored in a view, or in the array that it reads", function()
      local u, wide = numbers({ 8, 12 }, "f32"), gpu.zeros({ 10, 15 }, "f32"):eval()
      local expected = u:stencil(difference, PERIODIC):eval() + 1
      local inner = wide:slice(1, 2, 9):slice(2, 2, 13)
      same(1, launches(function() inner:assign(u:stencil(difference, PERIODIC) + 1) end))
      same(expected, inner)
      same(expected:sum(), wide:sum())
      inner:assign(inner:stencil(function(at) return at(0, 1) end, PERIODIC))
      same(expected:roll(-1, 2), inner)
      same(1, launches(function() u:assign(u:stencil(difference, PERIODIC) + 1) end))
      same(expected, u)
    end)

    it("is right through views, beside other stencils, and in reductions", function()
      local u = numbers({ 6, 6 }, "i64")
      local function make() return u:stencil(difference, { boundary = "clamp" }) end
      local d = make():eval()
      same(d:transpose() + d, make():transpose() + make())
      same(d[2] * 2, make()[2] * 2)
      same(d:roll(1, 2) + u:transpose(), make():roll(1, 2) + u:transpose())
      same(d - d:max(2, { keepdims = true }), make() - make():max(2, { keepdims = true }))
      same((d * d):cumsum(2) + d, (make() * make()):cumsum(2) + make())
    end)

    it("keeps the values that the array had", function()
      local u = numbers({ 4, 5 }, "f64")
      local expected, later = u:stencil(difference, PERIODIC):totable(), u:stencil(difference, PERIODIC)
      u:set(2, 2, 100)
      u:free()
      same(expected, later)
    end)

    it("does not put off an error", function()
      local u = gpu.array({ 1, 0, 2 }, "i64")
      raises(function() u:stencil('assert(x(1) ~= 0, "a zero") and x(0)', PERIODIC) end, "a zero", "element 1")
      raises(function() u:stencil(function(at, v) return at(1) + v end, PERIODIC, 6 // u) end, "element 2")
    end)
  end)
end)

describe("work on a scan's result #schedule", function()
  helpers.each_device(function()
    it("is one launch, and gives the interpreter's numbers", function()
      local x, means = numbers({ 100 }, "f64"), nil
      same(1, launches(function() means = (x:cumsum(1) / 100):eval() end))
      local total = 0
      same(list(100, function(i)
        total = total + x[i]
        return total / 100
      end), means)
    end)

    for _, case in ipairs({ { { 70001 }, 1 }, { { 5, 1200 }, 2 }, { { 300, 7 }, 2 }, { { 700, 24 }, 1 } }) do
      local shape, axis = table.unpack(case)
      it(("keeps its bits along axis %d of %s"):format(axis, helpers.show(shape)), function()
        local x, other = gpu.sin(numbers(shape, "f32")):eval(), numbers(shape, "f64")
        fuses(function() return (x * x):cumsum(axis) end,
          function(sums) return sums / gpu.generate(shape[#shape], "x") - x * other end)
      end)
    end

    it("may change the dtype, and follow a function of your own", function()
      local x = numbers({ 3, 500 }, "i32")
      fuses(function() return x:cumsum(2) end, function(sums) return sums:gt(100) end)
      fuses(function() return x:scan(gpu.maximum, -100, 2) end, function(peaks) return peaks - x end)
      fuses(function() return x:scan("0.5 * x + y", 0, 2) end, function(average) return average * 2 end)
    end)

    it("may be stored in a view that is not aligned, or in the array that it reads", function()
      local x, wide = numbers({ 4096 }, "f32"), gpu.ones(4100, "f32"):eval()
      local sums, inner = x:cumsum(1):eval(), wide:slice(1, 2, 4097)
      inner:assign(x:cumsum(1) + inner)
      same(sums + 1, inner)
      same({ 1.0, 1.0 }, { wide[1], wide[4098] })
      x:assign(x:cumsum(1) * 2)
      same(sums * 2, x)
    end)

    it("is right where it cannot fuse, and stores a scan that is used twice", function()
      local x = numbers({ 40 }, "i64")
      local sums = x:cumsum(1):eval()
      same(sums:slice(1, -1, 1, -1) + sums, x:cumsum(1):slice(1, -1, 1, -1) + x:cumsum(1))
      same(sums:cumsum(1) * 2, x:cumsum(1):cumsum(1) * 2)
      same(sums // (x + 5), x:cumsum(1) // (x + 5))
      local shared = x:cumsum(1)
      same({ sums + 1, sums + 2 }, { (shared + 1):eval(), (shared + 2):eval() })
      same(0, launches(function() shared:eval() end))
    end)

    it("keeps the values that the array had, and does not put off an error", function()
      local x = gpu.array({ 1, 0, 2 }, "i64")
      local sums = x:cumsum(1)
      raises(function() return (6 // x):cumsum(1) end, "element 2")
      x:fill(5)
      same({ 1, 1, 3 }, sums)
    end)

    it("does not keep a large array for the scan of a small part", function()
      collectgarbage()
      local before, kept = gpu.stats().bytes_in_use, {}
      for step = 1, 20 do
        local field <close> = gpu.full(1 << 18, step):eval()
        local part <close> = field:slice(1, 1, 4)
        kept[step] = part:cumsum(1)
      end
      assert.is_true(gpu.stats().bytes_in_use - before < 1 << 21)
      same({ 7, 14, 21, 28 }, kept[7])
    end)
  end)
end)
