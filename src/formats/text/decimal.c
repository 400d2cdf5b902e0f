/* Common numbers take fast paths, since strtod alone makes loadtxt slower than NumPy. The C library
 * does the hard cases. A locale changes only the decimal mark, so strtod is never given one, and
 * the one that printf writes is ignored. */
#include "formats/text/decimal.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  DECIDING_DIGITS = 770, /* no midpoint between two doubles has more digits */
  SAFE_DIGITS = 15,      /* any decimal this long survives a round trip through a double */
  MAX_POWER = 325,       /* beyond 10 to this power, no result is a normal double */
  PRODUCT_ERROR = 2,
};

static const double EXACT_POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                      1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* A power of ten as significand * 2^exponent. The significand has its top bit set, and is rounded
 * down. */
typedef struct {
  uint64_t significand;
  int exponent;
} Power;

static Power powers_of_ten[2 * MAX_POWER + 1];

/* The powers are computed in 124 bits, so the accumulated error stays far below the last of the 64
 * bits that are kept. */
static void compute_powers(void) {
  for (int step = -1; step <= 1; step += 2) {
    __uint128_t value = (__uint128_t)1 << 123;
    for (int power = 0, exponent = -63; abs(power) <= MAX_POWER; power += step) {
      powers_of_ten[MAX_POWER + power] = (Power){(uint64_t)(value >> 60), exponent};
      value = step > 0 ? value * 10 : value * 16 / 10;
      for (exponent -= step > 0 ? 0 : 4; value >> 124; exponent++) value >>= 1;
    }
  }
}

/* Multiplies by a 64-bit power of ten. It fails if the product is too near the midpoint of two
 * doubles to round, or is not a normal double. */
static bool scale_by_table(uint64_t digits, int64_t exponent, double *value) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (exponent < -MAX_POWER || exponent > MAX_POWER) return false;
  pthread_once(&once, compute_powers);
  Power power = powers_of_ten[MAX_POWER + exponent];
  int shift = __builtin_clzll(digits);
  uint64_t product = (uint64_t)((__uint128_t)(digits << shift) * power.significand >> 64);
  int dropped = 10 + (int)(product >> 63);
  int64_t past_half = (int64_t)(product & ((1U << dropped) - 1)) - (1 << (dropped - 1));
  int biased = power.exponent - shift + 64 + dropped + 52 + 1023;
  if (llabs(past_half) <= PRODUCT_ERROR || biased < 1 || biased > 2046) return false;
  /* The leading bit, and a carry out of the rounding, both add to the exponent. */
  uint64_t bits = ((uint64_t)(biased - 1) << 52) + (product >> dropped) + (past_half > 0);
  memcpy(value, &bits, sizeof bits);
  return true;
}

double decimal_scale(uint64_t digits, int64_t exponent) {
  int64_t power = exponent < 0 ? -exponent : exponent;
  double value = (double)(int64_t)digits;
  if (digits >> 53 == 0 && power < (int64_t)COUNT_OF(EXACT_POWERS))
    return exponent < 0 ? value / EXACT_POWERS[power] : value * EXACT_POWERS[power];
  if (digits == 0 || scale_by_table(digits, exponent, &value)) return value;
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
    uint64_t unit = (uint64_t)EXACT_POWERS[dropped];
    Decimal shorter = {(full.digits + unit / 2) / unit, full.exponent + dropped};
    if (decimal_scale(shorter.digits, shorter.exponent) == magnitude) return shorter;
  }
  return full;
}

/* Writes the number as "%g" would, and returns the end of the text. */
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
