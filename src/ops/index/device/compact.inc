/* A block picks from ITEMS runs of THREADS elements. All the loads come first, so that they are in
 * flight together. */
GF_INLINE void work(SCOPE, i64 block) {
  const i64 first = block * THREADS * ITEMS, before = block > 0 ? ends[first / 32 - 1] : 0;
  const u32 thread = GF_THREAD, length = (u32)SMALLER(LENGTH - first, THREADS * ITEMS);
  u32 later[ITEMS]; /* the element's own bit, and those above it */
  u32 places[ITEMS];
  picked_type held[ITEMS] = {0};
  GF_UNROLL for (u32 u = 0; u < ITEMS; u++) {
    const u32 i = u * THREADS + thread;
    const i64 word = first / 32 + (THREADS % 32 ? i / 32 : (i64)(thread / 32) + u * (THREADS / 32));
    later[u] = places[u] = 0;
    if (i < length) later[u] = masks[word] >> i % 32, places[u] = (u32)ends[word];
  }
  GF_UNROLL for (u32 u = 0; u < ITEMS; u++) {
    const i64 i = first + thread + (i64)(u * THREADS);
#if HAS_VALUES
    if (later[u] & 1) held[u] = values[i];
#else
    if (later[u] & 1) held[u] = 1 + (EXTENT == LENGTH ? i : i / STRIDE % EXTENT);
#endif
  }
  GF_UNROLL for (u32 u = 0; u < ITEMS; u++)
    if (later[u] & 1) (picked + before)[places[u] - (u32)before - gf_bit_count(later[u])] = held[u];
}
