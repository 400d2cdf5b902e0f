/* Times a device's calls, and adds them up by line. */
#include "runtime/profile.h"

#include "device/numerics.h"
#include "os/machine.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  DeviceFunctions functions;
  DeviceNumerics numerics;
  const DeviceFunctions *real;
  const DeviceNumerics *real_numerics;
  Profile *profile;
  bool is_timing; /* a library may launch kernels of its own through the table */
} Watched;

static Watched *watched_of(const Device *device) {
  return (Watched *)device->functions;
}

double profile_seconds(const Profile *profile) {
  return (double)(monotonic_nanoseconds() - profile->origin) / 1e9;
}

typedef struct {
  Profile *profile;
  ProfileRow row;
  double start;
  Device *device;
} Change;

/* A profile that runs out of memory says so at its end. */
static void apply(Arena *arena, void (*make)(void *), Change *change) {
  Error ignored;
  change->profile->is_short_of_memory |= !arena_run(arena, make, change, &ignored);
}

static void intern_where(void *context) {
  Change *change = context;
  Runtime *runtime = change->profile->runtime;
  const char *text = change->row.where;
  change->row.where = "?";
  uint32_t i = runtime->lines.count;
  while (i > 0 && strcmp(runtime->lines.items[i - 1], text) != 0) i--;
  if (i == 0)
    VEC_PUSH(&runtime->line_arena, runtime->lines, arena_format(&runtime->line_arena, "%s", text));
  change->row.where = runtime->lines.items[(i ? i : runtime->lines.count) - 1];
}

static const char *intern(Profile *profile, const char *where) {
  Change change = {profile, .row.where = where};
  apply(&profile->runtime->line_arena, intern_where, &change);
  return change.row.where;
}

void profile_add_fallback(Profile *profile, const char *where, const char *lead,
                          const char *reason) {
  char position[LOCATION_SIZE], note[ERROR_MESSAGE_SIZE];
  for (const char *at = reason; (at = strchr(at, ':')); at++) {
    size_t digits = strspn(at + 1, "0123456789");
    if (digits == 0 || at[digits + 1] != ':' || at[digits + 2] != ' ') continue;
    (void)snprintf(position, sizeof position, "%.*s", (int)(at + 1 + digits - reason), reason);
    where = position;
    reason = at + digits + 3;
    break;
  }
  (void)snprintf(note, sizeof note, "%s%s", lead, reason);
  profile_add(profile, (ProfileRow){COST_FALLBACK, .where = where, .note = note},
              profile_seconds(profile));
}

const char *profile_here(Profile *profile) {
  char where[LOCATION_SIZE], function[LOCATION_SIZE];
  profile->locate(where, function);
  return intern(profile, where);
}

static void add_row(void *context) {
  const Change *change = context;
  Profile *profile = change->profile;
  ProfileRow given = change->row;
  uint32_t i = 0;
  for (const ProfileRow *row = profile->rows.items; i < profile->rows.count; i++)
    if (row[i].where == given.where && row[i].kind == given.kind &&
        (!given.note || !strcmp(row[i].note, given.note)))
      break;
  if (i == profile->rows.count)
    VEC_PUSH(
        &profile->arena, profile->rows,
        (ProfileRow){.kind = given.kind,
                     .where = given.where,
                     .note = given.note ? arena_format(&profile->arena, "%s", given.note) : NULL});
  profile->rows.items[i].calls++;
  profile->rows.items[i].bytes += given.bytes;
  profile->rows.items[i].seconds += given.seconds;
  if (profile->spans.count < MAX_PROFILE_SPANS)
    VEC_PUSH(&profile->arena, profile->spans, (ProfileSpan){i, change->start, given.seconds});
}

void profile_add(Profile *profile, ProfileRow row, double start) {
  row.seconds = profile_seconds(profile) - start;
  row.where = row.where ? intern(profile, row.where) : profile_here(profile);
  apply(&profile->arena, add_row, &(Change){.profile = profile, .row = row, .start = start});
}

/* A kernel's span starts when it is queued, or when the one before it ends. */
static void read_timers(Profile *profile) {
  double free_at = 0;
  for (int i = 0; i < profile->timed_count; i++) {
    Device *device = profile->timed[i].device;
    Change change = {
        .profile = profile, .row = profile->timed[i].row, .start = profile->timed[i].start};
    Error ignored;
    device_await_idle(device, &ignored);
    change.row.seconds = device->functions->seconds_between(device, profile->timed[i].before,
                                                            profile->timed[i].after);
    if (change.start < free_at) change.start = free_at;
    free_at = change.start + change.row.seconds;
    apply(&profile->arena, add_row, &change);
  }
  profile->timed_count = 0;
}

typedef struct {
  bool is_outermost;
  DeviceMark *mark;
  double start;
} Timer;

static Timer start_kernel(Device *device) {
  Watched *watched = watched_of(device);
  if (watched->is_timing) return (Timer){0};
  watched->is_timing = true;
  if (watched->profile->timed_count == MAX_TIMED) read_timers(watched->profile);
  return (Timer){true, watched->real->mark ? watched->real->mark(device) : NULL,
                 profile_seconds(watched->profile)};
}

