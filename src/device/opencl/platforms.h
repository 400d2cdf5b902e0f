/* Starts the OpenCL loader once in a process, and lists the devices of all its platforms. */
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

typedef struct {
  char name[OPENCL_TEXT_SIZE], version[OPENCL_TEXT_SIZE], driver_version[OPENCL_TEXT_SIZE];
  char platform_name[OPENCL_TEXT_SIZE], platform_version[OPENCL_TEXT_SIZE];
  uint64_t type, compute_units, single_config, double_config, has_host_memory;
  uint64_t memory, max_allocation, local_memory, max_work_group, max_parameter_bytes;
  bool has_atomics64;
} OpenClProperties;

/* Fails for a device that cannot be used, or whose driver leaves a question unanswered. */
bool opencl_examine(int index, OpenClProperties *properties, Error *error);

#endif
