/* A function whose form is associative runs in a tree. Any other runs in order, unless the lines
 * are few and long: then a checked tree is tried first, which proves its own answer or gives up. */
#include "binding/array/custom_reductions.h"

#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/array/element.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/libraries.h"
#include "binding/general/general.h"
#include "binding/state.h"
#include "compiler/ir/monoid.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/scan.h"
#include "ops/transfer/transfer.h"

enum { FUNCTION = 2, INIT = 3 };

/* A checked tree combines values that the left fold never meets, on which a loop might not end. */
enum { CHECKED_TRIPS = 1024 };

typedef struct {
  const Array *array;
  const Shape *reduced;
  Argument init;
  Reduction reduction;
  Invocation combiner;
  const char *general; /* why the function must run as general code, or NULL */
} CustomReduction;

/* Pushes what keeps the combiner valid. `most_trips` is 0 for the function's own bound. */
static void translate_combiner(lua_State *L, CustomReduction *custom, int64_t most_trips) {
  check_stack(L, LUA_MINSTACK);
  Request request = function_push_callee(L, FUNCTION, PURPOSE_COMBINE);
  request.dtype = custom->reduction.operand;
  if (most_trips && (!request.max_trips || request.max_trips > most_trips))
    request.max_trips = most_trips;
  request.has_fallback = !most_trips;
  invoke(L, &custom->combiner, request, lua_gettop(L), 0, NULL, custom->array->device);
  custom->general = custom->combiner.search.variant->refusal;
  check_stack(L, LUA_MINSTACK);
}

static void set_operand(lua_State *L, CustomReduction *custom, DType operand) {
  const Argument *init = &custom->init;
  DType part = dtype_component(operand);
  Reduction *reduction = &custom->reduction;
  reduction->operand = operand;
  reduction->init = reduction->identity[0] = argument_cast(init, part);
  if (init->dtype == DTYPE_C128) reduction->identity[1] = dtype_cast_float(part, init->imaginary.f);
  translate_combiner(L, custom, 0);
}

/* Both sides of a combiner have one dtype. Where only one holds booleans, they travel as numbers,
 * and a wrapper from internal/prelude.lua turns them back. */
static void wrap_function(lua_State *L, const char *wrapper) {
  library_push(L, LIBRARY_PRELUDE);
  lua_getfield(L, -1, wrapper);
  if (lua_type(L, FUNCTION) == LUA_TSTRING)
    function_push_callee(L, FUNCTION, PURPOSE_COMBINE);
  else
    lua_pushvalue(L, FUNCTION);
  lua_call(L, 1, 1);
  lua_replace(L, FUNCTION);
}

/* As in any function, integers have 64 bits. A float or complex init widens them further, and so
 * does a function that may give a float. */
static void choose_dtypes(lua_State *L, CustomReduction *custom) {
  const Array *array = custom->array;
  bool init_is_bool = custom->init.dtype == DTYPE_BOOL;
  if (init_is_bool != (array->dtype == DTYPE_BOOL))
    wrap_function(L, init_is_bool ? "fold_into_boolean" : "fold_of_booleans");
  DType dtype = arguments_promote((Argument[]){{.array = array}, custom->init}, 2);
  if (dtype_is_integer(dtype)) dtype = DTYPE_I64;
  set_operand(L, custom, dtype_is_half(dtype) ? DTYPE_F32 : dtype);
  if (!custom->general &&
      custom->combiner.call.program->outputs.items[0] != custom->reduction.operand)
    set_operand(L, custom, dtype = DTYPE_F64);
  custom->reduction.result = init_is_bool ? DTYPE_BOOL : dtype;
  if (custom->general) return;
  ProgramFacts facts = runtime_facts(state_runtime(L), custom->combiner.call.program);
  if (facts.indices || facts.writes_arrays)
    raise_error(L,
                "a function that combines elements cannot draw random numbers or write to arrays");
}

