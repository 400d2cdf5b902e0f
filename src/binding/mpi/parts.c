/* Gives the scripts the Part of a field's storage, and launches over a part of a grid. */
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/function/kernels.h"
#include "binding/function/seed.h"
#include "binding/gradients/recording.h"
#include "binding/mpi/helpers.h"
#include "binding/state.h"
#include "ops/transfer/transfer.h"
#include "runtime/graph/part.h"

#include <stdlib.h>

/* Takes a field, its id, the depth of its ghosts, and the whole extents and origins of its axes. */
static int mark(lua_State *L) {
  const Array *array = array_check(L, 1);
  Shape whole = check_shape(L, 4), origin = check_shape(L, 5);
  if (!array->storage->part && !(array->storage->part = malloc(sizeof(Part))))
    raise_error(L, "out of host memory");
  Part *part = array->storage->part;
  bool has_components = array->shape.ndim > whole.ndim && array->shape.extent[0] > 1;
  *part = (Part){.axis_count = whole.ndim,
                 .id = lua_tointeger(L, 2),
                 .offset = array->offset,
                 .ghost = lua_tointeger(L, 3),
                 .component_stride = has_components ? array->strides[0] : INT64_MAX};
  for (int i = 0, axis = array->shape.ndim - whole.ndim; i < whole.ndim; i++, axis++)
    part->axes[i] = (PartAxis){array->shape.extent[axis],
                               array->strides[axis],
                               whole.extent[i],
                               origin.extent[i],
                               {false, false}};
  return 0;
}

/* Returns the id of the field that an array views, or nothing. */
static int id_of(lua_State *L) {
  const Array *array = array_peek(L, 1);
  return array && array->storage->part ? lua_pushinteger(L, array->storage->part->id), 1 : 0;
}

/* Returns a number that changes whenever the array may have, or nothing if it was freed. Another
 * library can write to shared memory unseen. */
static int writes(lua_State *L) {
  const Array *array = array_peek(L, 1);
  if (!array) return 0;
  array->storage->writes += array_buffer(array)->pinned != 0;
  return lua_pushinteger(L, (lua_Integer)array->storage->writes), 1;
}

/* Raises the errors of the writes to a field. It waits for the device only if there may be some. */
static int check_writes(lua_State *L) {
  const Array *array = array_peek(L, 1);
  if (!array) return 0; /* a field that is no longer used may be finalized at any time */
  ATTEMPT(L, array_settle(array, &error));
  return 0;
}

/* Takes a field, a mask with two bits for each axis of the ghosts that kernels may not read, and
 * whether the host must wait for them. */
static int withhold(lua_State *L) {
  const Array *array = array_peek(L, 1);
  if (!array) return 0;
  Part *part = array->storage->part;
  for (int bit = 0; bit < 2 * part->axis_count; bit++)
    part->axes[bit / 2].is_stale[bit % 2] = lua_tointeger(L, 2) >> bit & 1;
  part->is_awaited = lua_toboolean(L, 3);
  return 0;
}

/* Returns a userdata that reads as the table does. General code copies every table that a kernel
 * can reach, but no userdata. */
static int conceal(lua_State *L) {
  lua_newuserdatauv(L, 0, 0);
  lua_newtable(L);
  lua_pushvalue(L, 1);
  lua_setfield(L, -2, "__index");
  return lua_setmetatable(L, -2), 1;
}

static int set_waiter(lua_State *L) {
  lua_setfield(L, LUA_REGISTRYINDEX, AWAIT_GHOSTS_KEY);
  return 0;
}

enum { WARNING = 2, REPEATS, SHAPE, FIRST_OPERAND };

/* Calls the warning function with the id of each field whose ghosts the launch may write, or with
 * nothing if general code may run. */
static void warn_of_writes(lua_State *L, const Invocation *invocation) {
  const Program *program = invocation->search.variant->refusal ? NULL : invocation->call.program;
  check_stack(L, 2);
  if (!program || program->shortfalls.count > 0) {
    lua_pushvalue(L, WARNING);
    lua_call(L, 0, 0);
    return;
  }
  for (uint32_t i = 0; invocation->translation->may_write_ghosts && i < program->arrays.count;
       i++) {
    const Storage *storage = invocation->call.arrays[i]->storage;
    if (!program->arrays.items[i].written || !storage || !storage->part) continue;
    lua_pushvalue(L, WARNING);
    lua_pushinteger(L, storage->part->id);
    lua_call(L, 1, 0);
  }
}

static int launch_once(lua_State *L) {
  if (recording_is_on(L)) raise_error(L, "a distributed grid's kernels have no derivative");
  const Array *list = array_test(L, SHAPE);
  Shape shape = list ? (Shape){1, {list->shape.extent[0]}} : check_shape(L, SHAPE);
  Invocation invocation;
  kernel_invoke(L, &invocation, &shape, list ? INDICES_NUMBERED : INDICES_OF_BOX,
                list ? SHAPE : FIRST_OPERAND);
  warn_of_writes(L, &invocation);
  kernel_run(L, &invocation);
  return 0;
}

/* Takes a kernel, a warning function, whether an earlier launch of the same run drew random
 * numbers, and a box's shape or a list of cells, with the operands that translate.h gives for
 * those. All the launches of a run draw from one stream. Returns whether one has drawn, and the
 * error, if any. */
static int launch(lua_State *L) {
  RandomState *random = variants_random_state(L), before = *random;
  bool repeats = lua_toboolean(L, REPEATS);
  if (repeats)
    *random = (RandomState){before.seed, before.is_seeded ? before.next_stream - 1 : 0, true};
  lua_pushcfunction(L, launch_once);
  lua_insert(L, 1);
  lua_pcall(L, lua_gettop(L) - 1, 0, 0);
  lua_pushboolean(L, repeats || random->next_stream != before.next_stream);
  lua_insert(L, 1);
  if (repeats) *random = before;
  return lua_gettop(L);
}

/* Keeps this rank's generators in step with those of ranks whose cells drew numbers. */
static int skip_stream(lua_State *L) {
  RandomState *random = variants_random_state(L);
  if (!random->is_seeded) seed_draw(L);
  random->next_stream++;
  return 0;
}

const luaL_Reg PART_HELPERS[] = {{"conceal", conceal},
                                 {"mark", mark},
                                 {"check_writes", check_writes},
                                 {"id_of", id_of},
                                 {"writes", writes},
                                 {"withhold", withhold},
                                 {"launch", launch},
                                 {"set_waiter", set_waiter},
                                 {"skip_stream", skip_stream},
                                 {NULL, NULL}};
