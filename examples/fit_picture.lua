-- Trains a small network to give a picture's colour from a pixel's position. It draws the picture, and
-- beside it what the network has learnt, to fit_picture.png.
--   lua5.4 examples/fit_picture.lua [side in pixels] [an RGB picture to fit instead]
local gpu = require("gpufunc")
local optim = require("gpufunc.optim")

local side = math.floor(tonumber(arg[1] or 96))
local WIDTH, STEPS = 48, 600

---Five petals on a sky that fades.
local function flower(row, column)
  local x, y = 2 * column / side - 1, 2 * row / side - 1
  local radius = math.sqrt(x * x + y * y)
  if radius < 0.18 then return 0.95, 0.8, 0.1 end
  if radius < 0.55 + 0.25 * math.cos(5 * gpu.atan2(x, -y)) then return 0.9, 0.2 + 0.6 * radius, 0.5 end
  return 0.3 + 0.2 * y, 0.55 + 0.2 * y, 0.9
end

local picture = arg[2] and gpu.load(arg[2], "f32")[{ {}, {}, { 1, 3 } }] / 255
  or gpu.stack({ gpu.generate({ side, side }, flower) }, 3):astype("f32")
local height, width = picture.shape[1], picture.shape[2]
local colours = picture:reshape({ height * width, 3 }):eval()
local down, across = gpu.generate({ height, width }, function(i, j) return i / height - 0.5, j / width - 0.5 end)
local positions = gpu.stack({ down, across }, 3):astype("f32"):reshape({ height * width, 2 }):eval()

local function layer(inputs, outputs, scale)
  return { weights = gpu.randn({ inputs, outputs }, "f32") * (scale / math.sqrt(inputs)),
    bias = gpu.randn(outputs, "f32") }
end

local function paint(net)
  local x = positions
  for i, each in ipairs(net) do
    x = x:matmul(each.weights) + each.bias
    x = i < #net and gpu.sin(x) or 1 / (1 + gpu.exp(-x))
  end
  return x
end

local function loss(net) return ((paint(net) - colours) ^ 2):mean() end

gpu.seed(1)
local net, adam = { layer(2, WIDTH, 15), layer(WIDTH, WIDTH, 1), layer(WIDTH, 3, 0.1) }, optim.adam({ rate = 0.01 })

local train = gpu.compile(function(steps)
  for _ = 1, steps do
    adam:step(net, gpu.grad(loss)(net))
  end
end)

print(("%d×%d pixels on %s"):format(width, height, gpu.device()))
for steps = 100, STEPS, 100 do
  train(100)
  print(("%4d steps: the root mean square error is %.4f"):format(steps, math.sqrt(loss(net))))
end
assert(loss(net) < 0.25 * colours:var(1):mean(), "the network has learnt too little")

gpu.save("fit_picture.png", gpu.concat({ picture, paint(net):reshape(picture.shape) }, 2))
print("wrote fit_picture.png")
