-- A stable sort of each row of a matrix, in ascending order with NaN last. It ranks the elements within short
-- runs, and then merges pairs of runs until one is left.
local gpu, check = ...

local min, max = math.min, math.max

local FIRST_RUN = 16

-- How many elements one call of the merge writes. They are powers of two, so a share never straddles two merges.
local GPU_SHARE, CPU_SHARE = 8, 4096

---@param a number
---@param b number
---@return boolean
local function precedes(a, b) return a < b or (b ~= b and a == a) end

local sort_runs = gpu.kernel(function(row, i, keys, to, to_places)
  local start, key, rank = (i - 1) // FIRST_RUN * FIRST_RUN, keys:get(row, i), 1
  for j = start + 1, min(start + FIRST_RUN, keys.shape[2]) do
    local other = keys:get(row, j)
    if precedes(other, key) or (j < i and not precedes(key, other)) then rank = rank + 1 end
  end
  to:set(row, start + rank, key)
  if to_places then to_places:set(row, start + rank, i) end
end)

local merge_runs = gpu.kernel(function(row, part, from, to, from_places, to_places, run, share)
  local length, done = from.shape[2], (part - 1) * share
  local start = done - done % (2 * run)
  local middle, finish = min(start + run, length), min(start + 2 * run, length)
  -- The merge path: a binary search for how many of the earlier outputs come from the left run.
  local earlier = done - start
  local low, high = max(0, earlier - (finish - middle)), min(earlier, middle - start)
  while low < high do
    local taken = (low + high) // 2
    if precedes(from:get(row, middle + earlier - taken), from:get(row, start + taken + 1)) then
      high = taken
    else
      low = taken + 1
    end
  end
  local left, right = start + low + 1, middle + earlier - low + 1
  for i = done + 1, min(done + share, finish) do
    local source = left
    if left > middle or (right <= finish and precedes(from:get(row, right), from:get(row, left))) then
      source, right = right, right + 1
    else
      left = left + 1
    end
    to:set(row, i, from:get(row, source))
    if to_places then to_places:set(row, i, from_places:get(row, source)) end
  end
end)

---@param keys gpufunc.Array a matrix of numbers, not `u64`
---@param wants_places boolean
---@return gpufunc.Array sorted
---@return gpufunc.Array? places where in its row each came from
return function(keys, wants_places)
  check.settle(keys) -- A kernel would store nothing for keys that failed, and leave the result readable.
  local shape, device = keys.shape, keys.device
  local function new_pair()
    return gpu.empty(shape, { dtype = keys.dtype, device = device }),
      wants_places and gpu.empty(shape, { dtype = shape[2] < 1 << 31 and "i32" or "i64", device = device }) or nil
  end
  local from, from_places = new_pair()
  sort_runs:launch(shape, keys, from, from_places)
  if shape[2] <= FIRST_RUN then return from, from_places end
  local to, to_places = new_pair()
  local run = FIRST_RUN
  while run < shape[2] do
    local share = min(2 * run, device == "cpu" and CPU_SHARE or GPU_SHARE)
    merge_runs:launch({ shape[1], (shape[2] + share - 1) // share }, from, to, from_places, to_places, run, share)
    from, to, from_places, to_places, run = to, from, to_places, from_places, 2 * run
  end
  to:free()
  if to_places then to_places:free() end
  return from, from_places
end
