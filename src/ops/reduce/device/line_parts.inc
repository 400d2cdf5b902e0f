/* Each pass takes every part of every group of lines, or else makes one level of their totals. */
GF_INLINE void schedule(SCOPE, i64 first, i64 end) {
  if (PASS > 0 && PASS < LEVELS) {
    for (i64 item = first; item < end; item++) make_entry(IN_SCOPE, item);
    return;
  }
  i64 part = first / GROUPS, group = first - part * GROUPS;
  for (i64 item = first; item < end && part < PARTS; item++) {
    scan_part(IN_SCOPE, group, part, PASS == LEVELS);
    if (++group == GROUPS) group = 0, part++;
  }
}
