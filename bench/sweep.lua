-- Times seeded random workloads beside the peers and the copy's rate, and lists the worst. See `make sweep`.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local peers = require("bench.peers")
local workloads = require("bench.workloads")

local IS_CPU = gpu.device() == "cpu"
local BYTES, LEAST_RATIO, LEAST_MEAN = IS_CPU and 1 << 25 or 1 << 28, 0.9, 1.15

local options = { seed = "1", count = "200", shown = "20", part = "" }
options.peers = IS_CPU and "numpy,numba" or "torch,compile"
for _, word in ipairs(arg) do
  local name, value = word:match("^%-%-(%l+)=(.*)$")
  if not options[name] then
    print('Usage: make sweep SWEEP_FLAGS="--seed=1 --count=200 --shown=20 --peers=' .. options.peers .. '"')
    os.exit(word == "--help")
  end
  options[name] = value
end

-- Arrays draw their seeds from math.random too, so every workload is drawn first.
math.randomseed(tonumber(options.seed) --[[@as integer]])
local run = { peers = {}, results = {} }
for i = 1, tonumber(options.count) do
  run.results[i] = { row = workloads.row(workloads.draw(BYTES, not IS_CPU)), peers = {} }
end
for peer in options.peers:gmatch("[^,]+") do table.insert(run.peers, peer) end

-- Several processes compile the kernels into the cache, each for its own part.
local part, parts = options.part:match("(%d+)/(%d+)")
if part then
  for i = tonumber(part), #run.results, tonumber(parts) do
    run.results[i].row.run(run.results[i].row.inputs())
    collectgarbage()
  end
  return
end
if not IS_CPU then
  local command = measure.command(("sweep.lua --seed=%s --count=%s --part={}/8"):format(options.seed, options.count))
  assert(os.execute("seq 8 | xargs -P 8 -I {} env " .. command))
end

local function bytes_of(x) return x.size * workloads.bytes_of(x.dtype) end

local large = measure.random({ BYTES // 4 })
local copy_rate = 2 * BYTES / measure.calls(10, function() return large:copy():eval() end)
for _, result in ipairs(run.results) do
  local x, second = result.row.inputs()
  result.value = measure.calls(10, result.row.run, x, second)
  result.share = (bytes_of(x) + bytes_of(result.row.run(x, second))) / copy_rate / result.value
  collectgarbage()
end
peers.time({ run })

local logs, compared, behind = 0, 0, 0
for _, result in ipairs(run.results) do
  for _, seconds in pairs(result.peers) do
    result.ratio = math.min(result.ratio or math.huge, seconds / result.value)
  end
  if result.ratio then
    logs, compared = logs + math.log(result.ratio), compared + 1
    if result.ratio < LEAST_RATIO then behind = behind + 1 end
  end
end
table.sort(run.results, function(a, b)
  if compared == 0 then return a.share < b.share end
  return (a.ratio or math.huge) < (b.ratio or math.huge)
end)

print(("Seed %s on %s, where a copy moves %.0f GB/s.\n"):format(options.seed, gpu.device(), copy_rate / 1e9))
print("| Work, dtype, shape and view | gpufunc | Of the copy's rate | Of the best peer |\n|---|--:|--:|--:|")
for i = 1, math.min(tonumber(options.shown) --[[@as integer]], #run.results) do
  local result = run.results[i]
  print(("| %s | %s | %.2f | %s |"):format(result.row.name, measure.format(result.value), result.share,
    result.ratio and ("%.2f"):format(result.ratio) or ""))
end
if compared > 0 then
  print(("\nOf %d workloads, %d are below %g of the best peer. The geometric mean is %.2f, against a target of %g.")
    :format(compared, behind, LEAST_RATIO, math.exp(logs / compared), LEAST_MEAN))
end
