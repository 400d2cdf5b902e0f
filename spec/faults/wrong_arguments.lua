-- Calls every function that can be reached from the modules with arguments of every wrong kind, and
-- prints each error that is not gpufunc's own. Usage: wrong_arguments.lua CALLS_EACH MODULE...
-- An argument list that brings a new kind of answer is varied in turn, which is how the later
-- arguments come to be tried behind valid earlier ones. It writes files in the current folder.
local gpu = require("gpufunc")
local load = jit and require("spec.support.luajit").load or load

local CALLS_EACH, MOST_ARGUMENTS, USERS_OWN = tonumber(arg[1]), 6, "the caller's own error"

local current = {}

local function is_array(value)
  return type(value) == "userdata" and (getmetatable(value) or {}).__name == "gpufunc.array"
end

local function free_arguments()
  for _, value in next, current do
    if is_array(value) then value:free() end
  end
end

local function freed()
  local x = gpu.array({ 1, 2 })
  x:free()
  return x
end

local function cycle()
  local t = { x = gpu.array({ 1, 2 }) }
  t[1], t.self = t, t
  return t
end

---A list that frees the call's arrays while it is being read.
local function treacherous(length)
  return setmetatable({}, {
    __len = function() free_arguments() return length end,
    __index = function(_, key) free_arguments() return math.type(key) and key <= length and key or nil end,
    __adapt = function() free_arguments() return 1 end,
  })
end

local function raise() error(USERS_OWN) end

local function grid()
  local made = require("gpufunc.grid").new({ 2, 2 }, { ghost = 1 })
  made:add("f")
  return made
end

local names = { gpu = gpu, freed = freed, cycle = cycle, treacherous = treacherous, raise = raise, grid = grid }
local VALUES = {}
local CDATA = [[
  2LL; -1ULL; ffi.new('float[2][2]'); ffi.new('double[?]', 1); ffi.new('void *'); ffi.new('complex'); ffi.typeof('int')
  ffi.new('struct {}'); ffi.new('int', 2); ffi.new('const char[4]'); { 2LL, 2ULL }; newproxy(true)
]]
names.ffi = jit and require("ffi")
for source in ([[
  gpu.array({ { 1.5, 2 }, { 3, 4 } }); gpu.array({ 2, 1 }); 1; 2; 'f'; { 2, 2 }; function(a) return a end; nil
  freed(); gpu.array({ true, false }); gpu.array({}); gpu.array(1); gpu.array({ gpu.complex(1, 2) })
  gpu.array({ 1 }):broadcast_to({ 1 << 31, 1 << 20 }); gpu.empty({ 1, 1, 1, 1, 1, 1, 1, 1 }, 'u8')
  0; -1; 9; 0.5; 1 << 31; math.maxinteger; math.mininteger; 1e300; -math.huge; 0 / 0; true
  ''; 'f32'; 'x\0%s%n'; ('long'):rep(2000); gpu.complex(1, 2)
  {}; { -1, 0 }; { math.maxinteger, math.maxinteger }; { 1, 1, 1, 1, 1, 1, 1, 1, 1 }; { 'a', {} }; { unknown = 1 }
  { dtype = 1, name = {} }; { boundary = 'clamp' }; { gpu.array({ 1 }), freed() }; { x = gpu.array({ 1, 2 }) }
  cycle(); treacherous(1); treacherous(2); setmetatable({}, { __index = raise, __len = raise, __call = raise })
  function(a, b) return a + b end; print; raise; io.stdout; coroutine.create(print)
  gpu.func('a, b', 'a * b'); gpu.kernel(function() end); grid()
]] .. (jit and CDATA or "")):gmatch("[^;\n]+") do
  VALUES[#VALUES + 1] = {
    source = source:match("^%s*(.*)"),
    make = assert(load("return " .. source, "=value", "t", setmetatable(names, { __index = _G }))),
  }
end

local functions, visited = {}, { [print] = true, [raise] = true, [getmetatable(io.stdout)] = true }

