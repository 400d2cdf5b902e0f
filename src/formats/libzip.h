/* Declares the parts of libzip that gpufunc uses. */
#ifndef GPUFUNC_FORMATS_LIBZIP_H
#define GPUFUNC_FORMATS_LIBZIP_H

#include "os/library.h"

#include <stdint.h>
#include <time.h>

typedef struct zip Zip;
typedef struct zip_file ZipFile;
typedef struct zip_source ZipSource;
typedef int64_t (*ZipCallback)(void *state, void *data, uint64_t size, unsigned command);

/* The library's functions take these two as a struct zip_error and a struct zip_stat. */
struct zip_error;
struct zip_stat;

typedef struct {
  int code, system_code;
  char *text;
} ZipError;

typedef struct {
  uint64_t valid;
  const char *name;
  uint64_t index, size, compressed_size;
  time_t time;
  uint32_t crc;
  uint16_t method, encryption;
  uint32_t flags;
} ZipStat;

typedef struct {
  int64_t offset;
  int whence;
} ZipSeek;

#define ZIP_CONSTANTS(X) \
  X(ZIP_CREATE, 1) \
  X(ZIP_CHECKCONS, 4) \
  X(ZIP_TRUNCATE, 8) \
  X(ZIP_RDONLY, 16) \
  X(ZIP_FL_ENC_RAW, 64) \
  X(ZIP_CM_STORE, 0) \
  X(ZIP_CM_DEFLATE, 8) \
  X(ZIP_ER_READ, 5) \
  X(ZIP_ER_EXISTS, 10) \
  X(ZIP_ER_MEMORY, 14) \
  X(ZIP_ER_NOZIP, 19) \
  X(ZIP_STAT_SIZE, 4) \
  X(ZIP_STAT_MTIME, 16) \
  X(ZIP_SOURCE_READ, 1) \
  X(ZIP_SOURCE_STAT, 3) \
  X(ZIP_SOURCE_ERROR, 4) \
  X(ZIP_SOURCE_SEEK, 6) \
  X(ZIP_SOURCE_TELL, 7) \
  X(ZIP_SOURCE_WRITE, 11) \
  X(ZIP_SOURCE_SEEK_WRITE, 12) \
  X(ZIP_SOURCE_TELL_WRITE, 13) \
  X(ZIP_SOURCE_SUPPORTS, 14) \
  X(ZIP_SOURCE_SUPPORTS_READABLE, 0x3F) \
  X(ZIP_SOURCE_SUPPORTS_WRITABLE, 0xFFFF)

LIBRARY_CONSTANTS(ZIP_CONSTANTS);

/* clang-format off */
#define ZIP_FUNCTIONS(X) \
  X(const char *, version, zip_libzip_version, (void)) \
  X(ZipSource *, source_create, zip_source_function_create, (ZipCallback, void *, \
    struct zip_error *)) \
  X(void, source_free, zip_source_free, (ZipSource *)) \
  X(Zip *, open, zip_open_from_source, (ZipSource *, int, struct zip_error *)) \
  X(int, commit, zip_close, (Zip *)) \
  X(void, discard, zip_discard, (Zip *)) \
  X(int64_t, count, zip_get_num_entries, (Zip *, uint32_t)) \
  X(int, stat, zip_stat_index, (Zip *, uint64_t, uint32_t, struct zip_stat *)) \
  X(int64_t, add, zip_file_add, (Zip *, const char *, ZipSource *, uint32_t)) \
  X(int, set_method, zip_set_file_compression, (Zip *, uint64_t, int32_t, uint32_t)) \
  X(ZipFile *, file_open, zip_fopen_index, (Zip *, uint64_t, uint32_t)) \
  X(int64_t, file_read, zip_fread, (ZipFile *, void *, uint64_t)) \
  X(int, file_close, zip_fclose, (ZipFile *)) \
  X(struct zip_error *, error, zip_get_error, (Zip *)) \
  X(struct zip_error *, file_error, zip_file_get_error, (ZipFile *)) \
  X(const char *, error_text, zip_error_strerror, (struct zip_error *)) \
  X(void, error_free, zip_error_fini, (struct zip_error *))
/* clang-format on */

typedef struct {
  ZIP_FUNCTIONS(LIBRARY_FIELD)
} ZipFunctions;

#endif
