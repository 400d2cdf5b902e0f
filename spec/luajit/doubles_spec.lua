-- Whole numbers are held as integers only where that cannot be told from LuaJIT's doubles.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local PROGRAMS = tonumber(os.getenv("GPUFUNC_TEST_PROGRAMS")) or helpers.thorough and 200 or 16
local FIRST_SEED = tonumber(os.getenv("GPUFUNC_TEST_SEED")) or 1

local LITERALS = { "0", "1", "2", "3", "7", "16", "17", "256", "(-1)", "(-5)", "0.5", "65521", "1103515245",
  "2147483648", "4294967296", "4503599627370496", "9007199254740991" }
local CAPTURED = { 0, 1, 2, 5, -1, -3, 640, 2 ^ 31, -2 ^ 31, 2 ^ 40 + 1, 2 ^ 52, 2 ^ 53 - 1, 0.25, -1 / math.huge }
local FORMS = { "($ + $)", "($ - $)", "($ * $)", "($ * $ + $)", "($ % $)", "(-$)", "math.floor($ / $)",
  "math.ceil($ / $)", "math.floor($)", "(math.modf($ / 4))", "math.abs($)", "math.min($, $)", "math.max($, $)",
  "math.fmod($, $)", "($ < $ and $ or $)", "($ == $ and $ or $)", "bit.band($, $)", "bit.bxor($, $, $)",
  "bit.lshift($, $)", "bit.rshift($, $)", "bit.arshift($, $)", "bit.rol($, $)", "bit.tobit($)", "gpu.idiv($, $)" }
-- The interpreters from before 2023 lose the sign of math.ceil(-0.75).
if 1 / math.ceil(-0.75) > 0 then FORMS[8] = "(math.ceil($ / $) + 0)" end
local STATEMENTS = { "@ = $", "@ = $", "@, @ = $, $", "if $ < $ then @ = $ else @ = $ end",
  "for _ = 1, j do @ = $ end", "for _ = 1, 40 + i do @ = @ * 3 + $ end", "for _ = 1, 9 + j do @ = $ % 65521 end",
  "do local trips = 0 for k = $, $, $ do @, trips = k, trips + 1 if trips == 4 then break end end end",
  "do local list = {} for k = 1, i do list[k] = $ + k end @ = list[math.min(i, j)] end" }

local function program(random)
  local function expression(depth)
    if depth == 0 or random:chance(0.2) then
      return random:pick(random:chance(0.3) and LITERALS or { "i", "j", "m", "n", "a", "b", "c", "small", "wide", "x" })
    end
    return (random:pick(FORMS):gsub("%$", function() return expression(depth - 1) end))
  end
  local lines = {}
  for k = 1, 4 do
    lines[k] = random:pick(STATEMENTS):gsub("[$@]", function(sigil)
      return sigil == "@" and random:pick({ "a", "b", "c" }) or expression(2)
    end)
  end
  return ([[local smalls, wides, floats = ...
    local m, n
    return function(i, j)
      local small, wide, x, a, b, c = smalls[i], wides[j], floats[j], i - 2, 0, n
      %s
      return a, b, c, %s, %s
    end, function(...) m, n = ... end]]):format(table.concat(lines, "\n      "), expression(3), expression(3))
end

local SMALLS = { 0, -1, 6, -2 ^ 31, 2 ^ 31 - 1 }
local WIDES = { 0, -7, 2 ^ 53, 1 - 2 ^ 53, 2 ^ 52 + 1, 12 }
local FLOATS = { -1 / math.huge, -0.5, 2.5, 1e18, math.huge, 0 / 0 }

---Runs `fn`, and asserts that nothing was left to general code.
local function specialised(fn)
  for _, name in ipairs(helpers.schedules(fn)) do
    assert.are_not.equal("general", name)
  end
end

