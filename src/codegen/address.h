/* Describes a kernel's index space, and how to compute each operand's address at a position in it.
 *
 * In the printed code, `i` is the row-major position in the space and c0, c1... are its
 * coordinates. All have the type Index. */
#ifndef GPUFUNC_CODEGEN_ADDRESS_H
#define GPUFUNC_CODEGEN_ADDRESS_H

#include "codegen/kernel.h"

typedef enum {
  LAYOUT_FLAT,       /* the element is at offset i */
  LAYOUT_SCALAR,     /* every position has the same element */
  LAYOUT_ROW,        /* contiguous along the last axis */
  LAYOUT_COLUMN,     /* constant along the last axis */
  LAYOUT_STRIDED,    /* any strides */
  LAYOUT_TRANSPOSED, /* contiguous along the other axis of a tile, not the last */
} Layout;

/* How to find one operand. Its words, starting at `word`, are its offset and then a stride for each
 * axis in `moves`. An axis in `wraps`, as after a roll, has two more: from the coordinate `split`
 * onwards, `jump` is added to the address. A flat operand has only the offset. */
typedef struct {
  int32_t buffer; /* with NO_BUFFER, the operand's value is the offset itself */
  uint32_t word;
  uint16_t layout;
  uint8_t moves, wraps; /* bit sets of axes */
} Address;

/* The words of one axis. A position is divided by AXIS_DIVISOR to get a coordinate: it is the
 * extent, or the number of tiles. A GPU divides by means of the multiplier and the shift. */
enum { AXIS_EXTENT, AXIS_DIVISOR, AXIS_MULTIPLIER, AXIS_SHIFT, AXIS_WORDS };

/* An index space, with the address of each operand in it. */
typedef struct {
  int rank;               /* at least 1 */
  bool wide;              /* Index has 64 bits */
  uint32_t word;          /* the first word: the size, followed by AXIS_WORDS for each axis */
  VEC(Address) addresses; /* of the kernel's leaves, then of the schedule's own operands */
} Walk;

static inline uint32_t walk_axis_word(const Walk *walk, int axis, int which) {
  return walk->word + 1 + (uint32_t)(axis * AXIS_WORDS + which);
}

/* Whether consecutive elements of the last axis are contiguous in memory. */
static inline bool address_is_packed(const Walk *walk, const Address *address) {
  return address->buffer != NO_BUFFER &&
         (address->layout == LAYOUT_FLAT ||
          (address->layout == LAYOUT_ROW && !(address->wraps >> (walk->rank - 1) & 1)));
}

uint32_t address_stride_word(const Address *address, int axis); /* `split` and `jump` follow it */

/* print_index_type declares Index. Inside the entry function, print_walk_sizes declares `size` and
 * the extents n0, n1... */
void print_index_type(Printer *printer, const Walk *walk);
void print_walk_sizes(Printer *printer, const Walk *walk);

/* Declares the coordinates of `position`, a C expression. On a GPU, where division is slow, it
 * multiplies by reciprocals. */
void print_coordinates(Printer *printer, const Walk *walk, const char *position);

/* Like print_coordinates, for a position within the axes [first, end). The range may be empty. */
void print_some_coordinates(Printer *printer, const Walk *walk, int first, int end,
                            const char *position);

/* Prints the carries after the last coordinate has advanced: a coordinate that has reached its
 * extent returns to 0, and the one before it is incremented. */
void print_coordinate_carries(Printer *printer, const Walk *walk);

/* These return C expressions, allocated in the arena. address_place gives a pointer to the
 * operand's element (with NO_BUFFER, the offset). address_element gives the element, after adding
 * `along`, unless that is NULL, to the last coordinate. */
const char *address_place(Printer *printer, const Walk *walk, const Address *address);
const char *address_element(Printer *printer, const Walk *walk, const Address *address,
                            const char *along);

#endif
