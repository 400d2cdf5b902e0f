/* Sorts short rows by counting the elements that come before each one. An item is a whole row on
 * the CPU, where the counting is vectorised, and otherwise one element. */
GF_INLINE void work(SCOPE, i64 item) {
  const Part part = part_at(w, item);
  const i64 start = part.row * LENGTH;
  const int length = (int)LENGTH;
#if ITEMS > 1
  Key keys[ITEMS];
  for (int j = 0; j < length; j++) keys[j] = key_of(w, input[start + j]);
#define KEY(j) keys[j]
#else
#define KEY(j) key_of(w, input[start + (j)])
#endif
  for (int i = (int)part.first; i < (int)part.end; i++) {
    const Key key = KEY(i);
    int rank = 0;
    for (int j = 0; j < length; j++) rank += (KEY(j) < key) | ((KEY(j) == key) & (j < i));
    if (HAS_VALUES) values[start + rank] = input[start + i];
    if (HAS_PLACES) final_places[start + rank] = i + 1;
  }
}
