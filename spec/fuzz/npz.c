/* Any bytes as the zip archive of a .npz file. One that is accepted must not claim more than its
 * size can hold, and each of its members is read. */
// Links: src/formats/archive.c src/formats/disk.c src/os/files.c src/os/library.c src/base/error.c
#include "formats/archive.h"
#include "os/files.h"

#include <stdlib.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Input input = {.descriptor = memfd_create("npz", 0), .has_size = true, .size = size};
  Archive archive;
  Error error = {0};
  if (!write_descriptor(input.descriptor, data, size)) abort();
  bool is_open = archive_open(&archive, &input, &error);
  if (is_open && archive.total_size > (size + (size_t)archive.count) * MAX_DEFLATE_RATIO) abort();
  for (int64_t i = 0; is_open && i < archive.count; i++) {
    ArchiveMember member;
    char bytes[4096];
    size_t count = 0;
    bool ok = archive_member_open(&member, &archive, i, &error) &&
              stream_read(&member.stream, bytes, sizeof bytes, &count, &error);
    if (!archive_member_close(&member, ok, &error) && !error.message[0]) abort();
  }
  archive_close(&archive);
  input_close(&input);
  return 0;
}
