-- Many ranks on one machine, each row as a multiple of another speed. MPIRUN names the launcher and its options.
local gpu = require("gpufunc")

local device = gpu.device()
local MPIRUN = os.getenv("MPIRUN") or "mpirun"

local jobs = {}

---Runs a job once, however many rows ask for it.
---@param ranks integer? nil for no launcher, which would bind the process to a core
---@param program string
---@param works string
---@return table<string, number> seconds by work
local function job(ranks, program, works)
  local command = ("GPUFUNC_DEVICE=%s %s %s %s"):format(device, ranks and MPIRUN .. " -n " .. ranks or "",
    program, works)
  if not jobs[command] then
    local pipe <close> = assert(io.popen(command))
    local seconds = {}
    for work in works:gmatch("%S+") do seconds[work] = assert(pipe:read("n"), "this failed: " .. command) end
    jobs[command] = seconds
  end
  return jobs[command]
end

local OURS = arg[-1] .. " bench/start.lua bench/scripts/mpi.lua"
local PEER = ("%s bench/scripts/mpi_peer.py %s"):format(os.getenv("PYTHON") or "python3", device)

local function alone() return job(nil, OURS, "heat heat_plain lbm lbm_plain") end

local function core_count()
  local pipe <close> = assert(io.popen("nproc"))
  return pipe:read("n")
end

local function compare(seconds, other, other_seconds)
  return other_seconds / seconds, ("%.4g ms; %s %.4g ms"):format(seconds * 1e3, other, other_seconds * 1e3)
end

local rows = {}

for _, work in ipairs({ { "heat", "a 3-d heat step" }, { "lbm", "a lattice Boltzmann step" } }) do
  local name, title = table.unpack(work)
  rows[#rows + 1] = { name = "mpi_one_" .. name, title = title .. " in a world of one", cpu = true, at_least = 0.98,
    figure = function() return compare(alone()[name], "a plain grid", alone()[name .. "_plain"]) end }
  if device == "cpu" then
    rows[#rows + 1] = { name = "mpi_cores_" .. name, title = title .. " with a rank on each core", cpu = true,
      at_least = 0.85, figure = function()
        return compare(job(core_count(), OURS, "heat lbm")[name], "threads", alone()[name .. "_plain"])
      end }
  else
    rows[#rows + 1] = { name = "mpi_shared_" .. name, title = title .. " on 4 ranks that share the GPU", cuda = true,
      at_least = 1.5, figure = function()
        local works = "heat lbm array"
        return compare(job(4, OURS, works)[name], "mpi4py with CuPy", job(4, PEER, works)[name])
      end }
  end
end

for _, work in ipairs({ { "array", "256 MiB" }, device == "cpu" and { "number", "one number" } or nil }) do
  local name, works = work[1], device == "cpu" and "array number" or "heat lbm array"
  rows[#rows + 1] = { name = "mpi_allreduce_" .. name, title = "allreduce of " .. work[2], cpu = true, at_least = 0.98,
    figure = function()
      local ranks = math.min(4, core_count())
      return compare(job(ranks, OURS, works)[name], "mpi4py", job(ranks, PEER, works)[name])
    end }
end

return rows
