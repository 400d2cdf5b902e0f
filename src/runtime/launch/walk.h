/* Turns a fusion's places into the addresses and words by which a kernel finds them. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_WALK_H
#define GPUFUNC_RUNTIME_LAUNCH_WALK_H

#include "runtime/launch/fusion.h"

/* Sorts the axes by decreasing stride in this place, so that its memory is accessed in order. */
void walk_follow(Fusion *fusion, uint32_t place);

/* Drops the axes of extent 1, and merges adjacent axes that act as a single axis in every place. At
 * least one axis is left. */
void walk_merge_axes(Fusion *fusion);

/* Makes `axis` the last, and keeps the order of the others. */
void walk_put_last(Fusion *fusion, int axis);

/* Divides the index space into tiles, unless no leaf is transposed. A side of 0 counts as 1. */
typedef struct {
  uint64_t transposed; /* a bit for each of the first 64 leaves: it is transposed through a tile */
  uint32_t sides[MAX_DIMENSIONS];
} Tiling;

/* Fills fusion->walk with an address for each place, and adds its words and its part of the key.
 * Returns the number of positions or, with tiling, of tiles. */
int64_t walk_build(Fusion *fusion, Tiling tiling);

#endif
