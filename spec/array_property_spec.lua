-- Random chains of views, operators, writes, reductions and scans, run three ways: by a model in
-- plain Lua, fused, and evaluated at every step. GPUFUNC_TEST_CHAINS sets how many.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local lines = require("spec.support.lines")

local CHAINS = tonumber(os.getenv("GPUFUNC_TEST_CHAINS")) or helpers.thorough and 40 or 6
local STEPS = 14

-- A model array is a shape and a row-major list of cells, which views share.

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
  for position = 0, helpers.size_of(shape) - 1 do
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
-- returns the resulting model, and a function that does the same to arrays, passing any that it
-- makes on the way through `finish`.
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

local function from_values(shape, values)
  local cells = {}
  for i, value in ipairs(values) do
    cells[i] = { value = wrap(value) }
  end
  return { shape = shape, cells = cells }
end

local function last_odd(a, b) return b % 2 == 1 and b or a end

-- A step of the model, its identity, and the same for an array.
local FOLDS = {
  { lines.add, 0, function(x, axes, opts) return x:sum(axes, opts) end },
  { math.max, -math.huge, function(x, axes, opts) return x:max(axes, opts) end },
  { last_odd, 0, function(x, axes, opts) return x:reduce(last_odd, 0, axes, opts) end },
}
local KEEP = { keepdims = true }

local function fold_model(a, fold, axes)
  local shape, values = copy_of(a.shape), {}
  for _, axis in ipairs(axes) do
    shape[axis] = 1
  end
  for number, line in ipairs(lines.positions(a.shape, axes)) do
    values[number] = fold[2]
    for _, position in ipairs(line) do
      values[number] = fold[1](values[number], a.cells[position].value)
    end
  end
  return from_values(shape, values)
end

function steps.reduce(rng, a)
  local fold, axes = rng:pick(FOLDS), {}
  for axis = 1, #a.shape do
    if rng:chance(0.4) then axes[#axes + 1] = axis end
  end
  return fold_model(a, fold, axes), function(x) return fold[3](x, axes, KEEP):astype("i32") end
end

-- Uses a reduction of the rows along them, which fuses the two.
function steps.centre(rng, a)
  local fold, axes = FOLDS[rng:integer(1, 2)], { #a.shape }
  if #a.shape > 2 and rng:chance(0.3) then axes[2] = #a.shape - 1 end
  local folded = fold_model(a, fold, axes)
  return build(a.shape, function(index)
    return { value = wrap(cell_at(a, index).value - cell_at(folded, index).value) }
  end), function(x, _, finish) return x - finish(fold[3](x, axes, KEEP)):astype("i32") end
end

function steps.scan(rng, a)
  local axis, is_sum, values = rng:integer(1, #a.shape), rng:chance(0.6), values_of(a)
  for _, line in ipairs(lines.positions(a.shape, { axis })) do
    local state = 0
    for _, position in ipairs(line) do
      state = (is_sum and lines.add or last_odd)(state, values[position])
      values[position] = state
    end
  end
  return from_values(a.shape, values),
    function(x) return (is_sum and x:cumsum(axis) or x:scan(last_odd, 0, axis)):astype("i32") end
end

local MIX = helpers.words("transpose transpose slice slice slice roll roll roll reshape reshape operate operate "
  .. "operate operate operate assign assign set reduce centre centre centre scan")

local SHAPES = { { 6, 6 }, { 4, 4, 4 }, { 2, 3, 2, 6 }, { 24 }, { 36, 36 }, { 18, 2, 40 } }

-- These are cut into parts, and have rows for several teams of threads, or a few very narrow columns.
local LARGE_SHAPES = { { 70000 }, { 12, 1500 }, { 9000, 4 }, { 120, 3, 100 } }

local function deferred(x) return x end

local function evaluated(x) return x:eval() end

local function run_chain(seed)
  local rng = helpers.rng(seed)
  local shape = seed % 5 == 0 and LARGE_SHAPES[seed // 5 % #LARGE_SHAPES + 1] or rng:pick(SHAPES)
  local models = { build(shape, function() return { value = rng:integer(-99, 99) } end) }
  local start = gpu.array(values_of(models[1]), "i32"):reshape(models[1].shape)
  local fused, stepwise, trail = { start:copy() }, { start }, { "seed " .. seed }
  for new = 2, STEPS + 1 do
    local a, partners = rng:chance(0.7) and new - 1 or rng:integer(1, new - 1), {}
    for i, model in ipairs(models) do
      if broadcasts_to(model.shape, models[a].shape) then partners[#partners + 1] = i end
    end
    local b, name = rng:pick(partners), rng:pick(MIX)
    local model, apply = steps[name](rng, models[a], models[b])
    models[new], trail[new] = model, ("%s(%d, %d)"):format(name, a, b)
    fused[new] = apply(fused[a], fused[b], deferred)
    stepwise[new] = apply(stepwise[a], stepwise[b], evaluated):eval()
  end
  for i = #models, 1, -1 do
    local label = ("array %d of %s"):format(i, table.concat(trail, " "))
    for way, array in pairs({ fused = fused[i], stepwise = stepwise[i] }) do
      helpers.same(models[i].shape, array.shape, way .. " " .. label)
      lines.same(values_of(models[i]), array, way .. " " .. label)
    end
  end
end

helpers.each_device(function()
  it("random chains agree with the model, fused or not", function()
    for seed = 1, CHAINS do
      run_chain(seed)
    end
  end)
end)
