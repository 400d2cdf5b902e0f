/* One stage of the fused rows schedule, on the CPU. It reads the row again, from the cache. */
#define ADD_ELEMENT(state, position) { \
    Leaves x = *known; \
    load(IN_SCOPE, at, position, &x); \
    state = combine(IN_SCOPE, state, lift(compute(IN_SCOPE, x).INPUT, position)); \
  }

#define ADD_HALF(half) \
  _Pragma("GCC unroll 1") for (int j = 0; j < (half); j++) \
    totals[j] = combine(IN_SCOPE, totals[j], totals[j + (half)])

GF_INLINE void stage(SCOPE, Cursor at, Leaves *known) {
#if IS_DUPLICATE
  known->OUTPUT = known->ORIGINAL;
#else
  State state = identity(w);
  if (LENGTH < VECTOR / 2) {
    for (i64 j = 0; j < LENGTH; j++) ADD_ELEMENT(state, j);
  } else {
    State totals[VECTOR], lanes[VECTOR];
    for (int j = 0; j < VECTOR; j++) totals[j] = state;
    for (i64 done = 0; done < LENGTH; done += VECTOR * CHAIN) {
      const i64 count = SMALLER(LENGTH - done, VECTOR * CHAIN), whole = done + count / VECTOR * VECTOR;
      for (int j = 0; j < VECTOR; j++) lanes[j] = state;
      for (i64 start = done; start < whole; start += VECTOR) {
        GF_INDEPENDENT _Pragma("GCC unroll 2") for (i64 j = 0; j < VECTOR; j++) ADD_ELEMENT(lanes[j], start + j);
      }
      for (int j = 0; j < VECTOR; j++) totals[j] = combine(IN_SCOPE, totals[j], lanes[j]);
      GF_INDEPENDENT for (i64 j = 0; j < count % VECTOR; j++) ADD_ELEMENT(totals[j], whole + j);
    }
    ADD_HALF(VECTOR / 2);
    ADD_HALF(VECTOR / 4);
    ADD_HALF(VECTOR / 8);
    ADD_HALF(VECTOR / 16);
    ADD_HALF(VECTOR / 32);
    state = totals[0];
  }
  known->OUTPUT = finish(w, state);
#endif
  store_reduced(IN_SCOPE, at, known->OUTPUT);
}
