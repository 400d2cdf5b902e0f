/* One pass over a long row, after Adinets and Merrill's Onesweep. A block ranks one tile, and
 * learns where each digit goes by looking back at what earlier tiles have posted.
 *
 * A post is a count of 30 bits under a state of 2. In each pass the state goes from that of the
 * pass before, to OWN for the tile's count, and then to ALL for the position after the tile's. */
#define POST(state, count) ((u32)(state) << 30 | (count))
#define OWN ((2 * (u32)PASS + 1) % 4)
#define ALL ((2 * (u32)PASS + 2) % 4)
#define WINDOW 4 /* this many tiles are read at once, since each read has a long latency */

GF_INLINE u32 look_back(Words w, volatile u32 *own_post, int tiles_before) {
  u32 sum = 0;
  for (int nearest = 1;;) {
    u32 posts[WINDOW];
    GF_UNROLL for (int u = 0; u < WINDOW; u++) posts[u] = own_post[-SMALLER(nearest + u, tiles_before) * DIGITS];
    GF_UNROLL for (int u = 0; u < WINDOW; u++) {
      const u32 state = posts[u] >> 30;
      if (state != OWN && state != ALL) break;
      sum += posts[u] & POST(0, ~0u >> 2), nearest++;
      if (state == ALL) return sum;
    }
  }
}

GF_INLINE void work(SCOPE, i64 item) {
  GF_SHARED Ranking ranking;
  GF_SHARED Bits shared_bits[TILE];
  GF_SHARED Place shared_places[HAS_PLACES ? TILE : 1];
  GF_SHARED u32 shifts[DIGITS]; /* from a position in the ranked tile to one in the row */
  const u32 row = (u32)item / (u32)PARTS, tile = (u32)item - row * (u32)PARTS, first = tile * TILE;
  const int length = SMALLER((int)LENGTH - (int)first, TILE), pass = (int)PASS, digit = GF_THREAD;
  const Side from = side_after(IN_SCOPE, pass - 1, row), to = side_after(IN_SCOPE, pass, row);
  volatile u32 *const post = tables + (ROWS * TABLES + item) * DIGITS + digit;
  Bits bits[ITEMS];
  u32 ranks[ITEMS], count, before = 0;
  load_tile(w, from.bits + first, length, bits);
  if (tile == 0) before = sum_before(&ranking, TABLE(row, pass)[digit]);
  rank_in_warps(w, &ranking, bits, pass, ranks, &count);
  *post = POST(tile == 0 ? ALL : OWN, before + count);
  const u32 start = rank_in_tile(&ranking, &count, ranks);
  GF_UNROLL for (int i = 0; i < ITEMS; i++) shared_bits[ranks[i]] = bits[i];
  Place places[ITEMS];
  GF_UNROLL for (int i = 0; HAS_PLACES && i < ITEMS; i++)
    places[i] = pass > 0 && POSITION(i) < length ? from.places[first + POSITION(i)] : first + POSITION(i);
  if (tile > 0) {
    before = look_back(w, post, tile);
    *post = POST(ALL, before + count);
  }
  shifts[digit] = before - start;
  GF_UNROLL for (int i = 0; HAS_PLACES && i < ITEMS; i++) shared_places[ranks[i]] = places[i];
  GF_BARRIER;

#define STORE_EACH(exists, store) \
  GF_UNROLL for (int i = 0; i < ITEMS; i++) { \
    const int position = i * THREADS + GF_THREAD; \
    const Bits own = shared_bits[position]; \
    const u32 at = shifts[digit_of(key_of(w, own), pass)] + position; \
    if (exists) store; \
  }
  i64 *const last_places = final_places + row * LENGTH;
  if (HAS_PLACES && pass == PASSES - 1)
    STORE_EACH(position < length, { last_places[at] = shared_places[position] + 1; if (HAS_VALUES) to.bits[at] = own; })
  else
    STORE_EACH(position < length, { to.bits[at] = own; if (HAS_PLACES) to.places[at] = shared_places[position]; })
}
