/* Cuts text into records, and records into cells. A record is one line, or several if a quoted cell
 * holds line breaks. It may be a title, a header, a comment or a row of data. */
#ifndef GPUFUNC_FORMATS_TEXT_CELLS_H
#define GPUFUNC_FORMATS_TEXT_CELLS_H

#include "base/error.h"
#include "formats/text/slice.h"

#include <stdint.h>

enum { MAX_CELLS = 1 << 24 };

/* Says which lines that start with # are records with a label such as #1001, and not comments. */
typedef struct {
  const char *from;   /* such lines start here or later; NULL if there are none */
  size_t width;       /* how many cells they have; 0 for any number */
  bool only_numbered; /* only digits may follow the # */
} HashLabels;

typedef struct {
  Slice rest;
  int64_t lines;       /* how many lines precede `rest` */
  char separator;      /* ' ' stands for any run of blanks and tabs */
  const char *comment; /* the text that starts a comment, or NULL */
  HashLabels hash_labels;
} Cursor;

/* A Record starts zeroed, and is reused from one line to the next. */
typedef struct {
  Slice *cells; /* without their quotes, and the blanks around them */
  size_t count, capacity;
  size_t extent; /* the count, less the empty cells at the end: 0 for a blank line or a comment */
  Slice text;
  Slice comment; /* the comment without its marker; `start` is NULL if there is none */
  int64_t line;
  bool has_hash_label; /* the first cell is a label that starts with # */
} Record;

/* Whether cell `i` was quoted. If so, only blanks lie between its end and the closing quote. */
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
Slice cursor_next_line(Cursor *cursor); /* ignores quotes and comments */
void record_free(Record *record);

#endif
