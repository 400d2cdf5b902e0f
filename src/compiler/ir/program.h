/* A program is the IR for one element, with its inputs, parameters and outputs. It is immutable
 * once built, is independent of shapes, layouts and devices, and belongs to one Lua state. */
#ifndef GPUFUNC_COMPILER_IR_PROGRAM_H
#define GPUFUNC_COMPILER_IR_PROGRAM_H

#include "compiler/ir/ir.h"

/* Devices' compilers are forbidden to fuse multiplies and adds. Where the mode allows fusing, the
 * IR already has IR_FMA. */
typedef enum { MATH_DEFAULT, MATH_EXACT, MATH_FAST } MathMode;

/* An array that the program indexes explicitly. A complex array is accessed as its real components,
 * so `dtype` is real and offsets count components. */
typedef struct {
  DType dtype;
  bool written;
} ProgramArray;

typedef struct ProgramPart ProgramPart;
typedef struct Offspring Offspring;

typedef struct Program Program;
struct Program {
  uint64_t id; /* never reused in the process, so it can key a cache */
  int references;
  Arena arena;
  IrFunction ir;
  MathMode math;
  VEC(DType) inputs;  /* IR_INPUT has ir_type_of(dtype); a u64 keeps its bits */
  VEC(IrType) params; /* a call supplies a Scalar for each */
  VEC(ProgramArray) arrays;
  /* At most one block returns. It returns one value for each output, and two for a complex one.
   * Each has the type ir_type_of(dtype), and is already rounded or wrapped to the dtype. */
  VEC(DType) outputs;
  VEC(const char *) failures; /* "chunk:line: what went wrong"; empty if it cannot fail */
  /* The failures that the interpreter would not have, or would word better. General code takes
   * over. */
  VEC(const char *) shortfalls;
  ProgramPart *parts; /* the parts extracted so far: see passes/part.h */
  Offspring *derived; /* likewise: see gradient/derived.h */
  bool is_translated; /* from a Lua function */
  /* See passes/literals.h. If a program has literals, it has a hash of its form, and perhaps a twin
   * without them. A twin has the whole description. */
  IrRefs literals;
  uint64_t form;
  Program *twin;
  VEC(uint64_t) description;
};

/* A program that another one owns. */
struct Offspring {
  Offspring *next;
  Program *program;
};

/* An output of the whole program, which must be real, and the dtype that the part casts it to. */
typedef struct {
  uint32_t index, dtype;
} PartOutput;

/* A part has the same parameters and arrays as the whole program. */
struct ProgramPart {
  ProgramPart *next;
  Program *program;
  VEC(PartOutput) outputs;
  VEC(uint32_t) inputs; /* for each of the part's inputs, its index in the whole program */
};

/* Calls `build` to fill a new program, allocating from its arena. The caller gets one reference. */
Program *program_build(void (*build)(Program *program, void *context), void *context, Error *error);
Program *program_retain(Program *program);
void program_release(Program *program); /* takes NULL too */

/* Emits a check: the element fails with `message` unless `condition` holds. */
void program_check(Program *program, IrRef condition, const char *message);

#endif
