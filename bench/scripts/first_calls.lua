-- Prints the geometric mean of the whole programs' first calls.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local logs, count = 0, 0
for _, row in ipairs(dofile("bench/rows/programs.lua")) do
  if row.is_in_mean then
    local inputs = { measure.inputs(row) }
    local start = gpu.clock()
    row.run(table.unpack(inputs))
    logs, count = logs + math.log(gpu.clock() - start), count + 1
  end
end
print(math.exp(logs / count))
