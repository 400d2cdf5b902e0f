-- The LuaCATS definitions name exactly what the module has.
local gpu = require("gpufunc")
local helpers = require("spec.support.helpers")

local function source_of(module) return helpers.read_file(assert(package.searchpath(module, package.path))) end

local DEFINITIONS = source_of("gpufunc.definitions")

local keys = helpers.sorted_keys

local function matches(text, pattern, more)
  local list = helpers.words(text, pattern)
  for _, name in ipairs(more or {}) do
    list[#list + 1] = name
  end
  table.sort(list)
  return list
end

local function annotations(class, source)
  return assert((source or DEFINITIONS):match("\n%-%-%-@class " .. class:gsub("%.", "%%.") .. "(\n.-\n)[^%-]"), class)
end

local function fields(class, source) return matches(annotations(class, source), "@field ([%w_]+)") end

local function functions(owner, more) return matches(DEFINITIONS, "\nfunction " .. owner .. "[.:]([%w_]+)", more) end

local function methods(value)
  local index = debug.getmetatable(value).__index
  return keys(type(index) == "table" and index or select(2, debug.getupvalue(index, 1)))
end

describe("the definitions", function()
  local x = gpu.array({ 1.5 }, { device = "cpu" })

  it("have the module's functions", function() assert.are.same(keys(gpu), functions("gpu", fields("gpufunc"))) end)

  it("have each type's methods", function()
    assert.are.same(methods(x), functions("Array", matches(DEFINITIONS, "\nArray%.([%w_]+) = gpu%.%1")))
    for _, name in ipairs(functions("Strings")) do assert.is_function(gpu.strings({})[name], name) end
    assert.are.same(methods(gpu.func("x")), functions("Function"))
    assert.are.same(methods(gpu.kernel(function() end)), functions("Kernel"))
    assert.are.same(keys(debug.getregistry()["gpufunc.cuda_kernel"].__index), functions("CudaKernel"))
  end)

  it("have fields and operators that exist", function()
    for class, value in pairs({ ["gpufunc.Array"] = x, ["gpufunc.Complex"] = gpu.complex(1, 2) }) do
      for _, field in ipairs(fields(class)) do
        assert.is_not_nil(value[field], field)
      end
      for _, operator in ipairs(matches(annotations(class), "@operator (%w+)")) do
        assert.is_function(debug.getmetatable(value)["__" .. operator], operator)
      end
    end
    assert.are.same(keys(gpu.stats(true)), fields("gpufunc.Stats"))
  end)

  it("have the options that each function lists", function()
    for class, call in pairs({
      Array = function(opts) gpu.zeros(1, opts) end,
      Reduce = function(opts) x:sum(1, opts) end,
      Variance = function(opts) x:var(1, opts) end,
      Function = function(opts) gpu.func("x", opts) end,
      Product = function(opts) x:matmul(x, opts) end,
      Stencil = function(opts) x:stencil("x", opts) end,
      Adapt = function(opts) gpu.adapt(x, opts) end,
      LoadText = function(opts) gpu.loadtxt("", opts) end,
      SaveText = function(opts) gpu.savetxt("", x, opts) end,
      DLPack = function(opts) x:todlpack(opts) end,
    }) do
      local message = helpers.raises(function() call({ unheard_of = 1 }) end, "the options are")
      local listed = matches(message:match("the options are (.*)"), "[%w_]+")
      assert.are.same(listed, fields("gpufunc." .. class .. "Options"))
    end
  end)

  it("have the other modules' functions", function()
    for _, class in ipairs({ "gpufunc.Activations", "gpufunc.Fft", "gpufunc.Linalg" }) do
      assert.are.same(keys(require(class:lower())), fields(class, source_of(class:lower())))
    end
  end)
end)
