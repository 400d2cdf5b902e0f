-- Style: a tweening library. Optional parameters, families made by higher-order functions, and
-- curves looked up by name.
local easing = { _VERSION = "easing 1.0" }

local pi, sin, asin, abs = math.pi, math.sin, math.asin, math.abs
local pow = math.pow or function(a, b) return a ^ b end -- luacheck: ignore

local curves = {
  sine = function(p) return 1 - math.cos(p * pi / 2) end,
  circ = function(p) return 1 - math.sqrt(1 - p * p) end,
  expo = function(p) return p == 0 and 0 or pow(2, 10 * (p - 1)) end,
}

for degree, name in ipairs({ "linear", "quad", "cubic", "quart" }) do
  curves[name] = load("local p = ... return p ^ " .. degree)
end

function curves.back(p, overshoot)
  if not overshoot then overshoot = 1.70158 end
  return p * p * ((overshoot + 1) * p - overshoot)
end

function curves.elastic(p, amplitude, period)
  if p == 0 or p == 1 then return p end
  period = period or 0.3
  local shift
  if not amplitude or amplitude < abs(1) then
    amplitude, shift = 1, period / 4
  else
    shift = period / (2 * pi) * asin(1 / amplitude)
  end
  return -(amplitude * pow(2, 10 * (p - 1)) * sin((p - 1 - shift) * 2 * pi / period))
end

function curves.bounce(p)
  local width, centre = 4 / 11, 1
  for _, height in ipairs({ 1, 1 / 4, 1 / 16, 1 / 64 }) do
    if p >= centre - width then return height * (1 - ((p - centre) / width) ^ 2) end
    centre, width = centre - 1.5 * width, width / 2
  end
  return 0
end

local modes = {}
modes["in"] = function(curve) return curve end

function modes.out(curve)
  return function(p, ...) return 1 - curve(1 - p, ...) end
end

function modes.inout(curve)
  return function(p, ...)
    if p < 0.5 then return curve(2 * p, ...) / 2 end
    return 1 - curve(2 - 2 * p, ...) / 2
  end
end

for name, curve in pairs(curves) do
  for mode, wrap in pairs(modes) do
    local shaped = wrap(curve)
    easing[name .. "_" .. mode] = function(elapsed, start, change, duration, ...)
      return (start or 0) + (change or 1) * shaped(elapsed / (duration or 1), ...)
    end
  end
end

local function resolve(curve)
  curve = curve or "linear_in"
  if type(curve) == "string" then
    local name = curve
    curve = easing[name:lower()]
    if type(curve) ~= "function" then error(("no curve is named %q"):format(name), 3) end
  end
  return curve
end

local function blend(from, to, curve, ...)
  if type(to) ~= "table" then return curve(..., from, to - from, select(2, ...)) end
  local result = {}
  for key, target in pairs(to) do
    result[key] = blend(assert(from[key], "missing field " .. key), target, curve, ...)
  end
  return result
end

function easing.tween(from, to, elapsed, duration, curve)
  assert(type(duration) == "number" and duration > 0, "duration must be positive, got " .. tostring(duration))
  return blend(from, to, resolve(curve), math.min(math.max(elapsed, 0), duration), duration)
end

return easing
