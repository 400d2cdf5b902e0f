/* A spreadsheet runs a cell that starts with =, +, - or @ as a formula, even one in quotes. An
 * apostrophe in front keeps it text. */
#ifndef GPUFUNC_FORMATS_TEXT_FORMULA_H
#define GPUFUNC_FORMATS_TEXT_FORMULA_H

#include "formats/text/slice.h"

/* Whether a cell that starts with this text needs an apostrophe. One that has apostrophes before a
 * formula gets another, so that a reader can take exactly one away. */
static inline bool formula_starts(Slice text) {
  static const char *const SIGNS[] = {"=",      "+",      "-",      "@",      "\t",
                                      "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20", NULL};
  while (slice_take(&text, "'")) continue;
  for (const char *const *sign = SIGNS; *sign; sign++)
    if (slice_starts_with(text, *sign)) return true;
  return false;
}

#endif
