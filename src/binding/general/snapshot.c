/* Walks the graph of Lua values breadth first. An object gets its Ref when it is first met, and its
 * contents when its turn comes.
 *
 * The globals reach nearly everything. So if the code uses an upvalue only to read or write fields
 * of constant names, as it does _ENV, the image gets just those fields of its table. */
#include "binding/general/snapshot.h"

#include "binding/cdata.h"
#include "binding/errors.h"
#include "binding/function/libraries.h"
#include "binding/guards/variants.h"
#include "binding/tables.h"
#include "ops/general/encode.h"

#define IMAGE_TYPE "gpufunc.image"

#define TEXT_OF(name, text) text,

/* An image's user values. KNOWN maps a value or an upvalue's id to its Ref, or to -1 minus a
 * native. */
enum { KNOWN = 1, OBJECTS };

/* The stack of snapshot_take. */
enum {
  BASE = 1,
  ROOTS,
  STAND_IN,
  LIBRARY,
  COUNTS_TRIPS,
  MAPPED,
  IMAGE,
  KNOWN_HERE,
  KNOWN_IN_BASE,
  BY_REF,
  FUNCTIONS, /* maps a dump to its Encoded */
  PARTIAL,   /* maps a table that nothing needs whole to the set of its needed keys */
  QUEUE
};

static const char NATIVES_KEY = 0;

typedef struct {
  const Proto *proto;
  Ref function;
  bool is_library;
} Encoded;

typedef struct {
  lua_State *L;
  Image *image;
  lua_Integer queued;
  const char *own_chunk;
} Snapshot;

static int free_image(lua_State *L) {
  image_free(luaL_checkudata(L, 1, IMAGE_TYPE));
  return 0;
}

const Image *snapshot_check(lua_State *L, int index) {
  return luaL_checkudata(L, index, IMAGE_TYPE);
}

int snapshot_objects(lua_State *L) {
  lua_getiuservalue(L, 1, OBJECTS);
  return 1;
}

static void add_native(lua_State *L, const char *name, int number) {
  lua_createtable(L, 1, 0);
  lua_pushinteger(L, number);
  lua_rawseti(L, -2, 1);
  lua_setfield(L, -2, name);
}

static const char *const NATIVE_NAMES[] = {GENERAL_NATIVES(TEXT_OF) "apply"};

int snapshot_natives(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &NATIVES_KEY) == LUA_TTABLE) return 1;
  lua_newtable(L);
  for (int native = 0; native < NATIVE_MATH; native++) add_native(L, NATIVE_NAMES[native], native);
  lua_newtable(L);
  for (IrOp op = 0; op < IR_OP_COUNT; op++)
    if (ir_ops[op].class == CLASS_LIBRARY || op == IR_FMOD)
      add_native(L, ir_ops[op].name, NATIVE_MATH + (int)op);
  lua_setfield(L, -2, NATIVE_NAMES[NATIVE_MATH]);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &NATIVES_KEY);
  return 1;
}

/* Pops a table of natives, and makes them known. */
static void know_natives(lua_State *L) {
  for (lua_pushnil(L); lua_next(L, -2);) {
    if (lua_rawgeti(L, -1, 1) == LUA_TNIL) {
      lua_pop(L, 1);
      know_natives(L);
      continue;
    }
    lua_pushinteger(L, -1 - lua_tointeger(L, -1));
    lua_remove(L, -2);
    lua_rawset(L, KNOWN_HERE);
  }
  lua_pop(L, 1);
}

static lua_Integer find_known(lua_State *L, int index) {
  lua_Integer found = 0;
  for (int table = KNOWN_HERE; !found && table <= KNOWN_IN_BASE; table++) {
    lua_pushvalue(L, index);
    lua_rawget(L, table);
    found = lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  return found;
}

static Value known_value(const Snapshot *s, lua_Integer known) {
  return known < 0 ? (Value){TAG_NATIVE, -1 - known}
                   : (Value){*image_word(s->image, (Ref)known, 0), known};
}

static Value remember(const Snapshot *s, int index, Value value) {
  lua_State *L = s->L;
  lua_pushvalue(L, index);
  lua_pushinteger(L, value.tag == TAG_NATIVE ? -1 - value.bits : value.bits);
  lua_rawset(L, KNOWN_HERE);
  if (value.tag == TAG_NATIVE || lua_islightuserdata(L, index)) return value;
  lua_pushvalue(L, index);
  lua_rawseti(L, BY_REF, value.bits);
  return value;
}

static void enqueue(Snapshot *s, int index) {
  lua_pushvalue(s->L, index);
  lua_rawseti(s->L, QUEUE, ++s->queued);
}

static bool is_running(lua_State *L, const char *chunk) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame); level++)
    if (!strcmp(frame.source + 1, chunk)) return true;
  return false;
}

