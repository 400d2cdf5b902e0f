-- Programs that only general code can run, each a function of one integer.

---Breadth-first search of a random-looking graph of states, with a set of those seen.
---@param seed integer
---@return integer
local function search(seed)
  local start = seed * 7919 % 100003
  local seen, queue, head = { [start] = 0 }, { start }, 1
  while head <= 40 and queue[head] do
    local state = queue[head]
    for move = 1, 3 do
      local following = (state * (2 * move + 1) + move) % 100003
      if not seen[following] then seen[following], queue[#queue + 1] = seen[state] + 1, following end
    end
    head = head + 1
  end
  return #queue + seen[queue[#queue]]
end

---@param node table?
---@param key string
---@return table
local function insert(node, key)
  if not node then return { key = key, count = 1 } end
  if key < node.key then
    node.left = insert(node.left, key)
  elseif key > node.key then
    node.right = insert(node.right, key)
  else
    node.count = node.count + 1
  end
  return node
end

---@param node table?
---@return integer
local function weight(node) return node and node.count + 2 * math.max(weight(node.left), weight(node.right)) or 0 end

---A binary search tree of 40 words.
---@param seed integer
---@return integer
local function tree(seed)
  local root
  for _ = 1, 40 do
    seed = (seed * 1103515245 + 12345) % 2147483648
    root = insert(root, "w" .. (seed >> 16) % 500)
  end
  return weight(root)
end

---@param text string
---@param at integer
---@return any value, integer next
local function parse(text, at)
  at = text:find("%S", at) or error("the text ends early")
  local first = text:sub(at, at)
  if first == "{" or first == "[" then
    local items = {}
    repeat
      local value
      value, at = parse(text, at + 1)
      if first == "[" then
        items[#items + 1] = value else items[value], at = parse(text, text:find(":", at, true) + 1)
      end
      at = text:find("%S", at)
    until text:sub(at, at) ~= ","
    return items, at + 1
  elseif first == '"' then
    return text:match('^"([^"]*)"()', at)
  end
  local word, after = text:match("^([%w.+-]+)()", at)
  return word == "true" or word ~= "false" and tonumber(word), after
end

---Parses a JSON document that is made from the seed.
---@param seed integer
---@return integer
local function json(seed)
  local text = '{"id": ' .. seed .. ', "name": "user' .. seed % 1000 .. '", "active": true, "scores": [' .. seed % 7
    .. ", " .. seed % 101 .. ', 12.5, 40], "address": {"street": "' .. seed % 90 .. ' Long Acre Lane", "zip": 10115}}'
  local record = parse(text, 1)
  return record.id + #record.name + record.scores[2] + #record.address.street
end

return { search = search, tree = tree, json = json }
