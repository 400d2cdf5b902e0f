-- What a call costs when the work is small, beside the peers and beside the bare driver.
local gpu = require("gpufunc")
local measure = require("bench.measure")
local native = require("bench_native")

local LAUNCHES = 5000
local GELU = "0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x))) * %.9f"
local GELU_IN_C = [[
extern "C" __global__ void gelu(const float *in, float *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float x = in[i];
  out[i] = 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x))) * %.9ff;
}]]

local function saxpy(x, y)
  return 2.5 * x + y
end

local function both(ours, theirs)
  return measure.format(ours) .. " and " .. measure.format(theirs)
end

local function launch_ratio()
  local x, k = measure.random({ 1024 }), 0.5
  local mapped, bare = measure.in_turns(7, measure.sampler(LAUNCHES, function()
    return x:map(function(v) return v * k + 1 end)
  end), function() return native.launch_seconds(LAUNCHES) end)
  return mapped / bare, both(mapped, bare)
end

---Each sample is a GELU that no cache has seen.
local function first_call_sampler()
  local x = measure.random({ 1024 })
  local function sample()
    local source, start = GELU:format(1 + math.random()), native.now()
    x:map(source)
    gpu.synchronize()
    return native.now() - start
  end
  sample()
  return sample
end

local function first_call_ratio()
  local first, bare = measure.in_turns(7, first_call_sampler(), function()
    return native.compile_seconds(GELU_IN_C:format(1 + math.random()))
  end)
  return first / bare, both(first, bare)
end

local function script_sampler(name)
  return function() return (select(2, measure.process(name))) end
end

local function time_script()
  measure.process("short")
  return script_sampler("short")()
end

local function script_excess()
  measure.process("short")
  local script, bare = measure.in_turns(5, script_sampler("short"), script_sampler("bare_driver"))
  return (script - bare) * 1e3, both(script, bare)
end

local function second_run_compiles()
  measure.process("short")
  return (measure.process("short"))
end

---What a computer algebra system writes: numbered temporaries, each made of earlier ones.
local function generated_function(statements)
  local forms = { "0.5 * (t[%d] + t[%d])", "0.25 - 0.75 * t[%d] * t[%d]", "(t[%d] - t[%d] * p.mass) * 0.5" }
  local lines = { "local gpu = ... return function(p)", "local t = { p.x, p.y }" }
  for i = 3, statements do
    local earlier = math.random(math.max(1, i - 30), i - 1)
    lines[#lines + 1] = ("t[%d] = " .. forms[math.random(#forms)]):format(i, i - 1, earlier)
  end
  lines[#lines + 1] = ("return gpu.complex(t[%d], t[%d]) end"):format(statements, statements // 2)
  return gpu.func(assert(load(table.concat(lines, "\n"), "=generated"))(gpu))
end

---From the function to the device's source.
local function translation_sampler(statements)
  local records = gpu.columns({ { x = 0.1, y = 0.2, mass = 0.3 } })
  return function()
    local fn, start = generated_function(statements), native.now()
    fn:source(records)
    return native.now() - start
  end
end

local function translation_growth()
  local small, large = measure.in_turns(7, translation_sampler(10000), translation_sampler(40000))
  return large / small, both(large, small)
end

return {
  { name = "small_saxpy", title = "saxpy on 1024 elements", shapes = { { 1024 }, { 1024 } },
    calls = 3000, peer_row = "saxpy", leads = { cupy = 2.5 }, host_slack = 0.25,
    run = function(x, y) return x:map(saxpy, y) end },
  { name = "first_call", title = "first call of a new function",
    time = function() return measure.median(first_call_sampler()) end },
  { name = "script", title = "a three-line script, second run", time = time_script },
  { name = "launch", title = "a warm `map` of a new closure, in bare launches", cuda = true,
    figure = launch_ratio, at_most = 1.5 },
  { name = "compile", title = "a first call, in bare NVRTC compiles", cuda = true,
    figure = first_call_ratio, at_most = 1.3 },
  { name = "start", title = "a three-line script, in ms beyond the driver's start", cuda = true,
    figure = script_excess, at_most = 50 },
  { name = "warm_cache", title = "compiles in a script's second run", cpu = true,
    figure = second_run_compiles, at_most = 0 },
  { name = "translation", title = "ms to translate 10,000 statements", cpu = true,
    figure = function() return measure.median(translation_sampler(10000)) * 1e3 end, at_most = 200 },
  { name = "translation_growth", title = "the same for four times as many, as a multiple", cpu = true,
    figure = translation_growth, at_most = 5 },
}
