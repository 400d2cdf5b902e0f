-- saxpy and a sum at every size: whole, of odd length, and as views that start one element in.
local function saxpy(x, y)
  return 2.5 * x + y
end

local WORKS = {
  { name = "saxpy", inputs = 2, run = function(x, y) return x:map(saxpy, y) end },
  { name = "sum", inputs = 1, run = function(x) return x:sum(1):eval() end },
}
local FORMS = { { extra = 0 }, { name = "odd", extra = 1 }, { name = "offset", extra = 0, layout = "offset" } }

local rows = {}
for power = 10, 28, 2 do
  for _, work in ipairs(WORKS) do
    for _, form in ipairs(FORMS) do
      local shape, words = { (1 << power) + form.extra }, { work.name, form.name }
      rows[#rows + 1] = {
        name = table.concat(words, "_") .. "_" .. power,
        cell = { line = "2^" .. power, column = table.concat(words, ", ") },
        shapes = { shape, work.inputs > 1 and shape or nil },
        layout = form.layout,
        calls = power <= 22 and 100 or power == 24 and 40 or 10,
        peer_row = work.name,
        target = 0.95,
        run = work.run,
      }
    end
  end
end
return rows
