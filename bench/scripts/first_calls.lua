-- Prints the geometric mean of the whole programs' first calls, with nothing cached.
local gpu = require("gpufunc")
local measure = require("bench.measure")

if not arg[1] then
  os.exit(os.execute(('export GPUFUNC_CACHE_DIR="$(mktemp -d)"; trap \'rm -r "$GPUFUNC_CACHE_DIR"\' EXIT; %s')
    :format(measure.command("scripts/first_calls.lua cold"))))
end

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
