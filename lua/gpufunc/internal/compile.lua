-- Makes the functions that gpu.compile returns. They reach the plain function by tail calls, so its
-- errors, tracebacks and yields are the same as without them.
local _, helpers = ...

---Takes `strict`, `family`, the function and its arguments. Gives false and the results if the function has run
---as a kernel, or else the function and its arguments.
local attempt = helpers.attempt

---@param plain function|false
---@return any ...
local function finish(plain, ...)
  if plain then return plain(...) end
  return ...
end

local function pass(...) return ... end

---@param fn function
---@param family integer
---@param strict boolean
---@param keeps_frame boolean for LuaJIT, where nothing else shows that the call is still running
---@return function
return function(fn, family, strict, keeps_frame)
  if keeps_frame then return function(...) return pass(finish(attempt(strict, family, fn, ...))) end end
  return function(...) return finish(attempt(strict, family, fn, ...)) end
end
