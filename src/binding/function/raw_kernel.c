/* Implements gpu.cuda_kernel, which compiles and launches CUDA C that the user wrote. */
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/element.h"
#include "binding/gradients/recording.h"
#include "binding/names.h"
#include "binding/state.h"
#include "ops/external/raw.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define RAW_KERNEL_TYPE "gpufunc.cuda_kernel"

enum { SOURCE = 1, NAME };
enum { KERNEL_INDEX = 1, CONFIGURATION_INDEX, FIRST_ARGUMENT_INDEX };

/* The registry key of a weak table of the existing kernels, by name and source. */
static const char KERNELS_KEY = 0;

static const RawKernel *check_kernel(lua_State *L) {
  const RawKernel *kernel = luaL_testudata(L, KERNEL_INDEX, RAW_KERNEL_TYPE);
  if (!kernel) raise_expected(L, KERNEL_INDEX, "the value before the colon", "a CUDA kernel");
  return kernel;
}

static Device *device_without_arrays(lua_State *L) {
  Device *device = default_device(L);
  if (device->functions->launch_raw) return device;
  lua_pushliteral(L, "cuda");
  device = check_device(L, -1);
  lua_pop(L, 1);
  return device;
}

/* Any Lua call may invalidate the signature, so this pushes a copy of its parameters. */
static RawSignature push_signature(lua_State *L, Context *context, const RawKernel *kernel) {
  RawSignature signature;
  ATTEMPT(L, raw_signature(context, kernel, &signature, &error));
  size_t size = (size_t)signature.count * sizeof(RawParameter);
  RawParameter *copy = lua_newuserdatauv(L, size, 0);
  ATTEMPT(L, raw_signature(context, kernel, &signature, &error));
  signature.parameters = memcpy(copy, signature.parameters, size);
  return signature;
}

/* The name is pasted into a C++ expression. Namespaces and template arguments need the punctuation.
 */
static void check_name(lua_State *L, const char *name) {
  for (const unsigned char *next = (const unsigned char *)name; *next; next++)
    if (!isalnum(*next) && *next < 0x80 && !strchr("_:<>, *-", *next))
      raise_error(L, "the kernel's name must be a C++ name, got \"%.100s\"", name);
}

static int new_kernel(lua_State *L) {
  const char *source = check_string(L, SOURCE, "the source");
  const char *name = check_string(L, NAME, "the kernel's name");
  check_name(L, name);
  lua_settop(L, NAME);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &KERNELS_KEY);
  lua_pushfstring(L, "%d:%s%s", (int)strlen(name), name, source);
  int kernels = NAME + 1, key = NAME + 2;
  lua_pushvalue(L, key);
  if (lua_rawget(L, kernels) != LUA_TNIL) return 1;
  RawKernel *kernel = lua_newuserdatauv(L, sizeof *kernel, NAME);
  *kernel = raw_kernel_of(source, name);
  for (int i = SOURCE; i <= NAME; i++) {
    lua_pushvalue(L, i);
    lua_setiuservalue(L, -2, i);
  }
  luaL_setmetatable(L, RAW_KERNEL_TYPE);
  push_signature(L, state_context(L, device_without_arrays(L)), kernel);
  lua_copy(L, key, -1);
  lua_pushvalue(L, -2);
  lua_rawset(L, kernels);
  return 1;
}

static void read_extents(lua_State *L, const char *option, int64_t least, uint32_t extents[3]) {
  const char *what = lua_pushfstring(L, "the option '%s'", option);
  lua_getfield(L, CONFIGURATION_INDEX, option);
  Shape given = check_integers(L, lua_gettop(L), what);
  if (given.ndim < 1 || given.ndim > 3)
    raise_error(L, "%s takes 1 to 3 numbers, got %d", what, given.ndim);
  for (int axis = 0; axis < 3; axis++) {
    int64_t extent = axis < given.ndim ? given.extent[axis] : 1;
    if (extent < least || extent > INT32_MAX)
      raise_error(L, "%s is out of range: %s", what, shape_text(&given).text);
    extents[axis] = (uint32_t)extent;
  }
  lua_pop(L, 2);
}

