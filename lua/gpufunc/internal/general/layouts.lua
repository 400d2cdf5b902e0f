-- The host's side of results.lua: reads an element's description of its results, merges it with what is known, and
-- builds the call's results from the arrays.
local _, helpers = ...

local RANKS = helpers.import("results").RANKS

local layouts = {}

local CONSTANTS = {
  ["nil"] = function() return nil end,
  boolean = function(text) return text == "true" end,
  integer = tonumber,
  float = function(text) return (string.unpack("d", text)) end,
  string = tostring,
}

---@param text string
---@param objects table<integer, any> what the image's objects stand for
---@return gpufunc.Layout[]
function layouts.read(text, objects)
  local at, list = 1, {}
  local function read_constant()
    local kind, length, start = string.match(text, "^(%a+) (%d+) ()", at)
    local body = string.sub(text, start, start + length - 1)
    at = start + #body
    if kind == "object" then return objects[tonumber(body)], kind end
    return CONSTANTS[kind] and CONSTANTS[kind](body), kind
  end
  local function read_layout()
    local layout = {}
    layout.kind, at = string.match(text, "^(%a+) ()", at)
    if layout.kind == "constant" or layout.kind == "record" then layout.value = read_constant() end
    if layout.kind ~= "record" then return layout end
    layout.keys, layout.fields = {}, {}
    while true do
      local key, kind = read_constant()
      if kind == "end" then return layout end
      layout.keys[#layout.keys + 1], layout.fields[#layout.keys + 1] = key, read_layout()
    end
  end
  while at <= #text do list[#list + 1] = read_layout() end
  return list
end

local NAMES = { integer = "number", unsigned = "number", float = "number", complex = "number", record = "table",
  constant = "captured value" }

---@param known gpufunc.Layout
---@param found gpufunc.Layout
---@return string? how they differ, if they cannot be merged
local function merge(known, found)
  if RANKS[known.kind] and RANKS[found.kind] then
    known.is_mixed = known.is_mixed or known.kind ~= found.kind
    if RANKS[found.kind] > RANKS[known.kind] then known.kind = found.kind end
    return nil
  elseif known.kind ~= found.kind then
    local first, second = NAMES[known.kind] or known.kind, NAMES[found.kind] or found.kind
    if second < first then first, second = second, first end
    return "that is sometimes a " .. first .. " and sometimes a " .. second
  elseif not rawequal(known.value, found.value) then
    return known.keys and "whose metatable depends on data" or "with a captured value that data chooses"
  end
  local fields = {}
  for i, key in ipairs(found.keys or {}) do fields[key] = found.fields[i] end
  for i, key in ipairs(known.keys or {}) do
    if not fields[key] or #known.keys ~= #found.keys then break end
    local difference = merge(known.fields[i], fields[key])
    if difference then return difference end
    fields[key] = nil
  end
  if next(fields) ~= nil or known.keys and #known.keys ~= #found.keys then
    return "that is nil in a field for some elements, which an array cannot hold"
  end
end

---Widens the known layouts to take the found ones too.
---@param known gpufunc.Layout[]
---@param found gpufunc.Layout[]
---@return string? how they differ, if that is not possible
function layouts.merge(known, found)
  if #known ~= #found then return "that is nil for some elements, which an array cannot hold" end
  for i, layout in ipairs(known) do
    local difference = merge(layout, found[i])
    if difference then return difference end
  end
end

---@param list gpufunc.Layout[]
---@param leaves gpufunc.Layout[]?
---@return gpufunc.Layout[] those that need an array
function layouts.leaves(list, leaves)
  leaves = leaves or {}
  for _, layout in ipairs(list) do
    if layout.fields then
      layouts.leaves(layout.fields, leaves) elseif layout.kind ~= "constant" then leaves[#leaves + 1] = layout
    end
  end
  return leaves
end

---@param layout gpufunc.Layout
---@param arrays table<gpufunc.Layout, any>
---@return any
function layouts.result(layout, arrays)
  if not layout.fields then return arrays[layout] or layout.value end
  local record = {}
  for i, key in ipairs(layout.keys) do record[key] = layouts.result(layout.fields[i], arrays) end
  return setmetatable(record, layout.value)
end

---A copy that has no arrays, and that merging may change.
---@param list gpufunc.Layout[]
---@return gpufunc.Layout[]
function layouts.copy(list)
  local copy = {}
  for i, layout in ipairs(list) do
    copy[i] = { kind = layout.kind, is_mixed = layout.is_mixed, value = layout.value, keys = layout.keys,
      fields = layout.fields and layouts.copy(layout.fields) }
  end
  return copy
end

return layouts
