/* Turns a fusion's places into the addresses and words by which a kernel finds them. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_WALK_H
#define GPUFUNC_RUNTIME_LAUNCH_WALK_H

#include "runtime/launch/fusion.h"

/* Orders the axes so that this place moves through memory in order. */
void walk_follow(Fusion *fusion, uint32_t place);

/* Drops the axes of extent 1, and joins neighbours that every place steps through evenly. At least
 * one axis is left. */
void walk_merge_axes(Fusion *fusion);

/* How to cut the last axis and one other into squares. A side of 0 is no tiling. */
typedef struct {
  uint32_t side;
  int axis;
  uint64_t transposed; /* a bit for each of the first 64 leaves that goes through shared memory */
} Tiling;

/* Fills fusion->walk, with an address for each place, and adds its words and its key. Returns how
 * many positions, or tiles, the coordinates range over. */
int64_t walk_build(Fusion *fusion, Tiling tiling);

#endif
