-- Runs a script of bench/ with its arguments. They are written in Lua 5.4, which is lowered for LuaJIT as it loads.
if jit then require("spec.support.luajit") end
arg[0] = table.remove(arg, 1)
assert(loadfile(arg[0]))(table.unpack(arg))
