/* The checked tree, which speculates that the function is associative. The first pass folds each
 * part by itself, and the tree of their totals predicts the state at the start of each part. The
 * last pass folds each part in order from that state, and must arrive at the prediction for the
 * next. If every part does, then by induction the results are those of the left fold, whatever the
 * function. If not, the host runs the fold again in order, and that run also reports any error. */
#define MISMATCH (*(volatile GF_GLOBAL u64 *)PERSISTENT)

#if IS_COMPLEX
#define SIZE_OF(state) (MATH(fabs)((state).total.re) + MATH(fabs)((state).total.im))
#elif IS_INEXACT
#define SIZE_OF(state) MATH(fabs)((state).total)
#else
#define SIZE_OF(state) 0
#endif

#if IS_INEXACT
/* Floats may differ by the f64 rounding error of one part, but whole numbers must be equal. */
GF_INLINE bool are_close(Words w, Part a, Part b, Part size) {
  if (a == b || (a != a && b != b)) return 1;
  const bool are_whole = size < 0x1p50f && a == MATH(floor)(a) && b == MATH(floor)(b);
  const Part slack = (Part)PART_LENGTH * 0x1p-52f * size;
  return !are_whole && MATH(fabs)(a - b) <= slack && slack - slack == 0;
}
#endif

/* `size` is the magnitude of the values that the states came from. It bounds the error if they
 * cancel. */
GF_INLINE bool agree(Words w, State a, State b, Part size) {
  if (a.position == FAILED || b.position == FAILED) return 0;
#if IS_COMPLEX
  return are_close(w, a.total.re, b.total.re, size + SIZE_OF(a)) &&
         are_close(w, a.total.im, b.total.im, size + SIZE_OF(a));
#elif IS_INEXACT
  return are_close(w, a.total, b.total, size + SIZE_OF(a));
#else
  return a.total == b.total;
#endif
}

/* Most functions that are not associative fail this test on a line's first three elements, which
 * saves the passes over the rest. */
GF_INLINE bool starts_associatively(SCOPE, Index line) {
  State x[3];
  for (int k = 0; k < 3; k++) x[k] = fetch(IN_SCOPE, locate(w, line, k), 0, k);
  return agree(w, combine(IN_SCOPE, combine(IN_SCOPE, x[0], x[1]), x[2]),
               combine(IN_SCOPE, x[0], combine(IN_SCOPE, x[1], x[2])),
               SIZE_OF(x[0]) + SIZE_OF(x[1]) + SIZE_OF(x[2]));
}

GF_INLINE void scan_part(SCOPE, i64 group, i64 part, bool writes) {
  const Index line = (Index)group;
  if (!writes && part == 0 && !starts_associatively(IN_SCOPE, line)) MISMATCH = 1;
  if (MISMATCH) {
    if (!writes) PARTIALS[entry_of(w, line, 0, part)] = make_state(identity(w).total, FAILED);
    return;
  }
  const State init = make_state(identity(w).total, 0);
  const State before = part == 0 ? init : writes ? total_before(IN_SCOPE, line, part) : identity(w);
  const State after = fold_part(IN_SCOPE, before, line, part, writes);
  if (!writes) PARTIALS[entry_of(w, line, 0, part)] = after;
  const bool is_checked = writes && part + 1 < PARTS;
  if (after.position == FAILED ||
      (is_checked && !agree(w, after, total_before(IN_SCOPE, line, part + 1), SIZE_OF(before))))
    MISMATCH = 1;
}
