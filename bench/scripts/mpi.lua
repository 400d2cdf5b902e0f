-- Prints the seconds of each named work, as one rank of a job. A name that ends in "_plain" has no world.
-- mpi_peer.py does the same works with mpi4py.
local d2q9 = require("bench.d2q9")
local gpu = require("gpufunc")
local grid = require("gpufunc.grid")
local measure = require("bench.measure")
local native = require("bench_native")
local world = require("gpufunc.mpi").world()

local is_cpu = gpu.device() == "cpu"

local heat = gpu.kernel(function(i, j, k, u, v)
  local around = u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] + u[i][j][k - 1] + u[i][j][k + 1]
  v[i][j][k] = u[i][j][k] + 0.1 * (around - 6 * u[i][j][k])
end)

local function stepper(shape, components, kernel, distributed)
  local g = grid.new(shape, { periodic = true, world = distributed })
  g:add("u", { dtype = "f32", components = components, fill = 0.1 })
  g:add("v", { dtype = "f32", components = components })
  return function()
    g:sync("u")
    g:run(kernel, g:field("u"), g:field("v"), 1.2)
    g:swap("u", "v")
  end
end

-- Each gives a function to time, and how many calls make a sample.
local WORKS = {
  heat = function(distributed)
    local n = is_cpu and 384 or 512
    return stepper({ n, n, n }, nil, heat, distributed), 20
  end,
  lbm = function(distributed)
    local n = is_cpu and 2048 or 4096
    return stepper({ n, n }, 9, d2q9.step, distributed), 20
  end,
  array = function()
    local x = gpu.ones(1 << 26, { dtype = "f32" }):eval()
    return function() world:allreduce(x):free() end, 1
  end,
  number = function()
    return function() world:allreduce(0.5) end, 5000
  end,
}

local samplers = {}
for i, name in ipairs(arg) do
  local run, calls = WORKS[name:match("^[^_]*")](not name:find("_plain$") and world or nil)
  samplers[i] = function()
    world:barrier()
    local start = native.now()
    for _ = 1, calls do run() end
    world:barrier()
    return (native.now() - start) / calls
  end
  samplers[i]()
end
local seconds = { measure.in_turns(7, table.unpack(samplers)) }
if world.rank == 1 then print(table.concat(seconds, " ")) end
