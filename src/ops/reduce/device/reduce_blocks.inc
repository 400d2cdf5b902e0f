/* The reduction schedule for GPUs. A block reduces one part of a group of lines. Its threads form a
 * grid of slots by lanes: each slot has its own lines, and the lanes of a slot share them. So that
 * loads coalesce, adjacent threads are different lanes when reducing rows. When reducing columns,
 * a few slots from one row of the last axis lie side by side, and then come the lanes. They take a
 * chunk of that row. If it is not aligned, their columns are interleaved, GAP apart, and the row's last
 * chunk is moved back so that all of it can be loaded.
 *
 * The parts of a line are combined by the block that finishes last or, without fences, by a second
 * launch. Either way the order is fixed. */
#define HELD (BY_COLUMNS ? VECTOR : IS_SHORT ? UNROLL : 1) /* lines for each thread */

#define ROLLED _Pragma("unroll 1")

typedef struct {
  u32 lane, lanes;
  u32 lane_gap;         /* the distance between the threads of adjacent lanes */
  Index line, line_gap; /* the thread's first line, and the distance to its next */
  int skipped, columns; /* when reducing columns, its own lines are those between these numbers */
} Role;

GF_INLINE Role thread_role(Words w, u32 group) {
  const u32 thread = GF_THREAD, lanes = 1u << (u32)LANE_BITS, side_bits = BY_COLUMNS ? (u32)COLUMN_BITS : 0;
  const u32 slots = THREADS >> side_bits >> (u32)LANE_BITS, slot = thread >> side_bits >> (u32)LANE_BITS;
  Role role = {thread >> side_bits & (lanes - 1), lanes, 1u << side_bits,
               (Index)group * (Index)(slots * (BY_COLUMNS ? 1 : HELD)) + (Index)slot, BY_COLUMNS ? GAP : (Index)slots, 0, 0};
  if (!BY_COLUMNS) return role;
  const Index width = (Index)LAST_EXTENT, chunks = ((width - 1) / VECTOR >> side_bits) + 1;
  const Index row = INNER_RANK == 1 ? 0 : chunks == 1 ? role.line
                  : (Index)gf_high_product_u64(sizeof(Index) == 4 ? (u32)role.line : (u64)role.line, (u64)PER_CHUNK);
  const Index start = ((role.line - row * chunks) << side_bits) * VECTOR, beside = (Index)(thread & (role.lane_gap - 1));
  const Index column = GAP > 1 ? SMALLER(start, width - GAP * VECTOR) + beside : start + beside * VECTOR;
  const bool exists = (GAP > 1 ? start : column) < width && (i64)row * width < LINES;
  role.line = exists ? row * width + column : (Index)LINES;
  role.skipped = GAP > 1 && exists ? (int)(start + GAP - 1 - column) / GAP : 0;
  role.columns = !exists ? 0 : GAP > 1 ? VECTOR : (int)SMALLER(width - column, VECTOR);
  return role;
}

GF_INLINE bool has_line(Words w, Role role, int h) {
  return BY_COLUMNS ? h >= role.skipped && h < role.columns : role.line + h * role.line_gap < (Index)LINES;
}

/* A tile's element k of line h. */
#define ELEMENT(h, k) states[BY_COLUMNS ? (k) * VECTOR + (h) : (h) * VECTOR + (k)]
#define EACH_HELD GF_UNROLL for (int h = HELD - 1; h >= 0; h--)
#define PER_LINE (UNROLL * VECTOR / HELD)

#if IS_MOMENTS

/* Columns share the counts of the first, which is updated last. Missing elements count 0, and come last. */
#define COUNTED (BY_COLUMNS ? 0 : h)
#define EACH_ELEMENT GF_UNROLL for (int k = 0; k < PER_LINE; k++)
#define DEVIATION(center) (ELEMENT(COUNTED, k).count * (ELEMENT(h, k).mean[p] - (center)))

/* Sums the deviations from the mean so far, and then corrects for its move. The first tile starts from its
 * own mean, so the correction is always too small to cancel. */
GF_INLINE void add_tile(SCOPE, const State *states, State *held) {
  Part added[HELD] = {0};
  EACH_HELD EACH_ELEMENT added[h] += ELEMENT(COUNTED, k).count;
  if (IS_SHORT || held[0].count == 0) {
    EACH_HELD EACH_PART {
      Part sum = 0;
      EACH_ELEMENT sum += DEVIATION(ELEMENT(h, 0).mean[p]);
      held[h].mean[p] = ELEMENT(h, 0).mean[p] + sum * inverse_of(added[h]);
    }
  }
  EACH_HELD {
    held[h].count = held[COUNTED].count + added[h];
    EACH_PART {
      Part sum = 0, squares = 0;
      EACH_ELEMENT {
        const Part deviation = DEVIATION(held[h].mean[p]);
        sum += deviation, squares = MATH(fma)(deviation, deviation, squares);
      }
      const Part move = sum * inverse_of(held[h].count), corrected = MATH(fma)(-move, sum, squares);
      held[h].mean[p] += move;
      held[h].total += corrected >= 0 ? corrected : squares; /* which may have overflowed */
    }
  }
}

