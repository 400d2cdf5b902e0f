/* Lua's patterns. Devices may lack recursion, so the matcher keeps its captures and a stack of
 * choices in free cells of the heap. */

enum { MOST_CAPTURES = 32, MOST_CHOICES = 200, MATCH_FUEL = 1 << 14 };

/* What a match gives in place of its end. library.lua has the messages for those after NO_MATCH. */
enum {
  NO_MATCH = -1,
  ENDS_WITH_PERCENT = -2,
  MISSING_BRACKET = -3,
  MISSING_BALANCE = -4,
  MISSING_FRONTIER = -5,
  TOO_MANY_CAPTURES = -6,
  UNOPENED_CAPTURE = -7,
  UNFINISHED_CAPTURE = -8,
  TOO_COMPLEX = -9,
  MATCH_STOPPED = -10,
  BAD_CAPTURE_INDEX = -11, /* minus the digit */
};

enum { CAPTURE_START, CAPTURE_LENGTH, IS_POSITION = -1 };

/* A choice is a repetition that could have ended elsewhere. ITEM is where the repeated item starts
 * in the pattern, and the captures are those that were made and open then. */
enum { CHOICE_AT, CHOICE_LEAST, CHOICE_ITEM_AND_LEVEL, CHOICE_OPEN };

typedef struct {
  Text subject, pattern;
  Ref captures, choices;
  u32 level, open; /* how many captures have started, and a bit for each that has not ended */
  i32 fuel;
  i64 watch;
} Matcher;

GF_INLINE bool is_in_class(u32 c, u32 letter) {
  const bool is_lower = c - 'a' < 26, is_upper = c - 'A' < 26, is_digit = c - '0' < 10;
  const bool is_visible = c - '!' <= (u32)('~' - '!'), is_word = is_lower || is_upper || is_digit;
  bool holds;
  switch (letter - 'A' < 26 ? letter + 32 : letter) {
  case 'a': holds = is_lower || is_upper; break;
  case 'c': holds = c < ' ' || c == 127; break;
  case 'd': holds = is_digit; break;
  case 'g': holds = is_visible; break;
  case 'l': holds = is_lower; break;
  case 'p': holds = is_visible && !is_word; break;
  case 's': holds = c == ' ' || c - '\t' < 5; break;
  case 'u': holds = is_upper; break;
  case 'w': holds = is_word; break;
  case 'x': holds = is_digit || (c | 32) - 'a' < 6; break;
  case 'z': holds = c == 0; break;
  default: return letter == c;
  }
  return holds != (letter - 'A' < 26);
}

/* Whether the item from `p` to before `end` takes the character. */
GF_OUTLINE bool item_takes(Text pattern, u32 p, u32 end, u32 c) {
  const u32 first = BYTE(pattern, p);
  if (first != '%' && first != '[') return first == '.' || first == c;
  const bool is_set = first == '[', is_negated = is_set && BYTE(pattern, p + 1) == '^';
  for (p += is_set + is_negated, end -= is_set; p < end; p++) {
    const u32 low = BYTE(pattern, p);
    u32 high = low;
    if (low != '%' && p + 2 < end && BYTE(pattern, p + 1) == '-') p += 2, high = BYTE(pattern, p);
    if (low == '%' ? (p++, is_in_class(c, BYTE(pattern, p))) : low <= c && c <= high)
      return !is_negated;
  }
  return is_negated;
}

/* Where the item at `p` ends, or why it is malformed. */
GF_INLINE i32 item_end(Text pattern, u32 p) {
  const u32 first = BYTE(pattern, p);
  if (++p, first == '%') return p < pattern.length ? (i32)p + 1 : ENDS_WITH_PERCENT;
  if (first != '[') return (i32)p;
  if (p < pattern.length && BYTE(pattern, p) == '^') p++;
  do {
    if (p >= pattern.length) return MISSING_BRACKET;
    p += BYTE(pattern, p) == '%' ? 2 : 1;
  } while (p >= pattern.length || BYTE(pattern, p) != ']');
  return (i32)p + 1;
}

GF_INLINE u32 pattern_byte(const Matcher *m, u32 p) {
  return p < m->pattern.length ? BYTE(m->pattern, p) : 0;
}

/* Each of the next three matches something at `s`, and returns its end in the subject. */
GF_INLINE i32 match_balance(const Matcher *m, u32 s, u32 p) {
  if (p + 3 >= m->pattern.length) return MISSING_BALANCE;
  const u32 opening = pattern_byte(m, p + 2), closing = pattern_byte(m, p + 3);
  if (s >= m->subject.length || BYTE(m->subject, s) != opening) return NO_MATCH;
  for (u32 depth = 1; ++s < m->subject.length;) {
    if (BYTE(m->subject, s) != closing)
      depth += BYTE(m->subject, s) == opening;
    else if (--depth == 0)
      return (i32)s + 1;
  }
  return NO_MATCH;
}

GF_INLINE i32 match_repeat(Vm vm, const Matcher *m, u32 s, u32 digit) {
  if (digit - 1 >= m->level || m->open >> (digit - 1) & 1) return BAD_CAPTURE_INDEX - (i32)digit;
  const u32 start = WORD(m->captures + digit - 1, CAPTURE_START);
  const u32 length = WORD(m->captures + digit - 1, CAPTURE_LENGTH);
  if (length > m->subject.length - s) return NO_MATCH;
  for (u32 i = 0; i < length; i++)
    if (BYTE(m->subject, start + i) != BYTE(m->subject, s + i)) return NO_MATCH;
  return (i32)(s + length);
}

