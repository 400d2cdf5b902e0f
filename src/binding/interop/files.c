/* Checks the arguments of gpu.load, gpu.save, gpu.loadtxt and gpu.savetxt, and runs them. */
#include "ops/transfer/files.h"
#include "base/embed.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/script.h"
#include "binding/state.h"
#include "formats/text/cells.h"
#include "formats/text/text.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>

EMBED_TEXT(npz_script, "lua/gpufunc/internal/npz.lua");

enum { LOAD_OPTIONS = 2, LOADTXT_OPTIONS = 2, SAVETXT_OPTIONS = 3 };

/* Pushes an option, and returns whether it was given. The value stays on the stack, so that its
 * strings outlive any change to the table. */
static bool push_option(lua_State *L, int options, const char *name) {
  return lua_istable(L, options) && lua_getfield(L, options, name) != LUA_TNIL;
}

static bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && slice_is_in_any_case(slice_of(dot), extension);
}

/* Calls a function of npz.lua on the two values on top of the stack, and pushes its two results. */
static void call_npz(lua_State *L, const char *function, const char *action, const char *path) {
  script_push(L, "npz", npz_script);
  lua_getfield(L, -1, function);
  lua_remove(L, -2);
  lua_insert(L, -3);
  lua_call(L, 2, 2);
  if (lua_isnil(L, -2))
    raise_error(L, "cannot %s \"%.400s\": %s", action, path, lua_tostring(L, -1));
}

static int close_file(lua_State *L) {
  array_file_close(lua_touserdata(L, 1));
  return 0;
}

/* Pushes a file that is closed when the running function returns or raises. */
static ArrayFile *push_file(lua_State *L) {
  ArrayFile *file = lua_newuserdatauv(L, sizeof *file, 0);
  *file = (ArrayFile){.input.descriptor = -1};
  if (luaL_newmetatable(L, "gpufunc.file"))
    add_functions(L, lua_gettop(L),
                  (const luaL_Reg[]){{"__close", close_file}, {"__gc", close_file}, {NULL, NULL}});
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return file;
}

/* Replaces the array on top of the stack with a row-major one of `dtype`, unless it is that. */
static void convert_loaded(lua_State *L, Array *stored, DType dtype) {
  if (dtype == DTYPE_NONE) dtype = stored->dtype;
  if (dtype == stored->dtype && array_is_contiguous(stored)) return;
  int index = lua_gettop(L);
  Array *cast = array_push_cast(L, stored, dtype);
  ATTEMPT(L, array_settle(cast, &error));
  array_release(stored);
  lua_replace(L, index);
  lua_settop(L, index);
}

static void push_members(lua_State *L, ArrayFile *file, DType dtype, const char *path) {
  lua_newtable(L); /* the names */
  lua_newtable(L); /* the arrays */
  for (int64_t i = 0, count = 0; i < file->archive.count; i++) {
    const char *name = NULL;
    Array *stored = array_push_blank(L);
    ATTEMPT(L, array_load_member(stored, &name, file, i, &error) ||
                   error_add_path("load", path, &error));
    if (!stored->storage) {
      lua_pop(L, 1);
      continue;
    }
    convert_loaded(L, stored, dtype);
    lua_rawseti(L, -2, ++count);
    lua_pushstring(L, name);
    lua_rawseti(L, -3, count);
  }
  call_npz(L, "rebuild", "load", path);
  lua_pop(L, 1);
}

static int load_file(lua_State *L) {
  const int index = LOAD_OPTIONS;
  const char *path = check_string(L, 1, "the path");
  lua_settop(L, index);
  check_stack(L, 2 * LUA_MINSTACK);
  DType dtype = DTYPE_NONE;
  if (lua_istable(L, index))
    check_option_names(L, index, (const char *const[]){"dtype", "device", "max_bytes", NULL});
  else if (!lua_isnil(L, index))
    dtype = check_array_options(L, index).dtype;
  if (push_option(L, index, "dtype")) dtype = check_dtype(L, -1);
  Device *device = push_option(L, index, "device") ? check_device(L, -1) : default_device(L);
  int64_t max_bytes = 0;
  if (push_option(L, index, "max_bytes")) {
    max_bytes = check_integer(L, -1, "max_bytes");
    if (max_bytes < 1) raise_expected(L, -1, "max_bytes", "1 or more");
  }
  ArrayFile *file = push_file(L);
  ATTEMPT(L, array_file_open(file, path, (uint64_t)max_bytes, state_context(L, device), &error) ||
                 error_add_path("load", path, &error));
  if (file->format == FORMAT_NPZ) {
    push_members(L, file, dtype, path);
  } else {
    Array *stored = array_push_blank(L);
    ATTEMPT(L, array_load(stored, file, &error) || error_add_path("load", path, &error));
    convert_loaded(L, stored, dtype);
  }
  return 1;
}

static int load(lua_State *L) {
  return host_call_closing(L, load_file);
}

static int is_array(lua_State *L) {
  lua_pushboolean(L, array_is(L, 1));
  return 1;
}

