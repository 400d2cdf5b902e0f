/* A warp finds the first COUNT elements of a part's sort. Lane i holds the one that is number i so
 * far. Most elements come after all of those, and cost only a comparison. */
#define LOADS 8

GF_INLINE void work(SCOPE, i64 block) {
  const i64 item = block * (THREADS / 32) + GF_THREAD / 32;
  if (item >= ROWS * PARTS) return;
  const Part part = part_at(w, item);
  const Bits *const source = input + part.row * LENGTH + part.first;
  const int length = (int)(part.end - part.first), lane = GF_THREAD % 32;
  Key held = LAST_KEY, limit = LAST_KEY;
  int place = -1; /* while the lane holds nothing */
  for (int first = 0; first < length; first += LOADS * 32) {
    Bits bits[LOADS] = {0};
    GF_UNROLL for (int u = 0; u < LOADS; u++)
      if (first + u * 32 + lane < length) bits[u] = source[first + u * 32 + lane];
    GF_UNROLL for (int u = 0; u < LOADS; u++) {
      const int start = first + u * 32;
      const Key key = key_of(w, bits[u]);
      u32 entrants = __ballot_sync(~0u, (start + lane < length) & ((key < limit) | (start == 0)));
      if (!entrants) continue;
      for (; entrants; entrants &= entrants - 1) {
        const int from = __ffs(entrants) - 1, earlier_place = GF_SHUFFLE(place, (lane + 31) % 32);
        const Key entrant = GF_SHUFFLE(key, from), earlier = GF_SHUFFLE(held, (lane + 31) % 32);
        const bool shifts = (lane > 0) & ((entrant < earlier) | (earlier_place < 0));
        if ((entrant < held) | (place < 0)) held = shifts ? earlier : entrant, place = shifts ? earlier_place : start + from;
      }
      limit = GF_SHUFFLE(held, (int)COUNT - 1);
    }
  }
  if (lane >= COUNT) return;
  values[item * COUNT + lane] = source[place];
  final_places[item * COUNT + lane] = HAS_INPUT_PLACES ? input_places[source - input + place] : part.first + place + 1;
}
