-- The derivative of a step: a launch of a program. Operators, maps, gathers, stencils, assignments and kernels are all
-- steps. compiler/gradient/derived.h says what the derived programs take and give.
local gpu, helpers = ...

local tape, checkpoints = helpers.load("tape"), helpers.load("checkpoints")

local anchor, span_of, view_of = helpers.anchor, helpers.span, helpers.view
local concat, pack, unpack = table.concat, string.pack, table.unpack

---@class gpufunc.Program
---@field handle userdata
---@field param_count integer
---@field outputs string[] their dtypes
---@field written integer[] those of its arrays that it writes
---@field loops boolean
---@field derived table<string, any>?

---@class gpufunc.Step
---@field program gpufunc.Program
---@field kind "deferred"|"now"|"write"|"host"|"summing"
---@field shape integer[]?
---@field device string?
---@field inputs any[] arrays, or on the host, numbers
---@field params number[]
---@field numbers table<integer, any> the tracked numbers behind some of the parameters
---@field arrays gpufunc.Array[] those that it indexes itself
---@field targets gpufunc.Array[]
---@field order integer[]? if it is summing, its outputs: the first `sums` of them are summed over the bits of `axes`
---@field sums integer?
---@field axes integer?
---@field where string? the position of a kernel's launch
---@field is_exact boolean? it only adds to its arrays, which start as zeros, and the sums' bits must repeat

local AUDIT_STORED = 2
local EXACT_WORDS = 3

-- An element adds up its own share of a small array's gradient, if all the elements' shares are not too many.
local LONGEST_SUMMED_SPAN, MOST_SHARES = 256, 1 << 28

local MOST_DEFERRED_OUTPUTS, LEAST_SUMMED_AT_ONCE, SPARE_ARGUMENTS = 8, 1 << 15, 8

local SUMS = { f32 = true, f64 = true }

local PARTS = { c64 = "f32", c128 = "f64", f64 = "f64" } -- in which an array's gradient is added up; any other is f32

local steps = {}

---@param program gpufunc.Program
---@param kind string
---@param wishes string?
---@return any derived
---@return string? reason
local function derive(program, kind, wishes)
  local known, key = program.derived or {}, kind .. (wishes or "")
  program.derived = known
  if known[key] then return known[key] end
  local derived, reason = helpers.derive(program, kind, wishes)
  known[key] = derived
  return derived, reason
end

---@param list any[]
---@param numbers integer[]
---@return any[]
local function pick(list, numbers)
  local picked = {}
  for i, number in ipairs(numbers) do picked[i] = list[number] end
  return picked
end

---Gives the step of a derived program, from all the operands that it may use.
---@param step gpufunc.Step
---@param derived any
---@param inputs any[]
---@param arrays gpufunc.Array[]
---@return gpufunc.Step
local function derived_step(step, derived, inputs, arrays)
  return { program = derived.program, kind = "write", shape = step.shape, device = step.device, targets = {},
    inputs = pick(inputs, derived.inputs), arrays = pick(arrays, derived.arrays),
    params = pick(step.params, derived.params), numbers = pick(step.numbers, derived.params) }
end

-- Launching ----------------------------------------------------------------------------------------

local from_fixed_point = gpu.func(helpers.prelude().from_fixed_point)

