-- Times the rows named by its arguments, and prints a line for each: the name, the seconds or the
-- figure, and the rival's seconds or the figure's detail. run.lua starts it again after a failure.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local rows = require("bench.rows")

local function check_agreement(ours, theirs)
  local differing = gpu.abs(ours - theirs):gt(gpu.abs(ours) * 1e-3 + 1e-3):mean()
  assert(differing < 0.01, "the rival computes something else")
end

---@param row Row
local function time(row)
  if row.figure then return row.figure() end
  if row.time then return row.time() end
  local inputs, rival = { measure.inputs(row) }, row.rival
  local samplers = { measure.sampler(row.calls or 10, row.run, table.unpack(inputs)) }
  if rival and (not rival.cuda or gpu.device():find("^cuda")) then
    samplers[2] = measure.sampler(row.calls or 10, rival.run, table.unpack(inputs))
    if rival.agrees then
      check_agreement(row.run(table.unpack(inputs)), rival.run(table.unpack(inputs)))
    end
  end
  return measure.in_turns(7, table.unpack(samplers))
end

local by_name = {}
for _, row in ipairs(rows.load()) do
  by_name[row.name] = row
end
io.stdout:setvbuf("line")
for _, name in ipairs(arg) do
  local value, other = time(by_name[name])
  print(name, value, other or "")
  collectgarbage()
end
