/* Defines State, a reduction's accumulator, for one kind and one dtype. */
typedef struct {
  Total total;
#if HOLDS_POSITION
  i32 position;
#endif
} State;

GF_INLINE State OWN(combine)(State a, State b) {
#if HOLDS_POSITION
  const bool a_is_nan = a.total != a.total, b_is_nan = b.total != b.total;
  const bool beats = (IS_LEAST ? b.total < a.total : a.total < b.total) | (b_is_nan & !a_is_nan);
  const bool ties = (a.total == b.total) | (a_is_nan & b_is_nan);
  const bool wins = beats | (ties & (b.position < a.position));
  a.total = wins ? b.total : a.total;
  a.position = wins ? b.position : a.position;
#else
  a.total = COMBINE(a.total, b.total);
#endif
  return a;
}

#if HAS_BLOCKS
/* Gives each of `lanes` threads, which are `gap` apart, the combination of their states. Every
 * thread of the block must call it. All combine in the same order, so that they get the same bits. */
GF_INLINE State OWN(across)(Team *team, State own, const int gap, const int lanes) {
  const int end = gap * lanes;
  int step = gap;
#ifdef GF_SHUFFLE
  GF_UNROLL for (; step < end && step < 32; step *= 2) {
    State other;
    other.total = (Total)GF_SHUFFLE(+own.total, THREAD ^ step);
#if HOLDS_POSITION
    other.position = GF_SHUFFLE(own.position, THREAD ^ step);
#endif
    const bool swaps = !COMMUTES && THREAD & step;
    own = OWN(combine)(swaps ? other : own, swaps ? own : other);
  }
#endif
  if (step == end) return own;
  GF_LOCAL State *const states = (GF_LOCAL State *)(team->shared + (team->shared_half ^= THREADS * PARTIAL_WORDS));
  const int first = THREAD - THREAD % end + THREAD % gap;
  if (THREAD % step < gap) states[THREAD] = own;
  BLOCK_BARRIER;
  own = states[first];
  for (int k = step; k < end; k += step) own = OWN(combine)(own, states[first + k]);
  return own;
}
#endif
