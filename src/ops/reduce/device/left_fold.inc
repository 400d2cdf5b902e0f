/* Computes the left fold of one part of a line, starting from `state`. If `writes` is set, a scan
 * stores every state, and a reduction stores the line's last. */
GF_INLINE State fold_step(SCOPE, State state, Leaves x, Index line, Index position, bool writes) {
  state = combine(IN_SCOPE, state, evaluate(IN_SCOPE, x, position, 0));
  if (IS_SCAN && writes) STORE(locate(w, line, position), 0, state);
  return state;
}

GF_INLINE State fold_part(SCOPE, State state, Index line, i64 part, bool writes) {
  const Index end = (Index)SMALLER((part + 1) * PART_LENGTH, LENGTH);
  Index position = (Index)(part * PART_LENGTH);
  /* The loads of a batch are in flight together, although its steps are sequential. */
  for (; UNROLL > 1 && position + UNROLL <= end; position += UNROLL) {
    Leaves x[UNROLL];
    GF_UNROLL for (int u = 0; u < UNROLL; u++) x[u] = load(IN_SCOPE, locate(w, line, position + u), 0);
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      state = fold_step(IN_SCOPE, state, x[u], line, position + u, writes);
  }
  /* Leave after an interruption. On a GPU, each remaining element would otherwise run until its
   * first poll. */
  for (; position < end && !(POLLS && *faults != GF_NO_FAULT); position++)
    state = fold_step(IN_SCOPE, state, load(IN_SCOPE, locate(w, line, position), 0), line, position, writes);
  if (!IS_SCAN && writes && end == (Index)LENGTH)
    STORE(locate(w, line, 0), 0, state);
  return state;
}
