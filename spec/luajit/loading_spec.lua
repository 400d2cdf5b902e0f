-- The module opens LuaJIT's libraries again for its own scripts, which a program must never notice.
local helpers = require("spec.support.helpers")

local function run(source) return helpers.run_lua(source, { is_portable = true }) end

local WORK = [[
  local gpu = require("gpufunc")
  local x = gpu.array({ 3, 1, 2LL }):sort():map(function(v) return v * 2 end)
  assert(x[3] == 6 and gpu.lshift(1, 60) == 1152921504606846976LL)
]]

describe("loading on LuaJIT", function()
  it("changes no global, library or metatable, and keeps earlier cdata", function()
    run([[
      local ffi = require("ffi")
      ffi.cdef("typedef struct { int n; } earlier;")
      local value, metatable, before = ffi.new("earlier", 7), getmetatable(""), {}
      local tables = { _G, string, table, math, bit, ffi, metatable, package, package.preload, package.loaded }
      for _, t in ipairs(tables) do
        before[t] = {}
        for key, entry in pairs(t) do before[t][key] = entry end
      end
      math.randomseed(5)
      local expected = math.random()
      math.randomseed(5)
    ]] .. WORK .. [[
      for _, t in ipairs(tables) do
        for key, entry in pairs(t) do assert(before[t][key] == entry or key:find("^gpufunc"), key) end
        for key in pairs(before[t]) do assert(t[key] ~= nil, key) end
      end
      assert(getmetatable("") == metatable and getfenv(0) == _G and math.random() == expected)
      assert(ffi.istype("earlier", value) and value.n == 7 and collectgarbage("isrunning"))
      assert(require("table.new") == table.new)]])
  end)

  it("needs none of the program's globals", function()
    run([[
      local assert, require, pairs = assert, require, pairs
      for _, library in pairs({ math, table, bit, _G }) do
        for name in pairs(library) do library[name] = nil end
      end
    ]] .. WORK)
  end)

  it("works from a coroutine that then dies, under a hook", function()
    run([[
      local function hook() end
      debug.sethook(hook, "", 10)
      coroutine.wrap(function() require("gpufunc") end)()
      collectgarbage()
      assert(debug.gethook() == hook)
    ]] .. WORK)
  end)

  it("says so if the ffi has been removed", function()
    assert.matches("gpufunc: LuaJIT's ffi library is needed",
      run([[require("ffi") package.loaded.ffi = nil print(pcall(require, "gpufunc"))]]))
  end)

  it("is refused by every other Lua", function()
    local folder = helpers.quote(package.searchpath("gpufunc", package.cpath):gsub("gpufunc%.so$", "?.so"))
    for _, lua in ipairs({ "lua5.1", "lua5.2", "lua5.3", "lua5.4" }) do
      if helpers.shell("command -v " .. lua) then
        local _, output = helpers.shell(("LUA_CPATH=%s %s -e 'require(\"gpufunc\")'"):format(folder, lua))
        assert.matches("gpufunc: this module was built for LuaJIT 2.1", output, 1, true)
      end
    end
  end)

  it("closes a file that it fails to load", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    helpers.write_file(path, "\147NUMPY and then nonsense")
    helpers.run_lua(([[
      local gpu = require("gpufunc")
      collectgarbage("stop")
      for _ = 1, 200 do
        local _, message = pcall(function() gpu.load(%q) end)
        assert(message:find(":4: gpufunc: cannot load") and not message:find("open files"), message)
      end]]):format(path), { is_portable = true, before = "ulimit -n 128" })
  end)
end)
