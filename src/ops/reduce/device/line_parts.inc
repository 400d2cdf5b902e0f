/* Runs one pass of a scan by parts. The first and last passes run scan_part on every part of every
 * group of lines. Each pass between them builds one level of the tree of totals. */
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
