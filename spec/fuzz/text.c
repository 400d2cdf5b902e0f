/* Any bytes as a table in text, with options from the first three. What is read must be read again
 * from its written form, and a lone number must be what the C library makes of it. */
// Links: src/formats/text/*.c src/formats/magic.c src/formats/disk.c src/os/files.c
// Links: src/os/workers.c src/os/watch.c src/os/machine.c src/base/dtype.c src/base/error.c
#include "formats/text/text.h"
#include "formats/text/write.h"

#include <math.h>
#include <stdlib.h>

enum { OPTION_BYTES = 3 };

static TextOptions options_from(const unsigned char *bits) {
  static const DType DTYPES[] = {DTYPE_F64, DTYPE_F32, DTYPE_F16, DTYPE_I64,
                                 DTYPE_U64, DTYPE_I8,  DTYPE_U16, DTYPE_BOOL};
  static const char *const COMMENTS[] = {"#", "//", "%", NULL};
  static const ColumnChoice COLUMNS[] = {{NULL, -1}, {"x", 0}, {NULL, 2}};
  return (TextOptions){.dtype = DTYPES[bits[0] & 7],
                       .separator = "\0\0\0\0,; \t"[bits[0] >> 3 & 7],
                       .decimal = (Mark)(((bits[0] >> 6) + 2) % 3),
                       .comment = COMMENTS[bits[1] & 3],
                       .detects_hash_labels = (bits[1] & 3) == 0,
                       .skip = bits[1] >> 2 & 1,
                       .most_rows = bits[1] & 8 ? 2 : INT64_MAX,
                       .header = (HeaderChoice)((bits[1] >> 4 & 3) % 3),
                       .columns = bits[2] & 3 ? COLUMNS : NULL,
                       .column_count = bits[2] & 3,
                       .fills_missing = bits[2] & 4};
}

static bool is_same(DType dtype, const char *a, const char *b) {
  if (dtype == DTYPE_F64 && isnan(*(const double *)a)) return isnan(*(const double *)b);
  if (dtype == DTYPE_F32 && isnan(*(const float *)a)) return isnan(*(const float *)b);
  if (dtype == DTYPE_F16 && isnan(dtype_unpack_half(dtype, *(const uint16_t *)a))) return true;
  return memcmp(a, b, dtypes[dtype].size) == 0;
}

static void check_round_trip(const TextTable *table, DType dtype, unsigned choice) {
  int64_t count = table->rows * table->columns;
  TextStyle style = {
      .separator = " ,\t;"[choice], .decimal = "...,"[choice], .columns = table->columns};
  char *text = malloc(count * TEXT_BYTES_PER_ELEMENT);
  if (!text) return;
  size_t length = text_format(&style, dtype, table->elements, 0, count, text);
  TextOptions options = TEXT_DEFAULTS;
  options.dtype = dtype;
  TextTable again;
  Error error;
  if (!text_parse((Slice){text, text + length}, &options, &again, &error) ||
      again.rows != table->rows || again.columns != table->columns)
    abort();
  for (int64_t at = 0; at < count * dtypes[dtype].size; at += dtypes[dtype].size)
    if (!is_same(dtype, (char *)table->elements + at, (char *)again.elements + at)) abort();
  free(again.elements);
  free(text);
}

static void check_against_library(Slice text) {
  char *copy = strndup(text.start, slice_length(text)), *end;
  if (!copy) return;
  double expected = strtod(copy, &end), value;
  Numeral numeral;
  if (end > copy && end == copy + slice_length(text) && !copy[strspn(copy, "0123456789.eE+-")] &&
      (!numeral_parse(text, MARK_POINT, &numeral) || !numeral_store(&numeral, DTYPE_F64, &value) ||
       !is_same(DTYPE_F64, (char *)&expected, (char *)&value)))
    abort();
  free(copy);
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  if (size < OPTION_BYTES) return 0;
  Slice text = {(const char *)data + OPTION_BYTES, (const char *)data + size};
  TextOptions options = options_from(data);
  TextTable table;
  Error error = {0};
  check_against_library(text);
  if (!text_parse(text, &options, &table, &error)) {
    if (!error.message[0]) abort();
    return 0;
  }
  if (table.rows > 0) check_round_trip(&table, options.dtype, data[2] >> 6);
  free(table.elements);
  return 0;
}
