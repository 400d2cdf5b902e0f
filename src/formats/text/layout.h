/* The steps of reading a text. Its first rows decide how its table is laid out. */
#ifndef GPUFUNC_FORMATS_TEXT_LAYOUT_H
#define GPUFUNC_FORMATS_TEXT_LAYOUT_H

#include "formats/text/cells.h"
#include "formats/text/options.h"

enum { SAMPLED_RECORDS = 1000, SAMPLED_BYTES = 1 << 20 };

/* Which marked rows are certainly data. Any other may have been commented out. */
typedef enum { SURE_OF_NONE, SURE_OF_NUMBERED, SURE_OF_ALL } SureLabels;

typedef struct {
  Cursor top;     /* from the first title, header or comment */
  Cursor data;    /* from the first row of data */
  size_t columns; /* without the empty ones that trailing separators make */
  size_t cells;   /* with them */
  int64_t line;   /* a line that has so many */
  SureLabels sure_labels;
  bool has_row_names; /* the first column holds R's, so the header starts at the second */
} TextLayout;

/* Whether a sample that started at `top`, and has taken `count` rows so far, goes on. */
static inline bool sample_goes_on(const Cursor *top, const Cursor *cursor, int count) {
  return cursor_has_more(cursor) && count < SAMPLED_RECORDS &&
         (count < 16 || cursor->rest.start - top->rest.start < SAMPLED_BYTES);
}

static inline bool sample_holds(const Cursor *top, char c) {
  size_t length = slice_length(top->rest);
  return memchr(top->rest.start, c, length < SAMPLED_BYTES ? length : SAMPLED_BYTES);
}

/* Whether it is a row of bare separators that the option `missing` fills. */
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
