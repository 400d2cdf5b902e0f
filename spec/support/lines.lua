-- A plain-Lua model of reductions and scans, over an array's elements in row-major order.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local lines = {}

---The elements of an array, or of a nest of tables, as one list.
function lines.flat(value, list)
  if type(value) == "userdata" then value = value:totable() end
  list = list or {}
  if type(value) ~= "table" then
    list[#list + 1] = value
  else
    for _, item in ipairs(value) do
      lines.flat(item, list)
    end
  end
  return list
end

---Lists, for each position of the axes that are not among `axes`, the flat positions along it.
function lines.positions(shape, axes)
  local folded, result = {}, {}
  for _, axis in ipairs(axes) do
    folded[axis] = true
  end
  for position = 0, helpers.size_of(shape) - 1 do
    local rest, number, weight = position, 1, 1
    for axis = #shape, 1, -1 do
      if not folded[axis] then
        number, weight = number + rest % shape[axis] * weight, weight * shape[axis]
      end
      rest = rest // shape[axis]
    end
    local line = result[number] or {}
    result[number], line[#line + 1] = line, position + 1
  end
  return result
end

---What `x:reduce(fn, init, axes)` holds, as a list. `fn` is also given the place in the line.
function lines.reduce(x, fn, init, axes)
  local values, result = lines.flat(x), {}
  for number, line in ipairs(lines.positions(x.shape, axes)) do
    local state = init
    for place, position in ipairs(line) do
      state = fn(state, values[position], place)
    end
    result[number] = state
  end
  return result
end

---What `x:scan(fn, init, axis)` holds, as a list.
function lines.scan(x, fn, init, axis)
  local values = lines.flat(x)
  for _, line in ipairs(lines.positions(x.shape, { axis })) do
    local state = init
    for _, position in ipairs(line) do
      state = fn(state, values[position])
      values[position] = state
    end
  end
  return values
end

---Asserts that an array holds a list's values in row-major order, quickly when it does.
function lines.same(expected, array, label)
  local actual = lines.flat(array)
  for i = 1, math.max(#expected, #actual) do
    if expected[i] ~= actual[i] or math.type(expected[i]) ~= math.type(actual[i]) then
      helpers.same(expected[i], actual[i], ("%s element %d"):format(label or "", i))
    end
  end
end

function lines.add(a, b) return a + b end

---Composes two maps v -> scale * v + shift on 16 bits, each packed in an integer. It is
---associative, and any change of order shows.
function lines.compose(a, b)
  local scale = (a >> 16) * (b >> 16) & 0xFFFF
  return scale << 16 | ((a & 0xFFFF) * (b >> 16) + b) & 0xFFFF
end

lines.compose_identity = 1 << 16

---A random array of integers from `lo` to `hi`, in any dtype.
function lines.random(rng, shape, lo, hi, dtype)
  return gpu.array(rng:integers(helpers.size_of(shape), lo, hi), dtype):reshape(shape)
end

---A random array for `compose`. Odd scales never forget what came before them.
function lines.random_maps(rng, shape) return (lines.random(rng, shape, 0, (1 << 32) - 1) | 1 << 16):eval() end

---Views that are laid out in every way that a schedule tells apart. Each takes a 3-d array.
lines.views = {
  transposed = function(x) return x:transpose({ 3, 1, 2 }) end,
  reversed = function(x) return x:slice(3, -1, 1, -1) end,
  stepped = function(x) return x:slice(2, 1, -1, 2):slice(3, 2, -1) end,
  rolled = function(x) return x:roll(3, 3):roll(-1, 1) end,
  repeated = function(x) return x:slice(2, 2, 2):broadcast_to(x.shape) end,
}

return lines
