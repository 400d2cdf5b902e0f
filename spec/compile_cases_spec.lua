-- Corners of Lua and of arrays. Each body must do the same when compiled, whether it becomes a kernel or
-- not, and also after a call that leaves only its loops to compile.
local compiled = require("spec.support.compiled")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local BODIES = {
  "return 1 / (x * -0.0):add_at(gpu.array({ 2, 2 }), 1)",
  [[local k = gpu.arange(1, 6) local s = 0 for i = 1, n do k = k * 3 % 7 s = s * 31 + k:sum() end return s, k,
    math.type(s) ]],
  "local s = 0 for i = 1, n do s = s + x[i % 6 + 1] if i == n - 1 then s = math.floor(s) end end return s",
  "local s = 1 local k = gpu.arange(1, 6) for i = 1, n do k = k * s s = s * 1.0 end return k",
  "local k = gpu.full(4, 200, 'u8') for i = 1, n do k = k + i end return k, k:sum()",
  "local k = gpu.full(4, 200, 'u8') for i = 250, 250 + n do k = k + i end return k",
  [[local k = gpu.arange(1, 4) for i = n, -3, -1 do t.k = i k = k + assert(math.tointeger(100 // i)) + k // i end
    return k]],
  "for i = 1, n do x = (x / x:max()) ^ (i % 5) end return x",
  "local c = 0 for i = 1, n do if x[i] then c = c + 1 end end x = x + 1 return c, x",
  "local c = 0 for i, v in ipairs(x) do c = c + v end return c, x + 1",
  "local s = 0.0 for i = -3, 3 do if i ~= 0 then s = s + x[{ i }] end end return s, x * 2",
  "local s = 0.0 for j = 1, n do for i = -5, 5 do s = s + (i ~= 0 and x[{ i }] or 0) end end return s, x * 2",
  "local s = 0.0 for i = 0, 6 do for j = 1, n do s = s + x[{ { 1, i } }]:sum() end end return s",
  "local s = 0.0 for i = 10, 0, -1 do t.k = i s = s + x[{ { 1, i // 2 } }]:max() end return s",
  "for i = 1, 12 do local v = x[{ { 1, i % 2 == 0 and 1 or 6 } }] x = x + v end return x",
  "for i = 1, n do up = up + x[1] x = x * 0.9 ups.a = up end return up, ups.a",
  [[local fs = {} for i = 1, 3 do fs[i] = function(v) return v + i end end for j = 1, n do x = fs[j % 3 + 1](x)
    end return x ]],
  "local c = 0 local function inc() c = c + 1 return c end for j = 1, n do x = x + inc() end return x, c, inc",
  "local f for j = 1, n do x = x + 1 f = function() return j end end return x, f()",
  "local u = t for j = 1, n do u.k = u.k + 1 x = x + t.k end return x, u == t",
  "for j = 1, n do t.k = j % 2 == 0 and j or nil x = x + (t.k or 0) end return x",
  "for j = 1, n do t.k = x[1] > 3 and 'big' or 'small' x = x * 1.1 end return x, t.k",
  "for j = 1, n do x = x + 1 table.insert(t.list, j) if j % 3 == 0 then table.remove(t.list) end end return x",
  "for j = 1, n do x = x + 1 t.list[j * 2] = x[1] end return x",
  "for j = 3, n do x = x + 1 t.list[j] = t.list[j - 1] + x[1] end return x",
  "for j = 1, n do x = x + 1 t.list[j % 2 + 1] = x[1] end return x, t.list[1]",
  [[local l = { x, x + 1 } for j = 1, n do local a, b = j % 2 + 1, (j + 1) % 2 + 1 l[a] = l[b] * 0.5 end return
    l[1], l[2] ]],
  [[local l = { x:copy(), x + 1 } for j = 1, n do l[j % 2 + 1]:assign(l[(j + 1) % 2 + 1] * 0.5) end return l[1],
    l[2] ]],
  [[local o = setmetatable({}, { __index = function(_, k) return x * k end, __newindex = function(s, k, v)
    rawset(s, k, v + 1) end }) o.z = x return o[2], o.z ]],
  "setmetatable(t, { __len = function() return 3 end }) return x + #t",
  "local function f(...) return select('#', ...), ... end return f(x + 1, nil, y * 2, nil)",
  "if x[1] > 1 then return x + 1 else return x, y, 3 end",
  "local z = x + 1 local w = z * 2 z:free() return w",
  "x:free() return y + 1",
  "do local z <close> = x + 1 x = z * 2 end for i = 1, n do local z <close> = x + 1 x = z * 0.5 end return x",
  "local w do local z <close> = x + 1 w = z end return w",
  "local z = x + 1 local v = z[{ { 1, 2 } }] z:free() return v + 1",
  "x:assign(x + 1) return x[{ { 2, 3 } }], y:transpose(), y[2]",
  "local b = (x + 1):broadcast_to({ 2, 6 }) t.b = b return pcall(function() b[1] = 0 end)",
  "t.b = (x + 1):broadcast_to({ 2, 6 }) t.b[1] = 0",
  "local z = x / 0 * 0 return z:max(), z:argmax(), z:min(), gpu.minimum(z, 1), (z:sum() ~= z:sum())",
  "local z = x * -0.0 return 1 / z:max(), 1 / z[1], 1 / (z + 0)[1], 1 / (z - 0)[1]",
  [[local z = x:astype('f32') local s = 0.0 for i = 1, n do s = s + z[1] * 1e-9 z = z + s + 1e-3 * i end return z,
    s ]],
  [[local z = gpu.full(3, -1):astype('u64') for i = 1, n do z = z // 3 + z % 5 end return z, z[1], z:max(),
    z:sum() ]],
  "local m = x:gt(1) return m:sum(), m[1], m:any(), ~m, m:max(), m:mean(), m + m, m * 2",
  "local k = gpu.zeros(3, 'i64') for i = 1, n do t.k = i k[1] = i / (i < 15 and 1 or 2) end return k",
  "local k = gpu.zeros(6, 'i64') t.a = k k:assign(x) return 1",
  "local k = gpu.zeros(6, 'i32') k:assign(x * 3) k[2] = 2.7 k[3] = -x[1] return k",
  "for s = 0.5, n, 0.5 do x = x + s end return x",
  "local s = x:sum({ 1 }) for i = 1, n do s = s * 0.5 + 1 x = x + s end return s, x, s:item()",
  "for i = 1, n do t.k = i x = x + x:take(gpu.full(6, i)) end return x:sum()",
  "x:take(gpu.arange(1, 2))[1] = 5 return x",
  "local r = y:transpose():reshape({ 12 }) r[1] = 7 return r, y",
  "local r = y:reshape({ 12 }) r[1] = 7 return r, y",
  "local function f(v, d) if d == 0 then return v end return f(v * 2, d - 1) + 1 end return f(x, 5)",
  "local function f(v) if v:max() > 1000 then return v end return f(v * 2) end return f(x)",
  "for i = 1, n do if x[1] > 5 then goto cont end x = x * 1.2 ::cont:: end return x",
  "t.s = 'v' .. x[1] return x + 1",
  "return tostring(x.shape[1]) .. x.dtype, x + 1, math.type(#x)",
  "local s = x.shape s[1] = 3 return x.shape, gpu.zeros(s)",
  "gpu.seed(5) local a = gpu.rand(3) return a + x[1]",
  "gpu.device(gpu.device()) return x + 1",
  "local z = x return z == x, (x + 1) == x, rawequal(z, y), x + 1",
  "for i = 1, n do y[1], y[2], y[3] = y[2], y[3], y[1] x[1], x[2] = x[2], x[1] end",
  "for _ in ipairs({ 1 }) do y[1], y[2], y[3] = y[2], y[3], y[1] end",
  [[local p = { a = x, b = x * 2 } for i = 1, n do gpu.apply(function(r, k) r.a, r.b = r.b * 0.5, r.a + k end, p,
    i) end return p ]],
  [[for i = 1, n do x = x:map(function(v) return v + y[1][i % 4 + 1] + t.k end) y[1] = y[2] * 0.5 t.k = t.k + 1
    end return x ]],
  "for i = 1, n do x:assign(gpu.generate({ 6 }, function(j) return x[7 - j] + j end)) end",
  "local d = gpu.func(function(v) return v ^ 3 end):grad() for i = 1, n do x = x - 0.01 * d(x) end return x",
  "for i = 1, n do x = x + math.random() end return x",
  "local s = math.maxinteger - 5 for i = 1, n do s = s + 1 x = x + s % 3 end return x, s",
  "local z = gpu.complex(x, x) z[1] = z[2] return z:sum(), z * 2",
  "for i = 1, n do x = x * 1.5 if x:max() > 50 then return i, x end end return nil",
  "for i = 1, 6 do if x[i] > 1 then return x[{ { 1, i } }] * 2 end end",
  "local k = x:argmax() return y[{ {}, { 1, k % 4 + 1 } }] + 1",
}

local function arguments(round)
  local x, y = compiled.arrays({ 6 }, { 3, 4 })(round)
  return x, y, { k = round, list = { 1, 2 } }, 20 + round
end

helpers.each_device(function()
  describe("a compiled function agrees with its plain call:", function()
    for _, body in ipairs(BODIES) do
      it((body:gsub("%s+", " ")), function()
        for _, first in ipairs({ "", "os.time()" }) do
          local source = ("local gpu, up, ups = ..., 0, {} return function(x, y, t, n) up = 0 %s %s end")
            :format(first, body)
          compiled.agrees(helpers.chunk(source, gpu), arguments, { rounds = 3, tolerance = 1e-6 })
        end
      end)
    end
  end)
end)
