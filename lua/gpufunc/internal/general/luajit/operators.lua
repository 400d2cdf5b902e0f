-- LuaJIT's rules for the unusual cases of operators and numeric loops. They replace those of ../operators.lua.
local _, helpers = ...

local native, errors, operators = helpers.natives(), helpers.import("errors"), helpers.import("operators")
local caller, throw, position, floor = native.caller, native.throw, errors.position, native.apply.floor
local handler_of, cannot, operate_as_54, type = operators.handler_of, operators.cannot, operators.operate, type
local kind_of = helpers.import("luajit.integers").kind_of

local ARITHMETIC = {
  __add = function(a, b) return a + b end,
  __sub = function(a, b) return a - b end,
  __mul = function(a, b) return a * b end,
  __mod = function(a, b) return a - floor(a / b) * b end,
  __pow = function(a, b) return a ^ b end,
  __div = function(a, b) return a / b end,
  __unm = function(a) return -a end,
}

-- OpenResty's LuaJIT is built to follow some rules of Lua 5.2.
local FOLLOWS_52 = #setmetatable({}, { __len = function() return 1 end }) == 1

local rules = {}

---@param value any
---@return number?
local function to_number(value) return type(value) ~= "cdata" and tonumber(value) or nil end

---@param name string
---@return any the metamethod that compares the two
local function comparison(a, b, name)
  local first, second = handler_of(a, name), handler_of(b, name)
  if type(a) == "cdata" or type(b) == "cdata" then return kind_of(a) and kind_of(b) and (first or second) end
  if FOLLOWS_52 and name ~= "__eq" then return first or second end
  return type(a) == type(b) and rawequal(first, second) and first
end

---@param pc integer
local function cannot_compare(pc, a, b)
  local first, second = type(a), type(b)
  throw(position(pc) .. "attempt to compare " .. (first == second and "two " .. first .. " values"
    or first .. " with " .. second))
end

---@param pc integer
---@param name string
local function compare(pc, a, b, name)
  local handler = comparison(a, b, name)
  if handler then return handler(a, b) end
  if name == "__eq" then return false end
  if name == "__lt" or not FOLLOWS_52 and type(a) ~= type(b) then cannot_compare(pc, a, b) end
  return not (comparison(b, a, "__lt") or cannot_compare(pc, b, a))(b, a)
end

---@param name string of the metamethod
function rules.operate(a, b, name)
  local pc = caller(1)
  if name == "__eq" or name == "__lt" or name == "__le" then return compare(pc, a, b, name) end
  local handler = handler_of(a, name) or handler_of(b, name)
  if name == "__len" then
    if type(a) == "table" and not FOLLOWS_52 then return native.rawlen(a) end
    if not handler then cannot(pc, "get length of", a, 1) end
    return handler(a, FOLLOWS_52 and a or nil)
  end
  -- Only gpufunc's own code has the other operators.
  if not ARITHMETIC[name] then return operate_as_54(a, b, name) end
  local x, y = to_number(a), to_number(b)
  if x and y then return ARITHMETIC[name](x * 1.0, y * 1.0) end
  if handler then return handler(a, b) end
  if x then a = b end
  cannot(pc, "perform arithmetic on", a, x and 2 or 1)
end

---@return number, number, number
function rules.bad_for(...)
  local pc, given = caller(1), { ... }
  for i, name in ipairs({ "initial value", "limit", "step" }) do
    given[i] = to_number(given[i]) or throw(position(pc) .. "'for' " .. name .. " must be a number")
  end
  return given[1], given[2], given[3]
end

return { roots = rules, FOLLOWS_52 = FOLLOWS_52 }
