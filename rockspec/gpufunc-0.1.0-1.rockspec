rockspec_format = "3.0"
package = "gpufunc"
version = "0.1.0-1"

-- Build from a clone with `luarocks make`; tools/pack-rock writes another URL here.
source = { url = "git+file://." }

description = {
  summary = "Run ordinary Lua functions over arrays on the GPU",
  detailed = [[
    Device arrays, and Lua functions translated into fused kernels for CUDA, OpenCL and the CPU.
    Drivers and compilers are opened at run time, so building needs only a C compiler and make.
  ]],
  license = "MIT",
  labels = { "gpu", "cuda", "opencl", "math" },
}

supported_platforms = { "linux" }
-- LuaRocks calls LuaJIT Lua 5.1. The build refuses the plain one, unless it finds luajit too.
dependencies = { "lua >= 5.1, < 5.6, ~= 5.2, ~= 5.3" }

build = {
  type = "make",
  build_target = "module",
  install_target = "install-module",
  variables = {
    -- LuaRocks may run as root, and with other flags, so it keeps out of the clone's build/. Each
    -- folder of headers gets its own objects.
    BUILD = "build-rock/$(LUA_INCDIR)",
    CFLAGS = "$(CFLAGS)",
    FOR_LUAROCKS = "yes",
    LUA = "$(LUA)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    LUA_CMODDIR = "$(LIBDIR)",
    LUA_LMODDIR = "$(LUADIR)",
  },
  copy_directories = { "docs", "examples", "include" },
}
