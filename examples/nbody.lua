-- A rotating cloud of stars under their own gravity. The force on each star is a sum over all the others.
--   lua5.4 examples/nbody.lua [stars]
local gpu = require("gpufunc")

local n = math.floor(tonumber(arg[1] or 4096))
local SOFTENING, DT = 0.01, 0.005

gpu.seed(1)
local stars = gpu.generate(n, gpu.func(function()
  local radius, height, angle = math.random() ^ (1 / 3), 2 * math.random() - 1, 2 * math.pi * math.random()
  local across = radius * math.sqrt(1 - height * height)
  local x, y = across * math.cos(angle), across * math.sin(angle)
  return { x = x, y = y, z = radius * height, vx = -0.8 * y, vy = 0.8 * x, vz = 0.0, mass = 1 / n }
end, { precision = "f32" }))

local kick = gpu.kernel(function(i, dt)
  local x, y, z = stars.x[i], stars.y[i], stars.z[i]
  local ax, ay, az = 0, 0, 0
  for j = 1, #stars.mass do
    local dx, dy, dz = stars.x[j] - x, stars.y[j] - y, stars.z[j] - z
    local inverse = 1 / math.sqrt(SOFTENING + dx * dx + dy * dy + dz * dz)
    local pull = stars.mass[j] * inverse * inverse * inverse
    ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
  end
  stars.vx[i], stars.vy[i], stars.vz[i] = stars.vx[i] + dt * ax, stars.vy[i] + dt * ay, stars.vz[i] + dt * az
end)

local function drift(star, dt)
  star.x, star.y, star.z = star.x + dt * star.vx, star.y + dt * star.vy, star.z + dt * star.vz
end

local function energies(star)
  local potential = star.mass / math.sqrt(SOFTENING) -- cancels the loop's term for the star itself
  for j, mass in ipairs(stars.mass) do
    local dx, dy, dz = stars.x[j] - star.x, stars.y[j] - star.y, stars.z[j] - star.z
    potential = potential - mass / math.sqrt(SOFTENING + dx * dx + dy * dy + dz * dz)
  end
  return star.mass * (star.vx ^ 2 + star.vy ^ 2 + star.vz ^ 2) / 2, star.mass * potential / 2
end

local function report(time)
  local kinetic, potential = gpu.map(energies, stars)
  kinetic, potential = kinetic:sum(), potential:sum()
  print(("t = %.1f: kinetic %.5f, potential %.5f, total %.5f"):format(time, kinetic, potential, kinetic + potential))
  return kinetic + potential
end

print(("%d stars on %s"):format(n, gpu.device()))
local start = report(0)
for round = 1, 4 do
  for _ = 1, 100 do -- leapfrog
    gpu.apply(drift, stars, DT / 2)
    kick:launch(n, DT)
    gpu.apply(drift, stars, DT / 2)
  end
  assert(math.abs(report(round * 100 * DT) - start) < 0.005, "energy was not conserved")
end
