/* What a device offers so that other code in the process can use its memory, and it theirs. A
 * device has this only if a DeviceMemory pointer is the address. */
#ifndef GPUFUNC_DEVICE_SHARING_H
#define GPUFUNC_DEVICE_SHARING_H

#include "base/dlpack.h"
#include "device/device.h"

struct DeviceSharing {
  int32_t dlpack_types[2]; /* DLPack's device types that it can use; the first is its own */
  bool is_host_memory;

  /* Waits as `wait_for_all` does, and frees: from any thread, even once the Device has closed. */
  void (*free)(int number, DeviceMemory *memory);

  /* A device without streams has none of the rest. */
  void (*wait_for_all)(int number); /* the work of others too */
  bool (*can_reach)(Device *device, const void *address, bool *can, Error *error);
  /* Makes later work on the stream wait for the device's earlier work, or the other way round. */
  bool (*order)(Device *device, void *stream, bool stream_waits, Error *error);
  bool (*set_stream)(Device *device, void *stream, Error *error);
};

#endif
