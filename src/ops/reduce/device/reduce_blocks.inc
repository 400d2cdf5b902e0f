/* The reduction schedule for GPUs. A block reduces one part of a group of lines. Its threads form a
 * grid of slots by lanes: each slot has its own lines, and the lanes of a slot share them. So that
 * loads coalesce, adjacent threads are different lanes when reducing rows. When reducing columns,
 * a few slots from one row of the last axis lie side by side, and then come the lanes.
 *
 * The parts of a line are combined by the block that finishes last or, without fences, by a second
 * launch. Either way the order is fixed. */
#define HELD (BY_COLUMNS ? VECTOR : IS_SHORT ? UNROLL : 1) /* lines for each thread */

#define ROLLED _Pragma("unroll 1")

typedef struct {
  u32 lane, lanes;
  u32 lane_gap;         /* the distance between the threads of adjacent lanes */
  Index line, line_gap; /* the thread's first line, and the distance to its next */
  int columns;          /* how many of its lines exist, when reducing columns */
} Role;

GF_INLINE Role thread_role(Words w, u32 group) {
  const u32 thread = GF_THREAD, lanes = 1u << (u32)LANE_BITS, side_bits = BY_COLUMNS ? (u32)COLUMN_BITS : 0;
  const u32 slots = THREADS >> side_bits >> (u32)LANE_BITS, slot = thread >> side_bits >> (u32)LANE_BITS;
  Role role = {thread >> side_bits & (lanes - 1), lanes, 1u << side_bits,
               (Index)group * (Index)(slots * (BY_COLUMNS ? 1 : HELD)) + (Index)slot, BY_COLUMNS ? 1 : (Index)slots, 0};
  if (!BY_COLUMNS) return role;
  const Index width = (Index)LAST_EXTENT, chunks = ((width - 1) / VECTOR >> side_bits) + 1;
  const Index row = INNER_RANK == 1 ? 0 : chunks == 1 ? role.line
                  : (Index)gf_high_product_u64(sizeof(Index) == 4 ? (u32)role.line : (u64)role.line, (u64)PER_CHUNK);
  const Index column = ((role.line - row * chunks) << side_bits | (Index)(thread & (role.lane_gap - 1))) * VECTOR;
  const bool exists = column < width && (i64)row * width < LINES;
  role.line = exists ? row * width + column : (Index)LINES;
  role.columns = exists ? (int)SMALLER(width - column, VECTOR) : 0;
  return role;
}

GF_INLINE bool has_line(Words w, Role role, int h) {
  return BY_COLUMNS ? h < role.columns : role.line + h * role.line_gap < (Index)LINES;
}

/* Combines `count` elements that are `spacing` apart into the first. Missing ones come last. */
GF_INLINE void combine_elements(SCOPE, State *states, int count, int spacing) {
#if IS_MOMENTS
  /* Two passes over the registers take one division, where pairs would take one each. */
  State all = identity(w);
  GF_UNROLL for (int k = 0; k < count; k++) all.count += states[k * spacing].count;
  EACH_PART {
    Part offset = 0;
    GF_UNROLL for (int k = 1; k < count; k++)
      offset += states[k * spacing].count * (states[k * spacing].mean[p] - states[0].mean[p]);
    all.mean[p] = states[0].mean[p] + offset * inverse_of(all.count);
    GF_UNROLL for (int k = 0; k < count; k++) {
      const Part deviation = states[k * spacing].count * (states[k * spacing].mean[p] - all.mean[p]);
      all.total += deviation * deviation;
    }
  }
  states[0] = all;
#else
  COMBINE_IN_PAIRS(states, count, spacing);
#endif
}

GF_INLINE void reduce_tile(SCOPE, const Vector *vectors, State *held) {
  State states[UNROLL * VECTOR];
  fetch_tile(IN_SCOPE, vectors, states);
  GF_UNROLL for (int h = 0; h < HELD; h++) {
    State *own = states + h * (BY_COLUMNS ? 1 : VECTOR);
    combine_elements(IN_SCOPE, own, UNROLL * VECTOR / HELD, BY_COLUMNS ? VECTOR : 1);
    held[h] = IS_SHORT ? own[0] : combine(IN_SCOPE, held[h], own[0]);
  }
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
  enum { BATCH = !HAS_FENCES ? 1 : HELD * SUMS > 4 ? 2 : 16 / (HELD * SUMS) };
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

/* Combines the lanes that are in one warp, and returns how many those are. */
GF_INLINE u32 reduce_near_lanes(SCOPE, Role role, State *held) {
  u32 gap = 1;
#ifdef GF_SHUFFLE
  for (; gap < role.lanes && gap * role.lane_gap < 32; gap *= 2) {
    GF_UNROLL for (int h = 0; h < HELD; h++) {
      const State next = state_of(GF_THREAD ^ gap * role.lane_gap, held[h]);
      if ((role.lane & (2 * gap - 1)) == 0) held[h] = combine(IN_SCOPE, held[h], next);
    }
  }
#endif
  return gap;
}

/* Combines the lanes' states and stores them. Columns are dealt out again through shared memory, so that
 * adjacent threads store adjacent results. */
GF_INLINE void finish_lines(SCOPE, Role role, State *held, bool is_partial, u32 part, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, near = reduce_near_lanes(IN_SCOPE, role, held);
#if BY_COLUMNS
  /* Each thread leaves its number of columns, and above that where their results go. */
  GF_LOCAL u64 *const targets = (GF_LOCAL u64 *)(shared + LARGER(THREADS, 8) * HELD);
  const Cursor origin = locate(w, 0, 0);
  GF_GLOBAL Stored *const results = destination(IN_SCOPE, origin, 0);
  const Index step = (Index)(destination(IN_SCOPE, origin, 1) - results);
  const i64 place = is_partial ? part * LINES + role.line : destination(IN_SCOPE, locate(w, role.line, 0), 0) - results;
  targets[thread] = (u64)place << 8 | (u32)role.columns;
  GF_UNROLL for (int h = 0; h < HELD; h++) shared[thread * HELD + h] = held[h];
  GF_BARRIER;
  for (u32 number = thread; number < THREADS * HELD >> (u32)LANE_BITS; number += THREADS) {
    const u32 slot = number / HELD, h = number % HELD, beside = slot & (role.lane_gap - 1);
    const u32 first = (slot - beside) * role.lanes + beside;
    const u64 target = targets[first];
    State state = shared[first * HELD + h];
    ROLLED for (u32 lane = near; lane < role.lanes; lane += near)
      state = combine(IN_SCOPE, state, shared[(first + lane * role.lane_gap) * HELD + h]);
    if (h >= (u8)target) continue;
    if (is_partial) PARTIALS[(target >> 8) + h] = state;
    else results[(i64)(target >> 8) + (Index)h * step] = finish(w, state);
  }
#else
  GF_UNROLL for (int h = 0; h < HELD; h++) {
#ifdef GF_SHUFFLE
    if (!IS_SHORT && near < role.lanes) {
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
