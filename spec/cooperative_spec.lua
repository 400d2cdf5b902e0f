local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local list, same, raises = helpers.list, helpers.same, helpers.raises

local DIRECT, IN_ROUNDS = { cpu = "map loops", gpu = "cooperative" }, { cpu = "map loops", gpu = "cooperative rounds" }
-- LuaJIT checks that a double is whole before it is an index or an i64, and a check may fail before a barrier.
local DIRECT_WITH_INTEGERS = jit and IN_ROUNDS or DIRECT

---The oracle: runs a one-dimensional launch in the interpreter, with a coroutine for each call and tables for arrays.
local function interpret(fn, threads, count, ...)
  local real, operands, block, thread, shared, made, values = {}, { ... }, 0, 0, {}, {}, {}
  local function fold(combine, is_running)
    return function(value)
      values[thread] = value
      coroutine.yield()
      local total = values[1]
      for i = 2, is_running and thread or threads do total = combine(total, values[i]) end
      coroutine.yield()
      return total
    end
  end
  local function add(a, b) return a + b end
  local stand_ins = {
    thread = function() return thread end,
    block = function() return block end,
    barrier = coroutine.yield,
    shared = function(length, dtype)
      made[thread] = (made[thread] or 0) + 1
      shared[made[thread]] = shared[made[thread]] or list(length, function() return dtype == "i64" and 0 or 0.0 end)
      return shared[made[thread]]
    end,
    atomic_add = function(array, i, value) array[i] = array[i] + value end,
    block_sum = fold(add), block_cumsum = fold(add, true), block_min = fold(math.min), block_max = fold(math.max),
  }
  for name, stand_in in pairs(stand_ins) do real[name], gpu[name] = gpu[name], stand_in end
  local _ <close> = setmetatable({}, { __close = function() for name, own in pairs(real) do gpu[name] = own end end })
  for b = 1, count // threads do
    block, shared, made = b, {}, {}
    local calls = list(threads, function() return coroutine.create(fn) end)
    while coroutine.status(calls[1]) ~= "dead" do
      for t, call in ipairs(calls) do
        thread = t
        assert(coroutine.resume(call, (b - 1) * threads + t, table.unpack(operands)))
      end
    end
  end
end

---Launches `fn(i, x, out)` over three blocks, and compares `out` with the interpreter's.
local function agrees(fn, threads, schedule, value_at)
  local count = 3 * threads
  local x = list(count, value_at or function(i) return i * 7919 % 101 - 50 end)
  local expected = list(count, function(i) return x[i] * 0 end)
  local input, out = gpu.array(x), gpu.array(expected)
  interpret(fn, threads, count, x, expected)
  helpers.takes(schedule, function() gpu.kernel(fn, { block = { threads } }):launch(count, input, out) end)
  same(expected, out)
end

local function launch(source, threads, count, ...)
  local fn = helpers.chunk("local gpu = ...; return " .. source, gpu)
  gpu.kernel(fn, { block = threads }):launch(count, ...)
end

