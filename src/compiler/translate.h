/* The compiler's entry: a Lua function and its operands become a program, and the uniforms that get
 * the program's parameters from the numbers that the guards read. */
#ifndef GPUFUNC_COMPILER_TRANSLATE_H
#define GPUFUNC_COMPILER_TRANSLATE_H

#include "compiler/inspector.h"
#include "compiler/ir/program.h"
#include "compiler/precision/hazards.h"
#include "compiler/stencil.h"

typedef enum {
  PURPOSE_MAP,      /* arrays among the operands are elements, and the results are outputs */
  PURPOSE_APPLY,    /* the same, but the outputs go back into the first operand */
  PURPOSE_KERNEL,   /* arrays are arrays, and may be written; there are no outputs */
  PURPOSE_COMBINE,  /* two elements of `dtype` come first, and give one more */
  PURPOSE_STENCIL,  /* a map whose first operands are the array that `at` reads, and its fill */
  PURPOSE_PULLBACK, /* the first operand is a cotangent; the results are the others' gradients */
} Purpose;

/* Where the function's indices come from. All but the first take up the first operand. */
typedef enum {
  INDICES_FROM_ONE,
  INDICES_FROM_OPERAND, /* it is the lowest index, on every axis */
  INDICES_LISTED,       /* it is an array with the indices of each element in a row */
} Indexing;

typedef struct {
  Purpose purpose;
  int operand_count;
  int index_count;      /* how many indices, from 1, come before the operands */
  const int64_t *shape; /* their extents */
  DType dtype;          /* of the results, or DTYPE_NONE */
  IrType precision;     /* of floats, or TYPE_VOID to go by the arrays */
  MathMode math;
  int64_t max_trips; /* of one element's loops and recursive calls together; 0 for no bound */
  Indexing indexing;
  Boundary boundary; /* of a stencil */
  const char *name;  /* for messages, or NULL */
  /* Places where an earlier translation relied on a number that then changed. */
  const uint64_t *despecialised_sites;
  uint32_t despecialised_count;
  /* The identities of tables, once for each earlier translation that had another length there. */
  const uint64_t *resized_tables;
  uint32_t resized_count;
} Request;

/* The translation is right only while one of the uniforms has bits in this range. */
typedef struct {
  IrRef value;
  IrRange bits;
  uint64_t site; /* 0 if nothing else would do */
} Assumption;

typedef VEC(Assumption) Assumptions;

static inline bool assumption_holds(const Assumption *assumption, const Scalar *values) {
  int64_t bits = values[assumption->value].i;
  return bits >= assumption->bits.low && bits <= assumption->bits.high;
}

/* An array of the program: one of the host's, or else a table of uniforms. */
typedef struct {
  uint32_t handle;
  IrRefs entries;
  bool is_packed; /* the handle is that of a part of a column: see inspector.h */
} ArraySource;

/* Values that are the same for every element, in an order to compute them in. Here IR_PARAM is a
 * word of the call. */
typedef struct {
  IrFunction ir;
  IrRefs params;
  Assumptions assumptions;
  VEC(ArraySource) arrays;
  Hazards hazards;
  bool hazards_needed_f64; /* the translation is right only while they give this verdict */
} Uniforms;

/* Fills values[ref] for every value. Returns the first assumption that fails. */
const Assumption *uniforms_compute(const Uniforms *uniforms, const Scalar *words, Scalar *values);

/* The results, as trees in prefix order. */
typedef struct {
  enum { RESULT_OUTPUT, RESULT_RECORD, RESULT_CONSTANT } kind;
  Concrete key;   /* within its record */
  Concrete value; /* the constant, or the record's metatable */
  uint32_t field_count;
} ResultNode;

typedef VEC(uint32_t) Handles;

typedef struct {
  uint32_t cotangent_count; /* the inputs that come first */
  VEC(uint32_t) owners; /* by output: 1 more than the input it is the gradient of; 0 for a number */
} Pullback;

typedef struct {
  Program *program;
  Uniforms uniforms;
  Handles inputs;  /* the arrays that are the program's inputs */
  Handles targets; /* for PURPOSE_APPLY, those that take its outputs */
  VEC(ResultNode) results;
  Taps taps;               /* for PURPOSE_STENCIL */
  Pullback pullback;       /* for PURPOSE_PULLBACK */
  bool draws;              /* it takes a random stream */
  bool relies_on_identity; /* objects and variables that were distinct must stay so */
} Translation;

/* Works in the two `arenas` arenas. The program is the caller's; all else in the translation is in
 * those arenas, until translation_copy moves it. */
bool translate(Inspector *inspector, const Request *request, Arena arenas[2],
               Translation *translation, Error *error);

/* Shares the program, without taking a reference. Raises through the arena. */
Translation translation_copy(Arena *arena, const Translation *translation);

#endif
