/* Turns a graph with a statement for each operation into the plan of one kernel. */
#ifndef GPUFUNC_PROGRAMS_PLAN_PLAN_H
#define GPUFUNC_PROGRAMS_PLAN_PLAN_H

#include "programs/executable.h"

/* `outer` holds the graph's IR. Fills in the executable, apart from its source. Returns NULL, or
 * what makes it better to run the function plainly. */
const char *graph_plan(ArrayGraph *graph, const Program *outer, Executable *executable);

/* The rest of this file is for the passes, in the order in which they run. */

/* ---- dead.c ---- */

/* Removes the values and statements that nothing needs, and lists the others in `order`. */
void remove_dead(ArrayGraph *graph);

/* ---- alias.c ---- */

bool find_pointers(ArrayGraph *graph); /* fails if there are too many sites */

/* Whether two addresses that are both in use at some point may be in the same array. */
bool may_alias(const ArrayGraph *graph, IrRef a, IrRef b);

typedef struct {
  const Use *use;
  const Space *space;
} Region;

/* These take two regions that may be in one buffer. In lockstep, two regions share an element only
 * at the same row-major position. */
bool may_overlap(const ArrayGraph *graph, Region a, Region b);
bool are_in_lockstep(const ArrayGraph *graph, Region a, Region b);

/* Whether the regions have the same elements in the same order, if they start at one place. */
bool have_same_walk(Region a, Region b);

/* ---- axes.c ---- */

void merge_axes(Statement *statement);
void order_axes(Statement *statement); /* and merges them */

/* ---- uses.c ---- */

uint32_t *count_uses(const ArrayGraph *graph, bool includes_reads); /* of each address, by value */
bool same_use(const Use *a, const Use *b);
void replace_read(Statement *statement, uint32_t read, Wire by); /* the last read takes its place */
void share_reads(Statement *statement);

/* ---- fuse.c, hazards.c, merge.c ---- */

void fuse(ArrayGraph *graph);
bool remove_hazards(ArrayGraph *graph); /* fails if some write's result would depend on the order */
void merge_maps(ArrayGraph *graph);

/* ---- slots.c, team.c, barriers.c ---- */

bool assign_slots(ArrayGraph *graph);   /* fails if there are too many */
bool choose_team(ArrayGraph *graph);    /* fails if launches from the host would be faster */
bool place_barriers(ArrayGraph *graph); /* returns whether the whole team has to meet */
int64_t statement_bytes(const Statement *statement); /* that it moves to and from memory */

#endif
