/* Parses a number as people and programs write it: 1.5, 1,5, 1.234,5, 1 234.5, 1.5D+03, nan, -inf.
 */
#ifndef GPUFUNC_FORMATS_TEXT_NUMERAL_H
#define GPUFUNC_FORMATS_TEXT_NUMERAL_H

#include "base/dtype.h"
#include "formats/text/slice.h"

typedef enum { MARK_POINT, MARK_COMMA, MARK_COUNT } Mark;

/* How a numeral uses a point or a comma. In 1,234 the comma may have either use. A clue is one bit
 * that stands for a mark and its use. */
typedef enum { USE_DECIMAL, USE_THOUSANDS, USE_EITHER, USE_COUNT } Use;

static inline unsigned numeral_clue(Mark mark, Use use) {
  return 1U << (mark * USE_COUNT + use);
}

typedef struct {
  unsigned clues;
  bool is_negative;
  bool is_special, is_nan; /* if special and not NaN, it is infinite */
  Slice digits;            /* with their marks */
  int64_t exponent;        /* the value is the digits, read as one integer, times 10^exponent */
  uint64_t integer;        /* that integer, unless `is_long` */
  bool is_long;
} Numeral;

/* `decimal` is the decimal mark, or MARK_COUNT if that is unknown. An ambiguous mark is then read
 * as the decimal mark. */
bool numeral_parse(Slice text, Mark decimal, Numeral *numeral);

/* Stores the numeral as an element of a real dtype. It fails if an integer dtype or bool cannot
 * hold it exactly. */
bool numeral_store(const Numeral *numeral, DType dtype, void *element);

/* Does the same for a double. */
bool numeral_store_value(double value, DType dtype, void *element);

/* Whether the text is empty, or a usual way to write a missing value: NA, #DIV/0!, null. */
bool numeral_is_missing(Slice text);

/* Whether the text is missing, or starts as a number would: 12%, $5, (3), 2024-01-05. */
bool numeral_resembles_value(Slice text);

#endif
