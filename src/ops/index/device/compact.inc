/* A block picks from ITEMS runs of THREADS elements. All the loads come first, so that they are in
 * flight together. */
GF_INLINE void work(SCOPE, i64 block) {
  const i64 first = block * THREADS * ITEMS, first_word = first / 32;
  const int length = (int)SMALLER(LENGTH - first, THREADS * ITEMS);
  GF_GLOBAL picked_type *const to = picked + (first_word > 0 ? ends[first_word - 1] : 0);
  const u32 before = (u32)(to - picked);
  u32 later[ITEMS]; /* the element's own bit, and those above it */
  picked_type held[ITEMS] = {0};
  GF_UNROLL for (int u = 0; u < ITEMS; u++) {
    const int i = u * THREADS + (int)GF_THREAD;
    later[u] = i < length ? masks[first_word + i / 32] >> i % 32 : 0;
  }
  GF_UNROLL for (int u = 0; u < ITEMS; u++) {
    const i64 i = first + u * THREADS + (int)GF_THREAD;
#if HAS_VALUES
    if (later[u] & 1) held[u] = values[i];
#else
    if (later[u] & 1) held[u] = 1 + (EXTENT == LENGTH ? i : i / STRIDE % EXTENT);
#endif
  }
  u32 places[ITEMS];
  GF_UNROLL for (int u = 0; u < ITEMS; u++) {
    const int i = SMALLER(u * THREADS + (int)GF_THREAD, length - 1);
    places[u] = (u32)ends[first_word + i / 32] - before - gf_bit_count(later[u]);
  }
  GF_UNROLL for (int u = 0; u < ITEMS; u++)
    if (later[u] & 1) to[places[u]] = held[u];
}
