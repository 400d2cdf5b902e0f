/* Ranks a block's tile of elements by one digit, stably. Each warp holds a stretch of the tile, in
 * which consecutive elements belong to consecutive lanes. */
#define WARPS (THREADS / 32)
#define TILE (THREADS * ITEMS)
#define OWN_DIGITS (DIGITS / THREADS) /* a thread adds up the counts of this many */
#define POSITION(i) ((GF_THREAD / 32 * ITEMS + (i)) * 32 + GF_THREAD % 32)

typedef struct { u32 counts[WARPS][DIGITS], warp_totals[WARPS]; } Ranking;

/* The tile is padded with elements that sort last. */
GF_INLINE void load_tile(Words w, const Bits *source, int length, Bits *bits) {
  if (length == TILE) {
    GF_UNROLL for (int i = 0; i < ITEMS; i++) bits[i] = source[POSITION(i)];
  } else {
    GF_UNROLL for (int i = 0; i < ITEMS; i++) bits[i] = POSITION(i) < length ? source[POSITION(i)] : bits_of(w, LAST_KEY);
  }
}

/* Returns the sum of the earlier threads' values. */
GF_INLINE u32 sum_before(Ranking *shared, u32 value) {
  const u32 lane = GF_THREAD % 32, warp = GF_THREAD / 32;
  u32 sum = value;
  GF_UNROLL for (u32 gap = 1; gap < 32; gap *= 2) {
    const u32 other = GF_SHUFFLE(sum, (lane - gap) % 32);
    if (lane >= gap) sum += other;
  }
  if (WARPS == 1) return sum - value;
  if (lane == 31) shared->warp_totals[warp] = sum;
  GF_BARRIER;
  GF_UNROLL for (u32 earlier = 0; earlier < WARPS - 1; earlier++)
    if (earlier < warp) sum += shared->warp_totals[earlier];
  return sum - value;
}

/* Sets each element's rank among its warp's elements with the same digit, with the digit above it.
 * Gives the tile's count of each of the thread's own digits. */
GF_INLINE void rank_in_warps(Words w, Ranking *shared, const Bits *bits, int pass, u32 *ranks, u32 *totals) {
  const u32 lane = GF_THREAD % 32, warp = GF_THREAD / 32;
  GF_UNROLL for (int d = 0; d < DIGITS; d += 32) shared->counts[warp][d + lane] = 0;
  GF_BARRIER;
  GF_UNROLL for (int i = 0; i < ITEMS; i++) {
    const u32 digit = digit_of(key_of(w, bits[i]), pass);
    u32 peers = ~0u;
    GF_UNROLL for (int bit = 0; bit < 8; bit++) peers &= gf_lanes_that_agree(digit, 1u << bit);
    const u32 before = __popc(peers & ((1u << lane) - 1)), leader = 31 - __clz(peers);
    u32 earlier = 0;
    if (lane == leader) earlier = atomicAdd(&shared->counts[warp][digit], before + 1);
    ranks[i] = GF_SHUFFLE(earlier, leader) + before + (digit << 16);
  }
  GF_BARRIER;
  GF_UNROLL for (int own = 0; own < OWN_DIGITS; own++) {
    totals[own] = 0;
    GF_UNROLL for (int each = 0; each < WARPS; each++) totals[own] += shared->counts[each][GF_THREAD * OWN_DIGITS + own];
  }
}

/* Turns those ranks into ranks in the tile. Returns where the thread's first digit starts. */
GF_INLINE u32 rank_in_tile(Ranking *shared, const u32 *totals, u32 *ranks) {
  u32 total = 0;
  GF_UNROLL for (int own = 0; own < OWN_DIGITS; own++) total += totals[own];
  const u32 start = sum_before(shared, total);
  u32 next = start;
  GF_UNROLL for (int own = 0; own < OWN_DIGITS; own++) {
    GF_UNROLL for (int each = 0; each < WARPS; each++) {
      u32 *const at = &shared->counts[each][GF_THREAD * OWN_DIGITS + own];
      const u32 count = *at;
      *at = next, next += count;
    }
  }
  GF_BARRIER;
  GF_UNROLL for (int i = 0; i < ITEMS; i++) ranks[i] = (ranks[i] & 0xFFFF) + shared->counts[GF_THREAD / 32][ranks[i] >> 16];
  return start;
}
