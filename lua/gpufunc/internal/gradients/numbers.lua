-- What is called in place of a C function that may be given a tracked number: see binding/gradients/observe.h.
local gpu, helpers = ...

local plain, untrack, pack, unpack = helpers.load("tape").plain, helpers.untrack, table.pack, table.unpack

-- On LuaJIT a whole number may be a float like any other.
local HAS_INTEGERS = math.type(1.0) == "float"

local LOST = "the derivative of a number would be lost in %s: pass gpu.detach of it, if that is meant"

---@param value any
---@return boolean
local function is_tracked(value) return select("#", untrack(value)) == 2 end

---Has the value of the number `exact`, and the derivative of `tracked`, which is nearly the same.
---@param exact number
---@param tracked any
---@return any
local function valued(exact, tracked)
  if exact - exact ~= 0 or plain(tracked) - plain(tracked) ~= 0 then return tracked end
  return exact + (tracked - plain(tracked))
end

---A tie or a NaN leaves the earlier number in Lua, and the later one in LuaJIT.
---@param beats fun(a: any, b: any): boolean
---@return fun(...): any
local function extreme(beats)
  return function(best, ...)
    for _, other in ipairs({ ... }) do
      if HAS_INTEGERS and beats(other, best) or not HAS_INTEGERS and not beats(best, other) then best = other end
    end
    return best
  end
end

-- Tracked numbers have the arithmetic of arrays, but LuaJIT's `%` rounds its quotient.
if not HAS_INTEGERS then
  local metatable = helpers.metatable(helpers.track(0, {}))
  local of_arrays = metatable.__mod
  function metatable.__mod(a, b)
    if type(plain(a)) ~= "number" or type(plain(b)) ~= "number" then return of_arrays(a, b) end
    return a - math.floor(plain(a) / plain(b)) * b
  end
end

