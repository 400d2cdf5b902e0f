/* From a function and its operands to a call, and from its outputs to its results. */
#ifndef GPUFUNC_BINDING_FUNCTION_INVOKE_H
#define GPUFUNC_BINDING_FUNCTION_INVOKE_H

#include "binding/guards/variants.h"
#include "runtime/call.h"

/* It points into itself, and is valid while what `invoke` pushed stays on the stack. */
typedef struct {
  Call call;
  Array *const *targets;
  const Translation *translation;
  Search search;
} Invocation;

/* `function` and `operands` are absolute indices; the function is no string or runtime function.
 * `shape` and `device` may be NULL. */
void invoke(lua_State *L, Invocation *invocation, Request request, int function, int operands,
            const Shape *shape, Device *device);

/* Finds the translation and no more. Gives the values of its uniforms, or NULL if it needs arrays.
 */
const Scalar *invoke_without_device(lua_State *L, Invocation *invocation, Request request,
                                    int function, int operands);

/* For a call that is really made: uses up its random stream, if it draws. */
void invocation_commit(const Invocation *invocation);

/* Commits and runs a call of PURPOSE_MAP. Pushes its results and returns their number. */
int invocation_push_results(lua_State *L, const Invocation *invocation, bool now);

/* The same in two halves, for a caller that pushes the outputs between them. */
void invocation_commit_outputs(lua_State *L, const Invocation *invocation);
int invocation_arrange_results(lua_State *L, const Invocation *invocation);

#endif
