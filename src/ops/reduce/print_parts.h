/* What the printers of reductions, scans and fused rows have in common. */
#ifndef GPUFUNC_OPS_REDUCE_PRINT_PARTS_H
#define GPUFUNC_OPS_REDUCE_PRINT_PARTS_H

#include "ops/reduce/schedule.h"

/* Defines the types Value, Total, Result and State, and the functions of device/states.inc. */
void print_states(Text *out, const StateForm *form, bool holds_position);

/* Defines Cursor, which holds an element's coordinates; `locate`, which finds them from a line and
 * a position; and OPEN, which unpacks a Cursor into i, c0, c1... */
void print_cursor(Printer *printer, const Walk *walk, int outer_rank, bool by_columns);

/* Defines Leaves, which holds one element of each leaf, as x0, x1... */
void print_leaves_type(Text *out, const Kernel *kernel);

/* Defines IS_ALIGNED, which tests whether the first `count` addresses are aligned for wide
 * accesses. */
void print_alignment_test(Text *out, const Kernel *kernel, const Walk *walk, uint32_t count,
                          uint32_t vector);

/* Prints statements that load or store VECTOR consecutive elements of an operand, at the cursor
 * that OPEN has unpacked. `part` is the C expression for element `j` in registers. */
void print_vector_move(Printer *printer, const Kernel *kernel, const Walk *walk, uint32_t operand,
                       uint32_t vector, const char *part);

#endif
