-- Each program runs on a plain grid and on a distributed one, and must give the same bits.
local gpu = require("gpufunc")
local grid = require("gpufunc.grid")
local job = require("spec.mpi.job")
local world, case, same, raises = job.world, job.case, job.same, job.raises
local rank, size = world.rank, world.size

-- Every way to split these axes over the ranks.
local function splits(shape, axis, ranks)
  if axis > #shape then return ranks == 1 and { {} } or {} end
  local found = {}
  for parts = 1, math.min(ranks, shape[axis]) do
    for _, rest in ipairs(ranks % parts == 0 and splits(shape, axis + 1, ranks // parts) or {}) do
      found[#found + 1] = { parts, table.unpack(rest) }
    end
  end
  return found
end

-- `program` gets a grid, and returns the names of the fields to compare.
local function agrees(shape, opts, program)
  local plain = grid.new(shape, opts)
  local names = { program(plain) }
  for _, split in ipairs(splits(shape, 1, size)) do
    local g = grid.new(shape, { ghost = opts.ghost, periodic = opts.periodic, world = world, split = split })
    program(g)
    for _, name in ipairs(names) do same(rank == 1 and plain:gather(name) or nil, g:gather(name)) end
  end
end

local PRIME = 1000003

local number_cells = {
  gpu.kernel(function(i, u) u[i] = i end),
  gpu.kernel(function(i, j, u) u[i][j] = 100 * i + j end),
  gpu.kernel(function(i, j, k, u) u[i][j][k] = 10000 * i + 100 * j + k end),
}

-- Each of these hashes the whole neighbourhood, corners included.
local mix = {
  gpu.kernel(function(i, r, u, v)
    local sum = #u
    for a = -r, r do sum = (sum * 31 + u[i + a]) % PRIME end
    v[i] = sum
  end),
  gpu.kernel(function(i, j, r, u, v)
    local sum = #u[i]
    for a = -r, r do
      for b = -r, r do sum = (sum * 31 + u[i + a][j + b]) % PRIME end
    end
    v[i][j] = sum
  end),
  gpu.kernel(function(i, j, k, r, u, v)
    local sum = u.size
    for a = -r, r do
      for b = -r, r do
        for c = -r, r do sum = (sum * 31 + u[i + a][j + b][k + c]) % PRIME end
      end
    end
    v[i][j][k] = sum
  end),
}

case("any split, ghost depth and periodic axes", function()
  for _, setting in ipairs({
    { { 13 }, 1, true }, { { 5 }, 7, true }, { { 9 }, 3, false }, { { 11, 9 }, 1, true }, { { 5, 4 }, 3, true },
    { { 12, 13 }, 2, { false, true } }, { { 7, 1100 }, 1, { true, false } }, { { 6, 5 }, 0, true },
    { { 7, 6, 9 }, 1, true }, { { 5, 4, 5 }, 2, { true, false, true } }, { { 6, 7, 5 }, 1, false },
  }) do
    local shape, ghost, periodic = table.unpack(setting)
    agrees(shape, { ghost = ghost, periodic = periodic }, function(g)
      g:add("u", { dtype = "i64", fill = 5 })
      g:add("v", { dtype = "i64", fill = 7 })
      g:run(number_cells[#shape], g:field("u"))
      for step = 1, 4 do
        if step ~= 3 then g:sync("u") end
        g:run(mix[#shape], ghost, g:field("u"), g:field("v"))
        g:swap("u", "v")
      end
      return "u"
    end)
  end
end)

case("the host sees its part, with the ghosts that sync fills", function()
  local plain, g = grid.new({ 8, 9 }, { periodic = true }), grid.new({ 8, 9 }, { periodic = true, world = world })
  local early = g:add("u"):slice(1, 1, 1)
  plain:add("u")
  for _, each in ipairs({ plain, g }) do
    each:run(number_cells[2], each:field("u"))
    each:sync()
  end
  local row = early:copy()
  local i, j, shape = g.first[1], g.first[2], g:field("u").shape
  same(plain:field("u"):slice(1, i - 1, i + shape[1] - 2):slice(2, j - 1, j + shape[2] - 2), g:field("u"))
  same(g:field("u"):slice(1, 1, 1), row)
  same({ { 8, 9 }, { 2, 2 } }, { g.shape, plain.first })
  same(72, world:allreduce(g:interior("u").size))
end)

case("a write by one rank's host reaches its neighbours", function()
  agrees({ 8 }, {}, function(g)
    local u, v = g:add("u", { dtype = "i64" }), g:add("v", { dtype = "i64" })
    for at = 2, 9 do
      local index = at - g.first[1] + 2
      if index > 1 and index < #u then u[index] = at + v[index] end
      g:run(mix[1], 1, u, v)
    end
    return "v"
  end)
end)

case("fields of several dtypes, components and captures", function()
  agrees({ 9, 8 }, { periodic = true }, function(g)
    local f = g:add("f", { components = 2, dtype = "f32" })
    g:add("solid", { dtype = "bool", fill = false })
    g:add("z", { dtype = "c128" })
    local out, second = g:add("out"), f[2]
    g:run(function(i, j, whole)
      f[1][i][j], f[2][i][j] = i, j / 4
      whole:field("solid")[i][j], whole:field("z")[i][j] = (i + j) % 3 == 0, gpu.complex(i, j)
    end, g)
    g:sync()
    g:run(function(i, j, all)
      local row = all.solid[i][j + 1] and second[i - 1] or second[i + 1]
      out[i][j] = f[1][i + 1][j - 1] + row[j + 1] + all.z:get(i - 1, j - 1).im
    end, { solid = g:field("solid"), z = g:field("z") })
    return "out", "f", "solid", "z"
  end)
end)

case("long rows of components, in single precision", function()
  local d2q9 = require("bench.d2q9")
  agrees({ 40, 2100 }, { periodic = true }, function(g)
    g:add("next", { components = 9, dtype = "f32" })
    g:run(function(i, j, f)
      for q = 1, 9 do f[q][i][j] = d2q9.equilibrium(q, 1, (i * j % 7) / 100, (i + j) % 5 / 100) end
    end, g:add("f", { components = 9, dtype = "f32" }))
    for _ = 1, 3 do
      g:sync("f")
      g:run(d2q9.step, g:field("f"), g:field("next"), 1.7)
      g:swap("f", "next")
    end
    return "f"
  end)
  agrees({ 2100 }, {}, function(g)
    local u, v = g:add("u", { components = 2, dtype = "i64" }), g:add("v", { components = 3, dtype = "i64" })
    g:run(number_cells[1], u[2])
    g:run(mix[1], 1, u[2], v[3])
    g:sync()
    u:free()
    return "v"
  end)
end)

case("walls written from either side of a cut", function()
  local n = 8
  local function is_wall(i, j) return i < 2 or j < 2 or i > n + 1 or j > n + 1 end
  for _, periodic in ipairs({ false, { true, false } }) do
    agrees({ n, n }, { periodic = periodic }, function(g)
      g:add("u", { dtype = "i64" })
      g:add("v", { dtype = "i64" })
      g:run(number_cells[2], g:field("u"))
      local edge = g:cells(function(i, j) return is_wall(i - 1, j - 1) or is_wall(i + 1, j + 1) end)
      for step = 1, 6 do
        local d = step % 3 - 1
        g:run_at(edge, function(i, j, u)
          if is_wall(i + d, j - 1) then u[i + d][j - 1] = u[i][j] + step end
        end, g:field("u"))
        g:run(function(i, j, u)
          if j == n + 1 then u[i - d][j + 1] = u[i][j] end
        end, g:field("u"))
        g:sync("u")
        g:run(mix[2], 1, g:field("u"), g:field("v"))
        g:swap("u", "v")
      end
      return "u"
    end)
  end
end)

case("cells are the whole grid's", function()
  local plain, g = grid.new({ 7, 6 }), grid.new({ 7, 6 }, { world = world })
  local function test(i, j) return (3 * i + j) % 4 == 0 end
  local lists = {}
  for index, each in ipairs({ plain, g }) do
    each:add("solid", { dtype = "bool", fill = true })
    each:run(function(i, j, solid) solid[i][j] = test(i, j) end, each:field("solid"))
    lists[index] = { each:cells(test), each:cells(test, { ghosts = true }), each:cells(each:field("solid")),
      each:cells(each:interior("solid")), each:cells(gpu.generate({ 7, 6 }, test)),
      each:cells(function() return false end) }
  end
  same(lists[1], lists[2])
end)

case("random numbers", function()
  local function as_general(x) return select(2, pcall(load("return ..."), x)) end
  for _, seed in ipairs({ math.randomseed, gpu.seed }) do
    agrees({ 10, 9 }, { periodic = true }, function(g)
      seed(42)
      local u, v = g:add("u"), g:add("v")
      g:run(function(i, j) u[i][j] = math.random() end)
      g:sync("u")
      g:run(function(i, j) v[i][j] = u[i - 1][j + 1] + math.random(100) + math.random() end)
      g:run_at(gpu.array({ { 3, 2 }, { 2, 2 } }), function(i, j) v[i][j] = math.random() end)
      g:run(function(i, j) u[i][j] = as_general(i == 11 and math.random() or v[i + 1][j]) end)
      g:run_at(g:cells(function(i, j) return i == j end), function(i, j) v[i][j] = as_general(math.random()) end)
      g:run(function(i, j) u[i][j] = u[i][j] + math.random() end)
      return "u", "v"
    end)
  end
end)

case("general code", function()
  agrees({ 8, 7 }, {}, function(g)
    local u, v = g:add("u", { dtype = "i64" }), g:add("v", { dtype = "i64" })
    g:run(number_cells[2], u)
    g:run(function(i, j)
      if j == 2 then u[i + 1][1] = tonumber(tostring(u[i][j]):reverse()) end
    end)
    local other <const> = grid.new({ 8 }, { world = world })
    other:add("unrelated"):free()
    g:run(function(i, j, whole)
      v[i][j] = tonumber((g:field("u")[i - 1][j - 1] .. whole:field("u")[i + 1][j] .. #u):reverse())
    end, g)
    same({ 8 }, other.shape)
    return "v"
  end)
end)

case("two grids", function()
  local function program(opts)
    local a, b = grid.new(8, opts), grid.new(8, opts)
    local u, v = a:add("u", { dtype = "i64" }), b:add("v", { dtype = "i64" })
    a:run(number_cells[1], u)
    a:sync()
    b:run(mix[1], 1, u, v)
    local expected = b:gather("v")
    a:run(number_cells[1], u)
    if opts.world and size > 1 then raises(function() b:run(mix[1], 1, u, v) end, "out of range") end
    return expected
  end
  local expected = program({})
  same(rank == 1 and expected or nil, program({ world = world }))
end)

case("sums, checkpoints and adapting", function()
  local path, plain = job.folder .. "/field.npy", grid.new({ 7, 6 })
  local function fill(i, j, f) f[1][i][j], f[2][i][j] = i - j, i * j end
  plain:run(fill, plain:add("f", { components = 2 }))
  for _, split in ipairs(splits({ 7, 6 }, 1, size)) do
    local g = grid.new({ 7, 6 }, { world = world, split = split })
    g:run(fill, g:add("f", { components = 2 }))
    same({ 35 * 27 + 35 * 6 - 27 * 7.0, -5.0, 56.0 }, { g:sum("f"), g:min("f"), g:max("f") })
    g:save("f", path)
    same(plain:gather("f"), gpu.load(path))
    local other = grid.new({ 7, 6 }, { world = world })
    other:add("f", { components = 2 })
    other:add("flat")
    other:load("f", path)
    same(rank == 1 and plain:gather("f") or nil, other:gather("f"))
    raises(function() other:load("flat", path) end, "{7, 6}", "{2, 7, 6}")
    local narrow = gpu.adapt(other, { float = "f32" })
    narrow:run(function(i, j, f, flat) flat[i][j] = f[2][i - 1][j - 1] end, narrow:field("f"), narrow:field("flat"))
    same(27 * 20.0, narrow:sum("flat"))
  end
end)

case("under gpu.compile", function()
  agrees({ 9, 8 }, { periodic = true }, function(g)
    g:add("u", { dtype = "i64" })
    g:add("v", { dtype = "i64" })
    g:run(number_cells[2], g:field("u"))
    local advance = gpu.compile(function(steps)
      for _ = 1, steps do
        g:sync("u")
        g:run(mix[2], 1, g:field("u"), g:field("v"))
        g:swap("u", "v")
      end
    end, { strict = true })
    local bump = gpu.compile(function(u) u:apply(function(x) return x + 1 end) end)
    advance(3)
    bump(g:field("u"))
    advance(2)
    return "u"
  end)
end)

case("a grid's memory is collected", function()
  local function settled_bytes()
    for _ = 1, 6 do collectgarbage() end
    return gpu.stats().bytes_in_use
  end
  local function use_a_grid()
    local g = grid.new({ 256, 256 }, { world = world })
    g:run(function(i, j, u) u[i][j] = i end, g:add("u"))
    g:sync()
    return g:sum("u")
  end
  use_a_grid()
  local before = settled_bytes()
  for _ = 1, 8 do use_a_grid() end
  same(true, settled_bytes() - before < 2 * 8 * 256 * 256 / size)
end)

case("mistakes raise on every rank", function()
  if size == 1 then return end
  local function fails(kernel, message)
    local g = grid.new({ 12, 3 }, { world = world, split = { size, 1 } })
    local u = g:add("u")
    raises(function() g:run(kernel, u, g:interior("u")) end, message)
  end
  local function through_text(i) return tonumber(tostring(i):reverse():reverse()) end
  for _, hide in ipairs({ math.abs, through_text }) do
    fails(function(i, j, u) u[hide(i + 1)][j] = 0 end, "another rank owns")
    fails(function(i, j, u) gpu.atomic_add(u, hide(i - 1), j, 0) end, "another rank owns")
    fails(function(i, j, u) u[i][j] = u[hide(2)][j] end, "beyond the reach")
    fails(function(i, j, u, interior) u[i][j] = interior[hide(i - 1)][j - 1] end, "cuts the axes")
  end
  fails(gpu.kernel(function() end, { block = { 1, 1 } }), "with a block")
  local is_last = rank == size
  raises(function() grid.new({ is_last and 9 or 8 }, { world = world }) end, "shape {8}", "shape {9}")
  raises(function() grid.new({ 1, 1 }, { world = world }) end, "too small")
  raises(function() grid.new({ 8, 8 }, { world = world, split = { 1, 1 } }) end, "product of " .. size)
  local g = grid.new({ 8 }, { world = world })
  raises(function() g:add("u", { dtype = is_last and "f32" or "f64" }) end, "f32", "f64")
  raises(function() g:run_at(gpu.array({ { is_last and 2 or 3 } }), function() end) end, "checksum")
end)