static Encoding encoding_of(const Snapshot *s, int closure, const Proto *proto) {
  lua_State *L = s->L;
  Encoding encoding = {.counts_trips = lua_toboolean(L, COUNTS_TRIPS)};
  if (is_embedded_chunk(proto->chunk))
    encoding.flags = IN_LIBRARY;
  else if (s->own_chunk && strcmp(proto->chunk, s->own_chunk) != 0 && !is_running(L, proto->chunk))
    encoding.flags = IN_OTHER_FILE;
  if (lua_isnil(L, LIBRARY)) return encoding;
  lua_getfield(L, LIBRARY, "flags");
  lua_pushvalue(L, closure);
  lua_rawget(L, -2);
  encoding.flags |= (uint8_t)lua_tointeger(L, -1);
  lua_pop(L, 2);
  return encoding;
}

static Value pop_value(Snapshot *s);

static Value host_constant(void *snapshot, const Constant *constant) {
  lua_State *L = ((Snapshot *)snapshot)->L;
  check_stack(L, LUA_MINSTACK);
  if (constant->kind == CONSTANT_FUNCTION)
    library_push_function(L, constant->string.bytes);
  else
    cdata_push_integer(L, constant->kind == CONSTANT_INT64 ? DTYPE_I64 : DTYPE_U64,
                       constant->number.i);
  return pop_value(snapshot);
}

static const Encoded *encoded(Snapshot *s, int closure) {
  lua_State *L = s->L;
  variants_push_dump(L, closure);
  lua_pushvalue(L, -1);
  lua_rawget(L, FUNCTIONS);
  Encoded *found = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (!found) {
    Bytes dump;
    dump.bytes = lua_tolstring(L, -1, &dump.length);
    found = ARENA_NEW(&s->image->arena, Encoded, 1);
    found->proto = proto_read(&s->image->arena, dump);
    Encoding encoding = encoding_of(s, closure, found->proto);
    encoding.host_constant = host_constant;
    encoding.context = s;
    found->function = encode_function(s->image, found->proto, encoding);
    found->is_library = encoding.flags & IN_LIBRARY;
    lua_pushvalue(L, -1);
    lua_pushlightuserdata(L, found);
    lua_rawset(L, FUNCTIONS);
  }
  lua_pop(L, 1);
  return found;
}

static Value value_at(Snapshot *s, int index);

/* A 64-bit cdata of the user's becomes a table: see internal/luajit.lua. */
static Value box_integer(Snapshot *s, int index, DType dtype, int64_t bits) {
  static const char FIELD[] = "bits";
  lua_pushvalue(s->L, STAND_IN);
  lua_pushstring(s->L, dtypes[dtype].name);
  lua_call(s->L, 1, 1);
  Value metatable = pop_value(s);
  if (metatable.tag == TAG_NIL) return (Value){TAG_INTEGER, bits};
  Value box = image_table(s->image);
  image_size_table(s->image, (Ref)box.bits, 0, 1);
  image_set(s->image, (Ref)box.bits, image_string(s->image, (Bytes){FIELD, strlen(FIELD)}),
            (Value){TAG_INTEGER, bits});
  *image_word(s->image, (Ref)box.bits, TABLE_METATABLE) = (Ref)metatable.bits;
  return remember(s, index, box);
}

static Value object_at(Snapshot *s, int index) {
  lua_State *L = s->L;
  lua_Integer known = find_known(L, index);
  if (lua_istable(L, index)) {
    lua_pushvalue(L, index);
    bool was_partial = known && lua_rawget(L, PARTIAL) != LUA_TNIL;
    lua_pop(L, 1);
    if (was_partial) lua_pushvalue(L, index), lua_pushnil(L), lua_rawset(L, PARTIAL);
    if (was_partial || !known) enqueue(s, index);
    return known ? known_value(s, known) : remember(s, index, image_table(s->image));
  }
  if (known) return known_value(s, known);
  int64_t bits;
  DType dtype = cdata_test_integer(L, index, &bits);
  /* A base image holds only the library, whose cdata are Lua 5.4's integers. */
  if (dtype != DTYPE_NONE && lua_isnil(L, BASE)) return (Value){TAG_INTEGER, bits};
  if (dtype != DTYPE_NONE) return box_integer(s, index, dtype, bits);
  if (lua_isfunction(L, index) && !is_native_function(L, index)) {
    enqueue(s, index);
    return remember(s, index, image_closure(s->image, encoded(s, index)->function));
  }
  lua_pushvalue(L, STAND_IN);
  lua_pushvalue(L, index);
  lua_call(L, 1, 2);
  bool is_private = lua_toboolean(L, -1);
  lua_pop(L, 1);
  Value value = pop_value(s);
  return is_private ? value : remember(s, index, value);
}

