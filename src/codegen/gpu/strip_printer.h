/* Prints the unrolled strips that strip.h describes. */
#ifndef GPUFUNC_CODEGEN_GPU_STRIP_PRINTER_H
#define GPUFUNC_CODEGEN_GPU_STRIP_PRINTER_H

#include "codegen/gpu/strip.h"
#include "codegen/printer.h"

/* Comes at the start of the loop's header, and leaves its parameters ready for the rest. */
void print_strips(Printer *printer, const Program *program, const StripLoop *loop);

#endif
