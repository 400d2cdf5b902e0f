-- Matrix products, and the reductions that are recognised as contractions.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local contract, near, whole = matrices.contract, matrices.near, matrices.whole
local raises, same = helpers.raises, helpers.same

---OpenCL's library gets only large products.
local function float_schedule()
  local has_library = matrices.has_library("products") and not gpu.device():find("^opencl")
  return has_library and "product library" or "product tiles"
end

local function taking(schedule, fn)
  local result
  helpers.takes(schedule, function() result = fn():eval() end)
  return result
end

describe("matmul", function()
  helpers.each_device(function(device)
    it("multiplies vectors and matrices as NumPy does", function()
      local a, v = gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } }), gpu.array({ 1, 0, -1 })
      same({ { 14, 32 }, { 32, 77 } }, a:matmul(a:transpose()))
      same({ -2, -2 }, gpu.matmul(a, v))
      same({ -2, -2 }, gpu.matmul(v, a:transpose()))
      same({}, v:matmul(v).shape)
      same(2, v:matmul(v):item())
    end)

    it("gives each float dtype to the library", function()
      for _, dtype in ipairs({ "f32", "f64", "c64", "c128", "f16", "bf16" }) do
        local a, b = whole({ 19, 21 }, dtype, -2, 2), whole({ 21, 17 }, dtype, -2, 2)
        local product = taking(float_schedule(), function() return a:matmul(b) end)
        same(dtype, product.dtype)
        near(contract(a, b), product)
      end
    end)

    it("multiplies integers in tiles of every size, and wraps them #schedule", function()
      for _, case in ipairs({ { 9, 5, 15, "i64" }, { 40, 19, 70, "i32" }, { 130, 3, 17, "i32" } }) do
        local m, k, n, dtype = table.unpack(case)
        local a, b = whole({ m, k }, dtype), whole({ k, n }, dtype)
        same(contract(a, b), taking("product tiles", function() return a:matmul(b) end))
      end
      local a, b = whole({ 12, 9 }, "u8", 0, 255), whole({ 9, 12 }, "u8", 0, 255)
      same(contract(a, b, function(total, x, y) return (total + x * y) % 256 end), a:matmul(b))
      same({ { math.maxinteger * 3 + 2 } },
        gpu.array({ { math.maxinteger, 1 } }):matmul(gpu.array({ { 3 }, { 2 } }, "i64")))
    end)

    it("fills a device with its largest tiles #schedule", function()
      local a, b = whole({ 130, 27 }, "i32"), whole({ 27, 132 }, "i32")
      local scales = gpu.arange(1, 40, "i32"):reshape({ 40, 1, 1 })
      local left, right = (a * scales):eval(), b:broadcast_to({ 40, 27, 132 }):copy():eval()
      local product = taking("product tiles", function() return left:matmul(right) end)
      near(gpu.array(contract(a, b)) * scales, product)
    end)

    it("cuts a long inner axis into parts #schedule", function()
      local a, b = whole({ 12, 5001 }, "i32"), whole({ 5001, 13 }, "i32")
      same(contract(a, b), taking("product tiles", function() return a:matmul(b) end))
    end)

    it("promotes, and takes booleans", function()
      local a = gpu.array({ { 1, 2 }, { 3, 4 } }, "u8")
      same("i16", a:matmul(a:astype("i8")).dtype)
      same({ { 3.5, 5.0 }, { 7.5, 11.0 } }, a:matmul(a:astype("f32") / 2))
      local p, q = whole({ 20, 3 }, "i64", 0, 1), whole({ 3, 20 }, "i64", 0, 1)
      same(contract(p, q, function(any, x, y) return any == true or x * y == 1 end), p:eq(1):matmul(q:eq(1)))
    end)

    it("has f32's accuracy unless it is told otherwise, and adds half floats in f32", function()
      local a, b = gpu.full({ 64, 64 }, 1 + 2.0 ^ -20, "f32"), gpu.eye(64, "f32")
      near(a, a:matmul(b))
      near(a, a:matmul(b, { math = "fast" }), 1e-3)
      for _, rows in ipairs({ 1, 32 }) do
        local ones = gpu.ones({ rows, 6000 }, "f16")
        near(gpu.full({ rows, rows }, 6000), ones:matmul(ones:transpose()))
      end
      raises(function() a:matmul(b, { math = "quick" }) end, "math", "quick")
    end)

    it("takes any view, and deferred operands", function()
      local big = whole({ 60, 50 })
      local a, b = big[{ { 3, 22 }, { 2, 19 } }], big[{ { 30, 47 }, { 5, 28 } }]
      for _, left in ipairs({ a, a:transpose():copy():transpose(), a:flip(1), big[{ { 1, 40, 2 }, { 1, 36, 2 } }],
        a[1]:broadcast_to({ 20, 18 }), a * 2 + 1, a:roll(3, 2) }) do
        for _, right in ipairs({ b, b:transpose():copy():transpose() }) do
          near(contract(left:copy(), right), taking(float_schedule(), function() return left:matmul(right) end))
        end
      end
      near(contract(a[{ { 1, 9 } }]:flip(), b:flip(2)), a[{ { 1, 9 } }]:flip():matmul(b:flip(2)))
    end)

    it("broadcasts batches", function()
      for _, dtype in ipairs({ "f64", "i64" }) do
        for _, side in ipairs({ 2, 12 }) do
          local a, b = whole({ 3, 1, side, 5 }, dtype), whole({ 4, 5, side + 1 }, dtype)
          local heads = whole({ side, 3, 4, 5 }, dtype):transpose({ 2, 3, 1, 4 })
          local product, of_heads = a:matmul(b), heads:matmul(b)
          same({ 3, 4, side, side + 1 }, product.shape)
          for i = 1, 3 do
            for j = 1, 4 do
              near(contract(a[i][1], b[j]), product[i][j])
              near(contract(heads[i][j], b[j]), of_heads[i][j])
            end
          end
        end
      end
      local many = whole({ 2, 1, 2, 1, 2, 2, 3, 3 })
      near(contract(many[{ 2, 1, 1, 1, 2, 1 }], many[{ 2, 1, 1, 1, 2, 1 }]), many:matmul(many)[{ 2, 1, 1, 1, 2, 1 }])
    end)

    it("gives zeros for an empty inner extent, and may write into its operand", function()
      same({ { 0.0, 0.0 } }, gpu.zeros({ 1, 0 }):matmul(gpu.zeros({ 0, 2 })))
      same({ { 0 } }, gpu.zeros({ 1, 0 }, "i8"):matmul(gpu.zeros({ 0, 1 }, "i8")))
      same({ 0, 4, 2 }, gpu.zeros({ 0, 4, 3 }):matmul(gpu.zeros({ 3, 2 })).shape)
      local a = whole({ 20, 20 })
      local expected = contract(a, a)
      near(expected, a:assign(a:matmul(a)))
    end)

    it("names the shapes that do not fit, and passes on an operand's failure", function()
      local a = gpu.ones({ 2, 3 })
      raises(function() a:matmul(a) end, "{2, 3} and {2, 3}", "inner")
      raises(function() gpu.ones({ 2, 3, 3 }):matmul(gpu.ones({ 4, 3, 3 })) end, "{2, 3, 3} and {4, 3, 3}", "batch")
      raises(function() a:matmul(gpu.array(1)) end, "0-d")
      raises(function() gpu.matmul(a, 2) end, "an array")
      local failed = gpu.ones({ 16, 16 }):map(function(x) return x > 0 and error("no good") or x end)
      raises(function() failed:matmul(failed):totable() end, "no good")
    end)

    if device:find("^opencl") then
      it("gives a large product to CLBlast", function()
        if not matrices.has_library("products") then return pending("needs CLBlast") end
        local a, b = whole({ 520, 530 }, "f32"), whole({ 540, 530 }, "f32"):transpose()
        local product = taking("product library", function() return a:matmul(b) end)
        near(contract(a[{ { 1, -1, 173 } }], b), product[{ { 1, -1, 173 } }])
      end)
    end

    it("needs no library", function()
      local output = helpers.run_lua([[
        local gpu = require("gpufunc")
        local a = gpu.arange(1, 400, "f32"):reshape({ 20, 20 }):eval()
        local product, schedules = a:matmul(a), gpu.stats(true).schedules
        print(schedules[#schedules], product:get(1, 1), io.open("/proc/self/maps"):read("a"):find("lib%a*blas"))]],
        { env = { GPUFUNC_BLAS = "0" } })
      local total = 0.0
      for k = 1, 20 do total = total + k * (20 * k - 19) end
      same(("product tiles\t%s\tnil\n"):format(total), output)
    end)
  end)
end)

describe("a sum over a broadcast product", function()
  helpers.each_device(function()
    it("is a product, however it is spelled", function()
      local a, b = whole({ 33, 40 }, "f32"), whole({ 40, 35 }, "f32")
      local expected = contract(a, b)
      for _, spelling in ipairs({
        function() return (a:unsqueeze(3) * b):sum(2) end,
        function() return (b:transpose() * a:unsqueeze(2)):sum(-1) end,
        function() return (a:transpose():unsqueeze(3) * b:unsqueeze(2)):sum(1) end,
        function() return (a:unsqueeze(3) * b):sum(2, { keepdims = true }):squeeze(2) end,
        function() return (a:unsqueeze(3) * b):sum_to({ 33, 1, 35 }):squeeze(2) end,
        function() return gpu.func("x * y")(a:unsqueeze(3), b):sum(2) end,
        function() return ((a * 2):unsqueeze(3) * (b / 2)):sum(2) end,
        function()
          return (a:reshape({ 3, 11, 5, 8, 1 }) * b:reshape({ 5, 8, 35 })):sum({ 3, 4 }):reshape({ 33, 35 })
        end,
      }) do
        near(expected, taking(float_schedule(), spelling))
      end
    end)

    it("needs no memory for the index space", function()
      local a = gpu.ones({ 256, 256 }, "f32"):eval()
      collectgarbage()
      local function held() return gpu.stats().bytes_in_use + gpu.stats().bytes_pooled end
      local before = held()
      same(256.0, (a:unsqueeze(3) * a):sum(2):min())
      assert.is_true(held() - before < 4 << 20)
    end)

    it("is tiled for other functions of pairs #schedule", function()
      local a, b, weights = whole({ 70, 11 }, "f32"), whole({ 11, 68 }, "f32"), whole({ 11 }, "f32")
      local rows, columns = a:unsqueeze(2), b:transpose():copy():eval()
      local function tiled(fn) return taking("product tiles", fn) end
      near(contract(a, b, function(total, x, y) return total + (x - y) ^ 2 end),
        tiled(function() return ((rows - columns) ^ 2):sum(3) end))
      near(contract(a, b, function(least, x, y) return math.min(least, x + y) end, math.huge),
        tiled(function() return (rows + columns):min(3) end))
      near(contract(a, b, function(total, x, y) return total + math.abs(x - y) / 11 end),
        tiled(function() return gpu.abs(rows - columns):mean(3) end), 1e-6)
      near(contract(a, b, function(count, x, y) return count + (x < y and 1 or 0) end),
        tiled(function() return rows:lt(columns):sum(3) end))
      near(contract(a * weights, b * weights:unsqueeze(2), function(most, x, y) return math.max(most, x - y) end, -99),
        tiled(function() return ((rows - columns) * weights):max(3) end))
    end)

    it("keeps a long sum accurate", function()
      local tenths = gpu.full({ 12, 1, 200000 }, 0.1, "f32"):eval()
      local sums = taking("product tiles", function() return gpu.abs(tenths + tenths:squeeze(2)):sum(3) end)
      near(gpu.full({ 12, 12 }, 40000.0), sums, 1e-4)
    end)

    it("is followed by a bias and an activation in one pass", function()
      local a, bias = whole({ 32, 32 }, "f32"), whole({ 32 }, "f32")
      local schedules = helpers.schedules(function() gpu.maximum(a:matmul(a) + bias, 0):eval() end)
      same({ 2, float_schedule() }, { #schedules, schedules[1] })
    end)
  end)
end)
