/* A CUDA driver and an NVRTC that run kernels on the host, so that the code that only GPUs get is
 * tested without one. compile.lua builds a kernel with g++, grid.c runs its threads as fibers, and
 * memory.c checks each access that they make. The order of threads is fixed.
 *
 * Bounds are those of the pool's blocks, which are a little larger than their arrays. Any racing
 * read is a fault, even one whose value is discarded. Launches never overlap, and raw kernels get
 * only the built-ins that generated code uses. */
#ifndef GPUFUNC_SPEC_EMULATOR_H
#define GPUFUNC_SPEC_EMULATOR_H

#include "kernel_interface.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define ARCHITECTURE (getenv("EMULATOR_LACKS_CLUSTERS") ? 80 : 90)
enum { MAX_THREADS = 1024, MAX_SHARED_BYTES = 48 << 10, MAX_SHARED_VARIABLES = 64 };

/* Fills whatever CUDA leaves undefined. It makes NaNs of floats. */
enum { POISON = 0xFF };

/* ---- driver.c ---- */

#define COUNTERS(X) \
  X(blocks) \
  X(threads) \
  X(barriers) \
  X(shuffles) \
  X(fences) \
  X(atomics) \
  X(shared_reads) \
  X(vector_reads) \
  X(vector_writes) \
  X(reads_across_blocks) /* of what another block of the launch wrote before a fence */ \
  X(waits)               /* the times that a block gave way because it was spinning */ \
  X(polls)               /* reads of the host's memory */

#define COUNTER_FIELD(name) int64_t name;
typedef struct {
  COUNTERS(COUNTER_FIELD)
} Counts;

extern Counts counts;

/* ---- grid.c ---- */

typedef struct {
  const EmulatedKernel *kernel;
  void **arguments;
  dim3 size, block_size;
  bool is_together; /* all its blocks must be resident at once */
  uint64_t started_blocks;
} Grid;

/* Values of an EventMark's thread, beside the numbers of threads. */
enum { NO_THREAD = 0, SEVERAL_THREADS = MAX_THREADS + 1 };

/* Who did something, and when. Blocks are numbered from 1 through all launches, threads from 1
 * within their block, and a block's phase is the number of barriers that it has passed. */
typedef struct {
  uint64_t block : 32, phase : 21, thread : 11;
} EventMark;

typedef enum { GRID_DONE, GRID_POLLED, GRID_FAULTED } GridStatus;

/* Runs until the grid ends or reads the host's memory, after which it can be continued. */
GridStatus grid_run(Grid *wanted);

/* The message of the fault that ended the context, or "". */
extern char grid_fault_message[512];

/* The rest are called on a kernel's thread. */
extern EventMark grid_now;
__attribute__((noreturn, format(printf, 1, 2))) void grid_fault(const char *format, ...);
void grid_note_write(void);
void grid_note_atomic(void);
void grid_note_volatile_read(const void *address);
void grid_poll(void);

/* Faults unless CUDA's memory model lets the current thread see that write. */
void grid_check_visible(EventMark write);

/* ---- memory.c ---- */

typedef enum { MEMORY_GLOBAL, MEMORY_SHARED, MEMORY_PINNED } MemoryKind;

enum { DEVICE_MEMORY = 2000 << 20 };

void *memory_allocate(MemoryKind kind, size_t size); /* NULL if there is no room */
void memory_free(void *address);

/* Whether the bytes lie within one allocation. */
bool memory_holds(const void *address, size_t size);

#endif
