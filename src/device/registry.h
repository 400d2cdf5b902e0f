/* Finds devices by name among the backends, opens them, and reports which are available. */
#ifndef GPUFUNC_DEVICE_REGISTRY_H
#define GPUFUNC_DEVICE_REGISTRY_H

#include "device/device.h"

/* Turns what a user wrote ("gpu", "cuda", "opencl:1") into a full name. */
bool device_full_name(const char *name, char full_name[DEVICE_NAME_SIZE], Error *error);

/* GPUFUNC_DEVICE, else CUDA if it is usable, else the CPU, with one warning if a driver failed. */
bool device_default_name(char full_name[DEVICE_NAME_SIZE], Error *error);

/* Names the device that can use a DLPack tensor on this device type and id. */
bool device_name_of_dlpack(int32_t type, int32_t id, char name[DEVICE_NAME_SIZE], Error *error);

Device *device_open(const char *full_name, Error *error);

/* Describes up to `capacity` usable devices, and returns how many it described. */
int device_list(DeviceDescription *devices, int capacity);

/* Text for people: what was found, what was not, and why. */
void device_report(char *text, size_t capacity);

bool device_target_named(const char *name, Target *target, Error *error);

/* Forms that the target does not have are left zeroed. */
bool device_compile_for(const Target *target, const KernelSource *source,
                        CompiledForm forms[MAX_COMPILED_FORMS], Error *error);

#endif
