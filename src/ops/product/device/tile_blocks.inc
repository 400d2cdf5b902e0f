/* The body of a GPU's kernel. While a block works on one pair of panels in shared memory, its
 * threads load the next pair into registers.
 *
 * A thread's results lie in runs of up to 4 adjacent lines, which it reads from a panel at once. */
#define THREADS (SIDE * SIDE)
#define SPAN(side) (side##_WIDTH / SIDE)
#define RUN(side) SMALLER(SPAN(side), 4)
#define LINE_OF(side, i) ((i) / RUN(side) * (RUN(side) * SIDE) + side##_thread * RUN(side) + (i) % RUN(side))
#define LOADS(side) (side##_WIDTH * DEPTH / THREADS)

/* The line and the depth of a thread's load number u. Adjacent threads load adjacent elements. */
#define LOADED_LINE(side, is_deep, u) (is_deep ? thread / DEPTH + (u) * (THREADS / DEPTH) : thread % side##_WIDTH)
#define LOADED_DEPTH(side, is_deep, u) (is_deep ? thread % DEPTH : thread / side##_WIDTH + (u) * (THREADS / side##_WIDTH))

#define DECLARE(n, Type, side, is_deep) \
  GF_SHARED Type GF_ALIGNED(16) panel##n[2][DEPTH][side##_WIDTH + PADDING]; \
  Type loaded##n[LOADS(side)] = {0}; \
  GF_GLOBAL Type *source##n = leaf##n + offset_of(w, n, tile.batch, tile.side + LOADED_LINE(side, is_deep, 0), \
                                                  tile.start + LOADED_DEPTH(side, is_deep, 0));

#define LOAD(n, Type, side, is_deep) \
  GF_UNROLL for (int u = 0; u < LOADS(side); u++) \
    if ((LOADED_LINE(side, is_deep, u) < side##_lines) & (LOADED_DEPTH(side, is_deep, u) < left)) \
      loaded##n[u] = source##n[u * (is_deep ? THREADS / DEPTH * LINE_STRIDE(n) : THREADS / side##_WIDTH * DEPTH_STRIDE(n))]; \
  source##n += DEPTH * DEPTH_STRIDE(n);

#define SHARE(n, Type, side, is_deep) \
  GF_UNROLL for (int u = 0; u < LOADS(side); u++) \
    panel##n[turn][LOADED_DEPTH(side, is_deep, u)][LOADED_LINE(side, is_deep, u)] = loaded##n[u];

#define READ(n, Type, side, is_deep) \
  Type values##n[SPAN(side)]; \
  GF_UNROLL for (int i = 0; i < SPAN(side); i++) values##n[i] = panel##n[turn][depth][LINE_OF(side, i)];

#define ARGUMENT(n, Type, side, is_deep) , values##n[side##_index]

#define EACH(side) GF_UNROLL for (int side##_index = 0; side##_index < SPAN(side); side##_index++)

#define STEP { \
    LEAVES(READ) \
    EACH(ROW) EACH(COLUMN) \
      states[ROW_index][COLUMN_index] = accumulate(IN_SCOPE, states[ROW_index][COLUMN_index] LEAVES(ARGUMENT)); \
  }

const int thread = GF_THREAD, ROW_thread = thread / SIDE, COLUMN_thread = thread % SIDE;
const Tile tile = tile_at(w, GF_BLOCK);
const int ROW_lines = LINES_IN(tile, ROW), COLUMN_lines = LINES_IN(tile, COLUMN);
LEAVES(DECLARE)
if (HAS_PARTS && TILE_PASS) {
  combine_parts(IN_SCOPE, (i64)GF_BLOCK * THREADS + thread);
  return;
}

State states[SPAN(ROW)][SPAN(COLUMN)];
EACH(ROW) EACH(COLUMN) states[ROW_index][COLUMN_index] = identity(w);
int left = (int)tile.length, turn = 0;
LEAVES(LOAD)
LEAVES(SHARE)
GF_BARRIER;
while (left >= DEPTH) {
  left -= DEPTH;
  LEAVES(LOAD)
  GF_UNROLL for (int depth = 0; depth < DEPTH; depth++) STEP
  turn ^= 1;
  LEAVES(SHARE)
  GF_BARRIER;
}
_Pragma("unroll 1") for (int depth = 0; depth < left; depth++) STEP

const i64 corner = offset_of(w, RESULT_PLACE, tile.batch, tile.ROW, tile.COLUMN);
EACH(ROW) {
  const i64 row = corner + LINE_OF(ROW, ROW_index) * LINE_STRIDE(RESULT_PLACE);
  EACH(COLUMN) {
    const int column = LINE_OF(COLUMN, COLUMN_index);
    if (LINE_OF(ROW, ROW_index) >= ROW_lines || column >= COLUMN_lines) continue;
#if STORES_VECTORS
    if (COLUMN_index % 4) continue;
    union { Result values[4]; u32 words[4]; } vector;
    GF_UNROLL for (int j = 0; j < 4; j++) vector.values[j] = finish(w, states[ROW_index][COLUMN_index + j]);
    gf_write_16(results + row + column, vector.words);
#else
    store_result(IN_SCOPE, tile.part, row + column * DEPTH_STRIDE(RESULT_PLACE), states[ROW_index][COLUMN_index]);
#endif
  }
}
