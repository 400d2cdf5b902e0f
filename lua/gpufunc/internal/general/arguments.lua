-- The checks that the standard library makes of its arguments. Each takes an argument's number, the function's name,
-- and then all the arguments.
local _, helpers = ...

local errors = helpers.import("errors")
local bad_type, math_type, select, type = errors.bad_type, math.type, select, type
local cast, I32 = helpers.natives().cast, helpers.constants().i32

local check = {}

---@param x number
---@return integer? the integer with that value
function check.whole(x)
  local floor = math.floor(x)
  return floor == x and math_type(floor) == "integer" and floor or x == 0 and 0 or nil
end

---@return number
function check.number(index, name, ...)
  local value = select(index, ...)
  return math_type(value) and value or type(value) == "string" and tonumber(value)
    or bad_type(index, name, "number", ...)
end

---@return integer
function check.integer(index, name, ...)
  local value = select(index, ...)
  if math_type(value) == "integer" then return value end
  return check.whole(check.number(index, name, ...))
    or errors.bad_argument(index, name, "number has no integer representation")
end

---For the functions that are not LuaJIT's own.
check.wide_integer = check.integer

if helpers.language().has_only_doubles then
  -- The processor decides what becomes of a number that does not fit.
  check.SATURATES = string.sub("x", 1, 2 ^ 40 + 1) == "x"

  ---LuaJIT drops the fraction, and keeps 32 bits.
  ---@return integer
  function check.integer(index, name, ...)
    local value = check.number(index, name, ...)
    return (check.SATURATES or value < 1 << 31) and cast(I32, value * 1.0) or -(1 << 31)
  end
end

---@param default integer
---@return integer
function check.optional(default, index, name, ...)
  if select(index, ...) == nil then return default end
  return check.integer(index, name, ...)
end

---@return string
function check.string(index, name, ...)
  local value = select(index, ...)
  return type(value) == "string" and value or math_type(value) and tostring(value)
    or bad_type(index, name, "string", ...)
end

---@param kind string
---@return any
function check.type(kind, index, name, ...)
  local value = select(index, ...)
  return type(value) == kind and value or bad_type(index, name, kind, ...)
end

---@return any
function check.any(index, name, ...)
  if index > select("#", ...) then errors.bad_argument(index, name, "value expected") end
  return (select(index, ...))
end

return check
