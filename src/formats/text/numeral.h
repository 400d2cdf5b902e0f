/* One number as people and programs write it: 1.5, 1,5, 1.234,5, 1 234.5, 1.5D+03, nan, -inf. */
#ifndef GPUFUNC_FORMATS_TEXT_NUMERAL_H
#define GPUFUNC_FORMATS_TEXT_NUMERAL_H

#include "base/dtype.h"
#include "formats/text/slice.h"

typedef enum { MARK_POINT, MARK_COMMA, MARK_COUNT } Mark;

/* What a numeral shows of the way in which a mark is used. In 1,234 it may be either. */
typedef enum { USE_DECIMAL, USE_THOUSANDS, USE_EITHER, USE_COUNT } Use;

static inline unsigned numeral_clue(Mark mark, Use use) {
  return 1U << (mark * USE_COUNT + use);
}

typedef struct {
  unsigned clues;
  bool is_negative;
  bool is_special, is_nan; /* if special and not NaN, it is infinite */
  Slice digits;            /* with their marks */
  int64_t exponent;        /* the value is all the digits, as an integer, times ten to this */
  uint64_t integer;        /* that integer, unless it is long */
  bool is_long;
} Numeral;

/* `decimal` is the decimal mark, or MARK_COUNT if it is unknown: a mark that may be either is then
 * taken as one. */
bool numeral_parse(Slice text, Mark decimal, Numeral *numeral);

/* Stores it in a real dtype. Fails if an integer dtype or bool cannot hold it exactly. */
bool numeral_store(const Numeral *numeral, DType dtype, void *element);

/* The same for a value. */
bool numeral_store_value(double value, DType dtype, void *element);

/* Whether it is nothing, or one of the ways to say that there is no value: NA, #DIV/0!, null. */
bool numeral_is_missing(Slice text);

/* Whether it is missing, or starts as a number would: 12%, $5, (3), 2024-01-05. */
bool numeral_resembles_value(Slice text);

#endif
