/* Fusion turns a node, and the deferred nodes that it depends on, into one kernel's element
 * function and arguments. A schedule then adds its own buffers, words and cache key, and launches.
 *
 * One Fusion is reused for every launch, so a schedule must not start another. A schedule fails by
 * calling arena_raise or fusion_raise. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_FUSION_H
#define GPUFUNC_RUNTIME_LAUNCH_FUSION_H

#include "codegen/address.h"
#include "runtime/graph/measure.h"
#include "runtime/graph/storage.h"

/* Where an operand is: its buffer, and the map from the fusion's index space into that buffer. */
typedef struct {
  int32_t buffer; /* an index into the kernel's buffers, or NO_BUFFER */
  Access access;
} Place;

/* The node that a step computes, and the map from the fusion's index space to the node's. */
typedef struct {
  Node *node;
  Access access;
} Visit;

enum { NO_LEAF = UINT32_MAX };

/* A node that is not elementwise, and is computed inside the kernel: see runtime/array_op.h. */
typedef struct {
  Node *node;
  uint32_t step;
  uint32_t leaf; /* the leaf that holds its result, or NO_LEAF */
} Anchor;

struct Fusion {
  Arena *arena;
  Context *context;
  const Target *target;
  Node *root;                 /* the last step */
  Shape space;                /* the root's shape, until the schedule simplifies it */
  Kernel kernel;              /* the schedule chooses its results */
  VEC(DeviceMemory *) memory; /* one for each of the kernel's buffers */
  VEC(int64_t) words;
  VEC(Place) places;      /* one for each leaf; the schedule may add more */
  VEC(Visit) visits;      /* one for each step */
  VEC(Anchor) anchors;    /* all of one operation, each after those that it uses */
  VEC(Outcome *) causes;  /* outcomes of inputs that may have failed */
  VEC(Outcome *) carried; /* outcomes that contribute only their write errors */
  VEC(uint64_t) key;
  /* Scratch for fusion.c, walk.c and launch.c. */
  VEC(Wire) pending_wires;
  VEC(FaultSource) fault_sources;
  Walk walk;
  Target smaller_target; /* the device's, with smaller blocks */
  uint32_t block_limit;  /* set by a launch whose blocks were too large; otherwise 0 */
  /* If set, this node must be computed on its own, and then the fusion is tried again. */
  Node *blocker;
  DeviceKernel *loaded; /* the kernel of the latest launch */
  Outcome *outcome;     /* of the launch, if it may fail; released when the schedule returns */
  Buffer *scratch,
      *interpreted;  /* also released when the schedule returns; see ops/reduce/interpreted.c */
  bool wants_source; /* if set, fusion_launch only sets `source`, from malloc */
  char *source;
  Error error;
};

typedef void Schedule(Fusion *fusion, void *context);

/* Fuses a node, first computing the parts that should not be fused, and calls the schedule. A node
 * with no elements is completed at once. */
bool fusion_run(Node *root, Schedule *schedule, void *context, Error *error);

/* Makes the last step an anchor. */
void fusion_add_anchor(Fusion *fusion);

/* An ArrayOp's can_join, for an operation that allows one anchor in a kernel, and only if each
 * element reads the anchor's result at its own position. */
bool fusion_reads_in_place(const Fusion *fusion, const Node *anchor, const Access *access);

uint32_t fusion_add_leaf(Fusion *fusion, DType dtype, DeviceMemory *memory, const Access *access);
int32_t fusion_add_buffer(Fusion *fusion, DType dtype, DeviceMemory *memory);
uint32_t fusion_add_word(Fusion *fusion, int64_t word);

/* Returns temporary device memory for this launch. A schedule may call this once. */
DeviceMemory *fusion_take_scratch(Fusion *fusion, int64_t bytes);

/* Whatever decides the schedule's code, and is not in the kernel, must be added to the key. */
void fusion_add_key(Fusion *fusion, uint64_t word);

/* Adds all the bytes of a plan from `field` on, so that no field can be forgotten. The fields
 * before it are pointers, and the others leave no padding. */
#define FUSION_KEY_PLAN(fusion, plan, field) \
  fusion_add_key_bytes(fusion, &(plan)->field, sizeof *(plan)-offsetof(__typeof__(*(plan)), field))
void fusion_add_key_bytes(Fusion *fusion, const void *bytes, size_t size);

/* Wherever an element fails, the result numbered `result` gets the buffer's element instead. This
 * may add a leaf, so call it before adding the schedule's own places. A deferred buffer can be used
 * only if it is already fused and cannot fail. Otherwise its producer becomes the blocker. */
void fusion_add_fallback(Fusion *fusion, uint32_t result, const Buffer *buffer,
                         const Access *access);

/* Makes the launch fail if computing `buffer` failed. Fusion has done this for the operands. */
void fusion_inherit(Fusion *fusion, const Buffer *buffer);

/* Passes the buffer's write errors on to the launch's outcome; see outcome.h. */
void fusion_carry(Fusion *fusion, const Buffer *buffer);

/* Raises fusion->error. */
_Noreturn void fusion_raise(Fusion *fusion);

#endif
