-- The lid-driven cavity at Re = 100, by the D2Q9 lattice Boltzmann method. It runs until the flow
-- is steady, compares it with the classic table, and draws it in cavity.png.
--   [mpirun -n 4] lua5.4 examples/cavity.lua [cells along a side]
local gpu = require("gpufunc")
local grid = require("gpufunc.grid")
local mpi = require("gpufunc.mpi")

local world = mpi.is_launched() and mpi.world() or nil
local is_first = not world or world.rank == 1

local n = math.floor(tonumber(arg[1] or 128))
assert(n >= 24, "the size must be at least 24")

local REYNOLDS, LID_SPEED = 100, 0.1
local omega = 1 / (3 * LID_SPEED * n / REYNOLDS + 0.5)

local CX = { 0, 1, 0, -1, 0, 1, -1, -1, 1 }
local CY = { 0, 0, 1, 0, -1, 1, 1, -1, -1 }
local OPPOSITE = { 1, 4, 5, 2, 3, 8, 9, 6, 7 }
local WEIGHT = { 4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36 }

local function moments(populations)
  local density, jx, jy = 0, 0, 0
  for q, population in ipairs(populations) do
    density, jx, jy = density + population, jx + CX[q] * population, jy + CY[q] * population
  end
  return density, jx / density, jy / density
end

local stream_and_collide = gpu.kernel(function(i, j, from, to)
  local arriving = {}
  for q = 1, 9 do
    arriving[q] = from[q][i - CX[q]][j - CY[q]]
  end
  local density, ux, uy = moments(arriving)
  for q = 1, 9 do
    local along = 3 * (CX[q] * ux + CY[q] * uy)
    local equilibrium = WEIGHT[q] * density * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy))
    to[q][i][j] = arriving[q] + omega * (equilibrium - arriving[q])
  end
end)

local function is_wall(i, j) return i < 2 or j < 2 or i > n + 1 or j > n + 1 end

-- Halfway bounce-back: a population that heads into a wall is stored in that ghost cell with its direction
-- reversed, so that the next step streams it back. The moving lid also adds momentum.
local bounce_back = gpu.kernel(function(i, j, f)
  for q = 2, 9 do
    local x, y = i + CX[q], j + CY[q]
    if is_wall(x, y) then
      f[OPPOSITE[q]][x][y] = f[q][i][j] - (y > n + 1 and 6 * WEIGHT[q] * CX[q] * LID_SPEED or 0)
    end
  end
end)

local g = grid.new({ n, n }, { ghost = 1, world = world })
g:add("f", { components = 9, dtype = "f32" }):assign(gpu.array(WEIGHT):reshape({ 9, 1, 1 }))
g:add("next", { components = 9, dtype = "f32" })
local beside_walls = g:cells(function(i, j) return is_wall(i - 1, j - 1) or is_wall(i + 1, j + 1) end)

local function velocity(f)
  local _, ux, uy = gpu.map(moments, { f:unbind(1) })
  return ux / LID_SPEED, uy / LID_SPEED
end

if is_first then print(("a cavity of %d x %d cells at Re = %d, on %s"):format(n, n, REYNOLDS, g.device)) end
local steps_per_report = 2 * math.ceil(n / LID_SPEED)
local advance = gpu.compile(function(steps)
  for _ = 1, steps do
    g:run_at(beside_walls, bounce_back, g:field("f"))
    g:run(stream_and_collide, g:field("f"), g:field("next"))
    g:swap("f", "next")
  end
end)

local current = velocity(g:interior("f"))
for report = 1, 30 do
  advance(steps_per_report)
  local previous = current
  current = velocity(g:interior("f"))
  local change = gpu.abs(current - previous):max()
  if world then change = world:allreduce(change, "max") end
  if is_first then
    print(("step %6d: u changed by up to %.5f of the lid's speed"):format(report * steps_per_report, change))
  end
  if change < 2e-4 then break end
end

local whole = g:gather("f")
if not whole then return end
local ux, uy = velocity(whole)

-- U. Ghia, K. N. Ghia and C. T. Shin (1982), table I: y, and u/U on the vertical centre line.
local GHIA = {
  { 0.9766, 0.84123 }, { 0.9688, 0.78871 }, { 0.9609, 0.73722 }, { 0.9531, 0.68717 }, { 0.8516, 0.23151 },
  { 0.7344, 0.00332 }, { 0.6172, -0.13641 }, { 0.5000, -0.20581 }, { 0.4531, -0.21090 }, { 0.2813, -0.15662 },
  { 0.1719, -0.10150 }, { 0.1016, -0.06434 }, { 0.0703, -0.04775 }, { 0.0625, -0.04192 }, { 0.0547, -0.03717 },
}

-- The walls lie half a cell beyond the first and last cells.
local centre_line = ((ux[math.ceil(n / 2)] + ux[math.floor(n / 2) + 1]) / 2):totable()
local differences = {}
print("     y       u/U  Ghia et al.")
for k, point in ipairs(GHIA) do
  local y, expected = point[1], point[2]
  local below, fraction = math.modf(y * n + 0.5)
  local u = centre_line[below] * (1 - fraction) + (centre_line[below + 1] or 1) * fraction
  print(("%.4f  %8.5f  %8.5f"):format(y, u, expected))
  differences[k] = math.abs(u - expected)
end
local worst = gpu.array(differences):max() -- Unlike math.max, this propagates NaN.
print(("the largest difference is %.4f"):format(worst))
assert(worst < (n >= 128 and 0.01 or 0.02), "the flow differs from the table")

-- Colour shows the speed, and the dark lines are streamlines: contours of the stream function, `flux`.
local flux = ux:cumsum(2) - ux / 2
local side = math.max(n, math.min(6 * n, 768))

local function sample(field, row, column)
  local x = gpu.clamp((column - 0.5) * n / side + 0.5, 1, n - 0.001)
  local y = gpu.clamp((side - row + 0.5) * n / side + 0.5, 1, n - 0.001)
  local i, j = math.floor(x), math.floor(y)
  local function across(k) return field[i][k] + (x - i) * (field[i + 1][k] - field[i][k]) end
  return across(j) + (y - j) * (across(j + 1) - across(j))
end

local function band(row, column) return math.floor(36 * math.abs(sample(flux, row, column) / n) ^ 0.5) end

local SLOW, FAST = { 225, 235, 250 }, { 215, 40, 20 }
local picture = gpu.generate({ side, side, 3 }, gpu.func(function(row, column, channel)
  local heat = math.min(gpu.hypot(sample(ux, row, column), sample(uy, row, column)), 1) ^ 0.7
  local on_line = band(row, column) ~= band(row + 1, column) or band(row, column) ~= band(row, column + 1)
  return (SLOW[channel] + heat * (FAST[channel] - SLOW[channel])) * (on_line and 0.35 or 1)
end, { dtype = "u8" }))

gpu.save("cavity.png", picture)
print("wrote cavity.png")
