-- The tape: what has been computed from the arguments of gpu.grad, and the backward pass over that.
--
-- A variable is a tracked number, or the contents of a storage between two writes. So all the views of an array share
-- one variable and one adjoint, which has the storage's layout. A place is a view of a variable.
--
-- Each call of gpu.grad that is in progress has a level, which is one bit. An inner backward pass is itself recorded
-- for the outer levels. Except there, this code runs with the recording paused.
local gpu, helpers = ...

local is_array, serial_of, untrack, view_of = helpers.is_array, helpers.serial, helpers.untrack, helpers.view
local unpack = table.unpack

---@class gpufunc.Variable
---@field levels integer those that it depends on
---@field count integer? the storage's size; a number has none
---@field dtype string?
---@field device string?
---@field region table? the checkpoint that computes it again

---@class gpufunc.Place
---@field variable gpufunc.Variable?
---@field shape integer[]?
---@field strides integer[]? nil if it is the whole storage, in row-major order
---@field offset integer?
---@field before gpufunc.Variable? for a place that is written, the storage's earlier contents

---An array that the backward pass needs. It is copied if its storage is written before then.
---@class gpufunc.Kept
---@field array gpufunc.Array?
---@field place gpufunc.Place?
---@field is_copy boolean?

---Takes the outputs' cotangents, which inputs want a gradient, and what was kept. Gives the gradients, and then for
---each output that is written, the mask of the elements that were replaced, or true for all.
---@alias gpufunc.Backward fun(cotangents: any[], wanted: boolean[], kept: any[]): any[], any[]?

---@class gpufunc.Entry
---@field levels integer
---@field inputs (gpufunc.Place|false)[]
---@field outputs gpufunc.Place[]
---@field kept any[]
---@field backward gpufunc.Backward
---@field unwind fun(pass: gpufunc.Pass)? replaces all the rest, for a checkpoint

local IS_COMPLEX = { c64 = true, c128 = true }
local IS_INEXACT = { f16 = true, bf16 = true, f32 = true, f64 = true, c64 = true, c128 = true }

local tape = { IS_COMPLEX = IS_COMPLEX, IS_INEXACT = IS_INEXACT }

tape.live = 0 -- the levels that are being recorded
tape.deferred = 0 -- those of them whose entries a checkpoint will make later
tape.entries = {} ---@type gpufunc.Entry[]
tape.cells = {} ---@type table<integer, {variable: gpufunc.Variable?, kept: gpufunc.Kept[]?}> by a storage's serial
tape.made = nil ---@type any[]? if set, receives each output's variable and value

---A tracked number's float, or any other value itself.
---@param value any
---@return any
function tape.plain(value) return (untrack(value)) end

---@param x gpufunc.Array
---@return gpufunc.Array
function tape.conjugate(x) return IS_COMPLEX[x.dtype] and gpu.conj(x) or x end

---@param shape integer[]
---@return integer
function tape.size_of(shape)
  local size = 1
  for _, extent in ipairs(shape) do size = size * extent end
  return size
end

---The backward function of a copy.
---@param cotangents any[]
---@return any[]
function tape.pass_through(cotangents) return { cotangents[1] } end

---@param array gpufunc.Array
---@return {variable: gpufunc.Variable?, kept: gpufunc.Kept[]?}
local function cell_of(array)
  local serial = serial_of(array, true)
  local cell = tape.cells[serial] or {}
  tape.cells[serial] = cell
  return cell
end

---@param value any
---@return gpufunc.Variable?
function tape.variable_of(value)
  local _, variable = untrack(value)
  local cell = not variable and tape.cells[serial_of(value) or 0]
  return cell and cell.variable or variable
end

---@param value any
---@return integer
function tape.levels_of(value)
  local variable = tape.variable_of(value)
  return variable and variable.levels & tape.live or 0
end

---@param value any
---@param variable gpufunc.Variable?
---@return gpufunc.Place
function tape.place_of(value, variable)
  if not is_array(value) then return { variable = variable } end
  local _, strides, offset = helpers.layout(value)
  return { variable = variable, shape = value.shape, strides = strides, offset = offset }
end

---Gives a number or an array's storage a new variable.
---@param value any
---@param levels integer
---@return any tracked
---@return gpufunc.Variable
function tape.track(value, levels)
  if not is_array(value) then
    local variable = { levels = levels }
    return helpers.track(untrack(value), variable), variable
  end
  local variable = { levels = levels, count = helpers.layout(value), dtype = value.dtype, device = value.device }
  cell_of(value).variable = variable
  return value, variable
end

-- Keeping values -----------------------------------------------------------------------------------

