-- Memory that is shared through DLPack and through gpufunc.h.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local function build_host()
  local folder, remove = helpers.temp_dir()
  helpers.build_library(folder .. "/host.so",
    "spec/support/host.c " .. helpers.quote(package.searchpath("gpufunc", package.cpath)))
  local host = assert(package.loadlib(folder .. "/host.so", "luaopen_host"))()
  remove()
  return host
end

local host = build_host()

-- DLPack's type codes, and sizes in bits.
local TYPES = {
  bool = { 6, 8 }, i8 = { 0, 8 }, i16 = { 0, 16 }, i32 = { 0, 32 }, i64 = { 0, 64 }, u8 = { 1, 8 }, u16 = { 1, 16 },
  u32 = { 1, 32 }, u64 = { 1, 64 }, f16 = { 2, 16 }, bf16 = { 4, 16 }, f32 = { 2, 32 }, f64 = { 2, 64 },
  c64 = { 5, 64 }, c128 = { 5, 128 },
}

local function releases(fn)
  collectgarbage()
  local before = host.releases()
  fn()
  return host.releases() - before
end

describe("shared memory", function()
  helpers.each_device(function(device)
    if device:find("^opencl") then
      it("is refused, with a way out", function()
        local x = gpu.array({ 1 })
        helpers.raises(function() x:todlpack() end, device, ':to("cpu")')
        helpers.raises(function() host.view(x) end, device)
        helpers.raises(function() host.wrap({ dtype = "i64", device = device, shape = { 0 } }) end, device)
      end)
      return
    end

    local device_type, device_id = device == "cpu" and 1 or 2, tonumber(device:match("%d+")) or 0
    local memory

    before_each(function() memory = gpu.array({ 1, 2, 3, 4, 5, 6 }, "i64") end)

    -- Another library's description of `memory`.
    local function foreign(fields)
      local whole = { data = host.view(memory).data, device_type = device_type, device_id = device_id,
        dtype = "i64", device = device, shape = { 6 } }
      for name, value in pairs(fields) do
        whole[name] = value
      end
      return whole
    end

    local function import(fields) return gpu.fromdlpack(host.tensor(foreign(fields))) end

    it("is exported with its layout", function()
      local tensor = memory:reshape({ 2, 3 }):slice(2, -1, 1, -2):transpose():todlpack()
      assert.are.same({ major = 1, flags = 0, device_type = device_type, device_id = device_id, code = 0, bits = 64,
        lanes = 1, shape = { 2, 2 }, strides = { -2, 3 }, byte_offset = 0,
        data = host.view(memory:slice(1, 3, 3)).data }, host.inspect(tensor))
      helpers.same({ { 3, 6 }, { 1, 4 } }, gpu.fromdlpack(tensor))
    end)

    it("has every dtype, and may be 0-d or empty", function()
      for dtype, expected in pairs(TYPES) do
        for _, data in ipairs({ 1, { 1, 0 }, { {}, {} } }) do
          local x = gpu.array(data, dtype)
          local tensor = x:todlpack()
          assert.are.same(expected, { host.inspect(tensor).code, host.inspect(tensor).bits })
          for _, y in ipairs({ gpu.fromdlpack(tensor), host.wrap(host.view(x)) }) do
            assert.are.same({ dtype, device, x.shape, x:tobytes() }, { y.dtype, y.device, y.shape, y:tobytes() })
          end
        end
      end
    end)

    it("is imported with null strides, a byte offset, or negative strides", function()
      helpers.same({ { 1, 2, 3 }, { 4, 5, 6 } }, import({ shape = { 2, 3 } }))
      helpers.same({ 30, 40 }, import({ shape = { 2 }, byte_offset = 16 }) * 10)
      helpers.same({ { 60, 50, 40 }, { 30, 20, 10 } },
        import({ shape = { 2, 3 }, strides = { -3, -1 }, byte_offset = 40 }) * 10)
      helpers.same({ { 1, 3 } }, import({ shape = { 1, 2 }, strides = { math.mininteger, 2 }, minor = 9 }))
    end)

    it("need be aligned only for its elements", function()
      local bytes = gpu.arange(1, 5000):astype("u8"):eval()
      local expected = table.move(bytes:totable(), 4, 4999, 1, {})
      local part <close> = import({ data = host.view(bytes).data, code = 1, bits = 8, shape = { 4996 },
        byte_offset = 3 })
      local total = 0
      for i, value in ipairs(expected) do
        expected[i], total = (value + 1) % 256, total + (value + 1) % 256
      end
      part:apply(function(v) return v + 1 end)
      helpers.same(expected, part)
      assert.are.same({ total, 3, 5000 % 256 }, { part:sum(), bytes[3], bytes[5000] })
    end)

    it("shows every write on both sides", function()
      local x = memory * 10
      local earlier = x + 1
      local other = gpu.fromdlpack(x:todlpack())
      local later = x + 1
      other[1] = 7
      assert.are.equal(7, x[1])
      x:assign(x:slice(1, -1, 1, -1))
      helpers.same({ 60, 50, 40, 30, 20, 7 }, other)
      x:fill(0)
      other:apply(function(v) return v + 1 end)
      helpers.same({ 1, 1, 1, 1, 1, 1 }, x)
      helpers.same({ 11, 21, 31, 41, 51, 61 }, earlier)
      helpers.same(earlier, later)
    end)

    it("is seen to overlap when it comes in twice", function()
      local count = 100000
      local x = gpu.arange(1, count)
      x:assign(gpu.fromdlpack(x:slice(1, -1, 1, -1):todlpack()))
      assert.is_true(x:tobytes() == gpu.arange(count, 1, -1):tobytes())
    end)

    it("is read-only if flagged so, or if elements share a place", function()
      local tensor = memory:broadcast_to({ 2, 6 }):todlpack()
      assert.are.equal(1, host.inspect(tensor).flags)
      for _, x in ipairs({ gpu.fromdlpack(tensor), import({ flags = 1 }), host.wrap(foreign({ flags = 1 })),
        import({ strides = { 0 } }), import({ shape = { 3, 3 }, strides = { 1, 1 } }) }) do
        helpers.raises(function() x:fill(0) end, "read-only")
        helpers.raises(function() x:slice(1, 1, 1):apply(function(v) return v + 1 end) end, "read-only")
        assert.are.equal(1, host.view(x).flags)
      end
      helpers.same({ 1, 2, 3, 4, 5, 6 }, memory)
    end)

    it("is released once, after its last view and its last export", function()
      for _, make in ipairs({ import, function(fields) return host.wrap(foreign(fields)) end }) do
        local tensor
        assert.are.equal(0, releases(function()
          local x <close> = make({})
          local part <close> = x:slice(1, 2, 3)
          tensor = part:todlpack()
        end))
        assert.are.equal(1, releases(function() host.delete(tensor) end))
        assert.are.equal(1, releases(function()
          make({})
          collectgarbage()
        end))
      end
    end)

    it("outlives its array, and goes back to the pool if it can", function()
      collectgarbage()
      collectgarbage()
      local in_use = gpu.stats().bytes_in_use
      local x, y = gpu.array({ 1, 2 }), gpu.array({ 3, 4 })
      local tensor = x:todlpack()
      host.delete(y:todlpack())
      local pooled = gpu.stats().bytes_pooled
      x:free()
      assert.are.equal(pooled, gpu.stats().bytes_pooled)
      y:free()
      assert.is_true(gpu.stats().bytes_pooled > pooled)
      assert.are.equal(in_use, gpu.stats().bytes_in_use)
      gpu.array({ 8, 9 })
      helpers.same({ 1, 2 }, gpu.fromdlpack(tensor))
    end)

    it("outlives its Lua state", function()
      local source = ("return (require('gpufunc').array({ 1, 2 }, { device = %q }) * 10):todlpack()"):format(device)
      local tensor = host.from_closed_state(source)
      local alias = gpu.fromdlpack(host.tensor(host.inspect(tensor)))
      helpers.same({ 10, 20 }, alias)
      alias:free()
      host.delete(tensor)
    end)

    it("cannot be consumed twice", function()
      local tensor = memory:todlpack()
      local x = gpu.fromdlpack(tensor)
      helpers.raises(function() gpu.fromdlpack(tensor) end, "consumed")
      x:free()
      host.delete(memory:todlpack())
      helpers.raises(function() gpu.fromdlpack(tensor) end, "consumed")
      for _ = 1, 1000 do
        local again <close> = gpu.fromdlpack(memory:todlpack())
        assert.are.equal(6, #again)
      end
    end)

    it("is not exported from a computation that failed", function()
      helpers.raises(function() (memory // (memory - 1)):todlpack() end, "zero")
      helpers.raises(function() host.view(memory // (memory - 1)) end, "zero")
    end)

    it("is refused, and released, if it makes no sense", function()
      for cause, fields in pairs({
        ["version 2.0"] = { major = 2 },
        ["device type 10"] = { device_type = 10 },
        ["type code 10"] = { code = 10, bits = 8 },
        ["4 lanes"] = { lanes = 4 },
        ["9 dimensions"] = { shape = { 1, 1, 1, 1, 1, 1, 1, 1, 1 } },
        negative = { shape = { -1 } },
        overflows = { shape = { 1 << 40, 1 << 40 } },
        stride = { strides = { math.mininteger } },
        misaligned = { shape = { 2 }, byte_offset = 4 },
        NULL = { data = false },
      }) do
        assert.are.equal(1, releases(function() helpers.raises(function() import(fields) end, cause) end), cause)
      end
      for cause, fields in pairs({ dtype = { dtype = "f128" }, device = { device = "tpu" },
        sizeof = { extra_size = -8 }, ["later version"] = { extra_size = 8, later_field = 1 } }) do
        assert.are.equal(1, releases(function() helpers.raises(function() host.wrap(foreign(fields)) end, cause) end))
      end
      helpers.same(memory, host.wrap(foreign({ extra_size = 8 })))
      assert.are.equal(1, releases(function()
        helpers.raises(function() gpu.fromdlpack(host.tensor(foreign({})), { stream = 1 }) end, "light userdata")
      end))
    end)

    it("is told from what is no tensor", function()
      for _, value in ipairs({ 4096, "x", memory, io.stdout }) do
        helpers.raises(function() gpu.fromdlpack(value) end, "light userdata")
      end
      helpers.raises(function() gpu.fromdlpack(host.view(gpu.empty(0)).data) end, "NULL")
      local legacy = gpu.array({ 0x7F0012345600, 1, 0, 0, 0, 0, 0, 0, 0 }, { dtype = "i64", device = "cpu" })
      helpers.raises(function() gpu.fromdlpack(host.view(legacy).data) end, "max_version")
      helpers.raises(function() memory:todlpack({ copy = true }) end, "copy")
      helpers.raises(function() host.view() end, "an array")
    end)

    if device == "cpu" then
      it("is the very memory that the host sees", function()
        local data = host.view(memory).data
        local before = memory + 1
        host.poke(data, 0, 50)
        memory:apply(function(v) return v + 1 end)
        assert.are.same({ 51, 7, 2 }, { host.peek(data, 0), host.peek(data, 5), before[1] })
        helpers.raises(function() host.set_stream("cpu", data) end, "no streams")
      end)
      return
    end

    it("is refused if the device cannot reach it", function()
      local on_host = memory:to("cpu")
      helpers.raises(function() import({ data = host.view(on_host).data }) end, "reach")
      helpers.same({ 2, 3, 4, 5, 6, 7 }, memory + 1)
    end)

    -- Slow enough that a stream which did not wait would read the old value.
    local function slowly_add_one(v)
      local s = v + 0.5
      for _ = 1, 2000000 do
        s = math.sqrt(s + 1)
      end
      return v + math.floor(s)
    end

    it("keeps its order across streams", function()
      local stream, x, bump = host.new_stream(), gpu.zeros(1), gpu.func(slowly_add_one)
      finally(function() host.set_stream(device, nil) end)
      for count, given in ipairs({ stream, false }) do
        x:apply(bump)
        host.set_stream(device, given)
        assert.are.equal(count, x[1])
      end

      x:apply(bump)
      local tensor = x:todlpack({ stream = stream })
      assert.are.equal(3, host.read_on_stream(host.inspect(tensor).data, stream))
      x:apply(bump)
      host.delete(x:todlpack())
      assert.are.equal(4, host.read_on_stream(host.inspect(tensor).data, stream))
      host.set_stream(device, stream)
      x:apply(bump)
      assert.are.equal(5, host.read_on_stream(host.view(x).data, stream))
      host.set_stream(device, nil)

      host.clear_late_on_stream(host.inspect(tensor).data, stream)
      assert.are.equal(0, gpu.fromdlpack(tensor, { stream = stream })[1])
    end)
  end)
end)
