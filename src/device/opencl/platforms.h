/* The OpenCL loader, which starts once in a process, and the devices of all its platforms. */
#ifndef GPUFUNC_DEVICE_OPENCL_PLATFORMS_H
#define GPUFUNC_DEVICE_OPENCL_PLATFORMS_H

#include "device/opencl/api.h"

enum { MAX_OPENCL_DEVICES = 64, OPENCL_TEXT_SIZE = 256 };

typedef struct {
  ClFunctions call;
  int device_count;
  ClDevice devices[MAX_OPENCL_DEVICES];
  ClPlatform platforms[MAX_OPENCL_DEVICES]; /* of each device */
} OpenCl;

/* Fails if there is no device, and in a child forked after it started. */
const OpenCl *opencl_start(Error *error);

/* Returns whether `result` is success; `action` completes "cannot ...". */
bool opencl_check(ClResult result, const char *action, Error *error);

/* What a device does not tell reads as 0 or as empty. */
uint64_t opencl_number(ClDevice device, uint32_t name);
void opencl_text(ClDevice device, uint32_t name, char text[OPENCL_TEXT_SIZE]);
void opencl_platform_text(ClPlatform platform, uint32_t name, char text[OPENCL_TEXT_SIZE]);
bool opencl_has_extension(ClDevice device, const char *extension);

#endif
