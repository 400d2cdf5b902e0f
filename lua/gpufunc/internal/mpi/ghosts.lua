-- Keeps the ghosts between ranks equal to the cells that they mirror. A field is stale once any rank has written it,
-- and a grid's stale fields travel together, in one message for each neighbour.
local gpu, helpers = ...

local team, Partition = helpers.import("mpi.team"), helpers.import("mpi.partition")
local transport, storage = helpers.import("mpi.transport"), helpers.import("mpi.storage")

local MAX_PLANS <const> = 16

---@class gpufunc.Field
---@field id integer the same on all ranks
---@field array gpufunc.Array nil once it is collected, which cannot happen while its grid is in use
---@field partition gpufunc.Partition
---@field seen integer? its count of writes when the ranks last agreed on which fields were written
---@field is_stale boolean?
---@field wraps boolean? whether its periodic ghosts are wanted too

local ghosts = {}

---@type table<gpufunc.Array, gpufunc.Field>
local fields = setmetatable({}, { __mode = "k" })
---@type table<integer, gpufunc.Field>
ghosts.by_id = setmetatable({}, { __mode = "v" })
local field_count = 0

---@param array gpufunc.Array
---@param partition gpufunc.Partition
function ghosts.add(array, partition)
  local whole, origin = {}, partition:corner()
  for axis, extent in ipairs(partition.shape) do
    whole[axis], origin[axis] = extent + 2 * partition.ghost, origin[axis] - 1
  end
  field_count = field_count + 1
  storage.mark(array, field_count, partition.ghost, whole, origin)
  -- A field holds its array weakly, since on LuaJIT a value that leads to its weak key keeps it for ever.
  local weak = setmetatable({ array = array }, { __mode = "v" })
  fields[array] = setmetatable({ id = field_count, partition = partition }, { __index = weak })
  ghosts.by_id[field_count] = fields[array]
end

---@param array gpufunc.Array
---@return gpufunc.Field
function ghosts.field_of(array) return fields[array] end

