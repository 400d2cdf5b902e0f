-- The basic functions and coroutines. As in the files beside this one, `functions` has what stands for each C
-- function, and `fallbacks` what each native leaves to Lua.
local _, helpers = ...

local native = helpers.natives()
local errors, check = helpers.import("errors"), helpers.import("arguments")
local numerals, operators = helpers.import("numerals"), helpers.import("operators")
local catch, handler_of, context, raise = operators.catch, operators.handler_of, native.context, errors.raise
local bad_argument, bad_type, resume, status = errors.bad_argument, errors.bad_type, native.resume, native.status

local PRINTED_BYTES <const> = 1 << 20
local SUSPENDED <const>, DEAD <const> = 0, 3
local STATUSES = { [0] = "suspended", "running", "normal", "dead" }

local functions, fallbacks = { pcall = catch, ["ipairs iterator"] = native.ipairs_step }, {}

for name in string.gmatch("type select next pairs ipairs rawget rawset rawlen rawequal setmetatable assert tostring "
  .. "tonumber", "%S+") do
  functions[name] = native[name]
end

function fallbacks.type() check.any(1, "type") end

function fallbacks.rawequal(...) check.any(select("#", ...) + 1, "rawequal", ...) end

function fallbacks.select(...)
  if type((...)) == "string" and string.sub((...), 1, 1) == "#" then return select("#", ...) - 1 end
  local index = check.integer(1, "select", ...)
  if index == 0 or index <= -select("#", ...) then bad_argument(1, "select", "index out of range") end
  return select(index, select(2, ...))
end

function fallbacks.next(...)
  check.type("table", 1, "next", ...)
  native.throw("invalid key to 'next'")
end

function fallbacks.pairs(...)
  local object = check.any(1, "pairs", ...)
  local handler = handler_of(object, "__pairs")
  if handler == nil then return next, object, nil end
  local step, state, first = handler(object)
  return step, state, first
end

function fallbacks.ipairs(...) return native.ipairs_step, check.any(1, "ipairs", ...), 0 end

function fallbacks.ipairs_step(list, ...)
  local index = check.integer(2, "for iterator", list, ...) + 1
  local length = handler_of(list, "__count") -- an array raises past its end
  if length and index > length(list) then return nil end
  local value = list[index]
  if value == nil then return nil end
  return index, value
end

function fallbacks.rawget(...) check.any(2, "rawget", check.type("table", 1, "rawget", ...)) end

function fallbacks.rawset(...)
  check.type("table", 1, "rawset", ...)
  check.any(2, "rawset", ...)
  check.any(3, "rawset", ...)
  native.throw("table index is " .. (select(2, ...) and "NaN" or "nil"))
end

function fallbacks.rawlen(...)
  return type((...)) == "string" and #(...) or bad_type(1, "rawlen", "table or string", ...)
end

function fallbacks.metatable(value) return type(value) == "string" and context().string_metatable or nil end

function functions.getmetatable(...)
  local metatable = native.metatable(check.any(1, "getmetatable", ...))
  local shown = metatable and rawget(metatable, "__metatable")
  if shown == nil then return metatable end
  return shown
end

function fallbacks.setmetatable(...)
  check.type("table", 1, "setmetatable", ...)
  local kind = select("#", ...) >= 2 and type((select(2, ...)))
  if kind ~= "nil" and kind ~= "table" then bad_type(2, "setmetatable", "nil or table", ...) end
  raise("cannot change a protected metatable")
end

function fallbacks.assert(...)
  check.any(1, "assert", ...)
  if select("#", ...) == 1 then raise("assertion failed!") end
  raise(select(2, ...), 0)
end

function functions.error(...) raise((...), check.optional(1, 2, "error", ...)) end

function fallbacks.tostring(...)
  local value = check.any(1, "tostring", ...)
  if math.type(value) then return numerals.to_text(value) end
  if not value or value == true then return value and "true" or value == nil and "nil" or "false" end
  local handler = handler_of(value, "__tostring")
  if not handler then return errors.type_name(value) .. ": " .. string.format("%p", value) end
  local text = handler(value)
  return (type(text) == "string" or math.type(text)) and tostring(text) or raise("'__tostring' must return a string")
end

function fallbacks.tonumber(...)
  local value, base = ...
  if base == nil then
    check.any(1, "tonumber", ...)
    return math.type(value) and value or type(value) == "string" and numerals.read(value) or nil
  end
  base = check.integer(2, "tonumber", ...)
  check.type("string", 1, "tonumber", ...)
  if base < 2 or base > 36 then bad_argument(2, "tonumber", "base out of range") end
  return numerals.read_in_base(value, base)
