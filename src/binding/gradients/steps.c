#include "binding/gradients/steps.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/gradients/recording.h"
#include "binding/state.h"
#include "binding/tables.h"
#include "runtime/graph/node.h"

#define PROGRAM_TYPE "gpufunc.program"

static const char PROGRAMS_KEY = 0;

static int release_program(lua_State *L) {
  Program **program = (Program **)luaL_checkudata(L, 1, PROGRAM_TYPE);
  program_release(*program);
  *program = NULL;
  return 0;
}

static void push_description(lua_State *L, Program *program) {
  lua_createtable(L, 0, 8);
  Program **held = (Program **)lua_newuserdatauv(L, sizeof(Program *), 0);
  *held = NULL;
  if (luaL_newmetatable(L, PROGRAM_TYPE)) {
    lua_pushcfunction(L, release_program);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  *held = program_retain(program);
  lua_setfield(L, -2, "handle");
  set_integer(L, "param_count", program->params.count);
  lua_pushboolean(L, runtime_facts(state_runtime(L), program).loops);
  lua_setfield(L, -2, "loops");
  lua_newtable(L);
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    lua_pushstring(L, dtypes[program->outputs.items[i]].name);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "outputs");
  lua_newtable(L);
  for (uint32_t i = 0; i < program->arrays.count; i++) {
    if (!program->arrays.items[i].written) continue;
    lua_pushinteger(L, i + 1);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  lua_setfield(L, -2, "written");
}

void step_push_program(lua_State *L, Program *program) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &PROGRAMS_KEY) == LUA_TNIL) {
    weak_table_push(L, "v");
    lua_copy(L, -1, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &PROGRAMS_KEY);
  }
  if (lua_rawgeti(L, -1, (lua_Integer)program->id) == LUA_TNIL) {
    push_description(L, program);
    lua_copy(L, -1, -2);
    lua_rawseti(L, -3, (lua_Integer)program->id);
  }
  lua_remove(L, -2);
}

Program *step_check_program(lua_State *L, int index) {
  lua_getfield(L, index, "handle");
  Program *program = *(Program **)luaL_checkudata(L, -1, PROGRAM_TYPE);
  lua_pop(L, 1);
  return program;
}

typedef struct {
  const char *name;
  Array *const *arrays;
  uint32_t count;
} Operands;

static bool any_is_followed(lua_State *L, Operands operands) {
  for (uint32_t i = 0; i < operands.count; i++)
    if (recording_follows(L, operands.arrays[i])) return true;
  return false;
}

static void set_operands(lua_State *L, Operands operands) {
  lua_createtable(L, (int)operands.count, 0);
  for (uint32_t i = 0; i < operands.count; i++) {
    array_push_view(L, operands.arrays[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, operands.name);
}

static void set_params(lua_State *L, const Call *call) {
  const Program *program = call->program;
  lua_createtable(L, (int)program->params.count, 0);
  for (uint32_t i = 0; i < program->params.count; i++) {
    if (ir_is_float(program->params.items[i]))
      lua_pushnumber(L, call->params[i].f);
    else
      lua_pushinteger(L, call->params[i].i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "params");
  if (call->tracked_params)
    lua_pushvalue(L, call->tracked_params);
  else
    lua_newtable(L);
  lua_setfield(L, -2, "numbers");
}

static void set_launch(lua_State *L, const Call *call, const Array *target) {
  Call placed = *call;
  if (target) placed.device = target->device;
  if (target && !placed.shape) placed.shape = &target->shape;
  Context *context;
  Shape space;
  ATTEMPT(L, call_resolve(state_runtime(L), &placed, &context, &space, &error));
  push_shape(L, &space);
  lua_setfield(L, -2, "shape");
  lua_pushstring(L, context->device->about.name);
  lua_setfield(L, -2, "device");
  if (!call->check && !call->is_library) return;
  StepDetails details = {call->op, call->is_library, .has_check = call->check != NULL};
  if (call->check) details.check = *call->check;
  *(StepDetails *)lua_newuserdatauv(L, sizeof details, 0) = details;
  lua_setfield(L, -2, "details");
}

bool step_record(lua_State *L, const Call *call, StepKind kind, Array *const *targets) {
  static const char *const KINDS[] = {"deferred", "now", "write", "host"};
  const Program *program = call->program;
  Operands lists[] = {{"inputs", call->inputs, program->inputs.count},
                      {"arrays", call->arrays, program->arrays.count},
                      {"targets", targets, targets ? program->outputs.count : 0}};
  bool is_followed = call->tracked_params != 0;
  for (size_t i = 0; i < COUNT_OF(lists); i++) is_followed |= any_is_followed(L, lists[i]);
  if (!is_followed) return false;
  int results = kind == STEP_WRITE ? 0 : (int)program->outputs.count;
  check_stack(L, results + LUA_MINSTACK);
  lua_createtable(L, 0, 12);
  step_push_program(L, call->program);
  lua_setfield(L, -2, "program");
  lua_pushstring(L, KINDS[kind]);
  lua_setfield(L, -2, "kind");
  for (size_t i = 0; i < COUNT_OF(lists); i++) set_operands(L, lists[i]);
  set_params(L, call);
  if (kind != STEP_ON_HOST) set_launch(L, call, lists[2].count ? targets[0] : NULL);
  if (program->arrays.count > 0 && kind == STEP_WRITE) {
    luaL_where(L, caller_level(L));
    lua_setfield(L, -2, "where");
  }
  recording_tell(L, "step", 1, results);
  return true;
}
