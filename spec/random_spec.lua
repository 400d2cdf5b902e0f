local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local philox = require("spec.support.philox")

local same, raises = helpers.same, helpers.raises
local COUNT = 40000

local function expected_bits(seed, stream, element, draw)
  local words = philox({ element & 0xFFFFFFFF, element >> 32, draw, stream }, { seed & 0xFFFFFFFF, seed >> 32 })
  local all = words[1] | words[2] << 32
  return helpers.has_integers and all or all >> 11
end

---All 64 bits of a draw, or the top 53 where math.random gives only doubles.
local BITS = helpers.has_integers and "math.random(0)" or "math.random(0, 2 ^ 53 - 1)"
local bits = load("return " .. BITS)

local function uniform() return math.random() end

---Asserts that the mean of `f` over the values is within five standard errors of `mean`.
local function assert_mean(mean, deviation, values, f)
  local sum = 0
  for _, value in ipairs(values) do
    sum = sum + f(value)
  end
  helpers.close(mean, sum / #values, 5 * deviation / math.sqrt(#values))
end

local function assert_uniform(values)
  for _, value in ipairs(values) do
    if not (value >= 0 and value < 1) then error("out of range: " .. value) end
  end
  assert_mean(1 / 2, 0.29, values, function(v) return v end)
  assert_mean(1 / 3, 0.3, values, function(v) return v * v end)
end

local function assert_even(lo, hi, values)
  local share = 1 / (hi - lo + 1)
  for face = lo, hi do
    assert_mean(share, math.sqrt(share), values, function(v) return v == face and 1 or 0 end)
  end
  assert_mean(0, 0, values, function(v) return math.type(v) == "integer" and v >= lo and v <= hi and 0 or 1 end)
end

describe("the reference Philox4x32-10", function()
  it("gives the published vectors", function()
    local ones = 0xFFFFFFFF
    same({ 0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8 }, philox({ 0, 0, 0, 0 }, { 0, 0 }))
    same({ 0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD }, philox({ ones, ones, ones, ones }, { ones, ones }))
    same({ 0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1 },
      philox({ 0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344 }, { 0xA4093822, 0x299F31D0 }))
  end)
end)

describe("random numbers", function()
  helpers.each_device(function()
    it("are Philox of the seed, the stream and the element, at any shape", function()
      for _, seed in ipairs({ 0, 42, 0x123456789ABCDEF, -1 }) do
        gpu.seed(seed)
        for stream, shape in ipairs({ { 5 }, { 3, 7 }, { 2000 } }) do
          local values = gpu.zeros(shape):map(bits):reshape({ -1 }):totable()
          for i, value in ipairs(values) do
            same(expected_bits(seed, stream - 1, i - 1, 0), value)
          end
        end
      end
    end)

    it("differ from draw to draw, in a loop that depends on data", function()
      gpu.seed(1)
      local first, last = gpu.array({ 1, 2, 9 }):map(function(n)
        local initial, latest = bits(), 0
        for _ = 1, n do
          latest = bits()
        end
        return initial, latest
      end)
      for i, n in ipairs({ 1, 2, 9 }) do
        same({ expected_bits(1, 0, i - 1, 0), expected_bits(1, 0, i - 1, n) }, { first[i], last[i] })
      end
    end)

    it("take their stream when the call is written, and only if it draws", function()
      local f, x = gpu.func(bits), gpu.zeros(1)
      gpu.seed(7)
      local first = f(x)
      x:map("x + 1")
      local second = f(x)
      gpu.seed(8)
      same({ expected_bits(7, 1, 0, 0), expected_bits(7, 0, 0, 0) }, { second[1], first[1] })
    end)

    it("are the same fused, broadcast or alone", function()
      gpu.seed(3)
      local alone = gpu.rand(4):totable()
      gpu.seed(3)
      local deferred = gpu.rand(4)
      same({ alone, alone }, deferred + gpu.zeros({ 2, 1 }))
      same({ 0.0, 0.0, 0.0, 0.0 }, deferred - deferred)
      assert.are_not.same(alone, gpu.rand(4):totable())
    end)

    it("come from math.random in all its forms", function()
      gpu.seed(11)
      local unit, die, offset, wide = gpu.full(COUNT, 6):map(function(n)
        return math.random(), math.random(n), math.random(-2, 2), math.random(-2 ^ 63, n * 2 ^ 60)
      end)
      assert_uniform(unit:totable())
      assert_even(1, 6, die:totable())
      assert_even(-2, 2, offset:totable())
      -- Reducing 64 bits modulo this range would favour its low end.
      assert_mean(8 / 14, 0.5, wide:totable(), function(v) return v < 0 and 1 or 0 end)
    end)

    it("stay below 1 at every width", function()
      gpu.seed(12)
      assert_uniform(gpu.zeros(COUNT, "f32"):map(uniform):totable())
      for _, dtype in ipairs({ "f64", "f32", "f16" }) do
        local values = gpu.rand(COUNT, dtype)
        assert.are.equal(dtype, values.dtype)
        assert_uniform(values:totable())
      end
    end)

    it("are normal from randn", function()
      gpu.seed(13)
      for _, dtype in ipairs({ "f64", "f32" }) do
        local values = gpu.randn(COUNT, dtype):totable()
        assert_mean(0, 1, values, function(v) return v end)
        assert_mean(1, 1.42, values, function(v) return v * v end)
        assert_mean(0.0455, 0.21, values, function(v) return math.abs(v) > 2 and 1 or 0 end)
      end
    end)

    it("include both bounds in randint", function()
      gpu.seed(14)
      assert_even(-1, 3, gpu.randint(-1, 3, COUNT):totable())
      same({ { 7, 7 } }, gpu.randint(7, 7, { 1, 2 }, "u8"))
    end)

    it("are the interpreter's in an element that seeds itself #integers", function()
      local function noise(n)
        math.randomseed(n * 57, n // 2)
        local total = math.random(0) >> 1
        for sides = 1, n do total = total ~ math.random(sides) end
        return math.random(), total, math.random(-3, 6), math.random(math.mininteger, math.maxinteger)
      end
      helpers.agrees(noise, { { -9, 0, 1, 2, 3, 17, 300 } })
      raises(function() gpu.array({ 1, -(1 << 50) }):map(gpu.func(noise, { math = "exact" })) end, "2^53", "element 2")
    end)

    it("raise for an empty interval or a bad seed", function()
      local fn = helpers.chunk("return function(n)\nreturn math.random(2, n) end")
      if helpers.has_integers then raises(function() gpu.array({ 2, 1 }):map(fn) end, "chunk:2:", "element 2") end
      raises(function() gpu.randint(3, 2, 4) end, "3 to 2", "empty")
      raises(function() gpu.seed("soon") end, "seed", "soon")
    end)
  end)

  describe("without gpu.seed", function()
    local DRAW = [[
      local gpu = require("gpufunc")
      local noise = 1
      local function draw()
        local mapped = gpu.zeros(1):map(function(v) return v + math.random() * noise end)
        return table.concat({ gpu.rand(1)[1], gpu.randn(1)[1], gpu.randint(1, 1 << 40, 1)[1], mapped[1] }, " ")
      end
    ]]

    it("differ in each process, also where the host has no math library #integers", function()
      for _, start in ipairs({ "", "package.loaded.math = nil " }) do
        -- Lua seeds from the second and from an address, which AddressSanitizer makes the same in every process.
        local unseeded = { env = { ["LUA_INIT" .. helpers.version_suffix] = false }, before = "sleep 1" }
        local source = start .. DRAW .. "print(draw())"
        assert.are_not.equal(helpers.run_lua(source, unseeded), helpers.run_lua(source, unseeded))
      end
    end)

    it("repeat after math.randomseed, whatever has been compiled", function()
      local source = DRAW .. [[
        for _, seed in ipairs({ 1, 2, 1 }) do
          math.randomseed(seed)
          print(draw(), math.random(0))
          print(draw())
        end]]
      local output = helpers.run_lua(source)
      local lines = helpers.words(output, "[^\n]+")
      same({ lines[1], lines[2] }, { lines[5], lines[6] })
      assert.are_not.equal(lines[1], lines[3])
      assert.are_not.equal(lines[1]:match("%S+"), lines[2]:match("%S+"))
      same(output, helpers.run_lua(source))
    end)

    it("take one number from Lua's generator for each call that draws, and none once seeded #integers", function()
      local output = helpers.run_lua(DRAW .. [[
        local function bits() return math.random(0) end
        math.randomseed(5)
        gpu.zeros(1):map("x + 1"):eval()
        local unseeded = gpu.zeros(1):map(bits)[1]
        gpu.seed(3)
        print(unseeded, gpu.zeros(1):map(bits)[1], math.random(0))
        math.randomseed(5)
        print(math.random(0), math.random(0), gpu.zeros(1):map(bits)[1])]])
      local unseeded, seeded, after, first, second, later =
        table.unpack(helpers.list(6, function(i) return tonumber(helpers.words(output)[i]) end))
      same({ expected_bits(first, 0, 0, 0), second }, { unseeded, after })
      same({ expected_bits(3, 0, 0, 0), expected_bits(3, 1, 0, 0) }, { seeded, later })
    end)
  end)

  it("are the same uniforms on every device", function()
    local function draw(device)
      gpu.seed(99)
      return gpu.rand(1000, { device = device }):totable()
    end
    for _, device in ipairs(helpers.devices) do
      same(draw("cpu"), draw(device))
    end
  end)
end)
