-- LuaJIT's side of the CPU's rows, over FFI arrays of floats and on its one thread.
--   luajit luajit_rows.lua NAME ROWS COLUMNS    prints the seconds of one call
local ffi = require("ffi")
ffi.cdef("double erf(double); void *malloc(size_t);")

local rows, columns = tonumber(arg[2]), tonumber(arg[3])
local size = rows * columns
local SAMPLES, SLOW_SECONDS, PATTERN = 3, 0.25, 4096

local function floats(count)
  local array = ffi.cast("float *", ffi.C.malloc(4 * count))
  for i = 0, math.min(count, PATTERN) - 1 do
    array[i] = 0.5 + math.random()
  end
  for i = PATTERN, count - 1, PATTERN do
    ffi.copy(array + i, array, 4 * math.min(PATTERN, count - i))
  end
  return array
end

local function normal_cdf(x)
  return 0.5 * (1 + ffi.C.erf(x * 0.7071067811865476))
end

local work = {}

function work.saxpy(out, x, y)
  for i = 0, size - 1 do
    out[i] = 2.5 * x[i] + y[i]
  end
end

function work.gelu(out, xs)
  for i = 0, size - 1 do
    local x = xs[i]
    out[i] = x / (1 + math.exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)))
  end
end

function work.black_scholes(out, spot, strike, years)
  for i = 0, size - 1 do
    local spread = 0.3 * math.sqrt(years[i])
    local d1 = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
    out[i] = spot[i] * normal_cdf(d1) - strike[i] * math.exp(-0.02 * years[i]) * normal_cdf(d1 - spread)
  end
end

function work.mandelbrot()
  local out = ffi.new("float[?]", columns * columns)
  for i = 0, columns * columns - 1 do
    local cr, ci = 3 * (i % columns) / (columns - 1) - 2, 3 * math.floor(i / columns) / (columns - 1) - 1.5
    local zr, zi, count = 0, 0, 0
    while count < 256 and zr * zr + zi * zi <= 4 do
      zr, zi, count = zr * zr - zi * zi + cr, 2 * zr * zi + ci, count + 1
    end
    out[i] = count
  end
end

function work.sum(x)
  local total = 0
  for i = 0, size - 1 do
    total = total + x[i]
  end
  x[0] = total / size
end

function work.distance(x, y)
  local total = 0
  for i = 0, size - 1 do
    local gap = x[i] - y[i]
    total = total + gap * gap
  end
  x[0] = total / size
end

function work.sum_rows(out, x)
  for i = 0, rows - 1 do
    local total = 0
    for j = i * columns, (i + 1) * columns - 1 do
      total = total + x[j]
    end
    out[i] = total
  end
end

function work.sum_columns(out, x)
  ffi.fill(out, 4 * columns)
  for i = 0, rows - 1 do
    for j = 0, columns - 1 do
      out[j] = out[j] + x[i * columns + j]
    end
  end
end

work.tall_rows, work.tall_columns = work.sum_rows, work.sum_columns

function work.heat(out, u)
  for i = 0, rows - 1 do
    local above, row, below = (i - 1) % rows * columns, i * columns, (i + 1) % rows * columns
    for j = 0, columns - 1 do
      local left, right = j > 0 and j - 1 or columns - 1, j < columns - 1 and j + 1 or 0
      local around = u[above + j] + u[below + j] + u[row + left] + u[row + right]
      out[row + j] = u[row + j] + 0.1 * (around - 4 * u[row + j])
    end
  end
end

local run, arrays, times = work[arg[1]], {}, {}
for i = 1, debug.getinfo(run, "u").nparams do
  arrays[i] = floats(size)
end
repeat
  local start = os.clock()
  run(arrays[1], arrays[2], arrays[3], arrays[4])
  times[#times + 1] = os.clock() - start
until #times == SAMPLES or times[1] > SLOW_SECONDS
table.sort(times)
print(times[math.ceil(#times / 2)])
