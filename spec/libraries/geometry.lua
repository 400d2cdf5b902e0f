-- Style: a game's maths library. A class helper with inheritance, overloaded constructors, type
-- checks, swizzles through __index, methods that work in place, and pivoting on nested tables.
local function class(name, parent)
  local new = { name = name, super = parent }
  for key, value in pairs(parent or {}) do
    if key:sub(1, 2) == "__" then new[key] = value end
  end
  new.__index = new
  return setmetatable(new, {
    __index = parent,
    __call = function(self, ...)
      local instance = setmetatable({}, self)
      instance:init(...)
      return instance
    end,
  })
end

local Tuple = class("Tuple")

function Tuple:init(first, ...)
  local values = type(first) == "table" and first or { first, ... }
  for i = 1, self.size do
    self[i] = values[i] or 0
  end
end

function Tuple:is(wanted)
  local current = getmetatable(self)
  while current and current ~= wanted do
    current = rawget(current, "super")
  end
  return current ~= nil
end

function Tuple:clone() return getmetatable(self)(self) end

function Tuple:scale(k)
  for i = 1, #self do
    self[i] = self[i] * k
  end
  return self
end

function Tuple:dot(other)
  local sum = 0
  for i, value in ipairs(self) do
    sum = sum + value * other[i]
  end
  return sum
end

function Tuple:normalize()
  local length = math.sqrt(self:dot(self))
  return length > 0 and self:scale(1 / length) or self
end

function Tuple.__add(a, b)
  assert(b:is(getmetatable(a)), "can't add a " .. b.name .. " to a " .. a.name)
  local sum = a:clone()
  for i = 1, #sum do
    sum[i] = sum[i] + b[i]
  end
  return sum
end

function Tuple:__unm() return self:clone():scale(-1) end

function Tuple.__mul(a, b)
  if type(a) == "number" then return b * a end
  return type(b) == "number" and a:clone():scale(b) or a:times(b)
end

local Vec3 = class("Vec3", Tuple)
Vec3.size = 3

local axes = { x = 1, y = 2, z = 3 }

function Vec3:__index(key)
  if axes[key] then return self[axes[key]] end
  if type(key) == "string" and key:match("^[xyz][xyz][xyz]$") then
    return Vec3(self[key:sub(1, 1)], self[key:sub(2, 2)], self[key:sub(3, 3)])
  end
  return Vec3[key]
end

function Vec3:times(other) return Vec3(self.x * other.x, self.y * other.y, self.z * other.z) end

function Vec3:cross(other) return self.yzx * other.zxy + -(self.zxy * other.yzx) end

local Quaternion = class("Quaternion", Tuple)
Quaternion.size = 4

function Quaternion.about(axis, angle)
  local v = axis:clone():normalize() * math.sin(angle / 2)
  return Quaternion(v.x, v.y, v.z, math.cos(angle / 2))
end

function Quaternion:times(other)
  local u, w = Vec3(self), self[4]
  if other:is(Vec3) then return other + 2 * u:cross(u:cross(other) + w * other) end
  local v = Vec3(other)
  local product = Quaternion(w * v + other[4] * u + u:cross(v))
  product[4] = w * other[4] - u:dot(v)
  return product
end

function Quaternion:slerp(other, t)
  local cosine = self:dot(other)
  if cosine < 0 then other, cosine = -other, -cosine end
  if cosine > 0.9995 then return (self * (1 - t) + other * t):normalize() end
  local angle = math.acos(cosine)
  return (self * math.sin((1 - t) * angle) + other * math.sin(t * angle)) * (1 / math.sin(angle))
end

local Matrix = class("Matrix")

function Matrix:init(rows)
  for i, row in ipairs(rows) do
    self[i] = { table.unpack(row) }
  end
end

-- Returns nil and a message for a singular matrix.
function Matrix:solve(rhs)
  local rows, n = Matrix(self), #self
  for i = 1, n do
    table.insert(rows[i], rhs[i])
  end
  for column = 1, n do
    local pivot = column
    for i = column + 1, n do
      if math.abs(rows[i][column]) > math.abs(rows[pivot][column]) then pivot = i end
    end
    if rows[pivot][column] == 0 then return nil, "singular" end
    rows[column], rows[pivot] = rows[pivot], rows[column]
    for i = 1, n do
      local factor = i == column and 0 or rows[i][column] / rows[column][column]
      for j = column, n + 1 do
        rows[i][j] = rows[i][j] - factor * rows[column][j]
      end
    end
  end
  local solution = {}
  for i, row in ipairs(rows) do
    solution[i] = row[n + 1] / row[i]
  end
  return solution
end

return { Vec3 = Vec3, Quaternion = Quaternion, Matrix = Matrix }
