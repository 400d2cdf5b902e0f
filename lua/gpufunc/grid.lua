-- Named fields with ghost layers; see docs/simulation.md.
local gpu = require("gpufunc")

local grid = {}

local unpack = rawget(table, "unpack") or rawget(_G, "unpack")

---@class gpufunc.Grid
---@field shape integer[] of the interior
---@field ghost integer the depth of the ghost layers
---@field periodic boolean[]
---@field device string
---@field first integer[] the coordinates of this rank's first interior cell
---@field package extents integer[] of this rank's interior
---@field package part gpufunc.Part? only if several ranks share the grid
---@field package split integer[]? likewise
---@field package contiguous boolean
---@field package fields table<string, gpufunc.Array>
local Grid = {}
local metatable = { __name = "gpufunc.grid", __index = Grid }

local MAX_AXES = 3
local MAX_COUNT = 2 ^ 56 -- as for an array's elements; sums of a few such counts cannot wrap
-- Stores that straddle cache lines cost a GPU a sixth of its bandwidth, so long rows are padded to
-- align their interiors. Both constants count elements.
local ROW_ALIGNMENT, LONG_ROW = 16, 512

local function fail(format, ...) error("gpufunc: " .. format:format(...), 0) end

---@param value any
---@return string
local function show(value)
  if type(value) == "string" then return ("%q"):format(value) end
  return type(value) == "table" and "a table" or type(value) == "userdata" and "a userdata" or tostring(value)
end

---@param shape integer[]
---@return string
local function show_shape(shape) return "{" .. table.concat(shape, ", ") .. "}" end

---@param value any
---@param name string the __name of a metatable
---@return boolean
local function is_a(value, name)
  local found = getmetatable(value)
  return type(found) == "table" and found.__name == name
end

---@param opts any
---@param ... string the names that it may have
---@return table
local function check_options(opts, ...)
  if opts == nil then return {} end
  if type(opts) ~= "table" then fail("the options must be a table, got %s", show(opts)) end
  for key in pairs(opts) do
    local known = false
    for i = 1, select("#", ...) do
      known = known or key == select(i, ...)
    end
    if not known then fail("unknown option %s: the options are %s", show(key), table.concat({ ... }, ", ")) end
  end
  return opts
end

---@param value any
---@param least integer
---@param what string
---@return integer
local function check_count(value, least, what)
  if type(value) == "cdata" then value = tonumber(value) or value end
  if type(value) ~= "number" or value % 1 ~= 0 or value < least or value > MAX_COUNT then
    fail("%s must be an integer from %d to 2^56, got %s", what, least, show(value))
  end
  return math.floor(value)
end

---@param value any
---@param name string
local function check_flag(value, name)
  if value ~= nil and type(value) ~= "boolean" then
    fail("the option '%s' must be a boolean, got %s", name, show(value))
  end
end

---@param periodic any
---@param axes integer
---@return boolean[]
local function check_periodic(periodic, axes)
  local is_list, list = type(periodic) == "table", {}
  if periodic == nil then periodic = false end
  for axis = 1, axes do
    if is_list then list[axis] = periodic[axis] else list[axis] = periodic end
    if type(list[axis]) ~= "boolean" or is_list and #periodic ~= axes then
      fail("the option 'periodic' must be a boolean, or a list with one for each of the grid's %d axes", axes)
    end
  end
  return list
end

---@param self any
local function check_self(self)
  if getmetatable(self) ~= metatable then fail("the value before the colon must be a grid, got %s", show(self)) end
end

---Extents with `layers` more at each end.
---@param extents integer[]
---@param layers integer
---@return integer[]
local function padded(extents, layers)
  local shape = {}
  for axis, extent in ipairs(extents) do
    shape[axis] = extent + 2 * layers
  end
  return shape
end

---Gives a grid this rank's part of it.
---@param self gpufunc.Grid
---@param split any
local function distribute(self, split)
  local part = require("gpufunc.internal.mpi.part").new(self.shape, self.ghost, self.periodic, split)
  self.part, self.split, self.extents = part, part.partition.split, part.box.shape
  self.first = { unpack(part.box.first) }
end

