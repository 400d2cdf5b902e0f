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
        "src/array/access.c",
        "src/array/array.c",
        "src/array/shape.c",
        "src/base/arena.c",
        "src/base/dtype.c",
        "src/base/error.c",
        "src/binding/arguments.c",
        "src/binding/arithmetic.c",
        "src/binding/array_value.c",
        "src/binding/copies.c",
        "src/binding/element.c",
        "src/binding/indexing.c",
        "src/binding/make.c",
        "src/binding/module.c",
        "src/binding/nested.c",
        "src/binding/reductions.c",
        "src/binding/run.c",
        "src/binding/script.c",
        "src/binding/state.c",
        "src/binding/views.c",
        "src/codegen/address.c",
        "src/codegen/facts.c",
        "src/codegen/fold.c",
        "src/codegen/kernel.c",
        "src/codegen/map_blocks.c",
        "src/codegen/map_rows.c",
        "src/codegen/map_tiles.c",
        "src/codegen/operation.c",
        "src/codegen/prelude.c",
        "src/codegen/printer.c",
        "src/codegen/text.c",
        "src/compiler/elementwise.c",
        "src/compiler/fold.c",
        "src/compiler/ir.c",
        "src/compiler/program.c",
        "src/compiler/range.c",
        "src/compiler/simplify.c",
        "src/device/cpu/compiler.c",
        "src/device/cpu/cpu.c",
        "src/device/cpu/scratch.c",
        "src/device/cuda/cuda.c",
        "src/device/cuda/driver.c",
        "src/device/cuda/nvrtc.c",
        "src/device/cuda/nvrtc_search.c",
        "src/device/cuda/transfer.c",
        "src/device/device.c",
        "src/device/disk_cache.c",
        "src/device/files.c",
        "src/device/host.c",
        "src/device/library.c",
        "src/device/opencl/opencl.c",
        "src/device/opencl/platforms.c",
        "src/device/pool.c",
        "src/device/report.c",
        "src/device/workers.c",
        "src/runtime/buffer.c",
        "src/runtime/fold_job.c",
        "src/runtime/fusion.c",
        "src/runtime/kernel_cache.c",
        "src/runtime/launch.c",
        "src/runtime/map.c",
        "src/runtime/node.c",
        "src/runtime/operators.c",
        "src/runtime/outcome.c",
        "src/runtime/recipe.c",
        "src/runtime/reduce.c",
        "src/runtime/runtime.c",
        "src/runtime/scan.c",
        "src/runtime/transfer.c",
        "src/runtime/walk.c",
        "src/runtime/workspace.c",
        "src/runtime/write.c",
        -- end
      },
    },
    -- begin modules
    ["gpufunc.activations"] = "lua/gpufunc/activations.lua",
    -- end
  },
  copy_directories = { "docs", "examples" },
}
