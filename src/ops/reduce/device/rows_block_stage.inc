/* One stage of the fused rows schedule, on a GPU. It reduces the row from registers. */
#if IS_ACROSS

GF_INLINE State reduce_row(SCOPE, Role role, State own, GF_LOCAL State *shared) {
#if LANES > 1
  GF_BARRIER;
  shared[GF_THREAD] = own;
  GF_BARRIER;
  own = shared[role.slot];
  GF_UNROLL for (int lane = 1; lane < LANES; lane++)
    own = combine(IN_SCOPE, own, shared[lane * (THREADS / LANES) + role.slot]);
#endif
  return own;
}

#elif defined(GF_SHUFFLE)

/* Combines the states of each aligned group of `count` threads. All of them get the same bits. */
GF_INLINE State reduce_warp(SCOPE, State own, u32 count) {
  const u32 thread = GF_THREAD;
  GF_UNROLL for (u32 gap = 1; gap < WARP; gap *= 2) {
    if (gap >= count) break;
    own = combine(IN_SCOPE, own, state_of(thread ^ gap, own));
  }
  return state_of(thread & -count, own);
}

GF_INLINE State reduce_row(SCOPE, Role role, State own, GF_LOCAL State *warps) {
  own = reduce_warp(IN_SCOPE, own, SMALLER((u32)LANES, WARP));
  if ((u32)LANES <= WARP) return own;
  const u32 count = (1u << (u32)LANE_BITS) / WARP, warp = (u32)role.lane & (count - 1);
  if (role.lane % WARP == 0) warps[role.lane / WARP] = own;
  GF_BARRIER;
  own = reduce_warp(IN_SCOPE, warp < (u32)LANES / WARP ? warps[warp] : identity(w), count);
#if POSTS
  /* A row has no more blocks than the device has processors, so they all get to run together. */
  const i64 parts = ((i64)role.line * STAGES + STAGE) * PARTS;
  const int other = role.lane % WARP;
  if (role.lane == 0) post(IN_SCOPE, (parts + role.part) * 2 * MAX_STATE_WORDS, own);
  own = other < (int)PARTS ? await(IN_SCOPE, (parts + other) * 2 * MAX_STATE_WORDS) : identity(w);
  own = reduce_warp(IN_SCOPE, own, WARP);
#endif
  return own;
}

#else

GF_INLINE State reduce_row(SCOPE, Role role, State own, GF_LOCAL State *shared) {
  return reduce_in_memory(IN_SCOPE, own, (u32)role.lane, (u32)LANES, shared);
}

#endif

GF_INLINE void stage(SCOPE, Role role, Leaves *x, GF_LOCAL u64 *shared_words) {
#if IS_DUPLICATE
  const Result result = x[0].ORIGINAL;
#else
  State states[TILE];
  GF_UNROLL for (int k = 0; k < TILE; k++) {
    const Value input = compute(IN_SCOPE, x[k]).INPUT;
#if KEEPS_INPUT
    x[k].KEPT = TO_KEPT(input);
#endif
    states[k] = lift(input, position_of(w, role, k));
    if (!role.packed && position_of(w, role, k) >= (int)LENGTH) states[k] = identity(w);
  }
  GF_UNROLL for (int first = 0; first < TILE; first += VECTOR) {
    COMBINE_IN_PAIRS(states + first, VECTOR, 1);
    if (role.packed && position_of(w, role, first) >= (int)LENGTH) states[first] = identity(w);
  }
  COMBINE_IN_PAIRS(states, UNROLL, VECTOR);
  const Result result = finish(w, reduce_row(IN_SCOPE, role, states[0], (GF_LOCAL State *)shared_words));
#endif
  if (role.lane == 0 && role.part == 0 && role.exists) store_reduced(IN_SCOPE, role.row, result);
  GF_UNROLL for (int k = 0; k < TILE; k++) x[k].OUTPUT = result;
}
