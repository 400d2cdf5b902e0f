#include "ops/transfer/blocks.h"

#include "ops/transfer/files.h"
#include "ops/transfer/transfer.h"
#include "os/files.h"
#include "runtime/graph/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 16 << 20 };

typedef struct {
  int descriptor;
  bool writes;
  NpyHeader header; /* with the shape as it is stored */
  size_t header_size;
  char *buffer; /* of PIECE_BYTES */
} BlockFile;

static bool refuse(Error *error) {
  return error_set(error, "%s", strerror(errno));
}

/* `place` views the file's elements. Each of its contiguous runs is one read or write. */
static bool move_runs(const BlockFile *file, const Array *place, char **next, Error *error) {
  if (!array_is_contiguous(place)) {
    for (int64_t i = 0; i < place->shape.extent[0]; i++) {
      Array row = *place;
      array_select(&row, 0, i);
      if (!move_runs(file, &row, next, error)) return false;
    }
    return true;
  }
  size_t element = dtypes[place->dtype].size, size = (size_t)shape_size(&place->shape) * element;
  size_t count = size;
  off_t offset = (off_t)(file->header_size + (size_t)place->offset * element);
  bool ok = lseek(file->descriptor, offset, SEEK_SET) >= 0 &&
            (file->writes ? write_descriptor(file->descriptor, *next, size)
                          : read_up_to(file->descriptor, *next, size, &count));
  *next += size;
  return ok ? count == size || error_set(error, "it is truncated") : refuse(error);
}

/* Halves the block along its first axes, until a piece fits in the buffer. */
static bool move_pieces(const BlockFile *file, const Array *block, const Array *place,
                        Error *error) {
  size_t count = (size_t)shape_size(&block->shape);
  char *next = file->buffer;
  if (count == 0) return true;
  if (count * dtypes[block->dtype].size <= PIECE_BYTES) {
    if (file->writes)
      return array_download(block, next, error) && move_runs(file, place, &next, error);
    if (!move_runs(file, place, &next, error)) return false;
    npy_decode(&file->header, file->buffer, count);
    return array_upload(block, file->buffer, error);
  }
  int axis = 0;
  while (block->shape.extent[axis] == 1) axis++;
  int64_t extent = block->shape.extent[axis], ends[] = {0, extent / 2, extent};
  for (int half = 0; half < 2; half++) {
    Array piece = *block, its_place = *place;
    array_slice(&piece, axis, ends[half], ends[half + 1] - ends[half], 1);
    array_slice(&its_place, axis, ends[half], ends[half + 1] - ends[half], 1);
    if (!move_pieces(file, &piece, &its_place, error)) return false;
  }
  return true;
}

static bool move_block(BlockFile *file, const Array *block, const Shape *corner, Error *error) {
  Array place = {.dtype = block->dtype, .shape = file->header.shape};
  shape_row_major_strides(&place.shape, place.strides);
  for (int axis = 0; axis < place.shape.ndim; axis++)
    array_slice(&place, axis, corner->extent[axis], block->shape.extent[axis], 1);
  if (!(file->buffer = malloc(PIECE_BYTES))) return error_no_memory(error);
  bool ok = move_pieces(file, block, &place, error);
  free(file->buffer);
  return ok;
}

/* The caller closes the input, even after a failure. */
static bool open_to_read(BlockFile *file, Input *input, const char *path, Error *error) {
  *input = (Input){.descriptor = -1};
  if (!input_open(input, path, error)) return false;
  file->descriptor = input->descriptor;
  if (!input->has_size) return error_set(error, "ranks can share only a regular file");
  return array_file_read_header(&input->stream, input->size, &file->header, &file->header_size,
                                error);
}

bool block_read_header(const char *path, NpyHeader *header, Error *error) {
  BlockFile file = {0};
  Input input;
  bool ok = open_to_read(&file, &input, path, error);
  input_close(&input);
  *header = file.header;
  return ok;
}

static bool read_open_file(Array *blank, Context *context, BlockFile *file, const Shape *corner,
                           const Shape *shape, Error *error) {
  Shape whole = file->header.shape, stored = *shape, stored_corner = *corner;
  int axes[MAX_DIMENSIONS];
  for (int axis = 0; axis < shape->ndim; axis++) {
    if (whole.ndim != shape->ndim ||
        corner->extent[axis] + shape->extent[axis] > whole.extent[axis])
      return error_set(error, "it has been replaced by one of another shape");
    axes[axis] = file->header.is_column_major ? shape->ndim - 1 - axis : axis;
    stored.extent[axis] = shape->extent[axes[axis]];
    stored_corner.extent[axis] = corner->extent[axes[axis]];
    file->header.shape.extent[axis] = whole.extent[axes[axis]];
  }
  if (!array_create(blank, context, file->header.dtype, &stored, NULL, error)) return false;
  if (!move_block(file, blank, &stored_corner, error)) return array_release(blank), false;
  array_transpose(blank, axes);
  return true;
}

bool block_read(Array *blank, Context *context, const char *path, const Shape *corner,
                const Shape *shape, Error *error) {
  BlockFile file = {0};
  Input input;
  bool ok = open_to_read(&file, &input, path, error) &&
            read_open_file(blank, context, &file, corner, shape, error);
  input_close(&input);
  return ok;
}

bool block_write(const Array *block, const char *path, const Shape *corner, const Shape *whole,
                 Error *error) {
  BlockFile file = {.writes = true, .header.shape = *whole};
  char header[NPY_MAX_WRITTEN_HEADER_SIZE];
  if (!npy_format_header(block->dtype, whole, header, &file.header_size, error)) return false;
  if ((file.descriptor = open(path, O_WRONLY | O_CLOEXEC)) < 0)
    return errno == ENOENT ? error_set(error, "the ranks do not share its folder") : refuse(error);
  bool ok = move_block(&file, block, corner, error) &&
            (fsync(file.descriptor) == 0 || errno == EINVAL || refuse(error));
  if (close(file.descriptor) != 0 && ok) ok = refuse(error);
  return ok;
}
