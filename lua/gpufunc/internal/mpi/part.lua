-- What a grid does differently when it is split over ranks. lua/gpufunc/grid.lua checks the arguments.
local gpu, helpers = ...

local team, Partition = helpers.import("mpi.team"), helpers.import("mpi.partition")
local ghosts, rims, world = helpers.import("mpi.ghosts"), helpers.import("mpi.rims"), helpers.import("mpi.world")
local transport, storage = helpers.import("mpi.transport"), helpers.import("mpi.storage")
local show_shape = team.show_shape

---@class gpufunc.Part
---@field partition gpufunc.Partition
---@field box gpufunc.Box this rank's interior
---@field steps integer[] between the positions of cells in a launch over the whole interior
---@field name string for signatures
---@field peeled table<integer, any[]> what Partition:peel gives, by sides
---@field lists table<gpufunc.Array, table> this rank's share of lists of cells
local Part = {}
Part.__index = Part

local HAS_ONLY_DOUBLES = math.type(1.0) == "integer"

local grid_count = 0

---@param shape integer[]
---@param ghost integer
---@param periodic boolean[]
---@param split any
---@return gpufunc.Part
function Part.new(shape, ghost, periodic, split)
  split = team.prepare(function()
    local parts, flags = Partition.check_split(shape, split), {}
    for axis, is_periodic in ipairs(periodic) do flags[axis] = tostring(is_periodic) end
    return ("grid.new\nshape %s\nghost %d\nperiodic %s\nsplit %s"):format(show_shape(shape), ghost, show_shape(flags),
      show_shape(parts)), parts
  end)
  local partition, steps = Partition.new(shape, ghost, periodic, split), {}
  for axis = 1, #shape do steps[axis] = Partition.volume({ table.unpack(shape, axis + 1) }) end
  grid_count = grid_count + 1
  return storage.conceal(setmetatable({ partition = partition, box = partition:interior(team.rank), steps = steps,
    name = " of grid " .. grid_count, peeled = {}, lists = setmetatable({}, { __mode = "k" }) }, Part))
end

