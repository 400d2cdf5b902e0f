-- Style: a colour library. Tuples as tables, matrices, hex strings, a graph of conversions that is
-- searched by name, and lists of lines.
local colour = {}

colour.to_xyz = { { 0.4124, 0.3576, 0.1805 }, { 0.2126, 0.7152, 0.0722 }, { 0.0193, 0.1192, 0.9505 } }
colour.white = { 0.9505, 1, 1.089 }

local function map(tuple, f)
  local out = {}
  for i, value in ipairs(tuple) do
    table.insert(out, f(value, i))
  end
  return out
end

local function dot(a, b)
  local sum = 0
  for i = 1, #a do
    sum = sum + a[i] * b[i]
  end
  return sum
end

function colour.parse(value)
  if type(value) ~= "string" then return value end
  local hex = string.lower(value):gsub("^#", "")
  if #hex == 3 then hex = hex:gsub(".", "%0%0") end
  local rgb = {}
  for i = 0, 2 do
    rgb[i + 1] = assert(tonumber(hex:sub(2 * i + 1, 2 * i + 2), 16), "bad colour") / 255
  end
  return rgb
end

function colour.rgb_to_xyz(rgb)
  local linear = map(rgb, function(c) return c > 0.04045 and ((c + 0.055) / 1.055) ^ 2.4 or c / 12.92 end)
  return map(colour.to_xyz, function(row) return dot(row, linear) end)
end

function colour.xyz_to_lab(xyz)
  local x, y, z = table.unpack(map(xyz, function(value, i)
    local t = value / colour.white[i]
    return t > (6 / 29) ^ 3 and t ^ (1 / 3) or t * 841 / 108 + 4 / 29
  end))
  return { 116 * y - 16, 500 * (x - y), 200 * (y - z) }
end

function colour.lab_to_lch(lab)
  local chroma = math.sqrt(lab[2] ^ 2 + lab[3] ^ 2)
  if chroma < 1e-8 then return { lab[1], 0, 0 } end
  return { lab[1], chroma, math.deg(math.atan(lab[3], lab[2])) % 360 }
end

function colour.hsv_to_rgb(hsv)
  local h, s, v = table.unpack(hsv)
  local sector, f = math.modf(h * 6)
  local p, q, t = v * (1 - s), v * (1 - f * s), v * (1 - (1 - f) * s)
  return ({ [0] = { v, t, p }, { q, v, p }, { p, v, t }, { p, q, v }, { t, p, v }, { v, p, q } })[sector % 6]
end

function colour.rgb_to_hsv(rgb)
  local r, g, b = table.unpack(rgb)
  local high, low = math.max(table.unpack(rgb)), math.min(r, g, b)
  local range, h = high - low, nil
  if range == 0 then
    h = 0
  elseif high == r then
    h = (g - b) / range + (g < b and 6 or 0)
  elseif high == g then
    h = (b - r) / range + 2
  elseif high == b then
    h = (r - g) / range + 4
  end
  return { h / 6, high == 0 and 0 or range / high, high }
end

local following = { hsv = "rgb", rgb = "xyz", xyz = "lab", lab = "lch" }

function colour.convert(value, from, to)
  value = colour.parse(value)
  while from ~= to do
    local step = colour[from .. "_to_" .. to] and to or following[from]
    value, from = colour[from .. "_to_" .. step](value), step
  end
  return value
end

local palette = map({ "#000", "#fff", "#D62728", "#2ca02c", "#1f77b4" }, function(hex)
  return { hex = hex, lab = colour.convert(hex, "rgb", "lab") }
end)

function colour.nearest(rgb)
  local lab, best, best_distance = colour.convert(rgb, "rgb", "lab"), nil, math.huge
  for _, entry in ipairs(palette) do
    local offset = map(lab, function(value, i) return value - entry.lab[i] end)
    if dot(offset, offset) < best_distance then best, best_distance = entry, dot(offset, offset) end
  end
  return best, math.sqrt(best_distance)
end

function colour.pack(rgb)
  local packed = 0
  for _, channel in ipairs(rgb) do
    packed = packed * 256 + math.floor(channel * 255 + 0.5)
  end
  return packed
end

return colour
