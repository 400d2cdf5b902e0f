-- Gradients under gpu.compile are kernels, and agree with the tape, which central differences check.
local compiled = require("spec.support.compiled")
local gpu = require("gpufunc")
local gradients = require("spec.support.gradients")
local helpers = require("spec.support.helpers")
local optim = require("gpufunc.optim")
local smooth_program = require("spec.support.smooth_programs").program
local training = require("bench.training")

local arrays, is_one_kernel = compiled.arrays, compiled.is_one_kernel

local first, last = (os.getenv("GPUFUNC_TEST_SEEDS") or helpers.thorough and "1-100" or "1-6"):match("(%d+)-(%d+)")

local function network(round)
  local x, shares, w1, b1, w2, b2 = arrays({ 9, 13 }, { 9, 3 }, { 13, 7 }, { 7 }, { 7, 3 }, { 3 })(round)
  return { { weights = (w1 - 1):eval(), bias = (b1 - 1):eval() }, { weights = w2, bias = b2 } }, x, shares
end

helpers.each_device(function()
  describe("a compiled gradient is one kernel", function()
    it("through a loop over stencils, whose trips may change #schedule", function()
      is_one_kernel(gpu.value_and_grad(training.wave), function(round)
        return arrays({ 12, 10 }, { 12, 10 }, 7 + 6 * round)(round)
      end, { rounds = 3 })
    end)

    it("through checkpoints in a loop", function()
      is_one_kernel(gpu.grad(training.checkpointed_wave, 2), arrays({ 12, 10 }, { 12, 10 }, 50, 12))
    end)

    it("together with an optimiser's step #schedule", function()
      local optimisers = { optim.adam({ rate = 0.1 }), optim.adam({ rate = 0.1 }) }
      local function step(adam, layers, x, shares)
        local loss, slopes = gpu.value_and_grad(training.cross_entropy)(layers, x, shares)
        adam:step(layers, slopes)
        return loss
      end
      local fast, plain, same = gpu.compile(step), { network(1) }, { network(1) }
      for _ = 1, 4 do
        local expected, actual = step(optimisers[1], table.unpack(plain)), nil
        local schedules = helpers.schedules(function() actual = fast(optimisers[2], table.unpack(same)) end)
        assert.same({ 1, 1 }, { #schedules, compiled.count_programs(schedules) })
        helpers.close({ expected, gradients.as_tables(plain[1]) }, { actual, gradients.as_tables(same[1]) }, 1e-9, 1)
      end
    end)

    it("through a loop whose length follows an outer counter", function()
      is_one_kernel(gpu.grad(function(start)
        local a = start:copy()
        for k = 1, #a - 1 do
          for i = k + 1, #a do a[{ i, { k } }] = a[{ i, { k } }] - 0.1 * a:get(i, k) * a[{ k, { k } }] end
        end
        return (a * a):sum()
      end), arrays({ 12, 12 }))
    end)

    it("of a function of numbers alone", function()
      is_one_kernel(gpu.grad(function(a)
        local sum = 0.0
        for i = 1, 50 do sum = math.sin(sum + a * i) end
        return sum
      end), function(round) return 0.3 * round end)
    end)

    it("inside another gradient", function()
      is_one_kernel(function(speed, start, direction)
        return gpu.grad(function(at) return (gpu.grad(training.wave)(at, start, 10) * direction):sum() end)(speed)
      end, arrays({ 6, 5 }, { 6, 5 }, { 6, 5 }))
    end)

    it("through branches, numbers and writes", function()
      is_one_kernel(gpu.grad(function(p)
        local u, scale = p.u:copy(), p.scale
        for i = 2, 20 do
          if u[i] > 1 then scale = math.sin(scale * u[i - 1]) else u[{ { i, i + 2 } }] = u[{ { 1, 3 } }] * scale end
        end
        return math.sqrt((u * u):sum()) * gpu.detach(scale) + scale
      end), function(round) return { u = arrays({ 24 })(round), scale = 0.3 * round } end)
    end)
  end)

  describe("a compiled gradient", function()
    it("takes the tape for what it cannot compile", function()
      local function grow(x)
        while x:sum() < 100 do x = x * 1.3 + gpu.tanh(x) end
        return x:prod()
      end
      gradients.check(grow, gpu.array({ 0.3, 0.9 }), "a while loop", gpu.compile(gpu.value_and_grad(grow)))
    end)

    it("raises the plain call's error", function()
      compiled.agrees(gpu.grad(function(x, i) return x[i] * x:sum() end), arrays({ 3 }, 4))
    end)

    it("keeps only the states at checkpoints, and those of one stretch", function()
      local script = [[
        local gpu, training = require("gpufunc"), require("bench.training")
        gpu.device(%q)
        local field = gpu.rand({ 64, 64 }, "f64"):eval()
        gpu.compile(gpu.grad(training.%s))(field, field, 400, 20)
        print((gpu.stats().bytes_in_use + gpu.stats().bytes_pooled) // (8 * field.size))]]
      local function fields(loss) return tonumber((helpers.run_lua(script:format(gpu.device(), loss)))) end
      assert.is_true(fields("checkpointed_wave") < 75 and fields("wave") >= 400)
    end)

    it("is a kernel for each of many functions", function()
      local x = gpu.array({ 0.5, 2.0 })
      for count = 1, 5 do
        local fn = helpers.chunk(("return function(list) return (list[1] * list[#list]):sum() * %d end"):format(count))
        local slopes
        local schedules = helpers.schedules(function()
          slopes = gpu.compile(gpu.grad(fn))(helpers.list(count, function() return x end))
        end)
        assert.equal(1, compiled.count_programs(schedules))
        assert.same({ 0.5 * math.max(count, 2), 2 * math.max(count, 2) }, slopes[1]:totable())
      end
    end)
  end)

  it("random programs have the gradients of central differences, plainly and mostly as kernels", function()
    local count, kernels = 0, 0
    for seed = tonumber(first), tonumber(last) do
      local side = seed % 4 == 0 and 70 or 6
      local source = smooth_program(seed, side)
      local fn, label = helpers.chunk(source, gpu, { offset = 0.5 }), ("seed %d\n%s\n"):format(seed, source)
      local function seeded(f)
        return function(x)
          gpu.seed(1)
          return f(x, 10)
        end
      end
      local function arguments(round)
        local a, b, c = arrays({ side, side }, { side, side }, { side, side })(seed + round)
        return { a = (a - 1):eval(), b = b, c = c, s = 0.4 }, 9 + round
      end
      -- Among many elements, some lie so close to a threshold that a difference would cross it.
      if side < 10 then gradients.check(seeded(fn), arguments(1), label, seeded(gpu.value_and_grad(fn))) end
      local schedules = compiled.agrees(gpu.value_and_grad(fn), arguments, { label = label, tolerance = 1e-9 })
      count, kernels = count + 1, kernels + math.min(compiled.count_programs(schedules), 1)
    end
    assert.is_true(kernels >= count / 2, kernels .. " of " .. count)
  end)
end)
