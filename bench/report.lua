-- A device's results as Markdown tables. A ratio is gpufunc's speed over the other's.
local measure = require("bench.measure")
local peers = require("bench.peers")

local report = {}

local DEFAULT_TARGET, MEAN_TARGET, LARGE_ROW_SLACK = 0.98, 2, 0.03
local ELEMENT_BYTES = { f16 = 2, bf16 = 2, f32 = 4, f64 = 8 }

local function judged(text, is_met)
  return is_met and text or "**" .. text .. " (missed)**"
end

local function ratio_text(ratio, target)
  return judged((ratio < 100 and "%.2f" or "%.0f"):format(ratio), ratio >= (target or 0))
end

local function time_text(seconds)
  return seconds and measure.format(seconds) or ""
end

---Nothing, if there are no lines.
local function markdown_table(header, lines)
  if #lines == 0 then return "" end
  local text = { "| " .. table.concat(header, " | ") .. " |", "|---" .. ("|--:"):rep(#header - 1) .. "|" }
  for _, cells in ipairs(lines) do
    text[#text + 1] = "| " .. table.concat(cells, " | ") .. " |"
  end
  return table.concat(text, "\n") .. "\n\n"
end

local function best_time(result)
  local best
  for _, seconds in pairs(result.peers) do
    best = math.min(best or seconds, seconds)
  end
  return best
end

local function against_peers(result)
  local row, best = result.row, best_time(result)
  if not (best and result.value) then return "", "" end
  local target = row.target or DEFAULT_TARGET
  local ratios, targets = ratio_text(best / result.value, target), ("%g"):format(target)
  for peer, lead in pairs(row.leads or {}) do
    if result.peers[peer] then
      local name = " of " .. peers.TITLES[peer]
      ratios = ratios .. "; " .. ratio_text(result.peers[peer] / result.value, lead) .. name
      targets = ("%s; %g%s"):format(targets, lead, name)
    end
  end
  return ratios, targets
end

local function bandwidth(result, copy_rate)
  local row = result.row
  if not (row.moved and result.value) then return "" end
  local rate = row.moved * ELEMENT_BYTES[row.dtype or "f32"] / result.value
  local text = ("%.0f"):format(rate / 1e9)
  if not (copy_rate and row.copy_target) then return text end
  local share = rate / copy_rate
  return judged(("%s (%.0f%%)"):format(text, 100 * share), share >= row.copy_target)
end

local function times_table(run, peers_run)
  local header, lines = { "Work", "gpufunc" }, {}
  for _, peer in ipairs(peers_run) do
    header[#header + 1] = peers.TITLES[peer]
  end
  table.move({ "GB/s", "Of the best", "Target" }, 1, 3, #header + 1, header)
  for _, result in ipairs(run.results) do
    local row = result.row
    if not (row.figure or row.cell or result.other and not next(result.peers)) then
      local cells = { row.title, result.value and time_text(result.value) or "**failed**" }
      for _, peer in ipairs(peers_run) do
        cells[#cells + 1] = time_text(result.peers[peer])
      end
      local ending = { bandwidth(result, run.copy_rate), against_peers(result) }
      lines[#lines + 1] = table.move(ending, 1, #ending, #cells + 1, cells)
    end
  end
  return markdown_table(header, lines)
end

local function mean_of_programs(run)
  local logs, count = 0, 0
  for _, result in ipairs(run.results) do
    local best = result.row.is_in_mean and result.value and best_time(result)
    if best then logs, count = logs + math.log(best / result.value), count + 1 end
  end
  if count == 0 then return "" end
  return ("Over %d whole programs, the geometric mean of the ratios to the best is %s, against a target of %d.\n\n")
    :format(count, ratio_text(math.exp(logs / count), MEAN_TARGET), MEAN_TARGET)
end

local function rivals_table(run)
  local lines = {}
  for _, result in ipairs(run.results) do
    local rival, seconds = result.row.rival, tonumber(result.other or "")
    if rival and seconds then
      lines[#lines + 1] = { result.row.title, time_text(result.value), rival.name, time_text(seconds),
        ratio_text(seconds / result.value, rival.target), rival.target or "" }
    end
  end
  return markdown_table({ "Work", "gpufunc", "Against", "Its time", "Ratio", "Target" }, lines)
end

local function cell_text(result)
  local best = best_time(result)
  if not result.value then return "**failed**" end
  if not best then return time_text(result.value) end
  return time_text(result.value) .. ", " .. ratio_text(best / result.value, result.row.target)
end

---Each cell has a time, and its ratio to the best peer's.
local function cells_table(run)
  local header, lines, places = { "Elements" }, {}, { line = {}, column = {} }
  for _, result in ipairs(run.results) do
    local cell = result.row.cell
    if cell and not places.column[cell.column] then
      header[#header + 1], places.column[cell.column] = cell.column, #header + 1
    end
  end
  for _, result in ipairs(run.results) do
    local cell = result.row.cell
    if cell and not places.line[cell.line] then
      local cells = { cell.line }
      for column = 2, #header do
        cells[column] = ""
      end
      lines[#lines + 1], places.line[cell.line] = cells, cells
    end
    if cell then places.line[cell.line][places.column[cell.column]] = cell_text(result) end
  end
  return markdown_table(header, lines)
end

local function figures_table(run)
  local lines = {}
  for _, result in ipairs(run.results) do
    local row, value = result.row, result.value
    if row.figure then
      local is_met = value and value <= (row.at_most or value) and value >= (row.at_least or value)
      lines[#lines + 1] = { row.title, value and judged(("%.3g"):format(value), is_met) or "**failed**",
        result.other or "", row.at_most and "at most " .. row.at_most or "at least " .. row.at_least }
    end
  end
  return markdown_table({ "Figure", "Measured", "From", "Target" }, lines)
end

---Each other host's time for a row, as a multiple of this one's.
local function hosts_table(run)
  local header, lines = { "Work", arg[-1] }, {}
  for _, host in ipairs(run.hosts) do
    header[#header + 1] = host.lua
  end
  header[#header + 1] = "At most"
  for _, result in ipairs(run.results) do
    local row = result.row
    if #run.hosts > 0 and not row.figure then
      local slack = row.host_slack or row.shapes and (row.calls or 10) <= 10 and LARGE_ROW_SLACK
      local cells = { row.title, time_text(result.value) }
      for _, host in ipairs(run.hosts) do
        local seconds = host.results[#lines + 1].value
        local ratio = seconds and result.value and seconds / result.value
        cells[#cells + 1] = ratio and judged(("%.2f"):format(ratio), not slack or ratio <= 1 + slack) or "**failed**"
      end
      cells[#cells + 1] = slack and ("%.2f"):format(1 + slack) or ""
      lines[#lines + 1] = cells
    end
  end
  return markdown_table(header, lines)
end

---@param run Run
---@param versions table<string, string> of the peers that ran
---@return string
function report.markdown(run, versions)
  local peers_run, names, notes = {}, {}, ""
  for _, peer in ipairs(run.peers) do
    if versions[peer] then
      peers_run[#peers_run + 1], names[#names + 1] = peer, peers.TITLES[peer] .. " " .. versions[peer]
    end
  end
  if #names > 0 then notes = "Beside " .. table.concat(names, ", ") .. ".\n" end
  if run.copy_rate then
    notes = notes .. ("A device-to-device copy moves %.0f GB/s.\n"):format(run.copy_rate / 1e9)
  end
  return ("### %s\n\n%s"):format(run.description, notes ~= "" and notes .. "\n" or "")
    .. times_table(run, peers_run) .. mean_of_programs(run)
    .. rivals_table(run) .. cells_table(run) .. figures_table(run) .. hosts_table(run)
end

return report
