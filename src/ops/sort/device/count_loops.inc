/* A thread counts the digits of one part. Alternate elements use separate counters, so that a run
 * of one digit does not wait for its own stores. */
GF_INLINE void work(SCOPE, i64 item) {
  const Part part = part_at(w, item);
  GF_GLOBAL const Bits *const source = COUNTED_BITS(part.row);
  PREPARE_FILTERS(part.row)
  tables_type counts[TABLES][2][DIGITS] = {{{0}}};
  for (i64 i = part.first; i < part.end; i++) {
    const Key key = key_of(w, source[i]);
    GF_UNROLL for (int t = 0; t < TABLES; t++)
      if (IS_COUNTED(key, t)) counts[t][i & 1][digit_of(key, (int)COUNTED_PASS(t))]++;
  }
  for (int t = 0; t < TABLES; t++)
    for (int d = 0; d < DIGITS; d++) part_tables[(item * TABLES + t) * DIGITS + d] = counts[t][0][d] + counts[t][1][d];
}
