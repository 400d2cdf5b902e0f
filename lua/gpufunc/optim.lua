-- Optimisers over nests of arrays and numbers; see docs/optimisers.md.
local gpu = require("gpufunc")

local optim = {}

-- Sums of many small updates need more digits than a half float has.
local STATE_DTYPES = { f16 = "f32", bf16 = "f32", f32 = "f32", f64 = "f64" }
local MAX_DEPTH = 32

---@param format string
---@param ... any
local function fail(format, ...) error("gpufunc: " .. format:format(...), 0) end

---@param value any
---@return boolean
local function is_array(value)
  return type(value) == "userdata" and (getmetatable(value) or {}).__name == "gpufunc.array"
end

---@class gpufunc.optim.Rule what an option may be
---@field usual number
---@field below number? its values lie from 0 up to this
---@field is_count boolean?

---@param opts table?
---@param rules table<string, gpufunc.optim.Rule>
---@return table<string, number>
local function check_options(opts, rules)
  -- On LuaJIT a NULL pointer equals nil, so this compares types.
  if type(opts) ~= "nil" and type(opts) ~= "table" then fail("the options must be a table, got a %s", type(opts)) end
  local checked = {}
  for name, value in pairs(opts or {}) do
    local rule = rules[name] or fail("unknown option '%s'", tostring(name))
    if type(value) == "cdata" then value = tonumber(value) or value end
    if type(value) ~= "number" or not (value >= 0 and value < (rule.below or math.huge))
      or rule.is_count and (value < 1 or value % 1 ~= 0) then
      local range = rule.below and "at least 0 and below " .. rule.below or "a finite number that is not negative"
      fail("the option '%s' must be %s, got %s", name, rule.is_count and "a positive integer" or range, tostring(value))
    end
    checked[name] = value
  end
  for name, rule in pairs(rules) do
    checked[name] = checked[name] or rule.usual
  end
  return checked
end

---@class gpufunc.optim.Leaf a parameter, with its gradient
---@field owner table the table that holds it
---@field key any
---@field slope any
---@field states table the table that holds its state, under the same key

