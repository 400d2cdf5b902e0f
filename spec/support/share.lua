-- GPUFUNC_TEST_SHARE=K/N runs about one test in N, and skips the others. The shares for K = 1 to N make
-- the whole. A test's name alone decides its share, and the tests tagged #schedule are in every share.
local busted = require("busted")

local setting = os.getenv("GPUFUNC_TEST_SHARE") or ""
if setting == "" then return end
local share, count = setting:match("^(%d+)/([1-9]%d*)$")
assert(share, "GPUFUNC_TEST_SHARE must be like 1/3")

local function hash(text)
  local sum = 0
  for i = 1, #text do
    sum = (sum * 31 + text:byte(i)) % 1000003
  end
  return sum
end

busted.subscribe({ "register", "it" }, function(name)
  if hash(name) % count == share % count or name:find("#schedule", 1, true) then return nil, true end
  busted.pending("not in the share " .. setting)
  return nil, false
end, { priority = 1 })
