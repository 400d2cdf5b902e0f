/* All that decides the program of an operator. */
#ifndef GPUFUNC_OPS_MAP_RECIPE_H
#define GPUFUNC_OPS_MAP_RECIPE_H

#include "ops/map/operators.h"

/* Its bytes are a key. */
typedef struct {
  uint8_t op;
  uint8_t common;                 /* the dtype that the arguments are converted to */
  uint8_t result;                 /* a dtype */
  uint8_t sources[MAX_ARGUMENTS]; /* an array's dtype, or DTYPE_NONE for a parameter */
  uint8_t exponent;               /* if not 0, a power by multiplication */
  uint8_t checks; /* that a divisor is not zero, or that a cast to i64 keeps the value */
} Recipe;

_Static_assert(sizeof(Recipe) <= sizeof(uint64_t), "see programs_find");

static inline bool operator_compares(Operator op) {
  return op >= OPERATOR_EQ && op <= OPERATOR_GE;
}

/* The dtype that an argument has once it is converted. */
static inline DType recipe_argument_dtype(const Recipe *recipe, int index) {
  return recipe->op == OPERATOR_WHERE && index == 0 ? DTYPE_BOOL : recipe->common;
}

/* A ProgramBuilder. Parameters are given already converted, a complex one as two. */
void recipe_build(Program *program, void *recipe);

#endif
