/* Any bytes as a .npy file. A header that is accepted must describe an array that can exist, and
 * the one that is written for that array must describe it too. */
// Links: src/formats/npy.c src/formats/magic.c src/formats/text/slice.c src/array/shape.c
// Links: src/base/dtype.c src/base/error.c
#include "formats/npy.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  NpyHeader header, again;
  Error error = {0};
  size_t header_size = 0;
  if (!npy_parse_header(data, size, &header, &error)) {
    if (!error.message[0]) abort();
    return 0;
  }
  if (!npy_header_size(data, size, &header_size, &error) || header_size > size ||
      !shape_fits(&header.shape))
    abort();

  size_t count = (size - header_size) / dtypes[header.dtype].size;
  char *elements = malloc(size - header_size + 1);
  if (!elements) return 0;
  npy_decode(&header, memcpy(elements, data + header_size, size - header_size), count);
  free(elements);

  char written[NPY_MAX_WRITTEN_HEADER_SIZE];
  if (!npy_format_header(header.dtype, &header.shape, written, &header_size, &error) ||
      !npy_parse_header(written, header_size, &again, &error) || again.dtype != header.dtype ||
      !shape_equal(&again.shape, &header.shape))
    abort();
  return 0;
}
