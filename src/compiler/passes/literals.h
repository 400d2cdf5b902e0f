/* Lets functions that differ only in their literals share a kernel. A literal, here, is one use of
 * a constant that would be just as fast as a parameter. */
#ifndef GPUFUNC_COMPILER_PASSES_LITERALS_H
#define GPUFUNC_COMPILER_PASSES_LITERALS_H

#include "compiler/ir/program.h"

/* Sets the `literals` and the `form` of a program that is being built. */
void program_find_literals(Program *program);

/* A copy that has a further parameter for each literal, and no messages. */
Program *program_without_literals(const Program *program, Error *error);

/* Whether two such copies would print the same code. */
bool programs_compute_alike(const Program *a, const Program *b);

#endif
