-- What each of the module's functions does while a gradient is being taken, and the C side's ways into the tape.
--
-- A rule runs with the recording paused. It gets the original function and the arguments, calls it, and records an
-- entry. A rewrite gets the same, but is recorded itself, and does the work with other operations. A function that is
-- not listed here raises if it is given anything that has a derivative.
local gpu, helpers = ...

local tape, steps, checkpoints = helpers.load("tape"), helpers.load("steps"), helpers.load("checkpoints")

local is_array, paused, untrack, view_of = helpers.is_array, helpers.paused, helpers.untrack, helpers.view
local pack, plain, unpack = table.pack, tape.plain, table.unpack

local derivatives = { substitutes = helpers.load("numbers") }

local rules, rewrites = {}, {}
for _, name in ipairs({ "reductions", "algebra" }) do
  local script = helpers.load(name)
  for key, rule in pairs(script.rules) do rules[key] = rule end
  for key, rewrite in pairs(script.rewrites) do rewrites[key] = rewrite end
end

---@param names string
---@return table<string, true>
local function set_of(names)
  local set = {}
  for name in names:gmatch("%S+") do set[name] = true end
  return set
end

---These are views, steps, or made of those and of the rules, or else they take no numbers. The prefix is left out.
local RECORD_THEMSELVES = set_of([[
  reshape transpose slice select unbind unsqueeze squeeze broadcast_to diagonal flip free eval copy astype to adapt
  get set item assign fill take take_along compress put triu tril diff pad median quantile sort topk unique histogram
  einsum map apply generate map_rows stencil columns rows row where complex real imag conj angle eq ne lt le gt ge
  minimum maximum clamp sqrt cbrt exp exp2 expm1 log log2 log10 log1p hypot sin cos tan asin acos atan sinh cosh tanh
  asinh acosh atanh atan2 erf erfc lgamma floor ceil trunc round abs sign copysign isnan isinf isfinite signbit
  func kernel cuda_kernel atomic_add atomic_min atomic_max atomic_cas compile profile grad value_and_grad detach
  checkpoint zeros ones empty eye rand randn randint permutation seed device devices synchronize stats info tier clock
  idiv band bor bxor bnot lshift rshift frombuffer
  frombytes fromdlpack promote has_solvers thread block shared barrier block_sum block_min block_max block_cumsum]])

---The results of these do not vary with their arguments, or only in jumps.
local ARE_FLAT = set_of([[
  argmin argmax any all nonzero argsort searchsorted allclose zeros_like ones_like count strings]])

-- Nests of numbers ---------------------------------------------------------------------------------

---Copies a nest of tables, with `convert` applied to each other value, in row-major order.
---@param value any
---@param convert fun(value: any): any
---@param depth integer?
---@return any
local function map_numbers(value, convert, depth)
  if type(value) ~= "table" or depth == 0 then return convert(value) end
  if rawget(value, "re") ~= nil and helpers.metatable(value) then
    local re = convert(value.re)
    return helpers.hold(setmetatable({ re = re, im = convert(value.im) }, helpers.metatable(value)))
  end
  local copy = helpers.hold({})
  for i = 1, #value do copy[i] = map_numbers(value[i], convert, (depth or 16) - 1) end
  for key, field in next, value do
    if copy[key] == nil then copy[key] = map_numbers(field, convert, (depth or 16) - 1) end
  end
  return copy
end

