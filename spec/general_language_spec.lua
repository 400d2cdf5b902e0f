-- General code against the interpreter: whole programs, the corners of the language, and random patterns and formats.
local gpu = require("gpufunc")
local general = require("spec.support.general")
local helpers = require("spec.support.helpers")

local agrees, list = general.agrees, helpers.list
local TRIALS = helpers.thorough and 200000 or 4000

local function random_text(rng, pieces, most)
  return table.concat(list(rng:integer(0, most), function() return rng:pick(pieces) end))
end

local function random_float(rng)
  local kind = rng:integer(1, 5)
  if kind == 1 then return rng:pick({ 0.0, -0.0, 1 / 0, -1 / 0, 0.5, 2.5, 1e15, 1e100, 5e-324, 9.9999995, 0.125 }) end
  if kind == 2 then return rng:integer(-2000000, 2000000) / 10 ^ rng:integer(0, 7) end
  if kind == 3 then return rng:float(-10, 10) * 10.0 ^ rng:integer(-8, 18) end
  local x = string.unpack("d", string.pack("j", rng:bits()))
  return x == x and x or 1.0
end

describe("general code", function()
  helpers.each_device(function()
    for _, case in ipairs(require("spec.support.language_cases")) do
      it("runs " .. case.name, function()
        local x = gpu.array(case.inputs)
        local got = x:map(case.fn):totable()
        helpers.same(list(#case.inputs, function(i) return case.fn(case.inputs[i]) end), got)
        assert.is_true(#gpu.func(case.fn):source(x) < 1 << 20)
      end)
    end

    it("keeps to the interpreter in the corners of the language #schedule", function()
      general.agrees_on_chunks(require("spec.support.snippets"), helpers.load)
    end)

    it("matches random patterns", function()
      local rng = helpers.rng(1)
      local letters = helpers.words("a a a b b 1 2 ( ) [ ] - . % ^ A \0 \200")
      local items = helpers.words("a a b 1 . . %a %d %s %w %p %A %x [ab] [^a] [a-c%d] []] [%]-] * * + + - ? "
        .. "( ( ) ) () %1 %2 %b() %f[%w] %f[^a] ^ $ % [ %% %. (a*) (.-) (%w+) \0")
      letters[#letters + 1] = " "
      local subjects = list(TRIALS, function() return random_text(rng, letters, 24) end)
      local patterns = list(TRIALS, function() return random_text(rng, items, 6) end)
      local starts = rng:integers(TRIALS, -4, 6)
      agrees(function(s, p, init) return s:find(p, init) end, subjects, patterns, starts)
      agrees(function(s, p) return s:match(p) end, subjects, patterns)
      agrees(function(s, p, most) return s:gsub(p, "<%1|%0>", most + 3) end, subjects, patterns, starts)
      agrees(function(s, p, init)
        local found = {}
        for a, b in s:gmatch(p, init) do found[#found + 1] = a .. "," .. tostring(b) end
        return table.concat(found, ";")
      end, subjects, patterns, starts)
    end)

    it("formats random numbers", function()
      local rng = helpers.rng(2)
      local function formats(letters)
        return list(TRIALS, function()
          return "%" .. random_text(rng, { "-", "+", " ", "#", "0" },
            rng:integer(0, 2)) .. rng:pick({ "", "", "7", "24" })
            .. rng:pick({ "", "", ".", ".0", ".1", ".3", ".14", ".17", ".40" }) .. rng:pick(helpers.words(letters, "."))
        end)
      end
      local floats = list(TRIALS, function() return random_float(rng) end)
      local float_formats = formats("aAeEfggGs")
      for i, x in ipairs(floats) do
        -- Some releases of LuaJIT print garbage for a tiny number under %f.
        if jit and math.abs(x) < 1e-60 then float_formats[i] = float_formats[i]:gsub("f$", "e") end
      end
      agrees(function(format, x) return format:format(x), tostring(x) end, float_formats, floats)
      agrees(function(format, n) return format:format(n) end, formats("diuoxXcsq"),
        list(TRIALS, function() return rng:bits() >> rng:integer(0, 64) end))
    end)

    it("reads random numerals", function()
      local rng = helpers.rng(3)
      local pieces = helpers.words("0 1 5 9 123 99999999 9007199254740993 . . e e- E+ - 0x p p- f 30 308 324 "
        .. "9223372036854775808")
      pieces[#pieces + 1] = " "
      agrees(function(text) return tonumber(text) end, list(TRIALS, function(i)
        if i % 2 == 0 then return random_text(rng, pieces, 6) end
        return rng:pick({ "%.17g", "%.16g", "%a", "%.30e", "%.3f" }):format(random_float(rng))
      end))
    end)

    it("packs and unpacks with random formats #integers", function()
      local rng = helpers.rng(4)
      local options = helpers.words("b B h H i3 I5 j i16 I9 f d s1 z c4 x < > = ! !4 Xi4 X i0")
      agrees(function(format, n)
        local bytes = string.pack(format, n, -n, n >> 9, 1, n, 0)
        return bytes, string.unpack(format, bytes)
      end, list(TRIALS, function() return random_text(rng, options, 4) end),
        list(TRIALS, function() return rng:bits() >> rng:integer(30, 64) end))
    end)

    it("decodes random UTF-8 #integers", function()
      local rng = helpers.rng(5)
      local pieces = { "a", "ä", "€", "😀", "\x80", "\xc0\x80", "\xed\xa0\x80", "\xf8\x88\x80\x80\x80", "\xe2", "\xff" }
      agrees(function(text, i)
        return general.list(pcall(utf8.len, text, 1, -1, i > 0)), general.list(pcall(utf8.offset, text, i)),
          general.list(pcall(utf8.offset, text, i, 2)), utf8.codepoint(text, 1, -1, i > 1)
      end, list(TRIALS, function() return random_text(rng, pieces, 4) end), rng:integers(TRIALS, -3, 3))
    end)
  end)
end)
