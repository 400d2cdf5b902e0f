-- LuaJIT's own library, cdata and bytecode, inside functions.
local ffi = require("ffi")
local gpu = require("gpufunc")
local general = require("spec.support.general")
local helpers = require("spec.support.helpers")

local product, raises, same = helpers.product, helpers.raises, helpers.same

---As helpers.agrees, but none of it may run as general code.
local function agrees(...)
  local args, results = { ... }, nil
  for _, name in ipairs(helpers.schedules(function() results = { helpers.agrees(unpack(args)) } end)) do
    assert.are_not.equal("general", name)
  end
  return unpack(results)
end

local WHOLE = { 0, 1, -1, 5, 31, 32, 33, 2 ^ 31, -2 ^ 31, 2 ^ 32 + 9, 2 ^ 51 + 3, -2 ^ 60, 2.5, 3.5, math.huge, 0 / 0 }
local WIDE = { 0, 1, -1, 3, -7, 64, 2 ^ 53, 9007199254740993LL, -9223372036854775807LL - 1, 9223372036854775807LL,
  dtype = "i64" }

describe("LuaJIT's", function()
  helpers.each_device(function()
    it("bit library works on numbers", function()
      agrees(function(a, b)
        return bit.tobit(a), bit.bnot(a), bit.band(a, b), bit.bor(a, b, 4), bit.bxor(a, b), bit.lshift(a, b),
          bit.rshift(a, b), bit.arshift(a, b), bit.rol(a, b), bit.ror(a, b), bit.bswap(a),
          #bit.tohex(255, -4) + tonumber(bit.tohex(-2), 16)
      end, product(WHOLE, WHOLE))
    end)

    for _, zero in ipairs({ 0LL, 0ULL }) do
      local name = ffi.istype("int64_t", zero) and "int64_t" or "uint64_t"

      it(name .. " has C's arithmetic, with numbers converted", function()
        local sum = agrees(function(a, b)
          a = zero + (0LL + a)
          return a + b, b - a, a * b, a / b, a % b, -a, a ^ b, a + 2.5, a == b, a < b, b <= a, a ~= 0, a == nil,
            tonumber(a), type(a) == "cdata"
        end, product(WIDE, WIDE))
        same(name == "int64_t" and "i64" or "u64", sum.dtype)
      end)

      it(name .. " takes a double of any size", function()
        local function add(x) return zero + x end
        local doubles = { 7, -0.5, 2.5, -3.5, 2 ^ 63, -2 ^ 63, 1e19, 2 ^ 64, 2e19, 4e19, -1e19, 1 / 0, -1 / 0, 0 / 0 }
        agrees(add, { doubles })
        general.agrees(add, doubles)
      end)

      it(name .. " takes an element of an integer array with no step through a double", function()
        local function rounds(dtype)
          local source = gpu.func(function(n) return zero + n end):source(gpu.ones(1, dtype))
          return source:find("f64 v%d+ = GF_MATH_f64%(trunc%)") ~= nil
        end
        same({ false, true }, { rounds("i64"), rounds("f64") })
      end)

      it(name .. " works with the bit library", function()
        agrees(function(a, b)
          a = ffi.cast(name, 0LL + a)
          return bit.tobit(a), bit.bnot(a), bit.band(a, b), bit.bor(1, a), bit.bxor(a, b), bit.lshift(a, b),
            bit.rshift(a, b), bit.arshift(a, b), bit.rol(a, b), bit.ror(a, b), bit.bswap(a)
        end, product(WIDE, WIDE))
      end)
    end

    it("cdata may be captured, and change between calls", function()
      local uint64, multiplier = ffi.typeof("uint64_t"), nil
      local function mix(n)
        local state = uint64(n)
        for _ = 1, n do state = bit.bxor(state, bit.rshift(state, 30)) * multiplier + 1 end
        return state
      end
      for _, value in ipairs({ 0xBF58476D1CE4E5B9ULL, 3ULL, -5LL }) do
        multiplier = value
        agrees(mix, { { 0, 1, 2, 40 } })
      end
    end)

    it("elements past 2^53 are cdata, in maps and in kernels", function()
      local wide, copy = gpu.array(WIDE, "i64"), gpu.zeros(#WIDE, "i64")
      helpers.agrees(function(n) return type(n) == "cdata", n - 1 end, { WIDE })
      gpu.kernel(function(i) copy[i] = wide[i] end):launch(#WIDE)
      same(wide, copy)
      gpu.kernel(function(i) copy[i] = gpu.row({ id = wide }, i).id / 2 * 2 end):launch(#WIDE)
      same(helpers.list(#WIDE, function(i) return WIDE[i] / 2 * 2 end), copy)
    end)

    it("FFI arrays may be captured, and are read again at each call", function()
      local weights, grid = ffi.new("float[?]", 300), ffi.new("int32_t[2][3]", { { 1, 2, 3 }, { 4, 5, 6 } })
      local function look_up(i) return weights[i] + grid[i % 2][i % 3] end
      for pass = 1, 2 do
        for i = 0, 299 do weights[i] = i / 7 + pass end
        agrees(look_up, { { 0, 1, 5, 299 } })
      end
      raises(function() return gpu.array({ 300 }):map(look_up)[1] end, "nil value")
      raises(function() return gpu.array({ 1, 2 }):map(function(i) weights[i] = i return weights[i] end) end, "write")
    end)

    it("other cdata are refused by name", function()
      local pointer = ffi.cast("double *", 0)
      raises(function() return gpu.zeros(1):map(function(v) return pointer[v] end)[1] end, "cdata")
      raises(function() return gpu.zeros(1):map(function(v) return ffi.new("double[3]")[v] end)[1] end, "int64_t")
      raises(function() return gpu.zeros(1):map(function(v) return v + 1i end) end, "imaginary")
    end)

    it("math library is its own", function()
      agrees(function(x, y)
        local whole, fraction = math.modf(x)
        return math.floor(x), math.ceil(x), whole, fraction, math.fmod(x, y), x % y, math.min(x, y), math.max(x, y),
          math.abs(x), math.ldexp(x, 2.9), math.pow(x, 2), math.deg(x), math.rad(x), math.frexp(x)
      end, product(helpers.edge_floats, helpers.edge_floats))
      agrees(function(x, y) return math.log(x, y), math.atan(x, y), math.atan2(x, y), math.log10(x) end,
        product({ 0.5, 8, 1000 }, { 2, 10, 0.3 }), { tolerance = 1e-14 })
    end)

    it("generator gives the same numbers to an element that seeds itself", function()
      agrees(function(seed)
        math.randomseed(seed)
        return math.random(), math.random(6), math.random(-3, 1e9), math.random(2.5)
      end, { { 0, 1, -4, 0.5, 2 ^ 60 } })
    end)

    it("table library is its own", function()
      local new_table = require("table.new")
      agrees(function(n)
        local list = new_table(4, 0)
        for i = 1, 4 do table.insert(list, 1, i * n) end
        table.insert(list, 7, 9)
        list[7] = nil
        return select("#", table.remove(list, 9)), table.remove(list, n), table.getn(list), unpack(list, 1, 3)
      end, { { 1, 2, 4 } })
    end)

    it("metamethods follow the host's rules", function()
      local Odd = { __len = function() return 9 end, __eq = function() return true end,
        __index = function(_, key) return key == 3 and 5 or nil end,
        __pairs = function() return next, { 1, 1, 1, 1 } end, __ipairs = function() return ipairs({ 7 }) end }
      local Other = { __eq = function() return true end }
      agrees(function(n)
        local a, total = setmetatable({ n, 2 }, Odd), 0
        for _, value in pairs(a) do total = total + value end
        for _, value in ipairs(a) do total = total * 10 + value end
        return #a, total, a == setmetatable({}, Odd), a == setmetatable({}, Other), a == {}, select("#", unpack(a))
      end, { { 1, 4 } })
    end)

    it("patterns may match nothing after a match", function()
      agrees(function(n)
        for word in ("ab cd"):gmatch("%a*") do n = n * 4 + #word end
        return n + #("ab cd"):gsub("%a*", function() return "x" end)
      end, { { 1, 2 } })
    end)

    it("keys stay doubles", function()
      agrees(function(n) return next({ [2 ^ 60] = true }) + 1 - 2 ^ 60 + n end, { { 1, 2 } })
    end)

    it("functions read the globals that setfenv gave them", function()
      local function scaled(v) return (function() return v * gain end)() end -- luacheck: ignore 113
      for _, gain in ipairs({ 2, 0.5 }) do
        agrees(setfenv(scaled, { gain = gain }), { { 1, 3 } })
      end
    end)

    it("errors have its wording", function()
      local fn = helpers.chunk("return function(n)\nlocal t = n > 1 and {} or nil\nreturn t.x or 0 end")
      raises(function() return gpu.array({ 2, 1 }):map(fn)[1] end, select(2, pcall(fn, 1)))
    end)

    it("bytecode is read in all its forms", function()
      local names = table.concat(helpers.list(300, function(i) return ("t.k%d = %d.5"):format(i, i) end), " ")
      local fn = helpers.chunk([[
        local function pass(...) return ... end
        local function count(...) return select("#", ...) end
        return function(n, ...)
          local t = { 1, "two", [9] = false, k = 2.5, n, pass(n, n) }
          ]] .. names .. [[
          function t:method(a, b) return self.k300 + a + (b or 0) end
          if n > 3 then return pass(n, t:method(pass(1, 2)), #t, 0) end
          local getters = {}
          for i, v in next, { n, 7 }, (n > 9 and nil or nil) do
            local text = "a" .. i .. "b"
            getters[i] = function() v = v + #text return v end
            if v == 2 then break end
          end
          return count(pass(n, ...), (pass or count)(1, 2, 3)), getters[1]() + getters[1](), t:method(t:method(n)),
            (n > 1 and count or pass)(count(n, count(n, n)))
        end]])
      agrees(fn, { { 1, 2, 3, 4 } })
      local stripped = loadstring(string.dump(function(n) return math.max(n, 2) * 3 end, true))
      agrees(stripped, { { 1, 4 } })
    end)

    it("functions are the same once the JIT has compiled them", function()
      local function busy(n)
        local total = 0
        for i = 1, 9 do
          for _, v in pairs({ n, i }) do total = total + v end
          while total > 20 do total = total - 19 end
        end
        return total
      end
      for i = 1, 200 do busy(i) end
      agrees(busy, { { 1, 2, 3 } })
    end)
  end)
end)
