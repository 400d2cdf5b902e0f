/* Finds devices by name among the backends, opens them, and reports which are available. */
#ifndef GPUFUNC_DEVICE_REGISTRY_H
#define GPUFUNC_DEVICE_REGISTRY_H

#include "device/device.h"

/* Turns the name that a user wrote ("gpu", "cuda", "opencl:1") into a full name. */
bool device_full_name(const char *name, char full_name[DEVICE_NAME_SIZE], Error *error);

/* The default is GPUFUNC_DEVICE, else CUDA if it is usable, else the CPU. This warns once if a
 * driver is present but fails. */
bool device_default_name(char full_name[DEVICE_NAME_SIZE], Error *error);

/* Names the device that can use a DLPack tensor on this device type and id. */
bool device_name_of_dlpack(int32_t type, int32_t id, char name[DEVICE_NAME_SIZE], Error *error);

Device *device_open(const char *full_name, Error *error);

/* Describes up to `capacity` usable devices, and returns how many it described. */
int device_list(DeviceDescription *devices, int capacity);
int device_count_cuda(void); /* loads no other backend */

/* Writes the text of gpu.info(): what was found, what was not, and why. */
void device_report(char *text, size_t capacity);

bool device_target_named(const char *name, Target *target, Error *error);

/* Compiles without loading. Entries of `forms` that the target does not produce are zeroed. */
bool device_compile_for(const Target *target, const KernelSource *source,
                        CompiledForm forms[MAX_COMPILED_FORMS], Error *error);

#endif
