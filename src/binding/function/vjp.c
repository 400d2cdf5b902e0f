/* f:vjp. One program gives every gradient for an element. Those of operands that were broadcast are
 * summed as they are computed, and the others are stored or left deferred. */
#include "binding/function/gradient.h"

#include "binding/array/array_value.h"
#include "binding/array/arrays.h"
#include "binding/function/function_value.h"
#include "binding/function/invoke.h"
#include "binding/function/run.h"
#include "binding/gradients/recording.h"
#include "binding/state.h"
#include "compiler/passes/part.h"
#include "ops/reduce/reduce.h"
#include "runtime/graph/node.h"

typedef struct {
  Shape shape;
  DType dtype;
  unsigned axes; /* to sum over */
  bool is_done;
} Gradient;

typedef struct {
  const Call *call;
  Shape space;
  uint32_t count;
  Gradient *gradients;
  int first; /* where they go on the stack */
  /* Of the launch being prepared: */
  PartOutput *outputs;
  uint32_t output_count;
  Array **inputs;
} Backward;

/* The cotangent follows the operands' shape, unless they are all numbers. */
static Shape find_space(lua_State *L, const Call *call, uint32_t cotangent_count) {
  Shape space, results = {0};
  Context *context;
  ATTEMPT(L, call_resolve(state_runtime(L), call, &context, &space, &error));
  uint32_t count = call->program->inputs.count;
  for (uint32_t i = cotangent_count; i < count; i++)
    shape_broadcast(&results, &call->inputs[i]->shape);
  if (count > cotangent_count && !shape_equal(&results, &space))
    raise_error(L, "the cotangent does not broadcast to the results' shape, %s: it makes it %s",
                shape_text(&results).text, shape_text(&space).text);
  return space;
}

static Gradient plan_gradient(const Backward *backward, uint32_t output, uint32_t owner) {
  const Call *call = backward->call;
  const Shape *space = &backward->space;
  Gradient gradient = {.dtype = call->program->outputs.items[output]};
  const Array *operand = owner ? call->inputs[owner - 1] : NULL;
  if (operand) gradient = (Gradient){.shape = operand->shape, .dtype = operand->dtype};
  int added = space->ndim - gradient.shape.ndim;
  for (int axis = 0; axis < space->ndim; axis++)
    if (space->extent[axis] != (axis < added ? 1 : gradient.shape.extent[axis - added]))
      gradient.axes |= 1U << axis;
  return gradient;
}

/* Makes the array on top the gradient of this output. */
static void deliver(lua_State *L, Backward *backward, uint32_t output) {
  Gradient *gradient = &backward->gradients[output];
  int top = lua_gettop(L);
  const Array *array = array_check(L, top);
  if (gradient->axes && recording_is_on(L)) {
    lua_getfield(L, top, "sum_to");
    lua_pushvalue(L, top);
    push_shape(L, &gradient->shape);
    lua_call(L, 2, 1);
    array = array_check(L, -1);
  }
  if (array->dtype != gradient->dtype) array = array_push_cast(L, array, gradient->dtype);
  if (!shape_equal(&array->shape, &gradient->shape))
    array_push_reshaped(L, array, &gradient->shape);
  lua_replace(L, backward->first + (int)output);
  lua_settop(L, top - 1);
  gradient->is_done = true;
}

static bool is_always_zero(const Program *program, uint32_t output) {
  VEC_EACH (block, program->ir.blocks) {
    if (block->exit.kind != EXIT_RETURN) continue;
    const IrValue *value = ir_at(&program->ir, block->exit.args.items[output]);
    return value->op == IR_CONST && value->imm.f == 0;
  }
  return false;
}

static void deliver_empty_sums(lua_State *L, Backward *backward) {
  const Call *call = backward->call;
  for (uint32_t i = 0; i < backward->count; i++) {
    const Gradient *gradient = &backward->gradients[i];
    if (!gradient->axes || (shape_size(&backward->space) > 0 && !is_always_zero(call->program, i)))
      continue;
    array_push_full(L, &gradient->shape, &(Argument){.dtype = DTYPE_F64},
                    (ArrayOptions){gradient->dtype, call->device});
    deliver(L, backward, i);
  }
}

/* Adds to the launch up to `most` of the gradients that are summed over these axes. Sums are taken
 * at the call's width. */
static void choose_outputs(Backward *backward, unsigned axes, uint32_t most) {
  for (uint32_t i = 0; i < backward->count && most > 0; i++) {
    const Gradient *gradient = &backward->gradients[i];
    if (gradient->is_done || gradient->axes != axes) continue;
    DType dtype = axes ? backward->call->program->outputs.items[i] : gradient->dtype;
    backward->outputs[backward->output_count++] = (PartOutput){i, dtype};
    most--;
  }
}

