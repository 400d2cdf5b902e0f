#include "ops/sort/plain.h"

#include "runtime/launch/native.h"

#include <stdlib.h>

typedef struct {
  uint64_t key;
  int64_t place;
} Entry;

static int compare_entries(const void *first, const void *second) {
  const Entry *a = first, *b = second;
  return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->place < b->place ? -1 : 1;
}

/* The order is that of device/keys.inc. */
static uint64_t key_of(const RowSettings *rows, int64_t bits) {
  const uint64_t sign = (uint64_t)1 << 63;
  uint64_t key = (uint64_t)bits ^ (rows->dtype == DTYPE_U64 ? 0 : sign);
  if (dtype_is_inexact(rows->dtype) && isnan(float_of(bits))) return UINT64_MAX;
  if (dtype_is_inexact(rows->dtype) && bits < 0) key = sign - key;
  return rows->descends ? ~key : key;
}

bool sort_plainly(const WholeJob *job, int64_t count, const DeviceMemory *ranks,
                  DeviceMemory *values, DeviceMemory *places, Error *error) {
  const RowSettings *rows = job->settings;
  size_t size = dtypes[rows->dtype].size;
  Entry *entries = malloc(rows->length * sizeof *entries);
  if (!entries) return error_no_memory(error);
  for (int64_t row = 0; row < rows->rows; row++) {
    uint8_t *input = (uint8_t *)job->operands[0] + row * rows->length * size;
    for (int64_t i = 0; i < rows->length; i++)
      entries[i] = (Entry){key_of(rows, load_element(input, rows->dtype, i)), i};
    qsort(entries, rows->length, sizeof *entries, compare_entries);
    for (int64_t at = row * count; at < (row + 1) * count; at++) {
      int64_t place = entries[ranks ? ((const int64_t *)ranks)[at] : at - row * count].place;
      if (values) memcpy((uint8_t *)values + at * size, input + place * size, size);
      if (places) ((int64_t *)places)[at] = place + 1;
    }
  }
  free(entries);
  runtime_count_launch(job->context->runtime, "plain sort");
  return true;
}
