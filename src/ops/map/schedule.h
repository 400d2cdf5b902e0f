/* The schedules of a map, which compute every element independently and store each result. */
#ifndef GPUFUNC_OPS_MAP_SCHEDULE_H
#define GPUFUNC_OPS_MAP_SCHEDULE_H

#include "codegen/address.h"

enum { BOX_LISTS = 16, LINE_BYTES = 64 };

/* See boxes.h. `spanned` and `cut` are bit sets of the space's axes. */
typedef struct {
  uint32_t word;
  uint16_t spanned;          /* the box is longer than 1 along them */
  uint16_t cut;              /* it is, and there are several boxes along them */
  uint8_t item_places[2];    /* of the item axis, in each order */
  uint8_t items[2];          /* for each thread, likewise */
  uint16_t terms[BOX_LISTS]; /* for each list of factors, a bit for each that is not 0 */
} BoxForm;

typedef struct {
  const Walk *walk;    /* its addresses are the leaves, and then one for each result */
  uint32_t threads;    /* in a block */
  uint32_t vector;     /* elements for each thread */
  uint32_t tile;       /* the side of a tile on the CPU, and its most elements on a GPU */
  int32_t tile_axis;   /* a tile spans this and the last axis */
  uint32_t is_elastic; /* `threads` is only an upper bound, and `vector` is 1 */
  uint32_t copies;     /* for a plain `take`, vectors for each thread; otherwise 0 */
  uint32_t straddles;  /* a vector may span two rows but no more, and no operand wraps along them */
  BoxForm box;
} MapPlan;

/* For CPUs: each row is a loop that the compiler can vectorise. */
SchedulePrinter print_map_loops;

/* For CPUs: the same loops within square tiles, into which transposed leaves are first copied. */
SchedulePrinter print_map_tiled_loops;

/* For CPUs, when one step has loops; see codegen/cpu/lanes.h. */
SchedulePrinter print_map_lanes;
const Step *map_step_for_lanes(const Kernel *kernel); /* NULL if the kernel does not suit */

/* For GPUs: each block computes threads * vector consecutive positions, or one position of a
 * cooperative kernel. */
SchedulePrinter print_map_blocks;

/* For GPUs, when the only step has no branches and no results, and writes arrays itself. */
SchedulePrinter print_map_lockstep;

/* For GPUs, when the only step is a `take`. A thread copies several vectors. */
SchedulePrinter print_map_gather;

/* For a plain `take`. The first declares `source` and its sizes. The second declares whether the
 * index `is_inside` them, and the element's `offset`, from the values of the first two wires. */
void print_take_source(Printer *printer, const Kernel *kernel);
void print_take_offset(Printer *printer, const Kernel *kernel, const char *index,
                       const char *others);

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
