-- gpu.load and gpu.save.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")
local formats = require("spec.support.formats")

local function npy(header, data, version)
  return "\x93NUMPY" .. string.pack(version and "<BBs4" or "<BBs2", version or 1, 0, header .. "\n") .. (data or "")
end

local function header_of(descr, shape, order)
  return ("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }"):format(descr, order or "False", shape)
end

describe(".npy files", function()
  local folder, remove, path

  before_each(function()
    folder, remove = helpers.temp_dir()
    path = folder .. "/x.npy"
  end)
  after_each(function() remove() end)

  local function load(bytes, opts)
    helpers.write_file(path, bytes)
    return gpu.load(path, opts)
  end

  local function refuses(bytes, ...) helpers.raises(function() load(bytes) end, "x.npy", ...) end

  local function in_folder(command) return helpers.run(("cd %s && %s"):format(helpers.quote(folder), command)) end

  helpers.each_device(function(device)
    it("may be big-endian and column-major", function()
      local x = load(npy(header_of(">f8", "(2, 3)", "True"), string.pack(">dddddd", 1, 4, 2, 5, 3, 6)))
      assert.are.same({ "f64", device }, { x.dtype, x.device })
      helpers.same({ { 1.0, 2.0, 3.0 }, { 4.0, 5.0, 6.0 } }, x)
      x:reshape(6)[2] = 9
      assert.are.equal(9, x:get(1, 2))
    end)

    it("are cast to the dtype and put on the device asked for", function()
      local bytes = npy(header_of("<i2", "(2,)"), string.pack("<i2i2", -7, 300))
      helpers.same({ -7.0, 300.0 }, load(bytes, "f32"))
      assert.are.equal("cpu", load(bytes, { device = "cpu" }).device)
    end)

    it("hold views and expressions that are larger than a buffer", function()
      local x = gpu.arange(1, 1200000):reshape({ 2, 600000 })
      for _, view in ipairs({ x, x:transpose(), x:slice(2, -1, 1, -1), x + 1, x[1]:broadcast_to({ 3, 600000 }) }) do
        gpu.save(path, view)
        local back = gpu.load(path)
        assert.are.same(view.shape, back.shape)
        assert.is_true(view:tobytes() == back:tobytes())
      end
    end)

    it("stay whole when an array cannot be saved", function()
      helpers.write_file(path, "old")
      helpers.raises(function() gpu.save(path, gpu.empty(2, "bf16")) end, "bf16", 'astype("f32")')
      helpers.raises(function() gpu.save(path, 1 // gpu.array({ 1, 0 }, "i64")) end, "zero")
      helpers.raises(function() gpu.save(path, { 1, 2 }) end, "an array")
      assert.are.same({ "old", "x.npy\n" }, { helpers.read_file(path), in_folder("ls -A") })
    end)
  end)

  it("go to NumPy and back", function()
    local python = formats.find_python()
    if not python then return pending("no Python has NumPy") end
    local script = ("%s %s/spec/support/numpy_files.py "):format(python, helpers.quote(helpers.root))
    local count = 0
    for name, dtype, shape, hex in in_folder(script .. "write ."):gmatch("(%d+):(%w+):([%d,]*):(%x*)\n") do
      local x = gpu.load(("%s/%s.npy"):format(folder, name), { device = helpers.devices[1] })
      local bytes = x:tobytes():gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)
      assert.are.same({ gpu.empty(0, dtype).dtype, shape, hex }, { x.dtype, table.concat(x.shape, ","), bytes }, name)
      gpu.save(("%s/%s.back.npy"):format(folder, name), x)
      count = count + 1
    end
    assert.are.equal(14 * 6 * 4, count)
    local values = gpu.loadtxt(folder .. "/table.txt", { columns = { "x", "y", "z" } })
    helpers.same(gpu.load(folder .. "/table.npy"), values)
    gpu.savetxt(folder .. "/table.back.csv", values)
    in_folder(script .. "check .")
    for name, cause in pairs({ ["objects.npy"] = "pickled", ["records.npy"] = "structured", ["strings.npy"] = "strings",
      ["dates.npy"] = "dates", ["deep.npy"] = "dimensions" }) do
      helpers.raises(function() gpu.load(folder .. "/" .. name) end, name, cause)
    end
  end)

  it("are read as other programs write them", function()
    helpers.same({ { 1, 2 } }, load(npy('{"shape":(1L,2L),"fortran_order":False,"descr":"u1"}', "\1\2more", 2)))
    assert.are.equal("\0\1\1", load(npy(header_of("|b1", "(3,)"), "\0\1\255")):tobytes())
  end)

  it("are refused if cut anywhere", function()
    local whole = npy(header_of("<f4", "(2,)"), string.pack("<ff", 1, 2))
    refuses("", "empty")
    for length = 1, #whole - 1 do
      refuses(whole:sub(1, length), "truncated")
    end
  end)

  it("are checked against their size before anything is allocated", function()
    refuses(npy(header_of("<f8", "(1000000, 1000000)"), "12345678"), "truncated", "8000000000000")
    refuses(npy(header_of("<f8", "(4294967296, 4294967296)")), "too large")
    refuses(npy(header_of("<f8", "(0, 99999999999999999999999999)")), "too large")
    refuses("\x93NUMPY\2\0\255\255\255\255{}", "limit")
  end)

  it("are refused if damaged or foreign", function()
    refuses("1,2,3\n4,5,6\n7,8,9\n", "not a .npy file", "loadtxt")
    refuses("\x80\4\x95 pickled", "pickle")
    refuses(npy(header_of("<f8", "()"), "12345678", 4), "version 4.0")
    refuses(npy(header_of("<f16", "()")), "long double")
    refuses(npy(header_of("<V2", "()")), "bfloat16")
    refuses(npy(header_of("<i3", "()")), "'<i3'")
    for _, header in ipairs({ header_of("<f8", "(-1,)"), header_of("<f8", "(1 1)"), header_of("<f8", "1"),
      header_of("<f8", "()", "0"), header_of("<f8", "()") .. "x", "{'descr': '<f8', 'shape': ()}", "[1, 2]",
      "{'descr': '<f8', 'descr': '<f4'}", "{'other': 1}", "{'descr': '<f8" }) do
      refuses(npy(header, "12345678"), "damaged")
    end
    helpers.raises(function() gpu.load(folder) end, "directory")
    helpers.raises(function() gpu.load(folder .. "/absent") end, "absent", "No such file")
    helpers.raises(function() gpu.load(path .. "\0") end, "zero byte")
    helpers.raises(function() gpu.load(path, { mmap = true }) end, "mmap")
    helpers.raises(function() gpu.save(folder .. "/absent/x.npy", gpu.empty(1)) end, "absent", "No such file")
    helpers.raises(function() gpu.save(folder, gpu.empty(1)) end, "directory")
  end)

  it("stay whole when the disk fills", function()
    helpers.write_file(path, "old")
    helpers.write_file(folder .. "/save.lua", [[
      local gpu = require("gpufunc")
      local x = gpu.frombytes(("7"):rep(100000), 100000, { dtype = "u8", device = "cpu" })
      print(pcall(gpu.save, "x.npy", x))
      print(pcall(gpu.savetxt, "x.npy", x))]])
    local command = helpers.lua_command(folder .. "/save.lua", { cwd = folder })
    local output = in_folder("trap '' XFSZ; ulimit -f 16; " .. command)
    assert.are.equal(2, select(2, output:gsub("false[^\n]*gpufunc:[^\n]*too large", "")), output)
    assert.are.same({ "old", "save.lua\nx.npy\n" }, { helpers.read_file(path), in_folder("ls -A") })
  end)

  it("replace what a link points to, and keep its permissions", function()
    in_folder("mkdir real && echo old >real/y && chmod 640 real/y && ln -s real/y x.npy")
    local reader <close> = assert(io.open(path))
    gpu.save(path, gpu.array({ 5 }))
    assert.are.equal("old\n", reader:read("a"))
    assert.are.equal("real/y\n640\n", in_folder("readlink x.npy && stat -c %a real/y"))
    helpers.same({ 5 }, gpu.load(folder .. "/real/y"))
  end)

  it("stream in bounded memory", function()
    helpers.write_file(path, npy(header_of("|u1", "(134217728,)")))
    in_folder("truncate -s +128M x.npy")
    local output = helpers.run_lua([[
      local gpu = require("gpufunc")
      local function peak() return tonumber(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)")) end
      local before = peak()
      local x = gpu.load("x.npy", { device = "cpu" })
      gpu.save("/dev/null", x)
      print(x[#x], (peak() - before) // 1024)
    ]], { cwd = folder })
    local last, mebibytes = output:match("(%d+)\t(%d+)")
    assert.is_true(last == "0" and tonumber(mebibytes) < 128 + 64, output)
  end)
end)
