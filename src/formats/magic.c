/* Lists the magic numbers of the formats that get an error message of their own. */
#include "formats/magic.h"

#include "base/error.h"

#include <string.h>

#define PICKLE "a Python pickle, which only Python can read: write it with numpy.save"

const char *magic_describe(const char *start, size_t size) {
  static const struct {
    const char *magic, *description;
  } KINDS[] = {
      {NPY_MAGIC, "a .npy file: read it with gpu.load"},
      {PNG_MAGIC, "a PNG picture: read it with gpu.load"},
      {"\xFF\xD8\xFF", "a JPEG picture: convert it to PNG"},
      {ZIP_MAGIC, "a zip archive: read a .npz with gpu.load, or save a spreadsheet as CSV"},
      {"\xD0\xCF\x11\xE0", "an old Office document: save it as CSV"},
      {"\x1F\x8B", "compressed with gzip: unpack it first"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd: unpack it first"},
      {"\x89HDF", "an HDF5 file"},
      {"\x80\2", PICKLE},
      {"\x80\3", PICKLE},
      {"\x80\4", PICKLE},
      {"\x80\5", PICKLE},
      {"version http", "a Git LFS pointer: fetch the real file with git lfs pull"},
  };
  for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
    size_t length = strlen(KINDS[i].magic);
    if (size >= length && memcmp(start, KINDS[i].magic, length) == 0) return KINDS[i].description;
  }
  return NULL;
}
