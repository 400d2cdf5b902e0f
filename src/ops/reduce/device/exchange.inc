/* Exchanges states between threads. Within a block, every thread must take part. */
#define STATE_WORDS ((int)(sizeof(State) + 3) / 4)
typedef union { u32 words[STATE_WORDS]; State state; } StateWords;

#ifdef GF_SHUFFLE

/* Returns the state of another thread of the same warp. */
GF_INLINE State state_of(u32 thread, State own) {
  StateWords both = {{0}};
  both.state = own;
  GF_UNROLL for (int k = 0; k < STATE_WORDS; k++) both.words[k] = GF_SHUFFLE(both.words[k], thread);
  return both.state;
}

#else

/* Gives each of `lanes` adjacent threads the combination of their states. No barrier
 * is inside a loop or a branch, since that takes some compilers seconds to compile. */
GF_INLINE State reduce_in_memory(SCOPE, State own, u32 lane, u32 lanes, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, first = thread - lane, run = 16;
  GF_BARRIER;
  shared[thread] = own;
  GF_BARRIER;
  if (lane % run == 0) {
    for (u32 k = 1; k < SMALLER(run, lanes - lane); k++) own = combine(IN_SCOPE, own, shared[thread + k]);
    shared[thread] = own;
  }
  GF_BARRIER;
  own = shared[first];
  for (u32 k = run; k < lanes; k += run) own = combine(IN_SCOPE, own, shared[first + k]);
  return own;
}

#endif

#if POSTS

/* These pass a state to other blocks. Each word is tagged with the epoch, so a reader can tell that it is
 * current without a fence. */
GF_INLINE void post(SCOPE, i64 first_word, State state) {
  volatile GF_GLOBAL u64 *tagged_words = PERSISTENT + first_word;
  StateWords both = {{0}};
  both.state = state;
  GF_UNROLL for (int k = 0; k < STATE_WORDS; k++) tagged_words[k] = (u64)EPOCH << 32 | both.words[k];
}

GF_INLINE State await(SCOPE, i64 first_word) {
  volatile GF_GLOBAL u64 *tagged_words = PERSISTENT + first_word;
  StateWords both;
  for (;;) {
    bool is_posted = true;
    GF_UNROLL for (int k = 0; k < STATE_WORDS; k++) {
      const u64 word = tagged_words[k];
      both.words[k] = (u32)word;
      is_posted &= (u32)(word >> 32) == (u32)EPOCH;
    }
    if (is_posted) return both.state;
  }
}

#endif
