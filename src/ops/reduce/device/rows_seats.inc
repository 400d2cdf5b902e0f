/* A thread holds TILE elements of one row: whole vectors where they are aligned, and otherwise in
 * turns with the other lanes, which coalesces at any alignment. Where the row or the rows have
 * ended it reads the last again, so that neither loads nor steps need a branch. */
#define TILE (UNROLL * VECTOR)

/* Where a stage's shared words start, and how many all have. With shuffles each stage has its own,
 * for a state of each team, and so needs only one barrier. */
#ifdef GF_SHUFFLE
#define ROOM(stage) (STATE_ROOM * TEAM * (stage))
#define ALL_ROOM ROOM(STAGES)
#else
#define ROOM(stage) 0
#define ALL_ROOM (STATE_ROOM * THREADS)
#endif

/* Without shuffles, the choice would put barriers in a branch. */
#ifdef GF_SHUFFLE
#define IS_PACKED (VECTOR > 1 && EVEN && IS_ALIGNED)
#else
#define IS_PACKED 0
#endif

typedef struct {
  Cursor row;
  int lane, first, gap; /* the first position, and the distance between those of a vector */
  bool exists, packed;
} Seat;

GF_INLINE Seat take_seat(SCOPE, bool packed) {
  const u32 thread = GF_THREAD, slot = thread >> (u32)LANE_BITS;
  const int lane = (int)(thread - (slot << (u32)LANE_BITS));
  const Index line = (Index)GF_BLOCK * (Index)SLOTS + (Index)slot;
  const Seat seat = {locate(w, SMALLER(line, (Index)LINES - 1), 0), lane, packed ? lane * VECTOR : lane,
                     packed ? 1 : (int)LANES, line < (Index)LINES, packed};
  return seat;
}

GF_INLINE int position_of(Words w, Seat seat, int k) {
  return seat.first + k / VECTOR * VECTOR * (int)LANES + k % VECTOR * seat.gap;
}

GF_INLINE Cursor advance(Cursor at, int count) {
  at.i += count, at.LAST_COORDINATE += count;
  return at;
}

#define LOAD_TILE(load_one, load_several, from, to) \
  if (seat.packed) { \
    GF_UNROLL for (int k = from; k < to; k += VECTOR) \
      load_several(IN_SCOPE, advance(seat.row, SMALLER(position_of(w, seat, k), (int)LENGTH - VECTOR)), x + k); \
  } else { \
    GF_UNROLL for (int k = from; k < to; k++) \
      load_one(IN_SCOPE, seat.row, SMALLER(position_of(w, seat, k), (int)LENGTH - 1), x + k); \
  }

/* Computes and stores the vector that starts with element `k` of the tile, and tells whether the
 * row goes on. Since each store is reached only through those before it, the compiler computes
 * just once what they have in common, such as a root of the row's variance. */
GF_INLINE bool store_results(SCOPE, Seat seat, const Leaves *x, int k) {
  const int end = seat.exists ? (int)LENGTH : 0;
  Results y[VECTOR];
  GF_UNROLL for (int j = 0; j < VECTOR; j++) {
    if ((j == 0 || !seat.packed) && position_of(w, seat, k + j) >= end) return 0;
    y[j] = compute(IN_SCOPE, x[k + j]);
    if (!seat.packed) store(IN_SCOPE, seat.row, position_of(w, seat, k + j), y[j]);
  }
  if (seat.packed) store_vector(IN_SCOPE, advance(seat.row, position_of(w, seat, k)), y);
  return 1;
}
