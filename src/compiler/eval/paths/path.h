/* Paths through the function: forking them, and merging them at joins and at loop headers. */
#ifndef GPUFUNC_COMPILER_EVAL_PATHS_PATH_H
#define GPUFUNC_COMPILER_EVAL_PATHS_PATH_H

#include "compiler/eval/evaluator.h"

typedef struct {
  State state;
  uint32_t block;
  bool alive;
} Path;

/* A scope covers the objects made since some point, which are called young. A merge may rename only
 * those, so a Value that was obtained before that point stays valid. */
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
  /* Captured cells whose flags have always been equal, or opposite, share one parameter. They have
   * the same `group`: see header.c. */
  uint64_t group;
  uint32_t grouped_cases; /* form.count when it was grouped; 0 if it has no group */
  bool is_negated;
} HeaderCell;

/* The target of back edges: a loop's top, or a subroutine's entry or exit. Its cells' forms are
 * widened on each pass, until they cover every path that jumps to it. */
typedef struct {
  VEC(HeaderCell) cells;
  HashIndex index;
  Scope scope;
  State state;
  uint32_t block;
  bool grew;
  bool gained_identity; /* it gained a table, closure or string, so it may never converge */
} Header;

/* ---- path.c ---- */

/* A condition without its negations. A constant has the root 0, which is false. */
typedef struct {
  IrRef root;
  bool is_negated;
} Flag;

Flag flag_of(const Evaluator *ev, IrRef condition);
IrRef decide(Evaluator *ev, IrRef condition); /* a constant, if the path's facts imply one */
bool is_true(const Evaluator *ev, IrRef ref);
bool is_false(const Evaluator *ev, IrRef ref);

/* Continues on the path where `condition` holds, and returns the other path. Either may be dead. */
Path path_fork(Evaluator *ev, IrRef condition);
/* path_leave suspends the current path and returns it. No path is current until path_resume. */
Path path_leave(Evaluator *ev);
void path_resume(Evaluator *ev, Path path);
/* Resumes `path` in a new block. Any code from an earlier try at that point becomes unreachable. */
void path_branch_off(Evaluator *ev, Path *path);

/* A Join collects paths, each with a list of results. join_finish merges them into the current
 * path. */
Scope scope_here(Evaluator *ev);
Join join_here(Evaluator *ev);
void join_add(Evaluator *ev, Join *join, Values results); /* the current path ends there */
void join_add_one(Evaluator *ev, Join *join, Value result);
Values join_finish(Evaluator *ev, Join *join);
Value join_finish_one(Evaluator *ev, Join *join);

/* These keep a list of values in stack cells while paths merge: first its count, and then `room`
 * items. */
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
Cases cases_of_constants(Evaluator *ev, Value value);         /* also splits bools and picks */
Cases cases_by_kind(Evaluator *ev, Value value, Kinds kinds); /* those kinds, and the rest */
Cases cases_of_integer(Evaluator *ev, IrRef integer, int64_t low, int64_t high);
bool cases_next(Evaluator *ev, Cases *cases, Value *value);

/* ---- merge.c ---- */

void merge_paths(Evaluator *ev, const Scope *scope, Path other); /* into the current path */
/* Whether the cell's owner exists in `state`. */
bool cell_exists(const Evaluator *ev, const State *state, uint32_t cell);
Ids cells_that_differ(Evaluator *ev, const State *a, const State *b);

/* ---- header.c ---- */

/* Each pass calls header_open to make the block and its parameters, header_jump from every path
 * that leads to it, and header_enter to continue from it. Passes repeat until `grew` stays
 * false. */
void header_vary(Evaluator *ev, Header *header, uint32_t cell); /* marks a number cell as varying */
void header_widen(Evaluator *ev, Header *header); /* widens the existing cells' forms */
void header_open(Evaluator *ev, Header *header, State base);
void header_meet(Evaluator *ev, Header *header); /* adds the cells that differ, and widens */
void header_jump(Evaluator *ev, Header *header); /* the jump is invalid if the header grew */
void header_enter(Evaluator *ev, const Header *header);

/* ---- align.c ---- */

bool is_young(const Evaluator *ev, const Scope *scope, uint32_t object);
bool refers_to_young(Evaluator *ev, const Scope *scope, Value value);

/* Kills the scope's unreachable objects on the current path. If `model` is not NULL, renames the
 * rest to match the objects in the same places in `model`. Returns the objects that are still
 * reachable. */
Ids align_objects(Evaluator *ev, const Scope *scope, const State *model);

/* Clones `objects` from state `from`, and copies `cells` to the current path with the clones in
 * place of the originals. */
void clone_objects(Evaluator *ev, const State *from, Ids objects, Ids cells, bool are_copies);

#endif