---@param value any
---@return any
function tape.keep(value)
  if not is_array(value) then return { value = value } end
  local cell = cell_of(value)
  local kept = { array = view_of(value), place = cell.variable and tape.place_of(value, cell.variable) }
  cell.kept = cell.kept or {}
  cell.kept[#cell.kept + 1] = kept
  return kept
end

---The copies are deferred, so the runtime's copy on write decides how much to save.
---@param target gpufunc.Array
function tape.before_write(target)
  local cell = tape.cells[serial_of(target) or 0]
  for _, kept in ipairs(cell and cell.kept or {}) do
    local original <close> = kept.array
    kept.array, kept.is_copy = original and original:astype(original.dtype), true
  end
  if cell then cell.kept = nil end
end

---A copy has another layout than its variable, so it gets one of its own.
---@param kept any
---@return any
function tape.restore(kept)
  local array, place = kept.array, kept.place
  if not array then return kept.value end
  local levels = kept.is_copy and place and place.variable.levels & tape.live or 0
  if levels == 0 then return array end
  array = array:astype(array.dtype)
  local _, variable = tape.track(array, levels)
  tape.entries[#tape.entries + 1] = { levels = levels, inputs = { place }, outputs = { tape.place_of(array, variable) },
    kept = {}, backward = tape.pass_through }
  return array
end

---@param kept any
function tape.release(kept)
  if kept.array then kept.array:free() end
  kept.array = nil
end

-- Recording ----------------------------------------------------------------------------------------

---Starts an entry, before the operation writes anything. Gives nil if nothing has a derivative.
---@param inputs any[] with false for a gap
---@param targets gpufunc.Array[]? the arrays that it writes
---@return gpufunc.Entry?
function tape.open(inputs, targets)
  local levels, places = 0, {}
  for i, input in ipairs(inputs) do
    local variable = tape.variable_of(input)
    local live = variable and variable.levels & tape.live or 0
    levels, places[i] = levels | live, live ~= 0 and tape.place_of(input, variable)
  end
  for i = 1, targets and #targets or 0 do levels = levels | tape.levels_of(targets and targets[i]) end
  return levels ~= 0 and { levels = levels, inputs = places, outputs = {}, kept = {} } or nil
end

---Whether the entry goes on the tape now, and so needs its values kept.
---@param entry gpufunc.Entry?
---@return boolean
function tape.stores(entry) return entry ~= nil and entry.levels & ~tape.deferred ~= 0 end

---@param entry gpufunc.Entry
---@param place gpufunc.Place
---@param value any
local function add_output(entry, place, value)
  entry.outputs[#entry.outputs + 1] = place
  local made = tape.made
  if made and place.variable then made[#made + 1], made[#made + 2] = place.variable, value end
end

---@param entry gpufunc.Entry
---@param value any
---@return any tracked
function tape.add_result(entry, value)
  local variable
  if is_array(value) and IS_INEXACT[value.dtype] or type(value) == "number" then
    value, variable = tape.track(value, entry.levels)
  end
  add_output(entry, tape.place_of(value, variable), value)
  return value
end

---@param entry gpufunc.Entry
---@param targets gpufunc.Array[] which have been written
function tape.add_writes(entry, targets)
  local earlier = {}
  for _, target in ipairs(targets) do
    local cell = cell_of(target)
    if IS_INEXACT[target.dtype] and earlier[cell] == nil then
      earlier[cell] = cell.variable or false
      tape.track(target, entry.levels)
    end
    local place = tape.place_of(target, cell.variable)
    place.before = earlier[cell] or nil
    add_output(entry, place, target)
  end
end

---@param entry gpufunc.Entry
---@param backward gpufunc.Backward
function tape.close(entry, backward)
  if not tape.stores(entry) then return end
  entry.levels, entry.backward = entry.levels & ~tape.deferred, backward
  tape.entries[#tape.entries + 1] = entry
end

---Records an operation that has written nothing, and gives its results with their derivatives. A complex scalar among
---the results is its two parts.
---@param inputs any[]
---@param results any[]
---@param needs table what `backward` gets, besides the results themselves if the list has `results`
---@param backward gpufunc.Backward
---@return any ...
function tape.record(inputs, results, needs, backward)
  local entry = tape.open(inputs)
  if not entry then return unpack(results) end
  for i, result in ipairs(results) do results[i] = tape.add_result(entry, result) end
  if needs.results then table.move(results, 1, #results, #needs + 1, needs) end
  for i = 1, tape.stores(entry) and #needs or 0 do entry.kept[i] = tape.keep(needs[i]) end
  tape.close(entry, backward)
  return unpack(results)
end

-- The backward pass --------------------------------------------------------------------------------

-- A sum of more terms than this is updated in place, so that it does not keep their operands alive.
local MOST_DEFERRED_TERMS = 8

---An adjoint is a Lua number, or an array that is all of its storage. `terms` counts what has been added to it.
---@class gpufunc.Pass
---@field level integer
---@field adjoints table<gpufunc.Variable, any>
---@field terms table<gpufunc.Variable, integer>
---@field is_private table<gpufunc.Variable, boolean> nothing else uses the adjoint's storage

---@param a any
---@param b any
---@return any
local function add(a, b) return a + b end

---@param a integer[]
---@param b integer[]
---@return boolean
local function same_shape(a, b)
  for axis = 1, math.max(#a, #b) do
    if a[axis] ~= b[axis] then return false end
  end
  return true
end

---@param pass gpufunc.Pass
---@param variable gpufunc.Variable
---@param adjoint any
---@param is_private boolean?
local function set_adjoint(pass, variable, adjoint, is_private)
  local old = pass.adjoints[variable]
  pass.adjoints[variable], pass.is_private[variable] = adjoint, is_private
  if variable.count and old then old:free() end
end

---@param pass gpufunc.Pass
---@param variable gpufunc.Variable
---@return gpufunc.Array
function tape.writable_adjoint(pass, variable)
  local adjoint = pass.adjoints[variable]
  if adjoint and pass.is_private[variable] then return adjoint end
  adjoint = adjoint and adjoint:astype(variable.dtype)
    or gpu.zeros(variable.count, { dtype = variable.dtype, device = variable.device })
  set_adjoint(pass, variable, adjoint, true)
  return adjoint
end

---Sums a gradient over the axes along which its place is broadcast, and gives it the variable's dtype.
---@param place gpufunc.Place
---@param gradient gpufunc.Array
---@return gpufunc.Array
---@return integer[] shape
local function fit(place, gradient)
  local shape, dtype = place.shape or {}, place.variable.dtype --[[@as string]]
  for axis, stride in ipairs(place.strides or {}) do
    if stride == 0 and shape[axis] > 1 then shape = { unpack(shape) } shape[axis] = 1 end
  end
  if IS_COMPLEX[gradient.dtype] and not IS_COMPLEX[dtype] then gradient = gpu.real(gradient) end
  if not same_shape(gradient.shape, shape) then
    gradient = tape.size_of(shape) == gradient.size and gradient:reshape(shape) or gradient:sum_to(shape)
  end
  return gradient.dtype == dtype and gradient or gradient:astype(dtype), shape
end

---If a place covers its storage, gives the gradient with the axes in the storage's order.
---@param place gpufunc.Place
---@param gradient gpufunc.Array
---@return gpufunc.Array?
local function in_storage_order(place, gradient)
  local strides, order = place.strides, {}
  if not strides then return gradient end
  if gradient.size ~= place.variable.count or place.offset ~= 0 then return nil end
  for axis = 1, #strides do order[axis] = axis end
  table.sort(order, function(a, b) return strides[a] > strides[b] or strides[a] == strides[b] and a < b end)
  return gradient:transpose(order)
end

---@param pass gpufunc.Pass
---@param place gpufunc.Place
---@param gradient any
function tape.accumulate(pass, place, gradient)
  local variable = place.variable --[[@as gpufunc.Variable]]
  local sum, terms = pass.adjoints[variable], (pass.terms[variable] or 0) + 1
  if not variable.count then
    if is_array(gradient) then gradient = gradient:sum() end
    pass.adjoints[variable] = sum and sum + gradient or gradient
    return
  end
  if gradient.size == 0 then return end
  local fitted <close>, shape = fit(place, view_of(gradient))
  local whole <close> = terms <= MOST_DEFERRED_TERMS and in_storage_order(place, fitted)
  pass.terms[variable] = terms
  if not whole then
    local part <close> = view_of(tape.writable_adjoint(pass, variable), shape, place.strides, place.offset)
    part:apply(add, fitted)
  elseif sum then
    local alike <close> = view_of(sum, whole.shape)
    set_adjoint(pass, variable, alike + whole, true)
  else
    local is_partial = select(2, helpers.layout(whole)) ~= nil
    set_adjoint(pass, variable, is_partial and whole:astype(whole.dtype) or view_of(whole), is_partial)
  end
end

---A sum is computed before it is used, since each of its uses would otherwise compute it again.
---@param pass gpufunc.Pass
---@param place gpufunc.Place
---@return any
local function cotangent_of(pass, place)
  local adjoint = pass.adjoints[place.variable]
  if not adjoint or not place.shape then return adjoint or false end
  if pass.terms[place.variable] > 1 then adjoint:eval() end
  return view_of(adjoint, place.shape, place.strides, place.offset)
end

---Hands a storage's adjoint to its contents before a write, except where the write replaced them.
---@param pass gpufunc.Pass
---@param entry gpufunc.Entry
---@param replaced any[]
local function undo_writes(pass, entry, replaced)
  for i, place in ipairs(entry.outputs) do
    local variable, before = place.variable, place.before
    if variable and before and before.levels & pass.level ~= 0 and pass.adjoints[variable] and replaced[i] then
      if replaced[i] == true and not place.strides then
        set_adjoint(pass, variable, nil)
      else
        local part <close> = view_of(tape.writable_adjoint(pass, variable), place.shape, place.strides, place.offset)
        part:assign(replaced[i] == true and 0 or gpu.where(replaced[i], 0, part))
      end
    end
  end
  for _, place in ipairs(entry.outputs) do
    local variable, before = place.variable, place.before
    if variable and before and before.levels & pass.level ~= 0 then tape.move_adjoint(pass, variable, before) end
    if variable then set_adjoint(pass, variable, nil) end
  end
end

---@param pass gpufunc.Pass
---@param from gpufunc.Variable
---@param to gpufunc.Variable of the same layout
function tape.move_adjoint(pass, from, to)
  local adjoint = pass.adjoints[from]
  if adjoint and pass.adjoints[to] then
    tape.accumulate(pass, { variable = to, shape = from.count and adjoint.shape }, adjoint)
    set_adjoint(pass, from, nil)
  elseif adjoint then
    pass.adjoints[to], pass.is_private[to], pass.terms[to] = adjoint, pass.is_private[from], pass.terms[from]
    pass.adjoints[from] = nil
  end
end

---@param values any[]
---@param count integer
local function free_all(values, count)
  for i = 1, count do
    if is_array(values[i]) then values[i]:free() end
  end
end

---@param pass gpufunc.Pass
---@param entry gpufunc.Entry
---@param kept any[]
local function pull(pass, entry, kept)
  local cotangents, wanted, inputs = {}, {}, entry.inputs
  for i, place in ipairs(entry.outputs) do cotangents[i] = place.variable and cotangent_of(pass, place) or false end
  for i, place in ipairs(inputs) do wanted[i] = place and place.variable.levels & pass.level ~= 0 end
  local gradients, replaced = entry.backward(cotangents, wanted, kept)
  for i = 1, replaced and #inputs or 0 do -- these may be views of an adjoint that is about to change
    local gradient <close> = is_array(gradients[i]) and view_of(gradients[i])
    if gradient then gradients[i] = gradient:astype(gradient.dtype) end
  end
  undo_writes(pass, entry, replaced or {})
  for i, place in ipairs(inputs) do
    if wanted[i] and gradients[i] then tape.accumulate(pass, place --[[@as gpufunc.Place]], gradients[i]) end
  end
  free_all(gradients, #inputs)
  free_all(cotangents, #cotangents)
end

---Calls a function so that the outer levels record what it does.
---@param fn function
---@return any ...
function tape.for_outer_levels(fn, ...)
  if tape.live == 0 then return fn(...) end
  return helpers.recorded(fn, ...)
end

---@param pass gpufunc.Pass
---@param entry gpufunc.Entry
local function unwind_entry(pass, entry)
  local is_reached, kept = false, {}
  for _, place in ipairs(entry.outputs) do is_reached = is_reached or pass.adjoints[place.variable or false] ~= nil end
  if not is_reached then return end
  for i, value in pairs(entry.kept) do kept[i] = tape.restore(value) end
  tape.for_outer_levels(pull, pass, entry, kept)
end

---Passes the adjoints back over the entries from `first` on, and drops those that no outer level needs.
---@param pass gpufunc.Pass
---@param first integer
function tape.unwind(pass, first)
  local entries = tape.entries
  for i = #entries, first, -1 do
    local entry = entries[i]
    if entry.levels & pass.level ~= 0 then
      if entry.unwind then entry.unwind(pass) else unwind_entry(pass, entry) end
    end
    if entry.levels & tape.live == 0 then
      for _, kept in pairs(entry.kept) do tape.release(kept) end
      if i == #entries then entries[i] = nil end
    end
  end
  tape.drop_ended(first)
end

---@param first integer
function tape.drop_ended(first)
  local entries, count = tape.entries, first - 1
  for i = first, #entries do
    local entry = entries[i]
    entry.levels, entries[i] = entry.levels & tape.live, nil
    if entry.levels ~= 0 then count = count + 1 entries[count] = entry end
  end
end

return tape
