/* The reduction schedule for CPUs. A work item is one part of a group of lines: of one row, or of
 * up to VECTOR adjacent columns. The thread that finishes a group's last part combines them all,
 * pairwise. */
#define CHAIN 32 /* the most elements that are added sequentially */
#define FETCH(at, j, position) fetch(IN_SCOPE, at, j, position)

/* Combines `count` runs of `width` states, `spacing` apart, into the first. */
GF_INLINE void reduce_runs(SCOPE, State *states, i64 count, i64 spacing, i64 width) {
  for (i64 gap = 1; gap < count; gap *= 2) {
    for (i64 k = 0; k + gap < count; k += 2 * gap) {
      State *left = states + k * spacing, *right = left + gap * spacing;
      GF_INDEPENDENT
      for (i64 j = 0; j < width; j++) left[j] = combine(IN_SCOPE, left[j], right[j]);
    }
  }
}

GF_INLINE void store_part(SCOPE, i64 group, i64 part, i64 line, i64 width, const State *states) {
  if (PARTS > 1) {
    State *partials = PARTIALS + line * PARTS;
    for (i64 j = 0; j < width; j++) partials[part * width + j] = states[j];
    if (!gf_arrives_last(PERSISTENT + group, (u32)PARTS)) return;
    reduce_runs(IN_SCOPE, partials, PARTS, width, width);
    states = partials;
  }
  const Cursor at = locate(w, line, 0);
  for (i64 j = 0; j < width; j++) STORE(at, j, states[j]);
}

#if BY_COLUMNS

#if IS_ARGMIN || IS_ARGMAX

/* A loop over (value, position) pairs does not vectorise, so they are kept in two arrays. */
GF_INLINE void reduce_chain(SCOPE, i64 line, i64 width, i64 row, i64 end, State *states) {
  Total best[VECTOR];
  i32 first[VECTOR];
  for (i64 j = 0; j < width; j++) best[j] = identity(w).total, first[j] = 0;
  for (int k = 0; k < end - row; k++) {
    const Cursor at = locate(w, line, row + k);
    GF_INDEPENDENT
    for (i64 j = 0; j < width; j++) {
      const Total next = FETCH(at, j, 0).total, old = best[j];
      const bool stays = (IS_ARGMIN ? old <= next : next <= old) | (old != old);
      first[j] ^= (first[j] ^ k) & (stays - 1);
      best[j] = EXTREME(old, next);
    }
  }
  for (i64 j = 0; j < width; j++) states[j] = make_state(best[j], row + first[j]);
}

#else

/* Short rows that are contiguous in memory are processed STACKED at a time, as one wider row. */
GF_INLINE void reduce_chain(SCOPE, i64 line, i64 width, i64 row, i64 end, State *states) {
  const i64 stacked = IS_FLAT ? STACKED : 1;
  for (i64 j = 0; j < width * stacked; j++) states[j] = identity(w);
  for (; UNROLL > 1 && row + 4 * stacked <= end; row += 4 * stacked) {
    const Cursor a = locate(w, line, row), b = locate(w, line, row + stacked);
    const Cursor c = locate(w, line, row + 2 * stacked), d = locate(w, line, row + 3 * stacked);
    GF_INDEPENDENT
    for (i64 j = 0; j < width * stacked; j++) {
      const State early = combine(IN_SCOPE, FETCH(a, j, row), FETCH(b, j, row + 1));
      const State late = combine(IN_SCOPE, FETCH(c, j, row + 2), FETCH(d, j, row + 3));
      states[j] = combine(IN_SCOPE, states[j], combine(IN_SCOPE, early, late));
    }
  }
  for (; row < end; row += stacked) {
    const Cursor at = locate(w, line, row);
    const i64 count = width * SMALLER(stacked, end - row);
    for (i64 j = 0; j < count; j++) states[j] = combine(IN_SCOPE, states[j], FETCH(at, j, row));
  }
}

#endif

GF_INLINE void schedule(SCOPE, i64 first, i64 end) {
  const i64 groups_in_row = (LAST_EXTENT + VECTOR - 1) / VECTOR, chain = CHAIN * STACKED;
  for (i64 item = first; item < end; item++) {
    const i64 part = item / GROUPS, group = item % GROUPS, column = group % groups_in_row * VECTOR;
    const i64 line = group / groups_in_row * LAST_EXTENT + column;
    const i64 width = SMALLER(VECTOR, LAST_EXTENT - column);
    const i64 start = part * PART_LENGTH, stop = SMALLER(start + PART_LENGTH, LENGTH);
    State states[VECTOR], more[VECTOR];
    for (i64 row = start; row < stop; row += chain) {
      reduce_chain(IN_SCOPE, line, width, row, SMALLER(row + chain, stop), row > start ? more : states);
      for (i64 j = 0; j < (row > start ? width * STACKED : 0); j++)
        states[j] = combine(IN_SCOPE, states[j], more[j]);
    }
    reduce_runs(IN_SCOPE, states, STACKED, width, width);
    store_part(IN_SCOPE, group, part, line, width, states);
  }
}

#else

GF_INLINE State reduce_in_order(SCOPE, Cursor at, i64 position, i64 count) {
  State state = identity(w);
#if (IS_MIN || IS_MAX) && IS_INEXACT
  /* With NaN kept apart, each step is one instruction. */
  bool has_nan = 0;
  for (i64 j = 0; j < count; j++) {
    const State next = FETCH(at, j, position + j);
    state = (IS_MIN ? next < state : state < next) ? next : state;
    has_nan |= next != next;
  }
  return has_nan ? (State)__builtin_nan("") : state;
#else
  for (i64 j = 0; j < count; j++) state = combine(IN_SCOPE, state, FETCH(at, j, position + j));
  return state;
#endif
}

