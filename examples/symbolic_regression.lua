-- Symbolic regression: recovers Newton's law of gravitation from noisy measurements, by evolving formulas. Each
-- candidate is a new string, which is interpreted on the device, so none waits for a compiler.
--   lua5.4 examples/symbolic_regression.lua [hundreds of measurements]
local gpu = require("gpufunc")

local count = 100 * math.floor(tonumber(arg[1] or 100))
local G, NOISE = 6.674, 0.01 -- in units of 10^-11
local POPULATION, MAX_GENERATIONS, MAX_SIZE, COST_OF_A_NODE = 200, 100, 15, 0.02
local OPERATORS, FUNCTIONS, VARIABLES = { "+", "-", "*", "/" }, { "sqrt", "exp", "sin" }, { "m1", "m2", "r" }

math.randomseed(1)
gpu.seed(1)
local m1, m2, r = (1 + 4 * gpu.rand(count)):eval(), (1 + 4 * gpu.rand(count)):eval(), (1 + 2 * gpu.rand(count)):eval()
local force = (G * m1 * m2 / r ^ 2 * (1 + NOISE * gpu.randn(count))):eval()

---A variable, a function of one formula, or an operator on two.
---@alias Formula { name: string, [integer]: Formula }

---@param list any[]
---@return any
local function pick(list) return list[math.random(#list)] end

---@param depth integer
---@return Formula
local function random_formula(depth)
  if depth == 0 or math.random() < 0.3 then return { name = pick(VARIABLES) } end
  if math.random() < 0.15 then return { name = pick(FUNCTIONS), random_formula(depth - 1) } end
  return { name = pick(OPERATORS), random_formula(depth - 1), random_formula(depth - 1) }
end

---@param formula Formula
---@return string text
---@return integer size
local function write(formula)
  if #formula == 0 then return formula.name, 1 end
  local left, left_size = write(formula[1])
  if #formula == 1 then return formula.name .. "(" .. left .. ")", left_size + 1 end
  local right, right_size = write(formula[2])
  return "(" .. left .. " " .. formula.name .. " " .. right .. ")", left_size + right_size + 1
end

---@param formula Formula
---@return Formula
local function random_part(formula)
  return #formula > 0 and math.random() < 0.6 and random_part(pick(formula)) or formula
end

---@param formula Formula
---@param part Formula
---@return Formula a copy, with the part in a random place
local function graft(formula, part)
  if #formula == 0 or math.random() < 0.3 then
    return math.random() < 0.5 and part or { name = pick(OPERATORS), formula, part }
  end
  local copy, side = { name = formula.name, formula[1], formula[2] }, math.random(#formula)
  copy[side] = graft(formula[side], part)
  return copy
end

---@class Candidate
---@field formula Formula
---@field text string
---@field factor number the constant that fits best
---@field spread number the relative error that is left
---@field cost number

---@type table<string, Candidate>
local scored, scored_count = {}, 0

---The right formula differs from the force by a constant factor.
---@param formula Formula
---@return Candidate
local function score(formula)
  local text, size = write(formula)
  if not scored[text] then
    local ratio = gpu.map(gpu.func("force, m1, m2, r", "force / " .. text), force, m1, m2, r)
    local factor = ratio:mean() --[[@as number]]
    local spread = math.abs(ratio:std() / factor)
    ratio:free()
    local cost = spread < math.huge and size <= MAX_SIZE and math.log(spread) + COST_OF_A_NODE * size or math.huge
    scored[text], scored_count = { formula = formula, text = text, factor = factor, spread = spread, cost = cost },
      scored_count + 1
  end
  return scored[text]
end

local start, population = gpu.clock(), {}
for i = 1, POPULATION do population[i] = score(random_formula(3)) end

---@return Formula
local function tournament() return population[math.min(math.random(POPULATION), math.random(POPULATION))].formula end

for generation = 1, MAX_GENERATIONS do
  table.sort(population, function(a, b) return a.cost < b.cost or a.cost == b.cost and a.text < b.text end)
  print(("generation %d: %s, within %.1f%%"):format(generation, population[1].text, 100 * population[1].spread))
  if population[1].spread < 1.2 * NOISE then break end
  local children = { population[1] }
  for i = 2, POPULATION do
    children[i] = score(graft(tournament(), math.random() < 0.5 and random_part(tournament()) or random_formula(1)))
  end
  population = children
end

local best = population[1]
print(("force = %.3f * %s"):format(best.factor, best.text))
print(("%d formulas on %d points in %.2f s, on %s"):format(scored_count, count, gpu.clock() - start, gpu.device()))
local predicted = best.factor * gpu.func("m1, m2, r", best.text)(300, 70, 20)
assert(math.abs(predicted / (G * 300 * 70 / 20 ^ 2) - 1) < 0.01, "the law does not hold far from the data")
