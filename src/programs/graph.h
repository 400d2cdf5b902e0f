/* The array graph of a whole program. Its control flow and its numbers are ordinary IR, and each
 * IR_STATEMENT in that stands for one of the Statements here. An array's address is an i64 value,
 * so arrays flow through loops and branches as numbers do.
 *
 * stage/ builds a graph with a statement for each operation. plan/ fuses them, gives the arrays
 * their memory, and places barriers. print/ writes the result as one kernel. */
#ifndef GPUFUNC_PROGRAMS_GRAPH_H
#define GPUFUNC_PROGRAMS_GRAPH_H

#include "array/array.h"
#include "codegen/kernel.h"
#include "codegen/trips.h"
#include "compiler/language.h"
#include "compiler/passes/graph.h"
#include "ops/reduce/reduction.h"

/* An extent may be decided at run time, but it never exceeds its bound. In a plan, an extent that
 * equals its bound has no value. */
typedef struct {
  Shape bounds;
  IrRef extents[MAX_DIMENSIONS];
} Space;

/* How a statement reaches an array. Along each axis, the element for the coordinate c is at
 * (c + shift) % extent times the stride. With DTYPE_NONE, the value is that offset itself. */
typedef struct {
  DType dtype;
  IrRef address;
  int64_t offset; /* in bytes; a plan moves the address's constant term here */
  int64_t strides[MAX_DIMENSIONS], shifts[MAX_DIMENSIONS];
} Use;

typedef VEC(Use) Uses;

/* One element function within a statement. A wire's leaf is one of the statement's reads. */
typedef struct {
  Program *program;
  ProgramFacts facts; /* its cost counts every trip of its loops */
  VEC(Wire) wires;    /* its inputs, and then the indices that it asks for */
  IrRefs params;
  Uses captures; /* the arrays that it indexes itself; only their addresses and dtypes are set */
} Operation;

typedef enum {
  STATEMENT_ALLOCATE, /* its value is the address of a new array */
  STATEMENT_MAP,
  STATEMENT_REDUCE, /* it has one write, or else its value is the result */
  STATEMENT_LOAD,   /* its value is the element of its one read */
  STATEMENT_LOG,    /* appends its `numbers` to the log: see stage/log.c */
  STATEMENT_SEED,   /* its value is the next 64 bits of math.random, which seed a draw */
  STATEMENT_TRIP,   /* counts a trip of the loop that is being run on its own */
} StatementKind;

enum { LOG_TABLE, LOG_KEY, LOG_VALUE, LOG_KIND, LOG_WORDS };

typedef struct {
  StatementKind kind;
  Space space;
  Uses reads, writes;
  VEC(Operation) operations; /* the last one runs first */
  VEC(Wire) results;         /* one for each write; for a reduction, the element and its position */
  bool defines;              /* its writes fill arrays that have just been allocated */
  IrRef numbers[LOG_WORDS];  /* for a reduction, the first is the divisor */
  Reduction reduction;
  DType dtype;   /* of an allocation or a load */
  int64_t count; /* of an allocation, as are the next two */
  Shape shape;
  bool is_wasteful; /* it is a history that costs more than its loop, so a plan must not need it */
  bool is_detached; /* it passes on no derivative */

  /* The rest is set by plan/. */
  IrRef value; /* its IR_STATEMENT */
  uint32_t block;
  enum { BARRIER_NONE, BARRIER_BLOCK, BARRIER_TEAM } barrier; /* before it */
  bool is_in_first_block; /* it is so small that the other blocks skip it */
  uint32_t site;
  /* An allocation takes the first of its slots into which none of the `rivals` points. */
  VEC(uint32_t) slots;
  IrRefs rivals;
  /* A reduction's axes come after the kept ones. Each of its lines is cut into `parts`, and on a
   * GPU a part has `lanes` threads. */
  int kept;
  bool by_columns; /* adjacent threads or vector lanes take adjacent lines */
  int64_t parts, lanes;
  int tile[2]; /* on a GPU, a thread takes so many lines along each of the last two kept axes */
  int unroll;  /* on a GPU, how many elements a thread loads at once */
  bool is_parallel;   /* on a CPU, it is worth sharing among the workers */
  double nanoseconds; /* an estimate */
} Statement;

typedef VEC(IrRef *) RefList;

/* The values that a statement uses, in a fixed order. */
RefList statement_refs(Arena *arena, Statement *statement);

/* The cost of one element: see codegen/cost.h. */
int64_t statement_cost(const Statement *statement);
bool statement_can_fail(const Statement *statement);
bool statement_writes_captures(const Statement *statement);

