-- Lets Lua 5.5 run the busted that Debian installs for 5.4, until it has one for 5.5.
local FOLDER = "/usr/share/lua/5.4/"

---A loop's first variable is constant in Lua 5.5, so a loop that assigns it gets a local of the same name.
---@param source string
---@param name string
---@return function
local function load_with_variable_loops(source, name)
  local chunk, problem = load(source, name)
  local variable = problem and problem:match("assign to const variable '(.-)'")
  if not variable then return assert(chunk, problem) end
  local loop = "(for " .. variable .. "%f[^%w_][^\n]- do)%f[%s]"
  return assert(load(source:gsub(loop, ("%%1 local %s = %s"):format(variable, variable)), name))
end

table.insert(package.searchers, function(module)
  local path = package.searchpath(module, FOLDER .. "?.lua;" .. FOLDER .. "?/init.lua")
  if not path then return nil end
  local file <close> = assert(io.open(path))
  return load_with_variable_loops(file:read("a"), "@" .. path), path
end)

-- These stand in for C modules, as far as running named files needs them.
local function attributes(path, field)
  local file <close> = io.open(path)
  local found = file and { mode = select(2, file:read(0)) and "directory" or "file" }
  return found and field and found[field] or found
end

package.loaded.lfs = { attributes = attributes, symlinkattributes = attributes, chdir = function() return true end,
  currentdir = function() return os.getenv("PWD") end }
local function now() return os.time() end
package.loaded.system = { gettime = now, monotime = now, sleep = function() end }
package.loaded.term = { isatty = function() return false end }
