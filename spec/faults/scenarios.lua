-- Short scripts that between them use every part of gpufunc. Each runs in a new state, so it has no
-- upvalues. Faults are injected within `step`, which repeats a step that failed: so each step must
-- be safe to repeat, and those after it show that the failure spoiled nothing.
-- `expect` compares arrays, or nests of them, with what they should hold.
local scenarios = {}

function scenarios.arrays(gpu, step, expect)
  local x, y, z
  step(function() x = gpu.array({ { 1, 2 }, { 3, 4.5 } }) end)
  step(function() y = x:transpose():reshape(4) end)
  step(function() z = gpu.concat({ y, y:slice(1, 1, 2) }) end)
  step(function() x[1][2] = 7 end)
  step(function() expect({ { { 1, 7 }, { 3, 4.5 } }, { 1, 3, 2, 4.5, 1, 3 } }, { x, z }) end)
  step(function() expect({ 1, 3, 2, 4.5 }, gpu.frombytes(y:tobytes(), 4):to(x.device)) end)
  step(function() expect({ { 3, 4.5 }, { 1, 7 } }, gpu.stack({ select(2, x:unbind(1)), x[1] })) end)
  step(function() assert(tostring(x):find("4.5", 1, true) or x.size == 0) end)
end

function scenarios.fusion(gpu, step, expect)
  local x, y, z
  step(function() x = gpu.arange(1, 4) end)
  step(function() y = x * 2 + 1 end)
  step(function() z = gpu.where(y:gt(4), y, 0):roll(1) end)
  step(function() x:slice(1, 1, 2):fill(9) end)
  step(function() y:slice(1, 3, 4):assign(x:slice(1, 2, 3)) end)
  step(function() expect({ { 9, 9, 3, 4 }, { 3, 5, 9, 3 }, { 9, 0, 5, 7 } }, { x, y, z }) end)
end

function scenarios.loops(gpu, step, expect)
  local a, b, field, four
  step(function() a, b = gpu.array({ 0 }), gpu.array({ 1 }) end)
  for _ = 1, 2 do
    step(function()
      local p, q = a, b
      for _ = 1, 30 do
        p, q = q + 0, (p + q) & 1023
      end
      a, b = p, q
    end)
  end
  step(function() expect({ 1548008755920 & 1023 }, a) end) -- the 60th Fibonacci number
  step(function() field = gpu.ones(4096) end)
  step(function() four = field:slice(1, 1, 4) * 2 end)
  step(function() field:slice(1, 1, 2):fill(0) end)
  step(function() expect({ 2, 2, 2, 2 }, four) end)
end

function scenarios.functions(gpu, step, expect)
  local squares, x, f, record = { 1, 4, 9, 16, 25 }, nil, nil, nil
  local function factorial(n) return n <= 1 and 1 or n * factorial(n - 1) end
  step(function() x = gpu.array({ 1, 3, 5 }) end)
  step(function() f = gpu.func(function(n) return { a = squares[n], b = factorial(n) + x[1] } end) end)
  step(function() record = f(x) end)
  step(function() gpu.apply(function(r, n) r.a = r.b - n end, record, x) end)
  step(function() expect({ a = { 1, 4, 116 }, b = { 2, 7, 121 } }, record) end)
end

function scenarios.programs(gpu, step, expect)
  local x, y, sums, halve
  step(function() x = gpu.array({ 1024.0, 2048.0 }):eval() end)
  step(function()
    halve = gpu.compile(function(v, is_sorted)
      local list = {}
      if is_sorted then v = v:sort() end
      for i = 1, 10 do
        v = v:map(function(a) return a / 2 end)
        list[i] = v:sum()
      end
      return v, list
    end)
  end)
  step(function() y, sums = halve(x) end)
  step(function() expect({ { 1, 2 }, 3 }, { y, sums[10] }) end)
  step(function() -- A finalizer that repeats this step may find the profile running.
    local ok, report, result = pcall(gpu.profile, halve, x, true)
    if not ok and not report:find("inside gpu.profile") then error(report, 0) end
    y = tostring(report) and result or y
  end)
  step(function() expect({ 1, 2 }, y) end)
end

