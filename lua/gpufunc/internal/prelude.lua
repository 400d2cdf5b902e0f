-- Lua versions of standard C functions, which the compiler inlines in their place, and the module's
-- functions that are written in Lua. Errors in them are reported at the caller's line.
local gpu = ...

local find, sub = string.find, string.sub
local cos, log, random, sqrt = math.cos, math.log, math.random, math.sqrt
local min, tointeger, ult = math.min, math.tointeger, math.ult

local prelude = {}

---@param list any
---@param name string
local function check_table(list, name)
  if type(list) ~= "table" then
    error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(list) .. ")")
  end
end

---@param value any
---@param name string
---@return integer
local function check_position(value, name)
  local position = tointeger(value)
  if not position then error("bad argument #2 to '" .. name .. "' (an integer is expected)") end
  return position
end

---@param list table
---@param ... any
function prelude.insert(list, ...)
  check_table(list, "insert")
  local free = #list + 1
  if select("#", ...) == 1 then
    list[free] = ...
    return
  end
  assert(select("#", ...) == 2, "wrong number of arguments to 'insert'")
  local position, value = ...
  position = check_position(position, "insert")
  assert(position >= 1 and position <= free, "bad argument #2 to 'insert' (position out of bounds)")
  for i = free, 2, -1 do
    if i <= position then break end
    list[i] = list[i - 1]
  end
  list[position] = value
end

---@param list table
---@param position integer?
---@return any
function prelude.remove(list, position)
  check_table(list, "remove")
  local size = #list
  if position == nil then
    local last = list[size]
    list[size] = nil
    return last
  end
  position = check_position(position, "remove")
  assert(position == size or (position >= 1 and position <= size + 1),
    "bad argument #2 to 'remove' (position out of bounds)")
  local removed = list[position]
  for i = 1, size do
    if i >= position then list[i] = list[i + 1] end
  end
  if size == 0 then list[position] = nil end
  return removed
end

---@param from table
---@param first integer
---@param last integer
---@param start integer
---@param to table?
---@return table
function prelude.move(from, first, last, start, to)
  check_table(from, "move")
  to = to or from
  if start > last or start <= first or to ~= from then
    for i = 0, last - first do to[start + i] = from[first + i] end
  else
    for i = last - first, 0, -1 do to[start + i] = from[first + i] end
  end
  return to
end

---Insertion sort. If the length is a compile-time constant, so is every index.
---@param list table
---@param less (fun(a: any, b: any): any)?
function prelude.sort(list, less)
  check_table(list, "sort")
  less = less or function(a, b) return a < b end
  for i = 2, #list do
    for j = i, 2, -1 do
      local low, high = list[j - 1], list[j]
      if less(high, low) then list[j - 1], list[j] = high, low end
    end
  end
end

---@param list table
---@param separator string?
---@param first integer?
---@param last integer?
---@return string
function prelude.concat(list, separator, first, last)
  check_table(list, "concat")
  first = first or 1
  local text = ""
  for i = first, last or #list do
    text = (i > first and text .. (separator or "") or text) .. list[i]
  end
  return text
end

-- In Lua 5.1 an empty match may follow another match.
local EMPTY_MAY_FOLLOW = select(2, string.gsub("a", "a*", "")) == 2

---Iterates over matches as gmatch and gsub do.
---@param text string
---@param pattern string
---@param at integer
---@return fun(): any[]?
local function matches(text, pattern, at)
  local last_end
  return function()
    while at <= #text + 1 do
      local found = { find(text, pattern, at) }
      if not found[1] then return nil end
      if found[2] ~= last_end or EMPTY_MAY_FOLLOW then
        at, last_end = found[2] + (found[2] < found[1] and 2 or 1), found[2]
        found[3] = found[3] or sub(text, found[1], found[2])
        return found
      end
      at = at + 1
    end
  end
end

---@param text string
---@param pattern string
---@param init integer?
---@return fun(): ...
function prelude.gmatch(text, pattern, init)
  local next_match = matches(text, sub(pattern, 1, 1) == "^" and "%" .. pattern or pattern, init or 1)
  return function()
    local found = next_match()
    if found then return table.unpack(found, 3) end
  end
