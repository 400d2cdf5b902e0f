/* Opens, reads and writes users' files through file descriptors. */
#include "formats/disk.h"

#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_NAMES_TRIED = 1000, COPY_BYTES = 16384 };

static bool refuse(int code, Error *error) {
  return error_set(error, "%s", strerror(code));
}

static bool read_input(Stream *stream, void *bytes, size_t wanted, size_t *count, Error *error) {
  return input_read((Input *)stream, bytes, wanted, count, error);
}

bool input_open(Input *input, const char *path, Error *error) {
  struct stat status;
  *input =
      (Input){.stream = {read_input}, .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
  if (input->descriptor < 0) return refuse(errno, error);
  /* Files in /proc report a size of 0, whatever they hold. */
  input->has_size =
      fstat(input->descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  if (input->has_size) input->size = (uint64_t)status.st_size;
  return true;
}

void input_close(Input *input) {
  if (input->descriptor >= 0) close(input->descriptor);
  input->descriptor = -1;
}

bool input_read(Input *input, void *bytes, size_t wanted, size_t *count, Error *error) {
  size_t left = input->start_size - input->start_used, ahead = wanted < left ? wanted : left;
  memcpy(bytes, input->start + input->start_used, ahead);
  input->start_used += ahead;
  bool ok = read_up_to(input->descriptor, (char *)bytes + ahead, wanted - ahead, count);
  *count += ahead;
  return ok || refuse(errno, error);
}

bool input_peek(Input *input, Error *error) {
  return read_up_to(input->descriptor, input->start, sizeof input->start, &input->start_size) ||
         refuse(errno, error);
}

int spool_open(Error *error) {
  char path[PATH_MAX];
  const char *folder = environment_value("TMPDIR");
  errno = ENAMETOOLONG;
  int spool = path_format(path, "%s/gpufunc-XXXXXX", folder ? folder : "/tmp")
                  ? mkostemp(path, O_CLOEXEC)
                  : -1;
  if (spool >= 0)
    unlink(path);
  else
    error_set(error, "a pipe needs a temporary file, and none can be made: %s", strerror(errno));
  return spool;
}

/* Copies the rest of `input` to a descriptor, and sets the input's size to the bytes copied. */
static bool copy_rest(Input *input, int to, Error *error) {
  char bytes[COPY_BYTES];
  input->size = 0;
  for (size_t count = sizeof bytes; count == sizeof bytes; input->size += count) {
    if (!input_read(input, bytes, sizeof bytes, &count, error)) return false;
    if (!write_descriptor(to, bytes, count)) return refuse(errno, error);
  }
  return true;
}

bool input_rewind(Input *input, Error *error) {
  if (!input->has_size) {
    int spool = spool_open(error);
    input->has_size = spool >= 0 && copy_rest(input, spool, error);
    input_close(input);
    input->descriptor = spool;
    if (!input->has_size) return false;
  }
  input->start_used = input->start_size;
  return lseek(input->descriptor, 0, SEEK_SET) == 0 || refuse(errno, error);
}

static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

static bool names_descriptor(const char *path) {
  return strncmp(path, "/proc/", strlen("/proc/")) == 0 ||
         strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
}

/* Resolves symbolic links, so that saving keeps the link and replaces its target. realpath will not
 * do, since the target need not exist. */
static bool follow_links(char path[PATH_MAX], Error *error) {
  for (int links = 0; links < MAX_LINKS; links++) {
    char target[PATH_MAX], next[PATH_MAX];
    ssize_t length = names_descriptor(path) ? 0 : readlink(path, target, sizeof target);
    if (length <= 0) return true;
    if (!path_format(next, "%.*s%.*s", target[0] == '/' ? 0 : folder_length(path), path,
                     (int)length, target))
      return refuse(ENAMETOOLONG, error);
    memcpy(path, next, strlen(next) + 1);
  }
  return refuse(ELOOP, error);
}

static bool open_temporary(Output *output, mode_t mode, Error *error) {
  static atomic_uint serial;
  for (int tries = 0; tries < MAX_NAMES_TRIED; tries++) {
    if (!path_format(output->temporary, "%.*s.gpufunc-%d-%u.tmp", folder_length(output->path),
                     output->path, (int)getpid(), atomic_fetch_add(&serial, 1)))
      return refuse(ENAMETOOLONG, error);
    output->descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (output->descriptor >= 0) return true;
    if (errno != EEXIST) break;
  }
  return refuse(errno, error);
}

/* Copies the old file's owner and permissions, as far as this user and file system allow. */
static void inherit_access(int descriptor, const struct stat *old) {
  bool has_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                   fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
  fchmod(descriptor, old->st_mode & (has_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

bool output_open(Output *output, const char *path, Error *error) {
  struct stat old;
  output->temporary[0] = '\0';
  if (!*path) return refuse(ENOENT, error);
  if (!path_format(output->path, "%s", path)) return refuse(ENAMETOOLONG, error);
  if (!follow_links(output->path, error)) return false;
  if (stat(output->path, &old) != 0)
    return errno == ENOENT ? open_temporary(output, DEFFILEMODE, error) : refuse(errno, error);
  if (!S_ISREG(old.st_mode) || names_descriptor(output->path)) {
    output->descriptor = open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return output->descriptor >= 0 || refuse(errno, error);
  }
  /* Renaming would replace even a file that is protected from writing. */
  if (faccessat(AT_FDCWD, output->path, W_OK, AT_EACCESS) != 0) return refuse(errno, error);
  if (!open_temporary(output, S_IRUSR | S_IWUSR, error)) return false;
  inherit_access(output->descriptor, &old);
  return true;
}

bool output_write(Output *output, const void *bytes, size_t size, Error *error) {
  return write_descriptor(output->descriptor, bytes, size) || refuse(errno, error);
}

bool output_write_spool(Output *output, int spool, Error *error) {
  Input input = {.descriptor = spool, .has_size = true};
  return input_rewind(&input, error) && copy_rest(&input, output->descriptor, error);
}

bool output_close(Output *output, bool is_whole, Error *error) {
  bool replaces = output->temporary[0] != '\0', ok = is_whole;
  /* Without fsync, a crash could leave the new name on a file whose contents never reached the
   * disk. */
  if (ok && replaces && fsync(output->descriptor) != 0 && errno != EINVAL)
    ok = refuse(errno, error);
  if (close(output->descriptor) != 0 && ok) ok = refuse(errno, error);
  if (ok && replaces && rename(output->temporary, output->path) != 0) ok = refuse(errno, error);
  if (!ok && replaces) unlink(output->temporary);
  return ok;
}

bool error_add_path(const char *action, const char *path, Error *error) {
  Error cause = *error;
  error_set(error, "cannot %s \"%.400s\": %s", action, path, cause.message);
  error->out_of_memory = cause.out_of_memory;
  return false;
}
