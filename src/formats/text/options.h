/* The options of gpu.loadtxt that decide how a text is read. */
#ifndef GPUFUNC_FORMATS_TEXT_OPTIONS_H
#define GPUFUNC_FORMATS_TEXT_OPTIONS_H

#include "formats/text/numeral.h"

typedef struct {
  const char *name; /* as in the header; NULL to choose by `number` */
  int64_t number;   /* counted from 1, or back from -1 */
} ColumnChoice;

typedef enum { HEADER_DETECTED, HEADER_PRESENT, HEADER_ABSENT } HeaderChoice;

typedef struct {
  DType dtype;              /* not complex */
  char separator;           /* 0 to detect it, and ' ' for any run of blanks and tabs */
  Mark decimal;             /* MARK_COUNT to detect it */
  const char *comment;      /* the text that starts a comment, or NULL */
  bool detects_hash_labels; /* `comment` is the default #, which may also start a label */
  int64_t skip;             /* how many lines to skip at the start */
  int64_t most_rows;
  HeaderChoice header;
  const ColumnChoice *columns; /* NULL for all */
  size_t column_count;
  bool fills_missing;
  double missing;
} TextOptions;

#define TEXT_DEFAULTS \
  ((TextOptions){.dtype = DTYPE_F64, \
                 .decimal = MARK_COUNT, \
                 .comment = "#", \
                 .detects_hash_labels = true, \
                 .most_rows = INT64_MAX})

#endif
