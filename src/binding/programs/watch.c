/* The hook that speeds up the loops of a function that runs plainly. */
#include "binding/programs/watch.h"

#include "binding/errors.h"
#include "binding/frames.h"
#include "binding/function/libraries.h"
#include "binding/hooks.h"
#include "binding/programs/execute.h"
#include "binding/programs/loop_tops.h"
#include "binding/traces.h"

#include <math.h>
#include <string.h>

/* The hook is turned off after QUIET_LINES with no call of the runtime. After FRUITLESS_LINES with
 * no gain, it stays off for RESTING_CALLS. */
enum { QUIET_LINES = 64, FRUITLESS_LINES = 2048, RESTING_CALLS = 16384 };

/* After this many calls of the runtime with no loop's top, LuaJIT may have compiled the loop. */
enum { HIDDEN_CALLS = 64 };

/* A run that leaves its loop is undone, and repeated up to its last whole trip. So runs start
 * short, and get longer. */
enum { FIRST_TRIPS = 32, MOST_TRIPS = 8192, LEAST_GAIN = 2, MOST_DOUBLINGS = 10, MAX_DEPTH = 200 };

/* The frames are only compared, never read. */
static _Thread_local struct {
  lua_State *thread;
  const void *frame, *last_frame;
  int last_line, quiet_lines, fruitless_lines, resting_calls, calls_since_top;
  bool is_strict, is_busy;
} watch;

static void on_event(lua_State *L, lua_Debug *event);

static void set_hook(lua_State *L, int mask) {
  if (!has_users_hook(L))
    lua_sethook(L, on_event, mask | (watch.is_strict && watch.thread == L ? LUA_MASKCALL : 0), 0);
}

static void end_watch(lua_State *L) {
  if (watch.thread == L) watch.thread = NULL, hooks.on_call = NULL;
  set_hook(L, 0);
}

static bool is_in_call(lua_State *L) {
  lua_Debug frame;
  for (int level = 0; watch.thread == L && level < MAX_DEPTH && lua_getstack(L, level, &frame);
       level++)
    if (host_frame_id(&frame) == watch.frame) return frame_is_in_wrapper(L, &frame);
  return false;
}

static void turn_on(lua_State *L) {
  watch.quiet_lines = 0;
  if (lua_gethookmask(L) & LUA_MASKLINE) return;
  watch.last_frame = NULL;
  watch.last_line = -1; /* the first event may come in the middle of a line */
  set_hook(L, LUA_MASKLINE);
}

static void drop_traces(lua_State *L) {
  lua_Debug frame;
  for (int level = 0;
       level < MAX_DEPTH && lua_getstack(L, level, &frame) && host_frame_id(&frame) != watch.frame;
       level++)
    traces_drop(L, &frame);
}

static void on_call(lua_State *L) {
  if (L != watch.thread || watch.is_busy || (watch.resting_calls > 0 && watch.resting_calls--))
    return;
  if (lua_gethookmask(L) & LUA_MASKLINE || is_in_call(L))
    turn_on(L);
  else
    end_watch(L);
  if (TRACES_MASK && ++watch.calls_since_top % HIDDEN_CALLS == 0 && is_in_call(L)) drop_traces(L);
}

void watch_start(lua_State *L, bool is_strict) {
  lua_Debug frame;
  own_hook = on_event;
  if (has_users_hook(L) || watch.is_busy || !lua_getstack(L, 1, &frame)) return;
  bool is_nested = is_in_call(L) && host_frame_id(&frame) != watch.frame;
  if (!is_nested || is_strict > watch.is_strict) {
    watch.thread = L;
    watch.frame = host_frame_id(&frame);
    watch.is_strict = is_strict;
    watch.fruitless_lines = watch.resting_calls = watch.calls_since_top = 0;
    hooks.on_call = on_call;
    set_hook(L, 0);
  }
  if (watch.resting_calls == 0) turn_on(L);
}

