-- Getting data in and out, each as a multiple of the speed of CuPy or NumPy.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local GIBIBYTE, TEXT_ROWS, TEXT_COLUMNS = 1 << 30, 200000, 10

---@param arguments string
---@return number seconds
local function time_peer(arguments)
  local pipe <close> = assert(io.popen(("%s bench/scripts/files_peer.py %s"):format(
    os.getenv("PYTHON") or "python3", arguments)))
  return assert(tonumber(pipe:read("a")), "the peer did not run")
end

local function compare(bytes, seconds, peer, peer_seconds)
  return peer_seconds / seconds,
    ("%.3g GB/s; %s %.3g GB/s"):format(bytes / seconds / 1e9, peer, bytes / peer_seconds / 1e9)
end

local function transfer(direction, from, to)
  return function()
    local x <close> = gpu.ones(GIBIBYTE // 4, { dtype = "f32", device = from })
    local seconds = measure.calls(2, function() return x:to(to) end)
    return compare(GIBIBYTE, seconds, "CuPy", time_peer(direction .. " " .. GIBIBYTE))
  end
end

local function load_text(format, separator)
  return function()
    local path, cells = os.tmpname(), {}
    local file <close> = assert(io.open(path, "w"))
    local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
    for _ = 1, TEXT_ROWS do
      for column = 1, TEXT_COLUMNS do
        cells[column] = format:format((math.random() - 0.5) * 2000)
      end
      assert(file:write(table.concat(cells, separator), "\n"))
    end
    local bytes = file:seek("end")
    local seconds = measure.calls(1, function() return gpu.loadtxt(path) end)
    return compare(bytes, seconds, "NumPy", time_peer(("loadtxt %s '%s'"):format(path, separator)))
  end
end

return {
  { name = "upload", title = "uploading 1 GiB, times CuPy's speed", cuda = true, at_least = 1,
    figure = transfer("upload", "cpu", gpu.device()) },
  { name = "download", title = "downloading 1 GiB, times CuPy's speed", cuda = true, at_least = 1,
    figure = transfer("download", gpu.device(), "cpu") },
  { name = "loadtxt", title = "loadtxt of 2 million 19-digit numbers, times NumPy's speed", cpu = true,
    at_least = 1, figure = load_text("%.18e", " ") },
  { name = "loadtxt_csv", title = "loadtxt of 2 million short numbers, times NumPy's speed", cpu = true,
    at_least = 1, figure = load_text("%.2f", ",") },
}