static RawLaunch check_configuration(lua_State *L) {
  RawLaunch launch = {0};
  if (!lua_istable(L, CONFIGURATION_INDEX))
    raise_expected(L, CONFIGURATION_INDEX, "the launch's shape", "a table with grid and block");
  check_option_names(L, CONFIGURATION_INDEX,
                     (const char *const[]){"grid", "block", "shared", NULL});
  read_extents(L, "grid", 0, launch.grid);
  read_extents(L, "block", 1, launch.block);
  if (lua_getfield(L, CONFIGURATION_INDEX, "shared") != LUA_TNIL) {
    int64_t bytes = check_integer(L, -1, "the option 'shared'");
    if (bytes < 0 || bytes > INT32_MAX)
      raise_error(L, "the option 'shared' is out of range: %" PRId64, bytes);
    launch.shared_bytes = (uint32_t)bytes;
  }
  lua_pop(L, 1);
  return launch;
}

static void check_scalar(lua_State *L, int index, const char *what, DType dtype, void *value) {
  Argument scalar;
  if (dtype == DTYPE_BOOL && !lua_isboolean(L, index)) raise_expected(L, index, what, "a boolean");
  if (dtype_is_inexact(dtype) && !is_number(L, index)) raise_expected(L, index, what, "a number");
  bool is_u64 = scalar_test(L, index, &scalar) && scalar.dtype == DTYPE_U64 && dtype == DTYPE_U64;
  if (dtype_is_integer(dtype) && !is_u64) {
    scalar = (Argument){.dtype = DTYPE_I64, .value.i = check_integer(L, index, what)};
    if (dtype_cast_integer(dtype, scalar.value.i).i != scalar.value.i)
      raise_error(L, "%s must fit in %s, got %" PRId64, what, dtypes[dtype].name, scalar.value.i);
  }
  element_store(value, dtype, &scalar);
}

static void read_argument(lua_State *L, int index, const char *what, const RawParameter *parameter,
                          RawOperand *operand) {
  *operand = (RawOperand){0};
  if (parameter->is_pointer) {
    operand->array = array_test(L, index);
    if (!operand->array) raise_expected(L, index, what, "an array");
  } else if (parameter->dtype != DTYPE_NONE) {
    check_scalar(L, index, what, parameter->dtype, &operand->scalar);
  } else if (lua_type(L, index) == LUA_TSTRING && lua_rawlen(L, index) == parameter->size) {
    operand->bytes = lua_tostring(L, index);
  } else {
    raise_error(L, "%s is a struct, and takes a string of its %" PRIu32 " bytes", what,
                parameter->size);
  }
}

static int launch_kernel(lua_State *L) {
  const RawKernel *kernel = check_kernel(L);
  RawLaunch launch = check_configuration(L);
  int count = lua_gettop(L) - CONFIGURATION_INDEX;
  const Array *first = NULL;
  for (int i = 0; i < count && !first; i++) first = array_test(L, FIRST_ARGUMENT_INDEX + i);
  if (first && !first->device->functions->launch_raw)
    raise_error(L, "a CUDA kernel cannot use an array on %s: move it with :to(\"cuda\")",
                first->device->about.name);
  Context *context = state_context(L, first ? first->device : device_without_arrays(L));
  RawSignature signature = push_signature(L, context, kernel);
  if (count != signature.count)
    raise_error(L, "the kernel %s takes %d argument%s, got %d", kernel->name, signature.count,
                signature.count == 1 ? "" : "s", count);
  RawOperand *operands = lua_newuserdatauv(L, (size_t)count * sizeof *operands, 0);
  for (int i = 0; i < count; i++) {
    char what[128];
    (void)snprintf(what, sizeof what, "argument %d of the kernel %.80s", i + 1, kernel->name);
    read_argument(L, FIRST_ARGUMENT_INDEX + i, what, &signature.parameters[i], &operands[i]);
  }
  state_relieve_pressure(L, context->runtime);
  ATTEMPT(L, raw_launch(context, kernel, signature, operands, launch, &error));
  return 0;
}

static int describe(lua_State *L) {
  lua_pushfstring(L, RAW_KERNEL_TYPE ": %s", check_kernel(L)->name);
  return 1;
}

void raw_kernels_open(lua_State *L, Tables tables) {
  static const luaL_Reg METHODS[] = {{"launch", launch_kernel}, {NULL, NULL}};
  add_functions(L, tables.module, (const luaL_Reg[]){{"cuda_kernel", new_kernel}, {NULL, NULL}});
  type_open(L, RAW_KERNEL_TYPE, METHODS, describe, NULL);
  luaL_getmetatable(L, RAW_KERNEL_TYPE);
  lua_getfield(L, -1, "__index");
  recording_intercept(L, lua_gettop(L), "raw:");
  names_add(L, lua_gettop(L), RAW_KERNEL_TYPE ".");
  lua_pop(L, 2);
  weak_table_push(L, "v");
  lua_rawsetp(L, LUA_REGISTRYINDEX, &KERNELS_KEY);
}
