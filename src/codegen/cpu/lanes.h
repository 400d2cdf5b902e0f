/* A C compiler will not vectorise across elements whose loops end at different times. So such a
 * program is printed for a batch of elements, the lanes. Each block becomes a short loop over the
 * lanes, with a mask of those that have reached it, and a loop repeats while any lane is in it. */
#ifndef GPUFUNC_CODEGEN_CPU_LANES_H
#define GPUFUNC_CODEGEN_CPU_LANES_H

#include "codegen/printer.h"

/* Prints the type Lanes, which holds GF_LANES elements' inputs and outputs, and two functions.
 * `name` is like print_program's, after the further parameters (Lanes *, int lane); it only hands
 * over the lane's inputs, marks it as `wanted`, and takes its outputs as they are.
 * run_lanes(Words, Lanes *) computes the outputs of the wanted lanes. */
void print_program_in_lanes(Printer *printer, const char *name, const Program *program,
                            const ProgramFacts *facts);

#endif
