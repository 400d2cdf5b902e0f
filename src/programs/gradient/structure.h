/* The code that a gradient is taken of, as nested constructs. Its values are those of the code that
 * the evaluator emitted, which stays unchanged while it is copied. */
#ifndef GPUFUNC_PROGRAMS_GRADIENT_STRUCTURE_H
#define GPUFUNC_PROGRAMS_GRADIENT_STRUCTURE_H

#include "programs/stage/stage.h"

typedef struct Construct Construct;

typedef struct {
  enum {
    ITEM_VALUE, /* `ref` may be a statement */
    ITEM_ALIAS, /* the phi `ref` has only the value `from` */
    ITEM_CHECK, /* the run fails unless `ref` is `holds` */
    ITEM_CONSTRUCT,
  } kind;
  IrRef ref, from;
  bool holds;
  uint32_t failure;
  Construct *construct;
} Item;

typedef VEC(Item) Items;

/* A loop's phis start as its `starts`, and are its body's `ends` in the next trip. A branch's phis
 * are the `ends` of the arm that ran. A checkpoint has none. */
struct Construct {
  enum { CONSTRUCT_LOOP, CONSTRUCT_BRANCH, CONSTRUCT_CHECKPOINT } kind;
  Items bodies[2];
  IrRefs phis, starts, ends[2];
  IrRef condition; /* a branch takes its first arm if this holds */
  /* A loop adds `step` to its phi number `counter` in each trip, until that has been `last`. */
  uint32_t counter;
  IrRef step, last;
  bool rises;
  IrRefs defined;       /* what later code may use: its phis, and its body's own values */
  IrRefs used, written; /* the roots from outside it */
};

/* A root is the address of a whole array: an allocation, a seed, or a phi of those. Any other array
 * is foreign: it has no derivative, and is not written. */
typedef struct {
  IrRef root;  /* that this value is an address in, or 0 */
  IrRef start; /* the value itself, or for an ITEM_ALIAS, what it stands for */
  DType dtype; /* these two are set for a root */
  Shape shape;
  const Construct *home; /* the innermost one that defines it */
  bool is_moved;         /* it has been passed to a phi */
} Origin;

typedef struct {
  Evaluator *ev;
  IrRef first, end; /* its values, starting with the seeds */
  Origin *origins;
  Items items;
  bool writes_through_phis;
} Structure;

/* A seed is an IR_COPY of a number, or of the address of a row-major array. */
typedef struct {
  IrRef ref;
  View view; /* its dtype is DTYPE_NONE for a number */
} Seed;

typedef VEC(Seed) Seeds;

/* The code runs from block `entry` to the current one. This declines what it cannot describe. */
Structure structure_of(Evaluator *ev, uint32_t entry, Seeds seeds);

/* Fills in the origins, and what each construct uses and writes. */
void find_roots(Structure *s, Seeds seeds);

static inline Origin *origin_of(const Structure *s, IrRef ref) {
  return ref >= s->first && ref < s->end ? &s->origins[ref - s->first] : NULL;
}

static inline IrRef root_of(const Structure *s, IrRef ref) {
  return origin_of(s, ref) ? origin_of(s, ref)->root : 0;
}

static inline Statement *statement_at(const Structure *s, IrRef ref) {
  return graph_statement(&s->ev->stage->graph, ref);
}

static inline bool is_listed(IrRefs list, IrRef ref) {
  VEC_EACH (listed, list)
    if (*listed == ref) return true;
  return false;
}

static inline int body_count(const Construct *construct) {
  return construct->kind == CONSTRUCT_BRANCH ? 2 : 1;
}

/* The step of a phi that changes by the same uniform amount in each trip, or 0. */
IrRef induction_step(const IrFunction *ir, IrRef phi, IrRef next);

#endif
