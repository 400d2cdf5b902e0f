-- Headers and row labels in text: how gpu.loadtxt finds them, and how gpu.savetxt writes them.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local SALES = { { 2.5, 3.5 }, { 5.5, 6.5 } }
local REGIONS = "north,2.5,3.5\nsouth,5.5,6.5\n"
local BOTH = { columns = { 2, 3 } }

describe("text", function()
  local folder, remove, path

  lazy_setup(function()
    folder, remove = helpers.temp_dir()
    path = folder .. "/table.txt"
  end)
  lazy_teardown(function() remove() end)

  local function load(text, opts)
    helpers.write_file(path, text)
    return gpu.loadtxt(path, opts):totable()
  end

  local function reads(text, opts, want) assert.are.same(want, load(text, opts), text) end
  local function refuses(text, opts, ...) helpers.raises(function() load(text, opts) end, ...) end

  -- Commas stand for each of the other separators too.
  local function always_reads(text, opts, want)
    for _, separator in ipairs({ ",", ";", "\t", "|" }) do
      reads(text:gsub(",", separator), opts, want)
    end
  end

  describe("with numbers for names", function()
    it("passes over years beside a label", function()
      for _, header in ipairs({ "country,2019,2020", ",2019,2020", "country,2020,2019", "country,1990,2000",
        '"country","2019","2020"', "country,2019.0,2020.0", "country,2019,2020\n,kg,kg" }) do
        for _, title in ipairs({ "", "Sales by year\n", "Sales by year,,\n,,\n", "Source,Census\n\n", "# note\n" }) do
          always_reads(title .. header .. "\n" .. REGIONS, BOTH, SALES)
        end
      end
      reads("country 2019 2020\nnorth 2.5 3.5\nsouth 5.5 6.5\n", BOTH, SALES)
      reads("country,2019,2020\nnorth,25,35\n", BOTH, { { 25, 35 } })
      reads("country,2019,2020,2021\nnorth,1500,2500,1999\n", BOTH, { { 1500, 2500 } })
      reads("name,code,2019,2020,change\nnorth,N,2.5,3.5,1\n", { columns = { 3, 4 } }, { { 2.5, 3.5 } })
      reads("id,2019,2020\n1,2.5,3.5\n2,5.5,6.5\n", BOTH, SALES)
      reads("id,2019,2020\n1,2.5,3.5\n", nil, { { 1, 2.5, 3.5 } })
      reads('"2019","2020"\n2.5,3.5\n5.5,6.5\n', nil, SALES)
    end)

    it("passes over the numbers that pandas gives to columns", function()
      reads(",0,1\n0,2.5,3.5\n1,5.5,6.5\n", BOTH, SALES)
      reads(",0\n0,2.5\n1,\n", { missing = -1 }, { { 0, 2.5 }, { 1, -1 } })
    end)

    it("picks them by name", function()
      reads("country,2019,2020\n" .. REGIONS, { columns = { "2020", "2019" } }, { { 3.5, 2.5 }, { 6.5, 5.5 } })
      reads("Trial\ndose,10,25\n" .. REGIONS, { columns = "25" }, { { 3.5 }, { 6.5 } })
      reads("2019,2020\n2.5,3.5\n", { columns = "2020" }, { { 3.5 } })
      refuses("1,2\n3,4\n", { columns = "1" }, "no header")
    end)

    it("finds them under a title", function()
      for _, title in ipairs({ "Sales by year\n", "Sales by year,\n", "Sales\nin euros\n\n", "Table 3\n" }) do
        always_reads(title .. "2019,2020\n2.5,3.5\n5.5,6.5\n", { header = true }, SALES)
        always_reads(title .. "2019,2020\n2.5,3.5\n5.5,6.5\n", nil, SALES)
        always_reads(title .. "left,right\n2.5,3.5\n5.5,6.5\n", { header = true }, SALES)
      end
      reads("Sales by year\ncountry,2019,2020\n" .. REGIONS, { header = true, columns = { 2, 3 } }, SALES)
      reads("Sales by year\n2019 2020\n2.5 3.5\n5.5 6.5\n", { header = true }, SALES)
      reads("Sales by year\n2.5,3.5\n5.5,6.5\n", { header = true }, SALES)
    end)

    it("refuses what may be either, and the advice settles it", function()
      for _, header in ipairs({ "country,2020,total", "country,2020,1900", ",7,3" }) do
        refuses(header .. "\n" .. REGIONS, { columns = 2 }, "line 1", "ambiguous", "header = true", "header = false")
        reads(header .. "\n" .. REGIONS, { columns = { 2, 3 }, header = true }, SALES)
      end
      refuses("nm,400,450,500\nleaf,0.5,0.25,1\n", BOTH, "line 1", "header = true")
      refuses("dose,10,25\n1,2.5,3.5\n2,5.5,6.5\n", BOTH, "line 1", "header = true")
      refuses("Rent,1900,2000\nFood,350,400\n", BOTH, "line 1", "header = false")
      reads("Rent,1900,2000\nFood,350,400\n", { columns = 2, header = false }, { { 1900 }, { 350 } })
      refuses("Doses\n10,25\n2.5,3.5\n", { header = true }, "line 2", "skip = 1 and header = true")
      local text = "Sales by year\ncountry 2019 2020\nnorth 2.5 3.5\nsouth 5.5 6.5\n"
      refuses(text, BOTH, "line 2", "skip = 1 and header = true")
      refuses(text, { columns = { 2, 3 }, header = true }, "line 2", "skip = 1 and header = true")
      reads(text, { columns = { 2, 3 }, header = true, skip = 1 }, SALES)
    end)

    it("keeps a first row that is data", function()
      reads("Ann,1950,2020\nBob,1931,2011\n", BOTH, { { 1950, 2020 }, { 1931, 2011 } })
      reads("Ann,1990\nBob,1985\n", { columns = 2 }, { { 1990 }, { 1985 } })
      reads("a,1,2,3,4\nb,5,6,7,8\n", { columns = 2 }, { { 1 }, { 5 } })
      reads("Ann,10,20\nBob,1.5,2.5\n", BOTH, { { 10, 20 }, { 1.5, 2.5 } })
      reads("2024-01-05,2000\n2024-01-06,350\n", { columns = 2 }, { { 2000 }, { 350 } })
      reads("name,rent\nAnn,2000\nBob,350\n", { columns = 2 }, { { 2000 }, { 350 } })
      reads("name,a,b\nAnn,2019,2020\nBob,5,6\n", { columns = "a" }, { { 2019 }, { 5 } })
      for _, header in ipairs({ "", "# Sales\n", "a,b\n", 'a,""\n', "a, \n", "# 2019,2020\n" }) do
        reads(header .. "2019,2020\n1.5,2.5\n", nil, { { 2019, 2020 }, { 1.5, 2.5 } })
      end
    end)

    it("loses no row to a header that starts with the comment mark", function()
      reads("#,name,score\n1,Ann,3\n2,Bob,4\n", { header = true, columns = "score" }, { { 3 }, { 4 } })
      refuses("# 2019,2020\n1,2\n3,4\n", { header = true }, "line 1", "comment", "skip = 1")
      reads("# made today\n0,1\n3,4\n", { header = true }, { { 3, 4 } })
    end)
  end)

  describe("with blanks and numbers in its labels", function()
    it("is split at its separator", function()
      for _, top in ipairs({ "", "Week 1 plots,yield\n", "Run 5 of 9\nBlock 2 only\nplot,yield in 2024\n" }) do
        for _, label in ipairs({ "Field %d east", "%d Jan 2024", "Lot 3 row %d", "%d 5 kg" }) do
          always_reads(top .. label:format(7) .. ",4.5\n" .. label:format(8) .. ",6.25\n", { columns = 2 },
            { { 4.5 }, { 6.25 } })
        end
      end
      reads("Week 1 yield\n4.5\n", { columns = "Week 1 yield" }, { { 4.5 } })
      reads("Run 5 of 9\nplot yield\nnorth 4.5\n", { columns = "yield" }, { { 4.5 } })
      reads("Report, 2024\nplot,yield\nnorth,4.5\n", { columns = "yield" }, { { 4.5 } })
      reads("Week 1 plots,yield\nField 7 east,4.5\n", { columns = "yield" }, { { 4.5 } })
      reads("plot,yield\nField 7 east,\nField 8 west,NA\nField 9 top,1\n", { columns = 2, missing = 0 },
        { { 0 }, { 0 }, { 1 } })
      reads("Report, 2024\nplot;yield\nField 7 east;4,5\nField 8 west;6,25\n", { columns = 2 }, { { 4.5 }, { 6.25 } })
      reads("name,sizes,price\nhat,1;2;3,4.5\ncap,4;5;6,2\n", { columns = 3 }, { { 4.5 }, { 2 } })
    end)

    it("is split at blanks if its commas are not separators", function()
      reads("Lee,Ann 1.5 2\nRay,Bob 2.5 3\nMay 5, 2024\n", { columns = 2, rows = 2 }, { { 1.5 }, { 2.5 } })
      reads("40,5 120,25\n", nil, { { 40.5, 120.25 } })
      reads("north 2,5 3,5\nsouth 5,5 6,5\n", BOTH, SALES)
      refuses("name value\nAnn 1,5\nBob 2,25\n", { columns = 2 }, "ambiguous", 'separator = " "')
      reads("name value\nAnn 1,5\nBob 2,25\n", { columns = 2, separator = " " }, { { 1.5 }, { 2.25 } })
    end)
  end)

  describe("with rows of bare separators", function()
    local FILL = { missing = -1 }

    it("fills them with missing, wherever they are in the table", function()
      for _, top in ipairs({ "", "left,right\n", "Title\n,\nleft,right\n", "# left,right\n" }) do
        always_reads(top .. "1.5,2\n,\n3.5,4\n", FILL, { { 1.5, 2 }, { -1, -1 }, { 3.5, 4 } })
        always_reads(top .. ',\n\n"",""\n1.5,2\n', FILL, { { -1, -1 }, { -1, -1 }, { 1.5, 2 } })
      end
      reads("a,b\n,\n1,2\n", { missing = -1, header = true, columns = "b" }, { { -1 }, { 2 } })
    end)

    it("refuses them at the end, where a spreadsheet leaves unused rows", function()
      local text = ("1,2\n,\n"):rep(60000) .. (",\n"):rep(200000)
      refuses(text, FILL, "bare separators", "rows = 119999 ", "rows = 320000 ")
      reads("1,2\n,\n", { missing = -1, rows = 1 }, { { 1, 2 } })
      reads("1,2\n,\n", { missing = -1, rows = 2 }, { { 1, 2 }, { -1, -1 } })
    end)

    it("passes over those under a title, and all of them without missing", function()
      reads("Title,,\n,,\n1,2,3\n", FILL, { { 1, 2, 3 } })
      refuses("Results,,\nAnn,2,3\n", { columns = 2, missing = -1 }, "line 1", "title", "skip = 1")
      reads("a,b\n1,2\n,\n3,4\n", nil, { { 1, 2 }, { 3, 4 } })
    end)
  end)

  describe("with labels that start with the comment mark", function()
    local AMOUNTS = { { 20 }, { 35 }, { 40 } }

    it("reads their rows", function()
      for _, rows in ipairs({ "#1001,20\n#1002,35\nweb-7,40\n", "web-7,20\n#1002,35\n# a note, 5\n#1003,40\n",
        "#1001,20\n#1002,35\n#1003,40\n", "#f00,20\n#0f0,35\n#00f,40\n", "2024-7,20\n#1002,35\n2024-9,40\n" }) do
        always_reads(rows, { columns = 2 }, AMOUNTS)
        always_reads("#gain,5\norder,amount\n" .. rows, { columns = "amount" }, AMOUNTS)
        always_reads("Orders of 2024\norder,amount\n" .. rows, { columns = 2 }, AMOUNTS)
        reads(("order,amount\n" .. rows):gsub(",", " "), { columns = "amount" }, AMOUNTS)
        reads("order,amount\n" .. rows, { columns = 2, header = true }, AMOUNTS)
      end
      assert.are.equal(60001, #load(("web-7,1\n"):rep(60000) .. "#1001,2\n", { columns = 2 }))
      refuses("Ann #1001 20\nBob #1002 35\n", { columns = 3 }, "comment = false")
      refuses("order,amount\n#1001,20\n", nil, '"#1001"', "columns")
      refuses("web-7,40\n#1001\n#1002,20,x\n", { columns = 2 }, "line 3", "ragged")
    end)

    it("refuses a row that may have been commented out", function()
      local text = "name,amount\nAnn,20\n#Bob,35\nCy,40\n"
      refuses(text, { columns = 2 }, "line 3", "comment = false", 'comment = "#"')
      reads(text, { columns = 2, comment = false }, AMOUNTS)
      reads(text, { columns = 2, comment = "#" }, { { 20 }, { 40 } })
      refuses("order,amount\n#1001,20\n#1002,35\n1003,40\n", { columns = 2 }, "line 2", "comment = false")
    end)

    it("still passes over comments", function()
      reads("id,x\n1,20\n#2,35\n3,40\n", { columns = "x" }, { { 20 }, { 40 } })
      reads("id,x\n#1,20\n#2,35\n3,40\n", { columns = { "id", "x" } }, { { 3, 40 } })
      reads("2024-01-05,20\n#2024-01-06,35\n2024-01-07,40\n", { columns = 2 }, { { 20 }, { 40 } })
      reads("#name,x\nAnn,20\n#a note,\n# Bob,35\n##Bob,35\nCy,40\n", { columns = "x" }, { { 20 }, { 40 } })
      reads("Ann 20\n#1 was at 300 K\nCy 40\n", { columns = 2 }, { { 20 }, { 40 } })
      reads(("#key 5\n"):rep(2000) .. "1 2\n", nil, { { 1, 2 } })
    end)
  end)

  describe("from R's write.table", function()
    it("has its names one column on, and its row names left out", function()
      for _, separator in ipairs({ " ", "\t", ",", ";" }) do
        for _, rows in ipairs({ '"p" 2.5 3.5\n"q" 5.5 6.5\n', '"1" 2.5 3.5\n"2" 5.5 6.5\n' }) do
          for _, names in ipairs({ { "mass", "count" }, { "2019", "2020" } }) do
            local text = (('"%s" "%s"\n'):format(table.unpack(names)) .. rows):gsub(" ", separator)
            for _, opts in ipairs({ {}, { header = true }, { columns = names }, BOTH }) do
              reads(text, opts, SALES)
            end
          end
        end
      end
      reads('"x"\n"1" 1.5\n"2" NA\n', { missing = 0 }, { { 1.5 }, { 0 } })
      reads('"kind" "mass"\n"Mazda RX 4" "car" 1,5\n"Fiat 128" "car" 2,5\n', { columns = "mass" }, { { 1.5 }, { 2.5 } })
      reads('Run 5\n"mass","count",\n"1",2.5,3.5,\n', { columns = "mass" }, { { 2.5 } })
      reads('"Title"\n"1","2"\n"3","4"\n', nil, { { 1, 2 }, { 3, 4 } })
    end)

    it("is refused with no quotes to show which name is absent", function()
      refuses("mass count\np 1.5 10\nq 2.5 20\n", { columns = "count" }, "one fewer", "row names", "which is 3")
    end)
  end)

  describe("that is not UTF-8", function()
    it("says so when a name is not found", function()
      for _, top in ipairs({ "t,H\246he\n", "# t,H\246he\n", "Site,north\nt,H\246he\n", "Zeit und H\246he\n" }) do
        refuses(top .. "1,2\n", { columns = "Höhe" }, '"Höhe"', "not UTF-8", "numbers in columns")
      end
      reads("t,H\246he\n1,2\n", { columns = "t" }, { { 1 } })
      local _, message = pcall(load, "t,Höhe\n1,2\n", { columns = "Breite" })
      assert.is_nil(message:find("UTF-8", 1, true))
    end)
  end)

  it("has 40,000 columns picked by name, in any order and case", function()
    local names, numbers, wanted, want = {}, {}, {}, {}
    for i = 1, 40000 do
      names[i], numbers[i], wanted[i], want[i] = "c" .. i, i, (i % 2 == 0 and "c" or "C") .. 40001 - i, 40001 - i
    end
    reads(table.concat(names, ",") .. "\n" .. table.concat(numbers, ","), { columns = wanted }, { want })
    reads("a,b\n1,2\n", { columns = { "b", 1, "B", "b" } }, { { 2, 1, 2, 2 } })
  end)

  describe("that savetxt writes", function()
    local FORMULAS = { "=1+2", "+a", "-a", "@SUM(A1)", "-1", "\t=1", " =1", "\tx", "a,=1", "a;-b", "a\t@b", "a|+b",
      "a =1", 'a,"=1"', "\u{FF1D}1", "'=1+2", "''=1+2", "=a'=b" }
    local SEPARATORS = { ",", ";", "\t", " ", "|", ":" }

    -- Splits as the most careless spreadsheet would: at any usual separator, with no regard for quotes.
    local function assert_no_formula(separator)
      local header = helpers.read_file(path):match("^(.*)\n[^\n]*\n$")
      for line in header:gmatch("[^\n]+") do
        local cells = "," .. line:gsub("\u{FF1D}", "=")
        assert.is_nil(cells:find("[,;\t" .. separator .. '][%s"]*[=+@-]'), line)
        assert.is_nil(cells:find("%" .. separator .. '"\t[^"]*"'), line)
      end
    end

    it("has no formula among its names, which are found again", function()
      local row = {}
      for i = 1, #FORMULAS do row[i] = i end
      for _, separator in ipairs(SEPARATORS) do
        local given = separator == ":" and ":" or nil
        gpu.savetxt(path, gpu.array({ row }), { header = FORMULAS, separator = separator })
        assert_no_formula(separator)
        assert.are.same({ row }, gpu.loadtxt(path, { columns = FORMULAS, separator = given }):totable())
        for _, name in ipairs(FORMULAS) do
          for _, names in ipairs({ { name }, { name, "b" }, { "b", name } }) do
            local x = gpu.array({ table.move(row, 1, #names, 1, {}) })
            gpu.savetxt(path, x, { header = names, separator = separator })
            assert_no_formula(separator)
            assert.are.same({ { names[1] == name and 1 or 2 } },
              gpu.loadtxt(path, { columns = name, separator = given }):totable(), helpers.read_file(path))
          end
        end
      end
    end)

    it("has none in a header that is a string", function()
      for _, separator in ipairs(SEPARATORS) do
        for _, name in ipairs(FORMULAS) do
          gpu.savetxt(path, gpu.array({ { 1, 2 } }),
            { header = ("%s\rrun 4%s%s"):format(name, separator, name), separator = separator })
          assert_no_formula(separator)
          assert.are.same({ { 1, 2 } }, gpu.loadtxt(path, { separator = separator }):totable())
        end
      end
      gpu.savetxt(path, gpu.array({ { 1, 2 } }), { header = "-x,=y", separator = "," })
      assert.are.same({ { 2, 1 } }, gpu.loadtxt(path, { columns = { "=y", "-x" } }):totable())
    end)

    it("is unchanged where there is no formula", function()
      gpu.savetxt(path, gpu.array({ { -1, 2 } }), { header = { "a-b", "'c=d" }, separator = "," })
      assert.are.equal("a-b,'c=d\n-1,2\n", helpers.read_file(path))
    end)

    it("is not confused with names that were saved with no apostrophe added", function()
      reads("=a,'=a,''=a\n1,2,3\n", { columns = { "=a", "'=a", "''=a" } }, { { 1, 2, 3 } })
    end)
  end)
end)
