/* What registry.c knows of each kind of device. Adding one takes a Backend and a line in its list.
 */
#ifndef GPUFUNC_DEVICE_BACKEND_H
#define GPUFUNC_DEVICE_BACKEND_H

#include "device/device.h"
#include "device/report.h"

typedef struct {
  const char *name;
  const char *alias;   /* optional */
  bool is_numbered;    /* its devices are "name:N" */
  bool may_be_default; /* chosen when the user names no device */

  /* Returns how many devices there are, or 0 and the reason. */
  int (*count)(Error *error);
  /* Fills all but the name, and fails for a device that cannot be used. */
  bool (*describe)(int index, DeviceDescription *about, Error *error);
  Device *(*open)(int index, Error *error);

  /* The rest are optional. */
  const DeviceSharing *sharing;
  int (*preferred_index)(void); /* what the bare name means; otherwise 0 */
  bool (*has_driver)(void);     /* so that failing to use it deserves a warning */
  void (*report)(Report *report);
  Dialect dialect; /* of the targets that the next two handle */
  bool (*target_named)(const char *name, Target *target);
  bool (*compile_for)(const Target *target, const KernelSource *source,
                      CompiledForm forms[MAX_COMPILED_FORMS], Error *error);
} Backend;

extern const Backend cpu_backend, cuda_backend, opencl_backend;

#endif
