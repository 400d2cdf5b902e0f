-- Runs every Lua example in the README and the manual, and follows their links.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

-- Some examples share memory, which OpenCL cannot.
local device = gpu.device():find("^cuda") and gpu.device() or "cpu"

local pages = helpers.words(helpers.run("ls README.md docs/*.md"))

-- One process for the page, with the examples on their own lines so that errors point at it.
local function script_of(path)
  local text, parts = helpers.read_file(path), {}
  for at, code in text:gmatch("()\n```lua\n(.-)\n```") do
    local padding = text:sub(1, at):gsub("[^\n]", "") .. "\n"
    parts[#parts + 1] = ("assert(load(%q, %q, 't', setmetatable({ gpu = require('gpufunc') }, { __index = _G })))()")
      :format(padding .. code, "@" .. path)
  end
  return #parts > 0 and table.concat(parts, ";\n") or nil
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
    local script = script_of(path)
    if script then
      it("has examples that run in " .. path, function()
        local folder, remove = helpers.temp_dir()
        finally(remove)
        helpers.run_lua(script, { cwd = folder, env = { GPUFUNC_DEVICE = device } })
      end)
    end
  end

  it("has links that lead somewhere", function()
    for _, path in ipairs(pages) do
      local prose = helpers.read_file(path):gsub("```.-```", ""):gsub("`[^`\n]*`", "")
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
