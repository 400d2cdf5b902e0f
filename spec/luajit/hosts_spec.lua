-- gpufunc inside LÖVE and Neovim. Each test is skipped if its host is not installed.
local helpers = require("spec.support.helpers")

local function absolute(paths)
  return (paths:gsub("[^;]+", function(path) return path:find("^/") and path or helpers.root .. "/" .. path end))
end

local function has(...)
  for _, program in ipairs({ ... }) do
    if not helpers.shell("command -v " .. program) then return false end
  end
  return true
end

-- Maps a function, forgets the module as a reloader would, and goes on with the old array in the new module.
local RELOAD = [[
  local function reload(k)
    local old = require("gpufunc").arange(1, 200000, "f64"):map(function(v) return v * k end)
    for name in pairs(package.loaded) do
      if name:find("^gpufunc") then package.loaded[name] = nil end
    end
    collectgarbage()
    return require("gpufunc.activations").relu(old - k):map(function(v) return v / k end):sum()
  end
]]
local RELOADED = 199999 * 200000 / 2

helpers.each_device(function(device)
  local folder, remove

  before_each(function() folder, remove = helpers.temp_dir() end)
  after_each(function() remove() end)

  local function run(command)
    local quote = helpers.quote
    return helpers.run(("cd %s && env HOME=%s GPUFUNC_DEVICE=%s LUA_PATH=%s LUA_CPATH=%s timeout 120 %s"):format(
      quote(folder), quote(folder), device, quote(absolute(package.path)), quote(absolute(package.cpath)), command))
  end

  local function output(name) return helpers.read_file(folder .. "/" .. name) end

  describe("LÖVE", function()
    local function play(source)
      helpers.write_file(folder .. "/conf.lua", helpers.read_file("examples/love/conf.lua"))
      helpers.write_file(folder .. "/main.lua", [[
        function love.errorhandler(message)
          print(debug.traceback(message))
          os.exit(1)
        end
        local function save(name, bytes)
          local file = assert(io.open(name, "wb"))
          file:write(bytes)
          file:close()
        end
      ]] .. source)
      run("xvfb-run -a -s '-screen 0 1024x768x24' love .")
    end

    it("shows one generation of Life in each frame of the example", function()
      if not has("love", "xvfb-run") then return pending("needs love and xvfb-run") end
      play(([[
        dofile(%q)
        local draw, frame = love.draw, 0
        function love.draw()
          draw()
          frame = frame + 1
          local name = "frame" .. frame
          if frame >= 9 then love.graphics.captureScreenshot(function(shot) save(name, shot:getString()) end) end
          if frame == 10 then love.event.quit() end
        end]]):format(helpers.root .. "/examples/love/main.lua"))
      local rows, columns, before, after = 256, 384, output("frame9"), output("frame10")
      assert.are.equal(rows * columns * 16, #after)
      local function colour(frame, row, column)
        local at = (row % rows * 4 * columns + column % columns * 2) * 4
        return frame:byte(at + 1, at + 3)
      end
      local live, fading = 0, 0
      for row = 0, rows - 1 do
        for column = 0, columns - 1 do
          local near = 0
          for i = 0, 8 do
            if colour(before, row + i % 3 - 1, column + math.floor(i / 3) - 1) == 255 then near = near + 1 end
          end
          local red, _, blue = colour(after, row, column)
          local lives = near == 3 or near == 4 and colour(before, row, column) == 255
          if lives ~= (red == 255) then error(("the cell at %d, %d is wrong"):format(row, column)) end
          live, fading = live + (lives and 1 or 0), fading + (blue > red and 1 or 0)
        end
      end
      assert.is_true(live > rows * columns / 10 and fading > rows * columns / 10)
    end)

    it("runs in several threads at once, which reload the module, and after a restart", function()
      if not has("love", "xvfb-run") then return pending("needs love and xvfb-run") end
      play(([[
        local RELOAD = %q
        function love.load()
          local is_restarted = io.open("first")
          local channel, threads = love.thread.newChannel(), {}
          for k = 1, 4 do
            threads[k] = love.thread.newThread(RELOAD .. "local channel, k = ... channel:push(reload(k) + reload(k))")
            threads[k]:start(channel, k)
          end
          local total = loadstring(RELOAD .. "return reload(5)")()
          for _, thread in ipairs(threads) do
            thread:wait()
            total = total + assert(channel:pop(), thread:getError())
          end
          save(is_restarted and "second" or "first", total)
          love.event.quit(is_restarted and 0 or "restart")
        end]]):format(RELOAD))
      assert.are.same({ 9 * RELOADED, 9 * RELOADED }, { tonumber(output("first")), tonumber(output("second")) })
    end)
  end)

  describe("Neovim", function()
    local function edit(source)
      helpers.write_file(folder .. "/script.lua", source)
      return run("nvim --headless -u NONE -i NONE -c 'luafile script.lua' -c 'qall!' </dev/null")
    end

    it("draws the example's picture, as the interpreter would", function()
      if not has("nvim") then return pending("needs nvim") end
      local example = helpers.read_file("examples/neovim/mandelbrot.lua")
      local messages = edit(example .. [[
        for row, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, false)) do
          for column = 1, width do
            assert(line:byte(column) == SHADES:byte(shade(row, column)))
          end
        end
        vim.fn.writefile(lines, "picture")]])
      assert.is_nil(messages:find("E5113"), messages)
      assert.matches("^ [ .:]*\n.*@@@@@@@@", output("picture"))
    end)

    it("reloads the module, also in a timer and a coroutine", function()
      if not has("nvim") then return pending("needs nvim") end
      local messages = edit(RELOAD .. [[
        local sums = { coroutine.wrap(reload)(1), reload(2) }
        vim.defer_fn(function() sums[3] = reload(3) end, 1)
        vim.wait(60000, function() return sums[3] ~= nil end)
        vim.fn.writefile({ table.concat(sums, " ") }, "sums")]])
      assert.is_nil(messages:find("E5113"), messages)
      assert.are.equal(("%d %d %d\n"):format(RELOADED, RELOADED, RELOADED), output("sums"))
    end)
  end)
end)
