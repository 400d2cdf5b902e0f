/* Paths through the function: forking them, and merging them at joins and at headers. */
#ifndef GPUFUNC_COMPILER_EVAL_PATHS_PATH_H
#define GPUFUNC_COMPILER_EVAL_PATHS_PATH_H

#include "compiler/eval/evaluator.h"

typedef struct {
  State state;
  uint32_t block;
  bool alive;
} Path;

/* The objects made since some point. A merge may rename these, and no others, so values that were
 * in hand before that point stay right. */
typedef struct {
  uint32_t first_object;
  State base;
} Scope;

typedef struct {
  Path path;
  Values results;
} Edge;

typedef struct {
  Scope scope;
  VEC(Edge) edges;
} Join;

typedef struct {
  uint32_t cell;
  Form form;
  /* Captured cells whose flags have always gone together share one parameter: see header.c. */
  uint64_t group;
  uint32_t grouped_cases; /* how many the form had then; 0 for no bond */
  bool is_negated;
} HeaderCell;

/* A block that paths come back to. It grows, pass by pass, until it can stand for all of them. */
typedef struct {
  VEC(HeaderCell) cells;
  HashIndex index;
  Scope scope;
  State state;
  uint32_t block;
  bool grew;
  bool gained_identity; /* it grew by a table, closure or string, which could go on for ever */
} Header;

/* ---- path.c ---- */

/* A condition without its negations. A constant has the root 0, which is false. */
typedef struct {
  IrRef root;
  bool is_negated;
} Flag;

Flag flag_of(const Evaluator *ev, IrRef condition);
IrRef decide(Evaluator *ev, IrRef condition); /* a constant, if the path or the plan settles it */
bool is_true(const Evaluator *ev, IrRef ref);
bool is_false(const Evaluator *ev, IrRef ref);

/* Goes on where the condition holds, and returns the path where it does not. Either may be dead. */
Path path_fork(Evaluator *ev, IrRef condition);
Path path_leave(Evaluator *ev);
void path_resume(Evaluator *ev, Path path);
void path_branch_off(Evaluator *ev, Path *path); /* resumes it, cutting off any earlier try */

Scope scope_here(Evaluator *ev);
Join join_here(Evaluator *ev);
void join_add(Evaluator *ev, Join *join, Values results); /* the current path ends there */
void join_add_one(Evaluator *ev, Join *join, Value result);
Values join_finish(Evaluator *ev, Join *join);
Value join_finish_one(Evaluator *ev, Join *join);

/* Values wait on the stack while paths merge: their count, and then `room` of them. */
void values_park(Evaluator *ev, uint32_t position, Values values, int room);
Values values_unpark(Evaluator *ev, uint32_t position, int least, int room);

/* Takes a value apart, one path for each case:
 *
 *   Cases cases = cases_of(ev, value);
 *   while (cases_next(ev, &cases, &value)) join_add_one(ev, &cases.join, ...);
 *   return join_finish_one(ev, &cases.join); */
typedef struct {
  Join join;
  Alternatives list;
  uint32_t next;
  Path rest;
} Cases;

Cases cases_of(Evaluator *ev, Value value);                   /* the alternatives of a union */
Cases cases_of_constants(Evaluator *ev, Value value);         /* and of bools and picks */
Cases cases_by_kind(Evaluator *ev, Value value, Kinds kinds); /* those kinds, and the rest */
Cases cases_of_integer(Evaluator *ev, IrRef integer, int64_t low, int64_t high);
bool cases_next(Evaluator *ev, Cases *cases, Value *value);

/* ---- merge.c ---- */

void merge_paths(Evaluator *ev, const Scope *scope, Path other); /* into the current path */
bool cell_exists(const Evaluator *ev, const State *state, uint32_t cell); /* as its owner does */
Ids cells_that_differ(Evaluator *ev, const State *a, const State *b);

/* ---- header.c ---- */

void header_vary(Evaluator *ev, Header *header, uint32_t cell); /* which holds a number */
void header_widen(Evaluator *ev, Header *header); /* to cover the current path in its cells */
void header_open(Evaluator *ev, Header *header, State base);
void header_meet(Evaluator *ev, Header *header); /* to cover all of the current path */
void header_jump(Evaluator *ev, Header *header); /* meaningless if the header grew */
void header_enter(Evaluator *ev, const Header *header);

/* ---- align.c ---- */

bool is_young(const Evaluator *ev, const Scope *scope, uint32_t object);
bool refers_to_young(Evaluator *ev, const Scope *scope, Value value);

/* Kills the scope's unreachable objects on the current path, and renames the others after those in
 * the same places of `model`, if there is one. Returns the living. */
Ids align_objects(Evaluator *ev, const Scope *scope, const State *model);

/* Makes a new object for each in `objects` of state `from`, and copies `cells` to the current path
 * with the new in place of the old. */
void clone_objects(Evaluator *ev, const State *from, Ids objects, Ids cells, bool are_copies);

#endif
