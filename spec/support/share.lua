-- GPUFUNC_TEST_SHARE=K/N runs every Nth test, and skips the others. The shares for K = 1 to N make the whole.
local busted = require("busted")

local setting = os.getenv("GPUFUNC_TEST_SHARE") or ""
if setting == "" then return end
local share, count = setting:match("^(%d+)/([1-9]%d*)$")
assert(share, "GPUFUNC_TEST_SHARE must be like 1/3")

local position
busted.subscribe({ "register", "it" }, function(name)
  position = (position or #name) + 1 -- so that the files' first tests are spread too
  if position % count == share % count then return nil, true end
  busted.pending("not in the share " .. setting)
  return nil, false
end, { priority = 1 })
