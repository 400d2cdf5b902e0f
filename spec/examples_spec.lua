-- The examples check their own results. All but the demo take a size as their first argument.
-- The one that needs MPI runs in mpi_spec.lua.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local SIZE = 32

local checks = {
  ["examples/raymarch.lua"] = function(folder)
    local picture = gpu.load(folder .. "/raymarch.png")
    local height, width, channels = table.unpack(picture.shape)
    assert.are.same({ SIZE, 3 }, { width, channels })
    local function colour(row, column) return table.unpack(picture[{ row + 1, column + 1 }]:totable()) end
    local sky_red, _, sky_blue = colour(0, 0)
    local ball_red, _, ball_blue = colour(height // 2 - 2, SIZE // 2 - 1)
    assert.is_true(sky_blue > sky_red and ball_red > 2 * ball_blue)
  end,
}

describe("the examples", function()
  helpers.each_device(function()
    for path in helpers.run("ls examples/*.lua | grep -v data_parallel"):gmatch("%S+") do
      it("run: " .. path, function()
        if helpers.read_file(path):find(".png", 1, true) and not helpers.has_library("libpng") then
          return pending("needs libpng")
        end
        if helpers.read_file(path):find("gpufunc.fft", 1, true) and not matrices.has_library("transforms") then
          return pending("needs the device's FFT library")
        end
        local folder, remove = helpers.temp_dir()
        finally(remove)
        -- That one makes a thousand functions, which only the interpreter can afford.
        local env = { GPUFUNC_TIER = path:find("symbolic_regression") and "auto" or nil }
        assert.matches("%S", helpers.run(helpers.lua_command(path, { cwd = folder, args = { SIZE }, env = env,
          is_portable = true })))
        if checks[path] then checks[path](folder) end
      end)
    end
  end)
end)
