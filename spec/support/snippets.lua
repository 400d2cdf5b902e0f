-- Chunks whose results, or errors, general code must give in the interpreter's words: see general.agrees_on_chunks.
local text = [==[
for i = "1", 2 do return i end
for i = 1, "x" do end
for i = 1, 2, {} do end
local t = {} for i = 3, 1.5, -1 do t[#t + 1] = i end for x = 1, 0, -0.25 do t[#t + 1] = x end return table.unpack(t)
for _ = 1, 0 / 0 do return "ran" end for _ = math.mininteger, -math.huge do return "ran" end return "skipped"
local a = "x" return a + 1
local a = "10" return a + 1, a * "0x10", -a, "1e1" / 4, a % "3"
return {} + "1"
local a = 0 return 1 % a
local a, b = -7, 2 return a // b, a % b, a % -b, a / b, a ^ b, a // 2.0, a % 2.5, a % math.huge, -a % -math.huge
local big = math.maxinteger return big < 2.0 ^ 63, big + 0.0 == big, (1 << 53) + 1 > 2.0 ^ 53, -big - 1 <= -2.0 ^ 63
local zero = -0.0 return zero - 0, zero + 0, zero == 0, 1 / -zero
local t = {} t[nil] = 1
local t = {} t[0 / 0] = 1
local t = { [1.0] = "a", [2 ^ 53] = "b", [true] = "c", [0.5] = "d" } return t[1], t[1 << 53], t[true], t[0.5], t[nil]
local a = "x" return 1 < a
return {} < {}
local a = 5 return #a
local a = {} return "x" .. a
local t = {} return t.x .. "x" .. 1
return 1 .. 2.5 .. "x" .. -3 .. 1e100, "a" < "b", "a" <= "a", "ab" < "a", "a\0b" > "a\0a", ("x"):rep(40) < ("x"):rep(41)
local t = { a = {} } return t.a.b.c
return missing.field
missing()
local t = {} return t[1].x
local t, k = {}, 1 return t[k].x
local t = {} return (t.a or t.b).x
local t = {} return t.a + (t.b or 1)
return ("x")()
local t = {} t:method()
local up return (function() return up.x end)()
for _ in 5 do end
local n = 0 local function f() n = n + 1 return 1 + f() end local ok, problem = pcall(f)
  return ok, jit and problem:match("stack overflow") or problem, n > (jit and 5000 or 190000)
local function f(n) if n == 0 then return "done" end return f(n - 1) end return f(300000)
return next({}, 1)
return select(-1, 1, 2), select("#"), select(2, "a", "b", "c")
return select(0)
return ipairs()
return #table.pack(nil, nil), table.pack(nil, nil).n, table.unpack({ 1, 2, 3 }, -1, 2)
return table.unpack({}, 1, 1e7)
local t = { 1, 2, 3 } table.insert(t, 2, "x") table.insert(t, "y")
  return table.remove(t, 1), table.remove(t), list(table.unpack(t))
return table.insert({}, 5, 1)
return table.insert({}, 1, 1, 1)
return table.remove({}), table.remove({ 1 }, 2), table.remove({}, 0)
return table.remove({ 1 }, 7)
return table.concat({ 1, 2.5, "x" }, ", "), table.concat({}, "x"), table.concat({ 1, 2, 3 }, 0, 2)
return table.concat({ 1, {} })
return table.unpack(table.move({ 1, 2, 3 }, 1, 3, 2))
local t = {} for i = 1, 90 do t[i] = { key = i * 37 % 7, i } end table.sort(t, function(a, b) return a.key < b.key end)
  for i = 1, 90 do t[i] = t[i][1] end return table.concat(t, " ")
local t = {} for i = 1, 3000 do t[i] = tostring(i * 7919 % 3001) end table.sort(t) return t[1], t[1500], t[3000]
return table.sort({ 3, 2, 1, 4, 5 }, function() return true end)
return table.sort({ 1, "x" })
local log = {} local t = setmetatable({}, { __index = function(_, i) return i < 4 and i * 2 or nil end,
  __len = function() return 3 end, __newindex = function(_, k, v) log[#log + 1] = k .. "=" .. tostring(v) end })
  table.insert(t, 1, 0) table.remove(t, 2) for i, v in ipairs(t) do log[#log + 1] = i + v end
  return table.concat(log, " "), table.concat(t, "-"), table.unpack(t)
local t = {} for i = 100, 1, -1 do t[i] = i end local n = #t for i = 1, 50 do t[#t] = nil end return n, #t
local t, n = {}, 0 for i = 1, 500 do t[i], t["k" .. i] = i, i end for k in pairs(t) do t[k], n = nil, n + 1 end
  return n, next(t)
local q, first, last = {}, 1, 0 for i = 1, 200000 do last = last + 1 q[last] = i
  if i > 3 then q[first], first = nil, first + 1 end end return q[first], q[last]
local t = {} for i = 2, 5000 do t[i] = true end t[1] = 1 return #t, rawlen(t), rawlen("abc")
local t = {} local long = ("key"):rep(10) t[long] = 1 t[("keykey"):rep(5)] = t[long] + 1
  return t.keykeykeykeykeykeykeykeykeykey
local V = {} V.__index = V for _, name in ipairs({ "add", "sub", "mul", "div", "mod", "pow", "unm", "idiv", "band",
  "bor",
  "bxor", "shl", "shr", "bnot", "concat", "len", "call" }) do V["__" .. name] = function() return name end end
  local v = setmetatable({}, V)
  return v + 1, 1 - v, v * v, v / 1, v % 1, v ^ 1, -v, v // 1, v & 1, 1 | v, v ~ 1, v << 1, 1.5 >> v, ~v,
  "a" .. "b" .. v, #v, v()
local M = { __eq = function(a, b) return a.n == b.n end, __lt = function(a, b) return a.n < b.n end,
  __le = function() return nil end } local a, b = setmetatable({ n = 1 }, M), setmetatable({ n = 1 }, M)
  return a == b, a ~= b, a < b, a <= b, a > b, rawequal(a, b), a == 1
local t = setmetatable({}, { __index = setmetatable({}, { __index = { x = 1 } }), __metatable = "locked" })
  return t.x, t.y, getmetatable(t), pcall(setmetatable, t, {})
local t = {} setmetatable(t, { __index = t }) return t.x
return tostring(setmetatable({}, { __tostring = function()
  return "mine" end })), tostring(nil), tostring(-0.0), tostring(1e15)
return #setmetatable({}, { __name = "Point" }) .. setmetatable({}, { __name = "Point" })
local t = {} for k, v in pairs(setmetatable({}, { __pairs = function()
  return ipairs({ 5, 6 }) end })) do t[k] = v end return t[2]
local fs = {} for i = 1, 3 do local j = i fs[i] = function() j = j + i return j end end return fs[1](), fs[1](), fs[3]()
local i, fs = 0, {} ::again:: local x = i fs[#fs + 1] = function() return x end i = i + 1 if i < 3 then goto again end
  return fs[1](), fs[3]()
local function f(...) local a, b = ... return select("#", ...), a, b, ... end return f(nil, 2, f())
local function many(n, ...) if n == 0 then return select("#", ...) end return many(n - 1, n, ...) end return many(600)
error("plain")
error("none", 0)
local function check(x) error("bad " .. x, 2) end
  check(2.5)
error({ code = 1 })
error()
return pcall(error, "x"), pcall(pcall, error), pcall(string.rep)
return assert(1, 2), pcall(assert, false), pcall(assert, nil, 5)
assert(false)
return xpcall(function(a) return a.b end, function(problem) return "handled: " .. problem end, 1 == 2)
return xpcall(math.max, error, 1, 2), xpcall(error, function(problem) return problem[1] end, { 7 })
return coroutine.yield()
return coroutine.resume(coroutine.running()), coroutine.isyieldable(), coroutine.status((coroutine.running()))
return coroutine.wrap(error)("x")
return coroutine.resume(1)
local f = coroutine.wrap(function() end) f() f()
local co co = coroutine.create(function(...)
  local inner = coroutine.wrap(function() coroutine.yield(coroutine.status(co)) end)
  local ok, problem = pcall(function(...) error(coroutine.yield(inner(), ...), 0) end, ...)
  return ok, problem, coroutine.isyieldable() end)
  return list(coroutine.resume(co, 1, 2)), list(coroutine.resume(co, "thrown")), coroutine.status(co),
  coroutine.resume(co)
local function walk(n) if n > 0 then walk(n - 1) coroutine.yield({ n .. ("x"):rep(30) }) walk(n - 1) end end
  local sum = 0 for t in coroutine.wrap(function() walk(12) end) do sum = sum + #t[1] end return sum
local getters = {} for i = 1, 300 do coroutine.wrap(function() local kept = { i } getters[i] = function()
  return kept[1] end
  coroutine.yield() end)() for _ = 1, 50 do local _ = { i, i, i } end end return getters[1]() + getters[300]()
local t = setmetatable({}, { __add = function(_, x) return coroutine.yield(x) end })
  local f = coroutine.wrap(function() return (t + 1) .. "!" end) return f(), f("back")
return ("x"):rep({})
return ("abc"):sub(-2), ("abc"):sub(0), ("abc"):sub(2, 1), ("abc"):sub(-100, 100), string.sub(12345, "2", 3.0),
  ("abc"):byte(1, -1)
return ("ab"):rep(3, ","), ("Ab1"):upper(), ("Ab1"):lower(), ("abcdefghijklmnopq"):reverse(), string.len(1.5),
  ("x"):rep(-1)
return string.char(104, "105"), string.char(), pcall(string.char, 256)
return ("a b"):gsub("%w", { a = 1, b = false }), ("abc"):gsub("", "-"), ("abc"):gsub("()", "%1"), ("aaa"):gsub("^a",
  "%%%0")
return ("hello world"):gsub("(%w+) (%w+)", function(a, b) return b .. a end), ("aaa"):gsub("a", "b", 2)
return ("x"):gsub(".", "%2")
return ("x"):gsub(".", "%a")
return ("x"):gsub(".", { x = {} })
return ("x"):gsub(".")
local t = {} for a, b in ("^a=1,^b=2"):gmatch("^(%a)=(%d)", 2) do t[#t + 1] = a .. b end return table.unpack(t)
return ("a.b"):find(".", 1, true), ("abc"):find("", 10), ("abc"):find("", 4), ("f(a(b))"):match("%b()"),
  ("THE (q)"):find("%f[%l]")
return ("%q"):format("a\n\0001\r\"\\\200"), ("%q %q %q %q"):format(0.1, math.mininteger, nil, 1 / 0)
return ("%5s|%-5s|%.2s|%%|%c|%5c"):format(true, nil, "abc", 65, 66), ("%s %d"):format(1.5, "3")
return ("%y"):format(1)
return ("%10.123f"):format(1)
return ("%d"):format(1.5)
return ("%d"):format()
return tonumber("0x.8p1"), tonumber("1e"), tonumber(" -7 "), tonumber("z", 36), tonumber("8", 8), tonumber(nil),
  tonumber("1 2")
return tonumber("1", 99)
return math.floor(-0.5), math.ceil("2.5"), math.floor(1e100), math.abs(math.mininteger), math.abs(-0.0), math.max(1,
  2.5, 2), math.min(1, 1.0)
return math.sqrt("16"), math.log(8, 2), math.exp(0), math.atan(0, -1), math.deg(math.pi),
  math.modf(1 / 0)
return math.sqrt({})
return ("%.14g %.14g"):format(math.log(100, 10), math.log(81, 3))
return math.fmod(1, 0)
return math.max()
math.randomseed(42) return math.random(10), math.random(), math.random(-5, 1 << 40), math.random(0)
return load("return 1 + ...")(2), load("x = ", "=text"), load("return y", "c", "t", { y = 4 })()
return require("string").rep("a", 2), (pcall(require, "no such module"))
return collectgarbage(), type(next), type(coroutine.create(next)), getmetatable("").__index == string
]==]

-- These need what LuaJIT lacks, or would never end there.
local with_integers = [==[
return math.log(100, 10), math.log(1000, 10)
local a = "10" return a // 0.0
for i = 1, 2, 0 do end
for i = 1.0, 2, 0 do end
local t = {} for i = math.maxinteger - 2, math.huge do t[#t + 1] = i end return list(table.unpack(t))
local a = "x" return a | 0
local a = 1.5 return a | 1
local a, b = 2.0, 64 return a | 1, a << 62, 1 << b, -1 >> 1, 1 << -1, ~a, math.mininteger // -1, math.mininteger % -1
local a = 0 return 1 // a
local x <close> = 1
local log = {} local function closer(name) return setmetatable({}, { __close = function(_, problem)
  log[#log + 1] = name .. ":" .. tostring(problem) if name == "b" then error("again", 0) end end }) end
  local function f(...) local a <close> = closer("a") local none <close> = nil return ... end
  log[#log + 1] = select("#", f(1, 2, 3)) for _ in next, { 1 }, nil, closer("loop") do break end
  xpcall(function() local c <close> = closer("c") local b <close> = closer("b") error("first", 0) end,
    function(problem) if problem == "first" then log[#log + 1] = "handler" end return problem end)
  return table.concat(log, " ")
local co = coroutine.create(function() local t return t.x end) return list(coroutine.resume(co)), coroutine.close(co)
local closed local co = coroutine.create(function()
  local x <close> = setmetatable({}, { __close = function() closed = true end })
  coroutine.yield() end) coroutine.resume(co) return coroutine.close(co), closed, coroutine.status(co)
return ("xxxx"):rep(1 << 62)
return string.unpack("<i3 z s2 >f d B", string.pack("<i3 z s2 >f d B", -5, "ab", "cde", 1.5, 0.1, 200))
return string.packsize("!8 b Xi8 i4 b h c3"), #string.pack("!4 b i16", 1, -2), string.unpack("i16", string.pack("i16",
  -2))
return string.pack("i1", 200)
return string.pack("i4 i4", 1)
return string.unpack("i4", "abc")
return utf8.char(72, 228, 8364, 0x10FFFF, 0x7FFFFFFF), utf8.codepoint("hä€", 1, -1), utf8.len("hä€"), utf8.len("a\xffb")
local t = {} for at, code in utf8.codes("hä€") do t[#t + 1] = at .. ":" .. code end
  return utf8.offset("hä€", 3), utf8.offset("hä€", -1), utf8.offset("hä€", 0, 3), utf8.offset("a", 5), table.unpack(t)
return utf8.codepoint("\xff")
return math.fmod(-7, 2), math.fmod(7, -2.0), math.tointeger(3.0), math.tointeger(3.5), math.type(1), math.type("1"),
  math.ult(1, -1), math.modf(-3.5)
]==]

return require("spec.support.helpers").has_integers and text .. with_integers or text
