-- Helpers for the specs of general code.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local general = {}

local NUMBER = helpers.has_integers and "%q" or "%.17g"

---The values as one string, in which types and subtypes show.
function general.list(...)
  local pieces = { ... }
  for i = 1, select("#", ...) do
    local kind = type(pieces[i])
    pieces[i] = kind == "string" and "'" .. pieces[i] .. "'" or (kind == "table" or kind == "function") and kind
      or pieces[i] ~= pieces[i] and "nan" or kind == "number" and NUMBER:format(pieces[i]) or tostring(pieces[i])
  end
  return table.concat(pieces, " ")
end

---Asserts that `fn`, mapped over lists of strings or numbers, gives or raises just what the interpreter does.
function general.agrees(fn, ...)
  local lists, columns, list = { ... }, {}, general.list
  local function outcome(...) return list(pcall(fn, ...)) end
  for i, values in ipairs(lists) do columns[i] = (type(values[1]) == "string" and gpu.strings or gpu.array)(values) end
  local results
  helpers.takes("general", function() results = gpu.map(outcome, table.unpack(columns)):totable() end)
  for i, result in ipairs(results) do
    local row = helpers.row(lists, i)
    helpers.same(outcome(table.unpack(row)), result, helpers.show(row))
  end
end

return general
