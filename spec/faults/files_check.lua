-- The kernel cache and the compiler's files, on a disk that fails and in a process that is killed.
local helpers = require("spec.support.helpers")
local sweep = require("spec.faults.sweep")

local function compiles(gpu, step, expect)
  local x = gpu.array({ 1, 2 })
  step(function() x = (x + 1):eval() end)
  if x.device == "cpu" then expect({ 2, 3 }, x) end
end

describe("the disk", function()
  local empty_cache, remove
  lazy_setup(function() empty_cache, remove = sweep.use_mocks() end)
  lazy_teardown(function() remove() end)

  local function listing(folder) return select(2, helpers.shell("find " .. helpers.quote(folder) .. " -type f")) end

  it("may be full, read-only or broken at any call, and the cache costs only a compile", function()
    for _, code in ipairs({ sweep.ENOSPC, sweep.EROFS, sweep.EIO }) do
      local cache
      local function before()
        assert.is_nil(cache and listing(cache):find("unfinished"))
        cache = empty_cache()
      end
      sweep.each_call(compiles, { kind = "file", code = code, device = "cuda", causes = {}, before = before })
      sweep.each_call(compiles, { kind = "file", code = code, device = "cuda", causes = {}, lasts = true })
    end
  end)

  it("may fail the C compiler's files, which raises the reason and leaves none behind #compiled", function()
    local temporary, remove_temporary = helpers.temp_dir()
    finally(remove_temporary)
    require("faults").setenv("TMPDIR", temporary)
    sweep.each_call(compiles, {
      kind = "file", code = sweep.ENOSPC, causes = { "No space left" }, lasts = true, before = empty_cache,
    })
    require("faults").setenv("TMPDIR", nil)
    assert.are.equal("", listing(temporary))
  end)

  it("may fail at any call of saving and loading, which raises the reason", function()
    local files = require("spec.faults.scenarios").files
    sweep.each_call(files, { kind = "file", code = sweep.EIO, causes = { "Input/output error" } })
  end)

  local SCRIPT = [[
    local faults, gpu = require("faults"), require("gpufunc")
    local x = gpu.array({ 1 }, { device = "cuda" })
    faults.plan("kill", %d, math.maxinteger)
    assert(faults.call(x.eval, x + 1))
    print("compiles", gpu.stats().compiles)
    os.exit(true)
  ]]

  it("keeps a sound cache, wherever a process that writes it is killed", function()
    local call = 0
    repeat
      call = call + 1
      local script = empty_cache() .. ".lua"
      helpers.write_file(script, SCRIPT:format(call))
      local survived = helpers.shell(helpers.lua_command(script) .. " && true")
      local output = helpers.run_lua(SCRIPT:format(math.maxinteger)) -- the mock aborts if it is given a damaged binary
      assert.matches(survived and "compiles\t0" or "compiles\t[01]", output)
    until survived
    assert.is_true(call > 5)
  end)

  it("does not kill a process that may not write files of that size", function()
    empty_cache()
    assert.matches("compiles\t1", helpers.run_lua(SCRIPT:format(math.maxinteger), { before = "ulimit -f 1" }))
  end)
end)
