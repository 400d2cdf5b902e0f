-- Ray-marches a lit scene, written with an ordinary vector class, into raymarch.png.
--   lua5.4 examples/raymarch.lua [width]
local gpu = require("gpufunc")

local width = math.floor(tonumber(arg[1] or 960))
local height = math.floor(width * 9 / 16)

---@class Vec
---@field x number
---@field y number
---@field z number
local Vec = {}
Vec.__index = Vec

local function vec(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vec) end

function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vec.__sub(a, b) return vec(a.x - b.x, a.y - b.y, a.z - b.z) end
function Vec.__mul(a, k) return vec(a.x * k, a.y * k, a.z * k) end
function Vec:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end
function Vec:length() return math.sqrt(self:dot(self)) end
function Vec:unit() return self * (1 / self:length()) end

-- A shape has two functions of a point: its signed distance, and its colour.
local function sphere(centre, radius, colour)
  return {
    distance = function(p) return (p - centre):length() - radius end,
    colour = function() return colour end,
  }
end

local ground = {
  distance = function(p) return p.y end,
  colour = function(p)
    return (math.floor(p.x) + math.floor(p.z)) % 2 == 0 and vec(0.8, 0.8, 0.8) or vec(0.2, 0.2, 0.25)
  end,
}

local scene = {
  ground,
  sphere(vec(0, 1, 5), 1, vec(0.9, 0.2, 0.1)),
  sphere(vec(-1.9, 0.6, 4.2), 0.6, vec(0.1, 0.4, 0.9)),
  sphere(vec(1.6, 0.4, 3.6), 0.4, vec(0.9, 0.7, 0.1)),
}
local eye, sun, sky = vec(0, 1.3, 0), vec(-0.5, 0.8, -0.4):unit(), vec(0.5, 0.7, 1)
local HORIZON = 40

local function nearest(p)
  local best, closest = math.huge, ground
  for _, shape in ipairs(scene) do
    local distance = shape.distance(p)
    if distance < best then best, closest = distance, shape end
  end
  return best, closest
end

---Returns how far the ray goes and the shape that it hits, or nothing.
local function march(origin, direction)
  local travelled = 0
  for _ = 1, 256 do
    local distance, shape = nearest(origin + direction * travelled)
    if distance < 1e-3 then return travelled, shape end
    travelled = travelled + distance
    if travelled > HORIZON then break end
  end
end

local function normal(shape, p)
  local function difference(step) return shape.distance(p + step) - shape.distance(p - step) end
  return vec(difference(vec(1e-2, 0, 0)), difference(vec(0, 1e-2, 0)), difference(vec(0, 0, 1e-2))):unit()
end

local function shade(direction)
  local travelled, shape = march(eye, direction)
  if not travelled then return sky end
  local p = eye + direction * travelled
  local n = normal(shape, p)
  local light = march(p + n * 0.01, sun) and 0 or math.max(0, n:dot(sun))
  local haze = (travelled / HORIZON) ^ 2
  return shape.colour(p) * ((0.15 + 0.85 * light) * (1 - haze)) + sky * haze
end

local pixel = gpu.func(function(row, column)
  local colour = shade(vec((column - width / 2) / height, (height * 0.4 - row) / height, 1):unit())
  return 255 * math.sqrt(colour.x), 255 * math.sqrt(colour.y), 255 * math.sqrt(colour.z)
end, { precision = "f32", dtype = "u8" })

local picture = gpu.stack({ gpu.generate({ height, width }, pixel) }, 3)

gpu.save("raymarch.png", picture)
print(("wrote raymarch.png, %d by %d, on %s"):format(width, height, picture.device))
