local gpu = require("gpufunc")
local data = require("spec.data.complex")
local helpers = require("spec.support.helpers")

local complex, same, close, raises = gpu.complex, helpers.same, helpers.close, helpers.raises
local inf, nan = math.huge, 0 / 0

local function check_row(name, row, z, tolerance)
  local label = ("%s(%s, %s)"):format(name, helpers.show(row[1]), helpers.show(row[2]))
  close({ re = row[3], im = row[4] }, z, tolerance, 1e-300, label)
  if row[3] == 0 and z.re == 0 then same(row[3], z.re, label .. ".re") end
  if row[4] == 0 and z.im == 0 then same(row[4], z.im, label .. ".im") end
end

local names = helpers.sorted_keys(data.ordinary)

describe("complex scalars", function()
  it("have float parts, and print them", function()
    same({ re = 1.0, im = -0.0 }, complex(1, -0.0))
    same({ re = 2.0, im = 0.0 }, complex(2))
    assert.are.equal("1.5-" .. 2.0 .. "i", tostring(complex(1.5, -2)))
  end)

  it("have the arithmetic operators, with a real number on either side", function()
    local a, b = complex(3, 4), complex(1, -2)
    same({ complex(4, 2), complex(2, 6), complex(11, -2), complex(-1, 2), complex(-3, -4) },
      { a + b, a - b, a * b, a / b, -a })
    same({ complex(5, 4), complex(-1, -4), complex(6, 8), complex(1.5, 2), complex(3, -4) },
      { 2 + a, 2 - a, 2 * a, a / 2, 25 / a })
    assert.is_true(a == complex(3, 4) and a ~= b and a ~= {} and complex(nan, 0) ~= complex(nan, 0))
  end)

  it("give a real operand no imaginary part", function()
    same({ complex(inf, 2), complex(2, -0.0), complex(0, -0.0) },
      { complex(inf, 1) * 2, complex(1, -0.0) + 1, 1 - complex(1, 0) })
  end)

  it("divide without needless overflow or underflow", function()
    for _, size in ipairs({ 1.5e308, 1e200, 1e-200, 5e-324 }) do
      same(complex(1, 0), complex(size, size) / complex(size, size))
    end
    same(complex(inf, -inf), complex(1, -1) / complex(0, 0))
    close(complex(0, 0), complex(1, 1) / complex(inf, inf))
  end)

  it("multiply for small whole exponents, and go through logarithms for the rest", function()
    local z, power = complex(1, 1), complex(1, 0)
    for n = 0, 63 do
      close(power, z ^ n, 0)
      close(1 / power, z ^ -n, 0)
      power = power * z
    end
    close(power, z ^ 64, 1e-13, 2.0 ^ 32)
    close(complex(math.exp(-math.pi / 2), 0), complex(0, 1) ^ complex(0, 1))
    close(complex(-1, 0), math.exp(1) ^ complex(0, math.pi))
    same({ complex(0, 2), complex(0, 0), complex(1, 0) },
      { complex(-4, 0) ^ 0.5, complex(0, 0) ^ 2.5, complex(0, 0) ^ 0 })
  end)

  it("have parts, a modulus, an angle and tests", function()
    local z = complex(-3, 4)
    same({ -3.0, 4.0, 5.0, complex(-3, -4) }, { gpu.real(z), gpu.imag(z), gpu.abs(z), gpu.conj(z) })
    close({ -math.pi, math.pi, 5e300 }, { gpu.angle(complex(-1, -0.0)), gpu.angle(-2), gpu.abs(z * 1e300) })
    same({ true, true, false, true },
      { gpu.isnan(complex(0, nan)), gpu.isinf(complex(nan, inf)), gpu.isinf(z), gpu.isfinite(z) })
  end)

  for _, name in ipairs(names) do
    it("have C99's " .. name, function()
      for _, rows in ipairs({ data.ordinary[name], data.extreme[name] }) do
        for _, row in ipairs(rows) do
          check_row(name, row, gpu[name](complex(row[1], row[2])), 1e-14)
        end
      end
    end)
  end

  it("reject what is no number", function()
    raises(function() return complex(1, 2) + {} end, "table")
    raises(function() return complex("1", 2) end, "string")
    raises(function() return gpu.floor(complex(1, 2)) end, "floor")
  end)
end)

