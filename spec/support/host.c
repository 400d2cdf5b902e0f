/* What the specs need in order to act as a host, and as another library that speaks DLPack. */
#include "base/dlpack.h"

#include <dlfcn.h>
#include <gpufunc.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_DIMENSIONS = 10 };

static int releases;

typedef struct {
  DlpackTensor tensor;
  int64_t shape[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
} Foreign;

static void release(void *memory) {
  free(memory);
  releases++;
}

static void delete_foreign(DlpackTensor *tensor) {
  release(tensor);
}

/* LuaJIT's integers beyond 2^53 are cdata. */
static lua_Integer to_integer(lua_State *L, int index) {
  return lua_type(L, index) > LUA_TTHREAD ? *(const int64_t *)lua_topointer(L, index)
                                          : lua_tointeger(L, index);
}

static lua_Integer integer_field(lua_State *L, const char *name, lua_Integer otherwise) {
  lua_getfield(L, 1, name);
  lua_Integer value = lua_isnil(L, -1) ? otherwise : to_integer(L, -1);
  lua_pop(L, 1);
  return value;
}

static int list_field(lua_State *L, const char *name, int64_t *list) {
  int top = lua_gettop(L), count = 0;
  lua_getfield(L, 1, name);
  for (; lua_istable(L, top + 1); count++) {
    lua_rawgeti(L, top + 1, count + 1);
    if (lua_isnil(L, -1)) break;
    list[count] = to_integer(L, -1);
  }
  lua_settop(L, top);
  return count;
}

/* From a table with data (a pointer), shape, and optionally the other fields of a tensor. */
static Foreign *new_foreign(lua_State *L) {
  Foreign *foreign = calloc(1, sizeof *foreign);
  lua_getfield(L, 1, "data");
  int ndim = list_field(L, "shape", foreign->shape);
  foreign->tensor = (DlpackTensor){
      .version = {integer_field(L, "major", 1), integer_field(L, "minor", 0)},
      .deleter = delete_foreign,
      .flags = integer_field(L, "flags", 0),
      .dl_tensor = {
          .data = lua_touserdata(L, -1),
          .device = {integer_field(L, "device_type", 1), integer_field(L, "device_id", 0)},
          .ndim = ndim,
          .dtype = {integer_field(L, "code", 0), integer_field(L, "bits", 64),
                    integer_field(L, "lanes", 1)},
          .shape = ndim ? foreign->shape : NULL,
          .strides = list_field(L, "strides", foreign->strides) ? foreign->strides : NULL,
          .byte_offset = integer_field(L, "byte_offset", 0)}};
  return foreign;
}

static int make_tensor(lua_State *L) {
  lua_pushlightuserdata(L, new_foreign(L));
  return 1;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void push_layout(lua_State *L, void *data, int ndim, const int64_t *shape,
                        const int64_t *strides) {
  lua_newtable(L);
  lua_pushlightuserdata(L, data);
  lua_setfield(L, -2, "data");
  for (int list = 0; list < 2; list++) {
    lua_newtable(L);
    for (int axis = 0; axis < ndim; axis++) {
      lua_pushinteger(L, (list ? strides : shape)[axis]);
      lua_rawseti(L, -2, axis + 1);
    }
    lua_setfield(L, -2, list ? "strides" : "shape");
  }
}

static int inspect(lua_State *L) {
  const DlpackTensor *tensor = lua_touserdata(L, 1);
  const __typeof__(tensor->dl_tensor) *inner = &tensor->dl_tensor;
  push_layout(L, inner->data, inner->ndim, inner->shape, inner->strides);
  set_integer(L, "major", tensor->version.major);
  set_integer(L, "flags", (lua_Integer)tensor->flags);
  set_integer(L, "device_type", inner->device.device_type);
  set_integer(L, "device_id", inner->device.device_id);
  set_integer(L, "code", inner->dtype.code);
  set_integer(L, "bits", inner->dtype.bits);
  set_integer(L, "lanes", inner->dtype.lanes);
  set_integer(L, "byte_offset", (lua_Integer)inner->byte_offset);
  return 1;
}

static void *call_deleter(void *tensor) {
  ((DlpackTensor *)tensor)->deleter(tensor);
  return NULL;
}

static int delete_on_thread(lua_State *L) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, call_deleter, lua_touserdata(L, 1)) == 0)
    pthread_join(thread, NULL);
  return 0;
}

static int count_releases(lua_State *L) {
  lua_pushinteger(L, releases);
  return 1;
}