end

---@param text string
---@param pattern string
---@param by table|function
---@param most integer?
---@return string, integer
function prelude.gsub(text, pattern, by, most)
  local result, copied, count = "", 0, 0
  for found in matches(text, pattern, 1) do
    if (most and count >= most) or (count > 0 and sub(pattern, 1, 1) == "^") then break end
    local value
    if type(by) == "table" then value = by[found[3]] else value = by(table.unpack(found, 3)) end
    result = result .. sub(text, copied + 1, found[1] - 1) .. (value or sub(text, found[1], found[2]))
    copied, count = found[2], count + 1
  end
  return result .. sub(text, copied + 1), count
end

local STARTS_AT_ZERO = next({ [0] = true, true }) == 0

---`next`, for a table whose only keys are the integers from 0 to below `top`. As in the interpreter,
---0 comes after the list, or in LuaJIT before it.
---@param list table
---@param key integer?
---@param top integer
---@return integer?, any
function prelude.next_below(list, key, top)
  if key == 0 and not STARTS_AT_ZERO then return nil, nil end
  for i = key and key + 1 or STARTS_AT_ZERO and 0 or 1, STARTS_AT_ZERO and top - 1 or top do
    local index = i < top and i or 0
    local value = rawget(list, index)
    if value ~= nil then return index, value end
  end
  return nil, nil
end

---Maps 64 random bits to the range 0 to `span`, unsigned: the high half of bits * (span + 1).
---@param bits integer
---@param span integer
---@return integer
function prelude.scale_bits(bits, span)
  local bits_low, bits_high = bits & 0xFFFFFFFF, bits >> 32
  local count_low, count_high = (span & 0xFFFFFFFF) + 1, span >> 32
  local middle = bits_high * count_low + (bits_low * count_low >> 32)
  local carry = (middle & 0xFFFFFFFF) + bits_low * count_high
  return bits_high * count_high + (middle >> 32) + (carry >> 32)
end

---@param bits integer
---@param by integer
---@return integer
local function rotate(bits, by) return bits << by | bits >> (64 - by) end

---A step of Blackman and Vigna's xoshiro256**, which is the interpreter's generator.
---@param generator table
---@return integer
local function next_bits(generator)
  local a, b = generator.a, generator.b
  local c, d = generator.c ~ a, generator.d ~ b
  generator.a, generator.b, generator.c, generator.d = a ~ d, b ~ c, c ~ b << 17, rotate(d, 45)
  return rotate(b * 5, 7) * 9
end

prelude.next_bits = next_bits

---Returns the generator's state after math.randomseed.
---@param first integer
---@param second integer
---@return table
function prelude.new_generator(first, second)
  local generator = { a = first, b = 0xFF, c = second, d = 0 }
  for _ = 1, 16 do next_bits(generator) end
  return generator
end

---Draws from 0 to `span`, unsigned, as the interpreter does: it masks the low bits, and rejects larger values.
---@param bits integer
---@param span integer
---@param generator table
---@return integer
function prelude.fit_bits(bits, span, generator)
  local mask = span
  for doubling = 0, 5 do mask = mask | mask >> (1 << doubling) end
  while ult(span, bits & mask) do bits = next_bits(generator) end
  return bits & mask
end

---What f:grad(position) gives inside a function.
---@param derivative fun(f: any, position: integer, ...: any): ...
---@param f any
---@param position integer?
---@return table
function prelude.grad(derivative, f, position)
  local gradient = { grad = function(self, next_position) return prelude.grad(derivative, self, next_position) end }
  return setmetatable(gradient, { __call = function(_, ...) return derivative(f, position or 1, ...) end })
end

