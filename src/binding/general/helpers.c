/* What the scripts of general code need from C, and gpu.strings. */
#include "binding/general/helpers.h"

#include "base/embed.h"
#include "binding/arguments.h"
#include "binding/array/adapt.h"
#include "binding/array/array_value.h"
#include "binding/function/invoke.h"
#include "binding/function/libraries.h"
#include "binding/function/seed.h"
#include "binding/general/column.h"
#include "binding/general/snapshot.h"
#include "binding/groups.h"
#include "binding/script.h"
#include "binding/state.h"
#include "ops/general/general.h"
#include "ops/map/write.h"
#include "runtime/graph/part.h"
#include "runtime/profile.h"

#include <stdio.h>

EMBED_TEXT(general_arguments_script, "lua/gpufunc/internal/general/arguments.lua");
EMBED_TEXT(general_arrays_script, "lua/gpufunc/internal/general/arrays.lua");
EMBED_TEXT(general_audit_script, "lua/gpufunc/internal/general/audit.lua");
EMBED_TEXT(general_basics_script, "lua/gpufunc/internal/general/basics.lua");
EMBED_TEXT(general_binding_script, "lua/gpufunc/internal/general/binding.lua");
EMBED_TEXT(general_bytes_script, "lua/gpufunc/internal/general/bytes.lua");
EMBED_TEXT(general_call_script, "lua/gpufunc/internal/general/call.lua");
EMBED_TEXT(general_columns_script, "lua/gpufunc/internal/general/columns.lua");
EMBED_TEXT(general_errors_script, "lua/gpufunc/internal/general/errors.lua");
EMBED_TEXT(general_fold_script, "lua/gpufunc/internal/general/fold.lua");
EMBED_TEXT(general_layouts_script, "lua/gpufunc/internal/general/layouts.lua");
EMBED_TEXT(general_library_script, "lua/gpufunc/internal/general/library.lua");
EMBED_TEXT(general_lists_script, "lua/gpufunc/internal/general/lists.lua");
EMBED_TEXT(general_luajit_basics_script, "lua/gpufunc/internal/general/luajit/basics.lua");
EMBED_TEXT(general_luajit_integers_script, "lua/gpufunc/internal/general/luajit/integers.lua");
EMBED_TEXT(general_luajit_lists_script, "lua/gpufunc/internal/general/luajit/lists.lua");
EMBED_TEXT(general_luajit_numbers_script, "lua/gpufunc/internal/general/luajit/numbers.lua");
EMBED_TEXT(general_luajit_operators_script, "lua/gpufunc/internal/general/luajit/operators.lua");
EMBED_TEXT(general_luajit_strings_script, "lua/gpufunc/internal/general/luajit/strings.lua");
EMBED_TEXT(general_memory_script, "lua/gpufunc/internal/general/memory.lua");
EMBED_TEXT(general_numbers_script, "lua/gpufunc/internal/general/numbers.lua");
EMBED_TEXT(general_numerals_script, "lua/gpufunc/internal/general/numerals.lua");
EMBED_TEXT(general_operands_script, "lua/gpufunc/internal/general/operands.lua");
EMBED_TEXT(general_operators_script, "lua/gpufunc/internal/general/operators.lua");
EMBED_TEXT(general_results_script, "lua/gpufunc/internal/general/results.lua");
EMBED_TEXT(general_strings_script, "lua/gpufunc/internal/general/strings.lua");

static const struct {
  const char *name, *text;
} SCRIPTS[] = {{"arguments", general_arguments_script},
               {"arrays", general_arrays_script},
               {"audit", general_audit_script},
               {"basics", general_basics_script},
               {"binding", general_binding_script},
               {"bytes", general_bytes_script},
               {"call", general_call_script},
               {"columns", general_columns_script},
               {"errors", general_errors_script},
               {"fold", general_fold_script},
               {"layouts", general_layouts_script},
               {"library", general_library_script},
               {"lists", general_lists_script},
               {"memory", general_memory_script},
               {"numbers", general_numbers_script},
               {"numerals", general_numerals_script},
               {"operands", general_operands_script},
               {"operators", general_operators_script},
               {"results", general_results_script},
               {"strings", general_strings_script},
               {"luajit.basics", general_luajit_basics_script},
               {"luajit.integers", general_luajit_integers_script},
               {"luajit.lists", general_luajit_lists_script},
               {"luajit.numbers", general_luajit_numbers_script},
               {"luajit.operators", general_luajit_operators_script},
               {"luajit.strings", general_luajit_strings_script}};

