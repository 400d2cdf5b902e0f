/* Prints a program's control flow, as labels and gotos. */
#ifndef GPUFUNC_CODEGEN_BLOCKS_H
#define GPUFUNC_CODEGEN_BLOCKS_H

#include "codegen/printer.h"

/* Prints every block and the jumps between them. The caller has declared the values. */
void print_blocks(Printer *printer, const Program *program, const ProgramFacts *facts);

#endif
