-- General code where LuaJIT differs from Lua 5.4: its numbers, its library, cdata and environments.
local ffi = require("ffi")
local gpu = require("gpufunc")
local general = require("spec.support.general")
local helpers = require("spec.support.helpers")

local list, raises, same = helpers.list, helpers.raises, helpers.same
local TRIALS = helpers.thorough and 200000 or 4000

---Returns its argument, by a way that only general code can go.
local function generally(value) return coroutine.wrap(function() return value end)() end

local function map(fn, ...)
  local operands, results = { ... }, nil
  helpers.takes("general", function() results = { gpu.map(fn, unpack(operands)) } end)
  return unpack(results)
end

---Numbers around the places where an integer and a double would part ways.
local function random_number(rng)
  local size = rng:pick({ 0, 1, 3, 2 ^ 26, 2 ^ 31, 2 ^ 32, 1e14, 2 ^ 51, 2 ^ 52, 2 ^ 53, 2 ^ 63, 2 ^ 64, 1 / 0 })
  local offset = rng:chance(0.8) and rng:integer(-3, 3) or rng:float(-3, 3)
  return rng:pick({ -1, 1 }) * (rng:chance(0.7) and size + offset or math.floor(size * rng:float()))
end

describe("general code on LuaJIT", function()
  helpers.each_device(function()
    it("keeps to the interpreter in the corners of the language #schedule", function()
      general.agrees_on_chunks(require("spec.support.luajit_snippets"), load)
    end)

    describe("agrees on random numbers in", function()
      local rng = helpers.rng(1)
      local first = list(TRIALS, function() return random_number(rng) end)
      local second = list(TRIALS, function() return random_number(rng) end)

      -- Adding 0 hides that the interpreter of 2022 gives 0, and not -0, for math.ceil(-0.9).
      it("arithmetic", function()
        general.agrees(function(a, b)
          return a + b, a - b, a * b, a / b, a % b, -a, a + b + b, a * b * b - a, a < b, a + 1 == b, math.abs(a),
            math.floor(a / 2), math.ceil(a / 2) + 0, math.min(a, b), math.max(a, b), math.fmod(a, b),
            math.modf(a)
        end, first, second)
      end)

      it("text", function()
        general.agrees(function(a, b) return a .. "," .. b, tonumber(("%.0f"):format(a)), ("%s"):format(b) end,
          first, second)
      end)

      it("loops", function()
        general.agrees(function(a, b)
          local seen = {}
          for i = a, a + b * 2, b do
            seen[#seen + 1] = i
            if #seen == 5 then break end
          end
          return unpack(seen)
        end, first, second)
      end)

      it("the bit library", function()
        general.agrees(function(a, b)
          return bit.band(a, b), bit.bor(a, b, 8), bit.bxor(a, b), bit.tobit(a), bit.bnot(a), bit.lshift(a, b),
            bit.rshift(a, b), bit.arshift(a, b), bit.rol(a, b), bit.tohex(a)
        end, first, second)
      end)
    end)

    describe("gives", function()
      it("floats for numbers, whole or not", function()
        assert.are.equal("f64", map(generally, gpu.array({ 1, 2 }, "i32")).dtype)
        assert.are.equal("f32", map(generally, gpu.array({ 1, 2 }, "f32")).dtype)
        assert.are.equal("f64", gpu.strings({ "ab" }):map(string.len).dtype)
      end)

      it("i64 and u64 for cdata", function()
        local signed, unsigned = map(function(n) return generally(n) * 1LL, -n + 0LL + 0ULL end, gpu.array({ 1, 2 }))
        assert.are.same({ "i64", "u64" }, { signed.dtype, unsigned.dtype })
        assert.are.same({ "2", "18446744073709551614ULL" }, { tostring(signed[2]), tostring(unsigned[2]) })
      end)

      it("integers where numbers and cdata mix, and an error if a number has a fraction", function()
        local x = gpu.array({ 5, 9007199254740993LL }, "i64")
        local result = map(function(n) return generally(n) + 1 end, x)
        assert.are.equal("i64", result.dtype)
        same({ 6, 9007199254740994LL }, result)
        raises(function() x:map(function(n) return generally(n) / 2 end):eval() end, "fraction", "element 1")
      end)

      it("exact results when it takes over from specialised code", function()
        local x = gpu.array({ 9223372036854775807LL, 3 }, "i64")
        same(x, map(function(n) return n end, x))
        local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
        local bits, half = map(function(n) return bit.bor(depth(n), 2 ^ 30 + 1), n / 2 end, gpu.array({ 4000 }, "f32"))
        assert.are.same({ 2 ^ 30 + 4001, "f32" }, { bits[1], half.dtype })
      end)

      it("whole numbers that the call's precision would round", function()
        local hash, third = map(function(v) return generally(math.floor(v) * 2 ^ 30 + 1), v / 3 end, gpu.ones(1, "f32"))
        assert.are.same({ "f64", 2 ^ 30 + 1, "f32" }, { hash.dtype, hash[1], third.dtype })
      end)

      it("bytes as specialised code stores them", function()
        for _, pass in ipairs({ generally, function(value) return value end }) do
          local bytes = gpu.func(function(v, x) return pass(v * 2), v * 1.5, x end, { dtype = "u8" })
          same({ { 144 }, { 255 }, { 255 } }, { bytes(gpu.array({ 200 }, "u8"), gpu.array({ 300 })) })
        end
      end)

      it("the dtype that is asked for", function()
        local function convert(value, dtype)
          return gpu.func(function() return generally(value) end, { dtype = dtype })(gpu.zeros(1))[1]
        end
        assert.are.same({ 2 ^ 64, -1, 2 ^ 32 - 1, 2 },
          { convert(-1ULL, "f64"), convert(-1LL, "f32"), convert(-1, "u32"), convert(2.5, "i64") })
      end)

      it("records with numbers as keys", function()
        local record = map(function(n) return { generally(n), [2.5] = n, [2 ^ 60] = -n } end, gpu.array({ 3 }))
        assert.are.same({ 3, 3, -3 }, { record[1][1], record[2.5][1], record[2 ^ 60][1] })
      end)
    end)

    describe("sees", function()
      local function describe_value(value) return type(value) .. " " .. tostring(value) end

      it("an element past 2^53 as cdata, as the host does", function()
        for _, x in ipairs({
          gpu.array({ 2 ^ 53, -2 ^ 53, 9007199254740993LL, -9007199254740993LL }, "i64"),
          gpu.array({ 1, 9007199254740993ULL, -1ULL }, "u64"),
        }) do
          local expected = list(#x, function(i) return describe_value(x[i]) end)
          assert.are.same(expected, x:map(describe_value):totable())
          local function describe_at(i) return describe_value(x[generally(i) + 0LL]) end
          assert.are.same(expected, gpu.generate(#x, describe_at):totable())
        end
      end)

      it("captured cdata, and cdata among the operands", function()
        local held, keyed, int64 = { step = 3LL }, { [7ULL] = true }, ffi.typeof("int64_t")
        local function fn(n, extra) return general.list(held.step * n, (next(keyed)), int64(n), extra) end
        assert.are.same({ fn(2, -1ULL) }, gpu.map(fn, gpu.array({ 2 }), -1ULL):totable())
      end)

      it("captured FFI arrays, as they are at each call", function()
        local weights, grid = ffi.new("double[3]", 0.5, 1.5, 2.5), ffi.new("int64_t[2][2]", { { 1, 2 }, { 3, 4 } })
        local function fn(i) return weights[i] .. " " .. tostring(grid[1][i]) end
        assert.are.same({ "0.5 3LL", "1.5 4LL" }, gpu.array({ 0, 1 }):map(fn):totable())
        weights[1], grid[1][0] = 9, -1
        assert.are.same({ "0.5 -1LL", "9 4LL" }, gpu.array({ 0, 1 }):map(fn):totable())
      end)

      it("an environment that setfenv has set", function()
        local fn = setfenv(load("return prefix .. ..."), { prefix = "a" })
        assert.are.same({ "a1" }, gpu.array({ 1 }):map(fn):totable())
        assert.are.same({ "b1" }, gpu.array({ 1 }):map(setfenv(fn, { prefix = "b" })):totable())
      end)
    end)

    it("stores cdata in a kernel, and gets it from atomics", function()
      local out, total = gpu.zeros(2, "u64"), gpu.array({ 9007199254740993LL })
      helpers.takes("general", function()
        gpu.kernel(function()
          out[1], out[2] = generally(-1ULL), gpu.atomic_add(total, 1, 2LL) + 1
        end):launch(1)
      end)
      assert.are.same({ "18446744073709551615ULL", "9007199254740994ULL", "9007199254740995LL" },
        { tostring(out[1]), tostring(out[2]), tostring(total[1]) })
    end)

    it("runs gpufunc's operator functions", function()
      general.agrees(function(a, b)
        return gpu.idiv(a, b), gpu.band(a, b), gpu.lshift(a, 60), gpu.rshift(-a, 1), gpu.bxor(a, 2LL ^ 62)
      end, { 7, -7, 1 }, { 2, 2, 0 })
    end)

    it("gives a function in a string LuaJIT's math library", function()
      assert.are.same({ "-0" }, gpu.array({ -4 }):map("tostring(math.fmod(x, 2))"):totable())
    end)

    describe("refuses", function()
      for source, words in pairs({
        ["getfenv(1)"] = "getfenv",
        ["setfenv(1, {})"] = "setfenv of a level",
        ["setfenv(captured, {})"] = "has not made",
        ["newproxy()"] = "newproxy",
        ["pointer[0]"] = "exists only on the host",
      }) do
        it(source, function()
          local fn = assert(load("local captured, pointer = ... return function(n) local s = n .. ''\n"
            .. "pcall(function() local _ = " .. source .. " end) return s end", "=chunk"))(generally, ffi.new("int *"))
          raises(function() gpu.array({ 1 }):map(fn):totable() end, "chunk:2:", words)
        end)
      end

      it("a write to a captured FFI array", function()
        local scratch = ffi.new("int[2][1]")
        raises(function()
          gpu.strings({ "2.5" }):map(function(text)
            scratch[1][0] = tonumber(text)
            return scratch[1][0]
          end)
        end, "a write to an FFI array")
      end)
    end)
  end)
end)
