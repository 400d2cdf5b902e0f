/* A part of a program gives only some of its outputs, and does only what they need. */
#ifndef GPUFUNC_COMPILER_IR_PART_H
#define GPUFUNC_COMPILER_IR_PART_H

#include "compiler/ir/program.h"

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

/* A part is made once, and lasts as long as the whole. */
const ProgramPart *program_part(Program *whole, const PartOutput *outputs, uint32_t count,
                                Error *error);

#endif
