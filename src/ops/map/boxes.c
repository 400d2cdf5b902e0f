/* Chooses the leaves that are transposed, the sides of their box, and its grids of threads. */
#include "ops/map/boxes.h"

#include "ops/map/box_words.h"
#include "runtime/launch/sizing.h"

#include <stdlib.h>
#include <string.h>

/* A box is sized for THREADS, but its grids may need up to MOST_THREADS. */
enum { THREADS = 256, MOST_THREADS = 512, LEAST_THREADS = 128, WARP = 32 };
enum { MAX_OPERANDS = BOX_LISTS - OPERAND_FACTORS, LEAST_ELEMENTS = 512 };

/* The limits on what one thread holds, over all its elements. */
enum { MOST_ITEMS = 16, HELD_BYTES = 64, HELD_REGISTERS = 40, MAX_UNROLLED_COST = 2048 };

/* A leaf is read well enough in the results' order if its runs have this many bytes. */
enum { GOOD_RUN_BYTES = 256, CACHED_SHARE = 8 };

static int64_t stride_in(const Access *access, int axis) {
  return llabs(access->axes[axis].stride);
}

/* Leaves out the axes that the access is broadcast along. */
static Order order_of(const Fusion *fusion, const Access *access) {
  Order order = {0};
  for (int axis = fusion->space.ndim; axis-- > 0;) {
    if (!stride_in(access, axis)) continue;
    int at = order.count++;
    for (; at > 0 && stride_in(access, order.axes[at - 1]) > stride_in(access, axis); at--)
      order.axes[at] = order.axes[at - 1];
    order.axes[at] = axis;
  }
  return order;
}

/* Returns the first axis at which a leaf's order departs from the results', or -1 if that costs
 * little. */
static int departure(const Fusion *fusion, const Place *place) {
  if (place->buffer == NO_BUFFER) return -1;
  Order order = order_of(fusion, &place->access);
  int64_t reach = 1, run = buffer_element_size(fusion, place->buffer);
  for (int i = 0; i < order.count; i++) reach *= fusion->space.extent[order.axes[i]];
  if (reach <= shape_size(&fusion->space) / CACHED_SHARE) return -1;
  for (int i = 0; i < order.count && run < GOOD_RUN_BYTES; i++) {
    for (int later = i + 1; later < order.count; later++)
      if (order.axes[later] > order.axes[i]) return order.axes[i];
    run *= fusion->space.extent[order.axes[i]];
  }
  return -1;
}

/* Returns the first axis that the box does not cover, or -1, and the length of the box's runs. */
static int open_axis(const Fusion *fusion, const Order *order, const uint32_t *sides,
                     int64_t *run) {
  *run = 1;
  for (int i = 0; i < order->count; i++) {
    int axis = order->axes[i];
    *run *= sides[axis];
    if (sides[axis] < fusion->space.extent[axis]) return axis;
  }
  return -1;
}

/* Lengthens a side to about `wanted`, within the capacity. The last box along an axis overlaps the
 * one before, so a side that would repeat much is shortened. Returns whether it grew. */
static bool lengthen(const Fusion *fusion, uint32_t *sides, int axis, int64_t wanted,
                     int64_t capacity) {
  int64_t extent = fusion->space.extent[axis], old = sides[axis];
  int64_t room = capacity / (volume_of(fusion, sides) / old);
  int64_t side = 2 * extent <= 3 * wanted && extent <= room ? extent : clamp(wanted, 1, room);
  if (side < extent && side > 32) side -= side % 32;
  int64_t boxes = divide_up(extent, side);
  if (boxes * side > extent + extent / 8) side = divide_up(extent, boxes);
  if (side > old) sides[axis] = (uint32_t)side;
  return side > old;
}

/* Keeps lengthening the shorter of the two kinds of run. */
static void choose_sides(const Fusion *fusion, const Order orders[2], uint32_t *sides,
                         int64_t capacity) {
  for (int axis = 0; axis < fusion->space.ndim; axis++) sides[axis] = 1;
  for (bool is_stuck[2] = {false, false}; !is_stuck[0] || !is_stuck[1];) {
    int64_t runs[2];
    int open[2] = {open_axis(fusion, &orders[0], sides, &runs[0]),
                   open_axis(fusion, &orders[1], sides, &runs[1])};
    int which = is_stuck[0] || (!is_stuck[1] && runs[1] <= runs[0]), axis = open[which];
    is_stuck[which] =
        axis < 0 || !lengthen(fusion, sides, axis, 2 * (int64_t)sides[axis], capacity);
  }
}

/* Keeps the axes that the box spans, and appends those that the order lacks. */
static Order within_box(const Order *order, const Order *all, const uint32_t *sides) {
  Order kept = {0};
  unsigned seen = 0;
  for (int i = 0; i < order->count + all->count; i++) {
    int axis = i < order->count ? order->axes[i] : all->axes[i - order->count];
    if (sides[axis] > 1 && !(seen >> axis & 1)) kept.axes[kept.count++] = axis;
    seen |= 1U << axis;
  }
  return kept;
}

/* Chooses the item axis that needs the fewest threads, among those that leave a warp the longest
 * runs. Returns false if each needs more than `most_threads`. */
