/* A Backend is one kind of device. To add one, define it and list it in registry.c. */
#ifndef GPUFUNC_DEVICE_BACKEND_H
#define GPUFUNC_DEVICE_BACKEND_H

#include "device/device.h"

#include <stdio.h>

typedef struct {
  const char *name;
  const char *alias;   /* optional */
  bool is_numbered;    /* its devices are "name:N" */
  bool may_be_default; /* chosen when the user names no device */

  /* Returns how many devices there are, or 0 and the reason. */
  int (*count)(Error *error);
  /* Fills all of `about` but the name, and fails for a device that cannot be used. */
  bool (*describe)(int index, DeviceDescription *about, Error *error);
  Device *(*open)(int index, Error *error);

  /* The rest are optional. */
  const DeviceSharing *sharing;
  int (*preferred_index)(void); /* the device for a name with no ":N"; 0 by default */
  bool (*has_driver)(void);     /* if true, falling back to the CPU gives a warning */
  void (*report)(FILE *report);
  Dialect dialect; /* of the targets that the next two handle */
  bool (*target_named)(const char *name, Target *target);
  bool (*compile_for)(const Target *target, const KernelSource *source,
                      CompiledForm forms[MAX_COMPILED_FORMS], Error *error);
} Backend;

extern const Backend cpu_backend, cuda_backend, opencl_backend;

#endif