/* Runs source in a new state, closes that, and returns the pointer that the source returned. */
static int from_closed_state(lua_State *L) {
  lua_State *other = luaL_newstate();
  luaL_openlibs(other);
  int failed = luaL_dostring(other, luaL_checkstring(L, 1));
  if (failed)
    lua_pushstring(L, lua_tostring(other, -1));
  else
    lua_pushlightuserdata(L, lua_touserdata(other, -1));
  lua_close(other);
  return failed ? lua_error(L) : 1;
}

/* Takes what `tensor` takes, with dtype, device and size. */
static int wrap(lua_State *L) {
  Foreign *foreign = new_foreign(L);
  lua_getfield(L, 1, "dtype");
  lua_getfield(L, 1, "device");
  struct {
    gpufunc_View view;
    int64_t later_field;
  } newer = {{.size = sizeof(gpufunc_View) + integer_field(L, "extra_size", 0),
              .data = foreign->tensor.dl_tensor.data,
              .dtype = lua_tostring(L, -2),
              .device = lua_tostring(L, -1),
              .ndim = foreign->tensor.dl_tensor.ndim,
              .readonly = (int)foreign->tensor.flags,
              .shape = foreign->shape,
              .strides = foreign->tensor.dl_tensor.strides},
             integer_field(L, "later_field", 0)};
  return gpufunc_wrap(L, &newer.view, release, foreign) == LUA_OK ? 1 : lua_error(L);
}

static int view(lua_State *L) {
  gpufunc_View view = {.size = sizeof view};
  if (gpufunc_view(L, 1, &view) != LUA_OK) return lua_error(L);
  push_layout(L, view.data, view.ndim, view.shape, view.strides);
  set_integer(L, "flags", view.readonly);
  lua_pushstring(L, view.dtype);
  lua_setfield(L, -2, "dtype");
  lua_pushstring(L, view.device);
  lua_setfield(L, -2, "device");
  return 1;
}

static int set_stream(lua_State *L) {
  return gpufunc_set_stream(L, lua_tostring(L, 1), lua_touserdata(L, 2)) ? lua_error(L) : 0;
}

#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

static int new_stream(lua_State *L) {
  enum { NON_BLOCKING = 1 };
  void *stream = NULL;
  if (DRIVER(cuStreamCreate, void **, unsigned)(&stream, NON_BLOCKING)) luaL_error(L, "no stream");
  lua_pushlightuserdata(L, stream);
  return 1;
}

/* These two take the address of a double on the GPU, and a stream. */
static int read_on_stream(lua_State *L) {
  double value = -1;
  void *data = lua_touserdata(L, 1), *stream = lua_touserdata(L, 2);
  DRIVER(cuMemcpyDtoHAsync_v2, void *, void *, size_t, void *)(&value, data, sizeof value, stream);
  DRIVER(cuStreamSynchronize, void *)(stream);
  lua_pushnumber(L, value);
  return 1;
}

static void dawdle(void *unused) {
  (void)unused;
  usleep(100000);
}

static int clear_late_on_stream(lua_State *L) {
  void *data = lua_touserdata(L, 1), *stream = lua_touserdata(L, 2);
  DRIVER(cuLaunchHostFunc, void *, void (*)(void *), void *)(stream, dawdle, NULL);
  DRIVER(cuMemsetD8Async, void *, unsigned char, size_t, void *)(data, 0, sizeof(double), stream);
  return 0;
}

/* These two take an address in the host's memory, and count 64-bit integers from 0. */
static int peek(lua_State *L) {
  lua_pushinteger(L, ((int64_t *)lua_touserdata(L, 1))[lua_tointeger(L, 2)]);
  return 1;
}

static int poke(lua_State *L) {
  ((int64_t *)lua_touserdata(L, 1))[lua_tointeger(L, 2)] = lua_tointeger(L, 3);
  return 0;
}

int luaopen_host(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"tensor", make_tensor},
                                       {"inspect", inspect},
                                       {"delete", delete_on_thread},
                                       {"releases", count_releases},
                                       {"from_closed_state", from_closed_state},
                                       {"wrap", wrap},
                                       {"view", view},
                                       {"set_stream", set_stream},
                                       {"new_stream", new_stream},
                                       {"read_on_stream", read_on_stream},
                                       {"clear_late_on_stream", clear_late_on_stream},
                                       {"peek", peek},
                                       {"poke", poke},
                                       {NULL, NULL}};
  luaL_newlib(L, FUNCTIONS);
  return 1;
}
