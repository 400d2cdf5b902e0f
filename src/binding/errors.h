/* Raises Lua errors in the module's style: the caller's position, "gpufunc: ", and the cause. */
#ifndef GPUFUNC_BINDING_ERRORS_H
#define GPUFUNC_BINDING_ERRORS_H

#include "base/error.h"
#include "binding/lua_api.h"

#define ARRAY_TYPE "gpufunc.array" /* the __name of arrays */

#define COMPILE_SOURCE "=gpufunc.compile" /* the chunk of gpu.compile's wrappers */

/* These take a chunk's name as messages show it, and as it was given to Lua. */
bool is_embedded_chunk(const char *name);
bool is_embedded_source(const char *source);

/* Returns the stack level of the user's call. If an embedded script called the running function,
 * that is the caller of the C function that ran the script. */
int caller_level(lua_State *L);

_Noreturn void raise_error(lua_State *L, const char *format, ...) PRINTF_LIKE(2, 3);

/* Raises "<what> must be <expected>, got <the value at index>". */
_Noreturn void raise_expected(lua_State *L, int index, const char *what, const char *expected);

/* Returns words such as "an array" for a message. It may push values. */
const char *describe_value(lua_State *L, int index);

static inline void check_stack(lua_State *L, int slots) {
  if (!lua_checkstack(L, slots))
    raise_error(L, "out of memory for %d more values on Lua's stack", slots);
}

#endif