---The sum that three words stand for: see program_with_exact_sums in compiler/gradient/derived.h.
---@param first integer
---@param high integer
---@param low integer
---@return number
function prelude.from_fixed_point(first, high, low)
  if first == 4000 then return (high > 0 and math.huge or 0.0) - (low > 0 and math.huge or 0.0) end
  local exponent = first - 2000 - 30
  return (high + low * 2 ^ -31) * gpu.exp2(exponent // 2) * gpu.exp2(exponent - exponent // 2)
end

---Wraps the function of a left fold over booleans, which the kernel passes as numbers.
---@param combine fun(state: any, element: boolean): any
---@return function
function prelude.fold_of_booleans(combine)
  return function(state, element) return combine(state, element ~= 0) end
end

---Wraps the function of a left fold whose state is a boolean, which the kernel stores as a number.
---@param combine fun(state: boolean, element: any): any
---@return function
function prelude.fold_into_boolean(combine)
  return function(state, element)
    local result = combine(state ~= 0, element)
    assert(type(result) == "boolean", "init is a boolean, so the function must give one")
    return result and 1 or 0
  end
end

---@return number
function prelude.uniform() return random() end

---@param steps number
---@return number
function prelude.coarse_uniform(steps) return random() * steps // 1 / steps end

---@param low integer
---@param high integer
---@return integer
function prelude.between(low, high) return random(low, high) end

---Box and Muller's transform.
---@return number
function prelude.normal() return sqrt(-2 * log(1 - random())) * cos(6.283185307179586 * random()) end

---@param value any
---@return boolean
local function is_record(value)
  return type(value) == "table" and getmetatable(value) ~= getmetatable(gpu.complex(0, 0))
end

---@param model table
---@param fields table
---@return table
local function like(model, fields)
  local metatable = getmetatable(model)
  return setmetatable(fields, type(metatable) == "table" and metatable or nil)
end

---@param value any
---@param test fun(value: any): boolean
---@param seen table
---@return boolean
local function holds(value, test, seen)
  if type(value) ~= "table" then return test(value) end
  if seen[value] then return false end
  seen[value] = true
  for _, item in next, value do
    if holds(item, test, seen) then return true end
  end
  return false
end

---@param value any
---@return boolean
local function is_array(value) return type(value) == "userdata" end

---@param value any
---@return boolean
local function is_function(value) return type(value) == "function" end

---@param columns table
---@param convert fun(array: any): any
---@param depth integer
---@return table
local function map_columns(columns, convert, depth)
  if depth > 16 then error("gpufunc: records nest deeper than the limit of 16, or have a cycle", 0) end
  local record = {}
  for key, value in next, columns do
    if is_array(value) then
      record[key] = convert(value)
    elseif holds(value, is_array, {}) then
      record[key] = map_columns(value, convert, depth + 1)
    else
      record[key] = value
    end
  end
  return like(columns, record)
end

---@param columns table
---@param index integer
---@return table
function prelude.row(columns, index)
  if type(columns) ~= "table" then error("gpufunc: row takes a table of arrays, got a " .. type(columns), 0) end
  return map_columns(columns, function(array)
    local value = array[index]
    if value == nil then error("gpufunc: row " .. tostring(index) .. " is out of range 1.." .. #array, 0) end
    return value
  end, 0)
end

---@param columns table
---@return table[]
function prelude.rows(columns)
  if type(columns) ~= "table" then error("gpufunc: rows takes a table of arrays, got a " .. type(columns), 0) end
  local count
  local lists = {}
  map_columns(columns, function(array)
    if count and #array ~= count then
      error(("gpufunc: the columns have different lengths, %d and %d"):format(count, #array), 0)
    end
    count, lists[array] = #array, array:totable()
  end, 0)
  if not count then error("gpufunc: rows takes a table of arrays, but this one has none", 0) end
  local rows = {}
  for i = 1, count do
    rows[i] = map_columns(columns, function(array) return lists[array][i] end, 0)
  end
  return rows
end

---Whether all the values are one table with functions in it, such as the class of instances.
---@param values any[]
---@return boolean
local function are_one_object(values)
  for _, value in ipairs(values) do
    if not rawequal(value, values[1]) then return false end
  end
  return holds(values[1], is_function, {})
end

---As `type`, but a complex number is a number.
---@param value any
---@return string
local function kind_of(value)
  return (math.type(value) or type(value) == "table" and not is_record(value)) and "number" or type(value)
end

---@param records table[]
---@param opts any
---@param path string
---@param depth integer
---@return any
local function column_of(records, opts, path, depth)
  local first = records[1]
  if depth > 16 then error("gpufunc: records nest deeper than the limit of 16, or have a cycle", 0) end
  if depth > 0 and are_one_object(records) then return first end
  if not is_record(first) then
    local kind = kind_of(first)
    if kind == "number" or kind == "boolean" then
      for i, value in ipairs(records) do
        if kind_of(value) ~= kind then
          error(("gpufunc: the field '%s' is a %s in record 1, and a %s in record %d"):format(
            path, kind, kind_of(value), i), 0)
        end
      end
      return gpu.array(records, opts)
    end
    for i, value in ipairs(records) do
      if value ~= first then
        error(("gpufunc: the field '%s' is a %s, and differs in record %d"):format(path, type(first), i), 0)
      end
    end
    return first
  end
  local fields = {}
  for i = 1, #records do
    if not is_record(records[i]) then
      error(("gpufunc: record %d has a %s where a table belongs (%s)"):format(i, type(records[i]), path), 0)
    end
    if not rawequal(getmetatable(records[i]), getmetatable(first)) then
      error(("gpufunc: records 1 and %d have different metatables (%s), and columns keep only one"):format(i, path), 0)
    end
    for key in next, records[i] do fields[key] = true end
  end
  for key in next, fields do
    local name, values = (depth > 0 and path .. "." or "") .. tostring(key), {}
    for i = 1, #records do
      values[i] = rawget(records[i], key)
      if values[i] == nil then error(("gpufunc: record %d has no field '%s'"):format(i, name), 0) end
    end
    fields[key] = column_of(values, opts, name, depth + 1)
  end
  return like(first, fields)
end

---@param records table[]
---@param opts any
---@return table
function prelude.columns(records, opts)
  if type(records) ~= "table" or not is_record(records[1]) then
    error("gpufunc: columns takes a list of one or more records", 0)
  end
  for key in next, records do
    if math.type(key) == "integer" and (key < 1 or key > #records) then
      error(("gpufunc: columns takes a list, but the key %d is outside 1..%d"):format(key, #records), 0)
    end
  end
  return column_of(records, opts, "the list", 0)
end

---Zeroes a shared array that an earlier trip of a loop has used.
---@param array gpufunc.Array
---@param thread integer from 0
---@param threads integer
---@param barrier function
function prelude.clear_shared(array, thread, threads, barrier)
  barrier()
  for i = thread + 1, #array, threads do array[i] = 0 end
  barrier()
end

---Combines a block's values in two levels: one thread for each group of them, and then every thread over the groups.
---A group's total follows its values in `scratch`, which also keeps the groups in different banks.
---@param value number
---@param combine function? a sum if nil
---@param is_running boolean whether to stop at this thread's value
---@param scratch gpufunc.Array
---@param thread integer from 0
---@param threads integer
---@param size integer of a group
---@param barrier function
---@return number
function prelude.fold_block(value, combine, is_running, scratch, thread, threads, size, barrier)
  combine = combine or function(a, b) return a + b end
  local groups, own = (threads - 1) // size + 1, thread + thread // size + 1
  scratch[own] = value
  barrier()
  if thread < groups then
    local before = min(thread, groups - 1) * (size + 1)
    local total = scratch[before + 1]
    for i = 2, size do
      if threads % size == 0 or thread * size + i <= threads then total = combine(total, scratch[before + i]) end
      if is_running then scratch[before + i] = total end
    end
    scratch[before + size + 1] = total
  end
  barrier()
  local total = scratch[size + 1]
  for group = 2, groups do
    local next_total = combine(total, scratch[group * (size + 1)])
    if not is_running or group <= thread // size then total = next_total end
  end
  if not is_running then return total end
  return thread < size and scratch[own] or combine(total, scratch[own])
end

return prelude
