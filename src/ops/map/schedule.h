/* The schedules that compute every element on its own, and store each result. */
#ifndef GPUFUNC_OPS_MAP_SCHEDULE_H
#define GPUFUNC_OPS_MAP_SCHEDULE_H

#include "codegen/address.h"

typedef struct {
  const Walk *walk;    /* its addresses are the leaves, and then one for each result */
  uint32_t threads;    /* in a block */
  uint32_t vector;     /* elements for each thread */
  uint32_t tile;       /* the side of a tile */
  int32_t tile_axis;   /* a tile spans this and the last axis */
  uint64_t is_elastic; /* `threads` is only the most that a block has; `vector` is 1 */
} MapPlan;

/* Without blocks: each row is a loop that the compiler can vectorise. */
SchedulePrinter print_map_loops;

/* The same within square tiles, into which the transposed leaves are first turned. */
SchedulePrinter print_map_tiled_loops;

/* Without blocks, for a kernel with one step that loops: see lanes.h. */
SchedulePrinter print_map_lanes;
const Step *map_step_for_lanes(const Kernel *kernel); /* NULL if the kernel does not suit */

/* A block takes threads * vector positions in a row. */
SchedulePrinter print_map_blocks;

/* The same for one step that has a single block and no results. */
SchedulePrinter print_map_lockstep;

/* A block takes a square tile, and turns the transposed leaves in shared memory. */
SchedulePrinter print_map_tiles;

/* x0, x1... for the leaves' addresses, and y0, y1... for the results'. */
static inline const char *map_operand_name(Printer *printer, const Kernel *kernel,
                                           uint32_t operand) {
  bool is_leaf = operand < kernel->leaves.count;
  return arena_format(printer->text.arena, is_leaf ? "x%u" : "y%u",
                      is_leaf ? operand : operand - kernel->leaves.count);
}

static inline DType map_operand_dtype(const Kernel *kernel, const Address *address) {
  return address->buffer == NO_BUFFER ? DTYPE_I64 : kernel->buffers.items[address->buffer];
}

#endif
