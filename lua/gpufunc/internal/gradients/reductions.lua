-- The derivatives of reductions, scans and sorts. derivatives.lua says what a rule and a rewrite are.
local gpu, helpers = ...

local tape, steps, checkpoints = helpers.load("tape"), helpers.load("steps"), helpers.load("checkpoints")

local conjugate = tape.conjugate

local rules, rewrites = {}, {}

local KEEP = { keepdims = true }
local WIDER = { f16 = "f32", bf16 = "f32" }

---@param x gpufunc.Array
---@return gpufunc.Array
local function widened(x) return WIDER[x.dtype] and x:astype(WIDER[x.dtype]) or x end

---@class gpufunc.Lines
---@field axes integer[] those that are reduced, in order
---@field order integer[] all the axes, with those last
---@field shape integer[] the result's, with the reduced axes kept
---@field length integer
---@field options table

---The arguments must have been checked.
---@param x gpufunc.Array
---@param axes any
---@param options any
---@return gpufunc.Lines
local function lines_for(x, axes, options)
  if options == nil and type(axes) == "table" and #axes == 0 and next(axes) then axes, options = nil, axes end
  local lines, is_listed = { axes = {}, order = {}, shape = x.shape, length = 1, options = options or {} }, {}
  for _, axis in ipairs(type(axes) == "table" and axes or { axes }) do
    is_listed[(axis - (axis > 0 and 1 or 0)) % x.ndim + 1] = true
  end
  for axis, extent in ipairs(x.shape) do
    local is_reduced = axes == nil or is_listed[axis]
    table.insert(is_reduced and lines.axes or lines.order, axis)
    if is_reduced then lines.shape[axis], lines.length = 1, lines.length * extent end
  end
  table.move(lines.axes, 1, #lines.axes, #lines.order + 1, lines.order)
  return lines
end

---@param x gpufunc.Array
---@param lines gpufunc.Lines
---@return gpufunc.Array matrix with a row for each line
local function as_rows(x, lines)
  return x:transpose(lines.order):reshape({ tape.size_of(lines.shape), lines.length })
end

---@param rows gpufunc.Array
---@param lines gpufunc.Lines
---@param shape integer[]
---@return gpufunc.Array
local function from_rows(rows, lines, shape)
  local arranged, inverse = {}, {}
  for place, axis in ipairs(lines.order) do arranged[place], inverse[axis] = shape[axis], place end
  return rows:reshape(arranged):transpose(inverse)
end

---Each row moved one place to the right, after `first`.
---@param rows gpufunc.Array
---@param first any
---@return gpufunc.Array
local function shifted(rows, first)
  local column = gpu.empty({ #rows, 1 }, { dtype = rows.dtype, device = rows.device }):fill(first)
  return gpu.concat({ column, rows:slice(2, 1, -2) }, 2)
end

-- Built-in reductions ------------------------------------------------------------------------------

---Records a reduction. `gradient` takes the cotangent with the reduced axes kept, the lines, and `x` if it is needed.
---@param x gpufunc.Array
---@param result any an array, a number or a complex scalar
---@param lines gpufunc.Lines
---@param needs_x boolean
---@param gradient fun(g: gpufunc.Array, lines: gpufunc.Lines, x: gpufunc.Array): gpufunc.Array
---@return any
local function record_reduction(x, result, lines, needs_x, gradient)
  local shape, is_pair = x.shape, type(result) == "table"
  local like = { dtype = WIDER[x.dtype] or x.dtype, device = x.device }
  if x.size == 0 then return result end
  local first, second = tape.record({ x }, is_pair and { result.re, result.im } or { result }, { needs_x and x or nil },
    function(cotangents, _, kept)
      local g = cotangents[1]
      if is_pair then g = gpu.complex(g or 0, cotangents[2] or 0) end
      g = helpers.is_array(g) and widened(g):reshape(lines.shape) or gpu.empty(lines.shape, like):fill(g)
      return { gradient(g, lines, kept[1] and widened(kept[1])):broadcast_to(shape) }
    end)
  if not is_pair then return first end
  result.re, result.im = first, second
  return helpers.hold(result)
end

---@type table<string, fun(g: gpufunc.Array, lines: gpufunc.Lines, x: gpufunc.Array): gpufunc.Array>
local GRADIENTS = {}

function GRADIENTS.sum(g) return g end

function GRADIENTS.mean(g, lines) return g / lines.length end

function GRADIENTS.var(g, lines, x)
  return (x - x:mean(lines.axes, KEEP)) * (g * (2 / math.max(lines.length - (lines.options.ddof or 0), 0)))
end

---As for abs and hypot, the derivative is 0 where the result is.
function GRADIENTS.std(g, lines, x)
  local variance = x:var(lines.axes, { keepdims = true, ddof = lines.options.ddof })
  local is_zero = variance:eq(0)
  return GRADIENTS.var(gpu.where(is_zero, 0, g) / (2 * gpu.sqrt(gpu.where(is_zero, 1, variance))), lines, x)
end

---The product of the other elements needs no division, so it is right where some are 0.
function GRADIENTS.prod(g, lines, x)
  local rows = as_rows(x, lines)
  local others = shifted(rows, 1):cumprod(2) * shifted(rows:flip(2), 1):cumprod(2):flip(2)
  return g * conjugate(from_rows(others, lines, x.shape))
end

for name, finder in pairs({ min = "argmin", max = "argmax" }) do
  GRADIENTS[name] = function(g, lines, x)
    local shape = x.shape
    for axis, extent in ipairs(lines.shape) do shape[axis] = shape[axis] // extent end
    local positions = gpu.arange(1, lines.length, { device = x.device }):reshape(shape)
    return gpu.where(positions:eq(x[finder](x, lines.axes, KEEP)), g, 0)
  end
end

---@param value any
---@return boolean
local function skips_nan(value) return type(value) == "table" and value.skipnan == true end

for name, gradient in pairs(GRADIENTS) do
  local function rule(call, x, axes, options)
    local result = call(x, axes, options)
    return record_reduction(x, result, lines_for(x, axes, options), name ~= "sum" and name ~= "mean", gradient)
  end
  rewrites["x:" .. name] = function(call, x, axes, options)
    if (skips_nan(axes) or skips_nan(options)) and helpers.is_array(x) then return call(x, axes, options) end
    return helpers.paused(checkpoints.apply, rule, nil, call, x, axes, options)
  end
end

rules["x:sum_to"] = function(call, x, shape)
  local result, whole = call(x, shape), x.shape
  return tape.record({ x }, { result }, {}, function(cotangents) return { cotangents[1]:broadcast_to(whole) } end)
end

rules["linalg.norm"] = function(call, x, axes, options)
  local result = call(x, axes, options)
  return record_reduction(x, result, lines_for(x, axes, options), true, function(g, lines, kept)
    local norm = helpers.linalg().norm(kept, lines.axes, KEEP)
    return g * gpu.where(norm:eq(0), 0, kept) / gpu.where(norm:eq(0), 1, norm)
  end)
end

-- Scans --------------------------------------------------------------------------------------------

---The adjoints of a scan's states, along rows: each is its cotangent, plus the next one times that step's `factor`.
---@param g gpufunc.Array
---@param factors gpufunc.Array
---@return gpufunc.Array
local function adjoints_of_states(g, factors)
  local length, reach = g.shape[2], 1
  local function ahead(rows, distance) return rows:slice(2, distance + 1):pad({ { 0, 0 }, { 0, distance } }) end
  local function times(a, b) -- 0 wins over an infinity
    local product = a * b
    return gpu.where((a:eq(0) + b:eq(0)) * product:ne(product), 0, product)
  end
  factors = ahead(factors, 1)
  while reach < length do
    g = (g + times(factors, ahead(g, reach))):eval()
    if 2 * reach < length then factors = times(factors, ahead(factors, reach)):eval() end
    reach = 2 * reach
  end
  return g
end

rules["x:cumsum"] = function(call, x, axis)
  local result, shape = call(x, axis), x.shape
  return tape.record({ x }, { result }, {}, function(cotangents)
    return { cotangents[1]:flip(axis or 1):cumsum(axis or 1):flip(axis or 1):reshape(shape) }
  end)
end

rules["x:cumprod"] = function(call, x, axis)
  local result = call(x, axis)
  if x.size == 0 then return result end
  local lines = lines_for(result, axis or 1)
  return tape.record({ x }, { result }, { x, results = true }, function(cotangents, _, kept)
    local g, shape = widened(cotangents[1]), kept[2].shape
    local adjoints = adjoints_of_states(as_rows(g, lines), conjugate(as_rows(widened(kept[1]):reshape(shape), lines)))
    local before = conjugate(shifted(as_rows(kept[2], lines), 1))
    return { from_rows(adjoints * before, lines, shape):reshape(kept[1].shape) }
  end)
end

---Records a scan of rows, whose combining function is the program of `step`. Its inputs are the states and the rows.
---@param states gpufunc.Array
---@param step gpufunc.Step
---@param init any
---@return gpufunc.Array
local function scan_rule(states, step, init)
  local outline, operands = steps.outline(step)
  local count = #operands
  operands[1] = init
  local needs = { results = true, table.unpack(operands) }
  return tape.record(operands, { states:astype(states.dtype) }, needs, function(cotangents, wanted, kept)
    local inputs, is_wanted = { table.unpack(kept, 1, count) }, { table.unpack(wanted, 1, count) }
    inputs[1], is_wanted[1] = shifted(kept[count + 1], kept[1]), true
    local g = cotangents[1]:astype(step.program.outputs[1])
    local factors = steps.pull(outline, { gpu.ones_like(g) }, { true }, inputs)[1] or gpu.zeros_like(g)
    local gradients = steps.pull(outline, { adjoints_of_states(g, factors):astype(g.dtype) }, is_wanted, inputs)
    gradients[1] = gradients[1] and gradients[1]:select(2, 1)
    return gradients
  end)
end

---Gives the states of a custom scan along rows, or nil if they have no derivative.
---@param scan function
---@param rows gpufunc.Array
---@param fn any
---@param init any
---@return gpufunc.Array?
local function tracked_states(scan, rows, fn, init)
  local first = gpu.detach(init)
  local states = helpers.paused(scan, rows, fn, first, 2)
  if rows.size == 0 or not tape.IS_INEXACT[states.dtype] then return nil end
  states = widened(states)
  local step = helpers.load("derivatives").capture_step(fn, states,
    rows.dtype == "bool" and rows or rows:astype(states.dtype))
  local operands = select(2, steps.outline(step))
  operands[1] = type(init) == "table" and (tape.levels_of(init.re) ~= 0 and init.re or init.im) or init
  if not helpers.paused(tape.open, operands) then return nil end
  if tape.IS_COMPLEX[states.dtype] then helpers.fail("a reduce or scan of complex numbers has no derivative") end
  return helpers.paused(checkpoints.apply, scan_rule, nil, states, step, init)
end

rewrites["x:scan"] = function(call, x, fn, init, axis)
  local result = helpers.paused(call, x, fn, gpu.detach(init), axis)
  local lines = lines_for(result, axis or 1)
  local states = tracked_states(call, as_rows(x:reshape(result.shape), lines), fn, init)
  return states and from_rows(states, lines, result.shape):astype(result.dtype) or result
end

rewrites["x:reduce"] = function(call, x, fn, init, axes, options)
  local result = helpers.paused(call, x, fn, gpu.detach(init), axes, options)
  local lines, is_array = lines_for(x, axes, options), helpers.is_array(result)
  if lines.length == 0 and tape.levels_of(init) ~= 0 then return is_array and result:fill(init) or init end
  local states = tracked_states(x.scan, as_rows(x, lines), fn, init)
  if not states then return result end
  return is_array and states:select(2, -1):reshape(result.shape):astype(result.dtype) or states:get(1, lines.length)
end

-- Order --------------------------------------------------------------------------------------------

---The places in each row are distinct, so each element gets at most one cotangent.
---@param matrix gpufunc.Array
---@param values gpufunc.Array
---@param places gpufunc.Array
---@return gpufunc.Array
local function record_picks(matrix, values, places)
  local shape = matrix.shape
  return tape.record({ matrix }, { values }, { places }, function(cotangents, _, kept)
    local g = cotangents[1]
    local starts = (gpu.arange(0, shape[1] - 1, { device = g.device }) * shape[2]):unsqueeze(2)
    return { gpu.zeros(shape, { dtype = g.dtype, device = g.device }):put(kept[1] + starts, g) }
  end)
end

rules["primitive.sort"] = function(call, matrix, descends, wants_values, wants_places, bytes)
  if not wants_values or tape.levels_of(matrix) == 0 then
    return call(matrix, descends, wants_values, wants_places, bytes)
  end
  local values, places = call(matrix, descends, true, true)
  return record_picks(matrix, values, places), places
end

rules["primitive.top"] = function(call, matrix, ...)
  local values, places = call(matrix, ...)
  return record_picks(matrix, values, places), places
end

rewrites["primitive.select"] = function(call, matrix, ranks)
  if tape.levels_of(matrix) == 0 then return call(matrix, ranks) end
  return matrix:take_along(matrix:argsort(2):take_along(ranks + 1))
end

return { rules = rules, rewrites = rewrites }
