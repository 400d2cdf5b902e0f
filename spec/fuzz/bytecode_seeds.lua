local SOURCES = {
  "local a, b = ... return a + b * 2.5, 3 % a, a ^ b, -a, #a, not b, a .. 'text' .. b",
  "local s = 0 for i = 1, 10, 2 do for k, v in pairs(t) do s = s + v if s > 9 then break end end end return s",
  "local x = ... ::top:: repeat x = x - 1 if x == 3 then goto top end until x <= 0 or x ~= x return x and 1",
  "local n = 0 local function f(...) local t = { 1, k = 2, ... } n = n + 1 return t:g(n) end return f",
  "local t = {} t[1], t.x, t[t] = true, false, nil while t[1] do g = t.x < 1 end" .. ("\n"):rep(200) .. "return 1e300",
}

-- Each of these loads in only some versions.
for _, source in ipairs({
  "local a, b = ... local t <close> = a return a // 3, a << b, ~b",
  "local function f(a, ...t) t.n = a for k in ... do a = ... end return ... end "
    .. "return function(...t) global x = t[1] end",
  "local a = ... return (__band((a), (1LL))), (__float((2))), 3ULL, 2i",
}) do
  if load(source) then SOURCES[#SOURCES + 1] = source end
end

for i, source in ipairs(SOURCES) do
  for _, strip in ipairs({ false, true }) do
    local file = assert(io.open(("%s/seed-%d-%s"):format(arg[1], i, tostring(strip)), "wb"))
    file:write(string.dump(assert(load(source, i % 2 == 0 and "=gpufunc.seed" or "=seed")), strip))
    file:close()
  end
end
