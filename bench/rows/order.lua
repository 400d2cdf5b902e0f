-- Sorting, selection and scattered writes.
local gpu = require("gpufunc")
local measure = require("bench.measure")

local BITS = gpu.device() == "cpu" and 24 or 26
local N, ROWS = 1 << BITS, { 1 << BITS - 10, 1000 }
local OF_N, OF_ROWS = (" of 2^%d"):format(BITS), (" of %d rows of 1000"):format(ROWS[1])

local function sort(x) return x:sort() end
local function argsort(x) return x:argsort() end
local function top_ten(x) return x:topk(10) end

local function integers() return gpu.randint(math.mininteger, math.maxinteger, N):eval() end

local function add_at(name, size)
  return { name = name, title = ("`add_at`%s into %d"):format(OF_N, size), shapes = { { size }, { N }, { N } },
    calls = 3,
    peer_row = "add_at", target = 1, cpu_target = 0.9,
    inputs = function() return measure.random({ size }), gpu.randint(1, size, N):eval(), measure.random({ N }) end,
    run = function(x, indices, values) return x:add_at(indices, values) end }
end

local rows = {
  { name = "sort", title = "`sort`" .. OF_N .. " f32", shapes = { { N } }, run = sort, target = 0.9 },
  { name = "argsort", title = "`argsort`" .. OF_N .. " f32", shapes = { { N } }, run = argsort, target = 0.9 },
  { name = "sort_i64", title = "`sort`" .. OF_N .. " i64", shapes = { { N } }, inputs = integers,
    run = sort, target = 0.9 },
  { name = "argsort_i64", title = "`argsort`" .. OF_N .. " i64", shapes = { { N } }, inputs = integers,
    run = argsort, target = 0.9 },
  { name = "sort_rows", title = "`sort`" .. OF_ROWS, shapes = { ROWS }, peer_row = "sort", run = sort, target = 1 },
  { name = "argsort_rows", title = "`argsort`" .. OF_ROWS, shapes = { ROWS }, peer_row = "argsort", run = argsort,
    target = 1 },
  { name = "topk", title = "top 10" .. OF_N, shapes = { { N } }, run = top_ten, target = 1 },
  { name = "topk_rows", title = "top 10" .. OF_ROWS, shapes = { ROWS }, peer_row = "topk", run = top_ten, target = 1 },
  { name = "median", title = "`median`" .. OF_N, shapes = { { N } }, run = function(x) return x:median(1) end,
    target = 2, cpu_target = 0.9 },
  add_at("add_at", 1 << 20),
  add_at("add_at_few", 256),
  { name = "masked", title = "`x[mask] = 0`" .. OF_N, shapes = { { N }, { N } }, target = 1, cpu_target = 0.9,
    inputs = function() return measure.random({ N }), measure.random({ N }):lt(1):eval() end,
    run = function(x, mask) x[mask] = 0 end },
  { name = "histogram", title = "`histogram`" .. OF_N .. " in 100 bins", shapes = { { N } }, target = 1,
    cpu_target = 0.9,
    run = function(x) return x:histogram(100, { range = { 0.5, 1.5 } }) end },
}
for _, row in ipairs(rows) do row.cpu, row.cpu_target, row.calls = true, row.cpu_target or 1, row.calls or 5 end
return rows
