-- The table library, for lists with metatables and for whatever else the natives leave.
local _, helpers = ...

local native = helpers.natives()
local errors, check, operators = helpers.import("errors"), helpers.import("arguments"), helpers.import("operators")
local bad_argument, raise = errors.bad_argument, errors.raise

local FOLLOWS_51 = helpers.language().follows_51

local functions, fallbacks = {}, {}

for _, name in ipairs({ "insert", "remove", "unpack", "concat" }) do functions["table." .. name] = native[name] end

---@param index integer
---@param name string
---@return any a table, or something that is indexed as one
local function check_list(index, name, ...)
  local list = select(index, ...)
  if type(list) == "table" or type(list) == "userdata" and operators.handler_of(list, "__len") then return list end
  errors.bad_type(index, name, "table", ...)
end

---@param list any
---@return integer
local function length_of(list)
  local length = tonumber(#list)
  return length and check.whole(length) or raise("object length is not an integer")
end

functions["table.create"] = function(...)
  local items, fields = check.integer(1, "table.create", ...), check.optional(0, 2, "table.create", ...)
  if items < 0 or items >= 1 << 31 then bad_argument(1, "table.create", "out of range") end
  if fields < 0 or fields >= 1 << 31 then bad_argument(2, "table.create", "out of range") end
  return {}
end

function fallbacks.insert(...)
  local list, count = check_list(1, "table.insert", ...), select("#", ...)
  local free = length_of(list) + 1
  if count ~= 2 and count ~= 3 then raise("wrong number of arguments to 'insert'") end
  local place = count == 3 and check.integer(2, "table.insert", ...) or free
  if place < 1 or place > free then bad_argument(2, "table.insert", "position out of bounds") end
  for i = free, place + 1, -1 do list[i] = list[i - 1] end
  list[place] = select(count, ...)
end

-- Releases of Lua differ on which argument they blame.
local BLAMED_BY_REMOVE = FOLLOWS_51 or tonumber(string.match(select(2, pcall(table.remove, {}, 5)), "#(%d)"))

function fallbacks.remove(...)
  local list = check_list(1, "table.remove", ...)
  local size = length_of(list)
  local place = check.optional(size, 2, "table.remove", ...)
  if place ~= size and (place < 1 or place > size + 1) then
    bad_argument(BLAMED_BY_REMOVE, "table.remove", "position out of bounds")
  end
  local removed = list[place]
  for i = place, size - 1 do list[i] = list[i + 1] end
  list[math.max(place, size)] = nil
  return removed
end

function fallbacks.unpack(...)
  local list, _, last = ...
  local first, values = check.optional(1, 2, "table.unpack", ...), {}
  last = last == nil and length_of(list) or check.integer(3, "table.unpack", ...)
  if first > last then return end
  if not math.ult(last - first, 999999) then raise("too many results to unpack") end
  -- Every key is filled at first, so that all are in the table's array.
  for i = 1, last - first + 1 do values[i] = true end
  for i = first, last do values[i - first + 1] = list[i] end
  return table.unpack(values, 1, last - first + 1)
end

function fallbacks.concat(...)
  local list, pieces = check_list(1, "table.concat", ...), {}
  local length = length_of(list)
  local separator = select(2, ...) == nil and "" or check.string(2, "table.concat", ...)
  for i = check.optional(1, 3, "table.concat", ...), check.optional(length, 4, "table.concat", ...) do
    local value = list[i]
    if type(value) ~= "string" and type(value) ~= "number" then
      raise("invalid value (" .. type(value) .. ") at index " .. i .. " in table for 'concat'")
    end
    pieces[#pieces + 1] = tostring(value)
  end
  return table.concat(pieces, separator)
end

functions["table.pack"] = function(...) return { n = select("#", ...), ... } end

functions["table.move"] = function(...)
  local name = "table.move"
  local first, last, start = check.integer(2, name, ...), check.integer(3, name, ...), check.integer(4, name, ...)
  local from, to = check_list(1, name, ...), check_list(select(5, ...) == nil and 1 or 5, name, ...)
  if last < first then return to end
  if last - first < 0 or last - first == math.maxinteger then bad_argument(3, name, "too many elements to move") end
  if start > math.maxinteger - (last - first) then bad_argument(4, name, "destination wrap around") end
  if start > last or start <= first or from ~= to then
    for i = 0, last - first do to[start + i] = from[first + i] end
  else
    for i = last - first, 0, -1 do to[start + i] = from[first + i] end
  end
  return to
end

---Quicksort about the median of three. It makes the interpreter's comparisons, so equal items end in the same order,
---until a split is so uneven that the interpreter would choose pivots at random. LuaJIT never does, and it goes
---further before it reports an invalid order.
---@param list any
---@param low integer
---@param high integer
---@param less (fun(a: any, b: any): any)?
---@param scatter integer
local function sort(list, low, high, less, scatter)
  while low < high do
    local first, last = list[low], list[high]
    if less and less(last, first) or not less and last < first then list[low], list[high] = last, first end
    if high - low == 1 then return end
    local quarter = (high - low) // 4
    local middle = scatter > 0 and quarter > 25 and low + quarter + scatter % (2 * quarter) or (low + high) // 2
    local pivot = list[middle]
    first, last = list[low], list[high]
    if less and less(pivot, first) or not less and pivot < first then
      list[middle], list[low] = first, pivot
    elseif less and less(last, pivot) or not less and last < pivot then
      list[middle], list[high] = last, pivot
    end
    if high - low == 2 then return end
    pivot = list[middle]
    list[middle], list[high - 1] = list[high - 1], pivot
    local i, j, top, bottom = low, high - 1, high - 1, nil
    if FOLLOWS_51 then top, bottom = high, low + 1 end
    while true do
      repeat
        i = i + 1
        first = list[i]
        local is_less = less and less(first, pivot) or not less and first < pivot
        if is_less and i == top then raise("invalid order function for sorting") end
      until not is_less
      repeat
        j = j - 1
        last = list[j]
        local is_less = less and less(pivot, last) or not less and pivot < last
        if is_less and j < (bottom or i) then raise("invalid order function for sorting") end
      until not is_less
      if j < i then break end
      list[i], list[j] = last, first
    end
    list[high - 1], list[i] = first, pivot
    local shorter = math.min(i - low, high - i)
    if i - low < high - i then
      sort(list, low, i - 1, less, scatter)
      low = i + 1
    else
      sort(list, i + 1, high, less, scatter)
      high = i - 1
    end
    if (high - low) // 128 > shorter and not FOLLOWS_51 then scatter = (scatter + high) * 0x9E3779B97F4A7C15 >> 1 end
  end
end

functions["table.sort"] = function(...)
  local list, less = check_list(1, "table.sort", ...), select(2, ...)
  local length = length_of(list)
  if length > 1 and less ~= nil then check.type("function", 2, "table.sort", ...) end
  sort(list, 1, length, less, 0)
end

return { functions = functions, fallbacks = fallbacks, sort = sort }
