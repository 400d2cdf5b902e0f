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
  if jit then jit.off(fn, true) end -- the interpreter is the oracle, and compiled traces may lose a -0
  local function outcome(...) return list(pcall(fn, ...)) end
  for i, values in ipairs(lists) do columns[i] = (type(values[1]) == "string" and gpu.strings or gpu.array)(values) end
  local results
  helpers.takes("general", function() results = gpu.map(outcome, table.unpack(columns)):totable() end)
  for i, result in ipairs(results) do
    local row = helpers.row(lists, i)
    helpers.same(outcome(table.unpack(row)), result, helpers.show(row))
  end
end

---Asserts the same of each chunk in a text. A line is a chunk, unless the next is indented. The global `list` is
---general.list.
function general.agrees_on_chunks(text, load_chunk)
  local failures = {}
  for line in text:gsub("\n  ", "\1"):gmatch("[^\n]+") do
    local chunk, globals = line:gsub("\1", "\n"), setmetatable({ list = general.list }, { __index = _G })
    local is_same, problem = pcall(general.agrees, assert(load_chunk(chunk, "=chunk", "t", globals)), { 1 })
    failures[#failures + 1] = not is_same
      and chunk .. "\n" .. tostring(type(problem) == "table" and problem.message or problem) or nil
  end
  assert(#failures == 0, table.concat(failures, "\n\n"))
end

return general
