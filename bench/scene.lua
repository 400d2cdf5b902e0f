-- One ray-marcher with a class and without: three lit spheres over a floor, with shadows. Each function gives
-- the brightness of the pixel at x, y in 0.5 .. 1.5.
local scene = {}

local STEPS, TOUCH, HORIZON, NUDGE = 256, 1e-3, 40, 1e-2

do
  local Vec = {}
  Vec.__index = Vec

  local function vec(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vec) end

  function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y, a.z + b.z) end
  function Vec.__sub(a, b) return vec(a.x - b.x, a.y - b.y, a.z - b.z) end
  function Vec.__mul(a, k) return vec(a.x * k, a.y * k, a.z * k) end
  function Vec:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end
  function Vec:length() return math.sqrt(self:dot(self)) end
  function Vec:unit() return self * (1 / self:length()) end

  local spheres = {
    { centre = vec(0.1, 1, 5), radius = 1 },
    { centre = vec(-1.9, 0.6, 4.2), radius = 0.6 },
    { centre = vec(1.6, 0.4, 3.6), radius = 0.4 },
  }
  local eye, sun = vec(0.2, 1.3, -0.1), vec(-0.48, 0.8, -0.36)

  local function distance(p)
    local nearest = p.y
    for _, sphere in ipairs(spheres) do
      nearest = math.min(nearest, (p - sphere.centre):length() - sphere.radius)
    end
    return nearest
  end

  local function march(origin, direction)
    local travelled = 0
    for _ = 1, STEPS do
      local room = distance(origin + direction * travelled)
      if room < TOUCH then return travelled end
      travelled = travelled + room
      if travelled > HORIZON then break end
    end
  end

  function scene.with_class(x, y)
    local direction = vec(x - 1, 0.9 - y, 1):unit()
    local travelled = march(eye, direction)
    if not travelled then return 1 end
    local p = eye + direction * travelled
    local function slope(step) return distance(p + step) - distance(p - step) end
    local n = vec(slope(vec(NUDGE, 0, 0)), slope(vec(0, NUDGE, 0)), slope(vec(0, 0, NUDGE))):unit()
    return march(p + n * NUDGE, sun) and 0 or math.max(0, n:dot(sun))
  end
end

do
  local function sphere(x, y, z, radius)
    return math.sqrt(x * x + y * y + z * z) - radius
  end

  local spheres = { { 0.1, 1, 5, 1 }, { -1.9, 0.6, 4.2, 0.6 }, { 1.6, 0.4, 3.6, 0.4 } }

  local function distance_from_table(x, y, z)
    local nearest = y
    for _, s in ipairs(spheres) do
      nearest = math.min(nearest, sphere(x - s[1], y - s[2], z - s[3], s[4]))
    end
    return nearest
  end

  local function distance_from_literals(x, y, z)
    return math.min(y, sphere(x - 0.1, y - 1, z - 5, 1), sphere(x + 1.9, y - 0.6, z - 4.2, 0.6),
      sphere(x - 1.6, y - 0.4, z - 3.6, 0.4))
  end

  local function unit(x, y, z)
    local scale = 1 / math.sqrt(x * x + y * y + z * z)
    return x * scale, y * scale, z * scale
  end

  local function march(distance, x, y, z, dx, dy, dz)
    local travelled = 0
    for _ = 1, STEPS do
      local room = distance(x + dx * travelled, y + dy * travelled, z + dz * travelled)
      if room < TOUCH then return travelled end
      travelled = travelled + room
      if travelled > HORIZON then break end
    end
    return -1
  end

  local function pixel(distance, column, row)
    local dx, dy, dz = unit(column - 1, 0.9 - row, 1)
    local travelled = march(distance, 0.2, 1.3, -0.1, dx, dy, dz)
    if travelled < 0 then return 1 end
    local x, y, z = 0.2 + dx * travelled, 1.3 + dy * travelled, -0.1 + dz * travelled
    local nx, ny, nz = unit(distance(x + NUDGE, y, z) - distance(x - NUDGE, y, z),
      distance(x, y + NUDGE, z) - distance(x, y - NUDGE, z),
      distance(x, y, z + NUDGE) - distance(x, y, z - NUDGE))
    local blocked = march(distance, x + nx * NUDGE, y + ny * NUDGE, z + nz * NUDGE, -0.48, 0.8, -0.36)
    if blocked >= 0 then return 0 end
    return math.max(0, -0.48 * nx + 0.8 * ny - 0.36 * nz)
  end

  function scene.with_numbers(column, row) return pixel(distance_from_table, column, row) end
  function scene.with_literals(column, row) return pixel(distance_from_literals, column, row) end
end

return scene
