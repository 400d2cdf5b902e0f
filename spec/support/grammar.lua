-- The language features that random programs are made of; spec/support/generator.lua expands them.
--
-- A feature has `setup` (code ahead of the mapped function), `entry` (code at its start), `statements`,
-- and, for each kind of value, `leaves` and `forms` of expression. In all of these:
--   $kind             an expression of that kind        &kind   a variable      @kind   an assignable one
--   V1, V2, ...       fresh names                       $return a return from the enclosing function
--   $block[V1=int]    statements that also see V1       $loop   the same, in a loop
--   $body[V1=int]     the same, in a function           $let[V1=int], $const[V1=int]   declare V1 from here on
--   $see[V1=int]      a number computed with V1 in sight; $pairbody is $body for a function of kind pair
-- The kinds: int, float, num (either), bool, opt (a num, nil or false), str, vec (a Vec), box (holds a
-- vec), list (of one num or more), fn (num to num), pair (int, num to int, num), rec (depth, num to num).
-- Every loop is bounded, and only operations that IEEE 754 defines exactly are used.
-- A loop's counter is constant in Lua 5.5.
local function assignable(name)
  return load("for i = 1, 2 do i = 0 end") and "" or ("local %s = %s\n"):format(name, name)
end

local scalar, structured = {}, {}

scalar.core = {
  always = true,
  entry = [[
    local i1, f1, n1, b1 = $int, $float, $num, $bool
    $let[i1=int,f1=float,n1=num,b1=bool]
  ]],
  leaves = {
    int = { "0", "1", "2", "3", "7", "(-1)", "(-5)", "255", "1000003", "0x9E3779B97F4A7C15", "math.mininteger" },
    float = { "0.0", "(-0.0)", "1.0", "0.5", "0.1", "(-2.5)", "3.0", "1e-3", "(2.0 ^ 53)", "math.pi" },
    bool = {
      "($int < $int)", "($float < $float)", "($int & 1 == 0)", "($num > 1)", "($int % 3 ~= 0)", "true", "false",
    },
  },
  forms = {
    int = {
      "($int + $int)", "($int - $int)", "($int * $int)", "(- $int)", "($int // ($int | 1))", "($int % ($int | 1))",
      "($int // 4)", "($int % 8)", "($int // -3)", "($int % 7)", "($int % -4)", "($bool and $int or $int)",
    },
    float = {
      "($float + $num)", "($num - $float)", "($float * $num)", "($num / $num)", "(- $float)", "($float // $num)",
      "($num % $float)", "($num ^ 2)", "($float * $float + $float)", "($float % 1)", "($num / 4)", "($num / 3)",
      "($num + 0.0)", "($num * 1.0)", "($float * 0)", "(0 - $float)", "($bool and $float or $float)",
    },
    num = {
      "($num + $num)", "($num - $num)", "($num * $num)", "(- $num)", "($num // 2)", "($num % 5)", "($num % -3)",
      "($num + 1)", "($num * 0)", "($bool and $int or $float)", "($bool and $num or $bool and $num or $num)",
    },
    bool = {
      "($num < $num)", "($num <= $num)", "($num > $num)", "($num >= $num)", "($num == $num)", "($num ~= $num)",
      "($int < $float)", "($float <= $int)", "($num > 0)", "($num == 0)", "($num <= 1.0)", "(not ($float < $float))",
      "(not $bool)", "($bool and $bool)", "($bool or $bool)", "($bool == $bool)", "(math.type($num) == 'integer')",
    },
  },
  statements = {
    "@int = $int", "@float = $float", "@num = $num", "@bool = $bool", "@num = &num + $num", "@int = &int + 1",
    "@num, @num = &num, &num", "@int, @float = $int, $float", "local V1 = $int $let[V1=int]",
    "local V1 = $float $let[V1=float]", "local V1 = $num $let[V1=num]", "local V1 <const> = $num $const[V1=num]",
    "if $bool then\n$block\nend", "if $bool then\n$block\nelse\n$block\nend",
    "if $bool then\n$block\nelseif $bool then\n$block\nelse\n$block\nend", "if $bool and $bool then $return end",
  },
}

