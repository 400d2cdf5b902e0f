/* The separator is the one that makes the most sense of the first rows. */
#include "formats/text_layout.h"

#include "base/hash.h"

/* A tie goes to the earlier, which is the less likely to be part of a cell. */
static const char SEPARATORS[] = "\t;,| ";

typedef struct {
  size_t filled, values;
  uint64_t pattern; /* of the filled cells' positions */
} Tally;

static Tally tally_cells(const Row *row, const TextOptions *options) {
  Tally tally = {0};
  for (size_t i = 0; i < row->extent; i++) {
    if (slice_length(row->cells[i]) == 0) continue;
    tally.filled++;
    tally.values += text_is_value(row->cells[i], options);
    tally.pattern = hash_mix(tally.pattern, i);
  }
  return tally;
}

/* A row that it splits earns a point for holding a number or being the header, and another for
 * holding only numbers. */
static bool score_separator(const Rows *top, const TextOptions *options, Row *row, int *score,
                            Error *error) {
  Rows rows = *top;
  *score = 0;
  for (int count = 0; sample_goes_on(top, &rows, count); count += row->extent > 0) {
    if (!rows_next(&rows, row, error)) return false;
    Tally tally = tally_cells(row, options);
    if (row->count < 2) continue;
    if (count == 0 && options->header == HEADER_PRESENT)
      *score += row->extent > 0;
    else if (tally.values > 0)
      *score += 1 + (tally.values == tally.filled);
  }
  return true;
}

/* Two tabs together either line columns up or leave a cell empty. They line them up if every row
 * has as many numbers, unless the gaps move about within even rows, or the header names them. */
static bool tabs_only_align(const Rows *top, const TextOptions *options, Row *row, bool *align,
                            Error *error) {
  Rows rows = *top;
  Tally first = {0}, header = {0};
  size_t first_cells = 0, header_cells = 0;
  bool has_gaps = false, is_even = true, gaps_move = false;
  *align = false;
  for (int count = 0; sample_goes_on(top, &rows, count); count += row->extent > 0) {
    if (!rows_next(&rows, row, error)) return false;
    Tally tally = tally_cells(row, options);
    if (tally.filled == 0) continue;
    if (first.filled == 0 && tally.values < tally.filled) {
      header = tally;
      header_cells = row->count;
      continue;
    }
    if (first.filled == 0) {
      first = tally;
      first_cells = row->count;
    }
    if (tally.values != first.values || tally.filled != first.filled) return true;
    has_gaps |= tally.filled < row->extent;
    is_even &= row->count == first_cells;
    gaps_move |= tally.pattern != first.pattern;
  }
  bool gaps_are_named = header_cells == first_cells && header.filled > first.filled;
  *align = has_gaps && !(is_even && gaps_move) && !gaps_are_named;
  return true;
}

/* Excel's "sep=;" */
static bool take_declared_separator(Rows *top, char *separator) {
  Rows rows = *top;
  Slice line = rows_next_line(&rows);
  bool is_quoted = slice_take(&line, "\"");
  if (!slice_take(&line, "sep=") || slice_length(line) != 1U + is_quoted ||
      !memchr(SEPARATORS, *line.start, sizeof SEPARATORS - 1))
    return false;
  *separator = *line.start;
  *top = rows;
  return true;
}

bool text_find_separator(Rows *top, const TextOptions *options, Row *row, Error *error) {
  char best = ' ';
  bool is_declared = take_declared_separator(top, &best);
  top->separator = options->separator ? options->separator : best;
  if (options->separator || is_declared) return true;
  int best_score = 0;
  for (const char *separator = SEPARATORS; *separator; separator++) {
    if (*separator == ',' && options->decimal == MARK_COMMA) continue;
    int score;
    top->separator = *separator;
    if (!score_separator(top, options, row, &score, error)) return false;
    if (score > best_score) best = *separator;
    if (score > best_score) best_score = score;
  }
  top->separator = best;
  bool align = false;
  if (best == '\t' && !options->fills_missing && !tabs_only_align(top, options, row, &align, error))
    return false;
  if (align) top->separator = ' ';
  return true;
}
