/* Assigns the elements of fused rows to a GPU's threads. A thread holds TILE elements of each of ROWS rows:
 * whole vectors if they are aligned, and otherwise elements interleaved with those of the other
 * lanes, which coalesces at any alignment. Positions past the end of the row, or past the last row,
 * are clamped, so that neither loads nor steps need a branch. */
#define TILE (UNROLL * VECTOR)

/* The offset of a stage's words in shared memory, and their total. With shuffles each stage has its
 * own words, one state for each warp, and so needs only one barrier. */
#if defined(GF_SHUFFLE) && !IS_ACROSS
#define SHARED_OFFSET(stage) (MAX_STATE_WORDS * WARP * (stage))
#define SHARED_WORDS SHARED_OFFSET(STAGES)
#else
#define SHARED_OFFSET(stage) 0
#define SHARED_WORDS (MAX_STATE_WORDS * THREADS)
#endif

/* Without shuffles, choosing a packed path at run time would put barriers in a branch. */
#ifdef GF_SHUFFLE
#define IS_PACKED (VECTOR > 1 && ALIGNED_STRIDES && IS_ALIGNED)
#else
#define IS_PACKED 0
#endif

typedef struct {
  Cursor row;
  Index line;
  int lane, first, gap; /* its first position, and the distance between the elements of a vector */
  int slot, part;
  bool exists, packed;
} Role;

GF_INLINE Role thread_role(SCOPE, bool packed, int row) {
  const u32 thread = GF_THREAD, group = POSTS ? (u32)GF_BLOCK / (u32)PARTS : (u32)GF_BLOCK;
#if IS_ACROSS
  const u32 beside = thread % (THREADS / LANES);
  const int lane = LANES > 1 ? (int)(thread / (THREADS / LANES) % LANES) : 0;
#else
  const u32 beside = thread >> (u32)LANE_BITS;
  const int lane = (int)(thread - (beside << (u32)LANE_BITS));
#endif
  const int slot = row * (int)SLOTS + (int)beside;
  const int part = POSTS ? (int)((u32)GF_BLOCK - group * (u32)PARTS) : 0;
  const Index line = (Index)group * ROWS * (Index)SLOTS + (Index)slot;
  const Role role = {locate(w, SMALLER(line, (Index)LINES - 1), 0), line, lane,
                     part * TILE * (int)LANES + (packed ? lane * VECTOR : lane), packed ? 1 : (int)LANES,
                     slot, part, line < (Index)LINES, packed};
  return role;
}

#define EACH_ROW(statement) \
  GF_UNROLL for (int row = 0; row < ROWS; row++) { \
    const Role role = roles[row]; \
    Leaves *const x = tiles[row]; \
    statement; \
  }

GF_INLINE int position_of(Words w, Role role, int k) {
  return role.first + k / VECTOR * VECTOR * (int)LANES + k % VECTOR * role.gap;
}

GF_INLINE Cursor advance(Cursor at, int count) {
  at.i += count, at.LAST_COORDINATE += count;
  return at;
}

#define LOAD_TILE(load_one, load_several, from, to) \
  if (role.packed) { \
    GF_UNROLL for (int k = from; k < to; k += VECTOR) \
      load_several(IN_SCOPE, advance(role.row, SMALLER(position_of(w, role, k), (int)LENGTH - VECTOR)), x + k); \
  } else { \
    GF_UNROLL for (int k = from; k < to; k++) \
      load_one(IN_SCOPE, role.row, SMALLER(position_of(w, role, k), (int)LENGTH - 1), x + k); \
  }

/* Computes and stores the vector that starts at element `k` of the tile, and returns whether the
 * row goes on. The early return makes each store dominate the next, so the compiler computes their
 * common subexpressions only once, such as the square root of the row's variance. */
GF_INLINE bool store_results(SCOPE, Role role, const Leaves *x, int k, GF_LOCAL Stored *staged) {
  const int end = role.exists ? (int)LENGTH : 0;
  Results y[VECTOR];
  GF_UNROLL for (int j = 0; j < VECTOR; j++) {
    if ((j == 0 || !role.packed) && position_of(w, role, k + j) >= end) return 0;
    y[j] = compute(IN_SCOPE, x[k + j]);
    const Stored stored = STORED(y[j]);
    if (STAGED) staged[role.slot * (int)LENGTH + position_of(w, role, k + j)] = stored;
    else if (!role.packed) store(IN_SCOPE, role.row, position_of(w, role, k + j), stored);
  }
  if (role.packed) store_vector(IN_SCOPE, advance(role.row, position_of(w, role, k)), y);
  return 1;
}

/* The threads of a short row would write parts of many sectors, so the block stores its rows as one. */
GF_INLINE void store_staged(SCOPE, GF_LOCAL Stored *staged) {
  const Index first = (Index)GF_BLOCK * ROWS * (Index)SLOTS;
  const int count = (int)SMALLER((Index)LINES - first, ROWS * (Index)SLOTS) * (int)LENGTH;
  const Cursor at = locate(w, first, 0);
  GF_BARRIER;
  GF_UNROLL for (int k = 0; k < ROWS * TILE; k++) {
    const int place = k * (STAGED / (ROWS * TILE)) + (int)GF_THREAD;
    if (place < count) store(IN_SCOPE, at, place, staged[place]);
  }
}
