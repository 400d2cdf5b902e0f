-- Decaying 2-d turbulence in a periodic box, by the pseudo-spectral method: derivatives are taken in
-- Fourier space, and products on the grid. It draws the vorticity to turbulence.png.
--   lua5.4 examples/turbulence.lua [side in cells]
local fft = require("gpufunc.fft")
local gpu = require("gpufunc")

local n = math.floor(tonumber(arg[1] or 256))
local AXES, DURATION, PEAK_WAVENUMBER = { 1, 2 }, 6, 6
local viscosity, steps = 20 / n ^ 2, 4 * n
local dt = DURATION / steps

local kx, ky = (fft.fftfreq(n) * n):astype("f32"):unsqueeze(2), (fft.rfftfreq(n) * n):astype("f32")
local k2 = kx ^ 2 + ky ^ 2
local d_dx, d_dy = gpu.complex(0, kx), gpu.complex(0, ky)
local inverse_laplacian = gpu.where(k2:gt(0), -1 / k2, 0):eval()
local resolved = gpu.maximum(kx:abs(), ky):lt(n / 3):eval() -- Products alias the top third.
local half_step_decay = gpu.exp(-viscosity * k2 * dt / 2):eval()

local function on_grid(spectrum) return fft.irfft(spectrum, n, AXES) end

local function velocity_of(vorticity)
  local stream = inverse_laplacian * vorticity
  return on_grid(-d_dy * stream), on_grid(d_dx * stream)
end

local function advection_of(vorticity)
  local u, v = velocity_of(vorticity)
  return -fft.rfft(u * on_grid(d_dx * vorticity) + v * on_grid(d_dy * vorticity), AXES) * resolved
end

---One step of fourth-order Runge-Kutta, in which the viscous decay is exact.
local function advance(vorticity)
  local decay = half_step_decay
  local a = advection_of(vorticity)
  local b = advection_of(decay * (vorticity + dt / 2 * a))
  local c = advection_of(decay * vorticity + dt / 2 * b)
  local d = advection_of(decay * (decay * vorticity + dt * c))
  return (decay * (decay * (vorticity + dt / 6 * a) + dt / 3 * (b + c)) + dt / 6 * d):eval()
end

local function energy_of(vorticity)
  local u, v = velocity_of(vorticity)
  return (u ^ 2 + v ^ 2):mean() / 2
end

gpu.seed(1)
local vorticity = fft.rfft(gpu.randn({ n, n }, "f32"), AXES) * k2 * gpu.exp(-k2 / PEAK_WAVENUMBER ^ 2) * resolved
vorticity = vorticity / math.sqrt(2 * energy_of(vorticity))

-- The flow loses energy at the rate of the viscosity times the mean squared vorticity.
local first_energy, dissipated = energy_of(vorticity), 0
local function dissipation() return viscosity * (on_grid(vorticity) ^ 2):mean() end

print(("%d×%d cells on %s"):format(n, n, gpu.device()))
local before = dissipation()
for step = 1, steps do
  vorticity = advance(vorticity)
  local after = dissipation()
  before, dissipated = after, dissipated + dt * (before + after) / 2
  if step % n == 0 then
    print(("t = %.1f: energy %.5f, dissipated %.5f"):format(step * dt, energy_of(vorticity), dissipated))
  end
end
assert(math.abs(first_energy - energy_of(vorticity) - dissipated) < 0.01 * dissipated, "the energy does not add up")

-- Red turns one way, and blue the other.
local spin = on_grid(vorticity)
spin = gpu.tanh(spin / (2 * spin:std()))
gpu.save("turbulence.png", gpu.stack({ 1 + gpu.minimum(spin, 0), 1 - 0.8 * spin:abs(), 1 - gpu.maximum(spin, 0) }, 3))
print("wrote turbulence.png")
