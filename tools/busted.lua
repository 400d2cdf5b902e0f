-- Starts busted under the interpreter that runs this file: the `busted` command may pick Lua 5.1.
if _VERSION == "Lua 5.5" and not package.searchpath("busted.runner", package.path) then
  dofile("tools/busted-5.5.lua")
end
if jit then dofile("tools/busted-luajit.lua") end
require("busted.runner")({ standalone = false })
