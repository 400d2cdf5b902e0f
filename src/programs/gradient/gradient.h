/* The gradient of a whole program, as more of the same graph.
 *
 * forward.c emits the code again and records it, and backward.c goes back over the records. A
 * construct is not recorded inside. It saves what it starts from, which for a loop is a history of
 * each trip's start, and its reverse first emits its body once more, with records. The plan later
 * removes what is saved or computed again but never used. So nested loops need memory only for one
 * run of each. */
#ifndef GPUFUNC_PROGRAMS_GRADIENT_GRADIENT_H
#define GPUFUNC_PROGRAMS_GRADIENT_GRADIENT_H

#include "compiler/gradient/modes.h"
#include "programs/gradient/structure.h"

enum { DETACHED = 1 }; /* as the `imm` of an IR_COPY */

/* Elements that the reverse code reads. They are copied before anything overwrites them. */
typedef struct {
  View view;
} Kept;

/* Part of an array: `offset` is in bytes. */
typedef struct Variable Variable;
typedef struct {
  Variable *variable; /* NULL if it has no derivative */
  IrRef offset;
  Use use;
} Place;

/* A box within an array's shape. */
typedef struct {
  int64_t start[MAX_DIMENSIONS], extent[MAX_DIMENSIONS];
} Box;

/* A gradient that is still to be added. If `is_box`, it has the array's axes. */
typedef struct {
  View gradient;
  Place place;
  bool is_box;
  Box box;
} Part;

/* One array of the emitted code. Its adjoint is `buffer`, without the hole, plus the parts. */
struct Variable {
  const Origin *origin;
  bool is_active;
  VEC(Kept *) kept;
  IrRef buffer;    /* or 0 */
  bool is_private; /* nothing else reads the buffer, so it may be changed in place */
  bool has_hole;
  Box hole;
  VEC(Part) parts;
};

typedef struct {
  const Statement *statement;
  Place *reads, *writes, *captures;
  Kept **kept_reads, **kept_captures; /* a capture's is its whole array */
} StatementRecord;

/* What a construct uses from outside, passes to a phi, or defines. For a number, only `ref` is set.
 */
typedef struct {
  IrRef old, ref;
  Variable *variable;
  Kept *kept;
  bool is_active;
  View history; /* in a loop, if its address is not 0 */
} Binding;

typedef VEC(Binding) Bindings;

typedef struct {
  const Construct *construct;
  Bindings used, phis, defined;
  IrRef condition, last_trip;
} ConstructRecord;

typedef struct {
  IrRef ref; /* a number that has a derivative, or 0 */
  StatementRecord *statement;
  ConstructRecord *construct;
} Record;

typedef VEC(Record) Records;

typedef struct {
  Evaluator *ev;
  IrFunction *ir;
  Structure s;
  IrRef *copies;        /* by value of the structure: its latest copy */
  Variable **variables; /* likewise, for a root */
  VEC(bool) is_active;  /* by emitted number */
  VEC(Term) terms;      /* likewise: its adjoint so far, in the current construct */
  bool is_repeat;       /* the code has run before, so it needs no checks and has no effects */
  bool is_nested;
} Gradient;

/* ---- forward.c ---- */

IrRef copy_of(const Gradient *g, IrRef old);
void bind_copy(Gradient *g, IrRef old, IrRef copy, bool is_active); /* a root gets a new variable */
bool is_active(const Gradient *g, IrRef ref);
Variable *variable_at(const Gradient *g, IrRef old); /* that an address is in, or NULL */
Place place_of(const Gradient *g, Use old);
View whole_view(const Gradient *g, const Origin *origin, IrRef address);
IrRef history_slot(const Gradient *g, View history, IrRef trip);

/* `records` may be NULL. */
void emit_forward(Gradient *g, Items items, Records *records);

/* ---- backward.c ---- */

void add_to_number(Gradient *g, IrRef ref, Term term);
Term take_from_number(Gradient *g, IrRef ref);
void emit_backward(Gradient *g, Records records);

/* ---- rules.c ---- */

void reverse_statement(Gradient *g, const StatementRecord *record, IrRef value);

/* ---- adjoints.c ---- */

static inline bool has_adjoint(const Variable *variable) {
  return variable && (variable->buffer || variable->parts.count > 0);
}

Place whole_place(const Gradient *g, Variable *variable);
void adjoint_add(Gradient *g, Place place, View gradient); /* in the space of the place's use */
void adjoint_forget(Variable *variable);

/* Gives the adjoint of the elements that a statement writes, and sets it to 0 there. */
View adjoint_take(Gradient *g, Place place, const Space *space);

/* Adds up the adjoint in a buffer of its own, and returns that. */
IrRef adjoint_settle(Gradient *g, Variable *variable);

View view_of_number(Gradient *g, IrRef number, DType dtype); /* with no axes */

#endif
