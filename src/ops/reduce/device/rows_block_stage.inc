#ifdef GF_SHUFFLE

/* Combines the states of each aligned group of `count` threads, and gives them all the same bits. */
GF_INLINE State reduce_team(SCOPE, State own, u32 count) {
  const u32 thread = GF_THREAD;
  GF_UNROLL for (u32 gap = 1; gap < TEAM; gap *= 2) {
    if (gap >= count) break;
    own = combine(IN_SCOPE, own, state_of(thread ^ gap, own));
  }
  return state_of(thread & -count, own);
}

GF_INLINE State reduce_row(SCOPE, Seat seat, State own, GF_LOCAL State *teams) {
  own = reduce_team(IN_SCOPE, own, SMALLER((u32)LANES, TEAM));
  if ((u32)LANES <= TEAM) return own;
  const u32 count = (1u << (u32)LANE_BITS) / TEAM, team = (u32)seat.lane & (count - 1);
  if (seat.lane % TEAM == 0) teams[seat.lane / TEAM] = own;
  GF_BARRIER;
  return reduce_team(IN_SCOPE, team < (u32)LANES / TEAM ? teams[team] : identity(w), count);
}

#else

GF_INLINE State reduce_row(SCOPE, Seat seat, State own, GF_LOCAL State *shared) {
  return reduce_in_memory(IN_SCOPE, own, (u32)seat.lane, (u32)LANES, 1, shared);
}

#endif

GF_INLINE void stage(SCOPE, Seat seat, Leaves *x, GF_LOCAL u64 *room) {
  LOAD_TILE(load, load_vector, 0, TILE);
#if IS_TWIN
  const Result result = x[0].TWIN;
#else
  State states[TILE];
  GF_UNROLL for (int k = 0; k < TILE; k++) {
    states[k] = lift(compute(IN_SCOPE, x[k]).INPUT, position_of(w, seat, k));
    if (!seat.packed && position_of(w, seat, k) >= (int)LENGTH) states[k] = identity(w);
  }
  GF_UNROLL for (int first = 0; first < TILE; first += VECTOR) {
    COMBINE_IN_PAIRS(states + first, VECTOR, 1);
    if (seat.packed && position_of(w, seat, first) >= (int)LENGTH) states[first] = identity(w);
  }
  COMBINE_IN_PAIRS(states, UNROLL, VECTOR);
  const Result result = finish(w, reduce_row(IN_SCOPE, seat, states[0], (GF_LOCAL State *)room));
#endif
  if (seat.lane == 0 && seat.exists) keep(IN_SCOPE, seat.row, result);
  GF_UNROLL for (int k = 0; k < TILE; k++) x[k].OUTPUT = result;
}
