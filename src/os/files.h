/* Whole files, paths and search lists, as the backends and the disk cache need them. */
#ifndef GPUFUNC_OS_FILES_H
#define GPUFUNC_OS_FILES_H

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

typedef struct {
  char *data; /* from malloc */
  size_t size;
} Bytes;

/* Fails if the path would be cut short. */
bool path_format(char path[PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

/* Steps through a list such as PATH, leaving out empty entries. `*list` may be NULL. */
bool path_list_next(const char **list, char folder[PATH_MAX]);

/* Looks in PATH, unless the name has a slash. */
bool find_program(const char *name, char path[PATH_MAX]);

/* An environment variable; NULL if it is empty, or the program is set-user-ID. */
const char *environment_value(const char *name);

/* These leave a zero byte after the data. */
bool read_descriptor(int descriptor, Bytes *bytes);
bool read_file(const char *path, Bytes *bytes);

/* Reads the start of a file, which may be one in /proc, as a string. */
bool read_file_start(const char *path, char *text, size_t capacity);

bool write_descriptor(int descriptor, const void *data, size_t size);

/* Text that changes when the file is replaced, so that it can stand for a program's version. */
enum { FILE_IDENTITY_SIZE = PATH_MAX + 64 };
void file_identity(const char *path, char identity[FILE_IDENTITY_SIZE]);

#endif