static void save_table(lua_State *L, const char *path) {
  if (!lua_istable(L, 2))
    raise_expected(L, 2, "what a .npz file holds", "a table of arrays, such as {x = x}");
  lua_pushvalue(L, 2);
  lua_pushcfunction(L, is_array);
  call_npz(L, "flatten", "save", path);
  size_t count = lua_rawlen(L, -1);
  NamedArray *arrays = lua_newuserdatauv(L, count * sizeof *arrays, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, -3, (lua_Integer)i + 1);
    lua_rawgeti(L, -3, (lua_Integer)i + 1);
    arrays[i] = (NamedArray){lua_tostring(L, -2), array_check(L, -1)};
    lua_pop(L, 2);
  }
  ATTEMPT(L, array_save_npz(arrays, count, path, &error) || error_add_path("save", path, &error));
}

static int save(lua_State *L) {
  const char *path = check_string(L, 1, "the path");
  if (!lua_isnoneornil(L, 3))
    raise_error(L, "save takes a path and one array or table, and no options");
  if (has_extension(path, ".npz")) {
    save_table(L, path);
    return 0;
  }
  if (lua_istable(L, 2))
    raise_error(L, "expected an array, got a table: only a name that ends in .npz holds a table");
  const Array *array = array_check(L, 2);
  bool is_picture = has_extension(path, ".png");
  ATTEMPT(L, (is_picture ? array_save_png : array_save_npy)(array, path, &error) ||
                 error_add_path("save", path, &error));
  return 0;
}

static int64_t check_count(lua_State *L, const char *what) {
  int64_t count = check_integer(L, -1, what);
  if (count < 0) raise_expected(L, -1, what, "0 or more");
  return count;
}

static char check_separator(lua_State *L) {
  const char *text = check_string(L, -1, "separator");
  if (strlen(text) != 1 || (text[0] != '\t' && !strchr(" ,;|:/!$%&*=@^_~", text[0])))
    raise_expected(L, -1, "separator", "one character such as \",\", \";\", \"\\t\" or \" \"");
  return text[0];
}

static char check_decimal(lua_State *L) {
  const char *text = check_string(L, -1, "decimal");
  if (strcmp(text, ".") != 0 && strcmp(text, ",") != 0)
    raise_expected(L, -1, "decimal", "\".\" or \",\"");
  return text[0];
}

static const char *check_comment(lua_State *L) {
  if (lua_isboolean(L, -1) && !lua_toboolean(L, -1)) return NULL;
  const char *text = lua_type(L, -1) == LUA_TSTRING ? check_string(L, -1, "comment") : "";
  if (!*text || strpbrk(text, " \t\r\n\"") || strchr("0123456789+.", *text) || !strcmp(text, "-"))
    raise_expected(L, -1, "comment", "false, or a mark such as \"%\" that starts no number");
  return text;
}

/* Replaces the list on the top of the stack with a copy that nothing else can change. */
static size_t copy_list(lua_State *L, const char *what) {
  check_is_list(L, -1, what);
  int64_t count = luaL_len(L, -1);
  if (count < 0 || count > MAX_CELLS)
    raise_error(L, "%s has %" PRId64 " entries, and the limit is %d", what, count, MAX_CELLS);
  lua_newtable(L);
  for (int64_t i = 1; i <= count; i++) {
    if (lua_geti(L, -2, i) == LUA_TNIL) raise_error(L, "entry %" PRId64 " of %s is nil", i, what);
    lua_rawseti(L, -2, i);
  }
  lua_remove(L, -2);
  return (size_t)count;
}

static void check_columns(lua_State *L, TextOptions *options) {
  bool is_list = lua_istable(L, -1);
  options->column_count = is_list ? copy_list(L, "columns") : 1;
  if (options->column_count == 0) raise_error(L, "columns is empty: leave it out to read them all");
  ColumnChoice *columns = lua_newuserdatauv(L, options->column_count * sizeof *columns, 0);
  for (size_t i = 0; i < options->column_count; i++) {
    if (is_list)
      lua_rawgeti(L, -2, (lua_Integer)i + 1);
    else
      lua_pushvalue(L, -2);
    if (lua_type(L, -1) == LUA_TSTRING)
      columns[i] = (ColumnChoice){.name = check_string(L, -1, "a column's name")};
    else if (lua_type(L, -1) == LUA_TNUMBER)
      columns[i] = (ColumnChoice){.number = check_integer(L, -1, "a column's number")};
    else
      raise_expected(L, -1, "each of columns", "a number or a name");
    lua_pop(L, 1);
  }
  options->columns = columns;
}

