-- Times gpufunc and its peers on the default device, and prints the table. See `make bench`.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")
local rows = require("bench.rows").load()
local targets = require("bench.targets")

local USAGE = [[
Usage: make bench BENCH_FLAGS="[--peers=cupy,torch,compile,jax | --peers=] [NAME...]"
GPUFUNC_DEVICE picks the device, and PYTHON the peers' interpreter. The names are:]]
local DEFAULT_TARGET, COPY_BYTES = 0.98, 1 << 30

local function parse_arguments()
  local known, names = {}, {}
  for _, list in ipairs({ rows, targets }) do
    for _, row in ipairs(list) do
      known[row.name], names[#names + 1] = true, row.name
    end
  end
  local chosen, peer_list = {}, "cupy,torch,compile,jax"
  for _, word in ipairs(arg) do
    if word:match("^%-%-peers=[%w,]*$") then
      peer_list = word:match("=(.*)")
    elseif known[word] then
      chosen[word] = true
    else
      print(USAGE .. "\n" .. table.concat(names, " "))
      os.exit(word == "--help")
    end
  end
  return next(chosen) and chosen or known, peer_list
end

local function only(list, chosen)
  local kept = {}
  for _, row in ipairs(list) do
    kept[#kept + 1] = chosen[row.name] and row or nil
  end
  return kept
end

local function time_row(row)
  if row.time then
    return row.time()
  end
  local inputs = row.inputs and { row.inputs() } or {}
  for i, shape in ipairs(row.inputs and {} or row.shapes) do
    inputs[i] = measure.random(shape, row.dtype)
  end
  local seconds = measure.calls(row.calls or 10, row.run, table.unpack(inputs))
  local rival = row.rival
  if rival and not (rival.cuda and not gpu.device():find("^cuda")) then
    local theirs = measure.calls(row.calls or 10, rival.run, table.unpack(inputs))
    print(("%s: %.3f ms; %s: %.3f ms; %.3f times its speed"):format(row.name, seconds * 1e3,
      rival.name, theirs * 1e3, theirs / seconds))
  end
  return seconds
end

local function time_peers(timed_rows, peer_list)
  local names, times = {}, {}
  for i, row in ipairs(timed_rows) do
    local shapes = {}
    for j, shape in ipairs(row.shapes or {}) do
      shapes[j] = table.concat(shape, "x")
    end
    names[i] = table.concat({ row.name, row.peer_row or row.name, row.dtype or "f32",
      row.calls or 10, table.concat(shapes, ",") }, ":")
    times[row.name] = {}
  end
  if #names > 0 and peer_list ~= "" then
    local pipe <close> = assert(io.popen(("%s bench/peers.py --peers=%s %s"):format(
      os.getenv("PYTHON") or "python3", peer_list, table.concat(names, " "))))
    for name, peer, seconds in pipe:read("a"):gmatch("(%S+) (%S+) ([%d.e+-]+)\n") do
      if times[name] then
        times[name][peer] = tonumber(seconds)
      end
    end
  end
  return times
end

local function format_time(seconds)
  if not seconds then
    return "-"
  end
  return seconds < 1e-4 and ("%.1f us"):format(seconds * 1e6) or ("%.3f ms"):format(seconds * 1e3)
end

local function verdict(ratio, target)
  local outcome = target and (ratio >= target and "ok" or "MISS") or ""
  return ("%.3f %-4s"):format(ratio, outcome)
end

local function print_line(cells)
  local line = ("%-14s"):format(cells[1])
  for i = 2, #cells do
    line = line .. ("%13s"):format(cells[i])
  end
  print(line)
end

local function print_row(row, seconds, peers, peer_times, copy_rate)
  local cells, best = { row.name, format_time(seconds) }, nil
  for _, peer in ipairs(peers) do
    local time = peer_times[peer]
    cells[#cells + 1] = format_time(time)
    if time and (row.against or peer) == peer then
      best = math.min(best or time, time)
    end
  end
  local rate = seconds and row.moved and row.moved * (row.dtype == "f16" and 2 or 4) / seconds
  cells[#cells + 1] = rate and ("%.0f"):format(rate / 1e9) or "-"
  cells[#cells + 1] = rate and copy_rate and verdict(rate / copy_rate, row.copy_target) or "-"
  cells[#cells + 1] = seconds and best and verdict(best / seconds, row.target or DEFAULT_TARGET)
    or "-"
  print_line(cells)
end

local function print_table(timed_rows, peer_list, copy_rate)
  local seconds = {}
  for _, row in ipairs(timed_rows) do
    local ok, result = pcall(time_row, row)
    seconds[row] = ok and result or nil
    if not ok then
      print(("%s cannot run: %s"):format(row.name, result))
    end
  end
  local peer_times, peers = time_peers(timed_rows, peer_list), {}
  for peer in peer_list:gmatch("%w+") do
    peers[#peers + 1] = peer
  end
  local titles = { "", "gpufunc", table.unpack(peers) }
  print_line(table.move({ "GB/s", "of the copy", "of the best" }, 1, 3, #titles + 1, titles))
  for _, row in ipairs(timed_rows) do
    print_row(row, seconds[row], peers, peer_times[row.name], copy_rate)
  end
end

local function print_target(target)
  local ok, value, detail = pcall(target.measure)
  if not ok then
    print(("%s: cannot run: %s"):format(target.title, value))
    return
  end
  local met = value <= (target.at_most or math.huge) and value >= (target.at_least or 0)
  print(("%s: %.3g%s; target at %s %g: %s"):format(target.title, value,
    detail and " (" .. detail .. ")" or "", target.at_most and "most" or "least",
    target.at_most or target.at_least, met and "ok" or "MISS"))
end

local chosen, peer_list = parse_arguments()
local copy_rate
print(gpu.info())
print("Timing " .. gpu.device())
if pcall(native.memory_taken) and gpu.device() ~= "cpu" then
  copy_rate = 2 * COPY_BYTES / measure.median(function()
    return native.copy_seconds(COPY_BYTES, 10)
  end)
  print(("device-to-device copy: %.0f GB/s"):format(copy_rate / 1e9))
else
  peer_list = ""
end
for _, target in ipairs(only(targets, chosen)) do
  print_target(target)
end
print_table(only(rows, chosen), peer_list, copy_rate)
