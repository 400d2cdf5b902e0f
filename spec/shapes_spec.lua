-- Layouts and shapes that have schedules of their own. Elements are small integers, so every sum is exact.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local list, same, close, size_of = helpers.list, helpers.same, helpers.close, helpers.size_of

local KEEP = { keepdims = true }

local function value_at(position) return position * 7919 % 61 end

local function filled(shape, dtype)
  return gpu.array(list(size_of(shape), value_at), "i32"):astype(dtype):eval():reshape(shape)
end

local function flat(x) return x:astype("f64"):reshape({ x.size }):totable() end

---The elements of `filled(shape):transpose(order)`, in row-major order.
local function transposed(shape, order)
  local strides = list(#shape, function(axis) return size_of({ table.unpack(shape, axis + 1) }) end)
  return list(size_of(shape), function(position)
    local rest, offset = position - 1, 0
    for axis = #order, 1, -1 do
      rest, offset = rest // shape[order[axis]], offset + rest % shape[order[axis]] * strides[order[axis]]
    end
    return value_at(offset + 1) + 0.0
  end)
end

---Applies `fn` to each line of `filled(shape)` along an axis. It gives a list, or one number for the line.
local function by_lines(shape, axis, fn)
  local length, after, results = shape[axis], size_of({ table.unpack(shape, axis + 1) }), {}
  for line = 0, size_of(shape) // length - 1 do
    local first = line // after * after * length + line % after + 1
    local result = fn(list(length, function(i) return value_at(first + (i - 1) * after) + 0.0 end))
    if type(result) == "number" then results[line + 1] = result end
    for i = 1, type(result) == "table" and length or 0 do results[first + (i - 1) * after] = result[i] end
  end
  return results
end

local function running_sums(line)
  for i = 2, #line do line[i] = line[i - 1] + line[i] end
  return line
end

local function sum(line) return running_sums(line)[#line] end

local function first_greatest(line)
  local best = 1
  for i, value in ipairs(line) do best = value > line[best] and i or best end
  return best + 0.0
end

local function variance(line)
  local mean = sum(table.move(line, 1, #line, 1, {})) / #line
  return sum(list(#line, function(i) return (line[i] - mean) ^ 2 end)) / #line
end

local function softmax(line)
  local greatest, total = line[first_greatest(line) // 1 | 0], 0
  for _, value in ipairs(line) do total = total + math.exp(value - greatest) end
  return list(#line, function(i) return math.exp(line[i] - greatest) / total end)
end

describe("the schedules #schedule", function()
  helpers.each_device(function(device)
    local is_cuda, has_blocks = device:find("^cuda"), device ~= "cpu"

    local function takes(is_expected, schedule, fn)
      if is_expected then return helpers.takes(schedule, fn) end
      fn()
    end

    it("transpose any axes, short or long, through boxes", function()
      for _, case in ipairs({
        { { 2100, 3 }, { 2, 1 }, "f32" }, { { 3, 2100 }, { 2, 1 }, "f32" }, { { 130, 67 }, { 2, 1 }, "f32" },
        { { 50, 43, 3 }, { 2, 1, 3 }, "u8" }, { { 9, 5, 7, 11, 6 }, { 5, 3, 1, 4, 2 }, "f16" },
        { { 2, 70, 2, 33 }, { 4, 3, 2, 1 }, "f64" }, { { 5, 31, 40 }, { 3, 1, 2 }, "i64" },
        { { 3, 3, 4, 3, 5, 3, 4 }, { 7, 5, 6, 1, 3, 4, 2 }, "u8" }, { { 281, 150 }, { 2, 1 }, "i16" },
      }) do
        local shape, order, dtype = table.unpack(case)
        local view, copy = filled(shape, dtype):transpose(order), nil
        takes(has_blocks, "map tiles", function() copy = view:copy():eval() end)
        same(transposed(shape, order), flat(copy), dtype)
      end
    end)

    it("transpose in tiles when the result's last axis is short", function()
      for _, shape in ipairs({ { 3, 5, 130 }, { 5, 6, 70, 2 } }) do
        local order = list(#shape, function(axis) return #shape + 1 - axis end)
        local view, copy = filled(shape, "f32"):transpose(order), nil
        helpers.takes({ cpu = "map tiled loops", gpu = "map tiles" }, function() copy = view:copy():eval() end)
        same(transposed(shape, order), flat(copy))
      end
    end)

    it("find the first extreme of each column, or its first NaN", function()
      local x = gpu.full({ 70, 40 }, -math.huge, "f32")
      for _, cell in ipairs({ { 37, 2, 1 }, { 66, 2, 1 }, { 3, 3, 5 }, { 40, 3, 0 / 0 }, { 41, 3, 0 / 0 } }) do
        x:set(table.unpack(cell))
      end
      same({ 1, 37, 40 }, x:argmax(1):slice(1, 1, 3):totable())
      same({ 1, 37, 40 }, (-x):argmin(1):slice(1, 1, 3):totable())
    end)

    it("update an array in place from a transpose, once for each element, and name the one that fails", function()
      local x, turned = filled({ 67, 130 }, "f32"), filled({ 130, 67 }, "f32"):transpose():flip(1):flip(2)
      local others = transposed({ 130, 67 }, { 2, 1 })
      takes(has_blocks, "map tiles", function() x:apply("x + y", turned) end)
      same(list(#others, function(i) return value_at(i) + others[#others + 1 - i] end), flat(x))
      local divisors = gpu.ones({ 130, 67 }, "i32")
      divisors:set(100, 66, 0)
      helpers.raises(function() divisors:transpose():map("assert(x ~= 0) and x"):totable() end, "index {66, 100}")
    end)

    it("move vectors that straddle two rows", function()
      for _, dtype in ipairs({ "u8", "f32" }) do
        local x = filled({ 200, 39 }, dtype):slice(2, 2, -2):slice(1, 1, -1, 2)
        local halves, column = x:slice(2, 1, -1, 2), filled({ 100, 1 }, dtype)
        local function expected(width, step)
          return list(100 * width, function(i)
            return value_at((i - 1) // width * 78 + (i - 1) % width * step + 2) + value_at((i - 1) // width + 1) + 0.0
          end)
        end
        same(expected(37, 1), flat((x + column):eval()))
        same(expected(19, 2), flat((halves + column):eval()))
      end
    end)

    it("reduce a middle axis, whatever comes after it", function()
      for _, shape in ipairs({ { 5, 300, 3 }, { 3, 70, 68 }, { 90, 2, 5 }, { 2, 9, 260 }, { 1, 5000, 2 },
        { 7, 130, 1 } }) do
        local x = filled(shape, "f32")
        same(by_lines(shape, 2, sum), flat(x:sum(2)))
        same(by_lines(shape, 2, first_greatest), flat(x:argmax(2)))
        close(by_lines(shape, 2, variance), flat(x:var(2)), 1e-5)
      end
    end)

    it("reduce columns that are not aligned, or that have wider results", function()
      for _, case in ipairs({ { { 2, 3, 1001 }, "i16" }, { { 2, 2, 512 }, "u8" }, { { 3, 77, 251 }, "f16" },
        { { 1, 900, 121 }, "f32" }, { { 2, 40, 63 }, "u8" }, { { 1, 21, 2999 }, "i16" } }) do
        local shape, x = case[1], filled(table.unpack(case))
        same(by_lines(shape, 2, sum), flat(x:astype("f32"):sum(2)))
        same(by_lines(shape, 2, function(line) return math.max(table.unpack(line)) end), flat(x:max(2)))
        same(by_lines(shape, 2, first_greatest), flat(x:argmax(2)))
        close(by_lines(shape, 2, variance), flat(x:var(2)), 1e-5)
      end
    end)

    it("reduce short lines of a transpose in the order of its memory", function()
      local shape, sums = { 40, 3, 2200 }, nil
      local turned = filled(shape, "f32"):transpose({ 2, 3, 1 })
      takes(has_blocks, "map tiles", function() sums = turned:sum(1):eval() end)
      same({ 2200, 40 }, sums.shape)
      same(by_lines(shape, 2, sum), flat(sums:transpose()))
    end)

    it("find a variance in one pass on a GPU, without cancellation", function()
      local x, found = (filled({ 70001 }, "f32") + 1e6):eval(), nil
      local launches = helpers.launches(function() found = x:var() end)
      if is_cuda then assert.are.equal(1, launches) end
      close(variance(list(#x, value_at)), found, 1e-4)
      same(0.0, gpu.full({ 3, 1001 }, 0.125, "f32"):var())
      close(2 * variance(list(500, value_at)), (filled({ 500 }, "f64") * gpu.complex(1, 1)):var(), 1e-12)
      same({ 0 / 0, 0.25, 0 / 0 }, gpu.array({ { 1, 1 / 0 }, { 1, 2 }, { 0 / 0, 1 } }):var(2))
    end)

    it("find the variance of columns with an outlier, an infinity or an overflow, early or late", function()
      for _, row in ipairs({ 1, 90 }) do
        local x = gpu.full({ 90, 4 }, 0.1, "f32")
        x:slice(1, row, row):assign(gpu.array({ { 0.1, 1e4, 1 / 0, 1e30 } }, "f32"))
        local found = x:var(1):totable()
        close({ 0.0, (1e4 - 0.1) ^ 2 * 89 / 90 ^ 2 }, { found[1], found[2] }, 1e-6, 1e-12)
        same({ 0 / 0, 1 / 0 }, { found[3], found[4] })
      end
    end)

    it("scan short rows end to end, and long ones of odd length", function()
      for _, case in ipairs({ { 2, "f32" }, { 16, "f32" }, { 45, "f32" }, { 300, "f32" }, { 7, "u8" },
        { 4099, "f32" } }) do
        local shape, sums = { 40000 // case[1] // 2 + 1, case[1] }, nil
        local x = filled(shape, case[2])
        takes(is_cuda and case[1] <= 512, "scan rows", function() sums = x:cumsum(2):eval() end)
        same(by_lines(shape, 2, running_sums), flat(sums))
      end
      local turned = filled({ 300, 256 }, "f32"):transpose()
      same(by_lines({ 300, 256 }, 1, running_sums), flat(turned:cumsum(2):transpose()))
    end)

    it("fuse a softmax of very short rows, very long ones, or an axis in the middle", function()
      for _, shape in ipairs({ { 1100, 3, 1 }, { 700, 8, 1 }, { 300, 10, 1 }, { 70, 77, 1 }, { 9, 5, 70 },
        { 2, 30, 130 }, { 2, 32, 45 }, { 2, 189, 37 }, { 1, 500, 16 }, { 5, 27, 3 },
        { 3, 20000, 1 }, { 2, 33001, 1 } }) do
        local x, result = filled(shape, "f32"), nil
        local schedules = helpers.schedules(function()
          local e = gpu.exp(x - x:max(2, KEEP))
          result = (e / e:sum(2, KEEP)):eval()
        end)
        if is_cuda then same({ "fused rows" }, schedules) end
        close(by_lines(shape, 2, softmax), flat(result), 1e-5, 0)
      end
    end)

    it("fuse a softmax of 16-bit floats, rounding each step as the separate operations do", function()
      for _, case in ipairs({ { { 50, 72 }, "f16" }, { { 3, 20, 40 }, "bf16" } }) do
        local x = (filled(table.unpack(case)) / 16):eval()
        local e, stored = gpu.exp(x - x:max(2, KEEP)), gpu.exp(x - x:max(2, KEEP):eval()):eval()
        local expected, result = flat((stored / stored:sum(2, KEEP):eval()):eval()), nil
        takes(has_blocks, "fused rows", function() result = (e / e:sum(2, KEEP)):eval() end)
        close(expected, flat(result), 2 ^ -7, 0)
        close(by_lines(case[1], 2, function(line)
          return softmax(list(#line, function(i) return line[i] / 16 end))
        end), flat(result), 2 ^ -6, 0)
      end
    end)

    it("still give the reductions of short rows that were fused, from the values of the time", function()
      local x = filled({ 20000, 6 }, "f32")
      local totals = x:sum(2, KEEP)
      x:assign(x / totals)
      same(by_lines({ 20000, 6 }, 2, sum), flat(totals))
    end)

    it("compress by packed masks, at any length and density", function()
      for _, dtype in ipairs({ "u8", "f32", "c128" }) do
        for _, case in ipairs({ { 31, 30 }, { 4096, 0 }, { 70001, 30 }, { 70001, 60 }, { 100, 61 } }) do
          local count, least, expected, places = case[1], case[2], {}, {}
          for i = 1, count do
            if value_at(i) >= least then expected[#expected + 1], places[#places + 1] = value_at(i) + 0.0, i end
          end
          local mask, picked = filled({ count }, "i32"):ge(least), nil
          takes(#expected > 0, "pick", function() picked = filled({ count }, dtype):compress(mask) end)
          same(expected, flat(gpu.real(picked)))
          same(places, mask:nonzero())
        end
      end
    end)

    it("take rows as vectors or by elements, at any alignment, and name the first bad index", function()
      for _, case in ipairs({ { 32, "f32", "row copies" }, { 69, "u8", "row copies" }, { 4, "u8", "row copies" },
        { 6, "c64", "row copies" }, { 7, "c64", "gather" }, { 5, "f64", "gather" }, { 1, "i16", "gather" } }) do
        local width, x, taken = case[1], filled({ 2, 50, case[1] }, case[2]), nil
        local picks = list(1031, function(i) return i * 17 % 50 + 1 end)
        local indices = gpu.array(picks, "i64")
        helpers.takes({ cpu = "gather", gpu = case[3] }, function() taken = x:take(indices, 2):eval() end)
        same(list(2 * #picks * width, function(n)
          local row = (n - 1) // width
          return value_at((row // #picks * 50 + picks[row % #picks + 1] - 1) * width + (n - 1) % width + 1) + 0.0
        end), flat(gpu.real(taken)))
        indices[100], indices[120] = 51, 0
        helpers.raises(function() x:take(indices, 2):totable() end, "index 51", "index {1, 100, 1}")
      end
    end)

    it("take from any view, and copy rows at computed indices", function()
      local shape, order = { 4, 6, 5, 3 }, { 3, 1, 4, 2 }
      local view, picks = filled(shape, "f32"):transpose(order):flip(4), gpu.array({ 3, 1, 1 }, "i64")
      local elements = transposed(shape, order)
      local expected = list(5 * 3 * 3 * 6, function(n)
        local outer, pick, middle, inner = (n - 1) // 54, (n - 1) // 18 % 3, (n - 1) // 6 % 3, (n - 1) % 6
        return elements[((outer * 4 + picks[pick + 1] - 1) * 3 + middle) * 6 + 6 - inner]
      end)
      same(expected, flat(view:take(picks, 2):eval()))
      same(expected, flat(view:take(picks, 2):transpose():copy():transpose()))
      local rows, taken = filled({ 9, 256 }, "f32"), nil
      local listed = gpu.array(list(300, function(i) return i % 9 + 1 end)) -- On LuaJIT these are doubles.
      for _, indices in ipairs({ gpu.arange(1, 300) % 9 + 1, listed }) do
        helpers.takes({ cpu = "gather", gpu = "row copies" }, function() taken = rows:take(indices, 1):eval() end)
        same(list(300 * 256, function(n) return value_at(((n - 1) // 256 + 1) % 9 * 256 + (n - 1) % 256 + 1) + 0.0 end),
          flat(taken))
      end
    end)

    it("run a deep stencil several planes at a time", function()
      local shape = { 18, 5, 12 }
      local function at(i, j, k) return value_at((i % 18 * 5 + j % 5) * 12 + k % 12 + 1) end
      same(list(size_of(shape), function(n)
        local i, j, k = (n - 1) // 60, (n - 1) // 12, n - 1
        return at(i - 1, j, k) + 2 * at(i + 1, j, k) + 3 * at(i, j - 1, k) + 4 * at(i, j, k + 1) + 0.0
      end), flat(filled(shape, "f32"):stencil(function(near)
        return near(-1, 0, 0) + 2 * near(1, 0, 0) + 3 * near(0, -1, 0) + 4 * near(0, 0, 1)
      end, { boundary = "periodic" })))
    end)
  end)
end)
