/* Implements gpufunc.h. Each function does its work in a protected call. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/state.h"
#include "gpufunc.h"
#include "ops/transfer/sharing.h"

#include <string.h>

/* Bounds on gpufunc_View.size: the first version's size, and one that no later version will reach.
 */
enum { MIN_VIEW_SIZE = offsetof(gpufunc_View, strides) + sizeof(void *), MAX_VIEW_SIZE = 1024 };

static void register_module(lua_State *L) {
  luaL_requiref(L, "gpufunc", luaopen_gpufunc, 0);
  lua_pushcfunction(L, luaopen_gpufunc);
  lua_call(L, 0, 1);
  if (!lua_rawequal(L, -1, -2))
    raise_error(L, "this state has required another copy of gpufunc than the one that the program "
                   "is linked to: register luaopen_gpufunc before running any script");
  lua_pop(L, 2);
}

static void check_view(lua_State *L, const gpufunc_View *view) {
  if (!view) raise_error(L, "the view is NULL");
  if (view->size < MIN_VIEW_SIZE || view->size > MAX_VIEW_SIZE)
    raise_error(L, "the view's size must be sizeof(gpufunc_View), got %zu", view->size);
}

static Context *open_device(lua_State *L, const char *name) {
  lua_pushstring(L, name ? name : HOST_DEVICE_NAME);
  return state_context(L, check_device(L, -1));
}

typedef struct {
  const gpufunc_View *view;
  void (*release)(void *owner);
  void *owner;
} Wrapping;

static int wrap(lua_State *L) {
  const Wrapping *wrapping = lua_touserdata(L, 1);
  const gpufunc_View *view = wrapping->view;
  register_module(L);
  check_view(L, view);
  for (size_t at = sizeof *view; at < view->size; at++)
    if (((const char *)view)[at])
      raise_error(L, "the view uses a field that only a later version of gpufunc knows");
  lua_pushstring(L, view->dtype);
  ForeignMemory memory = {.data = view->data,
                          .dtype = check_dtype(L, -1),
                          .ndim = view->ndim,
                          .shape = view->shape,
                          .strides = view->strides,
                          .readonly = view->readonly,
                          .release = wrapping->release,
                          .owner = wrapping->owner};
  Context *context = open_device(L, view->device);
  Array *array = array_push_blank(L);
  ATTEMPT(L, array_wrap(array, context, &memory, &error));
  return 1;
}

int gpufunc_wrap(lua_State *L, const gpufunc_View *view, void (*release)(void *owner),
                 void *owner) {
  Wrapping wrapping = {view, release, owner};
  lua_pushcfunction(L, wrap);
  lua_pushlightuserdata(L, &wrapping);
  int status = lua_pcall(L, 1, 1, 0);
  if (status != LUA_OK && release) release(owner);
  return status;
}

static int describe(lua_State *L) {
  gpufunc_View *view = lua_touserdata(L, 1);
  register_module(L);
  check_view(L, view);
  const Array *array = array_check(L, -1);
  Device *device = array->device;
  void *data;
  ATTEMPT(L, array_pin(array, &data, &error));
  if (!array_buffer(array)->context->uses_host_stream)
    ATTEMPT(L, device->functions->synchronize(device, &error));
  size_t size = view->size;
  memset(view, 0, size);
  *view = (gpufunc_View){.size = size,
                         .data = data,
                         .dtype = dtypes[array->dtype].name,
                         .device = device->about.name,
                         .ndim = array->shape.ndim,
                         .readonly = array->readonly,
                         .shape = array->shape.extent,
                         .strides = array->strides};
  return 0;
}

int gpufunc_view(lua_State *L, int index, gpufunc_View *view) {
  bool exists = !lua_isnone(L, index);
  index = lua_absindex(L, index);
  lua_pushcfunction(L, describe);
  lua_pushlightuserdata(L, view);
  if (exists)
    lua_pushvalue(L, index);
  else
    lua_pushnil(L);
  return lua_pcall(L, 2, 0, 0);
}

static int set_stream(lua_State *L) {
  void *stream = lua_touserdata(L, 2);
  register_module(L);
  Context *context = open_device(L, lua_touserdata(L, 1));
  Device *device = context->device;
  if (!device->sharing || !device->sharing->set_stream)
    raise_error(L, "%s has no streams", device->about.name);
  ATTEMPT(L, device->sharing->set_stream(device, stream, &error));
  context->uses_host_stream = stream != NULL;
  return 0;
}

int gpufunc_set_stream(lua_State *L, const char *device, void *stream) {
  lua_pushcfunction(L, set_stream);
  lua_pushlightuserdata(L, (void *)device);
  lua_pushlightuserdata(L, stream);
  return lua_pcall(L, 2, 0, 0);
}
