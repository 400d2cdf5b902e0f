-- Conway's Life, with fading trails. Each frame is computed on the device, and copied into an ImageData in one call.
-- Run it with `love examples/love`. Drag the mouse to add cells, and press space to start again.
local gpu = require("gpufunc")

local ZOOM = 2 -- pixels across a cell
local heat, pixels, image

-- A live cell's heat is 1, and a dead one cools.
local function step(at)
  local neighbours = 0
  for row = -1, 1 do
    for column = -1, 1 do
      if (row ~= 0 or column ~= 0) and at(row, column) == 1 then neighbours = neighbours + 1 end
    end
  end
  if neighbours == 3 or neighbours == 2 and at(0, 0) == 1 then return 1 end
  return at(0, 0) * 0.96
end

-- Each of red, green, blue and alpha is a power of the heat.
local POWERS = gpu.array({ 8, 2, 0.5, 0 }, "f32")
local colour = gpu.func(function(value, power) return 255 * value ^ power end, { dtype = "u8", math = "exact" })

local function restart() heat = gpu.rand({ pixels:getHeight(), pixels:getWidth() }, "f32"):lt(0.3):astype("f32") end

function love.load()
  pixels = love.image.newImageData(love.graphics.getWidth() / ZOOM, love.graphics.getHeight() / ZOOM)
  image = love.graphics.newImage(pixels)
  image:setFilter("nearest")
  restart()
end

function love.keypressed(key)
  if key == "space" then restart() end
end

function love.update()
  heat = heat:stencil(step, { boundary = "periodic" })
  if love.mouse.isDown(1) then
    local row = math.floor(love.mouse.getY() / ZOOM) % heat.shape[1] + 1
    local column = math.floor(love.mouse.getX() / ZOOM) % heat.shape[2] + 1
    heat[{ { math.max(row - 2, 1), row }, { math.max(column - 2, 1), column } }] = 1
  end
  colour(heat:unsqueeze(3), POWERS):tobuffer(pixels:getFFIPointer(), pixels:getSize())
  image:replacePixels(pixels)
end

function love.draw() love.graphics.draw(image, 0, 0, 0, ZOOM) end
