-- Runs a function as general code: builds an element's entry, launches the machine, and serves what the elements
-- request, starting again each time. src/binding/general/general.c calls this.
local gpu, helpers = ...

local library, operands, results = helpers.import("library"), helpers.import("operands"), helpers.import("results")
local Memory, layouts, columns = helpers.import("memory"), helpers.import("layouts"), helpers.import("columns")
local binding, audit = helpers.import("binding"), helpers.import("audit")
local PRINTED_BYTES = helpers.import("basics").PRINTED_BYTES
local FOLLOWS_51 = helpers.language().follows_51

local MOST_REQUESTS <const>, MOST_HINTS <const>, FIRST_LOG <const> = 4096, 256, 1 << 16
local CHAIN_ON_CPU <const>, CHAIN_ON_GPU <const> = 1 << 16, 256
local EMPTY_COUNTERS = string.pack("jjj", 0, math.maxinteger, math.maxinteger)
  .. string.rep("\0", 8 * (Memory.FIRST_FLAG + Memory.MOST_FLAGS - 3))
local DTYPES = { integer = "i64", unsigned = "u64", boolean = "bool" }

-- The words of a call's counters that errors.lua, results.lua and library.lua set.
local LOG_END <const>, FAILURES <const>, TEXT_END <const>, HAS_WRITES <const> = 0, 3, 4, 5

local base_image

---What the last call of each function needed. A hint saves launches, and never changes a result.
local hints, hint_count = {}, 0

---@param code any
---@return table
local function hint_for(code)
  if hints[code] then return hints[code] end
  if hint_count == MOST_HINTS then hints, hint_count = {}, 0 end
  hints[code], hint_count = { space = 0, modules = {} }, hint_count + 1
  return hints[code]
end

---The state of one call.
---@class gpufunc.GeneralCall
---@field spec table from general.c
---@field bound gpufunc.Binding
---@field memory gpufunc.Memory
---@field hint table
---@field context table what the machine's `context` gives
---@field layouts gpufunc.Layout[]
---@field arrays table<any, any> the results, by their layouts or by the targets of an apply
local Call = {}
Call.__index = Call

---@param shape integer|integer[]
---@param dtype string
---@return gpufunc.Array
function Call:empty(shape, dtype) return gpu.empty(shape, { dtype = dtype, device = self.memory.device }) end

---@param layout gpufunc.Layout
---@return string
function Call:dtype_of(layout)
  local spec, float = self.spec, self.bound.float
  -- On LuaJIT a count is f64 in any precision, so the floats are narrowed afterwards.
  if not spec.has_integers and (spec.model or layout.kind == "float") then float = "f64" end
  return spec.dtype or DTYPES[layout.kind] or layout.kind == "float" and float or float == "f64" and "c128" or "c64"
end

---@param saver gpufunc.Saver
---@return function
function Call:saver_of_map(saver)
  local shape, memory = self.bound.shape, self.memory
  if saver == results.storing then self.arrays, self.text = {}, nil end
  for _, layout in ipairs(layouts.leaves(self.layouts)) do
    if layout.kind == "string" then self.text = self.text or self:empty(self.context.text_size, "u8") end
    self.arrays[layout] = self.arrays[layout] or layout.kind ~= "string" and self:empty(shape, self:dtype_of(layout))
      or columns.new(self.text, self:empty({ 2, table.unpack(shape) }, "i64"))
    layout.source, layout.flag = memory:source(self.arrays[layout]), memory:new_flag()
    layout.source.casts = layout.kind ~= "string" and self.spec.dtype ~= nil
  end
  return results.of_map(self.layouts, saver)
end

---An apply stores in copies, so that elements never see each other's results.
---@param saver gpufunc.Saver
---@return function
function Call:saver_of_apply(saver)
  if saver == results.storing then self.arrays = {} end
  for _, leaf in ipairs(self.bound.targets) do
    self.arrays[leaf] = self.arrays[leaf] or self.bound.arrays[leaf]:copy()
    leaf.source.result = self.memory:source(self.arrays[leaf], nil, true)
    leaf.source.result.flag = self.memory:new_flag()
  end
  return results.of_apply(self.bound.operands[1], saver)
end

---@param saver gpufunc.Saver
---@return function, function
function Call:parts_of_entry(saver)
  local fn, readers = self.bound.fn, self.bound:readers(self.memory)
  if self.spec.purpose == "map" then return operands.caller(fn, readers), self:saver_of_map(saver) end
  if self.spec.purpose == "kernel" then return operands.caller(fn, readers), function() end end
  return operands.caller(function(seen, ...) return seen, (fn(seen, ...)) end, readers), self:saver_of_apply(saver)
