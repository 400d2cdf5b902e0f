/* The compiler's view of Lua values, which writes each read down as a guard. */
#ifndef GPUFUNC_BINDING_GUARDS_RECORDER_H
#define GPUFUNC_BINDING_GUARDS_RECORDER_H

#include "binding/guards/guard.h"

typedef struct {
  Inspector inspector;
  lua_State *L;
  GuardStack stack;
  int known; /* a table from objects to handles, from variables to numbers, and of dumps */
  Arena *arena;
  Guards guards;
  VEC(Concrete) objects;
  int constant_count;
} Recorder;

/* Takes the roots and the dumps from `stack`, and pushes the rest. */
void recorder_open(Recorder *recorder, lua_State *L, GuardStack stack);

/* Pushes a constant, or an object that the guards have left on the stack. */
void concrete_push(lua_State *L, const GuardStack *stack, const Concrete *value);

#endif
