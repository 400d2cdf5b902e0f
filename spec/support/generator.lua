-- Seeded random programs over the features of spec/support/grammar.lua. Each program draws on a
-- random few of them, which gives more kinds of program than using them all every time.
local grammar = require("spec.support.grammar")
local helpers = require("spec.support.helpers")

local generator = {}

local EXPRESSION_DEPTH, BLOCK_DEPTH, LOOP_DEPTH = 2, 3, 2

local function append(list, items) return table.move(items, 1, #items, #list + 1, list) end

-- A context says what code may refer to at one place. Inner ones inherit from outer ones.
local function nested(context, changes) return setmetatable(changes, { __index = context }) end

local function scope(context, changes)
  changes.variables = append({}, context.variables)
  return nested(context, changes)
end

local function declare(context, bindings, assignable)
  for name, kind in bindings:gmatch("([%w_.]+)=(%a+)") do
    table.insert(context.variables, { name = name, kind = kind, assignable = assignable })
  end
  return context
end

---A variable to read may be of a narrower kind; one to assign may not.
local function variables(context, kind, assignable)
  local names = {}
  for _, variable in ipairs(context.variables) do
    local narrower = kind == "num" and (variable.kind == "int" or variable.kind == "float")
    if assignable and variable.assignable and variable.kind == kind
      or not assignable and (variable.kind == kind or narrower) then
      names[#names + 1] = variable.name
    end
  end
  return names
end

local function fits(template, context)
  for sigil, kind in template:gmatch("([&@])(%a+)") do
    if #variables(context, kind, sigil == "@") == 0 then return false end
  end
  if template:find("$return", 1, true) and not context.results then return false end
  local loops = template:find("%f[%w]for ") or template:find("$loop", 1, true) or template:find("goto ")
  local nests = template:find("$block", 1, true) or template:find("$body", 1, true)
  return not (loops and context.loops >= LOOP_DEPTH or nests and context.blocks >= BLOCK_DEPTH)
end

local Program = {}
Program.__index = Program

function Program:choose(templates, context)
  for _ = 1, templates and #templates > 0 and 20 or 0 do
    local template = self.random:pick(templates)
    if fits(template, context) then return template end
  end
  return nil
end

function Program:expression(kind, context)
  local random = self.random
  local inner = nested(context, { depth = context.depth - 1 })
  if kind == "num" and random:chance(0.3) then kind = random:pick({ "int", "float" }) end
  local form = context.depth > 0 and random:chance(0.75) and self:choose(self.forms[kind], context)
  if form then return self:expand(form, inner) end
  local names = variables(context, kind)
  if #names > 0 and random:chance(kind == "bool" and 0.3 or 0.8) then return random:pick(names) end
  if kind == "num" then kind = random:pick({ "int", "float" }) end
  return self:expand(self:choose(self.leaves[kind], context), inner)
end

function Program:statements(context, count)
  local lines = {}
  for i = 1, count do
    self.budget = self.budget - 1
    local limited = self.budget > 0 and context or nested(context, { blocks = BLOCK_DEPTH, loops = LOOP_DEPTH })
    lines[i] = self:expand(self:choose(self.statement_forms, limited) or "", context)
    if context.in_loop and self.random:chance(0.15) then
      lines[i] = lines[i] .. self:expand("\nif $bool then break end", context)
    end
  end
  return table.concat(lines, "\n")
end

function Program:block(context, bindings, changes)
  changes.blocks = context.blocks + 1
  return "do\n" .. self:statements(declare(scope(context, changes), bindings), self.random:integer(1, 3)) .. "\nend"
end

function Program:body(context, bindings, results)
  local inner = scope(context, {
    results = results, in_loop = false, loops = context.loops + 1, blocks = context.blocks + 1,
  })
  declare(inner, bindings, true)
  return self:statements(inner, self.random:integer(1, 3)) .. "\n" .. self:expand("$return", inner)
end

local directives = {
  block = function(self, context, bindings) return self:block(context, bindings, {}) end,
  loop = function(self, context, bindings)
    return self:block(context, bindings, { in_loop = true, loops = context.loops + 1 })
  end,
  body = function(self, context, bindings) return self:body(context, bindings, "$num") end,
  pairbody = function(self, context, bindings) return self:body(context, bindings, "$int, $num") end,
  see = function(self, context, bindings) return self:expression("num", declare(scope(context, {}), bindings)) end,
  let = function(_, context, bindings) return declare(context, bindings, true) and "" end,
  const = function(_, context, bindings) return declare(context, bindings, false) and "" end,
  ["return"] = function(self, context) return "return " .. self:expand(context.results, context) end,
}

function Program:expand(template, context)
  local fresh = {}
  template = template:gsub("%f[%w]V%d", function(placeholder)
    if not fresh[placeholder] then
      self.names = self.names + 1
      fresh[placeholder] = "v" .. self.names
    end
    return fresh[placeholder]
  end)
  -- Bindings go in angle brackets first, so that they can be told from indexing.
  template = template:gsub("%[([%w_.]+=%a[%w_.=,]*)%]", "<%1>")
  return (template:gsub("([$&@])(%a+)(<?[%w_.=,]*>?)", function(sigil, word, rest)
    if sigil ~= "$" then return self.random:pick(variables(context, word, sigil == "@")) .. rest end
    if directives[word] then return directives[word](self, context, rest) .. (rest:find("^<") and "" or rest) end
    return self:expression(word, context) .. rest
  end))
end

---Adds features to the program's grammar, each with the given probability.
function Program:adopt(features, probability)
  for _, name in ipairs(helpers.sorted_keys(features)) do
    local feature = features[name]
    if feature.always or self.random:chance(feature.rare and probability / 2 or probability) then
      if feature.needs then self:use(feature.needs, features[feature.needs]) end
      self:use(name, feature)
    end
  end
end

function Program:use(name, feature)
  if self.features[name] then return end
  self.features[name] = true
  table.insert(self.features, feature)
end

function Program:learn(feature, weight)
  for _ = 1, weight do
    append(self.statement_forms, feature.statements or {})
    for _, part in ipairs({ "leaves", "forms" }) do
      for kind, templates in pairs(feature[part] or {}) do
        self[part][kind] = append(self[part][kind] or {}, templates)
      end
    end
  end
end

-- What is returned of a variable of each kind. A result has one type, so a number's subtype and its
-- exact value as an integer are results of their own.
local function observe_number(text)
  if not helpers.has_integers then return (("(%)"):gsub("%%", text)) end
  return (("math.type(%) == 'integer', math.tointeger(%) or 0, (%) * 1.0"):gsub("%%", text))
end

local observers = {
  int = "%", float = "%", bool = "%", num = observe_number("%%"), opt = "% == nil, " .. observe_number("%% or 0"),
  str = "#%", vec = observe_number("%%.x") .. ", %.y * 1.0", box = "%.item.x * 1.0", wide = "tonumber(%)",
  list = "#%, " .. observe_number("digest(%%)"),
}

local function observations(context)
  local results = {}
  for _, variable in ipairs(context.variables) do
    local observer = variable.assignable and observers[variable.kind]
    if observer then results[#results + 1] = observer:gsub("%%", variable.name) end
  end
  return table.concat(results, ",\n")
end

local function indent(source)
  local lines, level = {}, 0
  local function count(line, words)
    local total = 0
    for word in line:gmatch("[%a_]+") do
      total = total + (words[word] or 0)
    end
    return total
  end
  for line in source:gmatch("%S[^\n]*") do
    local first = line:match("^%a+")
    local closes = first == "end" or first == "until" or first == "else" or first == "elseif"
    lines[#lines + 1] = ("  "):rep(level - (closes and 1 or 0)) .. line:gsub("%s+$", "")
    level = level + count(line, {
      ["do"] = 1, ["if"] = 1, ["function"] = 1, ["repeat"] = 1, ["end"] = -1, ["until"] = -1,
    })
  end
  return table.concat(lines, "\n") .. "\n"
end

---The source of a chunk that returns a function of two floats and two integers. The chunk takes a
---function that turns a table into what the program should index: itself, or an array.
---`level` is "scalar" or "structured".
function generator.program(seed, level)
  local self = setmetatable({
    random = helpers.rng(seed), features = {}, leaves = {}, forms = {}, statement_forms = {}, names = 0, budget = 6,
  }, Program)
  self:adopt(grammar.scalar, level == "scalar" and 0.6 or 0.35)
  local scalar_features = #self.features
  while level == "structured" and #self.features == scalar_features do
    self:adopt(grammar.structured, 0.25)
  end

  -- A feature's setup may use only the features before it.
  local context = { variables = {}, depth = EXPRESSION_DEPTH, blocks = 0, loops = 0 }
  local parts = { "local upload = ..." }
  self:learn(grammar.scalar.core, 1)
  for i, feature in ipairs(self.features) do
    parts[#parts + 1] = self:expand(feature.setup or "", context)
    if not feature.always then self:learn(feature, i > scalar_features and 3 or feature.rare and 1 or 2) end
  end

  parts[#parts + 1] = "return function(x, y, m, n)"
  declare(context, "x=float,y=float,m=int,n=int", true)
  for _, feature in ipairs(self.features) do
    parts[#parts + 1] = self:expand(feature.entry or "", context)
  end
  context.results = observations(context)
  self.budget = self.random:integer(6, 24)
  repeat
    parts[#parts + 1] = self:statements(context, 1)
  until self.budget <= 0
  parts[#parts + 1] = self:expand("@num = &num + $num\n$return\nend", context)
  return indent(table.concat(parts, "\n"))
end

---Runs a program's chunk among globals of its own, and returns its function.
function generator.load(source, upload)
  local globals = setmetatable({}, { __index = _G })
  local chunk = assert(helpers.load(source, "=program", "t", globals))
  if jit then jit.off(chunk, true) end -- the interpreter is the oracle
  return chunk(upload or function(list) return list end)
end

---Four columns of arguments: mostly small values, and some drawn from the lists of edge cases.
function generator.inputs(seed, count)
  local random = helpers.rng(~seed)
  local columns = { {}, {}, {}, {} }
  for i = 1, count do
    local edges = random:pick({ 0, 0.1, 0.6 })
    for k = 1, 2 do
      local float = random:chance(0.3) and random:integer(-12, 12) / 2 or random:float(-8, 8)
      columns[k][i] = random:chance(edges) and random:pick(helpers.edge_floats) or float
      local integer = random:chance(0.15) and random:bits() or random:integer(-9, 20)
      columns[k + 2][i] = random:chance(edges) and random:pick(helpers.edge_integers) or integer
      if not helpers.has_integers then columns[k + 2][i] = tonumber(columns[k + 2][i]) end
    end
  end
  return columns
end

return generator
