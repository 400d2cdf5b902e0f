local gpu = require("gpufunc")
local job = require("spec.mpi.job")
local world, case, same, raises = job.world, job.case, job.same, job.raises
local rank, size = world.rank, world.size
local total = size * (size + 1) // 2

local function of(dtype, values) return gpu.array(values, { dtype = dtype }) end
local function counting(shape) return gpu.arange(1, gpu.empty(shape).size):reshape(shape) end

case("allreduce of numbers", function()
  same(total, world:allreduce(rank))
  same(total + 0.5, world:allreduce(rank == size and rank + 0.5 or rank))
  same({ 1, size }, { world:allreduce(rank, "min"), world:allreduce(rank, "max") })
  same(math.maxinteger, world:allreduce(math.maxinteger - rank + 1, "max"))
  for _, op in ipairs({ "min", "max" }) do
    for holder = 1, size do
      local result = world:allreduce(rank == holder and 0 / 0 or 1.0, op)
      same(true, result ~= result)
    end
  end
  same(gpu.complex(total, -size), world:allreduce(gpu.complex(rank, -1)))
end)

case("64-bit integers keep their bits and their sign", function()
  local wide = { of("i64", { 9007199254740993 })[1], of("u64", { -1 })[1] }
  same(wide, world:broadcast(rank == 1 and wide or nil))
  same(9007199254740993 * size, world:allreduce(wide[1]))
  if wide[2] > 0 then raises(function() world:allreduce(wide[2], "max") end, "u64 array") end
end)

case("allreduce of arrays", function()
  for dtype in ("i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64"):gmatch("%S+") do
    local x = of(dtype, { rank, 7, 20 - rank })
    same(of(dtype, { total, 7 * size, 20 * size - total }), world:allreduce(x))
    same(of(dtype, { 1, 7, 20 - size }), world:allreduce(x, "min"))
    same(of(dtype, { size, 7, 19 }), world:allreduce(x, "max"))
    same(of(dtype, { rank, 7, 20 - rank }), x)
  end
  same(of("c64", { gpu.complex(total, size) }), world:allreduce(of("c64", { gpu.complex(rank, 1) })))
  same(of("i64", { 1, size }), world:allreduce(gpu.array({ rank == 1, true })))
  same(gpu.array({ size == 1, true }), world:allreduce(gpu.array({ rank == 1, true }), "min"))
  same(of("u32", { 1 << 31 }), world:allreduce(of("u32", { rank == size and 1 << 31 or 1 }), "max"))
  same(counting({ 2, 3 }):transpose() * size, world:allreduce(counting({ 2, 3 }):transpose()))
  same(gpu.zeros({ 0, 2 }), world:allreduce(gpu.zeros({ 0, 2 })))
  same(gpu.full({}, 1.0 * total), world:allreduce(gpu.full({}, 1.0 * rank)))
  local holes = gpu.generate(size, function(i) return i == rank and 0 / 0 or 1.0 end)
  for _, x in ipairs(world:allreduce(holes, "min"):totable()) do same(true, x ~= x) end
end)

case("allreduce of nests", function()
  local Layer = {}
  local function model(k)
    local tied = of("f32", { { k, 2 * k } })
    return { setmetatable({ w = tied, b = of("f64", { k }), name = "first" }, Layer),
      { w = tied, c = of("f32", { k }) }, loss = k + 0.0, count = k, empty = {} }
  end
  local sum = world:allreduce(model(rank))
  same(model(total), sum)
  same(true, getmetatable(sum[1]) == Layer and rawequal(sum[1].w, sum[2].w))
end)

case("allreduce gives the same bits everywhere and every time", function()
  gpu.seed(rank)
  local x = (gpu.rand(5000) - 0.5):astype("f32")
  local sum, number = world:allreduce(x), world:allreduce(x[1] / 3)
  same({ sum, number }, { world:allreduce(x), world:allreduce(x[1] / 3) })
  same({ sum, number }, world:broadcast({ sum, number }, size))
end)

case("broadcast", function()
  local Model = {}
  local function model(k)
    return setmetatable({ w = counting({ 2, 2 }) * k, { of("u8", { k }), of("i64", { k, k }) }, rate = k / 4, steps = k,
      name = "a\0" .. k, [true] = false, z = gpu.complex(k, 1) }, Model)
  end
  for root = 1, size do
    same(model(root), world:broadcast(rank == root and model(rank) or nil, root))
    local own = model(rank)
    local result = world:broadcast(own, root)
    same(true, getmetatable(result) == Model and getmetatable(result.z) == getmetatable(gpu.complex(0, 1)))
    result[1][1][1] = 99
    same(model(rank), own)
  end
  same(1.5, world:broadcast(rank == 1 and 1.5 or nil))
  same(true, world:broadcast({ act = math.sin, k = rank }).act == math.sin)
  if size > 1 then raises(function() world:broadcast(rank == 1 and { print } or nil) end, "rank 2", "function") end
end)

