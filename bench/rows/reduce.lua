-- Reductions and scans.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local N, S = measure.sizes()
local TALL, ROWS = { N // 4, 4 }, { N // 1024, 1024 }
local KEEP = { keepdims = true }

local function softmax(x)
  local e = gpu.exp(x - x:max(2, KEEP))
  return (e / e:sum(2, KEEP)):eval()
end

local function layer_norm(x, gain, bias)
  return ((x - x:mean(2, KEEP)) / gpu.sqrt(x:var(2, KEEP) + 1e-5) * gain + bias):eval()
end

return {
  { name = "sum", title = "sum of all", cpu = true, shapes = { { N } }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "sum_rows", title = "S×S, sum of each row", cpu = true, shapes = { { S, S } }, moved = N,
    run = function(x) return x:sum(2):eval() end },
  { name = "sum_columns", title = "S×S, sum of each column", cpu = true, shapes = { { S, S } }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "tall_columns", title = "N/4×4, sum of each column", cpu = true, shapes = { TALL }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "tall_rows", title = "N/4×4, sum of each row", cpu = true, shapes = { TALL }, moved = N + N // 4,
    run = function(x) return x:sum(2):eval() end },
  { name = "distance", title = "sum of (x − y)²", cpu = true, shapes = { { N }, { N } }, moved = 2 * N,
    run = function(x, y) return ((x - y) ^ 2):sum(1):eval() end },
  { name = "softmax", title = "softmax of rows of 1024", shapes = { ROWS }, moved = 2 * N, run = softmax },
  { name = "layer_norm", title = "layer norm of rows of 1024", shapes = { ROWS, { 1024 }, { 1024 } },
    moved = 2 * N, run = layer_norm },
  { name = "cumsum", title = "cumulative sum", shapes = { { N } }, moved = 2 * N, target = 1.1,
    run = function(x) return x:cumsum(1):eval() end },
}