scalar.bits = {
  forms = {
    int = {
      "($int & $int)", "($int | $int)", "($int ~ $int)", "(~ $int)", "($int << $int)", "($int >> ($int % 140 - 70))",
      "($int << 13)", "($int >> 33)", "(1 << ($int & 63))", "($int & 0xFFFFFFFF)",
      "(($int & 0xFFFF) * ($int & 0xFFFFF))",
      "(($int & 0x7FFFFFFF) + ($int & 0x7FFFFFFF))", "(($int % 100 + 0.0) | 0)",
    },
    bool = { "math.ult($int, $int)" },
  },
}

scalar.library = {
  forms = {
    int = {
      "math.abs($int)", "math.max($int, $int)", "math.min($int, $int, $int)", "math.fmod($int, $int | 1)",
      "(math.tointeger($num) or $int)", "math.floor($int)",
    },
    float = {
      "math.sqrt(math.abs($num))", "math.abs($float)", "math.fmod($float, $num)", "math.max($float, $float)",
      "math.min($float, $float)", "(&float - math.floor(&float))", "(select(2, math.modf($num)))", "math.sqrt($num)",
    },
    num = {
      "math.floor($num)", "math.ceil($num)", "math.abs($num)", "math.max($num, $num)", "math.min($num, $num, $num)",
      "(math.modf($num))", "math.fmod($num, 3)", "(math.floor($float) % 4)", "tonumber($num)",
    },
  },
}

scalar.for_loops = {
  statements = {
    "for V1 = 1, 3 do\n$loop[V1=int]\nend",
    "for V1 = $int % 3, $int % 6 do\n$loop[V1=int]\nend",
    "for V1 = $int % 7, 0, -2 do\n$loop[V1=int]\nend",
    "for V1 = $int % 5, $int % 5, $bool and 2 or -1 do\n$loop[V1=int]\nend",
    "for V1 = 1, math.min(4, $num) do\n$loop[V1=int]\nend",
    "for V1 = math.maxinteger - $int % 3, math.maxinteger do\n$loop[V1=int]\nend",
    "for V1 = 0, $float % 1, 0.3 do\n$loop[V1=float]\nend",
    "for V1 = $num % 3, 3 do\n$loop[V1=num]\nend",
    "for V1 = 1, 40 do\n@num = &num + $see[V1=int]\nend",
    "local V2 = 0\nfor V1 = 1, $int % 4 do\nV2 = V2 + $see[V1=int,V2=num]\nend $let[V2=num]",
    "for V1 = 1, $int % 4 do\n" .. assignable("V1") .. "V1 = V1 * $num\n$loop[V1=num]\nend",
  },
}

scalar.while_loops = {
  statements = {
    "local V1 = 0\nwhile V1 < 4 and $bool do\nV1 = V1 + 1\n$loop[V1=int]\nend $const[V1=int]",
    "local V1 = $int & 31\nwhile V1 ~= 0 do\nV1 = V1 >> 1\n$loop[V1=int]\nend",
    "local V1 = 0\nrepeat\nV1 = V1 + 1\nlocal V2 = $bool\n$loop[V1=int]\nuntil V2 or V1 >= 3 $const[V1=int]",
    "local V1 = 0\nwhile true do\n$block\nV1 = V1 + 1\nif V1 > 2 or $bool then break end\n$block\nend $const[V1=int]",
    "local V1, V2, V3 = $num, $num, $num\nfor _ = 1, $int % 5 do V1, V2, V3 = V2, V3, V1 end $let[V1=num,V2=num]",
  },
}

scalar.gotos = {
  statements = {
    "do\nif $bool then goto V1 end\n$block\n::V1::\nend",
    "local V1 = 0\ndo\n::V2::\nV1 = V1 + 1\n$block[V1=int]\nif V1 < 3 and $bool then goto V2 end\nend $const[V1=int]",
    [[for V1 = 1, $int % 4 do
      for V2 = V1, 3 do
      if $bool then goto V3 end
      if $bool then goto V4 end
      $block[V1=int,V2=int]
      end
      $block
      ::V3::
      end
      ::V4::]],
    -- A loop with two entries.
    [[do
      local V1 = 0
      if $bool then goto V3 end
      ::V2::
      @num = $see[V1=int]
      ::V3::
      V1 = V1 + 1
      @int = &int + V1
      if V1 < 4 and $bool then goto V2 end
      end]],
  },
}

scalar.helpers = {
  setup = [[
    local function single(a)
    $body[a=num]
    end $const[single=fn]
    local function double(k, a)
    $pairbody[k=int,a=num]
    end $const[double=pair]
  ]],
  leaves = { fn = { "math.abs" } },
  forms = { num = { "&fn($num)", "(select(2, &pair($int, $num)))" }, int = { "(&pair($int, $num))" } },
  statements = { "@int, @num = &pair($int, $num)", "@num = math.max(&pair(&pair($int, $num)))", "@num = &fn($num)" },
}

