-- gpu.loadtxt and gpu.savetxt.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local TABLE = { { 0.5, 1234.25, -3.0 }, { 1.5, 20000.5, 4.0 } }
local CLEAN = "0.5,1234.25,-3\n1.5,20000.5,4\n"
local BLANKS, TABS = CLEAN:gsub(",", " "), (CLEAN:gsub(",", "\t"))

local function encode(text, format)
  local units = {}
  for first, rest in text:gmatch("(.)([\128-\191]*)") do
    local code = first:byte() & (rest == "" and 127 or 63 >> #rest)
    for i = 1, #rest do code = code << 6 | rest:byte(i) & 63 end
    units[#units + 1] = string.pack(format, code)
  end
  return table.concat(units)
end

local SAME_TABLE = {
  commas = CLEAN,
  blanks = BLANKS,
  tabs = TABS,
  semicolons = CLEAN:gsub(",", ";"),
  bars = CLEAN:gsub(",", " | "),
  ["aligned with blanks"] = "   0.5  1234.25  -3  \n   1.5 20000.5    4\n",
  ["aligned with tabs"] = "t\th\tv\n0.5\t1234.25\t\t-3\n1.5\t20000.5\t4\n",
  ["indented with a tab"] = "\t0.5\t1234.25\t-3\n\t1.5\t20000.5\t4\n",
  ["blanks and tabs together"] = "0.5 1234.25\t-3\n1.5\t20000.5 4\n",
  ["blanks around commas"] = CLEAN:gsub(",", " , "),
  ["no-break spaces"] = CLEAN:gsub(",", "\u{A0},\u{A0}"),
  CRLF = CLEAN:gsub("\n", "\r\n"),
  CR = CLEAN:gsub("\n", "\r"),
  ["CR CR LF"] = CLEAN:gsub("\n", "\r\r\n"),
  ["no last line end"] = CLEAN:sub(1, -2),
  ["DOS's end of file"] = CLEAN .. "\26",
  ["blank lines"] = "\n" .. CLEAN:gsub("\n", "\n \t\n\n"),
  ["a byte-order mark"] = "\u{FEFF}" .. CLEAN,
  ["two files joined"] = "\u{FEFF}0.5,1234.25,-3\n\u{FEFF}1.5,20000.5,4\n",
  ["UTF-16, little-endian"] = encode("\u{FEFF}t\tHöhe\tv\r\n" .. TABS, "<I2"),
  ["UTF-16, big-endian"] = encode("\u{FEFF}" .. TABS, ">I2"),
  ["UTF-16 with no mark"] = encode(TABS, "<I2"),
  ["UTF-16 with decimal commas"] = encode("\u{FEFF}" .. TABS:gsub("%.", ","), "<I2"),
  ["UTF-32"] = encode("\u{FEFF}" .. TABS, "<I4"),
  ["a Latin-1 header"] = "t,H\246he,\176C\n" .. CLEAN,
  comments = "# made by \"us, 2024\n#1,2,3\n0.5,1234.25,-3 # first, of two\n  #\n1.5,20000.5,4#last\n#####\n",
  ["comments among blanks"] = "0.5 1234.25 -3 #7\n## 1 2 3\n1.5 20000.5 4\n",
  ["quoted numbers"] = CLEAN:gsub("[^,\n]+", '"%0"'),
  ["quoted numbers among blanks"] = BLANKS:gsub("[^ \n]+", '"%0"'),
  ["a header of two lines in quotes"] = '"time\n(s)","height, ""h""",v\n' .. CLEAN,
  ["trailing separators"] = "t,h,v,\n" .. CLEAN:gsub("\n", ",\n"),
  ["one trailing separator"] = "0.5,1234.25,-3,\n1.5,20000.5,4\n",
  ["rows of separators"] = ",,\n" .. CLEAN .. ",,\n,,\n",
  ["Excel's sep line"] = "sep=;\n" .. CLEAN:gsub(",", ";"),
  ["a title"] = "Flight of the ball\n" .. CLEAN,
  ["a title with a number"] = "Results of run 7, 2024\n\n" .. BLANKS,
  ["a title as wide as the rows"] = "Experiment 12 results\n" .. BLANKS,
  ["a title that stands apart"] = "Samples 100 200\n\n" .. BLANKS,
  ["a title that starts with a year"] = "2024 results\n" .. CLEAN,
  ["a title with a lone quote"] = '"Flight\n' .. CLEAN,
  ["a padded title and a header"] = "Report 5,,\n,,\ntime,height,speed\n" .. CLEAN,
  ["details above a header"] = "Date,2024-01-05\nSamples,2,\nGain,1,5\n2024-01-05\nt,h,v\n" .. CLEAN,
  ["units under a header"] = "time,height,speed\ns,m,1/s\n" .. CLEAN,
  ["names with digits"] = "2theta,x1,x2\n" .. CLEAN,
  ["names with blanks"] = "time (s) height (m) speed\n" .. BLANKS,
  ["a ruled header"] = "t h v\n--- ----- ---\n" .. BLANKS,
  ["decimal commas"] = "0,5;1234,25;-3\n1,5;20000,5;4\n",
  ["decimal commas among blanks"] = BLANKS:gsub("%.", ","),
  ["quoted decimal commas"] = '"0,5","1234,25",-3\n"1,5","20000,5",4\n',
  ["commas between thousands"] = '0.5,"1,234.25",-3\n1.5,"20,000.5",4\n',
  ["points between thousands"] = "0,5;1.234,25;-3\n1,5;20.000,5;4\n",
  ["gaps between thousands"] = "0,5;1\u{A0}234,25;-3\n1,5;20 000,5;4\n",
  ["apostrophes between thousands"] = "0.5;1'234.25;-3\n1.5;20'000.5;4\n",
  ["other spellings"] = ".5,+1.23425E+03,\u{2212}3.\n0.15D1,0020000.500,4e0\n",
}

-- The text, and what its error must hold.
local REFUSED = {
  { "1,2,3\n4,5\n", "line 2", "ragged" },
  { "1 2\n\n# c\n3 4 5\n", "line 4", "ragged" },
  { "1,2\r\n3,4\r\n5,x\r\n7,8\r\n", "line 3", "column 2", '"x"' },
  { '"a\nb",c\n1,2\n3,x\n', "line 4" },
  { "1,2\n3,4\nEnd,here\n", "line 3", "rows = 2" },
  { "x,y\n1,2\nx,y\n3,4\n", "line 3" },
  { "1,2,3\n4,,6\n", "line 2", "empty", "missing" },
  { "1\t\t3\n\t2\t3\n", "line 1", "empty" },
  { "a\tb\tc\n1\t\t3\n4\t\t6\n", "line 2", "empty" },
  { "a,b,c\n1,2,\n3,4,\n", "line 2", "column 3", "empty" },
  { '1\n""\n3\n', "line 2", "empty" },
  { "1,2\n#N/A,4\n", "line 2", "#N/A" },
  { "1 2\n#DIV/0! 4\n", "line 2", "#DIV/0!" },
  { "1,2\n####,4\n", "line 2" },
  { "1,2\n3,4\0005\n", "line 2" },
  { "1,2\n3,1e\n", "line 2" },
  { "1;2\n3;1,23,4\n", "line 2" },
  { "1,2\n3,0x10\n", "line 2" },
  { "3\n1 2\n3 4\n5 6\n", "line 2", "skip = 1" },
  { "1,234\t5\n", "line 1", "ambiguous", "decimal" },
  { '"1,234",5\n', "ambiguous", "decimal" },
  { "2,5;1\n1.234;2\n", "line 2", "ambiguous", "decimal" },
  { "2,5;1\n1.5;2\n", "ambiguous", "line 1", "line 2" },
  { "value\n1,5\n2,5\n", "ambiguous", "separator" },
  { "1,5\n2,05\n", "ambiguous", "separator" },
  { "x,y\n1,5,2,5\n", "ambiguous", "header", "separator" },
  { "error 2\n\n3 4\n\n5 6\n", "line 1" },
  { "1,5\n2\n", "line 2", "decimal" },
  { "", "empty" },
  { "# nothing\n\n", "empty" },
  { "time,height\n", "no rows of numbers" },
  { "\x93NUMPY\1\0", "gpu.load" },
  { "PK\3\4", "zip" },
  { "\0\0\0\0\0\0", "binary" },
  { encode("\u{FEFF}1 2\n", "<I2") .. "3", "UTF-16", "cut short" },
}

-- Above two clean rows, none of these may be taken for a header.
local DAMAGED_FIRST_ROWS = {
  "1,x,3", "x,2,3", "x,y,3", "1,2,", ",2,3", "1,2", "x,2,3,4", "n/a,n/a,n/a", "NA,,", "1%,2%,3%", "$1,$2,$3",
  "(1),(2),(3)", "1;2;3", "1 2 3", "#N/A,2,3", "1.2.3,4.5.6,7.8.9", "O.5,2,3", '"1,2,3', "\u{FF11},\u{FF12},\u{FF13}",
}

describe("text", function()
  local folder, remove, path

  lazy_setup(function()
    math.randomseed(7)
    folder, remove = helpers.temp_dir()
    path = folder .. "/table.txt"
  end)
  lazy_teardown(function() remove() end)

  local function load(text, opts)
    helpers.write_file(path, text)
    return gpu.loadtxt(path, opts)
  end

  local function refuses(text, opts, ...) helpers.raises(function() load(text, opts) end, ...) end

  local function saved(x, opts, name)
    local target = name and folder .. "/" .. name or path
    gpu.savetxt(target, x, opts)
    return helpers.read_file(target)
  end

  for name, text in pairs(SAME_TABLE) do
    it("is read with " .. name, function() helpers.same(TABLE, load(text)) end)
  end

  for _, case in ipairs(REFUSED) do
    it(("is refused: %q"):format(case[1]):gsub("\n", "n"), function()
      refuses(case[1], nil, "table.txt", table.unpack(case, 2))
    end)
  end

  it("never loses a damaged first row", function()
    for _, row in ipairs(DAMAGED_FIRST_ROWS) do
      refuses(row .. "\n4,5,6\n7,8,9\n", nil, "line ")
      refuses("a,b,c\n" .. row .. "\n4,5,6\n7,8,9\n", nil, "line ")
    end
    refuses("x 2 3\n4 5 6\n", nil, "line 1", "skip = 1", "header = true")
    refuses("a b c\nx y 3\n4 5 6\n", nil, "line 2")
    refuses("1.5x\n2\n3\n", nil, "line 1")
    refuses("about 1.5\n2\n3\n", nil, "line 1")
    refuses("value\nless than 1.5\n2\n3\n", nil, "line 2")
    for _, row in ipairs({ "Ann,unknown", "Ann,", "Ann,n/a", "2024-01-05,broken" }) do
      refuses("key,value\n" .. row .. "\nBob,3\nCy,4\n", { columns = 2 }, "line 2")
    end
    refuses("Ann,1\nBob,unknown\nCy,4\n", { columns = 2 }, "line 2")
    refuses("Ann,1,2\nBob,3,4\nSum,5\n", { columns = 2 }, "line 3")
  end)

  it("always gives rows and columns", function()
    helpers.same({ { 7.0 } }, load("7"))
    helpers.same({ { 1.0, 2.0 } }, load("1,2"))
    helpers.same({ { 1.0 }, { 2.5 } }, load("Results of run 5\n1\n2.5\n"))
    helpers.same({ { 1.0, 200.0 }, { 3.0, 400.0 } }, load("My two columns\n1,200\n3,400\n"))
    helpers.same({ { 2024.0, 1.0 } }, load("year,month\n2024,01\n"))
    assert.are.same({ 0, 2 }, load("x,y\n", { header = true }).shape)
  end)

  it("reads nan and the infinities, even in the first row", function()
    local nan, inf = 0 / 0, math.huge
    helpers.same({ { nan, inf, -inf }, { nan, inf, -inf }, { nan, inf, -inf }, { -0.0, inf, 0.0 } },
      load("nan inf -inf\n-NaN +Infinity -INF\n-1.#IND 1.#INF -\u{221E}\n-0 1e999 1e-999\n"))
  end)

  it("settles 1,234 by the other numbers, or by an option", function()
    helpers.same({ { 1.234, 5.0 } }, load("1,234;5\n"))
    helpers.same({ { 1.234, 5.0 } }, load("1.234;5\n"))
    helpers.same({ { 1.234, 0.125 } }, load("1,234\t0,125\n"))
    helpers.same({ { 1234.0, 2.5 } }, load('"1,234",2.5\n'))
    helpers.same({ { 1234.0 }, { 5678.5 } }, load("1.234;\n5.678,5;\n"))
    helpers.same({ { 1234, 1234567 } }, load("1,234\t1,234,567\n", "i32"))
    helpers.same({ { 1234.0, 5.0 } }, load("1,234\t5\n", { decimal = "." }))
    helpers.same({ { 1234.0, 2.5 } }, load("1.234;2,5\n", { decimal = "," }))
    helpers.same({ { 1.5 }, { 2.0 } }, load("1,5\n2\n", { decimal = "," }))
    helpers.same({ { 1.5 }, { 2.05 } }, load("1,5\n2,05\n", { separator = ";" }))
    helpers.same({ { 1.0, 5.0 }, { 2.0, 5.0 } }, load("1,5\n2,05\n", { separator = "," }))
    refuses("1.5;2\n", { decimal = "," }, "line 1", "decimal")
    refuses("1,234;5\n", "i32", "line 1", "i32")
  end)

  it("chooses columns by number or by name", function()
    local text = 'Name,When,"Size ""x""",Weight\n"Lee, Ann",2024-01-05,1.5,60\nItem #3,5 Jan 2024,2.5,70\n'
    helpers.same({ { 60.0, 1.5 }, { 70.0, 2.5 } }, load(text, { columns = { -1, 3 } }))
    helpers.same({ { 60.0, 1.5 }, { 70.0, 2.5 } }, load(text, { columns = { "weight", 'Size "x"' } }))
    helpers.same({ { 60.0 }, { 70.0 } }, load(text, { columns = "Weight" }))
    helpers.same({ { 23.0 }, { 45.0 } }, load("Sensor 1,23\nSensor 2,45\n", { columns = 2 }))
    helpers.same({ { 2.0 } }, load("# made today\n# x y\n1,2\n", { columns = "y" }))
    helpers.same({ { 2.0 } }, load("Title\nx,y\nm,s\n1,2\n", { columns = "y" }))
    helpers.same({ { 2.0 } }, load("t,T\n1,2\n", { columns = "T" }))
    helpers.same({ { 1.0 }, { 3.0 } }, load("1,2,\n3,4,late\n", { columns = 1 }))
    helpers.same({ { 5.0 } }, load("land,2019,2020\nfr,4,5\n", { columns = "2020", header = true }))
    refuses(text, nil, "line 2", "columns")
    refuses(text, { columns = "height" }, '"height"', '"Weight"')
    refuses(text, { columns = 5 }, "column 5", "1 to 4")
    refuses(text, { columns = 0 }, "column 0")
    refuses("x,x\n1,2\n", { columns = "x" }, "ambiguous")
    refuses("1,2\n", { columns = "x" }, "no header")
    refuses("x y\nrow1 1 2\n", { columns = "x" }, "no header")
    refuses("a,1\nb,c,2\n", { columns = 2 }, "line 2", "ragged")
    refuses("a,1\nb,2\nTotal,3\n", { columns = 2 }, "line 3", "rows = 2")
    helpers.same({ { 1.0 }, { 2.0 } }, load("a,1\nb,2\nTotal,3\n", { columns = 2, rows = 2 }))
  end)

  it("takes options for what cannot be detected", function()
    helpers.same(TABLE, load("0,1,2\n" .. CLEAN, { header = true }))
    helpers.same(TABLE, load('2\n"\n' .. CLEAN .. "That is all\n", { skip = 2, rows = 2 }))
    helpers.same(TABLE, load("% note\n" .. CLEAN .. "% 1,2,3\n", { comment = "%" }))
    helpers.same(TABLE, load(CLEAN:gsub(",", ":"), { separator = ":" }))
    helpers.same({ { 1.0 }, { 2.0 } }, load("#f00,1\n#0f0,2\n", { comment = false, columns = 2 }))
    helpers.same({ { -1.0, 2.0, -1.0 }, { 4.0, -1.0, -1.0 }, { 7.0, 8.0, 9.0 } },
      load("a,b,c\n,2,\n4,NA,#DIV/0!\n7,8,9\n", { missing = -1 }))
    helpers.same({ { 1.0, 0 / 0, 3.0 } }, load("1\t\t3\n", { missing = 0 / 0 }))
    refuses("x,y\n1,2\n", { header = false }, "line 1")
    refuses("1,2\n3,oops\n", { missing = 0 }, "line 2")
    refuses("1,\n", { missing = 0 / 0, dtype = "i32" }, "i32", "missing")
  end)

  it("refuses bad options and paths", function()
    for name, value in pairs({ delimiter = ",", separator = "ab", decimal = ";", skip = -1, rows = 0.5,
      header = "x", comment = "1", missing = "0", columns = { true }, dtype = "text", device = 3 }) do
      refuses(CLEAN, { [name] = value }, name)
    end
    refuses(CLEAN, { columns = {} }, "columns")
    refuses(CLEAN, "c64", "real")
    helpers.raises(function() gpu.loadtxt(folder .. "/absent.csv") end, "absent.csv", "No such file")
    helpers.raises(function() gpu.loadtxt(folder) end, "directory")
    helpers.raises(function() gpu.loadtxt("/dev/zero") end, "binary")
  end)

  it("reads integers exactly, or not at all", function()
    helpers.same({ { math.mininteger, math.maxinteger, 9007199254740993, 1200, 3 } },
      load("-9223372036854775808 9223372036854775807 9007199254740993.0 1.2e3 3.000000000000000000000", "i64"))
    helpers.same({ { helpers.u64(-1) } }, load("18446744073709551615", "u64"))
    helpers.same({ { true, false, true, false } }, load("a,b,c,d\nTRUE,false,1,0", "bool"))
    for dtype, text in pairs({ u8 = "256", i8 = "-129", u16 = "-1", i32 = "1.5", u32 = "nan", bool = "2",
      i64 = "9223372036854775808", u64 = "18446744073709551616", i16 = "1e99999999999999999999" }) do
      refuses("0\n" .. text, dtype, "line 2", dtype)
    end
  end)

  it("rounds as the C library does", function()
    local numerals = { "9007199254740993", "9007199254740993.000000000000000000001", "2.4703282292062327e-324",
      "2.4703282292062328e-324", "1.7976931348623158e308", "2.2250738585072011e-308", "1e23", "8.5e-27" }
    local rng = helpers.rng(1)
    for _ = 1, 20000 do
      local digits = ("%d"):format(rng:bits() >> math.random(63)) .. ("7"):rep(math.random(-20, 5))
      local point = math.random(0, #digits)
      numerals[#numerals + 1] = ("%s.%s0e%d"):format(digits:sub(1, point), digits:sub(point + 1),
        math.random(-345, 310))
      local halfway = rng:bits() >> 11 | 1 << 53 | 1
      numerals[#numerals + 1] = ("%de-2"):format(halfway * 25 + math.random(-1, 1))
    end
    local expected = {}
    for i, numeral in ipairs(numerals) do
      expected[i] = { tonumber(numeral .. (numeral:find("[.e]") and "" or ".0")) }
    end
    helpers.same(expected, load(table.concat(numerals, "\n")))
    local zeros = ("0"):rep(5000)
    helpers.same({ { 2.0 ^ 53 + 2, 2.0 ^ 53, 1.5 } },
      load(("9007199254740993.%s1 9007199254740993.%s 0.%s15e5001"):format(zeros, zeros, zeros)))
  end)

  it("is read alike however long it is", function()
    local count = 60000
    local rows = ("1;2\r\n"):rep(count)
    refuses(rows .. rows .. "3;x\n" .. rows, nil, "line 120001,")
    refuses(rows .. "1,5;2\n" .. rows .. "1.5;2\n" .. rows, nil, "line 60001", "line 120002")
    refuses(rows .. "300;2\n" .. rows, "u8", "line 60001,")
    refuses(rows .. rows .. "Total;9\n", { columns = 2 }, "line 120001 ")
    assert.are.same({ 100000, 2 }, load(rows .. rows .. "the end", { rows = 100000 }).shape)
    assert.are.equal(1234, load("1.234;2\n" .. rows .. rows .. "1.000,5;2\n"):get(1, 1))
    local quoted = load(rows .. '"a note that holds\n' .. rows .. '";7\n' .. rows, { columns = 2 })
    assert.are.same({ 2 * count + 1, 7 }, { #quoted, quoted:get(count + 1, 1) })
  end)

  it("is written plainly", function()
    local x = gpu.array(TABLE)
    assert.are.equal(BLANKS, saved(x))
    assert.are.equal(CLEAN, saved(x, nil, "table.CSV"))
    assert.are.equal(TABS, saved(x, nil, "table.tsv"))
    assert.are.equal("0,5;1234,25;-3\n1,5;20000,5;4\n", saved(x, { decimal = "," }, "table.csv"))
    assert.are.equal("0.5|1230|-3\n1.5|20000|4\n", saved(x, { digits = 3, separator = "|" }))
    assert.are.equal("# two\n# lines\n" .. BLANKS, saved(x, { header = "two\nlines" }))
    assert.are.equal('t "a ""b""" v\n' .. BLANKS, saved(x, { header = { "t", 'a "b"', "v" } }))
    assert.are.equal("0.1\n1e-05\n0.0001\n1e+300\n-0\nnan\n-inf\n0.30000000000000004\n",
      saved(gpu.array({ 0.1, 1e-5, 1e-4, 1e300, -0.0, 0 / 0, -math.huge, 0.1 + 0.2 })))
    assert.are.equal("18446744073709551615\n", saved(gpu.array(-1, "u64")))
    assert.are.equal("1\n0\n", saved(gpu.array({ true, false })))
  end)

  it("is read back as it was written", function()
    for _, values in ipairs({ { { 1.5 }, { 2.25 } }, { { 1.0, 5.0 }, { 2.0, 500.0 } }, { { 0 / 0, 1.234 } } }) do
      for _, names in ipairs({ { "x", "y" }, { "2019", "2020" }, { "a b", "#c" }, { "1st", "n/a" }, { "p,q", "" } }) do
        local header = table.move(names, 1, #values[1], 1, {})
        for _, opts in ipairs({ {}, { separator = "," }, { separator = "\t" }, { decimal = "," } }) do
          opts.header = header
          local text = saved(gpu.array(values), opts)
          helpers.same(values, gpu.loadtxt(path), text)
          helpers.same({ values[1][1] }, gpu.loadtxt(path, { columns = names[1] })[1], text)
        end
      end
    end
  end)

  it("is not written from what it cannot hold", function()
    helpers.write_file(path, "old")
    local function refuses_to_save(x, opts, ...) helpers.raises(function() saved(x, opts) end, ...) end
    refuses_to_save(gpu.empty({ 1, 1, 1 }), nil, "2 dimensions")
    refuses_to_save(gpu.empty(1, "c64"), nil, "gpu.real")
    refuses_to_save(gpu.empty({ 1, 2 }), { header = { "x" } }, "2 columns")
    refuses_to_save(gpu.empty(1), { digits = 18 }, "digits")
    refuses_to_save(gpu.empty(1), { separator = ",", decimal = "," }, "both")
    refuses_to_save(gpu.empty(1), { fmt = "%g" }, "fmt")
    assert.are.equal("old", helpers.read_file(path))
  end)

  it("is the same under a locale with a decimal comma", function()
    helpers.make_comma_locale(folder)
    local output = helpers.run_lua([[
      local gpu = require("gpufunc")
      local values = { 1.5, 0.1 + 0.2, 1.25e-100, 1234567.5 }
      if not os.setlocale("comma", "numeric") then return print("no locale") end
      assert(jit or ("%.1f"):format(values[1]) == "1,5") -- LuaJIT formats numbers itself.
      gpu.savetxt("out.txt", gpu.array(values))
      local file <close> = io.open("out.txt", "a+")
      assert(file:write("0.500000000000000000000000\n") and file:seek("set"))
      io.write(file:read("a"))
      values[5] = 1 / 2
      for i, row in ipairs(gpu.loadtxt("out.txt"):totable()) do assert(row[1] == values[i]) end
    ]], { cwd = folder, env = { LOCPATH = folder } })
    if output:find("no locale") then return pending("localedef cannot make a locale here") end
    assert.are.equal("1.5\n0.30000000000000004\n1.25e-100\n1234567.5\n0.500000000000000000000000\n", output)
  end)

  it("is read from a pipe, and written to one", function()
    helpers.write_file(folder .. "/cat.lua",
      'local gpu = require("gpufunc") gpu.savetxt("/dev/stdout", gpu.loadtxt("/dev/stdin"))')
    local output = helpers.run("seq 40000 | (" .. helpers.lua_command(folder .. "/cat.lua") .. ") | tail -n 2")
    assert.are.equal("39999\n40000\n", output)
  end)

  helpers.each_device(function(device)
    it("keeps every bit of every real dtype", function()
      for dtype, size in pairs({ i8 = 1, u8 = 1, i16 = 2, u16 = 2, i32 = 4, u32 = 4, i64 = 8, u64 = 8, f16 = 2,
        bf16 = 2, f32 = 4, f64 = 8 }) do
        local words = {}
        for i = 1, 300 * size do
          words[i] = string.pack("i8", math.random(0))
        end
        local x = gpu.frombytes(table.concat(words), { 24, 100 }, dtype):transpose()
        gpu.savetxt(path, x)
        local back = gpu.loadtxt(path, { dtype = dtype, device = device })
        assert.are.same({ dtype, device }, { back.dtype, back.device })
        helpers.same(x, back, dtype)
        if dtype:find("f") then helpers.same(x, gpu.loadtxt(path), dtype) end
      end
    end)

    it("has rows that are longer, and more, than a buffer holds", function()
      for _, shape in ipairs({ { 2, 150000 }, { 100000, 3 } }) do
        local x = gpu.arange(1, 300000):reshape(shape)
        gpu.savetxt(path, x)
        local back = gpu.loadtxt(path, "i64")
        assert.are.same(shape, back.shape)
        assert.is_true(x:tobytes() == back:tobytes())
      end
    end)
  end)
end)
