-- Finds the rows of the table: each file of bench/rows/ returns a list of them, written as a user
-- would write them. The Python file beside it has the peers' side, under the same names.
local rows = {}

---@class Rival another way to do a row's work, timed on the same inputs
---@field name string
---@field run function
---@field target number? the row's least speed, as a multiple of the rival's
---@field cuda boolean? true if it needs a CUDA device

---@class Row
---@field name string
---@field title string? a few words for the table; the name by default
---@field shapes integer[][]? of the inputs, which are uniform in 0.5 .. 1.5
---@field dtype string? of the inputs; f32 by default
---@field inputs (fun(): ...)? makes gpufunc's inputs, where random ones will not do
---@field run function? takes the inputs, and launches the work
---@field time (fun(): number)? the seconds, for a row that times itself
---@field calls integer? in one sample; 10 by default
---@field moved integer? how many elements it must read and write
---@field cpu boolean? true if it is timed on the CPU too
---@field peer_row string? the name of the peers' side, if it differs
---@field target number? its least speed, as a multiple of the best peer's; 0.98 by default
---@field against string? the one peer that `target` is about
---@field copy_target number? its least share of the copy's bandwidth
---@field rival Rival?

---The rows, sized for the default device.
---@return Row[]
function rows.load()
  local list = {}
  local files <close> = assert(io.popen("ls bench/rows/*.lua"))
  for path in files:lines() do
    local found = dofile(path)
    table.move(found, 1, #found, #list + 1, list)
  end
  return list
end

return rows
