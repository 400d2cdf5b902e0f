/* The body of a CPU's kernel. The innermost loops hold BAND rows by STRIP columns of results in
 * vector registers. */
#define BAND 4
#ifdef __AVX512F__
#define STRIP ((int)SMALLER(256 / LARGER(sizeof(State), 4), COLUMN_WIDTH))
#else
#define STRIP ((int)SMALLER(64 / LARGER(sizeof(State), 4), COLUMN_WIDTH))
#endif
#define EACH_IN_STRIP GF_UNROLL for (int i = 0; i < BAND; i++) _Pragma("omp simd") for (int j = 0; j < STRIP; j++)

#define DECLARE(n, Type, side, is_deep) \
  Type panel##n[DEPTH][side##_WIDTH] __attribute__((aligned(64))); \
  __builtin_memset(panel##n, 0, sizeof panel##n[0] * SMALLER(LENGTH, DEPTH));

#define PACK(n, Type, side, is_deep) { \
    const Type *source = leaf##n + offset_of(w, n, tile.batch, tile.side, tile.start + done); \
    for (int outer = 0; outer < (is_deep ? side##_lines : depths); outer++) \
      for (int inner = 0; inner < (is_deep ? depths : side##_lines); inner++) { \
        const int line = is_deep ? outer : inner, depth = is_deep ? inner : outer; \
        panel##n[depth][line] = source[line * LINE_STRIDE(n) + depth * DEPTH_STRIDE(n)]; \
      } \
  }

#define ROW_LINE (row + i)
#define COLUMN_LINE (column + j)
#define ARGUMENT(n, Type, side, is_deep) , panel##n[depth][side##_LINE]

if (HAS_PARTS && TILE_PASS) {
  for (i64 offset = first * SIDE * SIDE; offset < end * SIDE * SIDE; offset++) combine_parts(IN_SCOPE, offset);
  return;
}
LEAVES(DECLARE)
State totals[ROW_WIDTH][COLUMN_WIDTH] __attribute__((aligned(64)));
for (i64 item = first; item < end; item++) {
  const Tile tile = tile_at(w, item);
  const int ROW_lines = LINES_IN(tile, ROW), COLUMN_lines = LINES_IN(tile, COLUMN);
  for (i64 done = 0; done < tile.length; done += DEPTH) {
    const int depths = (int)SMALLER(tile.length - done, DEPTH);
    LEAVES(PACK)
    for (int column = 0; column < COLUMN_lines; column += STRIP) {
      for (int row = 0; row < ROW_lines; row += BAND) {
        State states[BAND][STRIP];
        EACH_IN_STRIP states[i][j] = identity(w);
        for (int depth = 0; depth < depths; depth++) {
          EACH_IN_STRIP states[i][j] = accumulate(IN_SCOPE, states[i][j] LEAVES(ARGUMENT));
        }
        if (done > 0) {
          EACH_IN_STRIP states[i][j] = combine(IN_SCOPE, totals[row + i][column + j], states[i][j]);
        }
        EACH_IN_STRIP totals[row + i][column + j] = states[i][j];
      }
    }
  }
  const i64 corner = offset_of(w, RESULT_PLACE, tile.batch, tile.ROW, tile.COLUMN);
  for (int row = 0; row < ROW_lines; row++)
    for (int column = 0; column < COLUMN_lines; column++)
      store_result(IN_SCOPE, tile.part, corner + row * LINE_STRIDE(RESULT_PLACE) + column * DEPTH_STRIDE(RESULT_PLACE),
                   totals[row][column]);
}
