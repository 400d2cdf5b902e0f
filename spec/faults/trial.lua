-- Runs one scenario under one plan of faults, in the current state.
local faults = require("faults")

local trial = {}

local function expect(expected, actual)
  if type(actual) == "userdata" then actual = actual:totable() end
  if type(expected) ~= "table" then
    if expected ~= actual then error(("a wrong answer: %s for %s"):format(actual, expected)) end
    return
  end
  assert(#expected == #actual, "a wrong length")
  for key, value in pairs(expected) do expect(value, actual[key]) end
end

local function check_message(message, causes)
  if message == "not enough memory" then return end -- Lua's own
  for _, cause in ipairs(causes) do
    if tostring(message):find("gpufunc: .*" .. cause) then return end
  end
  error("an error that does not name its cause: " .. tostring(message), 0)
end

local function free_arrays(value, visited)
  if visited[value] then return end
  visited[value] = true
  if type(value) == "table" then
    for _, item in next, value do free_arrays(item, visited) end
  elseif type(value) == "function" then
    for i = 1, debug.getinfo(value, "u").nups do
      local name, upvalue = debug.getupvalue(value, i)
      if name ~= "_ENV" and name ~= "gpu" and upvalue ~= nil then free_arrays(upvalue, visited) end
    end
  elseif type(value) == "userdata" and getmetatable(value).__name == "gpufunc.array" then
    value:free()
  end
end

local function collect_at_every_chance()
  collectgarbage("incremental", 1, 1000, 40)
  collectgarbage()
end

---A finalizer runs wherever the collector can, and the `plan.first`th frees the step's arrays; or
---with `plan.reenters` it runs the whole step, within itself.
local function run_with_finalizers(scenario, gpu, plan)
  local seen, current, inner_error = 0, nil, nil
  local chain = {}
  function chain.__gc()
    if not current then return end
    seen = seen + 1
    if seen ~= plan.first then
      setmetatable({}, chain)
    elseif plan.reenters then
      inner_error = select(2, pcall(current))
    else
      free_arrays(current, {})
    end
  end
  scenario(gpu, function(action)
    if seen >= plan.first then return plan.reenters and action() end
    collect_at_every_chance()
    current = action
    setmetatable({}, chain)
    local ok, message = pcall(action)
    current = nil
    collectgarbage("incremental", 200, 100, 13)
    if not ok then check_message(message, { not plan.reenters and "freed" or nil }) end
    assert(not inner_error, inner_error)
  end, expect)
  return seen
end

---Returns how many calls of the plan's kind there were. The plan has what `faults.plan` takes, as
---`kind`, `first`, `last` and `code`; `causes`, the patterns of which an error must hold one; and
---optionally `device`, `cap` and `collector`.
function trial.run(scenario, plan)
  local gpu = require("gpufunc")
  if plan.kind == "finalizer" then
    scenario(gpu, function(action) action() end, expect) -- so that its scripts are loaded
    return run_with_finalizers(scenario, gpu, plan)
  end
  if plan.collector == "generational" then collectgarbage("generational", 1) end
  if plan.collector == "eager" then collect_at_every_chance() end
  -- Lua drops a finalizer that it has no memory to call. It still collects when an allocation fails.
  if plan.kind == "lua" or plan.cap then collectgarbage("stop") end
  faults.plan(plan.kind, plan.first, plan.last, plan.code)
  if plan.cap then faults.cap(plan.cap) end
  local function step(action)
    local ok, message = faults.call(action)
    if ok then return end
    check_message(message, plan.causes)
    action()
  end
  if plan.device then step(function() gpu.device(plan.device) end) end
  if plan.coroutine then
    local thread = coroutine.wrap(scenario)
    local function step_and_yield(action) coroutine.yield(true, step(action)) end
    while thread(gpu, step_and_yield, expect) do collectgarbage() end
  else
    scenario(gpu, step, expect)
  end
  return faults.seen()
end

return trial
