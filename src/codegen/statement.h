/* Prints a program's instructions, parameters and results as C statements. */
#ifndef GPUFUNC_CODEGEN_STATEMENT_H
#define GPUFUNC_CODEGEN_STATEMENT_H

#include "codegen/printer.h"

void print_parameters(Text *out, const IrFunction *ir);
void print_instruction(Printer *printer, const Program *program, IrRef ref, bool declares);

/* Stores `values` to the outputs. Where a value is a cast, the code may use its argument
 * instead. */
void print_outputs(Printer *printer, const Program *program, const IrRef *values);
void print_zero_outputs(Text *out, const Program *program);

/* Assigns a jump's arguments to its target's parameters, as a parallel copy. */
void print_block_arguments(Text *out, const Program *program, const IrExit *exit);

#endif
