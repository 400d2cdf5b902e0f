/* Reads the rows of data. All the numbers together decide the decimal mark, so a text in which
 * 1,234 turns out to be an integer is read a second time. */
#ifndef GPUFUNC_FORMATS_TEXT_READ_H
#define GPUFUNC_FORMATS_TEXT_READ_H

#include "formats/text/layout.h"

typedef struct {
  void *elements; /* row-major, from malloc */
  int64_t rows, columns;
} TextTable;

/* The text must be in UTF-8, or in another encoding that extends ASCII. */
bool text_read(Slice text, const TextOptions *options, TextTable *table, Error *error);

#endif
