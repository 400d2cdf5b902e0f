/* gpufunc for C and C++ programs that embed Lua 5.4, 5.5 or LuaJIT. See docs/embedding.md.
 *
 * To register the module, put luaopen_gpufunc in package.preload, or pass it to luaL_requiref.
 *
 * The gpufunc_ functions never raise. As lua_pcall does, they return LUA_OK, or else push a message
 * and return an error code. They need three free slots on the stack, and register the module if
 * that has not been done. */
#ifndef GPUFUNC_H
#define GPUFUNC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <lua.h>

#define GPUFUNC_VERSION_NUM 100 /* major * 10000 + minor * 100 + patch */

#define GPUFUNC_API __attribute__((visibility("default")))

/* Describes an array's memory. Zero it, and then set `size`. Later versions may add fields at the
 * end, where zero will keep today's behaviour. */
typedef struct gpufunc_View {
  size_t size;        /* sizeof(gpufunc_View) */
  void *data;         /* the address, on the device, of the first element */
  const char *dtype;  /* "f32", "u8", ... */
  const char *device; /* "cpu", "cuda:0", ...; NULL stands for "cpu" */
  int ndim;
  int readonly;
  const int64_t *shape;
  const int64_t *strides; /* in elements, of any sign; NULL stands for row-major */
} gpufunc_View;

GPUFUNC_API int luaopen_gpufunc(lua_State *L);

/* Pushes an array that uses the host's memory, with no copy. `release(owner)` is called exactly
 * once, when nothing uses the memory any more, or at once if this fails. It may be NULL, and must
 * not use the Lua state. */
GPUFUNC_API int gpufunc_wrap(lua_State *L, const gpufunc_View *view, void (*release)(void *owner),
                             void *owner);

/* Computes the array at `index` and describes it. The view stays valid, and sees every write, until
 * that Lua value is freed or collected. */
GPUFUNC_API int gpufunc_view(lua_State *L, int index, gpufunc_View *view);

/* From now on, queues this state's work for the device on the host's stream: a cudaStream_t or
 * CUstream, which must outlive its use. NULL goes back to the default stream. */
GPUFUNC_API int gpufunc_set_stream(lua_State *L, const char *device, void *stream);

#ifdef __cplusplus
}
#endif

#endif
