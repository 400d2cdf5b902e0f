std = "lua54"
max_line_length = 120
exclude_files = { "build/**", ".lua/**" }

files["spec/**"] = { std = "+busted" }

-- Only LuaJIT runs these.
files["tools/lower.lua"] = { std = "luajit" }
files["spec/luajit/**"] = { std = "luajit+busted" }
