/* NumPy's .npy format: a header that describes one array, and then its elements. */
#ifndef GPUFUNC_FORMATS_NPY_H
#define GPUFUNC_FORMATS_NPY_H

#include "array/shape.h"
#include "base/error.h"

#include <stddef.h>

enum {
  NPY_START_SIZE = 12, /* enough to learn the header's size */
  NPY_MAX_HEADER_SIZE = 1 << 20,
  NPY_MAX_WRITTEN_HEADER_SIZE = 320,
};

typedef struct {
  DType dtype;
  Shape shape;
  bool is_column_major;
  bool is_swapped; /* its byte order is not this machine's */
} NpyHeader;

/* Finds the size of the whole header from a file's first NPY_START_SIZE bytes, or from all of a
 * shorter file. */
bool npy_header_size(const char *start, size_t size, size_t *header_size, Error *error);

/* Parses the header at `start`, and ignores any bytes after it. */
bool npy_parse_header(const char *start, size_t size, NpyHeader *header, Error *error);

/* Converts a file's elements in place to native byte order, and its booleans to 0 and 1. */
void npy_decode(const NpyHeader *header, void *elements, size_t count);

/* Writes the header for row-major elements in native byte order. */
bool npy_format_header(DType dtype, const Shape *shape, char header[NPY_MAX_WRITTEN_HEADER_SIZE],
                       size_t *size, Error *error);

#endif
