std = "lua54"
max_line_length = 120
exclude_files = { "build/**", ".lua/**" }

files["spec/**"] = { std = "+busted", read_globals = { "jit", "math.atan2" } }
files["tools/busted.lua"] = { read_globals = { "jit" } }
files["bench/start.lua"] = { read_globals = { "jit" }, globals = { "arg" } }
files["bench/rows/loops.lua"] = { read_globals = { "jit" } }

-- These run on every Lua, as they are.
files["lua/gpufunc/*.lua"] = { std = "min" }
files["examples/**"] = { std = "min" }
files["examples/love/**"] = { globals = { "love" } }
files["examples/neovim/**"] = { globals = { "vim" } }

-- Only LuaJIT runs these.
for _, path in ipairs({ "tools/lower.lua", "tools/busted-luajit.lua", "spec/support/run_lowered.lua" }) do
  files[path] = { std = "luajit" }
end
files["spec/support/luajit.lua"] = { std = "max", allow_defined = true, ignore = { "12", "13", "14" } }
files["spec/luajit/**"] = { std = "luajit+busted" }
