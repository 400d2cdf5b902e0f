-- The world of gpufunc.mpi, whose calls lua/gpufunc/mpi.lua describes. Loading this script starts MPI.
local gpu, helpers = ...

local team, nest = helpers.import("mpi.team"), helpers.import("mpi.nest")
local transport = helpers.import("mpi.transport")
local is_array, fail, rank, size = helpers.is_array, team.fail, team.rank, team.size
local Complex = getmetatable(gpu.complex(0, 1))

local World = {}
local world = setmetatable({ rank = rank, size = size }, {
  __name = "gpufunc.world",
  __index = World,
  __tostring = function() return ("gpufunc.world: rank %d of %d"):format(rank, size) end,
})

local function check_self(self)
  if self ~= world then fail("the value before the colon must be the world, got %s", type(self)) end
end

---@param value any
---@param what string
---@return integer
local function check_rank(value, what)
  local number = math.type(value) and math.tointeger(value)
  if not number or number < 1 or number > size then
    fail("%s must be a rank from 1 to %d, got %s", what, size, math.type(value) and value or type(value))
  end
  return number --[[@as integer]]
end

---@param x any
---@param call string
---@return gpufunc.Array
local function check_rows(x, call)
  if not is_array(x) or x.ndim == 0 then
    fail("%s takes an array with an axis to split or join, got %s", call, is_array(x) and "a 0-d one" or type(x))
  end
  return x
end

---@param shape integer[]
---@param rows integer
---@return integer[] shape with that many rows
---@return integer width the size of a row
local function with_rows(shape, rows)
  local width = 1
  for axis = 2, #shape do width = width * shape[axis] end
  return { rows, table.unpack(shape, 2) }, width
end

---@param shape integer[]
---@param before integer rows
---@return integer[]
local function corner_at(shape, before)
  local corner = { before }
  for axis = 2, #shape do corner[axis] = 0 end
  return corner
end

---@param bundle gpufunc.Bundle
---@param device string?
---@return gpufunc.Array
local function room_for(bundle, device)
  return gpu.empty(bundle.size, { dtype = bundle.dtype, device = device or bundle.device })
end

function World:barrier()
  check_self(self)
  team.prepare(function() return "barrier", gpu.synchronize() end)
end

-- Reductions ------------------------------------------------------------------------------------------------------

local OF_NUMBERS = { sum = "allreduce by sum\na number", min = "allreduce by min\na number",
  max = "allreduce by max\na number" }

-- MPI has no 16-bit floats, and some of its versions saturate the sums of narrow integers.
local WIDER = { bool = "i32", i8 = "i32", u8 = "i32", i16 = "i32", u16 = "i32", f16 = "f32", bf16 = "f32" }

