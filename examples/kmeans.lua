-- Lloyd's k-means in plain array code. The differences between every point and every centre are
-- never stored: they fuse into the sum that gives the squared distances.
--   lua5.4 examples/kmeans.lua [thousands of points]
local gpu = require("gpufunc")

local count = 1000 * math.floor(tonumber(arg[1] or 500))
local SPREAD, MAX_ROUNDS = 0.5, 50

local true_centres = gpu.array({ { 0, 0, 0 }, { 6, 0, 1 }, { 0, 7, -2 }, { -5, -4, 3 }, { 4, 5, 6 } }, "f32")
local k, dimensions = true_centres.shape[1], true_centres.shape[2]

gpu.seed(1)
local sources = gpu.randint(1, k, count)
local points = (true_centres[sources] + SPREAD * gpu.randn({ count, dimensions }, "f32")):eval()

---The squared distance from every point to every centre, with shape {points, centres}.
---@param centres gpufunc.Array
---@return gpufunc.Array
local function distances_to(centres) return ((points:unsqueeze(2) - centres) ^ 2):sum(3) end

---Starts each centre at the point that is farthest from those before it.
---@return gpufunc.Array
local function spread_out_centres()
  local centres = points[1]:broadcast_to({ k, dimensions }):copy()
  for i = 2, k do
    centres[i] = points[distances_to(centres):min(2):argmax()]
  end
  return centres
end

---The mean of each cluster. An empty cluster keeps its centre.
---@param labels gpufunc.Array
---@param centres gpufunc.Array
---@return gpufunc.Array
local function means_of(labels, centres)
  local sums = gpu.zeros_like(centres):add_at(labels, points, 1)
  local sizes = labels:bincount(k):unsqueeze(2)
  return gpu.where(sizes:gt(0), sums / sizes, centres):eval()
end

print(("%d points on %s"):format(count, gpu.device()))
local centres, labels = spread_out_centres(), nil
for round = 1, MAX_ROUNDS do
  local distances = distances_to(centres)
  local nearest = distances:argmin(2)
  local moved = labels and nearest:ne(labels):sum() or count
  print(("round %d: mean squared distance %.4f, %d points moved"):format(round, distances:min(2):mean(), moved))
  distances:free()
  if moved == 0 then break end
  labels, centres = nearest, means_of(nearest, centres)
end
print(centres)

local worst = math.sqrt(((true_centres:unsqueeze(2) - centres) ^ 2):sum(3):min(2):max())
print(("every true centre is within %.4f of one that was found"):format(worst))
assert(worst < 10 * SPREAD * math.sqrt(k / count), "a cluster was missed")
