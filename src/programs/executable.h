/* An Executable is a whole function, or one of its loops, as a single kernel.
 *
 * A run is a transaction. If it ends, it yields the effects that the Lua code would have had. If it
 * meets an error, or anything else that only the interpreter can do, it restores the arrays that it
 * wrote, and the caller runs the Lua code instead. So errors need no imitation. */
#ifndef GPUFUNC_PROGRAMS_EXECUTABLE_H
#define GPUFUNC_PROGRAMS_EXECUTABLE_H

#include "compiler/translate.h"
#include "programs/graph.h"

/* How to make a Lua value from a run's outputs. */
typedef struct Maker Maker;
struct Maker {
  enum {
    MAKE_CONSTANT,
    MAKE_BOOL, /* these three are the value of `output` */
    MAKE_INTEGER,
    MAKE_FLOAT,
    MAKE_ARRAY,  /* `number` is among the executable's arrays */
    MAKE_TABLE,  /* likewise among its tables */
    MAKE_CHOICE, /* `yes` if `output` is true, and otherwise `no` */
  } kind;
  Concrete constant;
  uint32_t output, number;
  const Maker *yes, *no;
};

typedef struct {
  enum { STORE_FIELD, STORE_METATABLE, STORE_UPVALUE, STORE_REGISTER, STORE_LOGGED } kind;
  uint32_t handle; /* of a captured table or closure */
  uint32_t number; /* of the upvalue, the register or the log */
  const Maker *key, *value;
} LuaStore;

typedef VEC(LuaStore) LuaStores;

/* The numbers are those of outputs. An identity of 0 or more is the number of an input. */
typedef struct {
  Array layout;
  uint32_t address, identity, extents[MAX_DIMENSIONS];
} MadeArray;

/* Where an output's value is. Only OUTPUT_DEVICE needs a wait. */
typedef struct {
  enum { OUTPUT_DEVICE, OUTPUT_CONSTANT, OUTPUT_PARAM, OUTPUT_ADDRESS } kind;
  uint32_t number; /* of the parameter; or of the input or, after those, the slot */
  Scalar value;    /* the constant, or the offset in bytes */
} Output;

/* The kernel's first buffer holds these words; then the outputs, the address of each input's buffer
 * and of each slot, the scratch of reductions, and the log. */
enum { CONTROL_FAILURE, CONTROL_ARRIVALS, CONTROL_STOP, CONTROL_LOGGED, CONTROL_WORDS };
enum { MAX_LOGGED = 1 << 16 };
enum { PARTIAL_WORDS = 2 }; /* of a reduction's partial result */

/* A failure is reported as (trips << FAILURE_BITS) + its code. */
enum { FAILED_ELEMENT, FAILED_POLL, FAILED_CHECKS, FAILURE_BITS = 20 };

/* The kernel's words are its parameters, each input's offset in bytes, and then these. */
enum { GENERATOR_WORDS = 4 }; /* the state of math.random: see STATEMENT_SEED */
enum {
  EXTRA_WATCH,
  EXTRA_WORKERS,
  EXTRA_GENERATOR,
  EXTRA_WORDS = EXTRA_GENERATOR + GENERATOR_WORDS
};

#define LOOP_HAS_ENDED "the loop has ended"

/* Two refusals that say that compiling would gain nothing, and not that it cannot be done. */
#define NO_ARRAY_WORK "code that computes no array"
#define LARGE_ARRAY_WORK "work on large arrays, which is faster as separate launches"

extern const Stager array_stager;

typedef struct Executable {
  Arena arena;
  uint64_t id;
  Runtime *runtime;
  Device *device;
  const char *where, *source, *entry;
  Team team;
  VEC(GraphInput) inputs;
  VEC(Slot) slots;
  VEC(Output) outputs;
  int64_t scratch_words, bytes;
  bool has_loops, has_barriers, has_log, has_seeds, can_fail, must_wait;

  VEC(const Maker *) results;
  uint32_t result_count, draws; /* outputs: how many of the results there are, and of the draws */
  LuaStores stores;
  VEC(MadeArray) arrays;
  VEC(LuaStores) tables; /* the stores that fill each */

  /* These are needed only while it is being translated. They are here because a Lua error may end
   * that at any point. */
  Arena inner_arenas[2];
  VEC(Program *) programs;
} Executable;

/* Returns true, and sets translation->program to NULL, if the function has to run plainly. The
 * error then says why. */
bool executable_translate(Executable *executable, Inspector *inspector, Request request,
                          Arena arenas[2], Translation *translation, Error *error);
void executable_free(Executable *executable);

/* The control words, the outputs and the buffers' addresses. */
static inline uint32_t reported_words(const Executable *executable) {
  return CONTROL_WORDS + executable->outputs.count + executable->inputs.count +
         executable->slots.count;
}

typedef struct {
  enum { RUN_DONE, RUN_FAILED, RUN_DECLINED } ending;
  char failure[256]; /* why it is not done */
  int64_t trips;     /* those that ended before the failure */
  int64_t logged;
  /* The caller sets these. */
  Scalar *outputs;
  Scalar **log; /* receives memory from malloc, with LOG_WORDS for each entry */
  int64_t generator[GENERATOR_WORDS];
} Run;

/* Fills in a blank for each of the executable's arrays that the run has made. */
bool executable_run(const Executable *executable, const Call *call, Array *const *blanks, Run *run,
                    Error *error);

#endif
