/* gpu.stencil and x:stencil. */
#include "binding/array/adapt.h"
#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/element.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/run.h"
#include "binding/general/general.h"
#include "binding/gradients/recording.h"
#include "binding/gradients/tracked.h"

#include <string.h>

/* The arguments. Once read, they are replaced by the operands that compiler/stencil.h lists. */
enum { SOURCE = 1, FUNCTION, OPTIONS };

enum { MAX_RECORD_NESTING = 16 };

#define BOUNDARIES "\"periodic\", \"clamp\", \"reflect\" or a number"

/* What a walk over the source has found. `sample` and `seen` are stack indices. */
typedef struct {
  int sample, seen;
  const Array *first;
  uint32_t dtypes; /* a bit for each */
} Fields;

/* Notes the arrays in the value on top of the stack, and pops it. */
static void find_fields(lua_State *L, Fields *fields, int depth) {
  int value = lua_gettop(L);
  check_stack(L, LUA_MINSTACK);
  adapt_operand(L, value);
  if (array_test(L, value)) {
    const Array *array = array_check(L, value);
    if (!fields->first) fields->first = array, lua_copy(L, value, fields->sample);
    if (!shape_equal(&array->shape, &fields->first->shape))
      raise_error(L, "the arrays of a stencil's record must have one shape, got %s and %s",
                  shape_text(&fields->first->shape).text, shape_text(&array->shape).text);
    fields->dtypes |= 1U << array->dtype;
  } else if (lua_istable(L, value) && depth <= MAX_RECORD_NESTING &&
             lua_rawgetp(L, fields->seen, lua_topointer(L, value)) == LUA_TNIL) {
    lua_pushvalue(L, value);
    lua_rawsetp(L, fields->seen, lua_topointer(L, value));
    while (lua_next(L, value)) find_fields(L, fields, depth + 1); /* from the nil that is on top */
  }
  lua_settop(L, value - 1);
}

/* Pushes the source's first array. */
static Fields push_sample(lua_State *L) {
  lua_pushvalue(L, SOURCE);
  Fields fields = {.sample = lua_gettop(L), .seen = lua_gettop(L) + 1};
  if (array_test(L, SOURCE)) {
    fields.first = array_check(L, SOURCE);
    fields.dtypes = 1U << fields.first->dtype;
    return fields;
  }
  lua_newtable(L);
  lua_pushvalue(L, SOURCE);
  find_fields(L, &fields, 0);
  if (!fields.first)
    raise_expected(L, SOURCE, "a stencil's source", "an array, or a record of arrays");
  lua_pop(L, 1);
  return fields;
}

static Boundary check_named_boundary(lua_State *L) {
  static const char *const NAMES[] = {
      [BOUNDARY_PERIODIC] = "periodic", [BOUNDARY_CLAMP] = "clamp", [BOUNDARY_REFLECT] = "reflect"};
  const char *name = check_string(L, -1, "the option 'boundary'");
  for (size_t i = 0; i < COUNT_OF(NAMES); i++)
    if (!strcmp(name, NAMES[i])) return (Boundary)i;
  raise_expected(L, -1, "the option 'boundary'", BOUNDARIES);
}

/* Pushes the fill on top of the stack, as the function will see it beside an array of `dtype`. An
 * integer array would change the number's value or subtype, so there it stays what it is. */
static Boundary push_fill(lua_State *L, DType dtype, void *element) {
  Argument fill;
  if (tracked_test(L, -1)) return lua_pushvalue(L, -1), BOUNDARY_FOREIGN_FILL;
  if (!scalar_test(L, -1, &fill) || (fill.dtype == DTYPE_BOOL && dtype != DTYPE_BOOL))
    raise_expected(L, -1, "the option 'boundary'", BOUNDARIES);
  fill = scalar_check(L, -1, dtype);
  if (dtype_is_integer(dtype) &&
      (!dtype_is_integer(fill.dtype) || argument_is_outside(&fill, dtype))) {
    lua_pushvalue(L, -1);
    return BOUNDARY_FOREIGN_FILL;
  }
  element_store(element, dtype, &fill);
  element_push(L, dtype, element);
  return BOUNDARY_FILL;
}

/* Reads the boundary on top of the stack. */
static void read_boundary(lua_State *L, const Fields *fields, int axis, int fills,
                          Stencil *stencil) {
  if (lua_type(L, -1) == LUA_TSTRING) {
    stencil->boundaries.along[axis] = (uint8_t)check_named_boundary(L);
    return;
  }
  if (lua_isnil(L, fills)) lua_newtable(L), lua_replace(L, fills);
  for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    if (!(fields->dtypes >> dtype & 1)) continue;
    int64_t unused[2];
    bool is_tapped = dtype == fields->first->dtype;
    Boundary boundary = push_fill(L, dtype, is_tapped ? stencil->fills[axis] : unused);
    if (is_tapped) stencil->boundaries.along[axis] = (uint8_t)boundary;
    lua_rawseti(L, fills, stencil_fill_key(dtype, axis));
  }
}

