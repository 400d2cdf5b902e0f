-- gpu.grad and its relatives: their arguments, and nests of tables. gpu.compile evaluates this code too, and has its
-- own versions of the helpers.
local _, helpers = ...

local is_array, metatable_of = helpers.is_array, helpers.metatable

local IS_INEXACT = { f16 = true, bf16 = true, f32 = true, f64 = true, c64 = true, c128 = true }
local MAX_DEPTH <const> = 100

local grad = {}

---A table of the argument. The function gets its copy.
---@class gpufunc.Twin
---@field original table
---@field copy table
---@field gradient table
---@field fields table what the copy held at first

---@param value any
---@return boolean
local function is_variable(value)
  return type(helpers.untrack(value)) == "number" or is_array(value) and IS_INEXACT[value.dtype]
end

---Copies the tables of a nest. Lists them in `twins`, and lists the twin and the key of each variable in `leaves`.
---@param original table
---@param twins gpufunc.Twin[]
---@param leaves {twin: gpufunc.Twin, key: any}[]
---@param depth integer
---@return gpufunc.Twin
local function copy_nest(original, twins, leaves, depth)
  local known = twins[original]
  if known then return known end
  if depth > MAX_DEPTH then helpers.fail("the tables of a gradient's argument nest more than 100 deep") end
  local twin = { original = original, copy = {}, gradient = {}, fields = {} }
  twins[#twins + 1], twins[original] = twin, twin
  for key, value in next, original do
    if type(value) == "table" then
      local inner = copy_nest(value, twins, leaves, depth + 1)
      value, twin.gradient[key] = inner.copy, inner.gradient
    elseif is_variable(value) then
      leaves[#leaves + 1] = { twin = twin, key = key }
    end
    twin.copy[key], twin.fields[key] = value, value
  end
  return twin
end

---What the function has stored in its copies goes to the caller's tables, as in a plain call.
---@param twin gpufunc.Twin
local function write_back(twin)
  for key, value in next, twin.copy do
    if not helpers.is_same(value, twin.fields[key]) then rawset(helpers.hold(twin.original), key, value) end
  end
  for key in next, twin.fields do
    if rawget(twin.copy, key) == nil then rawset(twin.original, key, nil) end
  end
end

---@param twins gpufunc.Twin[]
---@return any ...
local function after_call(twins, ...)
  for i = 2, #twins do write_back(twins[i]) end
  return ...
end

---@param twins gpufunc.Twin[]
---@param leaves {twin: gpufunc.Twin, key: any}[]
---@param gradients any[]
---@param value any
---@return any ...
local function with_gradient(twins, leaves, gradients, value, ...)
  for i, leaf in ipairs(leaves) do leaf.twin.gradient[leaf.key] = gradients[i] end
  for i = 2, #twins do setmetatable(twins[i].gradient, metatable_of(twins[i].original)) end
  return value, twins[1].gradient[1], ...
end

---@param fn function
---@param position integer
---@return any ...
local function value_and_gradient(fn, position, ...)
  local arguments, twins, leaves, values = table.pack(...), {}, {}, {}
  local argument = arguments[position]
  if type(argument) ~= "table" and not is_array(argument) and not is_variable(argument) then
    helpers.fail("a gradient with respect to argument " .. position .. ": "
      .. (argument == nil and "nil" or "a " .. type(argument)) .. " has no derivative")
  end
  local root = copy_nest({ argument }, twins, leaves, 0)
  for i, leaf in ipairs(leaves) do values[i] = leaf.twin.fields[leaf.key] end
  return with_gradient(twins, leaves, helpers.differentiate(function(seeds)
    for i, leaf in ipairs(leaves) do leaf.twin.copy[leaf.key], leaf.twin.fields[leaf.key] = seeds[i], seeds[i] end
    for i = 2, #twins do setmetatable(twins[i].copy, metatable_of(twins[i].original)) end
    arguments[position] = root.copy[1]
    return after_call(twins, fn(table.unpack(arguments, 1, arguments.n)))
  end, values))
end

---@param fn any
---@param name string
local function check_function(fn, name)
  if type(fn) == "function" or (metatable_of(fn) or {}).__call then return end
  helpers.fail(name .. " takes a function, got " .. (fn == nil and "nil" or "a " .. type(fn)))
end

---@param fn function
---@param position any
---@param name string
---@return integer
local function check_position(fn, position, name)
  check_function(fn, name)
  if position == nil then return 1 end
  if type(position) == "cdata" then position = tonumber(position) or position end
  if type(position) ~= "number" or position < 1 or position > 4096 or position % 1 ~= 0 then
    helpers.fail("the position of an argument must be an integer from 1 to 4096, got " .. tostring(position))
  end
  return math.floor(position)
end

---@param fn function
---@param position integer?
---@return function
function grad.value_and_grad(fn, position)
  local checked = check_position(fn, position, "value_and_grad")
  return function(...) return value_and_gradient(fn, checked, ...) end
end

---@param fn function
---@param position integer?
---@return function
function grad.grad(fn, position)
  local checked = check_position(fn, position, "grad")
  return function(...) return (select(2, value_and_gradient(fn, checked, ...))) end
end

---@param value any
---@param copies table<table, table>
---@return any
local function detach(value, copies)
  if type(value) ~= "table" then return helpers.detach(value) end
  if copies[value] then return copies[value] end
  local copy = {}
  copies[value] = copy
  for key, field in next, value do copy[key] = detach(field, copies) end
  return setmetatable(copy, metatable_of(value))
end

---@param value any
---@return any
function grad.detach(value) return detach(value, {}) end

---@param fn function
---@return function
function grad.checkpoint(fn)
  check_function(fn, "checkpoint")
  return function(...)
    if helpers.is_differentiating() then return helpers.checkpoint(fn, ...) end
    return fn(...)
  end
end

return grad
