-- Takes a nest of tables apart for sending, and puts it together again. Its arrays travel in one bundle for
-- each dtype.
local gpu, helpers = ...

local team, transport = helpers.import("mpi.team"), helpers.import("mpi.transport")
local is_array, Complex = helpers.is_array, getmetatable(gpu.complex(0, 1))

local MAX_DEPTH <const> = 100

local nest = {}

local KEY_ORDER = { number = 1, string = 2, boolean = 3 }

local function precedes(a, b)
  if type(a) ~= type(b) then return KEY_ORDER[type(a)] < KEY_ORDER[type(b)] end
  if type(a) == "boolean" then return b and not a end
  return a < b
end

---The order of `next` differs between processes.
---@param value table
---@param depth integer
---@return any[]
local function sorted_keys(value, depth)
  if depth > MAX_DEPTH then team.fail("a nest may be at most %d tables deep", MAX_DEPTH) end
  local keys = {}
  for key in next, value do
    if not KEY_ORDER[type(key)] then team.fail("a nest's keys must be numbers or strings, got a %s", type(key)) end
    keys[#keys + 1] = key
  end
  table.sort(keys, precedes)
  return keys
end

---Copies a nest with its metatables, and replaces each leaf by `visit(leaf, path)`. What appears twice is visited
---once, and stays shared.
---@param value any
---@param visit fun(leaf: any, path: string): any
---@return any
function nest.map(value, visit)
  local made = {}
  local function walk(item, path, depth)
    if made[item] then return made[item] end
    if type(item) ~= "table" then
      local result = visit(item, path)
      if is_array(item) then made[item] = result end
      return result
    end
    local copy = {}
    made[item] = copy
    for _, key in ipairs(sorted_keys(item, depth)) do
      local step = type(key) == "string" and (path == "" and key or "." .. key) or "[" .. tostring(key) .. "]"
      copy[key] = walk(rawget(item, key), path .. step, depth + 1)
    end
    local metatable = getmetatable(item)
    return setmetatable(copy, type(metatable) == "table" and metatable or nil)
  end
  return walk(value, "", 1)
end

---@class gpufunc.Member
---@field dtype string
---@field shape integer[]
---@field size integer
---@field device string

---@class gpufunc.Bundle
---@field dtype string
---@field device string
---@field size integer
---@field members gpufunc.Member[]

---Groups arrays, or their descriptions, by dtype.
---@param arrays gpufunc.Member[]
---@return gpufunc.Bundle[]
function nest.bundles(arrays)
  local bundles, by_dtype = {}, {}
  for _, array in ipairs(arrays) do
    local dtype = array.dtype
    if not by_dtype[dtype] then
      by_dtype[dtype] = { dtype = dtype, device = array.device, size = 0, members = {} }
      bundles[#bundles + 1] = by_dtype[dtype]
    end
    table.insert(by_dtype[dtype].members, array)
    by_dtype[dtype].size = by_dtype[dtype].size + array.size
  end
  return bundles
end

---@param bundle gpufunc.Bundle of arrays
---@return gpufunc.Array
function nest.pack(bundle)
  local members = bundle.members --[=[@as gpufunc.Array[]]=]
  if #members == 1 then return transport.sendable(members[1]) end
  local pieces = {}
  for i, array in ipairs(members) do
    pieces[i] = (array.device == bundle.device and array or array:to(bundle.device)):reshape({ array.size })
  end
  return transport.sendable(gpu.concat(pieces, 1))
end

---Sets `results[member]` to each member's piece of a packed array.
---@param bundle gpufunc.Bundle
---@param packed gpufunc.Array
---@param results table
function nest.unpack(bundle, packed, results)
  local before = 0
  for _, member in ipairs(bundle.members) do
    local piece = (#bundle.members == 1 and packed or packed:slice(1, before + 1, before + member.size))
      :reshape(member.shape)
    results[member], before = piece.device == member.device and piece or piece:to(member.device), before + member.size
  end
end

---Whether this is a uint64_t from 2^63 on, which only LuaJIT has.
---@param value any
---@return boolean
function nest.is_huge(value) return math.type(value) == "integer" and value > 0 and value >> 63 == 1 end

local FORMATS = { i = "j", u = "j", f = "n", s = "s8", o = "s1", r = "j" }

---Writes all of a value but its arrays' elements. A tag starts each item: see `nest.decode`.
---@param value any
---@return string, gpufunc.Array[]
function nest.encode(value)
  local parts, arrays, numbers, count = {}, {}, {}, 0
  local function put(tag, item) parts[#parts + 1] = FORMATS[tag] and tag .. string.pack(FORMATS[tag], item) or tag end
  local function walk(item, depth)
    local kind = math.type(item) or type(item)
    if item == nil or kind == "boolean" then return put(item == nil and "-" or item and "1" or "0") end
    if nest.is_huge(item) then return put("u", item) end
    if kind == "integer" or kind == "float" or kind == "string" then return put(kind:sub(1, 1), item) end
    if kind ~= "table" and not is_array(item) then return put("o", kind) end
    if numbers[item] then return put("r", numbers[item]) end
    count = count + 1
    numbers[item] = count
    if kind ~= "table" then
      arrays[#arrays + 1] = item
      put("a" .. string.pack("s1B" .. ("j"):rep(item.ndim), item.dtype, item.ndim, table.unpack(item.shape)))
      return
    end
    put(getmetatable(item) == Complex and "c" or "t")
    for _, key in ipairs(sorted_keys(item, depth)) do
      walk(key, depth)
      walk(rawget(item, key), depth + 1)
    end
    put("-")
  end
  walk(value, 1)
  return table.concat(parts), arrays
end

---Rebuilds a value. Metatables, devices and functions cannot be sent, so they come from the same places in `own`.
---@param text string
---@param own any
---@param device string for the arrays that `own` lacks
---@param receive fun(members: gpufunc.Member[]): table gives the array for each member
---@return any value
---@return string? the type of something that neither the text nor `own` has
function nest.decode(text, own, device, receive)
  local at, objects, members, places, lacking = 1, {}, {}, {}, nil
  local function take(format)
    local item
    item, at = string.unpack(format, text, at)
    return item
  end
  local function read(like)
    local tag = take("c1")
    if tag == "-" then return nil end
    if tag == "0" or tag == "1" then return tag == "1" end
    if tag == "r" then return objects[take("j")] end
    if tag == "o" then
      local kind = take("s1")
      if type(like) ~= kind then lacking = kind end
      return like
    end
    if tag == "u" then return gpu.frombytes(take("c8"), {}, { dtype = "u64", device = "cpu" }):item() end
    if FORMATS[tag] then return take(FORMATS[tag]) end
    local object = {}
    objects[#objects + 1] = object
    if tag == "a" then
      object.dtype, object.shape, object.size = take("s1"), {}, 1
      for axis = 1, take("B") do
        object.shape[axis] = take("j")
        object.size = object.size * object.shape[axis]
      end
      object.device, members[#members + 1], places[object] = is_array(like) and like.device or device, object, {}
      return object
    end
    if type(like) ~= "table" then like = {} end
    for key in function() return read() end do
      object[key] = read(rawget(like, key))
      if places[object[key]] then table.insert(places[object[key]], { object, key }) end
    end
    local metatable = tag == "c" and Complex or getmetatable(like)
    return setmetatable(object, type(metatable) == "table" and metatable or nil)
  end
  local value = read(own)
  local arrays = receive(members)
  for member, holders in next, places do
    for _, holder in ipairs(holders) do rawset(holder[1], holder[2], arrays[member]) end
  end
  return arrays[value] or value, lacking
end

return nest