#define REDUCE_HALF(lanes, half) \
  _Pragma("GCC unroll 1") for (int j = 0; j < (half); j++) \
    lanes[j] = combine(IN_SCOPE, lanes[j], lanes[j + (half)])

#if IS_ARGMIN || IS_ARGMAX

/* A loop over (value, position) pairs does not vectorise. Two passes over a cached run do: one
 * finds the extreme value, and the other its first position, unless the `earlier` state is as good. */
GF_INLINE State find_extreme(SCOPE, Cursor at, i64 position, int count, const State *earlier) {
  Total lanes[VECTOR], best = identity(w).total;
  for (int j = 0; j < VECTOR; j++) lanes[j] = best;
  for (i64 done = 0; done < count; done += VECTOR)
    for (i64 j = 0; j < SMALLER(VECTOR, count - done); j++)
      lanes[j] = EXTREME(lanes[j], FETCH(at, done + j, 0).total);
  for (int j = 0; j < VECTOR; j++) best = EXTREME(best, lanes[j]);
  if (earlier && (IS_ARGMIN ? earlier->total <= best : best <= earlier->total)) return *earlier;
  int first = count - 1;
  for (int j = 0; j < count; j++) {
    const Total total = FETCH(at, j, 0).total;
    const int found = (total == best) | (total != total) ? j : count;
    first = SMALLER(first, found);
  }
  return make_state(best, position + first);
}

#endif

/* Reduces up to VECTOR * CHAIN consecutive elements. `earlier` is NULL, or a state of some before them. */
GF_INLINE State reduce_run(SCOPE, Cursor at, i64 position, i64 count, const State *earlier) {
  /* The compiler vectorises an extreme of integers itself, and does that better for few lanes. */
  if (VECTOR == 1 || count < VECTOR / 2 || ((IS_MIN || IS_MAX) && !IS_INEXACT && VECTOR <= 16))
    return reduce_in_order(IN_SCOPE, at, position, count);
#if IS_ARGMIN || IS_ARGMAX
  if (UNROLL > 1) return count < 4 * VECTOR ? reduce_in_order(IN_SCOPE, at, position, count)
                                            : find_extreme(IN_SCOPE, at, position, (int)count, earlier);
#endif
  State lanes[VECTOR];
  for (int j = 0; j < VECTOR; j++) lanes[j] = identity(w);
  i64 done = 0;
  for (; done + VECTOR <= count; done += VECTOR) {
    GF_INDEPENDENT
    for (i64 j = 0; j < VECTOR; j++)
      lanes[j] = combine(IN_SCOPE, lanes[j], FETCH(at, done + j, position + done + j));
  }
  for (i64 j = 0; j < count - done; j++)
    lanes[j] = combine(IN_SCOPE, lanes[j], FETCH(at, done + j, position + done + j));
  REDUCE_HALF(lanes, VECTOR / 2);
  REDUCE_HALF(lanes, VECTOR / 4);
  REDUCE_HALF(lanes, VECTOR / 8);
  REDUCE_HALF(lanes, VECTOR / 16);
  REDUCE_HALF(lanes, VECTOR / 32);
  REDUCE_HALF(lanes, VECTOR / 64);
  return lanes[0];
}

/* The runs are combined pairwise as they come, in the way that a binary counter carries. */
GF_INLINE State reduce_part(SCOPE, i64 line, i64 position, i64 end) {
  State pending[64];
  int depth = 0;
  for (u64 runs = 0; position < end; runs++) {
    i64 count = SMALLER(end - position, VECTOR * CHAIN);
    if (INNER_RANK > 1) count = SMALLER(count, LAST_EXTENT - position % LAST_EXTENT);
    State state = reduce_run(IN_SCOPE, locate(w, line, position), position, count, depth ? pending : 0);
    position += count;
    for (u64 carry = position < end ? runs : ~(u64)0; (carry & 1) && depth > 0; carry >>= 1)
      state = combine(IN_SCOPE, pending[--depth], state);
    pending[depth++] = state;
  }
  return pending[0];
}

GF_INLINE void reduce_short_lines(SCOPE, i64 first, i64 end, i64 length) {
  GF_INDEPENDENT
  for (i64 line = first; line < end; line++) {
    Cursor at = locate(w, line, 0);
    at.i = line * length;
    STORE(at, 0, reduce_in_order(IN_SCOPE, at, 0, length));
  }
}

GF_INLINE void schedule(SCOPE, i64 first, i64 end) {
  if (IS_SHORT) {
    /* With a constant length, the compiler vectorises across the lines. */
    const i64 known = IS_FLAT && UNROLL > 1 ? LENGTH : 0;
    if (known == 2) reduce_short_lines(IN_SCOPE, first, end, 2);
    else if (known == 3) reduce_short_lines(IN_SCOPE, first, end, 3);
    else if (known == 4) reduce_short_lines(IN_SCOPE, first, end, 4);
    else reduce_short_lines(IN_SCOPE, first, end, LENGTH);
    return;
  }
  i64 line = first / PARTS, part = first % PARTS;
  for (i64 item = first; item < end; item++) {
    const i64 start = part * PART_LENGTH;
    const State state = reduce_part(IN_SCOPE, line, start, SMALLER(start + PART_LENGTH, LENGTH));
    store_part(IN_SCOPE, line, part, line, 1, &state);
    if (++part == PARTS) part = 0, line++;
  }
}

#endif
