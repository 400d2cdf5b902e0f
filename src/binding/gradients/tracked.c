#include "binding/gradients/tracked.h"

#include "binding/tables.h"

#include <stddef.h>

static const char MARK = 0, HOLDERS_KEY = 0;

typedef struct {
  const char *mark;
  double value;
} Tracked;

const double *tracked_test(lua_State *L, int index) {
  const Tracked *tracked = lua_touserdata(L, index);
  return tracked && lua_rawlen(L, index) == sizeof *tracked && tracked->mark == &MARK
             ? &tracked->value
             : NULL;
}

void tracked_push(lua_State *L, double value) {
  *(Tracked *)lua_newuserdatauv(L, sizeof(Tracked), 1) = (Tracked){&MARK, value};
  luaL_setmetatable(L, TRACKED_TYPE);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, 1);
}

bool tracked_push_plain(lua_State *L, int index) {
  const double *value = tracked_test(L, index);
  if (value)
    lua_pushnumber(L, *value);
  else
    lua_pushvalue(L, index);
  return value != NULL;
}

/* ---- Metamethods that give no float ---- */

static int compare(lua_State *L) {
  tracked_push_plain(L, 1);
  tracked_push_plain(L, 2);
  lua_pushboolean(L, lua_compare(L, -2, -1, (int)lua_tointeger(L, lua_upvalueindex(1))));
  return 1;
}

static int operate_on_bits(lua_State *L) {
  int op = (int)lua_tointeger(L, lua_upvalueindex(1));
  tracked_push_plain(L, 1);
  if (op != LUA_OPBNOT) tracked_push_plain(L, 2);
  lua_arith(L, op);
  return 1;
}

static int concatenate(lua_State *L) {
  tracked_push_plain(L, 1);
  tracked_push_plain(L, 2);
  lua_concat(L, 2);
  if (lua_type(L, -1) == LUA_TSTRING) holders_add(L, -1);
  return 1;
}

static int to_string(lua_State *L) {
  tracked_push_plain(L, 1);
  luaL_tolstring(L, -1, NULL);
  holders_add(L, -1);
  return 1;
}

void tracked_open(lua_State *L, int array_metatable) {
  static const char *const SHARED[] = {"__add", "__sub", "__mul", "__div",
                                       "__mod", "__pow", "__unm", "__idiv"};
  static const struct {
    const char *name;
    lua_CFunction function;
    int op;
  } OWN[] = {{"__eq", compare, LUA_OPEQ},
             {"__lt", compare, LUA_OPLT},
             {"__le", compare, LUA_OPLE},
             {"__band", operate_on_bits, LUA_OPBAND},
             {"__bor", operate_on_bits, LUA_OPBOR},
             {"__bxor", operate_on_bits, LUA_OPBXOR},
             {"__shl", operate_on_bits, LUA_OPSHL},
             {"__shr", operate_on_bits, LUA_OPSHR},
             {"__bnot", operate_on_bits, LUA_OPBNOT},
             {"__concat", concatenate, 0},
             {"__tostring", to_string, 0}};
  luaL_newmetatable(L, TRACKED_TYPE);
  for (size_t i = 0; i < sizeof SHARED / sizeof *SHARED; i++) {
    lua_getfield(L, array_metatable, SHARED[i]);
    lua_setfield(L, -2, SHARED[i]);
  }
  for (size_t i = 0; i < sizeof OWN / sizeof *OWN; i++) {
    lua_pushinteger(L, OWN[i].op);
    lua_pushcclosure(L, OWN[i].function, 1);
    lua_setfield(L, -2, OWN[i].name);
  }
  lua_pop(L, 1);
}

/* ---- Holders ---- */

bool holders_push(lua_State *L) {
  return lua_rawgetp(L, LUA_REGISTRYINDEX, &HOLDERS_KEY) == LUA_TTABLE;
}

/* A holder is a weak key. observe.c adds some as values, under light userdata, to keep them. */
void holders_add(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (holders_push(L)) {
    lua_pushvalue(L, index);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
  }
  lua_pop(L, 1);
}

void holders_begin(lua_State *L) {
  holders_push(L);
  weak_table_push(L, "k");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &HOLDERS_KEY);
}

/* Replaces the value on top by its float, if it is a tracked number that has ended. */
static bool settle_top(lua_State *L, lua_Integer levels) {
  const double *value = tracked_test(L, -1);
  if (!value) return false;
  lua_getiuservalue(L, -1, 1);
  lua_getfield(L, -1, "levels");
  bool has_ended = !(lua_tointeger(L, -1) & levels);
  lua_pop(L, 2);
  if (has_ended) lua_pushnumber(L, *value), lua_replace(L, -2);
  return has_ended;
}

static void settle_holder(lua_State *L, int holder, lua_Integer levels) {
  for (int i = 1; lua_isfunction(L, holder) && lua_getupvalue(L, holder, i); i++) {
    if (settle_top(L, levels)) lua_setupvalue(L, holder, i);
    lua_settop(L, holder);
  }
  if (!lua_istable(L, holder)) return;
  for (lua_pushnil(L); lua_next(L, holder); lua_settop(L, holder + 1)) {
    if (!settle_top(L, levels)) continue;
    lua_pushvalue(L, holder + 1);
    lua_insert(L, -2);
    lua_rawset(L, holder);
  }
}

void holders_end(lua_State *L, lua_Integer levels) {
  int earlier = lua_gettop(L), holders = earlier + 1;
  holders_push(L);
  lua_pushvalue(L, earlier);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &HOLDERS_KEY);
  for (lua_pushnil(L); lua_next(L, holders); lua_settop(L, holders + 1)) {
    lua_pushvalue(L, lua_isboolean(L, -1) ? -2 : -1);
    settle_holder(L, holders + 3, levels);
    if (!lua_istable(L, earlier)) continue;
    lua_pushvalue(L, holders + 1);
    lua_pushvalue(L, holders + 2);
    lua_rawset(L, earlier);
  }
  lua_settop(L, earlier - 1);
}
