/* The two steps of a kernel's launch. The kernel is at index 1. */
#ifndef GPUFUNC_BINDING_FUNCTION_KERNELS_H
#define GPUFUNC_BINDING_FUNCTION_KERNELS_H

#include "binding/function/invoke.h"

/* The operands run from `first` to the top of the stack. */
void kernel_invoke(lua_State *L, Invocation *invocation, Shape *shape, Indexing indexing,
                   int first);
void kernel_run(lua_State *L, Invocation *invocation);

#endif
