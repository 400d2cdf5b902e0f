#include "injection.h"

#include "device/registry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FaultPlan fault_plan;
Holdings holdings;

bool fault_strikes(FaultKind kind) {
  if (!fault_plan.is_active || kind != fault_plan.kind) return false;
  fault_plan.seen++;
  return fault_plan.seen >= fault_plan.first && fault_plan.seen <= fault_plan.last;
}

/* rules.mk finds the names to wrap by this macro's. */
/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define WRAP(Result, name, parameters) \
  Result __real_##name parameters; \
  Result __wrap_##name parameters
#define REAL(name) __real_##name

/* ---- Host memory ---- */

static bool is_refused(void) {
  if (!fault_strikes(FAULT_MALLOC)) return false;
  errno = ENOMEM;
  return true;
}

static void *held(void *block) {
  holdings.blocks += block != NULL;
  return block;
}

WRAP(void *, malloc, (size_t size)) {
  return is_refused() ? NULL : held(REAL(malloc)(size));
}

WRAP(void *, calloc, (size_t count, size_t size)) {
  return is_refused() ? NULL : held(REAL(calloc)(count, size));
}

WRAP(void *, realloc, (void *block, size_t size)) {
  if (!block) return malloc(size);
  return is_refused() ? NULL : REAL(realloc)(block, size);
}

WRAP(char *, strdup, (const char *text)) {
  return is_refused() ? NULL : held(REAL(strdup)(text));
}

WRAP(char *, strndup, (const char *text, size_t size)) {
  return is_refused() ? NULL : held(REAL(strndup)(text, size));
}

WRAP(int, posix_memalign, (void **block, size_t alignment, size_t size)) {
  int failure = is_refused() ? ENOMEM : REAL(posix_memalign)(block, alignment, size);
  holdings.blocks += failure == 0;
  return failure;
}

WRAP(void, free, (void *block)) {
  holdings.blocks -= block != NULL;
  REAL(free)(block);
}

/* Without a block, `old_size` is the type of a new object, or 0. */
static bool is_refused_to_lua(const void *block, size_t old_size, size_t growth) {
  if (!fault_plan.is_active) return false;
  if (fault_plan.kind == FAULT_OBJECTS) return !block && old_size && ++fault_plan.seen % 2 == 1;
  if (fault_plan.lua_cap && holdings.lua_bytes + growth > fault_plan.lua_cap) return true;
  return fault_strikes(FAULT_LUA);
}

void *faulty_lua_allocator(void *unused, void *block, size_t old_size, size_t size) {
  (void)unused;
  size_t had = block ? old_size : 0;
  if (size > had && is_refused_to_lua(block, old_size, size - had)) return NULL;
  void *moved = size ? REAL(realloc)(block, size) : NULL;
  if (size == 0) REAL(free)(block);
  if (moved || size == 0) holdings.lua_bytes += size - had;
  return moved;
}

/* ---- Files and processes ---- */

static bool file_call_fails(void) {
  if (fault_strikes(FAULT_KILL)) raise(SIGKILL);
  if (!fault_strikes(FAULT_FILE)) return false;
  errno = fault_plan.code;
  return true;
}

#define FILE_CALL(Result, name, parameters, arguments, failure) \
  WRAP(Result, name, parameters) { \
    return file_call_fails() ? (failure) : REAL(name) arguments; \
  }

FILE_CALL(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), -1)
FILE_CALL(int, openat, (int at, const char *path, int flags, mode_t mode), (at, path, flags, mode),
          -1)
FILE_CALL(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode), -1)
FILE_CALL(int, renameat, (int a, const char *from, int b, const char *to), (a, from, b, to), -1)
FILE_CALL(int, fstat, (int file, struct stat *status), (file, status), -1)
FILE_CALL(int, fsync, (int file), (file), -1)
FILE_CALL(int, memfd_create, (const char *name, unsigned flags), (name, flags), -1)
FILE_CALL(ssize_t, read, (int file, void *bytes, size_t size), (file, bytes, size), -1)
FILE_CALL(char *, mkdtemp, (char *pattern), (pattern), NULL)
FILE_CALL(DIR *, fdopendir, (int file), (file), NULL)
FILE_CALL(int, posix_spawn,
          (pid_t * child, const char *path, const posix_spawn_file_actions_t *actions,
           const posix_spawnattr_t *attributes, char *const *words, char *const *environment),
          (child, path, actions, attributes, words, environment), errno)

