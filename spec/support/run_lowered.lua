-- Usage: luajit spec/support/run_lowered.lua SCRIPT ARGUMENT...
-- Runs a spec's Lua 5.4 script on LuaJIT.
local script = assert(require("spec.support.luajit").loadfile(arg[1]))
table.move(arg, 1, #arg + 1, 0)
return script(select(2, ...))
