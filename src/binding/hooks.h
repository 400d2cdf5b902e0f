/* Runs a Lua state's hooks while its thread waits for a long kernel. A hook that raises stops the
 * kernel, and its error is raised once the runtime has returned. Ctrl-C works the same way, since
 * the standalone interpreter answers it by setting a hook.
 *
 * The runtime is in the middle of a call meanwhile, so a hook may not enter it. */
#ifndef GPUFUNC_BINDING_HOOKS_H
#define GPUFUNC_BINDING_HOOKS_H

#include "binding/lua_api.h"
#include "os/watch.h"

/* The state of the current OS thread. */
typedef struct {
  lua_State *caller;  /* the Lua thread that has called the runtime, if any */
  lua_State *in_hook; /* the main thread of the state whose hook is running, if any */
  bool has_error;     /* a hook has raised during the caller's call */
  /* These two are for programs/watch.c. While its own hook runs, Lua calls no other. So a kernel is
   * stopped as soon as one is set. */
  bool stops_for_any_hook;
  void (*on_call)(lua_State *L);
} Hooks;

extern _Thread_local Hooks hooks;

/* Counts the hooks running on all threads. It is nearly always 0, and is faster to read than the
 * thread-local `hooks`. */
extern _Atomic int running_hooks;

extern _Atomic lua_Hook own_hook; /* that of programs/watch.c, once it has been used */

static inline bool has_users_hook(lua_State *L) {
  return lua_gethook(L) && lua_gethook(L) != own_hook;
}

Watcher hooks_open(lua_State *L);

/* Whether this code was called by a hook of the same state, during a wait. */
bool hooks_are_running_in(lua_State *L);

static inline bool hooks_are_running(lua_State *L) {
  return running_hooks > 0 && hooks_are_running_in(L);
}

/* Raises an error that ends the hook, but does not stop the kernel. */
_Noreturn void hooks_refuse_entry(lua_State *L);

/* Raises the error that a hook raised during the wait. */
_Noreturn void hooks_raise(lua_State *L);

/* Comes before each call of the runtime. The caller clears `caller` afterwards; see ATTEMPT. */
static inline Hooks *hooks_enter(lua_State *L) {
  if (hooks_are_running(L)) hooks_refuse_entry(L);
  Hooks *volatile own = &hooks; /* so that the compiler looks the address up only once */
  own->caller = L;
  if (own->on_call) own->on_call(L);
  return own;
}

#endif
