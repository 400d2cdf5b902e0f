-- Stencils and explicit kernels.
local measure = require("bench.measure")

local N, S = measure.sizes()

local function heat(at)
  return at(0, 0) + 0.1 * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0))
end

return {
  { name = "heat", cpu = true, shapes = { { S, S } }, moved = 2 * N,
    run = function(u) return u:stencil(heat, { boundary = "periodic" }):eval() end },
}
