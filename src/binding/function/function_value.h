/* The userdata of runtime functions and kernels, which hold a Lua function and its options. */
#ifndef GPUFUNC_BINDING_FUNCTION_FUNCTION_VALUE_H
#define GPUFUNC_BINDING_FUNCTION_FUNCTION_VALUE_H

#include "binding/lua_api.h"
#include "compiler/translate.h"

#define FUNCTION_TYPE "gpufunc.function"
#define KERNEL_TYPE "gpufunc.kernel"

typedef struct {
  const char *mark;
  DType dtype;
  IrType precision;
  MathMode math;
  int64_t max_trips, max_memory;
  BlockShape block;
  const char *name; /* or NULL */
  bool is_gradient; /* then the interpreter cannot run it */
} RuntimeFunction;

const RuntimeFunction *function_test(lua_State *L, int index); /* of either type; or NULL */
void function_push_inner(lua_State *L, int index);

/* These are for methods, where the runtime function is argument 1. */
const RuntimeFunction *function_check_self(lua_State *L, const char *expected);
const RuntimeFunction *function_check_differentiable(lua_State *L);
int function_describe(lua_State *L);

/* Pushes a new userdata of `type`. The stack holds the arguments of gpu.func. */
void function_push_new(lua_State *L, const char *type);

/* Replaces the function on top by a runtime function with these options. */
void function_wrap(lua_State *L, const RuntimeFunction *options);

/* Pushes the callable Lua value for the function, string or runtime function at `index`. Returns a
 * request that holds its options. */
Request function_push_callee(lua_State *L, int index, Purpose purpose);

#endif
