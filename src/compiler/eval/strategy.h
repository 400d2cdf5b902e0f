/* What one attempt at a translation learns for the next. */
#ifndef GPUFUNC_COMPILER_EVAL_STRATEGY_H
#define GPUFUNC_COMPILER_EVAL_STRATEGY_H

#include "compiler/eval/values/value.h"

/* Each piece of advice is about one site. */
typedef enum {
  ADVICE_MEMORY,     /* this table needs memory for so many entries */
  ADVICE_BOX,        /* this constructor's tables live in the heap, in this family */
  ADVICE_LAYOUT,     /* of the family whose number stands for the site */
  ADVICE_SUBROUTINE, /* this function recurses by data */
  ADVICE_ROLL,       /* this loop is too long to unroll */
  ADVICE_UNROLL,     /* this loop cannot be rolled: an Insistence */
} AdviceKind;

typedef enum { UNROLL_IF_SMALL, UNROLL_IF_COUNTED, UNROLL_TO_LIMIT } UnrollPolicy;

typedef struct {
  uint64_t site;
  AdviceKind kind;
  uint32_t amount;
} Advice;

/* What outlives an attempt. */
typedef struct {
  VEC(Advice) advice;
  bool advised;  /* since the attempt began, in a way that calls for another */
  bool is_final; /* the refusal is one that no other attempt can avoid */
  /* Captured numbers are taken as constants wherever they decide anything, and whatever can be
   * unrolled is: the way to get round a refusal. */
  bool is_aggressive;
  /* One that constants end: inlining it is better than boxing its tables. */
  bool has_long_recursion;
  bool limits_table_growth; /* tables get TABLE_GROWTH */
  bool avoids_columns;
  IrType precision;
  bool precision_is_fixed;
} Strategy;

uint32_t advice_for(const Evaluator *ev, AdviceKind kind, uint64_t site); /* 0 if there is none */
void advise(Evaluator *ev, AdviceKind kind, uint64_t site, uint32_t amount);

/* The width of floats goes by the arrays that are met. These start again if it has to change. */
void note_precision(Evaluator *ev, DType dtype);
void settle_precision(Evaluator *ev);

/* Whether another attempt is worth making. If so, says what it should do differently. */
bool strategy_revise(Strategy *strategy);

#endif
