-- C's sizes and counts reach LuaJIT as 64-bit cdata, so those must do wherever an integer is asked for.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

-- Each $ marks an integer that is also tried with a suffix.
local CALLS = [[
  gpu.zeros($2); gpu.ones({ $2, $3 }); gpu.eye($2); gpu.full({ $2 }, 0.5); gpu.arange($1, $5, $2)
  gpu.linspace(0, 1, $3); gpu.rand({ $2 }); gpu.randint($1, $9, $3); gpu.permutation($4)
  gpu.frombytes("ab", { $2 }, "u8"); x[$2]; x:get($2, $3); x[{ $2, { $1, $3, $2 } }]; x[{ { $-2, $-1 } }]
  x:copy():set($1, $2, 0.5); x:reshape({ $4, $-1 }); x:transpose({ $2, $1 }); x:slice($2, $1, $4, $2); x:select($2, $3)
  x:unbind($2); x:unsqueeze($3); x:unsqueeze(1):squeeze($1); x:flip($2); x:diagonal($1); v:broadcast_to({ $2, $4 })
  x:roll($1, $2); x:triu($1); x:tril($-1); x:diff($2); x:pad({ { $1, $0 }, { $0, $2 } }); gpu.concat({ x, x }, $2)
  gpu.stack({ x, x }, $3); x:take({ $2, $1 }, $2); x:copy():put({ $2 }, 0.5, $2); x:copy():add_at({ $1 }, 0.5, $2)
  x:take_along(x:argsort(2), $2); x:compress(v:gt(2), $2); v:bincount($5); x:sum($2); x:mean({ $1, $2 }); x:var($1)
  x:argmax($2); x:sum_to({ $1, $4 }); x:reduce(math.max, 0.5, $2); x:cumsum($2); x:scan(math.max, 0.5, $2); x:sort($2)
  x:argsort($1); { x:topk($2, $2) }; x:median($2); x:median({ $1, $2 }); x:quantile(0.25, $2); { x:histogram($3) }
  { x:histogram(3, { range = { $0, $9 } }) }; gpu.strings({ "a", "b" })[$2]; gpu.row({ a = v }, $2)
  gpu.generate({ $2, $2 }, function(i, j) return i / j end)
  v:map(gpu.func(math.sqrt, { max_trips = $9, max_memory = $65536 })); gpu.func("a, b", "a * b"):grad($2)(v, v)
  gpu.grad(function(_, b) return (b * b):sum() end, $2)(v, v); filled(function(out) mark:launch($2, out) end)
  filled(function(out) mark:launch_from($2, { $2 }, out) end)
  filled(function(out) gpu.kernel(function(i) out[i] = gpu.thread() end, { block = $2 }):launch(4) end); fft.fft(x, $1)
  fft.rfft(x, { $1, $2 }); fft.irfft(fft.rfft(x), $4, $2); fft.fftfreq($4); fft.rfftfreq($5); fft.fftshift(x, $2)
  linalg.norm(x, $2); linalg.norm(x, { $1, $2 }); grid.new({ $2, $3 }, { ghost = $2 }):add("u", { components = $2 })
  (optim.lbfgs(function(p) return (p * p):sum(), 2 * p end, v:copy(), { steps = $2 }))
  select(2, pcall(fft.fft, x, { $2, $2 })); select(2, pcall(x.sum, x, $3)); select(2, pcall(x.topk, x, $9))
]]

describe("a 64-bit cdata serves as an integer in", function()
  local function result_of(call)
    local names = setmetatable({ gpu = gpu }, { __index = _G })
    for _, name in ipairs({ "fft", "grid", "linalg", "optim" }) do names[name] = require("gpufunc." .. name) end
    names.x, names.v = gpu.array({ { 3, 1, 4, 1 }, { 5, 9, 2, 6 } }), gpu.array({ 2, 4, 1, 3 })
    names.mark = gpu.kernel(function(i, out) out[i] = i end)
    function names.filled(fill)
      local out = gpu.zeros(4)
      fill(out)
      return out
    end
    gpu.seed(1)
    return assert(load("return " .. call, "=call", "t", names))()
  end

  for call in CALLS:gmatch("[^;%s][^;\n]*") do
    it((call:gsub("%$", "")), function()
      if call:find("^fft") and not helpers.has_library("FFTW") then return pending("needs FFTW") end
      local expected = result_of((call:gsub("%$", "")))
      helpers.same(expected, result_of((call:gsub("%$(%-?%d+)", "%1LL"))))
      if not call:find("%$%-") then helpers.same(expected, result_of((call:gsub("%$(%d+)", "%1ULL")))) end
    end)
  end
end)
