-- Libraries that know nothing of gpufunc, each in a style of its own, mapped as they are.
local helpers = require("spec.support.helpers")
local ciphers = require("spec.libraries.ciphers")
local colour = require("spec.libraries.colour")
local easing = require("spec.libraries.easing")
local geometry = require("spec.libraries.geometry")
local Noise = require("spec.libraries.noise")
local special = require("spec.libraries.special")

local Vec3, Quaternion, Matrix = geometry.Vec3, geometry.Quaternion, geometry.Matrix

---Compares `fn` with the interpreter on random arguments from the given ranges, whose ends are
---included. A range of integers gives integers.
local function agrees_over(ranges, fn, tolerance)
  local random, columns = helpers.rng(#ranges), {}
  for k, range in ipairs(ranges) do
    local lo, hi = table.unpack(range)
    columns[k] = (math.type(lo) == "integer" and random.integers or random.floats)(random, 100, lo, hi)
    columns[k][1], columns[k][2] = lo, hi
  end
  helpers.agrees(fn, columns, { tolerance = tolerance })
end

local function bytes_of(...)
  local bytes = {}
  for _, word in ipairs({ ... }) do
    for shift = 56, 0, -8 do
      bytes[#bytes + 1] = word >> shift & 0xFF
    end
  end
  return bytes
end

local unit, any_word = { 0.0, 1.0 }, { -(1 << 61), 1 << 61 }

describe("unmodified libraries", function()
  it("are themselves right", function()
    helpers.same(bytes_of(0x69C4E0D86A7B0430, 0xD8CDB78070B4C55A),
      ciphers.aes128(bytes_of(0x0001020304050607, 0x08090A0B0C0D0E0F),
        bytes_of(0x0011223344556677, 0x8899AABBCCDDEEFF)))
    helpers.same(0xBA7816BF, ciphers.sha256():update("abc"):digest()[1])
    helpers.same(0xB2396305, ciphers.rc4({ 1, 2, 3, 4, 5 }))
    helpers.close({ math.log(24), 1 - math.exp(-3), 0.7651976865579666, 0.09 },
      { special.log_gamma(5), special.gamma_p(1, 3), special.bessel_j(0, 1), special.beta_i(2, 1, 0.3) })
    helpers.close({ 0, 1, 0 }, Quaternion.about(Vec3(0, 0, 2), math.pi / 2) * Vec3(1))
  end)

  helpers.each_device(function()
    it("ease, with and without their optional parameters", function()
      agrees_over({ unit, { 0.5, 2.0 } }, function(t, amplitude)
        return easing.quad_in(t), easing.cubic_inout(2 * t, 10, -5, 2), easing.expo_out(t), easing.circ_inout(t),
          easing.back_out(t), easing.back_in(t, 0, 1, 1, amplitude), easing.bounce_out(t), easing.elastic_in(t),
          easing.elastic_inout(t, nil, nil, nil, amplitude, 0.45)
      end, 1e-12)
    end)

    it("tween nested tables by a curve's name", function()
      local from, to = { alpha = 0, at = { x = 1, y = 2 } }, { alpha = 1, at = { x = -4.5 } }
      agrees_over({ { -1.0, 3.0 }, { 0.5, 2.0 } }, function(t, duration)
        return easing.tween(from, to, t, duration, "Sine_InOut"), easing.tween(3, 4, t, 2)
      end, 1e-12)
    end)

    it("make noise from permutation tables", function()
      local noise, plane = Noise.new(7), { -300.0, 300.0 }
      agrees_over({ plane, plane, { 0, 6 } }, function(x, y, octaves)
        return noise:simplex(x, y), noise:lattice(x, y, x - y), noise:fractal(x, y, { octaves = octaves }),
          noise:fractal(y, x, { basis = "lattice", octaves = 2, gain = 0.4 })
      end)
    end)

    it("convert colours along a graph of spaces", function()
      agrees_over({ unit, { 0.1, 1.0 }, unit }, function(h, s, v)
        local rgb = colour.convert({ h, s, v }, "hsv", "rgb")
        local nearest, distance = colour.nearest(rgb)
        return colour.convert(rgb, "rgb", "lch"), colour.convert({ h, s, v }, "rgb", "hsv"), colour.pack(rgb),
          nearest.lab, #nearest.hex, distance, v * colour.convert("#F80", "rgb", "xyz")[2]
      end, 1e-10)
    end)

    it("rotate with classes that inherit", function()
      local rest = Quaternion(0, 0, 0, 1)
      agrees_over({ { -2.0, 2.0 }, { 0.0, 6.0 }, unit }, function(x, angle, t)
        local turn = Quaternion.about(Vec3(x, 1), angle)
        return rest:slerp(turn * turn, t) * Vec3(1, x, t).zyx, turn:is(Vec3)
      end, 1e-11)
    end)

    it("solve linear systems with pivoting", function()
      agrees_over({ { -2, 2 }, { -2, 2 } }, function(a, b)
        local solution, problem = Matrix({ { a, 1, 0 }, { b, a, 0.5 * b }, { 0, b, a } }):solve({ 1, 2, 3 })
        return solution or { 0, 0, 0 }, problem == "singular"
      end)
    end)

    it("sum series and continued fractions", function()
      agrees_over({ { 0.2, 9.0 }, { 0.3, 12.5 }, unit }, function(a, x, p)
        return special.log_gamma(-x), special.gamma_p(a, x), special.beta_i(a, x, p),
          special.chi_squared(a).quantile(0.05 + 0.9 * p)
      end, 1e-10)
    end)

    it("recur downwards through a list", function()
      agrees_over({ { 0, 8 }, { 0.5, 20.0 } }, special.bessel_j)
    end)

    it("encrypt a block", function()
      agrees_over({ any_word, any_word }, function(a, b) return ciphers.aes128(bytes_of(a, 42), bytes_of(b, ~a)) end)
    end)

    it("hash a message, and shuffle a state by a key", function()
      agrees_over({ any_word }, function(nonce)
        return ciphers.sha256():update("nonce:"):update(bytes_of(nonce)):digest(), ciphers.rc4(bytes_of(nonce))
      end)
    end)
  end)
end)
