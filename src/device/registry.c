/* Parses device names, and passes each request to the right backend. */
#include "device/registry.h"

#include "device/backend.h"
#include "device/disk_cache.h"
#include "device/sharing.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The backends are in order of preference. */
static const Backend *const BACKENDS[] = {&cuda_backend, &opencl_backend, &cpu_backend};

enum { NO_INDEX = -1, MAX_INDEX_DIGITS = 4 };

static bool is_word(const char *text, size_t length, const char *word) {
  return word && strlen(word) == length && memcmp(text, word, length) == 0;
}

static bool parse_index(const char *suffix, int *index) {
  *index = NO_INDEX;
  if (*suffix == '\0') return true;
  size_t digits = strspn(suffix + 1, "0123456789");
  if (digits == 0 || digits > MAX_INDEX_DIGITS || suffix[1 + digits] != '\0') return false;
  *index = (int)strtol(suffix + 1, NULL, 10);
  return true;
}

static const Backend *parse_name(const char *name, int *index, Error *error) {
  size_t length = strcspn(name, ":");
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    const Backend *backend = BACKENDS[i];
    if (!is_word(name, length, backend->name) && !is_word(name, length, backend->alias)) continue;
    if (!parse_index(name + length, index) || (!backend->is_numbered && *index > 0)) break;
    if (*index == NO_INDEX) *index = backend->preferred_index ? backend->preferred_index() : 0;
    return backend;
  }
  error_set(error,
            "unknown device \"%.64s\": expected \"cpu\", or \"cuda\" or \"opencl\" with an "
            "optional \":N\"",
            name);
  return NULL;
}

static void write_name(const Backend *backend, int index, char name[DEVICE_NAME_SIZE]) {
  if (backend->is_numbered) {
    snprintf(name, DEVICE_NAME_SIZE, "%s:%d", backend->name, index);
  } else {
    snprintf(name, DEVICE_NAME_SIZE, "%s", backend->name);
  }
}

static bool describe(const Backend *backend, int index, DeviceDescription *about, Error *error) {
  write_name(backend, index, about->name);
  int count = backend->count(error);
  if (count == 0) return false;
  if (index >= count) return error_set(error, "only %d found, numbered from 0", count);
  return backend->describe(index, about, error);
}

bool device_full_name(const char *name, char full_name[DEVICE_NAME_SIZE], Error *error) {
  int index = 0;
  const Backend *backend = parse_name(name, &index, error);
  if (backend) write_name(backend, index, full_name);
  return backend != NULL;
}

bool device_name_of_dlpack(int32_t type, int32_t id, char name[DEVICE_NAME_SIZE], Error *error) {
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    const DeviceSharing *sharing = BACKENDS[i]->sharing;
    if (!sharing || (type != sharing->dlpack_types[0] && type != sharing->dlpack_types[1]))
      continue;
    write_name(BACKENDS[i], id, name);
    return true;
  }
  return error_set(error, "the tensor is on DLPack's device type %d, whose memory cannot be shared",
                   type);
}

static void warn_of_fallback(const Backend *backend, const Error *reason) {
  static atomic_flag warned = ATOMIC_FLAG_INIT;
  if (!backend->has_driver || !backend->has_driver() || atomic_flag_test_and_set(&warned)) return;
  fprintf(stderr, "gpufunc: using the CPU, since %s cannot be used: %s\n", backend->name,
          reason->message);
}

bool device_default_name(char full_name[DEVICE_NAME_SIZE], Error *error) {
  Error reason;
  const char *chosen = getenv("GPUFUNC_DEVICE");
  if (chosen && *chosen) {
    return device_full_name(chosen, full_name, &reason) ||
           error_set(error, "GPUFUNC_DEVICE: %s", reason.message);
  }
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    DeviceDescription about;
    if (!BACKENDS[i]->may_be_default) continue;
    if (describe(BACKENDS[i], 0, &about, &reason)) {
      memcpy(full_name, about.name, DEVICE_NAME_SIZE);
      return true;
    }
    warn_of_fallback(BACKENDS[i], &reason);
  }
  return error_set(error, "no device can be used: %s", reason.message);
}

Device *device_open(const char *full_name, Error *error) {
  int index = 0;
  const Backend *backend = parse_name(full_name, &index, error);
  if (!backend) return NULL;
  Error reason;
  DeviceDescription about = {0};
  Device *device = describe(backend, index, &about, &reason) ? backend->open(index, &reason) : NULL;
  if (!device) {
    error_set(error, "device \"%s\" is not available: %s", about.name, reason.message);
    error->out_of_memory = reason.out_of_memory;
    return NULL;
  }
  device->about = about;
  device->sharing = backend->sharing;
  device->number = index;
  device->watch.flag = &device->watch.own_flag;
  return device;
}

int device_list(DeviceDescription *devices, int capacity) {
  Error ignored;
  int listed = 0;
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    int count = BACKENDS[i]->count(&ignored);
    for (int index = 0; index < count && listed < capacity; index++) {
      if (describe(BACKENDS[i], index, &devices[listed], &ignored)) listed++;
    }
  }
  return listed;
}

int device_count_cuda(void) {
  Error ignored;
  return cuda_backend.count(&ignored);
}

static void report_backend(FILE *report, const Backend *backend) {
  Error reason;
  int count = backend->count(&reason);
  if (count == 0) fprintf(report, "%s: not available: %s\n", backend->name, reason.message);
  for (int index = 0; index < count; index++) {
    DeviceDescription about;
    if (describe(backend, index, &about, &reason)) {
      fprintf(report, "%s: %s, %llu MiB\n", about.name, about.description,
              (unsigned long long)(about.memory >> 20));
    } else {
      fprintf(report, "%s: not available: %s\n", about.name, reason.message);
    }
  }
  if (backend->report) backend->report(report);
}

void device_report(char *text, size_t capacity) {
  FILE *report = fmemopen(text, capacity, "w");
  if (!report) {
    snprintf(text, capacity, "out of host memory\n");
    return;
  }
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) report_backend(report, BACKENDS[i]);
  disk_cache_report(report);
  fclose(report);
}

bool device_target_named(const char *name, Target *target, Error *error) {
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    if (BACKENDS[i]->target_named && BACKENDS[i]->target_named(name, target)) return true;
  }
  return error_set(
      error, "unknown target \"%.64s\": expected \"sm_70\" or later, such as \"sm_90\"", name);
}

bool device_compile_for(const Target *target, const KernelSource *source,
                        CompiledForm forms[MAX_COMPILED_FORMS], Error *error) {
  memset(forms, 0, MAX_COMPILED_FORMS * sizeof *forms);
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    if (BACKENDS[i]->compile_for && BACKENDS[i]->dialect == target->dialect) {
      return BACKENDS[i]->compile_for(target, source, forms, error);
    }
  }
  return true;
}
