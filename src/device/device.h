/* A device is memory and an in-order queue of work, behind one function table. It knows nothing of
 * the IR.
 *
 * Each Lua state opens its own Device, and uses it from one thread at a time. Each backend does its
 * own locking for what the process shares: libraries, contexts and worker threads. */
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
  uint32_t max_private_bytes;  /* for a whole block; 0 if the only limit is per thread */
  uint32_t max_argument_bytes; /* for the buffers, at 8 bytes each, and the parameters together */
  uint32_t max_grid[3];
} Target;

/* A DeviceMemory is an allocation aligned to at least 64 bytes, or memory that the host has shared,
 * which is aligned only for its elements. In OpenCL the pointer is a handle and not an address, so
 * offsets are always passed separately. */
typedef struct Device Device;
typedef struct DeviceMemory DeviceMemory;
typedef struct DeviceKernel DeviceKernel;
typedef struct DeviceMark DeviceMark;
typedef struct DeviceNumerics DeviceNumerics;
typedef struct DeviceSharing DeviceSharing;

/* A kernel of a target without blocks: see Launch. */
typedef void NativeKernel(void *const *buffers, const void *parameters, int64_t first, int64_t end);

typedef struct {
  const char *text;
  size_t length;
  const char *entry;
  bool is_raw;          /* the user's own source, with its own parameters: see RawLaunch */
  NativeKernel *native; /* for the CPU, a function of the library in place of a text */
} KernelSource;

/* If the target has blocks, the kernel takes each buffer as a pointer and then, unless
 * `parameters_size` is 0, the parameters as one struct by value.
 *
 * Otherwise the kernel is a NativeKernel, and is called on worker threads for ranges that cover 0
 * .. grid[0] once. Each range starts at a multiple of block[0], which is the least work worth
 * handing to another thread.
 */
typedef struct {
  uint64_t grid[3];
  uint32_t block[3];
  DeviceMemory *const *buffers;
  int buffer_count;
  const void *parameters;
  size_t parameters_size;
  bool polls; /* the kernel polls the stop flag: see os/watch.h */
  /* With either of these, all the blocks run at once, so they can wait for each other. A cluster is
   * the whole grid. */
  bool is_cooperative, is_cluster;
} Launch;

/* A parameter of a raw kernel. For a pointer, `dtype`, `size` and `alignment` describe what it
 * points to. */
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

/* Operations take effect in the order of the calls. Only `download` and `synchronize` wait for a
 * kernel, but `upload` has finished reading its source when it returns. */
typedef struct {
  void (*close)(Device *device);
  DeviceMemory *(*allocate)(Device *device, size_t size, Error *error);
  void (*free)(Device *device, DeviceMemory *memory, size_t size);
  bool (*upload)(Device *device, DeviceMemory *to, size_t offset, const void *from, size_t size,
                 Error *error);
  bool (*download)(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                   Error *error);
  /* Optional. Lends host memory that transfers reach at the bus's full speed, until the next call.
   * An upload from it may still be reading when it returns, so wait for the device before reuse. */
  void *(*lend_pinned)(Device *device, size_t size, Error *error);
  bool (*copy)(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
               size_t from_offset, size_t size, Error *error);
  /* Compiles and loads a kernel. `from_disk` says whether the disk cache had it. */
  DeviceKernel *(*load)(Device *device, const KernelSource *source, bool *from_disk, Error *error);
  void (*unload)(Device *device, DeviceKernel *kernel); /* safe while it is still queued */
  bool (*launch)(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error);
  bool (*synchronize)(Device *device, Error *error);
  /* These two are optional: only a device that runs raw kernels has them. */
  RawSignature (*signature)(const DeviceKernel *kernel);
  bool (*launch_raw)(Device *device, DeviceKernel *kernel, const RawLaunch *launch, Error *error);
  bool (*can_compile)(Device *device); /* optional, for a device that may lack a compiler */
  /* Optional. Whether a fault has ended the device, so that nothing on it can succeed again. */
  bool (*is_lost)(Device *device);
  /* Asks, without waiting, whether the queue is empty. A device with no queue lacks this. */
  bool (*query_idle)(Device *device, bool *is_idle, Error *error);
  /* Optional. Sets the Watch's `address`, before the first kernel that polls. */
  bool (*prepare_watch)(Device *device, Error *error);
  /* Optional. Makes the driver free the device's `reserved` bytes. */
  void (*release_reserve)(Device *device);
  /* Optional. Returns a kernel's limit on a block's threads, which may be below the target's. */
  uint32_t (*block_limit)(const DeviceKernel *kernel);
  /* Optional. `mark` queues a reading of the device's clock, or returns NULL. `seconds_between`
   * waits for two of those, and frees them. */
  DeviceMark *(*mark)(Device *device);
  double (*seconds_between)(Device *device, DeviceMark *earlier, DeviceMark *later);
} DeviceFunctions;

enum { DEVICE_NAME_SIZE = 24 };

/* This device is always available, and its memory is host memory. */
#define HOST_DEVICE_NAME "cpu"

typedef struct {
  char name[DEVICE_NAME_SIZE]; /* in full: "cuda:0", "cpu" */
  char description[128];
  uint64_t memory;
} DeviceDescription;

struct Device {
  const DeviceFunctions *functions;
  const DeviceNumerics *numerics;
  const DeviceSharing *sharing; /* NULL if its memory cannot be shared */
  int number;                   /* the N of its name */
  DeviceDescription about;
  Target target;
  int processors;  /* multiprocessors, compute units or worker threads */
  size_t reserved; /* bytes that the driver keeps because of kernels that were launched */
  uint64_t waits;  /* counts the calls that may have emptied its queue */
  Watch watch;
};

/* One output of compiling for a target that need not be present, such as "sm_90". */
typedef struct {
  const char *name; /* "ptx", "cubin" */
  char *bytes;      /* from malloc; the caller frees it */
  size_t size;
} CompiledForm;

enum { MAX_COMPILED_FORMS = 2 };

/* Waits for any kernel that polls, and lets the watcher stop it. A driver's own waits cannot be
 * interrupted, so call this before any driver call that may block. It fails if the watcher asks to
 * stop a kernel on a device that cannot stop it. */
bool device_await_idle(Device *device, Error *error);

/* Call this before queueing a command with `size` bytes of data. A full queue would block in the
 * driver, so this waits first if much is queued behind a kernel that polls. */
bool device_throttle_queue(Device *device, size_t size, Error *error);

#endif
