-- Reductions and scans.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local N, S = measure.sizes()
local TALL = { N // 4, 4 }

local function softmax(x)
  local e = gpu.exp(x - x:max(2, { keepdims = true }))
  return (e / e:sum(2, { keepdims = true })):eval()
end

return {
  { name = "sum", cpu = true, shapes = { { N } }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "sum_rows", cpu = true, shapes = { { S, S } }, moved = N,
    run = function(x) return x:sum(2):eval() end },
  { name = "sum_columns", cpu = true, shapes = { { S, S } }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "tall_columns", cpu = true, shapes = { TALL }, moved = N,
    run = function(x) return x:sum(1):eval() end },
  { name = "tall_rows", cpu = true, shapes = { TALL }, moved = N + N // 4,
    run = function(x) return x:sum(2):eval() end },
  { name = "distance", cpu = true, shapes = { { N }, { N } }, moved = 2 * N,
    run = function(x, y) return ((x - y) ^ 2):sum(1):eval() end },
  { name = "softmax", shapes = { { N // 1024, 1024 } }, moved = 2 * N, run = softmax },
  { name = "cumsum", shapes = { { N } }, moved = 2 * N,
    run = function(x) return x:cumsum(1):eval() end },
}