local function prepare_reduction(value, op)
  if not OF_NUMBERS[op] then fail('the operation must be "sum", "min" or "max", got %s', tostring(op)) end
  local lines, arrays, numbers = { "allreduce by " .. op }, {}, {}
  local copy = nest.map(value, function(leaf, path)
    local place = path == "" and "" or " at " .. path
    if is_array(leaf) then
      if op ~= "sum" and leaf.dtype:find("^c") then fail("complex numbers have no %s", op) end
      arrays[#arrays + 1], lines[#lines + 1] = leaf, leaf.dtype .. " " .. team.show_shape(leaf.shape) .. place
    elseif nest.is_huge(leaf) then
      fail("allreduce takes a uint64_t from 2^63 on only in a u64 array%s", place)
    elseif math.type(leaf) then
      numbers[#numbers + 1], lines[#lines + 1] = leaf, "a number" .. place
    elseif path == "" or type(leaf) == "userdata" or type(leaf) == "cdata" then
      fail("allreduce takes an array, a number or a nest of them, got %s%s", type(leaf), place)
    end
    return leaf
  end)
  if op ~= "sum" and getmetatable(value) == Complex then fail("complex numbers have no %s", op) end
  local bundles, sent, reduced = nest.bundles(arrays), {}, {}
  for i, bundle in ipairs(bundles) do
    sent[i] = nest.pack(bundle)
    if WIDER[bundle.dtype] then sent[i] = transport.sendable(sent[i]:astype(WIDER[bundle.dtype])) end
    reduced[i] = gpu.empty(bundle.size, { dtype = sent[i].dtype, device = bundle.device })
  end
  return table.concat(lines, "\n"), copy, numbers, bundles, sent, reduced
end

function World:allreduce(value, op)
  if op == nil then op = "sum" end
  check_self(self)
  if math.type(value) and OF_NUMBERS[op] and not nest.is_huge(value) then
    return team.agree(true, OF_NUMBERS[op], op, value)
  end
  local copy, numbers, bundles, sent, reduced = team.prepare(prepare_reduction, value, op)
  team.commit(function()
    if #numbers > 0 then transport.combine(numbers, op) end
    for i = 1, #bundles do transport.reduce(sent[i], reduced[i], op) end
  end)
  local results, count = {}, 0
  for i, bundle in ipairs(bundles) do
    local dtype = bundle.dtype == "bool" and op == "sum" and "i64" or bundle.dtype
    if not rawequal(sent[i], bundle.members[1]) then sent[i]:free() end
    nest.unpack(bundle, WIDER[bundle.dtype] and reduced[i]:astype(dtype) or reduced[i], results)
    reduced[i]:free()
  end
  return nest.map(copy, function(leaf)
    if not math.type(leaf) then return results[leaf] or leaf end
    count = count + 1
    return numbers[count]
  end)
end

-- Nests -----------------------------------------------------------------------------------------------------------

---@param value any
---@return string text, gpufunc.Array[] packed
local function encode_and_pack(value)
  local text, arrays = nest.encode(value)
  local packed = {}
  for i, bundle in ipairs(nest.bundles(arrays)) do packed[i] = nest.pack(bundle) end
  return text, packed
end

---@param lacking string?
local function check_complete(lacking)
  if lacking then fail("a %s cannot be sent: each rank must pass its own in that place", lacking) end
end

function World:broadcast(value, root)
  check_self(self)
  local text, packed = team.prepare(function()
    root = check_rank(root == nil and 1 or root, "the root")
    if rank ~= root then return "broadcast from rank " .. root end
    return "broadcast from rank " .. root, encode_and_pack(value)
  end)
  local result, lacking = team.commit(nest.decode, transport.broadcast_text(text, root), value, gpu.device(),
    function(members)
      local arrays = {}
      for i, bundle in ipairs(nest.bundles(members)) do
        local array = packed and packed[i] or room_for(bundle)
        transport.broadcast(array, root)
        nest.unpack(bundle, packed and #bundle.members == 1 and array:copy() or array, arrays)
      end
      return arrays
    end)
  team.prepare(function() return "broadcast", check_complete(lacking) end)
  return result
end

function World:exchange(x, to, from)
  check_self(self)
  to, from = to and check_rank(to, "the receiver") or nil, from and check_rank(from, "the sender") or nil
  if (to == rank) ~= (from == rank) then fail("a rank that sends to itself must also receive from itself") end
  team.settle()
  local text, packed = "", {}
  if to then text, packed = encode_and_pack(x) end
  local result, lacking = team.commit(function()
    text = transport.exchange_text(text, to, from)
    return nest.decode(from and text or "-", x, gpu.device(), function(members)
      local bundles, arrays = nest.bundles(members), {}
      for i = 1, math.max(#packed, #bundles) do
        local sent, routes = packed[i], {}
        local received = bundles[i] and room_for(bundles[i], sent and sent.device)
        if sent then team.add_route(routes, to, 0, sent.size, 0, 0) end
        if received then team.add_route(routes, from, 0, 0, 0, received.size) end
        team.transfer(sent, received, routes, true)
        if received then nest.unpack(bundles[i], received, arrays) end
      end
      return arrays
    end)
  end)
  check_complete(lacking)
  return result
end

-- Rows ------------------------------------------------------------------------------------------------------------

function World:scatter(x, root)
  check_self(self)
  local sent = team.prepare(function()
    root = check_rank(root == nil and 1 or root, "the root")
    return "scatter from rank " .. root, rank == root and transport.sendable(check_rows(x, "scatter")) or nil
  end)
  local text = transport.broadcast_text(sent and nest.encode(sent), root)
  return (team.commit(nest.decode, text, x, gpu.device(), function(members)
    local whole, routes = members[1], {}
    local shape, width = with_rows(whole.shape, select(2, team.share(whole.shape[1], size, rank)))
    local part = gpu.empty(shape, { dtype = whole.dtype, device = whole.device })
    team.add_route(routes, root, 0, 0, 0, part.size)
    for peer = 1, sent and size or 0 do
      local before, rows = team.share(whole.shape[1], size, peer)
      team.add_route(routes, peer, before * width, rows * width, 0, 0)
    end
    team.transfer(sent, part, routes)
    return { [whole] = part }
  end))
end

---Agrees on a call that joins the ranks' arrays.
---@param name string
---@param x any
---@param check fun(): string gives the rest of the signature
---@return gpufunc.Array x as it can be sent
---@return integer[] before how many rows precede each rank's, and then how many there are in all
local function prepare_join(name, x, check)
  local sent = team.prepare(function()
    local row = team.show_shape({ table.unpack(check_rows(x, name).shape, 2) })
    return ("%s%s\nrows of %s %s"):format(name, check(), x.dtype, row), transport.sendable(x)
  end)
  local before = {}
  for peer = 1, size + 1 do before[peer] = peer > rank and #x or 0 end
  transport.combine(before, "sum")
  return sent, before
end

---@param sent gpufunc.Array
---@param before integer[]
---@param root integer? the only rank that gets the result
---@return gpufunc.Array?
local function join(sent, before, root)
  local shape, width = with_rows(sent.shape, before[size + 1])
  local whole = (root or rank) == rank and gpu.empty(shape, { dtype = sent.dtype, device = sent.device }) or nil
  local routes = {}
  for peer = 1, size do
    team.add_route(routes, peer, 0, (root or peer) == peer and sent.size or 0, before[peer] * width,
      (before[peer + 1] - before[peer]) * width)
  end
  team.transfer(sent, whole, routes)
  return whole
end

function World:gather(x, root)
  check_self(self)
  local sent, before = prepare_join("gather", x, function()
    root = check_rank(root == nil and 1 or root, "the root")
    return " to rank " .. root
  end)
  return team.commit(join, sent, before, root)
end

function World:allgather(x)
  check_self(self)
  return team.commit(join, prepare_join("allgather", x, function() return "" end))
end

function World:save(path, x)
  check_self(self)
  local sent, before = prepare_join("save", x, function() return (" to %q"):format(team.check_path(path)) end)
  team.save(path, sent, corner_at(sent.shape, before[rank]), (with_rows(sent.shape, before[size + 1])))
end

function World:load(path)
  check_self(self)
  return team.load(path, gpu.device(), function(whole)
    if #whole == 0 then fail("%q holds a 0-d array, which has no axis to split", path) end
    local before, rows = team.share(whole[1], size, rank)
    return corner_at(whole, before), (with_rows(whole, rows))
  end)
end

return world
