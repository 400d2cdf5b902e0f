-- Whole programs under gpu.compile, each also beside its plain call.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local programs = require("bench.programs")

local SIDE = { 512, 512 }

local rows = {
  { name = "jacobi_1d", title = "1-d stencil, 32,000 elements, 1000 steps", shapes = { { 32000 } }, steps = 1000 },
  { name = "jacobi_2d", title = "2-d stencil, 512², 400 steps", shapes = { SIDE }, steps = 400 },
  { name = "heat_3d", title = "3-d stencil, 96³, 200 steps", shapes = { { 96, 96, 96 } }, steps = 200 },
  { name = "cavity", title = "Navier-Stokes, 61², 50 steps", shapes = { { 61, 61 } }, steps = 50 },
  { name = "tridiagonal", title = "512 tridiagonal sweeps of 512", shapes = { SIDE, SIDE } },
  { name = "conjugate_gradients", title = "conjugate gradients, 128²", shapes = { { 128, 128 } },
    leads = { jax = 2 } },
  { name = "shortest_paths", title = "all-pairs shortest paths, 512", shapes = { SIDE } },
  { name = "lu", title = "LU by rows, 256²", shapes = { { 256, 256 } } },
  { name = "k_means", title = "k-means, 65,536 × 8, 20 steps", shapes = { { 65536, 8 } }, steps = 20 },
  { name = "mandelbrot", title = "Mandelbrot with masks, 512², 100 steps", shapes = { SIDE, SIDE }, steps = 100 },
  { name = "network", title = "784-256-10 network, batch 64, f32", dtype = "f32", calls = 100,
    shapes = { { 64, 784 }, { 784, 256 }, { 256 }, { 256, 10 }, { 10 } } },
  { name = "diagonal", title = "a loop over a diagonal of 1000", shapes = { { 1000, 1000 } } },
  { name = "twenty_operations", title = "20 operations on 1000 elements", shapes = { { 1000 }, { 1000 } },
    calls = 1000 },
}

local function with_steps(fn, steps)
  return function(first, second, ...)
    local result
    if not steps then
      result = fn(first, second, ...)
    elseif second then
      result = fn(first, second, steps)
    else
      result = fn(first, steps)
    end
    return result:eval()
  end
end

local by_name, all_shapes = {}, {}
for _, row in ipairs(rows) do
  local program = programs[row.name]
  row.run = with_steps(gpu.compile(program, { strict = true }), row.steps)
  row.rival = { name = "the plain call", run = with_steps(program, row.steps), agrees = true }
  row.name, row.dtype, row.calls = "program_" .. row.name, row.dtype or "f64", row.calls or 2
  row.cpu, row.target, row.cpu_target, row.is_in_mean = true, 1, 1, true
  by_name[row.name] = row
  table.move(row.shapes, 1, #row.shapes, #all_shapes + 1, all_shapes)
  table.insert(all_shapes, { 0 })
end

local function microseconds(name, steps)
  return function()
    local row = by_name[name]
    return 1e6 * measure.calls(row.calls, row.run, measure.inputs(row)) / steps
  end
end

local function slice_assignment()
  local a, b = measure.random({ 1000 }, "f64"), measure.random({ 1000 }, "f64")
  return 1e6 * measure.calls(5000, function()
    b[{ { 2, -2 } }] = 0.33333 * (a[{ { 1, -3 } }] + a[{ { 2, -2 } }] + a[{ { 3, -1 } }])
  end)
end

for _, row in ipairs({
  { name = "program_first_call", title = "a program's first call, as a geometric mean", target = 1, cpu_target = 1,
    shapes = all_shapes, time = function() return (measure.cold_process("first_calls")) end },
  { name = "program_step", title = "µs for a step of the 1-d stencil", figure = microseconds("program_jacobi_1d", 1000),
    at_most = 1.5 },
  { name = "program_call", title = "µs for a call of 20 small operations",
    figure = microseconds("program_twenty_operations", 1), at_most = 15 },
  { name = "program_memory", title = "the most memory of a compiled program, in plain calls'", at_most = 1,
    figure = function() return (measure.process("program_memory")) end },
  { name = "slice_assignment", title = "µs for a stencil in slices, without `compile`", figure = slice_assignment,
    at_most = 7 },
}) do
  row.cpu, rows[#rows + 1] = row.name ~= "program_step", row
end
return rows