---@param step gpufunc.Step
local function launch_exactly(step)
  local derived, arrays, words = derive(step.program, "exact"), { unpack(step.arrays) }, {}
  for _, i in ipairs(step.program.written) do
    local span <close>, before = span_of(arrays[i])
    words[i] = gpu.zeros({ #span, EXACT_WORDS }, { dtype = "i64", device = step.device })
    arrays[i] = view_of(words[i], {}, nil, before * EXACT_WORDS)
  end
  local params = { unpack(step.params) }
  for run = 0, 1 do
    params[step.program.param_count + 1] = run
    local exact = derived_step(step, derived, step.inputs, arrays)
    exact.params, exact.targets = pick(params, derived.params), step.targets
    helpers.launch(exact)
  end
  for i, sums in pairs(words) do
    local span <close> = span_of(step.arrays[i])
    local totals <close> = from_fixed_point(sums:unbind(2))
    span:assign(totals)
    sums:free()
    arrays[i]:free()
  end
end

-- The backward pass --------------------------------------------------------------------------------

---What a step's entry knows of it. The entry's inputs are the step's inputs, its parameters, and the span of each of
---its arrays. Its outputs are the step's outputs, and the span of each array that it writes.
---@class gpufunc.Outline
---@field step gpufunc.Step without its arrays
---@field input_count integer
---@field arrays {before: integer, size: integer, dtype: string, serial: integer, count: integer, first: integer}[]
---@field summed_axes (integer|false)[] by input: a bit for each axis along which it is broadcast, if there are any
---@field size integer

---@param outline gpufunc.Outline
---@param wanted any[]
---@param cotangents any[]? nil for all
---@param sums integer 2 to sum the gradients of small arrays in each element, 1 for fixed offsets only, or 0
---@return string
local function wishes_for(outline, wanted, cotangents, sums)
  local program, wishes = outline.step.program, {}
  local first_array, is_nested = outline.input_count + program.param_count, tape.live ~= 0 and 1 or 0
  local is_weighed = {}
  for k, i in ipairs(program.written) do is_weighed[i] = not cotangents or cotangents[#program.outputs + k] end
  for i = 1, first_array do
    wishes[i] = not wanted[i] and "\0\0\0\0\0\0\0\0" or outline.summed_axes[i] and "\1\0\1\0\0\0\0\0"
      or "\1\0\0\0\0\0\0\0"
  end
  for i, array in ipairs(outline.arrays) do
    local span = array.size * (tape.IS_COMPLEX[array.dtype] and 2 or 1)
    local is_small = sums == 2 and program.loops and array.before == 0 and span <= LONGEST_SUMMED_SPAN
    local is_weighed_here = is_weighed[i] and tape.IS_INEXACT[array.dtype]
    wishes[#wishes + 1] = pack("BBBBI4", wanted[first_array + i] and 1 or 0, is_weighed_here and 1 or 0,
      math.min(sums, 1), is_weighed_here and is_nested or 0, is_small and wanted[first_array + i] and span or 0)
  end
  for i, dtype in ipairs(program.outputs) do
    local is_weighed_here = tape.IS_INEXACT[dtype] and (not cotangents or cotangents[i])
    wishes[#wishes + 1] = pack("BBBBI4", 0, is_weighed_here and 1 or 0, 0, is_weighed_here and is_nested or 0, 0)
  end
  return concat(wishes)
end

---How many gradients one kernel can give. Each takes two of its arguments if an element can fail.
---@param outline gpufunc.Outline
---@return integer
local function room_for(outline)
  local step = outline.step
  if not step.device then return math.maxinteger end
  local taken = SPARE_ARGUMENTS + outline.input_count + #step.program.outputs + 3 * #outline.arrays
  return math.max((helpers.argument_limit(step.device) - taken) // 2, 1)
end

---@param outline gpufunc.Outline
---@param wanted any[]
---@param cotangents any[]?
---@return any
local function pullback_for(outline, wanted, cotangents)
  for sums = 2, 0, -1 do
    local derived, reason = derive(outline.step.program, "pullback", wishes_for(outline, wanted, cotangents, sums))
    if not derived then helpers.fail(reason, outline.step.where) end
    local count = #derived.shares
    if #outline.arrays == 0 or sums == 0 or count * outline.size <= MOST_SHARES and count <= room_for(outline) then
      return derived
    end
  end
end

---@param outline gpufunc.Outline
---@return any
local function audit_for(outline)
  local program, wishes, is_written = outline.step.program, {}, {}
  for _, i in ipairs(program.written) do is_written[outline.arrays[i].serial] = true end
  for i, array in ipairs(outline.arrays) do wishes[i] = pack("BI7", is_written[array.serial] and 1 or 0, 0) end
  local blank = ("\0"):rep(8)
  local derived, reason = derive(program, "audit",
    blank:rep(outline.input_count + program.param_count) .. concat(wishes) .. blank:rep(#program.outputs))
  return derived or helpers.fail("this kernel has no derivative: " .. reason, outline.step.where)
end

---@param outline gpufunc.Outline
---@param kept any[]
---@return gpufunc.Array[]
local function kept_arrays(outline, kept)
  local arrays, first = {}, outline.input_count + outline.step.program.param_count
  for i, array in ipairs(outline.arrays) do arrays[i] = kept[first + i] and anchor(kept[first + i], array.before) end
  return arrays
end

---Checks a kernel's writes, and gives the mask of the elements that it stored, for each array that it writes.
---@param outline gpufunc.Outline
---@param kept any[]
---@return gpufunc.Array[]
local function audit(outline, kept)
  local step, count, marks, masks = outline.step, #outline.arrays, {}, {}
  local arrays = kept_arrays(outline, kept)
  for _, i in ipairs(step.program.written) do
    local array = outline.arrays[i]
    local size = array.count * (tape.IS_COMPLEX[array.dtype] and 2 or 1)
    marks[array.serial] = marks[array.serial] or gpu.zeros(size, { dtype = "i32", device = step.device })
  end
  for i, array in ipairs(outline.arrays) do
    local all, parts = marks[array.serial], tape.IS_COMPLEX[array.dtype] and 2 or 1
    arrays[count + i] = all and view_of(all, {}, nil, (array.first + array.before) * parts)
    masks[i] = all and view_of(all, { array.size }, { parts }, array.first * parts)
  end
  helpers.launch(derived_step(step, audit_for(outline), kept, arrays))
  local ok, message = pcall(select(2, next(marks)).get, select(2, next(marks)), 1)
  if not ok then helpers.fail("this kernel has no derivative: " .. message:match("gpufunc: (.*)"), step.where) end
  masks = pick(masks, step.program.written)
  for k, mask in ipairs(masks) do masks[k] = mask:ge(AUDIT_STORED) end
  return masks
end

local run

---Gives each share an array to be stored in. Those of one captured array are the rows of a matrix.
---@param step gpufunc.Step
---@param shares any[]
---@return table<integer, gpufunc.Array> matrices by array
local function add_targets(step, shares)
  local counts, matrices, rows = {}, {}, {}
  for _, share in ipairs(shares) do
    if share.array then counts[share.array] = (counts[share.array] or 0) + 1 end
  end
  for _, share in ipairs(shares) do
    local i, array = #step.targets + 1, share.array
    local options = { dtype = step.program.outputs[i], device = step.device }
    if array then
      matrices[array] = matrices[array] or gpu.empty({ counts[array], unpack(step.shape) }, options)
      rows[array] = (rows[array] or 0) + 1
      step.targets[i] = matrices[array]:select(1, rows[array])
    elseif not share.same_as then
      step.targets[i] = gpu.empty(step.shape, options)
    end
  end
  return matrices
end

---The gradient of a captured array's span, from what was added atomically and from the elements' own shares.
---@param array any
---@param added gpufunc.Array?
---@param offsets integer[]?
---@param sums gpufunc.Array?
---@return gpufunc.Array?
local function span_gradient(array, added, offsets, sums)
  local parts = tape.IS_COMPLEX[array.dtype] and 2 or 1
  if offsets and sums then
    local is_in_order = not added and #offsets == array.size * parts
    for k, offset in ipairs(offsets) do
      offsets[k] = offset + array.before * parts + 1
      is_in_order = is_in_order and offsets[k] == k
    end
    added = is_in_order and sums
      or (added or gpu.zeros(array.size * parts, { dtype = sums.dtype, device = sums.device })):add_at(offsets, sums)
  end
  if not added or parts == 1 then return added end
  return gpu.complex(added:slice(1, 1, -1, 2), added:slice(1, 2, -1, 2))
end

---@param outline gpufunc.Outline
---@param derived any
---@param cotangents any[]
---@param kept any[]
---@return gpufunc.Step
---@return table<integer, gpufunc.Array> added for each array, where its gradient is added atomically
local function pullback_step(outline, derived, cotangents, kept)
  local step, count, added = outline.step, #outline.arrays, {}
  local program, arrays = step.program, kept_arrays(outline, kept)
  local inputs = table.move(cotangents, 1, #program.outputs, outline.input_count + 1,
    table.move(kept, 1, outline.input_count, 1, {}))
  for k, i in ipairs(program.written) do
    local cotangent = cotangents[#program.outputs + k]
    arrays[2 * count + i] = cotangent and anchor(cotangent, outline.arrays[i].before)
  end
  for _, i in ipairs(pick(derived.arrays, derived.program.written)) do
    local array = outline.arrays[i - count]
    local parts = tape.IS_COMPLEX[array.dtype] and 2 or 1
    added[i - count] = gpu.empty(array.size * parts, { dtype = PARTS[array.dtype] or "f32", device = step.device })
    arrays[i] = anchor(added[i - count], array.before * parts)
  end
  local back = derived_step(step, derived, inputs, arrays)
  back.is_exact = next(added) ~= nil
  if step.kind == "host" then
    back.kind = "host"
  elseif not back.is_exact and not derived.program.loops and #derived.program.outputs <= MOST_DEFERRED_OUTPUTS then
    back.kind = "deferred"
  end
  return back, added
end

---Where some gradients of a large map are summed over the same axes and some are not, one pass gives them all. Returns
---nil if that does not apply.
---@param outline gpufunc.Outline
---@param back gpufunc.Step
---@param shares any[]
---@param cotangents any[]
---@return gpufunc.Array[]? outputs
local function run_summing(outline, back, shares, cotangents)
  local summed, others, axes, dtypes = {}, {}, nil, back.program.outputs
  for _, share in ipairs(shares) do
    local own, output = outline.summed_axes[share.input or 0], #summed + #others + 1
    if not share.input or own and (own ~= (axes or own) or share.same_as or not SUMS[dtypes[output]]
      or dtypes[output] ~= dtypes[summed[1] or output]) then return nil end
    axes = own or axes
    if not share.same_as then table.insert(own and summed or others, output) end
  end
  for _, share in ipairs(axes and shares or {}) do
    if share.same_as then cotangents[share.same_as]:eval() end -- since it is used twice
  end
  if not axes or #others == 0 then return nil end
  back.kind, back.sums, back.axes = "summing", #summed, axes
  back.order = table.move(others, 1, #others, #summed + 1, { unpack(summed) })
  local results, outputs, shape = { helpers.launch(back) }, {}, {}
  for axis, extent in ipairs(back.shape) do shape[axis] = axes >> (axis - 1) & 1 == 1 and 1 or extent end
  for k, output in ipairs(summed) do outputs[output] = results[1]:select(2, k):reshape(shape) end
  for k, output in ipairs(others) do outputs[output] = results[k + 1] end
  return outputs
end

---@param outline gpufunc.Outline
---@param cotangents any[]
---@param wanted any[]
---@param kept any[]
---@return any[] gradients
local function pull_at_once(outline, cotangents, wanted, kept)
  local step, gradients = outline.step, {}
  local derived = pullback_for(outline, wanted, cotangents)
  local back, added = pullback_step(outline, derived, cotangents, kept)
  local matrices = back.kind == "write" and add_targets(back, derived.shares) or {}
  local outputs = back.kind == "deferred" and tape.live == 0 and outline.size >= LEAST_SUMMED_AT_ONCE
    and run_summing(outline, back, derived.shares, cotangents)
    or (#back.program.outputs > 0 or back.is_exact) and { run(back) } or {}
  if back.kind == "write" then outputs = back.targets end
  local first_array, offsets, sums, used = outline.input_count + step.program.param_count, {}, {}, 0
  for _, share in ipairs(derived.shares) do
    used = used + (share.same_as and 0 or 1)
    local value, array = share.same_as and cotangents[share.same_as] or outputs[used], share.array
    if not array then
      gradients[share.input or outline.input_count + share.param] = value
    else
      offsets[array], sums[array] = offsets[array] or {}, sums[array] or {}
      table.insert(offsets[array], share.offset_param and step.params[share.offset_param] or share.offset)
      table.insert(sums[array], value)
    end
  end
  for i, array in ipairs(outline.arrays) do
    local totals, matrix = sums[i], matrices[i]
    if matrix and #matrix == #totals and used == #derived.shares then
      totals = matrix:reshape({ #matrix, outline.size }):sum(2)
    elseif totals then
      for k, share in ipairs(totals) do totals[k] = share:sum_to({}) end
      totals = gpu.stack(totals)
    end
    gradients[first_array + i] = span_gradient(array, added[i], offsets[i], totals)
  end
  return gradients
end

---@param outline gpufunc.Outline
---@param cotangents any[]
---@param wanted any[]
---@param kept any[]
---@return any[] gradients
function steps.pull(outline, cotangents, wanted, kept)
  if outline.size == 0 then return {} end
  local room = #wanted > MOST_DEFERRED_OUTPUTS and room_for(outline) or #wanted
  if #wanted <= room then return pull_at_once(outline, cotangents, wanted, kept) end
  local gradients, batch, count = {}, {}, 0
  for i, is_wanted in ipairs(wanted) do
    if is_wanted then batch[i], count = true, count + 1 end
    if count == room or i == #wanted and count > 0 then
      for k, gradient in pairs(pull_at_once(outline, cotangents, batch, kept)) do gradients[k] = gradient end
      batch, count = {}, 0
    end
  end
  return gradients
end

-- Recording ----------------------------------------------------------------------------------------

---@param own integer[]
---@param shape integer[]
---@return integer
local function broadcast_axes(own, shape)
  local axes = 0
  for axis, extent in ipairs(shape) do
    if (own[axis + #own - #shape] or 1) < extent then axes = axes | 1 << (axis - 1) end
  end
  return axes
end

---@param step gpufunc.Step
---@return gpufunc.Outline
---@return any[] operands the inputs of its entry
function steps.outline(step)
  local operands, summed_axes, arrays, size = {}, {}, {}, tape.size_of(step.shape or {})
  for i, input in ipairs(step.inputs) do
    operands[i], summed_axes[i] = input, step.shape and input.size < size and broadcast_axes(input.shape, step.shape)
  end
  for i = 1, step.program.param_count do operands[#operands + 1] = step.numbers[i] or false end
  for i, array in ipairs(step.arrays) do
    local span, before = span_of(array)
    local count, _, first = helpers.layout(span)
    arrays[i] = { before = before, size = #span, dtype = span.dtype, serial = helpers.serial(span, true), count = count,
      first = first or 0 }
    operands[#operands + 1] = span
  end
  local bare = { program = step.program, kind = step.kind, shape = step.shape, device = step.device,
    params = step.params, numbers = step.numbers, where = step.where, is_exact = step.is_exact }
  return { step = bare, input_count = #step.inputs, arrays = arrays, summed_axes = summed_axes, size = size }, operands
end

---Keeps the operands that the pullback, or the audit, may read.
---@param entry gpufunc.Entry
---@param outline gpufunc.Outline
---@param operands any[]
function steps.keep_operands(entry, outline, operands)
  local step = outline.step
  local first_array, needs = outline.input_count + step.program.param_count, { pullback_for(outline, entry.inputs) }
  if #step.program.written > 0 and not step.is_exact then needs[2] = audit_for(outline) end
  local function keep(i) entry.kept[i] = entry.kept[i] or tape.keep(operands[i]) end
  for _, derived in ipairs(needs) do
    for _, i in ipairs(derived.inputs) do
      if i <= outline.input_count then keep(i) end
    end
    for _, i in ipairs(derived.arrays) do
      if i <= #outline.arrays then keep(first_array + i) end
    end
  end
end

---@param outline gpufunc.Outline
---@return gpufunc.Backward
local function backward_of(outline)
  return function(cotangents, wanted, kept)
    local step, replaced = outline.step, {}
    if step.kind ~= "write" then return steps.pull(outline, cotangents, wanted, kept) end
    for i = 1, #step.program.outputs do replaced[i] = true end
    if #step.program.written > 0 and not step.is_exact and outline.size > 0 then
      local masks = helpers.paused(audit, outline, kept)
      table.move(masks, 1, #masks, #replaced + 1, replaced)
    end
    return steps.pull(outline, cotangents, wanted, kept), replaced
  end
end

---@param step gpufunc.Step
---@return gpufunc.Array[]
local function written_by(step)
  local written = { unpack(step.targets) }
  for _, i in ipairs(step.program.written) do written[#written + 1] = step.arrays[i] end
  return written
end

---@param step gpufunc.Step
---@return any ...
local function rule(step)
  local outline, operands = steps.outline(step)
  local written, first_array = { unpack(step.kind == "write" and step.targets or {}) }, #operands - #step.arrays
  for _, i in ipairs(step.kind == "write" and step.program.written or {}) do
    written[#written + 1] = operands[first_array + i]
  end
  local entry = tape.open(operands, written)
  if entry and tape.stores(entry) then steps.keep_operands(entry, outline, operands) end
  for _, target in ipairs(written) do tape.before_write(target) end
  local results = { (step.is_exact and launch_exactly or helpers.launch)(step) }
  if entry then
    for i, result in ipairs(results) do results[i] = tape.add_result(entry, result) end
    tape.add_writes(entry, written)
    tape.close(entry, backward_of(outline))
  end
  for i = first_array + 1, tape.made and 0 or #operands do operands[i]:free() end
  return unpack(results)
end

---@param step gpufunc.Step
---@return any ...
function steps.apply(step) return checkpoints.apply(rule, step.kind == "write" and written_by(step) or nil, step) end

---Runs a step of a backward pass, which the outer levels record.
---@param step gpufunc.Step
---@return any ...
function run(step)
  if tape.live == 0 then return (step.is_exact and launch_exactly or helpers.launch)(step) end
  return helpers.paused(steps.apply, step)
end

return steps
