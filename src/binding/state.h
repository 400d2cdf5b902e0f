/* Keeps the runtime of each Lua state, and turns its failures into Lua errors. */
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

/* Handles a failed ATTEMPT. If memory ran out, it collects garbage and returns for a retry.
 * Otherwise it raises the error. */
void state_recover(lua_State *L, const Error *error, int attempts);

/* Calls the runtime. `expression` may use `&error`, and is false on failure. It is evaluated again
 * after a collection if memory ran out. Any other failure is raised, and so is the error of a hook
 * that ran while the call waited. */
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

/* Allocates host memory, and pushes a userdata that owns it. scratch_free frees it early. */
void *scratch_push(lua_State *L, size_t size);
void scratch_free(lua_State *L, int index);

/* Pushes a userdata with `count` pointers, all NULL. It frees whatever is stored in them. */
void **scratch_push_pointers(lua_State *L, int count);

#endif
