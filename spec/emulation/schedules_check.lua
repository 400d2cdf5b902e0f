-- Each schedule that GPUs get gives the interpreter's values, and uses what it is meant to use:
-- the emulator counts shuffles, fences, wide accesses and so on.
local counts = require("emulator")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local list, same = helpers.list, helpers.same

---Random integers. The array ends where its allocation does, so that any read past it is a fault.
local function random(shape, dtype, low, high)
  local size, room = helpers.size_of(shape), 512
  while room < size do
    room = room * 2
  end
  local values = lines.random(helpers.rng(size), { room }, low or -50, high or 50, dtype)
  return values:slice(1, room - size + 1, room):reshape(shape)
end

---Asserts that `fn` makes one launch, of that schedule, and raises each of the counts that `used`
---names. Returns what `fn` does.
local function launch(schedule, used, fn)
  local before, result = counts(), nil
  same(1, helpers.launches(function()
    result = fn()
    gpu.synchronize(result)
  end), "launches")
  local names, after = gpu.stats(true).schedules, counts()
  same(schedule, names[#names])
  for _, name in ipairs(helpers.words(used)) do
    assert.is_true(after[name] > before[name], "there were no " .. name)
  end
  return result
end

helpers.each_device(function()
  describe("a reduction", function()
    local function check(shape, axis, used)
      local x = random(shape, "f32")
      local sums = launch("reduce blocks", used, function() return x:sum(axis, { keepdims = true }):eval() end)
      lines.same(lines.reduce(x, lines.add, 0.0, { axis }), sums, helpers.show(shape))
    end

    it("combines short rows by shuffles", function()
      check({ 301, 20 }, 2, "shuffles")
      check({ 37, 127 }, 2, "shuffles")
    end)

    it("combines the warps of a row in shared memory", function()
      check({ 3, 4000 }, 2, "shuffles barriers shared_reads vector_reads")
    end)

    it("is finished by the block that arrives last", function()
      for _ = 1, 2 do -- the second finds the counters that the first left
        check({ 2, 50000 }, 2, "fences atomics reads_across_blocks")
        check({ 3001, 44 }, 1, "fences atomics reads_across_blocks")
      end
    end)

    it("passes states of several words between blocks", function()
      local x = lines.random_maps(helpers.rng(1), { 2, 30001 })
      local places = launch("reduce blocks", "reads_across_blocks", function() return x:argmax(2):eval() end)
      local values = x:totable()
      same(list(2, function(row)
        local best = 1
        for i, value in ipairs(values[row]) do
          if value > values[row][best] then best = i end
        end
        return best
      end), places)
    end)
  end)

  describe("a scan", function()
    local function check(shape, used)
      local x = random(shape, "f32")
      local sums = launch(shape[#shape] > 512 and "scan tiles" or "scan rows", used,
        function() return x:cumsum(#shape):eval() end)
      lines.same(lines.scan(x, lines.add, 0.0, #shape), sums, helpers.show(shape))
    end

    it("scans rows by shuffles", function()
      check({ 37, 100 }, "shuffles vector_reads vector_writes")
      check({ 5, 3001 }, "shuffles barriers shared_reads")
    end)

    it("waits for earlier blocks, and not for what an earlier launch posted", function()
      check({ 100000 }, "waits")
      check({ 99999 }, "waits")
      check({ 3, 30001 }, "waits")
    end)

    it("looks back through three levels of totals", function()
      local ones, before = gpu.ones(9e6, "u8"):eval(), counts().blocks
      local sums = launch("scan tiles", "waits", function() return ones:cumsum(1):eval() end)
      assert.is_true(counts().blocks - before > 32 * 32)
      same(list(#sums // 1000, function(i) return 1000 * i end), sums:slice(1, 1000, -1, 1000))
    end)
  end)

  describe("fused rows", function()
    it("are reduced within a warp, or within a block", function()
      for length, used in pairs({ [24] = "shuffles", [3000] = "barriers vector_reads", [3001] = "barriers" }) do
        local x = random({ 7, length }, "f32")
        local result = launch("fused rows", used, function()
          local shifted = x - x:max(2, { keepdims = true })
          return (shifted - shifted:sum(2, { keepdims = true })):eval()
        end)
        same(list(7, function(i)
          local row, sum = x[i]:totable(), 0
          local most = math.max(table.unpack(row))
          for _, value in ipairs(row) do
            sum = sum + value - most
          end
          return list(length, function(j) return row[j] - most - sum end)
        end), result)
      end
    end)
  end)

  describe("a map #compiled", function()
    it("moves whole vectors where they are aligned", function()
      for length, used in pairs({ [4100] = "vector_reads vector_writes", [4099] = "" }) do
        local x = random({ length }, "f32")
        local values = x:totable()
        same(list(length, function(i) return 2 * values[i] end),
          launch("map blocks", used, function() return (2 * x):eval() end))
      end
    end)

    it("transposes tiles in shared memory", function()
      for _, shape in ipairs({ { 45, 19 }, { 70, 131 } }) do
        local x = random(shape, "f32")
        local values = x:totable()
        same(list(shape[2], function(i) return list(shape[1], function(j) return values[j][i] + 1 end) end),
          launch("map tiles", "barriers shared_reads", function() return (x:transpose() + 1):eval() end))
      end
    end)

    it("polls the host in a loop that may not end", function()
      local function steps(n)
        local count = 0
        while n > 1 do
          n, count = n - 1 - n % 2, count + 1
        end
        return count
      end
      local x = gpu.array({ 3, 20000001 })
      same({ steps(3), steps(20000001) }, launch("map blocks", "polls", function() return x:map(steps):eval() end))
    end)
  end)

  describe("a stencil", function()
    it("reads patches in whole vectors", function()
      local x = random({ 37, 52 }, "f32")
      local values = x:totable()
      local function at(i, j) return values[(i - 1) % 37 + 1][(j - 1) % 52 + 1] end
      local function sum(u) return u(-1, 0) + 2 * u(0, 1) + 3 * u(1, -1) end
      same(list(37, function(i)
        return list(52, function(j) return sum(function(di, dj) return at(i + di, j + dj) end) end)
      end), launch("stencil patches", "vector_reads", function()
        return x:stencil(sum, { boundary = "periodic" }):eval()
      end))
    end)
  end)
end)
