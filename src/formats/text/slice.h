/* A range of a file's text, which need not end in a zero byte. No function here depends on the
 * locale. */
#ifndef GPUFUNC_FORMATS_TEXT_SLICE_H
#define GPUFUNC_FORMATS_TEXT_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
  const char *start, *end;
} Slice;

static inline Slice slice_of(const char *text) {
  return (Slice){text, text + strlen(text)};
}

static inline size_t slice_length(Slice slice) {
  return (size_t)(slice.end - slice.start);
}

static inline bool slice_starts_with(Slice slice, const char *prefix) {
  return slice_length(slice) >= strlen(prefix) && memcmp(slice.start, prefix, strlen(prefix)) == 0;
}

static inline bool slice_is(Slice slice, const char *text) {
  return slice_length(slice) == strlen(text) && slice_starts_with(slice, text);
}

/* Moves past the prefix, if it is there. */
static inline bool slice_take(Slice *slice, const char *prefix) {
  if (!slice_starts_with(*slice, prefix)) return false;
  slice->start += strlen(prefix);
  return true;
}

static inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static inline bool is_letter(char c) {
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool slice_is_digits(Slice slice) {
  const char *at = slice.start;
  while (at < slice.end && is_digit(*at)) at++;
  return at == slice.end && at > slice.start;
}

bool slice_is_in_any_case(Slice slice, const char *text);

/* For messages: slice_text(slice).text is its start, with control characters made visible. */
typedef struct {
  char text[64];
} SliceText;

SliceText slice_text(Slice slice);

#endif
