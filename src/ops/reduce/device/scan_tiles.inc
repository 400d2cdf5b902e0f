/* The scan for long rows on GPUs. A block scans one part of a row, or several short rows, in
 * registers. Each warp takes UNROLL runs of 32 vectors. With fences there is a single pass, by
 * decoupled look-back: a block posts its total, and waits for the totals before it. */

/* Returns `running` combined with the states of the warp's earlier threads, and then adds the whole
 * warp's states to `running`. */
GF_INLINE State scan_warp(SCOPE, State own, State *running, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, member = thread % WARP;
#ifdef GF_SHUFFLE
  GF_UNROLL for (u32 gap = 1; gap < WARP; gap *= 2) {
    const State earlier = state_of(thread - gap, own);
    if (member >= gap) own = combine(IN_SCOPE, earlier, own);
  }
  const State earlier = state_of(thread - 1, own);
  const State before = member > 0 ? combine(IN_SCOPE, *running, earlier) : *running;
  *running = combine(IN_SCOPE, *running, state_of(thread | (WARP - 1), own));
#else
  GF_BARRIER;
  shared[thread] = own;
  GF_BARRIER;
  State earlier = identity(w), warp = earlier;
  for (u32 k = 0; k < WARP; k++) {
    if (k == member) earlier = warp;
    warp = combine(IN_SCOPE, warp, shared[thread - member + k]);
  }
  const State before = combine(IN_SCOPE, *running, earlier);
  *running = combine(IN_SCOPE, *running, warp);
#endif
  return before;
}

#if HAS_FENCES

/* Returns the total of the parts before `part`. Each warp sums one level of the tree. An entry of
 * level 1 is posted before waiting for any other of that level, or the blocks would wait in a
 * chain. Higher entries are too rare for that to matter. */
GF_INLINE State look_back(SCOPE, i64 line, u32 part, State total, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, member = thread % WARP, warp = thread / WARP;
  GF_LOCAL State *levels = shared + WARPS;
  if (thread == 0) post(IN_SCOPE, STATE_WORDS * entry_of(w, line, 0, part), total);
  if (warp < (u32)LEVELS) {
    const u32 index = part >> warp * RADIX_BITS, count = index % RADIX;
    State own = identity(w);
    if (member < count) own = await(IN_SCOPE, STATE_WORDS * entry_of(w, line, warp, index - count + member));
    GF_UNROLL for (u32 gap = 1; gap < WARP; gap *= 2) {
      const State next = state_of(thread + gap, own);
      if (member % (2 * gap) == 0) own = combine(IN_SCOPE, own, next);
    }
    if (member == 0) levels[warp] = own;
    if (thread == 0 && count == RADIX - 1) {
      total = combine(IN_SCOPE, own, total);
      post(IN_SCOPE, STATE_WORDS * entry_of(w, line, 1, part / RADIX), total);
    }
  }
  GF_BARRIER;
  u32 rest = thread == 0 && part % RADIX == RADIX - 1 ? part / RADIX : 0;
  for (int level = 1; rest % RADIX == RADIX - 1; level++, rest /= RADIX) {
    total = combine(IN_SCOPE, levels[level], total);
    post(IN_SCOPE, STATE_WORDS * entry_of(w, line, level + 1, rest / RADIX), total);
  }
  State before = levels[0];
  for (int level = 1; level < (int)LEVELS; level++) before = combine(IN_SCOPE, levels[level], before);
  return before;
}

#endif

GF_INLINE void schedule(SCOPE, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, lane = thread & ((1u << (u32)LANE_BITS) - 1);
  const bool makes_entries = !HAS_FENCES && PASS > 0 && PASS < LEVELS;
  if (makes_entries) make_entry(IN_SCOPE, (i64)GF_BLOCK * THREADS + thread);
  const u32 group = GROUPS > 1 ? (u32)GF_BLOCK / (u32)PARTS : 0;
  const u32 part = (u32)GF_BLOCK - group * (u32)PARTS;
  const Index line = (Index)group * (THREADS >> (u32)LANE_BITS) + (Index)(thread >> (u32)LANE_BITS);
  const Index start = (Index)part * (Index)PART_LENGTH +
                      (Index)((lane / WARP * WARP * UNROLL + lane % WARP) * VECTOR);
  Vector vectors[UNROLL];
  State states[UNROLL * VECTOR], running = identity(w);
  const Index end = makes_entries ? 0 : (Index)LENGTH;
  const bool is_inner = HAS_FENCES && line < (Index)LINES && start + ((UNROLL - 1) * WARP + 1) * VECTOR <= end;
  if (is_inner) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++) vectors[u] = inner_vector_at(w, line, start + u * WARP * VECTOR);
    fetch_tile(IN_SCOPE, vectors, states);
  } else {
    GF_UNROLL for (int u = 0; u < UNROLL; u++) vectors[u] = vector_at(w, line, start + u * WARP * VECTOR, end);
    fetch_tile(IN_SCOPE, vectors, states);
  }
  GF_UNROLL for (int u = 0; u < UNROLL; u++) {
    State *own = states + u * VECTOR;
    GF_UNROLL for (int j = 1; j < VECTOR; j++) own[j] = combine(IN_SCOPE, own[j - 1], own[j]);
    const State before = scan_warp(IN_SCOPE, own[VECTOR - 1], &running, shared);
    GF_UNROLL for (int j = 0; j < VECTOR; j++) own[j] = combine(IN_SCOPE, before, own[j]);
  }

#ifndef GF_SHUFFLE
  GF_BARRIER;
#endif
  if (thread % WARP == 0) shared[thread / WARP] = running;
  GF_BARRIER;
  State carry = identity(w), total = identity(w);
  for (u32 warp = 0; warp < (1u << (u32)LANE_BITS) / WARP; warp++) {
    if (warp == lane / WARP) carry = total;
    total = combine(IN_SCOPE, total, shared[(thread - lane) / WARP + warp]);
  }
#if HAS_FENCES
  if (PARTS > 1) carry = combine(IN_SCOPE, look_back(IN_SCOPE, line, part, total, shared), carry);
#else
  if (PASS == 0 && LEVELS > 0 && thread == 0) PARTIALS[entry_of(w, line, 0, part)] = total;
  if (PASS < LEVELS) return;
  carry = combine(IN_SCOPE, total_before(IN_SCOPE, line, part), carry);
#endif
  if (is_inner && ALIGNED_STRIDES) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      store_states(IN_SCOPE, inner_vector_at(w, line, start + u * WARP * VECTOR), true, carry, states + u * VECTOR);
  } else {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      store_states(IN_SCOPE, vector_at(w, line, start + u * WARP * VECTOR, end), false, carry, states + u * VECTOR);
  }
}
