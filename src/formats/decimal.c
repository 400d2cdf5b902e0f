/* The C library does the hard cases. It is never shown a decimal mark, and the one that it prints
 * is passed over, since that is all that a locale changes. */
#include "formats/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  MAX_EXACT_POWER = 22,  /* of ten, in a double */
  MAX_WORD_POWER = 27,   /* of five, in 63 bits */
  DECIDING_DIGITS = 770, /* no value halfway between two doubles has more */
  SAFE_DIGITS = 15,      /* any decimal of this many comes back from a double */
};

#define FOUR_POWERS(first) (first), (first)*5, (first)*25, (first)*125
static const uint64_t POWERS_OF_FIVE[MAX_WORD_POWER + 1] = {
    FOUR_POWERS(UINT64_C(1)),
    FOUR_POWERS(UINT64_C(625)),
    FOUR_POWERS(UINT64_C(390625)),
    FOUR_POWERS(UINT64_C(244140625)),
    FOUR_POWERS(UINT64_C(152587890625)),
    FOUR_POWERS(UINT64_C(95367431640625)),
    FOUR_POWERS(UINT64_C(59604644775390625))};

static double power_of_two(int64_t exponent) {
  uint64_t bits = (uint64_t)(exponent + 1023) << 52;
  double power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

/* The quotient has 62 or 63 bits, so its last one is free to say that something remained. */
static double divide_by_power_of_ten(uint64_t digits, int64_t power) {
  uint64_t divisor = POWERS_OF_FIVE[power];
  int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
  __uint128_t dividend = (__uint128_t)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / divisor);
  quotient |= quotient * divisor != (uint64_t)dividend;
  return (double)(int64_t)quotient * power_of_two(-shift - power);
}

double decimal_scale(uint64_t digits, int64_t exponent) {
  int64_t power = exponent < 0 ? -exponent : exponent;
  if (digits == 0) return 0;
  if (digits >> 53 == 0 && power <= MAX_EXACT_POWER) {
    double scale = (double)(int64_t)POWERS_OF_FIVE[power] * power_of_two(power);
    return exponent < 0 ? (double)(int64_t)digits / scale : (double)(int64_t)digits * scale;
  }
  if (power <= MAX_WORD_POWER && exponent < 0) return divide_by_power_of_ten(digits, power);
  if (power <= MAX_WORD_POWER)
    return (double)((__uint128_t)digits * POWERS_OF_FIVE[power]) * power_of_two(power);
  char text[2 * DECIMAL_TEXT_SIZE + 2], *end = text;
  end += decimal_format_integer(digits, false, end);
  *end++ = 'e';
  end[decimal_format_integer((uint64_t)power, exponent < 0, end)] = '\0';
  return strtod(text, NULL);
}

double decimal_scale_text(Slice digits, int64_t exponent) {
  char text[DECIDING_DIGITS + DECIMAL_TEXT_SIZE];
  size_t count = 0;
  for (const char *at = digits.start; at < digits.end; at++) {
    if (!is_digit(*at) || (count == 0 && *at == '0')) continue;
    if (count <= DECIDING_DIGITS) {
      text[count++] = *at;
      continue;
    }
    exponent++;
    if (*at != '0') text[DECIDING_DIGITS] = '1';
  }
  (void)snprintf(text + count, sizeof text - count, "e%" PRId64, exponent);
  return count > 0 ? strtod(text, NULL) : 0;
}

size_t decimal_format_integer(uint64_t magnitude, bool is_negative, char text[DECIMAL_TEXT_SIZE]) {
  char reversed[DECIMAL_TEXT_SIZE];
  size_t length = 0;
  do {
    reversed[length++] = (char)('0' + magnitude % 10);
    magnitude /= 10;
  } while (magnitude > 0);
  if (is_negative) reversed[length++] = '-';
  for (size_t i = 0; i < length; i++) text[i] = reversed[length - 1 - i];
  return length;
}

typedef struct {
  uint64_t digits;
  int exponent;
} Decimal;

static Decimal round_to_digits(double magnitude, int count) {
  char text[64];
  Decimal decimal = {0};
  (void)snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
  const char *at = text;
  for (; *at != 'e'; at++)
    if (is_digit(*at)) decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
  decimal.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
  return decimal;
}

static Decimal round_to_fewest_digits(double magnitude) {
  Decimal full = round_to_digits(magnitude, DECIMAL_MAX_DIGITS);
  for (int dropped = DECIMAL_MAX_DIGITS - SAFE_DIGITS; dropped > 0; dropped--) {
    uint64_t unit = POWERS_OF_FIVE[dropped] << dropped;
    Decimal shorter = {(full.digits + unit / 2) / unit, full.exponent + dropped};
    if (decimal_scale(shorter.digits, shorter.exponent) == magnitude) return shorter;
  }
  return full;
}

/* Lays it out as "%g" would. */
static char *lay_out(Decimal decimal, char mark, char *end) {
  for (; decimal.digits % 10 == 0; decimal.digits /= 10) decimal.exponent++;
  char digits[DECIMAL_TEXT_SIZE];
  int count = (int)decimal_format_integer(decimal.digits, false, digits);
  int leading = count + decimal.exponent - 1; /* the first digit's power of ten */
  bool is_scientific = leading < -4 || leading >= DECIMAL_MAX_DIGITS;
  int whole = is_scientific ? 1 : leading + 1;
  for (int i = whole > 0 ? 0 : whole - 1; i < count || i < whole; i++) {
    if (i == whole) *end++ = mark;
    *end++ = i >= 0 && i < count ? digits[i] : '0';
  }
  return is_scientific ? end + sprintf(end, "e%+03d", leading) : end;
}

size_t decimal_format(double value, int digits, char mark, char text[DECIMAL_TEXT_SIZE]) {
  double magnitude = fabs(value);
  if (!isfinite(value))
    return (size_t)sprintf(text, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
  if (magnitude == 0 || (digits == 0 && magnitude < 0x1p53 && magnitude == floor(magnitude)))
    return decimal_format_integer((uint64_t)magnitude, signbit(value), text);
  char *end = text;
  if (value < 0) *end++ = '-';
  end = lay_out(digits ? round_to_digits(magnitude, digits) : round_to_fewest_digits(magnitude),
                mark, end);
  return (size_t)(end - text);
}
