/* Stores one vector of a scan's results, on a GPU. */
#define WARP 32
#define WARPS (THREADS / WARP)

GF_INLINE void store_states(SCOPE, Vector vector, bool is_packed, State before, const State *states) {
  const Cursor at = locate_within(w, vector, 0);
  /* Without an epilogue the destination is a new buffer, and so it is aligned. */
  const bool is_whole = (is_packed || (ALIGNED_STRIDES && vector.count == VECTOR)) && (!HAS_EPILOGUE || IS_ALIGNED);
#if HAS_EPILOGUE
  Leaves x[VECTOR] = {{0}};
  if (is_whole) {
    load_vector(IN_SCOPE, at, x);
  } else {
    GF_UNROLL for (int j = 0; j < VECTOR; j++)
      if (j < vector.count) x[j] = load(IN_SCOPE, at, j);
  }
#endif
  Stored y[VECTOR];
  GF_UNROLL for (int j = 0; j < VECTOR; j++) y[j] = STORED(x[j], combine(IN_SCOPE, before, states[j]));
  if (is_whole) {
    store_vector(IN_SCOPE, at, y);
    return;
  }
  GF_UNROLL for (int j = 0; j < VECTOR; j++)
    if (j < vector.count) *destination(IN_SCOPE, at, j) = y[j];
}
