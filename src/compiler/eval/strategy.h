/* A translation may take several attempts. The Strategy records what the failed attempts have
 * learned, so that the next one can choose other representations. */
#ifndef GPUFUNC_COMPILER_EVAL_STRATEGY_H
#define GPUFUNC_COMPILER_EVAL_STRATEGY_H

#include "compiler/eval/values/value.h"

/* A piece of advice applies to one site: a hash of a place in the code and of the calls that led to
 * it. */
typedef enum {
  ADVICE_MEMORY, /* this table needs local memory for `amount` entries */
  ADVICE_BOX,    /* this constructor's tables are boxed, in family `amount` */
  /* `amount` is the layout of the boxed family numbered `site` */
  ADVICE_LAYOUT,
  ADVICE_SUBROUTINE, /* this function's recursion depth depends on run-time values */
  ADVICE_ROLL,       /* this loop is too long to unroll */
  ADVICE_UNROLL,     /* this loop cannot stay a loop; `amount` is an UnrollPolicy */
} AdviceKind;

/* How hard to try to unroll a loop: if its code is small, if its trip count is known when
 * compiling, or for MAX_GROWING_TRIPS trips with an error after that. */
typedef enum { UNROLL_IF_SMALL, UNROLL_IF_COUNTED, UNROLL_TO_LIMIT } UnrollPolicy;

typedef struct {
  uint64_t site;
  AdviceKind kind;
  uint32_t amount;
} Advice;

/* This is all that survives from one attempt to the next. */
typedef struct {
  VEC(Advice) advice;
  bool advised;      /* this attempt has added advice that makes another worthwhile */
  bool is_final;     /* no other attempt could avoid this refusal */
  bool is_pure;      /* this attempt has been refused, but general code could run the function */
  bool has_fallback; /* as the request says, until the function takes a derivative */
  uint64_t earlier_steps, earlier_values; /* of the attempts that failed */
  /* The last resort before a refusal: specialise on every captured number that decides anything,
   * and unroll whatever can be unrolled. */
  bool is_aggressive;
  /* Some long recursion has a depth that is known when compiling. Inline it, rather than move its
   * tables to the heap. */
  bool has_long_recursion;
  bool limits_table_growth; /* tables get TABLE_GROWTH entries, not ROOMY_TABLE_GROWTH */
  bool avoids_columns;
  bool uses_cdata; /* so an element past 2^53 is worth specialised code */
  IrType precision;
  bool precision_is_fixed;
} Strategy;

uint32_t advice_for(const Evaluator *ev, AdviceKind kind, uint64_t site); /* 0 if there is none */
void advise(Evaluator *ev, AdviceKind kind, uint64_t site, uint32_t amount);

/* The call's precision follows the arrays that the function uses. note_precision records one, and
 * settle_precision applies them all. Either restarts the translation if the precision changes. */
void note_precision(Evaluator *ev, DType dtype);
void settle_precision(Evaluator *ev);

/* Returns whether another attempt could succeed, and if so updates the strategy for it. */
bool strategy_revise(Strategy *strategy);

#endif
