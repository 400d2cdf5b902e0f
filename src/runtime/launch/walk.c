/* Simplifies a fusion's index space, and classifies the layout of each operand. */
#include "runtime/launch/walk.h"

#include "runtime/launch/sizing.h"

#include <stdlib.h>

/* The limit for a 32-bit Index leaves room for the last block's threads that are out of range. */
#define NARROW_LIMIT (INT32_MAX - (1 << 16))

static void swap_axes(Fusion *fusion, int a, int b) {
  int64_t extent = fusion->space.extent[a];
  fusion->space.extent[a] = fusion->space.extent[b];
  fusion->space.extent[b] = extent;
  VEC_EACH (place, fusion->places) {
    AccessAxis along = place->access.axes[a];
    place->access.axes[a] = place->access.axes[b];
    place->access.axes[b] = along;
  }
}

void walk_follow(Fusion *fusion, uint32_t place) {
  const AccessAxis *axes = fusion->places.items[place].access.axes;
  for (int next = 1; next < fusion->space.ndim; next++)
    for (int at = next; at > 0 && llabs(axes[at - 1].stride) < llabs(axes[at].stride); at--)
      swap_axes(fusion, at - 1, at);
}

void walk_put_last(Fusion *fusion, int axis) {
  for (; axis + 1 < fusion->space.ndim; axis++) swap_axes(fusion, axis, axis + 1);
}

static bool can_join(const Fusion *fusion, int outer, int inner) {
  VEC_EACH (place, fusion->places) {
    const AccessAxis *axes = place->access.axes;
    if (axes[outer].jump || axes[inner].jump ||
        axes[outer].stride != axes[inner].stride * fusion->space.extent[inner])
      return false;
  }
  return true;
}

void walk_merge_axes(Fusion *fusion) {
  Shape *space = &fusion->space;
  int rank = 0;
  for (int axis = 0; axis < space->ndim; axis++) {
    int64_t extent = space->extent[axis];
    if (extent == 1) continue;
    if (rank > 0 && can_join(fusion, rank - 1, axis)) extent *= space->extent[--rank];
    VEC_EACH (place, fusion->places) place->access.axes[rank] = place->access.axes[axis];
    space->extent[rank++] = extent;
  }
  space->ndim = rank;
  if (rank > 0) return;
  *space = (Shape){1, {1}};
  VEC_EACH (place, fusion->places) place->access.axes[0] = (AccessAxis){.stride = 1};
}

/* Adds the words for division by multiplication: n / divisor is (the high half of n * multiplier,
 * plus n) >> shift, for every n that Index holds. */
static void add_divisor(Fusion *fusion, int64_t divisor, bool is_used, bool wide) {
  int shift = bits_for(divisor);
  __uint128_t excess = (UINT64_C(1) << shift) - (uint64_t)divisor;
  fusion_add_word(fusion, divisor);
  fusion_add_word(fusion,
                  is_used ? (int64_t)((excess << (wide ? 64 : 32)) / (uint64_t)divisor + 1) : 0);
  fusion_add_word(fusion, shift);
}

/* A single axis needs no division, so a 64-bit Index is almost free there, and one kernel then
 * serves every length. */
static bool needs_wide_index(const Fusion *fusion) {
  const Shape *space = &fusion->space;
  if (!fusion->target->has_blocks || space->ndim == 1 || shape_size(space) > NARROW_LIMIT)
    return true;
  VEC_EACH (place, fusion->places) {
    int64_t reach = 0;
    for (int axis = 0; axis < space->ndim; axis++) {
      const AccessAxis *along = &place->access.axes[axis];
      reach += llabs(along->stride) * space->extent[axis] + llabs(along->jump);
    }
    if (reach > NARROW_LIMIT) return true;
  }
  return false;
}

static Address add_address(Fusion *fusion, const Place *place, bool may_be_flat) {
  Address address = {.buffer = place->buffer,
                     .word = fusion_add_word(fusion, place->access.offset),
                     .layout = LAYOUT_FLAT};
  if (may_be_flat && access_is_row_major(&place->access, &fusion->space)) return address;
  for (int axis = 0; axis < fusion->space.ndim; axis++) {
    const AccessAxis *along = &place->access.axes[axis];
    if (!along->stride && !along->jump) continue;
    address.moves |= (uint8_t)(1U << axis);
    fusion_add_word(fusion, along->stride);
    if (!along->jump) continue;
    address.wraps |= (uint8_t)(1U << axis);
    fusion_add_word(fusion, along->split);
    fusion_add_word(fusion, along->jump);
  }
  int last = fusion->space.ndim - 1;
  if (!(address.moves >> last & 1))
    address.layout = address.moves ? LAYOUT_COLUMN : LAYOUT_SCALAR;
  else
    address.layout = place->access.axes[last].stride == 1 ? LAYOUT_ROW : LAYOUT_STRIDED;
  return address;
}

int64_t walk_build(Fusion *fusion, Tiling tiling) {
  Walk *walk = &fusion->walk;
  const Shape *space = &fusion->space;
  int64_t count = 1;
  walk->rank = space->ndim;
  walk->wide = needs_wide_index(fusion);
  walk->word = fusion_add_word(fusion, shape_size(space));
  for (int axis = 0; axis < walk->rank; axis++) {
    int64_t extent = space->extent[axis];
    int64_t divisor = tiling.sides[axis] ? divide_up(extent, tiling.sides[axis]) : extent;
    fusion_add_word(fusion, extent);
    add_divisor(fusion, divisor, axis > 0 && fusion->target->has_blocks, walk->wide);
    count *= divisor;
  }
  fusion_add_key(fusion, (uint64_t)walk->word << 32 | (uint64_t)walk->rank << 1 | walk->wide);
  walk->addresses.count = 0;
  for (uint32_t i = 0; i < fusion->places.count; i++) {
    Address address = add_address(fusion, &fusion->places.items[i], !tiling.transposed);
    if (i < 64 && tiling.transposed >> i & 1) address.layout = LAYOUT_TRANSPOSED;
    VEC_PUSH(fusion->arena, walk->addresses, address);
    fusion_add_key(fusion, (uint64_t)(uint32_t)address.buffer << 32 |
                               (uint64_t)address.layout << 16 | (uint64_t)address.moves << 8 |
                               address.wraps);
  }
  return count;
}