/* `index` is absolute. */
static Value value_at(Snapshot *s, int index) {
  lua_State *L = s->L;
  Bytes text;
  switch (lua_type(L, index)) {
  case LUA_TNIL: return (Value){TAG_NIL, 0};
  case LUA_TBOOLEAN: return (Value){lua_toboolean(L, index) ? TAG_TRUE : TAG_FALSE, 0};
  case LUA_TNUMBER:
    return lua_isinteger(L, index) ? (Value){TAG_INTEGER, lua_tointeger(L, index)}
                                   : (Value){TAG_FLOAT, bits_of(lua_tonumber(L, index))};
  case LUA_TSTRING:
    text.bytes = lua_tolstring(L, index, &text.length);
    if (text.length <= SHORT_LENGTH) return image_string(s->image, text);
    Ref cell = image_string_cell(s->image, text);
    return s->image->cells[cell].value;
  default: return object_at(s, index);
  }
}

static Value pop_value(Snapshot *s) {
  Value value = value_at(s, lua_gettop(s->L));
  lua_pop(s->L, 1);
  return value;
}

static void push_copy(lua_State *L, int table) {
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, table);) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, -4);
  }
}

static bool holds_cdata(lua_State *L, int table) {
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
    if (lua_type(L, -1) == LUA_TCDATA || lua_type(L, -2) == LUA_TCDATA) return lua_pop(L, 2), true;
  return false;
}

/* Writes the entries of the table at `from` as those of `table`. A list with holes is not worth an
 * array, beyond them. */
static void fill_table(Snapshot *s, Ref table, int from) {
  lua_State *L = s->L;
  size_t length = lua_rawlen(L, from), listed = 0, count = 0;
  for (lua_pushnil(L); lua_next(L, from); lua_pop(L, 1), count++)
    listed += lua_type(L, -2) == LUA_TNUMBER && lua_isinteger(L, -2) &&
              (size_t)lua_tointeger(L, -2) - 1 < length;
  if (length > 4 * listed + FEW_ENTRIES) length = listed = 0;
  image_size_table(s->image, table, length, count - listed);
  for (lua_pushnil(L); lua_next(L, from);) {
    Value value = pop_value(s);
    image_set(s->image, table, value_at(s, lua_gettop(L)), value);
  }
}

static void visit_table(Snapshot *s, int index) {
  Ref table = (Ref)find_known(s->L, index);
  /* Inspecting cdata calls ffi.typeof, which some test frameworks patch to fill a table. */
  bool may_change = HOST.has_only_doubles && holds_cdata(s->L, index);
  if (may_change) push_copy(s->L, index);
  fill_table(s, table, may_change ? index + 1 : index);
  lua_settop(s->L, index);
  if (!lua_getmetatable(s->L, index)) return;
  Ref metatable = (Ref)pop_value(s).bits;
  *image_word(s->image, table, TABLE_METATABLE) = metatable;
}

/* Whether the function uses the upvalue only with constant names. If `fields` is not 0, each of
 * those entries of the table at `from` is copied to the table at that index, and its value is
 * visited. */
static bool uses_only_fields(Snapshot *s, const Proto *proto, int upvalue, int from, int fields) {
  lua_State *L = s->L;
  for (const Instruction *in = proto->code; in < proto->code + proto->length; in++) {
    if (in->x.from != FROM_UPVALUE || in->x.index != upvalue) continue;
    if (in->action == DO_MOVE) return false;
    Bytes name = proto->constants.items[in->y.index].string;
    if (!fields) continue;
    lua_pushlstring(L, name.bytes, name.length);
    lua_pushvalue(L, -1);
    lua_rawget(L, from);
    value_at(s, lua_gettop(L));
    lua_rawset(L, fields);
  }
  VEC_EACH (child, proto->children)
    for (uint32_t i = 0; i < (*child)->upvalues.count; i++) {
      Upvalue inherited = (*child)->upvalues.items[i];
      if (!inherited.in_register && inherited.index == upvalue &&
          !uses_only_fields(s, *child, (int)i, from, fields))
        return false;
    }
  return true;
}

/* Pops the value of an upvalue. */
static Value pop_captured(Snapshot *s, const Encoded *code, int upvalue) {
  lua_State *L = s->L;
  int table = lua_gettop(L);
  bool is_plain = !code->is_library && lua_istable(L, table) && !lua_getmetatable(L, table);
  lua_settop(L, table);
  if (!is_plain || !uses_only_fields(s, code->proto, upvalue, table, 0)) return pop_value(s);
  if (!find_known(L, table)) {
    remember(s, table, image_table(s->image));
    lua_pushvalue(L, table);
    lua_newtable(L);
    lua_rawset(L, PARTIAL);
  }
  lua_pushvalue(L, table);
  if (lua_rawget(L, PARTIAL) != LUA_TNIL)
    uses_only_fields(s, code->proto, upvalue, table, table + 1);
  Value value = known_value(s, find_known(L, table));
  lua_settop(L, table - 1);
  return value;
}

