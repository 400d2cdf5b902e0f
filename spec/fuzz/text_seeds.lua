local TEXTS = {
  "1.2345678901234567890e-20",
  "9007199254740993",
  "1 2\n3 4 # note\n",
  "Title 7\n\nx,y\ns,m\n1.5,-2\r\nnan,inf\r\n",
  "\u{FEFF}sep=;\n1.234,5;2\u{A0}000\n\u{2212}0,5;1D3;\n",
  '"a\nb","x"\n"1,234.5",2\nTotal,3\n',
  "# x y\n1\t\t2\n#N/A\t1.#INF\n",
  "\xFF\xFE1\0\t\0002\0\n\0",
  "Sales,,\nx,2019,2020\n#1001,1,2\n,,\nweb,3,4\n",
  '"\'=x" "x"\n"1" 1,5 2\n',
  "true,0\nNA,\n",
}
for number, text in ipairs(TEXTS) do
  for variant, options in ipairs({ "\0\0\0", "\3\0\4", "\7\16\194" }) do
    local file <close> = assert(io.open(("%s/seed-%d-%d"):format(arg[1], number, variant), "wb"))
    file:write(options, text)
  end
end
