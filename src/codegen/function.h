/* Prints a whole program as a C function. */
#ifndef GPUFUNC_CODEGEN_FUNCTION_H
#define GPUFUNC_CODEGEN_FUNCTION_H

#include "codegen/printer.h"

/* Prints the program as the function
 *
 *   name(Words w, a pointer to each captured array's first element, each input,
 *        each index in facts->indices, a pointer to each output)
 *
 * where `w` points to its parameters, and inputs and outputs have their storage types. If the
 * program can fail, the function returns 0 on success. On failure it returns the failure's number
 * plus 1, and its outputs are 0. */
void print_program(Printer *printer, const char *name, const Program *program,
                   const ProgramFacts *facts);

#endif
