/* A block counts the digits of one part in shared memory, and adds the counts to the row's. */
#define LOADS 8

GF_INLINE void work(SCOPE, i64 item) {
  GF_SHARED u32 counts[TABLES][DIGITS];
  const Part part = part_at(w, item);
  const Bits *const source = COUNTED_BITS(part.row) + part.first;
  const int length = (int)(part.end - part.first), thread = GF_THREAD;
  PREPARE_FILTERS(part.row)
  GF_UNROLL for (int t = 0; t < TABLES; t++) counts[t][thread] = 0;
  GF_BARRIER;
  for (int first = thread; first < length; first += LOADS * THREADS) {
    Bits bits[LOADS] = {0};
    GF_UNROLL for (int u = 0; u < LOADS; u++)
      if (first + u * THREADS < length) bits[u] = source[first + u * THREADS];
    GF_UNROLL for (int u = 0; u < LOADS; u++) {
      const Key key = key_of(w, bits[u]);
      GF_UNROLL for (int t = 0; t < TABLES; t++)
        if ((first + u * THREADS < length) & IS_COUNTED(key, t))
          atomicAdd(&counts[t][digit_of(key, (int)COUNTED_PASS(t))], 1u);
    }
  }
  GF_BARRIER;
  GF_UNROLL for (int t = 0; t < TABLES; t++)
    if (counts[t][thread]) atomicAdd(&TABLE(part.row, t)[thread], counts[t][thread]);
}
