/* Loads libOpenCL, and queries its devices' properties. */
#include "device/opencl/platforms.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16 };

/* This is written once, when OpenCL starts. `forked` is set only in a new child process, which has
 * a single thread, so nothing needs a lock. */
static struct {
  OpenCl opencl;
  bool forked;
  Error failure;
} process;

static void note_fork(void) {
  process.forked = true;
}

static void add_devices(OpenCl *opencl, ClPlatform platform) {
  uint32_t room = (uint32_t)(MAX_OPENCL_DEVICES - opencl->device_count), count = 0;
  uint64_t types = CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_ACCELERATOR;
  if (opencl->call.devices(platform, types, room, &opencl->devices[opencl->device_count], &count)) {
    return;
  }
  for (uint32_t i = 0; i < count && i < room; i++) {
    opencl->platforms[opencl->device_count++] = platform;
  }
}

static void find_devices(void) {
  OpenCl *opencl = &process.opencl;
  Error reason, *error = &process.failure;
  void *library = library_open("libOpenCL.so.1", &reason);
  if (!library) {
    error_set(error, "no OpenCL loader (%s)", reason.message);
    return;
  }
  if (!library_bind(library, "the OpenCL loader", OPENCL_FUNCTIONS(LIBRARY_SYMBOL), &opencl->call,
                    error)) {
    return;
  }
  ClPlatform platforms[MAX_PLATFORMS];
  uint32_t count = 0;
  if (opencl->call.platforms(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS || count == 0) {
    error_set(error, "no OpenCL driver is registered in /etc/OpenCL/vendors or OCL_ICD_VENDORS");
    return;
  }
  pthread_atfork(NULL, NULL, note_fork);
  for (uint32_t i = 0; i < count && i < MAX_PLATFORMS; i++) add_devices(opencl, platforms[i]);
  if (opencl->device_count == 0) error_set(error, "the OpenCL drivers find no device");
}

/* Some loaders split OCL_ICD_FILENAMES in place, which would hide drivers from child processes. So
 * its separators are restored afterwards. */
static void start_once(void) {
  char *drivers = getenv("OCL_ICD_FILENAMES"), *copy = drivers ? strdup(drivers) : NULL;
  find_devices();
  for (size_t i = 0; copy && copy[i]; i++)
    if (!drivers[i]) drivers[i] = copy[i];
  free(copy);
}

const OpenCl *opencl_start(Error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
  if (process.forked) {
    error_set(error, "OpenCL cannot be used in a process forked after OpenCL had started; fork "
                     "before the first use, or use device \"cpu\" in the child");
    return NULL;
  }
  if (process.opencl.device_count > 0) return &process.opencl;
  *error = process.failure;
  return NULL;
}

/* The error codes are the negative values among the constants. */
static const char *result_name(ClResult result) {
#define NAME_AND_VALUE(name, value) {#name, (value)},
  static const struct {
    const char *name;
    int value;
  } CONSTANTS[] = {OPENCL_CONSTANTS(NAME_AND_VALUE)};
#undef NAME_AND_VALUE
  for (size_t i = 0; result < 0 && i < COUNT_OF(CONSTANTS); i++) {
    if (CONSTANTS[i].value == result) return CONSTANTS[i].name;
  }
  return "OpenCL error";
}

bool opencl_check(ClResult result, const char *action, Error *error) {
  if (result == CL_SUCCESS) return true;
  error_set(error, "cannot %s: %s (%d)", action, result_name(result), (int)result);
  error->out_of_memory =
      result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY;
  return false;
}

/* A series of queries to a device or its platform. After one has failed, the rest are skipped. */
typedef struct {
  ClDevice device;
  ClPlatform platform;
  ClResult result;
} Query;

static void ask(Query *query, uint32_t name, size_t room, void *answer, size_t *size) {
  const ClFunctions *call = &process.opencl.call;
  if (query->result != CL_SUCCESS) return;
  query->result = name == CL_PLATFORM_NAME || name == CL_PLATFORM_VERSION
                      ? call->platform_info(query->platform, name, room, answer, size)
                      : call->device_info(query->device, name, room, answer, size);
}

static uint64_t ask_number(Query *query, uint32_t name) {
  union {
    uint32_t narrow;
    uint64_t wide;
  } value = {.wide = 0};
  size_t size = 0;
  ask(query, name, sizeof value, &value, &size);
  return size == sizeof value.narrow ? value.narrow : value.wide;
}

/* Returns the whole answer from malloc, or NULL, since drivers refuse to truncate an answer. */
static char *ask_long_text(Query *query, uint32_t name) {
  size_t size = 0;
  ask(query, name, 0, NULL, &size);
  char *text = calloc(size + 1, 1);
  if (!text) query->result = CL_OUT_OF_HOST_MEMORY;
  ask(query, name, size, text, NULL);
  return text;
}

static void ask_text(Query *query, uint32_t name, char text[OPENCL_TEXT_SIZE]) {
  char *whole = ask_long_text(query, name);
  snprintf(text, OPENCL_TEXT_SIZE, "%s", whole ? whole : "");
  free(whole);
}

static bool ask_for_extension(Query *query, const char *extension) {
  char *names = ask_long_text(query, CL_DEVICE_EXTENSIONS);
  bool found = names && strstr(names, extension);
  free(names);
  return found;
}

bool opencl_examine(int index, OpenClProperties *properties, Error *error) {
  if (!opencl_start(error)) return false;
  Query query = {process.opencl.devices[index], process.opencl.platforms[index], CL_SUCCESS};
  ask_text(&query, CL_DEVICE_NAME, properties->name);
  ask_text(&query, CL_DEVICE_VERSION, properties->version);
  if (query.result == CL_SUCCESS && strcmp(properties->version, "OpenCL 1.2") < 0)
    return error_set(error, "%s has %s, and OpenCL 1.2 or later is needed", properties->name,
                     properties->version);
  ask_text(&query, CL_DRIVER_VERSION, properties->driver_version);
  ask_text(&query, CL_PLATFORM_NAME, properties->platform_name);
  ask_text(&query, CL_PLATFORM_VERSION, properties->platform_version);
  properties->type = ask_number(&query, CL_DEVICE_TYPE);
  bool has_compiler = ask_number(&query, CL_DEVICE_COMPILER_AVAILABLE);
  properties->compute_units = ask_number(&query, CL_DEVICE_MAX_COMPUTE_UNITS);
  properties->single_config = ask_number(&query, CL_DEVICE_SINGLE_FP_CONFIG);
  properties->double_config = ask_number(&query, CL_DEVICE_DOUBLE_FP_CONFIG);
  properties->has_host_memory = ask_number(&query, CL_DEVICE_HOST_UNIFIED_MEMORY);
  properties->memory = ask_number(&query, CL_DEVICE_GLOBAL_MEM_SIZE);
  properties->max_allocation = ask_number(&query, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  properties->local_memory = ask_number(&query, CL_DEVICE_LOCAL_MEM_SIZE);
  properties->max_work_group = ask_number(&query, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  properties->max_parameter_bytes = ask_number(&query, CL_DEVICE_MAX_PARAMETER_SIZE);
  properties->has_atomics64 = ask_for_extension(&query, "cl_khr_int64_base_atomics");
  if (!opencl_check(query.result, "examine the OpenCL device", error)) return false;
  return has_compiler || error_set(error, "%s has no OpenCL compiler", properties->name);
}
