-- The traversal of gpu.adapt. It uses a work list and no recursion, so tables may nest to any depth.

local next, rawset, type = next, rawset, type

local IS_OBJECT = { table = true, userdata = true }

-- Stands for the result of a value whose __adapt has not returned yet. As a function, it never triggers __eq.
local function in_progress() end

---@class gpufunc.AdaptState
---@field to table
---@field convert fun(value: any): any converts an array, and gives nil for any other value
---@field metatable_of fun(value: any): table? ignores __metatable
---@field results table maps each table or userdata met so far to its replacement
---@field unfilled table? a linked list {original, rest} of the tables whose copies are still empty
---@field postponed table? a linked list {copy, key, value, rest} of the entries to set when all results are known

-- The state of each call in progress, by its `to`. An __adapt that calls gpu.adapt with the same `to` continues
-- with that state, so references stay shared across the call.
---@type table<table, gpufunc.AdaptState>
local states = {}

---@param state gpufunc.AdaptState
---@param value table|userdata
---@param kind string the type of `value`
---@return any
local function result_of(state, value, kind)
  local results = state.results
  local result = results[value]
  if result == nil and kind == "userdata" then result = state.convert(value) end
  if result == nil then
    local metatable = state.metatable_of(value)
    local adapt = metatable and rawget(metatable, "__adapt")
    if adapt ~= nil then
      results[value] = in_progress
      result = adapt(value, state.to)
    elseif kind == "table" then
      result, state.unfilled = metatable and setmetatable({}, metatable) or {}, { value, state.unfilled }
    else
      result = value
    end
  end
  results[value] = result
  return result
end

---@param state gpufunc.AdaptState
---@param root any
---@param is_outermost boolean
---@return any
local function rebuild(state, root, is_outermost)
  local adapted = root
  if IS_OBJECT[type(root)] then adapted = result_of(state, root, type(root)) end
  if adapted == in_progress then
    error("gpufunc: an __adapt cannot adapt its own value, or one whose __adapt called it", 0)
  end
  while state.unfilled do
    local original = state.unfilled[1]
    local copy = state.results[original]
    state.unfilled = state.unfilled[2]
    for key, value in next, original do
      local result, kind = value, type(value)
      if IS_OBJECT[kind] then result = result_of(state, value, kind) end
      if result ~= in_progress then rawset(copy, key, result) end
      if result == in_progress or IS_OBJECT[type(key)] then state.postponed = { copy, key, value, state.postponed } end
    end
  end
  -- A key is replaced only if it also occurs as a value. Any other key keeps its identity.
  local entry = is_outermost and state.postponed
  while entry do
    local copy, key, value = entry[1], entry[2], entry[3]
    rawset(copy, key, nil)
    if state.results[key] ~= nil then key = state.results[key] end
    if IS_OBJECT[type(value)] then value = result_of(state, value, type(value)) end
    rawset(copy, key, value)
    entry = entry[4]
  end
  return adapted
end

---@param value any
---@param to table
---@param convert function
---@param metatable_of function
---@param results table empty, with room for a small structure
---@return any
return function(value, to, convert, metatable_of, results)
  if states[to] then return rebuild(states[to], value, false) end
  states[to] = { to = to, convert = convert, metatable_of = metatable_of, results = results }
  local ok, result = pcall(rebuild, states[to], value, true)
  states[to] = nil
  if not ok then error(result, 0) end
  return result
end
