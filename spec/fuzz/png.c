/* Any bytes as a .png file. The CRCs are repaired first, so that the input reaches the decoder. A
 * picture that is accepted must be one that can be saved. */
// Links: src/formats/picture.c src/formats/disk.c src/os/files.c src/os/library.c
// Links: src/array/shape.c src/base/dtype.c src/base/error.c
#include "formats/picture.h"

#include <stdlib.h>
#include <string.h>

enum { SIGNATURE_SIZE = 8, CHUNK_OVERHEAD = 12, MAX_SAMPLES = 1 << 22 };

typedef struct {
  Stream stream;
  const unsigned char *next;
  size_t left;
} Memory;

static bool read_memory(Stream *stream, void *bytes, size_t wanted, size_t *count, Error *error) {
  Memory *memory = (Memory *)stream;
  (void)error;
  *count = wanted < memory->left ? wanted : memory->left;
  memcpy(bytes, memory->next, *count);
  memory->next += *count;
  memory->left -= *count;
  return true;
}

static void repair_crcs(unsigned char *bytes, size_t size) {
  for (size_t at = SIGNATURE_SIZE, length; at + CHUNK_OVERHEAD <= size;
       at += length + CHUNK_OVERHEAD) {
    length = 0;
    for (int i = 0; i < 4; i++) length = length << 8 | bytes[at + i];
    if (length > size - at - CHUNK_OVERHEAD) return;
    uint32_t crc = UINT32_MAX;
    for (size_t i = at + 4; i < at + 8 + length; i++) {
      crc ^= bytes[i];
      for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    for (int i = 0; i < 4; i++) bytes[at + 8 + length + i] = (unsigned char)(~crc >> (24 - 8 * i));
  }
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  unsigned char *bytes = malloc(size + 1);
  if (!bytes) return 0;
  repair_crcs(memcpy(bytes, data, size), size);
  Memory first = {{read_memory}, bytes, size}, second = first;
  Picture picture;
  Error error = {0};
  if (picture_read_header(&picture, &first.stream, size, &error) &&
      shape_size(&picture.shape) <= MAX_SAMPLES &&
      picture_read(&picture, &second.stream, size, &error) &&
      !picture_check(picture.dtype, &picture.shape, &error))
    abort();
  free(picture.samples);
  free(bytes);
  return 0;
}
