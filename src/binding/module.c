/* Opens the module, and defines its functions about devices. */
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/groups.h"
#include "binding/script.h"
#include "binding/state.h"
#include "binding/tables.h"
#include "device/registry.h"
#include "formats/archive.h"
#include "formats/picture.h"
#include "gpufunc.h"
#include "mpi/start.h"
#include "os/files.h"

#include <dlfcn.h>
#include <string.h>

enum { MAX_LISTED_DEVICES = 64, REPORT_SIZE = 8192 };

static const char MODULE_KEY = 0;

static int list_devices(lua_State *L) {
  DeviceDescription devices[MAX_LISTED_DEVICES];
  int count = device_list(devices, MAX_LISTED_DEVICES);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_createtable(L, 0, 3);
    set_string(L, "name", devices[i].name);
    set_string(L, "description", devices[i].description);
    set_integer(L, "memory", (int64_t)devices[i].memory);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int choose_device(lua_State *L) {
  if (!lua_isnoneornil(L, 1)) {
    Context *context = state_context(L, check_device(L, 1));
    context->runtime->default_context = context;
    context->runtime->is_default_chosen = true;
  }
  lua_pushstring(L, default_device(L)->about.name);
  return 1;
}

static const char *const TIERS[] = {
    [TIER_AUTO] = "auto", [TIER_INTERPRETED] = "interpreted", [TIER_COMPILED] = "compiled"};

static void set_tier(lua_State *L, int index, const char *what) {
  for (size_t policy = 0; policy < COUNT_OF(TIERS); policy++) {
    if (lua_type(L, index) != LUA_TSTRING || strcmp(lua_tostring(L, index), TIERS[policy]) != 0)
      continue;
    state_runtime(L)->tier_policy = (TierPolicy)policy;
    return;
  }
  raise_expected(L, index, what, "\"auto\", \"interpreted\" or \"compiled\"");
}

static int choose_tier(lua_State *L) {
  if (!lua_isnoneornil(L, 1)) set_tier(L, 1, "the tier");
  lua_pushstring(L, TIERS[state_runtime(L)->tier_policy]);
  return 1;
}

static int synchronize(lua_State *L) {
  ATTEMPT(L, runtime_synchronize(state_runtime(L), &error));
  return 0;
}

static int stats(lua_State *L) {
  bool lists_schedules = lua_toboolean(L, 1);
  lua_createtable(L, 0, 5);
  const Runtime *runtime = state_runtime(L);
  size_t in_use = 0, pooled = 0;
  for (const Context *context = runtime->contexts; context; context = context->next) {
    in_use += pool_bytes_in_use(context->pool);
    pooled += pool_bytes_pooled(context->pool);
  }
  set_integer(L, "compiles", runtime->compiles);
  set_integer(L, "disk_hits", runtime->disk_hits);
  set_integer(L, "launches", runtime->launches);
  set_integer(L, "interpreted", runtime->interpreted);
  set_integer(L, "bytes_in_use", (int64_t)in_use);
  set_integer(L, "bytes_pooled", (int64_t)pooled);
  if (!lists_schedules) return 1;
  int64_t end = runtime->launches, count = end < REMEMBERED_LAUNCHES ? end : REMEMBERED_LAUNCHES;
  lua_createtable(L, (int)count, 0);
  for (int64_t i = 0; i < count; i++) {
    lua_pushstring(L, runtime->schedules[(end - count + i) % REMEMBERED_LAUNCHES]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "schedules");
  return 1;
}

static int info(lua_State *L) {
  char report[REPORT_SIZE] = "";
  device_report(report, sizeof report);
  FILE *libraries = fmemopen(report, sizeof report - 1, "a");
  if (!libraries) raise_error(L, "out of host memory");
  archive_report(libraries);
  picture_report(libraries);
  transport_report(libraries);
  fclose(libraries);
  lua_pushstring(L, report);
  return 1;
}

/* Keeps the library loaded. lua_close would unload it while worker threads and drivers still use
 * it. */
static void pin_library(void) {
  Dl_info library;
  if (!dladdr(&MODULE_KEY, &library) || !library.dli_fname) return;
  void *handle = dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
  if (handle) dlclose(handle);
}

static void check_lua_version(lua_State *L) {
  if (host_is_this_build(L)) return;
  luaL_error(L,
             "gpufunc: this module was built for %s, and this is another version: build it again "
             "for Lua 5.4, Lua 5.5 or LuaJIT 2.1, whichever runs it",
             HOST.name);
}

static GroupOpener *const GROUPS[] = {
    adapt_open,     arithmetic_open, complex_open,     copies_open,     dlpack_open,
    files_open,     indexing_open,   kernels_open,     make_open,       nested_open,
    product_open,   random_open,     raw_kernels_open, reductions_open, scripted_open,
    selection_open, stencil_open,    views_open,       strings_open,    compile_open,
    profile_open,   grad_open,       mpi_open,         buffers_open,    function_open};

/* A state gets the same module table at every require, since the compiler recognises its functions
 * by identity. */
int luaopen_gpufunc(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"devices", list_devices},
                                       {"device", choose_device},
                                       {"tier", choose_tier},
                                       {"synchronize", synchronize},
                                       {"stats", stats},
                                       {"info", info},
                                       {NULL, NULL}};
  check_lua_version(L);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE_KEY) == LUA_TTABLE) return 1;
  pin_library();
  int top = lua_gettop(L);
  Tables tables = {.module = top + 1, .methods = top + 2, .metatable = top + 3};
  lua_newtable(L);
  script_open(L, tables.module);
  state_open(L);
  if (lua_pushstring(L, environment_value("GPUFUNC_TIER"))) set_tier(L, -1, "GPUFUNC_TIER");
  lua_pop(L, 1);
  lua_newtable(L);
  array_value_open(L, tables.methods);
  add_functions(L, tables.module, FUNCTIONS);
  lua_pushliteral(L, "0.1.0");
  lua_setfield(L, tables.module, "_VERSION");
  for (size_t i = 0; i < COUNT_OF(GROUPS); i++) GROUPS[i](L, tables);
  lua_settop(L, tables.module);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &MODULE_KEY);
  return 1;
}
