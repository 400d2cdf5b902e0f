/* Prints a program's instructions, parameters and results as C statements. */
#ifndef GPUFUNC_CODEGEN_STATEMENT_H
#define GPUFUNC_CODEGEN_STATEMENT_H

#include "codegen/printer.h"

void print_parameters(Text *out, const IrFunction *ir);
void print_instruction(Printer *printer, const Program *program, IrRef ref, bool declares);

/* For a value that is a cast, it may read the cast's argument instead. */
void print_outputs(Printer *printer, const Program *program, const IrRef *values);
void print_zero_outputs(Text *out, const Program *program);

/* Gives a jump's arguments to its target's parameters. */
void print_block_arguments(Text *out, const Program *program, const IrExit *exit);

#endif
