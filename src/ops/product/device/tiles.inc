/* Finds a tile's operands and stores its results. LEAVES calls a macro with each leaf's number, its
 * type, its side (ROW or COLUMN), and whether it is contiguous along the reduced axis. A place is a
 * leaf, or the result. */
#define STRIDES(place) (BATCH_WORDS + BATCH_RANK + (place) * (3 + BATCH_RANK))
#define LINE_STRIDE(place) STRIDES(place)[1]
#define DEPTH_STRIDE(place) STRIDES(place)[2]

/* ROW and COLUMN are the tile's first. It reduces `length` elements, from `start` on. */
typedef struct { i64 ROW, COLUMN, start, length; Count part, batch; } Tile;

GF_INLINE Tile tile_at(Words w, Count item) {
  Tile tile;
  tile.COLUMN = (i64)(item % (Count)COLUMN_TILES) * COLUMN_WIDTH, item /= (Count)COLUMN_TILES;
  tile.ROW = (i64)(item % (Count)ROW_TILES) * ROW_WIDTH, item /= (Count)ROW_TILES;
  tile.part = HAS_PARTS ? item % (Count)PARTS : 0;
  tile.batch = HAS_PARTS ? item / (Count)PARTS : item;
  tile.start = tile.part * PART_LENGTH;
  tile.length = SMALLER(PART_LENGTH, LENGTH - tile.start);
  return tile;
}

GF_INLINE i64 offset_of(Words w, int place, Count batch, i64 line, i64 depth) {
  i64 offset = STRIDES(place)[0] + line * LINE_STRIDE(place) + depth * DEPTH_STRIDE(place);
  GF_UNROLL for (int axis = 0; axis < BATCH_RANK; axis++) {
    offset += (i64)(batch % (Count)BATCH_WORDS[axis]) * STRIDES(place)[3 + axis];
    batch /= (Count)BATCH_WORDS[axis];
  }
  return offset;
}

/* How many of the tile's rows or columns exist. */
#define LINES_IN(tile, side) ((int)SMALLER(side##_COUNT - (tile).side, side##_WIDTH))

GF_INLINE void store_result(SCOPE, Count part, i64 offset, State state) {
  if (HAS_PARTS) partials[part * RESULT_COUNT + offset] = state;
  else results[offset] = finish(w, state);
}

/* The second pass combines the parts of each result. */
GF_INLINE void combine_parts(SCOPE, i64 offset) {
  if (offset >= RESULT_COUNT) return;
  State state = partials[offset];
  for (i64 part = 1; part < PARTS; part++)
    state = combine(IN_SCOPE, state, partials[part * RESULT_COUNT + offset]);
  results[offset] = finish(w, state);
}
