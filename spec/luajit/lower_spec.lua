-- tools/lower.lua, and the library that its output calls. The expected values are Lua 5.4's.
local lower = require("tools.lower")

local library = setmetatable({ ffi = require("ffi") }, { __index = _G })
for _, name in ipairs({ "math", "string" }) do library[name] = setmetatable({}, { __index = _G[name] }) end
assert(loadfile("lua/gpufunc/internal/lua54.lua"))(library)

local function run(source, ...) return assert(load(lower(source, "text", true), "=text", "t", library))(...) end

local function gives(expected, source, ...) assert.are.same(expected, { run(source, ...) }) end

local function raises(part, source, ...) assert.matches(part, select(2, pcall(run, source, ...)), 1, true) end

describe("lowering", function()
  it("keeps the operators' priorities", function()
    gives({ 7, 16, -4, 0.5, 5, 3, 3, true }, "return 3 | 4 ~ 1 & 2 << 1 + 1, 1 << 5 >> 1, -2 ^ 2, 2 ^ -1, ~~5, "
      .. "- ~5 // 2, 7 * 3 // 2 % 7, 1 | 2 == 3")
  end)

  it("computes on 64 bits, and gives a number wherever that is exact", function()
    gives({ 2 ^ 53, 0x40000000000000LL, -1, 1, 0, 0, 4, -0x7FFFFFFFFFFFFFFFLL - 1 },
      "return 1 << 53, 1 << 54, ~0, -1 >> 63, 1 << 64, -1 >> 64, 1 >> -2, 1 << 63")
    gives({ -4, -4, 3, -2, 1, 0x3FFFFFFFFFFFFFFFLL, true }, "return -7 // 2, 7 // -2, 7.5 // 2, "
      .. "math.mininteger // math.maxinteger, math.maxinteger // math.maxinteger, math.maxinteger // 2, "
      .. "math.mininteger // -1 == math.mininteger")
  end)

  it("takes one value from each operand", function()
    gives({ 1, -4 }, "return 1 & ..., ~...", 3, 4)
  end)

  it("calls metamethods, and raises at the operator's line", function()
    local object = setmetatable({}, { __idiv = function(a) return a end, __bnot = function() return "not" end })
    gives({ 5, "not" }, "return 5 // ..., ~...", object)
    raises("text:2: number has no integer representation", "\nreturn 1.5 | 1")
    raises("text:1: attempt to perform bitwise operation on a nil value", "return 1 & nil")
    raises("text:1: attempt to perform 'n//0'", "return math.maxinteger // 0")
  end)

  it("marks each whole float that LuaJIT would fold, and nothing else", function()
    for source, expected in pairs({
      ["1.0"] = "F(1.0)", ["1"] = "1", ["0.5"] = "0.5", ["4/2"] = "F(4/2)", ["-2^53"] = "F(-2^53)",
      ["(0.5+0.5)*x"] = "F((0.5+0.5))*x", ["x*2.0*3"] = "x*F(2.0)*3", ["1.0+0.5"] = "1.0+0.5", ["1/0"] = "1/0",
      ["-0.0"] = "-F(0.0)", ["0.0*-1"] = "F(0.0)*-1", ["0x1p4"] = "F(0x1p4)", ["{1e3,[2.0]=3}"] = "{F(1e3),[F(2.0)]=3}",
    }) do
      assert.are.equal("return " .. expected:gsub("F(%b())", "(__float(%1))"), lower("return " .. source, "", true))
      assert.are.equal("return " .. source, lower("return " .. source, ""))
    end
    gives({ -math.huge }, "return 1 / -0.0")
  end)

  it("keeps every bit of an integer literal", function()
    gives({ 0x20000000000001LL, 0x7FFFFFFFFFFFFFFFLL, 2 ^ 63, -1LL, 0x1000000000000002LL },
      "return 9007199254740993, 9223372036854775807, 9223372036854775808, 0xFFFFFFFFFFFFFFFF, 0xA1000000000000002")
    raises("text:1: LuaJIT would round", "return 1000000007 * 1000000007")
  end)

  it("leaves strings and comments alone, but for \\u", function()
    gives({ "a // b", "]] & ", "A\223\191\237\160\128\253\191\191\191\191\191\\u{41}'" },
      [===[return "a // b", --[=[ ~ ]] ]=] [==[]] & ]==], '\u{41}\u{7FF}\u{D800}\u{7FFFFFFF}\\u{41}\'' -- << ]===])
  end)

  it("accepts the statements that LuaJIT does not", function()
    gives({ 1, true }, ";; local a <const> = 0 ; ; while true do a = a + 1; break; a = 5 end return tonumber\n(a), "
      .. "_ENV.__idiv ~= nil")
    raises("text:1: cannot lower a declaration of _ENV", "local _ENV = {}")
    raises("text:2: 'end' expected", "do\nreturn 1 2")
  end)

  it("keeps each line where it was, in all of gpufunc's scripts", function()
    for path in io.popen("find lua/gpufunc/internal -name '*.lua' ! -name lua54.lua"):lines() do
      local source = io.open(path):read("*a")
      local lowered = lower(source, path, true)
      assert(load(lowered, path))
      assert.are.equal(source:gsub("[^\n]", ""), (lowered:gsub("[^\n]", "")))
    end
  end)