end

---@param handler function
local function handle(handler, is_done, ...)
  if is_done then return true, ... end
  local problem, lowest = ...
  for _ = 1, 200 do
    is_done, problem = catch(handler, problem)
    if is_done then return operators.unwind(problem, lowest) end
  end
  return operators.unwind("error in error handling", lowest)
end

---Its code has the flag HANDLES, so an error comes back before any value has been closed.
function functions.xpcall(f, ...)
  return handle(check.type("function", 2, "xpcall", f, ...), catch(f, select(2, ...)))
end

function functions.print(...)
  local own, pieces = errors.own(), { ... }
  for i = 1, select("#", ...) do pieces[i] = tostring(pieces[i]) end
  own.lines, own.printed = own.lines or {}, own.printed or 0
  if own.printed > PRINTED_BYTES then return end
  local line = table.concat(pieces, "\t") .. "\n"
  own.lines[#own.lines + 1], own.printed = line, own.printed + #line
end

function functions.collectgarbage(option)
  if option == "count" then errors.refuse('a call to collectgarbage("count"), which runs only on the host') end
  return option == "step" or option == "isrunning" or 0
end

---The host loads modules and compiles text.
function functions.require(...)
  local name = check.string(1, "require", ...)
  local found = context().modules[name] or errors.request("require", name)
  if found.problem then native.throw(found.problem) end
  return found.module
end

function functions.load(chunk, name, mode, ...)
  if type(chunk) == "function" then
    local pieces = {}
    for piece in chunk do
      if piece == "" then break end
      pieces[#pieces + 1] = piece
    end
    chunk, name = table.concat(pieces), name or "=(load)"
  end
  chunk = check.string(1, "load", chunk)
  local key = string.pack("s4s4z", chunk, name or chunk, mode or "t")
  local found = context().chunks[key] or errors.request("load", string.pack("s4", errors.here()) .. key)
  if found.problem then return nil, found.problem end
  if select("#", ...) == 0 then return found.loaded end
  return found.with_globals((...))
end

-- Coroutines ---------------------------------------------------------------------------------------------------------

---A thread that has failed keeps its error for coroutine.close.
local function finish(is_done, ...)
  if not is_done then
    local own = errors.own()
    own.failed = own.failed or {}
    own.failed[native.running()] = { ... }
  end
  native.leave(is_done, ...)
end

---What a new thread runs.
local function start(f, ...) finish(catch(f, ...)) end

functions["coroutine.resume"], functions["coroutine.yield"] = resume, native.yield
functions["coroutine.running"] = native.running

functions["coroutine.create"] = function(...) return native.create(check.type("function", 1, "coroutine.create",
  ...)) end

functions["coroutine.status"] = function(...)
  return STATUSES[status(check.type("thread", 1, "coroutine.status", ...))]
end

function fallbacks.resume(...)
  local is_dead = status(check.type("thread", 1, "coroutine.resume", ...)) == DEAD
  return false, is_dead and "cannot resume dead coroutine" or "cannot resume non-suspended coroutine"
end

function fallbacks.yield() native.throw("attempt to yield from outside a coroutine") end

local function unwrap(is_done, ...)
  if is_done then return ... end
  raise((...))
end

functions["coroutine.wrap"] = function(...)
  local thread = native.create(check.type("function", 1, "coroutine.wrap", ...))
  return function(...) return unwrap(resume(thread, ...)) end
end

functions["coroutine.isyieldable"] = function(...)
  local running, is_main = native.running()
  if select("#", ...) == 0 or ... == running then return not is_main end
  return check.type("thread", 1, "coroutine.isyieldable", ...) ~= nil
end

functions["coroutine.close"] = function(...)
  local thread = check.type("thread", 1, "coroutine.close", ...)
  local was = status(thread)
  if was ~= SUSPENDED and was ~= DEAD then raise("cannot close a " .. STATUSES[was] .. " coroutine") end
  local own, list = errors.own(), operators.closing(thread)
  local failed = own.failed and own.failed[thread]
  local problem = failed and failed[1]
  status(thread, DEAD)
  own.closing[thread] = nil
  if failed then own.failed[thread] = nil end
  for i = #list, 2, -2 do
    local is_done, later = catch(handler_of(list[i], "__close"), list[i], problem)
    if not is_done then failed, problem = true, later end
  end
  if failed then return false, problem end
  return true
end

return { functions = functions, fallbacks = fallbacks, start = start, PRINTED_BYTES = PRINTED_BYTES }
