-- The D2Q9 lattice Boltzmann method with one relaxation time, on a grid with a ghost layer.
local gpu = require("gpufunc")

local d2q9 = {}

local CX = { 0, 1, 0, -1, 0, 1, -1, -1, 1 }
local CY = { 0, 0, 1, 0, -1, 1, 1, -1, -1 }
local WEIGHT = { 4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36 }

---@param populations number[]
---@return number density
---@return number ux
---@return number uy
function d2q9.moments(populations)
  local density, jx, jy = 0, 0, 0
  for q, population in ipairs(populations) do
    density, jx, jy = density + population, jx + CX[q] * population, jy + CY[q] * population
  end
  return density, jx / density, jy / density
end

---@param q integer
---@param density number
---@param ux number
---@param uy number
---@return number
function d2q9.equilibrium(q, density, ux, uy)
  local along = 3 * (CX[q] * ux + CY[q] * uy)
  return WEIGHT[q] * density * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy))
end

d2q9.step = gpu.kernel(function(i, j, from, to, omega)
  local arriving = {}
  for q = 1, 9 do
    arriving[q] = from[q][i - CX[q]][j - CY[q]]
  end
  local density, ux, uy = d2q9.moments(arriving)
  for q = 1, 9 do
    to[q][i][j] = arriving[q] + omega * (d2q9.equilibrium(q, density, ux, uy) - arriving[q])
  end
end)

return d2q9
