-- Runs a scenario again and again, each time in a new state and with the fault one call later.
local assert = require("luassert")
local faults = require("faults")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local install_mocks = require("spec.faults.install_mocks")

local sweep = { ENOMEM = 12, EIO = 5, ENOSPC = 28, EROFS = 30 }

local function literal(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local fields = {}
  for key, item in pairs(value) do fields[#fields + 1] = ("[%q] = %s"):format(key, literal(item)) end
  return "{ " .. table.concat(fields, ", ") .. " }"
end

-- These would look like changes in what is held: the records of spent DLPack exports, which the
-- process keeps up to a fixed number, and the garbage of this state.
for _ = 1, 300 do gpu.fromdlpack(gpu.empty(1):todlpack()):free() end
collectgarbage()

-- For the scenarios that write files. They go when this state is closed.
sweep.file = setmetatable({ path = os.tmpname() }, {
  __gc = function(file)
    for _, extension in ipairs({ "", ".npz", ".png" }) do os.remove(file.path .. extension) end
  end,
})
faults.setenv("TRIAL_FILE", sweep.file.path)

local TRIAL = string.dump(assert(loadfile("spec/faults/trial.lua")))

---Asserts that the scenario comes through the plan (see trial.lua) and that nothing leaks. Returns
---how many calls could have failed.
function sweep.once(scenario, plan)
  faults.setenv("GPUFUNC_TIER", gpu.tier())
  local before = faults.held()
  local ok, result = faults.in_state(("return load(%q)().run(load(%q), %s)"):format(
    TRIAL, string.dump(scenario), literal(plan)))
  if not ok then error(("%s\nwith the plan %s"):format(result, literal(plan)), 0) end
  assert.are.same(before, faults.held(), "a leak with the plan " .. literal(plan))
  return tonumber(result)
end

---Fails each call in turn: that one alone, or with `plan.lasts` all from it on. With `plan.samples`,
---and unless the run is thorough, only that many are tried, evenly spread. `plan.before` is called
---before each trial.
function sweep.each_call(scenario, plan)
  local before, total = plan.before or function() end, nil
  plan.before, plan.first, plan.last = nil, math.maxinteger, math.maxinteger
  for _ = 1, 2 do -- the first fills the kernel cache
    before()
    total = sweep.once(scenario, plan)
  end
  assert.is_true(total > 0, "there is no call to fail")
  local stride = plan.samples and not helpers.thorough and -(-total // plan.samples) or 1
  for call = total, 1, -stride do
    plan.first, plan.last = call, plan.lasts and math.maxinteger or call
    before()
    sweep.once(scenario, plan)
  end
end

---Gives this process all the mocks. Returns a function that empties its cache, and one that cleans up.
function sweep.use_mocks()
  local folder, remove = helpers.temp_dir()
  for name, value in pairs(install_mocks(folder, "libcuda.so.1 libnvrtc.so.13 libOpenCL.so.1")) do
    faults.setenv(name, value)
  end
  local caches = 0
  return function()
    caches = caches + 1
    faults.setenv("GPUFUNC_CACHE_DIR", folder .. "/cache" .. caches)
    return folder .. "/cache" .. caches
  end, remove
end

return sweep
