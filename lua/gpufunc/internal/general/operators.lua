-- What the machine leaves to Lua when an instruction meets an unusual case: see GENERAL_ROOTS in
-- src/ops/general/device/layout.h. Each function starts by asking which instruction has called it.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local errors, check = helpers.import("errors"), helpers.import("arguments")
local caller, site, throw, context, metatable_of = native.caller, native.site, native.throw, native.context,
  native.metatable
local position, type_name, whole, own = errors.position, errors.type_name, check.whole, errors.own
local math_type, rawget, type = math.type, rawget, type
local THROWN_AT = names.HOME_THROWN_AT

local FOLLOWS_51 = helpers.language().follows_51

local LONGEST_CHAIN = FOLLOWS_51 and 100 or 2000

---@param code function
---@return string what the host's interpreter says of it, since its releases differ
local function message_of(code) return (string.match(select(2, pcall(code, 0)), ":%d+: (.*)")) end

local BY_ZERO = FOLLOWS_51 and { __idiv = "attempt to perform 'n//0'", __mod = "attempt to perform 'n%%0'" }
  or { __idiv = message_of(function(x) return 1 // x end), __mod = message_of(function(x) return 1 % x end) }
local LE_USES_LT = pcall(function() return setmetatable({}, { __lt = rawequal }) <= {} end)

local ARITHMETIC = {
  __add = function(a, b) return a + b end,
  __sub = function(a, b) return a - b end,
  __mul = function(a, b) return a * b end,
  __mod = function(a, b) return a % b end,
  __pow = function(a, b) return a ^ b end,
  __div = function(a, b) return a / b end,
  __idiv = function(a, b) return a // b end,
  __unm = function(a) return -a end,
}

local BITWISE = {
  __band = function(a, b) return a & b end,
  __bor = function(a, b) return a | b end,
  __bxor = function(a, b) return a ~ b end,
  __shl = function(a, b) return a << b end,
  __shr = function(a, b) return a >> b end,
  __bnot = function(a) return ~a end,
}

local operators = {}

---A string has only the metamethods that the user wrote. Its usual ones are built in here.
---@param value any
---@param name string
---@return any
local function handler_of(value, name)
  local metatable = metatable_of(value)
  return metatable and rawget(metatable, name)
end

operators.handler_of = handler_of

---@param pc integer
---@param operand integer? 1 or 2
---@return string? its name, as in "local 'x'"
local function variable(pc, operand) return operand and (select(3 + operand, site(pc))) end

---@param name string?
---@return string
local function aside(name) return name and " (" .. name .. ")" or "" end

---@param pc integer
---@param action string
---@param value any
---@param operand any its number, its name or nil
local function cannot(pc, action, value, operand)
  local what = "a " .. type_name(value) .. " value"
  local name = type(operand) == "string" and operand or variable(pc, operand)
  if not FOLLOWS_51 then
    what = what .. aside(name)
  elseif name and not string.find(name, "^for iterator") then
    what = name .. aside(what)
  end
  throw(position(pc) .. "attempt to " .. action .. " " .. what)
end

operators.cannot = cannot

function operators.index(object, key)
  local pc = caller(1)
  for step = 1, LONGEST_CHAIN do
    local is_table = type(object) == "table"
    if is_table then
      local value = rawget(object, key)
      if value ~= nil then return value end
    end
    local handler = handler_of(object, "__index")
    if handler == nil then return not is_table and cannot(pc, "index", object, step == 1 and 1 or nil) or nil end
    if type(handler) == "function" then return handler(object, key) end
    object = handler
  end
  throw(position(pc) .. (FOLLOWS_51 and "loop in gettable" or "'__index' chain too long; possible loop"))
end

function operators.store(object, key, value)
  local pc = caller(1)
  for step = 1, LONGEST_CHAIN do
    local handler = handler_of(object, "__newindex")
    if type(object) == "table" and (handler == nil or rawget(object, key) ~= nil) then
      if key == nil or key ~= key then throw(position(pc) .. "table index is " .. (key and "NaN" or "nil")) end
      return rawset(object, key, value)
    end
    if handler == nil then cannot(pc, "index", object, step == 1 and 1 or nil) end
    if type(handler) == "function" then return handler(object, key, value) end
    object = handler
  end
  throw(position(pc) .. (FOLLOWS_51 and "loop in settable" or "'__newindex' chain too long; possible loop"))
end

---@param pc integer
---@param name string
local function compare(pc, a, b, name)
  local less = LE_USES_LT and name == "__le" and (handler_of(b, "__lt") or handler_of(a, "__lt"))
  if less then return not less(b, a) end
  local first, second = type_name(a), type_name(b)
  local what = first == second and "two " .. first .. " values" or first .. " with " .. second
  throw(position(pc) .. "attempt to compare " .. what)
end

---@param pc integer
---@param name string
local function calculate(pc, a, b, name)
  local x, y = tonumber(a), tonumber(b)
  if x and y then
    if y == 0 and BY_ZERO[name] and math_type(x + y) == "integer" then
      throw((math_type(a) and math_type(b) and position(pc) or "") .. BY_ZERO[name])
    end
    return ARITHMETIC[name](x, y)
  elseif type(a) == "string" or type(b) == "string" then
    throw(position(pc) .. "attempt to " .. string.sub(name, 3) .. " a '" .. type(a) .. "' with a '" .. type(b) .. "'")
  end
  if x then a = b end
  cannot(pc, "perform arithmetic on", a, x and 2 or 1)
end

---@param name string of the metamethod
function operators.operate(a, b, name)
  local pc = caller(1)
  local handler = handler_of(a, name) or handler_of(b, name)
  if handler then return handler(a, b) end
  if ARITHMETIC[name] then return calculate(pc, a, b, name) end
  if name == "__len" then return cannot(pc, "get length of", a, 1) end
  if not BITWISE[name] then return compare(pc, a, b, name) end
  if not math_type(a) then cannot(pc, "perform bitwise operation on", a, 1) end
  if not math_type(b) then cannot(pc, "perform bitwise operation on", b, 2) end
  if whole(a) and whole(b) then return BITWISE[name](whole(a), whole(b)) end
  throw(position(pc) .. "number" .. aside(variable(pc, whole(a) and 2 or 1)) .. " has no integer representation")
end

---@param value any
---@return boolean
local function is_text(value) return type(value) == "string" or math_type(value) ~= nil end

function operators.concatenate(...)
  local pc, values, count = caller(1), { ... }, select("#", ...)
  local right = values[count]
  for i = count - 1, 1, -1 do
    local left = values[i]
    if is_text(left) and is_text(right) then
      right = tostring(left) .. tostring(right)
    else
      local handler = handler_of(left, "__concat") or handler_of(right, "__concat")
      if not handler then
        local is_right = is_text(left)
        local lines = string.rep("[^\n]*\n", is_right and i or i - 1) .. "([^\n]+)"
        if is_right then left = right end
        cannot(pc, "concatenate", left, string.match(select(4, site(pc)) or "", "^" .. lines))
      end
      right = handler(left, right)
    end
  end
  return right
end

function operators.call(object, ...)
  local handler = handler_of(object, "__call")
  if handler == nil or FOLLOWS_51 and type(handler) ~= "function" then cannot(caller(1), "call", object, 1) end
  return handler(object, ...)
end

---Gives a numeric loop its numbers from strings, or raises. A loop that starts with a string counts in floats.
---@return number, number?, number?
function operators.bad_for(first, limit, step)
  local pc, given = caller(1), { limit, step, first }
  if step == 0 and math_type(first) == "integer" then throw(position(pc) .. "'for' step is zero") end
  for i, name in ipairs({ "limit", "step", "initial value" }) do
    if not tonumber(given[i]) then
      throw(position(pc) .. "bad 'for' " .. name .. " (number expected, got " .. type_name(given[i]) .. ")")
    end
  end
  if tonumber(step) == 0 then throw(position(pc) .. "'for' step is zero") end
  local scale = math_type(first) and math_type(step) and 1 or 1.0
  return tonumber(first) * scale, tonumber(limit), tonumber(step)
end

---A thread's <close> values, each after its index in the stack.
---@param thread thread
---@return any[]
function operators.closing(thread)
  local state = own()
  state.closing = state.closing or {}
  return state.closing[thread] or {}
end

function operators.mark(index, value)
  local pc, thread = caller(1), native.running()
  if handler_of(value, "__close") == nil then
    local name = string.match(select(4, site(pc)) or "", "'.*'") or "'(for state)'"
    throw(position(pc) .. "variable " .. name .. " got a non-closable value")
  end
  local list = operators.closing(thread)
  list[#list + 1], list[#list + 2] = index, value
  own().closing[thread] = list
  native.set_closing(index + 1)
end

---Takes the running thread's last <close> value off its list, if its index is at least `lowest`.
---@param lowest integer
---@return any
local function pop_closing(lowest)
  local state, thread = native.state(names.HOME_OWN), native.running()
  local list = state and state.closing and state.closing[thread]
  if not list or list[#list - 1] < lowest then return nil end
  local value = table.remove(list)
  list[#list] = nil
  if #list == 0 then state.closing[thread] = nil end
  native.set_closing(#list > 0 and list[#list - 1] + 1 or 0)
  return value
end

---The machine calls this again while there are more to close.
function operators.close(lowest)
  local value = pop_closing(lowest)
  handler_of(value, "__close")(value, nil)
end

---Whether a function is running in a frame, or in one that a tail call has replaced.
---@param first integer its first instruction
---@param size integer
---@param replaced table<integer, table<integer, boolean>> for each depth, the tail calls that were made there
---@return boolean
local function is_running(first, size, replaced, depth)
  for outer = 0, depth - 1 do
    for pc in next, replaced[depth - outer] or {} do
      if pc >= first and pc < first + size then return true end
    end
    local pc = caller(outer + 3)
    if pc and pc >= first and pc < first + size then return true end
  end
  return false
end

---Counts a trip for max_trips: of a loop, or a call of a function that is running.
---@param kind integer see CODE_TRIP
---@param depth integer of the stack
function operators.trip(kind, depth)
  local pc, state = caller(1), own()
  local replaced = state.replaced or {}
  if kind < 0 then
    state.replaced, state.tail_call, replaced[depth] = replaced, pc, replaced[depth] or {}
    replaced[depth][pc] = true
    return
  elseif kind > 0 then
    local call = replaced[depth] and replaced[depth][state.tail_call] and state.tail_call
    state.tail_call, replaced[depth] = nil, call and replaced[depth] or nil
    if not is_running(pc, kind, replaced, depth) then return end
    pc = call or caller(2)
  end
  state.trips = (state.trips or 0) + 1
  local most = context().max_trips
  if state.trips > most then errors.fail("loops and recursion went past max_trips (" .. most .. ")", position(pc)) end
end

---This is pcall. An error replaces its call by one of `recover`.
function operators.catch(f, ...) return true, f(...) end

---What the machine throws when a stack is full.
operators.overflow = {}

---@param problem any an error that nothing has caught
local function fail_with(problem)
  local at = position(native.state(THROWN_AT) > 0 and native.state(THROWN_AT) or nil)
  if type(problem) == "table" and is_text(rawget(problem, "message")) then problem = problem.message end
  if not is_text(problem) and not handler_of(problem, "__tostring") then
    problem = "(error object is a " .. type(problem) .. " value)"
  end
  local message = select(2, operators.catch(tostring, problem))
  if type(message) ~= "string" then message = "error in error handling" end
  errors.fail(message, string.find(message, "^[^\n]-:%d+: ") and "" or at ~= "" and at or context().place)
end

---@param problem any
---@param lowest integer|false the index of the catching call's base, if there is one
function operators.recover(problem, lowest)
  if problem == operators.overflow then problem = position(native.state(THROWN_AT)) .. "stack overflow" end
  local outer = lowest and caller(1)
  if outer and site(outer) & names.HANDLES ~= 0 then return false, problem, lowest end
  return operators.unwind(problem, lowest)
end

---Closes the values that an error has left behind.
---@param problem any
---@param lowest integer|false
---@return false, any
function operators.unwind(problem, lowest)
  for value in pop_closing, lowest or 0 do
    local is_done, later = operators.catch(handler_of(value, "__close"), value, problem)
    if not is_done then problem = later end
  end
  if not lowest then fail_with(problem) end
  return false, problem
end

return operators
