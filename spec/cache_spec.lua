-- The kernel cache on disk, seen from new processes.
local helpers = require("spec.support.helpers")

local SCRIPT = [[
  local gpu = require("gpufunc")
  local function helper(x) return %s end
  local y = gpu.array({ 1, 2, 3 }):map(function(x) return helper(x) end)
  print("result", y[3], gpu.stats().compiles, gpu.stats().disk_hits)
  local maps <close> = io.open("/proc/self/maps")
  if maps:read("a"):find("libnvrtc") then print("opened NVRTC") end
]]

describe("the disk cache #compiled", function()
  local folder, remove, cache

  local function shell(format, ...)
    local words = { ... }
    for i, word in ipairs(words) do
      words[i] = helpers.quote(word)
    end
    return helpers.run(format:format(table.unpack(words)))
  end

  ---Returns the result, the number of compiles and the number of disk hits; and the output.
  local function run(expression, env)
    local output = helpers.run_lua(SCRIPT:format(expression), { env = env or { GPUFUNC_CACHE_DIR = cache } })
    local result, compiles, hits = output:match("result\t(%d+)\t(%d+)\t(%d+)")
    return { tonumber(result), tonumber(compiles), tonumber(hits) }, output
  end

  local function compiles(expected, expression, env)
    local outcome, output = run(expression, env)
    assert.are.same({ expected, 1, 0 }, outcome)
    return output
  end

  local function hits(expected, expression)
    local outcome, output = run(expression)
    assert.are.same({ expected, 0, 1 }, outcome)
    return output
  end

  local function only_entry()
    return assert(shell("find %s -type f", cache):match("^([^\n]+)\n$"))
  end

  before_each(function()
    folder, remove = helpers.temp_dir()
    cache = folder .. "/a cache; $(with) 'odd' names"
  end)
  after_each(function() remove() end)

  helpers.each_device(function()
    it("spares a second process the compile, and NVRTC", function()
      compiles(9, "x * x")
      assert.is_nil(hits(9, "x * x"):find("opened NVRTC"))
    end)

    it("runs the new helper when a helper is redefined", function()
      compiles(9, "x * x")
      compiles(6, "x + x")
      hits(9, "x * x")
    end)

    it("rebuilds an entry that is cut short, altered, or holds another kernel", function()
      compiles(6, "x + x")
      local other = helpers.read_file(only_entry())
      os.remove(only_entry())
      compiles(9, "x * x")
      local path = only_entry()
      local whole = helpers.read_file(path)
      local altered = whole:sub(1, -101) .. string.char(whole:byte(-100) ~ 1) .. whole:sub(-99)
      for _, damaged in ipairs({ "", whole:sub(1, 20), whole:sub(1, -2), whole .. "x", altered, other }) do
        helpers.write_file(path, damaged)
        compiles(9, "x * x")
      end
      hits(9, "x * x")
    end)

    it("serves 16 processes that start at once", function()
      local script = folder .. "/script.lua"
      helpers.write_file(script, SCRIPT:format("x * x"))
      local command = helpers.lua_command(script, { env = { GPUFUNC_CACHE_DIR = cache } })
      local _, output = helpers.shell(("(%s) & "):format(command):rep(16) .. "wait")
      assert.are.equal(16, select(2, output:gsub("result\t9\t", "")), output)
      assert.matches("%.kernel$", only_entry())
      hits(9, "x * x")
    end)
  end)

  it("is private, under XDG_CACHE_HOME or else HOME", function()
    compiles(9, "x * x", { GPUFUNC_CACHE_DIR = false, XDG_CACHE_HOME = folder .. "/xdg", HOME = folder })
    compiles(9, "x * x", { GPUFUNC_CACHE_DIR = false, XDG_CACHE_HOME = false, HOME = folder })
    assert.are.equal("700\n700\n", shell("stat -c %%a %s %s", folder .. "/xdg/gpufunc", folder .. "/.cache/gpufunc"))
  end)

  it("costs only a compile when it cannot be written", function()
    helpers.write_file(cache, "a file, where the folder should be")
    compiles(9, "x * x")
    compiles(9, "x * x")
  end)

  it("is refused when others can write to it", function()
    compiles(9, "x * x")
    shell("chmod o+w %s", only_entry())
    compiles(9, "x * x")
    shell("chmod o+w %s", cache)
    assert.matches("other users can write", compiles(9, "x * x"))
  end)

  it("drops its oldest entries when it is too large, and nobody else's files", function()
    compiles(9, "x * x")
    local shelf = only_entry():match("(.*)/")
    os.remove(only_entry())
    shell([[cd %s && truncate -s 10M 000000000000000a.kernel 000000000000000b.kernel notes.txt &&
      touch -d 2020-01-01 notes.txt 000000000000000a.kernel 000000000000000c.unfinished.1]], shelf)
    compiles(9, "x * x")
    assert.are.equal("000000000000000b.kernel\nnotes.txt\n", shell("cd %s && ls 000000000000* notes.txt", shelf))
    hits(9, "x * x")
  end)
end)
