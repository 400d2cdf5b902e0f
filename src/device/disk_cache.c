/* An entry is a header, the whole key and the binary, in a file named by the key's hash. Entries
 * are spread over shards (subfolders), so that each write can afford to scan and trim its shard. */
#include "device/disk_cache.h"

#include "base/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
  SHARD_COUNT = 64,
  SHARD_BYTES = 16 << 20,
  MAX_ENTRY_BYTES = 256 << 20,
  HASH_DIGITS = 16,
  NAME_SIZE = 64,
  ABANDONED_AFTER_SECONDS = 3600,
};

#define ENTRY_SUFFIX ".kernel"
#define UNFINISHED_SUFFIX ".unfinished"

static const char MAGIC[8] = {'g', 'p', 'u', 'f', 'u', 'n', 'c', 1};

enum { LOCK_TRIES = 5000, LOCK_PAUSE_NANOSECONDS = 2000000 };

typedef struct {
  char magic[sizeof MAGIC];
  uint64_t key_size, binary_size, checksum;
} Header;

typedef struct {
  Bytes key;
  char shard[NAME_SIZE], name[NAME_SIZE];
} Entry;

static bool folder_path(char path[PATH_MAX]) {
  const char *value = environment_value("GPUFUNC_CACHE_DIR");
  if (value) return path_format(path, "%s", value);
  value = environment_value("XDG_CACHE_HOME");
  if (value && value[0] == '/') return path_format(path, "%s/gpufunc", value);
  value = environment_value("HOME");
  return value && path_format(path, "%s/.cache/gpufunc", value);
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
  mkdir(path, S_IRWXU);
}

/* The cache holds code that gets run, so nobody else may be able to change it. */
static bool is_trusted(const struct stat *status) {
  return (status->st_uid == geteuid() || status->st_uid == 0) &&
         !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static int open_trusted(int parent, const char *name, int flags, struct stat *status) {
  int descriptor = openat(parent, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
  if (descriptor < 0) return -1;
  int cause = fstat(descriptor, status) != 0 ? errno : is_trusted(status) ? 0 : EPERM;
  if (cause == 0) return descriptor;
  close(descriptor);
  errno = cause;
  return -1;
}

static int open_folder(const char *path) {
  struct stat status;
  return open_trusted(AT_FDCWD, path, O_DIRECTORY, &status);
}

static void warn_of_refusal(const char *path) {
  static atomic_flag warned = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&warned)) return;
  fprintf(stderr, "gpufunc: not using the kernel cache %s, since other users can write to it\n",
          path);
}

/* Folders are created only after opening them fails, since system calls are slow on some machines.
 */
static int open_shard(const Entry *entry, bool create) {
  char path[PATH_MAX];
  if (!folder_path(path)) return -1;
  int folder = open_folder(path);
  if (folder < 0 && errno == ENOENT && create) {
    make_folders(path);
    folder = open_folder(path);
  }
  if (folder < 0) {
    if (errno == EPERM) warn_of_refusal(path);
    return -1;
  }
  struct stat status;
  int shard = open_trusted(folder, entry->shard, O_DIRECTORY | O_NOFOLLOW, &status);
  if (shard < 0 && errno == ENOENT && create) {
    mkdirat(folder, entry->shard, S_IRWXU);
    shard = open_trusted(folder, entry->shard, O_DIRECTORY | O_NOFOLLOW, &status);
  }
  close(folder);
  return shard;
}

static bool name_entry(Entry *entry, const char *identity, const KernelSource *source) {
  size_t capacity = strlen(identity) + strlen(source->entry) + NAME_SIZE + source->length;
  char *key = malloc(capacity);
  if (!key) return false;
  size_t length =
      (size_t)snprintf(key, capacity, "%s\n%s raw=%d\n", identity, source->entry, source->is_raw);
  memcpy(key + length, source->text, source->length);
  entry->key = (Bytes){key, length + source->length};
  uint64_t hash = hash_bytes(0, key, entry->key.size);
  snprintf(entry->shard, NAME_SIZE, "%02x", (unsigned)(hash % SHARD_COUNT));
  snprintf(entry->name, NAME_SIZE, "%016" PRIx64 ENTRY_SUFFIX, hash);
  return true;
}

static Header header_for(Bytes key, Bytes binary) {
  Header header = {.key_size = key.size,
                   .binary_size = binary.size,
                   .checksum = hash_bytes(0, binary.data, binary.size)};
  memcpy(header.magic, MAGIC, sizeof MAGIC);
  return header;
}

/* Returns the entry's contents, from malloc. Their `data` is NULL if memory runs out. */
static Bytes pack(Bytes key, Bytes binary) {
  Header header = header_for(key, binary);
  size_t start = sizeof header + key.size;
  Bytes contents = {malloc(start + binary.size), start + binary.size};
  if (!contents.data) return contents;
  memcpy(contents.data, &header, sizeof header);
  memcpy(contents.data + sizeof header, key.data, key.size);
  memcpy(contents.data + start, binary.data, binary.size);
  return contents;
}

/* Leaves only the binary in `contents`, if they are whole and were written for this key. */
static bool unpack(Bytes key, Bytes *contents) {
  size_t start = sizeof(Header) + key.size;
  if (contents->size <= start) return false;
  Bytes binary = {contents->data + start, contents->size - start};
  Header expected = header_for(key, binary);
  if (memcmp(contents->data, &expected, sizeof expected) != 0) return false;
  if (memcmp(contents->data + sizeof expected, key.data, key.size) != 0) return false;
  memmove(contents->data, binary.data, binary.size + 1);
  contents->size = binary.size;
  return true;
}

