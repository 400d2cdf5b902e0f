-- Two streams of soft discs shear past each other in a periodic box. Each step sorts the discs by grid
-- cell, so that a disc looks only at the nine cells around it. It draws them to neighbours.png.
--   lua5.4 examples/neighbours.lua [side of the box, in diameters]
local gpu = require("gpufunc")

local side = math.floor(tonumber(arg[1] or 192))
local count, STIFFNESS, DT, PIXELS = side * side, 400, 0.01, 4

local across = gpu.arange(0.5, side, "f32")
local x, y = across:unsqueeze(2):broadcast_to({ side, side }), across:broadcast_to({ side, side })
local is_upper = (x + side / 30 * gpu.sin(4 * math.pi * y / side) - side / 2):abs():lt(side / 4):reshape({ count })

gpu.seed(1)
local discs = {
  x = x:reshape({ count }):copy(),
  y = y:reshape({ count }):copy(),
  vx = 0.3 * gpu.randn(count, "f32"),
  vy = gpu.where(is_upper, 3.0, -3.0):astype("f32"),
  is_upper = is_upper,
}

---Sorts the discs by cell. Returns where each cell's discs start, and then where the last cell's end.
---@return gpufunc.Array
local function sort_into_cells()
  local cells = discs.x:astype("i32") % side * side + discs.y:astype("i32") % side
  local order = cells:argsort()
  for name, field in pairs(discs) do discs[name] = field[order] end
  return cells[order]:searchsorted(gpu.arange(0, side * side))
end

local function nearest_image(gap) return gap - side * math.floor(gap / side + 0.5) end

---The force on a disc from another, which is `dx` and `dy` away.
local function repulsion(dx, dy)
  dx, dy = nearest_image(dx), nearest_image(dy)
  local distance = math.sqrt(dx * dx + dy * dy)
  local push = distance > 0 and distance < 1 and STIFFNESS * (distance - 1) / distance or 0
  return push * dx, push * dy
end

local function forces()
  local starts = sort_into_cells()
  local xs, ys = discs.x, discs.y
  return gpu.map(function(own_x, own_y)
    local fx, fy = 0.0, 0.0
    for i = -1, 1 do
      for j = -1, 1 do
        local cell = (math.floor(own_x) + i) % side * side + (math.floor(own_y) + j) % side + 1
        for other = starts[cell], starts[cell + 1] - 1 do
          local along_x, along_y = repulsion(xs[other] - own_x, ys[other] - own_y)
          fx, fy = fx + along_x, fy + along_y
        end
      end
    end
    return fx, fy
  end, xs, ys)
end

print(("%d discs on %s"):format(count, gpu.device()))
for _ = 1, 10 * side do
  gpu.apply(function(disc, fx, fy)
    disc.vx, disc.vy = disc.vx + DT * fx, disc.vy + DT * fy
    disc.x, disc.y = (disc.x + DT * disc.vx) % side, (disc.y + DT * disc.vy) % side
  end, discs, forces())
end

-- The first few discs feel the same force from their neighbours as from all the discs.
local FEW = { { 1, 100 } }
local from_cells = forces()
local from_all = gpu.map(repulsion, discs.x - discs.x[FEW]:unsqueeze(2), discs.y - discs.y[FEW]:unsqueeze(2)):sum(2)
print(("the forces on them average %.2f"):format(from_cells:abs():mean()))
assert(gpu.allclose(from_cells[FEW], from_all, { atol = 0.05 }), "a neighbour was missed")

local picture = gpu.ones({ PIXELS * side, PIXELS * side, 3 }, "f32")
local colours = gpu.where(discs.is_upper:unsqueeze(2), gpu.array({ 0.9, 0.4, 0.1 }), gpu.array({ 0.1, 0.3, 0.7 }))
local function pixel(position, offset) return ((position * PIXELS):astype("i32") + offset) % (PIXELS * side) + 1 end
for i = -1, 1 do
  for j = -1, 1 do picture[{ pixel(discs.x, i), pixel(discs.y, j) }] = colours end
end
gpu.save("neighbours.png", picture)
print("wrote neighbours.png")