static lua_Integer read_local(lua_State *L, lua_Debug *frame, int index) {
  lua_getlocal(L, frame, index + 1);
  lua_Integer value = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static void write_local(lua_State *L, lua_Debug *frame, int index, uint64_t value) {
  lua_pushinteger(L, (lua_Integer)value);
  lua_setlocal(L, frame, index + 1);
}

/* How many trips of a numeric for follow this one. Lua keeps that number, and LuaJIT the limit. */
static uint64_t read_remaining(lua_State *L, lua_Debug *frame, int base) {
  if (!HOST.has_only_doubles) return (uint64_t)read_local(L, frame, base + HOST.for_remaining);
  int64_t counter = read_local(L, frame, base + HOST.for_counter);
  int64_t step = read_local(L, frame, base + HOST.for_step), sign = step < 0 ? -1 : 1;
  lua_getlocal(L, frame, base + HOST.for_remaining + 1);
  int64_t last = (int64_t)fmin(floor(lua_tonumber(L, -1) * (double)sign), LARGEST_HELD_INTEGER);
  lua_pop(L, 1);
  return step == 0 || last < counter * sign ? 0 : (uint64_t)((last * sign - counter) / step);
}

/* The evaluator starts a numeric for afresh, from its counter, its limit and its step. */
static void run_trips(lua_State *L, const LoopTop *top, Attempt *attempt, int64_t trips) {
  lua_Debug *frame = attempt->frame;
  int base = top->counter;
  uint64_t counter = 0, remaining = 0, step = 0;
  check_stack(L, top->registers + LUA_MINSTACK);
  if (base >= 0) {
    counter = read_local(L, frame, base + HOST.for_counter);
    remaining = read_remaining(L, frame, base);
    step = read_local(L, frame, base + HOST.for_step);
  }
  uint64_t limit = counter + remaining * step;
  lua_getinfo(L, "f", frame);
  lua_pushinteger(L, trips);
  for (int i = 0, local = 0; i < top->registers; i++) {
    if (local == base) {
      lua_pushinteger(L, (lua_Integer)counter);
      lua_pushinteger(L, (lua_Integer)limit);
      lua_pushinteger(L, (lua_Integer)step);
      i += 3;
      local += HOST.for_variable;
    }
    if (register_set_has(&top->invented, i))
      lua_pushnil(L);
    else
      lua_getlocal(L, frame, ++local);
  }
  attempt_program(L, attempt, top->registers + 1);
  if (attempt->ending != ATTEMPT_DONE || base < 0) return;
  write_local(L, frame, base + HOST.for_counter, counter + trips * step);
  write_local(L, frame, base + HOST.for_variable, counter + trips * step);
  if (!HOST.has_only_doubles) write_local(L, frame, base + HOST.for_remaining, remaining - trips);
}

/* How many trips may be run, such that the interpreter still has one. */
static int64_t trips_left(lua_State *L, const LoopTop *top, lua_Debug *frame) {
  if (top->counter < 0) return MOST_TRIPS;
  lua_getlocal(L, frame, top->counter + HOST.for_step + 1);
  lua_getlocal(L, frame, top->counter + HOST.for_variable + 1);
  bool is_usual = lua_isinteger(L, -2) && lua_isinteger(L, -1) &&
                  lua_tointeger(L, -1) == read_local(L, frame, top->counter + HOST.for_counter);
  lua_pop(L, 2);
  uint64_t remaining = is_usual ? read_remaining(L, frame, top->counter) : 0;
  return remaining < MOST_TRIPS ? (int64_t)remaining : MOST_TRIPS;
}

/* top->trips is how many the loop last ran before the interpreter had to run one. */
static void speed_up(lua_State *L, LoopTop *top, lua_Debug *frame) {
  Attempt attempt = {.frame = frame, .loop = top->loop};
  int64_t done = 0, wanted = top->trips ? top->trips : top->counter < 0 ? FIRST_TRIPS : MOST_TRIPS;
  if (trips_left(L, top, frame) < LEAST_GAIN) return;
  for (int64_t left; (left = trips_left(L, top, frame)) > 0 && !lua_gethook(L);) {
    int64_t trips = wanted < left ? wanted : left;
    run_trips(L, top, &attempt, trips);
    if (attempt.ending == ATTEMPT_DONE) {
      done += trips;
      wanted = done;
      continue;
    }
    trips = attempt.ending == ATTEMPT_FAILED && !lua_gethook(L) ? attempt.trips : 0;
    if (trips > 0) run_trips(L, top, &attempt, trips);
    if (attempt.ending == ATTEMPT_DONE) done += trips;
    top->trips = done;
    break;
  }
  top->failures = done >= LEAST_GAIN ? 0 : top->failures + (top->failures < MOST_DOUBLINGS);
  top->rests = top->failures ? (1 << top->failures) / 4 : 1;
  if (!top->failures) watch.fruitless_lines = 0;
}

/* This is called as a C function, so that it has a stack of its own. */
static int visit_line(lua_State *L) {
  const LineEvent *line = lua_touserdata(L, 1);
  lua_Debug own_view, *frame = line->frame;
  lua_getinfo(L, "Sf", frame);
  LoopTop *top = is_embedded_source(frame->source) ? NULL : loop_top_find(L, line);
  if (top) watch.calls_since_top = 0;
  if (!top || (top->rests > 0 && top->rests--)) return 0;
  if (!is_in_call(L)) return end_watch(L), 0;
  lua_sethook(L, NULL, 0, 0);
  /* LuaJIT's event describes a frame only while it is the top one. */
  lua_getstack(L, 1, &own_view);
  own_view.currentline = frame->currentline;
  speed_up(L, top, &own_view);
  return 0;
}

static void on_line(lua_State *L, lua_Debug *event) {
  bool is_first = watch.last_line < 0;
  int previous_line = watch.last_frame == host_frame_id(event) ? watch.last_line : 0;
  watch.last_frame = host_frame_id(event);
  watch.last_line = event->currentline;
  if (++watch.fruitless_lines > FRUITLESS_LINES) {
    watch.fruitless_lines = FRUITLESS_LINES / 2;
    watch.resting_calls = RESTING_CALLS;
  }
  if (++watch.quiet_lines > QUIET_LINES || watch.resting_calls > 0) {
    set_hook(L, 0);
    return;
  }
  if (is_first || event->currentline < 0) return;
  LineEvent line = {event, previous_line, frame_instruction(L, event)};
  lua_pushcfunction(L, visit_line);
  lua_pushlightuserdata(L, &line);
  watch.is_busy = hooks.stops_for_any_hook = true;
  int status = lua_pcall(L, 1, 0, 0);
  watch.is_busy = hooks.stops_for_any_hook = false;
  if (watch.thread == L && !lua_gethook(L)) set_hook(L, LUA_MASKLINE);
  if (status != LUA_OK) lua_error(L);
}

/* The standard functions that a program may call, and those of this module, have names of their
 * own. So have the debug library's, which a message handler calls. */
static int refuse_host_function(lua_State *L) {
  static const char FOREIGN[] = "the C function '";
  library_push_name(L, 1);
  const char *name = lua_tostring(L, -1);
  bool is_named = !strncmp(name, FOREIGN, strlen(FOREIGN));
  bool is_of_file = lua_toboolean(L, 2);
  if (strcmp(name, "print") != 0 && !is_of_file &&
      (!is_named || strstr(name, "'debug.") || strstr(name, "'gpufunc")))
    return 0;
  end_watch(L);
  luaL_where(L, 2);
  lua_pushfstring(L, "gpufunc: cannot compile a call to %s, which runs only on the host",
                  is_of_file ? "a method of a file" : name);
  lua_concat(L, 2);
  return lua_error(L);
}

static void on_strict_call(lua_State *L, lua_Debug *event) {
  lua_Debug caller;
  traces_drop_for_call(L, event);
  lua_getinfo(L, "S", event);
  if (*event->what != 'C' || !lua_getstack(L, 1, &caller) || !lua_getinfo(L, "S", &caller) ||
      *caller.what == 'C' || is_embedded_source(caller.source))
    return;
  bool is_of_file = luaL_testudata(L, 1, LUA_FILEHANDLE);
  lua_pushcfunction(L, refuse_host_function);
  lua_getinfo(L, "f", event);
  lua_pushboolean(L, is_of_file);
  lua_call(L, 2, 0);
}

/* A new coroutine inherits the hook. */
static void on_event(lua_State *L, lua_Debug *event) {
  if (L != watch.thread || (event->event == LUA_HOOKCALL && !is_in_call(L)))
    end_watch(L);
  else if (event->event == LUA_HOOKLINE)
    on_line(L, event);
  else
    on_strict_call(L, event);
}
