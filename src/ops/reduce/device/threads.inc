/* Fetches a GPU thread's elements, and stores their side outputs. */

/* A thread's tile is UNROLL vectors. Each starts at a line and a position, and runs along the inner
 * axes. `count` of its elements are in range, and `computed` of them are given states. */
typedef struct { Index line, position; int count, computed; } Vector;

GF_INLINE Vector vector_at(Words w, Index line, Index position, Index end) {
  const bool exists = (line < (Index)LINES) & (position < end);
  const int count = !exists ? 0 : BY_COLUMNS ? VECTOR : (int)SMALLER(end - position, VECTOR);
  const Vector vector = {line, position, count, count};
  return vector;
}

/* Like vector_at, for a vector that is known to end within its line. Its count is then a constant,
 * so the tests of it fold away. */
GF_INLINE Vector inner_vector_at(Words w, Index line, Index position) {
  const Vector vector = {line, position, VECTOR, VECTOR};
  return vector;
}

/* Limits a vector to the columns that exist. Where it is harmless, the others get states too, which are
 * never stored; then all the columns share their tests. */
GF_INLINE Vector across(Vector vector, int columns) {
  vector.count = vector.count && VECTOR > 1 && GAP == 1 ? columns : vector.count;
  if (!RUNS_ANYWHERE) vector.computed = vector.count;
  return vector;
}

GF_INLINE Cursor locate_within(Words w, Vector vector, int j) {
  return locate(w, vector.line + (BY_COLUMNS ? j * GAP : 0), vector.position + (BY_COLUMNS ? 0 : j));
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
  bool whole = VECTOR > 1 && GAP == 1 && ALIGNED_STRIDES && IS_ALIGNED;
  GF_UNROLL for (int u = 0; u < UNROLL; u++) whole &= (vectors[u].count & (VECTOR - 1)) == 0;
  if (whole) {
    GF_UNROLL for (int u = 0; u < UNROLL; u++)
      if (vectors[u].count) load_vector(IN_SCOPE, locate_within(w, vectors[u], 0), x + u * VECTOR);
  } else {
    /* Loading the last element again is cheaper than a branch for each. */
    GF_UNROLL for (int u = 0; u < UNROLL; u++) {
      if (!vectors[u].count) continue;
      GF_UNROLL for (int k = 0; k < VECTOR; k++) {
        const int j = SMALLER(k, vectors[u].count - 1), along = BY_COLUMNS || INNER_RANK == 1 ? j : 0;
        x[u * VECTOR + k] = load(IN_SCOPE, locate_within(w, vectors[u], j - along), along * GAP);
      }
    }
  }
  GF_UNROLL for (int k = 0; k < UNROLL * VECTOR; k++) {
    const Vector vector = vectors[k / VECTOR];
    states[k] = identity(w);
    if (k % VECTOR < vector.computed)
      states[k] = evaluate(IN_SCOPE, x[k], vector.position + (BY_COLUMNS ? 0 : k % VECTOR), side + k);
  }
  store_side_tile(IN_SCOPE, vectors, whole, side);
}