#else

GF_INLINE void add_tile(SCOPE, State *states, State *held) {
  EACH_HELD {
    COMBINE_IN_PAIRS(&ELEMENT(h, 0), PER_LINE, BY_COLUMNS ? VECTOR : 1);
    held[h] = IS_SHORT ? ELEMENT(h, 0) : combine(IN_SCOPE, held[h], ELEMENT(h, 0));
  }
}

#endif

GF_INLINE void reduce_tile(SCOPE, const Vector *vectors, State *held) {
  State states[UNROLL * VECTOR];
  fetch_tile(IN_SCOPE, vectors, states);
  add_tile(IN_SCOPE, states, held);
}

/* The lanes' elements are interleaved. For a custom reduction, where the order matters, each lane
 * has a contiguous span instead. */
GF_INLINE void reduce_elements(SCOPE, Role role, u32 part, State *held) {
  const Index width = BY_COLUMNS ? 1 : VECTOR;
  Vector vectors[UNROLL];
  if (IS_SHORT) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      vectors[u] = vector_at(w, role.line + u * role.line_gap, role.lane * width, (Index)LENGTH);
    reduce_tile(IN_SCOPE, vectors, held);
    return;
  }
  const i64 span = PART_LENGTH >> (IS_CUSTOM ? (u32)LANE_BITS : 0);
  const i64 start = part * PART_LENGTH + (IS_CUSTOM ? role.lane * span : 0);
  const Index end = role.line < (Index)LINES ? (Index)SMALLER(start + span, LENGTH) : 0;
  const Index step = IS_CUSTOM ? width : (Index)role.lanes * width;
  Index position = (Index)SMALLER(start, LENGTH) + (IS_CUSTOM ? 0 : (Index)role.lane * width);
  ROLLED for (; UNROLL > 1 && position + (UNROLL - 1) * step + width <= end; position += UNROLL * step) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++) {
      vectors[u] = inner_vector_at(w, role.line, position + u * step);
      if (BY_COLUMNS) vectors[u] = across(vectors[u], role.columns);
    }
    reduce_tile(IN_SCOPE, vectors, held);
  }
  ROLLED for (; position < end; position += UNROLL * step) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++) {
      vectors[u] = vector_at(w, role.line, position + u * step, end);
      if (BY_COLUMNS) vectors[u] = across(vectors[u], role.columns);
    }
    reduce_tile(IN_SCOPE, vectors, held);
  }
}

GF_INLINE void reduce_partials(SCOPE, Role role, State *held) {
  enum { WORDS = HELD * STATE_WORDS, BATCH = !HAS_FENCES || WORDS > 12 ? 1 : SMALLER(24 / WORDS, 16) };
  const u32 each = ((u32)PARTS + role.lanes - 1) >> (u32)LANE_BITS;
  const u32 end = SMALLER((role.lane + 1) * each, (u32)PARTS);
  ROLLED for (u32 part = role.lane * each; part < end; part += BATCH) {
    State states[HELD * BATCH];
    GF_UNROLL for (int k = 0; k < HELD * BATCH; k++) {
      const Index line = role.line + k / BATCH * role.line_gap;
      states[k] = identity(w);
      if (part + k % BATCH < end && has_line(w, role, k / BATCH))
        states[k] = PARTIALS[(part + k % BATCH) * LINES + line];
    }
    GF_UNROLL for (int h = 0; h < HELD; h++) {
      COMBINE_IN_PAIRS(states + h * BATCH, BATCH, 1);
      held[h] = combine(IN_SCOPE, held[h], states[h * BATCH]);
    }
  }
}

/* Combines the lanes that are in one warp, and returns the logarithm of how many those are. */
GF_INLINE u32 reduce_near_lanes(SCOPE, Role role, State *held) {
  u32 bits = 0;
#ifdef GF_SHUFFLE
  for (u32 gap = 1; gap < role.lanes && gap * role.lane_gap < 32; gap *= 2, bits++) {
    GF_UNROLL for (int h = 0; h < HELD; h++) {
      const State next = state_of(GF_THREAD ^ gap * role.lane_gap, held[h]);
      if ((role.lane & (2 * gap - 1)) == 0) held[h] = combine(IN_SCOPE, held[h], next);
    }
  }
#endif
  return bits;
}

/* Combines states that are in shared memory. Without shuffles they can be many, and short runs then limit
 * the rounding error. */
