/* Creates and removes the folders in which kernels are compiled. */
#include "device/cpu/temp_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_in(TempFolder *temp, const char *parent, const char *name, const void *data,
                    size_t size) {
  /* A path that is cut short loses its X's, and mkdtemp refuses it. */
  snprintf(temp->folder, sizeof temp->folder, "%s/gpufunc-XXXXXX", parent);
  if (!mkdtemp(temp->folder)) return false;
  path_format(temp->file, "%s/%s", temp->folder, name);
  int file = open(temp->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU);
  bool written = file >= 0 && write_descriptor(file, data, size);
  if (file >= 0 && close(file) == 0 && written) return true;
  int cause = errno;
  temp_folder_remove(temp);
  errno = cause;
  return false;
}

bool temp_folder_create(TempFolder *temp, const char *name, const void *data, size_t size,
                        Error *error) {
  const char *parents[] = {environment_value("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
  for (size_t i = 0; i < COUNT_OF(parents); i++) {
    if (!parents[i] || parents[i][0] != '/') continue;
    if (make_in(temp, parents[i], name, data, size)) return true;
  }
  return error_set(error, "cannot write a temporary file in TMPDIR, /tmp, /var/tmp or /dev/shm: %s",
                   strerror(errno));
}

void temp_folder_remove(const TempFolder *temp) {
  DIR *listing = opendir(temp->folder);
  if (listing) {
    for (const struct dirent *file; (file = readdir(listing));) {
      if (file->d_name[0] != '.') unlinkat(dirfd(listing), file->d_name, 0);
    }
    closedir(listing);
  }
  rmdir(temp->folder);
}