end)

describe("a lowered <close>", function()
  local function closes(expected_log, expected, source, ...)
    local log = {}
    local function closer(name)
      return setmetatable({}, { __close = function(_, problem) log[#log + 1] = name .. (problem or "") end })
    end
    gives(expected, "local function f(c, ...) " .. source .. " end return f(...)", closer, ...)
    assert.are.equal(expected_log, table.concat(log, " "))
  end

  it("closes in reverse order, after the results are computed", function()
    closes("b a", { 3, 1, nil, 3 }, "local a <close>, n = c'a', select('#', ...) local _ <close> = nil "
      .. "do local b <close> = c'b' return n, ... end", 1, nil, 3)
    closes("a", { 0 }, "return select('#', (function() local a <close> = c'a' return end)())")
  end)

  it("closes at break and goto", function()
    closes("2 -3 3", { "out" }, [[
      for i = 1, 5 do
        if i == 1 then goto continue end
        local a <close> = c(i)
        if i == 2 then goto continue end
        local b <close> = c(-i)
        for _ = 1, 2 do break end
        if i == 3 then break end
        ::continue::
      end
      do local _ <close> = nil goto out end
      do return "skipped" end
      ::out:: return "out"]])
  end)

  it("is in scope in the condition of repeat", function()
    closes("1 2", { 2 }, "local k = 0 repeat k = k + 1 local a <close> = c(k) local _ <close>, seen = nil, k "
      .. "until seen == 2 return k")
  end)

  it("passes an error on, and lets a coroutine yield", function()
    closes("a!", { false, "!" }, "return pcall(function() local a <close> = c'a' error('!', 0) end)")
    closes("b a", { 1, 2 }, "local next = coroutine.wrap(function() local a <close> = c'a' coroutine.yield(1) "
      .. "return 2 end) local first = next() do local b <close> = c'b' end return first, next()")
    raises("non-closable", "local x <close> = {}")
  end)
end)

describe("the scripts' library", function()
  it("packs and unpacks", function()
    local format = "<bI3>hj<f>dxs2zc3"
    local bytes = "\255\1\2\3\255\254\127\255\255\255\255\255\255\255\0\0\192\63\192\0\0\0\0\0\0\0\0\0\2abc\0d\0\0"
    local values = { -1, 0x030201, -2, 0x7FFFFFFFFFFFFFFFLL, 1.5, -2, "ab", "c", "d\0\0", #bytes + 1 }
    assert.are.equal(bytes, library.string.pack(format, unpack(values)))
    assert.are.same(values, { library.string.unpack(format, bytes) })
    gives({ 513, 4, 16 }, [[local n, at = string.unpack("<H", "\0\1\2", -2) return n, at, string.packsize("jBI7")]])
    raises("overflow", "string.pack('b', 128)")
    raises("too short", "string.unpack('z', 'abc')")
    raises("invalid format option '!'", "string.pack('!4i', 1)")
  end)

  it("counts characters", function()
    gives({ 4 }, [[return utf8.len("\0\u{E9}\u{20AC}\u{10000}")]])
    gives({ nil, 2 }, [[return utf8.len("a\u{D800}")]])
  end)
end)
