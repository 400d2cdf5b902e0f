-- Runs on 4 ranks, in a host that has started MPI: see host.c.
local function host(name) return assert(package.loadlib(arg[1] .. "/host.so", name)) end
assert(host("*") and host("start")())

local gpu = require("gpufunc")
local grid = require("gpufunc.grid")
local job = require("spec.mpi.job")
local world, case, same, take_counts = job.world, job.case, job.same, host("take_counts")

case("a nest is one reduction for each dtype", function()
  take_counts()
  world:allreduce({ gpu.ones(3), { w = gpu.ones({ 2, 2 }), b = gpu.ones(2, { dtype = "f32" }) }, gpu.ones(1), 0.5 })
  same({ 0, 2 }, { take_counts() })
end)

case("ghosts are one message for each neighbour, and the interior does not wait for them", function()
  local g = grid.new({ 8, 8 }, { world = world, split = { 2, 2 }, periodic = true })
  local u, v, w = g:add("u"), g:add("v", { dtype = "f32", components = 3 }), g:add("w")
  local average = gpu.kernel(function(i, j) w[i][j] = u[i - 1][j - 1] + v[2][i + 1][j + 1] end)
  take_counts()
  g:sync()
  local before = gpu.stats().launches
  g:run(average)
  same({ 3, 0 }, { take_counts() })
  -- The inner box runs first. Then 8 boxes of each field arrive, and the 4 boxes of the shell run.
  same(1 + 3 * 8 + 4, gpu.stats().launches - before)
  g:run(function(i, j) w[i][j] = 0 end)
  g:run(function() end)
  take_counts()
  g:run(function() end)
  same({ 0, 0 }, { take_counts() })
end)

same(4, host("finish")())
job.raises(function() world:barrier() end, "the host has ended MPI")
