/* What the benchmarks need and Lua lacks: a wall clock, affinity, and the bare speed of the CUDA
 * driver and NVRTC on the first GPU. */
#include "device/cuda/api.h"
#include "device/cuda/toolkit.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { OLDEST_NVRTC = 12, FIRST_NVRTC_WITH_CACHE = 1209 };

static const char EMPTY_KERNEL[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                                   ".visible .entry empty(.param .u64 unused) { ret; }\n";

static CudaFunctions cuda;
static CudaResult (*memory_info)(size_t *available, size_t *total);

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void check(lua_State *L, CudaResult result) {
  if (result != CUDA_SUCCESS) luaL_error(L, "CUDA error %d", (int)result);
}

static void start_cuda(lua_State *L) {
  if (memory_info) return;
  Error error;
  void *library = library_open("libcuda.so.1", &error);
  if (!library || !library_bind(library, "CUDA", CUDA_FUNCTIONS(LIBRARY_SYMBOL), &cuda, &error)) {
    luaL_error(L, "%s", error.message);
    return;
  }
  CudaContext context = NULL;
  check(L, cuda.init(0));
  check(L, cuda.context_retain(&context, 0));
  check(L, cuda.context_push(context));
  memory_info = (CudaResult(*)(size_t *, size_t *))dlsym(library, "cuMemGetInfo_v2");
}

static int now(lua_State *L) {
  lua_pushnumber(L, seconds_now());
  return 1;
}

static int use_one_core(lua_State *L) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) return luaL_error(L, "cannot set affinity");
  return 0;
}

/* launch_seconds(calls): the time of one launch of an empty kernel. */
static int launch_seconds(lua_State *L) {
  lua_Integer calls = luaL_checkinteger(L, 1);
  start_cuda(L);
  CudaModule module = NULL;
  CudaFunction function = NULL;
  CudaAddress unused = 0;
  void *arguments[] = {&unused};
  check(L, cuda.module_load(&module, EMPTY_KERNEL));
  check(L, cuda.module_function(&function, module, "empty"));
  double start = 0;
  for (lua_Integer i = -1; i < calls; i++) {
    if (i == 0) start = seconds_now();
    check(L, cuda.launch(function, 1, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL));
  }
  check(L, cuda.stream_wait(NULL));
  lua_pushnumber(L, (seconds_now() - start) / (double)calls);
  check(L, cuda.module_unload(module));
  return 1;
}

static void fill_randomly(lua_State *L, CudaAddress memory, size_t size) {
  enum { SEED_BYTES = 1 << 16 };
  uint64_t words[SEED_BYTES / sizeof(uint64_t)], state = 1;
  for (size_t i = 0; i < COUNT_OF(words); i++) words[i] = state = state * 6364136223846793005U + 1;
  check(L, cuda.upload(memory, words, SEED_BYTES, NULL));
  for (size_t filled = SEED_BYTES; filled < size; filled *= 2) {
    check(L, cuda.copy(memory + filled, memory, filled, NULL));
  }
}

/* copy_seconds(bytes, calls): the time of one device-to-device copy; `bytes` is a power of 2. */
static int copy_seconds(lua_State *L) {
  size_t size = (size_t)luaL_checkinteger(L, 1);
  lua_Integer calls = luaL_checkinteger(L, 2);
  start_cuda(L);
  CudaAddress from = 0, to = 0;
  check(L, cuda.allocate(&from, size));
  check(L, cuda.allocate(&to, size));
  fill_randomly(L, from, size);
  check(L, cuda.copy(to, from, size, NULL));
  check(L, cuda.stream_wait(NULL));
  double start = seconds_now();
  for (lua_Integer i = 0; i < calls; i++) check(L, cuda.copy(to, from, size, NULL));
  check(L, cuda.stream_wait(NULL));
  lua_pushnumber(L, (seconds_now() - start) / (double)calls);
  check(L, cuda.free(from));
  check(L, cuda.free(to));
  return 1;
}

static const NvrtcFunctions *start_nvrtc(lua_State *L) {
  static NvrtcFunctions nvrtc;
  if (nvrtc.compile) return &nvrtc;
  int driver = 0;
  char path[PATH_MAX];
  check(L, cuda.version(&driver));
  if (!toolkit_find_library("nvrtc", driver / 1000, OLDEST_NVRTC, path))
    luaL_error(L, "NVRTC was not found");
  Error error;
  void *library = library_open(path, &error);
  if (!library || !library_bind(library, path, NVRTC_FUNCTIONS(LIBRARY_SYMBOL), &nvrtc, &error))
    luaL_error(L, "%s", error.message);
  return &nvrtc;
}

/* compile_seconds(source): the time that NVRTC takes to make a cubin, without its own cache. */
static int compile_seconds(lua_State *L) {
  const char *source = luaL_checkstring(L, 1);
  start_cuda(L);
  const NvrtcFunctions *nvrtc = start_nvrtc(L);
  int major = 0, minor = 0;
  char architecture[32];
  check(L, cuda.device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  check(L, cuda.device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
  (void)snprintf(architecture, sizeof architecture, "-arch=sm_%d%d", major, minor);
  nvrtc->version(&major, &minor);
  const char *options[] = {architecture, "--no-cache"};
  int option_count = major * 100 + minor >= FIRST_NVRTC_WITH_CACHE ? 2 : 1;
  NvrtcProgram program = NULL;
  double start = seconds_now();
  unsigned result = nvrtc->create(&program, source, "kernel.cu", 0, NULL, NULL);
  if (!result) result = nvrtc->compile(program, option_count, options);
  if (program) nvrtc->destroy(&program);
  lua_pushnumber(L, seconds_now() - start);
  return result ? luaL_error(L, "%s", nvrtc->error_string(result)) : 1;
}

/* The bytes of the GPU's memory that are taken, by any process. */
static int memory_taken(lua_State *L) {
  start_cuda(L);
  size_t available = 0, total = 0;
  check(L, memory_info(&available, &total));
  lua_pushinteger(L, (lua_Integer)(total - available));
  return 1;
}

static int set_variable(lua_State *L) {
  setenv(luaL_checkstring(L, 1), luaL_checkstring(L, 2), 1);
  return 0;
}

__attribute__((visibility("default"))) int luaopen_bench_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"now", now},
                                       {"setenv", set_variable},
                                       {"use_one_core", use_one_core},
                                       {"launch_seconds", launch_seconds},
                                       {"copy_seconds", copy_seconds},
                                       {"compile_seconds", compile_seconds},
                                       {"memory_taken", memory_taken},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
