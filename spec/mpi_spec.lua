-- Runs real jobs, on each MPI that is installed. The scripts in spec/mpi/ check their own results.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local function has(program) return (helpers.shell("command -v " .. program)) end

local SUFFIXES = {}
for _, suffix in ipairs({ ".openmpi", ".mpich" }) do
  if has("mpirun" .. suffix) and has("mpicc" .. suffix) then SUFFIXES[#SUFFIXES + 1] = suffix end
end
if #SUFFIXES == 0 and has("mpirun") and has("mpicc") then SUFFIXES[1] = "" end

local folder, remove

-- MPI's libraries keep memory until the process ends.
local function command(suffix, ranks, path, opts)
  opts = opts or {}
  local env = { OMPI_ALLOW_RUN_AS_ROOT = "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
    OMPI_MCA_rmaps_base_oversubscribe = "1", PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe",
    OMPI_MCA_hwloc_base_binding_policy = "none", ASAN_OPTIONS = (os.getenv("ASAN_OPTIONS") or "") .. ":detect_leaks=0" }
  for name, value in pairs(opts.env or {}) do env[name] = value end
  local launcher = ("timeout -k 5 200 %s env %s"):format(ranks and ("mpirun%s -n %d"):format(suffix, ranks) or "",
    opts.settings or "")
  return helpers.lua_command(path, { launcher = launcher, env = env, cwd = folder, args = opts.args or { folder } })
end

local function script(source)
  helpers.write_file(folder .. "/script.lua",
    'local gpu = require("gpufunc") local world = require("gpufunc.mpi").world()\n' .. source)
  return folder .. "/script.lua"
end

local function ends_badly(line, ...)
  local is_ok, output, status = helpers.shell(line)
  assert.is_true(not is_ok and status ~= 124, output)
  for _, part in ipairs({ ... }) do assert.matches(part, output, 1, true) end
  return output
end

local function passes(suffix, ranks, name, opts)
  local path = "spec/mpi/" .. name .. ".lua"
  local _, cases = helpers.read_file(path):gsub("\ncase%(", "")
  assert.are.equal(cases, select(2, ("\n" .. helpers.run(command(suffix, ranks, path, opts))):gsub("\nok ", "")))
end

describe("gpufunc.mpi", function()
  before_each(function() folder, remove = helpers.temp_dir() end)
  after_each(function() remove() end)

  it("names the package if MPI is missing", function()
    local without_path = [[sh -c 'lua=$(command -v "$0"); PATH=/absent "$lua" "$@"']]
    ends_badly(command("", nil, script(""), { settings = without_path }), "libopenmpi-dev or libmpich-dev")
  end)

  if #SUFFIXES == 0 then return pending("needs Open MPI or MPICH") end

  it("is a world of one without a launcher", function()
    assert.matches("1\t1\tfalse.*\nmpi: [^\n]*rank 1 of 1", helpers.run(command("", nil,
      script('print(world.rank, world.size, require("gpufunc.mpi").is_launched(), gpu.info())'))))
  end)

  if #SUFFIXES == 2 then
    it("refuses the mpicc of another MPI than the launcher's", function()
      ends_badly(command(".openmpi", 2, script(""), { env = { MPICC = "mpicc.mpich" } }), "2 ranks were launched")
    end)
  end

  helpers.each_device(function(device)
    -- Every combination runs only where it is quick, on the main host and in one tier.
    local is_wide = device == "cpu" and not helpers.sanitized
      and (helpers.thorough or _VERSION == "Lua 5.4" and gpu.tier() == "interpreted")
    for index, suffix in ipairs(SUFFIXES) do
      for _, ranks in ipairs(is_wide and { 1, 2, 3, 4 } or index == 1 and { 4 } or {}) do
        it(("has collectives on %d ranks of mpirun%s"):format(ranks, suffix), function()
          passes(suffix, ranks, "collectives")
        end)
        it(("splits grids over %d ranks of mpirun%s"):format(ranks, suffix), function()
          passes(suffix, ranks, "grids")
        end)
      end
    end

    it("trains as one rank does", function()
      assert.matches("on 3 ranks",
        helpers.run(command(SUFFIXES[1], 3, "examples/data_parallel.lua", { args = { 100 } })))
    end)

    it("runs the cavity as one rank does", function()
      if not helpers.has_library("libpng") then return pending("needs libpng") end
      local function run(ranks)
        local output = helpers.run(command(SUFFIXES[#SUFFIXES], ranks, "examples/cavity.lua", { args = { 24 } }))
        return { output:match("step.*wrote"), helpers.read_file(folder .. "/cavity.png") }
      end
      assert.are.same(run(nil), run(device == "cpu" and 4 or 2))
    end)

    it("ends the job when a kernel fails on one rank", function()
      ends_badly(command(SUFFIXES[1], 2, script([[
        local g = require("gpufunc.grid").new({ 9 }, { world = world })
        g:run(function(i, u) u[i] = i == 9 and error("a bad cell") or i end, g:add("u"))
      ]])), "on rank 2", "a bad cell")
    end)
  end)

  -- The rest depends on neither the device nor the tier.
  if helpers.devices[1] ~= "cpu" or gpu.tier() == "interpreted" then return end

  for _, suffix in ipairs(SUFFIXES) do
    describe("with mpirun" .. suffix, function()
      local ON_CPU = { env = { GPUFUNC_DEVICE = "cpu" } }

      for name, failure in pairs({
        ["raises an error"] = { 'error("a slip")', "rank 2 of 3 ends the job", "a slip" },
        ["exits with a status"] = { "os.exit(3)", "rank 2 of 3 ends the job" },
        ["is killed"] = { 'os.execute("kill -9 $PPID")', "rank 2 of 3 was killed" },
        ["finishes early"] = { "return", "waits for rank 2, which has finished" },
      }) do
        it("ends the job when a rank " .. name, function()
          local path = script(("world:barrier() if world.rank == 2 then %s end world:barrier()"):format(failure[1]))
          assert.no.matches("rank [13] of 3 was killed",
            ends_badly(command(suffix, 3, path, ON_CPU), table.unpack(failure, 2)))
        end)
      end

      it("ends the job when a rank fails before it joins", function()
        helpers.write_file(folder .. "/script.lua", [[
          local mpi = require("gpufunc.mpi")
          assert((os.getenv("PMI_RANK") or os.getenv("OMPI_COMM_WORLD_RANK")) == "0", "an early slip")
          mpi.world():barrier()
        ]])
        ends_badly(command(suffix, 2, folder .. "/script.lua", ON_CPU), "an early slip")
      end)

      it("ends cleanly while ghosts are on their way", function()
        assert.matches("^ok\nok\n$", helpers.run(command(suffix, 2, script([[
          local g = require("gpufunc.grid").new({ 4, 100000 }, { world = world, split = { 2, 1 } })
          g:add("u")
          g:sync()
          io.write("ok\n")
          if world.rank == 2 then os.exit(true) end
        ]]), ON_CPU)))
      end)

      it("leaves MPI to a host that has started it, and sends few messages", function()
        helpers.run(("mpicc%s -shared -fPIC -I%s spec/mpi/host.c -o %s/host.so"):format(suffix,
          helpers.quote(os.getenv("LUA_INCDIR") or "/usr/include/lua5.4"), folder))
        passes(suffix, 4, "hosted", ON_CPU)
      end)

      it("sends more than 2 GiB at once", function()
        if not helpers.thorough then return pending("needs GPUFUNC_TEST_THOROUGH") end
        helpers.run(command(suffix, 2, script([[
          local n = (1 << 29) + 5
          local x = world.rank == 1 and gpu.generate(n, gpu.func(function(i) return i end, { dtype = "i32" })) or nil
          local function check(y, times)
            assert(y:sum() == times * (n * (n + 1) // 2) and y[n] == times * n)
            return y
          end
          x = x or check(world:exchange(nil, nil, 1), 1)
          if world.rank == 1 then world:exchange(x, 2) end
          check(world:broadcast(x, 2), 1):free()
          check(world:allreduce(x), 2)
        ]]), ON_CPU))
      end)
    end)
  end

  it("keeps the old checkpoint when a rank cannot write", function()
    local path = folder .. "/state.npy"
    gpu.save(path, gpu.array({ 1, 2, 3 }))
    ends_badly(command(SUFFIXES[1], 2, script([[
      local x = gpu.ones(1000):eval()
      if world.rank == 2 then os.execute("prlimit --fsize=1000 --pid $PPID") end
      world:save("state.npy", x)
    ]]), { env = { GPUFUNC_DEVICE = "cpu" }, settings = "--ignore-signal=XFSZ" }), "on rank 2", "too large")
    assert.are.same({ 1, 2, 3 }, gpu.load(path):totable())
    assert.are.equal("script.lua\nstate.npy\n", helpers.run("ls -A " .. folder))
  end)

  it("gives the ranks a machine's GPUs in turn, unless a device was chosen", function()
    helpers.write_file(folder .. "/calm.c", '#include "spec/faults/injection.h"\n'
      .. "FaultPlan fault_plan; Holdings holdings; bool fault_strikes(FaultKind kind) { return false; }")
    helpers.build_library(folder .. "/libcuda.so.1", "-I. spec/faults/mock_cuda.c " .. folder .. "/calm.c") -- two GPUs
    helpers.run(("ln -s libcuda.so.1 %s/libnvrtc.so.13"):format(folder))
    helpers.write_file(folder .. "/script.lua", [[
      local gpu = require("gpufunc")
      if (os.getenv("PMI_RANK") or os.getenv("OMPI_COMM_WORLD_RANK")) == "3" then gpu.device("cuda:0") end
      local world, names = require("gpufunc.mpi").world(), {}
      for rank = 1, world.size do names[rank] = world:broadcast(gpu.device(), rank) end
      if world.rank == 1 then print(table.concat(names, " ")) end
    ]])
    assert.matches("cuda:0 cuda:1 cuda:0 cuda:0\n", helpers.run(command(SUFFIXES[#SUFFIXES], 4, folder .. "/script.lua",
      { env = { GPUFUNC_DEVICE = false }, settings = "LD_LIBRARY_PATH=" .. folder })))
  end)

  it("shares the cores and the kernel cache", function()
    local output = helpers.run(command(SUFFIXES[1], 2, script([[
      world:barrier()
      assert(gpu.arange(1, 5):map(function(x) return 3 * x end):tobytes())
      local stats = world:allreduce(gpu.stats())
      if world.rank == 1 then print(stats.compiles, stats.disk_hits, gpu.info()) end
    ]]), { env = { GPUFUNC_DEVICE = "cpu", GPUFUNC_TIER = "compiled", GPUFUNC_CACHE_DIR = folder .. "/cache" } }))
    local compiles, hits = output:match("(%d+)\t(%d+)")
    assert.is_true(compiles == hits and compiles ~= "0", output)
    local alone = tonumber(helpers.run(command("", nil, script("print(gpu.info())"))):match("(%d+) CPU threads"))
    assert.are.equal(math.max(1, alone // 2), tonumber(output:match("(%d+) CPU threads")))
  end)
end)