---@class gpufunc.GridOptions
---@field ghost integer?
---@field periodic boolean|boolean[]?
---@field device string?
---@field contiguous boolean?
---@field world gpufunc.World? splits the grid over its ranks
---@field split integer[]? the number of parts along each axis

---@param shape integer|integer[] of the interior
---@param opts gpufunc.GridOptions?
---@return gpufunc.Grid
function grid.new(shape, opts)
  opts = check_options(opts, "ghost", "periodic", "device", "contiguous", "world", "split")
  if type(shape) == "number" then shape = { shape } end
  if type(shape) ~= "table" or #shape < 1 or #shape > MAX_AXES then
    fail("a grid's shape must be a list of 1 to %d extents", MAX_AXES)
  end
  local extents = {}
  for axis = 1, #shape do
    extents[axis] = check_count(shape[axis], 1, "a grid's extent")
  end
  check_flag(opts.contiguous, "contiguous")
  local ghost = opts.ghost == nil and 1 or check_count(opts.ghost, 0, "the option 'ghost'")
  if opts.world ~= nil and not is_a(opts.world, "gpufunc.world") then
    fail("the option 'world' must be what mpi.world() gives, got %s", show(opts.world))
  end
  if opts.split ~= nil and not opts.world then fail("the option 'split' needs the option 'world'") end
  local self = setmetatable({
    shape = extents,
    extents = extents,
    first = { unpack({ ghost + 1, ghost + 1, ghost + 1 }, 1, #extents) },
    ghost = ghost,
    periodic = check_periodic(opts.periodic, #extents),
    device = gpu.empty(0, { device = opts.device }).device,
    fields = {},
  }, metatable)
  if opts.world then distribute(self, opts.split) end
  if opts.world and opts.world.size == 1 then self.part = nil end
  self.contiguous = opts.contiguous or self.extents[#extents] < LONG_ROW
  return self
end

---@param self gpufunc.Grid
---@param name any
---@param opts any
---@return gpufunc.Array
local function make_field(self, name, opts)
  opts = check_options(opts, "components", "dtype", "fill")
  if type(name) ~= "string" then fail("a field's name must be a string, got %s", show(name)) end
  if self.fields[name] then fail("the grid already has a field %q", name) end
  local shape, fill = padded(self.extents, self.ghost), opts.fill
  if opts.components ~= nil then table.insert(shape, 1, check_count(opts.components, 1, "the option 'components'")) end
  if fill == nil then fill = 0 end
  local dtype = opts.dtype or type(fill) == "number" and "f64" or nil
  local width, lead = shape[#shape], 0
  if not self.contiguous then
    lead = -self.ghost % ROW_ALIGNMENT
    shape[#shape] = lead + width + -(lead + width) % ROW_ALIGNMENT
  end
  local storage = gpu.full(shape, fill, { dtype = dtype, device = self.device })
  local field = storage:eval():slice(-1, lead + 1, lead + width)
  storage:free()
  return field
end

---Makes a field, and returns it.
---@param name string
---@param opts {components: integer?, dtype: string?, fill: any}?
---@return gpufunc.Array
function Grid:add(name, opts)
  check_self(self)
  local field = self.part and self.part:add(name, function() return make_field(self, name, opts) end)
    or make_field(self, name, opts)
  self.fields[name] = field
  return field
end

---The field with its ghosts, or this rank's part of it.
---@param name string
---@return gpufunc.Array
function Grid:field(name)
  check_self(self)
  return self.fields[name] or fail("the grid has no field %s", show(name))
end

---A view of the field without its ghosts.
---@param name string
---@return gpufunc.Array
function Grid:interior(name)
  local view = Grid.field(self, name)
  for axis, extent in ipairs(self.extents) do
    view = view:slice(axis - #self.shape - 1, self.ghost + 1, self.ghost + extent)
  end
  return view
end

---Exchanges the fields of two names, without moving data.
---@param first string
---@param second string
function Grid:swap(first, second)
  local a, b = Grid.field(self, first), Grid.field(self, second)
  if a.dtype ~= b.dtype or a.size ~= b.size or a.ndim ~= b.ndim then
    fail("cannot swap %q, %s of shape %s, with %q, %s of shape %s",
      first, a.dtype, show_shape(a.shape), second, b.dtype, show_shape(b.shape))
  end
  self.fields[first], self.fields[second] = b, a
end

local copy_layers = gpu.kernel(function(q, i, j, k, low, from_high, high, from_low)
  low[q][i][j][k], high[q][i][j][k] = from_high[q][i][j][k], from_low[q][i][j][k]
end, { name = "grid sync" })

---Fills the ghost layers of one axis. Each copy spans the whole of the other axes, which fills the corners.
---If there are more ghost layers than interior ones, they are filled in several rounds, outwards.
---@param field gpufunc.Array of four dimensions
---@param axis integer
---@param ghost integer
---@param extent integer
local function sync_axis(field, axis, ghost, extent)
  for done = 0, ghost - 1, extent do
    local depth = math.min(extent, ghost - done)
    local function layers(first) return field:slice(axis, first, first + depth - 1) end
    local low, high = ghost - done - depth + 1, ghost + extent + done + 1
    local target = layers(low)
    copy_layers:launch(target.shape, target, layers(low + extent), layers(high), layers(high - extent))
  end
end

---@param self gpufunc.Grid
---@param field gpufunc.Array
---@param periodic boolean[]
local function sync_field(self, field, periodic)
  for _ = field.ndim, MAX_AXES do
    field = field:unsqueeze(1)
  end
  for axis, extent in ipairs(self.shape) do
    if periodic[axis] then sync_axis(field, axis - #self.shape - 1, self.ghost, extent) end
  end
end

---Fills the ghosts along the periodic axes and between ranks, of the named fields or else of all.
---@param ... string
function Grid:sync(...)
  check_self(self)
  local fields = select("#", ...) > 0 and {} or self.fields
  for i = 1, select("#", ...) do
    fields[i] = self:field((select(i, ...)))
  end
  if self.part then
    return self.part:sync(fields, function(field, periodic) sync_field(self, field, periodic) end)
  end
  for _, field in pairs(fields) do
    sync_field(self, field, self.periodic)
  end
end

---@param kernel gpufunc.Kernel|gpufunc.Callable
---@return gpufunc.Kernel
local function as_kernel(kernel)
  if is_a(kernel, "gpufunc.kernel") then return kernel --[[@as gpufunc.Kernel]] end
  return gpu.kernel(kernel --[[@as gpufunc.Callable]])
end

---Calls kernel(i, j, ..., operands) for every cell of the interior.
---@param kernel gpufunc.Kernel|gpufunc.Callable
---@param ... any
function Grid:run(kernel, ...)
  check_self(self)
  if self.part then return self.part:run(as_kernel(kernel), ...) end
  as_kernel(kernel):launch_from(self.ghost + 1, self.shape, ...)
end

---Calls kernel(i, j, ..., operands) for every cell of a list.
---@param cells gpufunc.Array from Grid:cells
---@param kernel gpufunc.Kernel|gpufunc.Callable
---@param ... any
function Grid:run_at(cells, kernel, ...)
  check_self(self)
  if not is_a(cells, "gpufunc.array") or cells.ndim ~= 2 or cells.shape[2] ~= #self.shape then
    fail("the cells must be an array with %d indices in each row, as g:cells gives", #self.shape)
  end
  if self.part then return self.part:run_at(cells, as_kernel(kernel), ...) end
  as_kernel(kernel):launch_at(cells, ...)
end

---@param self gpufunc.Grid
---@param test gpufunc.Callable a function of the coordinates
---@param box gpufunc.Box
---@return gpufunc.Array
local function mask_of(self, test, box)
  local shape, coordinates, holds = box.shape, {}, gpu.func(test)
  for axis, extent in ipairs(shape) do
    coordinates[axis] = gpu.arange(box.first[axis], box.first[axis] + extent - 1, 1, { device = self.device })
    for _ = axis + 1, #shape do
      coordinates[axis] = coordinates[axis]:unsqueeze(-1)
    end
  end
  return gpu.map(function(...) return not not holds(...) end, unpack(coordinates))
end

---@param self gpufunc.Grid
---@param mask gpufunc.Array
---@param first integer[] the coordinates of its first element
---@return gpufunc.Array
local function cells_of(self, mask, first)
  local columns = { mask:nonzero() }
  for axis, column in ipairs(columns) do
    columns[axis] = column + (first[axis] - 1)
  end
  local cells = gpu.stack(columns, 2)
  return mask.device == self.device and cells:eval() or cells:to(self.device)
end

---The coordinates of the cells where a mask or a function holds, one cell a row.
---@param mask any an array with the shape of the interior or of a whole field, or a function
---@param opts {ghosts: boolean?}? whether a function is called on the ghost cells too
---@return gpufunc.Array
function Grid:cells(mask, opts)
  check_self(self)
  opts = check_options(opts, "ghosts")
  check_flag(opts.ghosts, "ghosts")
  if type(mask) == "table" and not getmetatable(mask) then fail("a mask must be an array or a function, not a list") end
  local part, whole = self.part, { first = { 1, 1, 1 }, shape = padded(self.shape, self.ghost) }
  if not is_a(mask, "gpufunc.array") then
    local box = opts.ghosts and (part and part.partition:owned() or whole)
      or { first = self.first, shape = self.extents }
    local function find() return cells_of(self, mask_of(self, mask, box), box.first) end
    return part and part:join_cells(find) or find()
  end
  local given, inner, outer = show_shape(mask.shape), show_shape(self.shape), show_shape(whole.shape)
  if part then
    local owned, first = part:share_of_mask(mask, given == inner or given == outer)
    if owned and first then return part:join_cells(function() return cells_of(self, owned, first) end) end
  end
  if given ~= inner and given ~= outer then
    fail("a mask must have the shape of the interior, %s, or of a field, %s; got %s", inner, outer, given)
  end
  local first = given == outer and 1 or self.ghost + 1
  return cells_of(self, mask, { first, first, first })
end

---A copy of the whole interior, on rank 1.
---@param name string
---@return gpufunc.Array?
function Grid:gather(name)
  local interior = Grid.interior(self, name)
  if self.part then return self.part:gather(name, interior) end
  return interior:copy()
end

---@param self gpufunc.Grid
---@param name string
---@param op "sum"|"min"|"max"
---@return any
local function reduce(self, name, op)
  local interior = Grid.interior(self, name)
  if self.part then return self.part:reduce(name, interior, op) end
  return interior[op](interior)
end

---The sum of the whole interior, on every rank.
---@param name string
---@return number
function Grid:sum(name) return reduce(self, name, "sum") end

---The least element of the whole interior, on every rank.
---@param name string
---@return number
function Grid:min(name) return reduce(self, name, "min") end

---The greatest element of the whole interior, on every rank.
---@param name string
---@return number
function Grid:max(name) return reduce(self, name, "max") end

---Writes the whole interior to one .npy file.
---@param name string
---@param path string
function Grid:save(name, path)
  local interior = Grid.interior(self, name)
  if self.part then return self.part:save(name, interior, path) end
  gpu.save(path, interior)
end

---Replaces the interior by the array in a .npy file.
---@param name string
---@param path string
function Grid:load(name, path)
  local interior, wanted = Grid.interior(self, name), { unpack(self.shape) }
  if interior.ndim > #wanted then table.insert(wanted, 1, #interior) end
  local function check(shape)
    if shape and show_shape(shape) == show_shape(wanted) then return end
    fail("cannot load %s into %q: the field's interior has shape %s, and the file holds %s", show(path), name,
      show_shape(wanted), shape and show_shape(shape) or "several arrays")
  end
  local loaded = self.part and self.part:load(interior, path, check) or gpu.load(path, { device = self.device })
  if not self.part then check(is_a(loaded, "gpufunc.array") and loaded.shape) end
  interior:assign(loaded)
  loaded:free()
end

---@param self gpufunc.Grid
---@param to {device: string?, float: string?, kernel: boolean?}
---@return gpufunc.Grid
function metatable.__adapt(self, to)
  if to.kernel then return self end
  local adapted = {}
  for key, value in pairs(self) do
    if key ~= "part" then adapted[key] = gpu.adapt(value, to) end
  end
  if to.device then adapted.device = gpu.empty(0, { device = to.device }).device end
  if self.part then
    distribute(adapted, self.split)
    adapted.part:adopt(adapted.fields)
  end
  return setmetatable(adapted, metatable)
end

---@param self gpufunc.Grid
---@return string
function metatable.__tostring(self) return ("gpufunc.grid: %s on %s"):format(show_shape(self.shape), self.device) end

return grid
