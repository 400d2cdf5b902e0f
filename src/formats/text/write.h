/* Writes a table of numbers as text that text_load reads back. */
#ifndef GPUFUNC_FORMATS_TEXT_WRITE_H
#define GPUFUNC_FORMATS_TEXT_WRITE_H

#include "base/dtype.h"
#include "formats/disk.h"
#include "formats/text/decimal.h"

typedef struct {
  char separator, decimal;
  int digits;               /* significant digits; 0 for as many as keep the value */
  const char *title;        /* optional; written as comments */
  const char *const *names; /* optional; one for each column */
  int64_t columns;
} TextStyle;

enum { TEXT_BYTES_PER_ELEMENT = DECIMAL_TEXT_SIZE + 1 };

bool text_write_header(Output *output, const TextStyle *style, Error *error);

/* Formats `count` elements of a real dtype, starting at row-major position `first` in the table.
 * `text` has room for TEXT_BYTES_PER_ELEMENT for each. Returns the length. */
size_t text_format(const TextStyle *style, DType dtype, const void *elements, int64_t first,
                   int64_t count, char *text);

#endif