static bool choose_grid(const Fusion *fusion, const uint32_t *sides, uint32_t items,
                        uint32_t most_threads, Grid *grid) {
  int64_t best = 0, run;
  for (Grid own = {grid->order, 0, {0}}; own.place < own.order.count; own.place++) {
    memcpy(own.sides, sides, sizeof own.sides);
    own.sides[item_axis(&own)] = (uint32_t)divide_up(sides[item_axis(&own)], items);
    open_axis(fusion, &own.order, own.sides, &run);
    int64_t threads = volume_of(fusion, own.sides);
    int64_t score = (clamp(run, 1, WARP) << 16) / clamp(threads, LEAST_THREADS, INT64_MAX);
    if (threads <= most_threads && score >= best) best = score, *grid = own;
  }
  return best > 0;
}

/* Spreads the grid over as many of the block's threads as it can use. Returns how many elements
 * each then has. */
static uint32_t fill_block(const Fusion *fusion, const uint32_t *sides, int64_t threads,
                           Grid *grid) {
  int axis = item_axis(grid);
  int64_t others = volume_of(fusion, grid->sides) / grid->sides[axis];
  grid->sides[axis] = (uint32_t)clamp(threads / others, 1, sides[axis]);
  return (uint32_t)divide_up(sides[axis], grid->sides[axis]);
}

static bool any_wraps(const Fusion *fusion) {
  VEC_EACH (place, fusion->places)
    for (int axis = 0; axis < fusion->space.ndim; axis++)
      if (place->access.axes[axis].jump) return true;
  return false;
}

/* Sets the most threads, the elements for each, and the tile's size. */
static void choose_block(const Fusion *fusion, ProgramFacts facts, uint64_t transposed,
                         MapPlan *plan) {
  uint32_t staged = 0, registers = 0;
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    uint32_t size = buffer_element_size(fusion, fusion->kernel.leaves.items[leaf]);
    staged += transposed >> leaf & 1 ? size : 0;
    registers += (size + 3) / 4;
  }
  uint32_t items = MOST_ITEMS, threads = THREADS, cost = facts.cost + 8 * fusion->places.count;
  while (items > 1 && ((items > 4 && items * staged > HELD_BYTES) ||
                       items * registers > HELD_REGISTERS || items * cost > MAX_UNROLLED_COST))
    items /= 2;
  uint32_t room = fusion->target->max_shared_bytes / (PADDING_SHARE + 1) * PADDING_SHARE;
  while (threads > fusion->target->max_block_threads || threads * items * staged > room)
    threads /= 2;
  plan->threads = (uint32_t)clamp(fusion->target->max_block_threads, 1, MOST_THREADS);
  plan->vector = items;
  plan->tile = threads * items;
}

/* Chooses the largest box, within the tile, that both grids can cover. Returns the block's size. */
static uint32_t choose_box(const Fusion *fusion, const Order orders[2], uint32_t *sides,
                           Grid grids[2], MapPlan *plan) {
  for (int64_t capacity = plan->tile, fitting = 0; fitting < 2; capacity /= 2) {
    choose_sides(fusion, orders, sides, capacity);
    fitting = 0;
    for (int order = READING; order <= WRITING; order++) {
      grids[order].order = within_box(&orders[order], &orders[WRITING], sides);
      fitting += choose_grid(fusion, sides, plan->vector, plan->threads, &grids[order]);
    }
  }
  int64_t threads = volume_of(fusion, grids[READING].sides);
  threads = clamp(volume_of(fusion, grids[WRITING].sides), threads, INT64_MAX);
  threads = clamp(divide_up(threads, WARP) * WARP, 1, plan->threads);
  for (int order = READING; order <= WRITING; order++)
    plan->box.items[order] = (uint8_t)fill_block(fusion, sides, threads, &grids[order]);
  return (uint32_t)threads;
}

bool plan_boxes(Fusion *fusion, ProgramFacts facts, MapPlan *plan, Dispatch *dispatch) {
  if (facts.loops || facts.writes_arrays || facts.has_locals || fusion->kernel.results.count == 0 ||
      fusion->places.count > MAX_OPERANDS || shape_size(&fusion->space) < LEAST_ELEMENTS ||
      any_wraps(fusion))
    return false;
  Tiling tiling = {0};
  Order orders[2] = {{0}, {0}}; /* of the first transposed leaf, and of the results */
  for (int leaf = 0, first = -1; leaf < (int)fusion->kernel.leaves.count; leaf++) {
    int axis = departure(fusion, &fusion->places.items[leaf]);
    if (axis < 0 || (first >= 0 && axis != first)) continue;
    if (first < 0) orders[0] = order_of(fusion, &fusion->places.items[leaf].access);
    first = axis;
    tiling.transposed |= UINT64_C(1) << leaf;
  }
  if (!tiling.transposed) return false;
  MapPlan own = *plan;
  choose_block(fusion, facts, tiling.transposed, &own);
  if (own.tile < LEAST_THREADS * own.vector) return false;
  *plan = own;
  for (int axis = fusion->space.ndim; axis-- > 0;) orders[1].axes[orders[1].count++] = axis;
  Grid grids[2];
  uint32_t threads = choose_box(fusion, orders, tiling.sides, grids, plan);
  uint64_t boxes = (uint64_t)walk_build(fusion, tiling);
  add_box_words(fusion, grids, &tiling, &plan->box);
  *dispatch =
      (Dispatch){"map tiles", print_map_boxes, .grid = {boxes, 1, 1}, .block = {threads, 1, 1}};
  return true;
}