static int import(lua_State *L) {
  const char *name = lua_tostring(L, 1);
  if (!strcmp(name, "prelude"))
    library_push(L, LIBRARY_PRELUDE);
  else if (!strcmp(name, "complex"))
    library_push(L, LIBRARY_COMPLEX);
  else if (!strcmp(name, "luajit"))
    library_push(L, LIBRARY_LUAJIT);
  else
    general_push_script(L, name);
  return 1;
}

static int language(lua_State *L) {
  lua_newtable(L);
  lua_pushinteger(L, HOST.float_digits), lua_setfield(L, -2, "float_digits");
  lua_pushboolean(L, HOST.floats_read_back), lua_setfield(L, -2, "floats_read_back");
  lua_pushboolean(L, HOST.offset_gives_end), lua_setfield(L, -2, "offset_gives_end");
  lua_pushboolean(L, HOST.has_only_doubles), lua_setfield(L, -2, "has_only_doubles");
  lua_pushboolean(L, HOST.follows_51), lua_setfield(L, -2, "follows_51");
  lua_pushstring(L, HOST.nil_error), lua_setfield(L, -2, "nil_error");
  return 1;
}

static int constants(lua_State *L) {
#define NAMED(constant) \
  { #constant, constant }
  static const struct {
    const char *name;
    int value;
  } CONSTANTS[] = {NAMED(IN_LIBRARY),      NAMED(CATCHES),
                   NAMED(HANDLES),         NAMED(HOME_OWN),
                   NAMED(HOME_COPIES),     NAMED(HOME_SITES),
                   NAMED(HOME_MARKS),      NAMED(HOME_ELEMENT),
                   NAMED(HOME_WRITES),     NAMED(HOME_DETAIL),
                   NAMED(HOME_THROWN_AT),  NAMED(MARK_READ),
                   NAMED(MARK_READ_FIRST), NAMED(FIRST_ARRAY_BUFFER),
                   NAMED(CODE_TAIL_CALL)};
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, CONSTANTS) == LUA_TTABLE) return 1;
  lua_newtable(L);
  for (size_t i = 0; i < COUNT_OF(CONSTANTS); i++)
    lua_pushinteger(L, CONSTANTS[i].value), lua_setfield(L, -2, CONSTANTS[i].name);
  for (IrOp op = 0; op < IR_OP_COUNT; op++)
    lua_pushinteger(L, op), lua_setfield(L, -2, ir_ops[op].name);
  for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
    lua_pushinteger(L, dtype), lua_setfield(L, -2, dtypes[dtype].name);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, CONSTANTS);
  return 1;
}

static int fail(lua_State *L) {
  raise_error(L, "%s", lua_tostring(L, 1));
}

/* ---- Host values ---- */

static int kind_of(lua_State *L) {
  static const char *const KINDS[] = {
      [CONCRETE_CLOSURE] = "closure", [CONCRETE_WRAPPED] = "runtime function",
      [CONCRETE_ARRAY] = "array",     [CONCRETE_TRACKED] = "tracked",
      [CONCRETE_STRINGS] = "strings", [CONCRETE_THREAD] = "thread"};
  lua_settop(L, 1);
  const char *kind = array_is_freed(L, 1)       ? "freed array"
                     : is_native_function(L, 1) ? NULL
                                                : KINDS[guard_kind_of(L, 1)];
  lua_pushstring(L, kind ? kind : luaL_typename(L, 1));
  return 1;
}

static int name_of(lua_State *L) {
  return library_push_name(L, 1), 1;
}

static int inner_of(lua_State *L) {
  return function_push_inner(L, 1), 1;
}

static int adapt(lua_State *L) {
  return adapt_push_operand(L, 1), 1;
}

static int metatable_of(lua_State *L) {
  if (!lua_getmetatable(L, 1)) lua_pushnil(L);
  return 1;
}

/* The user's globals, or one of them. */
static int global(lua_State *L) {
  if (lua_isnone(L, 1))
    lua_pushglobaltable(L);
  else
    lua_getglobal(L, lua_tostring(L, 1));
  return 1;
}

