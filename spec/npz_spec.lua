-- gpu.load and gpu.save of .npz files.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local builders = require("spec.support.builders")
local formats = require("spec.support.formats")

local npy, zip = builders.npy, builders.zip

-- Replaces each array with text that has its dtype, shape and bytes.
local function contents(value)
  if type(value) ~= "table" then return value.dtype .. helpers.show(value.shape) .. value:tobytes() end
  local copy = {}
  for key, field in pairs(value) do
    copy[key] = contents(field)
  end
  return copy
end

describe(".npz files", function()
  if not helpers.has_library("libzip") then return pending("need libzip") end
  local folder, remove, path

  before_each(function()
    folder, remove = helpers.temp_dir()
    path = folder .. "/x.npz"
  end)
  after_each(function() remove() end)

  local function load(bytes, opts)
    helpers.write_file(path, bytes)
    return gpu.load(path, opts)
  end

  local function refuses(bytes, ...) helpers.raises(function() load(bytes) end, "x.npz", ...) end

  local function in_folder(command) return helpers.run(("cd %s && %s"):format(helpers.quote(folder), command)) end

  local function round_trips(nest)
    gpu.save(path, nest)
    assert.are.same(contents(nest), contents(gpu.load(path)))
  end

  helpers.each_device(function(device)
    it("load as the nest that was saved", function()
      local x = gpu.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "f32")
      local layer = { w = x:transpose(), b = x + 1 }
      round_trips({ layers = { layer, layer }, step = gpu.array(7), none = gpu.empty({ 0, 3 }, "bool") })
      assert.are.equal(device, gpu.load(path).layers[2].w.device)
      round_trips(helpers.list(12, gpu.array))
      round_trips({ x, { x, { x } }, name = x })
    end)

    it("hold views that are larger than a buffer", function()
      local x = gpu.arange(1, 1200000):reshape({ 2, 600000 })
      gpu.save(path, { x, x:transpose() })
      local back = gpu.load(path)
      assert.is_true(back[1]:tobytes() == x:tobytes() and back[2]:tobytes() == x:transpose():tobytes())
    end)

    it("are cast to the dtype and put on the device asked for", function()
      local bytes = zip({ "a.npy", npy("\1\2") }, { "b/", "" }, { "b/c", npy("\3"), method = 8 })
      helpers.same({ a = { 1.0, 2.0 }, b = { c = { 3.0 } } }, load(bytes, "f32"))
      assert.are.equal("cpu", load(bytes, { device = "cpu" }).b.c.device)
    end)

    it("stay whole when an array cannot be saved", function()
      helpers.write_file(path, "old")
      local x = gpu.array({ 1, 2 })
      helpers.raises(function() gpu.save(path, { a = x, b = gpu.empty(2, "bf16") }) end, '"b.npy"', "bf16")
      helpers.raises(function() gpu.save(path, { x, 1 // gpu.array({ 1, 0 }, "i64") }) end, "zero")
      x:free()
      helpers.raises(function() gpu.save(path, { x }) end, "freed")
      assert.are.same({ "old", "x.npz\n" }, { helpers.read_file(path), in_folder("ls -A") })
    end)
  end)

  it("keep keys that are text as text", function()
    local x = gpu.array({ 1 })
    for _, key in ipairs({ "0", "2", "01", "-1", "1.0", "1e0", "0x1", " 1", "", "a.npy", "%s", "größe", "\255\n\1",
      "a\\b", "99999999999999999999", ("k"):rep(30000) }) do
      round_trips({ [key] = { [key] = x } })
    end
    round_trips({ ["0"] = x, ["1"] = x, ["2"] = x })
    round_trips({ ["1"] = x, ["3"] = x })
    round_trips({ x, ["01"] = x })
  end)

  it("are not written for a nest that would load differently", function()
    local x = gpu.array({ 1 })
    local cycle, deep = { a = {} }, x
    cycle.a.b = cycle
    for _ = 1, 100 do
      deep = { deep }
    end
    round_trips(deep)
    helpers.write_file(path, "old")
    for _, case in ipairs({
      { { a = { ["b/c"] = x } }, '"a" has the key "b/c"' },
      { { ["1"] = x }, 'the string "1"' },
      { { x, ["2"] = x }, 'the string "2"' },
      { { x, ["1"] = x }, 'both the integer 1 and the string "1"' },
      { { x, nil, x }, "1 to n" },
      { { [0] = x }, "the integer 0" },
      { { x, [-1] = x }, "the integer -1" },
      { { [1.5] = x }, "1.5" },
      { { [true] = x }, "a boolean" },
      { { ["a\0"] = x }, "zero byte" },
      { { [("k"):rep(65532)] = x }, "65531 bytes" },
      { {}, "empty" },
      { { a = x, b = {} }, '"b" is empty' },
      { { a = { x, 2 } }, '"a/2" is a number' },
      { { a = false }, '"a" is a boolean' },
      { { a = io.stdout }, '"a" is a userdata' },
      { cycle, "cycle" },
      { { deep }, "100 deep" },
      { x, "a table of arrays" },
    }) do
      helpers.raises(function() gpu.save(path, case[1]) end, case[2])
    end
    assert.are.same({ "old", "x.npz\n" }, { helpers.read_file(path), in_folder("ls -A") })
  end)

  it("are refused if their names collide", function()
    local x = npy("\1")
    refuses(zip({ "a.npy", x }, { "a/b.npy", x }), '"a" names both')
    refuses(zip({ "a/b/c.npy", x }, { "a/b.npy", x }), '"a/b" names both')
    refuses(zip({ "a.npy", x }, { "a", x }), '"a" names two')
    refuses(zip({ "a.npy", x }, { "a.npy", x }), "same name")
    refuses(zip({ ("a/"):rep(100) .. "b.npy", x }), "100 deep")
  end)

  it("are recognised by their content", function()
    helpers.same({ 1, 2 }, load(npy("\1\2")))
    assert.are.same({}, load(zip()))
    gpu.save(folder .. "/X.NPZ", { a = gpu.array({ 3 }) })
    in_folder("mv X.NPZ x.npy")
    helpers.same({ a = { 3 } }, gpu.load(folder .. "/x.npy"))
  end)

  it("are refused if cut anywhere, and never load wrongly if a byte changes", function()
    local whole = zip({ "a.npy", npy("\1\2") }, { "b.npy", npy("\3"), method = 8 })
    local expected, descriptors = contents(load(whole)), formats.open_descriptors()
    for at = 1, #whole do
      refuses(whole:sub(1, at - 1))
      local ok, result = pcall(load, whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 0x82) .. whole:sub(at + 1))
      if ok then assert.are.same(expected, contents(result), at) else assert.matches("gpufunc: cannot load", result) end
    end
    assert.is_true(formats.open_descriptors() <= descriptors)
  end)

  it("are refused if damaged, foreign or too large", function()
    refuses(zip({ "a.npy", npy("\1"), crc = 1 }), '"a.npy"', "CRC")
    refuses(zip({ "a.npy", npy("\1"), crc = 1, method = 8 }), "CRC")
    refuses(zip({ "a.npy", npy("\1", 1 << 40) }), "truncated", "1099511627776")
    refuses(zip({ "a.npy", npy("\1", 1000), size = 1100, method = 8 }), '"a.npy"')
    refuses(zip({ "a.npy", npy("\1\2", 1) }), "more bytes")
    refuses(zip({ "a.npy", npy("\1"), size = 4000000000, method = 8 }), "claims 4000000000 bytes")
    refuses(zip({ "a.npy", npy("\1"), flags = 1 }), "encrypted")
    refuses(zip({ "a.npy", npy("\1"), method = 12 }), "method 12")
    refuses(zip({ "sheet.xml", "<?xml version='1.0'?>" }), '"sheet.xml"', "not a .npy file")
    local bomb = zip({ "a.npy", npy(("\0"):rep(1100000), 1100000000), size = 1100000100, method = 8, crc = 0 })
    refuses(bomb, "too large", "max_bytes")
    local data = npy(("\1"):rep(200))
    local two = zip({ "a.npy", data }, { "b.npy", data })
    assert.are.equal(200, #load(two, { max_bytes = 2 * #data }).b)
    helpers.raises(function() load(two, { max_bytes = 2 * #data - 1 }) end, "too large")
    helpers.raises(function() load(data, { max_bytes = 199 }) end, "too large")
    helpers.raises(function() load(data, { max_bytes = 0 }) end, "max_bytes", "1 or more")
  end)

  it("stay whole when the disk fills", function()
    helpers.write_file(path, "old")
    local output = helpers.run_lua([[
      local gpu = require("gpufunc")
      print(pcall(gpu.save, "x.npz", { gpu.frombytes(("7"):rep(100000), 100000, { dtype = "u8", device = "cpu" }) }))
    ]], { cwd = folder, before = "ulimit -f 16" })
    assert.matches("false.*gpufunc:.*too large", output)
    assert.are.same({ "old", "x.npz\n" }, { helpers.read_file(path), in_folder("ls -A") })
  end)

  it("go through pipes", function()
    helpers.write_file(folder .. "/save.lua", [[local gpu = require("gpufunc")
      gpu.save("x.npz", { a = gpu.frombytes(("7"):rep(100000), 100000, "u8") })]])
    helpers.write_file(folder .. "/load.lua", [[print(require("gpufunc").load("/dev/stdin").a[100000])]])
    local function command(name) return "(" .. helpers.lua_command(folder .. name, { cwd = folder }) .. ")" end
    local pipeline = command("/save.lua") .. " | " .. command("/load.lua")
    assert.are.equal("55\n", in_folder("ln -s /dev/stdout x.npz && " .. pipeline))
  end)

  it("go to NumPy and back", function()
    local python = formats.find_python()
    if not python then return pending("no Python has NumPy") end
    local function numpy(source)
      in_folder(python .. " -c " .. helpers.quote("import numpy as np, zipfile\n" .. source))
    end
    local arrays = [[
arrays = {"w": np.arange(6, dtype=">f4").reshape(2, 3).T, "l/1": np.array(True), "l/2": np.array([1j]),
          "größe": np.zeros(0)}
]]
    numpy(arrays .. [[
np.savez("plain.npz", **arrays)
np.savez_compressed("compressed.npz", **arrays)
zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 1
np.savez_compressed("zip64.npz", **arrays)
assert b"PK\6\6" in open("zip64.npz", "rb").read()]])
    for _, name in ipairs({ "plain", "compressed", "zip64" }) do
      local nest = gpu.load(("%s/%s.npz"):format(folder, name), { device = "cpu" })
      helpers.same({ { 0.0, 3.0 }, { 1.0, 4.0 }, { 2.0, 5.0 } }, nest.w)
      assert.are.equal(2, #nest.l)
      gpu.save(path, nest)
      numpy(arrays .. [[
back = np.load("x.npz")
assert sorted(back) == sorted(arrays) and back.zip.testzip() is None
for name, x in arrays.items(): assert back[name].dtype.name == x.dtype.name and np.array_equal(back[name], x), name]])
    end
  end)

  it("open libzip only when they need it, and name its package if it is missing", function()
    assert.matches("%.npz files: libzip %d", gpu.info())
    in_folder("touch libzip.so.4 libzip.so.5")
    local source = [[
      local gpu = require("gpufunc")
      local x = gpu.array({ 1 }, { device = "cpu" })
      gpu.save("x.npy", x)
      gpu.load("x.npy", { device = "cpu" })
      assert(not io.open("/proc/self/maps"):read("a"):find("libzip"))
      print(pcall(gpu.save, "x.npz", { x }))]]
    local output = helpers.run_lua(source, { cwd = folder, env = { LD_LIBRARY_PATH = folder } })
    assert.matches("install the package libzip4", output)
    assert.are.equal("true\n", helpers.run_lua(source, { cwd = folder }))
  end)
end)