local function walk(value, name)
  if value == nil or value ~= value or visited[value] or type(value) == "string" then return end
  visited[value] = true
  if type(value) == "function" then
    functions[#functions + 1] = { name = name, call = value }
    -- An array's methods are an upvalue of its __index.
    if name:find("__index$") then walk(select(2, debug.getupvalue(value, 1)), name) end
  elseif type(value) == "table" then
    local keys = {}
    for key in next, value do keys[#keys + 1] = type(key) == "string" and key or nil end
    table.sort(keys)
    for _, key in ipairs(keys) do walk(rawget(value, key), name .. "." .. key) end
  end
  local metatable = getmetatable(value)
  if type(metatable) == "table" then walk(metatable, rawget(metatable, "__name") or name) end
end

for i = 2, #arg do walk(require(arg[i]), arg[i]) end
for _, value in ipairs(VALUES) do
  if value.source:find("^gpu") or value.source == "grid()" then walk(getmetatable(value.make()), value.source) end
end

local function compute(...)
  for _, result in next, { ... } do
    if is_array(result) then result:eval() end
    if type(result) == "userdata" and not getmetatable(result) then gpu.fromdlpack(result) end -- or it would leak
  end
  gpu.synchronize()
  return type((...))
end

local CALLS_ITS_ARGUMENT = { __call = true, profile = true, lbfgs = true }
local IS_OPERATOR = { idiv = true, band = true, bor = true, bxor = true, bnot = true, lshift = true, rshift = true }

---LuaJIT has two messages of its own, for a call of a cdata.
local function is_of_a_call(message)
  return message:find("attempt to") or jit and (message:find("is not callable") or message:find("initializers"))
end

---Called on plain values, a runtime function or an operator is the interpreter's, and so are its errors. A
---metamethod that is written in Lua may rely on being given its own type.
local function is_acceptable(message, target)
  return message:find("gpufunc:", 1, true) or message:find(USERS_OWN, 1, true) or message == "not enough memory"
    or CALLS_ITS_ARGUMENT[target.name:match("[%w_]+$")] and is_of_a_call(message)
    or IS_OPERATOR[target.name:match("[%w_]+$")] and (message:find("attempt to") or message:find("no integer rep"))
    or (target.name:find("__tostring$") or target.name:find("__adapt$")) and debug.getinfo(target.call).what == "Lua"
end

local complaints = 0

---Returns the kind of answer, without the details that come from the arguments.
local function try(target, choices)
  current = {}
  for i, choice in ipairs(choices) do current[i] = VALUES[choice].make() end
  local ok, result = pcall(function() return compute(target.call(table.unpack(current, 1, #choices))) end)
  if ok then return result .. #choices, true end
  local message = tostring(result)
  local kind = message:gsub("got .*", ""):gsub('%b""', ""):gsub("%b''", ""):gsub("%b{}", "")
  kind = kind:gsub("[-%d]", ""):sub(1, 150)
  if is_acceptable(message, target) then return kind, true end
  return kind, false, message
end

local function complain(target, choices, message)
  local sources = {}
  for i, choice in ipairs(choices) do sources[i] = VALUES[choice].source end
  print(("%s(%s): %s"):format(target.name, table.concat(sources, ", "), message:sub(1, 200)))
  complaints = complaints + 1
end

---Every list that differs from this in one place, or has one more argument.
local function variations(choices)
  local lists = {}
  for place = math.min(#choices + 1, MOST_ARGUMENTS), 1, -1 do
    for choice = 1, #VALUES do
      local list = table.move(choices, 1, #choices, 1, {})
      list[place] = choice
      lists[#lists + 1] = list
    end
  end
  return lists
end

local total = 0
for _, target in ipairs(functions) do
  local queue, known, calls = { {}, { 1 }, { 3 }, { 1, 3 }, { 1, 3, 3 } }, {}, 0
  local kind, is_fine, message = try(target, {})
  if not is_fine then complain(target, {}, message) end
  known[kind] = true
  for _, base in ipairs(queue) do
    if calls >= CALLS_EACH then break end
    for _, choices in ipairs(variations(base)) do
      kind, is_fine, message = try(target, choices)
      calls = calls + 1
      if not known[kind] then
        if is_fine then queue[#queue + 1] = choices else complain(target, choices, message) end
      end
      known[kind] = true
    end
  end
  total = total + calls
end
assert(gpu.array({ 1, 2 })[2] == 2)
print(("%d functions, %d calls, %d complaints"):format(#functions, total, complaints))
