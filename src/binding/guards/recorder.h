/* Implements the compiler's Inspector, and records each read of a Lua value as a guard. */
#ifndef GPUFUNC_BINDING_GUARDS_RECORDER_H
#define GPUFUNC_BINDING_GUARDS_RECORDER_H

#include "binding/guards/guard.h"

typedef struct {
  Inspector inspector;
  lua_State *L;
  GuardStack stack;
  int known; /* the stack index of a table that numbers objects and upvalues, and interns dumps */
  Arena *arena;
  Guards guards;
  VEC(Concrete) objects;
  int constant_count;
} Recorder;

/* Uses the function, operands and dumps of `stack`, and pushes the other slots. */
void recorder_open(Recorder *recorder, lua_State *L, GuardStack stack);

/* Pushes a constant, or an object that the guards have left on the stack. */
void concrete_push(lua_State *L, const GuardStack *stack, const Concrete *value);

#endif