scalar.captures = {
  setup = [[
    local count, gain, enabled = $int, $float, $bool
    OFFSET = $num
    $const[count=int,gain=float,enabled=bool,OFFSET=num]
  ]],
}

scalar.errors = {
  rare = true,
  forms = { int = { "($int // (&int % 9))", "($int % &int)", "(&num | 0)" }, num = { "math.fmod($num, &num)" } },
  statements = {
    "if &int % 11 == 3 then error('unlucky') end", "assert(&float == &float or $bool, 'unordered')",
    "local _ = 1 // (&int % 13)", "for _ = 1, 2, &int % 9 do\n$loop\nend",
  },
}

structured.optionals = {
  setup = [[
    local function some(a, fallback, scale)
    if fallback == nil then return end
    if a > 1 then return a * (scale or 2), fallback end
    return fallback
    end
  ]],
  entry = "local o1 = $opt $let[o1=opt]",
  leaves = { opt = { "nil", "($bool and $num)", "($bool and $num or nil)" } },
  forms = {
    opt = { "($opt or $opt)", "($opt and $num)", "(some($num, $opt))", "math.tointeger($num)", "$num" },
    num = { "($opt or $num)", "(some($num, $num, $opt) or 0)" },
    int = { "select('#', some($num, $opt))" },
    bool = { "($opt == nil)", "(not $opt)", "($opt == $opt)", "(type($opt) == 'number')", "($opt ~= false)" },
  },
  statements = {
    "@opt = $opt", "local V1\nif $bool then V1 = $num end $let[V1=opt]", "@opt, @opt = some($num, $opt)",
    "local V1 = $opt\nif V1 then\n$block[V1=num]\nelse\n$block\nend",
  },
}

structured.classes = {
  setup = [[
    local Vec = {}
    Vec.__index = Vec
    local function vec(a, b) return setmetatable({ x = a, y = b }, Vec) end
    function Vec.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
    function Vec.__mul(a, b)
    if type(a) == "number" then a, b = b, a end
    return vec(a.x * b, a.y * b)
    end
    function Vec.__unm(a) return vec(-a.x, -a.y) end
    function Vec.__eq(a, b) return a.x == b.x end
    function Vec.__lt(a, b) return a.y < b.y end
    function Vec.__le(a, b) return a.y <= b.y end
    function Vec.__call(a, t) return a.x + a.y * t end
    function Vec.__len() return 2 end
    function Vec:size() return self.x - self.y end
    function Vec:shift(d) self.x = self.x + d return self end
    local Heavy = setmetatable({}, Vec)
    for key, value in pairs(Vec) do if key:find("^__") then Heavy[key] = value end end
    Heavy.__index = Heavy
    function Heavy:size() return 2 * Vec.size(self) end
  ]],
  entry = "local p1, p2 = vec(x, m), vec(n, y) $let[p1=vec,p2=vec]",
  leaves = { vec = { "vec($num, $num)" } },
  forms = {
    vec = {
      "($vec + $vec)", "($vec * $num)", "($num * $vec)", "(- $vec)", "($bool and $vec or $vec)", "$vec:shift($num)",
      "setmetatable({ x = $num, y = $num }, Heavy)",
    },
    num = { "&vec.x", "$vec.y", "$vec:size()", "$vec($num)", "$vec[$bool and 'x' or 'y']", "(&vec.extra or $num)" },
    int = { "(# $vec)" },
    bool = {
      "($vec == $vec)", "($vec < $vec)", "($vec >= $vec)", "rawequal(&vec, &vec)", "(getmetatable(&vec) == Vec)",
    },
  },
  statements = {
    "@vec = $vec", "@vec = &vec", "local V1 = $vec $let[V1=vec]", "&vec.x = $num", "&vec.y = &vec.y + $num",
    "@vec, @vec = &vec, &vec", "&vec:shift($num)", "&vec.extra = $bool and $num or nil", "rawset(&vec, 'y', $num)",
    "for _ = 1, $int % 4 do\nlocal V1 = &vec\n@vec = V1 * $num + &vec\nV1.x = $num\nend",
    "local V1 = $bool and &vec or &vec\nV1.y = $num",
  },
}

