/* Exchanges states between the threads of a block. Every thread must take part. */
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

/* Gives each of `lanes` threads, which are `gap` apart, the combination of their states. No barrier
 * is inside a loop or a branch, since that takes some compilers seconds to compile. */
GF_INLINE State reduce_in_memory(SCOPE, State own, u32 lane, u32 lanes, u32 gap, GF_LOCAL State *shared) {
  const u32 thread = GF_THREAD, first = thread - lane * gap, run = 16;
  GF_BARRIER;
  shared[thread] = own;
  GF_BARRIER;
  if (lane % run == 0) {
    for (u32 k = 1; k < SMALLER(run, lanes - lane); k++) own = combine(IN_SCOPE, own, shared[thread + k * gap]);
    shared[thread] = own;
  }
  GF_BARRIER;
  own = shared[first];
  for (u32 k = run; k < lanes; k += run) own = combine(IN_SCOPE, own, shared[first + k * gap]);
  return own;
}

#endif
