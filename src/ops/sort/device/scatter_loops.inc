/* A thread moves the elements of one part, in order. If the part is a whole row, it makes every
 * pass by itself, while the row is in its cache. */
#define SCATTER(place_of_element, store) \
  for (i64 i = part.first; i < part.end; i++) { \
    const Bits bits = from.bits[i]; \
    const i64 at = next[digit_of(key_of(w, bits), pass)]++, place = HAS_PLACES ? place_of_element : 0; \
    store; \
  }

GF_INLINE void scatter(SCOPE, Part part, int pass, tables_type *next) {
  const Side from = side_after(IN_SCOPE, pass - 1, part.row), to = side_after(IN_SCOPE, pass, part.row);
  GF_GLOBAL i64 *const last_places = final_places + part.row * LENGTH;
  if (HAS_PLACES && pass == PASSES - 1)
    SCATTER(pass ? from.places[i] : i, last_places[at] = place + 1; if (HAS_VALUES) to.bits[at] = bits)
  else
    SCATTER(pass ? from.places[i] : i, to.bits[at] = bits; if (HAS_PLACES) to.places[at] = (Place)place)
}

GF_INLINE void work(SCOPE, i64 item) {
  const Part part = part_at(w, item);
  if (PARTS > 1) {
    tables_type next[DIGITS], total = 0;
    for (int d = 0; d < DIGITS; d++) next[d] = total + part_tables[item * DIGITS + d], total += TABLE(part.row, 0)[d];
    scatter(IN_SCOPE, part, (int)PASS, next);
    return;
  }
  tables_type next[KEY_BYTES][DIGITS] = {{0}};
  for (i64 i = 0; i < LENGTH; i++) {
    const Key key = key_of(w, input[item * LENGTH + i]);
    GF_UNROLL for (int pass = 0; pass < KEY_BYTES; pass++) next[pass][digit_of(key, pass)]++;
  }
  for (int pass = 0; pass < PASSES; pass++) {
    tables_type total = 0;
    for (int d = 0; d < DIGITS; d++) {
      const tables_type count = next[pass][d];
      next[pass][d] = total, total += count;
    }
    scatter(IN_SCOPE, part, pass, next[pass]);
  }
}
