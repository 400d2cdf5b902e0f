/* Launches a fixed kernel: an interpreter, whose code is the same for every program that it runs.
 * The CPU's is compiled into the library, and any other device compiles it once.
 *
 * The code defines `work(Buffers buffers, Words w, i64 thread)`, which is called for each thread of
 * the launch. It may use the names of DType and IrOp, and the functions of device/elements.inc. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_FIXED_H
#define GPUFUNC_RUNTIME_LAUNCH_FIXED_H

#include "runtime/context.h"

enum { MAX_FIXED_FILES = 12, FIXED_WORDS = 12 };

/* A kernel's number of arguments is part of its code, so there is one for few buffers and one for
 * many. */
enum { FEW_FIXED_BUFFERS = 32 };

typedef struct {
  const char *name; /* of the schedule, for gpu.stats */
  const char *files[MAX_FIXED_FILES];
  NativeKernel *native;
  uint32_t block_threads, resident_blocks; /* see Printer */
} FixedKernel;

typedef struct {
  DeviceMemory *const *buffers;
  uint32_t buffer_count;
  int64_t words[FIXED_WORDS];
  int64_t threads; /* a device with blocks rounds this up to whole ones */
  int64_t grain;   /* on the CPU, the fewest threads that are worth a worker */
  bool polls;
  bool is_sparse; /* each thread is a block, so that each core of a CPU under OpenCL gets one */
} FixedLaunch;

/* The most buffers that a launch may have. */
uint32_t fixed_buffer_limit(const Target *target);

/* Returns the text that a device would compile, from malloc. */
char *fixed_source(const FixedKernel *fixed, const Target *target, Error *error);

bool fixed_launch(Context *context, const FixedKernel *kernel, const FixedLaunch *launch,
                  Error *error);

#endif
