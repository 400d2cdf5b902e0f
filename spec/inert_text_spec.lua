-- Users' names, strings and paths are never code: not in a kernel, a command line or a format.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local ODD = "marker */ \"; ??/ \\\n#error %s%n%999999d `x` $(x) '"

describe("a user's text", function()
  helpers.each_device(function()
    it("stays out of the generated code, and comes back whole in errors", function()
      local text = ("local odd = ... return function(r) local marker = r[odd] assert(marker > 0, odd) "
        .. "return { [odd] = marker + #odd, tag = ({ [odd] = 1 })[%q] } end"):format(ODD)
      local f = gpu.func(assert(load(text, "=" .. ODD))(ODD), { name = ODD })
      helpers.same({ 1 + #ODD }, f({ [ODD] = gpu.array({ 1 }) })[ODD])
      assert.is_nil(f:source({ [ODD] = gpu.array({ 1 }) }):find("marker"))
      helpers.raises(function() gpu.map(f, { [ODD] = gpu.array({ 0 }) }) end, ODD .. ":1: " .. ODD)
    end)
  end)

  it("is quoted as it is where it is refused", function()
    local x = gpu.array({ 1 })
    helpers.raises(function() x:to(ODD) end, ODD)
    helpers.raises(function() x:astype(ODD) end, ODD)
    helpers.raises(function() gpu.func("x"):compile(ODD, x) end, ODD)
    helpers.raises(function() gpu.func("x"):compile("sm_90 --include-path=.", x) end, "unknown target")
    helpers.raises(function() gpu.func("x", { [ODD] = 1 }) end, ODD)
    helpers.raises(function() gpu.func(ODD, "1") end, "must be names")
    helpers.raises(function() gpu.load(ODD) end, ODD)
    helpers.raises(function() gpu.cuda_kernel("", ODD) end, "C++ name", ODD)
  end)

  it("names folders and files whatever it holds #compiled", function()
    local folder, remove = helpers.temp_dir()
    finally(remove)
    local odd = folder .. "/-o x; $(touch made) `touch made` '\" %s [a]*"
    helpers.run("mkdir " .. helpers.quote(odd))
    local output = helpers.run_lua([[
      local gpu = require("gpufunc")
      gpu.save(arg[1] .. "/-x.npy", gpu.array({ 1 }) + 1)
      print(gpu.load(arg[1] .. "/-x.npy")[1], gpu.stats().compiles)]],
      { cwd = folder, args = { odd }, env = { GPUFUNC_DEVICE = "cpu", TMPDIR = odd, GPUFUNC_CACHE_DIR = odd } })
    assert.are.equal("2\t1\n", output)
    assert.are.equal("1\n", helpers.run("ls " .. helpers.quote(folder) .. " | wc -l"))
  end)
end)