static int loaded(lua_State *L) {
  library_push(L, LIBRARY_LOADED);
  return lua_getfield(L, -1, lua_tostring(L, 1)), 1;
}

static int write_text(lua_State *L) {
  size_t length;
  const char *text = lua_tolstring(L, 1, &length);
  if (length > 0 && fwrite(text, 1, length, stdout) == length) (void)fflush(stdout);
  return 0;
}

static int take_stream(lua_State *L) {
  RandomState *random = variants_random_state(L);
  if (!random->is_seeded) random->seed = (uint64_t)seed_draw(L);
  lua_pushinteger(L, (lua_Integer)random->seed);
  lua_pushinteger(L, random->is_seeded ? (lua_Integer)random->next_stream : 0);
  random->next_stream++;
  return 2;
}

static int list_length(lua_State *L) {
  check_is_list(L, 1, "the list");
  return lua_pushinteger(L, (lua_Integer)lua_rawlen(L, 1)), 1;
}

static int device_option(lua_State *L) {
  if (lua_istable(L, 1))
    check_option_names(L, 1, (const char *const[]){"device", NULL});
  else if (!lua_isnoneornil(L, 1))
    raise_expected(L, 1, "the options", "a table");
  return lua_pushstring(L, check_array_options(L, 1).device->about.name), 1;
}

/* ---- Arrays ---- */

static int layout(lua_State *L) {
  const Array *array = array_check(L, 1);
  Shape strides = {array->shape.ndim, {0}};
  memcpy(strides.extent, array->strides, sizeof array->strides);
  lua_pushinteger(L, array->offset);
  return push_shape(L, &strides), 2;
}

static int part_layout(lua_State *L) {
  const Array *array = array_check(L, 1);
  int64_t words[2 * MAX_DIMENSIONS + MAX_GRID_AXES * PART_WORD_COUNT];
  int spatial = part_axis_count(array);
  array_layout(array, spatial, words);
  lua_pushinteger(L, spatial);
  lua_newtable(L);
  for (int i = 0; i < layout_size(array->shape.ndim, spatial); i++)
    lua_pushinteger(L, words[i]), lua_rawseti(L, -2, i + 1);
  return 2;
}

/* Whether using the array costs nothing and cannot raise, and whether it is read-only. */
static int readiness(lua_State *L) {
  const Array *array = array_check(L, 1);
  lua_pushboolean(L,
                  !array_buffer(array)->producer && outcome_is_clear(array_buffer(array)->outcome));
  return lua_pushboolean(L, array->readonly), 2;
}

static int has_derivative(lua_State *L) {
  const Array *array = array_check(L, 1);
  return lua_pushboolean(L, array->storage->serial && dtype_is_inexact(array->dtype)), 1;
}

static int check_disjoint(lua_State *L) {
  int count = lua_gettop(L);
  Array **targets = lua_newuserdatauv(L, count * sizeof(Array *), 0);
  for (int i = 0; i < count; i++) targets[i] = array_check(L, i + 1);
  return check_targets_disjoint(L, targets, (uint32_t)count), 0;
}

static bool prepare(const Array *array, bool is_written, Error *error) {
  return array_check_live(array, error) && buffer_evaluate(array_buffer(array), error) &&
         outcome_check(array_buffer(array)->outcome, error) &&
         (!is_written || array_prepare_write(array, error)) &&
         buffer_allocate(array_buffer(array), error);
}

static bool run_on_live_arrays(GeneralRun *run, Error *error) {
  for (uint32_t i = 0; i < run->array_count; i++)
    if (!array_check_live(run->arrays[i], error)) return false;
  return general_run(array_buffer(run->arrays[0])->context, run, error);
}

