-- gpu.checkpoint. Inside one, the tape keeps nothing, and a log lists the operations instead. The backward pass runs
-- those again, and not the Lua function, whose captures may have changed and whose effects must not repeat.
local _, helpers = ...

local tape = helpers.load("tape")

local is_array, view_of = helpers.is_array, helpers.view

local checkpoints = {}

---The arguments of an item are nests, in which a Reference stands for each array and tracked number.
---@class gpufunc.Item
---@field rule function?
---@field arguments any
---@field made gpufunc.Variable[]?
---@field opens boolean? the item only marks the start of an inner checkpoint, or with false, its end

---@class gpufunc.Region
---@field levels integer
---@field items gpufunc.Item[]
---@field kept any[]
---@field depth integer
---@field bytes integer in use after the last collection

local region ---@type gpufunc.Region?

local Reference = {}

---Copies the lists and records among an operation's arguments, with `convert` applied to all else.
---@param value any
---@param convert fun(value: any): any
---@return any
local function map_nest(value, convert)
  local metatable = helpers.metatable(value)
  if type(value) ~= "table" or metatable == Reference or rawget(value, "handle") then return convert(value) end
  local copy = {}
  for key, field in next, value do copy[key] = map_nest(field, convert) end
  return setmetatable(copy, metatable)
end

---@param nest any
---@return integer
local function levels_in(nest)
  local levels = 0
  map_nest(nest, function(value) levels = levels | tape.levels_of(value) end)
  return levels
end