case("scatter and gather", function()
  for _, rows in ipairs({ 0, 1, 7, 8 }) do
    local whole, first = counting({ rows, 3 }), 1
    for earlier = 1, rank - 1 do first = first + rows // size + (earlier <= rows % size and 1 or 0) end
    local part = world:scatter(rank == size and whole or nil, size)
    same(whole:slice(1, first, first + rows // size - (rank <= rows % size and 0 or 1)), part)
    same(whole, world:allgather(part))
    same(rank == 1 and whole or nil, world:gather(part))
    same(rank == size and whole or nil, world:gather(part, size))
  end
end)

case("exchange", function()
  local after, before = rank % size + 1, (rank - 2) % size + 1
  same(counting({ before, 40000 }), world:exchange(counting({ rank, 40000 }), after, before))
  same(rank > 1 and { rank - 1, of("f32", { rank - 1 }) } or nil,
    world:exchange({ rank, of("f32", { rank }) }, rank < size and rank + 1 or nil, rank > 1 and rank - 1 or nil))
  raises(function() world:exchange(1, size + 1) end, "a rank from 1 to " .. size)
end)

case("save and load", function()
  local path, whole = job.folder .. "/rows.npy", counting({ 11, 2, 3 }):astype("f32")
  world:save(path, rank == size and whole:slice(1, size, 11) or whole:slice(1, rank, rank))
  same(whole, gpu.load(path))
  same(world:scatter(whole), world:load(path))
  raises(function() world:save(path, rank == size and "text" or whole) end, "an array")
  raises(function() world:save(job.folder .. "/absent/rows.npy", whole) end, "cannot save", "No such file")
  raises(function() world:save("/dev/null", whole) end, "regular file")
  raises(function() world:load(job.folder .. "/absent.npy") end, "cannot load", "No such file")
  same(whole, gpu.load(path))

  local header = "{'descr': '>i2', 'fortran_order': True, 'shape': (3, 2), }\n"
  local bytes = "\x93NUMPY\1\0" .. string.pack("<s2>hhhhhh", header, 1, 3, 5, 2, 4, 6)
  for name, content in pairs(rank == 1 and { columns = bytes, cut = bytes:sub(1, -2) } or {}) do
    local file <close> = assert(io.open(job.folder .. "/" .. name .. ".npy", "wb"))
    file:write(content)
  end
  world:barrier()
  same(counting({ 3, 2 }):astype("i16"), world:allgather(world:load(job.folder .. "/columns.npy")))
  raises(function() world:load(job.folder .. "/cut.npy") end, "truncated")

  local large = counting({ size, 5, 500000 })
  world:save(path, large:slice(1, rank, rank))
  same(true, gpu.load(path):tobytes() == large:tobytes() and world:load(path):tobytes() == large[rank]:tobytes())
end)

case("mistakes raise on every rank", function()
  raises(function() world:allreduce(1, rank == size and "product" or "sum") end, '"sum", "min" or "max"')
  raises(function() world:allreduce(rank == size and "text" or 1) end, "got string")
  raises(function() world:allreduce(of("c64", { 1 }), "max") end, "complex")
  raises(function() world:gather(gpu.zeros(1), 0) end, "the root")
  raises(function() world.barrier() end, "before the colon")
  raises(function() gpu.grad(function(x) return world:allreduce(x):sum() end)(gpu.ones(2)) end, "no derivative")
  raises(function()
    world:allreduce(gpu.full(1, rank):map(function(k) return k == size and error("a late fault") or k end))
  end, "a late fault")
  pcall(gpu.synchronize)
  if size > 1 then
    local is_last, last = rank == size, "rank " .. size
    raises(function() world:allreduce(gpu.zeros(is_last and 3 or 2)) end, last, "f64 {2}", "f64 {3}")
    raises(function() world:allreduce({ w = { of(is_last and "f32" or "f64", { 1 }) } }) end, "f32 {1} at w[1]")
    raises(function() world:allreduce({ a = 1, b = is_last and 2 or nil }) end, "a number at b")
    raises(function() world:allgather(gpu.zeros({ 1, is_last and 3 or 2 })) end, last, "{3}")
    raises(function() world:broadcast(1, is_last and 2 or 1) end, "from rank 2")
    raises(function() return is_last and world:barrier() or world:allreduce(1) end, "barrier")
  end
  same(total, world:allreduce(rank))
end)

case("under gpu.compile", function()
  local step = gpu.compile(function(x, steps)
    for _ = 1, steps do x = world:allreduce(x * 2) + world:allreduce((x * 0):sum() + rank) end
    return x
  end, { strict = true })
  for steps = 1, 3 do
    local expected = 1
    for _ = 1, steps do expected = expected * 2 * size + total end
    same(gpu.full(3, expected), step(gpu.full(3, 1), steps))
  end
end)
