-- GPUFUNC_TEST_PROGRAMS is the number of programs at each level, and GPUFUNC_TEST_SEED the first seed.
local gpu = require("gpufunc")
local generator = require("spec.support.generator")
local general = require("spec.support.general")
local general_program = require("spec.support.general_programs")
local helpers = require("spec.support.helpers")

local PROGRAMS = tonumber(os.getenv("GPUFUNC_TEST_PROGRAMS")) or helpers.thorough and 100 or 8
local FIRST_SEED = tonumber(os.getenv("GPUFUNC_TEST_SEED")) or 1
local ELEMENTS = 203

---Returns the rows that the interpreter completes, and the first failure among the others.
local function sift(reference, columns)
  local passing, failure = { {}, {}, {}, {} }, nil
  for i = 1, ELEMENTS do
    local row = helpers.row(columns, i)
    local ok, message = pcall(reference, table.unpack(row))
    if ok then
      for k, value in ipairs(row) do
        table.insert(passing[k], value)
      end
    else
      failure = failure or { element = i, message = message }
    end
  end
  return passing, failure
end

---Before 5.4.5, the interpreter blames an earlier line for a division by zero.
local function place_of(message)
  return message:match("'n[%%/]+0'") or message:find("divide by zero") and "'n//0'"
    or message:match("^program:%d+:") or message
end

local function check(source, seed)
  local reference, fn = generator.load(source), generator.load(source, gpu.array)
  local columns = generator.inputs(seed, ELEMENTS)
  local passing, failure = sift(reference, columns)
  local some_pass = #passing[1] > 0
  if failure then
    local message = helpers.raises(function()
      gpu.map(gpu.func(fn, { math = "exact" }), table.unpack(helpers.upload(columns)))
    end, place_of(failure.message))
    -- A function that fails on every path raises at the call, before there is any element.
    local element = tonumber(message:match("element (%d+)"))
    if element or some_pass then assert.are.equal(failure.element, element, message) end
  end
  if some_pass then helpers.agrees(fn, passing, { reference = reference }) end
end

local function numbered(source)
  local number = 0
  return (source:gsub("[^\n]*\n", function(line)
    number = number + 1
    return ("%4d  %s"):format(number, line)
  end))
end

describe("random programs", function()
  helpers.each_device(function()
    for _, level in ipairs({ "scalar", "structured" }) do
      for seed = FIRST_SEED, FIRST_SEED + PROGRAMS - 1 do
        it(("agree with the interpreter: #%s, seed %d"):format(level, seed), function()
          local source = generator.program(seed, level)
          local ok, message = pcall(check, source, seed)
          if not ok then
            message = type(message) == "table" and message.message or message
            error(("%s\nGPUFUNC_TEST_SEED=%d, %s:\n%s"):format(message, seed, level, numbered(source)), 0)
          end
        end)
      end
    end

    for seed = FIRST_SEED, FIRST_SEED + PROGRAMS - 1 do
      it(("agree with the interpreter: #general, seed %d"):format(seed), function()
        for variant = 1, 5 do
          general.agrees(helpers.chunk(general_program(5 * seed + variant)), helpers.rng(seed):integers(12, 0, 100000))
        end
        for _, level in ipairs({ "scalar", "structured" }) do
          local columns = generator.inputs(seed, 40)
          local fn = generator.load(generator.program(seed, level))
          -- Some releases of Lua blame an earlier line for a division by zero.
          general.agrees(function(...) return pcall(fn, ...) and general.list(fn(...)) end, table.unpack(columns))
        end
      end)
    end
  end)
end)