GF_INLINE State reduce_far_lanes(SCOPE, GF_LOCAL const State *states, u32 count, u32 spacing) {
  const u32 run = 16;
  State all;
  ROLLED for (u32 first = 0; first == 0 || (!HAS_FENCES && first < count); first += run) {
    State state = states[first * spacing];
    ROLLED for (u32 k = first + 1; k < (HAS_FENCES ? count : SMALLER(first + run, count)); k++)
      state = combine(IN_SCOPE, state, states[k * spacing]);
    all = first == 0 ? state : combine(IN_SCOPE, all, state);
  }
  return all;
}

/* Combines the lanes' states and stores them. Columns are dealt out again through shared memory, so that
 * adjacent threads store adjacent results. */
GF_INLINE void finish_lines(SCOPE, Role role, State *held, bool is_partial, u32 part, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, near = reduce_near_lanes(IN_SCOPE, role, held);
#if BY_COLUMNS
  const Cursor origin = locate(w, 0, 0);
  GF_GLOBAL Stored *const results = destination(IN_SCOPE, origin, 0);
  const Index step = (Index)(destination(IN_SCOPE, origin, GAP) - results);
  const i64 place = is_partial ? part * LINES + role.line : destination(IN_SCOPE, locate(w, role.line, 0), 0) - results;
#define STORE_COLUMN(place, state) \
  if (is_partial) PARTIALS[(place) + h * GAP] = state; \
  else results[(place) + (Index)h * step] = finish(w, state)
#if HAS_FENCES
  if ((GAP > 1 || VECTOR == 1) && role.lanes == 1) {
    EACH_HELD if (has_line(w, role, h)) { STORE_COLUMN(place, held[h]); }
    return;
  }
#endif
  /* Each thread leaves a bit for each of its columns, and above those where their results go. */
  GF_LOCAL u64 *const targets = (GF_LOCAL u64 *)(shared + LARGER(THREADS, 8) * HELD);
  targets[thread] = (u64)place << 8 | ((1u << role.columns) - 1) >> role.skipped << role.skipped;
  EACH_HELD shared[GAP > 1 ? h * THREADS + thread : thread * HELD + h] = held[h];
  GF_BARRIER;
  ROLLED for (u32 number = thread; number < THREADS * HELD >> (u32)LANE_BITS; number += THREADS) {
    const u32 slot = number / (GAP * HELD) * GAP + number % GAP, h = number / GAP % HELD;
    const u32 beside = slot & (role.lane_gap - 1), first = (slot - beside) * role.lanes + beside;
    const u64 target = targets[first];
    const State state = reduce_far_lanes(IN_SCOPE, shared + (GAP > 1 ? h * THREADS + first : first * HELD + h),
                                         role.lanes >> near, role.lane_gap * (GAP > 1 ? 1 : HELD) << near);
    if (target >> h & 1) { STORE_COLUMN((i64)(target >> 8), state); }
  }
#else
  GF_UNROLL for (int h = 0; h < HELD; h++) {
#ifdef GF_SHUFFLE
    if (!IS_SHORT && role.lanes >> near > 1) {
      if (thread % 32 == 0) shared[thread / 32] = held[h];
      GF_BARRIER;
      for (u32 warp = 1; role.lane == 0 && warp < role.lanes / 32; warp++)
        held[h] = combine(IN_SCOPE, held[h], shared[thread / 32 + warp]);
    }
#else
    held[h] = reduce_in_memory(IN_SCOPE, held[h], role.lane, role.lanes, shared);
#endif
    const Index line = role.line + h * role.line_gap;
    if (role.lane > 0 || !has_line(w, role, h)) continue;
    if (is_partial) PARTIALS[part * LINES + line] = held[h];
    else STORE(locate(w, line, 0), 0, held[h]);
  }
#endif
}

GF_INLINE void schedule(SCOPE, GF_LOCAL State *shared) {
  const bool is_first_pass = HAS_FENCES || IS_SHORT || PASS == 0;
  const bool is_partial = !IS_SHORT && PARTS > 1 && is_first_pass;
  const u32 part = is_partial ? (u32)GF_BLOCK / (u32)GROUPS : 0;
  const u32 group = (u32)GF_BLOCK - part * (u32)GROUPS;
  const Role role = thread_role(w, group);
  State held[HELD];
  GF_UNROLL for (int h = 0; h < HELD; h++) held[h] = identity(w);
  if (is_first_pass) reduce_elements(IN_SCOPE, role, part, held);
  else reduce_partials(IN_SCOPE, role, held);
  finish_lines(IN_SCOPE, role, held, is_partial, part, shared);
#if HAS_FENCES
  if (!is_partial || !gf_arrives_last(PERSISTENT + group, (u32)PARTS)) return;
  GF_UNROLL for (int h = 0; h < HELD; h++) held[h] = identity(w);
  reduce_partials(IN_SCOPE, role, held);
  finish_lines(IN_SCOPE, role, held, false, 0, shared);
#endif
}
