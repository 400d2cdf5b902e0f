-- Lets LuaJIT run the specs, which are written in Lua 5.4: it lowers them as they load, and adds the library functions
-- that they use. Mapped functions call some of those, so these keep to what the compiler can translate.
-- GPUFUNC_TEST_JIT=off turns the JIT off.
local ffi = require("ffi")
local lower = require("tools.lower")

if os.getenv("GPUFUNC_TEST_JIT") == "off" then jit.off() end

-- The library -----------------------------------------------------------------------------------

local floor, type, tonumber = math.floor, type, tonumber

local added = setmetatable({ ffi = ffi }, { __index = _G })
loadfile(package.searchpath("tools.lower", package.path):gsub("tools/lower", "lua/gpufunc/internal/lua54"), "t")(added)
__pack, __unpack, utf8 = added.__pack, added.__unpack, added.utf8
table.pack, table.unpack = table.pack or added.__pack, unpack
rawlen = rawlen or function(value) return #value end

-- A file cannot be given __close itself, since LuaJIT miscompiles getmetatable of one.
local Closer = { __close = function(self) return io.type(self.file) == "file" and self.file:close() end }

function __close(value, ...)
  return added.__close(io.type(value) and setmetatable({ file = value }, Closer) or value, ...)
end

---As in gpufunc, an integer is 64-bit cdata, or a whole number up to 2^53 other than -0.
function math.type(value)
  if type(value) ~= "number" then return type(value) == "cdata" and "integer" or nil end
  local is_whole = floor(value) == value and value >= -2 ^ 53 and value <= 2 ^ 53
  return is_whole and 1 / value ~= -1 / 0 and "integer" or "float"
end

function math.tointeger(value)
  if type(value) == "number" then
    if floor(value) ~= value or value < -2 ^ 63 or value >= 2 ^ 63 then return nil end
  elseif type(value) ~= "cdata" then
    return nil
  end
  local wide = 0LL + value
  if wide >= -2 ^ 53 and wide <= 2 ^ 53 then return tonumber(wide) end
  return wide
end

function math.ult(a, b) return 0ULL + (0LL + a) < 0ULL + (0LL + b) end

---This waits until a chunk needs it, since a child process may have to load gpufunc itself.
local function define_operators()
  local gpu = require("gpufunc")
  local idiv = gpu.idiv
  __band, __bor, __bxor, __bnot, __shl, __shr = gpu.band, gpu.bor, gpu.bxor, gpu.bnot, gpu.lshift, gpu.rshift
  function __idiv(a, b)
    if type(a) == "number" and type(b) == "number" then return floor(a / b) + 0 end
    return idiv(a, b)
  end
end

-- Loading ---------------------------------------------------------------------------------------

local luajit = {}

---`load`, for Lua 5.4's source.
function luajit.load(source, name, mode, env)
  local is_lowered, lowered = pcall(lower, source, name or "?")
  if not is_lowered then return load(source, name, mode, env) end -- for LuaJIT's own message
  if not __idiv and lowered:find("%(__%l+%(%(") then define_operators() end
  return load(lowered, name or source, mode, env)
end

function luajit.loadfile(path, mode, env)
  local file, problem = io.open(path, "rb")
  if not file then return nil, "cannot open " .. problem end
  local source = file:read("*a")
  file:close()
  return luajit.load(source, "@" .. path, mode, env)
end

local function is_lua54(path)
  return (("/" .. path):find("/spec/") or ("/" .. path):find("/bench/")) and not path:find("spec/luajit/")
end

local plain_loadfile = loadfile

function loadfile(path, ...) return (path and is_lua54(path) and luajit.loadfile or plain_loadfile)(path, ...) end

function dofile(path) return assert(loadfile(path))() end

table.insert(package.loaders, 2, function(module)
  local path = package.searchpath(module, package.path)
  if path and is_lua54(path) then return assert(luajit.loadfile(path)) end
end)

return luajit
