-- Shapes that need a schedule of their own to be fast. bench/sweep.lua looks for more.
local workloads = require("bench.workloads")

local function row(name, title, work, target)
  return workloads.row(work, { name = name, title = title, target = target or 1 })
end

return {
  row("var", "`var` of 2^27", { operation = "var", shape = { 1 << 27 } }),
  row("planes", "4096×8192×3 to planes", { operation = "copy", shape = { 4096, 8192, 3 }, order = { 3, 1, 2 } }),
  row("pixels", "3×4096×8192 to pixels", { operation = "copy", shape = { 3, 4096, 8192 }, order = { 2, 3, 1 } }),
  row("compress", "`compress` of 2^27 by a computed mask", { operation = "compress", shape = { 1 << 27 } }),
  row("softmax_8", "softmax of rows of 8", { operation = "softmax", shape = { 1 << 24, 8 }, axis = 2 }),
  row("softmax_10", "softmax of rows of 10", { operation = "softmax", shape = { 1 << 23, 10 }, axis = 2 }),
  row("softmax_50000", "softmax of rows of 50,000", { operation = "softmax", shape = { 2048, 50000 }, axis = 2 }, 1.3),
  row("softmax_131071", "softmax of rows of 131,071", { operation = "softmax", shape = { 1024, 131071 }, axis = 2 }),
  row("cumsum_16", "`cumsum` of rows of 16", { operation = "cumsum", shape = { 1 << 23, 16 }, axis = 2 }),
  row("cumsum_45", "`cumsum` of rows of 45", { operation = "cumsum", shape = { 1 << 21, 45 }, axis = 2 }),
  row("embedding", "`take` of 2^18 rows of 512", { operation = "take", shape = { 1 << 18, 512 } }),
  row("argmax_rows", "`argmax` of rows of 1000", { operation = "argmax", shape = { 1 << 17, 1000 }, axis = 2 }),
  row("laplacian", "periodic 7-point stencil, 512³", { operation = "laplacian", shape = { 512, 512, 512 } }),
  row("sum_middle", "512³, sum over the middle axis", { operation = "sum", shape = { 512, 512, 512 }, axis = 2 }),
}
