-- The basic functions and coroutines, where LuaJIT's differ from those of ../basics.lua.
local _, helpers = ...

local native, basics = helpers.natives(), helpers.import("basics")
local errors, check, operators = helpers.import("errors"), helpers.import("arguments"), helpers.import("operators")
local handler_of, raise, math_type = operators.handler_of, errors.raise, math.type
local FOLLOWS_52 = helpers.import("luajit.operators").FOLLOWS_52

local DEAD <const> = 3

local functions, fallbacks = { unpack = native.unpack }, {}

-- An array can be traversed in every build, as in specialised code.
local function is_traversable(value) return handler_of(value, "__count") ~= nil end

function fallbacks.pairs(...)
  local object = check.any(1, "pairs", ...)
  local handler = (FOLLOWS_52 or type(object) ~= "table") and handler_of(object, "__pairs")
  if handler then return handler(object) end
  return next, check.type("table", 1, "pairs", ...), nil
end

if FOLLOWS_52 then
  function functions.ipairs(...)
    local handler = handler_of((...), "__ipairs")
    if handler then return handler((...)) end
    return native.ipairs(...)
  end
end

function fallbacks.ipairs(...)
  check.any(1, "ipairs", ...)
  return native.ipairs_step, check.type("table", 1, "ipairs", ...), 0
end

function fallbacks.ipairs_step(list, ...)
  if is_traversable(list) then return basics.fallbacks.ipairs_step(list, ...) end
  check.type("table", 1, "ipairs", list)
  local index = check.integer(2, "ipairs", list, ...) + 1
  local value = rawget(list, index)
  if value ~= nil then return index, value end
end

function fallbacks.rawlen(...)
  return type((...)) == "string" and #(...) or errors.bad_type(1, "rawlen", "table", ...)
end

function fallbacks.setmetatable(...)
  check.type("table", 1, "setmetatable", ...)
  local kind = select("#", ...) >= 2 and type((select(2, ...)))
  if kind ~= "nil" and kind ~= "table" then errors.bad_argument(2, "setmetatable", "nil or table expected") end
  raise("cannot change a protected metatable")
end

function functions.error(...)
  local problem, level = ..., check.optional(1, 2, "error", ...)
  raise(math_type(problem) and level > 0 and tostring(problem) or problem, level)
end

function fallbacks.assert(...)
  check.any(1, "assert", ...)
  if select("#", ...) == 1 then raise("assertion failed!") end
  local problem = select(2, ...)
  raise(math_type(problem) and tostring(problem) or problem)
end

function fallbacks.tostring(...)
  local value = check.any(1, "tostring", ...)
  local handler = handler_of(value, "__tostring")
  if handler then return handler(value) end
  return basics.fallbacks.tostring(math_type(value) and value * 1.0 or value)
end

-- Environments -------------------------------------------------------------------------------------------------------

function functions.setfenv(...)
  local globals = check.type("table", 2, "setfenv", ...)
  return native.set_globals((...), { globals })
    or errors.refuse("setfenv of a level, or of a function that the element has not made")
end

function functions.load(chunk, name, mode, globals)
  local loaded, problem = basics.functions.load(chunk, name, mode)
  if not loaded then return nil, problem end
  -- The host gives a function that makes the chunk, so that each has an environment of its own.
  loaded = loaded()
  return type(globals) == "table" and functions.setfenv(loaded, globals) or loaded
end

functions.loadstring = functions.load

-- Coroutines ---------------------------------------------------------------------------------------------------------

---@return thread
local function check_thread(name, ...)
  return type((...)) == "thread" and ... or errors.bad_argument(1, name, "coroutine expected")
end

functions["coroutine.status"] = function(...)
  return basics.functions["coroutine.status"](check_thread("coroutine.status", ...))
end

functions["coroutine.isyieldable"] = function() return not select(2, native.running()) end

if not FOLLOWS_52 then
  functions["coroutine.running"] = function()
    local running, is_main = native.running()
    return not is_main and running or nil
  end
end

function fallbacks.resume(...)
  local is_dead = native.status(check_thread("coroutine.resume", ...)) == DEAD
  return false, is_dead and "cannot resume dead coroutine" or "cannot resume running coroutine"
end

function fallbacks.yield() raise("attempt to yield across C-call boundary") end

return { functions = functions, fallbacks = fallbacks }
