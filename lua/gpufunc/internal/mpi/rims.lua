-- A rank's rim is the outer ghosts that it holds but a neighbour owns. A wall's kernel may write them, as when it
-- stores diagonally. So the rim is copied before and after a launch that is not proven to leave it alone, and each
-- owner then takes the cells that changed.
local gpu, helpers = ...

local team, ghosts = helpers.import("mpi.team"), helpers.import("mpi.ghosts")
local transport = helpers.import("mpi.transport")

local rims = {}

---@class gpufunc.Rim
---@field held gpufunc.Array three indices for each cell of this rank's rim
---@field owned gpufunc.Array likewise for its cells in its neighbours' rims
---@field counts integer[][] a rank, and how many of each are shared with it

---Appends the indices of the outer ghosts within some boxes.
---@param indices integer[]
---@param partition gpufunc.Partition
---@param boxes gpufunc.Box[]?
---@return integer how many cells there are
local function list_outer(indices, partition, boxes)
  local corner, ghost, before, cell = partition:corner(), partition.ghost, #indices, { 1, 1, 1 }
  local function visit(box, axis, is_outer)
    if axis > #corner then return table.move(cell, 1, 3, #indices + 1, indices) end
    local at, last, extent = box.first[axis], box.first[axis] + box.shape[axis] - 1, partition.shape[axis]
    while at <= last do
      local is_ghost = at <= ghost or at > ghost + extent
      if is_outer or is_ghost or axis < #corner then
        cell[3 - #corner + axis] = at - corner[axis] + 1
        visit(box, axis + 1, is_outer or is_ghost)
        at = at + 1
      else
        at = ghost + extent + 1
      end
    end
  end
  for _, box in ipairs(boxes or {}) do visit(box, 1, false) end
  return (#indices - before) // 3
end

---@type table<gpufunc.Partition, gpufunc.Rim>
local known = setmetatable({}, { __mode = "k" })

---@param field gpufunc.Field
---@return gpufunc.Rim
local function rim_of(field)
  local partition = field.partition
  if known[partition] then return known[partition] end
  local received, sent, held, owned, counts = partition:boxes(false, false), partition:boxes(false, true), {}, {}, {}
  for peer = 1, team.size do
    if received[peer] or sent[peer] then
      counts[#counts + 1] = { peer, list_outer(held, partition, received[peer]),
        list_outer(owned, partition, sent[peer]) }
    end
  end
  local function upload(indices)
    return gpu.array(indices, { dtype = "i64", device = field.array.device }):reshape({ #indices // 3, 3 })
  end
  known[partition] = { held = upload(held), owned = upload(owned), counts = counts }
  return known[partition]
end

---@param field gpufunc.Field
---@return gpufunc.Array with an axis of components, and three more
local function four_axes(field)
  local view = field.array
  if view.ndim == #field.partition.shape then view = view:unsqueeze(1) end
  while view.ndim < 4 do view = view:unsqueeze(2) end
  return view
end

local BEFORE <const>, AFTER <const> = 1, 2

local take = gpu.kernel(function(n, q, field, cells, values, when)
  values[n][q][when] = field[q][cells[n][1]][cells[n][2]][cells[n][3]]
end, { name = "grid rim" })

-- Bytes tell -0 from 0, and a NaN from a changed one.
local store_changed = gpu.kernel(function(n, q, field, cells, values, bytes, size)
  local has_changed = false
  for b = 1, size do has_changed = has_changed or bytes[n][q][BEFORE][b] ~= bytes[n][q][AFTER][b] end
  if has_changed then field[q][cells[n][1]][cells[n][2]][cells[n][3]] = values[n][q][AFTER] end
end, { name = "grid rim" })

---@param field gpufunc.Field
---@param values gpufunc.Array?
---@param when integer
---@return gpufunc.Array
local function copy_rim(field, values, when)
  local view, cells = four_axes(field), rim_of(field).held
  values = values or gpu.empty({ #cells, #view, 2 }, { dtype = view.dtype, device = view.device })
  take:launch({ #cells, #view }, view, cells, values, when)
  return values
end

---Copies a field's rim before a launch, unless it has none or the launch is denied it.
---@param copies table<integer, gpufunc.Array> by id
---@param field gpufunc.Field
function rims.remember(copies, field)
  if copies[field.id] or field.is_stale or #field.partition.shape == 1 or field.partition.ghost == 0 then return end
  copies[field.id] = copy_rim(field, nil, BEFORE)
end

---@param field gpufunc.Field
---@param values gpufunc.Array?
local function return_to_owners(field, values)
  local rim, view, routes, held, owned = rim_of(field), four_axes(field), {}, 0, 0
  values = copy_rim(field, values or copy_rim(field, nil, BEFORE), AFTER)
  for _, count in ipairs(rim.counts) do
    local sent, received = 2 * #view * count[2], 2 * #view * count[3]
    team.add_route(routes, count[1], held, sent, owned, received)
    held, owned = held + sent, owned + received
  end
  local size = transport.element_size(view.dtype)
  local received <close> = gpu.empty({ #rim.owned, #view, 2 }, { dtype = view.dtype, device = view.device })
  local bytes <close> = gpu.empty({ #rim.owned, #view, 2, size }, { dtype = "u8", device = view.device })
  team.transfer(values, received, routes)
  values:free()
  transport.copy_bytes(bytes, received)
  store_changed:launch({ #rim.owned, #view }, view, rim.owned, received, bytes, size)
end

---After a launch for which some rank copied a rim, gives the changes to their owners.
---@param copies table<integer, gpufunc.Array>
function rims.return_changes(copies)
  local ids = {}
  for id in next, copies do ids[#ids + 1] = id end
  table.sort(ids)
  if not select(2, transport.vote("", "same", table.concat(ids, " "))) then ids = ghosts.union(ids) end
  for _, id in ipairs(ids) do team.commit(return_to_owners, ghosts.by_id[id], copies[id]) end
end

return rims
