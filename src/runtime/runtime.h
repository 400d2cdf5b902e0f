/* Everything that one Lua state keeps: its open devices, their caches, and the counts. Nothing here
 * is shared between states, so nothing is locked. */
#ifndef GPUFUNC_RUNTIME_RUNTIME_H
#define GPUFUNC_RUNTIME_RUNTIME_H

#include "codegen/facts.h"
#include "device/pool.h"

typedef struct Runtime Runtime;
typedef struct KernelCache KernelCache;
typedef struct Outcomes Outcomes;
typedef struct Programs Programs;
typedef struct Pollings Pollings;
typedef struct Fusion Fusion;
typedef struct Workspace Workspace;
typedef struct Repeat Repeat;
typedef struct DeferredReduction DeferredReduction;

/* Something that grows until Lua's collector runs, and the least it has been since it last did. */
typedef struct {
  size_t now, settled;
} Usage;

/* One state's use of one device. */
typedef struct Context Context;
struct Context {
  Runtime *runtime;
  Device *device;
  Pool *pool;
  KernelCache *kernels; /* these four are made when first needed */
  Outcomes *outcomes;
  Workspace *workspace;
  Repeat *repeats;
  DeferredReduction *deferred_reductions; /* the newest is first */
  Usage bytes;
  bool uses_host_stream;
  /* The program has not asked for what is being launched, so only a read raises its failure. */
  bool computes_early;
  struct Buffer *orphans; /* see runtime/graph/detach.h */
  Context *next;
};

enum { REMEMBERED_FACTS = 256, REMEMBERED_LAUNCHES = 256 };

struct Runtime {
  size_t references; /* the state's, and one for each buffer */
  Context *contexts, *default_context;
  Programs *programs;
  Pollings *pollings;
  Watcher watcher; /* for every device */
  Arena arena;     /* holds the lists that every launch reuses */
  Fusion *fusion;  /* those lists */
  uint64_t visits; /* numbers the walks through deferred expressions */
  Usage buffers;
  bool under_pressure; /* runtime_needs_collection is worth asking */
  int64_t compiles, disk_hits, launches;
  const char *schedules[REMEMBERED_LAUNCHES]; /* a ring: the names of the latest launches */
  struct {
    uint64_t id;
    ProgramFacts facts;
  } facts[REMEMBERED_FACTS];
};

static inline void runtime_count_launch(Runtime *runtime, const char *schedule) {
  runtime->schedules[(uint64_t)runtime->launches++ % REMEMBERED_LAUNCHES] = schedule;
}

Runtime *runtime_new(void);
void runtime_release(Runtime *runtime);

Context *runtime_open(Runtime *runtime, const char *device_name, Error *error);
Context *runtime_default_context(Runtime *runtime, Error *error);
Context *runtime_context_of(const Runtime *runtime, const Device *device);

/* Waits for every device, and gives the oldest failure that has not been raised. */
bool runtime_synchronize(Runtime *runtime, Error *error);

ProgramFacts runtime_facts(Runtime *runtime, const Program *program);

/* Lua's collector sees neither device memory nor expressions. These count them, and say when a full
 * collection would pay for itself. */
void runtime_count_buffer(Runtime *runtime, bool added);
void runtime_count_bytes(Context *context, size_t bytes, bool added);
bool runtime_needs_collection(Runtime *runtime, size_t lua_heap_bytes);
void runtime_note_collection(Runtime *runtime);

#endif
