/* A device is memory and an in-order queue of work, behind one function table. It knows no IR.
 *
 * Each Lua state opens its own Device, and uses it from one thread at a time. What the process
 * shares (libraries, contexts, worker threads) is counted and locked inside each backend. */
#ifndef GPUFUNC_DEVICE_DEVICE_H
#define GPUFUNC_DEVICE_DEVICE_H

#include "base/dtype.h"
#include "base/error.h"
#include "os/watch.h"

#include <stddef.h>
#include <stdint.h>

typedef enum { DIALECT_C, DIALECT_CUDA, DIALECT_OPENCL } Dialect;

/* What generated code may assume. */
typedef struct {
  Dialect dialect;
  int architecture; /* 90 for sm_90; 0 where it does not matter */
  /* Work is a grid of blocks of threads that can share memory. Otherwise a kernel is a plain loop:
   * see Launch. */
  bool has_blocks;
  /* After a fence, a block or a range sees what others of the same launch wrote. Blocks then also
   * start in order and keep running, so that one can wait for an earlier one. */
  bool has_fences;
  bool can_stop; /* a running kernel sees the flag of its device's Watch change */
  bool has_f64, has_atomics64;
  uint32_t max_block_threads;
  uint32_t max_shared_bytes;
  uint32_t max_private_bytes;  /* of a block's threads together; 0 if only each one's is limited */
  uint32_t max_argument_bytes; /* for the buffers, at 8 bytes each, and the parameters together */
  uint32_t max_grid[3];
} Target;

/* An allocation, aligned to at least 64 bytes; or a host's memory, which is aligned only for its
 * elements. It is an address in every dialect but OpenCL's, so offsets travel beside it. */
typedef struct Device Device;
typedef struct DeviceMemory DeviceMemory;
typedef struct DeviceKernel DeviceKernel;
typedef struct DeviceSharing DeviceSharing;

typedef struct {
  const char *text;
  size_t length;
  const char *entry;
  bool is_raw; /* written by a person, with parameters of its own: see RawLaunch */
} KernelSource;

/* With blocks, the entry takes each buffer as a pointer and then, if `parameters_size` is not 0,
 * the parameters as one struct by value.
 *
 * Without, it is  void entry(void *const *buffers, const void *parameters, int64_t first,
 * int64_t end),  and is called on worker threads for ranges that cover 0 .. grid[0] once. Each
 * range starts at a multiple of block[0], which is the least work worth handing to another thread.
 */
typedef struct {
  uint64_t grid[3];
  uint32_t block[3];
  DeviceMemory *const *buffers;
  int buffer_count;
  const void *parameters;
  size_t parameters_size;
  bool polls; /* it may run for long: see watch.h */
} Launch;

/* The last three describe the value or, for a pointer, what it points to. */
typedef struct {
  bool is_pointer, is_written;
  DType dtype; /* DTYPE_NONE for a struct, or for memory of no particular type */
  uint32_t size, alignment;
} RawParameter;

typedef struct {
  const RawParameter *parameters;
  int count;
} RawSignature;

typedef struct {
  const void *value; /* or NULL, for a pointer to `offset` bytes into `memory` */
  DeviceMemory *memory;
  size_t offset;
} RawArgument;

typedef struct {
  uint32_t grid[3], block[3], shared_bytes;
  const RawArgument *arguments; /* one for each parameter */
} RawLaunch;

/* Everything is ordered as it was called. Only `download` and `synchronize` wait for a kernel, but
 * `upload` has finished with its source when it returns. */
typedef struct {
  void (*close)(Device *device);
  DeviceMemory *(*allocate)(Device *device, size_t size, Error *error);
  void (*free)(Device *device, DeviceMemory *memory, size_t size);
  bool (*upload)(Device *device, DeviceMemory *to, size_t offset, const void *from, size_t size,
                 Error *error);
  bool (*download)(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                   Error *error);
  bool (*copy)(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
               size_t from_offset, size_t size, Error *error);
  /* Goes through the disk cache, and says whether it was found there. */
  DeviceKernel *(*load)(Device *device, const KernelSource *source, bool *from_disk, Error *error);
  void (*unload)(Device *device, DeviceKernel *kernel); /* safe while it is still queued */
  bool (*launch)(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error);
  bool (*synchronize)(Device *device, Error *error);
  /* Optional, for a device that loads raw sources. */
  RawSignature (*signature)(const DeviceKernel *kernel);
  bool (*launch_raw)(Device *device, DeviceKernel *kernel, const RawLaunch *launch, Error *error);
  /* Optional. Whether a fault has ended the device, so that nothing on it can succeed again. */
  bool (*is_lost)(Device *device);
  /* For a device with a queue. It does not wait. */
  bool (*query_idle)(Device *device, bool *is_idle, Error *error);
  /* Optional. Gives the watch its address, before the first kernel that polls. */
  bool (*prepare_watch)(Device *device, Error *error);
  /* Optional. Gives back what is `reserved`. */
  void (*release_reserve)(Device *device);
  /* Optional, where a kernel may allow fewer threads in a block than the target does. */
  uint32_t (*block_limit)(const DeviceKernel *kernel);
} DeviceFunctions;

enum { DEVICE_NAME_SIZE = 24 };

/* The device that is always there, and whose memory is the host's. */
#define HOST_DEVICE_NAME "cpu"

typedef struct {
  char name[DEVICE_NAME_SIZE]; /* in full: "cuda:0", "cpu" */
  char description[128];
  uint64_t memory;
} DeviceDescription;

struct Device {
  const DeviceFunctions *functions;
  const DeviceSharing *sharing; /* NULL if its memory cannot be shared */
  int number;                   /* the N of its name */
  DeviceDescription about;
  Target target;
  int processors;  /* multiprocessors, compute units or worker threads */
  size_t reserved; /* bytes that the driver keeps because of kernels that were launched */
  Watch watch;
};

/* One output of compiling for a target that need not be present, such as "sm_90". */
typedef struct {
  const char *name; /* "ptx", "cubin" */
  char *bytes;      /* from malloc; the caller frees it */
  size_t size;
} CompiledForm;

enum { MAX_COMPILED_FORMS = 2 };

/* A driver's own waits cannot be interrupted, so a call that may block comes after this one. It
 * fails if the watcher has given up on a kernel that cannot be stopped. */
bool device_await_idle(Device *device, Error *error);

/* Comes before a command is queued with `size` bytes of data, since a full queue blocks too. */
bool device_throttle_queue(Device *device, size_t size, Error *error);

#endif
