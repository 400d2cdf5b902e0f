-- gpu.einsum, against its definition: a sum over every value of every label.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local einsum, near, raises, same, whole = gpu.einsum, matrices.near, helpers.raises, helpers.same, matrices.whole

local EXTENTS = { a = 2, b = 3, i = 4, j = 5, k = 3, l = 2, I = 2 }

local function shape_of(labels) return helpers.list(#labels, function(n) return EXTENTS[labels:sub(n, n)] end) end

local function by_definition(inputs, output, operands)
  local labels, at, flats, sums = helpers.sorted_keys(EXTENTS), {}, {}, {}
  local function place(text)
    local flat = 0
    for label in text:gmatch(".") do flat = flat * EXTENTS[label] + at[label] end
    return flat + 1
  end
  for n, operand in ipairs(operands) do flats[n] = operand:reshape(-1):totable() end
  local function visit(depth)
    local label = labels[depth]
    if not label then
      local product = 1
      for n, text in ipairs(inputs) do product = product * flats[n][place(text)] end
      sums[place(output)] = (sums[place(output)] or 0) + product
      return
    end
    for value = 0, table.concat(inputs):find(label) and EXTENTS[label] - 1 or 0 do
      at[label] = value
      visit(depth + 1)
    end
  end
  visit(1)
  return gpu.array(sums):reshape(shape_of(output))
end

describe("einsum", function()
  helpers.each_device(function()
    it("follows its definition", function()
      for _, spec in ipairs({
        "ij->ji", "ii->", "ii->i", "iji->ij", "ij->j", "ij,jk->ik", "ij,kj->ki", "i,i->", "i,j->ij", "ij,ij->i",
        "bij,bjk->bik", "ijk,kjl->li", "iij,jk->k", "ij,jk,kl->il", "i,ij,j->", "ia,jb,ab,k->kji", ",ij->ij",
        "abij,abjk->baki",
      }) do
        local inputs = helpers.words(spec:match("(.*)%->") .. ",", "(%a*),")
        local operands = helpers.list(#inputs, function(n) return whole(shape_of(inputs[n])) end)
        near(by_definition(inputs, spec:match(">(.*)"), operands), einsum(spec, table.unpack(operands)))
      end
    end)

    it("sorts the letters of an implicit result, and broadcasts", function()
      local a, b = whole({ 4, 5 }), whole({ 5, 2 })
      near(a:matmul(b):transpose(), einsum("i j, jI", a, b))
      local left, right = whole({ 3, 1, 4, 5 }), whole({ 2, 5, 2 })
      near(left:matmul(right), einsum("...ij,...jk->...ik", left, right))
      near(left:matmul(right), einsum("...ij,...jk", left, right))
      near(left:sum(1):transpose({ 3, 1, 2 }), einsum("i...j->j...", left))
      near(a:sum(2) * 3, einsum("ij,j->i", a, gpu.array({ 3.0 })))
      same({ { 0.0 } }, einsum("ij,jk", gpu.zeros({ 1, 0 }), gpu.zeros({ 0, 1 })))
    end)

    it("keeps the promoted dtype", function()
      local bytes, halves = gpu.array({ 200, 100 }, "u8"), gpu.ones(3000, "f16")
      same({ 44, "u8" }, { einsum("i->", bytes):item(), einsum("i->", bytes).dtype })
      same(300.0, einsum("i,j->", bytes, gpu.ones(1, "f32")):item())
      local total = einsum("i,i,i", halves, halves, halves, { math = "fast" })
      same({ 3000.0, "f16" }, { total:item(), total.dtype })
    end)

    it("pairs operands in a cheap order", function()
      local tall, v = gpu.ones({ 1 << 20, 2 }, "f32"), gpu.ones(1 << 20, "f32")
      same(2.0 ^ 21, einsum("ij,kj,k->i", tall, tall, v):min()) -- From the left, this would take 4 TiB.
      same(2.0 ^ 21, einsum("i,k,ij,kj->j", v, v / (1 << 19), tall, tall):max())
    end)

    it("names what is wrong with its subscripts", function()
      local a = gpu.ones({ 2, 3 })
      raises(function() einsum("ij,jk", a, a) end, "axis 1 of operand 2", "{2, 3}", "3", "einsum_spec.lua")
      raises(function() einsum("ii", a) end, "axis 2 of operand 1")
      raises(function() einsum("ijk", a) end, '"ijk"', "{2, 3}")
      raises(function() einsum("ij,jk", a) end, "2 operands, got 1")
      raises(function() einsum("ij->k", a) end, '"k"')
      raises(function() einsum("ij->ii", a) end, "twice")
      raises(function() einsum("...j->j", a) end, '"..."')
      raises(function() einsum("i%->i", a) end, "only letters")
      raises(function() einsum("i", 3) end, "an array")
      raises(function() einsum(a) end, "string")
    end)
  end)
end)
