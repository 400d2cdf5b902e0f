std = "lua54"
max_line_length = 120
exclude_files = { "build/**", ".lua/**" }

files["spec/**"] = { std = "+busted" }
