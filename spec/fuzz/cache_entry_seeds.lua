-- Zeros stand for undamaged bytes, so these are the entry cut or padded to every length.
for size = 0, 160 do
  local file <close> = assert(io.open(("%s/seed-%d"):format(arg[1], size), "wb"))
  file:write(("\0"):rep(size))
end
