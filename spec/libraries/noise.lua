-- Style: a port from C or Java. Zero-based permutation tables, nested gradient tables, variables
-- declared ahead of their branches, a module-level scratch table and a forgotten `local`.
-- luacheck: globals amplitude
local Noise = {}
Noise.__index = Noise

local floor = math.floor
local SKEW, UNSKEW = (math.sqrt(3) - 1) / 2, (3 - math.sqrt(3)) / 6

local gradients = {}
for axis = 1, 3 do
  for signs = 0, 3 do
    local gradient = { signs & 1 == 0 and 1 or -1, signs & 2 == 0 and 1 or -1 }
    table.insert(gradient, axis, 0)
    gradients[4 * (axis - 1) + signs] = gradient
  end
end

function Noise.new(seed)
  local perm = {}
  for i = 0, 255 do
    perm[i] = i
  end
  for i = 255, 1, -1 do
    seed = seed * 48271 % 2147483647
    local j = seed % (i + 1)
    perm[i], perm[j] = perm[j], perm[i]
  end
  -- Indices past the end wrap round.
  setmetatable(perm, { __index = function(t, i) return rawget(t, i % 256) end })
  return setmetatable({ perm = perm }, Noise)
end

local function dot(g, x, y, z) return g[1] * x + g[2] * y + (z and g[3] * z or 0) end

local function falloff(g, x, y)
  local t = 0.5 - x * x - y * y
  if t < 0 then return 0 end
  t = t * t
  return t * t * dot(g, x, y)
end

function Noise:simplex(x, y)
  local perm = self.perm
  local s = (x + y) * SKEW
  local i, j = floor(x + s), floor(y + s)
  local t = (i + j) * UNSKEW
  local x0, y0 = x - (i - t), y - (j - t)
  local i1, j1
  if x0 > y0 then
    i1, j1 = 1, 0
  else
    i1, j1 = 0, 1
  end
  i, j = i & 255, j % 256
  return 70 * (falloff(gradients[perm[i + perm[j]] % 12], x0, y0)
    + falloff(gradients[perm[i + i1 + perm[j + j1]] % 12], x0 - i1 + UNSKEW, y0 - j1 + UNSKEW)
    + falloff(gradients[perm[i + 1 + perm[j + 1]] % 12], x0 - 1 + 2 * UNSKEW, y0 - 1 + 2 * UNSKEW))
end

local corners = {}

local function fade(t) return t * t * t * (t * (t * 6 - 15) + 10) end

function Noise:lattice(x, y, z)
  local position, cell = { x, y or 0, z or 0 }, {}
  for axis, value in ipairs(position) do
    cell[axis], position[axis] = floor(value) % 256, value - floor(value)
  end
  for corner = 0, 7 do
    local a, b, c = corner & 1, corner >> 1 & 1, corner >> 2
    local hash = self.perm[cell[1] + a + self.perm[cell[2] + b + self.perm[cell[3] + c]]]
    corners[corner] = dot(gradients[hash % 12], position[1] - a, position[2] - b, position[3] - c)
  end
  for axis = 3, 1, -1 do
    local half = 1 << axis - 1
    for k = 0, half - 1 do
      corners[k] = corners[k] + fade(position[axis]) * (corners[k + half] - corners[k])
    end
  end
  return corners[0]
end

function Noise:fractal(x, y, options)
  options = options or {}
  local basis, sum = self[options.basis or "simplex"], 0
  amplitude = 1
  for _ = 1, options.octaves or 4 do
    sum = sum + amplitude * basis(self, x, y)
    x, y, amplitude = 2 * x, 2 * y, amplitude * (options.gain or 0.5)
  end
  return sum
end

return Noise
