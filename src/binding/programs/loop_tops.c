/* Lists the line events of a function that could be mistaken for the top of one of its loops. */
#include "binding/programs/loop_tops.h"

#include "binding/errors.h"
#include "binding/guards/variants.h"

#include <string.h>

enum { MAX_FUNCTIONS = 512, MAX_EVENTS = 512 };

static const char EVENTS_KEY = 0;

typedef struct {
  Arena arena;
  Bytes dump;
  LoopTop events[MAX_EVENTS];
  int count;
} Listing;

static bool is_numeric_body(const Proto *proto, int pc) {
  return pc > 0 && proto->code[pc - 1].action == DO_NUMERIC_FOR;
}

/* Lua calls a line hook when it enters another line, and when it jumps back. */
static void add_event(Listing *listing, const Proto *proto, const bool *has_top, int from, int pc) {
  const Instruction *code = proto->code;
  if (pc == NOWHERE || pc >= proto->length || !has_top[pc] ||
      (from >= 0 && from < pc && code[from].line == code[pc].line))
    return;
  if (listing->count == MAX_EVENTS) arena_raise(&listing->arena, "too many loops");
  LoopTop event = {code[pc].line, from >= 0 ? code[from].line : 0, .pc = pc, .counter = -1};
  VEC_EACH (local, proto->locals) {
    if (pc < local->first || pc >= local->end || event.registers == MAX_REGISTERS) continue;
    event.invented.words[event.registers / 64] |= (uint64_t)local->is_invented
                                                  << event.registers % 64;
    event.registers++;
    event.locals += !local->is_invented;
  }
  if (code[pc].loop_end) event.loop = pc + 1;
  if (is_numeric_body(proto, pc) && !code[pc - 1].loop_end)
    event.loop = pc, event.counter = proto_host_register(proto, pc, code[pc - 1].a);
  listing->events[listing->count++] = event;
}

static void list_tops(Listing *listing, const Proto *proto, const bool *has_top) {
  for (int host_pc = 0, pc; (pc = proto->places ? proto->places[host_pc] : host_pc) < proto->length;
       host_pc++) {
    if (!proto->code[pc].loop_end && !is_numeric_body(proto, pc)) continue;
    add_event(listing, proto, has_top, -1, pc);
    listing->events[listing->count - 1].host_pc = host_pc;
  }
}

static void list_events(void *context) {
  Listing *listing = context;
  Proto *proto = proto_read(&listing->arena, listing->dump);
  proto_analyse(&listing->arena, proto);
  const Instruction *code = proto->code;
  bool *has_top = ARENA_NEW(&listing->arena, bool, proto->length); /* on the instruction's line */
  for (int top = 0; top < proto->length; top++)
    for (int pc = 0; (code[top].loop_end || is_numeric_body(proto, top)) && pc < proto->length;
         pc++)
      has_top[pc] |= code[pc].line == code[top].line;
  if (HOST.version == LUA_JIT) {
    list_tops(listing, proto, has_top);
    return;
  }
  add_event(listing, proto, has_top, -1, proto->is_vararg);
  for (int pc = 0; pc < proto->length; pc++) {
    bool is_for = code[pc].action == DO_NUMERIC_FOR || code[pc].action == DO_END_FOR;
    add_event(listing, proto, has_top, pc, code[pc].next);
    add_event(listing, proto, has_top, pc,
              code[pc].target == NOWHERE ? NOWHERE : code[pc].target + is_for);
    if (code[pc].next != pc + 1 && code[pc].action == DO_ARITHMETIC)
      add_event(listing, proto, has_top, pc, pc + 1);
  }
}

/* Pushes the events of the function whose dump is on top. */
static void push_new_events(lua_State *L) {
  Listing *listing = lua_newuserdatauv(L, sizeof *listing, 0);
  listing->arena = (Arena){0};
  listing->count = 0;
  listing->dump.bytes = lua_tolstring(L, -2, &listing->dump.length);
  Error ignored;
  size_t size = arena_run(&listing->arena, list_events, listing, &ignored)
                    ? listing->count * sizeof(LoopTop)
                    : 0;
  arena_free(&listing->arena);
  memcpy(lua_newuserdatauv(L, size, 0), listing->events, size);
  lua_remove(L, -2);
}

/* Entry 1 of the table counts the others. */
static void push_events(lua_State *L) {
  int function = lua_gettop(L), table = function + 1, dump = function + 2;
  bool is_full = lua_rawgetp(L, LUA_REGISTRYINDEX, &EVENTS_KEY) == LUA_TNIL ||
                 (lua_rawgeti(L, table, 1) && lua_tointeger(L, -1) == MAX_FUNCTIONS);
  lua_settop(L, table);
  if (is_full) {
    lua_newtable(L);
    lua_copy(L, -1, table);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &EVENTS_KEY);
  }
  variants_push_dump(L, function);
  lua_pushvalue(L, dump);
  if (lua_rawget(L, table) == LUA_TNIL) {
    lua_copy(L, dump, -1);
    push_new_events(L);
    lua_rawset(L, table);
    lua_rawgeti(L, table, 1);
    lua_pushinteger(L, lua_tointeger(L, -1) + 1);
    lua_rawseti(L, table, 1);
    lua_pushvalue(L, dump);
    lua_rawget(L, table);
  }
  lua_replace(L, table);
  lua_settop(L, table);
}

static int count_locals(lua_State *L, lua_Debug *frame) {
  for (int count = 0;; count++) {
    const char *name = lua_getlocal(L, frame, count + 1);
    if (name) lua_pop(L, 1);
    if (!name || !strcmp(name, "(temporary)")) return count;
  }
}

static LoopTop *read_top(LoopTop *events, const LoopTop *end, const LineEvent *line) {
  for (LoopTop *event = events; line->instruction && event < end; event++)
    if (event->line == line->frame->currentline &&
        event->host_pc == luajit_position(line->instruction))
      return event->loop ? event : NULL;
  return NULL;
}

static LoopTop *deduce_top(lua_State *L, LoopTop *events, const LoopTop *end, lua_Debug *frame,
                           int previous_line) {
  LoopTop *found = NULL;
  int locals = -1;
  for (LoopTop *event = events; event < end; event++) {
    if (event->line != frame->currentline ||
        (previous_line && event->previous_line && event->previous_line != previous_line))
      continue;
    if (locals < 0) locals = count_locals(L, frame);
    if (event->locals != locals) continue;
    if (found && found->pc != event->pc) return NULL;
    found = event;
  }
  if (!found || !found->loop) return NULL;
  while (events->pc != found->pc) events++; /* the first one keeps the loop's history */
  return events;
}

LoopTop *loop_top_find(lua_State *L, const LineEvent *line) {
  push_events(L);
  LoopTop *events = lua_touserdata(L, -1), *end = events + lua_rawlen(L, -1) / sizeof *events;
  return HOST.version == LUA_JIT ? read_top(events, end, line)
                                 : deduce_top(L, events, end, line->frame, line->previous_line);
}
