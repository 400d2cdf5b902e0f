local helpers = require("spec.support.helpers")
local install_mocks = require("spec.faults.install_mocks")

-- On the mock GPU, the calls that happen to be valid cost no compile. No fault is injected, so any Lua can run this.
it("every function answers wrong arguments with an error of its own", function()
  local folder, remove = helpers.temp_dir()
  finally(remove)
  local env = install_mocks(folder, "libcuda.so.1 libnvrtc.so.13")
  env.GPUFUNC_DEVICE, env.GPUFUNC_CACHE_DIR, env.LD_LIBRARY_PATH = "cuda", "/dev/null", folder .. "/lib"
  local args = { helpers.thorough and 4000 or 800, "gpufunc" }
  for name in helpers.run("ls lua/gpufunc"):gmatch("(%S+)%.lua") do
    -- MPI cannot start under the limit on files, and one of its calls ends the process.
    if name ~= "definitions" and name ~= "mpi" then args[#args + 1] = "gpufunc." .. name end
  end
  local before = "ulimit -f 4096" -- since it saves arrays of any size
  local output = helpers.run(
    helpers.lua_command("spec/faults/wrong_arguments.lua", { env = env, args = args, cwd = folder, before = before }))
  assert.is_true(tonumber(output:match("(%d+) functions, %d+ calls, 0 complaints\n$") or 0) > 150, output)
end)
