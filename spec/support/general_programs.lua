-- Random programs of strings, pcall, coroutines and large tables. Each is a chunk that returns a function of one
-- integer.
local new_rng = require("spec.support.rng")

-- A capital in angle brackets stands for a random expansion: a Number, a String, a Key or a Block.
local GRAMMAR = {
  N = {
    leaves = { "n", "a", "b", "3", "17", "#s", "#list", "1000" },
    "(<N> + <N>)", "(<N> * <N> % 9973)", "(list[<N> % 3] + 1)", "#(<S>)",
    jit and "math.floor(<N> / (<N> % 5 + 1))" or "(<N> // (<N> % 5 + 1))",
    jit and "bit.bxor(<N>, <N>)" or "(<N> ~ <N>)",
    "((<S>):byte(<N> % 4) or 0)",
    "((<S>):find(<S>, 1, true) or -1)", "(tonumber((<S>):match('%d%d?%d?')) or 7)", "(map[<K>] or <N>)",
    "(list[<N> % 50] or 1)", "select('#', table.unpack(list, 1, <N> % 40))",
      "(pcall(function() return <N> end) and 1 or 2)",
    "step()", "depth(<N> % 700)", "select(2, (<S>):gsub('%d', '%0%0'))",
  },
  S = {
    leaves = { "s", "t", "'lorem ipsum dolor sit'", "'x=1, y=22'", "''" },
    "(<S> .. <N>)", "(<S> .. <S>):sub(1, 300)", "(<S>):sub(<N> % 9, -(<N> % 4))", "(<S>):upper()", "(<S>):reverse()",
    "('%5d|%-8s|%.3f'):format(<N>, (<S>):sub(1, 20), <N> / 7)", "tostring(<N> / 8)", "(<S>):rep(<N> % 3, ',')",
    "((<S>):gsub('%a+', string.len))", "table.concat(list, ' ', 1, math.min(#list, <N> % 9))",
    "tostring(select(2, pcall(error, <S>)))", "((<S>):match('(%w+)%W') or 'none')",
  },
  K = { leaves = { "a", "s", "true", "0.5" }, "<N>", "<S>", "<N> / 4", "list" },
  B = {
    leaves = { "a = <N>", "b = <N>", "s = <S>", "t = <S>", "map[<K>] = <N>", "map[<K>] = nil",
      "list[#list + 1] = <N>" },
    "<B>; <B>", "<B>; <B>; <B>", "if <N> % 2 == 0 then <B> else <B> end", "for i = 1, <N> % 4 do a = a + i; <B> end",
    "for i = 1, <N> % 3000 do list[#list + 1], map[i * 7919 % 5003 .. t:sub(1, 9)] = i % 89, i end",
    "for _ = 1, <N> % 200 do table.remove(list) end", "table.sort(list)", "table.insert(list, 1, <N>)",
    "do local ok, problem = pcall(function() <B>; if <N> % 3 == 0 then error(<S>) end; <B> end) "
      .. "t = ok and t or problem end",
    "do local ok, problem = pcall(function() <B>; error({ <N> }) end) b = ok or problem[1] or #problem end",
    "for v in coroutine.wrap(function() <B>; coroutine.yield(<N>); <B>; coroutine.yield(<N>) end) "
      .. "do b = b + v; <B> end",
    "for word in (<S>):gmatch('%w+') do map[word] = (map[word] or 0) + 1 end",
    "do local kept = <N>; local old = step; "
      .. "step = function() kept = kept + 1 return kept % 2 == 0 and kept or old() end end",
  },
}

local TEMPLATE = [[
local function depth(k) return k == 0 and 0 or 1 + depth(k - 1) end
return function(n)
  local a, b, s, t, list, map = n % 13, n // 3, "n" .. n, "", { n }, {}
  local step = coroutine.wrap(function() for i = 1, math.huge do coroutine.yield(i * n % 101) end end)
  <B>
  <B>
  <B>
  <B>
  local count, sum = 0, 0
  for _, value in pairs(map) do count, sum = count + 1, sum + value end
  return a, b, s, t, #list, list[#list // 2], count, sum, step()
end]]

return function(seed)
  local rng = new_rng(seed)
  local function expand(text, depth)
    return (text:gsub("<(%u)>", function(symbol)
      local rules = GRAMMAR[symbol]
      return expand(rng:pick((depth > 4 or rng:chance(depth / 7)) and rules.leaves or rules), depth + 1)
    end))
  end
  return expand(TEMPLATE, 0)
end
