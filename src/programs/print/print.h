/* Prints a planned graph as one kernel. Every thread of the team runs the control flow and computes
 * the numbers, and the threads share the elements of each statement. */
#ifndef GPUFUNC_PROGRAMS_PRINT_PRINT_H
#define GPUFUNC_PROGRAMS_PRINT_PRINT_H

#include "programs/executable.h"

Text graph_source(const ArrayGraph *graph, const Program *outer, const Executable *executable);

/* The rest of this file is shared by the printers. */

typedef struct {
  Printer functions; /* what comes before the entry */
  Printer entry;
  Arena *arena;
  const ArrayGraph *graph;
  const Program *outer;
  const Executable *executable;
  VEC(const Program *) steps;
  VEC(const char *) states, ranges; /* the names of the former, and the code of the latter */
} GraphPrinter;

/* Within a statement's code, its values are the words w[0], w[1]... and its coordinates are c0,
 * c1... */
typedef struct {
  GraphPrinter *printer;
  Text *out;
  Statement *statement;
  RefList refs;
  const char *state;     /* a reduction's State: see device/state.inc */
  bool wraps_by_segment; /* a shift along the last axis adds the variable wrapN */
} StatementPrinter;

#define FORMAT(s, ...) arena_format((s)->printer->arena, __VA_ARGS__)

/* ---- element.c ---- */

StatementPrinter statement_printer(GraphPrinter *printer, Statement *statement);
const char *word_of(const GraphPrinter *printer, IrRef ref); /* the value, as an i64 */

/* The product of the extents of the axes from `first` up to `end`. */
const char *size_text(const StatementPrinter *s, int first, int end);

/* Declares the coordinates of those axes, for a row-major position. */
void print_coordinates_at(const StatementPrinter *s, int first, int end, const char *position);

void print_pointers(const StatementPrinter *s);

/* Computes an element, and sets `failed` if that fails. */
void print_element(const StatementPrinter *s);
const char *result_text(const StatementPrinter *s, uint32_t result);
const char *target_text(const StatementPrinter *s, uint32_t write);

/* The element of a reduction as a State. */
const char *lifted_text(const StatementPrinter *s);
const char *identity_text(const StatementPrinter *s);

/* Stores a reduction's result from `state`, or assigns it to the statement's value. */
void print_finish(const StatementPrinter *s, const char *state);

/* ---- blocks.c, tiles.c, loops.c ---- */

void print_tiles(const StatementPrinter *s);
void print_for_blocks(StatementPrinter *s);
void print_for_loops(StatementPrinter *s);

#endif