/* A device without timers is waited for. */
static bool end_kernel(Device *device, Timer timer, bool ok, Error *error) {
  Watched *watched = watched_of(device);
  Profile *profile = watched->profile;
  if (!timer.is_outermost) return ok;
  watched->is_timing = false;
  ProfileRow row = {COST_KERNEL,
                    profile->next_where ? intern(profile, profile->next_where)
                                        : profile_here(profile),
                    .bytes = profile->next_bytes};
  profile_label(profile->runtime, NULL, 0);
  if (timer.mark) {
    profile->timed[profile->timed_count++] = (__typeof__(*profile->timed)){
        device, timer.mark, watched->real->mark(device), row, timer.start};
    return ok;
  }
  ok = ok && watched->real->synchronize(device, error);
  profile_add(profile, row, timer.start);
  return ok;
}

#define TIME_KERNEL(call) \
  Timer timer = start_kernel(device); \
  return end_kernel(device, timer, watched_of(device)->call, error)

static bool launch(Device *device, DeviceKernel *kernel, const Launch *arguments, Error *error) {
  TIME_KERNEL(real->launch(device, kernel, arguments, error));
}

static bool launch_raw(Device *device, DeviceKernel *kernel, const RawLaunch *arguments,
                       Error *error) {
  TIME_KERNEL(real->launch_raw(device, kernel, arguments, error));
}

static bool multiply(Device *device, const Gemm *gemm, Error *error) {
  TIME_KERNEL(real_numerics->multiply(device, gemm, error));
}

static bool factor(Device *device, Pool *pool, const Factoring *factoring, Error *error) {
  TIME_KERNEL(real_numerics->factor(device, pool, factoring, error));
}

static bool transform(Device *device, Pool *pool, const Fourier *fourier, Error *error) {
  TIME_KERNEL(real_numerics->transform(device, pool, fourier, error));
}

static bool synchronize(Device *device, Error *error) {
  Profile *profile = watched_of(device)->profile;
  char where[LOCATION_SIZE], function[LOCATION_SIZE], note[2 * LOCATION_SIZE];
  double start = profile_seconds(profile);
  bool ok = watched_of(device)->real->synchronize(device, error);
  profile->locate(where, function);
  (void)snprintf(note, sizeof note, "%s needs the device's results", function);
  profile_add(profile, (ProfileRow){COST_WAIT, .where = where, .note = note}, start);
  return ok;
}

#define TIME_COPY(direction, call) \
  Profile *profile = watched_of(device)->profile; \
  double start = profile_seconds(profile); \
  bool ok = watched_of(device)->real->call; \
  profile_add(profile, (ProfileRow){COST_COPY, .note = (direction), .bytes = (int64_t)size}, \
              start); \
  return ok

static bool upload(Device *device, DeviceMemory *to, size_t offset, const void *from, size_t size,
                   Error *error) {
  TIME_COPY("to the device", upload(device, to, offset, from, size, error));
}

static bool download(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                     Error *error) {
  if (!synchronize(device, error)) return false;
  TIME_COPY("from the device", download(device, to, from, offset, size, error));
}

static bool copy(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
                 size_t from_offset, size_t size, Error *error) {
  if (!watched_of(device)->real->synchronize(device, error)) return false;
  TIME_COPY("on the device", copy(device, to, to_offset, from, from_offset, size, error) &&
                                 watched_of(device)->real->synchronize(device, error));
}

static DeviceKernel *load(Device *device, const KernelSource *source, bool *from_disk,
                          Error *error) {
  if (source->native) return watched_of(device)->real->load(device, source, from_disk, error);
  Profile *profile = watched_of(device)->profile;
  double start = profile_seconds(profile);
  DeviceKernel *kernel = watched_of(device)->real->load(device, source, from_disk, error);
  const char *note = *from_disk ? "the first use of a kernel, which the disk cache had"
                                : "the first use of a kernel";
  profile_add(profile, (ProfileRow){COST_COMPILE, .where = profile->next_where, .note = note},
              start);
  return kernel;
}

static void replace_functions(void *context) {
  const Change *change = context;
  Device *device = change->device;
  Watched *watched = ARENA_NEW(&change->profile->arena, Watched, 1);
  *watched = (Watched){*device->functions, *device->numerics, device->functions, device->numerics,
                       .profile = change->profile};
  watched->functions.upload = upload;
  watched->functions.download = download;
  watched->functions.copy = copy;
  watched->functions.load = load;
  watched->functions.launch = launch;
  watched->functions.synchronize = synchronize;
  watched->numerics.multiply = multiply;
  if (watched->functions.launch_raw) watched->functions.launch_raw = launch_raw;
  if (watched->numerics.factor) watched->numerics.factor = factor;
  if (watched->numerics.transform) watched->numerics.transform = transform;
  device->functions = &watched->functions;
  device->numerics = &watched->numerics;
}

void profile_watch_device(Profile *profile, Device *device) {
  apply(&profile->arena, replace_functions, &(Change){profile, .device = device});
}

void profile_start(Profile *profile, Runtime *runtime, Locator *locate) {
  *profile = (Profile){runtime, locate, .origin = monotonic_nanoseconds()};
  runtime->profile = profile;
  for (Context *context = runtime->contexts; context; context = context->next)
    profile_watch_device(profile, context->device);
}

void profile_stop(Profile *profile) {
  read_timers(profile);
  for (Context *context = profile->runtime->contexts; context; context = context->next) {
    Device *device = context->device;
    if (device->functions->launch != launch) continue;
    device->numerics = watched_of(device)->real_numerics;
    device->functions = watched_of(device)->real;
  }
  profile->runtime->profile = NULL;
  profile->runtime = NULL;
}
