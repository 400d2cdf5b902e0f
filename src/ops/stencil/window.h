/* The elements of a stencil's array that a patch of results needs, and where the boundary puts
 * them. The boundary acts on each axis alone, so it costs by the row and column, not by the tap.
 *
 * In the printed code the patch starts at origin0, origin1..., and `source` is the array. */
#ifndef GPUFUNC_OPS_STENCIL_WINDOW_H
#define GPUFUNC_OPS_STENCIL_WINDOW_H

#include "ops/stencil/schedule.h"

typedef struct {
  int32_t at[MAX_STENCIL_RANK]; /* from the origin */
} Cell;

typedef struct {
  Printer *printer;
  const Kernel *kernel;
  const StencilPlan *plan;
  int last;         /* axis */
  const char *type; /* of an element */
  VEC(Cell) cells;
  VEC(int32_t) offsets[MAX_STENCIL_RANK]; /* those that the cells have */
  Cell lowest, highest;
} Window;

/* Prints all that comes before the schedule's own code, into the entry. */
void print_stencil_start(Printer *printer, const Kernel *kernel, const StencilPlan *plan);

Window window_of(Printer *printer, const Kernel *kernel, const StencilPlan *plan, uint32_t rows,
                 uint32_t columns);

/* The number of the cell that a tap reads, for the result at this place in the patch. */
uint32_t window_cell(Window *window, const Tap *tap, uint32_t row, uint32_t column);

/* Declares where the cells are along an axis. */
void print_window_axis(const Window *window, int axis);

/* Expressions for the start of a cell's row; for the cell's element; and for an element read as
 * `value`, or else the fill if the cell is outside along one of the first `axes`. */
const char *window_row(const Window *window, Cell cell);
const char *window_element(const Window *window, Cell cell);
const char *window_or_fill(const Window *window, Cell cell, int axes, const char *value);

/* The stride of the last axis, as a factor to append: it may be empty. */
const char *window_step(const Window *window);

/* Declares `i`, from the coordinates. */
void print_position(Printer *printer, int rank);

static inline uint32_t stencil_tap_leaf(const StencilPlan *plan, uint32_t tap) {
  return tap ? plan->neighbours + tap - 1 : plan->centre;
}

#endif
