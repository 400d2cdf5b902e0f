local SOURCES = {
  "local a, b = ... return a + b * 2.5, a // 3, a << b, -a, ~b, #a, not b, a .. 'text' .. b",
  "local s = 0 for i = 1, 10, 2 do for k, v in pairs(t) do s = s + v if s > 9 then break end end end return s",
  "local x = ... ::top:: repeat x = x - 1 if x == 3 then goto top end until x <= 0 or x ~= x return x and 1",
  "local n = 0 local function f(...) local t <close> = { 1, k = 2, ... } n = n + 1 return t:g(n) end return f",
  "local t = {} t[1], t.x, t[t] = true, false, nil while t[1] do g = t.x < 1 end" .. ("\n"):rep(200) .. "return 1e300",
}

local NEW_IN_55 = "local function f(a, ...t) t.n = a for k in ... do a = ... end return ... end "
  .. "return function(...t) global x = t[1] end"
if load(NEW_IN_55) then SOURCES[#SOURCES + 1] = NEW_IN_55 end

for i, source in ipairs(SOURCES) do
  for _, strip in ipairs({ false, true }) do
    local file <close> = assert(io.open(("%s/seed-%d-%s"):format(arg[1], i, strip), "wb"))
    file:write(string.dump(assert(load(source, "=seed")), strip))
  end
end
