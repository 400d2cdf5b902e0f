-- Gathers the library of general code, and the entry of an element.
local _, helpers = ...

local native, errors, operators = helpers.natives(), helpers.import("errors"), helpers.import("operators")
local state, raise_flag = native.state, helpers.import("results").raise_flag
local WRITES = helpers.constants().HOME_WRITES

local HAS_WRITES <const> = 5 -- a word of the call's `counters`

local library = { functions = {}, fallbacks = {}, aliases = {}, roots = { start = helpers.import("basics").start } }

---@param parts string[] each of which overrides those before it
local function gather(parts)
  for _, name in ipairs(parts) do
    for _, group in ipairs({ "functions", "fallbacks", "roots" }) do
      for key, value in pairs(helpers.import(name)[group] or {}) do library[group][key] = value end
    end
  end
end

for name, value in pairs(operators) do library.roots[name] = value end

gather({ "basics", "strings", "bytes", "lists", "numbers", "arrays" })

if helpers.language().follows_51 then
  gather({ "luajit.operators", "luajit.basics", "luajit.strings", "luajit.lists", "luajit.numbers", "luajit.integers" })
  library.roots.is_luajit = true
  -- The base image must not reach the user's values. A host may have patched `ffi`, and `stand_in` keeps its lists.
  library.aliases[_ENV.ffi] = {}
  library.aliases[helpers.import("luajit").stand_in] = helpers.import("arrays").foreign_function("stand_in")
  -- The scripts' library has some functions in Lua that only LuaJIT can run: see ../lua54.lua.
  for prefix, group in pairs({ [""] = _ENV, ["string."] = string, ["utf8."] = utf8 }) do
    for name, value in pairs(group) do
      if helpers.kind_of(value) == "closure" then
        library.aliases[value] = library.functions[prefix .. name] or helpers.import("arrays").foreign_function(name)
      end
    end
  end
end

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
