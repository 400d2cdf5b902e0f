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
} HashLabels;

typedef struct {
  Slice rest;
  int64_t lines;       /* how many have been passed */
  char separator;      /* ' ' stands for any run of blanks and tabs */
  const char *comment; /* what starts one; NULL if nothing does */
  HashLabels hash_labels;
} Cursor;

/* Starts zeroed, and is filled again for each row. */
typedef struct {
  Slice *cells; /* without their quotes, and the blanks around them */
  size_t count, capacity;
  size_t extent; /* the count, less the empty cells at the end: 0 for a blank line or a comment */
  Slice text;
  Slice comment; /* what follows the comment's mark; starts at NULL if there is none */
  int64_t line;
  bool has_hash_label; /* it is one of the MarkedRows */
} Record;

/* Only blanks lie between a quoted cell and its closing quote, and a bare cell ends at a separator.
 */
static inline bool record_is_quoted(const Record *record, size_t i) {
  const char *end = record->cells[i].end;
  const char *next = i + 1 < record->count ? record->cells[i + 1].start - 1 : record->text.end;
  while (end < next && *end == ' ') end++;
  return end < next && *end == '"';
}

static inline bool record_is_numbered(const Record *record) {
  return record->has_hash_label &&
         slice_is_digits((Slice){record->cells[0].start + 1, record->cells[0].end});
}

static inline bool cursor_has_more(const Cursor *cursor) {
  return cursor->rest.start < cursor->rest.end;
}

bool cursor_next_record(Cursor *cursor, Record *record, Error *error);
Slice cursor_next_line(Cursor *cursor); /* whatever it holds */
void record_free(Record *record);

#endif
