#include "device/opencl/platforms.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16 };

/* Written once, at the start; `forked` only while a child has a single thread. */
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

static void start_once(void) {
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

/* Results are the negative constants. */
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

uint64_t opencl_number(ClDevice device, uint32_t name) {
  union {
    uint32_t narrow;
    uint64_t wide;
  } value = {.wide = 0};
  size_t size = 0;
  if (process.opencl.call.device_info(device, name, sizeof value, &value, &size)) return 0;
  return size == sizeof value.narrow ? value.narrow : value.wide;
}

void opencl_text(ClDevice device, uint32_t name, char text[OPENCL_TEXT_SIZE]) {
  if (process.opencl.call.device_info(device, name, OPENCL_TEXT_SIZE, text, NULL)) text[0] = '\0';
}

void opencl_platform_text(ClPlatform platform, uint32_t name, char text[OPENCL_TEXT_SIZE]) {
  if (process.opencl.call.platform_info(platform, name, OPENCL_TEXT_SIZE, text, NULL)) {
    text[0] = '\0';
  }
}

bool opencl_has_extension(ClDevice device, const char *extension) {
  const ClFunctions *call = &process.opencl.call;
  size_t size = 0;
  if (call->device_info(device, CL_DEVICE_EXTENSIONS, 0, NULL, &size)) return false;
  char *names = calloc(size + 1, 1);
  bool found = names && !call->device_info(device, CL_DEVICE_EXTENSIONS, size, names, NULL) &&
               strstr(names, extension);
  free(names);
  return found;
}
