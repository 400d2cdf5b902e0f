/* A thread finds the first COUNT elements of a part's sort, by insertion into a sorted list. */
GF_INLINE void work(SCOPE, i64 item) {
  const Part part = part_at(w, item);
  const i64 start = part.row * LENGTH;
  const int count = (int)COUNT;
  Key keys[MAX_COUNT];
  i64 places[MAX_COUNT];
  for (i64 i = part.first; i < part.end; i++) {
    int at = (int)SMALLER(i - part.first, count);
    if (at == count) {
      const Key limit = keys[--at];
      while (i < part.end && key_of(w, input[start + i]) >= limit) i++;
      if (i == part.end) break;
    }
    const Key key = key_of(w, input[start + i]);
    for (; at > 0 && key < keys[at - 1]; at--) keys[at] = keys[at - 1], places[at] = places[at - 1];
    keys[at] = key, places[at] = i;
  }
  for (int at = 0; at < count; at++) {
    values[item * count + at] = input[start + places[at]];
    final_places[item * count + at] = HAS_INPUT_PLACES ? input_places[start + places[at]] : places[at] + 1;
  }
}
