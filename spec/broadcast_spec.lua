local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local function pair(a, b) return a * 1000000 + b end

---An array whose elements are their own 0-based positions.
local function positions(shape)
  local bytes = {}
  for i = 1, helpers.size_of(shape) do
    bytes[i] = string.pack("=i8", i - 1)
  end
  return gpu.frombytes(table.concat(bytes), shape, "i64")
end

---The position in an operand that feeds position `flat` of the result.
local function source_of(flat, result_shape, shape)
  local position, stride = 0, 1
  for back = 0, #shape - 1 do
    local extent, result_extent = shape[#shape - back], result_shape[#result_shape - back]
    position = position + flat % result_extent % extent * stride
    flat, stride = flat // result_extent, stride * extent
  end
  return position
end

describe("broadcasting a function", function()
  helpers.each_device(function()
    for _, case in ipairs({
      { { 3, 4 }, { 4 }, { 3, 4 } },
      { { 5, 1 }, { 1, 7 }, { 5, 7 } },
      { { 2, 1, 3 }, { 4, 1 }, { 2, 4, 3 } },
      { {}, { 3 }, { 3 } },
      { {}, {}, {} },
      { { 0, 3 }, { 1, 3 }, { 0, 3 } },
      { { 2, 1, 2, 1, 2, 1, 2, 1 }, { 2, 1, 2, 1, 2, 1, 3 }, { 2, 2, 2, 2, 2, 2, 2, 3 } },
      { { 70000, 3 }, { 3 }, { 70000, 3 } },
      { { 3, 70000 }, { 3, 1 }, { 3, 70000 } },
      { { 70000, 2, 2 }, { 2, 1 }, { 70000, 2, 2 } },
    }) do
      local left, right, shape = table.unpack(case)
      it(("pairs %s with %s"):format(helpers.show(left), helpers.show(right)), function()
        local result = gpu.map(pair, positions(left), positions(right))
        assert.are.same(shape, result.shape)
        local bytes = result:astype("i64"):tobytes()
        for flat = 0, helpers.size_of(shape) - 1 do
          local expected = pair(source_of(flat, shape, left), source_of(flat, shape, right))
          local actual = string.unpack("=i8", bytes, 8 * flat + 1)
          if actual ~= expected then assert.are.equal(expected, actual, "at position " .. flat) end
        end
      end)
    end

    it("meets no launch limit with 2^24 + 1 rows", function()
      local rows = (1 << 24) + 1
      local column = gpu.zeros({ rows, 1 }, "u8")
      column:set(rows, 1, 10)
      local result = gpu.map(gpu.func("x + y", { dtype = "u8" }), column, gpu.array({ 1, 2 }, "u8"))
      assert.is_true(result:tobytes() == ("\1\2"):rep(rows - 1) .. "\11\12")
    end)

    it("reads transposed, reversed and repeated views", function()
      local x = positions({ 2, 3 })
      helpers.same({ { 2, 3000001 }, { 1000002, 4000001 }, { 2000002, 5000001 } },
        gpu.map(pair, x:transpose(), x[1]:slice(1, 3, 2, -1):broadcast_to({ 3, 2 })))
    end)

    it("takes the shape of an operand that the function ignores", function()
      helpers.same({ { 5, 5 }, { 5, 5 } }, gpu.map(function() return 5 end, gpu.zeros({ 2, 1 }), gpu.zeros(2)))
    end)

    it("names both shapes when they don't fit", function()
      helpers.raises(function() gpu.map(pair, gpu.zeros({ 2, 37 }), gpu.zeros(41)) end, "37", "41")
    end)
  end)

  if #helpers.devices > 1 then
    it("names both devices, and :to(), when operands are apart", function()
      local first, second = table.unpack(helpers.devices)
      helpers.raises(function() gpu.map(pair, gpu.zeros(1, { device = first }), gpu.zeros(1, { device = second })) end,
        first, second, ":to(")
    end)
  end
end)