static void visit_closure(Snapshot *s, int index) {
  lua_State *L = s->L;
  const Encoded *code = encoded(s, index);
  Ref closure = (Ref)find_known(L, index);
  for (int i = 0; i < (int)code->proto->upvalues.count; i++) {
    lua_getupvalue(L, index, i + 1);
    Value value = pop_captured(s, code, i);
    lua_pushlightuserdata(L, lua_upvalueid(L, index, i + 1));
    Ref variable = (Ref)find_known(L, lua_gettop(L));
    if (!variable) {
      variable = (Ref)remember(s, lua_gettop(L), image_table(s->image)).bits;
      image_size_table(s->image, variable, 1, 0);
      image_set(s->image, variable, (Value){TAG_INTEGER, 1}, value);
    }
    *image_word(s->image, closure, CLOSURE_UPVALUES + i) = variable;
    lua_pop(L, 1);
  }
}

static void set_fixed_cells(Snapshot *s, Ref first, int table, const char *const *names,
                            size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (table)
      lua_getfield(s->L, table, names[i]);
    else
      lua_pushstring(s->L, names[i]);
    Value value = pop_value(s);
    if (value.tag != TAG_NIL) s->image->cells[first + i].value = value;
  }
}

static void start_base(Snapshot *s) {
  static const char *const NAMES[] = {GENERAL_NAMES(TEXT_OF)};
  lua_State *L = s->L;
  lua_pushcfunction(L, snapshot_natives);
  lua_call(L, 0, 1);
  know_natives(L);
  lua_getfield(L, LIBRARY, "aliases");
  for (lua_pushnil(L); lua_next(L, -2);) {
    Value alias = pop_value(s);
    remember(s, lua_gettop(L), alias);
  }
  lua_pop(L, 1);
  set_fixed_cells(s, NAME_ADD, 0, NAMES, COUNT_OF(NAMES));
  lua_getfield(L, LIBRARY, "fallbacks");
  set_fixed_cells(s, FIRST_FALLBACK, lua_gettop(L), NATIVE_NAMES, COUNT_OF(NATIVE_NAMES));
  lua_getfield(L, LIBRARY, "shared");
  pop_value(s);
  lua_pop(L, 1);
}

static void walk(void *context) {
  static const char *const ROOT_NAMES[] = {GENERAL_ROOTS(TEXT_OF)};
  Snapshot *s = context;
  lua_State *L = s->L;
  image_start(s->image, lua_touserdata(L, BASE));
  if (lua_isnil(L, BASE)) start_base(s);
  if (lua_isfunction(L, MAPPED) && !is_native_function(L, MAPPED))
    s->own_chunk = encoded(s, MAPPED)->proto->chunk;
  set_fixed_cells(s, NO_REF + 1, ROOTS, ROOT_NAMES, COUNT_OF(ROOT_NAMES));
  for (lua_Integer next = 1; next <= s->queued; next++, lua_pop(L, 1))
    (lua_rawgeti(L, QUEUE, next) == LUA_TTABLE ? visit_table : visit_closure)(s, QUEUE + 1);
  for (lua_pushnil(L); lua_next(L, PARTIAL); lua_pop(L, 1))
    fill_table(s, (Ref)find_known(L, QUEUE + 1), QUEUE + 2);
}

int snapshot_take(lua_State *L) {
  lua_settop(L, MAPPED);
  check_stack(L, QUEUE + 2 * LUA_MINSTACK);
  Snapshot s = {L, lua_newuserdatauv(L, sizeof(Image), OBJECTS), 0, NULL};
  *s.image = (Image){0};
  if (luaL_newmetatable(L, IMAGE_TYPE))
    luaL_setfuncs(
        L, (const luaL_Reg[]){{"__gc", free_image}, {"__close", free_image}, {NULL, NULL}}, 0);
  lua_setmetatable(L, IMAGE);
  while (lua_gettop(L) < QUEUE) lua_newtable(L);
  if (!lua_isnil(L, BASE)) {
    lua_getiuservalue(L, BASE, KNOWN);
    lua_replace(L, KNOWN_IN_BASE);
    lua_createtable(L, 0, 1);
    lua_getiuservalue(L, BASE, OBJECTS);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, BY_REF);
  }
  Error error;
  if (!arena_run(&s.image->arena, walk, &s, &error)) raise_error(L, "%s", error.message);
  lua_settop(L, BY_REF);
  lua_setiuservalue(L, IMAGE, OBJECTS);
  lua_settop(L, KNOWN_HERE);
  lua_setiuservalue(L, IMAGE, KNOWN);
  return 1;
}
