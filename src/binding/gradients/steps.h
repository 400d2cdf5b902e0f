/* A step is a launch of a program, as the tape holds it: see internal/steps.lua. */
#ifndef GPUFUNC_BINDING_GRADIENTS_STEPS_H
#define GPUFUNC_BINDING_GRADIENTS_STEPS_H

#include "binding/lua_api.h"
#include "runtime/call.h"

typedef enum {
  STEP_DEFERRED,
  STEP_NOW,
  STEP_WRITE,
  STEP_ON_HOST, /* it has no arrays, and gives Lua numbers */
} StepKind;

/* If the tape needs to know of this call, hands it to the tape, which runs it and pushes its
 * results. Otherwise returns false. Only a write has `targets`. */
bool step_record(lua_State *L, const Call *call, StepKind kind, Array *const *targets);

/* Pushes the table that describes a program to the tape, and gives the program of such a table. */
void step_push_program(lua_State *L, Program *program);
Program *step_check_program(lua_State *L, int index);

/* What a step keeps of its Call, besides the program and the operands. */
typedef struct {
  const ArrayOp *op;
  bool is_library, has_check;
  IndexCheck check;
} StepDetails;

#endif
