/* Splits the sample at each possible separator, and compares the results. */
#include "formats/text/separator.h"

#include "base/hash.h"

/* A tie goes to the earlier separator, which is less likely to be part of a cell. */
static const char SEPARATORS[] = "\t;,| ";

typedef struct {
  size_t filled, values;
  uint64_t pattern; /* a hash of the filled cells' positions */
} CellCounts;

static CellCounts count_cells(const Record *record, const TextOptions *options) {
  CellCounts counts = {0};
  for (size_t i = 0; i < record->extent; i++) {
    if (slice_length(record->cells[i]) == 0) continue;
    counts.filled++;
    counts.values += text_is_value(record->cells[i], options);
    counts.pattern = hash_mix(counts.pattern, i);
  }
  return counts;
}

/* How well a separator fits the sample. */
typedef struct {
  char separator;
  int score;
  int numeric, all_numeric; /* split records that hold a number, and that hold only numbers */
  int even, uneven;         /* records as wide as the one before, and the table's other records */
  int valued;               /* even records that hold a number or end in a missing value */
  bool has_header;          /* a record of as many words is just above the numbers */
  int commas_in_text;       /* numeric records that keep a comma outside any number */
  int commas_in_numbers;    /* numeric records that make no sense if split at the commas */
} Fit;

static void note_commas(const Record *record, const TextOptions *options, Fit *fit) {
  int in_text = 0, in_numbers = 0;
  for (size_t i = 0; i < record->extent; i++) {
    Slice cell = record->cells[i];
    if (!memchr(cell.start, ',', slice_length(cell)) || record_is_quoted(record, i)) continue;
    in_numbers += text_is_value(cell, options);
    in_text += !text_is_value(cell, options);
  }
  fit->commas_in_text += in_text > 0;
  fit->commas_in_numbers += in_numbers + record_is_quoted(record, 0) > 1;
}

/* Scores the separator of `top`. Each record that it splits earns a point for holding a number or
 * being the header, and another for holding only numbers. */
static bool measure_fit(const Cursor *top, const TextOptions *options, Record *record, Fit *fit,
                        Error *error) {
  Cursor cursor = *top;
  size_t width = 0; /* of the previous record */
  bool follows_words = false;
  *fit = (Fit){.separator = top->separator};
  for (int count = 0; sample_goes_on(top, &cursor, count); count += record->extent > 0) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    if (record->extent == 0) continue;
    CellCounts counts = count_cells(record, options);
    bool is_split = record->count > 1, is_even = is_split && record->count == width;
    bool is_numeric = is_split && counts.values > 0;
    if (count == 0 && options->header == HEADER_PRESENT)
      fit->score += is_split;
    else if (is_numeric)
      fit->score += 1 + (counts.values == counts.filled);
    bool is_valued = is_numeric || numeral_is_missing(record->cells[record->count - 1]);
    if (fit->even > 0) fit->uneven += !is_even;
    if (is_even && (is_valued || fit->even > 0)) {
      if (fit->even++ == 0) fit->has_header = follows_words && fit->numeric == 0;
      fit->valued += is_valued;
    }
    fit->numeric += is_numeric;
    fit->all_numeric += is_numeric && counts.values == counts.filled;
    if (is_numeric && fit->separator == ' ') note_commas(record, options, fit);
    follows_words = counts.values == 0;
    width = record->count;
  }
  return true;
}

static bool makes_table(const Fit *fit) {
  return fit->numeric > 0 && fit->even > fit->uneven && 2 * fit->valued >= fit->even;
}

/* Whether blanks make a table too, in which the commas are decimal marks. */
static bool commas_may_be_decimal(const Fit *commas, const Fit *blanks) {
  return commas->separator == ',' && blanks->separator == ' ' && !commas->has_header &&
         blanks->numeric >= commas->numeric && blanks->all_numeric >= commas->all_numeric &&
         2 * blanks->commas_in_text < blanks->numeric;
}

/* The separator of `rival` is more likely to be part of a cell, as the blanks in "Field 7 east"
 * are. So the numbers that it finds in labels and titles do not count against a `best` that makes a
 * table. */