GF_INLINE i32 match_bracket(Vm vm, Matcher *m, u32 s, u32 bracket, bool is_position) {
  if (bracket == '(') {
    if (m->level == MOST_CAPTURES) return TOO_MANY_CAPTURES;
    set_words(vm, m->captures + m->level, s, (u32)IS_POSITION, 0, 0);
    m->open |= (u32)!is_position << m->level++;
    return (i32)s;
  }
  if (!m->open) return UNOPENED_CAPTURE;
  u32 last = m->level - 1;
  while (!(m->open >> last & 1)) last--;
  m->open ^= 1U << last;
  WORD(m->captures + last, CAPTURE_LENGTH) = s - WORD(m->captures + last, CAPTURE_START);
  return (i32)s;
}

/* Matches one item, and any repetition of it, and moves `*p` past them. */
GF_INLINE i32 match_item(Vm vm, Matcher *m, u32 s, u32 *p, u32 *depth) {
  const bool is_frontier = pattern_byte(m, *p) == '%' && pattern_byte(m, *p + 1) == 'f';
  const u32 item = *p + 2 * is_frontier, least = s;
  if (is_frontier && pattern_byte(m, item) != '[') return MISSING_FRONTIER;
  const i32 end = item_end(m->pattern, item);
  if (end < 0) return end;
  *p = (u32)end;
  if (is_frontier) {
    const u32 before = s > 0 ? BYTE(m->subject, s - 1) : 0;
    const u32 after = s < m->subject.length ? BYTE(m->subject, s) : 0;
    return !item_takes(m->pattern, item, *p, before) && item_takes(m->pattern, item, *p, after)
               ? (i32)s
               : NO_MATCH;
  }
  const u32 suffix = pattern_byte(m, *p);
  const bool repeats = suffix == '*' || suffix == '+',
             is_optional = suffix == '*' || suffix == '?' || suffix == '-';
  const u32 most = repeats || s == m->subject.length ? m->subject.length : s + 1;
  while (s < most && item_takes(m->pattern, item, *p, BYTE(m->subject, s))) s++;
  m->fuel -= (i32)(s - least);
  *p += repeats || is_optional;
  if (s == least) return is_optional ? (i32)s : NO_MATCH;
  if (!repeats && !is_optional) return (i32)s;
  if (*depth == MOST_CHOICES || item >> 26) return TOO_COMPLEX;
  if (suffix == '-') s = least;
  set_words(vm, m->choices + (*depth)++, s, least + (suffix == '+'), item << 6 | m->level, m->open);
  return (i32)s;
}

/* Takes the next way of the last choice that has one. */
GF_INLINE i32 backtrack(Vm vm, Matcher *m, u32 *p, u32 *depth) {
  for (; *depth > 0; --*depth) {
    const Ref choice = m->choices + *depth - 1;
    const u32 s = WORD(choice, CHOICE_AT), item = WORD(choice, CHOICE_ITEM_AND_LEVEL) >> 6;
    const u32 end = (u32)item_end(m->pattern, item);
    const bool is_lazy = pattern_byte(m, end) == '-';
    if (is_lazy ? s == m->subject.length || !item_takes(m->pattern, item, end, BYTE(m->subject, s))
                : s == WORD(choice, CHOICE_LEAST))
      continue;
    m->level = WORD(choice, CHOICE_ITEM_AND_LEVEL) & 63, m->open = WORD(choice, CHOICE_OPEN);
    *p = end + 1;
    return (i32)(WORD(choice, CHOICE_AT) = is_lazy ? s + 1 : s - 1);
  }
  return NO_MATCH;
}

/* Matches the pattern from `p` at `start`, and returns the end of the match. */
GF_INLINE i32 match_here(Vm vm, Matcher *m, u32 start, u32 p) {
  i32 s = (i32)start;
  u32 depth = 0;
  m->level = m->open = 0;
  while (s >= 0 && p < m->pattern.length) {
    const u32 first = pattern_byte(m, p), second = pattern_byte(m, p + 1);
    if (UNLIKELY(--m->fuel < 0) && (m->fuel = MATCH_FUEL, gf_is_stopped(m->watch)))
      return MATCH_STOPPED;
    if (first == '(' || first == ')') {
      const bool is_position = first == '(' && second == ')';
      s = match_bracket(vm, m, (u32)s, first, is_position), p += 1 + is_position;
    } else if (first == '$' && p + 1 == m->pattern.length) {
      s = (u32)s == m->subject.length ? s : NO_MATCH, p++;
    } else if (first == '%' && second == 'b') {
      s = match_balance(m, (u32)s, p), p += 4;
    } else if (first == '%' && second - '0' < 10) {
      s = match_repeat(vm, m, (u32)s, second - '0'), p += 2;
    } else {
      s = match_item(vm, m, (u32)s, &p, &depth);
    }
    if (s == NO_MATCH) s = backtrack(vm, m, &p, &depth);
  }
  return s;
}

GF_INLINE bool is_plain(Text pattern) {
  for (u32 i = 0; i < pattern.length; i++) {
    const u32 c = BYTE(pattern, i);
    if (c == '^' || c == '$' || c == '*' || c == '+' || c == '?' || c == '.' || c == '(' ||
        c == '[' || c == '%' || c == '-')
      return false;
  }
  return true;
}

GF_INLINE i32 match_plain(const Matcher *m, u32 s) {
  if (m->pattern.length > m->subject.length - s) return NO_MATCH;
  for (u32 i = 0; i < m->pattern.length; i++)
    if (BYTE(m->subject, s + i) != BYTE(m->pattern, i)) return NO_MATCH;
  return (i32)(s + m->pattern.length);
}
