-- Gathers the library of general code, and the entry of an element.
local _, helpers = ...

local native, errors, operators = helpers.natives(), helpers.import("errors"), helpers.import("operators")
local state, raise_flag = native.state, helpers.import("results").raise_flag
local WRITES = helpers.constants().HOME_WRITES

local HAS_WRITES <const> = 5 -- a word of the call's `counters`

local library = { functions = {}, fallbacks = {}, roots = { start = helpers.import("basics").start } }

for _, name in ipairs({ "basics", "strings", "bytes", "lists", "numbers", "arrays" }) do
  local part = helpers.import(name)
  for key, value in pairs(part.functions) do library.functions[key] = value end
  for key, value in pairs(part.fallbacks) do library.fallbacks[key] = value end
end

for name, value in pairs(operators) do library.roots[name] = value end

library.flags = { [operators.catch] = helpers.constants().CATCHES,
  [library.functions.xpcall] = helpers.constants().HANDLES }

local function finish()
  if state(WRITES) > 0 then raise_flag(HAS_WRITES) end
  errors.flush()
end

---What the base image must hold, so that no call has to add it again.
library.shared = { finish, library.functions }

---@param call fun(element: integer): ...
---@param save fun(element: integer, ...: any)
---@return fun(element: integer)
function library.entry(call, save)
  return function(element)
    save(element, call(element))
    if state() then finish() end
  end
end

return library