/* Pushes the table of fills, or nil if there are none. */
static Stencil push_fills(lua_State *L, const Fields *fields, int rank) {
  Stencil stencil = {0};
  lua_pushnil(L);
  int fills = lua_gettop(L), option = fills + 1;
  if (!lua_isnil(L, OPTIONS)) {
    if (!lua_istable(L, OPTIONS)) raise_expected(L, OPTIONS, "a stencil's options", "a table");
    check_option_names(L, OPTIONS, (const char *const[]){"boundary", NULL});
  }
  if (lua_isnil(L, OPTIONS) || lua_getfield(L, OPTIONS, "boundary") == LUA_TNIL)
    raise_error(L, "a stencil needs the option 'boundary': %s", BOUNDARIES);
  lua_Integer listed = lua_istable(L, option) ? (lua_Integer)lua_rawlen(L, option) : 0;
  if (listed && (listed != rank || has_stray_index(L, option, listed)))
    raise_error(L, "a list of boundaries needs one for each of the stencil's %d axes", rank);
  for (int axis = 0; axis < rank; axis++) {
    if (listed) lua_rawgeti(L, option, axis + 1);
    read_boundary(L, fields, axis, fills, &stencil);
    lua_settop(L, option);
  }
  lua_settop(L, fills);
  return stencil;
}

/* For the tape, and for the interpreter, a stencil is a map over rolled copies: see
 * Request.is_differentiated. */
static void run_as_map(lua_State *L, Call call, const Taps *taps) {
  Array **inputs = (Array **)lua_newuserdatauv(L, call.program->inputs.count * sizeof(Array *), 0);
  memcpy((void *)inputs, (const void *)call.inputs, call.program->inputs.count * sizeof(Array *));
  check_stack(L, (int)taps->count + LUA_MINSTACK);
  VEC_EACH (tap, *taps) {
    array_push_view(L, inputs[tap->input]);
    for (int axis = 0; axis < call.shape->ndim; axis++) {
      if (!tap->offset[axis]) continue;
      lua_getfield(L, -1, "roll");
      lua_insert(L, -2);
      lua_pushinteger(L, -tap->offset[axis]);
      lua_pushinteger(L, axis + 1);
      lua_call(L, 3, 1);
    }
    inputs[tap->input] = array_check(L, -1);
  }
  call.inputs = inputs;
  run_now(L, &call);
}

typedef struct {
  Invocation invocation;
  Stencil stencil;
} StencilCall;

static int launch_stencil(lua_State *L, Invocation *invocation, bool now) {
  (void)now;
  Stencil *stencil = &((StencilCall *)invocation)->stencil;
  stencil->taps = &invocation->translation->taps;
  invocation_commit_outputs(L, invocation);
  if (recording_is_on(L) || invocation->request.taps_only_wrap)
    run_as_map(L, invocation->call, stencil->taps);
  else
    run_stencil(L, &invocation->call, stencil);
  return invocation_arrange_results(L, invocation);
}

static int apply_stencil(lua_State *L) {
  if (lua_gettop(L) < OPTIONS) lua_settop(L, OPTIONS);
  int top = lua_gettop(L);
  check_stack(L, LUA_MINSTACK);
  Fields fields = push_sample(L);
  Shape shape = fields.first->shape;
  if (shape.ndim < 1 || shape.ndim > MAX_STENCIL_RANK)
    raise_error(L, "a stencil takes an array of 1 to %d dimensions, got shape %s", MAX_STENCIL_RANK,
                shape_text(&shape).text);
  Stencil stencil = push_fills(L, &fields, shape.ndim);
  Request request = function_push_callee(L, FUNCTION, PURPOSE_STENCIL);
  request.operand_count = top;
  request.index_count = shape.ndim;
  request.boundaries = stencil.boundaries;
  lua_copy(L, SOURCE, STENCIL_SOURCE);
  lua_copy(L, fields.sample, STENCIL_SAMPLE);
  lua_copy(L, fields.sample + 1, STENCIL_FILLS);
  request.has_fallback = true;
  request.taps_only_wrap = !context_can_compile(array_buffer(fields.first)->context);
  StencilCall call;
  call.stencil = stencil;
  invoke(L, &call.invocation, request, lua_gettop(L), STENCIL_SAMPLE, &shape, NULL);
  return general_or_specialised(L, &call.invocation, launch_stencil);
}

void stencil_open(lua_State *L, Tables tables) {
  static const luaL_Reg FUNCTIONS[] = {{"stencil", apply_stencil}, {NULL, NULL}};
  add_functions(L, tables.module, FUNCTIONS);
  add_functions(L, tables.methods, FUNCTIONS);
}
