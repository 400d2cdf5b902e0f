/* Lets a device and other code in the process use each other's memory. Only a device whose
 * DeviceMemory pointers are addresses has this. */
#ifndef GPUFUNC_DEVICE_SHARING_H
#define GPUFUNC_DEVICE_SHARING_H

#include "base/dlpack.h"
#include "device/device.h"

struct DeviceSharing {
  int32_t dlpack_types[2]; /* the DLPack device types that it can use, its own first */
  bool is_host_memory;

  /* Waits as `wait_for_all` does, and then frees the memory. Any thread may call this, even after
   * the Device has closed. */
  void (*free)(int number, DeviceMemory *memory);

  /* A device without streams has none of the rest. */
  void (*wait_for_all)(int number); /* including work that the host queued */
  bool (*can_reach)(Device *device, const void *address, bool *can, Error *error);
  /* Makes later work on the stream wait for the device's earlier work, or the other way round. */
  bool (*order)(Device *device, void *stream, bool stream_waits, Error *error);
  bool (*set_stream)(Device *device, void *stream, Error *error);
};

#endif
