-- Compares a compiled function with its plain call.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local compiled = {}

---A copy of a nest in which each array is its dtype, shape and elements, and each repeated object is
---the number of its first visit.
local function snapshot(value, seen)
  if type(value) ~= "table" and type(value) ~= "userdata" then
    return type(value) == "function" and "function" or value
  end
  if seen[value] then return "the same as object " .. seen[value] end
  seen.count = seen.count + 1
  seen[value] = seen.count
  if type(value) == "userdata" then
    local is_live, copy = pcall(function() return { value.dtype, value.shape, value.device, value:totable() } end)
    return is_live and copy or "unreadable"
  end
  local copy, keys = { has_metatable = getmetatable(value) ~= nil }, {}
  for key in next, value do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  for _, key in ipairs(keys) do
    copy[key] = snapshot(rawget(value, key), seen)
  end
  return copy
end

local function outcome(fn, make_arguments, round, opts)
  if not opts.is_unseeded then gpu.seed(round) end
  math.randomseed(round)
  local arguments = table.pack(make_arguments(round))
  local results
  local schedules = helpers.schedules(function()
    results = table.pack(pcall(fn, table.unpack(arguments, 1, arguments.n)))
  end)
  local is_clean, pending = pcall(gpu.synchronize)
  while not pcall(gpu.synchronize) do end
  local later_draws = { math.random(1 << 30), gpu.rand(1)[1] }
  return snapshot({ results, arguments, later_draws, is_clean or pending }, { count = 0 }), schedules, results
end

---Asserts that the results, the errors, the state of the arguments and the later random numbers are
---those of the plain call, in each of `opts.rounds` rounds. `make_arguments` gets the round. Returns
---the schedules of the last compiled call, and the table of what pcall gave for it.
function compiled.agrees(fn, make_arguments, opts)
  opts = opts or {}
  local fast, schedules, results = gpu.compile(fn, { strict = opts.strict }), nil, nil
  for round = 1, opts.rounds or 2 do
    local expected = outcome(fn, make_arguments, round, opts)
    local actual
    actual, schedules, results = outcome(fast, make_arguments, round, opts)
    helpers.close(expected, actual, opts.tolerance or 1e-11, 1, (opts.label or "") .. " round " .. round)
  end
  return schedules, results
end

function compiled.count_programs(schedules)
  local count = 0
  for _, name in ipairs(schedules) do
    count = count + (name:find("^program") and 1 or 0)
  end
  return count
end

---The same, and asserts that the call succeeded as a single kernel. Returns that kernel's schedule.
function compiled.is_one_kernel(fn, make_arguments, opts)
  opts = opts or {}
  opts.strict = true
  local schedules, results = compiled.agrees(fn, make_arguments, opts)
  assert(results[1], results[2])
  if #schedules == 1 and compiled.count_programs(schedules) == 1 then return schedules[1] end
  error("expected one kernel:\n" .. tostring((gpu.profile(gpu.compile(fn), make_arguments(1)))), 2)
end

---The kind of each row of a call's profile. A kernel that can fail adds copies and a wait.
function compiled.kinds_of_work(fn, ...)
  local rows = gpu.profile(fn, ...).rows
  return helpers.list(#rows, function(i) return rows[i].kind end)
end

---A function that makes arrays of these shapes, in 0.5 .. 1.5. Other values are passed on.
function compiled.arrays(...)
  local shapes = table.pack(...)
  return function(round)
    local rng, values = helpers.rng(round), {}
    for i = 1, shapes.n do
      local shape = shapes[i]
      values[i] = type(shape) ~= "table" and shape
        or gpu.array(rng:floats(helpers.size_of(shape), 0.5, 1.5), shape.dtype):reshape({ table.unpack(shape) })
    end
    return table.unpack(values, 1, shapes.n)
  end
end

return compiled
