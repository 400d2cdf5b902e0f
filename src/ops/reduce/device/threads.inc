/* Fetches a GPU thread's elements, and stores their side outputs. */

/* A thread's tile is UNROLL vectors. Each starts at a line and a position, and runs along the inner
 * axes. `count` of its elements are in range. */
typedef struct { Index line, position; int count; } Vector;

/* These two are for vectors along lines. */
GF_INLINE Vector vector_at(Words w, Index line, Index position, Index end) {
  const bool exists = (line < (Index)LINES) & (position < end);
  const Vector vector = {line, position, exists ? (int)SMALLER(end - position, VECTOR) : 0};
  return vector;
}

/* Like vector_at, for a vector that is known to end within its line. Its count is then a constant,
 * so the tests of it fold away. */
GF_INLINE Vector inner_vector_at(Words w, Index line, Index position) {
  const Vector vector = {line, position, VECTOR};
  return vector;
}

GF_INLINE Cursor locate_within(Words w, Vector vector, int j) {
  return locate(w, vector.line + (BY_COLUMNS ? j : 0), vector.position + (BY_COLUMNS ? 0 : j));
}

GF_INLINE void store_side_tile(SCOPE, const Vector *vectors, bool whole, const SideOutputs *side) {
#if HAS_SIDE_OUTPUTS
  if (whole) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      if (vectors[u].count) store_side_vector(IN_SCOPE, locate_within(w, vectors[u], 0), side + u * VECTOR);
    return;
  }
  GF_UNROLL for (int k = 0; k < UNROLL * VECTOR; k++)
    if (k % VECTOR < vectors[k / VECTOR].count)
      store_side(IN_SCOPE, locate_within(w, vectors[k / VECTOR], k % VECTOR), 0, side[k]);
#endif
}

/* All the loads come first, so that they are in flight together. */
GF_INLINE void fetch_tile(SCOPE, const Vector *vectors, State *states) {
  Leaves x[UNROLL * VECTOR] = {{0}};
  SideOutputs side[UNROLL * VECTOR];
  bool whole = VECTOR > 1 && ALIGNED_STRIDES && IS_ALIGNED;
  GF_UNROLL for (int u = 0; u < UNROLL; u++) whole &= (vectors[u].count & (VECTOR - 1)) == 0;
  if (whole) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      if (vectors[u].count) load_vector(IN_SCOPE, locate_within(w, vectors[u], 0), x + u * VECTOR);
  } else {
    GF_UNROLL for (int k = 0; k < UNROLL * VECTOR; k++) {
      const Vector vector = vectors[k / VECTOR];
      const int j = k % VECTOR, along = BY_COLUMNS || INNER_RANK == 1 ? j : 0;
      if (j < vector.count) x[k] = load(IN_SCOPE, locate_within(w, vector, j - along), along);
    }
  }
  GF_UNROLL for (int k = 0; k < UNROLL * VECTOR; k++) {
    const Vector vector = vectors[k / VECTOR];
    states[k] = identity(w);
    if (k % VECTOR < vector.count)
      states[k] = evaluate(IN_SCOPE, x[k], vector.position + (BY_COLUMNS ? 0 : k % VECTOR), side + k);
  }
  store_side_tile(IN_SCOPE, vectors, whole, side);
}
