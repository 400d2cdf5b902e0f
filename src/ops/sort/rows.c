/* Describes the keys of a matrix to routines, and counts their digits. */
#include "ops/sort/rows.h"

#include "base/embed.h"
#include "runtime/launch/sizing.h"

EMBED_TEXT(code_keys, "src/ops/sort/device/keys.inc");
EMBED_TEXT(code_count_blocks, "src/ops/sort/device/count_blocks.inc");
EMBED_TEXT(code_count_loops, "src/ops/sort/device/count_loops.inc");
EMBED_TEXT(code_add_parts, "src/ops/sort/device/add_parts.inc");

/* How many parts each processor is given, and their least length: for blocks, for a CPU's threads,
 * and for other devices' threads. */
enum { BLOCK_PARTS = 8, CPU_PARTS = 4, GPU_PARTS = 128 };
enum { LEAST_BLOCK_PART = 1 << 12, LEAST_CPU_PART = 1 << 14, LEAST_GPU_PART = 1 << 12 };

RowSettings row_settings_of(const Array *matrix, bool descends) {
  return (RowSettings){.dtype = matrix->dtype,
                       .rows = matrix->shape.extent[0],
                       .length = matrix->shape.extent[1],
                       .descends = descends};
}

DType row_bits_dtype(const RowSettings *rows) {
  return DTYPE_U8 + bits_for(dtypes[rows->dtype].size);
}

DType row_count_dtype(const RowSettings *rows) {
  return rows->length <= UINT32_MAX ? DTYPE_U32 : DTYPE_U64;
}

Routine row_routine(const RowSettings *rows, DeviceMemory *input, int64_t parts,
                    int64_t part_length) {
  static const int MANTISSA_BITS[DTYPE_COUNT] = {
      [DTYPE_F16] = 10, [DTYPE_BF16] = 7, [DTYPE_F32] = 23, [DTYPE_F64] = 52};
  DTypeInfo type = dtypes[rows->dtype];
  uint64_t sign = UINT64_C(1) << (8 * type.size - 1), flip = type.kind == KIND_SIGNED ? sign : 0;
  if (rows->descends) flip ^= type.kind == KIND_FLOAT ? sign : sign | (sign - 1);
  return (Routine){
      .files = {code_keys},
      .constants = {{"KEY_BYTES", type.size}, {"MANTISSA_BITS", MANTISSA_BITS[rows->dtype]}},
      .words = {{"FLIP", (int64_t)flip},
                {"ROWS", rows->rows},
                {"LENGTH", rows->length},
                {"PARTS", parts},
                {"PART_LENGTH", part_length}},
      .buffers = {{"input", row_bits_dtype(rows), input}},
      .items = rows->rows * parts,
      .item_length = part_length};
}

bool row_suits_blocks(const Context *context, const RowSettings *rows) {
  enum { LONGEST = (1 << 30) - (1 << 16) }; /* this leaves room for a tile's padding */
  return context_has_warps(context) && rows->length <= LONGEST;
}

static int64_t count_parts(const Context *context, const RowSettings *rows, int64_t per_processor,
                           int64_t least_length) {
  return clamp(rows->length / least_length, 1,
               divide_up(context->device->processors * per_processor, rows->rows));
}

int64_t row_parts_for_threads(const Context *context, const RowSettings *rows) {
  return context->device->target.has_blocks ? count_parts(context, rows, GPU_PARTS, LEAST_GPU_PART)
                                            : count_parts(context, rows, CPU_PARTS, LEAST_CPU_PART);
}

bool row_count_by_blocks(Context *context, const RowSettings *rows, Routine routine, Error *error) {
  int64_t parts = count_parts(context, rows, BLOCK_PARTS, LEAST_BLOCK_PART);
  int64_t part_length = divide_up(divide_up(rows->length, parts), DIGITS) * DIGITS;
  parts = divide_up(rows->length, part_length);
  routine_set(routine.words, "PARTS", parts);
  routine_set(routine.words, "PART_LENGTH", part_length);
  routine.name = "count digits";
  routine.files[2] = code_count_blocks;
  routine.items = rows->rows * parts;
  routine.threads = DIGITS;
  return routine_launch(context, &routine, error);
}

bool row_count_by_threads(Context *context, const RowSettings *rows, Routine routine, int tables,
                          Error *error) {
  routine.name = "count digits";
  routine.files[2] = code_count_loops;
  if (!routine_launch(context, &routine, error)) return false;
  routine.files[2] = code_add_parts;
  routine.item_length = routine.items / rows->rows;
  routine.items = rows->rows * tables * DIGITS;
  return routine_launch(context, &routine, error);
}
