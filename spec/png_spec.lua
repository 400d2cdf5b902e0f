-- gpu.load and gpu.save of .png files.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local builders = require("spec.support.builders")
local formats = require("spec.support.formats")

local GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6

local chunk, zlib, png = builders.chunk, builders.zlib, builders.png

describe(".png files", function()
  if not helpers.has_library("libpng") then return pending("need libpng") end
  local folder, remove, path

  before_each(function()
    folder, remove = helpers.temp_dir()
    path = folder .. "/x.png"
  end)
  after_each(function() remove() end)

  local function load(bytes, opts)
    helpers.write_file(path, bytes)
    return gpu.load(path, opts)
  end

  local function loads(dtype, expected, bytes)
    local x = load(bytes)
    assert.are.equal(dtype, x.dtype)
    helpers.same(expected, x)
  end

  local function refuses(bytes, ...) helpers.raises(function() load(bytes) end, "x.png", ...) end

  local function listing() return helpers.run("ls -A " .. helpers.quote(folder)) end

  helpers.each_device(function(device)
    it("hold u8 and u16 as they are, from any view", function()
      local rng = helpers.rng(1)
      for dtype, size in pairs({ u8 = 1, u16 = 2 }) do
        local bytes = ("."):rep(5 * 7 * 4 * size):gsub(".", function() return string.char(rng:integer(0, 255)) end)
        local x = gpu.frombytes(bytes, { 5, 7, 4 }, dtype)
        for _, view in ipairs({ x, x:slice(3, 1, 3), x[2], x[2]:transpose(), x:slice(1, -1, 1, -1) }) do
          gpu.save(path, view)
          local back = gpu.load(path)
          assert.are.same({ dtype, view.shape, device }, { back.dtype, back.shape, back.device })
          assert.are.equal(view:tobytes(), back:tobytes())
        end
      end
    end)

    it("hold floats clamped, as the nearest u8", function()
      for _, dtype in ipairs({ "f16", "bf16", "f32", "f64" }) do
        gpu.save(path, gpu.array({ { -1, 0, 0.25, 0.5, 0.75 }, { 1, 7, math.huge, -math.huge, 0 / 0 } }, dtype))
        loads("u8", { { 0, 0, 64, 128, 191 }, { 255, 255, 255, 0, 0 } }, helpers.read_file(path))
      end
    end)

    it("hold expressions with rows that straddle buffers", function()
      local levels = gpu.arange(1, 2200002):reshape({ 2, 1100001 }) % 256
      gpu.save(path, levels:astype("f32") / 255)
      assert.is_true(gpu.load(path):tobytes() == levels:astype("u8"):tobytes())
    end)

    it("are cast without scaling, and put on the device asked for", function()
      local bytes = png({ 2, 1, 8, GRAY }, { "\1\255" })
      helpers.same({ { 1.0, 255.0 } }, load(bytes, "f32"))
      assert.are.equal("cpu", load(bytes, { device = "cpu" }).device)
    end)

    it("stay whole when an array cannot be saved", function()
      helpers.write_file(path, "old")
      local function refuses_to_save(x, ...) helpers.raises(function() gpu.save(path, x) end, ...) end
      for _, shape in ipairs({ {}, { 4 }, { 2, 2, 1 }, { 2, 2, 2 }, { 3, 2, 5 }, { 1, 2, 2, 3 } }) do
        refuses_to_save(gpu.empty(shape, "u8"), "{h, w, 3}")
      end
      for _, dtype in ipairs({ "bool", "i8", "i64", "u32", "c64" }) do
        refuses_to_save(gpu.empty({ 2, 2 }, dtype), dtype, "astype")
      end
      refuses_to_save(gpu.empty({ 0, 2 }, "u8"), "each side", "{0, 2}")
      refuses_to_save(gpu.empty(1, "u8"):broadcast_to({ 1, 1 << 31 }), "each side")
      refuses_to_save((2 // gpu.array({ { 1, 0 } }, "i64")):astype("u8"), "zero")
      refuses_to_save({ gpu.empty({ 2, 2 }, "u8") }, "an array")
      assert.are.same({ "old", "x.png\n" }, { helpers.read_file(path), listing() })
    end)
  end)

  it("load their samples as stored, whatever their gamma", function()
    local notes = chunk("gAMA", string.pack(">I4", 100000)) .. chunk("sBIT", "\4\4\4") .. chunk("iCCP", "broken")
    loads("u8", { { { 1, 128, 254 } } }, png({ 1, 1, 8, RGB }, { "\1\128\254" }, notes))
    loads("u8", { { { 1, 2, 3, 0 } } }, png({ 1, 1, 8, RGBA }, { "\1\2\3\0" }))
    loads("u16", { { 0x0102 }, { 0xFF00 } }, png({ 1, 2, 16, GRAY }, { "\1\2", "\255\0" }))
    loads("u8", { { 7 } }, png({ 1, 1, 8, GRAY }, { "\7" }, chunk("tEXt", "note\0" .. ("x"):rep(100000))))
  end)

  it("load with palettes, few bits, transparency and interlacing", function()
    local palette = chunk("PLTE", "\1\2\3\4\5\6")
    loads("u8", { { { 4, 5, 6 }, { 1, 2, 3 } } }, png({ 2, 1, 1, PALETTE }, { "\x80" }, palette))
    loads("u8", { { { 4, 5, 6, 255 }, { 1, 2, 3, 9 } } },
      png({ 2, 1, 8, PALETTE }, { "\1\0" }, palette .. chunk("tRNS", "\9")))
    loads("u8", { { { 0, 0, 0 } } }, png({ 1, 1, 8, PALETTE }, { "\2" }, palette))
    loads("u8", { { 255, 0, 255 } }, png({ 3, 1, 1, GRAY }, { "\xA0" }))
    loads("u8", { { 0, 85, 170, 255 } }, png({ 4, 1, 2, GRAY }, { "\x1B" }))
    loads("u8", { { 17, 238 } }, png({ 2, 1, 4, GRAY }, { "\x1E" }))
    loads("u8", { { { 7, 7, 7, 9 } } }, png({ 1, 1, 8, GRAY_ALPHA }, { "\7\9" }))
    loads("u16", { { { 258, 258, 258, 3 } } }, png({ 1, 1, 16, GRAY_ALPHA }, { "\1\2\0\3" }))
    loads("u8", { { { 7, 7, 7, 0 }, { 8, 8, 8, 255 } } }, png({ 2, 1, 8, GRAY }, { "\7\8" }, chunk("tRNS", "\0\7")))
    loads("u8", { { { 1, 2, 3, 0 } } }, png({ 1, 1, 8, RGB }, { "\1\2\3" }, chunk("tRNS", "\0\1\0\2\0\3")))
    loads("u8", { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } },
      png({ 3, 3, 8, GRAY, 1 }, { "\1", "\3", "\7\9", "\2", "\8", "\4\5\6" }))
  end)

  it("are recognised by their content, from a pipe too", function()
    gpu.save(folder .. "/x.npy", gpu.array({ 1.5 }))
    helpers.same({ 1.5 }, load(helpers.read_file(folder .. "/x.npy")))
    gpu.save(folder .. "/X.PNG", gpu.array({ { 9 } }, "u8"))
    assert.are.equal("\x89PNG", helpers.read_file(folder .. "/X.PNG"):sub(1, 4))
    helpers.write_file(folder .. "/load.lua", [[print(require("gpufunc").load("/dev/stdin"):get(1, 1))]])
    local command = ("cat %s/X.PNG | (%s)"):format(helpers.quote(folder), helpers.lua_command(folder .. "/load.lua"))
    assert.are.equal("9\n", helpers.run(command))
    helpers.raises(function() gpu.loadtxt(folder .. "/X.PNG") end, "gpu.load")
  end)

  it("are refused if cut or changed anywhere", function()
    local whole = png({ 2, 1, 8, PALETTE }, { "\1\0" }, chunk("PLTE", "\1\2\3\4\5\6") .. chunk("tRNS", "\9"))
    local descriptors = formats.open_descriptors()
    for at = 1, #whole do
      refuses(whole:sub(1, at - 1), at > 4 and "truncated" or "")
      refuses(whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 0x82) .. whole:sub(at + 1))
    end
    assert.is_true(formats.open_descriptors() <= descriptors)
  end)

  it("are refused if their data and header disagree, or if they are too large", function()
    refuses(png({ 1, 2, 8, GRAY }, { "\1" }), "damaged")
    refuses(png({ 1, 1, 8, GRAY }, { "\1", "\2" }), "damaged")
    refuses(png({ 1, 1, 8, GRAY }, zlib("\0\1"):sub(1, -2) .. "\0"), "damaged")
    refuses(png({ 0, 1, 8, GRAY }, { "" }), "damaged")
    refuses(png({ 1, 1, 8, PALETTE }, { "\0" }), "damaged")
    refuses(png({ 30000, 30000, 8, GRAY }, { "\1" }), "30000 by 30000")
    refuses(png({ 0x7FFFFFFF, 0x7FFFFFFF, 16, RGBA }, { "\1" }), "more than the file holds")
    refuses(png({ 20000, 20000, 1, PALETTE }, ("\0"):rep(50000), chunk("PLTE", "\1\2\3")), "too large", "max_bytes")
    local small = png({ 2, 1, 8, RGB }, { "\1\2\3\4\5\6" })
    assert.are.same({ 1, 2, 3 }, load(small, { max_bytes = 6 }).shape)
    helpers.raises(function() load(small, { max_bytes = 5 }) end, "too large")
  end)

  it("stay whole when the disk fills", function()
    helpers.write_file(path, "old")
    local output = helpers.run_lua([[
      local gpu = require("gpufunc")
      local noise = ("."):rep(90000):gsub(".", function() return string.char(math.random(0, 255)) end)
      print(pcall(gpu.save, "x.png", gpu.frombytes(noise, { 300, 300 }, { dtype = "u8", device = "cpu" })))
    ]], { cwd = folder, before = "ulimit -f 16" })
    assert.matches("false.*gpufunc:.*too large", output)
    assert.are.same({ "old", "x.png\n" }, { helpers.read_file(path), listing() })
  end)

  it("open libpng only when they need it, and name its package if it is missing", function()
    assert.matches("%.png files: libpng 1%.6", gpu.info())
    helpers.write_file(folder .. "/libpng16.so.16", "")
    local source = [[
      local gpu = require("gpufunc")
      local x = gpu.ones({ 1, 1 }, { device = "cpu" })
      assert(not io.open("/proc/self/maps"):read("a"):find("libpng"))
      print(pcall(gpu.save, "x.png", x))]]
    local output = helpers.run_lua(source, { cwd = folder, env = { LD_LIBRARY_PATH = folder } })
    assert.matches("install the package libpng16%-16", output)
    assert.are.equal("true\n", helpers.run_lua(source, { cwd = folder }))
  end)
end)
