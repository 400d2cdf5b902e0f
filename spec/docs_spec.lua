-- Runs every Lua example in the README and the manual, checks their outputs, and follows their links.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

-- Some examples share memory, which OpenCL cannot.
local device = gpu.device():find("^cuda") and gpu.device() or "cpu"

local pages = helpers.words(helpers.run("ls README.md docs/*.md"))

-- A comment `--> text` gives what was last printed. In it, `...` stands for any text, and one run of
-- white space is as good as another. LuaJIT cannot tell 6.0 from 6, so neither does the comparison there.
local RUNNER = [[
local load_54 = jit and require("spec.support.luajit").load or load
local printed
local function tidy(text) return (jit and text:gsub("(%d)%.0%f[%D]", "%1") or text):gsub("%s+", " ") end
local function record(...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = tostring(values[i]) end
  printed = tidy(table.concat(values, " "))
end
local function expect(text)
  local pattern = "^" .. tidy(text):gsub("%p", "%%%0"):gsub("%%%.%%%.%%%.", ".*") .. "$"
  if not (printed and printed:find(pattern)) then error(("printed %s, not %s"):format(printed, text), 2) end
  printed = nil
end
local function run(code, name)
  local globals = { gpu = require("gpufunc"), print = record, expect_printed = expect }
  local is_for_every_lua = name == "@README.md" or name == "@docs/tutorial.md"
  local load = is_for_every_lua and load or load_54
  assert(load(code, name, "t", setmetatable(globals, { __index = _G })))()
end
]]

-- One process for the page, with the examples on their own lines so that errors point at it.
local function script_of(path, text)
  local parts = { RUNNER }
  for at, code in text:gmatch("()\n```lua\n(.-)\n```") do
    local padding = text:sub(1, at):gsub("[^\n]", "") .. "\n"
    local checked = code:gsub("%-%-> *([^\n]*)", function(output) return (";expect_printed(%q)"):format(output) end)
    parts[#parts + 1] = ("run(%q, %q)"):format(padding .. checked, "@" .. path)
  end
  return #parts > 1 and table.concat(parts, "\n") or nil
end

local function anchors_of(path)
  local anchors = {}
  for title in ("\n" .. helpers.read_file(path)):gmatch("\n#+ ([^\n]+)") do
    anchors[title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

describe("the manual", function()
  for _, path in ipairs(pages) do
    local script = script_of(path, helpers.read_file(path))
    if script and (jit or path ~= "docs/luajit.md") then
      it("has examples that run, and print what they say, in " .. path, function()
        if script:find(".npz", 1, true) and not helpers.has_library("libzip") then return pending("needs libzip") end
        if script:find(".png", 1, true) and not helpers.has_library("libpng") then return pending("needs libpng") end
        local uses_mpi = script:find("gpufunc.mpi", 1, true)
        if uses_mpi and not helpers.shell("command -v mpicc") then return pending("needs MPI") end
        local folder, remove = helpers.temp_dir()
        finally(remove)
        helpers.run_lua(script, { cwd = folder, env = { GPUFUNC_DEVICE = device,
          ASAN_OPTIONS = uses_mpi and "detect_leaks=0" or nil } })
      end)
    end
  end

  it("would fail on a wrong output", function()
    local function run(code) return pcall(helpers.run_lua, script_of("page.md", "\n```lua\n" .. code .. "\n```")) end
    assert(run('print(1.5, "a (b)") --> 1.5   a (...)'))
    assert.matches("page.md:3: printed 1.55, not 1.5", select(2, run("print(1.55) --> 1.5")), 1, true)
    assert.matches("printed nil", select(2, run("print(1) --> 1\n--> 1")), 1, true)
  end)

  it("has links that lead somewhere", function()
    for _, path in ipairs(pages) do
      local prose = helpers.read_file(path):gsub("```.-```", ""):gsub("`[^`\n]*`", "")
      prose = prose:gsub('<img src="(.-)"', "](%1)")
      for target, anchor in prose:gmatch("%]%(([^):#]*)#?([^):]*)%)") do
        local file = target == "" and path or path:gsub("[^/]*$", "") .. target
        assert(helpers.shell("test -e " .. helpers.quote(file)), path .. " links to " .. target)
        assert(anchor == "" or anchors_of(file)[anchor], path .. " links to #" .. anchor)
      end
    end
  end)

  it("lists every page in the README", function()
    local readme = helpers.read_file("README.md")
    for _, path in ipairs(pages) do
      assert(path == "README.md" or readme:find("(" .. path .. ")", 1, true), path)
    end
  end)

  it("lists every function and method in the reference", function()
    local names = {}
    for code in helpers.read_file("docs/reference.md"):gmatch("`([^`]*)`") do
      for name in code:gmatch("[%w_]+") do names[name] = true end
    end
    for owner, name in helpers.read_file("lua/gpufunc/definitions.lua"):gmatch("\nfunction (%w+[.:])([%w_]+)") do
      assert(names[name], owner .. name)
    end
  end)
end)
