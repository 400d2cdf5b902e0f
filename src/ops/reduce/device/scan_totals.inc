/* The tree of a scan's totals. Level 0 holds the total of each part of a line, and each entry of a
 * higher level is the total of RADIX entries below it. The prefix before a part then needs at most
 * RADIX - 1 entries of each level, and is combined in an order that does not depend on timing. */
#define RADIX (1 << RADIX_BITS)

GF_INLINE i64 entry_of(Words w, i64 line, int level, i64 index) {
  for (int below = 0; below < level; below++) index += PARTS >> below * RADIX_BITS;
  return BY_COLUMNS ? index * LINES + line : line * 2 * PARTS + index;
}

/* When the tree is built by separate launches, pass k builds level k, and the pass after the last
 * level writes the results. */
GF_INLINE State add_entries(SCOPE, State state, i64 line, int level, i64 first, i64 end) {
  for (i64 index = first; index < end; index++)
    state = combine(IN_SCOPE, state, PARTIALS[entry_of(w, line, level, index)]);
  return state;
}

GF_INLINE void make_entry(SCOPE, i64 item) {
  const i64 line = item % LINES, index = item / LINES;
  if (index >= PARTS >> PASS * RADIX_BITS) return;
  PARTIALS[entry_of(w, line, (int)PASS, index)] =
      add_entries(IN_SCOPE, identity(w), line, (int)PASS - 1, index * RADIX, (index + 1) * RADIX);
}

GF_INLINE State total_before(SCOPE, i64 line, i64 part) {
  State state = identity(w);
  for (int level = (int)LEVELS - 1; level >= 0; level--) {
    const i64 index = part >> level * RADIX_BITS;
    state = add_entries(IN_SCOPE, state, line, level, index - index % RADIX, index);
  }
  return state;
}
