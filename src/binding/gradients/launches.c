#include "binding/gradients/launches.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/function/run.h"
#include "binding/gradients/steps.h"
#include "binding/gradients/tracked.h"
#include "binding/state.h"
#include "compiler/execute.h"
#include "compiler/gradient/derived.h"
#include "compiler/passes/part.h"
#include "ops/ops.h"
#include "ops/reduce/reduce.h"

#include <string.h>

enum { STEP = 1 };

static Scalar *read_numbers(lua_State *L, const char *name, const IrType *types, uint32_t count) {
  Scalar *numbers = lua_newuserdatauv(L, count * sizeof *numbers, 0);
  int list = lua_gettop(L) + 1;
  lua_getfield(L, STEP, name);
  for (uint32_t i = 0; i < count; i++, lua_settop(L, list)) {
    lua_rawgeti(L, list, i + 1);
    tracked_push_plain(L, -1);
    numbers[i] = !types || ir_is_float(types[i]) ? (Scalar){.f = lua_tonumber(L, -1)}
                                                 : (Scalar){.i = lua_tointeger(L, -1)};
  }
  return numbers;
}

static Array **read_arrays(lua_State *L, const char *name, uint32_t count) {
  Array **arrays = (Array **)lua_newuserdatauv(L, count * sizeof(Array *), 0);
  lua_getfield(L, STEP, name);
  for (uint32_t i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, i + 1);
    arrays[i] = array_check(L, -1);
  }
  return arrays;
}

static int run_on_host(lua_State *L, const Call *call) {
  const Program *program = call->program;
  Execution execution = {program, read_numbers(L, "inputs", NULL, program->inputs.count),
                         .params = call->params};
  execution.outputs = lua_newuserdatauv(L, program->outputs.count * sizeof(Scalar), 0);
  ATTEMPT(L, program_execute(&execution, &error));
  for (uint32_t i = 0; i < program->outputs.count; i++) lua_pushnumber(L, execution.outputs[i].f);
  return (int)program->outputs.count;
}

/* Gives what call_sum does, for the outputs in the step's `order`. */
static int run_summing(lua_State *L, Call call) {
  uint32_t count = call.program->outputs.count;
  PartOutput outputs[MAX_SUMMED_OUTPUTS];
  Array *results[MAX_SUMMED_OUTPUTS];
  lua_getfield(L, STEP, "order");
  for (uint32_t i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, i + 1);
    uint32_t index = (uint32_t)lua_tointeger(L, -1) - 1;
    outputs[i] = (PartOutput){index, call.program->outputs.items[index]};
  }
  lua_getfield(L, STEP, "sums");
  lua_getfield(L, STEP, "axes");
  uint32_t sums = (uint32_t)lua_tointeger(L, -2), axes = (uint32_t)lua_tointeger(L, -1);
  const ProgramPart *part;
  ATTEMPT(L, part = program_part(call.program, outputs, count, &error));
  Array **inputs = (Array **)lua_newuserdatauv(L, part->inputs.count * sizeof(Array *), 0);
  for (uint32_t i = 0; i < part->inputs.count; i++) inputs[i] = call.inputs[part->inputs.items[i]];
  call.program = part->program;
  call.inputs = inputs;
  array_push_blanks(L, state_runtime(L), results, (int)(1 + count - sums));
  ATTEMPT(L, call_sum(state_runtime(L), &call, sums, axes, results, &error));
  return (int)(1 + count - sums);
}

int launch_step(lua_State *L) {
  lua_getfield(L, STEP, "program");
  Program *program = step_check_program(L, -1);
  check_stack(L, (int)program->outputs.count + 2 * LUA_MINSTACK);
  Call call = {&array_ops[OP_MAP], .program = program,
               .params = read_numbers(L, "params", program->params.items, program->params.count)};
  lua_getfield(L, STEP, "kind");
  const char *kind = lua_tostring(L, -1);
  if (!strcmp(kind, "host")) return run_on_host(L, &call);
  call.inputs = read_arrays(L, "inputs", program->inputs.count);
  call.arrays = read_arrays(L, "arrays", program->arrays.count);
  lua_getfield(L, STEP, "shape");
  Shape shape = check_shape(L, lua_gettop(L));
  call.shape = &shape;
  lua_getfield(L, STEP, "device");
  call.device = check_device(L, lua_gettop(L));
  lua_getfield(L, STEP, "details");
  const StepDetails *details = lua_touserdata(L, -1);
  if (details) {
    call.op = details->op;
    call.is_library = details->is_library;
    call.check = details->has_check ? &details->check : NULL;
  }
  if (!strcmp(kind, "summing")) return run_summing(L, call);
  if (!strcmp(kind, "write")) {
    run_into(L, &call, read_arrays(L, "targets", program->outputs.count));
    return 0;
  }
  (strcmp(kind, "now") ? run_deferred : run_now)(L, &call);
  return (int)program->outputs.count;
}

static void set_list(lua_State *L, const char *name, const uint32_t *numbers, uint32_t count) {
  lua_createtable(L, (int)count, 0);
  for (uint32_t i = 0; i < count; i++) {
    lua_pushinteger(L, numbers[i] + 1);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, name);
}

static void set_integer_if(lua_State *L, bool is_present, const char *name, int64_t value) {
  if (!is_present) return;
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void push_share(lua_State *L, const Share *share) {
  static const char *const KINDS[] = {"input", "param", "array"};
  lua_createtable(L, 0, 3);
  set_integer_if(L, true, KINDS[share->kind], share->operand + 1);
  set_integer_if(L, share->same_as, "same_as", share->same_as);
  set_integer_if(L, share->offset_param, "offset_param", share->offset_param);
  set_integer_if(L, share->kind == OF_ARRAY, "offset", share->offset);
}

/* Returns nil and the reason if there is no such program. */
int derive_program(lua_State *L) {
  static const char *const KINDS[] = {"pullback", "audit", "exact", NULL};
  Program *program = step_check_program(L, 1);
  int kind = luaL_checkoption(L, 2, NULL, KINDS);
  size_t size;
  const char *packed = luaL_optlstring(L, 3, "", &size);
  Wish *wishes = lua_newuserdatauv(L, size, 0);
  memcpy(wishes, packed, size);
  Error error;
  const Derived *derived = kind == 2
                               ? program_with_exact_sums(program, &error)
                               : (kind ? program_audit : program_pullback)(program, wishes, &error);
  if (!derived && error.out_of_memory) raise_error(L, "%s", error.message);
  if (!derived) return lua_pushnil(L), lua_pushstring(L, error.message), 2;
  lua_createtable(L, 0, 5);
  step_push_program(L, derived->offspring.program);
  lua_setfield(L, -2, "program");
  set_list(L, "inputs", derived->inputs.items, derived->inputs.count);
  set_list(L, "params", derived->params.items, derived->params.count);
  set_list(L, "arrays", derived->arrays.items, derived->arrays.count);
  lua_createtable(L, (int)derived->shares.count, 0);
  for (uint32_t i = 0; i < derived->shares.count; i++) {
    push_share(L, &derived->shares.items[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "shares");
  return 1;
}
