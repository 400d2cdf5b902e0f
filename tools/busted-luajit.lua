-- Lets LuaJIT run the specs. One that is not Debian's borrows the busted that Debian installs for Lua 5.1.
if not package.searchpath("busted.runner", package.path) then
  package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
  for folder in io.popen("ls -d /usr/lib/*/lua/5.1"):lines() do
    package.cpath = package.cpath .. ";" .. folder .. "/?.so"
  end
end

require("spec.support.luajit")

-- These tests are about what LuaJIT lacks, such as the integer subtype.
table.insert(arg, 1, "--exclude-tags=integers")
