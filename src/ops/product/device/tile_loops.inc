/* The body of a CPU's kernel. The loop over LANES is vectorised, so that BAND rows by STRIP vectors
 * of results stay in registers. */
#define BAND 4
#ifdef __AVX512F__
#define LANES ((int)(64 / LARGER(sizeof(State), 4)))
#define STRIP SMALLER(4, COLUMN_WIDTH / LANES)
#else
#define LANES ((int)(32 / LARGER(sizeof(State), 4)))
#define STRIP 2
#endif
#define EACH_IN_STRIP GF_UNROLL for (i64 i = 0; i < BAND; i++) GF_UNROLL for (i64 j = 0; j < STRIP; j++)

#define DECLARE(n, Type, side, is_deep) \
  Type panel##n[DEPTH][side##_WIDTH] __attribute__((aligned(64))); \
  __builtin_memset(panel##n, 0, sizeof panel##n[0] * SMALLER(LENGTH, DEPTH));

#define PACK(n, Type, side, is_deep) { \
    const Type *source = leaf##n + offset_of(w, n, tile.batch, tile.side, tile.start + done); \
    for (i64 outer = 0; outer < (is_deep ? side##_lines : depths); outer++) \
      for (i64 inner = 0; inner < (is_deep ? depths : side##_lines); inner++) { \
        const i64 line = is_deep ? outer : inner, depth = is_deep ? inner : outer; \
        panel##n[depth][line] = source[line * LINE_STRIDE(n) + depth * DEPTH_STRIDE(n)]; \
      } \
  }

#define ROW_LINE (row + i)
#define COLUMN_LINE (column + j * LANES + lane)
#define ARGUMENT(n, Type, side, is_deep) , panel##n[depth][side##_LINE]

if (HAS_PARTS && TILE_PASS) {
  for (i64 offset = first * SIDE * SIDE; offset < end * SIDE * SIDE; offset++) combine_parts(IN_SCOPE, offset);
  return;
}
LEAVES(DECLARE)
State totals[ROW_WIDTH][COLUMN_WIDTH] __attribute__((aligned(64)));
for (i64 item = first; item < end; item++) {
  const Tile tile = tile_at(w, item);
  const i64 ROW_lines = LINES_IN(tile, ROW), COLUMN_lines = LINES_IN(tile, COLUMN);
  for (i64 row = 0; row < ROW_WIDTH; row++)
    for (i64 column = 0; column < COLUMN_WIDTH; column++) totals[row][column] = identity(w);
  for (i64 done = 0; done < tile.length; done += DEPTH) {
    const i64 depths = SMALLER(tile.length - done, DEPTH);
    LEAVES(PACK)
    for (i64 column = 0; column < COLUMN_lines; column += STRIP * LANES) {
      for (i64 row = 0; row < ROW_lines; row += BAND) {
        _Pragma("omp simd") for (i64 lane = 0; lane < LANES; lane++) {
          State states[BAND][STRIP];
          EACH_IN_STRIP states[i][j] = identity(w);
          i64 depth = 0;
          do {
            EACH_IN_STRIP states[i][j] = accumulate(IN_SCOPE, states[i][j] LEAVES(ARGUMENT));
          } while (++depth < depths);
          EACH_IN_STRIP totals[ROW_LINE][COLUMN_LINE] = combine(IN_SCOPE, totals[ROW_LINE][COLUMN_LINE], states[i][j]);
        }
      }
    }
  }
  const i64 corner = offset_of(w, RESULT_PLACE, tile.batch, tile.ROW, tile.COLUMN);
  for (i64 row = 0; row < ROW_lines; row++)
    for (i64 column = 0; column < COLUMN_lines; column++)
      store_result(IN_SCOPE, tile.part, corner + row * LINE_STRIDE(RESULT_PLACE) + column * DEPTH_STRIDE(RESULT_PLACE),
                   totals[row][column]);
}