static bool is_better(const Fit *rival, const Fit *best) {
  if (best->score == 0 || rival->all_numeric > best->all_numeric) return rival->score > best->score;
  if (commas_may_be_decimal(best, rival) && rival->commas_in_numbers > 0) return true;
  if (rival->separator != ' ' && makes_table(rival) && rival->has_header && !best->has_header)
    return rival->score >= best->score;
  /* A footer such as "May 5, 2024" does not make a table of the many rows above it. */
  bool is_outnumbered = rival->even >= 2 * best->valued && rival->numeric > 2 * best->valued;
  return rival->score > best->score && (!makes_table(best) || is_outnumbered);
}

static bool choose_separator(Cursor top, const TextOptions *options, Record *record, Fit *best,
                             Error *error) {
  *best = (Fit){.separator = ' '};
  for (const char *separator = SEPARATORS; *separator; separator++) {
    if (*separator == ',' && options->decimal == MARK_COMMA) continue;
    if (!sample_holds(&top, *separator) && (*separator != ' ' || !sample_holds(&top, '\t')))
      continue;
    Fit fit;
    top.separator = *separator;
    if (!measure_fit(&top, options, record, &fit, error)) return false;
    if (is_better(&fit, best))
      *best = fit;
    else if (commas_may_be_decimal(best, &fit) && fit.has_header && fit.all_numeric == 0)
      return error_set(error,
                       "its separator is ambiguous: its header is split by blanks, and its rows "
                       "by blanks or commas; give separator = \" \" or separator = \",\"");
  }
  return true;
}

/* Two tabs together either align columns or leave a cell empty. They align columns if every record
 * has as many numbers, unless the gaps move about within records of equal width, or the header has
 * names for the gaps. */
static bool tabs_only_align(const Cursor *top, const TextOptions *options, Record *record,
                            bool *align, Error *error) {
  Cursor cursor = *top;
  CellCounts first = {0}, header = {0};
  size_t first_cells = 0, header_cells = 0;
  bool has_gaps = false, is_even = true, gaps_move = false;
  *align = false;
  for (int count = 0; sample_goes_on(top, &cursor, count); count += record->extent > 0) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    CellCounts counts = count_cells(record, options);
    if (counts.filled == 0) continue;
    if (first.filled == 0 && counts.values < counts.filled) {
      header = counts;
      header_cells = record->count;
      continue;
    }
    if (first.filled == 0) {
      first = counts;
      first_cells = record->count;
    }
    if (counts.values != first.values || counts.filled != first.filled) return true;
    has_gaps |= counts.filled < record->extent;
    is_even &= record->count == first_cells;
    gaps_move |= counts.pattern != first.pattern;
  }
  bool gaps_are_named = header_cells == first_cells && header.filled > first.filled;
  *align = has_gaps && !(is_even && gaps_move) && !gaps_are_named;
  return true;
}

/* Excel declares the separator with a first line such as "sep=;". */
static bool take_declared_separator(Cursor *top, char *separator) {
  Cursor cursor = *top;
  Slice line = cursor_next_line(&cursor);
  bool is_quoted = slice_take(&line, "\"");
  if (!slice_take(&line, "sep=") || slice_length(line) != 1U + is_quoted ||
      !memchr(SEPARATORS, *line.start, sizeof SEPARATORS - 1))
    return false;
  *separator = *line.start;
  *top = cursor;
  return true;
}

bool text_find_separator(Cursor *top, const TextOptions *options, Record *record, Error *error) {
  char best = ' ';
  bool is_declared = take_declared_separator(top, &best);
  top->separator = options->separator ? options->separator : best;
  if (options->separator || is_declared) return true;
  Fit fit;
  if (!choose_separator(*top, options, record, &fit, error)) return false;
  /* If the labels start with #, most of the table was skipped as comments, so try again with those
   * lines as records. */
  if ((fit.all_numeric == 0 || !makes_table(&fit)) && options->detects_hash_labels &&
      sample_holds(top, '#')) {
    Cursor hash_labels = *top;
    hash_labels.hash_labels.from = top->rest.start;
    Fit with_marked;
    if (!choose_separator(hash_labels, options, record, &with_marked, error)) return false;
    if (fit.score == 0 || (makes_table(&with_marked) && with_marked.all_numeric >= fit.all_numeric))
      fit = with_marked;
  }
  top->separator = best = fit.separator;
  bool align = false;
  if (best == '\t' && !options->fills_missing &&
      !tabs_only_align(top, options, record, &align, error))
    return false;
  if (align) top->separator = ' ';
  return true;
}
