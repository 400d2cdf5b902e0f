-- Prints the most memory that a compiled program's call takes, as a multiple of its plain call's. Each
-- call has a process of its own, since the pool keeps what it has taken.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local function bytes_of(name, how)
  local pipe <close> = assert(io.popen(measure.command(("scripts/program_memory.lua %s %s"):format(name, how))))
  return assert(tonumber(pipe:read("a")))
end

local worst = 0
for _, row in ipairs(dofile("bench/rows/programs.lua")) do
  if row.name == arg[1] then
    (arg[2] == "plain" and row.rival.run or row.run)(measure.inputs(row))
    print(gpu.stats().bytes_in_use + gpu.stats().bytes_pooled)
  elseif row.is_in_mean and not arg[1] then
    worst = math.max(worst, bytes_of(row.name, "compiled") / bytes_of(row.name, "plain"))
  end
end
if not arg[1] then print(worst) end
