/* What sorting, top-k and selection share. Each works on the rows of a matrix of real numbers or
 * booleans, in the order that device/keys.inc defines. */
#ifndef GPUFUNC_OPS_SORT_ROWS_H
#define GPUFUNC_OPS_SORT_ROWS_H

#include "ops/routine.h"
#include "ops/whole.h"

enum { DIGITS = 256 };

/* The settings of these operations start with this. */
typedef struct {
  WholeResults results;
  DType dtype;
  int64_t rows, length;
  bool descends;
} RowSettings;

RowSettings row_settings_of(const Array *matrix, bool descends);

/* The unsigned dtype as which the elements are moved. */
DType row_bits_dtype(const RowSettings *rows);

/* A routine with the first file, the constants and the words that device/keys.inc needs, and with
 * the buffer `input`. Its items are the parts of the rows. */
Routine row_routine(const RowSettings *rows, DeviceMemory *input, int64_t parts,
                    int64_t part_length);

/* Whether blocks can count a row's digits in 30 bits. Otherwise single threads work on it. */
bool row_suits_blocks(const Context *context, const RowSettings *rows);

/* The number of parts into which single threads cut each row. */
int64_t row_parts_for_threads(const Context *context, const RowSettings *rows);

/* The dtype of a count of a row's elements, or of a place among them. */
DType row_count_dtype(const RowSettings *rows);

/* These count digits into the routine's `tables`, as its second file defines. Blocks add to the
 * tables. Threads overwrite them, and leave in `part_tables` the counts before each part. */
bool row_count_by_blocks(Context *context, const RowSettings *rows, Routine routine, Error *error);
bool row_count_by_threads(Context *context, const RowSettings *rows, Routine routine, int tables,
                          Error *error);

#endif
