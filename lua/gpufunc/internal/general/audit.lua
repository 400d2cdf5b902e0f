-- Checks a function whose elements write captured values. Each element has its own copy of those, which is right for
-- a memo table or a temporary, and wrong for anything that one element passes to the next or to the caller.
--
-- So the elements run again in chains, in which each sees what the one before it left, as in the interpreter, and
-- their results must not change. The first few that write are also run twice, to see what kind of writes they make.
local _, helpers = ...

local native, names, errors = helpers.natives(), helpers.constants(), helpers.import("errors")
local state, set_state, site = native.state, native.set_state, native.site
local COPIES, SITES, MARKS, WRITES = names.HOME_COPIES, names.HOME_SITES, names.HOME_MARKS, names.HOME_WRITES
local READ, READ_FIRST = names.MARK_READ, names.MARK_READ_FIRST

local STUDIED_IN_A_CHAIN <const> = 6

local audit = {}

---@param pc integer?
---@param problem string
local function refuse(pc, problem)
  local name = pc and select(4, site(pc)) or ""
  local what = name == "upvalue '_ENV'" and "a global" or string.find(name, "^upvalue") and "the " .. name
    or "a captured table"
  errors.request("refusal", (pc and errors.position(pc)
    or native.context().place) .. "cannot translate a write to " .. what
    .. ", which " .. problem)
end

---@param pc integer?
local function refuse_lost(pc)
  refuse(pc, "would be lost: an element's writes to Lua values never reach the host. " .. (native.context().is_kernel
    and "Write to an array instead, with gpu.atomic_add or the like for a total"
    or "Return the value and reduce the result, as in x:map(fn):max(), or make the variable local"))
end

function audit.differs()
  refuse(select(2, next(state(SITES) or {})),
    "may be read before an element has written it: one element's answer would depend on the others'")
end

---@return table<table, table> the present contents of the captured objects that have been written
local function contents()
  local all = {}
  for original, copy in next, state(COPIES) or {} do all[original] = native.copy(copy) end
  return all
end

---@param before table<table, table>
---@return table<table, table<any, any[]>> for each object of the user's file, its changed keys and their old and new
---values
local function changes_since(before)
  local changes = {}
  for original in next, state(SITES) or {} do
    local old, new, changed = before[original] or native.copy(original), state(COPIES)[original], {}
    for _, keys in ipairs({ old, new }) do
      for key in next, keys do
        local was, is = rawget(old, key), rawget(new, key)
        if not rawequal(was, is) and (was == was or is == is) then changed[key] = { was, is } end
      end
    end
    changes[original] = next(changed) ~= nil and changed or nil
  end
  return changes
end

---A number that differs if the tables that elements have made hold more, or other numbers.
---@param value any
---@param seen table
---@return integer
local function digest(value, seen)
  if math.type(value) then return native.bits(value) end
  if type(value) ~= "table" or seen[value] or native.address(value) < 1 << 40 then return 1 end
  local sum = 0
  seen[value] = true
  for _, item in next, value do sum = sum + 1 + digest(item, seen) * 0x9E3779B97F4A7C15 end
  return sum
end

---@return table<table, integer>
local function digests()
  local all = {}
  for original in next, state(SITES) do
    all[original] = 0
    for _, item in next, state(COPIES)[original] do all[original] = all[original] + digest(item, {}) end
  end
  return all
end

---Runs an element again, and returns how it used each changed key. A table's own entry tells of traversals.
---@param run fun()
---@param changes table<table, table>
---@return table<table, table<any, integer>>
local function watch(run, changes)
  local marks = {}
  for original, changed in next, changes do
    local uses = {}
    for key in next, changed do uses[key] = 0 end
    uses[uses] = 0
    marks[original] = uses
  end
  set_state(MARKS, marks)
  run()
  set_state(MARKS, 0)
  return marks
end

---@param run fun()
---@param changes table<table, table<any, any[]>> of the element's first run
local function study(run, changes)
  local sites, marks, fills, updated = state(SITES), watch(run, changes), false, nil
  for original, changed in next, changes do
    local uses = marks[original]
    local is_read, is_read_first = uses[uses] & READ ~= 0, false
    for key, values in next, changed do
      local is_update = uses[key] & READ_FIRST ~= 0 and (math.type(values[1]) or type(values[1]) == "boolean")
      is_read = is_read or uses[key] & READ ~= 0
      is_read_first = is_read_first or uses[key] & READ_FIRST ~= 0
      if is_update then updated = updated or original else fills = fills or uses[key] & READ ~= 0 end
    end
    -- The result of a kernel is what it has written, which cannot be compared.
    if is_read_first and native.context().is_kernel then audit.differs() end
    if not is_read then refuse_lost(sites[original]) end
  end
  -- A number that follows a memo table, such as its size, changes only while the table is filled.
  if updated and not fills then refuse_lost(sites[updated]) end
  local before = digests()
  run()
  for original, after in next, digests() do
    if after ~= before[original] then refuse_lost(sites[original]) end
  end
end

---@param run fun(element: integer) which compares the results
---@param count integer
---@param length integer of a chain
---@return fun(chain: integer)
function audit.chains(run, count, length)
  local catch = helpers.import("operators").catch
  return function(chain)
    local studied, element = 0, nil
    local function run_alone()
      set_state(names.HOME_OWN, 0)
      set_state(names.HOME_ELEMENT, element)
      if not catch(run, element) and not native.context().is_kernel then audit.differs() end
    end
    for next_element = math.max(chain * length - 1, 0), math.min(count, (chain + 1) * length) - 1 do
      local before, writes = studied < STUDIED_IN_A_CHAIN and contents(), state(WRITES)
      element = next_element
      run_alone()
      local changes = before and state(WRITES) ~= writes and changes_since(before)
      if changes then studied = studied + 1 end
      if changes and next(changes) then study(run_alone, changes) end
    end
  end
end

return audit
