/* Compares the first record's numbers with those below, to see whether they are names. */
#include "formats/text/header.h"

#include <math.h>

enum { FIRST_YEAR = 1750, LAST_YEAR = 2150, DECADE = 10 };

/* Statistics of the numbers in one record. */
typedef struct {
  size_t count, years, integers, quoted;
  size_t near_years; /* integers from 1000 to 3000 */
  double first, last, step, widest_step;
  bool is_ordered, is_even;
} Series;

static bool number_in(const Record *record, size_t i, double *value) {
  Numeral numeral;
  return i < record->extent && numeral_parse(record->cells[i], MARK_COUNT, &numeral) &&
         numeral_store(&numeral, DTYPE_F64, value);
}

static bool holds_word(const Record *record, size_t i) {
  double value;
  return !numeral_resembles_value(record->cells[i]) && !number_in(record, i, &value);
}

/* Considers only the columns in which `first` has numbers. */
static Series series_of(const Record *record, const Record *first) {
  Series series = {.is_ordered = true, .is_even = true};
  for (size_t i = 0; i < record->extent; i++) {
    double value;
    if (!number_in(first, i, &value) || !number_in(record, i, &value)) continue;
    double step = value - series.last;
    if (series.count == 0) series.first = value;
    if (series.count == 1) series.step = step;
    if (series.count > 0) {
      series.is_ordered &= step * series.step > 0;
      series.is_even &= fabs(step - series.step) < 1e-9 * fabs(step);
      series.widest_step = fmax(series.widest_step, fabs(step));
    }
    Slice cell = record->cells[i];
    bool is_integer = value == floor(value);
    series.count++;
    series.last = value;
    series.integers += is_integer;
    series.years += is_integer && value >= FIRST_YEAR && value <= LAST_YEAR;
    series.near_years += is_integer && value >= 1000 && value <= 3000;
    series.quoted += record_is_quoted(record, i) && !memchr(cell.start, ',', slice_length(cell));
  }
  return series;
}

/* How many of the sampled records below the first have each property. */
typedef struct {
  size_t cursor;
  size_t of_years, near_years, even, with_fractions, quoted;
  size_t led_by_number, led_by_word;

  Slice label; /* the first cell of the first of those records */
} Below;

/* Whether two labels are numbered alike, as "Field 7" and "Field 8" are. */
static bool have_same_stem(Slice a, Slice b) {
  for (; a.start < a.end && b.start < b.end; a.start++, b.start++)
    if (is_digit(*a.start) || *a.start != *b.start) return is_digit(*a.start) && is_digit(*b.start);
  return false;
}

static bool sample_below(const Cursor *top, const Record *first, Record *record, Below *below,
                         Error *error) {
  Cursor cursor = *top;
  for (int count = 0; sample_goes_on(top, &cursor, count); count += record->extent > 0) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    Series series = series_of(record, first);
    double label;
    if (series.count == 0) continue;
    if (below->cursor++ == 0) below->label = record->cells[0];
    below->of_years += series.years == series.count;
    below->near_years += series.near_years > 0;
    below->even += series.count > 1 && series.is_even;
    below->with_fractions += series.integers < series.count;
    below->quoted += series.quoted > 0;
    below->led_by_number += number_in(record, 0, &label);
    below->led_by_word += holds_word(record, 0);
  }
  return true;
}

static const char *first_name_asked_for(const TextOptions *options) {
  for (size_t i = 0; i < options->column_count; i++)
    if (options->columns[i].name) return options->columns[i].name;
  return NULL;
}

static bool has_number_called(const Record *record, const char *name) {
  double value;
  for (size_t i = 0; i < record->extent; i++)
    if (slice_is(record->cells[i], name) && number_in(record, i, &value)) return true;
  return false;
}

static bool is_run(const Series *years) {
  return years->count > 1 && years->is_ordered && years->widest_step <= DECADE;
}

/* `is_expected` says that something else points to a header. */
static FirstRow judge_years(const Series *years, const Below *below, bool is_expected) {
  bool are_consecutive = is_run(years) && years->widest_step == 1;
  bool is_regular = are_consecutive || (years->count > 2 && years->is_even);
  if (below->near_years == 0 && years->count > 1 && (is_run(years) || is_expected))
    return FIRST_ROW_IS_HEADER;
  if (below->of_years == 0 && is_run(years) && (is_regular || is_expected))
    return FIRST_ROW_IS_HEADER;
  if (are_consecutive && (below->of_years < below->cursor || below->even == 0))
    return FIRST_ROW_IS_AMBIGUOUS;
  /* These are years of birth above more of the same, or amounts that happen to be near 2000. */
  bool is_alike = 2 * below->of_years >= below->cursor ||
                  (years->count > 1 && !is_run(years) && 2 * below->near_years >= below->cursor);
  return is_alike ? FIRST_ROW_IS_DATA : FIRST_ROW_IS_AMBIGUOUS;
}

