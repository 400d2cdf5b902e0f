-- How ranks act together. Each collective call has a signature, a text that describes it. The ranks vote on
-- it before any data moves, so that a mistake on one of them raises the same error on all.
local _, helpers = ...

local transport, files = helpers.import("mpi.transport"), helpers.import("mpi.files")

local team = {}

team.rank, team.size = transport.start()

---Finishes the transfer that is under way, if there is one.
---@type function?
team.pending = nil

function team.settle()
  if team.pending then team.pending() end
end

---@param format string
function team.fail(format, ...) helpers.fail(format:format(...)) end

---@param shape integer[]
---@return string
function team.show_shape(shape) return "{" .. table.concat(shape, ", ") .. "}" end

---@param holds boolean
---@return integer? the first rank on which it holds
local function first_rank_where(holds)
  local _, rank = transport.vote("", "min", holds and team.rank or team.size + 1)
  return rank <= team.size and rank or nil
end

---The first line of a signature, and the first in which it differs from another.
---@param signature string
---@param other string
---@return string
local function difference(signature, other)
  local call, next_line = signature:match("[^\n]*"), other:gmatch("[^\n]+")
  for line in signature:gmatch("[^\n]+") do
    if line ~= next_line() then return line == call and call or call .. " with " .. line end
  end
  return call .. " with nothing more"
end

---Raises an error that names a rank which failed, or which makes another call than rank 1.
---@param is_ok boolean
---@param text string the signature, or else the error
function team.raise_dispute(is_ok, text)
  local failed = first_rank_where(not is_ok)
  if failed then
    local cause = transport.broadcast_text(text, failed)
    team.fail("on rank %d: %s", failed, cause:match("gpufunc: (.*)") or cause)
  end
  local first = transport.broadcast_text(text, 1)
  local rank = first_rank_where(text ~= first)
  local other = transport.broadcast_text(text, rank)
  team.fail("the ranks disagree: rank 1 calls %s, but rank %d calls %s", difference(first, other), rank,
    difference(other, first))
end

---Raises on every rank, unless all are well and give one signature. Returns their values, combined.
---@param is_ok boolean
---@param text any the signature, or else the error
---@param op string?
---@param value any
---@return any
function team.agree(is_ok, text, op, value)
  local is_agreed, result = transport.vote(is_ok and text or "failure: " .. tostring(text), op, value)
  if not is_agreed then team.raise_dispute(is_ok, tostring(text)) end
  if not is_ok then error(text, 0) end
  return result
end

local function agree_and_return(is_ok, text, ...)
  team.agree(is_ok, text)
  return ...
end

---Calls a function that returns a signature, and agrees on that. Returns the function's other results.
---@param prepare function
---@return any ...
function team.prepare(prepare, ...)
  team.settle()
  return agree_and_return(pcall(prepare, ...))
end

local function return_or_end(is_ok, ...)
  if is_ok then return ... end
  if team.size > 1 then transport.end_job((tostring((...)):gsub("gpufunc: ", "", 1))) end
  error((...), 0)
end

---Calls a function that other ranks are waiting for. They cannot be told of an error, so one ends the job.
---@param fn function
---@return any ...
function team.commit(fn, ...) return return_or_end(pcall(fn, ...)) end

---Sends and receives ranges of two arrays. A route is five numbers: a rank, and then the offset and the count of
---what is sent to it and of what comes from it.
---@param sent gpufunc.Array?
---@param received gpufunc.Array?
---@param routes integer[]
---@param is_pairwise boolean? whether some ranks may take no part
function team.transfer(sent, received, routes, is_pairwise)
  transport.post(sent, received, routes, is_pairwise)
  transport.finish()
end

---@param routes integer[]
function team.add_route(routes, ...) table.move({ ... }, 1, 5, #routes + 1, routes) end

---Splits `count` items into `parts`, of which the first few get one more.
---@param count integer
---@param parts integer
---@param index integer
---@return integer before, integer count
function team.share(count, parts, index)
  local each, extra = count // parts, count % parts
  return (index - 1) * each + math.min(index - 1, extra), each + (index <= extra and 1 or 0)
end

---@param path any
---@return string
function team.check_path(path)
  if type(path) ~= "string" then team.fail("the path must be a string, got %s", type(path)) end
  if path:lower():find("%.npz$") or path:lower():find("%.png$") then
    team.fail("ranks share only .npy files, and not %q", path)
  end
  return path
end

---Writes one file, of which each rank has a block.
---@param path string
---@param block gpufunc.Array
---@param corner integer[] from 0
---@param whole integer[]
function team.save(path, block, corner, whole)
  local file <close>, temporary = team.prepare(function()
    if team.rank == 1 then return "save", files.create(path, block.dtype, whole) end
    return "save"
  end)
  temporary = transport.broadcast_text(temporary, 1)
  team.prepare(function() return "save", files.write_block(path, temporary, block, corner, whole) end)
  team.prepare(function() return "save", file and files.publish(file) end)
end

---@param path any
---@param device string
---@param choose fun(shape: integer[]): integer[], integer[] gives the corner and the shape of this rank's block
---@return gpufunc.Array
function team.load(path, device, choose)
  return team.prepare(function()
    local dtype, whole = files.read_header(team.check_path(path))
    local corner, shape = choose(whole)
    return ("load of %q, which holds %s %s"):format(path, dtype, team.show_shape(whole)),
      files.read_block(path, corner, shape, device)
  end)
end

return team
