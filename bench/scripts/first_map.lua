-- Prints the milliseconds of a process's first map, with its array and its result.
local gpu = require("gpufunc")

local values = {}
for i = 1, 1000 do values[i] = i / 1000 end
local start = require("bench_native").now()
assert(#gpu.array(values):map(function(v) return math.sin(v) * v + 1 end):totable() == 1000)
print((require("bench_native").now() - start) * 1e3)
