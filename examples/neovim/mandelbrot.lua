-- Draws the Mandelbrot set in a new Neovim buffer. Run it with `:luafile examples/neovim/mandelbrot.lua`.
local gpu = require("gpufunc")

local SHADES, LIMIT = " .:-=+*#%@", 200

vim.cmd("enew")
local height, width = vim.api.nvim_win_get_height(0), vim.api.nvim_win_get_width(0)

local function shade(row, column)
  local cx, cy = 3 * column / width - 2.2, 2.4 * row / height - 1.2
  local x, y, trips = 0, 0, 0
  while trips < LIMIT and x * x + y * y <= 4 do
    x, y, trips = x * x - y * y + cx, 2 * x * y + cy, trips + 1
  end
  return math.floor((#SHADES - 1) * math.sqrt(trips / LIMIT)) + 1
end

local characters = gpu.frombytes(SHADES, #SHADES, "u8"):take(gpu.generate({ height, width }, shade))
local lines = {}
for row = 1, height do
  lines[row] = characters[row]:tobytes()
end
vim.bo.buftype = "nofile"
vim.api.nvim_buf_set_lines(0, 0, -1, false, lines)
