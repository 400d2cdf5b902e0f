/* How a kernel walks an index space, and finds each operand's element on the way.
 *
 * In the printed code `i` is the row-major position in the space, c0, c1... are the coordinates,
 * and all are of the type Index. */
#ifndef GPUFUNC_CODEGEN_ADDRESS_H
#define GPUFUNC_CODEGEN_ADDRESS_H

#include "codegen/kernel.h"

typedef enum {
  LAYOUT_FLAT,       /* at position i */
  LAYOUT_SCALAR,     /* one element for all */
  LAYOUT_ROW,        /* contiguous along the last axis */
  LAYOUT_COLUMN,     /* constant along the last axis */
  LAYOUT_STRIDED,    /* anything */
  LAYOUT_TRANSPOSED, /* contiguous along the axis that a tiled schedule reads */
} Layout;

/* Its words are the offset, then for each axis that it moves on the stride and, if the axis wraps,
 * the split and the jump. A flat one has only the offset. */
typedef struct {
  int32_t buffer; /* or NO_BUFFER, to get the offset itself */
  uint32_t word;
  uint16_t layout;
  uint8_t moves, wraps; /* a bit for each axis */
} Address;

/* The words of an axis. The divisor splits a position: it is the extent, or a count of tiles. */
enum { AXIS_EXTENT, AXIS_DIVISOR, AXIS_MULTIPLIER, AXIS_SHIFT, AXIS_WORDS };

typedef struct {
  int rank;               /* at least 1 */
  bool wide;              /* Index has 64 bits */
  uint32_t word;          /* the size, then AXIS_WORDS for each axis */
  VEC(Address) addresses; /* the kernel's leaves, then whatever the schedule added */
} Walk;

static inline uint32_t walk_axis_word(const Walk *walk, int axis, int which) {
  return walk->word + 1 + (uint32_t)(axis * AXIS_WORDS + which);
}

/* Whether neighbours along the last axis are neighbours in memory. */
static inline bool address_is_packed(const Walk *walk, const Address *address) {
  return address->buffer != NO_BUFFER &&
         (address->layout == LAYOUT_FLAT ||
          (address->layout == LAYOUT_ROW && !(address->wraps >> (walk->rank - 1) & 1)));
}

uint32_t address_stride_word(const Address *address, int axis); /* the split and jump follow it */

/* Declares Index. Inside the entry, print_walk_sizes then declares `size` and n0, n1... */
void print_index_type(Printer *printer, const Walk *walk);
void print_walk_sizes(Printer *printer, const Walk *walk);

/* Declares the coordinates of `position`. With blocks it multiplies instead of dividing. */
void print_coordinates(Printer *printer, const Walk *walk, const char *position);

/* The same for a position among the axes from `first` to before `end`, which may be none. */
void print_some_coordinates(Printer *printer, const Walk *walk, int first, int end,
                            const char *position);

/* Moves on to the next row, if the last coordinate has reached the end of its own. */
void print_coordinate_carries(Printer *printer, const Walk *walk);

/* These give expressions, in the arena: the operand's place (a pointer, or without a buffer the
 * offset), and its element. Only the latter has `along` added to the last coordinate. */
const char *address_place(Printer *printer, const Walk *walk, const Address *address);
const char *address_element(Printer *printer, const Walk *walk, const Address *address,
                            const char *along);

#endif
