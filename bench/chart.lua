-- Draws each peer's time on the rows of a few areas, as a multiple of gpufunc's, on a logarithmic scale.
local measure = require("bench.measure")
local peers = require("bench.peers")

local chart = {}

local WIDTH, TITLES_END, TIMES_END, LEFT, RIGHT, LINE = 920, 296, 364, 400, 892, 20
local AREAS = { map = true, reduce = true, kernels = true, loops = true }
local TICKS = { 0.5, 1, 2, 4, 8, 16, 32 }
local COLOURS = { "#009e73", "#d55e00", "#e69f00", "#0072b2" }
local MARKS = { -- shapes as well as colours, and each at its own height, so that ties stay visible
  "m-4,-3 a4,4 0 1 0 8,0 a4,4 0 1 0 -8,0",
  "m-3.5,-4.5 h7 v7 h-7 z",
  "m0,-4 l5,5 l-5,5 l-5,-5 z",
  "m0,-1 l4.5,8 h-9 z",
}

local function place_of(ratio)
  local low, high = TICKS[1], TICKS[#TICKS]
  local within = math.max(low, math.min(high, ratio))
  return LEFT + (RIGHT - LEFT) * math.log(within / low) / math.log(high / low)
end

local function add(parts, format, ...)
  parts[#parts + 1] = format:format(...)
end

local function add_text(parts, x, y, text, attributes)
  text = text:gsub("[&<>`]", { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["`"] = "" })
  add(parts, '<text x="%.0f" y="%.0f" %s>%s</text>', x, y + 4, attributes or "", text)
end

local function add_mark(parts, number, x, y)
  add(parts, '<path d="M%.1f,%d %s" fill="%s"/>', x, y, MARKS[number], COLOURS[number])
end

local function add_heading(parts, run, y)
  add_text(parts, 16, y, run.description, 'font-weight="bold"')
  for number, peer in ipairs(run.peers) do
    local x = LEFT + 16 + (number - 1) * 120
    add_mark(parts, number, x, y + 5 - 2 * number)
    add_text(parts, x + 10, y, peers.TITLES[peer])
  end
end

local function add_scale(parts, top, bottom)
  add_text(parts, TIMES_END, top - 12, "gpufunc", 'text-anchor="end" fill="#666"')
  for i, tick in ipairs(TICKS) do
    local label = ("%g×%s"):format(tick, i == #TICKS and "+" or "")
    add_text(parts, place_of(tick), top - 12, label, 'text-anchor="middle" fill="#666"')
    add(parts, '<path d="M%.1f,%d V%d" stroke="%s"/>', place_of(tick), top, bottom,
      tick == 1 and "#222" or "#ddd")
  end
end

---Returns where it ends.
local function add_panel(parts, run, results, y)
  local top = y + 2 * LINE + 8
  add_heading(parts, run, y + 6)
  for i = 1, #results, 2 do
    add(parts, '<path d="M8,%d H%d v%d H8 z" fill="#f5f5f5"/>', top + (i - 1) * LINE, WIDTH - 8, LINE)
  end
  add_scale(parts, top, top + #results * LINE)
  for i, result in ipairs(results) do
    local middle = top + (i - 1) * LINE + LINE // 2
    add_text(parts, TITLES_END, middle, result.row.title, 'text-anchor="end"')
    add_text(parts, TIMES_END, middle, measure.format(result.value), 'text-anchor="end" fill="#666"')
    for number, peer in ipairs(run.peers) do
      local seconds = result.peers[peer]
      if seconds then add_mark(parts, number, place_of(seconds / result.value), middle) end
    end
  end
  return top + (#results + 1) * LINE
end

---@param runs Run[]
---@return string? svg nil if no peer ran
function chart.svg(runs)
  local parts, y = {}, 3 * LINE
  for _, run in ipairs(runs) do
    local shown = {}
    for _, result in ipairs(run.results) do
      shown[#shown + 1] = result.value and next(result.peers) and AREAS[result.row.area] and result or nil
    end
    if #shown > 0 then y = add_panel(parts, run, shown, y) end
  end
  if #parts == 0 then return nil end
  add_text(parts, 16, 18, "Each peer's time, as a multiple of gpufunc's", 'font-size="16" font-weight="bold"')
  add_text(parts, 16, 39, "To the right of the dark line, gpufunc is faster.", 'fill="#666"')
  return ([[
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d"
  font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
%s
</svg>
]]):format(WIDTH, y, WIDTH, y, table.concat(parts, "\n"))
end

return chart
