-- A seeded generator (SplitMix64), so that a spec's data is the same on every run and every Lua.
local Rng = {}
Rng.__index = Rng

---64 random bits.
function Rng:bits()
  self.state = self.state + 0x9E3779B97F4A7C15
  local z = self.state
  z = (z ~ (z >> 30)) * 0xBF58476D1CE4E5B9
  z = (z ~ (z >> 27)) * 0x94D049BB133111EB
  return z ~ (z >> 31)
end

---An integer from `lo` to `hi`, inclusive.
function Rng:integer(lo, hi) return math.tointeger(lo + (self:bits() >> 1) % (hi - lo + 1)) end

---A float from `lo` up to `hi`; from 0 up to 1 by default.
function Rng:float(lo, hi)
  local unit = (self:bits() >> 11) * 2.0 ^ -53
  return lo and lo + (hi - lo) * unit or unit
end

function Rng:chance(probability) return self:float() < probability end

function Rng:pick(list) return list[self:integer(1, #list)] end

local function list_of(draw)
  return function(self, count, lo, hi)
    local list = {}
    for i = 1, count do
      list[i] = draw(self, lo, hi)
    end
    return list
  end
end

---Lists: `rng:floats(count, lo, hi)` and `rng:integers(count, lo, hi)`.
Rng.floats, Rng.integers = list_of(Rng.float), list_of(Rng.integer)

return function(seed) return setmetatable({ state = seed }, Rng) end