local function check(source, random)
  local reference, set_reference = helpers.chunk(source, SMALLS, WIDES, FLOATS)
  local fn, set = helpers.chunk(source, gpu.array(SMALLS, "i32"), gpu.array(WIDES, "i64"), gpu.array(FLOATS))
  jit.off(reference, true) -- whose traces may lose a -0
  fn = gpu.func(fn, { math = "exact" })
  for _ = 1, 4 do
    local m, n = random:pick(CAPTURED), random:pick(CAPTURED)
    set(m, n)
    set_reference(m, n)
    local results
    specialised(function() results = { gpu.generate({ #SMALLS, #WIDES }, fn) } end)
    for k, result in ipairs(results) do
      local expected = helpers.list(#SMALLS, function(i)
        return helpers.list(#WIDES, function(j) return (select(k, reference(i, j))) end)
      end)
      helpers.same(expected, result, ("m = %.17g, n = %.17g, result %d"):format(m, n, k))
    end
  end
end

local function computes_in_f64(fn, ...) return gpu.func(fn):source(...):find("f64 v%d") ~= nil end

describe("numbers that are all doubles", function()
  helpers.each_device(function()
    for seed = FIRST_SEED, FIRST_SEED + PROGRAMS - 1 do
      it("agree with the interpreter in a random program, seed " .. seed, function()
        local random = helpers.rng(seed)
        local source = program(random)
        local ok, message = pcall(check, source, random)
        if not ok then error(("%s\n%s"):format(type(message) == "table" and message.message or message, source), 0) end
      end)
    end

    it("round, and never wrap", function()
      local seeds = { 1, 12345, 2 ^ 31 - 1, dtype = "i32" }
      helpers.agrees(function(seed)
        local product = seed
        for _ = 1, 50 do
          seed, product = (seed * 1103515245 + 12345) % 2147483648, product * 1000003
        end
        return seed, product, seed % 0, -(seed - seed)
      end, { seeds })
    end)

    it("are integers in the generated code where they index and count", function()
      local width, data = 7, gpu.zeros(70, "i32")
      local kernel = gpu.kernel(function(i, j, out)
        local cell, steps = (i - 1) * width + j, 0
        while data[cell] > steps do steps = steps + 1 end
        local hash = cell
        for _ = 1, steps do hash = bit.bxor(hash * 31 % 65521, bit.lshift(hash, 3)) end
        out[cell] = hash + math.floor(cell / width) + cell % 4
      end)
      assert.is_nil(kernel:source({ 10, width }, data:copy()):find("f64 v%d"))
      assert.is_true(computes_in_f64(function(v) return v * v * v end, data))
    end)

    it("need at most two kernels for a captured number that is only sometimes whole #compiled", function()
      local time, x = 0, gpu.array({ 1, 2 })
      local function shifted(v) return v + time end
      assert.is_true(helpers.compiles(function()
        for step = 0, 12 do
          time = step / 4
          helpers.same({ 1 + time, 2 + time }, x:map(shifted))
        end
      end) <= 2)
    end)

    it("give floats, which are f64 where whole numbers must stay exact", function()
      local scaled, count, cell = gpu.array({ 0.75 }, "f32"):map(function(v)
        return v * 2, v > 0 and 1 or 0, math.floor(v * 512) * 2 ^ 20 + 1
      end)
      helpers.same({ "f32", "f64", "f64", 384 * 2 ^ 20 + 1 }, { scaled.dtype, count.dtype, cell.dtype, cell[1] })
    end)

    it("give what a first call would, whatever a captured number was before", function()
      local gain
      local floats, bytes = gpu.array({ 2 }, "f32"), gpu.array({ 200 }, "u8")
      local function choose(v) return v > 1 and gain or 0 end
      local scale = gpu.func(function(v) return v * gain end, { dtype = "u8" })
      for _, case in ipairs({ { 1.5, "f32", 255 }, { 2, "f64", 144 }, { 2.5, "f32", 255 } }) do
        gain = case[1]
        helpers.same(case, { gain, floats:map(choose).dtype, scale(bytes)[1] })
      end
    end)

    it("allow a step of 0, and give no trip for NaN", function()
      helpers.agrees(function(first, last, step)
        local trips = 0
        for _ = first, last, step do
          trips = trips + 1
          if trips == 3 then break end
        end
        return trips
      end, helpers.product({ 1, 0 / 0 }, { 0, 2, 0 / 0 }, { 0, -1 / math.huge, 1, -1 }))
    end)
  end)
end)
