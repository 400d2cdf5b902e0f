-- The examples check their own results. All but the demo take a size as their first argument.
local helpers = require("spec.support.helpers")

local SIZE = 32

local checks = {
  ["examples/raymarch.lua"] = function(folder)
    local width, height, pixels = helpers.read_file(folder .. "/raymarch.ppm"):match("^P6\n(%d+) (%d+)\n255\n(.*)")
    assert.are.same({ SIZE, 3 * width * height }, { tonumber(width), #pixels })
    local function colour(row, column) return string.unpack("BBB", pixels, 3 * (row * SIZE + column) + 1) end
    local sky_red, _, sky_blue = colour(0, 0)
    local ball_red, _, ball_blue = colour(height // 2 - 2, SIZE // 2 - 1)
    assert.is_true(sky_blue > sky_red and ball_red > 2 * ball_blue)
  end,
}

describe("the examples", function()
  helpers.each_device(function()
    for path in helpers.run("ls examples/*.lua"):gmatch("%S+") do
      it("run: " .. path, function()
        local folder, remove = helpers.temp_dir()
        finally(remove)
        assert.matches("%S", helpers.run(helpers.lua_command(path, { cwd = folder, args = { SIZE } })))
        if checks[path] then checks[path](folder) end
      end)
    end
  end)
end)
