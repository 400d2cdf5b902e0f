/* Parses numerals, and stores them as elements of any real dtype. */
#include "formats/text/numeral.h"

#include "base/error.h"
#include "formats/text/decimal.h"

#include <math.h>

enum { WORD_DIGITS = 19, GROUP = 3 };

/* Exponents saturate here. No run of digits is long enough to cancel an exponent this large. */
#define HUGE_EXPONENT (INT64_C(1) << 56)

static inline bool take_sign(Slice *text) {
  return slice_take(text, "-") || slice_take(text, "\u2212") || (slice_take(text, "+"), false);
}

static inline int64_t take_digits(Slice *text, uint64_t *integer) {
  const char *at = text->start;
  uint64_t value = *integer;
  for (; at < text->end && is_digit(*at); at++) value = value * 10 + (uint64_t)(*at - '0');
  int64_t count = at - text->start;
  text->start = at;
  *integer = value;
  return count;
}

/* Consumes and returns a point or a comma. It returns ' ' for a character that only ever separates
 * thousands, and 0 if there is no mark. */
static char take_mark(Slice *text) {
  static const char *const GAPS[] = {" ", "'", "\u00A0", "\u202F", "\u2009", "\u2019", "\xA0"};
  if (text->start == text->end || is_letter(*text->start)) return 0;
  if (*text->start == '.' || *text->start == ',') return *text->start++;
  for (size_t i = 0; i < COUNT_OF(GAPS); i++)
    if (slice_take(text, GAPS[i])) return ' ';
  return 0;
}

static Mark mark_of(char mark) {
  return mark == ',' ? MARK_COMMA : MARK_POINT;
}

/* Runs of digits, with marks between them. */
typedef struct {
  int64_t total, first, last; /* counts of digits: in all, and in the first and the last run */
  int64_t marks;
  char first_mark, last_mark;
} Runs;

/* Every run between two marks must be a group of thousands. */
static bool take_runs(Slice *text, Runs *runs, uint64_t *integer) {
  int64_t count = take_digits(text, integer);
  *runs = (Runs){.total = count, .first = count, .last = count};
  for (char mark; (mark = take_mark(text)); runs->marks++) {
    if (runs->marks == 0) runs->first_mark = mark;
    if (runs->marks > 0 && (runs->last != GROUP || runs->last_mark != runs->first_mark))
      return false;
    runs->last_mark = mark;
    runs->last = take_digits(text, integer);
    runs->total += runs->last;
  }
  return runs->total > 0;
}

static inline bool take_exponent(Slice *text, int64_t *exponent) {
  char letter = (char)(*text->start++ | 0x20);
  if (letter != 'e' && letter != 'd') return false;
  bool is_negative = take_sign(text);
  if (text->start == text->end) return false;
  for (; text->start < text->end; text->start++) {
    if (!is_digit(*text->start)) return false;
    if (*exponent < HUGE_EXPONENT) *exponent = *exponent * 10 + (*text->start - '0');
  }
  if (is_negative) *exponent = -*exponent;
  return true;
}

/* Decides which marks are decimal and which separate thousands, and lowers the exponent by the
 * number of digits in the fraction. */
static inline bool interpret_marks(const Runs *runs, bool has_exponent, Mark decimal,
                                   Numeral *numeral) {
  bool may_group = runs->first > 0 && runs->first <= GROUP && *numeral->digits.start != '0';
  bool ends_in_group = may_group && runs->last == GROUP && !has_exponent;
  Mark first = mark_of(runs->first_mark), last = mark_of(runs->last_mark);
  if (runs->marks == 1 && runs->last_mark != ' ' && ends_in_group) {
    numeral->clues = numeral_clue(last, USE_EITHER);
    if (decimal == last || decimal == MARK_COUNT) numeral->exponent -= GROUP;
    return true;
  }
  bool has_fraction =
      runs->last_mark != ' ' && (runs->marks == 1 || runs->last_mark != runs->first_mark);
  if (has_fraction) {
    if (last == MARK_COMMA && (runs->first == 0 || runs->last == 0)) return false;
    if (decimal != last && decimal != MARK_COUNT) return false;
    numeral->clues = numeral_clue(last, USE_DECIMAL);
    numeral->exponent -= runs->last;
    if (runs->marks == 1) return true;
  } else if (!ends_in_group || runs->last_mark != runs->first_mark) {
    return false;
  }
  if (runs->first_mark == ' ') return may_group;
  numeral->clues |= numeral_clue(first, USE_THOUSANDS);
  return may_group && decimal != first;
}