---@param nest any
---@return any[] leaves
---@return boolean has_derivative
local function leaves_of(nest)
  local leaves, levels = {}, 0
  map_numbers(nest, function(value)
    leaves[#leaves + 1], levels = value, levels | tape.levels_of(value)
    return value
  end)
  return leaves, levels ~= 0
end

---The rule of reading elements into Lua numbers, which `values` has in a nest.
---@param values any
---@param x gpufunc.Array
---@return any
local function read_rule(values, x)
  local shape, like, is_complex = x.shape, { dtype = x.dtype, device = x.device }, tape.IS_COMPLEX[x.dtype]
  local entry = tape.open({ x })
  if not entry then return values end
  values = map_numbers(values, function(value) return tape.add_result(entry, value) end)
  tape.close(entry, function(cotangents)
    local list = {}
    for i = 1, #cotangents // (is_complex and 2 or 1) do
      list[i] = is_complex and gpu.complex(cotangents[2 * i - 1] or 0.0, cotangents[2 * i] or 0.0) or cotangents[i]
        or 0.0
    end
    return { gpu.array(list, like):reshape(shape) }
  end)
  return values
end

---@param value any
---@param x gpufunc.Array a view of one element, which this frees
---@return any
function derivatives.read(value, x)
  local element <close> = x
  return checkpoints.apply(read_rule, nil, value, element)
end

rules["x:totable"] = function(call, x) return read_rule(call(x), x) end

---@param call function
---@param data any
---@param options any
---@return gpufunc.Array
local function array_rule(call, data, options)
  local result, elements = call(map_numbers(data, plain), options), {}
  local function add_elements(value)
    if type(value) == "table" and not rawget(value, "re") then
      for i = 1, #value do add_elements(value[i]) end
    elseif tape.IS_COMPLEX[result.dtype] then
      local is_pair = type(value) == "table"
      table.move({ is_pair and value.re or value, is_pair and value.im }, 1, 2, #elements + 1, elements)
    else
      elements[#elements + 1] = value
    end
  end
  add_elements(data)
  return tape.record(elements, { result }, {}, function(cotangents) return (leaves_of(cotangents[1]:totable())) end)
end

rewrites["gpu.array"] = function(call, data, options)
  if type(data) == "table" and select(2, paused(leaves_of, data)) or select("#", untrack(data)) == 2 then
    return paused(checkpoints.apply, array_rule, nil, call, data, options)
  end
  return call(data, options)
end

---Gives a table that is assigned as an array, if it holds a tracked number and is no complex scalar.
---@param value table
---@param target gpufunc.Array a view, which this frees
---@return any
function derivatives.assigned(value, target)
  local view <close> = target
  if rawget(value, "re") or helpers.metatable(value) or not select(2, leaves_of(value)) then return value end
  return checkpoints.apply(array_rule, nil, gpu.array, value, { dtype = view.dtype, device = view.device })
end

rewrites["gpu.full"] = function(call, shape, value, options)
  if not select(2, paused(leaves_of, value)) then return call(shape, value, options) end
  return call(shape, gpu.detach(value), options):fill(value)
end

---Adds terms that are 0, but have the derivatives of the two numbers that place a range.
---@param range gpufunc.Array
---@param first any
---@param step any
---@return gpufunc.Array
local function with_ends(range, first, step)
  if not tape.IS_INEXACT[range.dtype] or tape.levels_of(first) | tape.levels_of(step) == 0 then return range end
  local counts = gpu.arange(0, #range - 1, { dtype = "f64", device = range.device })
  return (range + (counts * (step - plain(step)) + (first - plain(first)))):astype(range.dtype)
end

rewrites["gpu.linspace"] = function(call, first, last, count, options)
  local range = call(plain(first), plain(last), count, options)
  return with_ends(range, first, (last - first) / math.max(#range - 1, 1))
end

rewrites["gpu.arange"] = function(call, first, last, step, options)
  return with_ends(call(plain(first), plain(last), plain(step), options), first,
    tape.levels_of(step) ~= 0 and step or 0)
end

-- Copies -------------------------------------------------------------------------------------------

---@param x gpufunc.Array
---@param device string
---@return gpufunc.Array
local function move_rule(x, device)
  local home = x.device
  return tape.record({ x }, { x:to(device) }, {},
    home == device and tape.pass_through or function(cotangents) return { cotangents[1]:to(home) } end)
end

---@param x gpufunc.Array a view, which this frees
---@param device string
---@return gpufunc.Array
function derivatives.move(x, device)
  local source <close> = x
  return checkpoints.apply(move_rule, nil, source, device)
end

rules["x:roll"] = function(call, x, shift, axis)
  return tape.record({ x }, { call(x, shift, axis) }, {},
    function(cotangents) return { cotangents[1]:roll(-plain(shift), axis) } end)
end

for _, name in ipairs({ "concat", "stack" }) do
  rules["gpu." .. name] = function(call, list, axis)
    local result, parts, ends = call(list, axis), {}, { [0] = 0 }
    axis = axis or 1
    for i = 1, #list do
      parts[i] = list[i]
      ends[i] = ends[i - 1] + (name == "stack" and 1 or parts[i].shape[axis < 0 and result.ndim + axis + 1 or axis])
    end
    return tape.record(parts, { result }, {}, function(cotangents, wanted)
      local g, gradients = cotangents[1], {}
      for i, is_wanted in ipairs(wanted) do
        if is_wanted and ends[i] > ends[i - 1] then
          gradients[i] = name == "stack" and g:select(axis, i) or g:slice(axis, ends[i - 1] + 1, ends[i])
        end
      end
      return gradients
    end)
  end
end

-- Scatters -----------------------------------------------------------------------------------------

---@param indices any
---@param like gpufunc.Array
---@return gpufunc.Array
local function as_indices(indices, like)
  return is_array(indices) and indices or gpu.array(indices, { dtype = "i64", device = like.device })
end

---@param call function
---@param x gpufunc.Array
---@param indices any
---@param values any
---@param axis integer?
local function add_at_rule(call, x, indices, values, axis)
  local entry = tape.open({ values }, { x })
  if entry and tape.stores(entry) then entry.kept[1] = tape.keep(indices) end
  tape.before_write(x)
  call(x, indices, values, axis)
  if not entry then return end
  tape.add_writes(entry, { x })
  tape.close(entry, function(cotangents, wanted, kept)
    return { wanted[1] and cotangents[1]:take(as_indices(kept[1], cotangents[1]), axis) }, {}
  end)
end

rewrites["x:add_at"] = function(call, x, indices, values, axis)
  if not is_array(x) then return call(x) end
  if not is_array(values) and select(2, paused(leaves_of, values)) then
    values = gpu.array(values, { dtype = x.dtype, device = x.device })
  end
  paused(checkpoints.apply, add_at_rule, { x }, call, x, paused(map_numbers, indices, plain), values, axis)
  return x
end

---@param call function
---@param x gpufunc.Array
---@param bins integer?
---@param weights any
---@return gpufunc.Array
local function bincount_rule(call, x, bins, weights)
  return tape.record({ weights or false }, { call(x, bins, weights) }, { x },
    function(cotangents, _, kept) return { cotangents[1]:take(kept[1]) } end)
end

rewrites["x:bincount"] = function(call, x, bins, weights)
  if is_array(x) and not is_array(weights) and select(2, paused(leaves_of, weights)) then
    weights = gpu.array(weights, { device = x.device })
  end
  return paused(checkpoints.apply, bincount_rule, nil, call, x, bins, weights)
end

-- Files and raw memory -----------------------------------------------------------------------------

local LOST = "%s would lose a derivative: pass gpu.detach of the value, if that is meant"

local saved = {} ---@type table<string, boolean> the files that hold values with a derivative

for _, name in ipairs({ "gpu.save", "gpu.savetxt" }) do
  rewrites[name] = function(call, path, value, options)
    saved[path or false] = select(2, paused(leaves_of, value))
    return paused(call, path, value, options)
  end
end

for _, name in ipairs({ "gpu.load", "gpu.loadtxt" }) do
  rewrites[name] = function(call, path, options)
    if saved[path or false] then helpers.fail(LOST:format("saving a value and loading it again")) end
    return paused(call, path, options)
  end
end

---A raw kernel may write any of its arrays.
rewrites["raw:launch"] = function(call, ...)
  local operands, has_derivative = paused(leaves_of, { select(3, ...) })
  if has_derivative then helpers.fail("there is no derivative, since " .. helpers.operations().raw.reason) end
  for _, operand in ipairs(operands) do paused(tape.before_write, operand) end
  return paused(call, ...)
end

-- The C side's ways in -----------------------------------------------------------------------------

---How a function of the module is treated, or nil if it refuses what has a derivative.
---@param name string such as "x:sum" or "gpu.concat"
---@return "rule"|"parts"|"flat"|nil
function derivatives.treatment_of(name)
  local bare = name:match("[%w_]+$")
  if rules[name] or rewrites[name] or name == "step" then return "rule" end
  return RECORD_THEMSELVES[bare] and "parts" or ARE_FLAT[bare] and "flat" or nil
end

derivatives.operations = helpers.operations

---@param name string
---@param call function
---@return function|false
function derivatives.handler_for(name, call)
  local rule, rewrite, treatment = rules[name], rewrites[name], derivatives.treatment_of(name)
  if rule then return function(...) return paused(checkpoints.apply, rule, nil, call, ...) end end
  if rewrite then return function(...) return rewrite(call, ...) end end
  return treatment ~= "parts" and function(...)
    local arguments = pack(...)
    if not treatment and select(2, paused(leaves_of, arguments)) then helpers.fail(LOST:format(name)) end
    for i = 1, arguments.n do arguments[i] = is_array(arguments[i]) and arguments[i] or gpu.detach(arguments[i]) end
    return paused(call, unpack(arguments, 1, arguments.n))
  end
end

local captured ---@type gpufunc.Step|boolean|nil true while capture_step waits for one

---@param step gpufunc.Step whose arrays are views, which this frees
---@return any ...
function derivatives.step(step)
  if captured == true then
    captured = step
    return gpu.empty(step.shape, { dtype = step.program.outputs[1], device = step.device })
  end
  local results = pack(steps.apply(step))
  for _, list in ipairs(step.kind == "host" and {} or { step.inputs, step.arrays, step.targets }) do
    for _, view in ipairs(list) do view:free() end
  end
  return unpack(results, 1, results.n)
end

---Gives the step that would map a function over two arrays.
---@param fn any
---@param a gpufunc.Array
---@param b gpufunc.Array
---@return gpufunc.Step
function derivatives.capture_step(fn, a, b)
  helpers.serial(a, true)
  captured = true
  local ok, message = pcall(gpu.map, fn, a, b)
  local step = captured --[[@as gpufunc.Step]]
  captured = nil
  return ok and step or error(message, 0)
end

derivatives.checkpoint = checkpoints.call

-- Taking a gradient --------------------------------------------------------------------------------

local MOST_LEVELS = 32

local depth = 0 -- counts the backward passes in progress too

---@param value any
---@return any
local function copy_of(value)
  if not is_array(value) then return value * 1.0 end
  return tape.live == 0 and helpers.snapshot(value) or value:astype(value.dtype)
end

---A seed is a copy, so that other uses of the same array or number do not count.
---@param value any
---@param level integer
---@return any
---@return gpufunc.Variable
local function seed(value, level)
  local copy = tape.for_outer_levels(copy_of, value)
  local variable = tape.variable_of(copy)
  if not variable or variable.levels & tape.live == 0 then return tape.track(copy, level) end
  variable.levels = variable.levels | level
  return copy, variable
end

---@param result any
local function check_result(result)
  if is_array(result) and result.ndim == 0 and not tape.IS_COMPLEX[result.dtype] and result.dtype ~= "bool"
    or type(plain(result)) == "number" then
    return
  end
  local found = is_array(result) and ("an array of %s and shape {%s}"):format(result.dtype,
    table.concat(result.shape, ", "))
    or type(result) == "table" and rawget(result, "re") and "a complex number" or result == nil and "nil"
      or "a " .. type(result)
  helpers.fail("a gradient needs a first result that is a real number or a 0-d array, got " .. found)
end

---@param pass gpufunc.Pass
---@param variable gpufunc.Variable
---@param like any
---@return any
local function gradient_of(pass, variable, like)
  if not variable.count then return (pass.adjoints[variable] or 0.0) + 0.0 end
  -- It is computed now, so that its bits do not depend on its use. Two variables may share an adjoint.
  local adjoint <close> = (pass.adjoints[variable] or tape.writable_adjoint(pass, variable)):eval()
  local own <close> = copy_of(adjoint)
  return view_of(own, like)
end

---@param body function
---@param values any[]
---@param level integer
---@return any[] gradients with the body's results under `results`
local function run_level(body, values, level)
  local seeds, variables, shapes, outer = {}, {}, {}, tape.live
  for i, value in ipairs(values) do
    seeds[i], variables[i] = seed(value, level)
    shapes[i] = is_array(value) and value.shape
  end
  local first, own = #tape.entries + 1, {}
  for i, value in ipairs(seeds) do own[i] = is_array(value) and view_of(value) end
  tape.live = outer | level
  local results = helpers.hold(pack(helpers.recorded(body, seeds)))
  check_result(results[1])
  local pass, variable = { level = level, adjoints = {}, terms = {}, is_private = {} }, tape.variable_of(results[1])
  tape.live = outer
  if variable and variable.levels & level ~= 0 then
    local one = is_array(results[1]) and gpu.ones_like(results[1]) or 1.0
    tape.accumulate(pass, tape.place_of(results[1], variable), one)
  end
  tape.unwind(pass, first)
  local gradients = helpers.hold({ results = results })
  for i, value in ipairs(values) do
    gradients[i] = tape.for_outer_levels(gradient_of, pass, variables[i], shapes[i])
    if own[i] and tape.variable_of(own[i]) ~= variables[i] then tape.for_outer_levels(value.assign, value, own[i]) end
    if own[i] then own[i]:free() end
  end
  return gradients
end

---Calls `body` with a list of a seed for each of the values, which are floats or inexact arrays. What it writes to one
---is written back. Gives the list of the gradients of its first result, and then its results.
---@param body function
---@param values any[]
---@return any[] gradients
---@return any ...
function derivatives.differentiate(body, values)
  if depth == MOST_LEVELS then helpers.fail(("gradients nest more than %d deep"):format(MOST_LEVELS)) end
  local outer, deferred, first = tape.live, tape.deferred, #tape.entries + 1
  depth = depth + 1
  local ok, outcome = helpers.settled(outer, run_level, body, values, 1 << depth)
  depth, tape.live = depth - 1, outer
  if not ok then tape.drop_ended(first) end
  if not ok and deferred == 0 then checkpoints.reset() end
  if depth == 0 then tape.entries, tape.cells, saved = {}, {}, {} end
  if not ok then error(depth == 0 and plain(outcome) or outcome, 0) end
  return outcome, unpack(outcome.results, 1, outcome.results.n)
end

return derivatives
