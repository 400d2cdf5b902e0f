/* Helpers for files, paths and search lists. */
#ifndef GPUFUNC_OS_FILES_H
#define GPUFUNC_OS_FILES_H

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

typedef struct {
  char *data; /* from malloc */
  size_t size;
} Bytes;

/* Formats a path, and fails if it would be truncated. */
bool path_format(char path[PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

/* Steps through a list such as PATH, leaving out empty entries. `*list` may be NULL. */
bool path_list_next(const char **list, char folder[PATH_MAX]);

/* Finds an executable in PATH, or checks `name` itself if it has a slash. */
bool find_program(const char *name, char path[PATH_MAX]);

/* Returns an environment variable, or NULL if it is empty or the program is set-user-ID. */
const char *environment_value(const char *name);

/* `count` comes back less than `wanted` only at the end of the file, or on failure. */
bool read_up_to(int descriptor, void *data, size_t wanted, size_t *count);

/* These two read a whole file, and put a zero byte after the data. */
bool read_descriptor(int descriptor, Bytes *bytes);
bool read_file(const char *path, Bytes *bytes);

/* Reads the start of a file, which may be one in /proc, as a string. */
bool read_file_start(const char *path, char *text, size_t capacity);

bool write_descriptor(int descriptor, const void *data, size_t size);

/* Writes a file's path, size and time of change, which together stand for a program's version. */
enum { FILE_IDENTITY_SIZE = PATH_MAX + 64 };
void file_identity(const char *path, char identity[FILE_IDENTITY_SIZE]);

#endif
