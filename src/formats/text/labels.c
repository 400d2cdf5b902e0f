/* Finds two kinds of row label that change how a table is read: those that start with the comment
 * mark, as #1001 does, and R's row names, which have no name in the header. */
#include "formats/text/layout.h"

/* The first cells of the rows that look like data. */
typedef struct {
  size_t numbers, dates, words; /* of rows with no mark; a date is whatever resembles a number */
  size_t numbered;              /* of rows with one, followed by digits alone */
  size_t width, votes;          /* the most common count of cells, by majority vote */
} Labels;

static size_t count_unmarked(const Labels *labels) {
  return labels->numbers + labels->dates + labels->words;
}

/* Returns whether the row looks like data. */
static bool count_label(const Row *row, const TextOptions *options, Labels *labels) {
  size_t values = 0, missing = 0;
  for (size_t i = 0; i < row->count; i++) {
    values += text_is_value(row->cells[i], options);
    missing +=
        i > 0 && row->cells[i].start < row->cells[i].end && numeral_is_missing(row->cells[i]);
  }
  if (row->is_marked) {
    labels->numbered += row_is_numbered(row);
  } else if (values + missing == 0) {
    return false;
  } else if (text_is_value(row->cells[0], options)) {
    labels->numbers++;
  } else if (numeral_resembles_value(row->cells[0]) && !numeral_is_missing(row->cells[0])) {
    labels->dates++;
  } else {
    labels->words++;
  }
  if (row->is_marked && !row_is_numbered(row) && count_unmarked(labels) > 0) return true;
  if (row->count != labels->width && labels->votes > 1) {
    labels->votes--;
  } else {
    labels->votes = row->count == labels->width ? labels->votes + 1 : 1;
    labels->width = row->count;
  }
  return true;
}

bool text_find_marked_rows(TextLayout *layout, const TextOptions *options, Row *row, Error *error) {
  Rows rows = layout->top;
  const char *from = rows.rest.start, *header_end = NULL;
  if (!options->mark_may_start_label || (!options->columns && !sample_holds(&rows, '#')))
    return true;
  Labels labels = {0};
  rows.marked = (MarkedRows){.from = from};
  for (int count = 0; sample_goes_on(&layout->top, &rows, count);
       count += row->extent > 0 && !row->is_marked) {
    if (!rows_next(&rows, row, error)) return false;
    if (row->extent == 0) continue;
    bool is_header = options->header == HEADER_PRESENT && count == 0 && !row->is_marked;
    if (!is_header && count_label(row, options, &labels)) {
      if (header_end) from = header_end;
    } else if (!header_end && row->extent > 1 && count_unmarked(&labels) == 0) {
      header_end = rows.rest.start; /* above it, "#gain,5" is a comment */
      labels.votes = 0;
    }
  }
  /* Among labels that are numbers, #12 is most likely a row that was commented out. */
  bool has_numbers = labels.numbers > 0 && labels.numbers >= labels.dates + labels.words;
  if (labels.width == 0 ||
      (has_numbers && (!options->columns || labels.numbered <= labels.numbers)))
    return true;
  layout->top.marked = layout->data.marked =
      (MarkedRows){.from = from,
                   .width = labels.width,
                   .only_numbered = has_numbers || labels.dates > labels.words};
  /* Where every row is marked, none was commented out. With no header, some may be notes. */
  bool all_are_rows = count_unmarked(&labels) == 0 && (header_end || labels.numbered == 0);
  layout->sure_labels = has_numbers ? SURE_OF_NONE : all_are_rows ? SURE_OF_ALL : SURE_OF_NUMBERED;
  return true;
}

bool text_find_row_names(TextLayout *layout, const TextOptions *options, Row *row, Error *error) {
  size_t names = 0;
  Rows rows = layout->top;
  for (int count = 0; sample_goes_on(&layout->top, &rows, count); count += row->extent > 0) {
    Rows before = rows;
    if (!rows_next(&rows, row, error)) return false;
    if (row->extent == 0) continue;
    size_t quoted = 0, values = 0;
    for (size_t i = 0; i < row->count; i++) {
      Slice cell = row->cells[i];
      quoted += row_is_quoted(row, i);
      values += !row_is_quoted(row, i) && (text_is_value(cell, options) || slice_is(cell, "NA"));
    }
    /* "1,234" is in quotes because of its comma. */
    Slice label = row->cells[0];
    bool is_label =
        row_is_quoted(row, 0) && (slice_is_digits(label) || !text_is_value(label, options));
    layout->has_row_names = names > 0 && row->count == names + 1 && is_label && values > 0;
    if (layout->has_row_names) layout->data = before;
    /* A title may hold a number, but a header is not looked for below rows of data. */
    if (values > 0 && (count > 2 || is_label || text_is_value(label, options))) break;
    names = values == 0 && quoted >= row->extent ? row->count : 0;
  }
  return true;
}
