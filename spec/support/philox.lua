-- Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): four 32-bit words from a counter of four and a key of two.
local MASK = 0xFFFFFFFF
local WIDE_ZERO = math.mininteger - math.mininteger -- On LuaJIT this makes the products 64-bit integers.

return function(counter, key)
  local a, b, c, d = table.unpack(counter)
  local first_key, second_key = table.unpack(key)
  for _ = 1, 10 do
    local p, q = 0xD2511F53 * (WIDE_ZERO + a), 0xCD9E8D57 * (WIDE_ZERO + c)
    a, b, c, d = (q >> 32) ~ b ~ first_key, q & MASK, (p >> 32) ~ d ~ second_key, p & MASK
    first_key, second_key = (first_key + 0x9E3779B9) & MASK, (second_key + 0xBB67AE85) & MASK
  end
  return { a, b, c, d }
end