describe("a cooperative kernel", function()
  helpers.each_device(function(device)
    it("knows its place in its block, and its block's in the launch #schedule", function()
      local out = gpu.zeros({ 4, 9, 10, 6 }, "i64")
      gpu.kernel(function(i, j, k)
        local places = { gpu.thread() }
        places[4], places[5], places[6] = gpu.block()
        for n, place in ipairs(places) do out[i][j][k][n] = place end
      end, { block = { 2, 3, 5 } }):launch({ 4, 9, 10 })
      same(list(4, function(i) return list(9, function(j) return list(10, function(k)
        return { (i - 1) % 2 + 1, (j - 1) % 3 + 1, (k - 1) % 5 + 1, (i + 1) // 2, (j + 2) // 3, (k + 4) // 5 }
      end) end) end), out)
    end)

    it("passes values through shared memory, with barriers in a loop #schedule", function()
      for _, threads in ipairs({ 1, 7, 64 }) do
        agrees(function(i, x, out)
          local t, ring, carried = gpu.thread(), gpu.shared(threads, "i64"), x[i]
          for step = 1, #x // 2 do
            ring[t] = ring[t] + carried
            gpu.barrier()
            carried = ring[(t + step) % threads + 1] % 1000
            gpu.barrier()
          end
          out[i] = carried + gpu.block()
        end, threads, DIRECT_WITH_INTEGERS)
      end
    end)

    it("takes barriers under branches and in loops that data decides for the whole block #schedule", function()
      agrees(function(i, x, out)
        local value, rounds = math.abs(x[i]) + gpu.block(), 0
        while gpu.block_max(value) > 1 do
          if gpu.block_sum(value) % 2 == 0 then gpu.barrier() else rounds = rounds + 100 end
          value, rounds = value // 2, rounds + 1
        end
        out[i] = rounds
      end, 48, IN_ROUNDS)
    end)

    it("keeps helpers, classes, recursion and a call's own tables across barriers #schedule", function()
      local Tile = {}
      Tile.__index = Tile
      function Tile.new(length) return setmetatable({ cells = gpu.shared(length, "i64") }, Tile) end
      function Tile:exchange(value, from)
        self.cells[gpu.thread()] = value
        gpu.barrier()
        value = self.cells[from]
        gpu.barrier()
        return value
      end
      local function descend(tile, value, depth)
        if depth == 0 then return value end
        return depth + descend(tile, tile:exchange(value, gpu.thread() % 8 + 1), depth - 1)
      end
      agrees(function(i, x, out)
        local tile, own = Tile.new(8), {}
        for k = 1, 6 do own[(x[i] + k) % 6 + 1] = k * i end
        out[i] = descend(tile, x[i], gpu.block() + 2) + own[tile:exchange(i, 9 - gpu.thread()) % 6 + 1]
      end, 8, IN_ROUNDS)
    end)

    it("gets new zeros from every call of gpu.shared, in a loop too #schedule", function()
      agrees(function(i, x, out)
        local pair, total = {}, 0
        for n = 1, 2 do pair[n] = gpu.shared(40, "i64") end
        for step = 1, 20 do
          local counts = gpu.shared(1000, "i64")
          gpu.atomic_add(counts, (x[i] + step) % 3 + 1, step)
          gpu.atomic_add(pair[1], 2, 1)
          gpu.barrier()
          total = total + counts[2]
        end
        gpu.barrier()
        out[i] = total + 1000 * pair[1][2] + pair[2][2]
      end, 40, DIRECT_WITH_INTEGERS)
    end)

    it("folds integers and floats over blocks of any size #schedule", function()
      for _, threads in ipairs({ 1, 2, 33, 256 }) do
        local function folds(i, x, out)
          out[i] = gpu.block_sum(x[i]) + 3 * gpu.block_cumsum(x[i]) + 5 * gpu.block_min(x[i]) + 7 * gpu.block_max(x[i])
        end
        agrees(folds, threads, DIRECT)
        agrees(folds, threads, DIRECT, function(i) return i * 7919 % 101 / 4 end)
      end
    end)

    it("gives a fold an integer result only if all its values are integers #schedule #integers", function()
      agrees(function(i, x, out)
        local total = gpu.block_cumsum(i % 10 == 0 and 0.5 or x[i] + (1 << 55))
        out[i] = math.type(total) == "integer" and total or -1
      end, 8, DIRECT)
    end)

    it("folds in the precision of the call, and passes NaN on", function()
      local x, out = gpu.array({ 1, 2 ^ -30, 3, 0 / 0 }, "f32"), gpu.zeros({ 4, 2 }, "f32")
      local kernel = gpu.kernel(function(i) out[i][1], out[i][2] = gpu.block_sum(x[i]) - 1, gpu.block_max(x[i]) end,
        { block = 2 })
      kernel:launch(4)
      same({ { 0.0, 1.0 }, { 0.0, 1.0 }, { 0 / 0, 0 / 0 }, { 0 / 0, 0 / 0 } }, out)
    end)

    it("has shared arrays of every dtype and of several axes", function()
      for _, dtype in ipairs({ "bool", "u8", "i16", "f16", "f32", "c128" }) do
        local x = (gpu.arange(1, 24):reshape({ 4, 6 }) % 5):astype(dtype):eval()
        local out = gpu.zeros({ 6, 4 }, dtype)
        gpu.kernel(function(i, j)
          local tile, y, z = gpu.shared({ 2, #x.shape + 1 }, x.dtype), gpu.thread()
          tile[y][z] = x[i][j]
          gpu.barrier()
          out[j - z + 4 - z][i] = tile:get(y, #tile[1] + 1 - z)
        end, { block = { 2, 3 } }):launch({ 4, 6 })
        same(x:transpose():totable(), out, dtype)
      end
    end)

    it("has every atomic on shared memory #schedule", function()
      for _, dtype in ipairs({ "i32", "u32", "i64", "u64", "f32", "f64" }) do
        local out = gpu.zeros({ 2, 5 }, dtype)
        gpu.kernel(function(i)
          local t, s = gpu.thread(), gpu.shared(5, dtype)
          if t == 1 then s[2] = 1000 end
          gpu.barrier()
          gpu.atomic_add(s, 1, i)
          gpu.atomic_min(s, 2, i)
          gpu.atomic_max(s, 3, i)
          if gpu.atomic_cas(s, 4, 0, 7) == 0 then gpu.atomic_add(s, 5, 1) end
          gpu.barrier()
          if t <= 5 then out[gpu.block()][t] = s[t] end
        end, { block = 50 }):launch(100)
        same({ { 1275, 1, 50, 7, 1 }, { 3775, 51, 100, 7, 1 } }, out:astype("i64"), dtype)
      end
    end)

    it("draws the numbers of a plain kernel, and takes launch_from and launch_at", function()
      local function drawn(options)
        local out = gpu.zeros({ 4, 6 })
        gpu.seed(5)
        gpu.kernel(function(i, j) out[i + 1][j + 1] = math.random() end, options):launch_from(0, { 4, 6 })
        return out:totable()
      end
      same(drawn(), drawn({ block = { 2, 2 } }))
      local out = gpu.zeros(5, "i64")
      gpu.kernel(function(i) out[i] = gpu.block_sum(i) end, { block = 2 }):launch_at(gpu.array({ 5, 1, 2, 3 }))
      same({ 6, 5, 5, 0, 6 }, out)
    end)

    it("compiles once for all sizes, and again for another block", function()
      local function total(i, out) out[i] = gpu.block_sum(i) end
      assert.is_true(helpers.compiles(function()
        for blocks = 2, 5 do gpu.kernel(total, { block = 4 }):launch(4 * blocks, gpu.array(list(40, math.abs))) end
      end) <= 1)
      local out = gpu.zeros(4, "i64")
      gpu.kernel(total, { block = 2 }):launch(4, out)
      same({ 3, 3, 7, 7 }, out)
    end)

    it("multiplies matrices in tiles, with no check left on the device #schedule", function()
      local a = gpu.randint(-3, 3, { 128, 24 }):astype("f32"):eval()
      local b = gpu.randint(-3, 3, { 24, 256 }):astype("f32"):eval()
      local product = assert(loadfile(helpers.root .. "/examples/tiled_product.lua"))("examples.tiled_product")
      local expected = (a:reshape({ 128, 24, 1 }):to("cpu") * b:to("cpu")):sum(2):totable()
      helpers.takes(DIRECT, function() same(expected, product(a, b)) end)
    end)

    it("gives the same under gpu.compile, strict or not", function()
      local centre = gpu.kernel(function(i, x) x[i] = x[i] - gpu.block_min(x[i]) end, { block = 4 })
      local function steps(x)
        for _ = 1, 3 do
          x = (x * 2 + 1):eval()
          centre:launch(#x, x)
        end
        gpu.kernel(function(i) x[i] = gpu.block_cumsum(x[i]) end, { block = { 2 } }):launch(#x)
        return x
      end
      for _, strict in ipairs({ false, true }) do
        same({ 0, 8, 16, 40, 0, 8, 16, 40 }, gpu.compile(steps, { strict = strict })(gpu.arange(1, 8)))
      end
    end)

    it("is differentiated by gpu.grad", function()
      local spread = gpu.kernel(function(i, x, out) out[i] = x[i] * gpu.block_sum(x[i]) end, { block = 3 })
      local function squares_of_sums(x)
        local out = gpu.zeros(#x)
        spread:launch(#x, x, out)
        return out:sum()
      end
      same({ 12.0, 12.0, 12.0, 30.0, 30.0, 30.0 }, gpu.grad(squares_of_sums)(gpu.array({ 1.0, 2, 3, 4, 5, 6 })))
    end)

    it("raises at a barrier that its block does not reach together #schedule", function()
      for _, body in ipairs({
        "if gpu.thread() == 1 then\ngpu.barrier() end",
        "if i == 70 then return end\ngpu.barrier()",
        "for _ = 1, i % 3 do\ngpu.barrier() end",
        "local function wait()\ngpu.barrier() end if i > 100 then wait() else wait() end",
        "if i % 2 == 0 then\nout[i] = gpu.block_sum(i) end",
      }) do
        raises(function() launch("function(i, out) " .. body .. " out[i] = 1 end", 64, 128, gpu.zeros(128)) end,
          "chunk:2:", "did not all reach this barrier together", "at block ")
      end
    end)

    it("ends a block at the barrier after one of its calls has failed, and no other block #schedule", function()
      local out = gpu.zeros(192, "i64")
      raises(function()
        launch([[function(i, out, keys)
          local flag = gpu.shared(1, "i32")
          if gpu.thread() == 3 then flag[keys[gpu.block()] ] = 1 end
          repeat gpu.barrier() until flag[1] == 1
          out[i] = 1
        end]], 64, 192, out, gpu.array({ 1, 2, 1 }))
      end, ":3:", "index out of range", "at block 2")
      same(list(192, function(i) return (i <= 64 or i > 128) and 1 or 0 end), out)
      raises(function() launch("function(i, out) assert(i ~= 9, 'nine') out[i] = gpu.block_sum(i) end", 8, 16, out) end,
        "nine")
    end)

    it("stops at max_trips, and when a hook interrupts it", function()
      local function spin(i, out)
        while gpu.block_sum(out[i]) == 0 do end
        out[i] = 2
      end
      raises(function() gpu.kernel(spin, { block = 32, max_trips = 500 }):launch(64, gpu.zeros(64)) end, "max_trips")
      if device:find("^opencl") then return end
      local out = gpu.zeros(64):eval()
      debug.sethook(function() if debug.getinfo(2, "S").source == "=gpufunc" then error("enough") end end, "", 100)
      local _, why = pcall(function()
        gpu.kernel(spin, { block = 32 }):launch(64, out)
        gpu.synchronize()
      end)
      debug.sethook()
      assert.matches("enough", why)
      pcall(gpu.synchronize)
    end)

    it("names what is wrong with a block, a launch or a shared array", function()
      local out = gpu.zeros(4096)
      for _, case in ipairs({
        { "out[i] = 1", 2048, 4096, "too large: the limit is 1024 calls" },
        { "out[i] = 1", 48, 100, "{100} is not a multiple of the block's, {48}" },
        { "out[i] = 1", { 2, 2 }, 4, "needs a launch of as many axes" },
        { "out[i] = 1", 0, 4, "a block has 1 to 1024 calls" },
        { "out[i] = 1", "wide", 4, "the option 'block'" },
        { "out[i] = gpu.shared({ 1 << 40, 1 << 40 })[1][1]", 4, 4, "49152 bytes of shared memory" },
        { "out[i] = gpu.shared(4000)[i] + gpu.shared(4000)[i]", 4, 4, "needs 64000 bytes of shared memory" },
        { "out[i] = gpu.shared(i)[1]", 4, 4, "a shape that differs between calls" },
        { "out[i] = gpu.shared(-1)[1]", 4, 4, "a count or a list of counts" },
        { "out[i] = gpu.shared(4, 'f31')[1]", 4, 4, "this dtype" },
        { "out[i] = gpu.shared({ 2, 2 })[1][i]", 4, 4, "index out of range" },
        { "out[i] = gpu.block_sum({})", 4, 4, "number expected" },
        { "print(i)", 4, 4, "a call to print in a cooperative kernel" },
        { "gpu.barrier()", nil, 4, "gpu.barrier outside a cooperative kernel" },
      }) do
        raises(function() launch("function(i, out) " .. case[1] .. " end", case[2], case[3], out) end, case[4])
      end
      raises(gpu.thread, "works only inside a kernel")
      raises(function() gpu.func("x", { block = 4 }) end, "block")
    end)
  end)
end)
