-- LuaJIT's 64-bit integers, its `bit` library and the elements of its arrays. ../../luajit.lua has their arithmetic.
local _, helpers = ...

local native, names, luajit = helpers.natives(), helpers.constants(), helpers.import("luajit")
local check, Signed, Unsigned = helpers.import("arguments"), luajit.i64, luajit.u64
local metatable_of, math_type = native.metatable, math.type
local context, I64, U64 = native.context, names.i64, names.u64

local MOST_EXACT <const> = 1 << 53

local integers = { functions = {}, fallbacks = {} }

local KINDS = { [Signed] = "integer", [Unsigned] = "unsigned" }

---@param value any
---@return string? the kind of result that a number or a 64-bit integer is
function integers.kind_of(value)
  local kind = math_type(value)
  return kind and (kind == "integer" and context().has_integers and kind or "float") or KINDS[metatable_of(value)]
end

---@param value any
---@return integer? nil unless it is a 64-bit integer
function integers.bits_of(value) return KINDS[metatable_of(value)] and value.bits end

---@param value any
---@return number? nil unless it is a 64-bit integer
function integers.to_number(value) return KINDS[metatable_of(value)] and luajit.tonumber(value) end

---What a function sees of an element.
---@param value any a number or a boolean
---@param handle integer of the array
---@return any
function integers.from_element(value, handle)
  local kind = math_type(value)
  if kind ~= "integer" or value <= MOST_EXACT and value >= (handle % 16 == U64 and 0 or -MOST_EXACT) then
    return value
  end
  return setmetatable({ bits = value }, handle % 16 == I64 and Signed or Unsigned)
end

local IS_INEXACT = { f16 = true, bf16 = true, f32 = true, f64 = true, c64 = true, c128 = true }

---Gives a 64-bit integer the subtype with which Lua 5.4 would store the same element. A number has it already.
---@param value any
---@param dtype string
---@return any
function integers.to_stored(value, dtype)
  return IS_INEXACT[dtype] and metatable_of(value) == Unsigned and luajit.tonumber(value) or integers.bits_of(value)
    or value
end

-- How many arguments each function of `bit` needs. Those with none take as many as they get.
local ARITIES = { band = 0, bor = 0, bxor = 0, tobit = 1, bnot = 1, bswap = 1, tohex = 1, lshift = 2, rshift = 2,
  arshift = 2, rol = 2, ror = 2 }

for name, arity in pairs(ARITIES) do
  local compute = luajit.functions["bit." .. name]
  local function checked(...)
    for i = 1, arity > 0 and arity or math.max(select("#", ...), 1) do
      if not KINDS[metatable_of((select(i, ...)))] then check.number(i, name, ...) end
    end
    return compute(...)
  end
  integers.functions["bit." .. name], integers.fallbacks[name] = native[name] or checked, native[name] and checked
end

for _, name in ipairs({ "ffi.new", "ffi.cast" }) do integers.functions[name] = luajit.functions[name] end

return integers