/* Takes an image, its arrays, which of them are written, and then the fields of a GeneralRun. */
static int launch(lua_State *L) {
  enum { IMAGE = 1, ARRAYS, WRITTEN, ELEMENTS, MAX_MEMORY, HAS_EFFECTS, SPACE };
  static const char *const ENDINGS[] = {[GENERAL_DONE] = "done",
                                        [GENERAL_HALTED] = "halted",
                                        [GENERAL_NEEDS_UNDO] = "undo",
                                        [GENERAL_PAST_LIMIT] = "past limit"};
  uint32_t count = (uint32_t)lua_rawlen(L, ARRAYS);
  const Array **arrays = lua_newuserdatauv(L, count * sizeof(Array *), 0);
  for (uint32_t i = 0; i < count; i++, lua_pop(L, 2)) {
    lua_rawgeti(L, WRITTEN, i + 1);
    lua_rawgeti(L, ARRAYS, i + 1);
    arrays[i] = array_check(L, -1);
    ATTEMPT(L, prepare(arrays[i], lua_toboolean(L, -2), &error));
  }
  GeneralRun run = {snapshot_check(L, IMAGE),
                    arrays,
                    count,
                    lua_tointeger(L, ELEMENTS),
                    lua_tointeger(L, MAX_MEMORY),
                    lua_toboolean(L, HAS_EFFECTS),
                    .space = lua_tointeger(L, SPACE)};
  ATTEMPT(L, run_on_live_arrays(&run, &error));
  lua_pushstring(L, ENDINGS[run.end]);
  lua_pushinteger(L, run.space);
  lua_pushinteger(L, run.first_past_limit);
  return 3;
}

/* Takes a list of arrays or nil, the message, the element, the shape, whether the arrays were only
 * written, and the device. With nil it raises the error now. */
static int mark_failed(lua_State *L) {
  enum { ARRAYS = 1, MESSAGE, ELEMENT, SHAPE, IS_WRITE, DEVICE };
  Shape shape = check_shape(L, SHAPE);
  ElementText detail = element_text("element", &shape, lua_tointeger(L, ELEMENT));
  if (lua_isnil(L, ARRAYS)) raise_error(L, "%s%s", lua_tostring(L, MESSAGE), detail.text);
  uint32_t count = (uint32_t)lua_rawlen(L, ARRAYS);
  Buffer **buffers = lua_newuserdatauv(L, count * sizeof(Buffer *), 0);
  Context *context = state_context(L, check_device(L, DEVICE));
  for (uint32_t i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, ARRAYS, i + 1);
    const Array *array = array_check(L, -1);
    ATTEMPT(L, array_check_live(array, &error) &&
                   buffer_evaluate(buffers[i] = array_buffer(array), &error));
  }
  Error error;
  Outcome *outcome = outcome_new_failed(context, lua_tostring(L, MESSAGE), detail.text,
                                        lua_toboolean(L, IS_WRITE), &error);
  if (!outcome) raise_error(L, "%s", error.message);
  for (uint32_t i = 0; i < count; i++) {
    outcome_release(buffers[i]->outcome);
    buffers[i]->outcome = outcome_retain(outcome);
  }
  outcome_release(outcome);
  return 0;
}

void general_push_script(lua_State *L, const char *name) {
  static const luaL_Reg HELPERS[] = {{"import", import},
                                     {"natives", snapshot_natives},
                                     {"constants", constants},
                                     {"fail", fail},
                                     {"kind_of", kind_of},
                                     {"name_of", name_of},
                                     {"inner_of", inner_of},
                                     {"adapt", adapt},
                                     {"metatable_of", metatable_of},
                                     {"global", global},
                                     {"loaded", loaded},
                                     {"write", write_text},
                                     {"take_stream", take_stream},
                                     {"list_length", list_length},
                                     {"device_option", device_option},
                                     {"language", language},
                                     {"layout", layout},
                                     {"part_layout", part_layout},
                                     {"readiness", readiness},
                                     {"has_derivative", has_derivative},
                                     {"check_disjoint", check_disjoint},
                                     {"new_column", strings_new},
                                     {"column_parts", strings_parts},
                                     {"snapshot", snapshot_take},
                                     {"objects_of", snapshot_objects},
                                     {"launch", launch},
                                     {"mark_failed", mark_failed},
                                     {NULL, NULL}};
  size_t i = 0;
  while (strcmp(SCRIPTS[i].name, name) != 0) i++;
  script_push_with(L, name, SCRIPTS[i].text, HELPERS);
}

static int make_strings(lua_State *L) {
  lua_settop(L, 2);
  general_push_script(L, "columns");
  lua_getfield(L, -1, "from_list");
  lua_rotate(L, 1, 2);
  lua_call(L, 2, 1);
  return 1;
}

void strings_open(lua_State *L, Tables tables) {
  add_functions(L, tables.module, (const luaL_Reg[]){{"strings", make_strings}, {NULL, NULL}});
}
