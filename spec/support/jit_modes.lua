-- For LuaJIT's own specs: defines a test twice, with the JIT on and with it off, and checks that it is left so.
local busted = require("busted")

---@param name string
---@param test fun(is_on: boolean)
return function(name, test)
  for _, is_on in ipairs({ true, false }) do
    busted.it(name .. (is_on and ", with the JIT on" or ", with the JIT off"), function()
      local was_on = jit.status()
      jit[is_on and "on" or "off"]()
      local ok, problem = xpcall(test, debug.traceback, is_on)
      local is_left_on = jit.status()
      jit[was_on and "on" or "off"]()
      if not ok then error(problem, 0) end
      busted.assert.equal(is_on, is_left_on)
    end)
  end
end
