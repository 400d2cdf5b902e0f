/* What printer.c, blocks.c, strip_printer.c, lanes.c and masks.c call of each other. */
#ifndef GPUFUNC_CODEGEN_BLOCK_PRINTER_H
#define GPUFUNC_CODEGEN_BLOCK_PRINTER_H

#include "codegen/gpu/strip.h"
#include "codegen/printer.h"

void print_parameters(Text *out, const IrFunction *ir);
void print_instruction(Printer *printer, const Program *program, IrRef ref, bool declares);

/* For a value that is a cast, it may read the cast's argument instead. */
void print_outputs(Printer *printer, const Program *program, const IrRef *values);
void print_zero_outputs(Text *out, const Program *program);

/* Gives a jump's arguments to its target's parameters. */
void print_block_arguments(Text *out, const Program *program, const IrExit *exit);

/* Prints every block and the jumps between them, once the values are declared. */
void print_blocks(Printer *printer, const Program *program, const ProgramFacts *facts);

/* Comes at the start of the loop's header, and leaves its parameters ready for the rest. */
void print_strips(Printer *printer, const Program *program, const StripLoop *loop);

#endif
