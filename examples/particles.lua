-- A fountain of particles. The state is a record of arrays, and each step is one launch of a
-- method written for a single particle.
--   lua5.4 examples/particles.lua [thousands of particles]
local gpu = require("gpufunc")

local count = 1000 * math.floor(tonumber(arg[1] or 200))

local Vec = {}
Vec.__index = Vec

local function vec(x, y) return setmetatable({ x = x, y = y }, Vec) end

function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
function Vec.__mul(a, k) return vec(a.x * k, a.y * k) end
function Vec:length() return math.sqrt(self.x ^ 2 + self.y ^ 2) end

local world = { gravity = vec(0, -9.8), drag = 0.02, restitution = 0.6 }

local Particle = {}
Particle.__index = Particle

function Particle.new() return setmetatable({}, Particle):launch() end

function Particle:launch()
  local angle, speed = 0.6 * (math.random() - 0.5), 10 + 4 * math.random()
  self.position, self.velocity = vec(0.0, 0.0), vec(math.sin(angle), math.cos(angle)) * speed
  self.life, self.bounces = 2 + 3 * math.random(), 0
  return self
end

function Particle:step(dt)
  local acceleration = world.gravity + self.velocity * (-world.drag * self.velocity:length())
  self.velocity = self.velocity + acceleration * dt
  self.position = self.position + self.velocity * dt
  if self.position.y < 0 then
    self.position.y, self.velocity.y = -self.position.y, -world.restitution * self.velocity.y
    self.bounces = self.bounces + 1
  end
  self.life = self.life - dt
  if self.life < 0 then self:launch() end
end

gpu.seed(1)
local particles = gpu.generate(count, gpu.func(Particle.new, { precision = "f32" }))

print(("%d particles on %s"):format(count, gpu.device()))
for second = 1, 5 do
  for _ = 1, 60 do
    gpu.apply(Particle.step, particles, 1 / 60)
  end
  local height = particles.position.y
  print(("%d s: mean height %.2f m, highest %.2f m, %.2f bounces each"):format(
    second, height:mean(), height:max(), particles.bounces:mean()))
  assert(height:min() >= 0, "a particle fell through the floor")
end

local first = gpu.row(particles, 1)
print(("the first is at (%.2f, %.2f), moving at %.2f m/s"):format(first.position.x, first.position.y,
  first.velocity:length()))
