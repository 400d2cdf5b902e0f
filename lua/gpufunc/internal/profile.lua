-- Makes the report that gpu.profile returns.
local _, helpers = ...

---The calls of each report, as a flat list of a row, a start and a length.
---@type table<gpufunc.Report, any[]>
local spans_of = setmetatable({}, { __mode = "k" })

local Report = { __name = "gpufunc.report" }
Report.__index = Report

---@param seconds number
---@return string
local function duration(seconds)
  if seconds >= 1 then return ("%.2f s"):format(seconds) end
  if seconds >= 1e-3 then return ("%.2f ms"):format(seconds * 1e3) end
  return ("%.1f us"):format(seconds * 1e6)
end

---@param self gpufunc.Report
---@return string
function Report.__tostring(self)
  local width = #"where"
  for _, row in ipairs(self.rows) do
    width = math.max(width, #row.where)
  end
  local lines = {}
  local function add(where, ...)
    local rest = ("  %-8s %8s %10s %8s  %s"):format(...)
    lines[#lines + 1] = where .. (" "):rep(width - #where) .. rest:gsub(" +$", "")
  end
  add("where", "kind", "calls", "time", "GB/s", "note")
  for _, row in ipairs(self.rows) do
    local rate = row.bytes > 0 and row.seconds > 0 and ("%.1f"):format(row.bytes / row.seconds / 1e9) or ""
    add(row.where, row.kind, row.calls, duration(row.seconds), rate, row.note or "")
  end
  lines[#lines + 1] = "The call took " .. duration(self.seconds) .. "."
  return table.concat(lines, "\n")
end

---A JSON string. Text that is not UTF-8 is read as Latin-1.
---@param text string
---@return string
local function quoted(text)
  local special = utf8.len(text) and '[%c"\\]' or '[%c"\\\128-\255]'
  return '"' .. text:gsub(special, function(byte) return ("\\u%04x"):format(byte:byte()) end) .. '"'
end

---Microseconds, printed without the locale's decimal mark.
---@param seconds number
---@return string
local function microseconds(seconds)
  local nanoseconds = math.floor(seconds * 1e9)
  return ("%d.%03d"):format(nanoseconds // 1000, nanoseconds % 1000)
end

---Writes the Trace Event Format, with kernels on one track and the host's work on another.
---@param self gpufunc.Report
---@param path string
function Report.save(self, path)
  local spans, events = spans_of[self], {}
  if not spans then error("gpufunc: save takes a colon: report:save(path)", 2) end
  for i = 1, #spans, 3 do
    local row = spans[i]
    events[#events + 1] = ('{"name":%s,"cat":%s,"ph":"X","pid":1,"tid":%d,"ts":%s,"dur":%s,"args":{"note":%s}}'):format(
      quoted(row.where), quoted(row.kind), row.kind == "kernel" and 2 or 1, microseconds(spans[i + 1]),
      microseconds(spans[i + 2]), quoted(row.note or ""))
  end
  helpers.save(path, '{"traceEvents":[\n' .. table.concat(events, ",\n") .. "\n]}\n")
end

---@param rows gpufunc.ProfileRow[]
---@param spans any[]
---@param seconds number
---@return gpufunc.Report
return function(rows, spans, seconds)
  for i = 1, #spans, 3 do
    spans[i] = rows[spans[i]]
  end
  table.sort(rows, function(a, b) return a.seconds > b.seconds end)
  local report = setmetatable({ rows = rows, seconds = seconds }, Report)
  spans_of[report] = spans
  return report
end
