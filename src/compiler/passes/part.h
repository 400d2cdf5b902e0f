/* A part of a program gives only some of its outputs, and does only what they need. */
#ifndef GPUFUNC_COMPILER_PASSES_PART_H
#define GPUFUNC_COMPILER_PASSES_PART_H

#include "compiler/ir/program.h"

/* A part is made once, and lasts as long as the whole. */
const ProgramPart *program_part(Program *whole, const PartOutput *outputs, uint32_t count,
                                Error *error);

#endif
