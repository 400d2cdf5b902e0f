-- Random formulas in x and y. peers/gpu.py draws them by the same rules.
local formulas = {}

local BINARY, UNARY = { "+", "-", "*", "*", "+", "/" }, { "sin", "cos", "abs" }

---@param operations integer
---@return string
function formulas.draw(operations)
  if operations == 0 then return ({ "x", "y", ("%.3f"):format(0.5 + math.random()) })[math.random(3)] end
  if math.random(5) == 1 then return UNARY[math.random(#UNARY)] .. "(" .. formulas.draw(operations - 1) .. ")" end
  local left = math.random(0, operations - 1)
  return ("(%s %s %s)"):format(formulas.draw(left), BINARY[math.random(#BINARY)], formulas.draw(operations - 1 - left))
end

---Seconds for each new formula of 20 operations, from its text to its score.
---@param count integer
---@param score fun(text: string): number
---@param now fun(): number
---@return number
function formulas.time(count, score, now)
  local texts = {}
  for i = 1, count do texts[i] = formulas.draw(20) end
  local start = now()
  for _, text in ipairs(texts) do score(text) end
  return (now() - start) / count
end

return formulas
