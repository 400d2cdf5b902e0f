local helpers = require("spec.support.helpers")

describe("an OpenCL device without f64 or 64-bit atomics", function()
  helpers.each_device(function(device)
    if not device:find("^opencl") then return end
    local folder, remove

    -- The stand-in needs the real loader under another name, so it is linked against a blank.
    lazy_setup(function()
      folder, remove = helpers.temp_dir()
      local loader = helpers.read_file("/proc/self/maps"):match("/%S*libOpenCL%.so%S*")
      helpers.build_library(folder .. "/libloader.so", "-x c /dev/null")
      helpers.build_library(folder .. "/libOpenCL.so.1",
        ("spec/support/modest_opencl.c -L%s -Wl,--no-as-needed -lloader -ldl"):format(helpers.quote(folder)))
      helpers.run(("ln -sf %s %s/libloader.so"):format(helpers.quote(loader), helpers.quote(folder)))
    end)
    lazy_teardown(function() remove() end)

    local function run(source)
      local path = folder .. ":" .. (os.getenv("LD_LIBRARY_PATH") or folder)
      return helpers.run_lua('local gpu = require("gpufunc")\n' .. source,
        { env = { LD_LIBRARY_PATH = path, GPUFUNC_CACHE_DIR = folder .. "/cache" } })
    end

    it("names what it lacks", function()
      assert.matches("^false.*gpufunc:.*f64 arrays\nfalse.*gpufunc:.*no f64.*\nfalse.*atomic.*64%-bit", run([[
        local integers = gpu.array({ 1, 2 })
        print(pcall(gpu.map, "x + 1", gpu.array({ 0.5 })))
        print(pcall(gpu.map, "x / 2 > 1", integers))
        print(pcall(function() gpu.kernel(function(i) gpu.atomic_add(integers, 1, i) end):launch(2) end))]]))
    end)

    it("works in f32, and reports failures", function()
      assert.matches("^10%.0\t2%.5\t10%.0\t2%.0\ttrue\t4%.0\nfalse.*n//0", run([[
        local x, halves = gpu.arange(1, 4, 1, "f32"), gpu.linspace(0, 1, 3, "f16")
        print(x:sum(), x:mean(), x:cumsum(1)[4], (halves * 4)[2], gpu.rand(9, "f32"):max() < 1,
          gpu.adapt(gpu.array({ 1.5, 4 }, { device = "cpu" }), { device = x.device, float = "f32" })[2])
        print(pcall(function() return gpu.array({ 1, 0 }):map("1 // x"):totable() end))]]))
    end)
  end)
end)
