-- The errors of general code, in the interpreter's words, and its reports to the host.
--
-- The files of this folder, apart from call.lua and columns.lua, are loaded by the host and run on the machine of
-- src/ops/general/. So their top levels must not call `native`, whose functions exist only there.
local _, helpers = ...

local native, names = helpers.natives(), helpers.constants()
local NIL_ERROR, FOLLOWS_51 = helpers.language().nil_error, helpers.language().follows_51
local caller, site, throw, context = native.caller, native.site, native.throw, native.context
local load, store, update, state = native.load, native.store, native.update, native.state
local IN_LIBRARY, CATCHES, OWN, ELEMENT = names.IN_LIBRARY, names.CATCHES, names.HOME_OWN, names.HOME_ELEMENT
local HIDDEN_CALL = FOLLOWS_51 and names.CODE_TAIL_CALL -- LuaJIT forgets even the caller of a C function
local ADD, MIN = names.atomic_add, names.atomic_min

local SHOWN_CALLS <const> = 10

local errors = {}

-- The first words of a call's `counters`, which call.lua reads.
local LOG_END <const>, FIRST_FAILURE <const>, FIRST_REQUEST <const>, FAILURES <const> = 0, 1, 2, 3

---@param counter integer
---@return boolean whether this element is the lowest so far to have come here
local function is_lowest(counter)
  local counters, element = context().counters, state(ELEMENT)
  return element < load(counters, counter) and element < update(counters, counter, element, MIN)
end

---The table in which the library keeps what belongs to this element.
---@return table
function errors.own()
  local own = state(OWN)
  if own then return own end
  own = {}
  native.set_state(OWN, own)
  return own
end

---@param pc integer?
---@return string "chunk:line: ", or nothing in the library
function errors.position(pc)
  if not pc then return "" end
  local flags, line, chunk = site(pc)
  if flags & IN_LIBRARY ~= 0 then return "" end
  return (line > 0 or FOLLOWS_51) and chunk .. ":" .. line .. ": " or "?:-1: "
end

local position = errors.position

---The call at a level of the stack, as `error` counts them. A run of the library's frames is one C function.
---@param level integer
---@return integer?
local function call_at(level)
  local is_in_library = true
  for depth = 1, math.maxinteger do
    local pc = caller(depth)
    if not pc then return nil end
    local flags = site(pc)
    local is_user = flags & IN_LIBRARY == 0 and flags >> 8 ~= HIDDEN_CALL
    if is_user or flags & CATCHES ~= 0 or flags & IN_LIBRARY ~= 0 and not is_in_library then level = level - 1 end
    is_in_library = flags & IN_LIBRARY ~= 0
    if level <= 0 then return pc end
  end
end

---@return string the position of the user's call of the library
function errors.here()
  local depth, pc = 1, caller(1)
  while pc and site(pc) & IN_LIBRARY ~= 0 do depth, pc = depth + 1, caller(depth + 1) end
  return position(pc)
end

---@param message any
---@param level integer?
function errors.raise(message, level)
  if type(message) == "string" and (level or 1) > 0 then message = position(call_at(level or 1)) .. message end
  if message == nil then message = NIL_ERROR end
  throw(message)
end

local raise = errors.raise

---The type's name in a message, which a metatable may choose.
---@param value any
---@return string
function errors.type_name(value)
  local metatable = native.metatable(value)
  local name = metatable and not FOLLOWS_51 and rawget(metatable, "__name")
  return type(name) == "string" and name or type(value)
end

---@param index integer
---@param name string for a caller that has no name for the function
---@param problem string
function errors.bad_argument(index, name, problem)
  local pc = call_at(1)
  local called = pc and select(4, site(pc))
  if FOLLOWS_51 then name = "?" end
  if called then
    local kind
    kind, name = string.match(called, "^(.-) '(.*)'$")
    if kind == "method" then index = index - 1 end
  end
  if index == 0 then raise("calling '" .. name .. "' on bad self" .. (FOLLOWS_51 and " (" .. problem .. ")" or "")) end
  raise("bad argument #" .. index .. " to '" .. name .. "' (" .. problem .. ")")
end

---@param index integer
---@param name string
---@param expected string
---@param ... any all the arguments
function errors.bad_type(index, name, expected, ...)
  local got = index > select("#", ...) and "no value" or errors.type_name((select(index, ...)))
  errors.bad_argument(index, name, expected .. " expected, got " .. got)
end

---Adds a record to the call's log. The host makes a larger log if it does not fit.
---@param kind string
---@param text string
function errors.report(kind, text)
  local call = context()
  local record = state(ELEMENT) .. " " .. kind .. " " .. #text .. " " .. text
  local start = update(call.counters, LOG_END, #record, ADD)
  if start + #record <= call.log_size then native.write(call.log, start, record) end
end

---Ends the whole launch, for the host to provide something and start again, or to raise.
---@param kind string
---@param text string
function errors.request(kind, text)
  if is_lowest(FIRST_REQUEST) then errors.report(kind, text) end
  native.halt(true)
end

---@return string the position of the user's innermost call
---@return string the chain of those that led to it
local function trace()
  local first, chain, shown, last = nil, "", 0, nil
  for depth = 1, math.maxinteger do
    local pc = caller(depth)
    if not pc then break end
    if site(pc) & IN_LIBRARY == 0 then
      if not first then
        first = pc
      elseif shown < SHOWN_CALLS then
        chain, shown = chain .. "\n\tcalled from " .. string.sub(position(pc), 1, -3), shown + 1
      else
        last = pc
      end
    end
  end
  if last then chain = chain .. "\n\t...\n\tcalled from " .. string.sub(position(last), 1, -3) end
  return first and position(first) or context().place, chain
end

---Refuses the call, because an element has reached something that is not pure.
---@param what string
function errors.refuse(what)
  local at, chain = trace()
  errors.request("refusal", at .. "cannot translate " .. what .. chain)
end

---Hands the element's printed lines to the host. If there are too many, it first asks how much each element prints.
function errors.flush()
  local call, own, element = context(), state(OWN), state(ELEMENT)
  if not own or not own.lines or call.is_audit then return end
  if call.printed then
    store(call.printed, element, own.printed)
  elseif element < call.printing_end then
    errors.report("print", table.concat(own.lines))
  end
end

---Ends the element with an error that no pcall can catch.
---@param message string
---@param at string? its position, if that is not the user's innermost call
function errors.fail(message, at)
  errors.flush()
  update(context().counters, FAILURES, 1, ADD)
  if is_lowest(FIRST_FAILURE) then errors.report("failure", (at or trace()) .. string.sub(message, 1, 1000)) end
  native.halt(false)
end

return errors
