#include "binding/gradients/observe.h"

#include "binding/errors.h"
#include "binding/frames.h"
#include "binding/gradients/tracked.h"
#include "compiler/bytecode/proto.h"

#include <math.h>
#include <string.h>

enum { MOST_LEVELS = 16 };

/* What to do once the last instruction has run: put a tracked number back in a register, or note
 * the closure in it. The number waits among the holders. */
static _Thread_local struct {
  lua_State *thread;
  const void *frame;
  int slot;
  bool is_closure;
} pending;

static void finish_pending(lua_State *L) {
  lua_Debug frame;
  pending.thread = NULL;
  for (int level = 0; level < MOST_LEVELS && lua_getstack(L, level, &frame); level++) {
    if (host_frame_id(&frame) != pending.frame || !lua_getlocal(L, &frame, pending.slot + 1))
      continue;
    if (pending.is_closure && lua_isfunction(L, -1)) holders_add(L, -1);
    if (pending.is_closure || !holders_push(L)) return;
    lua_rawgetp(L, -1, &pending);
    const double *value = tracked_test(L, -1);
    /* After an error, another function may have the frame. */
    if (value && lua_type(L, -3) == LUA_TNUMBER &&
        (*value == lua_tonumber(L, -3) || (isnan(*value) && isnan(lua_tonumber(L, -3)))))
      lua_setlocal(L, &frame, pending.slot + 1);
    return;
  }
}

/* Pushes the register, or nil for NOWHERE. */
static bool push_register(lua_State *L, const lua_Debug *frame, int slot) {
  if (slot == NOWHERE || !lua_getlocal(L, frame, slot + 1)) lua_pushnil(L);
  return tracked_test(L, -1) != NULL;
}

static void set_pending(lua_State *L, const lua_Debug *frame, int slot, bool is_closure) {
  pending.thread = L;
  pending.frame = host_frame_id(frame);
  pending.slot = slot;
  pending.is_closure = is_closure;
}

/* Puts the float of the tracked number on top in its register, for one instruction if it `returns`.
 */
static void show_float(lua_State *L, const lua_Debug *frame, int slot, bool returns) {
  int tracked = lua_gettop(L);
  if (returns && holders_push(L)) {
    lua_pushvalue(L, tracked);
    lua_rawsetp(L, -2, &pending);
    set_pending(L, frame, slot, false);
  }
  tracked_push_plain(L, tracked);
  lua_setlocal(L, frame, slot + 1);
}

/* Two different tracked numbers are compared by a metamethod, but Lua takes one as equal to itself.
 */
static void observe_comparison(lua_State *L, const lua_Debug *frame, Glance glance) {
  bool is_first = push_register(L, frame, glance.x), is_second = push_register(L, frame, glance.y);
  if (is_first && lua_rawequal(L, -1, -2) && isnan(*tracked_test(L, -1))) is_first = false;
  if (is_first == is_second && glance.x != glance.y) return;
  if (!is_second) lua_pop(L, 1);
  if (is_first || is_second) show_float(L, frame, is_second ? glance.y : glance.x, true);
}

static void observe_store(lua_State *L, lua_Debug *frame, Glance glance) {
  if (!push_register(L, frame, glance.z)) return;
  if (glance.upvalue == NOWHERE) {
    push_register(L, frame, glance.x);
  } else {
    lua_getinfo(L, "fu", frame);
    if (glance.upvalue == ENVIRONMENT) glance.upvalue = frame->nups;
    if (glance.action == DO_SET) lua_getupvalue(L, -1, glance.upvalue + 1);
  }
  holders_add(L, -1);
  if (glance.action != DO_SET_UPVALUE || !holders_push(L)) return;
  lua_pushvalue(L, -2); /* the variable may outlive this closure, so the closure is kept */
  lua_rawsetp(L, -2, lua_upvalueid(L, -3, glance.upvalue + 1));
}

static bool any_is_tracked(lua_State *L, const lua_Debug *frame, int first, int count) {
  for (int i = 0; (count == MANY || i < count) && lua_getlocal(L, frame, first + i + 1); i++) {
    bool is_tracked = tracked_test(L, -1) != NULL;
    lua_pop(L, 1);
    if (is_tracked) return true;
  }
  return false;
}

/* If the value on top is a coroutine, gives it the hook, which one from before the recording lacks.
 */
static bool pass_hook_on(lua_State *L) {
  lua_State *thread = lua_tothread(L, -1);
  if (thread && lua_gethook(thread) != lua_gethook(L))
    lua_sethook(thread, lua_gethook(L), lua_gethookmask(L), 1);
  return thread != NULL;
}

/* A string or a table may be made from tracked numbers, for tonumber or table.concat. */
static void observe_call(lua_State *L, const lua_Debug *frame, Glance glance,
                         Substitute *substitute) {
  push_register(L, frame, glance.a);
  int callee = lua_gettop(L);
  if (!lua_iscfunction(L, callee) || (lua_getupvalue(L, callee, 1) && pass_hook_on(L))) return;
  push_register(L, frame, glance.count == 0 ? NOWHERE : glance.x);
  pass_hook_on(L);
  bool has_tracked = any_is_tracked(L, frame, glance.x, glance.count);
  if (!has_tracked && lua_type(L, -1) != LUA_TSTRING && !lua_istable(L, -1)) return;
  lua_settop(L, callee);
  substitute(L, has_tracked);
  if (lua_toboolean(L, -1)) lua_setlocal(L, frame, glance.a + 1);
}

static void observe_for(lua_State *L, lua_Debug *frame, int base) {
  if (push_register(L, frame, base) || push_register(L, frame, base + 2)) {
    lua_getinfo(L, "Sl", frame);
    lua_pushfstring(L,
                    "%s:%d: gpufunc: the start and the step of a 'for' loop cannot have a "
                    "derivative: count with integers, and compute the value in the loop",
                    frame->short_src, frame->currentline);
    lua_error(L);
  }
  if (push_register(L, frame, base + 1)) show_float(L, frame, base + 1, false);
}

void observe_instruction(lua_State *L, lua_Debug *frame, Substitute *substitute) {
  const uint32_t *instruction = frame_instruction(L, frame);
  if (!instruction)
    raise_error(L, "gradients need a LuaJIT with 64-bit references (GC64), on x86-64 or ARM64");
  Glance glance = instruction_glance(HOST.version, *instruction);
  if (pending.thread == L) finish_pending(L);
  switch (glance.action) {
  case DO_COMPARE: observe_comparison(L, frame, glance); break;
  case DO_SET:
  case DO_SET_UPVALUE: observe_store(L, frame, glance); /* fall through */
  case DO_GET:
    if (push_register(L, frame, glance.y)) show_float(L, frame, glance.y, glance.y != glance.a);
    break;
  case DO_SET_LIST:
    push_register(L, frame, glance.a);
    if (any_is_tracked(L, frame, glance.a + 1, glance.count)) holders_add(L, -1);
    break;
  case DO_CLOSURE: set_pending(L, frame, glance.a, true); break;
  case DO_CALL: observe_call(L, frame, glance, substitute); break;
  case DO_NUMERIC_FOR: observe_for(L, frame, glance.a); break;
  default: break;
  }
}
