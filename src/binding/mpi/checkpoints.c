/* Gives the scripts the steps by which ranks write or read one .npy file together. */
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/mpi/helpers.h"
#include "binding/state.h"
#include "formats/disk.h"
#include "ops/transfer/blocks.h"

static void discard_output(Output *output) {
  Error ignored;
  if (output->descriptor >= 0) output_close(output, false, &ignored);
  output->descriptor = -1;
}

static int discard(lua_State *L) {
  return discard_output(lua_touserdata(L, 1)), 0;
}

static bool write_header(Output *output, DType dtype, const Shape *shape, Error *error) {
  char header[NPY_MAX_WRITTEN_HEADER_SIZE];
  size_t size = 0;
  if (!output->temporary[0]) return error_set(error, "ranks can share only a regular file");
  return npy_format_header(dtype, shape, header, &size, error) &&
         output_write(output, header, size, error);
}

/* Takes a path, a dtype and a shape. Returns a file that is discarded when it is closed, and its
 * temporary name. */
static int create(lua_State *L) {
  const char *path = check_string(L, 1, "the path");
  DType dtype = check_dtype(L, 2);
  Shape shape = check_shape(L, 3);
  Output *output = lua_newuserdatauv(L, sizeof *output, 0);
  output->descriptor = -1;
  lua_newtable(L);
  luaL_setfuncs(L, (const luaL_Reg[]){{"__close", discard}, {"__gc", discard}, {NULL, NULL}}, 0);
  lua_setmetatable(L, -2);
  Error error;
  if (output_open(output, path, &error) && write_header(output, dtype, &shape, &error))
    return lua_pushstring(L, output->temporary), 2;
  discard_output(output);
  error_add_path("save", path, &error);
  raise_error(L, "%s", error.message);
}

static int publish(lua_State *L) {
  Output *output = lua_touserdata(L, 1);
  Error error;
  bool ok = output_close(output, true, &error) || error_add_path("save", output->path, &error);
  output->descriptor = -1;
  if (!ok) raise_error(L, "%s", error.message);
  return 0;
}

/* Takes the path, the temporary name, a block, its corner, and the whole shape. */
static int write_block(lua_State *L) {
  const Array *block = array_check(L, 3);
  Shape corner = check_integers(L, 4, "the corner"), whole = check_shape(L, 5);
  ATTEMPT(L, block_write(block, lua_tostring(L, 2), &corner, &whole, &error) ||
                 error_add_path("save", lua_tostring(L, 1), &error));
  return 0;
}

static int read_header(lua_State *L) {
  const char *path = check_string(L, 1, "the path");
  NpyHeader header;
  ATTEMPT(L, block_read_header(path, &header, &error) || error_add_path("load", path, &error));
  lua_pushstring(L, dtypes[header.dtype].name);
  return push_shape(L, &header.shape), 2;
}

/* Takes a path, a block's corner and shape, and a device. */
static int read_block(lua_State *L) {
  const char *path = check_string(L, 1, "the path");
  Shape corner = check_integers(L, 2, "the corner"), shape = check_shape(L, 3);
  Context *context = state_context(L, check_device(L, 4));
  Array *block = array_push_blank(L);
  ATTEMPT(L, block_read(block, context, path, &corner, &shape, &error) ||
                 error_add_path("load", path, &error));
  return 1;
}

const luaL_Reg CHECKPOINT_HELPERS[] = {{"create", create},           {"publish", publish},
                                       {"write_block", write_block}, {"read_header", read_header},
                                       {"read_block", read_block},   {NULL, NULL}};
