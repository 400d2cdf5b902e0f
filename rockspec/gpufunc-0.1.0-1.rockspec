rockspec_format = "3.0"
package = "gpufunc"
version = "0.1.0-1"

-- Build from a clone with `luarocks make`; tools/pack-rock writes another URL here.
source = { url = "git+file://." }

description = {
  summary = "Run ordinary Lua functions over arrays on the GPU",
  detailed = [[
    Device arrays, and Lua functions translated into fused kernels for CUDA, OpenCL and the CPU.
    Drivers and compilers are opened at run time, so building needs only a C compiler.
  ]],
  license = "MIT",
  labels = { "gpu", "cuda", "opencl", "math" },
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }

-- `make rockspec` rewrites the lines between each "begin" and its "end".
build = {
  type = "builtin",
  modules = {
    gpufunc = {
      defines = { "_GNU_SOURCE" },
      incdirs = { "src" },
      libraries = { "m", "dl", "pthread" },
      -- A builtin rock has no field for linker options, but each folder here is also passed as
      -- -Wl,-rpath,FOLDER. So this names a folder that cannot exist, and then the options.
      libdirs = { "/dev/null,--version-script=rockspec/exports.map,-z,nodelete" },
      sources = {
        -- begin sources
        -- end
      },
    },
    -- begin modules
    -- end
  },
  copy_directories = { "docs", "examples" },
}
