/* The scan for short rows, on GPUs that have shuffles. A warp takes STACKED whole rows, end to end, as
 * UNROLL runs of 32 vectors, and scans each run in segments. */
GF_INLINE void schedule(SCOPE, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, member = thread % WARP;
  const u32 in_row = ((u32)LENGTH + VECTOR - 1) / VECTOR, reciprocal = (1u << 20) / in_row + 1;
  const Index first = ((Index)GF_BLOCK * WARPS + (Index)(thread / WARP)) * (Index)STACKED;
  Vector vectors[UNROLL];
  GF_UNROLL for (int u = 0; u < UNROLL; u++) {
    const u32 number = u * WARP + member, row = number * reciprocal >> 20;
    vectors[u] = vector_at(w, first + (Index)row, (Index)(number - row * in_row) * VECTOR,
                           row < (u32)STACKED ? (Index)LENGTH : 0);
  }
  State states[UNROLL * VECTOR], running = identity(w);
  fetch_tile(IN_SCOPE, vectors, states);
  GF_UNROLL for (int u = 0; u < UNROLL; u++) {
    State *own = states + u * VECTOR;
    GF_UNROLL for (int j = 1; j < VECTOR; j++) own[j] = combine(IN_SCOPE, own[j - 1], own[j]);
    const u32 place = (u32)vectors[u].position / VECTOR, reach = SMALLER(place, member);
    State total = own[VECTOR - 1];
    GF_UNROLL for (u32 gap = 1; gap < WARP; gap *= 2) {
      if (gap >= in_row) break;
      const State earlier = state_of(thread - gap, total);
      if (gap <= reach) total = combine(IN_SCOPE, earlier, total);
    }
    if (place > member) total = combine(IN_SCOPE, running, total);
    const State earlier = state_of(thread - 1, total);
    store_states(IN_SCOPE, vectors[u], false, place == 0 ? identity(w) : member == 0 ? running : earlier, own);
    running = state_of(thread | (WARP - 1), total);
  }
}
