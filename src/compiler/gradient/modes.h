/* What forward and reverse mode have in common. */
#ifndef GPUFUNC_COMPILER_GRADIENT_MODES_H
#define GPUFUNC_COMPILER_GRADIENT_MODES_H

#include "compiler/gradient/region.h"
#include "compiler/passes/graph.h"

/* ---- slopes.c: the table of operations, expanded ---- */

typedef enum { RULE_FLAT, RULE_PARTIALS, RULE_CHOICE, RULE_MEMORY } Rule;

Rule rule_of(IrOp op);
int partial_count(IrOp op); /* it is flat in any further arguments */
IrRef emit_partial(IrFunction *ir, IrRef ref, int argument);

/* A choice is its last argument, or else the one before if the condition holds. */
IrRef emit_choice_condition(IrFunction *ir, IrRef ref);

/* ---- tails.c ---- */

typedef struct {
  IrRef from, factor;
} Partial;

typedef VEC(Partial) Partials;

/* Those in the arguments whose bits are set, or else in values that they are computed from. */
Partials emit_partials(IrFunction *ir, IrRef ref, unsigned arguments);

/* ---- term.c: a sum over chains, which may be empty ---- */

typedef struct {
  IrRef value;           /* 0 if it is always empty */
  IrRef is_active;       /* whether there is any chain in it; if not, the value is meaningless... */
  bool is_zero_if_empty; /* ...unless this says that it is then 0 */
} Term;

Term term_of(IrFunction *ir, IrRef value);
Term term_of_weight(IrFunction *ir, IrRef weight); /* empty where it is 0 */
Term term_times(IrFunction *ir, Term term, IrRef factor);
Term term_if(IrFunction *ir, Term term, IrRef condition);
Term term_plus(IrFunction *ir, Term a, Term b);
Term term_select(IrFunction *ir, IrRef condition, Term if_true, Term if_false);
IrRef term_is_active(IrFunction *ir, Term term);
IrRef term_number(IrFunction *ir, Term term, IrType type); /* 0.0 where it is empty */

/* ---- activity.c ---- */

/* The region as it was before anything was added. */
typedef struct {
  IrFunction *ir;
  Region region;
  Graph graph;
  uint32_t exit, value_count, local_count;
  IrType type;
} Primal;

static inline bool primal_has(const Primal *primal, IrRef ref) {
  return ref - primal->region.first_value < primal->value_count;
}

/* Whether a chain from the seeds may reach a value or a local, and whether none may. */
enum { MAY_BE_ACTIVE = 1, MAY_BE_INACTIVE = 2 };

typedef struct {
  uint8_t *values, *locals;
} Activity;

Activity activity_find(const Primal *primal, IrRefs seeds);
unsigned activity_at(const Primal *primal, const Activity *activity, IrRef ref);

/* ---- forward.c, reverse.c: these fill in the slopes as region_differentiate does ---- */

void differentiate_forward(const Primal *primal, const Derivatives *wanted, IrRef *derivatives);

/* For a region without loops, in which no local is active. */
void differentiate_in_reverse(const Primal *primal, const Activity *activity,
                              const Derivatives *wanted, IrRef *derivatives);

#endif
