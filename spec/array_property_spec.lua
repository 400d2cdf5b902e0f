-- Random chains of views, operators and writes, run three ways: by a model in plain Lua, fused, and
-- evaluated at every step. GPUFUNC_TEST_CHAINS sets how many.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local CHAINS = tonumber(os.getenv("GPUFUNC_TEST_CHAINS")) or 12
local STEPS = 14

-- A model array is a shape and a row-major list of cells, which views share.

local function size_of(shape)
  local size = 1
  for _, extent in ipairs(shape) do
    size = size * extent
  end
  return size
end

local function copy_of(list) return table.move(list, 1, #list, 1, {}) end

local function cell_at(model, index)
  local position, skipped = 0, #index - #model.shape
  for axis, extent in ipairs(model.shape) do
    position = position * extent + (extent == 1 and 0 or index[axis + skipped] - 1)
  end
  return model.cells[position + 1]
end

local function build(shape, cell_for)
  local cells = {}
  for position = 0, size_of(shape) - 1 do
    local index, rest = {}, position
    for axis = #shape, 1, -1 do
      index[axis], rest = rest % shape[axis] + 1, rest // shape[axis]
    end
    cells[position + 1] = cell_for(index)
  end
  return { shape = shape, cells = cells }
end

local function values_of(model)
  local values = {}
  for i, cell in ipairs(model.cells) do
    values[i] = cell.value
  end
  return values
end

local function wrap(value) return (value + 0x80000000) % 0x100000000 - 0x80000000 end

local function broadcasts_to(from, to)
  for axis, extent in ipairs(from) do
    if #from > #to or extent ~= 1 and extent ~= to[axis + #to - #from] then return false end
  end
  return true
end

-- Each step takes the generator and two models, the second of which broadcasts to the first. It
-- returns the resulting model, and a function that does the same to arrays.
local steps = {}

function steps.transpose(rng, a)
  local axes, shape = {}, {}
  for axis = 1, #a.shape do
    table.insert(axes, rng:integer(1, axis), axis)
  end
  for i, axis in ipairs(axes) do
    shape[i] = a.shape[axis]
  end
  return build(shape, function(index)
    local source = {}
    for i, axis in ipairs(axes) do
      source[axis] = index[i]
    end
    return cell_at(a, source)
  end), function(x) return x:transpose(axes) end
end

function steps.slice(rng, a)
  local axis, step = rng:integer(1, #a.shape), rng:pick({ 1, 1, 2, -1, -1, -3 })
  local shape, extent = copy_of(a.shape), a.shape[axis]
  local first, last = rng:integer(1, extent // 3 + 1), rng:integer(extent - extent // 3, extent)
  if rng:chance(0.2) then first = last end
  if step < 0 then
    first, last = last, first
  end
  shape[axis] = (last - first) // step + 1
  return build(shape, function(index)
    index[axis] = first + (index[axis] - 1) * step
    return cell_at(a, index)
  end), function(x) return x:slice(axis, first, last, step) end
end

function steps.roll(rng, a)
  local axis, shift = rng:integer(1, #a.shape), rng:integer(-7, 7)
  return build(a.shape, function(index)
    index[axis] = (index[axis] - 1 - shift) % a.shape[axis] + 1
    return { value = cell_at(a, index).value }
  end), function(x) return x:roll(shift, axis) end
end

-- Whether a reshape shares its elements depends on strides, so the result is made a new array.
function steps.reshape(rng, a)
  local shape, rest = {}, #a.cells
  for _ = 1, rng:integer(0, 3) do
    local extent = rng:integer(1, 6)
    if rest % extent == 0 then
      shape[#shape + 1], rest = extent, rest // extent
    end
  end
  table.insert(shape, rng:integer(1, #shape + 1), rest)
  local source = { shape = shape, cells = a.cells }
  return build(shape, function(index) return { value = cell_at(source, index).value } end),
    function(x) return x:reshape(shape):astype("i32") end
end

local OPERATORS = {
  function(a, b) return a + b end,
  function(a, b) return a * 3 - b end,
  function(a, b) return b ~ (a & 0xFF) end,
  function(a, b) return a // (b | 1) end,
}

function steps.operate(rng, a, b)
  local operator = rng:pick(OPERATORS)
  return build(a.shape, function(index)
    return { value = wrap(operator(cell_at(a, index).value, cell_at(b, index).value)) }
  end), operator
end

function steps.assign(_, a, b)
  local values = values_of(build(a.shape, function(index) return cell_at(b, index) end))
  for i, cell in ipairs(a.cells) do
    cell.value = values[i]
  end
  return a, function(x, y) return x:assign(y) end
end

function steps.set(rng, a)
  local arguments = {}
  for axis, extent in ipairs(a.shape) do
    arguments[axis] = rng:integer(1, extent)
  end
  local cell = cell_at(a, arguments)
  cell.value = rng:integer(-99, 99)
  arguments[#arguments + 1] = cell.value
  return a, function(x)
    x:set(table.unpack(arguments))
    return x
  end
end

local MIX = "transpose transpose slice slice slice roll roll roll reshape reshape operate operate "
  .. "operate operate operate assign assign set"
local names = {}
for name in MIX:gmatch("%S+") do
  names[#names + 1] = name
end

local SHAPES = { { 6, 6 }, { 4, 4, 4 }, { 2, 3, 2, 6 }, { 24 }, { 36, 36 }, { 18, 2, 40 } }

local function run_chain(seed)
  local rng = helpers.rng(seed)
  local models = { build(rng:pick(SHAPES), function() return { value = rng:integer(-99, 99) } end) }
  local start = gpu.array(values_of(models[1]), "i32"):reshape(models[1].shape)
  local fused, stepwise, trail = { start:copy() }, { start }, { "seed " .. seed }
  for new = 2, STEPS + 1 do
    local a, partners = rng:chance(0.7) and new - 1 or rng:integer(1, new - 1), {}
    for i, model in ipairs(models) do
      if broadcasts_to(model.shape, models[a].shape) then partners[#partners + 1] = i end
    end
    local b, name = rng:pick(partners), rng:pick(names)
    local model, apply = steps[name](rng, models[a], models[b])
    models[new], trail[new] = model, ("%s(%d, %d)"):format(name, a, b)
    fused[new], stepwise[new] = apply(fused[a], fused[b]), apply(stepwise[a], stepwise[b]):eval()
  end
  for i = #models, 1, -1 do
    local expected = gpu.array(values_of(models[i]), "i32"):reshape(models[i].shape):totable()
    local label = ("array %d of %s"):format(i, table.concat(trail, " "))
    helpers.same(expected, fused[i], "fused " .. label)
    helpers.same(expected, stepwise[i], "stepwise " .. label)
  end
end

helpers.each_device(function()
  it("random chains agree with the model, fused or not", function()
    for seed = 1, CHAINS do
      run_chain(seed)
    end
  end)
end)