structured.nests = {
  needs = "classes",
  entry = "local box1 = $box $let[box1=box]",
  leaves = { box = { "({ item = $vec })" } },
  forms = {
    box = { "({ item = &vec })", "($bool and $box or $box)", "(&box.owner or &box)" },
    vec = { "$box.item", "({ &vec, &vec, $vec })[$int % 3 + 1]" },
  },
  statements = {
    "&box.item = $vec", "&box.item.x = $num", "@box = $box", "local V1 = &box\nV1.owner = V1",
    "local V1 = { $vec, &vec, &vec }\nV1[$int % 3 + 1].y = $num\nfor _, V2 in ipairs(V1) do\n$loop[V2=vec]\nend",
  },
}

structured.lists = {
  setup = [[
    local function digest(list)
    local total = 0
    for i, item in ipairs(list) do total = total * 3 + item - i end
    return total
    end
    local function item(list, i) return list[i % #list + 1] end
  ]],
  entry = "local l1, l2 = { x, m, y }, { n, 2, 0.5, m } $let[l1=list,l2=list]",
  leaves = { list = { "({ $num, $num, $num })", "({ $int, $int, $int, $int })", "({ $float, $float })" } },
  forms = {
    list = { "($bool and $list or $list)" },
    num = { "$list[1]", "item($list, $int)", "(&list[$int % 6] or $num)", "digest($list)", "(&list[$num // 1] or 0)" },
    int = { "(# $list)", "rawlen(&list)" },
    bool = { "(&list == &list)", "(&list[$int % 5] == nil)" },
  },
  statements = {
    "@list = $list", "local V1 = $list $let[V1=list]", "&list[1] = $num",
    "local V1, V2 = &list, $num\nV1[$int % #V1 + 1] = V2",
    "local V1 = &list\nlocal V2 = $int % #V1 + 1\nV1[1], V1[V2] = V1[V2], V1[1]",
    "for V1, V2 in ipairs(&list) do\n$loop[V1=int,V2=num]\nend",
    "local V1 = {}\nfor V2 = 1, 5 do V1[V2] = $see[V2=int] end $let[V1=list]",
    "local V1 = { [0] = 0, 0, 0 }\nfor V2 = 1, $int % 6 do V1[V2 % 3] = V1[V2 % 3] + $num end\n@num = V1[0] - V1[2]",
    [[local V1 = &list
      for V2 = 2, #V1 do ]] .. assignable("V2") .. [[
      while V2 > 1 and V1[V2 - 1] > V1[V2] do V1[V2 - 1], V1[V2], V2 = V1[V2], V1[V2 - 1], V2 - 1 end
      end]],
  },
}

structured.growth = {
  needs = "lists",
  statements = {
    "local V1, V2 = &list, $num\nif #V1 < 7 then V1[#V1 + 1] = V2 end",
    "local V1, V2 = &list, $num\nif #V1 < 7 and &bool then table.insert(V1, V2) end",
    "local V1, V2 = &list, $num\nif #V1 < 7 then table.insert(V1, &int % #V1 + 1, V2) end",
    "local V1 = &list\nif #V1 > 1 then @num = table.remove(V1) end",
    "local V1 = &list\nif #V1 > 2 then @num = table.remove(V1, &int % #V1 + 1) end",
    "local V1 = { $num }\nfor V2 = 1, $int % 5 do V1[#V1 + 1] = $see[V2=int] end $let[V1=list]",
  },
}

structured.lookups = {
  setup = [[
    local WHOLE = { [0] = 5, -3, 8, 1 << 40, 0, 7, 7, -1 }
    local MIXED = { 1, 0.5, -2, 3.0, 1e10 }
    local SPARSE = { [-2] = 4, [1] = 0.25, [3] = false, [10] = 6, [1000] = -1 }
    local NESTED = { { 1, 2, 3 }, { 0.5, 1.5 }, { -1, 4, 9, 2.5 } }
    local RECORDS = { { w = 2, tag = "a" }, { w = 0.75, bias = 1, tag = "b" }, { w = -1, tag = "a" } }
    local ACTIONS = { math.abs, function(a) return a * 2 end, function(a) return a < 0 and 0 or a / 2 end }
    local SAMPLES, COUNTS = upload({ 0.5, -1.25, 3.0, 1e-3, 8.0 }), upload({ { 1, 2, 3 }, { -4, 5, 1 << 60 } })
  ]],
  forms = {
    int = {
      "WHOLE[$int & 7]", "WHOLE[WHOLE[$int % 8] % 8]", "(#NESTED[$int % 3 + 1])", "COUNTS[$int % 2 + 1][$int % 3 + 1]",
    },
    float = { "SAMPLES[$int % #SAMPLES + 1]" },
    num = {
      "MIXED[$int % #MIXED + 1]", "(MIXED[math.floor($num)] or $num)", "(SPARSE[$int % 14 - 3] or $num)",
      "(NESTED[$int % 3 + 1][$int % 4 + 1] or 0)", "RECORDS[$int % 3 + 1].w", "(RECORDS[$int % 3 + 1].bias or $num)",
      "ACTIONS[$int % 3 + 1]($num)",
    },
    bool = { "(RECORDS[$int % 3 + 1].tag == 'a')", "(SPARSE[$int % 5] == nil)" },
  },
  statements = {
    "for V1, V2 in ipairs(NESTED[$int % 3 + 1]) do\n$loop[V1=int,V2=num]\nend",
    "for V1, V2 in ipairs(SAMPLES) do\n$loop[V1=int,V2=float]\nend",
    "local V3 = 0\nfor V1, V2 in pairs(WHOLE) do V3 = V3 + V1 * V2 end $let[V3=int]",
  },
}

structured.closures = {
  setup = [[
    local function compose(f, g) return function(a) return f(g(a)) end end
    local function accumulator(total) return function(a) total = total + a return total end end
    local function countdown(k) return function() if k > 0 then k = k - 1 return k end end end
  ]],
  entry = "local g1 = accumulator($num) $const[g1=fn]",
  leaves = { fn = { "math.abs", "accumulator($num)" } },
  forms = {
    fn = { "compose($fn, $fn)", "($bool and $fn or $fn)", "(function(V1) return $see[V1=num] end)" },
    num = { "&fn($num)", "$fn($num)" },
  },
  statements = {
    "local function V1(V2)\n$body[V2=num]\nend $const[V1=fn]\n@num = V1($num)", "local V1 = $fn $const[V1=fn]",
    "local _ = &fn($num)", "for V1 in countdown($int % 4) do\n$loop[V1=int]\nend",
    -- Each round of a loop has its own variable.
    [[local V1 = {}
      for V2 = 1, 3 do ]] .. assignable("V2") .. [[V1[V2] = function(V3) V2 = V2 + 1 return V2 * V3 end end
      @num = V1[$int % 3 + 1]($num) + V1[2]($num)]],
  },
}

structured.varargs = {
  setup = [[
    local function sum(...)
    local total = 0
    for i = 1, select("#", ...) do total = total + (select(i, ...) or 1) end
    return total
    end
    local function rotate(first, ...) local all = { ... } all[#all + 1] = first return table.unpack(all) end
    local function fold(first, second, ...) if second == nil then return first end return fold(first - second, ...) end
  ]],
  forms = {
    num = {
      "sum($num, nil, $num)", "sum(rotate($num, $num, $num))", "fold($num, rotate($num, $num))", "sum()",
      "(select(-1, rotate($num, $num)))", "(select($int % 3 + 1, $num, $num, $num))",
    },
    int = { "table.pack($num, nil, rotate($num, $num)).n" },
  },
  statements = { "@num, @num = rotate($num, $num, $num)" },
}

structured.recursion = {
  setup = [[
    local function linear(k, a)
    if k <= 0 then return a end
    return $see[k=int,a=num] - linear(k - 1, $see[k=int,a=num])
    end
    local function tail(k, a)
    if k <= 0 then return a end
    return tail(k - 1, $see[k=int,a=num])
    end
    local function tree(k, a)
    if k < 2 then return $see[k=int,a=num] end
    return tree(k - 1, a + 1) - tree(k - 2, $see[k=int,a=num])
    end
    local odd
    local function even(k, a) return k <= 0 and a or odd(k - 1, a * 2) + 1 end
    function odd(k, a) return k <= 0 and -a or even(k - 1, $see[k=int,a=num]) end
    $const[linear=rec,tail=rec,tree=rec,even=rec]
  ]],
  forms = { num = { "&rec($int % 6, $num)", "&rec(3, $num)" } },
  statements = {
    [[local function V1(V2)
      if V2 <= 0 then return end
      @num = $see[V2=int]
      V1(V2 - 1)
      @int = &int * 3 + V2
      end
      V1($int % 4)]],
  },
}

structured.strings = {
  setup = "local WEIGHTS = { low = 1, mid = 2.5, high = -4 }",
  entry = "local s1 = $str $let[s1=str]",
  leaves = { str = { "('low')", "('mid')", "('high')", "('hi' .. 'gh')", "('%s'):format('mid')" } },
  forms = {
    str = { "($bool and $str or $str)" },
    num = { "WEIGHTS[$str]" },
    int = { "(# $str)", "('lookup'):byte(3)" },
    bool = { "($str == $str)", "($str ~= 'mid')", "(math.type($num) == math.type($num))" },
  },
  statements = { "@str = $str" },
}

structured.scratch = {
  setup = "local spare, state = 0, { last = 0 }",
  entry = "spare, TEMPORARY, state.last = $num, $int, $float $let[spare=num,TEMPORARY=int,state.last=float]",
}

-- LuaJIT ----------------------------------------------------------------------------------------

-- There an int is a number that is whole unless it has overflowed, and the kind `wide` is a 64-bit cdata.
local IN_LUAJIT = {
  { "0x9E3779B97F4A7C15", "4503599627370495" }, { "math%.mininteger", "(-2147483648)" },
  { "math%.maxinteger", "4503599627370497" }, { "math%.tointeger", "whole" },
  -- `%` can give anything for a large number, and a loop whose step is 0 never ends.
  { "([$&]int) %% ([%d#])", "bit.tobit(%1) %% %2" }, { "= $num %% 3,", "= math.fmod($num, 3)," },
  { "i %% #list", "bit.tobit(i) %% #list" }, { "1, 2, (%S+ %% 9)", "1, %1 > 0 and 2 or {}" },
  { "([$&]?%w+) & (%w+)", "bit.band(%1, %2)" }, { "([$&]%w+) | (%w+)", "bit.bor(%1, %2)" },
  { "(%w+) >> (%w+)", "bit.rshift(%1, %2)" }, { "1 << (%d+)", "2 ^ %1" },
  -- The interpreter squares with C's pow, which may round differently from the product that its JIT and gpufunc use.
  { "%$num %^ 2", "(bit.tobit($num) %% 65536) ^ 2" },
}

local function adapt(part)
  for key, value in pairs(part) do
    if type(value) == "table" then adapt(value) end
    for _, rule in ipairs(type(value) == "string" and IN_LUAJIT or {}) do
      part[key] = part[key]:gsub(rule[1], rule[2])
    end
  end
end

if jit then
  adapt({ scalar, structured })
  scalar.core.setup = "local function whole(a) return a % 1 == 0 and a or nil end"
  for _, divisor in ipairs({ "$int", "7", "65536" }) do
    table.insert(scalar.core.forms.int, "($int % " .. divisor .. ")")
  end

  scalar.bits = {
    forms = {
      int = {
        "bit.band($int, $int)", "bit.bor($int, $int, $int)", "bit.bxor($int, $num)", "bit.bnot($int)",
        "bit.lshift($int, $int)", "bit.rshift($int, $int)", "bit.arshift($int, 7)", "bit.rol($int, $int)",
        "bit.ror($int, 5)", "bit.bswap($int)", "(bit.band($int, 0xFFFF) * bit.band($int, 0xFFFFF))",
        "(bit.tobit($int) * bit.tobit($int))", "(bit.tobit($int) % 4294967296)", "bit.tobit($num)",
      },
    },
  }

  scalar.cdata = {
    entry = "local w1 = $wide $let[w1=wide]",
    leaves = { wide = { "3LL", "(-7LL)", "0x9E3779B97F4A7C15ULL", "(1LL * bit.tobit($int))" } },
    forms = {
      wide = {
        "($wide + $wide)", "($wide * $wide)", "($wide - bit.band($int, 255))", "($wide / $wide)", "($wide % 1000)",
        "(- $wide)", "bit.bxor($wide, $wide)", "bit.rshift($wide, $int)", "bit.rol($wide, 13)",
        "($bool and $wide or $wide)",
      },
      int = { "tonumber($wide)", "bit.tobit($wide)" },
      bool = { "($wide < $wide)", "($wide == $wide)", "($wide % 3 == 1)", "(bit.band($int, 255) <= $wide)" },
    },
    statements = { "@wide = $wide", "@int = tonumber(&wide % 1000003)" },
  }
end

return { scalar = scalar, structured = structured }
