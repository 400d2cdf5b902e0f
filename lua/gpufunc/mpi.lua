-- Many processes, over MPI; see docs/mpi.md.
require("gpufunc")
require("gpufunc.internal.mpi.expect")

local mpi = {}

-- Open MPI sets the last of these in any process that starts it, so they are read before that.
local launched_rank = os.getenv("OMPI_COMM_WORLD_RANK") or os.getenv("PMI_RANK") or os.getenv("PMIX_RANK")

---All the ranks of a job. Each call but `exchange` must be made by all of them, in the same order.
---@class gpufunc.World
---@field rank integer from 1
---@field size integer
---@field barrier fun(self: gpufunc.World) waits for every rank, and for its devices
---@field allreduce fun(self: gpufunc.World, value: any, op?: "sum"|"min"|"max"): any
---@field broadcast fun(self: gpufunc.World, value: any, root?: integer): any
---@field scatter fun(self: gpufunc.World, x: gpufunc.Array?, root?: integer): gpufunc.Array
---@field gather fun(self: gpufunc.World, x: gpufunc.Array, root?: integer): gpufunc.Array?
---@field allgather fun(self: gpufunc.World, x: gpufunc.Array): gpufunc.Array
---@field exchange fun(self: gpufunc.World, x: any, to: integer?, from: integer?): any
---@field save fun(self: gpufunc.World, path: string, x: gpufunc.Array)
---@field load fun(self: gpufunc.World, path: string): gpufunc.Array

---Starts MPI, or joins the host's. Without a launcher, the world has one rank.
---@return gpufunc.World
function mpi.world() return (require("gpufunc.internal.mpi.world")) end

---Whether mpirun or a scheduler started this process. It needs no MPI.
---@return boolean
function mpi.is_launched() return launched_rank ~= nil end

return mpi
