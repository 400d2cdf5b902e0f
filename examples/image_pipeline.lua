-- An image pipeline in array code: grey, blur, histogram equalisation and Sobel edges. It draws its
-- own dim, noisy picture of a disc, and writes the stages side by side to pipeline.png.
--   lua5.4 examples/image_pipeline.lua [side in pixels]
local gpu = require("gpufunc")

local side = math.floor(tonumber(arg[1] or 512))
local LEVELS, RADIUS = 256, 0.3

local across = gpu.linspace(-0.5, 0.5, side, "f32")
local distance = gpu.hypot(across, across:unsqueeze(2))

---@return gpufunc.Array picture bytes of shape {side, side, 3}
local function draw()
  local inside = distance:lt(RADIUS):unsqueeze(3)
  local colours = gpu.where(inside, gpu.array({ 150, 120, 60 }, "f32"), gpu.array({ 40, 60, 90 }, "f32"))
  return (colours + 4 * gpu.randn({ side, side, 3 }, "f32")):astype("u8"):eval()
end

---@param picture gpufunc.Array
---@return gpufunc.Array
local function to_grey(picture) return picture:matmul(gpu.array({ 0.299, 0.587, 0.114 }, "f32")) end

---Applies a three-tap filter along an axis. The result is one pixel shorter at each end.
---@param image gpufunc.Array
---@param axis integer
---@param weights number[]
---@return gpufunc.Array
local function filter(image, axis, weights)
  return weights[1] * image:slice(axis, 1, -3) + weights[2] * image:slice(axis, 2, -2)
    + weights[3] * image:slice(axis, 3, -1)
end

local SMOOTH, DERIVATIVE = { 0.25, 0.5, 0.25 }, { -0.5, 0, 0.5 }

---@param image gpufunc.Array
---@return gpufunc.Array
local function blur(image) return filter(filter(image, 1, SMOOTH), 2, SMOOTH):eval() end

---@param image gpufunc.Array
---@return gpufunc.Array
local function edge_strength(image)
  local vertical = filter(filter(image, 1, DERIVATIVE), 2, SMOOTH)
  local horizontal = filter(filter(image, 1, SMOOTH), 2, DERIVATIVE)
  return gpu.hypot(vertical, horizontal):eval()
end

---Replaces each level by the fraction of the pixels that are no brighter.
---@param image gpufunc.Array
---@return gpufunc.Array
local function equalise(image)
  local levels = gpu.clamp(image:astype("i32") + 1, 1, LEVELS)
  local cdf = levels:bincount(LEVELS):cumsum(1) / image.size
  return (cdf * (LEVELS - 1)):astype("f32")[levels]
end

---@param image gpufunc.Array
---@param margin integer
---@return gpufunc.Array
local function crop(image, margin) return image[{ { 1 + margin, -1 - margin }, { 1 + margin, -1 - margin } }] end

gpu.seed(1)
local grey = to_grey(draw())
local blurred = blur(grey)
local equalised, strength = equalise(blurred), edge_strength(blurred)
local edges = strength:gt(strength:max() / 2)

local sheet = gpu.concat({ crop(grey, 2), crop(equalised, 1), edges * (LEVELS - 1) }, 2):astype("u8")
gpu.save("pipeline.png", sheet)

local radii = crop(distance, 2)[edges]
print(("%d×%d pixels on %s; wrote pipeline.png"):format(side, side, gpu.device()))
print(("contrast (standard deviation) %.1f, and %.1f once equalised"):format(blurred:std(), equalised:std()))
print(("%d edge pixels, at a mean radius of %.3f; the disc has %.3f"):format(#radii, radii:mean(), RADIUS))
assert(gpu.abs(radii - RADIUS):max() < 3 / side, "an edge was found away from the rim")
