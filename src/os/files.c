/* Wraps the POSIX calls for files, and retries those that a signal interrupts. */
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_format(char path[PATH_MAX], const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(path, PATH_MAX, format, arguments);
  va_end(arguments);
  return length >= 0 && length < PATH_MAX;
}

bool path_list_next(const char **list, char folder[PATH_MAX]) {
  while (*list && **list) {
    const char *entry = *list;
    size_t length = strcspn(entry, ":");
    *list += length + (entry[length] == ':');
    if (length > 0 && path_format(folder, "%.*s", (int)length, entry)) return true;
  }
  return false;
}

static bool is_program(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool find_program(const char *name, char path[PATH_MAX]) {
  if (strchr(name, '/')) return path_format(path, "%s", name) && is_program(path);
  const char *list = environment_value("PATH");
  if (!list) list = "/usr/bin:/bin";
  for (char folder[PATH_MAX]; path_list_next(&list, folder);) {
    if (path_format(path, "%s/%s", folder, name) && is_program(path)) return true;
  }
  return false;
}

const char *environment_value(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

bool read_up_to(int descriptor, void *data, size_t wanted, size_t *count) {
  for (*count = 0; *count < wanted;) {
    ssize_t got = read(descriptor, (char *)data + *count, wanted - *count);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return false;
    if (got > 0) *count += (size_t)got;
  }
  return true;
}

bool read_descriptor(int descriptor, Bytes *bytes) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) return false;
  char *data = malloc((size_t)status.st_size + 1);
  if (!data) return false;
  bytes->data = data;
  read_up_to(descriptor, data, (size_t)status.st_size, &bytes->size);
  data[bytes->size] = '\0';
  return true;
}

bool read_file(const char *path, Bytes *bytes) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  bool ok = read_descriptor(descriptor, bytes);
  close(descriptor);
  return ok;
}

bool read_file_start(const char *path, char *text, size_t capacity) {
  text[0] = '\0';
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  size_t size;
  read_up_to(descriptor, text, capacity - 1, &size);
  text[size] = '\0';
  close(descriptor);
  return true;
}

/* A write past the process's limit would raise SIGXFSZ, which kills. */
static bool is_within_limit(int descriptor, size_t size) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return true;
  off_t position = lseek(descriptor, 0, SEEK_CUR);
  if (position < 0 || (rlim_t)position + size <= limit.rlim_cur) return true;
  errno = EFBIG;
  return false;
}

bool write_descriptor(int descriptor, const void *data, size_t size) {
  if (!is_within_limit(descriptor, size)) return false;
  for (size_t written = 0; written < size;) {
    ssize_t count = write(descriptor, (const char *)data + written, size - written);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    written += (size_t)count;
  }
  return true;
}

void file_identity(const char *path, char identity[FILE_IDENTITY_SIZE]) {
  char resolved[PATH_MAX];
  struct stat status = {0};
  if (!realpath(path, resolved)) path_format(resolved, "%s", path);
  stat(resolved, &status);
  snprintf(identity, FILE_IDENTITY_SIZE, "%s %lld %lld", resolved, (long long)status.st_size,
           (long long)status.st_mtime);
}