static TextOptions check_text_options(lua_State *L) {
  const int index = LOADTXT_OPTIONS;
  TextOptions options = TEXT_DEFAULTS;
  if (lua_istable(L, index))
    check_option_names(L, index,
                       (const char *const[]){"columns", "dtype", "device", "separator", "decimal",
                                             "header", "skip", "rows", "missing", "comment", NULL});
  else
    options.dtype = lua_isnil(L, index) ? options.dtype : check_array_options(L, index).dtype;
  if (push_option(L, index, "dtype")) options.dtype = check_dtype(L, -1);
  if (dtypes[options.dtype].kind == KIND_COMPLEX)
    raise_error(L, "text holds real numbers: load two columns, and join them with gpu.complex");
  if (push_option(L, index, "columns")) check_columns(L, &options);
  if (push_option(L, index, "separator")) options.separator = check_separator(L);
  if (push_option(L, index, "decimal"))
    options.decimal = check_decimal(L) == ',' ? MARK_COMMA : MARK_POINT;
  if (push_option(L, index, "skip")) options.skip = check_count(L, "skip");
  if (push_option(L, index, "rows")) options.most_rows = check_count(L, "rows");
  options.detects_hash_labels = !push_option(L, index, "comment");
  if (!options.detects_hash_labels) options.comment = check_comment(L);
  if (push_option(L, index, "header")) {
    if (!lua_isboolean(L, -1)) raise_expected(L, -1, "header", "true or false");
    options.header = lua_toboolean(L, -1) ? HEADER_PRESENT : HEADER_ABSENT;
  }
  options.fills_missing = push_option(L, index, "missing");
  if (options.fills_missing) {
    if (lua_type(L, -1) != LUA_TNUMBER) raise_expected(L, -1, "missing", "a number");
    options.missing = lua_tonumber(L, -1);
  }
  return options;
}

static int load_text(lua_State *L) {
  lua_settop(L, LOADTXT_OPTIONS);
  check_stack(L, 2 * LUA_MINSTACK);
  const char *path = check_string(L, 1, "the path");
  TextOptions options = check_text_options(L);
  Device *device =
      push_option(L, LOADTXT_OPTIONS, "device") ? check_device(L, -1) : default_device(L);
  void **owned = scratch_push_pointers(L, 1);
  TextTable table;
  Error failure;
  /* The load is not retried after a garbage collection, since a pipe cannot be read twice. */
  if (!text_load(path, &options, &table, &failure) && !error_add_path("load", path, &failure))
    raise_error(L, "%s", failure.message);
  *owned = table.elements;
  array_push_bytes(L, device, options.dtype, table.elements,
                   &(Shape){2, {table.rows, table.columns}});
  scratch_free(L, -2);
  return 1;
}

static const char *const *check_names(lua_State *L, int64_t columns) {
  size_t count = copy_list(L, "header");
  if ((int64_t)count != columns)
    raise_error(L, "header has %zu names, but there are %" PRId64 " columns", count, columns);
  const char **names = (const char **)lua_newuserdatauv(L, count * sizeof *names, 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, -2, (lua_Integer)i + 1);
    names[i] = check_string(L, -1, "each name in header");
    if (strpbrk(names[i], "\r\n")) raise_error(L, "a name in header holds a line break");
    lua_pop(L, 1);
  }
  return names;
}

static char usual_separator(const char *path, char decimal) {
  if (has_extension(path, ".tsv")) return '\t';
  return decimal == ',' ? ';' : has_extension(path, ".csv") ? ',' : ' ';
}

static TextStyle check_style(lua_State *L, const char *path, int64_t columns) {
  const int index = SAVETXT_OPTIONS;
  TextStyle style = {.decimal = '.', .columns = columns};
  if (lua_istable(L, index))
    check_option_names(L, index,
                       (const char *const[]){"separator", "decimal", "digits", "header", NULL});
  else if (!lua_isnil(L, index))
    raise_expected(L, index, "the options", "a table");
  if (push_option(L, index, "decimal")) style.decimal = check_decimal(L);
  style.separator = push_option(L, index, "separator") ? check_separator(L)
                                                       : usual_separator(path, style.decimal);
  if (style.separator == style.decimal) raise_error(L, "separator and decimal are both \",\"");
  if (push_option(L, index, "digits")) {
    int64_t digits = check_integer(L, -1, "digits");
    if (digits < 1 || digits > DECIMAL_MAX_DIGITS) raise_expected(L, -1, "digits", "from 1 to 17");
    style.digits = (int)digits;
  }
  if (!push_option(L, index, "header")) return style;
  if (lua_type(L, -1) == LUA_TSTRING)
    style.title = check_string(L, -1, "header");
  else
    style.names = check_names(L, columns);
  return style;
}

static int save_text(lua_State *L) {
  lua_settop(L, SAVETXT_OPTIONS);
  const char *path = check_string(L, 1, "the path");
  const Array *array = array_check(L, 2);
  if (array->shape.ndim > 2)
    raise_error(L, "text holds at most 2 dimensions, not shape %s: reshape it, or use gpu.save",
                shape_text(&array->shape).text);
  if (dtypes[array->dtype].kind == KIND_COMPLEX)
    raise_error(L, "text holds real numbers: save gpu.real(x) and gpu.imag(x), or use gpu.save");
  TextStyle style = check_style(L, path, array->shape.ndim == 2 ? array->shape.extent[1] : 1);
  ATTEMPT(L, array_save_text(array, path, &style, &error) || error_add_path("save", path, &error));
  return 0;
}

void files_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {
      {"load", load}, {"save", save}, {"loadtxt", load_text}, {"savetxt", save_text}, {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
}
