/* Moves an array between a device and a file, one chunk at a time. */
#include "ops/transfer/files.h"

#include "formats/magic.h"
#include "formats/npy.h"
#include "formats/picture.h"
#include "ops/transfer/transfer.h"

#include <inttypes.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 4 << 20, TEXT_CHUNK_ELEMENTS = CHUNK_BYTES / TEXT_BYTES_PER_ELEMENT };

/* By default, a compressed file may expand to 1 GiB or to 64 times its size, whichever is more. */
enum { ALLOWED_BYTES = 1 << 30, ALLOWED_EXPANSION = 64 };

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

static bool read_header(Stream *input, NpyHeader *header, size_t *size, Error *error) {
  char start[NPY_START_SIZE];
  size_t count = 0;
  if (!stream_read(input, start, sizeof start, &count, error) ||
      !npy_header_size(start, count, size, error))
    return false;
  char *whole = malloc(*size);
  if (!whole) return error_no_memory(error);
  memcpy(whole, start, sizeof start);
  bool ok = stream_read(input, whole + sizeof start, *size - sizeof start, &count, error) &&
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

static bool read_elements(Stream *input, const NpyHeader *header, const Array *array,
                          Error *error) {
  size_t size = dtypes[array->dtype].size;
  int64_t most = CHUNK_BYTES / size;
  void *chunk = allocate_chunk(array, most, size, error);
  bool ok = chunk != NULL;
  for (int64_t first = 0, count; ok && first < shape_size(&array->shape); first += count) {
    Array piece = piece_of(array, first, most);
    size_t got = 0;
    count = shape_size(&piece.shape);
    ok = stream_read(input, chunk, count * size, &got, error) &&
         (got == count * size || refuse_cut_data(header, first * size + got, error));
    if (ok) npy_decode(header, chunk, (size_t)count);
    ok = ok && array_upload(&piece, chunk, error);
  }
  free(chunk);
  return ok;
}

/* Refuses arrays that are too large, before any memory is allocated for them. */
static bool check_room(const ArrayFile *file, uint64_t bytes, Error *error) {
  const DeviceDescription *device = &file->context->device->about;
  uint64_t limit = file->input.size * ALLOWED_EXPANSION;
  if (limit < ALLOWED_BYTES) limit = ALLOWED_BYTES;
  if (file->max_bytes) limit = file->max_bytes;
  if (bytes > device->memory)
    return error_set(error, "it is too large: it takes %" PRIu64 " bytes, and %s has %" PRIu64,
                     bytes, device->name, (uint64_t)device->memory);
  return bytes <= limit ||
         error_set(error,
                   "it is too large: it takes %" PRIu64 " bytes, and the limit is %" PRIu64
                   " (the option max_bytes sets it)",
                   bytes, limit);
}

/* `size` is that of the whole stream, or UINT64_MAX if it is not known. */
bool array_file_read_header(Stream *input, uint64_t size, NpyHeader *header, size_t *header_size,
                            Error *error) {
  if (!read_header(input, header, header_size, error)) return false;
  return size >= *header_size + data_bytes(header) ||
         refuse_cut_data(header, size < *header_size ? 0 : size - *header_size, error);
}

static bool read_npy(Array *blank, const ArrayFile *file, Stream *input, uint64_t size,
                     Error *error) {
  NpyHeader header = {0};
  size_t header_size = 0;
  if (!array_file_read_header(input, size, &header, &header_size, error)) return false;
  if (file->max_bytes && !check_room(file, data_bytes(&header), error)) return false;
  Shape stored = header.shape;
  int axes[MAX_DIMENSIONS];
  for (int axis = 0; axis < stored.ndim; axis++) {
    axes[axis] = header.is_column_major ? stored.ndim - 1 - axis : axis;
    stored.extent[axis] = header.shape.extent[axes[axis]];
  }
  if (!array_create(blank, file->context, header.dtype, &stored, NULL, error) ||
      !read_elements(input, &header, blank, error))
    return false;
  array_transpose(blank, axes);
  return true;
}

static bool read_png(Array *blank, ArrayFile *file, Error *error) {
  Input *input = &file->input;
  Picture picture;
  bool ok =
      picture_read_header(&picture, &input->stream, input->size, error) &&
      check_room(file, shape_size(&picture.shape) * dtypes[picture.dtype].size, error) &&
      input_rewind(input, error) && picture_read(&picture, &input->stream, input->size, error) &&
      array_create(blank, file->context, picture.dtype, &picture.shape, picture.samples, error);
  free(picture.samples);
  return ok;
}

static bool starts_with(const Input *input, const char *magic) {
  return input->start_size >= strlen(magic) && memcmp(input->start, magic, strlen(magic)) == 0;
}

bool array_file_open(ArrayFile *file, const char *path, uint64_t max_bytes, Context *context,
                     Error *error) {
  *file = (ArrayFile){.format = FORMAT_NPY, .max_bytes = max_bytes, .context = context};
  Input *input = &file->input;
  bool ok = input_open(input, path, error) && input_peek(input, error);
  bool is_pipe = !input->has_size;
  if (ok && (starts_with(input, ZIP_MAGIC) || starts_with(input, EMPTY_ZIP_MAGIC))) {
    file->format = FORMAT_NPZ;
    ok = input_rewind(input, error) && archive_open(&file->archive, input, error) &&
         check_room(file, file->archive.total_size, error);
  } else if (ok && starts_with(input, PNG_MAGIC)) {
    file->format = FORMAT_PNG;
    ok = input_rewind(input, error);
  }
  if (!ok) array_file_close(file);
  if (!ok && is_pipe) error->out_of_memory = false; /* a pipe cannot be read again */
  return ok;
}

void array_file_close(ArrayFile *file) {
  archive_close(&file->archive);
  input_close(&file->input);
}

bool array_load(Array *blank, ArrayFile *file, Error *error) {
  Input *input = &file->input;
  /* This may be a second attempt, after a garbage collection. */
  if (input->start_used > 0 && !input_rewind(input, error)) return false;
  if (file->format == FORMAT_PNG) return read_png(blank, file, error);
  bool ok =
      read_npy(blank, file, &input->stream, input->has_size ? input->size : UINT64_MAX, error);
  if (!ok) array_release(blank);
  if (!ok && !input->has_size) error->out_of_memory = false; /* a pipe cannot be read again */
  return ok;
}

/* Puts a member's name before the error's message, and returns false. */
static bool add_name(const char *name, Error *error) {
  Error cause = *error;
  error_set(error, "member \"%.200s\": %s", name, cause.message);
  error->out_of_memory = cause.out_of_memory;
  return false;
}

bool array_load_member(Array *blank, const char **name, ArrayFile *file, int64_t index,
                       Error *error) {
  ArchiveMember member;
  bool ok = archive_member_open(&member, &file->archive, index, error);
  *name = member.name;
  bool is_folder = ok && member.size == 0 && **name && (*name)[strlen(*name) - 1] == '/';
  ok = ok && (is_folder || read_npy(blank, file, &member.stream, member.size, error));
  if (archive_member_close(&member, ok, error)) return true;
  array_release(blank);
  return add_name(*name, error);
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

/* A stream of an array's bytes in row-major order, for a library that asks for them as it writes.
 * It holds a chunk only while it is being read. */
typedef struct {
  Stream stream;
  const Array *array;
  int64_t downloaded; /* in elements */
  char *chunk;
  const char *next, *end; /* the bytes that are ready: at first a header, and then the chunk's */
  char header[NPY_MAX_WRITTEN_HEADER_SIZE];
} ArrayStream;

static bool download_next(ArrayStream *from, Error *error) {
  size_t size = dtypes[from->array->dtype].size;
  int64_t most = CHUNK_BYTES / size;
  if (!from->chunk) from->chunk = allocate_chunk(from->array, most, size, error);
  Array piece = piece_of(from->array, from->downloaded, most);
  if (!from->chunk || !array_download(&piece, from->chunk, error)) return false;
  from->downloaded += shape_size(&piece.shape);
  from->next = from->chunk;
  from->end = from->chunk + shape_size(&piece.shape) * size;
  return true;
}

static bool read_array(Stream *stream, void *bytes, size_t wanted, size_t *count, Error *error) {
  ArrayStream *from = (ArrayStream *)stream;
  for (*count = 0; *count < wanted;) {
    if (from->next == from->end && from->downloaded == shape_size(&from->array->shape)) {
      free(from->chunk);
      from->next = from->end = from->chunk = NULL;
      break;
    }
    if (from->next == from->end && !download_next(from, error)) return false;
    size_t ready = (size_t)(from->end - from->next);
    if (ready > wanted - *count) ready = wanted - *count;
    memcpy((char *)bytes + *count, from->next, ready);
    from->next += ready;
    *count += ready;
  }
  return true;
}

static bool prepare_member(NewMember *member, ArrayStream *stream, const NamedArray *named,
                           Error *error) {
  const Array *array = named->array;
  size_t size = 0;
  if (!npy_format_header(array->dtype, &array->shape, stream->header, &size, error) ||
      !array_settle(array, error))
    return add_name(named->name, error);
  stream->stream.read = read_array;
  stream->array = array;
  stream->next = stream->header;
  stream->end = stream->header + size;
  size += (size_t)shape_size(&array->shape) * dtypes[array->dtype].size;
  *member = (NewMember){.name = named->name, .size = size, .stream = &stream->stream};
  return true;
}

bool array_save_npz(const NamedArray *arrays, size_t count, const char *path, Error *error) {
  NewMember *members = calloc(count, sizeof *members);
  ArrayStream *streams = calloc(count, sizeof *streams);
  Output output;
  bool ok = members && streams;
  if (!ok) error_no_memory(error);
  for (size_t i = 0; ok && i < count; i++)
    ok = prepare_member(&members[i], &streams[i], &arrays[i], error);
  ok = ok && output_open(&output, path, error) &&
       finish(&output, archive_write(&output, members, count, error), error);
  for (size_t i = 0; streams && i < count; i++) free(streams[i].chunk);
  free(streams);
  free(members);
  return ok;
}

bool array_save_png(const Array *array, const char *path, Error *error) {
  ArrayStream elements = {.stream = {read_array}, .array = array};
  Output output;
  if (!picture_check(array->dtype, &array->shape, error) || !array_settle(array, error) ||
      !output_open(&output, path, error))
    return false;
  bool ok = picture_write(&output, &elements.stream, array->dtype, &array->shape, error);
  free(elements.chunk);
  return finish(&output, ok, error);
}

bool array_save_text(const Array *array, const char *path, const TextStyle *style, Error *error) {
  Output output;
  if (!array_settle(array, error) || !output_open(&output, path, error)) return false;
  bool ok =
      text_write_header(&output, style, error) && write_elements(&output, array, style, error);
  return finish(&output, ok, error);
}
