/* A program is the IR for one element, with its interface. It never changes once built, knows no
 * shape, layout or device, and belongs to one Lua state. */
#ifndef GPUFUNC_COMPILER_IR_PROGRAM_H
#define GPUFUNC_COMPILER_IR_PROGRAM_H

#include "compiler/ir/ir.h"

/* A device's compiler never contracts: where the mode allows it, the IR already says IR_FMA. */
typedef enum { MATH_DEFAULT, MATH_EXACT, MATH_FAST } MathMode;

/* An array that the program indexes for itself. A complex one is read as its components, so the
 * dtype is real, and offsets count components. */
typedef struct {
  DType dtype;
  bool written;
} ProgramArray;

typedef struct ProgramPart ProgramPart;

typedef struct {
  uint64_t id; /* never reused in the process, so it can key a cache */
  int references;
  Arena arena;
  IrFunction ir;
  MathMode math;
  VEC(DType) inputs;  /* IR_INPUT has ir_type_of(dtype); a u64 keeps its bits */
  VEC(IrType) params; /* any number of them; a call gives a Scalar for each */
  VEC(ProgramArray) arrays;
  /* At most one block returns. It gives a value for each output and two for a complex one, already
   * of ir_type_of(dtype) and within the dtype's range and precision. */
  VEC(DType) outputs;
  VEC(const char *) failures; /* "chunk:line: what went wrong"; empty if it cannot fail */
  ProgramPart *parts;         /* those that have been made of it: see part.h */
} Program;

/* One of the whole's outputs, which are all real, and the dtype to give it. */
typedef struct {
  uint32_t index, dtype;
} PartOutput;

/* It has the whole's parameters and arrays. */
struct ProgramPart {
  ProgramPart *next;
  Program *program;
  VEC(PartOutput) outputs;
  VEC(uint32_t) inputs; /* the whole's number for each of its own */
};

/* Calls `build` to fill a new program, allocating from its arena. The caller gets one reference. */
Program *program_build(void (*build)(Program *program, void *context), void *context, Error *error);
Program *program_retain(Program *program);
void program_release(Program *program); /* takes NULL too */

/* Goes on only if `condition` holds; otherwise the element fails with `message`. */
void program_check(Program *program, IrRef condition, const char *message);

#endif