---These are called only once the plain function has accepted the plain arguments, and get its results first.
---@type table<string, fun(results: any[], ...): any, any?>
local DERIVATIVES = {
  ["math.atan2"] = function(_, y, x) return gpu.atan2(y, x or 1) end,
  ["math.log"] = function(results, x, base)
    return base and valued(results[1], gpu.log(x) / gpu.log(base)) or gpu.log(x)
  end,
  ["math.deg"] = function(_, x) return x * (180 / math.pi) end,
  ["math.rad"] = function(_, x) return x * (math.pi / 180) end,
  ["math.pow"] = function(_, x, y) return x ^ y end,
  ["math.ldexp"] = function(results, x, exponent) return valued(results[1], x * 2.0 ^ plain(exponent)) end,
  ["math.frexp"] = function(results, x) return valued(results[1], x * 2.0 ^ -results[2]), results[2] end,
  ["math.modf"] = function(results, x) return results[1], valued(results[2], x) end,
  ["math.fmod"] = function(results, a, b)
    return valued(results[1], a - gpu.round((plain(a) - results[1]) / plain(b)) * b)
  end,
  tonumber = function(_, x) return x end,
}
DERIVATIVES["math.atan"] = HAS_INTEGERS and DERIVATIVES["math.atan2"] or function(_, y) return gpu.atan2(y, 1) end
for _, name in ipairs({ "abs", "sqrt", "exp", "sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "tanh", "log10" }) do
  DERIVATIVES["math." .. name] = function(_, x) return gpu[name](x) end
end
for name, pick in pairs({ max = extreme(function(a, b) return b < a end),
  min = extreme(function(a, b) return a < b end) }) do
  DERIVATIVES["math." .. name] = function(_, ...) return pick(...) end
end

local IS_FLAT = { ["math.floor"] = true, ["math.ceil"] = true, ["math.random"] = true, ["math.tointeger"] = true,
  ["string.byte"] = true, ["string.find"] = true, ["string.gsub"] = true, ["string.match"] = true }

---Whether a function's result may vary smoothly with its arguments.
---@param result any
---@param name string
---@return boolean
local function may_vary(result, name)
  if HAS_INTEGERS then return math.type(result) == "float" end
  return (type(result) == "number" or type(result) == "cdata") and not name:find("^bit%.")
end

---These only move their arguments, as the module's own functions take care of theirs.
local MOVES = { assert = true, error = true, select = true, next = true, pairs = true, ipairs = true, rawlen = true,
  setmetatable = true, getmetatable = true, ["ipairs iterator"] = true, ["table.unpack"] = true, unpack = true }

---@param name string
---@return boolean
local function only_moves(name)
  local owner = name:match("^(%a+)%.")
  return MOVES[name] or owner == "gpufunc" or owner == "array" or owner == "helper" or owner == "coroutine"
end

local substitutes = setmetatable({}, { __mode = "k" })

---@param fn any
---@return any
local function substitute_for(fn) return type(fn) == "function" and substitutes[fn] or fn end

---@param list any
---@return boolean
local function has_tracked_entry(list)
  if type(list) ~= "table" then return false end
  for _, entry in next, list do
    if is_tracked(entry) then return true end
  end
  return false
end

---LuaJIT cannot yield through a call from C. So the arguments go in a closure, and the call from Lua is left alone.
---@param callee any
---@return function
local function with_arguments(callee, ...)
  local arguments = pack(...)
  return function() return callee(unpack(arguments, 1, arguments.n)) end
end

---@type table<string, fun(fn: function, ...): ...>
local SPECIAL = {
  pcall = function(fn, callee, ...)
    if type(callee) == "function" and not helpers.name_of(callee) then return fn(with_arguments(callee, ...)) end
    return helpers.call(fn, substitute_for(callee), ...)
  end,
  xpcall = function(fn, callee, handler, ...)
    if type(callee) == "function" and type(handler) == "function" and not helpers.name_of(callee) then
      return fn(with_arguments(callee, ...), handler)
    end
    return helpers.call(fn, substitute_for(callee), handler, ...)
  end,
  rawget = function(fn, list, key) return helpers.call(fn, list, plain(key)) end,
  rawset = function(fn, list, key, value) return helpers.call(fn, helpers.hold(list), plain(key), value) end,
  ["table.pack"] = function(fn, ...) return helpers.hold(helpers.call(fn, ...)) end,
  ["table.remove"] = function(fn, list, position) return helpers.call(fn, list, plain(position)) end,
  ["table.move"] = function(fn, ...) return helpers.hold(helpers.call(fn, ...)) end,
  ["table.insert"] = function(fn, list, ...)
    if select("#", ...) == 2 then return helpers.call(fn, helpers.hold(list), plain(...), select(2, ...)) end
    return helpers.call(fn, helpers.hold(list), ...)
  end,
  ["table.concat"] = function(fn, list, ...)
    if type(list) ~= "table" then return helpers.call(fn, list, ...) end
    if not HAS_INTEGERS then -- LuaJIT reads the table itself
      local floats = {}
      for key, entry in next, list do floats[key] = plain(entry) end
      return helpers.call(fn, floats, ...)
    end
    local entries = { __index = function(_, i) return plain(list[i]) end, __len = function() return #list end }
    return helpers.call(fn, setmetatable({}, entries), ...)
  end,
  ["table.sort"] = function(fn, list, order)
    if order == nil and has_tracked_entry(list) then order = function(a, b) return a < b end end
    return helpers.call(fn, list, order)
  end,
}

---@param fn function
---@param name string
---@return any ...
local function call_with_floats(fn, name, ...)
  local arguments, has_derivative = pack(...), false
  for i = 1, arguments.n do
    has_derivative, arguments[i] = has_derivative or is_tracked(arguments[i]), plain(arguments[i])
  end
  if name == "tonumber" and type((...)) == "string" and not has_derivative and helpers.is_held(...) then
    helpers.fail(LOST:format("a string"))
  end
  if not has_derivative then return helpers.call(fn, ...) end
  local results = pack(helpers.call(fn, unpack(arguments, 1, arguments.n)))
  if DERIVATIVES[name] then return DERIVATIVES[name](results, ...) end
  for i = 1, IS_FLAT[name] and 0 or results.n do
    if may_vary(results[i], name) or name == "string.pack" then helpers.fail(LOST:format(name)) end
    if name == "tostring" or name == "string.format" then helpers.hold(results[i]) end
  end
  return unpack(results, 1, results.n)
end

getmetatable(substitutes).__index = function(_, fn)
  local name = helpers.name_of(fn)
  local special = name and SPECIAL[name]
  substitutes[fn] = name ~= nil and not only_moves(name) and function(...)
    if special then return special(fn, ...) end
    return call_with_floats(fn, name, ...)
  end
  return substitutes[fn]
end

local LOOKS_INSIDE = { tonumber = true, ["table.concat"] = true, ["table.move"] = true,
  ["table.sort"] = not HAS_INTEGERS } -- LuaJIT does not order a userdata and a number

---The substitutes for a call whose arguments are not tracked themselves.
local for_plain_arguments = setmetatable({}, { __mode = "k", __index = function(self, fn)
  self[fn] = LOOKS_INSIDE[helpers.name_of(fn)] and substitutes[fn] or false
  return self[fn]
end })

return { substitutes, for_plain_arguments }
