/* Running calls from Lua. Everything here raises its errors. A call runs on its arrays' device, or
 * on the default one if it has none. */
#ifndef GPUFUNC_BINDING_FUNCTION_RUN_H
#define GPUFUNC_BINDING_FUNCTION_RUN_H

#include "binding/lua_api.h"
#include "ops/stencil/stencil.h"

/* These push one new array for each of the program's outputs. */
void run_now(lua_State *L, const Call *call);
void run_deferred(lua_State *L, const Call *call);
void run_stencil(lua_State *L, const Call *call, const Stencil *stencil);

/* Stores output i in targets[i], which has its dtype, in one launch. The targets have the call's
 * shape, and may be inputs or overlap them. With no outputs, it launches a program that writes to
 * its arrays. */
void run_into(lua_State *L, const Call *call, Array *const *targets);

/* Pushes the code that run_now would launch, or with no call that of the machine for general code.
 */
void run_push_source(lua_State *L, const Call *call);

/* Pushes {source=, ptx=, cubin=} for a target such as "sm_90". */
void run_push_compiled(lua_State *L, const Call *call, const char *target);

#endif
