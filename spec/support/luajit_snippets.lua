-- Chunks about what is LuaJIT's own, in its syntax: see general.agrees_on_chunks.
return [==[
local big = 2 ^ 53 return big + 1, big - 1, big * 2 + 1, -big - 2, 9007199254740991 + #"ab", 4503599627370496 * #"abc"
local x = #"abc" for _ = 1, 50 do x = x * 3 end return x, x % 7, x - x, -x
local zero = #"" return -zero, zero * -1, -5 * zero, zero - 0, zero % -3, -zero % 3, 1 / -zero, -zero + 0, -zero - 0
local a = #"1234567" return a % 0, -a % 2, a % -2, a % 2.5, a % math.huge, -a % math.huge, (a + 2 ^ 53) % 3, 1e308 % 0.1
local seed = #"x" for _ = 1, 100 do seed = (seed * 1103515245 + 12345) % 2147483648 end return seed
return math.floor(-0.0), math.ceil(-0.5), math.floor(2 ^ 62) + math.floor(2 ^ 62), math.abs(math.floor(-2 ^ 63))
local key = next({ [2 ^ 62] = true }) return key * 4, key + key, key + 1 == key, key .. "", -key, key % 1000
return 99999999999999 .. "", 1e14 .. "", math.floor(123456789012345678) .. "", 3.0 .. "", -0.0 .. "", 2 ^ 53 .. ""
return tostring(0 / 0), tostring(-(0 / 0)), tostring(1 / 0), tostring(-1 / 0), tostring(1e15), tostring(0.1 + 0.2)
return table.concat({ 1, 1e14, 2.0, 2 ^ 63 }, 1e15), ("%s %d"):format(1e15, 1e15), tostring(-7.0), tostring(1e9)
local t = {} for i = 2, 1, 0 do t[1] = i end for i = 1, 2, 0 do t[#t + 1] = i if #t > 3 then break end end
  return unpack(t)
local n = 0 for i = 2 ^ 53 - 2, 2 ^ 53 do n = n + 1 if n > 5 then return i end end
local t = {} for i = 1, math.huge, 2 ^ 51 do t[#t + 1] = i if #t > 6 then break end end return unpack(t)
local t = {} for i = -0.0, 1 do t[#t + 1] = i end for i = "1", "2", "0.5" do t[#t + 1] = i end return unpack(t)
for _ = 0 / 0, 1 do return "ran" end for _ = 1, 0 / 0, -1 do return "ran" end return "skipped"
for _ = {}, 1 do end
for _ = 1LL, 2 do end
return "9007199254740993" + 0, "0x7fffffffffffffff" * 1, "-0" * 1, "10" % "-3", -"2", "inf" + 1, "0b11" ^ 2
local a = "x" return 1 + a
return tonumber("-0"), tonumber("9007199254740993"), tonumber("nan"), tonumber(" -Infinity "), tonumber("1LL"),
  tonumber("0b102"), tonumber("1e9999999"), tonumber("0xffffffffffffffffff"), tonumber(5LL), tonumber(-1ULL)
return tonumber("0x10", 16), tonumber("1e1", 10), tonumber(10, 16), tonumber(("f"):rep(18), 16), tonumber("-0", 2),
  tonumber("-z", 36), tonumber("1.5", 2), tonumber("7", 8.9), tonumber("18446744073709551615", 11)
return ("abcdef"):sub(1.9, 3.9), ("abc"):sub(-1.5), ("abc"):sub(1, math.huge), ("abc"):sub(1, 2 ^ 32 + 2),
  ("x"):rep(2.5), ("abc"):byte(1.5), string.char(65.9), select(1.5, "a"), unpack({ 1, 2, 3 }, 1.5, 2.5)
local x = string.char(256)
local nan = 0 / 0
  return math.min(1, nan), math.min(nan, 1), math.max(1, nan), math.max(nan, 1), math.min(0, -0), math.max("2", 1)
local x = math.max(1, {})
return math.fmod(-7, 2), math.fmod(1, 0), math.fmod(-4, 2), math.deg(1), math.rad(1), math.log(8, 2), table.concat({
  math.pow(2, 0.5), math.log(1000, 10), math.log10(1000), math.atan(1, -1), math.atan2(1, -1), math.sinh(1) }, " ")
return list(math.modf(-3)), list(math.modf(3.75)), list(math.modf(-1 / 0)), list(math.modf(0 / 0)), math.frexp(12)
return math.ldexp(3, 2.7), math.ldexp(1, -2.7), math.ldexp(1, 1e10), math.ldexp(1, -1074), math.ldexp(1, 0 / 0)
math.randomseed(42.5) return math.random(), math.random(10), math.random(-5, 2 ^ 40), math.random(0), math.random(5, 1)
return table.maxn({ 1, [7.5] = 1, x = 1 }), table.maxn({}), table.getn({ 1, 2 })
local t = { 1, 2 } table.insert(t, 5, "x") table.insert(t, 0, "y") return t[0], t[1], t[2], t[3], t[5]
return list(table.remove({})), list(table.remove({ 1 }, 2)), list(table.remove({ 1 }, 0)), table.remove({ 1, 2 }, 1.5)
local x = table.remove(nil)
local t = setmetatable({ 3, 1, 2 }, { __index = function() return 9 end, __newindex = error })
  table.insert(t, 0) table.sort(t) local n = 0 for _ in ipairs(t) do n = n + 1 end
  return n, table.concat(t, " "), table.remove(t, 1), list(unpack(t, 2, 5)), unpack(table.move(t, 1, 4, 2))
local x = unpack({}, 1, 9000)
local x = unpack("abc")
local t = {} for i = 1, 400 do t[i] = { key = i % 2 * i, i } end table.sort(t, function(a, b) return a.key < b.key end)
  for i = 1, 400 do t[i] = t[i][1] end return table.concat(t, " ")
local t = { 3, 1, 2, 2, 5, 2, 2, 7 } table.sort(t, function(a, b) return a <= b end) return unpack(t)
local t = require("table.new")(4, 4) t[1], t.x = 1, 2 require("table.clear")(t) return next(t), #t
return table.foreachi({ 5, 6 }, function(i, v) return i > 1 and v or nil end), table.foreach({ x = 1 }, list)
return #setmetatable({ 1 }, { __len = function() return 5 end })
local t = setmetatable({ 1 }, { __pairs = function() return next, { 2 } end,
  __ipairs = function() return ipairs({ 3 }) end })
  local sum = 0 for _, v in pairs(t) do sum = sum + v end for _, v in ipairs(t) do sum = sum + 10 * v end return sum
for _ in ipairs("abc") do end
for _ in pairs(nil) do end
for _ in next, 5 do end
local function yes() return true end local function new(eq) return setmetatable({}, { __eq = eq }) end
  return new(yes) == new(yes), new(yes) == new(function() return true end), new(yes) == {}, new(yes) == 1, 1 ~= new(yes)
local a = setmetatable({}, { __lt = function() return true end }) return pcall(function() return a < 1 end)
local a, b = setmetatable({}, { __lt = rawequal }), setmetatable({}, { __lt = rawequal }) return a <= b, a >= a, a < b
local a, b = setmetatable({}, { __le = rawequal }), setmetatable({}, { __le = next }) return a <= b
local a = {} return a <= 1
local a = {} return a >= 1
return true < false
local t = setmetatable({}, { __call = setmetatable({}, { __call = type }) }) t()
local t = {} setmetatable(t, { __newindex = t }) t.x = 1
local x = setmetatable({}, 1)
local x = setmetatable({}, { __name = "Point" }) + 1
return tostring(setmetatable({}, { __tostring = function() return 1, 2 end }))
local x = setmetatable({}, { __index = string }):rep(2)
local function floor(x) return math.floor(x) end
  local x = floor({})
local function fail() return error("whose line?") end
  fail()
return pcall(function() error(42) end)
return list(pcall(function() error(42, 0) end)), list(pcall(function() assert(false, "text") end)), assert(nil, 1.5)
local x = xpcall(next)
return xpcall(function(...) return ... end, error, 1, 2)
return select("#", coroutine.running()), coroutine.isyieldable(), coroutine.wrap(coroutine.isyieldable)()
return coroutine.wrap(function() return coroutine.resume((coroutine.running())) end)()
coroutine.yield()
coroutine.status(1)
coroutine.wrap(function() error("inner") end)()
return ("abc"):gsub("%w*", "-"), ("abc"):gsub("b*", "-"), ("x"):gsub(".", "%a%"), ("a\0b"):match("a\0c")
local t = {} for word in ("a bc"):gmatch("%a*") do t[#t + 1] = word end return unpack(t)
return list(("abc"):find("", 10)), list(("abc"):match("()", 10)), ("a\0b"):find("\0b")
local x = ("x"):find("%b(")
return ("%d %5x %u %.3d %c %i"):format(3.9, 255.5, -1, -2.5, 321, "7"), ("%d %x %d"):format(2 ^ 63, 2 ^ 63, 0 / 0)
return ("%.0f %.0f %.1f %.2g %.0a %a"):format(0.5, 2.5, 0.25, 0.125, 1.5, 5e-324),
  ("%+f|% f|%5.1F"):format(0 / 0, 0 / 0, 1)
return ("%q %q %5q"):format(1.5, nil, "a\r\n"), ("%5s|%-3s|%.1s"):format("a\0b", 1e15, true), ("%p"):format(1)
local x = ("%"):format()
local x = ("%5%"):format()
local x = ("%d"):format()
return loadstring("return 1 + ...")(2), loadstring("x = ", "=text")
local a, b = loadstring("return y"), loadstring("return y") setfenv(a, { y = 1 }) setfenv(b, { y = 2 }) return a(), b()
local function outer() return function() return y end, y end local early = outer()
  local late, y = setfenv(outer, { y = 5 })() return early(), late(), y
return bit.band(0xFF, 0x1F0, 0x30), bit.bor(2 ^ 31, 1), bit.bxor(-1, 2 ^ 40 + 5), bit.bnot(0), bit.tobit(2 ^ 32 + 1.5)
return bit.lshift(1, 31), bit.lshift(1, 33), bit.rshift(-1, 28), bit.arshift(-256, 4), bit.rol(0x12345678, 12),
  bit.ror(1, 1), bit.bswap(0x12345678), bit.tohex(255), bit.tohex(-1, -4), bit.band("12", 4), bit.tobit(2 ^ 60 + 512)
return list(pcall(bit.band)), list(pcall(bit.lshift, 1)), list(pcall(bit.bor, 1, {})), list(pcall(bit.bnot, true))
local h = 0xcbf29ce484222325ULL for i = 1, 5 do h = bit.bxor(h, i) * 0x100000001b3ULL end
  return h, bit.rshift(h, 40), bit.tohex(h), tonumber(h % 1000), type(h), ("%d %x %s"):format(h, h, h)
return 0x7EDCBA9876543211LL % 1000003, -0x7EDCBA9876543211LL / 7, 7LL / 2,
  -7LL % 3, 2LL ^ 62 * 4, -1LL + 1ULL, 1.9 + 1LL, -(1LL), getmetatable(1LL)
local one, n = 1LL, #"x" return one == 1, n == one, one ~= 1.5, one == 1ULL, one == nil, one == "1", one == {},
  one < 2, 2 <= one, -1LL < 1ULL, -9ULL < -2ULL ^ 31, rawequal(one, 1), ({ [1] = true })[one]
local x = math.floor(1LL)
local ffi = require("ffi") return ffi.new("int64_t", 2 ^ 53) + 1, ffi.cast("uint64_t", -1LL)
]==]
