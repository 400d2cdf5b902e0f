/* What the printers of reductions, scans and fused rows have in common. */
#ifndef GPUFUNC_OPS_REDUCE_PRINT_PARTS_H
#define GPUFUNC_OPS_REDUCE_PRINT_PARTS_H

#include "ops/reduce/schedule.h"

void print_file(Text *out, const char *text);

/* Defines a macro, in place of any that has the name. */
void print_macro(Text *out, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);

/* SCOPE and IN_SCOPE, by which every function of a schedule takes all that the entry has, and
 * SMALLER and LARGER. */
void print_scope(Text *out, const Kernel *kernel);

/* The types Value, Total, Result and State, and the functions of reductions/states.inc. */
void print_states(Text *out, const StateForm *form, bool holds_position);

/* A Cursor holds the coordinates of a position in a line, and `locate` finds them. */
void print_cursor(Printer *printer, const Walk *walk, int outer_rank, bool by_columns);

/* Leaves holds one element of each leaf, as x0, x1... */
void print_leaves_type(Text *out, const Kernel *kernel);

/* IS_ALIGNED, which tells whether the first `count` addresses start where wide accesses can. */
void print_alignment_test(Text *out, const Kernel *kernel, const Walk *walk, uint32_t count,
                          uint32_t vector);

/* Statements that read or write `part`, an expression of `j`, for the VECTOR neighbours that are
 * at the open cursor. */
void print_vector_move(Printer *printer, const Kernel *kernel, const Walk *walk, uint32_t operand,
                       uint32_t vector, const char *part);

#endif
