/* A block takes one part of a group of lines. Its threads are slots, which have lines of their own,
 * times lanes, which share them. Neighbouring threads are lanes of a row, or slots of columns.
 *
 * The parts of a line are combined by the block that finishes last or, without fences, by a second
 * launch. Either way the order is fixed. */
#define HELD (BY_COLUMNS ? VECTOR : IS_SHORT ? UNROLL : 1) /* lines for each thread */

typedef struct {
  u32 lane, lanes;
  u32 lane_gap;         /* between the threads of neighbouring lanes */
  Index line, line_gap; /* the first that is held, and the distance to the next */
} Seat;

GF_INLINE Seat take_seat(Words w, u32 group) {
  const u32 thread = GF_THREAD, lanes = 1u << (u32)LANE_BITS, slots = THREADS >> (u32)LANE_BITS;
  const u32 slot = BY_COLUMNS ? thread & (slots - 1) : thread >> (u32)LANE_BITS;
  const Seat seat = {BY_COLUMNS ? (thread << (u32)LANE_BITS) / THREADS : thread & (lanes - 1), lanes,
                     BY_COLUMNS ? slots : 1,
                     (Index)group * (Index)(slots * HELD) + (Index)(BY_COLUMNS ? slot * VECTOR : slot),
                     BY_COLUMNS ? 1 : (Index)slots};
  return seat;
}

GF_INLINE void fold_tile(SCOPE, Seat seat, Index position, Index step, Index end, State *held) {
  Vector vectors[UNROLL];
  State states[UNROLL * VECTOR];
  GF_UNROLL for (int u = 0; u < UNROLL; u++)
    vectors[u] = IS_SHORT ? vector_at(w, seat.line + u * seat.line_gap, position, end)
                          : vector_at(w, seat.line, position + u * step, end);
  fetch_tile(IN_SCOPE, vectors, states);
  GF_UNROLL for (int h = 0; h < HELD; h++) {
    State *own = states + h * (BY_COLUMNS ? 1 : VECTOR);
    COMBINE_IN_PAIRS(own, UNROLL * VECTOR / HELD, BY_COLUMNS ? VECTOR : 1);
    held[h] = IS_SHORT ? own[0] : combine(IN_SCOPE, held[h], own[0]);
  }
}

/* Lanes take turns, unless the order matters: then each has a stretch of its own. */
GF_INLINE void fold_elements(SCOPE, Seat seat, u32 part, State *held) {
  const Index width = BY_COLUMNS ? 1 : VECTOR;
  if (IS_SHORT) {
    fold_tile(IN_SCOPE, seat, seat.lane * width, 0, (Index)LENGTH, held);
    return;
  }
  const i64 stretch = PART_LENGTH >> (IS_CUSTOM ? (u32)LANE_BITS : 0);
  const i64 start = part * PART_LENGTH + (IS_CUSTOM ? seat.lane * stretch : 0);
  const Index end = (Index)SMALLER(start + stretch, LENGTH);
  const Index step = IS_CUSTOM ? width : (Index)seat.lanes * width;
  Index position = (Index)SMALLER(start, LENGTH) + (IS_CUSTOM ? 0 : (Index)seat.lane * width);
  for (; position < end; position += UNROLL * step)
    fold_tile(IN_SCOPE, seat, position, step, end, held);
}

GF_INLINE void fold_partials(SCOPE, Seat seat, State *held) {
  enum { BATCH = HELD > 4 ? 2 : 16 / HELD };
  const u32 each = ((u32)PARTS + seat.lanes - 1) >> (u32)LANE_BITS;
  const u32 end = SMALLER((seat.lane + 1) * each, (u32)PARTS);
  for (u32 part = seat.lane * each; part < end; part += BATCH) {
    State states[HELD * BATCH];
    GF_UNROLL for (int k = 0; k < HELD * BATCH; k++) {
      const Index line = seat.line + k / BATCH * seat.line_gap;
      states[k] = identity(w);
      if (part + k % BATCH < end && line < (Index)LINES)
        states[k] = PARTIALS[(part + k % BATCH) * LINES + line];
    }
    GF_UNROLL for (int h = 0; h < HELD; h++) {
      COMBINE_IN_PAIRS(states + h * BATCH, BATCH, 1);
      held[h] = combine(IN_SCOPE, held[h], states[h * BATCH]);
    }
  }
}

/* Leaves the lines' states with lane 0. */
GF_INLINE void fold_lanes(SCOPE, Seat seat, State *held, GF_LOCAL State *shared) {
  for (u32 gap = 1; gap < seat.lanes; gap *= 2) {
    const u32 distance = gap * seat.lane_gap;
    GF_UNROLL for (int h = 0; h < HELD; h++) {
      const State next = state_of(GF_THREAD ^ distance, held[h], IS_SHORT || distance < 32, shared);
      if ((seat.lane & (2 * gap - 1)) == 0) held[h] = combine(IN_SCOPE, held[h], next);
    }
  }
}

GF_INLINE void store_lines(SCOPE, Seat seat, const State *held, bool is_partial, u32 part) {
  GF_UNROLL for (int h = 0; h < HELD; h++) {
    const Index line = seat.line + h * seat.line_gap;
    if (seat.lane > 0 || line >= (Index)LINES) continue;
    if (is_partial) PARTIALS[part * LINES + line] = held[h];
    else *destination(IN_SCOPE, locate(w, line, 0), 0) = finish(w, held[h]);
  }
}

GF_INLINE void schedule(SCOPE, GF_LOCAL State *shared) {
  const bool is_first_pass = HAS_FENCES || IS_SHORT || PASS == 0;
  const bool is_partial = !IS_SHORT && PARTS > 1 && is_first_pass;
  const u32 part = is_partial ? (u32)GF_BLOCK / (u32)GROUPS : 0;
  const u32 group = (u32)GF_BLOCK - part * (u32)GROUPS;
  const Seat seat = take_seat(w, group);
  State held[HELD];
  GF_UNROLL for (int h = 0; h < HELD; h++) held[h] = identity(w);
  if (is_first_pass) fold_elements(IN_SCOPE, seat, part, held);
  else fold_partials(IN_SCOPE, seat, held);
  fold_lanes(IN_SCOPE, seat, held, shared);
  store_lines(IN_SCOPE, seat, held, is_partial, part);
#if HAS_FENCES
  if (!is_partial || !gf_arrives_last(LASTING + group, (u32)PARTS)) return;
  GF_UNROLL for (int h = 0; h < HELD; h++) held[h] = identity(w);
  fold_partials(IN_SCOPE, seat, held);
  fold_lanes(IN_SCOPE, seat, held, shared);
  store_lines(IN_SCOPE, seat, held, false, 0);
#endif
}
