/* Copies the values in captured lists into packed arrays, one for each type. */
#include "binding/guards/column.h"

#include "binding/arguments.h"
#include "compiler/eval/limits.h"

#include <math.h>
#include <string.h>

enum { MAX_SHARED_TABLES = 32, MAX_GATHERED = 4 * MAX_TABLE_ENTRIES, MAX_PLAIN_DEPTH = 4 };

/* These are stack indices: of the column, of the list of its values, and of a table that maps each
 * value in COLUMN_OTHERS to its tag. */
typedef struct {
  lua_State *L;
  int column, values, others;
  lua_Integer count;
} Builder;

/* Adds a zeroed part with one spare entry, which a kernel loads when a lookup finds nothing. */
static void *add_packed(const Builder *builder, ColumnPart part, lua_Integer count, size_t size) {
  size *= (size_t)count + 1;
  void *packed = memset(lua_newuserdatauv(builder->L, size, 0), 0, size);
  lua_rawseti(builder->L, builder->column, part);
  return packed;
}

static void set_flag(const Builder *builder, ColumnPart part) {
  lua_pushboolean(builder->L, true);
  lua_rawseti(builder->L, builder->column, part);
}

/* Gives false if the table has a number as a key outside 0 to its length. */
static bool measure_list(lua_State *L, int table, lua_Integer *length, bool *has_zero) {
  *length = (lua_Integer)lua_rawlen(L, table);
  if (*length > MAX_TABLE_ENTRIES) return false;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TNUMBER) continue;
    lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : -1;
    if (key < 0 || key > *length) return false;
    *has_zero |= key == 0;
  }
  return true;
}

/* Concatenates the lists in `tables`. */
static bool collect_entries(Builder *builder, int tables, lua_Integer table_count) {
  lua_State *L = builder->L;
  int32_t *starts = add_packed(builder, COLUMN_STARTS, table_count + 1, sizeof *starts);
  bool has_zero = false;
  lua_Integer length, total = 0;
  for (lua_Integer i = 1; i <= table_count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, tables, i) != LUA_TTABLE) continue;
    if (!measure_list(L, lua_gettop(L), &length, &has_zero)) return false;
    if ((total += length) > MAX_GATHERED) return false;
  }
  if (has_zero) set_flag(builder, COLUMN_STARTS_AT_ZERO);
  for (lua_Integer i = 1; i <= table_count; i++, lua_pop(L, 1)) {
    length = lua_rawgeti(L, tables, i) == LUA_TTABLE ? (lua_Integer)lua_rawlen(L, -1) : -1;
    for (lua_Integer key = !has_zero; key <= length; key++) {
      lua_rawgeti(L, -1, key);
      lua_rawseti(L, builder->values, ++builder->count);
    }
    starts[i] = (int32_t)builder->count;
  }
  return true;
}

/* Collects one field of each table. If `key` is 0, it collects the metatables. */
static void collect_fields(Builder *builder, int tables, lua_Integer table_count, int key) {
  lua_State *L = builder->L;
  int top = lua_gettop(L);
  for (lua_Integer i = 1; i <= table_count; i++, lua_settop(L, top)) {
    if (lua_rawgeti(L, tables, i) != LUA_TTABLE || (!key && !lua_getmetatable(L, -1))) continue;
    if (key) {
      lua_pushvalue(L, key);
      lua_rawget(L, -2);
    }
    lua_rawseti(L, builder->values, i);
  }
  builder->count = table_count;
}

/* Whether the values repeat a few shared tables, such as classes or materials. */
static bool has_shared_tables(const Builder *builder) {
  const void *seen[MAX_SHARED_TABLES];
  lua_Integer distinct = 0, tables = 0;
  for (lua_Integer i = 1; i <= builder->count; i++) {
    bool is_table = lua_rawgeti(builder->L, builder->values, i) == LUA_TTABLE;
    const void *table = lua_topointer(builder->L, -1);
    lua_pop(builder->L, 1);
    if (!is_table) continue;
    tables++;
    int place = 0;
    while (place < distinct && seen[place] != table) place++;
    if (place == MAX_SHARED_TABLES) return false;
    if (place == distinct) seen[distinct++] = table;
  }
  return 2 * distinct <= tables;
}

/* Returns the tag of the value on top, which is neither nil nor a number, or -1 if tags run out. */
static int tag_of_other(const Builder *builder) {
  lua_State *L = builder->L;
  int top = lua_gettop(L);
  lua_pushvalue(L, top);
  lua_Integer tag = lua_rawget(L, builder->others) == LUA_TNUMBER ? lua_tointeger(L, -1) : 0;
  if (tag == 0) {
    if (lua_rawgeti(L, builder->column, COLUMN_OTHERS) == LUA_TNIL) {
      lua_newtable(L);
      lua_pushvalue(L, -1);
      lua_rawseti(L, builder->column, COLUMN_OTHERS);
    }
    lua_Integer known = (lua_Integer)lua_rawlen(L, -1);
    lua_pushvalue(L, top);
    lua_rawseti(L, -2, known + 1);
    tag = known < MAX_ALTERNATIVES ? COLUMN_TAG_OTHER + known : -1;
    lua_pushvalue(L, top);
    lua_pushinteger(L, tag);
    lua_rawset(L, builder->others);
  }
  lua_settop(L, top);
  return (int)tag;
}

