-- Loads functions that are given as strings. Each exported function returns one, or nil and a message.
local gpu, helpers = ...
local standard = helpers.standard_library()

local MOST_CACHED = 512
local MAX_SOURCE_BYTES = 16 << 20
local BASICS = "assert error getmetatable ipairs next pairs rawequal rawget rawlen rawset select setmetatable "
  .. "tonumber tostring type pcall xpcall print unpack"
local ELEMENTWISE = "sqrt cbrt hypot exp exp2 expm1 log2 log10 log1p sin cos tan asin acos atan2 sinh cosh tanh "
  .. "asinh acosh atanh erf erfc copysign trunc round abs sign minimum maximum clamp isnan isinf isfinite signbit "
  .. "lgamma where complex real imag conj angle atomic_add atomic_min atomic_max atomic_cas "
  .. "thread block shared barrier block_sum block_min block_max block_cumsum idiv band bor bxor bnot lshift rshift"
local SHARED_WITH_MATH = "floor ceil log atan"

local source = {}

---@param from table
---@param names string?
---@param to table?
---@return table
local function copy(from, names, to)
  to = to or {}
  if names then
    for name in string.gmatch(names, "%S+") do to[name] = from[name] end
  else
    for name, value in next, from do to[name] = value end
  end
  return to
end

---Returns a function that calls math[name], which takes a second argument, or gpu[name] for a complex number.
---@param name string
---@return function
local function real_or_complex(name)
  local of_real, of_complex, atan2 = standard.math[name], gpu[name], standard.math.atan2
  return function(x, ...)
    if type(x) == "table" then return of_complex(x) end
    if name == "atan" and ... and atan2 then return atan2(x, ...) end -- LuaJIT's atan has one argument
    return of_real(x, ...)
  end
end

-- Each of these makes one global, from its name.
local makers = {}
for name, value in next, standard.math do makers[name] = name ~= "randomseed" and function() return value end or nil end
for name in string.gmatch(BASICS, "%S+") do makers[name] = function() return standard[name] end end
for name in string.gmatch(ELEMENTWISE, "%S+") do makers[name] = function() return gpu[name] end end
for name in string.gmatch("math string coroutine table utf8 bit", "%S+") do
  makers[name] = standard[name] and function()
    local library = copy(standard[name])
    library.randomseed, library.dump = nil, nil
    return library
  end
end
makers.log, makers.atan = real_or_complex, real_or_complex
function makers.gpu() return copy(gpu, ELEMENTWISE .. " " .. SHARED_WITH_MATH .. " row") end

---Each loaded function gets its own table of globals, so that none can change what another sees. To be quick, the
---table has only those that the text can name.
---@param env table?
---@param text string
---@return table
local function new_globals(env, text)
  local globals = {}
  local function add(name) globals[name] = globals[name] or makers[name] and makers[name](name) end
  for name in string.gmatch(text, "[%a_][%w_]*") do add(name) end
  if string.find(text, "_ENV", 1, true) then
    for name in next, makers do add(name) end
  end
  if not env then return globals end
  return setmetatable({}, {
    __index = function(_, name)
      local value = env[name]
      if value == nil then return globals[name] end
      return value
    end,
  })
end

---@param text string
---@return integer position of the first token
local function after_comments(text)
  local position = string.match(text, "^%s*()")
  while string.find(text, "^%-%-", position) do
    local _, after_block = string.match(text, "^%-%-%[(=*)%[.-%]%1%]%s*()", position)
    position = after_block or string.match(text, "^[^\n]*%s*()", position)
  end
  return position
end

---@param env table?
---@param name string?
---@param text string a function, a chunk, an expression, or with `body` the parameters
---@param body string?
---@return function?, string?
function source.load(env, name, text, body)
  if #text + #(body or "") > MAX_SOURCE_BYTES then
    return nil, "the function's source is longer than the limit of " .. (MAX_SOURCE_BYTES >> 20) .. " MiB"
  end
  local globals = new_globals(env, body or text)
  text = string.match(text, "^\239\187\191(.*)") or text
  local chunk_name = name and "=" .. name or string.match(body or text, "^%s*[=@]*(.*)")
  local function try(code) return load(code, chunk_name, "t", globals) end

  local chunk, message
  if body then
    if not string.find(text, "^[%w_,.%s]*$") then return nil, "the parameters must be names, got '" .. text .. "'" end
    local head = "return function(" .. string.gsub(text, "%s", " ") .. ") "
    chunk, message = try(head .. "return " .. body .. "\nend")
    if not chunk and string.find(body, "%f[%w_]return%f[^%w_]") then chunk, message = try(head .. body .. "\nend") end
    chunk = chunk or try(head .. body .. "\nend")
  elseif string.find(text, "^function%s*%(", after_comments(text)) then
    chunk, message = try("return " .. text)
  else
    chunk, message = try("return function(x, y, z) return " .. text .. "\nend")
    if not chunk and string.find(text, "%f[%w_]return%f[^%w_]") then chunk, message = try(text) end
  end
  if not chunk then return nil, message end
  local is_done, result = pcall(chunk)
  if not is_done then return nil, "the chunk must return a function, but it raised: " .. tostring(result) end
  if type(result) ~= "function" then return nil, "the chunk must return a function, not a " .. type(result) end
  return result
end

local cache, cached_count = {}, 0

---@param text string
---@return function?, string?
function source.cached(text)
  if cache[text] then return cache[text] end
  local loaded, message = source.load(nil, nil, text)
  if cached_count == MOST_CACHED then cache, cached_count = {}, 0 end
  cache[text], cached_count = loaded, cached_count + 1
  return loaded, message
end

return source