---The ids that any rank lists.
---@param ids integer[] in order
---@return integer[]
function ghosts.union(ids)
  local all, index = {}, 1
  while true do
    local _, least = transport.vote("", "min", ids[index] or math.maxinteger)
    if least == math.maxinteger then return all end
    all[#all + 1], index = least, ids[index] == least and index + 1 or index
  end
end

---Finds the fields that this rank has written since the ranks last agreed.
---@return integer[] ids
---@return any problem the first error that those writes met
function ghosts.written()
  local ids, problem = {}, nil
  for array, field in next, fields do
    local writes = storage.writes(array)
    if writes and writes ~= field.seen then
      local is_ok, message = pcall(storage.check_writes, array)
      ids[#ids + 1], problem = field.id, problem or not is_ok and message or nil
    end
  end
  table.sort(ids)
  return ids, problem
end

---Agrees on a call, and on which fields have become stale.
---@param is_ok boolean
---@param signature any or the error
function ghosts.agree(is_ok, signature)
  local ids, problem = ghosts.written()
  if problem then is_ok, signature = false, problem end
  if not team.agree(is_ok, signature, "same", table.concat(ids, " ")) then ids = ghosts.union(ids) end
  if #ids > 0 then team.settle() end
  for _, id in ipairs(ids) do
    local field = ghosts.by_id[id]
    if field then
      field.is_stale, field.seen = true, storage.writes(field.array)
      storage.withhold(field.array, field.partition:sides(false))
    end
  end
end

---One direction of a plan. Boxes are copied to or from a typed buffer. If the fields have several dtypes, each
---neighbour's range of each buffer is then copied to or from one message of bytes.
---@class gpufunc.Packing
---@field message gpufunc.Array
---@field copies gpufunc.Array[][] a view of a field, and its place in a buffer
---@field joins gpufunc.Array[][] a range of a buffer, and its place in the message
---@field ranges table<integer, integer[]> the offset and the count in the message, by rank

---@param partition gpufunc.Partition
---@param chosen gpufunc.Field[]
---@param is_sent boolean
---@return gpufunc.Packing
local function plan_packing(partition, chosen, is_sent)
  local corner, device, dtypes, sizes, boxes = partition:corner(), chosen[1].array.device, {}, {}, {}
  for _, field in ipairs(chosen) do
    local dtype, wraps = field.array.dtype, field.wraps == true
    if not sizes[dtype] then dtypes[#dtypes + 1], sizes[dtype] = dtype, 0 end
    boxes[wraps] = boxes[wraps] or partition:boxes(wraps, is_sent)
  end
  local copies, joins, ranges, length = {}, {}, {}, 0
  for peer = 1, team.size do
    local start = length
    for _, dtype in ipairs(dtypes) do
      local before = sizes[dtype]
      for _, field in ipairs(chosen) do
        for _, box in ipairs(field.array.dtype == dtype and boxes[field.wraps or false][peer] or {}) do
          local view = Partition.cut(field.array, corner, box)
          copies[#copies + 1], sizes[dtype] = { view, sizes[dtype] }, sizes[dtype] + view.size
        end
      end
      local count = (sizes[dtype] - before) * (#dtypes > 1 and transport.element_size(dtype) or 1)
      if count > 0 and #dtypes > 1 then joins[#joins + 1] = { dtype, before, sizes[dtype], length, count } end
      length = length + count
    end
    if length > start then ranges[peer] = { start, length - start } end
  end
  local buffers = {}
  for dtype, size in next, sizes do buffers[dtype] = gpu.empty(size, { dtype = dtype, device = device }) end
  local message = #dtypes > 1 and gpu.empty(length, { dtype = "u8", device = device }) or buffers[dtypes[1]]
  for _, copy in ipairs(copies) do
    local view, before = copy[1], copy[2]
    copy[2] = buffers[view.dtype]:slice(1, before + 1, before + view.size):reshape(view.shape)
  end
  for i, join in ipairs(joins) do
    local dtype, before, last, offset, count = table.unpack(join)
    joins[i] = { buffers[dtype]:slice(1, before + 1, last), message:slice(1, offset + 1, offset + count) }
  end
  return { message = message, copies = copies, joins = joins, ranges = ranges }
end

---@class gpufunc.Plan
---@field sent gpufunc.Packing
---@field received gpufunc.Packing
---@field routes integer[]
---@field sides integer
---@field overlaps boolean whether computing during the exchange pays: on a shared GPU it costs each rank a further turn
---@field fields gpufunc.Field[]
---@field partition gpufunc.Partition

---@param partition gpufunc.Partition
---@param chosen gpufunc.Field[]
---@return gpufunc.Plan
local function plan_for(partition, chosen)
  local key, wraps = "", false
  for _, field in ipairs(chosen) do
    key, wraps = key .. field.id .. (field.wraps and "w" or " "), wraps or field.wraps or false
  end
  local kept = partition.plans
  if kept and kept[key] then return kept[key] end
  if not kept or kept.count == MAX_PLANS then kept = { count = 0 } end
  local sent, received, routes = plan_packing(partition, chosen, true), plan_packing(partition, chosen, false), {}
  for peer = 1, team.size do
    local out, back = sent.ranges[peer] or { 0, 0 }, received.ranges[peer] or { 0, 0 }
    if out[2] + back[2] > 0 then team.add_route(routes, peer, out[1], out[2], back[1], back[2]) end
  end
  kept[key] = { sent = sent, received = received, routes = routes, sides = partition:sides(wraps), fields = chosen,
    partition = partition, overlaps = partition.ghost > 0 and not transport.is_shared(sent.message.device) }
  partition.plans, kept.count = kept, kept.count + 1
  return kept[key]
end

---The exchange that is under way.
---@type gpufunc.Plan?
ghosts.in_transit = nil

---Keeps its fields' arrays from being collected.
---@type gpufunc.Array[]?
ghosts.held = nil

---@param plan gpufunc.Plan
local function receive(plan)
  local unseen = {}
  for i, field in ipairs(plan.fields) do
    storage.withhold(field.array, 0)
    unseen[i] = (storage.writes(field.array) or 0) - field.seen
  end
  transport.finish()
  for _, join in ipairs(plan.received.joins) do transport.copy_bytes(join[1], join[2]) end
  for _, copy in ipairs(plan.received.copies) do copy[1]:assign(copy[2]) end
  for i, field in ipairs(plan.fields) do
    field.is_stale, field.wraps, field.seen = false, false, (storage.writes(field.array) or 0) - unseen[i]
  end
end

local function finish()
  local plan = ghosts.in_transit
  ghosts.in_transit, team.pending = nil, nil
  team.commit(receive, plan)
  ghosts.held = nil
end

storage.set_waiter(finish)

local function by_id(a, b) return a.id < b.id end

---@param partition gpufunc.Partition
local function send(partition)
  local chosen = {}
  for array, field in next, fields do
    if field.is_stale and field.partition == partition and storage.writes(array) then chosen[#chosen + 1] = field end
  end
  if #chosen == 0 then return end
  table.sort(chosen, by_id)
  local plan = plan_for(partition, chosen)
  for _, copy in ipairs(plan.sent.copies) do copy[2]:assign(copy[1]) end
  for _, join in ipairs(plan.sent.joins) do transport.copy_bytes(join[2], join[1]) end
  transport.post(plan.sent.message, plan.received.message, plan.routes)
  ghosts.held = {}
  for i, field in ipairs(chosen) do
    field.seen, ghosts.held[i] = storage.writes(field.array), field.array
    storage.withhold(field.array, partition:sides(field.wraps or false), true)
  end
  ghosts.in_transit, team.pending = plan, finish
end

---Starts to exchange the ghosts of a grid's stale fields, unless they are on their way. team.settle finishes that.
---@param partition gpufunc.Partition
function ghosts.refresh(partition)
  if ghosts.in_transit and ghosts.in_transit.partition == partition then return end
  team.settle()
  team.commit(send, partition)
end

---Lets a launch use the fields whose ghosts are on their way, although not those ghosts.
function ghosts.lend()
  for _, field in ipairs(ghosts.in_transit.fields) do
    storage.withhold(field.array, field.partition:sides(field.wraps or false))
  end
end

return ghosts
