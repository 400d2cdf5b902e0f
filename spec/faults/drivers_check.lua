-- The CUDA and OpenCL backends, against mock drivers.
local helpers = require("spec.support.helpers")
local install_mocks = require("spec.faults.install_mocks")
local sweep = require("spec.faults.sweep")

local CUDA = { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700, UNKNOWN = 999 }
local OPENCL = { ALLOCATION_FAILURE = -4, OUT_OF_RESOURCES = -5, BUILD_FAILURE = -11 }

-- The mocks' kernels do nothing, so only what is copied can be checked.
local function work(gpu, step, expect)
  local x, y
  step(function() x = gpu.array({ 1, 2, 3 }) end)
  step(function() y = x:copy() end)
  step(function() (6 // x):totable() end)
  step(function() x:sum() end)
  step(function() x:map("function(n) while n > 1 do n = n // 2 end return n end"):totable() end)
  step(function() expect({ 1, 2, 3 }, y:to("cpu")) end)
  if x.device:find("cuda") then step(function() expect({ 1, 2, 3 }, gpu.fromdlpack(y:todlpack())) end) end
  step(gpu.synchronize)
end

local function large_transfers(gpu, step)
  local bytes, x = ("sixteen bytes..."):rep(1 << 20) .. "and more", nil
  step(function() x = gpu.frombytes(bytes, #bytes, "u8") end)
  step(function() assert(x:tobytes() == bytes, "the bytes changed") end)
end

describe("a driver", function()
  local empty_cache, remove
  lazy_setup(function() empty_cache, remove = sweep.use_mocks() end)
  lazy_teardown(function() remove() end)

  for _, case in ipairs({
    { "cuda:0", CUDA.UNKNOWN, "injected" },
    { "cuda:1", CUDA.OUT_OF_MEMORY, "memory" },
    { "opencl:0", OPENCL.OUT_OF_RESOURCES, "OUT_OF_RESOURCES", "memory" },
    { "opencl:0", OPENCL.ALLOCATION_FAILURE, "ALLOCATION_FAILURE", "memory", samples = 20 },
    { "opencl:0", OPENCL.BUILD_FAILURE, "BUILD_PROGRAM_FAILURE", "injected", samples = 20 },
  }) do
    local function plan(more)
      more.kind, more.device, more.code, more.causes = "driver", case[1], case[2], { table.unpack(case, 3) }
      return more
    end

    it(("leaves %s usable after error %d at each call in turn"):format(case[1], case[2]), function()
      sweep.each_call(work, plan({ before = empty_cache, samples = case.samples }))
      sweep.each_call(work, plan({ lasts = true, samples = 15 }))
    end)
  end

  it("never spoils a transfer through staging memory", function()
    sweep.each_call(large_transfers,
      { kind = "driver", device = "cuda:0", code = CUDA.UNKNOWN, causes = { "injected" }, samples = 4 })
  end)

  it("is never given more than 1024 kernels to hold #compiled", function()
    require("faults").setenv("GPUFUNC_CACHE_DIR", "/dev/null")
    sweep.once(function(gpu)
      local held, x = require("faults").held, gpu.array({ 1 })
      local before = held().kernels
      for i = 1, 1100 do x:map("x * " .. i + 1) end
      assert(gpu.stats().compiles == 1100 and held().kernels - before == 1024)
      x:map("x * 2")
      assert(gpu.stats().compiles == 1101)
    end, { kind = "none", device = "cuda:0", causes = {} })
  end)

  for _, device in ipairs({ "cuda:0", "opencl:0" }) do
    it("leaves " .. device .. " usable after each malloc fails", function()
      sweep.each_call(work, {
        kind = "malloc", device = device, causes = { "memory", "HOST_MEMORY" }, lasts = true, before = empty_cache,
        samples = 60,
      })
    end)
  end
end)

describe("a machine", function()
  local TRY = [[
    local gpu = require("gpufunc")
    print("default", gpu.device(), (gpu.array({ 1 }, { device = "cpu" }) + 1)[1])
    print(pcall(function() return (gpu.array({ 1.5 }, { device = %q }) + 1):eval().device end))
    print(gpu.info())
  ]]

  local function run(libraries, settings, source)
    local folder, remove = helpers.temp_dir()
    local _ <close> = setmetatable({}, { __close = remove })
    local env = install_mocks(folder, libraries)
    env.GPUFUNC_DEVICE, env.CUDA_VISIBLE_DEVICES, env.GPUFUNC_CACHE_DIR = false, false, helpers.root .. "/build/cache"
    for name, value in pairs(settings) do env[name] = value end
    return helpers.run_lua(source or TRY:format("cuda"), { env = env })
  end

  local function falls_back(output, reason)
    assert.are.equal(1, select(2, output:gsub("using the CPU", "")), output)
    assert.matches("default\tcpu\t2\nfalse\t[^\n]*gpufunc: device \"cuda:0\" is not available: [^\n]*" .. reason,
      output)
  end

  it("with no driver uses the CPU, and says why on request", function()
    local output = run("libnvrtc.so.13", {})
    assert.matches("default\tcpu\t2\nfalse\t[^\n]*gpufunc: [^\n]*no NVIDIA driver", output)
    assert.matches("opencl: not available: no OpenCL loader", output)
  end)

  for reason, case in pairs({
    ["NVRTC was not found"] = { "", {} },
    ["driver %(CUDA 12.4%) is too old for .*libnvrtc.so.13"] = { "libnvrtc.so.13", { MOCK_DRIVER_VERSION = 12040 } },
    ["driver is too old: it supports CUDA 11.8"] = { "libnvrtc.so.12", { MOCK_DRIVER_VERSION = 11080 } },
    ["cannot start the NVIDIA driver"] = { "libnvrtc.so.13", { MOCK_INIT_RESULT = 803 } },
    ["sm_61, and sm_70 or later"] = { "libnvrtc.so.12", { MOCK_ARCHITECTURE = 61 } },
    ["does not support sm_70: install NVRTC 12"] = { "libnvrtc.so.13", { MOCK_ARCHITECTURE = 70 } },
  }) do
    it("warns once and uses the CPU where: " .. reason:gsub("%%", ""), function()
      falls_back(run("libcuda.so.1 " .. case[1], case[2]), reason)
    end)
  end

  it("takes NVRTC 12 for a CUDA 12 driver, though 13 is there too", function()
    local output = run("libcuda.so.1 libnvrtc.so.12 libnvrtc.so.13", { MOCK_DRIVER_VERSION = 12040 })
    assert.matches("default\tcuda:0\t2\ntrue\tcuda:0.*NVRTC: [^\n]*libnvrtc.so.12", output)
  end)

  it("with a CUDA 12 driver is told of the NVRTC package that it can use", function()
    for _, libraries in ipairs({ "", "libnvrtc.so.13" }) do
      falls_back(run("libcuda.so.1 " .. libraries, { MOCK_DRIVER_VERSION = 12040 }),
        "%(pip install nvidia%-cuda%-nvrtc%-cu12%)")
    end
    falls_back(run("libcuda.so.1", {}), "%(pip install nvidia%-cuda%-nvrtc%)")
  end)

  -- The mock GPU has 1 GiB, 10,000 resident threads, and stacks of 1024 bytes at first.
  it("counts the reserve of local memory, bounds it, and gives it back under pressure #compiled", function()
    run("libcuda.so.1 libnvrtc.so.13", {}, [[
      local faults, gpu = require("faults"), require("gpufunc")
      local x = gpu.array({ 1 })
      faults.setenv("MOCK_LOCAL_BYTES", "2024")
      local small = x:map("x * 11")
      gpu.synchronize()
      assert(gpu.stats().bytes_pooled == 1000 * 10000)
      faults.setenv("MOCK_LOCAL_BYTES", "81024")
      local large = x:map("x * 12")
      assert(gpu.stats().bytes_pooled == 80000 * 10000)
      large:totable()
      assert(gpu.stats().bytes_pooled == 0)
      local again = x:map("x * 12")
      assert(gpu.stats().bytes_pooled == 80000 * 10000)
      local room = gpu.empty(500 << 20, "u8")
      assert(gpu.stats().bytes_pooled == 0 and small and again and room)
      room:free()
      for _ = 1, 20 do x:map("x * 12"):totable() end
      assert(gpu.stats().bytes_pooled >= 80000 * 10000, "a loop keeps it")
      os.execute("sleep 1.1")
      x:totable()
      assert(gpu.stats().bytes_pooled < 80000 * 10000)
    ]])
  end)

  it("keeps to the work-group size that OpenCL allows each kernel", function()
    for _, size in ipairs({ 1, 48 }) do
      run("libOpenCL.so.1", { MOCK_KERNEL_GROUP_SIZE = size, GPUFUNC_DEVICE = "opencl" }, [[
        local x = require("gpufunc").empty({ 300, 400 })
        for _, y in ipairs({ x + 1, x:transpose() * 2, x:sum(1), x:sum(2), x:cumsum(1), x:cumsum(2),
          x - x:max(2, { keepdims = true }),
          x:stencil(function(at) return at(0, 1) end, { boundary = "periodic" }) }) do
          y:eval()
        end
        x:sum()
      ]])
    end
  end)

  it("whose OpenCL GPU cannot be stopped gives up the wait, and uses it again once it is idle", function()
    run("libOpenCL.so.1", { GPUFUNC_DEVICE = "opencl" }, [[
      local faults, gpu = require("faults"), require("gpufunc")
      local x = gpu.array({ 1 })
      local y = x:map("function(n) while n > 1 do n = n // 2 end return n end")
      faults.setenv("MOCK_IS_BUSY", "1")
      debug.sethook(function() debug.sethook() error("stop") end, "", 10000)
      assert(select(2, pcall(y.totable, y)):find("stop$"))
      assert(select(2, pcall(x.totable, x)):find("gpufunc: .*opencl:0 cannot stop it"))
      assert((gpu.array({ 1 }, { device = "cpu" }) + 1)[1] == 2)
      faults.setenv("MOCK_IS_BUSY", "0")
      assert(x[1] == 1)
    ]])
  end)

  it("compiles to PTX for a GPU that is newer than its NVRTC", function()
    local settings = { MOCK_ARCHITECTURE = 120, MOCK_SHOWS_OPTIONS = 1, GPUFUNC_CACHE_DIR = "/dev/null" }
    assert.matches("compute_90\ntrue\tcuda:0", run("libcuda.so.1 libnvrtc.so.13", settings))
  end)

  it("names what its OpenCL lacks", function()
    for reason, settings in pairs({
      ["no OpenCL driver"] = { MOCK_PLATFORMS = 0 },
      ["1.2 or later"] = { MOCK_OPENCL_VERSION = "OpenCL 1.1" },
      ["f64"] = { MOCK_HAS_F64 = 0 },
    }) do
      assert.matches("false\t[^\n]*gpufunc: [^\n]*" .. reason, run("libOpenCL.so.1", settings, TRY:format("opencl")))
    end
  end)

  it("whose GPU has faulted says so from then on, and goes on with the others", function()
    run("libcuda.so.1 libnvrtc.so.13", {}, ([[
      local faults, gpu = require("faults"), require("gpufunc")
      local x, other = gpu.array({ 1 }), gpu.array({ 2 }, { device = "cpu" })
      faults.plan("driver", 1, 1, %d)
      local function is_lost(ok, message)
        assert(not ok and message:find("gpufunc: a kernel faulted on cuda:0"), message)
      end
      is_lost(faults.call(gpu.synchronize))
      is_lost(pcall(x.totable, x))
      is_lost(pcall(gpu.array, { 1 }))
      assert((other + 1)[1] == 3)
      gpu.device("cpu")
      gpu.synchronize()
      other:map("x // (x - 2)")
      assert(select(2, pcall(gpu.synchronize)):find("n//0"))
      os.exit(true) -- a lost context's memory cannot be given back
    ]]):format(CUDA.ILLEGAL_ADDRESS))
  end)
end)
