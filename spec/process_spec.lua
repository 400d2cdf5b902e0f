-- gpufunc inside a process that forks, runs many states, or lacks a driver or a compiler.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

-- Large enough for the CPU's worker threads to take part.
local WORK = [[
  local function work(device)
    local gpu = require("gpufunc")
    local y = gpu.arange(1, 1048576, 1, { device = device }):map(function(x) return 3 * x + 1 end)
    assert(y[1] == 4 and y[#y] == 3 * #y + 1)
  end
  local function has_loaded(name)
    for line in io.lines("/proc/self/maps") do
      if line:find(name, 1, true) then return true end
    end
    return false
  end
]]

describe("a process", function()
  local folder, remove

  local function run(source, env)
    local prelude = ("local process = package.loadlib(%q, 'luaopen_process')()\n"):format(folder .. "/process.so")
    return helpers.run_lua(prelude .. WORK .. source, { env = env })
  end

  lazy_setup(function()
    folder, remove = helpers.temp_dir()
    helpers.build_library(folder .. "/process.so", "spec/support/process.c")
    helpers.build_library(folder .. "/libcuda.so.1", "-x c /dev/null")
    -- With the folder as PATH, the interpreter is still found, and no compiler is.
    helpers.shell(("ln -s \"$(command -v %s)\" %s"):format(os.getenv("LUA") or "lua5.4", helpers.quote(folder)))
  end)
  lazy_teardown(function() remove() end)

  helpers.each_device(function(device)
    it("can require, fork, and work in the child and the parent", function()
      run([[require("gpufunc"); assert(process.in_child(work)); work()]])
    end)

    it("can work and fork; the child works or says why not, and has the CPU", function()
      local output = run([[
        work()
        assert(process.in_child(function()
          print(pcall(work))
          work("cpu")
        end))
        work()]])
      assert.matches(device == "cpu" and "^true" or "^false.*gpufunc:.*forked", output)
    end)

    it("can open and close states on several threads", function()
      run(("assert(process.in_states(%q))"):format(WORK .. "work()"))
    end)

    it("opens no library of another device", function()
      local output = run([[work(); print(has_loaded("libOpenCL"), has_loaded("libnvrtc"), has_loaded("libcuda.so"))]])
      local expected = { cpu = "false\tfalse\tfalse", cuda = "false\t%a+\ttrue", opencl = "true\tfalse" }
      assert.matches(expected[device:match("%a+")], output)
    end)
  end)

  it("touches no driver and sets no global on require", function()
    run([[
      setmetatable(_G, { __newindex = function(_, name) error("set " .. name) end })
      require("gpufunc")
      assert(not (has_loaded("libcuda") or has_loaded("libnvrtc") or has_loaded("libOpenCL")))]])
  end)

  it("falls back to the CPU with one warning when the driver is broken", function()
    local output = run([[
      local gpu = require("gpufunc")
      work(); work()
      print(gpu.device(), select(2, pcall(gpu.zeros, 1, { device = "cuda" })))]],
      { GPUFUNC_DEVICE = false, LD_LIBRARY_PATH = folder })
    assert.are.equal(1, select(2, output:gsub("using the CPU", "")), output)
    assert.matches("cpu\t.*cuda:0.*lacks cuInit", output)
  end)

  it("says so when there is no C compiler, and when it fails #compiled", function()
    local source = [[print(pcall(work, "cpu")) print(require("gpufunc").info())]]
    assert.matches("^true.*no C compiler", run(source, { CC = false, PATH = folder }))
    assert.matches("^true.*no C compiler.*missing%-cc", run(source, { CC = "missing-cc" }))
    assert.matches("gpufunc:.*C compiler.*failed", run(source, { CC = "false" }))
  end)

  it("names a device that is unknown or absent", function()
    for _, name in ipairs({ "tpu", "cpu:1", "cuda:", "cuda:-1", "cuda:0x", "cuda:99", "opencl:99" }) do
      helpers.raises(function() gpu.zeros(1, { device = name }) end, name)
    end
    assert.matches("GPUFUNC_DEVICE.*tpu", run("print(pcall(work))", { GPUFUNC_DEVICE = "tpu" }))
  end)
end)
