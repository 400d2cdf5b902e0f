/* Moves an array between a device and a file, one chunk at a time. */
#include "ops/transfer/files.h"

#include "formats/npy.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 4 << 20, TEXT_CHUNK_ELEMENTS = CHUNK_BYTES / TEXT_BYTES_PER_ELEMENT };

/* Returns a view of as many consecutive elements as possible, up to `most`, from row-major position
 * `first`. `first` must be 0, or the end of the previous such view. */
static Array piece_of(const Array *array, int64_t first, int64_t most) {
  Array piece = *array;
  for (int axis = 0; axis < array->shape.ndim; axis++) {
    int64_t inner = 1;
    for (int later = axis + 1; later < array->shape.ndim; later++)
      inner *= array->shape.extent[later];
    int64_t index = first / inner, left = array->shape.extent[axis] - index;
    int64_t count = inner > most ? 1 : most / inner < left ? most / inner : left;
    array_slice(&piece, axis, index, count, 1);
    if (inner <= most) break;
    first %= inner;
  }
  return piece;
}

static void *allocate_chunk(const Array *array, int64_t most, size_t element_size, Error *error) {
  int64_t count = shape_size(&array->shape);
  void *chunk = malloc((size_t)(count < most ? count + 1 : most) * element_size);
  if (!chunk) error_no_memory(error);
  return chunk;
}

static bool read_header(Input *input, NpyHeader *header, size_t *size, Error *error) {
  char start[NPY_START_SIZE];
  size_t count = 0;
  if (!input_read(input, start, sizeof start, &count, error) ||
      !npy_header_size(start, count, size, error))
    return false;
  char *whole = malloc(*size);
  if (!whole) return error_no_memory(error);
  memcpy(whole, start, sizeof start);
  bool ok = input_read(input, whole + sizeof start, *size - sizeof start, &count, error) &&
            npy_parse_header(whole, sizeof start + count, header, error);
  free(whole);
  return ok;
}

static uint64_t data_bytes(const NpyHeader *header) {
  return (uint64_t)shape_size(&header->shape) * dtypes[header->dtype].size;
}

static bool refuse_cut_data(const NpyHeader *header, uint64_t present, Error *error) {
  return error_set(error,
                   "it is truncated: shape %s of %s takes %" PRIu64 " bytes, and the file ends "
                   "after %" PRIu64,
                   shape_text(&header->shape).text, dtypes[header->dtype].name, data_bytes(header),
                   present);
}

static bool read_elements(Input *input, const NpyHeader *header, const Array *array, Error *error) {
  size_t size = dtypes[array->dtype].size;
  int64_t most = CHUNK_BYTES / size;
  void *chunk = allocate_chunk(array, most, size, error);
  bool ok = chunk != NULL;
  for (int64_t first = 0, count; ok && first < shape_size(&array->shape); first += count) {
    Array piece = piece_of(array, first, most);
    size_t got = 0;
    count = shape_size(&piece.shape);
    ok = input_read(input, chunk, count * size, &got, error) &&
         (got == count * size || refuse_cut_data(header, first * size + got, error));
    if (ok) npy_decode(header, chunk, (size_t)count);
    ok = ok && array_upload(&piece, chunk, error);
  }
  free(chunk);
  return ok;
}

static bool read_npy(Array *blank, Context *context, Input *input, Error *error) {
  NpyHeader header = {0};
  size_t header_size = 0;
  if (!read_header(input, &header, &header_size, error)) return false;
  if (input->has_size && input->size < header_size + data_bytes(&header))
    return refuse_cut_data(&header, input->size - header_size, error);
  Shape stored = header.shape;
  int axes[MAX_DIMENSIONS];
  for (int axis = 0; axis < stored.ndim; axis++) {
    axes[axis] = header.is_column_major ? stored.ndim - 1 - axis : axis;
    stored.extent[axis] = header.shape.extent[axes[axis]];
  }
  if (!array_create(blank, context, header.dtype, &stored, NULL, error) ||
      !read_elements(input, &header, blank, error))
    return false;
  array_transpose(blank, axes);
  return true;
}

bool array_load_npy(Array *blank, Context *context, const char *path, Error *error) {
  Input input;
  if (!input_open(&input, path, error)) return false;
  bool ok = read_npy(blank, context, &input, error);
  input_close(&input);
  if (!ok) array_release(blank);
  if (!ok && !input.has_size) error->out_of_memory = false; /* a pipe cannot be read again */
  return ok;
}

/* Writes the elements as text if `style` is given, and otherwise as raw bytes. */
static bool write_elements(Output *output, const Array *array, const TextStyle *style,
                           Error *error) {
  size_t size = dtypes[array->dtype].size;
  int64_t most = style ? TEXT_CHUNK_ELEMENTS : CHUNK_BYTES / size;
  char *chunk = allocate_chunk(array, most, size, error);
  char *text = chunk && style ? allocate_chunk(array, most, TEXT_BYTES_PER_ELEMENT, error) : NULL;
  bool ok = chunk && (text || !style);
  for (int64_t first = 0, count; ok && first < shape_size(&array->shape); first += count) {
    Array piece = piece_of(array, first, most);
    count = shape_size(&piece.shape);
    ok = array_download(&piece, chunk, error);
    if (!ok) break;
    size_t bytes =
        style ? text_format(style, array->dtype, chunk, first, count, text) : count * size;
    ok = output_write(output, style ? text : chunk, bytes, error);
  }
  free(text);
  free(chunk);
  return ok;
}

static bool finish(Output *output, bool is_whole, Error *error) {
  if (!is_whole && !output->temporary[0]) error->out_of_memory = false; /* a pipe allows no retry */
  return output_close(output, is_whole, error);
}

bool array_save_npy(const Array *array, const char *path, Error *error) {
  char header[NPY_MAX_WRITTEN_HEADER_SIZE];
  size_t size = 0;
  Output output;
  if (!npy_format_header(array->dtype, &array->shape, header, &size, error) ||
      !array_settle(array, error) || !output_open(&output, path, error))
    return false;
  bool ok =
      output_write(&output, header, size, error) && write_elements(&output, array, NULL, error);
  return finish(&output, ok, error);
}

bool array_save_text(const Array *array, const char *path, const TextStyle *style, Error *error) {
  Output output;
  if (!array_settle(array, error) || !output_open(&output, path, error)) return false;
  bool ok =
      text_write_header(&output, style, error) && write_elements(&output, array, style, error);
  return finish(&output, ok, error);
}
