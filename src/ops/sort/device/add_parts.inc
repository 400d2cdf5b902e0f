/* Adds up one counter of a row's parts. Each part is left with the sum of those before it. */
GF_INLINE void work(SCOPE, i64 item) {
  const i64 row = item / (TABLES * DIGITS), counter = item % (TABLES * DIGITS);
  tables_type total = 0;
  for (i64 part = 0; part < PARTS; part++) {
    GF_GLOBAL tables_type *const at = part_tables + (row * PARTS + part) * TABLES * DIGITS + counter;
    const tables_type count = *at;
    *at = total;
    total += count;
  }
  TABLE(row, 0)[counter] = total;
}