static void choose_order(lua_State *L, CustomReduction *custom) {
  static const ReduceStart STARTS[] = {
      [MONOID_OF_IDENTITY] = START_IN_FIRST, [MONOID_IDEMPOTENT] = START_IN_EACH};
  Reduction *reduction = &custom->reduction;
  const Call *call = &custom->combiner.call;
  Monoid monoid = monoid_of(call->program, call->params, reduction->init);
  if (monoid.kind != MONOID_UNKNOWN && shape_size(&custom->array->shape) > 0) {
    reduction->start = STARTS[monoid.kind];
    reduction->identity[0] = monoid.identity;
    return;
  }
  /* Rounding errors pile up along a chain: in f32, a running sum of ones stops at 2^24. */
  reduction->order = ORDER_SEQUENTIAL;
  if (dtype_component(reduction->operand) == DTYPE_F32 && custom->array->device->target.has_f64)
    set_operand(L, custom, dtype_promote(reduction->operand, DTYPE_F64));
}

static Array *push_reduced(lua_State *L, const CustomReduction *custom) {
  const Call *combiner = &custom->combiner.call;
  Reduction reduction = custom->reduction;
  if (custom->reduced) reduction.shape = *custom->reduced;
  Array *result = array_push_blank(L);
  ATTEMPT(L, (custom->reduced ? array_reduce : array_scan)(result, custom->array, &reduction,
                                                           combiner, &error));
  return result;
}

/* Returns NULL if the tree did not give the left fold. */
static Array *push_checked(lua_State *L, const CustomReduction *sequential) {
  CustomReduction custom = {sequential->array, sequential->reduced, sequential->init,
                            .reduction = sequential->reduction};
  bool loops = runtime_facts(state_runtime(L), sequential->combiner.call.program).loops;
  translate_combiner(L, &custom, loops ? CHECKED_TRIPS : 0);
  uint64_t has_mismatch = 0;
  Array *flag = array_push_upload(L, custom.array->device, DTYPE_U64, &has_mismatch, 1);
  custom.reduction.order = ORDER_CHECKED_TREE;
  custom.reduction.mismatch = flag;
  Array *result = push_reduced(L, &custom);
  ATTEMPT(L, array_download(flag, &has_mismatch, &error));
  array_release(flag);
  if (!has_mismatch) return result;
  array_release(result);
  return NULL;
}

/* Returns NULL if general code must take over. */
static Array *push_specialised(lua_State *L, CustomReduction *custom) {
  const Array *array = custom->array;
  const Reduction *reduction = &custom->reduction;
  if (array->dtype != reduction->operand)
    custom->array = array_push_cast(L, array, reduction->operand);
  const Program *program = custom->combiner.call.program;
  bool is_watched = program->shortfalls.count > 0;
  bool tries_tree = reduction->order == ORDER_SEQUENTIAL &&
                    reduce_gains_from_checked_tree(array, reduction->axes);
  Array *result = tries_tree ? push_checked(L, custom) : NULL;
  if (result) return result;
  Context *context = state_context(L, array->device);
  if (is_watched) outcomes_watch(context, program);
  result = push_reduced(L, custom);
  if (is_watched)
    ATTEMPT(L, buffer_evaluate(array_buffer(result), &error) &&
                   outcomes_find_shortfall(context, program, &custom->general, &error));
  return custom->general ? NULL : result;
}

Array *array_push_custom_reduction(lua_State *L, const Array *array, unsigned axes,
                                   const Shape *reduced, bool gives_value) {
  CustomReduction custom = {array, reduced, .reduction = {REDUCE_CUSTOM, .axes = axes}};
  Reduction *reduction = &custom.reduction;
  if (!scalar_test(L, INIT, &custom.init)) raise_expected(L, INIT, "init", "a number or a boolean");
  lua_pushvalue(L, FUNCTION);
  int unwrapped = lua_gettop(L);
  choose_dtypes(L, &custom);
  if (!context_can_compile(array_buffer(array)->context)) custom.general = "there is no C compiler";
  if (!custom.general) choose_order(L, &custom);
  if (gives_value && reduction->result != DTYPE_BOOL) reduction->result = reduction->operand;
  Array *result = custom.general ? NULL : push_specialised(L, &custom);
  if (result) return result;
  general_push_fold(L, array, unwrapped, INIT, axes, reduced, custom.general);
  result = array_check(L, -1);
  bool keeps_dtype =
      gives_value || result->dtype == reduction->result || !dtype_is_inexact(reduction->result);
  return keeps_dtype ? result : array_push_cast(L, result, reduction->result);
}
