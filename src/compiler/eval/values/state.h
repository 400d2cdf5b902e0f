/* The contents of every cell at one point of one path. States share what they have in common, so
 * that forking one is free, and comparing two costs what differs between them. */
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
  const void *owner; /* nodes with this mark are shared with no other state; NULL for none */
  const Fact *facts;
} State;

Value state_get(const State *state, uint32_t cell);
void state_set(Arena *arena, State *state, uint32_t cell, Value value);

/* The only safe way to copy a state that will be written again. */
State state_fork(State *state);

/* Appends the cells whose values are not identical, in order. */
void state_differences(Arena *arena, const State *a, const State *b, Ids *cells);

#endif
