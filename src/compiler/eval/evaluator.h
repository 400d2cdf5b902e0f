/* The partial evaluator runs a Lua function with everything known except the element. Whatever
 * depends on the element becomes IR. Tables, closures and calls are resolved, and generate no code.
 *
 * It follows one path at a time. A branch on a run-time value forks the path, and a Join merges
 * paths again. A path that has raised an error is dead: operations on it do nothing and return nil.
 *
 *   values/     abstract values, objects, and the state of a path
 *   paths/      forking and merging
 *   control/    instructions, loops, calls and recursion
 *   operators/  arithmetic, comparison, indexing and text, with metamethods
 *   tables/     the representations of a table
 *   luajit/     LuaJIT's numbers, cdata and standard library
 *   arrays/     captured arrays, and elements of any dtype
 *   builtins/   the C functions that can be translated
 *   interface/  operands, results and side effects
 *   gradients/  f:grad and f:vjp */
#ifndef GPUFUNC_COMPILER_EVAL_EVALUATOR_H
#define GPUFUNC_COMPILER_EVAL_EVALUATOR_H

#include "compiler/eval/hash_index.h"
#include "compiler/eval/limits.h"
#include "compiler/eval/report.h"
#include "compiler/eval/strategy.h"
#include "compiler/eval/values/assume.h"
#include "compiler/eval/values/objects.h"
#include "compiler/translate.h"

typedef struct Frame Frame;
typedef struct Loop Loop;
typedef struct Subroutine Subroutine;

/* The block at which a run-time recursive call resumes once it returns. */
typedef struct {
  const Subroutine *subroutine;
  uint32_t block;
} Continuation;

/* A lookup table of uniforms. It is a range of the program's array `slot`, which holds all the
 * tables of one type. */
typedef struct {
  uint32_t slot;
  uint64_t hash;
  uint32_t first, count;
} Lookup;

typedef struct {
  ProgramArray array;
  ArraySource source;
  SharedArray shared; /* if its length is not 0 */
  IrRefs extremes;    /* for a column's numbers: the uniforms that bound their magnitudes */
} UsedArray;

typedef struct {
  uint32_t source, column; /* object ids; `column` is 0 if gathering failed */
  Gathering how;
  Key key;
} Gathered;

struct Evaluator {
  Arena *arena;
  Inspector *inspector;
  const Request *request;
  const Language *language; /* of the function that is being translated */
  Strategy *strategy;
  IrFunction *ir;
  IrType
      /* The precision of the call, from its arrays or its options: see precision/precision.h. */
      precision;
  bool needs_f64; /* the code must stay in f64, whatever `precision` is */

  State state; /* the current path, with ir->current */
  bool alive;
  Frame *frame;
  Loop *loop; /* the innermost, in any frame */
  uint32_t stack_top;
  int nesting;
  /* How many of the evaluator's C functions hold Values in C variables across a Lua call. A
   * run-time recursion saves only cells, so it must not pass through one of these. */
  int native_calls;
  int differentiating; /* how many of the current calls are being differentiated */
  uint64_t steps, list_accesses;

  VEC(Object *) objects;
  VEC(Cell) cells;
  HashIndex cell_index;
  Ids stack_cells, objects_by_handle, objects_by_variable;
  VEC(Bytes) strings;
  HashIndex string_index;
  VEC(Alternatives) unions;
  VEC(Ids) sets;
  VEC(Proto *) protos;
  VEC(Bytes) dumps;
  uint32_t mark;

  VEC(Known) words, known;
  Assumptions pins, bounds; /* backtracking undoes pins, but bounds stay */
  VEC(Lookup) lookups;
  VEC(Memory) spares;
  ValueList roots;
  VEC(UsedArray) arrays;
  VEC(Gathered) columns;
  VEC(Continuation) continuations;
  Value libraries[LIBRARY_COUNT];
  IrRef position;                /* of the element in the whole launch, if this is a part of one */
  uint32_t draw_cell, trip_cell; /* the element's counts of random draws and of loop trips */
  uint32_t generator_cell;       /* nil until the element calls math.randomseed */
  /* The locals for run-time recursion's depth and return addresses. They are equal until
   * allocated. */
  uint32_t depth_local, return_local;
  Value block_scratch[2];  /* for integers and for floats; absent until a block's fold needs it */
  uint64_t shared_bytes;   /* of every shared array so far, including those of abandoned code */
  struct Heap *heap;       /* NULL unless some table is boxed */
  const Proto *loop_proto; /* of the function whose loop is translated on its own */
  bool may_write_ghosts;
  bool draws, relies_on_identity, has_narrow_array, has_object_keys, has_gathered_tables;
  uint32_t last_failure;
  Ids shortfalls; /* the failures that general code would not have, or would word better */
  struct Neighbourhood *neighbourhood; /* of a stencil */
  /* For a whole program: see stager.h. It counts the statements, and the paths that it has refused.
   */
  const Stager *stager;
  struct Stage *stage;
  uint32_t statements, refusals;
};

static inline Object *object_at(const Evaluator *ev, uint32_t id) {
  return ev->objects.items[id];
}

static inline Cell *cell_at(const Evaluator *ev, uint32_t id) {
  return &ev->cells.items[id];
}

static inline const Language *host_language(const Evaluator *ev) {
  return ev->inspector->host.language;
}

/* For a loop that is translated on its own, the host's number for one of its frame's registers. */
static inline int host_register(const Evaluator *ev, int index) {
  return ev->loop_proto ? proto_host_register(ev->loop_proto, ev->request->loop - 1, index) : index;
}

/* Whether `ref` may depend on a seed. If so, a special case for one of its values would give the
 * wrong derivative there. */
static inline bool may_have_derivative(const Evaluator *ev, IrRef ref) {
  return ev->differentiating > 0 && !ir_at(ev->ir, ref)->uniform;
}

#endif
