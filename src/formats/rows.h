/* Cuts text into rows, and rows into cells. */
#ifndef GPUFUNC_FORMATS_ROWS_H
#define GPUFUNC_FORMATS_ROWS_H

#include "base/error.h"
#include "formats/slice.h"

#include <stdint.h>

enum { MAX_CELLS = 1 << 24 };

typedef struct {
  Slice rest;
  int64_t lines;       /* how many have been passed */
  char separator;      /* ' ' stands for any run of blanks and tabs */
  const char *comment; /* what starts one; NULL if nothing does */
} Rows;

/* Starts zeroed, and is filled again for each row. */
typedef struct {
  Slice *cells; /* without their quotes, and the blanks around them */
  size_t count, capacity;
  size_t extent; /* the count, less the empty cells at the end: 0 for a blank line or a comment */
  Slice text;
  Slice comment; /* what follows the comment's mark; starts at NULL if there is none */
  int64_t line;
} Row;

static inline bool rows_remain(const Rows *rows) {
  return rows->rest.start < rows->rest.end;
}

bool rows_next(Rows *rows, Row *row, Error *error);
Slice rows_next_line(Rows *rows); /* whatever it holds */
void row_free(Row *row);

#endif
