-- Has the peers time their side of the rows.
local peers = {}

peers.GPU = { "cupy", "torch", "compile", "jax" }
peers.CPU = { "numpy", "numba", "luajit", "jaxcpu" }
peers.TITLES = { cupy = "CuPy", torch = "PyTorch", compile = "torch.compile", jax = "JAX",
  numpy = "NumPy", numba = "Numba", luajit = "LuaJIT", jaxcpu = "JAX" }

---@param peer string
---@param row Row
---@return string
local function job(peer, row)
  local shapes = {}
  for i, shape in ipairs(row.shapes or {}) do
    shapes[i] = table.concat(shape, "x")
  end
  return table.concat({ peer, row.name, row.peer_row or row.name, row.dtype or "f32",
    row.layout or "random", row.calls or 10, table.concat(shapes, ",") }, ":")
end

---Fills in each result's `peers`, and returns the versions of the peers that ran.
---@param runs Run[]
---@return table<string, string>
function peers.time(runs)
  local jobs, results, versions = {}, {}, {}
  for _, run in ipairs(runs) do
    for _, peer in ipairs(run.peers) do
      for _, result in ipairs(run.results) do
        jobs[#jobs + 1] = not result.row.figure and job(peer, result.row) or nil
        results[peer .. " " .. result.row.name] = result
      end
    end
  end
  if #jobs == 0 then return versions end
  local python = os.getenv("PYTHON") or "python3"
  local pipe <close> = assert(io.popen(python .. " bench/time_peers.py " .. table.concat(jobs, " ")))
  for line in pipe:lines() do
    local peer, name, value = line:match("^(%w+) (%S+) (%S+)$")
    local result = peer and results[peer .. " " .. name]
    if result then result.peers[peer] = tonumber(value) end
    if name == "version" then versions[peer] = value end
    io.stderr:write(line, "\n")
  end
  return versions
end

return peers
