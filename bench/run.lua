-- Times gpufunc and its peers, prints the tables as Markdown, and draws the chart. See `make bench`.
local chart = require("bench.chart")
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")
local peers = require("bench.peers")
local report = require("bench.report")
local rows = require("bench.rows")

local USAGE = [[
Usage: make bench BENCH_FLAGS="[OPTION...] [ROW or AREA...]"
  --devices=LIST  the default device and cpu, unless given
  --peers=LIST    of cupy,torch,compile,jax,numpy,numba,luajit,jaxcpu; all that are installed,
                  unless given
  --chart=PATH    build/performance.svg, unless given
PYTHON names the peers' interpreter, and HOSTS lists other Luas to time the rows in. The rows, by area:]]
local COPY_BYTES, DEFAULT_DEVICE = 1 << 30, gpu.device()

---@class Result
---@field row Row
---@field value number? the seconds or the figure; nil if the row failed
---@field other string? the rival's seconds, or the figure's detail
---@field peers table<string, number> their seconds

---@class Host another Lua, for which the module has been built
---@field lua string
---@field build string
---@field results Result[]? for the rows that are times

---@class Run all that was measured on one device
---@field hosts Host[]
---@field description string
---@field peers string[]
---@field results Result[]
---@field copy_rate number? bytes a second

local function words_of(text)
  local list = {}
  for word in text:gmatch("[^,]+") do
    list[#list + 1] = word
  end
  return list
end

local function set_of(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

local function leave_with_usage(word)
  gpu.device(DEFAULT_DEVICE)
  local text, area = word == "--help" and USAGE or ("Unknown: %s\n%s"):format(word, USAGE), nil
  for _, row in ipairs(rows.load()) do
    text = text .. (row.area ~= area and "\n  " .. row.area .. ": " or " ") .. row.name
    area = row.area
  end
  print(text)
  os.exit(word == "--help")
end

local function parse_arguments()
  local names, known = {}, {}
  local options = {
    devices = DEFAULT_DEVICE == "cpu" and "cpu" or DEFAULT_DEVICE .. ",cpu",
    peers = table.concat(peers.GPU, ",") .. "," .. table.concat(peers.CPU, ","),
    chart = "build/performance.svg",
  }
  for _, word in ipairs(arg) do
    local option, value = word:match("^%-%-(%l+)=(.*)$")
    if options[option] then
      options[option] = value
    else
      names[#names + 1] = word
    end
  end
  for _, device in ipairs(words_of(options.devices)) do
    gpu.device(device)
    for _, row in ipairs(rows.load()) do
      known[row.name], known[row.area] = true, true
    end
  end
  for _, name in ipairs(names) do
    if not known[name] then leave_with_usage(name) end
  end
  for _, peer in ipairs(words_of(options.peers)) do
    if not peers.TITLES[peer] then leave_with_usage(peer) end
  end
  return options, #names > 0 and set_of(names) or nil
end

---Each area has a process of its own, started again if a row fails, so even a crash loses only one.
---@param results Result[]
---@param host Host?
local function time_rows(results, host)
  local next_row = 1
  while next_row <= #results do
    local names = {}
    for i = next_row, #results do
      if results[i].row.area ~= results[next_row].row.area then break end
      names[#names + 1] = results[i].row.name
    end
    local last_row = next_row + #names - 1
    local command = measure.command("time_rows.lua " .. table.concat(names, " "), host)
    local pipe <close> = assert(io.popen(command))
    for line in pipe:lines() do
      local name, value, other = line:match("^(%S+)\t(%S+)\t(.*)$")
      local result = results[next_row]
      if result and name == result.row.name then
        result.value, result.other = tonumber(value), other ~= "" and other or nil
        next_row = next_row + 1
      end
      io.stderr:write(gpu.device(), "\t", line, "\n")
    end
    if next_row <= last_row then next_row = next_row + 1 end
  end
end

---The Makefile lists each host's interpreter and build folder in BENCH_HOSTS.
---@param results Result[]
---@return Host[]
local function time_hosts(results)
  local hosts = {}
  for lua, build in (os.getenv("BENCH_HOSTS") or ""):gmatch("(%S+)=(%S+)") do
    local host = { lua = lua, build = build, results = {} }
    for _, result in ipairs(results) do
      if not result.row.figure then table.insert(host.results, { row = result.row, peers = {} }) end
    end
    time_rows(host.results, host)
    hosts[#hosts + 1] = host
  end
  return hosts
end

---@return Run
local function time_device(name, chosen, wanted_peers)
  gpu.device(name)
  local run, is_cuda = { peers = {}, results = {} }, gpu.device():find("^cuda")
  for _, device in ipairs(gpu.devices()) do
    if device.name == gpu.device() then run.description = device.description end
  end
  for _, peer in ipairs(is_cuda and peers.GPU or gpu.device() == "cpu" and peers.CPU or {}) do
    run.peers[#run.peers + 1] = wanted_peers[peer] and peer or nil
  end
  for _, row in ipairs(rows.load()) do
    if not chosen or chosen[row.name] or chosen[row.area] then
      run.results[#run.results + 1] = { row = row, peers = {} }
    end
  end
  if is_cuda then
    run.copy_rate = 2 * COPY_BYTES / measure.median(function()
      return native.copy_seconds(COPY_BYTES, 10)
    end)
  end
  time_rows(run.results)
  run.hosts = time_hosts(run.results)
  return run
end

local options, chosen = parse_arguments()
local runs, has_failed = {}, false
io.stderr:write(gpu.info(), "\n")
for i, name in ipairs(words_of(options.devices)) do
  runs[i] = time_device(name, chosen, set_of(words_of(options.peers)))
end
local versions = peers.time(runs)
for _, run in ipairs(runs) do
  io.write(report.markdown(run, versions))
  for _, result in ipairs(run.results) do
    has_failed = has_failed or not result.value
  end
  for _, host in ipairs(run.hosts) do
    for _, result in ipairs(host.results) do
      has_failed = has_failed or not result.value
    end
  end
end
local picture = chart.svg(runs)
if picture then
  local file <close> = assert(io.open(options.chart, "w"))
  assert(file:write(picture))
  io.stderr:write("The chart is in ", options.chart, "\n")
end
os.exit(not has_failed)
