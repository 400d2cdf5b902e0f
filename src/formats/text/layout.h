/* Where a text's table starts and how wide it is, and the sample of first records from which that
 * is guessed. */
#ifndef GPUFUNC_FORMATS_TEXT_LAYOUT_H
#define GPUFUNC_FORMATS_TEXT_LAYOUT_H

#include "formats/text/cells.h"
#include "formats/text/options.h"

enum { SAMPLED_RECORDS = 1000, SAMPLED_BYTES = 1 << 20 };

/* Which records with a # label are certainly data. Any other may have been commented out. */
typedef enum { SURE_OF_NONE, SURE_OF_NUMBERED, SURE_OF_ALL } SureLabels;

typedef struct {
  Cursor top;     /* at the first title, header or comment */
  Cursor data;    /* at the first row of data */
  size_t columns; /* not counting the empty cells of trailing separators */
  size_t cells;   /* counting those cells */
  int64_t line;   /* a line of that width, for error messages */
  SureLabels sure_labels;
  bool has_row_names; /* R's row names fill column 1, so the header starts at column 2 */
} TextLayout;

/* Whether a sample that started at `top`, and has `count` records so far, takes another. */
static inline bool sample_goes_on(const Cursor *top, const Cursor *cursor, int count) {
  return cursor_has_more(cursor) && count < SAMPLED_RECORDS &&
         (count < 16 || cursor->rest.start - top->rest.start < SAMPLED_BYTES);
}

static inline bool sample_holds(const Cursor *top, char c) {
  size_t length = slice_length(top->rest);
  return memchr(top->rest.start, c, length < SAMPLED_BYTES ? length : SAMPLED_BYTES);
}

/* Whether the record has only separators, and the option `missing` makes a row of it. */
static inline bool text_fills_record(const TextLayout *layout, const TextOptions *options,
                                     const Record *record) {
  return options->fills_missing && layout->columns > 0 && record->count > 1 &&
         record->count >= layout->columns;
}

/* Whether the cell is a number in any style, or true or false when the dtype is bool. */
static inline bool text_is_value(Slice cell, const TextOptions *options) {
  Numeral numeral;
  return numeral_parse(cell, MARK_COUNT, &numeral) ||
         (options->dtype == DTYPE_BOOL &&
          (slice_is_in_any_case(cell, "true") || slice_is_in_any_case(cell, "false")));
}

#endif
