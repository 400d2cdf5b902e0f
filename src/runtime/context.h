/* Everything that one Lua state keeps: its open devices, their caches, and statistics. Nothing here
 * is shared between states, so nothing is locked. */
#ifndef GPUFUNC_RUNTIME_CONTEXT_H
#define GPUFUNC_RUNTIME_CONTEXT_H

#include "codegen/facts.h"
#include "device/pool.h"

typedef struct Runtime Runtime;
typedef struct KernelCache KernelCache;
typedef struct Outcomes Outcomes;
typedef struct Programs Programs;
typedef struct Pollings Pollings;
typedef struct Fusion Fusion;
typedef struct Tiers Tiers;
typedef struct Workspace Workspace;
typedef struct Profile Profile;

/* An amount of some resource. `baseline` is its minimum since the last garbage collection. */
typedef struct {
  size_t now, baseline;
} Usage;

enum { MAX_ARRAY_OPS = 16 };

/* One state's use of one device. */
typedef struct Context Context;
struct Context {
  Runtime *runtime;
  Device *device;
  Pool *pool;
  KernelCache *kernels; /* these three are made when first needed */
  Outcomes *outcomes;
  Workspace *workspace;
  void *op_memory[MAX_ARRAY_OPS]; /* each operation may keep one block from calloc here */
  Usage bytes;
  uint64_t waits_at_allocation; /* the device's count, when `bytes` last grew */
  bool is_collection_put_off, is_collection_overdue; /* the second, once `bytes` has grown since */
  bool uses_host_stream;
  /* Set during a launch whose result the user has not asked for yet. If that launch fails, only a
   * read of the result raises the error, and gpu.synchronize() does not. */
  bool computes_early;
  struct Outcome *watched; /* see outcomes_watch */
  uint64_t watched_program;
  struct Buffer *orphans; /* see runtime/graph/detach.h */
  Context *next;
};

/* See launch/tier.h. The last two use their tier for whatever it can run. */
typedef enum { TIER_AUTO, TIER_INTERPRETED, TIER_COMPILED } TierPolicy;

enum { REMEMBERED_FACTS = 256, REMEMBERED_LAUNCHES = 256 };

struct Runtime {
  size_t references; /* the state's, and one for each buffer */
  Context *contexts, *default_context;
  bool is_default_chosen; /* by the user */
  Programs *programs;
  Pollings *pollings;
  Tiers *tiers;
  TierPolicy tier_policy;
  Watcher watcher;  /* for every device */
  Arena arena;      /* holds the lists of `fusion` */
  Fusion *fusion;   /* reused by every launch */
  uint64_t visits;  /* a counter that gives each graph traversal, and each node, a unique number */
  Profile *profile; /* while one runs */
  Arena line_arena; /* holds the "chunk:line" of nodes that were made during a profile */
  VEC(const char *) lines;
  Usage buffers;
  bool under_pressure; /* usage has grown, so runtime_needs_collection should be called */
  int64_t compiles, disk_hits, launches, interpreted;
  int64_t loads;                              /* of kernels; each may have evicted another */
  const char *schedules[REMEMBERED_LAUNCHES]; /* a ring buffer of the latest launches' names */
  struct {
    uint64_t id;
    ProgramFacts facts;
  } facts[REMEMBERED_FACTS];
};

static inline void runtime_count_launch(Runtime *runtime, const char *schedule) {
  runtime->schedules[(uint64_t)runtime->launches++ % REMEMBERED_LAUNCHES] = schedule;
}

static inline ProgramFacts runtime_facts(Runtime *runtime, const Program *program) {
  size_t slot = program->id % REMEMBERED_FACTS;
  if (runtime->facts[slot].id != program->id) {
    runtime->facts[slot].id = program->id;
    runtime->facts[slot].facts = program_facts(program);
  }
  return runtime->facts[slot].facts;
}

/* Without a compiler, the interpreter and the library's own loops do everything. */
static inline bool context_can_compile(const Context *context) {
  Device *device = context->device;
  return !device->functions->can_compile || device->functions->can_compile(device);
}

#endif
