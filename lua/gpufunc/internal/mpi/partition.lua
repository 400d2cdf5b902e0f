-- The geometry of a grid that is split over ranks. Coordinates are the whole grid's, as kernels get them.
-- A rank owns its interior, and the outer ghosts that lie straight beyond it.
local _, helpers = ...

local team = helpers.import("mpi.team")

---@alias gpufunc.Box {first: integer[], shape: integer[]}

---@class gpufunc.Partition
---@field shape integer[]
---@field ghost integer
---@field periodic boolean[]
---@field split integer[] the number of parts along each axis
---@field place integer[] this rank's index among them
---@field plans table<string, any>? for exchanging ghosts
local Partition = {}
Partition.__index = Partition

---@param shape integer[]
---@return integer
function Partition.volume(shape)
  local product = 1
  for _, extent in ipairs(shape) do product = product * extent end
  return product
end

---Finds the split with the fewest ghosts. Those of the last axis count twice, since they are not contiguous.
---@param shape integer[]
---@param axis integer
---@param ranks integer
---@return integer[]? split, number cost
local function best_split(shape, axis, ranks)
  if axis > #shape then return ranks == 1 and {} or nil, 0 end
  local best, least = nil, math.huge
  for parts = math.min(ranks, shape[axis]), 1, -1 do
    if ranks % parts == 0 then
      local rest, cost = best_split(shape, axis + 1, ranks // parts)
      cost = cost + (parts - 1) / shape[axis] * (axis == #shape and 2 or 1)
      if rest and cost < least * (1 - 1e-9) then best, least = { parts, table.unpack(rest) }, cost end
    end
  end
  return best, least
end

---@param shape integer[]
---@param split any
---@return integer[]
function Partition.check_split(shape, split)
  if split == nil then
    return best_split(shape, 1, team.size) or team.fail("a grid of shape %s is too small to split over %d ranks",
      team.show_shape(shape), team.size) --[=[@as integer[]]=]
  end
  local parts = {}
  for axis = 1, type(split) == "table" and #split == #shape and #shape or 0 do
    local count = math.type(split[axis]) and math.tointeger(split[axis])
    parts[axis] = count and count >= 1 and count <= math.min(shape[axis], team.size) and count or 0
  end
  if #parts == 0 or Partition.volume(parts) ~= team.size then
    team.fail("the option 'split' must give each axis of %s a number of parts that it has the cells for, with a "
      .. "product of %d", team.show_shape(shape), team.size)
  end
  return parts
end

---@param shape integer[]
---@param ghost integer
---@param periodic boolean[]
---@param split integer[]
---@return gpufunc.Partition
function Partition.new(shape, ghost, periodic, split)
  local self = setmetatable({ shape = shape, ghost = ghost, periodic = periodic, split = split }, Partition)
  self.place = self:place_of(team.rank)
  return self
end

---@param rank integer
---@return integer[]
function Partition:place_of(rank)
  local place, rest = {}, rank - 1
  for axis = #self.shape, 1, -1 do
    place[axis], rest = rest % self.split[axis] + 1, rest // self.split[axis]
  end
  return place
end

---@param rank integer
---@return gpufunc.Box
function Partition:interior(rank)
  local box = { first = {}, shape = {} }
  for axis, index in ipairs(self:place_of(rank)) do
    local before, count = team.share(self.shape[axis], self.split[axis], index)
    box.first[axis], box.shape[axis] = self.ghost + before + 1, count
  end
  return box
end

---@return gpufunc.Box the cells that this rank owns
function Partition:owned()
  local box = self:interior(team.rank)
  for axis, index in ipairs(self.place) do
    local low, high = index == 1 and self.ghost or 0, index == self.split[axis] and self.ghost or 0
    box.first[axis], box.shape[axis] = box.first[axis] - low, box.shape[axis] + low + high
  end
  return box
end

---Whether ghosts wrap around along an axis by messages. A rank wraps an axis that is not split by itself.
---@param axis integer
---@param wraps boolean
---@return boolean
function Partition:wraps_along(axis, wraps) return wraps and self.periodic[axis] and self.split[axis] > 1 end

---@param wraps boolean whether the periodic ghosts are filled too
---@return integer a mask of the sides whose ghosts come in messages, with two bits for each axis
function Partition:sides(wraps)
  local mask = 0
  for axis, index in ipairs(self.place) do
    local both = self:wraps_along(axis, wraps)
    mask = mask | (((both or index > 1) and 1 or 0) | ((both or index < self.split[axis]) and 2 or 0)) << 2 * axis - 2
  end
  return mask
end

---Splits the interior into the box that needs no ghosts from some sides, and the boxes around it.
---@param sides integer
---@return gpufunc.Box? inner, gpufunc.Box[] shell
function Partition:peel(sides)
  local rest, shell = self:interior(team.rank), {}
  for bit = 0, 2 * #self.shape - 1 do
    local axis = bit // 2 + 1
    if sides >> bit & 1 == 1 then
      if rest.shape[axis] <= self.ghost then return nil, { self:interior(team.rank) } end
      local slab = { first = { table.unpack(rest.first) }, shape = { table.unpack(rest.shape) } }
      slab.shape[axis], rest.shape[axis], shell[#shell + 1] = self.ghost, rest.shape[axis] - self.ghost, slab
      if bit % 2 == 0 then
        rest.first[axis] = rest.first[axis] + self.ghost
      else
        slab.first[axis] = rest.first[axis] + rest.shape[axis]
      end
    end
  end
  return rest, shell
end

---@param axis integer
---@param coordinate integer
---@return integer the index of the part that owns it
function Partition:owner(axis, coordinate)
  local extent, parts = self.shape[axis], self.split[axis]
  local cell = math.min(math.max(coordinate - self.ghost - 1, 0), extent - 1)
  local each, extra = extent // parts, extent % parts
  return math.max(cell // (each + 1), (cell - extra) // each) + 1
end

---A run of cells along an axis, which one part takes from another.
---@alias gpufunc.Segment {receiver: integer, sender: integer, to: integer, from: integer, count: integer}

---Says where each cell of each part, ghosts included, comes from along an axis.
---@param axis integer
---@param wraps boolean
---@return gpufunc.Segment[]
function Partition:segments(axis, wraps)
  local extent, ghost, segments = self.shape[axis], self.ghost, {}
  local function add(receiver, to, count)
    local from = self:wraps_along(axis, wraps) and (to - ghost - 1) % extent + ghost + 1 or to
    local sender, last = self:owner(axis, from), segments[#segments]
    if last and last.receiver == receiver and last.sender == sender and last.from + last.count == from then
      last.count = last.count + count
    else
      segments[#segments + 1] = { receiver = receiver, sender = sender, to = to, from = from, count = count }
    end
  end
  for receiver = 1, self.split[axis] do
    local before, count = team.share(extent, self.split[axis], receiver)
    for layer = 1, ghost do add(receiver, before + layer, 1) end
    add(receiver, before + ghost + 1, count)
    for layer = 1, ghost do add(receiver, before + ghost + count + layer, 1) end
  end
  return segments
end

---The boxes of ghosts that this rank receives, or of its cells that it sends. Both ends list them in one order.
---@param wraps boolean
---@param is_sent boolean
---@return table<integer, gpufunc.Box[]> by the other rank
function Partition:boxes(wraps, is_sent)
  local own, other, coordinate = "receiver", "sender", "to"
  if is_sent then own, other, coordinate = other, own, "from" end
  local found, first, shape, segments = {}, {}, {}, {}
  for axis = 1, #self.shape do segments[axis] = self:segments(axis, wraps) end
  local function extend(axis, peer, moves)
    if axis > #self.shape then
      if not moves then return end
      found[peer + 1] = found[peer + 1] or {}
      return table.insert(found[peer + 1], { first = { table.unpack(first) }, shape = { table.unpack(shape) } })
    end
    for _, segment in ipairs(segments[axis]) do
      if segment[own] == self.place[axis] then
        first[axis], shape[axis] = segment[coordinate], segment.count
        extend(axis + 1, peer * self.split[axis] + segment[other] - 1,
          moves or segment.sender ~= segment.receiver or segment.to ~= segment.from)
      end
    end
  end
  extend(1, 0, false)
  return found
end

---A view of a box, in an array whose last axes start at the coordinates `first`.
---@param array gpufunc.Array
---@param first integer[]
---@param box gpufunc.Box
---@return gpufunc.Array
function Partition.cut(array, first, box)
  for axis = 1, #first do
    local start = box.first[axis] - first[axis] + 1
    array = array:slice(axis - #first - 1, start, start + box.shape[axis] - 1)
  end
  return array
end

---@return integer[] the coordinates of the first element of this rank's arrays
function Partition:corner()
  local first = self:interior(team.rank).first
  for axis = 1, #first do first[axis] = first[axis] - self.ghost end
  return first
end

return Partition
