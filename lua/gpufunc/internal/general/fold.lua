-- Runs a custom reduction or scan as general code: each line is one element, which folds it from the left.
local gpu, helpers = ...

local call = helpers.import("call")

---@param spec table
---@param changes table
---@return table
local function with(spec, changes)
  for key, value in pairs(spec) do changes[key] = changes[key] or value end
  return changes
end

---@param spec table from general.c
---@param combine function
---@param x gpufunc.Array
---@param init any
---@return gpufunc.Array
return function(spec, combine, x, init)
  local order, back, kept, length = {}, {}, 1, 1
  for pass = 0, 1 do
    for axis, extent in ipairs(x.shape) do
      if spec.axes >> axis - 1 & 1 == pass then
        order[#order + 1], back[axis] = axis, #order + 1
        if pass == 0 then kept = kept * extent else length = length * extent end
      end
    end
  end
  local moved = x:transpose(order)
  local lines = moved:reshape({ kept, length })
  local totals = call(with(spec, { purpose = "map", shape = { kept }, device = x.device, precision = "f64" }),
    function(line)
    local state, row = init, lines[line]
    for i = 1, length do state = combine(state, row[i]) end
    return state
  end)
  if helpers.kind_of(totals) ~= "array" then
    helpers.fail("a function that combines elements must give a number or a boolean")
  end
  if spec.reduced then return totals:reshape(spec.reduced) end
  local states = gpu.empty(lines.shape, { dtype = totals:eval().dtype, device = x.device })
  call(with(spec, { purpose = "kernel", shape = { kept }, device = x.device }), function(line)
    local state, row, kept_states = init, lines[line], states[line]
    for i = 1, length do
      state = combine(state, row[i])
      kept_states[i] = state
    end
  end)
  return states:reshape(moved.shape):transpose(back):copy()
end
