/* Classifies the first cells of the sampled records. */
#include "formats/text/labels.h"

/* Counts the kinds of first cell among the records that look like data. */
typedef struct {
  size_t numbers, dates, words; /* labels with no #; a date is whatever resembles a number */
  size_t numbered;              /* labels that are a # and digits */
  size_t width, votes;          /* the most common count of cells, by majority vote */
} Labels;

static size_t count_unmarked(const Labels *labels) {
  return labels->numbers + labels->dates + labels->words;
}

/* Returns whether the record looks like data. */
static bool count_label(const Record *record, const TextOptions *options, Labels *labels) {
  size_t values = 0, missing = 0;
  for (size_t i = 0; i < record->count; i++) {
    values += text_is_value(record->cells[i], options);
    missing += i > 0 && record->cells[i].start < record->cells[i].end &&
               numeral_is_missing(record->cells[i]);
  }
  if (record->has_hash_label) {
    labels->numbered += record_is_numbered(record);
  } else if (values + missing == 0) {
    return false;
  } else if (text_is_value(record->cells[0], options)) {
    labels->numbers++;
  } else if (numeral_resembles_value(record->cells[0]) && !numeral_is_missing(record->cells[0])) {
    labels->dates++;
  } else {
    labels->words++;
  }
  if (record->has_hash_label && !record_is_numbered(record) && count_unmarked(labels) > 0)
    return true;
  if (record->count != labels->width && labels->votes > 1) {
    labels->votes--;
  } else {
    labels->votes = record->count == labels->width ? labels->votes + 1 : 1;
    labels->width = record->count;
  }
  return true;
}

bool text_find_hash_labels(TextLayout *layout, const TextOptions *options, Record *record,
                           Error *error) {
  Cursor cursor = layout->top;
  const char *from = cursor.rest.start, *header_end = NULL;
  if (!options->detects_hash_labels || (!options->columns && !sample_holds(&cursor, '#')))
    return true;
  Labels labels = {0};
  cursor.hash_labels = (HashLabels){.from = from};
  for (int count = 0; sample_goes_on(&layout->top, &cursor, count);
       count += record->extent > 0 && !record->has_hash_label) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    if (record->extent == 0) continue;
    bool is_header = options->header == HEADER_PRESENT && count == 0 && !record->has_hash_label;
    if (!is_header && count_label(record, options, &labels)) {
      if (header_end) from = header_end;
    } else if (!header_end && record->extent > 1 && count_unmarked(&labels) == 0) {
      header_end = cursor.rest.start; /* above it, "#gain,5" is a comment */
      labels.votes = 0;
    }
  }
  /* Among labels that are numbers, #12 is most likely a row that was commented out. */
  bool has_numbers = labels.numbers > 0 && labels.numbers >= labels.dates + labels.words;
  if (labels.width == 0 ||
      (has_numbers && (!options->columns || labels.numbered <= labels.numbers)))
    return true;
  layout->top.hash_labels = layout->data.hash_labels =
      (HashLabels){.from = from,
                   .width = labels.width,
                   .only_numbered = has_numbers || labels.dates > labels.words};
  /* If every row starts with #, none was commented out. But with no header, some of the lines may
   * be notes. */
  bool all_are_rows = count_unmarked(&labels) == 0 && (header_end || labels.numbered == 0);
  layout->sure_labels = has_numbers ? SURE_OF_NONE : all_are_rows ? SURE_OF_ALL : SURE_OF_NUMBERED;
  return true;
}

bool text_find_row_names(TextLayout *layout, const TextOptions *options, Record *record,
                         Error *error) {
  size_t names = 0;
  Cursor cursor = layout->top;
  for (int count = 0; sample_goes_on(&layout->top, &cursor, count); count += record->extent > 0) {
    Cursor before = cursor;
    if (!cursor_next_record(&cursor, record, error)) return false;
    if (record->extent == 0) continue;
    size_t quoted = 0, values = 0;
    for (size_t i = 0; i < record->count; i++) {
      Slice cell = record->cells[i];
      quoted += record_is_quoted(record, i);
      values +=
          !record_is_quoted(record, i) && (text_is_value(cell, options) || slice_is(cell, "NA"));
    }
    /* "1,234" is in quotes because of its comma. */
    Slice label = record->cells[0];
    bool is_label =
        record_is_quoted(record, 0) && (slice_is_digits(label) || !text_is_value(label, options));
    layout->has_row_names = names > 0 && record->count == names + 1 && is_label && values > 0;
    if (layout->has_row_names) layout->data = before;
    /* A title may hold a number, but a header is not looked for below rows of data. */
    if (values > 0 && (count > 2 || is_label || text_is_value(label, options))) break;
    names = values == 0 && quoted >= record->extent ? record->count : 0;
  }
  return true;
}