end

---@param log string
---@return table[] its records, in the order of their elements
local function read_log(log)
  local records, at = {}, 1
  while true do
    local element, kind, length, start = string.match(log, "^(%d+) (%a+) (%d+) ()", at)
    if not element or start + length - 1 > #log then break end
    at = start + tonumber(length)
    records[#records + 1] = { element = tonumber(element), kind = kind, text = string.sub(log, start, at - 1), at = at }
  end
  table.sort(records, function(a, b) return a.element < b.element or a.element == b.element and a.at < b.at end)
  return records
end

---@class gpufunc.GeneralLaunch
---@field ending string "done", "halted", "undo" or "past limit"
---@field element integer the first one past the limit of memory
---@field objects table<integer, any>
---@field records table[]
---@field counter fun(number: integer): integer

---@param is_audit boolean
---@return gpufunc.GeneralLaunch
function Call:launch(is_audit)
  local memory, context, count = self.memory, self.context, self.bound.count
  memory:start()
  local counters = gpu.frombytes(EMPTY_COUNTERS, #EMPTY_COUNTERS // 8, { dtype = "i64", device = memory.device })
  local log <close> = self:empty(context.log_size, "u8")
  context.counters, context.log, context.is_audit = memory:bind(counters), memory:bind(log), is_audit
  context.printed = self.printed and memory:bind(self.printed, true)
  local entry = library.entry(self:parts_of_entry(is_audit and results.comparing(audit.differs) or results.storing))
  if is_audit then
    local length = memory.device == "cpu" and CHAIN_ON_CPU or CHAIN_ON_GPU
    entry, count = audit.chains(entry, count, length), (count + length - 1) // length
  end
  local function stand_in(value) return memory:stand_in(value) end
  local methods = context.string_metatable.__index
  local roots = { entry = entry, context = context, string_methods = type(methods) == "table" and methods or nil }
  local image <close> = helpers.snapshot(base_image, roots, stand_in, nil, self.spec.max_trips ~= nil, self.bound.fn)
  local launch = { objects = helpers.objects_of(image) }
  local space = is_audit and "audit_space" or "space"
  launch.ending, self.hint[space], launch.element = helpers.launch(image, memory.bound, memory.written, count,
    self.spec.max_memory, memory.is_kernel, self.hint[space] or 0)
  local words = counters:tobytes()
  function launch.counter(number) return (string.unpack("j", words, 8 * number + 1)) end
  local used = math.min(launch.counter(LOG_END), context.log_size)
  launch.records = launch.counter(LOG_END) == used and used > 0 and read_log(log:slice(1, 1, used):tobytes()) or {}
  return launch
end

-- Each of these serves one kind of request.
local serve = {}

function serve.refusal(_, record) helpers.fail(record.text) end

---With no array among its operands, a call runs where the first array that it uses is.
function serve.array(call, record)
  local array = call.memory.captured[tonumber(record.text)]
  if #call.bound.leaves == 0 and not next(call.memory.wanted) then call.memory.device = array.device end
  call.memory.wanted[array] = true
end

function serve.random(call)
  local context, seed, stream = call.context, call.spec.seed, call.spec.stream
  if not seed then seed, stream = helpers.take_stream() end
  -- LuaJIT holds 64 bits in cdata, which the machine would take for the user's.
  context.seed_high, context.seed_low, context.stream = seed >> 32, seed & 0xFFFFFFFF, stream & 0xFFFFFFFF
end

function serve.require(call, record)
  local is_loaded, module = pcall(helpers.global("require") or error, record.text)
  call.context.modules[record.text] = is_loaded and { module = module } or { problem = module }
  call.hint.modules[record.text] = true
end

---A call of `load` may take texts from one element only. Otherwise they are made from data.
function serve.load(call, record)
  local site, start = string.unpack("s4", record.text)
  local key = string.sub(record.text, start)
  local text, name, mode = string.unpack("s4s4z", key)
  call.loaders[site] = call.loaders[site] or record.element
  if call.loaders[site] ~= record.element then
    helpers.fail(site .. "cannot translate a call to load with text that is made from data")
  end
  local loaded, problem = load(text, name, mode == "bt" and "t" or mode, helpers.global())
  local head = FOLLOWS_51 and "return function(...) " or "local _ENV = ...; return function(...) "
  local maker = loaded and load(head .. text .. "\nend", name, "t", helpers.global())
  call.context.chunks[key] = { loaded = FOLLOWS_51 and maker or loaded, problem = problem, with_globals = maker }
end

function serve.layout(call, record, launch)
  local found = layouts.read(record.text, launch.objects)
  local difference = #call.layouts == 0 or layouts.merge(call.layouts, found)
  if not difference then return end
  if not call.is_guess then helpers.fail(call.spec.place .. "cannot translate a result " .. difference) end
  call.layouts, call.is_guess = found, false
end

---Makes room for what did not fit in the log. Of printed lines, only the first are kept.
---@param needed integer
function Call:widen_log(needed)
  local context = self.context
  if self.printed then
    local total, sizes = 0, self.printed:totable()
    for element = 1, #sizes do
      if total >= PRINTED_BYTES then break end
      total, context.printing_end = total + sizes[element], element
    end
    self.printed = nil
  elseif needed > 16 * PRINTED_BYTES and context.printing_end == math.huge then
    self.printed = gpu.zeros(self.bound.count, { dtype = "i32", device = self.memory.device })
  else
    context.log_size = 2 * needed
  end
end

---@param launch gpufunc.GeneralLaunch
---@return boolean whether something has changed, so that the launch must be made again
function Call:respond(launch)
  if launch.counter(LOG_END) > self.context.log_size or self.printed and launch.ending == "done" then
    self:widen_log(launch.counter(LOG_END))
    return true
  end
  for _, record in ipairs(launch.records) do
    if serve[record.kind] then
      serve[record.kind](self, record, launch)
      return true
    end
  end
  if launch.counter(TEXT_END) > self.context.text_size then
    self.context.text_size = launch.counter(TEXT_END)
    return true
  end
  for _, layout in ipairs(layouts.leaves(self.layouts)) do
    if layout.is_mixed and launch.counter(layout.flag) == 0 and launch.counter(FAILURES) == 0
      and launch.ending == "done" then
      self.layouts, self.is_guess = {}, true
      return true
    end
  end
  return launch.ending == "undo" or launch.ending == "halted"
end

---@param is_audit boolean
---@return gpufunc.GeneralLaunch
function Call:settle(is_audit)
  for _ = 1, MOST_REQUESTS do
    local launch = self:launch(is_audit)
    if not self:respond(launch) then return launch end
    self.memory:restore()
  end
  return helpers.fail(("%scannot translate a function that needs the host more than %d times"):format(self.spec.place,
    MOST_REQUESTS))
end

---@param records table[]
local function print_lines(records)
  local pieces = {}
  for _, record in ipairs(records) do pieces[#pieces + 1] = record.kind == "print" and record.text or nil end
  local text = table.concat(pieces)
  if #text > PRINTED_BYTES then
    text = string.match(string.sub(text, 1, PRINTED_BYTES), "^.*\n") or ""
    text = text .. "gpufunc: the rest is left out, since one call may print " .. (PRINTED_BYTES >> 20) .. " MiB\n"
  end
  helpers.write(text)
end

---@param launch gpufunc.GeneralLaunch
---@return string? message, integer element
function Call:failure_of(launch)
  local element, message = launch.element, nil
  if launch.ending == "past limit" then
    message = ("%snot enough memory: an element went past max_memory (%d bytes)"):format(self.spec.place,
      self.spec.max_memory)
  end
  for _, record in ipairs(launch.records) do
    if record.kind == "failure" and record.element < element then element, message = record.element, record.text end
  end
  return message, element
end

---Runs the elements, and audits them if they have written captured values.
---@return gpufunc.GeneralLaunch
function Call:run()
  local launch = self:settle(false)
  if launch.counter(HAS_WRITES) == 0 or self:failure_of(launch) and not self.memory.is_kernel then return launch end
  self.memory:restore()
  self:settle(true)
  self.memory:restore()
  if self.memory.is_kernel then return self:settle(false) end
  return launch
end

---@param launch gpufunc.GeneralLaunch
---@return gpufunc.Array[] the arrays that a failure belongs to
function Call:commit_writes(launch)
  local written, changed = {}, {}
  for array, flag in pairs(self.memory.flags) do written[#written + 1] = launch.counter(flag) ~= 0 and array or nil end
  for _, leaf in ipairs(self.bound.targets) do
    if launch.counter(leaf.source.result.flag) ~= 0 then
      changed[#changed + 1], written[#written + 1] = leaf, self.bound.arrays[leaf]
    end
  end
  if #changed > 1 then helpers.check_disjoint(table.unpack(written)) end
  for _, leaf in ipairs(changed) do self.bound.arrays[leaf]:assign(self.arrays[leaf]) end
  if #written > 0 then return written end
  for array in pairs(self.memory.flags) do written[#written + 1] = array end
  for _, leaf in ipairs(self.bound.targets) do written[#written + 1] = self.bound.arrays[leaf] end
  return written
end

---Specialised code has settled the types of its results, whatever the data. General code keeps to them,
---except that LuaJIT's 64-bit cdata never become floats.
---@param result any
---@param model any
---@return any
local function conform(result, model)
  if type(model) == "string" then return model end
  if helpers.kind_of(model) == "array" and helpers.kind_of(result) == "array" then
    local is_cdata = FOLLOWS_51 and (result.dtype == "i64" or result.dtype == "u64")
    return model.dtype ~= result.dtype and model.dtype ~= "i64" and not is_cdata
      and result:astype(model.dtype) or result
  end
  if type(result) == "table" and type(model) == "table" and not rawequal(result, model) then
    for key, field in next, result do rawset(result, key, conform(field, rawget(model, key))) end
  end
  return result
end

---Gives the results the call's precision. LuaJIT's whole numbers stay in f64 if it would round them.
function Call:narrow_results()
  local is_settled = self.bound.has_floats or self.spec.precision
  local float = not is_settled and self.memory:has_only_narrow_floats() and "f32" or self.bound.float
  for layout, array in pairs(float ~= "f64" and self.arrays or {}) do
    local dtype = array.dtype == "f64" and float or array.dtype == "c128" and "c64"
    local keeps_whole = dtype == float and not self.spec.has_integers
      and gpu.floor(array):eq(array):all() and array:astype(float):ne(array):any()
    if dtype and not keeps_whole then self.arrays[layout] = array:astype(dtype) end
  end
end

---@param launch gpufunc.GeneralLaunch?
---@return any ...
function Call:finish(launch)
  local spec, message, element = self.spec, nil, 0
  if launch then
    print_lines(launch.records)
    message, element = self:failure_of(launch)
  end
  if spec.purpose ~= "map" then
    local written = launch and self:commit_writes(launch)
    return message and helpers.mark_failed(written, message, element, self.bound.shape, true, self.memory.device)
  end
  local list, failed = {}, {}
  if launch and message and (#self.layouts == 0 or launch.counter(FAILURES) == self.bound.count) then
    helpers.mark_failed(spec.outputs, message, element, self.bound.shape, false, self.memory.device)
    return table.unpack(spec.model)
  end
  if not spec.dtype and (spec.has_integers or not spec.model) then self:narrow_results() end
  for i, layout in ipairs(self.layouts) do list[i] = layouts.result(layout, self.arrays) end
  for _, array in pairs(self.arrays) do
    failed[#failed + 1] = (helpers.column_parts(array) or { spans = array }).spans
  end
  if #failed == 0 then helpers.fail("the function's results hold no numbers") end
  if message then helpers.mark_failed(failed, message, element, self.bound.shape, false, self.memory.device) end
  for i, result in ipairs(list) do list[i] = conform(result, spec.model and spec.model[i]) end
  return table.unpack(list)
end

---@return table what getmetatable gives for a string, without the C functions that operators.lua stands for
local function string_metatable()
  local copy = {}
  for key, value in next, helpers.metatable_of("") or {} do
    copy[key] = (key == "__index" or helpers.kind_of(value) ~= "function") and value or nil
  end
  return copy
end

---Should the call raise, a kernel's arrays are as they were.
function Call:__close(problem)
  if problem then self.memory:restore() end
end

---@param spec table
---@param fn function
---@return any ...
return function(spec, fn, ...)
  base_image = base_image or helpers.snapshot(nil, library.roots, Memory.function_for_library, library)
  local bound, hint = binding.new(spec, fn, ...), hint_for(spec.code)
  local context = { place = spec.place, max_trips = tonumber(spec.max_trips), is_kernel = spec.purpose == "kernel",
    modules = {}, chunks = {}, string_metatable = string_metatable(), digits = bound.float == "f64" and 53 or 24,
    log_size = FIRST_LOG, has_integers = spec.has_integers,
    printing_end = math.huge, text_size = (hint.text_per_element or 16) * bound.count + 1 }
  for name in pairs(hint.modules) do
    context.modules[name] = helpers.loaded(name) and { module = helpers.loaded(name) }
  end
  local call <close> = setmetatable({ spec = spec, bound = bound, hint = hint, context = context, loaders = {},
    memory = Memory.new(bound.device, spec), layouts = layouts.copy(hint.layouts or {}), is_guess = true }, Call)
  if bound.count == 0 then
    call.layouts = { { kind = "float" } }
    call.memory:start()
    if spec.purpose == "map" then call:saver_of_map(results.storing) end
    return call:finish(nil)
  end
  local launch = call:run()
  hint.layouts = spec.purpose == "map" and layouts.copy(call.layouts) or nil
  hint.text_per_element = launch.counter(TEXT_END) // bound.count + 8
  return call:finish(launch)
end
