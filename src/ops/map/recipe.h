/* Lists the operators and elementwise functions of arrays. A Recipe determines the program of
 * one. */
#ifndef GPUFUNC_OPS_MAP_RECIPE_H
#define GPUFUNC_OPS_MAP_RECIPE_H

#include "compiler/ir/elementwise.h"
#include "compiler/ir/program.h"

typedef enum {
  OPERATOR_ADD,
  OPERATOR_SUB,
  OPERATOR_MUL,
  OPERATOR_DIV,
  OPERATOR_POW,
  OPERATOR_IDIV,
  OPERATOR_MOD,
  OPERATOR_UNM,
  OPERATOR_BAND,
  OPERATOR_BOR,
  OPERATOR_BXOR,
  OPERATOR_SHL,
  OPERATOR_SHR,
  OPERATOR_BNOT,
  OPERATOR_EQ,
  OPERATOR_NE,
  OPERATOR_LT,
  OPERATOR_LE,
  OPERATOR_GT,
  OPERATOR_GE,
  OPERATOR_WHERE,
  OPERATOR_CAST,
  OPERATOR_RANGE,
  OPERATOR_ELEMENTWISE, /* plus an index into elementwise_functions */
} Operator;

enum { MAX_ARGUMENTS = 3 };

/* The end of the error message for a float that an i64 array cannot hold. */
#define FRACTION_ADVICE \
  "cannot be stored in an array of i64: give the array a float dtype, or round the number first"

/* What a program checks. The last three are that a float keeps its value as an i64. */
typedef enum {
  CHECK_NOTHING,
  CHECK_DIVISOR,
  CHECK_WHOLE_ELEMENT,
  CHECK_WHOLE_INDEX,
  CHECK_WHOLE_OPERANDS
} RecipeCheck;

/* A Recipe's bytes are the key of its program. */
typedef struct {
  uint8_t op;
  uint8_t common;                 /* the dtype that the arguments are converted to */
  uint8_t result;                 /* a dtype */
  uint8_t sources[MAX_ARGUMENTS]; /* an array's dtype, or DTYPE_NONE for a parameter */
  uint8_t exponent;               /* if not 0, a constant exponent, computed by multiplication */
  uint8_t checks;                 /* a RecipeCheck */
} Recipe;

_Static_assert(sizeof(Recipe) <= sizeof(uint64_t), "see programs_find");

const char *operator_name(Operator op);   /* "add", "sin": as a Lua event or function */
const char *operator_symbol(Operator op); /* "+", "sin": for messages */
int operator_arity(Operator op);
const Elementwise *operator_function(Operator op); /* NULL unless it is an elementwise function */

static inline bool operator_compares(Operator op) {
  return op >= OPERATOR_EQ && op <= OPERATOR_GE;
}

static inline bool operator_is_bitwise(Operator op) {
  return op >= OPERATOR_BAND && op <= OPERATOR_BNOT;
}

/* The dtype to which argument `index` is converted. */
static inline DType recipe_argument_dtype(const Recipe *recipe, int index) {
  return recipe->op == OPERATOR_WHERE && index == 0 ? DTYPE_BOOL : recipe->common;
}

/* A ProgramBuilder. The program expects its parameters already converted, and a complex one as
 * two. */
void recipe_build(Program *program, void *recipe);

#endif
