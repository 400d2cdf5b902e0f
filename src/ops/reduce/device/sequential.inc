/* The sequential schedule. A work item is the left fold of a whole line, or of up to VECTOR
 * adjacent columns. `identity` returns init, which is used once for each line. */
GF_INLINE void fold_columns(SCOPE, i64 group) {
  const i64 groups_in_row = (LAST_EXTENT + VECTOR - 1) / VECTOR, column = group % groups_in_row * VECTOR;
  const i64 line = group / groups_in_row * LAST_EXTENT + column, width = SMALLER(VECTOR, LAST_EXTENT - column);
  State states[VECTOR];
  for (i64 j = 0; j < width; j++) states[j] = identity(w);
  for (i64 row = 0; row < LENGTH; row++) {
    const Cursor at = locate(w, line, row), to = IS_SCAN ? at : locate(w, line, 0);
    for (i64 j = 0; j < width; j++) states[j] = combine(IN_SCOPE, states[j], fetch(IN_SCOPE, at, j, row));
    if (!IS_SCAN && row + 1 < LENGTH) continue;
    for (i64 j = 0; j < width; j++) STORE(to, j, states[j]);
  }
}

GF_INLINE void schedule(SCOPE, i64 first, i64 end) {
  for (i64 group = first; group < SMALLER(end, GROUPS); group++) {
    if (VECTOR > 1) fold_columns(IN_SCOPE, group);
    else fold_part(IN_SCOPE, identity(w), (Index)group, 0, 1);
  }
}