static bool is_any_of(Slice text, const char *const *words) {
  while (*words && !slice_is_in_any_case(text, *words)) words++;
  return *words != NULL;
}

/* Parses NaN and infinity as C libraries, Python and Java write them. */
static bool parse_special(Slice text, Numeral *numeral) {
  static const char *const NANS[] = {"nan",    "nan(ind)", "1.#qnan", "1.#qnan0",
                                     "1.#ind", "1.#ind00", NULL};
  static const char *const INFINITIES[] = {"inf", "infinity", "\u221E", "1.#inf", "1.#inf00", NULL};
  numeral->clues = 0;
  numeral->is_nan = is_any_of(text, NANS);
  return numeral->is_special = numeral->is_nan || is_any_of(text, INFINITIES);
}

/* A fast path for most numerals, which have a few digits and at most a decimal point. */
static bool parse_plain(Slice text, Numeral *numeral) {
  const char *start = text.start;
  uint64_t integer = 0;
  int64_t whole = take_digits(&text, &integer), fraction = 0;
  bool has_point = slice_take(&text, ".");
  if (has_point) fraction = take_digits(&text, &integer);
  if (text.start < text.end || whole == 0 || whole + fraction > WORD_DIGITS) return false;
  bool may_group = fraction == GROUP && whole <= GROUP && *start != '0';
  numeral->clues = has_point ? numeral_clue(MARK_POINT, may_group ? USE_EITHER : USE_DECIMAL) : 0;
  numeral->digits = (Slice){start, text.end};
  numeral->exponent = -fraction;
  numeral->integer = integer;
  return true;
}

__attribute__((noinline)) static bool parse_any(Slice text, Mark decimal, Numeral *numeral) {
  Slice rest = text;
  Runs runs;
  if (!take_runs(&rest, &runs, &numeral->integer)) return parse_special(text, numeral);
  numeral->digits = (Slice){text.start, rest.start};
  bool has_exponent = rest.start < rest.end;
  if (has_exponent && !take_exponent(&rest, &numeral->exponent))
    return parse_special(text, numeral);
  /* Leading zeros do not count towards overflowing the integer. */
  for (; runs.total > WORD_DIGITS && (*text.start == '0' || !is_digit(*text.start)); text.start++)
    runs.total -= *text.start == '0';
  numeral->is_long = runs.total > WORD_DIGITS;
  return runs.marks == 0 || interpret_marks(&runs, has_exponent, decimal, numeral);
}

bool numeral_parse(Slice text, Mark decimal, Numeral *numeral) {
  *numeral = (Numeral){.is_negative = take_sign(&text)};
  return (decimal != MARK_COMMA && slice_length(text) <= WORD_DIGITS + 1 &&
          parse_plain(text, numeral)) ||
         parse_any(text, decimal, numeral);
}

static double value_of(const Numeral *numeral) {
  double magnitude = numeral->is_special ? (numeral->is_nan ? NAN : INFINITY)
                     : numeral->is_long  ? decimal_scale_text(numeral->digits, numeral->exponent)
                                         : decimal_scale(numeral->integer, numeral->exponent);
  return numeral->is_negative ? -magnitude : magnitude;
}

static bool append_digit(uint64_t *integer, int digit) {
  return !__builtin_mul_overflow(*integer, 10, integer) &&
         !__builtin_add_overflow(*integer, digit, integer);
}

