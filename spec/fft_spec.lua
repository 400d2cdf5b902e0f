-- gpufunc.fft, against the definition of the discrete Fourier transform.
local fft = require("gpufunc.fft")
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local matrices = require("spec.support.matrices")

local close, near, raises, same, whole = helpers.close, matrices.near, helpers.raises, helpers.same, matrices.whole

---The sums of the definition along each axis in turn, by the interpreter.
local function by_definition(x, axes, sign)
  local shape, values = x.shape, x:astype("c128"):reshape(-1):totable()
  for _, axis in ipairs(axes) do
    local n, stride, earlier = shape[axis], helpers.size_of({ table.unpack(shape, axis + 1) }), values
    values = helpers.list(#earlier, function(at)
      local k, total = (at - 1) // stride % n, 0
      for j = 0, n - 1 do
        local angle = sign * 2 * math.pi * (j * k % n) / n
        total = total + earlier[at + (j - k) * stride] * gpu.complex(math.cos(angle), math.sin(angle))
      end
      return sign > 0 and total / n or total
    end)
  end
  return gpu.array(values):reshape(shape)
end

local CASES = {
  { { 1 }, { 1 } }, { { 2 }, { 1 } }, { { 16 }, { 1 } }, { { 3, 37 }, { 2 } }, { { 6, 5 }, { 1 } },
    { { 6, 5 }, { 1, 2 } },
  { { 4, 3, 6 }, { 3, 1 } }, { { 3, 1, 4 }, { 1, 2, 3 } }, { { 4, 1 }, { 1, 2 } },
    { { 2, 3, 2, 3, 4 }, { 5, 1, 2, 4 } },
}

describe("fft", function()
  helpers.each_device(function(device)
    local function it_with_library(name, test)
      it(name, function()
        if not matrices.has_library("transforms") then return pending("needs the device's FFT library") end
        test()
      end)
    end

    it_with_library("transforms any length along any axes, and leaves its operand alone", function()
      for _, case in ipairs(CASES) do
        for dtype, tolerance in pairs({ c64 = 1e-5, c128 = 1e-13 }) do
          local x, axes = whole(case[1], dtype), case[2]
          local before, forward = x:copy():eval(), fft.fft(x, axes)
          same({ dtype, device }, { forward.dtype, forward.device })
          near(by_definition(x, axes, -1), forward, tolerance)
          near(by_definition(x, axes, 1), fft.ifft(x, axes), tolerance)
          near(before, x)
        end
      end
      helpers.takes("fourier library", function() fft.fft(gpu.ones(4)) end)
    end)

    it_with_library("halves the last axis that is listed, and restores it", function()
      for _, case in ipairs(CASES) do
        for dtype, tolerance in pairs({ f32 = 1e-5, f64 = 1e-13 }) do
          local x, axes = whole(case[1], dtype, 1, 9), case[2]
          local n = x.shape[axes[#axes]]
          local half = fft.rfft(x, axes)
          local before, restored = half:copy():eval(), fft.irfft(half, n, axes)
          near(by_definition(x, axes, -1):slice(axes[#axes], 1, n // 2 + 1), half, tolerance)
          same(dtype, restored.dtype)
          near(x, restored, tolerance)
          near(before, half)
        end
      end
    end)

    it_with_library("inverts a half that is cut, padded, or not Hermitian at its edges, as NumPy does", function()
      local half = whole({ 6, 5 }, "c128")
      local columns = by_definition(half, { 1 }, 1):totable()
      for _, n in ipairs({ 8, 9, 4, 13 }) do
        near(helpers.list(6, function(row)
          return helpers.list(n, function(j)
            local total = 0
            for k = 0, math.min(n // 2, 4) do
              local z, angle = columns[row][k + 1], 2 * math.pi * k * (j - 1) / n
              total = total + (2 * k % n == 0 and 1 or 2) * (z.re * math.cos(angle) - z.im * math.sin(angle)) / n
            end
            return total
          end)
        end), fft.irfft(half, n, { 1, 2 }), 1e-13)
      end
      same({ 6, 8 }, fft.irfft(half).shape)
    end)

    it_with_library("takes views, deferred operands and any dtype", function()
      local x = whole({ 5, 9 }, "i16")
      local view = x:astype("f32"):eval()[{ 2, { 2 } }]
      near(by_definition(view, { 1 }, -1):slice(1, 1, 5), fft.rfft(view), 1e-5)
      near(by_definition(x:flip() * 2, { 2 }, -1), fft.fft(x:flip() * 2), 1e-13)
      same({ "c128", "c64" }, { fft.fft(x).dtype, fft.rfft(x:astype("f16")).dtype })
    end)

    it_with_library("is right after its cache of plans has turned over", function()
      for _ = 1, 2 do
        for n = 2, 20 do close(n, fft.fft(gpu.ones(n))[1].re) end
      end
      local long = gpu.rand({ 3, 100003 })
      near(long, fft.irfft(fft.rfft(long), 100003), 1e-12)
    end)

    it("takes an empty batch, and refuses an empty axis", function()
      local none = gpu.zeros({ 0, 4 }, "f32")
      same({ { 0, 4 }, { 0, 3 }, { 0, 6 } }, { fft.ifft(none).shape, fft.rfft(none).shape, fft.irfft(none).shape })
      same("c64", fft.rfft(none).dtype)
      raises(function() fft.fft(none, 1) end, "at least one point", "{0, 4}", "fft_spec.lua")
      raises(function() fft.irfft(gpu.ones(1)) end, "length")
      raises(function() fft.fft(gpu.ones({ 2, 2 }), { 2, -1 }) end, "repeated")
      raises(function() fft.fft(gpu.ones(2), 2) end, "axis 2")
      raises(function() fft.rfft(gpu.ones(2, "c64")) end, "real")
      raises(function() fft.fft({ 1, 2 }) end, "an array")
    end)

    it("gives frequencies, and shifts them", function()
      close({ 0.0, 2.0, 4.0, -4.0, -2.0 }, fft.fftfreq(5, 0.1))
      same({ 0.0, 0.25, -0.5, -0.25 }, fft.fftfreq(4))
      same({ { 0.0, 0.25, 0.5 }, "f32" }, { fft.rfftfreq(4), fft.rfftfreq(4, 1, "f32").dtype })
      local x = gpu.arange(1, 6):reshape({ 2, 3 })
      same({ { 6, 4, 5 }, { 3, 1, 2 } }, fft.fftshift(x))
      same({ { 2, 3, 1 }, { 5, 6, 4 } }, fft.ifftshift(x, 2))
      raises(function() fft.fftfreq(0) end, "at least one")
      raises(function() fft.fftfreq(4, 0) end, "spacing")
    end)
  end)

  it("names FFTW's package if it is missing", function()
    local folder, remove = helpers.temp_dir()
    finally(remove)
    helpers.write_file(folder .. "/libfftw3_threads.so.3", "")
    local output = helpers.run_lua([[print(pcall(require("gpufunc.fft").fft, require("gpufunc").ones(4)))]],
      { env = { LD_LIBRARY_PATH = folder, GPUFUNC_DEVICE = "cpu" } })
    assert.matches("install the package libfftw3%-double3", output)
  end)
end)
