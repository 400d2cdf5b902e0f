/* Cuts text into rows, and rows into cells. */
#ifndef GPUFUNC_FORMATS_TEXT_CELLS_H
#define GPUFUNC_FORMATS_TEXT_CELLS_H

#include "base/error.h"
#include "formats/text/slice.h"

#include <stdint.h>

enum { MAX_CELLS = 1 << 24 };

/* The lines that start with # and yet are rows, since the mark is part of a label such as #1001. */
typedef struct {
  const char *from;   /* where they may start; NULL if there are none */
  size_t width;       /* how many cells they have; 0 for any number */
  bool only_numbered; /* only digits follow the mark */
} MarkedRows;

typedef struct {
  Slice rest;
  int64_t lines;       /* how many have been passed */
  char separator;      /* ' ' stands for any run of blanks and tabs */
  const char *comment; /* what starts one; NULL if nothing does */
  MarkedRows marked;
} Rows;

/* Starts zeroed, and is filled again for each row. */
typedef struct {
  Slice *cells; /* without their quotes, and the blanks around them */
  size_t count, capacity;
  size_t extent; /* the count, less the empty cells at the end: 0 for a blank line or a comment */
  Slice text;
  Slice comment; /* what follows the comment's mark; starts at NULL if there is none */
  int64_t line;
  bool is_marked; /* it is one of the MarkedRows */
} Row;

/* Only blanks lie between a quoted cell and its closing quote, and a bare cell ends at a separator.
 */
static inline bool row_is_quoted(const Row *row, size_t i) {
  const char *end = row->cells[i].end;
  const char *next = i + 1 < row->count ? row->cells[i + 1].start - 1 : row->text.end;
  while (end < next && *end == ' ') end++;
  return end < next && *end == '"';
}

static inline bool row_is_numbered(const Row *row) {
  return row->is_marked && slice_is_digits((Slice){row->cells[0].start + 1, row->cells[0].end});
}

static inline bool rows_remain(const Rows *rows) {
  return rows->rest.start < rows->rest.end;
}

bool rows_next(Rows *rows, Row *row, Error *error);
Slice rows_next_line(Rows *rows); /* whatever it holds */
void row_free(Row *row);

#endif