describe("complex arrays", function()
  helpers.each_device(function()
    it("have a modulus at every scale, which is infinite if a part is", function()
      for dtype, range in pairs({ c128 = { -1074, 1021, 5e-16 }, c64 = { -149, 125, 3e-7 } }) do
        local values = { complex(inf, nan), complex(nan, -inf), complex(nan, 1), complex(0, -0.0) }
        local expected = { inf, inf, nan, 0.0 }
        for exponent = range[1], range[2] do
          values[#values + 1], expected[#expected + 1] = complex(-3, 4) * 2.0 ^ exponent, 5 * 2.0 ^ exponent
          values[#values + 1], expected[#expected + 1] = complex(2.0 ^ exponent, 0), 2.0 ^ exponent
        end
        close(expected, gpu.abs(gpu.array(values, dtype)), range[3], 0)
      end
    end)

    local function values() return { complex(3, 4), complex(-1, 0.5) } end

    it("are made from scalars or from two real arrays", function()
      local z = gpu.array(values())
      assert.are.equal("c128", z.dtype)
      assert.is_true(z[1] == complex(3, 4))
      local joined = complex(gpu.array({ 3, -1 }, "f32"), gpu.array({ 4, 0.5 }, "f32"))
      assert.are.equal("c64", joined.dtype)
      same(values(), joined)
    end)

    it("have the operators, with arrays and scalars on either side", function()
      local function formula(z, x) return (complex(0, 1) * z - x) / (z + 2) + -z ^ 2 end
      local result = formula(gpu.array(values(), "c64"), gpu.array({ 1, 2 }, "f32"))
      assert.are.equal("c64", result.dtype)
      close({ formula(values()[1], 1), formula(values()[2], 2) }, result, 1e-6)
      same({ true, false }, gpu.array(values()):eq(complex(3, 4)))
    end)

    it("have real moduli of their own width, and no order", function()
      local z = gpu.array(values(), "c64")
      assert.are.equal("f32", gpu.abs(z).dtype)
      close({ 5, math.sqrt(1.25) }, gpu.abs(z), 1e-6)
      raises(function() z:lt(z):eval() end, "lt", "complex")
    end)

    for dtype, tolerance in pairs({ c64 = 4e-6, c128 = 1e-14 }) do
      it("have the elementwise functions in " .. dtype, function()
        local points = {}
        for i, row in ipairs(data.ordinary.exp) do
          points[i] = complex(row[1], row[2])
        end
        local results = gpu.array(points, dtype):map(function(z)
          local all = {}
          for _, name in ipairs(names) do
            all[name] = gpu[name](z)
          end
          return all
        end)
        for _, name in ipairs(names) do
          assert.are.equal(dtype, results[name].dtype)
          for i, z in ipairs(results[name]:totable()) do
            local row = data.ordinary[name][i]
            -- In f32, a part that is small beside the other has fewer digits of its own.
            local modulus = dtype == "c64" and gpu.hypot(row[3], row[4]) or 1e-300
            close({ re = row[3], im = row[4] }, z, tolerance, modulus, name .. " at " .. tostring(points[i]))
          end
        end
      end)
    end

    it("are made, iterated and captured inside functions", function()
      local c = complex(-0.4, 0.6)
      helpers.agrees(function(x, y)
        local z, steps = complex(x, y), 0
        while steps < 30 and z.re * z.re + z.im * z.im < 4 do
          z, steps = z ^ 2 + c, steps + 1
        end
        return steps, z, 1 / z, z == c
      end, helpers.product({ -1.0, 0.1, 0.7 }, { -0.3, 0.0, 0.9 }))
    end)
  end)
end)
