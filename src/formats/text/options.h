/* The options of gpu.loadtxt that decide how a text is read. */
#ifndef GPUFUNC_FORMATS_TEXT_OPTIONS_H
#define GPUFUNC_FORMATS_TEXT_OPTIONS_H

#include "formats/text/numeral.h"

typedef struct {
  const char *name; /* in the header; NULL to go by the number */
  int64_t number;   /* from 1, or back from -1 */
} ColumnChoice;

typedef enum { HEADER_DETECTED, HEADER_PRESENT, HEADER_ABSENT } HeaderChoice;

typedef struct {
  DType dtype;              /* not complex */
  char separator;           /* 0 to detect it, and ' ' for any run of blanks and tabs */
  Mark decimal;             /* MARK_COUNT to detect it */
  const char *comment;      /* what starts one; NULL if nothing does */
  bool detects_hash_labels; /* the comment mark is # by default, and was not chosen */
  int64_t skip;             /* lines at the start */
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
