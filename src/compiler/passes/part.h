/* Extracts a part of a program: a smaller program that computes only some of its outputs. */
#ifndef GPUFUNC_COMPILER_PASSES_PART_H
#define GPUFUNC_COMPILER_PASSES_PART_H

#include "compiler/ir/program.h"

/* Parts are cached in `whole`, and live as long as it does. */
const ProgramPart *program_part(Program *whole, const PartOutput *outputs, uint32_t count,
                                Error *error);

#endif
