/* A cache entry is written, damaged as the input says, and asked for again. What is loaded must be
 * the very binary that was compiled, and the entry must be whole afterwards. */
// Links: src/device/disk_cache.c src/os/files.c src/base/error.c
#include "device/disk_cache.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char BINARY[] = "the bytes that a compiler made";
static char folder[] = "/tmp/gpufunc-fuzz-XXXXXX", path[PATH_MAX];
static Bytes whole;

static DeviceKernel *compile(Device *device, const KernelSource *source, Bytes *binary,
                             Error *error) {
  (void)device, (void)source, (void)error;
  *binary = (Bytes){strdup(BINARY), strlen(BINARY)};
  return (DeviceKernel *)&whole;
}

static DeviceKernel *load(Device *device, const KernelSource *source, Bytes binary, Error *error) {
  (void)device, (void)source, (void)error;
  if (binary.size != strlen(BINARY) || strcmp(binary.data, BINARY) != 0) abort();
  return (DeviceKernel *)&whole;
}

static bool is_hit(void) {
  Toolchain toolchain = {"a compiler", compile, load};
  KernelSource source = {.text = "source", .length = strlen("source"), .entry = "entry"};
  bool from_disk = false;
  Error error;
  if (!disk_cache_load(NULL, &toolchain, &source, &from_disk, &error)) abort();
  return from_disk;
}

static int remove_one(const char *name, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(name);
}

static void remove_folder(void) {
  nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void write_first_entry(void) {
  if (!mkdtemp(folder) || atexit(remove_folder) || setenv("GPUFUNC_CACHE_DIR", folder, 1)) abort();
  glob_t found;
  path_format(path, "%s/*/*", folder);
  if (is_hit() || glob(path, 0, NULL, &found) != 0) abort();
  path_format(path, "%s", found.gl_pathv[0]);
  globfree(&found);
  if (!read_file(path, &whole)) abort();
}

/* The file is the input, with the bits of the true entry flipped into it: zeros leave it whole. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!whole.data) write_first_entry();
  char *damaged = malloc(size + 1);
  for (size_t i = 0; i < size; i++)
    damaged[i] = (char)(data[i] ^ (i < whole.size ? whole.data[i] : 0));
  bool is_whole = size == whole.size && memcmp(damaged, whole.data, size) == 0;
  int file = open(path, O_WRONLY);
  if (file < 0 || !write_descriptor(file, damaged, size) || ftruncate(file, (off_t)size)) abort();
  close(file);
  free(damaged);
  if (is_hit() != is_whole || !is_hit()) abort();
  return 0;
}
