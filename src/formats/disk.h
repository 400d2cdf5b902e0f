/* Reads a user's file, or replaces one atomically. Errors give the cause, and the caller adds the
 * path. */
#ifndef GPUFUNC_FORMATS_DISK_H
#define GPUFUNC_FORMATS_DISK_H

#include "base/error.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

enum {
  INPUT_START_SIZE = 12,    /* enough for a magic number, and for the first read of a .npy file */
  MAX_DEFLATE_RATIO = 1032, /* the most bytes that one byte of deflated data can stand for */
};

/* A source of bytes. It is the first field of each struct that implements it. */
typedef struct Stream Stream;
struct Stream {
  bool (*read)(Stream *stream, void *bytes, size_t wanted, size_t *count, Error *error);
};

/* `count` comes back less than `wanted` only at the end of the stream. */
static inline bool stream_read(Stream *stream, void *bytes, size_t wanted, size_t *count,
                               Error *error) {
  return stream->read(stream, bytes, wanted, count, error);
}

typedef struct {
  Stream stream;
  int descriptor; /* -1 once it is closed */
  bool has_size;  /* a pipe has none */
  uint64_t size;
  char start[INPUT_START_SIZE]; /* the bytes that input_peek read ahead */
  size_t start_size, start_used;
} Input;

bool input_open(Input *input, const char *path, Error *error);
void input_close(Input *input);

/* `count` comes back less than `wanted` only at the end of the file. */
bool input_read(Input *input, void *bytes, size_t wanted, size_t *count, Error *error);

/* Fills `start` with the file's first bytes. Later reads still begin with them. */
bool input_peek(Input *input, Error *error);

/* Goes back to the start. A pipe is first copied to a spool, so it must not have been read. */
bool input_rewind(Input *input, Error *error);

/* Opens a spool: a temporary file without a name, which stands in for a pipe where seeking is
 * needed. Returns its descriptor, or -1. */
int spool_open(Error *error);

/* A file is written under another name, and takes the place of the old one only when it is whole.
 * What cannot be replaced, such as a pipe or /dev/stdout, is written directly. */
typedef struct {
  int descriptor;
  char path[PATH_MAX], temporary[PATH_MAX]; /* `temporary` is "" for a direct write */
} Output;

bool output_open(Output *output, const char *path, Error *error);
bool output_write(Output *output, const void *bytes, size_t size, Error *error);
bool output_write_spool(Output *output, int spool, Error *error);

/* Publishes the file if `is_whole`, else discards it. Returns whether it was published. */
bool output_close(Output *output, bool is_whole, Error *error);

/* Makes a cause into "cannot <action> <path>: <cause>", and returns false. */
bool error_add_path(const char *action, const char *path, Error *error);

#endif
