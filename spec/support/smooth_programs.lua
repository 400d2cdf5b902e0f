-- Writes seeded random programs that have a derivative, over the square matrices a, b and c and the number s. Each
-- statement is damped, so that central differences stay accurate.
local Writer = require("spec.support.array_programs")
local new_rng = require("spec.support.rng")

local Smooth = setmetatable({}, Writer)
Smooth.__index = Smooth

-- Of the matrices $ and @, and the axis #.
local COMPILED_FORMS = {
  "$:transpose()", "$:roll(-1, #)", "$:copy()", "$:flip(#)", "$:triu()", "($:matmul(@) / n)",
  "($ - @:max(#, { keepdims = true }))", "($ * @:mean(#, { keepdims = true }))", "($ + @:var(#))",
  "($ * gpu.rand({ n, n }))", "$:map(function(v, w) return v > s and v * w or math.sin(v + s) end, @)",
  "gpu.where($:gt(0.1), @, s)", "$:reshape({ n * n }):roll(3):reshape({ n, n })",
    "gpu.concat({ $, @ })[{ { 3, n + 2 } }]",
  "$:stencil(function(at) return at(0, 1) * at(-1, 0) - at(0, 0) end, { boundary = 'reflect' })",
  "$:stencil(function(at, w) return at(1, 1) * w + s end, { boundary = 'periodic' }, @)",
  "(function(m) return gpu.generate({ n, n }, function(i, j) return m[j][i * j % n + 1] * m[1][2] end) end)($)",
  "$:take(gpu.arange(1, n) * 2 % n + 1, #)", "gpu.checkpoint(function(p, q) return gpu.tanh(p * q) * s end)($, @)",
}

local HOST_FORMS = {
  "$:sort(#)", "($:cumsum(#) / n)", "gpu.cos($):cumprod(#)", "($ * gpu.cos(@):prod(#))", "($ - @:median(#))",
  "gpu.real(fft.fft($) * fft.fft(@)) / n ^ 2", "linalg.solve(gpu.sin($) + 2 * n * gpu.eye(n), @)",
  "$:scan(function(p, q) return 0.5 * p + math.sin(q * s) end, 0.0, #)", "gpu.einsum('ij,kj->ik', $, @) / n",
  "$:map(function(v) while v < 1 do v = v + 0.7 + 0.1 * math.sin(v * s) end return v end)",
}

function Smooth:number(depth)
  return self:one_of({
    "2", "-0.7", "s", "settings.offset",
    function() return ("%s:get(%s, %s)"):format(self:name(), self:index(), self:index()) end,
    function()
      local method = self.rng:pick({ "mean", "max", "min", "sum() / n ^ 2 + a:std" })
      return depth > 0 and ("math.sin(%s:%s())"):format(self:array(self:shape(), depth - 1), method) or "s"
    end,
  })
end

function Smooth:whole(depth)
  if depth == 0 then return self:name() end
  if self.rng:chance(0.2) then return self:array(nil, depth) end
  local form = self.rng:pick(self.uses_host and self.rng:chance(0.5) and HOST_FORMS or COMPILED_FORMS)
  local parts = { ["$"] = self:whole(depth - 1), ["@"] = self:whole(0), ["#"] = self.rng:integer(1, 2) }
  return "(" .. form:gsub("[$@#]", parts) .. ")"
end

function Smooth:combination()
  return self.rng:pick({ "(%s + %s)", "(%s - %s)", "(%s * %s)", "gpu.hypot(%s + 5, %s)" })
end

function Smooth:loop(depth)
  if self.uses_host then return Writer.loop(self, depth) end
  local counter = "i" .. #self.counters
  table.insert(self.counters, counter)
  local body = self:block(depth - 1)
  table.remove(self.counters)
  if self.rng:chance(0.3) then
    body = ("a, b, c, s = gpu.checkpoint(function(a, b, c, s)\n%s\nreturn a, b, c, s end)(a, b, c, s)"):format(body)
  end
  local outer = self.counters[#self.counters] or "5"
  local range = self.rng:pick({ "1, 2", "1, 9", "1, trips", "trips, 2, -3", ("3, math.min(%s, 7)"):format(outer) })
  return ("for %s = %s do\n%s\nend"):format(counter, range, body)
end

function Smooth:statement(depth)
  local function assignment()
    local shape = self:shape()
    return ("%s = gpu.sin(0.4 * %s + 0.3)"):format(self:view(self:name(), shape), self:array(shape, 2))
  end
  local function binding() return ("%s = gpu.sin(0.4 * %s + 0.2)"):format(self:name(), self:whole(2)) end
  local function loop() return depth > 0 and self:loop(depth) or self:statement(0) end
  local function element()
    return ("%s:set(%s, %s, 0.3 * %s)"):format(self:name(), self:index(), self:index(), self:number(1))
  end
  local function masked() return ("%s[%s:gt(0.35)] = s"):format(self:name(), self:whole(1)) end
  local writing, renaming = self.writes and assignment or binding, self.renames and binding or assignment
  return self:one_of({
    writing, writing, renaming, renaming, loop, loop, self.writes and element or binding,
      self.writes and masked or binding,
    self.renames and self.rng:pick({ "a, b = b, a", "b, c, a = a, b, c", "c = a" }) or assignment,
    function() return ("s = 0.5 * math.cos(%s)"):format(self:number(2)) end,
    function()
      if depth == 0 then return renaming() end
      return ("if %s > 0.21 then\n%s\nelse\n%s\nend"):format(self:number(1), self:block(depth - 1), self:block(0))
    end,
  })
end

---The chunk takes gpufunc and a table of settings, and returns a function of a nest and a number of trips.
function Smooth.program(seed, side)
  local writer = setmetatable({ rng = new_rng(seed), side = side, counters = {}, uses_host = seed % 5 == 0,
    writes = seed % 3 ~= 0, renames = seed % 3 ~= 1 }, Smooth)
  return ([[
local gpu, settings = ...
local fft, linalg = require("gpufunc.fft"), require("gpufunc.linalg")
return function(x, trips)
local n, s, a, b, c = #x.a, x.s, x.a:copy(), x.b * 1, gpu.sin(x.c)
%s
%s
return ((a * x.b):sum() + (b * b):sum() + (c * x.a):sum()) / n + s
end]]):format(writer:block(1), writer:loop(2))
end

return Smooth
