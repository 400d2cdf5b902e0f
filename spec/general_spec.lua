-- General code in each kind of call: columns of strings, results, kernels, printing, memory, and the way there from
-- specialised code.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local list, raises, same, takes = helpers.list, helpers.raises, helpers.same, helpers.takes

---The identity on integers, by a way that only general code can go.
local function through_text(n) return tonumber(table.concat({ n })) end

local function map_list(values, fn)
  return list(#values, function(i) return fn(values[i]) end)
end

local function output_of(source) return helpers.run_lua('local gpu = require("gpufunc")\n' .. source) end

describe("general code", function()
  helpers.each_device(function(device)
    describe("over a column of strings", function()
      local WORDS = { "kitten", "", "sitting", "a\0b", "größe", ("long "):rep(60) }

      it("gives the list back, whole or in part", function()
        local words = gpu.strings(WORDS)
        assert.are.same(WORDS, words:totable())
        assert.are.same({ 6, { 6 }, 1, 6, "string", device, "a\0b" },
          { #words, words.shape, words.ndim, words.size, words.dtype, words.device, words[4] })
        assert.is_nil(words[7])
        assert.are.same({ "sitting", "kitten" }, words:take({ 3, 1 }):totable())
        assert.are.same({ "", "a\0b" }, words:compress(words:map(function(s) return #s < 4 end)):totable())
        assert.are.same(WORDS, words:to("cpu"):totable())
        assert.are.same({}, gpu.strings({}):totable())
        assert.matches('^strings%({"kitten", ""', tostring(words:take({ 1, 2 })))
      end)

      it("refuses what is no list of strings", function()
        raises(function() gpu.strings({ "a", 2 }) end, "entry 2", "number")
        raises(function() gpu.strings("a") end, "list of strings")
        raises(function() gpu.strings({ "a", nil, "c", x = "d" }) end)
        raises(function() gpu.strings({ "a" })[1] = "b" end, "cannot be changed")
      end)

      it("maps a hash and an edit distance #schedule", function()
        local function hash(s)
          local h, prime = 0xcbf29ce484222325, math.maxinteger * 0 + 0x100000001b3 -- cdata on LuaJIT
          for i = 1, #s do h = (h ~ s:byte(i)) * prime end
          return h
        end
        local function distance(a, b)
          local row = {}
          for j = 0, #b do row[j] = j end
          for i = 1, #a do
            local corner = row[0]
            row[0] = i
            for j = 1, #b do
              corner, row[j] = row[j], math.min(row[j] + 1, row[j - 1] + 1,
                corner + (a:sub(i, i) == b:sub(j, j) and 0 or 1))
            end
          end
          return row[#b]
        end
        takes("general", function() same(map_list(WORDS, hash), gpu.strings(WORDS):map(hash)) end)
        same(map_list(WORDS, function(s) return distance(s, "sitting") end),
          gpu.map(distance, gpu.strings(WORDS), "sitting"))
      end)

      it("broadcasts, and gives strings", function()
        local repeated = gpu.map(string.rep, gpu.strings({ "ab", "c" }), gpu.array({ { 0 }, { 2 }, { 3 } }))
        assert.are.same({ { "", "" }, { "abab", "cc" }, { "ababab", "ccc" } }, repeated:totable())
        assert.are.same({ "abab", "cc" }, repeated[2]:totable())
        assert.are.same(map_list(WORDS, string.upper), gpu.strings(WORDS):map(string.upper):totable())
      end)

      it("reads a captured column", function()
        local names = gpu.strings({ "one", "two", "three" })
        assert.are.same({ "three!", "one!" }, gpu.array({ 3, 1 }):map(function(i) return names[i] .. "!" end):totable())
      end)

      it("takes many words", function()
        local words = list(20000, function(i) return ("%x-%d"):format(i * 7919, i) end)
        assert.are.same(map_list(words, string.reverse), gpu.strings(words):map(string.reverse):totable())
      end)
    end)

    describe("gives", function()
      it("several results, and records with their metatables", function()
        local Point = {}
        local point, is_odd = gpu.array({ 1, 22 }):map(function(n)
          return setmetatable({ x = through_text(n), half = { n / 2 }, name = "p" .. n }, Point), n % 2 == 1
        end)
        assert.are.equal(Point, getmetatable(point))
        same({ x = { 1, 22 }, half = { { 0.5, 11.0 } }, name = { "p1", "p22" } }, point)
        same({ true, false }, is_odd)
      end)

      it("floats where some results are floats, in the operands' precision or the one asked for", function()
        local function sometimes_half(n) return n > 1 and through_text(n) / 2 or 1 end
        same({ 1.0, 1.5 }, gpu.array({ 1, 3 }):map(sometimes_half))
        same({ 1, 1 }, gpu.array({ 1, 0 }):map(sometimes_half))
        assert.are.equal("f32", gpu.array({ 1, 3 }, "f32"):map(function(x) return through_text(x) / 2 end).dtype)
        same({ 44 }, gpu.func(through_text, { dtype = "u8" })(gpu.array({ 300 })))
      end)

      it("an error for results that no array can hold", function()
        local x = gpu.array({ 1, 2 })
        raises(function() x:map(function(n) return n == 1 and "a" .. n or n end) end, "result")
        raises(function() x:map(function(n) return tonumber(n .. (n == 2 and "x" or "")) end):eval() end, "nil",
          "element 2")
      end)

      it("an empty array for an empty one", function()
        assert.are.same({ 0, 3 }, gpu.zeros({ 0, 3 }, "i64"):map(through_text).shape)
        assert.are.same({}, gpu.strings({}):map(string.upper):totable())
      end)

      it("the first element's error, with its numbers", function()
        local fn = helpers.chunk("return function(n)\nif n > 2 then error('too large: ' .. n) end return n end")
        raises(function() gpu.array({ 1, 7, 9 }):map(fn):eval() end, "chunk:2: too large: 7", "element 2")
        fn = helpers.chunk("return function(x)\nassert(x < 1, ('%.2f is not below 1'):format(x)) return x end")
        raises(function() gpu.array({ 0.5, 1.25 }):map(fn):eval() end, "1.25 is not below 1", "element 2")
      end)
    end)

    describe("runs", function()
      it("over views of every width, and captured arrays", function()
        local weights = gpu.array({ { 1, 2 }, { 3, 4 } }, "i16"):transpose()
        local x = gpu.array({ { 1, 9 }, { 2, 9 } }, "u8"):select(2, 1)
        same({ 3.5, 4.25 }, gpu.map(function(i, h) return weights[through_text(i)][2] + h end, x,
          gpu.array({ 0.5, 0.25 }, "f16")))
      end)

      it("in generate and map_rows", function()
        assert.are.same({ { "1,1", "1,2" } }, gpu.generate({ 1, 2 }, function(i, j) return i .. "," .. j end):totable())
        assert.are.same({ "1-2", "3-4" }, gpu.map_rows(function(row) return table.concat(row, "-") end,
          gpu.array({ { 1, 2 }, { 3, 4 } })):totable())
      end)

      it("in apply", function()
        local bodies = { x = gpu.array({ 1, 2 }), v = gpu.array({ 10, 20 }) }
        takes("general", function()
          gpu.apply(function(body, k) body.x = through_text(body.x + k * body.v) end, bodies, 2)
        end)
        same({ x = { 21, 42 }, v = { 10, 20 } }, bodies)
      end)

      it("in a kernel, with atomics #schedule", function()
        local out, counts = gpu.zeros(1000, "i64"), gpu.zeros(4, "i32")
        takes("general", function()
          gpu.kernel(function(i, digits)
            digits[i] = #tostring(i)
            gpu.atomic_add(counts, #tostring(i), 1)
          end):launch(1000, out)
        end)
        same({ 9, 90, 900, 1 }, counts)
        same(list(1000, function(i) return #tostring(i) end), out)
      end)

      it("in a stencil", function()
        local function join(at) return tonumber(at(-1) .. at(0) .. at(1)) end
        same({ 312, 123, 231 }, gpu.array({ 1, 2, 3 }):stencil(join, { boundary = "periodic" }))
      end)

      it("in a custom reduction and scan", function()
        local function append(a, b) return tonumber(a .. b) end
        local x = gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } })
        same({ 9123, 9456 }, x:reduce(append, 9, 2))
        same({ { 91, 92, 93 }, { 914, 925, 936 } }, x:scan(append, 9, 1))
      end)

      it("under gpu.compile", function()
        local step = gpu.compile(function(x) return x:map(through_text) + 1 end)
        same({ 2, 3 }, step(gpu.array({ 1, 2 })))
      end)

      it("with the random numbers of specialised code", function()
        local x = gpu.zeros(50, "i64")
        gpu.seed(5)
        local specialised = x:map(function(n) return math.random(1000) + math.random() + n end)
        gpu.seed(5)
        same(specialised, x:map(function(n) return math.random(1000) + math.random() + through_text(n) end))
      end)

      it("with a module that is not loaded yet", function()
        package.preload.late_module = function() return { triple = function(n) return 3 * n end } end
        finally(function() package.preload.late_module, package.loaded.late_module = nil, nil end)
        same({ 3, 6 }, gpu.array({ 1, 2 }):map(function(n) return require("late_module").triple(n) end))
      end)
    end)

    describe("takes over from specialised code that runs out of", function()
      local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
      local function count_keys(n)
        local seen, count = {}, 0
        for i = 1, n do
          if not seen[i * i % 100003] then seen[i * i % 100003], count = true, count + 1 end
        end
        return count
      end

      for name, fn in pairs({ stack = depth, ["room for keys"] = count_keys }) do
        it(name .. ", and only then", function()
          assert.is_nil(table.concat(helpers.schedules(function()
            same({ fn(3), fn(20) }, gpu.array({ 3, 20 }):map(fn))
          end))
            :find("general"))
          takes("general", function() same({ fn(3), fn(20000) }, gpu.array({ 3, 20000 }):map(fn)) end)
        end)
      end

      it("stack in a kernel, whose writes happen once", function()
        local total = gpu.zeros(1, "i64")
        gpu.kernel(function(i)
          gpu.atomic_add(total, 1, 1)
          gpu.atomic_add(total, 1, depth(i * 100))
        end):launch(10)
        same({ 5510 }, total)
      end)
    end)

    describe("keeps elements apart:", function()
      it("each has its own memo table", function()
        local memo = {}
        local function paths(a, b)
          if a == 0 or b == 0 then return 1 end
          local key = a .. "," .. b
          memo[key] = memo[key] or paths(a - 1, b) + paths(a, b - 1)
          return memo[key]
        end
        same({ 2, 184756, 137846528820 }, gpu.array({ 1, 10, 20 }):map(function(n) return paths(n, n) end))
        assert.is_nil(next(memo))
      end)

      for name, source in pairs({
        counter = "local n = 0 return function(v) n = n + 1 return v .. n end",
        ["set of values seen"] = "local seen = {} return function(v) "
          .. "local was = seen[v .. ''] seen[v .. ''] = true return was == true end",
        log = "local log = {} return function(v) log[#log + 1] = 'saw ' .. v return v end",
      }) do
        it("a " .. name .. " is refused", function()
          raises(function() gpu.array({ 1, 2, 1 }):map(helpers.chunk(source)) end, "chunk:1:", "write to")
        end)
      end
    end)

    for _, call in ipairs({ "io.read()", "os.time()", "debug.traceback()", "load('return ' .. v)()" }) do
      it("refuses " .. call .. ", even under pcall", function()
        local fn = helpers.chunk("return function(v) local s = v .. ''\npcall(function() return "
          .. call .. " end) return s end")
        raises(function() gpu.array({ 1, 2 }):map(fn):totable() end, "chunk:2:", call:match("(%a+)%("))
      end)
    end

    describe("has", function()
      local function hoard(n)
        local kept = {}
        for i = 1, n do kept[i] = { i } end
        return #kept + through_text(0)
      end

      it("a limit on an element's memory, which pcall cannot hide", function()
        local small = gpu.func(function(n) return select(2, pcall(hoard, n)) end, { max_memory = 1 << 20 })
        same({ 10, 5000 }, small(gpu.array({ 10, 5000 })))
        raises(function() small(gpu.array({ 10, 100000 })):eval() end, "max_memory (1048576 bytes)", "element 2")
        raises(function() gpu.ones(1, "i64"):map("#('x'):rep(x * 2 ^ 27)"):eval() end, "max_memory (67108864 bytes)")
        raises(function() gpu.func(hoard, { max_memory = -1 }) end, "max_memory")
      end)

      it("a collector", function()
        local churn = gpu.func(function(n)
          local total = 0
          for _ = 1, n do total = total + hoard(100) end
          return total
        end, { max_memory = 1 << 17 })
        same({ 15000 }, churn(gpu.array({ 150 })))
      end)

      it("a limit on trips", function()
        local endless = gpu.func(function(n) while through_text(n) > 1 do end return n end, { max_trips = 1000 })
        raises(function() endless(gpu.array({ 1, 2 })):eval() end, "max_trips", "element 2")
      end)
    end)

    describe("prints", function()
      it("in element order", function()
        local lines = list(300, function(i) return ("%d\tnil\n%s\n"):format(i, i + 0.0) end)
        assert.are.equal(table.concat(lines) .. "odd\t1\nodd\t3\n", output_of([[
          gpu.generate(300, function(i) print(i, nil) print(i + 0.0) return i end):eval()
          gpu.kernel(function(i) if i % 2 == 1 then print("odd", i) end end):launch(3)
          gpu.synchronize()]]))
      end)

      it("the first lines, up to a limit", function()
        local output = output_of("gpu.generate(100000, function(i) print(i .. (' '):rep(200)) return i end):eval()")
        local count = 0
        for number in output:gmatch("(%d+) +\n") do
          count = count + 1
          assert.are.equal(count, tonumber(number))
        end
        assert.is_true(count > 5000 and #output < (1 << 20) + 100)
        assert.matches("may print 1 MiB\n$", output)
      end)
    end)

    it("is reported by gpu.profile, with the line and the reason", function()
      local fn = helpers.chunk("return function(n)\nlocal text = n .. 'x'\nreturn #text end")
      local report = tostring(gpu.profile(function() gpu.array({ 1 }):map(fn):eval() end))
      assert.matches("chunk:3 +fallback.*general code.*string", report)
    end)
  end)
end)