---A storage from outside the region is kept whole if the operation writes it, since the replay needs a copy to write.
---@param value any
---@param written table<integer, any> by serial
---@param kept any[]
---@return any
local function refer_to(value, written, kept)
  local variable = tape.variable_of(value)
  if variable and variable.region == region then return setmetatable(tape.place_of(value, variable), Reference) end
  if not is_array(value) then return value end
  local reference, serial = setmetatable(tape.place_of(value), Reference), helpers.serial(value, true)
  if written[serial] == true then
    local whole <close> = view_of(value, { (helpers.layout(value)) })
    written[serial] = tape.keep(whole)
  end
  reference.kept, reference.is_written = written[serial] or tape.keep(value), written[serial] ~= nil
  kept[#kept + 1] = reference.kept
  return reference
end

---Nothing holds the intermediates of a checkpoint, but only the collector can find that out.
---@param current gpufunc.Region
local function collect_if_worthwhile(current)
  local bytes = helpers.bytes_in_use()
  if bytes - current.bytes > math.max(current.bytes // 8, collectgarbage("count") * 256) then
    collectgarbage()
    bytes = helpers.bytes_in_use()
  elseif bytes > current.bytes then
    return
  end
  current.bytes = bytes
end

---@param current gpufunc.Region
---@param item gpufunc.Item
---@param ok boolean
---@return any ...
local function finish_item(current, item, ok, ...)
  local made = tape.made or {}
  tape.made = nil
  if not ok then error((...), 0) end
  for i = 1, #made, 2 do
    item.made[#item.made + 1], made[i].region = made[i], current
  end
  current.items[#current.items + 1] = item
  collect_if_worthwhile(current)
  return ...
end

---Runs a rule, which does an operation and records it. The rule must depend on nothing but its arguments.
---@param rule function
---@param targets gpufunc.Array[]? those of the arguments that it writes
---@return any ...
function checkpoints.apply(rule, targets, ...)
  local arguments = region and table.pack(...)
  if not region or levels_in(arguments) & region.levels == 0 then return rule(...) end
  local written, kept = {}, region.kept
  for _, target in ipairs(targets or {}) do written[helpers.serial(target, true)] = true end
  local item = { rule = rule, made = {} }
  item.arguments = map_nest(arguments, function(value) return refer_to(value, written, kept) end)
  item.targets = map_nest(targets, function(value) return refer_to(value, written, {}) end)
  tape.made = {}
  return finish_item(region, item, pcall(rule, ...))
end

-- Replaying ----------------------------------------------------------------------------------------

---@param array gpufunc.Array
---@return gpufunc.Array
local function copy_rule(array)
  return tape.record({ array }, { array:astype(array.dtype) }, {}, function(cotangents) return { cotangents[1] } end)
end

---@param items gpufunc.Item[]
---@return table<gpufunc.Variable, integer> last for each variable, the last item that makes or uses it
local function find_last_uses(items)
  local last = {}
  for i, item in ipairs(items) do
    for _, variable in ipairs(item.made or {}) do last[variable] = i end
    map_nest(item.arguments, function(value)
      if helpers.metatable(value) == Reference and value.variable then last[value.variable] = i end
    end)
  end
  return last
end

local open, close

---Runs an item again. `values` has a number, or a view of the storage, for each variable that is still needed.
---@param item any
---@param values table<gpufunc.Variable, any>
---@param renamed table<gpufunc.Variable, gpufunc.Variable>
local function replay_item(item, values, renamed)
  local views, copies = {}, {}
  local function resolve(reference)
    if helpers.metatable(reference) ~= Reference then return reference end
    local kept, value = reference.kept, values[reference.variable or false]
    if kept and not reference.is_written then return tape.restore(kept) end
    if kept then
      copies[kept] = copies[kept] or checkpoints.apply(copy_rule, nil, tape.restore(kept))
      value = copies[kept]
    end
    if not reference.shape then return value end
    views[#views + 1] = view_of(value, reference.shape, reference.strides, reference.offset)
    return views[#views]
  end
  local arguments, made = map_nest(item.arguments, resolve), {}
  local results = table.pack(checkpoints.apply(function(...)
    tape.made = tape.made or made
    made = tape.made
    return item.rule(...)
  end, map_nest(item.targets, resolve), table.unpack(arguments, 1, arguments.n)))
  tape.made = nil
  for i, variable in ipairs(item.made) do
    local value = made[2 * i]
    renamed[variable], values[variable] = made[2 * i - 1], is_array(value) and view_of(value) or value
  end
  for _, list in ipairs({ views, copies, results }) do
    for _, array in pairs(list) do
      if is_array(array) then array:free() end
    end
  end
end

---@param items gpufunc.Item[]
---@param pass gpufunc.Pass
local function unwind(items, pass)
  local first, values, renamed, ending, is_reached = #tape.entries + 1, {}, {}, {}, false
  for variable, last in pairs(find_last_uses(items)) do
    is_reached, ending[last] = is_reached or pass.adjoints[variable] ~= nil, ending[last] or {}
    table.insert(ending[last], variable)
  end
  if not is_reached then return end
  local live = tape.live
  tape.live = live | pass.level
  for i, item in ipairs(items) do
    if item.rule then
      replay_item(item, values, renamed)
    else
      (item.opens and open or close)()
    end
    for _, variable in ipairs(ending[i] or {}) do
      if variable.count then values[variable]:free() end
    end
  end
  tape.live = live
  for old, new in pairs(renamed) do tape.move_adjoint(pass, old, new) end
  tape.unwind(pass, first)
end

function open()
  if region then
    region.depth, region.items[#region.items + 1] = region.depth + 1, { opens = true }
  else
    region = { levels = tape.live, items = {}, kept = {}, depth = 1, bytes = helpers.bytes_in_use() }
    tape.deferred = tape.live
  end
end

function close()
  local ended = region --[[@as gpufunc.Region]]
  ended.depth = ended.depth - 1
  if ended.depth > 0 then
    ended.items[#ended.items + 1] = { opens = false }
    return
  end
  region, tape.deferred = nil, 0
  local items, kept = ended.items, ended.kept
  ended.items, ended.kept = nil, nil -- its variables refer to it for as long as they live
  tape.entries[#tape.entries + 1] = { levels = ended.levels, kept = kept,
    unwind = function(pass) unwind(items, pass) end }
end

---@param ok boolean
---@return any ...
local function finish(ok, ...)
  close()
  if not ok then error((...), 0) end
  return ...
end

---A gradient that is taken inside a checkpoint needs its own entries, so further checkpoints do nothing for it.
---@param fn function
---@return any ...
function checkpoints.call(fn, ...)
  if region and region.levels ~= tape.live then return helpers.recorded(fn, ...) end
  open()
  return finish(pcall(helpers.recorded, fn, ...))
end

---Forgets a region that an error has left open.
function checkpoints.reset() region, tape.deferred, tape.made = nil, 0, nil end

return checkpoints