/* Replaces `binary`, which the caller frees even on a miss. */
static bool read_entry(const Entry *entry, Bytes *binary) {
  free(binary->data);
  *binary = (Bytes){0};
  int shard = open_shard(entry, false);
  if (shard < 0) return false;
  struct stat status;
  int file = open_trusted(shard, entry->name, O_NOFOLLOW, &status);
  close(shard);
  if (file < 0) return false;
  bool found = S_ISREG(status.st_mode) && status.st_size <= MAX_ENTRY_BYTES &&
               read_descriptor(file, binary) && unpack(entry->key, binary);
  if (found) futimens(file, NULL); /* eviction goes by this time */
  close(file);
  return found;
}

/* The user may have pointed the cache at a folder that holds other things. */
static bool is_ours(const char *name, const char *suffix) {
  return strspn(name, "0123456789abcdef") == HASH_DIGITS &&
         strncmp(name + HASH_DIGITS, suffix, strlen(suffix)) == 0;
}

/* Removes abandoned temporary files. If the shard is too large, it also evicts the least recently
 * used entry other than `spared`, and returns true. */
static bool remove_oldest(DIR *shard, const char *spared) {
  char oldest[NAME_MAX + 1] = "";
  time_t oldest_time = 0;
  off_t total = 0;
  for (const struct dirent *file; (file = readdir(shard));) {
    bool is_entry = is_ours(file->d_name, ENTRY_SUFFIX);
    if (!is_entry && !is_ours(file->d_name, UNFINISHED_SUFFIX)) continue;
    struct stat status;
    if (fstatat(dirfd(shard), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (!is_entry) {
      if (status.st_mtime + ABANDONED_AFTER_SECONDS < time(NULL))
        unlinkat(dirfd(shard), file->d_name, 0);
      continue;
    }
    total += status.st_size;
    if (strcmp(file->d_name, spared) != 0 && (!oldest[0] || status.st_mtime < oldest_time)) {
      snprintf(oldest, sizeof oldest, "%s", file->d_name);
      oldest_time = status.st_mtime;
    }
  }
  return total > SHARD_BYTES && oldest[0] && unlinkat(dirfd(shard), oldest, 0) == 0;
}

static void publish(int shard, const Entry *entry, Bytes binary) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  char unfinished[NAME_SIZE];
  snprintf(unfinished, sizeof unfinished, "%.*s" UNFINISHED_SUFFIX ".%x.%lx", HASH_DIGITS,
           entry->name, (unsigned)getpid(), (unsigned long)now.tv_nsec);
  int file = openat(shard, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  Bytes contents = pack(entry->key, binary);
  bool written = contents.data && write_descriptor(file, contents.data, contents.size);
  free(contents.data);
  if (close(file) != 0 || !written || renameat(shard, unfinished, shard, entry->name) != 0) {
    unlinkat(shard, unfinished, 0);
  }
}

static void write_entry(const Entry *entry, Bytes binary) {
  if (sizeof(Header) + entry->key.size + binary.size > MAX_ENTRY_BYTES) return;
  int shard = open_shard(entry, true);
  if (shard < 0) return;
  publish(shard, entry, binary);
  DIR *listing = fdopendir(shard);
  if (!listing) {
    close(shard);
    return;
  }
  while (remove_oldest(listing, entry->name)) rewinddir(listing);
  closedir(listing);
}

/* Processes that miss the same entry together, as the ranks of a job do, leave the compile to one
 * of them. The wait is bounded, since the holder may have been stopped. */
static int lock_shard(const Entry *entry) {
  int shard = open_shard(entry, true);
  for (int tries = 0; shard >= 0 && tries < LOCK_TRIES; tries++) {
    if (flock(shard, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NANOSECONDS}, NULL);
  }
  return shard;
}

DeviceKernel *disk_cache_load(Device *device, const Toolchain *toolchain,
                              const KernelSource *source, bool *from_disk, Error *error) {
  *from_disk = false;
  Entry entry;
  if (!name_entry(&entry, toolchain->identity, source)) {
    error_no_memory(error);
    return NULL;
  }
  Bytes kept = {0}, made = {0};
  DeviceKernel *kernel = NULL;
  bool is_kept = read_entry(&entry, &kept);
  int lock = is_kept ? -1 : lock_shard(&entry);
  if (is_kept || read_entry(&entry, &kept)) kernel = toolchain->load(device, source, kept, error);
  *from_disk = kernel != NULL;
  if (!kernel) kernel = toolchain->compile(device, source, &made, error);
  if (kernel && made.size > 0) write_entry(&entry, made);
  if (lock >= 0) close(lock);
  free(made.data);
  free(kept.data);
  free(entry.key.data);
  return kernel;
}

void disk_cache_report(FILE *report) {
  char path[PATH_MAX];
  if (!folder_path(path)) {
    fprintf(report, "cache: none; set GPUFUNC_CACHE_DIR\n");
    return;
  }
  int folder = open_folder(path);
  if (folder >= 0) {
    fprintf(report, "cache: %s%s\n", path, access(path, W_OK) == 0 ? "" : " (read-only)");
    close(folder);
  } else if (errno == ENOENT) {
    fprintf(report, "cache: %s (not made yet)\n", path);
  } else {
    fprintf(report, "cache: %s is not used: %s\n", path,
            errno == EPERM ? "other users can write to it" : strerror(errno));
  }
}