/* Computes an integer's magnitude from the digits, since a double holds only 53 bits. */
static bool exact_magnitude(const Numeral *numeral, uint64_t *magnitude) {
  if (numeral->is_special) return false;
  *magnitude = numeral->integer;
  if (!numeral->is_long && numeral->exponent == 0) return true;
  Slice digits = numeral->digits;
  int64_t exponent = numeral->exponent;
  for (; exponent < 0 && digits.end > digits.start; digits.end--) {
    if (!is_digit(digits.end[-1])) continue;
    if (digits.end[-1] != '0') return false;
    exponent++;
  }
  for (*magnitude = 0; digits.start < digits.end; digits.start++)
    if (is_digit(*digits.start) && !append_digit(magnitude, *digits.start - '0')) return false;
  for (; exponent > 0 && *magnitude != 0; exponent--)
    if (!append_digit(magnitude, 0)) return false;
  return true;
}

static bool store_integer(uint64_t magnitude, bool is_negative, DType dtype, void *element) {
  const DTypeInfo *info = &dtypes[dtype];
  bool has_sign = info->kind == KIND_SIGNED;
  uint64_t largest = dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * info->size + has_sign);
  if (magnitude > (!is_negative ? largest : has_sign ? largest + 1 : 0)) return false;
  uint64_t bits = is_negative ? 0 - magnitude : magnitude;
  switch (info->size) {
  case 1: *(uint8_t *)element = (uint8_t)bits; break;
  case 2: *(uint16_t *)element = (uint16_t)bits; break;
  case 4: *(uint32_t *)element = (uint32_t)bits; break;
  default: *(uint64_t *)element = bits;
  }
  return true;
}

inline bool numeral_store_value(double value, DType dtype, void *element) {
  switch (dtype) {
  case DTYPE_F64: *(double *)element = value; return true;
  case DTYPE_F32: *(float *)element = (float)value; return true;
  case DTYPE_F16:
  case DTYPE_BF16: *(uint16_t *)element = dtype_pack_half(dtype, value); return true;
  default:
    return fabs(value) < 0x1p64 && value == floor(value) &&
           store_integer((uint64_t)fabs(value), value < 0, dtype, element);
  }
}

bool numeral_store(const Numeral *numeral, DType dtype, void *element) {
  uint64_t magnitude;
  if (dtypes[dtype].kind == KIND_FLOAT)
    return numeral_store_value(value_of(numeral), dtype, element);
  return exact_magnitude(numeral, &magnitude) &&
         store_integer(magnitude, numeral->is_negative, dtype, element);
}

/* Recognises #DIV/0!, #NAME? and their translations. */
static bool is_spreadsheet_error(Slice text) {
  if (slice_length(text) < sizeof "#X!" || *text.start != '#') return false;
  for (const char *at = text.start + 1; at < text.end - 1; at++)
    if (*at == ' ' || (*at >= 'a' && *at <= 'z')) return false;
  return text.end[-1] == '!' || text.end[-1] == '?';
}

bool numeral_is_missing(Slice text) {
  static const char *const WORDS[] = {"",  "n/a", "n.a.", "null", "none", "nil",  "<na>", "-", "--",
                                      ".", "?",   "\\n",  "#n/a", "#nv",  "#n/d", "#n/b", NULL};
  /* NA must match in case, since Na is sodium. */
  return is_any_of(text, WORDS) || slice_is(text, "NA") || slice_is(text, "na") ||
         is_spreadsheet_error(text);
}

bool numeral_resembles_value(Slice text) {
  static const char *const LEADS[] = {"-",  "+",      "(",      "[",      "<",     ">", "=",
                                      "~",  "$",      ".",      ",",      ";",     " ", "'",
                                      "\"", "\u00A3", "\u20AC", "\u2212", "\u2013"};
  if (numeral_is_missing(text)) return true;
  for (size_t i = 0; i < COUNT_OF(LEADS);) i = slice_take(&text, LEADS[i]) ? 0 : i + 1;
  if (slice_take(&text, "\xEF\xBC")) /* full-width digits */
    return text.start < text.end && (*text.start & 0xF0) == 0x90;
  return text.start < text.end && is_digit(*text.start);
}
