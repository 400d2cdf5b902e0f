/* Launches a routine: a kernel that is written out as device code, with no element function.
 *
 * The code defines `work(SCOPE, i64 item)`, which is called once for each item, by a single thread
 * or by a whole block. It knows the constants, words and buffers by their names. */
#ifndef GPUFUNC_OPS_ROUTINE_H
#define GPUFUNC_OPS_ROUTINE_H

#include "runtime/graph/graph.h"

enum { MAX_ROUTINE_NUMBERS = 10, MAX_ROUTINE_BUFFERS = 10, MAX_ROUTINE_FILES = 4 };

typedef struct {
  const char *name;
  int64_t value;
} NamedNumber;

typedef struct {
  const char *name;
  DType dtype;
  DeviceMemory *memory;
} NamedBuffer;

/* Each list ends at its first NULL. The files must decide all the names. */
typedef struct {
  const char *name; /* of the schedule, for gpu.stats */
  const char *files[MAX_ROUTINE_FILES];
  NamedNumber constants[MAX_ROUTINE_NUMBERS]; /* a new value needs a new kernel */
  NamedNumber words[MAX_ROUTINE_NUMBERS];
  NamedBuffer buffers[MAX_ROUTINE_BUFFERS]; /* NAME_type is the type of the elements */
  int64_t items;
  int64_t item_length;      /* for single threads: how many elements an item handles */
  uint32_t threads;         /* if not 0, a block of this many works on each item, as THREADS */
  uint32_t resident_blocks; /* see Printer */
} Routine;

/* Changes the number of that name in a list, or appends it. */
void routine_set(NamedNumber *list, const char *name, int64_t value);
void routine_add_buffer(Routine *routine, const char *name, DType dtype, DeviceMemory *memory);

bool routine_launch(Context *context, const Routine *routine, Error *error);

/* Sets `count` words of 32 bits to zero, on a device that has blocks. */
bool routine_clear(Context *context, DeviceMemory *memory, int64_t count, Error *error);

/* Temporary buffers, which may be released as soon as their routines have been launched. */
typedef struct {
  Context *context;
  Buffer *buffers[MAX_ROUTINE_BUFFERS];
  uint32_t count;
} Scratch;

bool routine_add_scratch(Routine *routine, Scratch *scratch, const char *name, DType dtype,
                         int64_t count, Error *error);
void scratch_release(Scratch *scratch);

static inline DeviceMemory *scratch_latest(const Scratch *scratch) {
  return scratch->buffers[scratch->count - 1]->block.memory;
}

/* Whether routines may use warps of 32 threads, with their votes and shuffles. */
static inline bool context_has_warps(const Context *context) {
  return context->device->target.dialect == DIALECT_CUDA;
}

#endif
