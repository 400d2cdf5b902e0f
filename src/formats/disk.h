/* Reads a user's file, or replaces one atomically. Errors give the cause, and the caller adds the
 * path. */
#ifndef GPUFUNC_FORMATS_DISK_H
#define GPUFUNC_FORMATS_DISK_H

#include "base/error.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int descriptor;
  bool has_size; /* a pipe has none */
  uint64_t size;
} Input;

bool input_open(Input *input, const char *path, Error *error);
void input_close(Input *input);

/* `count` comes back less than `wanted` only at the end of the file. */
bool input_read(Input *input, void *bytes, size_t wanted, size_t *count, Error *error);

/* A file is written under another name, and takes the place of the old one only when it is whole.
 * What cannot be replaced, such as a pipe or /dev/stdout, is written directly. */
typedef struct {
  int descriptor;
  char path[PATH_MAX], temporary[PATH_MAX]; /* `temporary` is "" for a direct write */
} Output;

bool output_open(Output *output, const char *path, Error *error);
bool output_write(Output *output, const void *bytes, size_t size, Error *error);

/* Publishes the file if `is_whole`, else discards it. Returns whether it was published. */
bool output_close(Output *output, bool is_whole, Error *error);

#endif
