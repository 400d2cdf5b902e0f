-- Writes seeded random programs over the square matrices a, b and c, and a table `state`. They slice,
-- alias, assign, loop, branch, draw and sometimes fail. Their numbers stay small and whole, so that
-- the order of a sum cannot change a branch.
local new_rng = require("spec.support.rng")

local Writer = {}
Writer.__index = Writer

function Writer:one_of(choices)
  local choice = self.rng:pick(choices)
  return type(choice) == "function" and choice() or choice
end

function Writer:name() return self.rng:pick({ "a", "b", "c" }) end

function Writer:index()
  if #self.counters > 0 and self.rng:chance(0.6) then return self.rng:pick(self.counters) .. " % n + 1" end
  return tostring(self.rng:integer(1, self.side))
end

---`length` is a number, or the name of a counter from which a length follows at run time.
function Writer:range(length)
  if type(length) == "string" then
    return (self.rng:pick({ "{ 1, $ % n + 1 }", "{ n - $ % n, n }" }):gsub("%$", length))
  end
  local step = 2 * length <= self.side and self.rng:chance(0.3) and 2 or 1
  local first = self.rng:integer(1, self.side - (length - 1) * step)
  local last = first + (length - 1) * step
  if self.rng:chance(0.2) then first, last, step = last, first, -step end
  return ("{ %d, %d, %d }"):format(first, last, step)
end

function Writer:shape()
  local function length()
    if #self.counters > 0 and self.rng:chance(0.25) then return self.rng:pick(self.counters) end
    return self.rng:integer(math.max(1, self.side - 4), self.side)
  end
  return self.rng:chance(0.3) and { length() } or { length(), length() }
end

function Writer:view(source, shape)
  if #shape == 2 then return ("%s[{ %s, %s }]"):format(source, self:range(shape[1]), self:range(shape[2])) end
  local parts = { self:range(shape[1]), self:index() }
  local first = self.rng:integer(1, 2)
  return ("%s[{ %s, %s }]"):format(source, parts[first], parts[3 - first])
end

function Writer:number(depth)
  return self:one_of({
    "2", "-3.0", "s", "state.total", "settings.offset",
    function() return ("%s:get(%s, %s)"):format(self:name(), self:index(), self:index()) end,
    function()
      local method = self.rng:pick({ "sum", "max", "min", "argmax" })
      return depth > 0 and ("(%s:%s() %% 7)"):format(self:array(self:shape(), depth - 1), method) or "1"
    end,
  })
end

function Writer:whole(depth)
  if depth == 0 then return self:name() end
  return self:one_of({
    function() return self:array(nil, depth) end,
    function() return self:whole(depth - 1) .. ":transpose()" end,
    function()
      return ("%s:roll(%d, %d)"):format(self:whole(depth - 1), self.rng:integer(-2, 2), self.rng:integer(1, 2))
    end,
    function() return self:whole(depth - 1) .. ":copy()" end,
    function() return ("(%s:matmul(%s) %% 5)"):format(self:whole(0), self:whole(depth - 1)) end,
    function()
      local method = self.rng:pick({ "sum", "max", "argmin" })
      return ("(%s - %s:%s(%d, { keepdims = true }) %% 5)"):format(self:whole(0), self:whole(depth - 1), method,
        self.rng:integer(1, 2))
    end,
    function() return ("(%s + gpu.randint(0, 3, { n, n }))"):format(self:whole(depth - 1)) end,
    function() return self:whole(depth - 1) .. ":map(function(v) return v > s and v - s or v + 1 end)" end,
  })
end

function Writer:combination()
  return self.rng:pick({ "(%s + %s)", "(%s - %s)", "(%s * %s %% 11)", "gpu.maximum(%s, %s)" })
end

---An expression of that shape, or with none, of a whole matrix's.
function Writer:array(shape, depth)
  if depth == 0 or self.rng:chance(0.2) then
    local source = self:whole(self.rng:chance(0.3) and math.max(depth - 1, 0) or 0)
    return shape and self:view(source, shape) or source
  end
  local left = self:array(shape, depth - 1)
  local right = self:one_of({
    function() return self:array(shape, depth - 1) end,
    function() return shape and self:array(shape, depth - 1) or self:whole(depth - 1) end,
    function() return self:number(depth - 1) end,
    function() return self:view(self:name(), { shape and shape[#shape] or self.side }) end,
  })
  return self:combination():format(left, right)
end

function Writer:loop(depth)
  local counter, trips = "i" .. #self.counters, self.rng:pick({ "2", "3", "9", "trips" })
  table.insert(self.counters, counter)
  local body = self:block(depth - 1)
  if self.rng:chance(0.3) then body = ("%s\nif %s > 5 then break end"):format(body, self:number(1)) end
  table.remove(self.counters)
  return (self.rng:pick({ "for $ = 1, # do\n@\nend", "do local $ = 0\nwhile $ < # do $ = $ + 1\n@\nend end" })
    :gsub("[$#@]", { ["$"] = counter, ["#"] = trips, ["@"] = body }))
end

function Writer:statement(depth)
  local function assignment()
    local shape = self:shape()
    return ("%s = %s %% 13"):format(self:view(self:name(), shape), self:array(shape, 2))
  end
  local function binding() return ("%s = %s %% 13"):format(self:name(), self:whole(2)) end
  local function loop() return depth > 0 and self:loop(depth) or assignment() end
  return self:one_of({
    assignment, assignment, assignment, binding, binding, loop, loop, loop,
    "a, b = b, a", "b, c, a = a, b, c", "c = a", "state.kept = b",
    function() return ("s = %s %% 5 + 0.0"):format(self:number(2)) end,
    function() return ("state.total = (state.total + %s) %% 9"):format(self:number(1)) end,
    function() return ("%s:set(%s, %s, %s)"):format(self:name(), self:index(), self:index(), self:number(1)) end,
    function() return ("%s[%s:gt(%s)] = s"):format(self:name(), self:whole(1), self:number(0)) end,
    function()
      return ("do local m = %s:gt(4)\n%s[m] = (%s[m] + %s[m] * 2) %% 13\ns = %s[m]:sum() %% 5 + 0.0 end")
        :format(self:whole(1), self:name(), self:whole(1), self:name(), self:name())
    end,
    function() return ("state.log[#state.log + 1] = %s + 0.0"):format(self:number(1)) end,
    function()
      if depth == 0 then return binding() end
      return ("if %s > 2 then\n%s\nelse\n%s\nend"):format(self:number(1), self:block(depth - 1), self:block(0))
    end,
    function()
      return self:one_of({ 'if s == 4 then error("four") end', "s = a:get(1, n + 1 - s // 1 % 3)",
        "if s > 2 then os.time() end", "b = b:sort()", assignment, assignment })
    end,
  })
end

function Writer:block(depth)
  local lines = {}
  for i = 1, self.rng:integer(1, 2 + depth) do
    lines[i] = self:statement(depth)
  end
  return table.concat(lines, "\n")
end

---The chunk takes gpufunc and a table of settings, and returns the function.
function Writer.program(seed, side)
  local writer = setmetatable({ rng = new_rng(seed), side = side, counters = {} }, Writer)
  return ("local gpu, settings = ...\nreturn function(a, b, c, state, trips)\nlocal n, s = #a, 1.0\n%s\n%s\n%s\nend")
    :format(writer:block(1), writer:loop(2), "return a, b, c + s")
end

return Writer
