-- What every spec shares: lists, the devices to run on, comparisons, child processes and random data.
local assert = require("luassert")
local busted = require("busted")
local gpu = require("gpufunc")

local helpers = {}

---As in LUA_PATH_5_4, which Lua reads before LUA_PATH.
helpers.version_suffix = jit and "" or _VERSION:gsub("%D+", "_")

---Whether numbers have an integer subtype. LuaJIT's do not, so it leaves out the tests tagged #integers.
helpers.has_integers = not jit

---The dtype that whole numbers get, in `gpu.array({ 1, 2 })` or as a function's results.
helpers.whole_dtype = helpers.has_integers and "i64" or "f64"

---`load`, for source in Lua 5.4's syntax.
helpers.load = jit and require("spec.support.luajit").load or load

---An integer as a float. On LuaJIT, `integer + 0.0` would leave cdata as it is.
function helpers.tofloat(number) return tonumber(number) * 1.0 end

---What Lua sees of a `u64` element with these bits.
function helpers.u64(bits)
  return jit and bits < 0 and require("ffi").new("uint64_t", require("ffi").new("int64_t", bits)) or bits
end

---Whether to run the wide sweeps too, which compile too many kernels for every change.
helpers.thorough = (os.getenv("GPUFUNC_TEST_THOROUGH") or "") ~= ""

---Whether the library was built with a sanitizer.
helpers.sanitized = (os.getenv("SANITIZE") or "") ~= ""

---How many launches make a long run. A wrapper such as compute-sanitizer slows each a hundredfold.
helpers.long_run = (os.getenv("SPEC_WRAPPER") or "") ~= "" and 4000 or 100000

local function fail(format, ...) error(format:format(...), 3) end

-- Around every test -----------------------------------------------------------------------------

-- Lua seeds its generator by chance, and gpufunc's unseeded draws follow that generator.
local SEED = "math.randomseed(1)"

