/* A scan cuts each line into parts. Level 0 holds the total of each part, and every further level
 * the total of each RADIX entries below it. What comes before a part is then at most RADIX - 1
 * entries of each level, and never depends on which of them were ready first. */
#define RADIX (1 << RADIX_BITS)

GF_INLINE i64 entry_of(Words w, i64 line, int level, i64 index) {
  for (int below = 0; below < level; below++) index += PARTS >> below * RADIX_BITS;
  return BY_COLUMNS ? index * LINES + line : line * 2 * PARTS + index;
}

/* Where the totals take launches of their own, pass 0 makes level 0 and so on, and the pass after
 * the last level writes the results. */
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