---@param name string
---@param array gpufunc.Array
---@return string
function Part:describe(name, array)
  return ("%s\n%q, %s with %s"):format(self.name, name, array.dtype,
    array.ndim > #self.steps and #array .. " components" or "no components")
end

---@param name string
---@param make fun(): gpufunc.Array
---@return gpufunc.Array
function Part:add(name, make)
  local array = team.prepare(function()
    local made = make()
    return "g:add" .. self:describe(name, made), made
  end)
  ghosts.add(array, self.partition)
  return array
end

---Takes over the fields of an adapted grid. Those that adapting did not copy stay the old grid's, so this does.
---@param arrays table<string, gpufunc.Array>
function Part:adopt(arrays)
  local names = {}
  for name in next, arrays do names[#names + 1] = name end
  table.sort(names)
  for _, name in ipairs(names) do
    local array = arrays[name]
    arrays[name] = self:add(name, function() return storage.id_of(array) and array:copy() or array end)
  end
end

---@param arrays table<any, gpufunc.Array>
---@param wrap fun(array: gpufunc.Array, periodic: boolean[]) fills the periodic ghosts that need no message
function Part:sync(arrays, wrap)
  local partition, ids, unsplit, wraps = self.partition, {}, {}, false
  team.settle()
  for axis, is_periodic in ipairs(partition.periodic) do
    unsplit[axis], wraps = is_periodic and partition.split[axis] == 1, wraps or partition:wraps_along(axis, true)
  end
  for _, array in next, arrays do ids[#ids + 1] = ghosts.field_of(array).id end
  table.sort(ids)
  local is_ok, problem = pcall(function()
    for _, array in next, arrays do wrap(array, unsplit) end
  end)
  ghosts.agree(is_ok, problem or ("g:sync%s\nfields %s"):format(self.name, table.concat(ids, ", ")))
  for _, array in next, wraps and arrays or {} do
    local field = ghosts.field_of(array)
    field.is_stale, field.wraps = true, true
  end
  ghosts.refresh(partition)
end

-- Launches --------------------------------------------------------------------------------------------------------

---The state of one call of g:run or g:run_at.
---@alias gpufunc.Run {kernel: gpufunc.Kernel, warn: function, copies: table, has_drawn: boolean, problem: any}

---@param kernel gpufunc.Kernel
---@return gpufunc.Run
function Part:begin(kernel)
  local copies = {}
  local function warn(id)
    local named = id and ghosts.by_id[id]
    if id then return named and named.array and rims.remember(copies, named) end
    for _, field in next, ghosts.by_id do
      if field.partition == self.partition and storage.writes(field.array) then rims.remember(copies, field) end
    end
  end
  ghosts.refresh(self.partition)
  return { kernel = kernel, warn = warn, copies = copies, has_drawn = false }
end

---@param run gpufunc.Run
local function launch(run, ...)
  if run.problem == nil then run.has_drawn, run.problem = storage.launch(run.kernel, run.warn, run.has_drawn, ...) end
end

---@param run gpufunc.Run
---@param box gpufunc.Box
function Part:launch_box(run, box, ...)
  local first, steps, position = box.first, self.steps, 0
  for axis, step in ipairs(steps) do position = position + (first[axis] - self.partition.ghost - 1) * step end
  if #steps == 1 then return launch(run, box.shape, position, first[1], 1, ...) end
  if #steps == 2 then return launch(run, box.shape, position, first[1], steps[1], first[2], 1, ...) end
  launch(run, box.shape, position, first[1], steps[1], first[2], steps[2], first[3], 1, ...)
end

local HAS_DRAWN <const>, HAS_COPIES <const> = 1, 1 << 32

---@param run gpufunc.Run
local function conclude(run)
  local problem = run.problem or select(2, ghosts.written())
  -- An element's number counts within one of this rank's boxes, so it would only mislead.
  if type(problem) == "string" then problem = problem:gsub(" %(at element .*", "") end
  local counts = team.agree(problem == nil, problem or "a kernel", "sum",
    (run.has_drawn and HAS_DRAWN or 0) + (next(run.copies) and HAS_COPIES or 0))
  if counts % HAS_COPIES > 0 and not run.has_drawn then storage.skip_stream() end
  if counts >= HAS_COPIES then rims.return_changes(run.copies) end
end

---Computes the cells that need no ghosts from other ranks while those travel, and then the rest.
---@param kernel gpufunc.Kernel
function Part:run(kernel, ...)
  ghosts.agree(true, "g:run" .. self.name)
  local run = self:begin(kernel)
  if ghosts.in_transit and not ghosts.in_transit.overlaps then team.settle() end
  local sides = ghosts.in_transit and ghosts.in_transit.sides or 0
  self.peeled[sides] = self.peeled[sides] or { self.partition:peel(sides) }
  local inner, shell = self.peeled[sides][1], self.peeled[sides][2]
  if inner then
    if ghosts.in_transit then ghosts.lend() end
    self:launch_box(run, inner, ...)
  end
  team.settle()
  for _, box in ipairs(shell) do self:launch_box(run, box, ...) end
  conclude(run)
end

---The rows of a list that this rank owns, each with its position in the list. The ranks at the ends also take
---the cells that lie outside the grid.
---@param cells gpufunc.Array
---@return {writes: integer, signature: string, numbered: gpufunc.Array}
function Part:share_of(cells)
  local kept, partition = self.lists[cells], self.partition
  if kept and kept.writes == storage.writes(cells) then return kept end
  local is_float = HAS_ONLY_DOUBLES and cells.dtype:find("f")
  if not (is_float or cells.dtype:find("^[iu]")) then team.fail("the cells must be integers, got %s", cells.dtype) end
  local list, owned = cells:astype("i64"), partition:owned()
  if is_float and list:ne(cells):any() then team.fail("the cells must be integers, got a fraction") end
  local is_own = gpu.full({ #list }, true, { device = list.device })
  for axis, index in ipairs(partition.place) do
    local low = index == 1 and math.mininteger or owned.first[axis]
    local high = index == partition.split[axis] and math.maxinteger or owned.first[axis] + owned.shape[axis] - 1
    is_own = gpu.map(function(so_far, at) return so_far and at >= low and at <= high end, is_own, list:select(2, axis))
  end
  local rows = is_own:nonzero()
  local checksum = gpu.map(function(at, n) return (at * 0x9E3779B97F4A7C15 ~ n) * (2 * n + 1) end,
    list:reshape({ list.size }), gpu.arange(1, list.size, 1, { device = list.device })):sum()
  local numbered = gpu.concat({ list:take(rows, 1):eval(), (rows - 1):unsqueeze(2) }, 2):eval()
  kept = { writes = storage.writes(cells), numbered = numbered,
    signature = ("g:run_at%s\n%d cells, whose checksum is %x"):format(self.name, #list, checksum) }
  self.lists[cells] = kept
  return kept
end

---@param cells gpufunc.Array
---@param kernel gpufunc.Kernel
function Part:run_at(cells, kernel, ...)
  local is_ok, share = pcall(self.share_of, self, cells)
  ghosts.agree(is_ok, is_ok and share.signature or share)
  local run = self:begin(kernel)
  team.settle()
  launch(run, share.numbered, ...)
  conclude(run)
end

-- Whole fields ----------------------------------------------------------------------------------------------------

---Says whether a mask is this rank's part of one, as opposed to the whole grid's.
---@param mask gpufunc.Array
---@param fits_whole boolean
---@return gpufunc.Array? owned the cells of the mask that this rank owns
---@return integer[]? first their coordinates
function Part:share_of_mask(mask, fits_whole)
  local partition, padded = self.partition, {}
  for axis, extent in ipairs(self.box.shape) do padded[axis] = extent + 2 * partition.ghost end
  local given = show_shape(mask.shape)
  local is_inner, is_padded = given == show_shape(self.box.shape), given == show_shape(padded)
  local fits_part = team.agree(true, "g:cells" .. self.name, "min", (is_inner or is_padded) and 1 or 0) == 1
  fits_whole = team.agree(true, "g:cells" .. self.name, "min", fits_whole and not storage.id_of(mask) and 1 or 0) == 1
  if fits_part and fits_whole then
    team.fail("a mask of shape %s could be the whole interior or a rank's part of a field: pass a function", given)
  end
  if fits_whole then return nil end
  if not fits_part then
    team.fail("a mask must have the shape of the interior or of a field: whole, or each rank's part")
  end
  if is_inner then return mask, self.box.first end
  return Partition.cut(mask, partition:corner(), partition:owned()), partition:owned().first
end

---Joins the cells that each rank finds, in row-major order.
---@param find fun(): gpufunc.Array
---@return gpufunc.Array
function Part:join_cells(find)
  local cells = world:allgather(team.prepare(function() return "g:cells" .. self.name, find() end))
  local order = cells:select(2, 1)
  for axis = 2, #self.steps do
    order = order * (self.partition.shape[axis] + 2 * self.partition.ghost + 1) + cells:select(2, axis)
  end
  return cells:take(order:argsort(), 1):eval()
end

---@param interior gpufunc.Array
---@return integer[] corner from 0
---@return integer[] whole
function Part:place_of(interior)
  local corner, whole = {}, { table.unpack(self.partition.shape) }
  for axis, first in ipairs(self.box.first) do corner[axis] = first - self.partition.ghost - 1 end
  if interior.ndim > #whole then
    table.insert(corner, 1, 0)
    table.insert(whole, 1, #interior)
  end
  return corner, whole
end

---@param name string
---@param interior gpufunc.Array
---@return gpufunc.Array?
function Part:gather(name, interior)
  local joined <close> = world:gather(team.prepare(function()
    return "g:gather" .. self:describe(name, interior), transport.sendable(interior):reshape({ interior.size })
  end))
  if not joined then return nil end
  local whole = gpu.empty(select(2, self:place_of(interior)), { dtype = joined.dtype, device = joined.device })
  local before, first = 0, self.partition:interior(1).first
  for rank = 1, team.size do
    local view = Partition.cut(whole, first, self.partition:interior(rank))
    view:assign(joined:slice(1, before + 1, before + view.size):reshape(view.shape))
    before = before + view.size
  end
  return whole
end

---@param name string
---@param interior gpufunc.Array
---@param op "sum"|"min"|"max"
---@return any
function Part:reduce(name, interior, op)
  local own = team.prepare(function() return "g:" .. op .. self:describe(name, interior), interior[op](interior) end)
  if interior.dtype ~= "u64" and (op == "sum" or interior.dtype ~= "bool") then return world:allreduce(own, op) end
  return world:allreduce(gpu.full({ 1 }, own, { dtype = interior.dtype, device = interior.device }), op)[1]
end

---@param name string
---@param interior gpufunc.Array
---@param path any
function Part:save(name, interior, path)
  team.prepare(function() return ("g:save to %q"):format(team.check_path(path)) .. self:describe(name, interior) end)
  team.save(path, interior, self:place_of(interior))
end

---@param interior gpufunc.Array
---@param path any
---@param check fun(shape: integer[]) raises if the file's shape is wrong
---@return gpufunc.Array
function Part:load(interior, path, check)
  return team.load(path, interior.device, function(shape)
    check(shape)
    return self:place_of(interior), interior.shape
  end)
end

return Part
