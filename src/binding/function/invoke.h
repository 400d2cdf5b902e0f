/* Builds a Call from a Lua function and its operands, and builds Lua results from its outputs. */
#ifndef GPUFUNC_BINDING_FUNCTION_INVOKE_H
#define GPUFUNC_BINDING_FUNCTION_INVOKE_H

#include "binding/guards/variants.h"
#include "runtime/call.h"

/* An Invocation points into itself, so it must not be moved. It is valid while the values that
 * `invoke` pushed stay on the stack. */
typedef struct {
  Call call;
  Array *const *targets;
  const Translation *translation;
  Request request;
  const Shape *shape;
  Search search;
} Invocation;

/* `function` and `operands` are absolute stack indices, and the function comes from
 * function_push_callee. `shape` and `device` may be NULL. If the function is refused and the
 * request has a fallback, there is no `call`: see general/general.h. */
void invoke(lua_State *L, Invocation *invocation, Request request, int function, int operands,
            const Shape *shape, Device *device);

/* Its second half, for the variant that variants_find has left at that stack index. */
void invocation_build(lua_State *L, Invocation *invocation, int index, const Shape *shape,
                      Device *device);

/* Finds the translation without building a Call. Returns false if it needs arrays, or has
 * tracked numbers. */
bool invoke_without_device(lua_State *L, Invocation *invocation, Request request, int function,
                           int operands);

void check_targets_disjoint(lua_State *L, Array *const *targets, uint32_t count);

/* The call, or NULL if the function is general code. */
static inline const Call *invocation_code(const Invocation *invocation) {
  return invocation->search.variant->refusal ? NULL : &invocation->call;
}

/* Advances the random stream if the function draws. Call it only if the call will run. */
void invocation_commit(const Invocation *invocation);

/* Commits and runs a call of PURPOSE_MAP. Pushes its results and returns their number. */
int invocation_push_results(lua_State *L, Invocation *invocation, bool now);

/* These are its two halves, for a caller that pushes the outputs itself between them. */
void invocation_commit_outputs(lua_State *L, const Invocation *invocation);
int invocation_arrange_results(lua_State *L, const Invocation *invocation);

#endif
