/* The scan in which threads work alone. A work item scans one part of a line, or of up to VECTOR
 * adjacent columns. */
#if VECTOR > 1

GF_INLINE void scan_part(SCOPE, i64 group, i64 part, bool writes) {
  const i64 groups_in_row = (LAST_EXTENT + VECTOR - 1) / VECTOR;
  const i64 column = group % groups_in_row * VECTOR, width = SMALLER(VECTOR, LAST_EXTENT - column);
  const i64 line = group / groups_in_row * LAST_EXTENT + column;
  const i64 end = SMALLER((part + 1) * PART_LENGTH, LENGTH);
  State states[VECTOR];
  for (i64 j = 0; j < width; j++)
    states[j] = writes ? total_before(IN_SCOPE, line + j, part) : identity(w);
  for (i64 row = part * PART_LENGTH; row < end; row++) {
    const Cursor at = locate(w, line, row);
    GF_INDEPENDENT
    for (i64 j = 0; j < width; j++)
      states[j] = combine(IN_SCOPE, states[j], fetch(IN_SCOPE, at, j, row));
    if (!writes) continue;
    for (i64 j = 0; j < width; j++) STORE(at, j, states[j]);
  }
  if (writes) return;
  for (i64 j = 0; j < width; j++) PARTIALS[entry_of(w, line + j, 0, part)] = states[j];
}

#else

/* A batch is scanned by itself first, so that the dependency chain has only one step for each
 * batch. */
GF_INLINE State scan_batch(SCOPE, State before, Index line, Index position, bool writes) {
  Leaves x[UNROLL];
  State states[UNROLL];
  GF_UNROLL for (int u = 0; u < UNROLL; u++) x[u] = load(IN_SCOPE, locate(w, line, position + u), 0);
  GF_UNROLL for (int u = 0; u < UNROLL; u++) states[u] = evaluate(IN_SCOPE, x[u], position + u, 0);
  GF_UNROLL for (int u = 1; u < UNROLL; u++) states[u] = combine(IN_SCOPE, states[u - 1], states[u]);
  if (writes) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      STORE(locate(w, line, position + u), 0, combine(IN_SCOPE, before, states[u]));
  }
  return combine(IN_SCOPE, before, states[UNROLL - 1]);
}

GF_INLINE void scan_part(SCOPE, i64 group, i64 part, bool writes) {
  const Index line = (Index)group, end = (Index)SMALLER((part + 1) * PART_LENGTH, LENGTH);
  Index position = (Index)(part * PART_LENGTH);
  State state = writes ? total_before(IN_SCOPE, line, part) : identity(w);
  for (; UNROLL > 1 && position + UNROLL <= end; position += UNROLL)
    state = scan_batch(IN_SCOPE, state, line, position, writes);
  for (; position < end; position++) {
    const Cursor at = locate(w, line, position);
    state = combine(IN_SCOPE, state, fetch(IN_SCOPE, at, 0, position));
    if (writes) STORE(at, 0, state);
  }
  if (!writes) PARTIALS[entry_of(w, line, 0, part)] = state;
}

#endif
