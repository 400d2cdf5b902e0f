-- What the scripts in this folder share. spec/mpi_spec.lua runs each of them as a job of several ranks.
local gpu = require("gpufunc")

local job = { world = require("gpufunc.mpi").world() }

local function describe(value)
  if type(value) == "table" then
    local items = {}
    for key, item in pairs(value) do items[#items + 1] = tostring(key) .. "=" .. describe(item) end
    table.sort(items)
    return "{" .. table.concat(items, ",") .. "}"
  end
  if math.type(value) == "float" and value == value then return ("%a"):format(value) end
  if math.type(value) == "integer" then return ("%s%d"):format(value > 0 and "+" or "", value) end
  if type(value) ~= "userdata" then return ("%q"):format(value) end
  return ("%s {%s} %q"):format(value.dtype, table.concat(value.shape, ","), value:tobytes())
end

-- Arrays are the same if their dtypes, shapes and bits are.
function job.same(expected, actual)
  if describe(expected) == describe(actual) then return end
  local show = type(expected) == "table" and describe or tostring
  error(("expected %s\ngot %s"):format(show(expected), show(actual)), 2)
end

function job.raises(fn, ...)
  local is_ok, message = pcall(fn)
  if is_ok then error("no error was raised", 2) end
  for _, part in ipairs({ ... }) do
    if not message:find(part, 1, true) then error(("expected %q in: %s"):format(part, message), 2) end
  end
end

-- The script's arguments are a folder that the ranks share, and perhaps a part of the names of the cases to run.
job.folder = arg[1]

function job.case(name, body)
  if not name:find(arg[2] or "", 1, true) then return end
  local is_ok, problem = xpcall(body, debug.traceback)
  if not is_ok then error(("%s, on %s: %s"):format(name, gpu.device(), problem), 0) end
  job.world:barrier()
  if job.world.rank == 1 then print("ok " .. name) end
end

return job
