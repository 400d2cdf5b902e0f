/* The partial evaluator runs a Lua function with everything known but the element. What depends on
 * the element becomes IR; tables, closures and calls leave no trace.
 *
 * It follows one path at a time. A branch on a run-time value forks the path, and a Join merges
 * paths again. A path that raises is dead: operations on it do nothing and give nil.
 *
 *   paths/      forking and merging
 *   control/    instructions, loops, calls and recursion
 *   operators/  arithmetic, comparison, indexing and text, with metamethods
 *   tables/     the representations of a table
 *   arrays/     captured arrays, and elements of any dtype
 *   builtins/   the C functions that translate
 *   signature/  operands and results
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

/* Where a run-time recursive call goes on. */
typedef struct {
  const Subroutine *subroutine;
  uint32_t block;
} Continuation;

/* A table of uniforms, within the array that holds all those of its type. */
typedef struct {
  uint32_t slot;
  uint64_t hash;
  uint32_t first, count;
} Lookup;

typedef struct {
  ProgramArray array;
  ArraySource source;
  IrRefs extremes; /* of a packed one: the uniforms that stand for its numbers' sizes */
} UsedArray;

typedef struct {
  uint32_t source, column; /* objects; the column is 0 if the host could not make one */
  Gathering how;
  Key key;
} Gathered;

struct Evaluator {
  Arena *arena;
  Inspector *inspector;
  const Request *request;
  Strategy *strategy;
  IrFunction *ir;
  IrType
      precision;  /* of the call, as its arrays or its options give it: see precision/precision.h */
  bool needs_f64; /* whatever the width */

  State state; /* the current path, with ir->current */
  bool alive;
  Frame *frame;
  Loop *loop; /* the innermost, in any frame */
  uint32_t stack_top;
  int nesting;
  /* How many C functions have values in hand across a call. A run-time recursion keeps only what is
   * in cells, so it must not go through them. */
  int native_calls;
  int differentiating; /* how many of the calls are for their gradients */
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
  Assumptions pins, bounds; /* only the pins are undone with the code that made them */
  VEC(Lookup) lookups;
  VEC(Memory) spares;
  ValueList roots;
  VEC(UsedArray) arrays;
  VEC(Gathered) columns;
  VEC(Continuation) continuations;
  Value libraries[LIBRARY_COUNT];
  uint32_t draw_cell, trip_cell;      /* how many of each the element has made */
  uint32_t generator_cell;            /* nil until the element calls math.randomseed */
  uint32_t depth_local, return_local; /* of run-time recursion; equal until there is some */
  struct Heap *heap;                  /* NULL unless some table is boxed */
  bool draws, relies_on_identity, has_narrow_array, has_object_keys, has_gathered_tables;
  uint32_t last_failure;
  struct Neighbourhood *neighbourhood; /* of a stencil */
};

static inline Object *object_at(const Evaluator *ev, uint32_t id) {
  return ev->objects.items[id];
}

static inline Cell *cell_at(const Evaluator *ev, uint32_t id) {
  return &ev->cells.items[id];
}

/* If so, a shortcut for one particular value would lose the slope. */
static inline bool may_have_derivative(const Evaluator *ev, IrRef ref) {
  return ev->differentiating > 0 && !ir_at(ev->ir, ref)->uniform;
}

#endif
