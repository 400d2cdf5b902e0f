/* The compiler's entry point. It translates a Lua function and its operands into a Program, and
 * into Uniforms, which compute the program's parameters from the words of each call. */
#ifndef GPUFUNC_COMPILER_TRANSLATE_H
#define GPUFUNC_COMPILER_TRANSLATE_H

#include "compiler/inspector.h"
#include "compiler/ir/program.h"
#include "compiler/precision/hazards.h"
#include "compiler/stencil.h"

#include <string.h>

typedef enum {
  PURPOSE_MAP,      /* the function sees elements, and its results are outputs */
  PURPOSE_APPLY,    /* as a map, but the outputs are stored in the first operand */
  PURPOSE_KERNEL,   /* the function sees whole arrays and may write them; no outputs */
  PURPOSE_COMBINE,  /* the function combines two elements of `dtype` into one */
  PURPOSE_STENCIL,  /* a map whose first operands describe what `at` reads: see stencil.h */
  PURPOSE_PULLBACK, /* the first operand is a cotangent; the results are the others' gradients */
} Purpose;

/* Where the function's indices come from. Every mode but the first consumes leading operands. */
typedef enum {
  INDICES_FROM_ONE,
  INDICES_FROM_OPERAND, /* the operand is the lowest index, on every axis */
  INDICES_LISTED,       /* the operand is an array with a row of indices for each element */
  /* These two launch over a rank's part of a grid. Each element also gets its position in the whole
   * launch, so that it draws the same random numbers on any number of ranks. */
  INDICES_OF_BOX,  /* the first element's position, then a lowest index and a step for each axis */
  INDICES_NUMBERED /* as listed, and each row ends with the position */
} Indexing;

static inline bool indexing_is_of_part(Indexing indexing) {
  return indexing == INDICES_OF_BOX || indexing == INDICES_NUMBERED;
}

/* The block of a cooperative kernel. Its rank is 0 for any other function. */
typedef struct {
  int32_t ndim, extent[MAX_DIMENSIONS];
} BlockShape;

typedef struct Stager Stager;

typedef struct {
  Purpose purpose;
  int operand_count;
  int index_count;      /* how many indices, from 1, come before the operands */
  const int64_t *shape; /* their extents, in blocks if there is a `block` */
  BlockShape block;
  DType dtype;      /* of the results, or DTYPE_NONE */
  IrType precision; /* of floats, or TYPE_VOID to infer it from the arrays */
  MathMode math;
  int64_t max_trips;  /* of one element's loops and recursive calls together; 0 for no bound */
  int64_t max_memory; /* of an element of general code, in bytes; 0 for the default */
  bool has_fallback; /* what is refused can run as general code, so the translation must be quick */
  Indexing indexing;
  Boundaries boundaries; /* of a stencil */
  bool taps_only_wrap;   /* a stencil has taps only along its periodic axes */
  /* The program's pullback may be taken. So no value gets a special case, and a stencil makes the
   * taps along all its axes from ones that wrap. */
  bool is_differentiated;
  /* For a whole program. If `loop` is not 0, only one loop is translated: `loop` is 1 plus its
   * first instruction, and the operands are the function's registers. */
  const Stager *stager;
  void *stager_context;
  int loop;
  uint8_t family;   /* wrappers of different functions, such as gpu.grad makes, are cached apart */
  const char *name; /* for messages, or NULL */
  /* Sites where an earlier translation specialised on a number that then changed. The evaluator
   * avoids specialising there again. */
  const uint64_t *despecialised_sites;
  uint32_t despecialised_count;
  /* The identity of each table whose length has changed, listed once for every such change. */
  const uint64_t *resized_tables;
  uint32_t resized_count;
} Request;

/* A translation is valid only while the bits of the uniform `value` lie in the range `bits`. */
typedef struct {
  IrRef value;
  IrRange bits;
  uint64_t site; /* where it was made; 0 if the code cannot be translated without it */
} Assumption;

typedef VEC(Assumption) Assumptions;

static inline bool assumption_holds(const Assumption *assumption, const Scalar *values) {
  int64_t bits = values[assumption->value].i;
  return bits >= assumption->bits.low && bits <= assumption->bits.high;
}

/* The source of one of the program's arrays: a captured array, or a table of uniform `entries`. */
typedef struct {
  uint32_t handle;
  IrRefs entries;
  bool is_packed; /* the handle names a packed part of a column: see inspector.h */
} ArraySource;

/* A uniform is a value that is the same for every element, so the host computes it once per call.
 * `ir` lists the uniforms in dependency order, and its IR_PARAM values are the call's words. */
typedef struct {
  IrFunction ir;
  IrRefs params;
  Assumptions assumptions;
  VEC(ArraySource) arrays;
  Hazards hazards;
  bool hazards_needed_f64; /* the translation is valid only while hazards_need_f64 equals this */
} Uniforms;

/* Computes values[ref] for every uniform. Returns the first assumption that fails, or NULL. */
const Assumption *uniforms_compute(const Uniforms *uniforms, const Scalar *words, Scalar *values);

/* A node of a result's tree of records. The nodes are listed in prefix order. */
typedef struct {
  enum { RESULT_OUTPUT, RESULT_RECORD, RESULT_CONSTANT } kind;
  Concrete key;   /* within its record */
  Concrete value; /* the constant, or the record's metatable */
  uint32_t field_count;
} ResultNode;

typedef VEC(uint32_t) Handles;

typedef struct {
  uint32_t cotangent_count; /* how many of the leading inputs belong to the cotangent */
  /* For each output, 1 plus the input that it is the gradient of, or 0 for a Lua number's
   * gradient. */
  VEC(uint32_t) owners;
} Pullback;

typedef struct {
  Program *program;
  Uniforms uniforms;
  Handles inputs;  /* the arrays that are the program's inputs */
  Handles targets; /* for PURPOSE_APPLY, the arrays that receive the outputs */
  VEC(ResultNode) results;
  Taps taps;               /* for PURPOSE_STENCIL */
  Pullback pullback;       /* for PURPOSE_PULLBACK */
  bool may_write_ghosts;   /* it is not proven to write only the cells that its rank owns */
  bool draws;              /* the function calls math.random, so a call needs a stream */
  bool relies_on_identity; /* objects and variables that were distinct must stay so */
} Translation;

/* The caller owns the new program. The rest of the translation lives in `arenas`, until
 * translation_copy copies it out. If a whole program, or a function that has a fallback, is
 * refused, the translation has no program, but has the uniforms on which the refusal depends. */
bool translate(Inspector *inspector, const Request *request, Arena arenas[2],
               Translation *translation, Error *error);

/* The copy shares the program, without taking a reference. Errors are raised through the arena. */
Translation translation_copy(Arena *arena, const Translation *translation);

/* For an operator that is a function of internal/complex.lua. Most rely on exact rounding. */
static inline MathMode complex_math(const char *name) {
  return strcmp(name, "abs") ? MATH_EXACT : MATH_DEFAULT;
}

#endif
