local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local same, close, raises = helpers.same, helpers.close, helpers.raises
local NAN, INF = 0 / 0, math.huge
local KEEP = { keepdims = true }

helpers.each_device(function(device)
  describe("a reduction", function()
    local function matrix() return gpu.array({ { 1, 5, 3 }, { 4, 2, 6 } }, "f64") end

    it("gives a Lua value without axes, and an array with them", function()
      local x = matrix()
      same({ 21.0, 720.0, 1.0, 6.0, 3.5, 1, 6 },
        { x:sum(), x:prod(), x:min(), x:max(), x:mean(), x:argmin(), x:argmax() })
      same({ 5.0, 7.0, 9.0 }, x:sum(1))
      same({ 3.0, 4.0 }, x:mean(-1))
      same({}, x:sum({ 2, 1 }).shape)
      same(21.0, x:sum({ 1, 2 }):item())
      same(x, x:sum({}))
    end)

    it("keeps the axes on request", function()
      same({ { 9.0 }, { 12.0 } }, matrix():sum(2, KEEP))
      same({ { 21.0 } }, matrix():sum(nil, KEEP))
      same({ { 21.0 } }, matrix():sum(KEEP))
    end)

    it("has NumPy's dtypes, with i64 for sums of integers", function()
      for _, case in ipairs({
        { "bool", "sum", "i64", 2 }, { "u8", "sum", "i64", 200 }, { "i8", "prod", "i64", 10000 },
        { "i16", "mean", "f64", 200 / 3 }, { "f16", "sum", "f16", 200.0 }, { "bf16", "max", "bf16", 100.0 },
        { "u32", "min", "u32", 0 }, { "f32", "argmin", "i64", 2 }, { "i32", "any", "bool", true },
        { "f64", "all", "bool", false },
      }) do
        local x = gpu.array({ 100, case[2] == "prod" and 1 or 0, 100 }, case[1])
        local result = x[case[2]](x, 1)
        same({ case[3], case[4] }, { result.dtype, result:item() }, case[1])
      end
    end)

    it("orders u64 as unsigned, and wraps sums as Lua does", function()
      same(helpers.u64(-1), gpu.array({ 5, -1, 0 }, "u64"):max())
      same(math.mininteger, gpu.array({ math.maxinteger, 1 }):sum())
    end)

    it("adds, multiplies and averages complex numbers", function()
      local z = gpu.array({ gpu.complex(1, 2), gpu.complex(3, -4) }, "c64")
      same({ re = 4.0, im = -2.0 }, z:sum())
      same({ re = 2.0, im = -1.0 }, z:mean())
      same({ re = 11.0, im = 2.0 }, z:prod())
      same({ "f32", 10.0 }, { z:var(1).dtype, z:var() })
      raises(function() z:max() end, "'max'", "c64")
    end)

    it("finds an extreme or a NaN at each place of a short row", function()
      for _, length in ipairs({ 3, 9, 45 }) do
        local places = gpu.eye(length, "bool")
        local peaks, integers = gpu.where(places, 7, gpu.ones(1, "f32")):eval(), places:astype("i16"):eval()
        local spoilt = gpu.where(places, NAN, peaks):eval()
        local function each(value) return helpers.list(length, function() return value end) end
        same({ each(7.0), each(1.0), each(NAN), each(NAN) },
          { peaks:max(2), peaks:min(2), spoilt:max(2), spoilt:min(2) })
        same({ each(1), each(0) }, { integers:max(2), integers:min(2) })
      end
    end)

    it("keeps NaN, and takes the first NaN or tie", function()
      same({ NAN, NAN }, { gpu.array({ 1, NAN, 3 }):max(), gpu.array({ 1, NAN, 3 }):min() })
      same({ 2, 2 }, { gpu.array({ 1, NAN, NAN }):argmax(), gpu.array({ -INF, NAN, NAN }):argmin() })
      same({ -INF, 1 }, { gpu.array({ -INF, -INF }):max(), gpu.array({ -INF, -INF }):argmax() })
      local x = gpu.zeros(300000):eval()
      x[299999], x[70001] = 1, 1
      same({ 70001, 1 }, { x:argmax(), x:argmin() })
      x[200000], x[250000] = NAN, NAN
      same({ 200000, 200000, NAN }, { x:argmax(), x:argmin(), x:max() })
    end)

    it("of nothing is the identity, where there is one", function()
      local none = gpu.zeros(0)
      same({ 0.0, 1.0, NAN, NAN, false, true },
        { none:sum(), none:prod(), none:mean(), none:var(), none:any(), none:all() })
      same(0, gpu.zeros(0, "u8"):sum())
      same({ 0.0, 0.0 }, gpu.zeros({ 0, 2 }):sum(1))
      same({ 0 }, gpu.zeros({ 0, 2 }):max(2).shape)
      raises(function() none:max() end, "'max'", "empty", "{0}")
      raises(function() gpu.zeros({ 2, 0 }):argmin(2) end, "empty", "{2, 0}")
    end)

    it("of a 0-d array is its element", function() same(3.0, gpu.array(3.0):sum()) end)

    it("does not stall where a float runs out of digits", function()
      same({ 2e7, 2e7 }, gpu.ones({ 2e7, 2 }, "f32"):sum(1))
      same(1.0, gpu.ones(1e5, "f16"):mean())
      local tenths = gpu.full({ 1 << 20, 4 }, 0.1, "f32"):eval()
      local exact = tenths:get(1, 1) * (1 << 20)
      close(4 * exact, tenths:sum(), 1e-6)
      close({ exact, exact, exact, exact }, tenths:sum(1), 1e-6)
    end)

    it("finds the last of 2^32 + 5 bytes", function()
      -- Only a GPU gets through them quickly.
      local is_wanted = device:find("^cuda") or os.getenv("GPUFUNC_TEST_LARGE")
      if not is_wanted or helpers.memory_of(device) < 1 << 33 then
        return pending("2^32 elements need 8 GiB, and CUDA or GPUFUNC_TEST_LARGE=1")
      end
      local x <close> = gpu.zeros((1 << 32) + 5, "u8"):eval()
      x[#x] = 1
      same({ #x, 1 }, { x:argmax(), x:sum() })
      same({ 0, 0, 1 }, x:reshape({ 3, -1 }):max(2))
      same(1, x:reshape({ -1, 3 }):sum(1)[3])
    end)

    it("has a stable variance, with degrees of freedom", function()
      local x = gpu.array({ 1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16 })
      same({ 22.5, 30.0, math.sqrt(22.5) }, { x:var(), x:var(nil, { ddof = 1 }), x:std() })
      same({ 30.0, INF }, { x:var({ ddof = 1 }), x:var({ ddof = 4 }) })
      same({ { 4.0 }, { 4.0 } }, matrix():var(2, { ddof = 1, keepdims = true }))
    end)

    it("sums to a shape, with the same bits every time", function()
      local x = gpu.array(helpers.rng(1):floats(3 * 70000, -1, 1), "f32"):reshape({ 70000, 3 })
      local first = x:sum_to({ 3 }):tobytes()
      for _ = 1, 100 do
        assert.are.equal(first, x:sum_to({ 1, 3 }):tobytes())
      end
      same({ { 9.0 }, { 12.0 } }, matrix():sum_to({ 2, 1 }))
      same({ {}, 21.0 }, { matrix():sum_to({}).shape, matrix():sum_to({}):item() })
    end)

    it("runs a deferred operand in its own launch, whatever the length", function()
      local function distance(n)
        local x, y = gpu.arange(1, n, 1, "f64"):eval(), gpu.full(n, 1.0):eval()
        local sum
        local compiles, launches = helpers.count(function() sum = ((x - y) ^ 2):sum() end)
        same((n - 1) * n * (2 * n - 1) / 6, sum)
        return compiles, launches
      end
      same(1, select(2, distance(100)))
      for _, n in ipairs({ 1, 7, 4096, 100001 }) do
        same(0, (distance(n)))
      end
    end)

    it("raises the error of a deferred operand", function()
      local divisors = gpu.ones(100000, "i64"):eval()
      divisors[77777], divisors[88888] = 0, 0
      raises(function() return (1 // divisors):sum() end, "division by zero", "element 77777")
      local failed = (1 // divisors):eval()
      raises(function() return failed:sum(1):item() end, "division by zero")
    end)

    it("refuses bad arguments", function()
      local x = matrix()
      raises(function() x:sum(3) end, "axis 3", "2 dimensions")
      raises(function() x:sum({ 2, -1 }) end, "axis 2 is repeated")
      raises(function() x:sum(1, { keep = true }) end, "keep")
      raises(function() x:sum(1, { ddof = 1 }) end, "ddof")
      raises(function() x:sum(1, { keepdims = 1 }) end, "keepdims")
      raises(function() x:var(1, { ddof = -1 }) end, "ddof", "-1")
      raises(function() x:sum_to({ 2 }) end, "{2, 3}", "{2}")
      raises(function() x:reduce("x + y") end, "init")
      x:free()
      raises(function() x:sum() end, "freed")
    end)
  end)

  describe("reduce", function()
    it("takes a function or a string, and gives init for nothing", function()
      same(300, gpu.array({ 100, 100, 100 }, "u8"):reduce("x + y", 0))
      same(3.0, gpu.array({ 1, 3, 2 }):reduce(math.max, -INF))
      same(true, gpu.array({ true, true, false, true }):reduce(function(a, b) return a ~= b end, false))
      same(1, gpu.zeros(0, "i64"):reduce("x * y", 1))
    end)

    it("gives floats where a function of integers does", function()
      local x = gpu.array({ 1, 1, 1 })
      close(math.sqrt(3), x:reduce(gpu.hypot, 0))
      close({ 1, math.sqrt(2), math.sqrt(3) }, x:scan(gpu.hypot, 0))
      same(3, x:reduce("floor(x + y + 0.5)", 0))
    end)

    it("sees captured numbers and arrays", function()
      local modulus, successor = 7, gpu.array({ 1, 2, 3, 4, 5, 6, 0 })
      local function add(a, b) return successor[(a + b - 1) % modulus + 1] end
      local x = gpu.array({ 3, 4, 5, 6 })
      same(18 % 7, x:reduce(add, 0))
      successor[5], modulus = 0, 5
      same(0, helpers.compiles(function() same(18 % 5, x:reduce(add, 0)) end))
    end)

    it("raises the function's error, with its line", function()
      local add = helpers.chunk("return function(a, b)\nassert(a + b < 1000, 'too much')\nreturn a + b end")
      same(999, gpu.ones(999, "i64"):eval():reduce(add, 0))
      raises(function() gpu.ones(100000, "i64"):eval():reduce(add, 0) end, "chunk:2", "too much")
    end)
  end)

  describe("every schedule", function()
    -- All to one, long rows, short rows, columns, and tall and thin; whole, ragged and in parts.
    local CASES = {
      { { 1 }, { 1 } }, { { 63 }, { 1 } }, { { 4096 }, { 1 } }, { { 150001 }, { 1 } },
      { { 3, 70001 }, { 2 } }, { { 37, 1000 }, { 2 } }, { { 300, 130 }, { 2 } }, { { 50, 33 }, { 2 } },
      { { 5000, 4 }, { 2 } }, { { 1001, 3 }, { 2 } }, { { 700, 2 }, { 2 } }, { { 99, 12 }, { 2 } },
      { { 2100, 131 }, { 2 } },
      { { 300, 260 }, { 1 } }, { { 3, 5001 }, { 1 } }, { { 70001, 4 }, { 1 } }, { { 9001, 3 }, { 1 } },
      { { 5, 700, 8 }, { 2 } }, { { 7, 300, 5 }, { 2 } }, { { 90, 3, 200 }, { 1, 3 } }, { { 40, 3, 67 }, { 1, 3 } },
    }

    local function each_case(body)
      for number, case in ipairs(CASES) do
        helpers.takes({ cpu = "reduce loops", gpu = "reduce blocks" }, function()
          body(helpers.rng(number), case[1], case[2], helpers.show(case))
        end)
      end
    end

    local function first_largest(x, axes)
      local best = lines.reduce(x, function(state, value, place)
        return value > state[1] and { value, place } or state
      end, { -INF }, axes)
      for i, state in ipairs(best) do
        best[i] = state[2]
      end
      return best
    end

    it("adds each element once #schedule", function()
      each_case(function(rng, shape, axes, label)
        local x = lines.random(rng, shape, -50, 50, "f32")
        lines.same(lines.reduce(x, lines.add, 0.0, axes), x:sum(axes), label)
      end)
    end)

    it("finds the first of the largest #schedule", function()
      each_case(function(rng, shape, axes, label)
        local x = lines.random(rng, shape, 0, 3000, "i16")
        lines.same(first_largest(x, axes), x:argmax(axes), label)
      end)
    end)

    it("keeps the order for a function that does not commute", function()
      for number, case in ipairs(CASES) do
        local x, axes = lines.random_maps(helpers.rng(number), case[1]), case[2]
        lines.same(lines.reduce(x, lines.compose, lines.compose_identity, axes),
          x:reduce(lines.compose, lines.compose_identity, axes), helpers.show(case))
      end
    end)

    it("takes a slice at any offset", function()
      local x = lines.random(helpers.rng(1), { 9000 }, -50, 50, "f32")
      for first = 2, 5 do
        local part = x:slice(1, first, -1)
        same(lines.reduce(part, lines.add, 0.0, { 1 })[1], part:sum())
      end
    end)

    for name, view in pairs(lines.views) do
      it("takes a view that is " .. name, function()
        local rng = helpers.rng(#name)
        local x = view(lines.random(rng, { 6, 9, 140 }, -50, 50, "f32"))
        for _, axes in ipairs(helpers.thorough and { { 1, 2, 3 }, { 2 }, { 3 } } or { { #name % 2 + 2 } }) do
          lines.same(lines.reduce(x, lines.add, 0.0, axes), x:sum(axes), helpers.show(axes))
        end
        same(first_largest(x, { 1, 2, 3 })[1], x:argmax())
      end)
    end
  end)
end)
