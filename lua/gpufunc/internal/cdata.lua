-- Tells the binding what a LuaJIT cdata is. Its globals are LuaJIT's own library.
local ffi = ...

local cast, istype, sizeof, typeof = ffi.cast, ffi.istype, ffi.sizeof, ffi.typeof
local find, gmatch, gsub, match = string.find, string.gmatch, string.gsub, string.match
local int64, uint64, address = typeof("int64_t"), typeof("uint64_t"), typeof("const void *")

-- The keys are the names that LuaJIT prints, which have no typedefs in them.
local DTYPES = {
  ["bool"] = "bool",
  ["char"] = tonumber(cast("char", -1)) < 0 and "i8" or "u8",
  ["signed char"] = "i8",
  ["short"] = "i16",
  ["int"] = "i32",
  ["int64_t"] = "i64",
  ["unsigned char"] = "u8",
  ["unsigned short"] = "u16",
  ["unsigned int"] = "u32",
  ["uint64_t"] = "u64",
  ["float"] = "f32",
  ["double"] = "f64",
  ["complex float"] = "c64",
  ["complex"] = "c128",
}

---@class gpufunc.CType
---@field name string
---@field dtype string?
---@field is_array boolean
---@field is_pointer boolean
---@field is_const boolean
---@field row_shape integer[]

---Parses a name such as "const float [?][3]", "double *" or "int (&)[4]".
---@param name string
---@return gpufunc.CType
local function parse(name)
  local plain = gsub(gsub(gsub(name, "volatile ", ""), "%(&%)", ""), "%* ?const", "*")
  local element, declarator = match(plain, "^([%w_ ]-) ?([^%w_ ].*)$")
  element, declarator = element or plain, declarator or ""
  local is_function = find(declarator, "()", 1, true) ~= nil
  local is_pointer = not is_function and (find(declarator, "^%*+$") or find(declarator, "(*)", 1, true)) ~= nil
  local extents = {}
  for extent in gmatch(declarator, "%[(.-)%]") do extents[#extents + 1] = tonumber(extent) or false end
  local _, stars = gsub(declarator, "%*", "")
  local is_array = not is_function and not is_pointer and #extents > 0
  -- A flexible member, as in `float data[]` or `data[0]`, has a length that only its owner knows.
  if is_array and (find(declarator, "^%[%]") or find(name, "(&)", 1, true) and (extents[1] or 0) == 0) then
    is_array, is_pointer, stars = false, true, stars + 1
  end
  table.remove(extents, 1)
  local unqualified, consts = gsub(element, "^const ", "")
  return {
    name = name,
    dtype = stars == (is_pointer and 1 or 0) and DTYPES[unqualified] or nil,
    is_array = is_array,
    is_pointer = is_pointer,
    is_const = consts > 0,
    row_shape = extents,
  }
end

local parsed = {} ---@type table<number, gpufunc.CType> by the type's number

local cdata = { int64 = int64, uint64 = uint64 }

---A ctype passes for its instances everywhere but in `tostring`.
---@param value ffi.cdata*
---@return boolean
local function is_ctype(value) return find(tostring(value), "^ctype<") ~= nil end

---@param value ffi.cdata*
---@return ffi.cdata*? bits as an int64_t, if it is a 64-bit integer
---@return boolean? is_unsigned
function cdata.integer(value)
  local is_unsigned = istype(uint64, value)
  if not is_unsigned and not istype(int64, value) then return end
  local bits = cast(int64, value)
  -- A ctype casts to its number, which has 16 bits.
  if bits >= 0 and bits < 65536 and is_ctype(value) then return end
  return bits, is_unsigned
end

---@param value ffi.cdata*
---@return ffi.cdata*? address if it is a pointer or an array
---@return integer? size in bytes, or -1 if that is unknown
---@return string? name
---@return string? dtype
---@return boolean? is_const
---@return integer[]? row_shape
function cdata.buffer(value)
  local ctype = typeof(value)
  local number = assert(tonumber(ctype))
  local about = parsed[number] or parse(match(tostring(ctype), "^ctype<(.*)>$"))
  parsed[number] = about
  if not about.is_array and not about.is_pointer then return end
  local data = cast(address, value)
  if cast(uint64, data) == number and is_ctype(value) then return end
  return data, about.is_array and sizeof(value) or -1, about.name, about.dtype, about.is_const, about.row_shape
end

return cdata
