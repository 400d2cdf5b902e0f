/* A window is the set of input elements, or cells, that a patch of results needs. The boundary rule
 * applies to each axis separately, so it is computed once for each row and column, not for each
 * tap.
 *
 * In the printed code the patch starts at origin0, origin1..., and `source` is the input array. */
#ifndef GPUFUNC_OPS_STENCIL_WINDOW_H
#define GPUFUNC_OPS_STENCIL_WINDOW_H

#include "ops/stencil/schedule.h"

typedef struct {
  int32_t at[MAX_STENCIL_RANK]; /* offsets from the patch's origin */
} Cell;

typedef struct {
  Printer *printer;
  const Kernel *kernel;
  const StencilPlan *plan;
  int last;         /* the last axis */
  const char *type; /* of an element */
  VEC(Cell) cells;
  VEC(int32_t) offsets[MAX_STENCIL_RANK]; /* the cells' distinct offsets along each axis */
  Cell lowest, highest;
} Window;

/* Prints everything that precedes the schedule's own code, up to the start of the entry's body. */
void print_stencil_start(Printer *printer, const Kernel *kernel, const StencilPlan *plan);

Window window_of(Printer *printer, const Kernel *kernel, const StencilPlan *plan, uint32_t rows,
                 uint32_t columns);

/* Returns the number of the cell that a tap reads for the result at (row, column) of the patch. */
uint32_t window_cell(Window *window, const Tap *tap, uint32_t row, uint32_t column);

/* Declares the cells' coordinates along an axis, with the boundary rule applied. */
void print_window_axis(const Window *window, int axis);

/* These return C expressions: a pointer to the start of a cell's row; the cell's element; and
 * `value`, replaced by the fill of the last axis, among the first `axes`, along which the cell is
 * outside the array. */
const char *window_row(const Window *window, Cell cell);
const char *window_element(const Window *window, Cell cell);
const char *window_or_fill(const Window *window, Cell cell, int axes, const char *value);

/* Returns a C suffix that multiplies by the last axis's stride, or "" if the stride is 1. */
const char *window_step(const Window *window);

/* Declares `i`, from the coordinates. */
void print_position(Printer *printer, int rank);

static inline uint32_t stencil_tap_leaf(const StencilPlan *plan, uint32_t tap) {
  return tap ? plan->neighbours + tap - 1 : plan->centre;
}

#endif