---Lists the parameters that have a gradient. All are checked before any is changed.
---@param params table
---@param slopes table
---@param states table
---@param leaves gpufunc.optim.Leaf[]
---@param depth integer
local function collect(params, slopes, states, leaves, depth)
  if depth > MAX_DEPTH then fail("the parameters nest more than %d deep, or contain themselves", MAX_DEPTH) end
  for key, param in next, params do
    local slope = slopes[key]
    if slope ~= nil and type(param) == "table" then
      if type(slope) ~= "table" then fail("the gradient of the table '%s' is a %s", tostring(key), type(slope)) end
      states[key] = states[key] or {}
      collect(param, slope, states[key], leaves, depth + 1)
    elseif slope ~= nil then
      if type(param) == "number" and is_array(slope) and slope.ndim == 0 then slope = slope:item() end
      local fits = type(param) == "number" and type(slope) == "number"
        or is_array(param) and STATE_DTYPES[param.dtype] and is_array(slope) and STATE_DTYPES[slope.dtype]
        and param.ndim == slope.ndim
      for axis = 1, fits and is_array(param) and param.ndim or 0 do
        fits = fits and param.shape[axis] == slope.shape[axis]
      end
      if not fits then
        fail("the parameter '%s' and its gradient must be two numbers, or two real float arrays of one shape",
          tostring(key))
      end
      leaves[#leaves + 1] = { owner = params, key = key, slope = slope, states = states }
    end
  end
end

---@class gpufunc.Optimiser
---@field options table<string, number> they may be changed between steps, as for a schedule
---@field steps integer how many it has taken
---@field package update fun(record: table, slope: number, options: table, steps: integer)
---@field package moments string[] the fields of its state for each element
---@field package states table
local Optimiser = { __name = "gpufunc.optimiser" }
Optimiser.__index = Optimiser

---Moves the parameters against their gradients, in place, and returns them.
---@generic T
---@param params T an array, or a nest of tables of arrays and numbers
---@param slopes any with the same structure; a parameter that has none is left alone
---@return T
function Optimiser:step(params, slopes)
  if getmetatable(self) ~= Optimiser then fail("step takes a colon: optimiser:step(parameters, gradients)") end
  if slopes == nil then fail("step takes the parameters, and then their gradients") end
  local root, leaves = { params }, {}
  collect(root, { slopes }, self.states, leaves, 0)
  self.steps = self.steps + 1
  for _, leaf in ipairs(leaves) do
    local param, state = leaf.owner[leaf.key], leaf.states[leaf.key] or {}
    for _, name in ipairs(self.moments) do
      state[name] = state[name] or is_array(param) and gpu.zeros_like(param, STATE_DTYPES[param.dtype]) or 0.0
    end
    leaf.states[leaf.key], state.value = state, param
    if is_array(param) then
      gpu.apply(self.update, state, leaf.slope, self.options, self.steps)
    else
      self.update(state, leaf.slope, self.options, self.steps)
      leaf.owner[leaf.key] = state.value
    end
    state.value = nil
  end
  return root[1]
end

---@param options table<string, number>
---@param moments string[]
---@param update function
---@return gpufunc.Optimiser
local function new_optimiser(options, moments, update)
  return setmetatable({ options = options, steps = 0, moments = moments, update = update, states = {} }, Optimiser)
end

local function descend(element, slope, options)
  element.velocity = options.momentum * element.velocity + slope + options.weight_decay * element.value
  element.value = element.value - options.rate * element.velocity
end

---Gradient descent with momentum.
---@param opts? { rate: number?, momentum: number?, weight_decay: number? }
---@return gpufunc.Optimiser
function optim.sgd(opts)
  local rules = { rate = { usual = 0.01 }, momentum = { usual = 0, below = 1 }, weight_decay = { usual = 0 } }
  return new_optimiser(check_options(opts, rules), { "velocity" }, descend)
end

local function adapt_and_descend(element, slope, options, steps)
  element.mean = options.beta1 * element.mean + (1 - options.beta1) * slope
  element.square = options.beta2 * element.square + (1 - options.beta2) * (slope * slope)
  local spread = math.sqrt(element.square / (1 - options.beta2 ^ steps)) + options.epsilon
  element.value = element.value - options.rate * options.weight_decay * element.value
    - options.rate / (1 - options.beta1 ^ steps) * element.mean / spread
end

---Adam, with weight decay that is apart from the gradient, as in AdamW.
---@param opts? { rate: number?, beta1: number?, beta2: number?, epsilon: number?, weight_decay: number? }
---@return gpufunc.Optimiser
function optim.adam(opts)
  local rules = { rate = { usual = 0.001 }, beta1 = { usual = 0.9, below = 1 }, beta2 = { usual = 0.999, below = 1 },
    epsilon = { usual = 1e-8 }, weight_decay = { usual = 0 } }
  return new_optimiser(check_options(opts, rules), { "mean", "square" }, adapt_and_descend)
end

-- L-BFGS -------------------------------------------------------------------------------------------

---@param leaves gpufunc.optim.Leaf[]
---@param pick fun(leaf: gpufunc.optim.Leaf): any
---@return gpufunc.Array
local function as_vector(leaves, pick)
  local parts, device = {}, nil
  for _, leaf in ipairs(leaves) do
    device = device or is_array(leaf.slope) and leaf.slope.device or nil
  end
  for i, leaf in ipairs(leaves) do
    local value = pick(leaf)
    parts[i] = is_array(value) and value:astype(STATE_DTYPES[value.dtype]):reshape({ value.size })
      or gpu.full(1, value, { dtype = "f64", device = device })
  end
  return gpu.concat(parts):eval()
end

---@param leaves gpufunc.optim.Leaf[]
---@param vector gpufunc.Array
local function store_vector(leaves, vector)
  local used = 0
  for _, leaf in ipairs(leaves) do
    local param = leaf.owner[leaf.key]
    if is_array(param) then
      param:assign(vector:slice(1, used + 1, used + param.size):reshape(param.shape))
    else
      leaf.owner[leaf.key] = vector[used + 1]
    end
    used = used + (is_array(param) and param.size or 1)
  end
end

---@param a gpufunc.Array
---@param b gpufunc.Array
---@return number
local function dot(a, b) return (a * b):sum() end

---The two-loop recursion, which multiplies by the inverse Hessian that the history implies.
---@param history { move: gpufunc.Array, change: gpufunc.Array, curvature: number }[]
---@param slope gpufunc.Array
---@return gpufunc.Array
local function direction_from(history, slope)
  local direction, weights, last = -slope, {}, history[#history]
  if not last then return direction / math.max(math.sqrt(dot(slope, slope)), 1) end
  for i = #history, 1, -1 do
    weights[i] = dot(history[i].move, direction) / history[i].curvature
    direction = (direction - weights[i] * history[i].change):eval()
  end
  direction = direction * (last.curvature / dot(last.change, last.change))
  for i, pair in ipairs(history) do
    direction = (direction + (weights[i] - dot(pair.change, direction) / pair.curvature) * pair.move):eval()
  end
  return direction
end

---@class gpufunc.optim.Point
---@field place gpufunc.Array
---@field value number
---@field slope gpufunc.Array

---Doubles or bisects the step until the weak Wolfe conditions hold. Gives the lowest point that it has
---accepted, if any.
---@param evaluate fun(place: gpufunc.Array): gpufunc.optim.Point
---@param from gpufunc.optim.Point
---@param direction gpufunc.Array
---@return gpufunc.optim.Point?
local function search_line(evaluate, from, direction)
  local DECREASE, CURVATURE, MAX_TRIALS = 1e-4, 0.9, 40
  local rate, short, long, step, found = dot(from.slope, direction), 0, math.huge, 1.0, nil
  for _ = 1, rate < 0 and MAX_TRIALS or 0 do
    local point = evaluate((from.place + step * direction):eval())
    if point.value < from.value + DECREASE * step * rate then
      if dot(point.slope, direction) >= CURVATURE * rate then return point end
      short, found = step, point
    else
      long = step
    end
    step = long < math.huge and (short + long) / 2 or 2 * step
  end
  return found
end

---Minimises a smooth function, and leaves the best point in the parameters.
---@generic T
---@param objective fun(params: T): any, any gives the value and the gradient
---@param params T
---@param opts? { steps: integer?, history: integer?, tolerance: number? }
---@return T params
---@return number value
---@return { steps: integer, has_converged: boolean } outcome
function optim.lbfgs(objective, params, opts)
  local options = check_options(opts, { steps = { usual = 100, is_count = true },
    history = { usual = 10, is_count = true }, tolerance = { usual = 1e-6 } })
  if type(objective) ~= "function" then fail("the objective must be a function, got a %s", type(objective)) end
  local root, leaves = { params }, {}
  local function evaluate(place)
    if place then store_vector(leaves, place) end
    local value, slopes = objective(root[1])
    if is_array(value) and value.ndim == 0 then value = value:item() end
    local found = {}
    collect(root, { slopes }, {}, found, 0)
    if not place then leaves = found end
    if type(value) ~= "number" or #found == 0 or #found ~= #leaves then
      fail("the objective must return a number, and the gradients of the same parameters each time")
    end
    return { place = place or as_vector(found, function(leaf) return leaf.owner[leaf.key] end), value = value,
      slope = as_vector(found, function(leaf) return leaf.slope end) }
  end
  local point, history, steps = evaluate(), {}, 0
  local function has_converged() return gpu.abs(point.slope):max() <= options.tolerance end
  if point.value - point.value ~= 0 then fail("the objective is %s at the starting point", tostring(point.value)) end
  while steps < options.steps and not has_converged() do
    local next_point = search_line(evaluate, point, direction_from(history, point.slope):eval())
    if not next_point then break end
    local pair = { move = (next_point.place - point.place):eval(), change = (next_point.slope - point.slope):eval() }
    pair.curvature = dot(pair.move, pair.change)
    if pair.curvature > 0 then table.insert(history, pair) end
    if #history > options.history then table.remove(history, 1) end
    point, steps = next_point, steps + 1
  end
  store_vector(leaves, point.place)
  return root[1], point.value, { steps = steps, has_converged = has_converged() }
end

return optim
