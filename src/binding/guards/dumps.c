/* Caches the dumps of closures, in two levels. The first is a weak table from closures to their
 * dumps. But a function literal in a call makes a new closure each time, and inserting each would
 * cost more than dumping it. So a short dump is written on the C stack and compared with recent
 * strings, and only one such closure in SAMPLING_PERIOD is inserted. A closure that is reused is
 * soon sampled. */
#include "binding/guards/dumps.h"

#include "binding/tables.h"

#include "base/hash.h"

#include <stdbool.h>

enum { SHORT_DUMP = 2048, RECENT_DUMPS = 64, SAMPLING_PERIOD = 32 };
enum { BY_CLOSURE = 1, FIRST_RECENT }; /* the user values */

typedef struct {
  uint64_t count; /* counts the short dumps made */
} Dumps;

typedef struct {
  size_t size;
  char bytes[SHORT_DUMP];
} ShortDump;

typedef struct {
  char *bytes; /* NULL while the size is being measured */
  size_t size;
} LongDump;

void dumps_push_new(lua_State *L) {
  *(Dumps *)lua_newuserdatauv(L, sizeof(Dumps), FIRST_RECENT + RECENT_DUMPS - 1) = (Dumps){0};
  weak_table_push(L, "k");
  lua_setiuservalue(L, -2, BY_CLOSURE);
}

/* Most pieces are a single byte. */
static int write_short(lua_State *L, const void *bytes, size_t size, void *context) {
  (void)L;
  ShortDump *dump = context;
  if (size == 0) return 0;
  if (size > SHORT_DUMP - dump->size) return 1;
  char *end = dump->bytes + dump->size;
  dump->size += size;
  if (size == 1)
    *end = *(const char *)bytes;
  else
    memcpy(end, bytes, size);
  return 0;
}

/* Lua 5.5 resets the stack after a dump, so this cannot use a luaL_Buffer. */
static int write_long(lua_State *L, const void *bytes, size_t size, void *context) {
  (void)L;
  LongDump *dump = context;
  if (dump->bytes && size > 0) memcpy(dump->bytes + dump->size, bytes, size);
  dump->size += size;
  return 0;
}

static void push_recent(lua_State *L, int dumps, const ShortDump *dump) {
  int slot = FIRST_RECENT + (int)(hash_bytes(0, dump->bytes, dump->size) % RECENT_DUMPS);
  size_t size;
  lua_getiuservalue(L, dumps, slot);
  const char *recent = lua_tolstring(L, -1, &size);
  if (recent && size == dump->size && memcmp(recent, dump->bytes, size) == 0) return;
  lua_pop(L, 1);
  lua_pushlstring(L, dump->bytes, dump->size);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, dumps, slot);
}

/* Pushes the dump of the closure on top, and returns whether to insert it in the weak table. The
 * sampling is pseudo-random, so that no periodic pattern of calls always misses a closure. */
static bool push_dump(lua_State *L, int dumps) {
  ShortDump dump;
  dump.size = 0;
  if (lua_dump(L, write_short, &dump, false) == 0) {
    push_recent(L, dumps, &dump);
    return hash_mix(0, ++((Dumps *)lua_touserdata(L, dumps))->count) % SAMPLING_PERIOD == 0;
  }
  LongDump measured = {0};
  lua_dump(L, write_long, &measured, false);
  LongDump written = {lua_newuserdatauv(L, measured.size, 0), 0};
  lua_pushvalue(L, -2);
  lua_dump(L, write_long, &written, false);
  lua_pushlstring(L, written.bytes, written.size);
  lua_replace(L, -3);
  lua_pop(L, 1);
  return true;
}

void dumps_push_code(lua_State *L, int dumps, int closure) {
  int table = lua_gettop(L) + 1;
  lua_getiuservalue(L, dumps, BY_CLOSURE);
  lua_pushvalue(L, closure);
  if (lua_rawget(L, table) != LUA_TSTRING) {
    lua_copy(L, closure, -1);
    if (push_dump(L, dumps)) {
      lua_pushvalue(L, closure);
      lua_pushvalue(L, -2);
      lua_rawset(L, table);
    }
  }
  lua_copy(L, -1, table);
  lua_settop(L, table);
}
