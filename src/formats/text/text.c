/* Reads a file's bytes, converts them to UTF-8 if necessary, and refuses binary files. */
#include "formats/text/text.h"

#include "formats/disk.h"
#include "formats/magic.h"

#include <iconv.h>
#include <stdlib.h>

enum { FIRST_READ = 64 << 10 };

/* Returns iconv's name for UTF-16 or UTF-32, and NULL for any encoding that extends ASCII. UTF-16
 * without a byte-order mark has a zero byte in its first character. */
static const char *wide_encoding(Slice bytes) {
  const char *b = bytes.start;
  if (slice_length(bytes) < 2) return NULL;
  if (slice_length(bytes) >= 4 && (!memcmp(b, "\xFF\xFE\0\0", 4) || !memcmp(b, "\0\0\xFE\xFF", 4)))
    return "UTF-32";
  if (slice_starts_with(bytes, "\xFF\xFE") || slice_starts_with(bytes, "\xFE\xFF")) return "UTF-16";
  return b[0] && !b[1] ? "UTF-16LE" : !b[0] && b[1] ? "UTF-16BE" : NULL;
}

static bool check_is_text(Slice bytes, Error *error) {
  const char *kind = magic_describe(bytes.start, slice_length(bytes));
  if (kind) return error_set(error, "it is not a table in text, but %s", kind);
  size_t length = slice_length(bytes) < FIRST_READ ? slice_length(bytes) : FIRST_READ;
  const char *zero = memchr(bytes.start, '\0', length);
  /* A zero byte on a later line is reported with that line, if it spoils a number. */
  return !zero || memchr(bytes.start, '\n', (size_t)(zero - bytes.start)) ||
         error_set(error, "it is binary, not text: its first line holds a zero byte");
}

static bool parse_narrow(Slice text, const TextOptions *options, TextTable *table, Error *error) {
  slice_take(&text, "\uFEFF");
  return check_is_text(text, error) && text_read(text, options, table, error);
}

bool text_parse(Slice bytes, const TextOptions *options, TextTable *table, Error *error) {
  const char *encoding = wide_encoding(bytes);
  if (!encoding) return parse_narrow(bytes, options, table, error);
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1)
    return error_set(error, "it is in %s, which this system cannot convert", encoding);
  size_t left = slice_length(bytes), room = left * 2;
  char *from = (char *)bytes.start, *text = malloc(room), *end = text;
  bool ok = text != NULL;
  if (!ok) error_no_memory(error);
  if (ok && iconv(converter, &from, &left, &end, &room) == (size_t)-1)
    ok = error_set(error, "it starts as %s text, but is binary, damaged or cut short at byte %zu",
                   encoding, slice_length(bytes) - left + 1);
  iconv_close(converter);
  ok = ok && parse_narrow((Slice){text, end}, options, table, error);
  free(text);
  return ok;
}

/* Checks that the file starts as text before reading the rest, which may be huge or endless. */
static bool read_whole(Input *input, char **bytes, size_t *size, Error *error) {
  for (size_t capacity = FIRST_READ, count;; capacity *= 2) {
    if (*size > 0 && input->size >= *size) capacity = input->size + 1;
    char *grown = realloc(*bytes, capacity);
    if (!grown) return error_no_memory(error), false;
    *bytes = grown;
    if (!input_read(input, grown + *size, capacity - *size, &count, error)) return false;
    *size += count;
    if (*size < capacity) return true;
    Slice start = {grown, grown + *size};
    if (*size == FIRST_READ && !wide_encoding(start) && !check_is_text(start, error)) return false;
  }
}

bool text_load(const char *path, const TextOptions *options, TextTable *table, Error *error) {
  Input input;
  char *bytes = NULL;
  size_t size = 0;
  if (!input_open(&input, path, error)) return false;
  bool ok = read_whole(&input, &bytes, &size, error);
  input_close(&input);
  ok = ok && text_parse((Slice){bytes, bytes + size}, options, table, error);
  free(bytes);
  return ok;
}
