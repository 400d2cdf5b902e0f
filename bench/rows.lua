-- Finds the rows of the tables: each file of bench/rows/ returns a list of them, written as a user
-- would write them. The Python file beside it has the GPU peers' side, under the same names.
local gpu = require("gpufunc")

local rows = {}

---@class Rival another way to do a row's work, timed on the same inputs
---@field name string
---@field run function
---@field target number? the row's least speed, as a multiple of the rival's
---@field cuda boolean? true if it needs a CUDA device
---@field agrees boolean? true to check that the two return the same array, within rounding

---@class Row
---@field name string
---@field title string? a few words for the table; the name by default
---@field area string? its file's name, filled in here
---@field shapes integer[][]? of the inputs, which lie in 0.5 .. 1.5
---@field dtype string? of the inputs; f32 by default
---@field layout string? "even" for evenly spaced inputs, "offset" for misaligned ones, or a view: see workloads.lua
---@field inputs (fun(): ...)? makes gpufunc's inputs, where those will not do
---@field run function? takes the inputs, and launches the work
---@field time (fun(): number)? the seconds, for a row that times itself
---@field calls integer? in one sample; 10 by default
---@field moved integer? how many elements it must read and write
---@field cpu boolean? true if it is timed on the CPU too
---@field peer_row string? the name of the peers' side, if it differs
---@field target number? its least speed on a GPU, as a multiple of the best peer's; else 0.98
---@field cpu_target number? the same on the CPU
---@field leads table<string, number>? further least speeds, as multiples of these peers'
---@field copy_target number? its least share of the copy's bandwidth
---@field host_slack number? by how much another host may be slower; 0.03 for a row of large arrays
---@field rival Rival?
---@field is_in_mean boolean? true if it counts in the geometric mean of the whole programs
---@field cell { line: string, column: string }? its place in a table of its area's own
---@field figure (fun(): number, string?)? what it measures in place of a time, and some detail
---@field at_most number? a bound on the figure
---@field at_least number?
---@field cuda boolean? true if it needs a CUDA device

local FIRST_AREAS = { map = 1, reduce = 2, kernels = 3, loops = 4, algebra = 5, order = 6, programs = 7, training = 8 }

local function areas()
  local names = {}
  local files <close> = assert(io.popen("ls bench/rows/*.lua"))
  for path in files:lines() do
    names[#names + 1] = path:match("([%w_]+)%.lua$")
  end
  table.sort(names, function(a, b)
    local first, second = FIRST_AREAS[a] or math.huge, FIRST_AREAS[b] or math.huge
    return first < second or first == second and a < b
  end)
  return names
end

---The rows for the default device, at its sizes.
---@return Row[]
function rows.load()
  local list, device = {}, gpu.device()
  for _, area in ipairs(areas()) do
    for _, row in ipairs(dofile("bench/rows/" .. area .. ".lua")) do
      row.area, row.title = area, row.title or row.name
      if device == "cpu" then row.target = row.cpu_target end
      if (row.cpu or device ~= "cpu") and (not row.cuda or device:find("^cuda")) then
        list[#list + 1] = row
      end
    end
  end
  return list
end

return rows
