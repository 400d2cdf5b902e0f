/* Vectorises a program whose loops have different trip counts for different elements, which a C
 * compiler will not do. The program is printed for a batch of elements, one in each SIMD lane. Each
 * block becomes a short loop over the lanes, with a mask of the lanes that have reached it. A loop
 * of the program repeats while any lane is still in it. */
#ifndef GPUFUNC_CODEGEN_CPU_LANES_H
#define GPUFUNC_CODEGEN_CPU_LANES_H

#include "codegen/printer.h"

/* Prints the type Lanes, which holds the inputs and outputs of GF_LANES elements, and two
 * functions. run_lanes(Words, Lanes *) computes the outputs of the lanes that are marked `wanted`.
 * The function `name` takes (Lanes *, int lane) and then the arguments of print_program's function.
 * It computes nothing: it stores the lane's inputs, marks it `wanted`, and loads its current
 * outputs. */
void print_program_in_lanes(Printer *printer, const char *name, const Program *program,
                            const ProgramFacts *facts);

#endif