static void add_extremes(const Builder *builder, const int64_t *integers, const double *floats) {
  lua_Integer low = 0, high = 0;
  double least = INFINITY, greatest = 0;
  for (lua_Integer i = 0; i < builder->count; i++) {
    if (integers && integers[i] < low) low = integers[i];
    if (integers && integers[i] > high) high = integers[i];
    double size = floats && isfinite(floats[i]) ? fabs(floats[i]) : 0;
    if (size > 0 && size < least) least = size;
    if (size > greatest) greatest = size;
  }
  lua_pushinteger(builder->L, low);
  lua_pushinteger(builder->L, high);
  lua_pushnumber(builder->L, least);
  lua_pushnumber(builder->L, greatest);
  static const ColumnPart PARTS[] = {COLUMN_GREATEST_FLOAT, COLUMN_LEAST_FLOAT,
                                     COLUMN_HIGHEST_INTEGER, COLUMN_LOWEST_INTEGER};
  for (size_t i = 0; i < COUNT_OF(PARTS); i++) lua_rawseti(builder->L, builder->column, PARTS[i]);
}

/* Where all numbers are doubles, one column is faster than two. */
static bool has_only_floats(const Builder *builder) {
  bool found = false;
  for (lua_Integer i = 1; HOST.has_only_doubles && !found && i <= builder->count; i++) {
    found = lua_rawgeti(builder->L, builder->values, i) == LUA_TNUMBER &&
            !is_held_integer(builder->L, -1);
    lua_pop(builder->L, 1);
  }
  return found;
}

static bool pack(const Builder *builder, bool nests_tables) {
  lua_State *L = builder->L;
  lua_Integer count = builder->count;
  int32_t *tags = add_packed(builder, COLUMN_TAGS, count, sizeof *tags);
  int64_t *integers = NULL;
  double *floats = NULL;
  bool has_nil = false, has_tables = false, has_one_tag = true;
  bool has_integers = !has_only_floats(builder);
  for (lua_Integer i = 0; i < count; i++, lua_pop(L, 1)) {
    int type = lua_rawgeti(L, builder->values, i + 1);
    if (has_integers && type == LUA_TNUMBER && lua_isinteger(L, -1)) {
      if (!integers) integers = add_packed(builder, COLUMN_INTEGERS, count, sizeof *integers);
      integers[i] = lua_tointeger(L, -1);
      tags[i] = COLUMN_TAG_INTEGER;
    } else if (type == LUA_TNUMBER) {
      if (!floats) floats = add_packed(builder, COLUMN_FLOATS, count, sizeof *floats);
      floats[i] = lua_tonumber(L, -1);
      tags[i] = COLUMN_TAG_FLOAT;
    } else if (type != LUA_TNIL) {
      tags[i] = type == LUA_TTABLE && nests_tables ? COLUMN_TAG_TABLE : tag_of_other(builder);
    }
    if (tags[i] < 0) return false;
    has_nil |= tags[i] == COLUMN_TAG_NIL;
    has_tables |= tags[i] == COLUMN_TAG_TABLE;
    has_one_tag &= tags[i] == tags[0];
  }
  if (has_nil) set_flag(builder, COLUMN_HAS_NIL);
  if (has_tables) {
    lua_pushvalue(L, builder->values);
    lua_rawseti(L, builder->column, COLUMN_TABLES);
  }
  if (has_one_tag) {
    lua_pushnil(L);
    lua_rawseti(L, builder->column, COLUMN_TAGS);
  }
  lua_pushinteger(L, count);
  lua_rawseti(L, builder->column, COLUMN_COUNT);
  add_extremes(builder, integers, floats);
  return true;
}

void column_gather(lua_State *L, Gathering how, int source) {
  check_stack(L, LUA_MINSTACK);
  int key = lua_gettop(L), tables = key + 1;
  lua_Integer table_count = 1;
  if (how == GATHER_LIST) {
    lua_newtable(L);
    lua_pushvalue(L, source);
    lua_rawseti(L, tables, 1);
  } else {
    lua_rawgeti(L, source, COLUMN_TABLES);
    lua_rawgeti(L, source, COLUMN_COUNT);
    table_count = lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  for (int i = 0; i < 3; i++) lua_newtable(L);
  Builder builder = {L, .column = tables + 1, .values = tables + 2, .others = tables + 3};
  bool fits = true;
  if (how == GATHER_LIST || how == GATHER_ENTRIES)
    fits = collect_entries(&builder, tables, table_count);
  else
    collect_fields(&builder, tables, table_count, how == GATHER_FIELD ? key : 0);
  if (fits && pack(&builder, how != GATHER_METATABLES && !has_shared_tables(&builder)))
    lua_pushvalue(L, builder.column);
  else
    lua_pushnil(L);
  lua_replace(L, key);
  lua_settop(L, key);
}

static bool is_plain(lua_State *L, int index, int depth, int64_t *budget) {
  int type = lua_type(L, index), top = lua_gettop(L);
  if (type != LUA_TTABLE) return type != LUA_TUSERDATA;
  check_stack(L, LUA_MINSTACK);
  bool plain = depth > 0 && luaL_getmetafield(L, index, "__adapt") == LUA_TNIL;
  for (lua_pushnil(L); plain && lua_next(L, index); lua_pop(L, 1))
    plain = --*budget > 0 && is_plain(L, top + 2, depth - 1, budget);
  lua_settop(L, top);
  return plain;
}

bool column_is_plain_data(lua_State *L, int index) {
  int64_t budget = 8 * (int64_t)MAX_GATHERED;
  return is_plain(L, index, MAX_PLAIN_DEPTH, &budget);
}
