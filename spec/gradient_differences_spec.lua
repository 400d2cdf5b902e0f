-- Gradients against central differences of the interpreter's values. Plain numbers compile nothing,
-- so they see many more programs than the devices do.
local gpu = require("gpufunc")
local cases = require("spec.support.cases")
local generator = require("spec.support.generator")
local helpers = require("spec.support.helpers")

local PROGRAMS = tonumber(os.getenv("GPUFUNC_TEST_PROGRAMS")) or (helpers.thorough and 150 or 60)
local PROGRAMS_ON_DEVICES = helpers.thorough and 40 or 4
local FIRST_SEED = tonumber(os.getenv("GPUFUNC_TEST_SEED")) or 1
local STEP, TOLERANCE = 7.1234567e-6, 1e-5

---The function with a list for its numeric results.
local function listed(fn)
  return function(...)
    local list = {}
    for _, result in ipairs({ fn(...) }) do
      if type(result) == "number" then list[#list + 1] = result + 0.0 end
    end
    return list
  end
end

local function moved(fn, row, position, by)
  local args = { table.unpack(row) }
  args[position] = args[position] + by
  local ok, results = pcall(fn, table.unpack(args))
  return ok and results or {}
end

---For each result, its slope; or false where it is not smooth, or too large to show one.
local function differences(fn, row, position)
  local around, slopes = {}, {}
  for k = -2, 2 do
    around[k] = moved(fn, row, position, k * STEP)
  end
  for i, value in ipairs(around[0]) do
    local function at(k) return around[k][i] or 0 / 0 end
    local near, far = (at(1) - at(-1)) / (2 * STEP), (at(2) - at(-2)) / (4 * STEP)
    local left = (3 * value - 4 * at(-1) + at(-2)) / (2 * STEP)
    local allowed = TOLERANCE / 10 * math.max(1, math.abs(near))
    slopes[i] = math.abs(value) * 2.0 ^ -50 / STEP < allowed and math.abs(near - far) < allowed
      and math.abs(near - left) < allowed and math.abs(near) < 1e9 and near
  end
  return slopes
end

---Returns how many slopes it compared.
local function compare(fn, row, position, slopes)
  local count = 0
  for i, expected in ipairs(differences(fn, row, position)) do
    if expected then
      local label = ("result %d in argument %d at %s"):format(i, position, helpers.show(row))
      helpers.close(expected, slopes(i), TOLERANCE, 1, label)
      count = count + 1
    end
  end
  return count
end

---Forward mode takes one argument and all the results, and reverse mode, where it can be used, one
---result and all the arguments. Here the two come from one function.
local function both_modes(fn, positions)
  local f = gpu.func(fn)
  local one_result = gpu.func(function(floats, index, ...)
    local args = { ... }
    for k, position in ipairs(positions) do args[position] = floats[k] end
    return fn(table.unpack(args))[index]
  end)
  return gpu.func(function(index, ...)
    local args, floats, forward = { ... }, { [#positions + 1] = 0.0 }, {}
    for k, position in ipairs(positions) do
      floats[k], forward[k] = args[position], f:grad(position)(...)
    end
    return forward, one_result:grad()(floats, index, ...)
  end)
end

local function check_on_device(fn, reference, columns, positions)
  local chosen = {}
  for i = 1, #columns[1] do
    chosen[i] = (i - 1) % #reference(table.unpack(helpers.row(columns, i))) + 1
  end
  local forward, reverse = both_modes(fn, positions)(gpu.array(chosen), table.unpack(helpers.upload(columns)))
  local count = 0
  for k, position in ipairs(positions) do
    local by_result, of_chosen = {}, reverse[k]:totable()
    for i, slopes in ipairs(forward[k]) do by_result[i] = slopes:totable() end
    for i = 1, #columns[1] do
      count = count + compare(reference, helpers.row(columns, i), position, function(result)
        if result == chosen[i] then helpers.close(by_result[result][i], of_chosen[i], 1e-9, 1, "in reverse") end
        return by_result[result][i]
      end)
    end
  end
  return count
end

---Ordinary arguments, for which the program does not fail.
local function arguments_for(reference, seed, count)
  local random, columns = helpers.rng(seed), { {}, {}, {}, {} }
  for _ = 1, count do
    local row = { random:float(-8, 8), random:float(-8, 8), random:integer(-9, 20), random:integer(-9, 20) }
    for k, value in ipairs(pcall(reference, table.unpack(row)) and row or {}) do
      table.insert(columns[k], value)
    end
  end
  return columns
end

local function check_on_numbers(fn, columns)
  local f, count = gpu.func(fn), 0
  local one_result = gpu.func(function(floats, index, m, n) return fn(floats[1], floats[2], m, n)[index] end):grad()
  for i = 1, #columns[1] do
    local row = helpers.row(columns, i)
    for position = 1, 2 do
      local forward = f:grad(position)(table.unpack(row))
      count = count + compare(fn, row, position, function(result)
        local reverse = one_result({ row[1], row[2] }, result, row[3], row[4])
        helpers.close(forward[result], reverse[position], 1e-9, 1, "in reverse")
        return forward[result]
      end)
    end
  end
  return count
end

-- A difference is lost beside a huge number, and floor(huge * x) looks smooth.
local SMALLER = {
  ["2%.0 ^ 53"] = "5.3", ["math%.maxinteger"] = "40", ["math%.mininteger"] = "(-40)", ["0x9E3779B97F4A7C15"] = "37",
  ["1000003"] = "103", ["1 << [46]0"] = "46", ["1e10"] = "1e1", ["0xFFFFF+"] = "0xFF",
  ["450359962737049%d"] = "45", ["255 ^ 2"] = "25 ^ 2",
  ULL = "LL", -- a gradient has no general code, which a mix of int64_t and uint64_t needs
}

local function tame_program(seed, level)
  local source = generator.program(seed, level)
  for pattern, replacement in pairs(SMALLER) do
    source = source:gsub(pattern, replacement)
  end
  return source
end

local function each_program(level, count, check)
  local compared = 0
  for seed = FIRST_SEED, FIRST_SEED + count - 1 do
    local source = tame_program(seed, level)
    local reference = listed(generator.load(source))
    local ok, result = pcall(check, source, reference, arguments_for(reference, seed, 6))
    if not ok then
      local message = type(result) == "table" and result.message or result
      error(("%s\nGPUFUNC_TEST_SEED=%d:\n%s"):format(message, seed, source), 0)
    end
    compared = compared + result
  end
  assert.is_true(compared > 10 * count)
end

describe("gradients agree with central differences", function()
  for _, level in ipairs({ "scalar", "structured" }) do
    it(("on plain numbers, in random programs: #%s"):format(level), function()
      each_program(level, PROGRAMS, function(_, reference, columns) return check_on_numbers(reference, columns) end)
    end)
  end

  helpers.each_device(function()
    for seed, case in ipairs(cases) do
      local random, columns, positions = helpers.rng(seed), {}, {}
      for k, argument in ipairs(case.args) do
        local is_float = argument.dtype == "f64"
        columns[k] = (is_float and random.floats or random.integers)(random, 40, argument.lo, argument.hi)
        if is_float then positions[#positions + 1] = k end
      end
      if #positions > 0 then
        it("in " .. case.name, function()
          assert.is_true(check_on_device(listed(case.fn), listed(case.fn), columns, positions) >= 30 * #positions)
        end)
      end
    end

    for _, level in ipairs({ "scalar", "structured" }) do
      it(("in random programs: #%s"):format(level), function()
        each_program(level, PROGRAMS_ON_DEVICES, function(source, reference, columns)
          if #columns[1] == 0 then return 0 end
          return check_on_device(listed(generator.load(source, gpu.array)), reference, columns, { 1, 2 })
        end)
      end)
    end
  end)
end)
