/* Finds the digit at one rank of one row, from the counts. */
GF_INLINE void work(SCOPE, i64 item) {
  const i64 row = item / TABLES;
  const int t = (int)(item % TABLES);
  const Key prefix = PREFIX(row, t);
  int owner = t;
  while (owner > 0 && PREFIX(row, owner - 1) == prefix) owner--;
  const i64 rank = IS_FIRST_PASS ? ranks[item] : searches[2 * SLOT(PASS + 1, row, t) + 1];
  i64 total = 0, before = 0;
  u32 digit = 0;
  _Pragma("unroll 32") for (int d = 0; d < DIGITS - 1; d++) {
    total += TABLE(row, owner)[d];
    if (total <= rank) digit = d + 1, before = total;
  }
  searches[2 * SLOT(PASS, row, t)] = (i64)(prefix << 8 | digit);
  searches[2 * SLOT(PASS, row, t) + 1] = rank - before;
  if (PASS == 0) values[item] = bits_of(w, prefix << 8 | digit);
}