static Call call_of_outputs(lua_State *L, Backward *backward) {
  Call call = *backward->call;
  const ProgramPart *part;
  ATTEMPT(L, part = program_part(call.program, backward->outputs, backward->output_count, &error));
  for (uint32_t i = 0; i < part->inputs.count; i++)
    backward->inputs[i] = call.inputs[part->inputs.items[i]];
  call.program = part->program;
  call.inputs = backward->inputs;
  call.shape = &backward->space;
  return call;
}

/* Those after the first `left` are on top of the stack. */
static void deliver_outputs(lua_State *L, Backward *backward, uint32_t left) {
  while (backward->output_count > left)
    deliver(L, backward, backward->outputs[--backward->output_count].index);
}

/* One launch gives gradients that are summed over the same axes, and while it has the operands at
 * hand, those that are not summed. */
static void deliver_sums(lua_State *L, Backward *backward, unsigned axes) {
  choose_outputs(backward, axes, MAX_SUMMED_OUTPUTS);
  uint32_t count = backward->output_count;
  /* A CPU's compiler vectorises neighbours of up to 4 or of 8, so the last sum may be repeated. */
  for (; count > MAX_SUMMED_OUTPUTS / 2 && count < MAX_SUMMED_OUTPUTS; count++)
    backward->outputs[backward->output_count++] = backward->outputs[count - 1];
  choose_outputs(backward, 0, MAX_SIDE_OUTPUTS);
  Call call = call_of_outputs(L, backward);
  Array *results[1 + MAX_SIDE_OUTPUTS];
  array_push_blanks(L, state_runtime(L), results, 1 + (int)(backward->output_count - count));
  ATTEMPT(L, call_sum(state_runtime(L), &call, count, axes, results, &error));
  deliver_outputs(L, backward, count);
  for (uint32_t i = 0; i < count; i++) array_select(array_push_view(L, results[0]), 1, i);
  deliver_outputs(L, backward, 0);
  array_release(results[0]);
  lua_pop(L, 1);
}

static void deliver_each(lua_State *L, Backward *backward, unsigned axes) {
  choose_outputs(backward, axes, backward->count);
  if (backward->output_count == 0) return;
  Call call = call_of_outputs(L, backward);
  run_deferred(L, &call);
  deliver_outputs(L, backward, 0);
}

/* Pushes an array for each of the program's outputs. */
static void push_gradients(lua_State *L, const Invocation *invocation) {
  const Pullback *pullback = &invocation->translation->pullback;
  const Call *call = &invocation->call;
  uint32_t count = pullback->owners.count;
  Backward backward = {
      .call = call, .space = find_space(L, call, pullback->cotangent_count), .count = count};
  check_stack(L, 2 * (int)count + MAX_SUMMED_OUTPUTS + LUA_MINSTACK);
  backward.gradients = lua_newuserdatauv(L, count * sizeof(Gradient), 0);
  backward.outputs = lua_newuserdatauv(L, (count + MAX_SUMMED_OUTPUTS) * sizeof(PartOutput), 0);
  backward.inputs =
      (Array **)lua_newuserdatauv(L, call->program->inputs.count * sizeof(Array *), 0);
  backward.first = lua_gettop(L) + 1;
  lua_settop(L, lua_gettop(L) + (int)count);
  for (uint32_t i = 0; i < count; i++)
    backward.gradients[i] = plan_gradient(&backward, i, pullback->owners.items[i]);
  invocation_commit(invocation);
  deliver_empty_sums(L, &backward);
  for (const Gradient *next = backward.gradients; next < backward.gradients + count; next++)
    if (next->axes && !next->is_done) /* the tape cannot follow the fused sums */
      (recording_is_on(L) ? deliver_each : deliver_sums)(L, &backward, next->axes);
  deliver_each(L, &backward, 0);
}

int gradient_vjp(lua_State *L) {
  function_check_differentiable(L);
  if (lua_isnoneornil(L, 2)) raise_expected(L, 2, "the cotangent", "an array, a number or a table");
  int function = lua_gettop(L) + 1;
  Request request = function_push_callee(L, 1, PURPOSE_PULLBACK);
  request.operand_count = function - 2;
  request.dtype = DTYPE_NONE;
  Invocation invocation;
  invoke(L, &invocation, request, function, 2, NULL, NULL);
  push_gradients(L, &invocation);
  return invocation_arrange_results(L, &invocation);
}
