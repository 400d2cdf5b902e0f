/* Lays out a box's tile, and works out the factors by which threads find their elements. */
#include "ops/map/box_words.h"

#include "runtime/launch/sizing.h"

enum { BANK_BYTES = 4 };

static void add_reciprocal(Fusion *fusion, int64_t number) {
  fusion_add_word(fusion, divide_up(INT64_C(1) << 31, number));
}

/* Returns a bit for each factor that is not 0. */
static uint16_t add_factors(Fusion *fusion, const Grid *grid, const Access *access) {
  unsigned terms = 0;
  for (int64_t i = 0, carried = 0; i < grid->order.count; i++) {
    int64_t stride = access->axes[grid->order.axes[i]].stride;
    fusion_add_word(fusion, stride - carried);
    terms |= (unsigned)(stride != carried) << i;
    carried = stride * grid->sides[grid->order.axes[i]];
  }
  int64_t step = access->axes[item_axis(grid)].stride * grid->sides[item_axis(grid)];
  fusion_add_word(fusion, step);
  return (uint16_t)(terms | (unsigned)(step != 0) << grid->order.count);
}

/* The tile is in the results' order. The stride that the leaves run along is an odd multiple of the
 * run that both orders share, or of a bank, which avoids bank conflicts. */
static Access lay_out_tile(const Grid grids[2], const uint32_t *sides, int64_t per_bank) {
  const Order *reading = &grids[READING].order, *writing = &grids[WRITING].order;
  Access tile = {0};
  int64_t stride = 1, common = 1;
  int shared = 0;
  for (; shared < reading->count && reading->axes[shared] == writing->axes[shared]; shared++)
    common *= sides[reading->axes[shared]];
  common = divide_up(common, per_bank) * per_bank;
  for (int i = 0; i < writing->count; i++) {
    int axis = writing->axes[i];
    int64_t padded = (divide_up(stride, common) | 1) * common;
    if (shared < reading->count && axis == reading->axes[shared] &&
        padded <= stride + stride / PADDING_SHARE)
      stride = padded;
    tile.axes[axis].stride = stride;
    stride *= sides[axis];
  }
  return tile;
}

void add_box_words(Fusion *fusion, const Grid grids[2], const Tiling *tiling, BoxForm *box) {
  const uint32_t *sides = tiling->sides;
  int32_t buffer = fusion->places.items[__builtin_ctzll(tiling->transposed)].buffer;
  uint32_t size = dtypes[fusion->kernel.buffers.items[buffer]].size;
  Access tile = lay_out_tile(grids, sides, divide_up(BANK_BYTES, size));
  box->word = fusion->words.count;
  for (int axis = 0; axis < fusion->space.ndim; axis++) {
    fusion_add_word(fusion, sides[axis]);
    box->spanned |= (sides[axis] > 1) << axis;
    box->cut |= (sides[axis] > 1 && sides[axis] < fusion->space.extent[axis]) << axis;
  }
  for (const Grid *grid = grids; grid < grids + 2; grid++) {
    box->item_places[grid - grids] = (uint8_t)grid->place;
    fusion_add_word(fusion, volume_of(fusion, grid->sides));
    fusion_add_word(fusion, sides[item_axis(grid)]);
    fusion_add_word(fusion, grid->sides[item_axis(grid)]);
    add_reciprocal(fusion, grid->sides[item_axis(grid)]);
  }
  for (const Grid *grid = grids; grid < grids + 2; grid++) {
    add_reciprocal(fusion, 1);
    for (int64_t i = 0, faster = 1; i < grid->order.count; i++)
      add_reciprocal(fusion, faster *= grid->sides[grid->order.axes[i]]);
  }
  for (int order = READING; order <= WRITING; order++)
    box->terms[CELL_FACTORS + order] = add_factors(fusion, &grids[order], &tile);
  for (uint32_t i = 0; i < fusion->places.count; i++)
    box->terms[OPERAND_FACTORS + i] =
        add_factors(fusion, &grids[tiling->transposed >> i & 1 ? READING : WRITING],
                    &fusion->places.items[i].access);
}
