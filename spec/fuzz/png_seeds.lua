local builders = require("spec.support.builders")

-- For each colour type, the samples in a pixel and the chunks that precede the rows.
local TYPES = {
  [0] = { 1, builders.chunk("tRNS", "\0\1") },
  [2] = { 3 },
  [3] = { 1, builders.chunk("PLTE", "\1\2\3\4\5\6") .. builders.chunk("tRNS", "\9") },
  [4] = { 2 },
  [6] = { 4 },
}

for colour, about in pairs(TYPES) do
  for _, depth in ipairs({ 1, 8, 16 }) do
    local row = ("\1"):rep(about[1] * depth)
    local file <close> = assert(io.open(("%s/seed-%d-%d"):format(arg[1], colour, depth), "wb"))
    file:write(builders.png({ 8, 2, depth, colour }, { row, row }, about[2]))
  end
end