function scenarios.strings(gpu, step, expect)
  local x, f
  step(function() x = gpu.array({ 1, 3, 5 }) end)
  step(function() f = gpu.func("a", "a * k + #('ab'):rep(2)", { env = { k = 2 }, name = "f" }) end)
  step(function() expect({ { 6, 10, 14 }, { 2, 4, 6 } }, { f(x), x:map("x + 1") }) end)
  step(function() assert(#f:source(x) > 0) end)
end

function scenarios.errors(gpu, step, expect)
  local x, y, z
  local function raises(part, ...)
    local ok, message = pcall(...)
    assert(not ok, "nothing was raised")
    if not message:find(part) then error(message, 0) end
  end
  -- A write's error is raised once, and a finalizer that repeats the step may be the one to meet it.
  local function read_raises_once(array)
    local raised = false
    step(function()
      local ok, message = pcall(array.totable, array)
      if not ok and not message:find("element 2") then error(message, 0) end
      raised = raised or not ok
    end)
    step(function() assert(raised, "nothing was raised") end)
  end
  step(function() x = gpu.array({ 1, 0, 2 }) end)
  step(function() y = x:map(function(n) return 6 // n end) end)
  step(function() z = y + 1 end)
  step(function() raises("element 2", z.totable, z) end)
  step(function() raises("cannot translate", x.map, x, function(n) return os.time() + n end) end)
  step(function() expect({ 2, 1, 3 }, x + 1) end)
  step(function() x:assign(y) end)
  read_raises_once(x)
  step(function() z = gpu.array({ 3, 3, 3 }) end)
  step(function() z:assign(6 // x) end)
  read_raises_once(z)
  step(function() expect({ { 1, 0, 2 }, { 6, 3, 3 } }, { x, z }) end)
end

function scenarios.numbers(gpu, step, expect)
  local z, drawn
  step(function() z = gpu.array({ gpu.complex(1, 2) }) end)
  step(function() expect({ 4 }, gpu.imag(z * z)) end)
  step(function() drawn = gpu.randint(7, 7, 2) end)
  step(function() expect({ { n = 7 }, { n = 7 } }, gpu.rows({ n = drawn })) end)
end

function scenarios.reductions(gpu, step, expect)
  local x
  step(function() x = gpu.array({ { 1, 2 }, { 3, 4 } }) + 0 end)
  step(function() expect({ 10, { 2, 3 }, 4 }, { x:sum(), x:mean(1), x:argmax() }) end)
  step(function() expect({ { 1, 3 }, { 3, 7 } }, x:cumsum(2)) end)
  step(function() expect(24, x:reduce(function(a, b) return a * b end, 1)) end)
end

function scenarios.selections(gpu, step, expect)
  local x
  step(function() x = gpu.array({ 3, 1, 3 }) end)
  step(function() expect({ 3, 3, 3 }, x:take(x)) end)
  step(function() expect({ 3, 3 }, x:compress(x:gt(1))) end)
  step(function() expect({ 1, 0, 2 }, x:bincount(3)) end)
end

function scenarios.kernels(gpu, step, expect)
  local x, out, kernel
  step(function() x, out = gpu.array({ 1, 2, 3 }), gpu.array({ 0, 0, 0 }) end)
  step(function() kernel = gpu.kernel(function(i, from, to) to[4 - i] = from[i] end) end)
  step(function() kernel:launch(3, x + 1, out) end)
  step(function() expect({ 4, 3, 2 }, out) end)
end

function scenarios.stencils(gpu, step, expect)
  local grid, g, moved = require("gpufunc.grid"), nil, nil
  local function sides(at) return at(-1) + at(1) end
  step(function() expect({ 5, 4, 3 }, gpu.array({ 1, 2, 3 }):stencil(sides, { boundary = "periodic" })) end)
  step(function()
    g = grid.new({ 2 }, { ghost = 1, periodic = { true } })
    g:add("f", { dtype = "f64", fill = 0 })
  end)
  step(function() g:run(gpu.kernel(function(i, f) f[i] = i end), g:field("f")) end)
  step(function() g:sync("f") end)
  step(function() moved = gpu.adapt({ g, g }, { float = "f32" }) end)
  step(function() expect({ 3, 2, 3, 2 }, moved[2]:field("f")) end)
end

function scenarios.gradients(gpu, step, expect)
  local x, f
  step(function() x, f = gpu.array({ 1.0, 2.0 }), gpu.func("a, b", "a * a * b") end)
  step(function() expect({ 6, 12 }, f:grad()(x, 3.0)) end)
  step(function() expect({ { 6, 24 }, 9 }, { f:vjp(x, x, 3.0) }) end)
end

function scenarios.files(gpu, step, expect)
  local x, path = gpu.array({ { 1, 2 }, { 3, 4.5 } }), os.getenv("TRIAL_FILE")
  step(function() gpu.save(path, x) end)
  step(function() expect({ { 1, 2 }, { 3, 4.5 } }, gpu.load(path)) end)
  step(function() gpu.save(path .. ".npz", { x, a = { b = x } }) end)
  step(function() expect({ { 1, 2 }, { 3, 4.5 } }, gpu.load(path .. ".npz").a.b) end)
  step(function() gpu.save(path .. ".png", x) end)
  step(function() expect({ { 255, 255 }, { 255, 255 } }, gpu.load(path .. ".png")) end)
  step(function() gpu.savetxt(path, x) end)
  step(function() expect({ { 1, 2 }, { 3, 4.5 } }, gpu.loadtxt(path)) end)
  step(function() expect({ { 1, 2 }, { 3, 4.5 } }, gpu.fromdlpack(x:todlpack())) end)
end

return scenarios
