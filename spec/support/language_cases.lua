-- Pure functions that stretch the language: a list of { name =, fn =, inputs = }. Most are general code.

local cases = {}

local function case(name, inputs, fn)
  cases[#cases + 1] = { name = name, fn = fn, inputs = inputs }
end

---------------------------------------------------------------------------------------------------
-- Strings that data builds

case("string.slice", { 1, 3, 6 }, function(n) return #("willow"):sub(1, n) end)

case("string.one_char_slice", { 2, 4, 6 }, function(n)
  return ("willow"):sub(n - 1, n - 1) == "l" and 1 or 0
end)

case("string.from_bytes", { 65, 66, 200 }, function(n) return string.char(n, 10):byte(1) end)

case("string.digits", { 5, 50, 500 }, function(n) return #tostring(n) end)

case("string.append_in_loop", { 5, 57, 500 }, function(n)
  local s = ""
  while n >= 10 do s, n = s .. "t", n - 10 end
  while n >= 1 do s, n = s .. "u", n - 1 end
  return #s
end)

local function checksum(text)
  local sum = #text
  for i = 1, #text do sum = (sum * 131 + text:byte(i)) % 1000000007 end
  return sum
end

case("string.format", { -12, 0, 7, 123456 }, function(n)
  return checksum(string.format("%d %s %5.2f", n, n % 2 == 0 and "even" or "odd", n / 8))
end)

case("string.tostring_of_float", { 0.1, -2.5, 3.0, 1 / 3, 1e15, 1e100 }, function(x) return checksum(tostring(x)) end)

case("string.pack #integers", { -2, 258, 70000 }, function(n)
  local bytes = string.pack("<i4>d", n, n / 4)
  return checksum(bytes) + string.unpack("<I2", bytes)
end)

case("string.find", { 7, 1205, 990011 }, function(n)
  local first, last, zeros = ("id=" .. n .. ";"):find("[1-9](0+)")
  return first and 100 * first + 10 * last + #zeros or 0
end)

case("string.gsub", { 7, 1205, 990011 }, function(n)
  local text, count = tostring(n):gsub("(%d)(%d)", "%2-%1")
  return checksum(text) + count
end)

case("string.gmatch", { 7, 1205, 990011 }, function(n)
  local sum = 0
  for key, value in ("a=" .. n .. ", bcd=" .. n % 97):gmatch("(%a+)=(%d+)") do sum = sum + #key * tonumber(value) end
  return sum
end)

case("string.table_concat", { 0, 3, 12 }, function(n)
  local squares = {}
  for i = 1, n do squares[i] = i * i end
  return checksum(table.concat(squares, ", "))
end)

case("string.keys", { 1, 5, 40 }, function(n)
  local visits, distinct = {}, 0
  for i = 1, n do
    local key = i % 3 .. ":" .. i % 4
    if not visits[key] then distinct = distinct + 1 end
    visits[key] = (visits[key] or 0) + 1
  end
  return 100 * distinct + visits["1:1"]
end)

---------------------------------------------------------------------------------------------------
-- Tables whose shape data decides

case("table.positional_tree", { 0, 2, 4 }, function(n)
  local function grow(d) return d == 0 and { 1 } or { d, grow(d - 1), grow(d - 1) } end
  local function total(t) return t[2] and t[1] + total(t[2]) + total(t[3]) or t[1] end
  return total(grow(n))
end)

case("table.grid_or_literal", { 1, 3, 5 }, function(n)
  local a, b = {}, {}
  for i = 1, n do a[i] = {}; for j = 1, n do a[i][j] = i + j end end
  if type(a[1]) ~= "table" then a = { { a[1] }, { a[2] } } end -- never taken
  local function duplicate(v)
    if type(v) ~= "table" then return v end
    local c = {}
    for i, w in ipairs(v) do c[i] = w end
    return c
  end
  for i = 1, #a[1] do b[i] = {}; for j = 1, #a do b[i][j] = duplicate(a[i][j]) end end
  return b[n][n]
end)

local function push(buffer, item)
  if not buffer.slots then
    buffer.slots = { room = 4 }
  elseif buffer.used == buffer.slots.room then
    local wider = { room = buffer.used * 2 }
    for i = 1, buffer.used do wider[i] = buffer.slots[i] end
    buffer.slots = wider
  end
  buffer.used = buffer.used + 1
  buffer.slots[buffer.used] = item
end

case("table.object_graph", { 1, 2, 4 }, function(n) -- a part that constants build, extended by data
  local nodes = {}
  local function node(k)
    if not nodes[k] then nodes[k] = { ins = { used = 0 }, outs = { used = 0 } } end
    return nodes[k]
  end
  local function link(a, b) a, b = node(a), node(b); push(a.outs, b); push(b.ins, a) end
  local function fork(k) link(k, k + 1); link(k, k + 2); link(k + 1, k + 3); link(k + 2, k + 3); return k + 3 end
  local k = fork(fork(1))
  for _ = 1, n do k = fork(k) end
  return nodes[k].ins.used + #nodes
end)

---------------------------------------------------------------------------------------------------
-- Large programs

local parts = { "return function(n) local s = 0" }
for i = 1, 120 do
  parts[i + 1] = ([[
    do
      local function f(d) if d == 0 then return %d end return f(d - 1) * 2 %% 97 end
      s = s + f(n)
    end]]):format(i)
end
parts[#parts + 1] = "return s end"
case("large.many_recursions", { 1, 2, 5 }, assert(load(table.concat(parts, "\n"), "=generated"))())

case("large.lists_of_closures", { 1, 2, 3 }, function(n) -- should compile in seconds
  local function boxes(count)
    local list = {}
    for i = 1, count + 9 do
      local held = i
      list[i] = { put = function(v) held = v end, get = function() return held end }
      if i == count + 2 then break end
    end
    return list
  end
  local function use(list)
    list[n].put(10); list[n + 1].put("x"); list[n + 2].put(2.5)
    return list[n].get() + #list[n + 1].get() + list[n + 2].get()
  end
  return use(boxes(n)) + use(boxes(n + 1)) + use(boxes(n + 2)) + use(boxes(n + 3))
end)

---------------------------------------------------------------------------------------------------
-- Recursion

case("recursion.new_closures", { 0, 3, 6 }, function(n)
  local function make(self)
    local function again(k) return self(self)(k) end
    return function(k) return k == 0 and 0 or k + again(k - 1) end
  end
  return make(make)(n)
end)

case("recursion.growing_results", { 0, 3, 6 }, function(n)
  local function down(k) if k > 0 then return k, down(k - 1) end end
  return select("#", down(n))
end)

---------------------------------------------------------------------------------------------------
-- State that outlives a call but changes no answer

local known = {}
local function ways(k)
  if not known[k] then known[k] = k < 3 and k or ways(k - 1) + ways(k - 2) end
  return known[k]
end

case("state.memo_table", { 1, 10, 30 }, function(n) return ways(n) end)
local cells, dirty = { { mark = 0 }, { mark = 0 }, { mark = 0 } }, {}
case("state.cleaned_on_next_call", { 1, 2, 3 }, function(n)
  for cell in pairs(dirty) do cell.mark = 0 end
  dirty = {}
  cells[n].mark, dirty[cells[n]] = n, true
  return cells[1].mark + cells[2].mark * 10 + cells[3].mark * 100
end)

---------------------------------------------------------------------------------------------------
-- Coroutines

case("coroutine.iterator", { 1, 4, 9 }, function(n)
  local sum = 0
  for v in coroutine.wrap(function() for i = 1, n do coroutine.yield(i * i) end end) do sum = sum + v end
  return sum
end)

case("coroutine.values_both_ways", { 0, 3, 8 }, function(n)
  local account = coroutine.create(function(balance, limit)
    while balance < limit do
      local deposit, fee = coroutine.yield(balance, limit - balance)
      balance = balance + deposit - fee
    end
    return balance, 0
  end)
  local _, balance, missing = coroutine.resume(account, 1, 10 * n)
  local turns = 0
  while coroutine.status(account) == "suspended" do
    turns = turns + 1
    _, balance, missing = coroutine.resume(account, missing // 2 + 2, turns % 2)
  end
  local resumed = coroutine.resume(account) -- it is dead by now
  return 1000 * balance + 10 * turns + (resumed and 1 or 0)
end)

---------------------------------------------------------------------------------------------------
-- Errors that are caught

case("pcall.string_error", { -3, 0, 4, 250 }, function(n)
  local ok, result = pcall(function()
    if n < 0 then error("negative", 0) end
    if n > 100 then error("too large: " .. n, 0) end
    return 100 // n -- fails for 0
  end)
  if ok then return result end
  return result == "negative" and -1 or result:find("^too large") and -#result or -2
end)

case("pcall.table_error", { 1, 6, 30 }, function(n)
  local spent = 0
  local function spend(amount)
    if spent + amount > 20 then error({ code = 7, over = spent + amount - 20 }) end
    spent = spent + amount
  end
  local ok, problem = pcall(function() for i = 1, n do spend(i) end end)
  return ok and spent or 1000 * problem.code + 100 * problem.over + spent
end)

---------------------------------------------------------------------------------------------------
-- Modules

package.preload["cases.late"] = function() return { scale = 3 } end
case("require.not_yet_loaded", { 1, 2, 3 }, function(n) return n * require("cases.late").scale end)

---------------------------------------------------------------------------------------------------
-- Large and sparse tables

case("size.long_list", { 10, 1000, 5000 }, function(n)
  local t = {}
  for i = 1, n do t[i] = i % 7 end
  return t[n // 2] + #t
end)

case("size.sparse_keys", { 1, 2, 3 }, function(n) -- three entries at most
  local seen, count = {}, 0
  for i = 1, n do seen[i * 5000 - 7000] = true end
  for _ in pairs(seen) do count = count + 1 end
  return count
end)

case("size.many_live_tables", { 10, 100, 2000 }, function(n)
  local chain, sum = nil, 0
  for i = 1, n do chain = { value = i, rest = chain } end
  while chain do sum, chain = sum + chain.value, chain.rest end
  return sum
end)

case("size.much_garbage", { 4, 16, 128 }, function(n) -- under 400 entries are live at any time
  local function halves(list)
    if #list < 2 then return list[1] end
    local odd, even = {}, {}
    for i, v in ipairs(list) do local to = i % 2 == 1 and odd or even; to[#to + 1] = v end
    return halves(odd) - halves(even) * 2
  end
  local list = {}
  for i = 1, n do list[i] = i end
  return halves(list)
end)

return cases
