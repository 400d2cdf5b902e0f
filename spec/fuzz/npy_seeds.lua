local count = 0
for _, descr in ipairs({ "'<f8'", "'>c8'", "'>i2'", "'|b1'", "'>c16'", "'|O'", "'<f16'", "[('a', '<f4')]" }) do
  for _, shape in ipairs({ "()", "(2,)", "(0, 3L)", "(1, 2, 1, 2, 1, 2, 1, 4503599627370496)" }) do
    count = count + 1
    local version = count % 3 + 1
    local header = ("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n"):format(descr,
      count % 5 == 0 and "True" or "False", shape)
    local file <close> = assert(io.open(("%s/seed-%d"):format(arg[1], count), "wb"))
    file:write("\x93NUMPY", string.pack(version == 1 and "<BBs2" or "<BBs4", version, 0, header), ("\1"):rep(32))
  end
end