/* Half of it gets through before the fault. */
WRAP(ssize_t, write, (int file, const void *bytes, size_t size)) {
  ssize_t half = REAL(write)(file, bytes, size / 2);
  if (half < 0 || file_call_fails()) return -1;
  ssize_t rest = REAL(write)(file, (const char *)bytes + half, size - (size_t)half);
  return rest < 0 ? -1 : half + rest;
}

/* ---- Libraries: no real driver or NVRTC is seen, only what is in the folder MOCKS ---- */

static const char *mocks_folder(void) {
  const char *folder = getenv("MOCKS");
  return folder ? folder : "/nonexistent";
}

WRAP(int, glob,
     (const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)) {
  if (strncmp(pattern, mocks_folder(), strlen(mocks_folder())) != 0) return GLOB_NOMATCH;
  return REAL(glob)(pattern, flags, on_error, found);
}

WRAP(void *, library_open, (const char *name, Error *error)) {
  Error path;
  error_set(&path, "%s/lib/%s", mocks_folder(), name);
  return REAL(library_open)(name[0] == '/' ? name : path.message, error);
}

/* ---- Devices ---- */

typedef struct {
  DeviceFunctions faulty;
  const DeviceFunctions *real;
} Tables;

static Tables by_dialect[DIALECT_OPENCL + 1];

static const DeviceFunctions *real(const Device *device) {
  return by_dialect[device->target.dialect].real;
}

static bool passes(Error *error) {
  if (!fault_strikes(FAULT_DEVICE)) return true;
  error_set(error, "an injected fault");
  error->out_of_memory = fault_plan.code == ENOMEM;
  return false;
}

static DeviceMemory *allocate(Device *device, size_t size, Error *error) {
  return passes(error) ? real(device)->allocate(device, size, error) : NULL;
}

static bool upload(Device *device, DeviceMemory *to, size_t offset, const void *from, size_t size,
                   Error *error) {
  return passes(error) && real(device)->upload(device, to, offset, from, size, error);
}

static bool download(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                     Error *error) {
  return passes(error) && real(device)->download(device, to, from, offset, size, error);
}

static bool copy(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
                 size_t from_offset, size_t size, Error *error) {
  return passes(error) && real(device)->copy(device, to, to_offset, from, from_offset, size, error);
}

static DeviceKernel *load(Device *device, const KernelSource *source, bool *from_disk,
                          Error *error) {
  DeviceKernel *kernel =
      passes(error) ? real(device)->load(device, source, from_disk, error) : NULL;
  holdings.kernels += kernel != NULL;
  return kernel;
}

static void unload(Device *device, DeviceKernel *kernel) {
  holdings.kernels--;
  real(device)->unload(device, kernel);
}

static bool launch(Device *device, DeviceKernel *kernel, const Launch *work, Error *error) {
  return passes(error) && real(device)->launch(device, kernel, work, error);
}

static bool synchronize(Device *device, Error *error) {
  return passes(error) && real(device)->synchronize(device, error);
}

WRAP(Device *, device_open, (const char *name, Error *error)) {
  Device *device = passes(error) ? REAL(device_open)(name, error) : NULL;
  if (!device) return NULL;
  Tables *tables = &by_dialect[device->target.dialect];
  *tables = (Tables){*device->functions, device->functions};
  tables->faulty.allocate = allocate;
  tables->faulty.upload = upload;
  tables->faulty.download = download;
  tables->faulty.copy = copy;
  tables->faulty.load = load;
  tables->faulty.unload = unload;
  tables->faulty.launch = launch;
  tables->faulty.synchronize = synchronize;
  device->functions = &tables->faulty;
  return device;
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
