/* Converts between doubles and decimal digits, correctly rounded and in the same way in every
 * locale. */
#ifndef GPUFUNC_FORMATS_TEXT_DECIMAL_H
#define GPUFUNC_FORMATS_TEXT_DECIMAL_H

#include "formats/text/slice.h"

#include <stdint.h>

enum { DECIMAL_MAX_DIGITS = 17, DECIMAL_TEXT_SIZE = 31 };

/* Returns digits * 10^exponent. */
double decimal_scale(uint64_t digits, int64_t exponent);

/* Does the same for any number of digits, and ignores the text's other characters. */
double decimal_scale_text(Slice digits, int64_t exponent);

/* Rounds to `digits` significant digits, or with 0 writes as many as it takes to read the same
 * value back. Returns the length; no zero byte follows. */
size_t decimal_format(double value, int digits, char mark, char text[DECIMAL_TEXT_SIZE]);
size_t decimal_format_integer(uint64_t magnitude, bool is_negative, char text[DECIMAL_TEXT_SIZE]);

#endif
