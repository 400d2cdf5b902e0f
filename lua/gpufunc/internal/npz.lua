-- Converts between a nest of tables of arrays and the flat names of a .npz file, such as "layers/2/bias".
-- On failure, both functions return nil and the reason.

local MAX_DEPTH = 100
local MAX_ARRAYS = 1 << 20
local MAX_NAME_BYTES = 65535 - #".npy"

---@param name string
---@return string
local function quoted(name) return '"' .. string.sub(name, 1, 200) .. '"' end

---Whether a name is how an integer from 0 up is written.
---@param name string
---@return boolean
local function is_numeral(name) return name == "0" or string.find(name, "^[1-9]%d*$") ~= nil end

---How many of a table's names load as integers. The numerals do if they are exactly 1 to n; otherwise none does.
---@param names table<string, any>
---@return integer
local function list_length(names)
  local count = 0
  for name in next, names do
    if is_numeral(name) then count = count + 1 end
  end
  for i = 1, count do
    if names[tostring(i)] == nil then return 0 end
  end
  return count
end

---Lists a table's keys: the integers in order, and then the strings, sorted. Each must load back as itself.
---@param node table
---@return (string|integer)[]? keys
---@return string? reason completes a sentence about the table
local function keys_of(node)
  local keys, names = {}, {}
  for key in next, node do
    local kind = type(key)
    if kind ~= "string" and (kind ~= "number" or math.type(key) ~= "integer") then
      return nil, "has a key that is neither a string nor an integer: " .. (kind == "number" and key or "a " .. kind)
    end
    local name = kind == "string" and key or ("%d"):format(key)
    if names[name] then return nil, "has both the integer " .. name .. " and the string " .. quoted(name) end
    if string.find(name, "/", 1, true) then
      return nil, "has the key " .. quoted(name) .. ', whose "/" would load as a nested table'
    end
    if string.find(name, "\0", 1, true) then return nil, "has a key with a zero byte" end
    keys[#keys + 1], names[name] = key, true
  end
  if #keys == 0 then return nil, "is empty, and a .npz file holds only arrays" end
  table.sort(keys, function(a, b)
    if type(a) == type(b) then return a < b end
    return type(a) == "number"
  end)
  local length = list_length(names)
  for _, key in ipairs(keys) do
    if type(key) == "string" then
      if length > 0 and is_numeral(key) then
        return nil, "has the string " .. quoted(key) .. " as a key, which would load as the integer " .. key
      end
    elseif key < 1 or key > length then
      return nil, "has the integer " .. key .. " as a key, which would load as a string: number the keys 1 to n"
    end
  end
  return keys
end

---@param root table
---@param is_array fun(value: any): boolean
---@return string[]? names with ".npy" at their ends
---@return gpufunc.Array[]|string arrays
local function flatten(root, is_array)
  local names, arrays, ancestors = {}, {}, {}

  ---@param value any
  ---@param name string? nil for the root
  ---@param depth integer
  ---@return string? reason
  local function visit(value, name, depth)
    local subject = name and quoted(name) or "the table"
    if name and #name > MAX_NAME_BYTES then return subject .. " has over " .. MAX_NAME_BYTES .. " bytes" end
    if is_array(value) then
      if #names == MAX_ARRAYS then return "the table has more than " .. MAX_ARRAYS .. " arrays" end
      names[#names + 1], arrays[#arrays + 1] = name .. ".npy", value
      return nil
    end
    if type(value) ~= "table" then return subject .. " is a " .. type(value) .. ", not an array or a table" end
    if ancestors[value] then return subject .. " refers back to " .. ancestors[value] .. ", which makes a cycle" end
    if depth == MAX_DEPTH then return subject .. " is nested more than " .. MAX_DEPTH .. " deep" end
    local keys, reason = keys_of(value)
    if not keys then return subject .. " " .. reason end
    ancestors[value] = subject
    for _, key in ipairs(keys) do
      reason = visit(value[key], (name and name .. "/" or "") .. key, depth + 1)
      if reason then return reason end
    end
    ancestors[value] = nil
  end

  local reason = visit(root, nil, 0)
  if reason then return nil, reason end
  return names, arrays
end

---@param names string[]
---@param arrays gpufunc.Array[]
---@return table? root
---@return string? reason
local function rebuild(names, arrays)
  local root = {}
  local nodes = { root }
  for i, member in ipairs(names) do
    local name = string.gsub(member, "%.npy$", "")
    local node, start, depth = root, 1, 1
    for key in string.gmatch(name, "([^/]*)/") do
      depth, start = depth + 1, start + #key + 1
      if depth > MAX_DEPTH then return nil, quoted(name) .. " is nested more than " .. MAX_DEPTH .. " deep" end
      if node[key] == nil then
        node[key] = {}
        nodes[#nodes + 1] = node[key]
      end
      node = node[key]
      if type(node) ~= "table" then
        return nil, quoted(string.sub(name, 1, start - 2)) .. " names both an array and a table"
      end
    end
    local key = string.sub(name, start)
    if type(node[key]) == "table" then return nil, quoted(name) .. " names both an array and a table" end
    if node[key] then return nil, quoted(name) .. " names two arrays" end
    node[key] = arrays[i]
  end
  for _, node in ipairs(nodes) do
    for i = 1, list_length(node) do
      node[i], node[tostring(i)] = node[tostring(i)], nil
    end
  end
  return root
end

return { flatten = flatten, rebuild = rebuild }
