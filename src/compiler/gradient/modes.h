/* What forward and reverse mode have in common. */
#ifndef GPUFUNC_COMPILER_GRADIENT_MODES_H
#define GPUFUNC_COMPILER_GRADIENT_MODES_H

#include "compiler/gradient/control.h"
#include "compiler/gradient/region.h"
#include "compiler/passes/graph.h"

/* ---- partials.c: the derivative rules from ir/ops.h ---- */

typedef enum { RULE_FLAT, RULE_PARTIALS, RULE_CHOICE, RULE_MEMORY } Rule;

Rule rule_of(IrOp op);
int partial_count(IrOp op); /* the partials in any further arguments are 0 */
IrRef emit_partial(IrFunction *ir, IrRef ref, int argument);

/* A CHOICE operation returns its next-to-last argument if this condition holds, and otherwise its
 * last. */
IrRef emit_choice_condition(IrFunction *ir, IrRef ref);

/* ---- tails.c ---- */

typedef struct {
  IrRef from, factor;
} Partial;

typedef VEC(Partial) Partials;

/* Emits the partial derivatives of `ref` in the arguments whose bits are set in `arguments`. Where
 * it is more accurate, a Partial is with respect to a value that the argument is computed from. */
Partials emit_partials(IrFunction *ir, IrRef ref, unsigned arguments);

/* ---- term.c: a tangent or an adjoint, which is empty if no chain contributes to it ---- */

typedef struct {
  IrRef value;           /* 0 if it is always empty */
  IrRef is_active;       /* false at run time where the term is empty */
  bool is_zero_if_empty; /* otherwise `value` is undefined where it is empty */
  bool is_guarded;       /* a product of it is 0 where it is 0, even with an infinite factor */
} Term;

Term term_of(IrFunction *ir, IrRef value);
/* A weight of 0 contributes nothing. An empty term would also lose the derivative in the weight, so
 * if that may be taken, the term is guarded instead. */
Term term_of_weight(IrFunction *ir, IrRef weight, bool is_nested);
Term term_times(IrFunction *ir, Term term, IrRef factor);
Term term_if(IrFunction *ir, Term term, IrRef condition);
Term term_plus(IrFunction *ir, Term a, Term b);
Term term_select(IrFunction *ir, IrRef condition, Term if_true, Term if_false);
IrRef term_is_active(IrFunction *ir, Term term);
IrRef term_number(IrFunction *ir, Term term, IrType type); /* 0.0 where it is empty */
void term_add_to_local(IrFunction *ir, uint32_t local, IrRef index, Term term);

/* Where the adjoints of the elements of captured arrays are. An offset is that of the access. */
struct ArrayAdjoints {
  IrRefs loads; /* those that are seeds */
  void (*add)(const ArrayAdjoints *self, IrRef load, IrRef offset, Term adjoint, bool is_in_loop);
  Term (*take)(const ArrayAdjoints *self, IrRef write, IrRef offset);
};

/* ---- activity.c ---- */

/* The primal code: the region as it was before any derivative code was added. */
typedef struct {
  IrFunction *ir;
  Region region;
  Graph graph;
  uint32_t exit, value_count, local_count;
} Primal;

static inline bool primal_has(const Primal *primal, IrRef ref) {
  return ref - primal->region.first_value < primal->value_count;
}

/* A value or a local is active where it depends on a seed. It has both bits if data decides
 * that. */
enum { MAY_BE_ACTIVE = 1, MAY_BE_INACTIVE = 2 };

typedef struct {
  uint8_t *values, *locals;
} Activity;

Activity activity_find(const Primal *primal, IrRefs seeds);
unsigned activity_at(const Primal *primal, const Activity *activity, IrRef ref);

/* ---- forward.c, reverse.c: these fill `derivatives` as region_differentiate does ---- */

void differentiate_forward(const Primal *primal, const Derivatives *wanted, IrRef *derivatives);

/* A region with loops must write no older local, and read no array that it writes. */
void differentiate_in_reverse(const Primal *primal, const Activity *activity,
                              const Derivatives *wanted, IrRef *derivatives);

#endif
