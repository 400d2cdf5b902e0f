-- Random functions that build and rewire lists, records and trees as their arguments decide.
local new_rng = require("spec.support.rng")

local STATEMENTS = {
  "$n = { value = $x, next = $n }",
  "$n = setmetatable({ value = $x, next = $n, name = $s }, Node)",
  "$n = $n.next or $n",
  "$n.value = $n.value % 1000 + $x",
  "$n.next = $c and $n or nil",
  "$n.name = $c and $s or nil",
  "$n.flag = $c",
  "p, q, r = $n, $n, $n",
  "table.insert($l, $n)",
  "do local list = $l; list[#list + 1] = { value = $x } end",
  "table.insert($l, 1, { value = $x, next = $n })",
  "$n = table.remove($l) or $n",
  "$n = $l[$i % 5] or $n",
  "$n = copy($n)",
  "$l = $c and $l or { $n }",
  "$n.items = $n.items or {}; do local items = $n.items or {}; items[#items + 1] = $x end",
  "for _, node in ipairs($l) do sum = sum + node.value end",
  "for _, item in ipairs($n.items or NONE) do sum = sum + item end",
  "sum = sum + twice($n)",
  "sum = sum + walk($n, 4)",
  "sum = sum + ($n == $n and 1 or 2) + ($n.name == $s and 4 or 0) + ($n.flag and 8 or 0)",
  "for key in pairs($n) do sum = sum + (key == 'next' and 3 or 1) end",
  "do local seen = { [$n] = 1 }; seen[$n] = 2; sum = sum + (seen[$n] or 5) end",
}

local HOLES = {
  n = { "p", "q", "r" },
  l = { "left", "right" },
  i = { "a", "b", "(a + b)", "(b >> 2)" },
  x = { "a", "0.5", "(b % 7)", "(a * 0.25)", "(sum % 64)" },
  s = { "'red'", "'green'" },
  c = { "(a % 2 == 0)", "(b > 7)", "(sum % 3 < 1)", "(p.value > q.value)", "(#left > 1)" },
}

local START = [[
local Node, NONE = {}, {}
Node.__index = Node
function Node:twice() return 2 * self.value end
local function twice(node) return node.twice and node:twice() or 1 end
local function walk(node, depth) return node and depth > 0 and node.value + walk(node.next, depth - 1) or 0 end
local function copy(node) return { value = node.value, next = node.next } end
return function(a, b)
local p, q, r = { value = a }, { value = b }, setmetatable({ value = 1 }, Node)
local left, right, sum = {}, { p }, 0
]]

local FINISH = [[
return sum + 0.0, walk(p, 6) + 0.0, walk(q, 2) + 0.0, #left, #right
end
]]

---The source of a chunk that returns a function of two small integers.
return function(seed)
  local rng = new_rng(seed)
  local function fill(text)
    return (text:gsub("%$(%a)", function(hole) return rng:pick(HOLES[hole]) end))
  end
  local function block(depth)
    local lines = {}
    for i = 1, rng:integer(2, 4) do
      local kind = depth < 2 and rng:integer(1, depth == 0 and 3 or 6) or 0
      if kind == 1 then
        lines[i] = fill("for _ = 1, $i % 5 do\n") .. block(depth + 1) .. "end\n"
      elseif kind == 2 then
        lines[i] = fill("if $c then\n") .. block(depth + 1) .. "else\n" .. block(depth + 1) .. "end\n"
      else
        lines[i] = fill(rng:pick(STATEMENTS)) .. ";\n"
      end
    end
    return table.concat(lines)
  end
  return START .. block(0) .. fill("for _ = 1, $i % 6 do\n") .. block(1) .. "end\n" .. block(1) .. FINISH
end