/* How many distinct elements a use reaches, at most. */
int64_t use_size(const Use *use, const Space *space);
bool use_has_shifts(const Use *use);

static inline int64_t use_element_size(const Use *use) {
  return use->dtype == DTYPE_NONE ? 1 : dtypes[use->dtype].size;
}

/* What additions and constant factors show about a - b: it is `offset` plus a multiple of
 * `modulus`. */
typedef struct {
  int64_t offset, modulus;
} Difference;

Difference ir_difference(const IrFunction *ir, IrRef a, IrRef b);

/* An array that exists before the program runs. Its address is the IR_INPUT of its number. */
typedef struct {
  uint32_t alias; /* the first input that has the same storage */
  bool is_used, is_written;
  Array layout;
} GraphInput;

/* A site is where memory comes from: an input or, after those, an allocation. */
enum { MAX_SITES = 1024 };

typedef struct {
  uint64_t words[MAX_SITES / 64];
} Sites;

/* What is known of a value that may be an address. */
typedef struct {
  Sites sites;
  IrRef root;     /* the input, allocation, choice or phi that it is an offset from; else 0 */
  bool is_offset; /* it may point elsewhere than to the start of its buffer */
} Pointer;

/* A slot is one buffer, which allocations share when their lifetimes allow. */
typedef struct {
  DType dtype;
  int64_t count;
} Slot;

/* The threads that run the kernel together. A CPU has one, which hands large statements to the
 * workers. */
typedef struct {
  int64_t blocks, threads;
  bool is_cluster;
} Team;

typedef struct {
  Arena *arena;
  IrFunction *ir;
  Device *device;
  VEC(Statement *) statements;
  VEC(GraphInput) inputs;
  LuaVersion host;      /* whose math.random gives the seeds */
  bool has_gradient;    /* so the plain call would pay for a tape */
  const Scalar *params; /* their values in the first call */

  /* The rest is set by plan/. */
  VEC(Statement *) order; /* those that run, in the order of the blocks */
  Graph flow;
  Trips trips;
  uint32_t *chains;  /* by block: blocks that only checks separate have the same number */
  Pointer *pointers; /* by value */
  VEC(Statement *) allocations; /* by site, after the inputs */
  VEC(Slot) slots;
  Team team;
  int64_t tile_bytes;     /* the most that one thread's states take */
  int64_t scratch_states; /* the most partial results that one reduction has */
} ArrayGraph;

/* The statement that a value stands for, or NULL. */
static inline Statement *graph_statement(const ArrayGraph *graph, IrRef ref) {
  const IrValue *value = ir_at(graph->ir, ref);
  return value->op == IR_STATEMENT ? graph->statements.items[value->imm.i] : NULL;
}

static inline bool space_is_fixed(const IrFunction *ir, const Space *space, int axis) {
  return !space->extents[axis] || ir_is_const(ir, space->extents[axis]);
}

/* The product of the bounds of the axes from `first` up to `end`. */
int64_t space_bound(const Space *space, int first, int end);

static inline int tile_size(const Statement *statement) {
  return statement->tile[0] * statement->tile[1];
}

/* How many tiles lie along one of a tiled reduction's last two kept axes. */
static inline int64_t tile_count(const Statement *statement, int which) {
  return (statement->space.bounds.extent[statement->kept - 2 + which] - 1) /
             statement->tile[which] +
         1;
}

static inline int64_t tile_total(const Statement *statement) {
  return space_bound(&statement->space, 0, statement->kept - 2) * tile_count(statement, 0) *
         tile_count(statement, 1);
}

/* Numbers a statement's reads and then its writes. Gives NULL past the last. */
static inline Use *use_at(const Statement *statement, uint32_t i) {
  uint32_t reads = statement->reads.count;
  if (i >= reads + statement->writes.count) return NULL;
  return i < reads ? &statement->reads.items[i] : &statement->writes.items[i - reads];
}

static inline bool gives_number(const Statement *statement) {
  return statement->kind == STATEMENT_LOAD ||
         (statement->kind == STATEMENT_REDUCE && statement->writes.count == 0);
}

static inline bool sites_have(const Sites *sites, uint32_t site) {
  return sites->words[site / 64] >> site % 64 & 1;
}

static inline void sites_add(Sites *sites, uint32_t site) {
  sites->words[site / 64] |= UINT64_C(1) << site % 64;
}

bool sites_join(Sites *sites, const Sites *more); /* returns whether it added any */
bool sites_meet(const Sites *a, const Sites *b);

#endif
