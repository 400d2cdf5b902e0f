local compiled = require("spec.support.compiled")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local optim = require("gpufunc.optim")

local close, raises, same = helpers.close, helpers.raises, helpers.same

helpers.each_device(function()
  describe("optim.sgd", function()
    it("sums a constant gradient as a geometric series, in arrays and in numbers", function()
      local sgd, steps = optim.sgd({ rate = 0.1, momentum = 0.5 }), 6
      local params = { layers = { gpu.array({ 1.0, 2.0 }) }, bias = 3, frozen = gpu.ones(1), name = "net" }
      for _ = 1, steps do
        sgd:step(params, { layers = { gpu.array({ 1.0, -2.0 }) }, bias = gpu.array(4.0) })
      end
      local moved = 0.1 * (steps - 0.5 * (1 - 0.5 ^ steps) / 0.5) / 0.5
      close({ layers = { { 1 - moved, 2 + 2 * moved } }, bias = 3 - 4 * moved, frozen = { 1.0 }, name = "net" }, params,
        1e-14)
    end)

    it("decays weights, and follows a changed rate", function()
      local sgd = optim.sgd({ rate = 0.5, weight_decay = 1 })
      local x = sgd:step(8, 0)
      sgd.options.rate = 0.25
      same({ 4.0, 3.0 }, { x, sgd:step(x, 0) })
    end)
  end)

  describe("optim.adam", function()
    it("moves by the rate under a constant gradient of any size", function()
      for _, dtype in ipairs({ "f64", "f32" }) do
        local adam, x = optim.adam({ rate = 0.125 }), gpu.zeros(3, dtype)
        for _ = 1, 8 do
          adam:step(x, gpu.array({ 0.01, -300, 0 }, dtype))
        end
        close({ -1, 1, 0 }, x, 1e-5)
      end
    end)

    it("weighs two gradients as the formula does", function()
      local adam, x = optim.adam({ rate = 1, beta1 = 0.5, beta2 = 0.75, epsilon = 0, weight_decay = 0.5 }), gpu.ones(1)
      adam:step(x, gpu.array({ 2.0 }))
      adam:step(x, gpu.array({ -4.0 }))
      local mean, square = (0.25 * 2 - 0.5 * 4) / 0.75, (0.1875 * 4 + 0.25 * 16) / 0.4375
      close({ (0.5 - 1) * 0.5 - mean / math.sqrt(square) }, x, 1e-14)
    end)

    it("is one launch for each array, also of half floats", function()
      local adam, params = optim.adam({ rate = 0.25 }), { gpu.ones(5, "bf16"), gpu.ones({ 2, 2 }, "f32") }
      local slopes = { gpu.ones(5, "bf16"):eval(), gpu.ones({ 2, 2 }, "f32"):eval() }
      adam:step(params, slopes)
      same(2, helpers.launches(function() adam:step(params, slopes) end))
      close({ 0.5, 0.5 }, { params[1][1], params[2]:get(2, 2) }, 1e-5)
    end)

    it("compiles, with its training loop, into one kernel", function()
      compiled.is_one_kernel(function(adam, params, target)
        for _ = 1, 30 do
          local error = params.w + params.b - target
          adam:step(params, { w = 2 * error, b = 2 * error:sum() })
        end
      end, function(round)
        local w, target = compiled.arrays({ 7 }, { 7 })(round)
        local adam, params = optim.adam({ rate = 0.05 }), { w = w, b = 0.5 }
        return adam, adam:step(params, { w = target, b = 1.0 }), target
      end, { tolerance = 1e-9 })
    end)

    it("compiles one step into a kernel that needs no wait", function()
      local adam, params, slopes = optim.adam({ rate = 0.25 }), { w = gpu.zeros(9) }, { w = gpu.ones(9):eval() }
      local step = gpu.compile(function() adam:step(params, slopes) end)
      for _ = 1, 3 do step() end
      same({ "kernel" }, compiled.kinds_of_work(step))
      close(-1, params.w[9], 1e-6)
    end)
  end)

  describe("optim.lbfgs", function()
    it("finds the minimum of Rosenbrock's function, over an array and a number", function()
      local params, value, outcome = optim.lbfgs(function(p)
        local gap = p.y - p.x * p.x
        return (100 * gap * gap + (1 - p.x) ^ 2):sum(), { x = -400 * p.x * gap - 2 * (1 - p.x), y = 200 * gap:sum() }
      end, { x = gpu.array({ -1.2 }), y = 1 })
      close({ x = { 1 }, y = 1 }, params, 1e-5)
      assert.is_true(value < 1e-10 and outcome.has_converged and outcome.steps < 60)
    end)

    it("steps back from where the function is not defined, and stops at its limit", function()
      local function barrier(x) return (1000 * x - gpu.log(x)):sum(), 1000 - 1 / x end
      close({ 0.001, 0.001 }, (optim.lbfgs(barrier, gpu.array({ 0.5, 0.01 }))), 1e-7)
      same({ steps = 1, has_converged = false }, (select(3, optim.lbfgs(barrier, gpu.array({ 0.5 }), { steps = 1 }))))
    end)
  end)

  describe("an optimiser", function()
    it("names what is wrong, and then has changed nothing", function()
      local params = { gpu.ones(2), gpu.ones(2) }
      raises(function() optim.sgd():step(params, { gpu.ones(2), gpu.ones(3) }) end, "'2'", "of one shape")
      same({ { 1.0, 1.0 }, { 1.0, 1.0 } }, params)
      raises(function() optim.sgd():step(gpu.ones(2, "i32"), gpu.ones(2)) end, "float arrays")
      raises(function() optim.sgd():step(params, 1) end, "is a number")
      raises(function() optim.sgd().step(params, params) end, "colon")
      raises(function() optim.adam({ beta1 = 1 }) end, "'beta1'", "below 1")
      raises(function() optim.adam({ lr = 1 }) end, "unknown option 'lr'")
      raises(function() optim.lbfgs(function(x) return x:sum() end, gpu.ones(1)) end, "gradients")
      raises(function() optim.lbfgs(function(x) return 0 / 0, x end, gpu.ones(1)) end, "starting point")
      params[3] = params
      raises(function() optim.sgd():step(params, params) end, "contain themselves")
    end)
  end)
end)