---Takes the device errors that are pending, and returns their messages. A lost device never runs out.
local function take_pending()
  local messages = {}
  repeat
    local ok, message = pcall(gpu.synchronize)
    messages[#messages + 1] = message
  until ok or #messages == 100
  return messages
end

local function assert_none_pending(messages, level)
  if #messages > 0 then error("a device error was left pending: " .. table.concat(messages, "\n"), level) end
end

load(SEED)()

-- `make test` runs every file in each tier. A test that is about compiled kernels is tagged #compiled.
local TIER = gpu.tier()

local function is_about_compiling(element)
  return element ~= nil and ((element.name or ""):find("#compiled") or is_about_compiling(busted.parent(element)))
end

busted.subscribe({ "test", "start" }, function(test)
  local run = test.run
  test.run = function()
    load(SEED)()
    run()
    assert_none_pending(take_pending(), 0)
  end
  gpu.tier(is_about_compiling(test) and "compiled" or TIER)
  return nil, true
end)

-- What a failed test leaves behind must not fail the next one too.
busted.subscribe({ "test", "end" }, function(_, _, status)
  if status == "failure" or status == "error" then take_pending() end
  return nil, true
end)

-- Lists -----------------------------------------------------------------------------------------

---`{ value_at(1), ..., value_at(count) }`.
function helpers.list(count, value_at)
  local list = {}
  for i = 1, count do
    list[i] = value_at(i)
  end
  return list
end

---What a pattern matches in a text, in order; by default, the words.
function helpers.words(text, pattern)
  local list = {}
  for word in text:gmatch(pattern or "%S+") do
    list[#list + 1] = word
  end
  return list
end

function helpers.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---How many elements a shape has.
function helpers.size_of(shape)
  local size = 1
  for _, extent in ipairs(shape) do
    size = size * extent
  end
  return size
end

-- Devices ---------------------------------------------------------------------------------------

---Returns the device's full name, or nil and the reason why it can't be had.
local function probe(name)
  local ok, result = pcall(function() return gpu.zeros(1, { device = name }).device end)
  if ok then return result end
  return nil, tostring(result)
end

local function find_devices()
  local wanted = os.getenv("GPUFUNC_TEST_DEVICES") or ""
  local required = wanted ~= ""
  local found = {}
  for name in (required and wanted or "cpu,cuda,opencl"):gmatch("[^,%s]+") do
    local full_name, reason = probe(name)
    found[#found + 1] = { name = name, full_name = full_name, reason = reason, required = required }
  end
  return found
end

local candidates = find_devices()

---Full names ("cpu", "cuda:0") of the devices under test.
helpers.devices = {}
for _, candidate in ipairs(candidates) do
  helpers.devices[#helpers.devices + 1] = candidate.full_name
end

---Calls `body(full_name)` in one describe block per device, whose tests have it as the default.
---The blocks are tagged #cpu, #cuda and #opencl.
function helpers.each_device(body)
  for _, candidate in ipairs(candidates) do
    busted.describe("on #" .. candidate.name, function()
      if candidate.full_name then
        local previous
        busted.lazy_setup(function()
          previous = gpu.device()
          gpu.device(candidate.full_name)
        end)
        busted.before_each(function() gpu.device(candidate.full_name) end)
        busted.lazy_teardown(function() gpu.device(previous) end)
        body(candidate.full_name)
      elseif candidate.required then
        busted.it("is present, as GPUFUNC_TEST_DEVICES demands", function() error(candidate.reason) end)
      else
        busted.pending("skipped: " .. candidate.reason:match("[^\n]*"))
      end
    end)
  end
end

---The bytes that a device has, by its full name.
function helpers.memory_of(name)
  for _, device in ipairs(gpu.devices()) do
    if device.name == name then return device.memory end
  end
  error("there is no device " .. name)
end

local nvrtc_present

---Whether a library that is opened at run time, such as "libzip", is installed.
function helpers.has_library(name) return not gpu.info():find(name .. " is missing", 1, true) end

---Whether CUDA code can be compiled here, with or without a GPU.
function helpers.has_nvrtc()
  if nvrtc_present == nil then
    local ok, message = pcall(function() return gpu.func("x", "x"):compile("sm_90", gpu.zeros(1)) end)
    if not ok and not tostring(message):lower():find("nvrtc", 1, true) then error(message, 0) end
    nvrtc_present = ok
  end
  return nvrtc_present
end

---Where there is NVRTC but no GPU to run on, checks at least that the call compiles for one.
function helpers.cross_compile(f, ...)
  if helpers.sanitized then return end -- which would mostly be checking NVRTC
  for _, name in ipairs(helpers.devices) do
    if name:find("^cuda") then return end
  end
  if gpu.device() == helpers.devices[1] and helpers.has_nvrtc() then
    assert.are.equal("\127ELF", f:compile("sm_90", ...).cubin:sub(1, 4))
  end
end

-- Comparisons -----------------------------------------------------------------------------------

---Text for a value or a nest of tables, with every digit and the sign of zero.
function helpers.show(value)
  if math.type(value) == "float" then
    local text = ("%.17g"):format(value)
    return text:find("^%-?%d+$") and text .. ".0" or text
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = (math.type(key) and "" or tostring(key) .. " = ") .. helpers.show(item)
    if #parts == 12 then break end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---Equal in subtype and in every bit, but for those of a NaN.
function helpers.is_same(expected, actual)
  if math.type(expected) ~= math.type(actual) then return false end
  if expected ~= expected then return actual ~= actual end
  return expected == actual and (expected ~= 0 or 1 / tonumber(expected) == 1 / tonumber(actual))
end

---Within `tolerance` times the larger of |expected| and `floor` (1 by default; 0 makes the
---comparison purely relative). NaN and the infinities match only themselves.
function helpers.is_close(expected, actual, tolerance, floor)
  if not (math.type(expected) and math.type(actual)) then return expected == actual end
  expected, actual = helpers.tofloat(expected), helpers.tofloat(actual)
  if expected ~= expected then return actual ~= actual end
  if math.abs(expected) == math.huge then return expected == actual end
  local scale = math.max(math.abs(expected), floor or 1)
  return math.abs(actual - expected) <= (tolerance or 1e-12) * scale
end

local function is_array(value) return type(value) == "userdata" end

---Describes the first place where two nests of tables and arrays differ; nil if there is none.
local function difference(expected, actual, matches, path)
  if is_array(expected) then expected = expected:totable() end
  if is_array(actual) then actual = actual:totable() end
  if type(expected) ~= "table" or type(actual) ~= "table" then
    if matches(expected, actual) then return nil end
    return ("%s: expected %s, got %s"):format(path, helpers.show(expected), helpers.show(actual))
  end
  for _, side in ipairs({ expected, actual }) do
    for key in next, side do
      if side == expected or rawget(expected, key) == nil then
        local found = difference(rawget(expected, key), rawget(actual, key), matches, ("%s[%s]"):format(path, key))
        if found then return found end
      end
    end
  end
  return nil
end

local function assert_matches(expected, actual, matches, label)
  local found = difference(expected, actual, matches, label or "value")
  if found then error(found, 3) end
end

---Asserts `is_same` throughout two values, nests of tables, or arrays.
function helpers.same(expected, actual, label) assert_matches(expected, actual, helpers.is_same, label) end

---Asserts `is_close` throughout two values, nests of tables, or arrays.
function helpers.close(expected, actual, tolerance, floor, label)
  assert_matches(expected, actual, function(a, b) return helpers.is_close(a, b, tolerance, floor) end, label)
end

---Asserts that `fn`, or the work that it launches, raises a gpufunc error holding each of the
---plain substrings. Returns the message. Any further device error that is pending is a failure.
function helpers.raises(fn, ...)
  local ok, message = pcall(fn)
  local was_read = not ok
  if ok then ok, message = pcall(gpu.synchronize) end
  if ok then fail("expected an error, but none was raised") end
  message = tostring(message)
  for _, part in ipairs({ "gpufunc:", ... }) do
    if not message:find(part, 1, true) then fail("expected %q in the error: %s", part, message) end
  end
  -- When a read has raised a result's error, gpu.synchronize raises that same error once more.
  local pending = take_pending()
  local cause = was_read and pending[1] and pending[1]:match("gpufunc: (.*)")
  if cause and message:find(cause, 1, true) then table.remove(pending, 1) end
  assert_none_pending(pending, 3)
  return message
end

---Runs `fn`, and returns how many kernels it built (compiled, or read from disk) and launched.
function helpers.count(fn)
  local before = gpu.stats()
  fn()
  local after = gpu.stats()
  return after.compiles + after.disk_hits - before.compiles - before.disk_hits, after.launches - before.launches
end

function helpers.compiles(fn) return (helpers.count(fn)) end

function helpers.launches(fn) return (select(2, helpers.count(fn))) end

---Runs `fn`, and returns the schedules of its launches (of the last 256), in order.
function helpers.schedules(fn)
  local launches, names = helpers.launches(fn), gpu.stats(true).schedules
  return table.move(names, math.max(1, #names - launches + 1), #names, 1, {})
end

---Runs `fn`, and asserts that one of its launches took the schedule: a name, or `{cpu=, gpu=}` for a
---name on each kind of device. Tag the test #schedule, so that PoCL and compute-sanitizer run it.
function helpers.takes(schedule, fn)
  if type(schedule) == "table" then schedule = gpu.device() == "cpu" and schedule.cpu or schedule.gpu end
  local names = helpers.schedules(fn)
  for _, name in ipairs(names) do
    if name == schedule or name == "interpreted" and gpu.tier() ~= "compiled" and schedule ~= "general" then return end
  end
  fail("expected a launch of %q, but there were: %s", schedule, table.concat(names, ", "))
end

-- Agreement with the interpreter ----------------------------------------------------------------

---Runs source as a chunk named "chunk", with globals of its own, so that a spec knows its line
---numbers. The further arguments are the chunk's.
function helpers.chunk(source, ...)
  return assert(helpers.load(source, "=chunk", "t", setmetatable({ gpu = gpu }, { __index = _G })))(...)
end

---Element `i` of every column.
function helpers.row(columns, i)
  local row = {}
  for k, column in ipairs(columns) do
    row[k] = column[i]
  end
  return row
end

---Makes an array of each column: a list of values, with an optional `dtype` field.
function helpers.upload(columns)
  local arrays = {}
  for k, column in ipairs(columns) do
    arrays[k] = gpu.array(table.move(column, 1, #column, 1, {}), column.dtype)
  end
  return arrays
end

---Turns a nest of result arrays into a function from an index to that element's nest of values.
local function reader(result)
  if is_array(result) then
    local values = result:totable()
    return function(i) return values[i] end
  end
  local fields = {}
  for key, field in next, result do
    fields[key] = reader(field)
  end
  return function(i)
    local record = {}
    for key, field in pairs(fields) do
      record[key] = field(i)
    end
    return record
  end
end

---Maps `fn` over the columns (see `upload`), asserts that every element is what the interpreter
---gives, and returns the result arrays. Without `opts.tolerance`, it compares bits in "exact" mode.
---An integer may come back as an equal float, since a result has one type. `opts.reference` is
---interpreted in place of `fn`, `opts.floor` is `is_close`'s, and `opts.math` is `gpu.func`'s.
function helpers.agrees(fn, columns, opts)
  opts = opts or {}
  local f = gpu.func(fn, { math = opts.math or (opts.tolerance and "default" or "exact") })
  local arrays = helpers.upload(columns)
  local results = { gpu.map(f, table.unpack(arrays)) }
  local element = reader(results)
  -- LuaJIT's traces depart from its interpreter for NaN and -0, and chance decides when they are made.
  if jit then pcall(jit.off, opts.reference or fn, true) end
  local function matches(expected, actual)
    local may_be_float = math.type(actual) == "float" or not helpers.has_integers and type(actual) == "number"
    if not (may_be_float and math.type(expected)) then return helpers.is_same(expected, actual) end
    if opts.tolerance then return helpers.is_close(expected, actual, opts.tolerance, opts.floor) end
    return helpers.is_same(helpers.tofloat(expected), actual)
  end
  for i = 1, #columns[1] do
    local row = helpers.row(columns, i)
    local found = difference({ (opts.reference or fn)(table.unpack(row)) }, element(i), matches, "result")
    if found then fail("element %d, arguments %s: %s", i, helpers.show(row), found) end
  end
  helpers.cross_compile(f, table.unpack(arrays))
  return table.unpack(results)
end

---Columns that hold every combination of the lists' values.
function helpers.product(...)
  local lists, total = { ... }, 1
  for _, list in ipairs(lists) do
    total = total * #list
  end
  local columns, period = {}, total
  for k, list in ipairs(lists) do
    period = period // #list
    columns[k] = { dtype = list.dtype }
    for i = 1, total do
      columns[k][i] = list[(i - 1) // period % #list + 1]
    end
  end
  return columns
end

helpers.edge_integers = {
  0, 1, -1, 2, -2, 3, 7, -7, 63, 64, -64, 255, 1 << 31, -(1 << 31) - 1, 1 << 32, 0x20000000000001,
  math.maxinteger, math.mininteger, math.mininteger + 1,
}

helpers.edge_floats = {
  0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 0.1, -7.75, 5e-324, 1e300, -1e300, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63,
  math.huge, -math.huge, 0 / 0,
}

---A seeded generator that leaves math.random alone; see spec/support/rng.lua.
helpers.rng = require("spec.support.rng")

-- Files and processes ---------------------------------------------------------------------------

function helpers.quote(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

---Runs a shell command; returns whether it succeeded, its output and errors together, and its status.
function helpers.shell(command)
  -- The shell prints the status, since closing the pipe may not give it on LuaJIT.
  local pipe <close> = assert(io.popen(("exec 2>&1; (%s); printf %%3d $?"):format(command)))
  local output = pipe:read("a")
  local status = tonumber(output:sub(-3))
  return status == 0, output:sub(1, -4), status
end

---Runs a shell command that must succeed, and returns its output and errors together.
function helpers.run(command)
  local ok, output, status = helpers.shell(command)
  if not ok then fail("a command ended with status %s:\n%s", status, output) end
  return output
end

local function first_line(command) return helpers.run(command):match("[^\n]*") end

---The repository, as an absolute path.
helpers.root = first_line("pwd")

---Makes an empty private folder, and returns its path and a function that removes it.
function helpers.temp_dir()
  local path = first_line("mktemp -d")
  local quoted = helpers.quote(path)
  return path, function() helpers.shell(("chmod -R u+rwx %s; rm -rf %s"):format(quoted, quoted)) end
end

function helpers.read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

function helpers.write_file(path, bytes)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
end

local function absolute(path) return path:find("^/") and path or helpers.root .. "/" .. path end

local function interpreter()
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  return arg[first]:find("/") and absolute(arg[first]) or arg[first]
end

---The shell command that runs a Lua file with this process's interpreter, modules, seed, tier and default
---device. `opts.env` sets variables (false unsets one), `opts.args` lists the script's arguments,
---`opts.cwd` is the folder to run in, and `opts.before` is a command to run first, such as a ulimit.
---On LuaJIT the script is lowered, and gets the specs' library, unless `opts.is_portable` is set.
function helpers.lua_command(path, opts)
  opts = opts or {}
  local env = {
    GPUFUNC_DEVICE = gpu.device(),
    GPUFUNC_TIER = gpu.tier(),
    ["LUA_INIT" .. helpers.version_suffix] = SEED,
    ["LUA_PATH" .. helpers.version_suffix] = (package.path:gsub("[^;]+", absolute)),
    ["LUA_CPATH" .. helpers.version_suffix] = (package.cpath:gsub("[^;]+", absolute)),
  }
  for name, value in pairs(opts.env or {}) do
    env[name] = value
  end
  local words = { (opts.before or ":") .. " && cd", helpers.quote(opts.cwd or helpers.root), "&& env" }
  for name, value in pairs(env) do
    if value then
      words[#words + 1] = helpers.quote(name .. "=" .. value)
    else
      table.insert(words, 4, "-u " .. name)
    end
  end
  words[#words + 1] = opts.launcher
  words[#words + 1] = helpers.quote(interpreter())
  if jit and not jit.status() then words[#words + 1] = "-joff" end
  if jit and not opts.is_portable then words[#words + 1] = helpers.quote(absolute("spec/support/run_lowered.lua")) end
  for _, word in ipairs({ absolute(path), table.unpack(opts.args or {}) }) do
    words[#words + 1] = helpers.quote(tostring(word))
  end
  return table.concat(words, " ")
end

---Runs Lua source in a child process that must succeed, with `lua_command`'s options; returns its output.
function helpers.run_lua(source, opts)
  local path = os.tmpname()
  helpers.write_file(path, source)
  local ok, output, status = helpers.shell(helpers.lua_command(path, opts))
  os.remove(path)
  if not ok then fail("a script ended with status %s:\n%s", status, output) end
  return output
end

---Compiles C into a shared library that may use Lua. `inputs` are the compiler's sources and options.
function helpers.build_library(path, inputs)
  helpers.run(("%s -D_GNU_SOURCE -shared -fPIC -pthread -Isrc -Iinclude -I%s %s -o %s"):format(
    os.getenv("CC") or "cc", helpers.quote(os.getenv("LUA_INCDIR") or "/usr/include/lua5.4"), inputs,
    helpers.quote(path)))
end

---Tries to make a locale "comma" that writes 1.234,5, for a child whose LOCPATH is the folder.
function helpers.make_comma_locale(folder)
  helpers.write_file(folder .. "/comma.source",
    'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
  helpers.shell(("cd %s && localedef -c -i comma.source ./comma"):format(helpers.quote(folder)))
end

return helpers
