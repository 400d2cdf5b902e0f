/* A block sorts a row that fits in one tile, with every pass in shared memory. */
GF_INLINE void work(SCOPE, i64 row) {
  GF_SHARED Ranking ranking;
  GF_SHARED Bits shared_bits[TILE];
  GF_SHARED u16 shared_places[HAS_PLACES ? TILE : 1];
  const int length = (int)LENGTH;
  Bits bits[ITEMS];
  u32 places[ITEMS], ranks[ITEMS], totals[OWN_DIGITS];
  load_tile(w, input + row * length, length, bits);
  GF_UNROLL for (int i = 0; i < ITEMS; i++) places[i] = POSITION(i);
  _Pragma("unroll 1") for (int pass = 0; pass < PASSES; pass++) {
    rank_in_warps(w, &ranking, bits, pass, ranks, totals);
    rank_in_tile(&ranking, totals, ranks);
    GF_UNROLL for (int i = 0; i < ITEMS; i++) {
      shared_bits[ranks[i]] = bits[i];
      if (HAS_PLACES) shared_places[ranks[i]] = (u16)places[i];
    }
    GF_BARRIER;
    GF_UNROLL for (int i = 0; i < ITEMS; i++) {
      bits[i] = shared_bits[POSITION(i)];
      if (HAS_PLACES) places[i] = shared_places[POSITION(i)];
    }
  }
  GF_UNROLL for (int i = 0; i < ITEMS; i++) {
    if (HAS_VALUES && POSITION(i) < length) values[row * length + POSITION(i)] = bits[i];
    if (HAS_PLACES && POSITION(i) < length) final_places[row * length + POSITION(i)] = places[i] + 1;
  }
}
