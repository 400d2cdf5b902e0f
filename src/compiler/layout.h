/* The words that describe an array's layout to a kernel. */
#ifndef GPUFUNC_COMPILER_LAYOUT_H
#define GPUFUNC_COMPILER_LAYOUT_H

/* An array's layout is its extents and then its strides. For a rank's part of a field, the extents
 * are the whole field's, and these words follow for each spatial axis. */
typedef enum {
  PART_ORIGIN, /* this and the two ranges start after so many of the whole field's cells */
  PART_READABLE,
  PART_READABLE_COUNT,
  PART_OWNED, /* the rank's interior, and the outer ghosts at its ends */
  PART_OWNED_COUNT,
  PART_GHOST, /* the depth of the ghost layers */
  PART_WORD_COUNT,
} PartWord;

enum { MAX_GRID_AXES = 3, CUT_PART = -1 /* a view of a part that cuts its spatial axes */ };

static inline int layout_size(int ndim, int spatial) {
  return 2 * ndim + (spatial > 0 ? spatial * PART_WORD_COUNT : 0);
}

#endif
