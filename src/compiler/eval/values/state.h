/* A State maps every cell to its value at one point of one path. It is a persistent tree, so a fork
 * takes constant time, and a comparison takes time in proportion to the differences. */
#ifndef GPUFUNC_COMPILER_EVAL_VALUES_STATE_H
#define GPUFUNC_COMPILER_EVAL_VALUES_STATE_H

#include "compiler/eval/values/value.h"

typedef struct StateNode StateNode;

/* A condition that the path has branched on. */
typedef struct Fact Fact;
struct Fact {
  const Fact *earlier;
  uint32_t depth;
  IrRef condition;
  bool holds;
};

typedef struct {
  StateNode *root;
  int height;
  const void *owner; /* nodes with this mark are unshared, and can be updated in place */
  const Fact *facts;
} State;

Value state_get(const State *state, uint32_t cell);
void state_set(Arena *arena, State *state, uint32_t cell, Value value);

/* Copies a state. A plain assignment is unsafe if either copy will be written. */
State state_fork(State *state);

/* Appends the cells whose values are not identical, in order. */
void state_differences(Arena *arena, const State *a, const State *b, Ids *cells);

#endif
