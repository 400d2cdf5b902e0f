-- The work in which the host's Lua matters most: a kernel's indices, and the cost of a call.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local N, S = measure.sizes()

local smooth = gpu.kernel(function(row, column, out, x, side)
  local i = (row - 1) * side + column
  out[i] = x[i] + x[(row - 1) * side + column % side + 1] + x[row % side * side + column]
end)

local function saxpy(x, y) return 2.5 * x + y end

return {
  { name = "indexing_kernel", title = "a kernel that computes its indices", cpu = true, shapes = { { N } },
    moved = 2 * N, host_slack = 0.1,
    run = function(x)
      local out = gpu.empty(N, "f32")
      smooth:launch({ S, S }, out, x, S)
      return out
    end },
  { name = "small_call", title = "`map` on 16 elements", cpu = true, shapes = { { 16 }, { 16 } }, calls = 3000,
    host_slack = 0.25, run = function(x, y) return x:map(saxpy, y) end },
}
