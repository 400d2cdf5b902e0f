/* Prints a whole program as a C function. */
#ifndef GPUFUNC_CODEGEN_FUNCTION_H
#define GPUFUNC_CODEGEN_FUNCTION_H

#include "codegen/printer.h"

/* Prints the program as the function
 *
 *   name(Words w, a pointer to each captured array's first element, each input,
 *        each index in facts->indices, a pointer to each output)
 *
 * where `w` points to its parameters, and inputs and outputs are elements as they lie in memory. If
 * it can fail, it returns 0 or else one more than the failure's number, with outputs of 0. */
void print_program(Printer *printer, const char *name, const Program *program,
                   const ProgramFacts *facts);

#endif
