/* The runtime of a Lua state, and the way its failures become Lua errors. */
#ifndef GPUFUNC_BINDING_STATE_H
#define GPUFUNC_BINDING_STATE_H

#include "binding/hooks.h"
#include "runtime/runtime.h"

void state_open(lua_State *L);
Runtime *state_runtime(lua_State *L);
Context *state_context(lua_State *L, const Device *device);

/* Lua's collector cannot see device memory or deferred expressions. These run a full collection
 * once enough of those has accumulated. The inline one first tests the runtime's flag. */
void state_collect_if_needed(lua_State *L, Runtime *runtime);

static inline void state_relieve_pressure(lua_State *L, Runtime *runtime) {
  if (runtime->under_pressure) state_collect_if_needed(L, runtime);
}

/* Returns if collecting garbage may have cured the error, and otherwise raises it. */
void state_recover(lua_State *L, const Error *error, int attempts);

/* Evaluates an expression that may use `&error`, again after a collection if memory ran out, and
 * raises its error if it is false. If a hook raised while it waited, it raises the hook's error. */
#define ATTEMPT(L, expression) \
  do { \
    Error error; \
    for (int attempts_ = 1;; attempts_++) { \
      Hooks *hooks_ = hooks_enter(L); \
      bool ok_ = (expression); \
      hooks_->caller = NULL; \
      if (ok_ && !hooks_->has_error) break; \
      state_recover(L, &error, attempts_); \
    } \
  } while (0)

/* Pushes the owner of some host memory. scratch_free frees it without waiting for the collector. */
void *scratch_push(lua_State *L, size_t size);
void scratch_free(lua_State *L, int index);

/* Pushes the owner of `count` pointers, all NULL, that may be set to memory from malloc. */
void **scratch_push_pointers(lua_State *L, int count);

#endif
