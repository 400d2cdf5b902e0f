-- LuaJIT's table library, which ignores metamethods and checks few positions. It replaces most of ../lists.lua.
local _, helpers = ...

local native, errors, check = helpers.natives(), helpers.import("errors"), helpers.import("arguments")
local lists, rawlen, rawget, rawset = helpers.import("lists"), native.rawlen, rawget, rawset

local MOST_UNPACKED <const> = 8000

local functions, fallbacks = {}, {}

---@return table
local function check_list(...) return check.type("table", 1, "?", ...) end

---@param list table
---@param first integer
---@param last integer
---@return any[] a plain list of the entries, all of which are in its array
local function copy_range(list, first, last)
  local values = {}
  for i = 1, last - first + 1 do values[i] = true end
  for i = first, last do values[i - first + 1] = rawget(list, i) end
  return values
end

function fallbacks.insert(...)
  local list, count = check_list(...), select("#", ...)
  if count ~= 2 and count ~= 3 then errors.raise("wrong number of arguments to 'insert'") end
  local free = rawlen(list) + 1
  local place = count == 3 and check.integer(2, "table.insert", ...) or free
  for i = free, place + 1, -1 do rawset(list, i, rawget(list, i - 1)) end
  rawset(list, place, (select(count, ...)))
end

function fallbacks.remove(...)
  local list = check_list(...)
  local size = #list
  local place = check.optional(size, 2, "table.remove", ...)
  if place < 1 or place > size then return end
  local removed = rawget(list, place)
  for i = place, size - 1 do rawset(list, i, rawget(list, i + 1)) end
  rawset(list, size, nil)
  return removed
end

function fallbacks.unpack(...)
  local list = check_list(...)
  local first, last = check.optional(1, 2, "unpack", ...), check.optional(rawlen(list), 3, "unpack", ...)
  if last - first >= MOST_UNPACKED then errors.raise("too many results to unpack") end
  return native.unpack(copy_range(list, first, last), 1, math.max(last - first + 1, 0))
end

function fallbacks.concat(...)
  local list, pieces = check_list(...), {}
  local separator = select(2, ...) == nil and "" or check.string(2, "table.concat", ...)
  for i = check.optional(1, 3, "table.concat", ...), check.optional(rawlen(list), 4, "table.concat", ...) do
    local value = rawget(list, i)
    if type(value) ~= "string" and type(value) ~= "number" then
      errors.raise("invalid value (" .. type(value) .. ") at index " .. i .. " in table for 'concat'")
    end
    pieces[#pieces + 1] = tostring(value)
  end
  return native.concat(pieces, separator)
end

functions["table.move"] = function(...)
  local name, from = "table.move", check_list(...)
  local first, last, start = check.integer(2, name, ...), check.integer(3, name, ...), check.integer(4, name, ...)
  local to = select(5, ...) == nil and from or check.type("table", 5, name, ...)
  if start > last or start <= first or from ~= to then
    for i = 0, last - first do rawset(to, start + i, rawget(from, first + i)) end
  else
    for i = last - first, 0, -1 do rawset(to, start + i, rawget(from, first + i)) end
  end
  return to
end

functions["table.sort"] = function(...)
  local list, less = check_list(...), select(2, ...)
  if less ~= nil then check.type("function", 2, "table.sort", ...) end
  local length = rawlen(list)
  local plain = native.metatable(list) and copy_range(list, 1, length) or list
  lists.sort(plain, 1, length, less, 0)
  for i = 1, rawequal(plain, list) and 0 or length do rawset(list, i, plain[i]) end
end

functions["table.getn"] = function(...) return #check_list(...) end

functions["table.maxn"] = function(...)
  local highest = 0
  for key in next, check_list(...) do
    if math.type(key) and key > highest then highest = key end
  end
  return highest
end

functions["table.foreach"] = function(...)
  local list, visit = check_list(...), check.type("function", 2, "table.foreach", ...)
  for key, value in next, list do
    local result = visit(key, value)
    if result ~= nil then return result end
  end
end

functions["table.foreachi"] = function(...)
  local list, visit = check_list(...), check.type("function", 2, "table.foreachi", ...)
  for i = 1, #list do
    local result = visit(i, rawget(list, i))
    if result ~= nil then return result end
  end
end

functions["table.new"] = function(...)
  check.integer(1, "table.new", ...)
  check.integer(2, "table.new", ...)
  return {}
end

functions["table.clear"] = function(...)
  local list = check_list(...)
  for key in next, list do rawset(list, key, nil) end
end

return { functions = functions, fallbacks = fallbacks }
