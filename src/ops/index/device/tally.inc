/* A block counts one part of the bins in shared memory. The entry after the last bin counts those
 * that are out of range. */
#define LOADS 8

GF_INLINE void work(SCOPE, i64 part) {
  GF_SHARED u32 counts[ENTRIES];
  const bins_type *const source = bins + part * PART_LENGTH;
  const int length = (int)SMALLER(PART_LENGTH, LENGTH - part * PART_LENGTH), last = (int)BIN_COUNT;
  for (int entry = GF_THREAD; entry <= last; entry += THREADS) counts[entry] = 0;
  GF_BARRIER;
  for (int first = GF_THREAD; first < length; first += LOADS * THREADS) {
    bins_type loaded[LOADS] = {0};
    GF_UNROLL for (int u = 0; u < LOADS; u++)
      if (first + u * THREADS < length) loaded[u] = source[first + u * THREADS];
    GF_UNROLL for (int u = 0; u < LOADS; u++)
      if (first + u * THREADS < length) atomicAdd(&counts[loaded[u] >= 1 && loaded[u] <= last ? (int)loaded[u] - 1 : last], 1u);
  }
  GF_BARRIER;
  for (int entry = GF_THREAD; entry <= last; entry += THREADS)
    if (counts[entry]) atomicAdd(&totals[entry], (u64)counts[entry]);
}