/* Evenly spaced numbers, such as doses or wavelengths, may be names. That is never certain enough
 * to skip the record, so it can only make the record ambiguous. */
static bool may_be_names(const Series *series, const Below *below, bool is_expected) {
  bool stands_out = series->integers == series->count && below->with_fractions == below->cursor;
  if (is_expected && stands_out && series->is_ordered) return true;
  return series->count > 2 && series->is_even && below->even == 0 &&
         (series->count > 3 || stands_out || is_expected);
}

/* What is known about the first record before the records below are examined. */
typedef struct {
  Series series;
  bool has_word, has_corner; /* a corner is an empty first cell */
  bool is_years, is_quoted;
  bool is_expected; /* header = true was given, and only a title has been found */
} Candidate;

static FirstRow compare(const Record *first, const Candidate *candidate, const Below *below) {
  const Series *series = &candidate->series;
  bool counts_from_zero =
      series->first == 0 && series->is_even && series->last == (double)series->count - 1;
  /* pandas names the columns of a frame that has no names 0, 1, 2. */
  if (candidate->has_corner && counts_from_zero &&
      (slice_is(below->label, "0") || below->led_by_number == 0))
    return FIRST_ROW_IS_HEADER;
  bool label_differs = candidate->has_corner
                           ? below->led_by_word == below->cursor
                           : holds_word(first, 0) && below->led_by_number == below->cursor;
  bool label_is_alike = holds_word(first, 0) && have_same_stem(first->cells[0], below->label);
  bool stands_out = label_differs || (candidate->is_quoted && series->count > 1);
  FirstRow verdict = FIRST_ROW_IS_DATA;
  if (candidate->is_years)
    verdict =
        judge_years(series, below, candidate->is_expected || (stands_out && series->count > 1));
  else if (may_be_names(series, below, candidate->is_expected))
    verdict = FIRST_ROW_IS_AMBIGUOUS;
  if (verdict == FIRST_ROW_IS_AMBIGUOUS && label_is_alike) return FIRST_ROW_IS_DATA;
  return verdict == FIRST_ROW_IS_DATA && stands_out ? FIRST_ROW_IS_AMBIGUOUS : verdict;
}

bool text_judge_first_row(const Cursor *rest, const Record *first, Above above,
                          const TextOptions *options, Record *record, FirstRow *verdict,
                          Error *error) {
  *verdict = FIRST_ROW_IS_DATA;
  Series series = series_of(first, first);
  if (series.count == 0) return true;
  Candidate candidate = {.series = series,
                         .has_corner = slice_length(first->cells[0]) == 0,
                         .is_years = series.years == series.count,
                         .is_quoted = series.quoted == series.count,
                         .is_expected =
                             options->header == HEADER_PRESENT && above == ABOVE_IS_TITLE};
  for (size_t i = 0; i < first->extent; i++) candidate.has_word |= holds_word(first, i);
  const char *name = first_name_asked_for(options);
  /* What looks like a header may be a title of as many words, but only years can show that. */
  if (above == ABOVE_IS_HEADER &&
      (name || !candidate.has_word || !candidate.is_years || series.count < 2))
    return true;
  if (name && (candidate.has_word || candidate.has_corner || candidate.is_years) &&
      has_number_called(first, name))
    return *verdict = FIRST_ROW_IS_HEADER, true;
  if (candidate.is_expected && first->extent == 1) return true;
  /* Numbers alone are data, as savetxt writes them, unless a title or quotes set them apart. */
  bool is_set_apart = candidate.has_word || candidate.has_corner || candidate.is_expected ||
                      (above == ABOVE_IS_TITLE && candidate.is_years && series.count > 1);
  Below below = {0};
  if ((is_set_apart || candidate.is_quoted) && !sample_below(rest, first, record, &below, error))
    return false;
  candidate.is_quoted &= below.quoted == 0;
  if (!is_set_apart && !candidate.is_quoted) return true;
  if (below.cursor > 0)
    *verdict = compare(first, &candidate, &below);
  else if (candidate.is_years && is_run(&series) && above != ABOVE_IS_HEADER)
    *verdict = FIRST_ROW_IS_AMBIGUOUS;
  if (above == ABOVE_IS_HEADER)
    *verdict = is_run(&series) && 2 * below.of_years < below.cursor ? FIRST_ROW_IS_AMBIGUOUS
                                                                    : FIRST_ROW_IS_DATA;
  /* When all columns are read, treating the record as data makes its word a more helpful error. */
  if (*verdict == FIRST_ROW_IS_AMBIGUOUS && candidate.has_word && !options->columns)
    *verdict = FIRST_ROW_IS_DATA;
  return true;
}
