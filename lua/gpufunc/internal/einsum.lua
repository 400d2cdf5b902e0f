-- gpu.einsum. It takes the operands two at a time, and makes each pair one batched matrix product.
local gpu, check = ...

local promote = check.primitives().promote

local concat, unpack = table.concat, table.unpack

---@alias gpufunc.Label string|integer a letter, or for an axis of "..." its place from the end

---@class gpufunc.Term an operand, with a label for each axis
---@field array gpufunc.Array
---@field labels gpufunc.Label[]

---@param labels gpufunc.Label[]
---@return table<gpufunc.Label, integer> axes the first that has each label
local function axes_by_label(labels)
  local axes = {}
  for axis = #labels, 1, -1 do axes[labels[axis]] = axis end
  return axes
end

---@param text string
---@param what string
---@return string before the letters before any "..."
---@return string after
---@return boolean has_dots
local function split_at_dots(text, what)
  local before, dots, after = text:match("^([A-Za-z]*)(%.*)([A-Za-z]*)$")
  if dots ~= "" and dots ~= "..." then
    check.fail(('einsum: "%s", the subscripts of %s, may have only letters and one "..."'):format(text, what))
  end
  return before, after, dots ~= ""
end

---@param before string
---@param unnamed integer the number of axes that "..." stands for
---@param after string
---@return gpufunc.Label[]
local function list_labels(before, unnamed, after)
  local labels = {} ---@type gpufunc.Label[]
  for letter in before:gmatch(".") do labels[#labels + 1] = letter end
  for place = unnamed, 1, -1 do labels[#labels + 1] = place end
  for letter in after:gmatch(".") do labels[#labels + 1] = letter end
  return labels
end

---@param inputs string
---@param operands any[]
---@param count integer
---@return gpufunc.Term[]
---@return integer unnamed the most axes that a "..." stands for
local function parse_inputs(inputs, operands, count)
  local terms, most, listed = {}, 0, select(2, inputs:gsub(",", "")) + 1
  if listed ~= count then check.fail(("einsum: the subscripts are for %d operands, got %d"):format(listed, count)) end
  for text in (inputs .. ","):gmatch("(.-),") do
    local what, array = "operand " .. #terms + 1, operands[#terms + 1]
    if not check.is_array(array) then
      check.fail(("einsum: %s must be an array, got a %s"):format(what, type(array)))
    end
    local before, after, has_dots = split_at_dots(text, what)
    local unnamed = array.ndim - #before - #after
    if unnamed < 0 or unnamed > 0 and not has_dots then
      check.fail(('einsum: "%s" does not fit %s, of shape {%s}'):format(text, what, concat(array.shape, ", ")))
    end
    terms[#terms + 1], most = { array = array, labels = list_labels(before, unnamed, after) }, math.max(most, unnamed)
  end
  return terms, most
end

---Without an arrow, the result has the axes of "...", and then the letters that occur once, in order.
---@param inputs string
---@param output string?
---@param unnamed integer
---@return gpufunc.Label[]
local function parse_output(inputs, output, unnamed)
  if not output then
    return list_labels("", unnamed, (("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"):gsub(".", function(letter)
      return select(2, inputs:gsub(letter, "")) ~= 1 and ""
    end)))
  end
  local before, after, has_dots = split_at_dots(output, "the result")
  if unnamed > 0 and not has_dots then
    check.fail('einsum: the operands have axes for "...", and the result has none')
  end
  for letter in (before .. after):gmatch(".") do
    if not inputs:find(letter) then check.fail(('einsum: no operand has the result\'s axis "%s"'):format(letter)) end
    if output:find(letter .. ".*" .. letter) then check.fail(('einsum: the result has "%s" twice'):format(letter)) end
  end
  return list_labels(before, unnamed, after)
end

---An extent of 1 broadcasts between operands, but not within one.
---@param terms gpufunc.Term[]
---@return table<gpufunc.Label, integer>
local function find_extents(terms)
  local extents = {}
  for number, term in ipairs(terms) do
    local shape, first = term.array.shape, axes_by_label(term.labels)
    for axis, label in ipairs(term.labels) do
      local known, extent = extents[label] or 1, shape[axis]
      if extent ~= shape[first[label]] or extent ~= 1 and known ~= 1 and extent ~= known then
        check.fail(('einsum: axis %d of operand %d, of shape {%s}, must have the extent %d of "%s"'):format(axis,
          number, concat(shape, ", "), known, type(label) == "string" and label or "..."))
      end
      extents[label] = extent ~= 1 and extent or known
    end
  end
  return extents
end

---The term's array, with its axes in the order of `labels`. It has extent 1 for a label that the term lacks.
---@param term gpufunc.Term
---@param labels gpufunc.Label[]
---@return gpufunc.Array
local function arrange(term, labels)
  local axes, order = axes_by_label(term.labels), {}
  for _, label in ipairs(labels) do order[#order + 1] = axes[label] end
  local array = term.array:transpose(order)
  for axis, label in ipairs(labels) do
    if not axes[label] then array = array:unsqueeze(axis) end
  end
  return array
end

---Drops the term's broadcast axes, and takes a diagonal for each repeated label.
---@param term gpufunc.Term
---@param extents table<gpufunc.Label, integer>
local function simplify(term, extents)
  local labels = term.labels
  for axis = #labels, 1, -1 do
    if term.array.shape[axis] ~= extents[labels[axis]] then
      term.array = term.array:squeeze(axis)
      table.remove(labels, axis)
    end
  end
  local first = axes_by_label(labels)
  for axis, label in ipairs(labels) do
    if first[label] ~= axis then
      local order, rest = {}, {}
      for other, each in ipairs(labels) do
        if other ~= axis and other ~= first[label] then order[#order + 1], rest[#rest + 1] = other, each end
      end
      order[#order + 1], order[#order + 2], rest[#rest + 1] = first[label], axis, label
      term.array, term.labels = term.array:transpose(order):diagonal(), rest
      return simplify(term, extents)
    end
  end
end

---The labels that the result has, or a term other than `one` and `other`.
---@param terms gpufunc.Term[]
---@param result gpufunc.Label[]
---@param one gpufunc.Term
---@param other gpufunc.Term?
---@return table<gpufunc.Label, any>
local function needed_labels(terms, result, one, other)
  local needed = axes_by_label(result)
  for _, term in ipairs(terms) do
    for _, label in ipairs(term ~= one and term ~= other and term.labels or {}) do needed[label] = 0 end
  end
  return needed
end

---Half floats stay in f32 after a sum.
---@param term gpufunc.Term
---@param needed table<gpufunc.Label, any>
---@param wide gpufunc.DType
local function sum_unneeded(term, needed, wide)
  local axes, kept = {}, {}
  for axis, label in ipairs(term.labels) do
    if needed[label] then kept[#kept + 1] = label else axes[#axes + 1] = axis end
  end
  if #axes > 0 then term.array, term.labels = term.array:astype(wide):sum(axes):astype(wide), kept end
end

---@class gpufunc.Pairing the labels of two terms, by their role in the product
---@field left gpufunc.Term
---@field right gpufunc.Term
---@field batch gpufunc.Label[]
---@field rows gpufunc.Label[]
---@field columns gpufunc.Label[]
---@field summed gpufunc.Label[]

---@param left gpufunc.Term
---@param right gpufunc.Term
---@param needed table<gpufunc.Label, any>
---@return gpufunc.Pairing
local function pair_up(left, right, needed)
  local pairing = { left = left, right = right, batch = {}, rows = {}, columns = {}, summed = {} }
  local in_left, in_right = axes_by_label(left.labels), axes_by_label(right.labels)
  for _, label in ipairs(left.labels) do
    table.insert(not in_right[label] and pairing.rows or needed[label] and pairing.batch or pairing.summed, label)
  end
  for _, label in ipairs(right.labels) do
    if not in_left[label] then table.insert(pairing.columns, label) end
  end
  return pairing
end

---@param ... gpufunc.Label[]
---@return gpufunc.Label[]
local function join(...)
  local all = {}
  for _, list in ipairs({ ... }) do table.move(list, 1, #list, #all + 1, all) end
  return all
end

---@param labels gpufunc.Label[]
---@param extents table<gpufunc.Label, integer>
---@return number size as a float, which cannot overflow
---@return integer[] shape
local function measure(labels, extents)
  local size, shape = 1.0, {}
  for axis, label in ipairs(labels) do size, shape[axis] = size * extents[label], extents[label] end
  return size, shape
end

---The pair with the least work and the smallest result. Terms that share no label are left for last.
---@param terms gpufunc.Term[]
---@param result gpufunc.Label[]
---@param extents table<gpufunc.Label, integer>
---@return gpufunc.Pairing
---@return integer first
---@return integer second
local function cheapest_pair(terms, result, extents)
  local best, least, first, second = nil, math.huge, 1, 2
  for i = 1, #terms do
    for j = i + 1, #terms do
      local pairing = pair_up(terms[i], terms[j], needed_labels(terms, result, terms[i], terms[j]))
      local size = measure(join(pairing.batch, pairing.rows, pairing.columns), extents)
      local cost = size * (1 + measure(pairing.summed, extents)) * (#pairing.batch + #pairing.summed == 0 and 1e40 or 1)
      if not best or cost < least then best, least, first, second = pairing, cost, i, j end
    end
  end
  return best --[[@as gpufunc.Pairing]], first, second
end

---@param pairing gpufunc.Pairing
---@param extents table<gpufunc.Label, integer>
---@param options table?
---@return gpufunc.Term
local function contract(pairing, extents, options)
  local batch, labels = pairing.batch, join(pairing.batch, pairing.rows, pairing.columns)
  if #pairing.summed == 0 then
    return { array = arrange(pairing.left, labels) * arrange(pairing.right, labels), labels = labels }
  end
  local function matrices(term, rows, columns)
    local size, shape = measure(batch, extents)
    shape = #shape > 6 and { size } or shape
    shape[#shape + 1], shape[#shape + 2] = measure(rows, extents), measure(columns, extents)
    return arrange(term, join(batch, rows, columns)):reshape(shape)
  end
  local product = gpu.matmul(matrices(pairing.left, pairing.rows, pairing.summed),
    matrices(pairing.right, pairing.summed, pairing.columns), options)
  return { array = product:reshape((select(2, measure(labels, extents)))), labels = labels }
end

---@param spec string
---@param ... any the operands, and then perhaps the options
---@return gpufunc.Array
local function einsum(spec, ...)
  if type(spec) ~= "string" then check.fail("einsum takes a string of subscripts first, got a " .. type(spec)) end
  local operands, count, options = { ... }, select("#", ...), nil
  if type(operands[count]) == "table" then options, count = check.options(operands[count], "math"), count - 1 end
  spec = spec:gsub(" ", "")
  local inputs, output = spec:match("^(.-)%->(.*)$")
  local terms, unnamed = parse_inputs(inputs or spec, operands, count)
  local result, extents = parse_output(inputs or spec, output, unnamed), find_extents(terms)
  local dtype = promote(unpack(operands, 1, count))
  local wide = (dtype == "f16" or dtype == "bf16") and "f32" or dtype
  for _, term in ipairs(terms) do
    local wanted = count > 2 and wide or dtype
    if term.array.dtype ~= wanted then term.array = term.array:astype(wanted) end
    simplify(term, extents)
  end
  for _, term in ipairs(terms) do sum_unneeded(term, needed_labels(terms, result, term), wide) end
  while #terms > 1 do
    local pairing, first, second = cheapest_pair(terms, result, extents)
    terms[first] = contract(pairing, extents, options)
    table.remove(terms, second)
  end
  local array = arrange(terms[1], result)
  return array.dtype == dtype and array or array:astype(dtype)
end

return { einsum = einsum }
